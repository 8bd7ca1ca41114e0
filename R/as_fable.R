#' Convert a backtest for fable or forecast
#'
#' `as_fable()` returns the same fable as `stretch_tsibble() |> model(TSLM()) |> forecast()`,
#' without the forecasts past the end of the data. The generic is in fabletools. `as_tscv()` returns
#' the errors in the format of `forecast::tsCV()`.
#'
#' Both formats hold one forecast for each time point and origin, so tied times are an error. fable
#' can score only a response that is a column of the data. To score a `cumulative()` response, call
#' [accuracy()][accuracy.roll_lm] on the backtest.
#'
#' @param x A backtest, such as that of [roll_lm()].
#' @param response The name or number of a response, if there are several.
#' @param model The name to give the model in the column `.model`. By default, its class.
#' @param ... Must be empty.
#' @returns
#' * `as_fable()`: a fable with the keys `.id` (the origin's number within its series), the series'
#'   keys and `.model`. After the index come the response's normal distributions, `.mean` and
#'   the horizon `h` (`.h` if that name is taken). Data without an index get their row numbers as
#'   `.target`, and a `ts` gets the `index` that `as_tsibble()` gives it.
#' * `as_tscv()`: a `ts` with a row for each time point as the origin, and a column for each horizon
#'   unless the only one is 1. With keys, a list of them named by series. `tsCV(initial = k)`
#'   corresponds to `start = k + 1`.
#' @examples
#' fit <- roll_lm(log(AirPassengers) ~ trend() + season(), start = 132, h = 3)
#' window(as_tscv(fit), start = c(1959, 12))
#' @examplesIf rlang::is_installed("fabletools")
#' fabletools::as_fable(fit)
#' @name as_fable.roll_lm
#' @exportS3Method fabletools::as_fable
as_fable.rollfit_backtest <- function(x, ..., response = NULL, model = NULL) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  model <- model %||% class(x)[[1]]
  if (!is_string(model)) {
    abort_argument(model, "model", "one string")
  }
  actuals <- get_actuals(x)
  timeline <- actuals$timeline
  # Garbage collection is slow once the distributions exist, so this is computed first.
  origin_ids <- sequence(tabulate(get_origins(x)$series))
  extra_columns <- list(distribution = build_fable_distributions)
  rows <- build_single_response_rows(x, response, "as_fable", extra_columns)
  index <- build_fable_index(rows, timeline)
  name <- actuals$responses[[rows$response]]
  id <- origin_ids[rows$origin]
  columns <- c(
    list(.id = id, .model = rep.int(model, length(id))),
    index,
    set_names(list(rows$distribution), name),
    list(.mean = duplicate(rows$mean))
  )
  columns[[if ("h" %in% c(names(columns), names(timeline$keys))) ".h" else "h"]] <- rows$h
  if (anyDuplicated(names(columns))) {
    duplicate_name <- names(columns)[anyDuplicated(names(columns))]
    abort_rollfit(
      c("A fable needs the name {.var {duplicate_name}} twice.", i = "Rename it."),
      "data"
    )
  }
  keys <- c(".id", names(timeline$keys), ".model")
  table <- new_keyed_table(timeline$keys, rows$series, columns)[union(keys, names(columns))]
  if (length(timeline$row_counts) > 1) {
    table <- vctrs::vec_slice(table, order(id, method = "radix"))
  }
  fable <- new_fable(table, keys, names(index), name, get_fable_interval(timeline))
  `attr<-`(fable, "ex_post", get_ex_post_variables(x))
}

# Returns the target times as a list of one named column.
build_fable_index <- function(rows, timeline) {
  if (timeline$kind == "ts") {
    series <- stats::ts(timeline$time, timeline$time[[1]], frequency = timeline$frequency)
    return(list(index = vctrs::vec_slice(tsibble::as_tsibble(series)$index, rows$row)))
  }
  times <- get_row_labels(rows$row, rows$series, timeline)
  if (inherits(times, "yearmon")) {
    times <- tsibble::yearmonth(times)
  } else if (inherits(times, "yearqtr")) {
    times <- tsibble::yearquarter(times)
  }
  set_names(list(times), timeline$index_name %||% ".target")
}

# Returns the interval of the data. That of the targets would be too long if `step` skips origins.
get_fable_interval <- function(timeline) {
  if (timeline$kind == "tsibble" && !is_declared_regular(timeline)) {
    return(FALSE)
  }
  row_counts <- timeline$row_counts
  steps <- if (!is.null(timeline$time)) compute_step_range(timeline$time, row_counts)
  # If all steps are equal, the first two times and the last time of each series are sufficient.
  row <- if (identical(steps[1], steps[2])) {
    sort(c(sequence(pmin(row_counts, 2L), compute_offsets(row_counts) + 1L), cumsum(row_counts)))
  } else {
    seq_len(timeline$rows)
  }
  index <- build_fable_index(list(row = row, series = get_row_series(timeline)[row]), timeline)
  tsibble::interval_pull(vctrs::vec_unique(index[[1]]))
}
