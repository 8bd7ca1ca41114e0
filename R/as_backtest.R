#' Make a backtest from external forecasts
#'
#' Wraps forecasts from another package as a backtest, so that you can tabulate, score and plot
#' them, and compare or combine them with rollfit's. The result holds no model, so it cannot
#' `forecast()`.
#'
#' `x` may be:
#' * A fable of one model, as from `stretch_tsibble() |> model() |> forecast()`. The origin of each
#'   path is the time point before its first target, unless a column `h`, `.h` or `.origin` says
#'   otherwise. Add such a column before you filter out the first horizons. Without it, two cases
#'   are errors: an origin is past the data, or each path has one forecast and the origins are not
#'   consecutive through the end of the data.
#' * The errors from `forecast::tsCV()` or [as_tscv()], for one series. A vector is read as
#'   one-step errors, so select a later horizon with `errors[, 3, drop = FALSE]`.
#' * A data frame like that of [augment.roll_lm()]: the keys, then `.origin`, `.target` and `.mean`,
#'   and optionally `.h`, `.response`, `.actual`, `.sd` and `.status`. Other columns are ignored.
#'
#' Forecasts past the end of the data are dropped. Intervals and `CRPS` treat each forecast as
#' normal with its mean and standard deviation, even if a fable's distribution is skewed. Without a
#' standard deviation they are `NA`: use `interval = "conformal"`. The `.status` of a missing
#' forecast is `NA`, unless the table gives one of rollfit's statuses.
#'
#' A data frame that has `.actual` needs no `data`. The backtest then covers only the time points
#' that its forecasts span, so `fitted()` has a value for each of those, and `MASE` and `RMSSE` are
#' `NA`.
#'
#' The horizons of a pooled model may count time points that only other series have; the backtest
#' keeps those as gaps. A fable from [as_fable()][as_fable.roll_lm] records its ex post predictors.
#' For other forecasts, `print()` says that the predictors were not checked.
#'
#' @param x The forecasts.
#' @param data The data that were forecast, of any kind that [roll_lm()] takes, or one series as a
#'   vector. Or a backtest of the same data.
#' @param ... Must be empty.
#' @param by The columns that identify a series. By default, the keys of `data`, or else those of
#'   `x`, which in a data frame are the columns before `.origin` and `.target`.
#' @param index The column of times in `data`. By default, the index of `data` or of a fable, or
#'   else row numbers within the series.
#' @inheritParams roll_lm
#' @param response The name of the variable that was forecast, if neither `x` nor `data` shows it.
#' @returns A backtest of class `listed_backtest`, which can be saved with [saveRDS()].
#' @examples
#' fit <- roll_lm(sunspot.year ~ lag(sunspot.year, 1:2), start = 100, h = 3)
#' table <- augment(fit)
#' table$.mean <- pmax(table$.mean, 0)
#' roll_compare(as_backtest(table), fit)
#' @examplesIf rlang::is_installed("forecast")
#' errors <- forecast::tsCV(Nile, forecast::naive, h = 2, initial = 70)
#' naive <- as_backtest(errors, Nile)
#' naive
#' roll_compare(roll_lm(Nile ~ lag(Nile), start = 71, h = 2), naive)
#' @export
as_backtest <- function(
  x,
  data = NULL,
  ...,
  by = NULL,
  index = NULL,
  response = NULL,
  gaps = NULL,
  time_step = NULL
) {
  check_no_dots(...)
  if (!is.null(response) && !is_valid_string(response)) {
    abort_argument(response, "response", "one string")
  }
  name <- enexpr(data)
  source <- read_forecasts(if (!missing(x)) x, data)
  if (!is.null(response) && length(source$responses) > 1) {
    abort_rollfit("{.arg response} names one variable, and {.arg x} forecasts several.", "argument")
  }
  source$responses <- response %||% source$responses
  source$name <- if (is.symbol(name)) as.character(name) else "y"
  actuals <- if (!is.null(data)) {
    read_data_actuals(data, enquo(by), enquo(index), source, gaps, time_step)
  } else if (".actual" %in% names(source$table)) {
    keys <- read_input(source$table, enquo(by), arg = "x")$by %||% source$keys
    read_table_actuals(source$table, keys, source$responses %||% ".actual")
  } else {
    abort_rollfit("{.arg data} is needed, since {.arg x} has no column {.var .actual}.", "argument")
  }
  matched <- if (is.null(source$table)) {
    list(cells = read_tscv_cells(x, actuals), actuals = actuals)
  } else {
    match_forecast_table(source$table, actuals, source$paths)
  }
  new_listed_backtest(matched$cells, matched$actuals, source$title, attr(x, "ex_post"))
}

# Returns the forecasts as a `table` (absent for `tsCV()` errors), with the `hints` for
# `read_data_actuals()`.
read_forecasts <- function(x, data) {
  if (inherits(x, "fbl_ts")) {
    return(read_fable(x, colnames(data)))
  }
  if (is.numeric(x) && length(dim(x)) <= 2) {
    return(list())
  }
  if (!is.data.frame(x)) {
    abort_argument(x, "x", "a fable, a data frame of forecasts, or the errors from `tsCV()`")
  }
  input <- read_input(x, arg = "x")
  check_columns(c(".origin", ".target", ".mean"), input, "x")
  table <- vctrs::new_data_frame(input$columns, n = input$rows)
  check_one_model(table)
  leading_names <- names(table)[seq_len(min(match(c(".origin", ".target"), names(table))) - 1)]
  responses <- if (".response" %in% names(table)) unique(as.character(table$.response))
  list(table = table, keys = leading_names[!startsWith(leading_names, ".")], responses = responses)
}

# A column `h` is read as the horizon unless it is among `data_names`, the columns of the data.
read_fable <- function(x, data_names) {
  check_installed(c("distributional", "fabletools", "tsibble"))
  input <- read_input(x, arg = "x")
  table <- vctrs::new_data_frame(input$columns, n = input$rows)
  check_one_model(table)
  response <- fabletools::response_vars(x)
  if (length(response) != 1) {
    abort_rollfit("The fable must forecast one variable, not {.var {response}}.", "data")
  }
  distribution <- table[[fabletools::distribution_var(x)]]
  table$.target <- input$index
  table$.mean <- table[[".mean"]] %||% mean(distribution)
  table$.sd <- sqrt(distributional::variance(distribution))
  if (!"h" %in% c(data_names, input$by, response)) {
    table$.h <- table[[".h"]] %||% table[["h"]]
  }
  list(
    table = table[names(table) != ".actual"],
    keys = setdiff(input$by, c(".id", ".model")),
    index = input$index_name,
    responses = response,
    paths = vctrs::vec_group_id(table[input$by]),
    title = if (".model" %in% names(table)) as.character(table$.model[[1]])
  )
}

check_one_model <- function(table) {
  models <- unique(as.character(table[[".model"]]))
  if (length(models) > 1) {
    abort_rollfit(
      c(
        "{.arg x} has forecasts from {length(models)} models: {.val {models}}.",
        i = "Filter {.var .model}, and make a backtest of each."
      ),
      "data"
    )
  }
}

#' @export
print.listed_backtest <- function(x, ...) {
  x <- restore_model(x, "x")
  actuals <- x$actuals
  means <- unlist(lapply(x$forecasts, `[[`, "mean"))
  horizons <- read_horizons(I(actuals$horizons))
  writeLines(c(
    "<backtest of given forecasts>",
    format_fields(c(
      Model = x$title,
      Response = toString(actuals$responses),
      Series = format_series_count(length(actuals$timeline$row_counts), actuals$timeline$keys),
      describe_timeline(actuals$timeline),
      Origins = format_with_commas(length(x$origins$point)),
      Forecasts = paste0(format_with_commas(sum(!is.na(means))), ", ", describe_horizons(horizons)),
      format_assumptions(get_assumptions(x))
    ))
  ))
  invisible(x)
}

#' @export
forecast.listed_backtest <- function(object, ...) {
  abort_rollfit(
    c(
      "A backtest from {.fn as_backtest} holds no model, so it can't forecast.",
      i = "Use the model that made its forecasts."
    ),
    "argument"
  )
}
