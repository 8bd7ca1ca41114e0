# The backtest of `as_backtest()`, which stores external forecasts and no model.

listed_version <- 3L

# `cells` has a row per forecast: its `series`, the timeline rows of its `origin` and target
# (`row`), the index of its `response`, and its `mean`, `sd` and `status`. `ex_post` names the
# variables that the forecasts read after their origins, or is NULL if those are unknown.
new_listed_backtest <- function(cells, actuals, title = NULL, ex_post = NULL) {
  if (nrow(cells) == 0) {
    abort_rollfit("{.arg x} has no forecast of a time point in the data.", "too_short")
  }
  pairs <- group_rows(as.list(cells[c("origin", "row")]))
  check_distinct_cells(cells, (cells$response - 1L) * pairs$count + pairs$id, actuals$timeline)
  series <- cells$series[pairs$member]
  target_counts <- vctrs::vec_unrep(pairs$keys$origin)$times
  origins <- list(
    series = series[cumsum(target_counts)],
    point = pairs$keys$origin[cumsum(target_counts)]
  )
  targets <- list(
    origin = rep.int(seq_along(target_counts), target_counts),
    row = pairs$keys$row,
    h = pairs$keys$row - pairs$keys$origin,
    series = series
  )
  actuals$horizons <- sort(unique(targets$h))
  if (max(targets$h) > max_horizons) {
    abort_rollfit("{.arg x} forecasts more than {max_horizons} time points ahead.", "limit")
  }
  forecasts <- lapply(seq_along(actuals$responses), function(response) {
    cell_rows <- which(cells$response == response)
    cell_indices <- replace(rep.int(NA_integer_, pairs$count), pairs$id[cell_rows], cell_rows)
    slice_columns(cells[c("mean", "sd", "status")], cell_indices)
  })
  origins$time <- get_row_labels(origins$point, origins$series, actuals$timeline)
  new_backtest(
    list(
      version = listed_version,
      actuals = actuals,
      targets = targets,
      forecasts = forecasts,
      origins = origins,
      title = title,
      ex_post = ex_post
    ),
    "listed_backtest"
  )
}

# `id` identifies the origin, target and response of each of `cells`.
check_distinct_cells <- function(cells, id, timeline) {
  duplicates <- which(tabulate(id)[id] > 1)
  if (length(duplicates) > 0) {
    cell <- vctrs::vec_slice(cells, duplicates[[1]])
    format_time <- function(row) {
      format_times(get_row_labels(row, cell$series, timeline), timeline)
    }
    abort_rollfit(
      c(
        "{.arg x} has more than one forecast of {format_time(cell$row)}
        from {format_time(cell$origin)}.",
        i = "Keep one model, and tell the series apart with {.arg by}.",
        i = "A fable whose first horizons were filtered out needs a column {.var h}."
      ),
      "data"
    )
  }
}

#' @export
restore_model.listed_backtest <- function(x, arg, ...) {
  types <- list(actuals = "list", targets = "list", forecasts = "list", origins = "list")
  x <- migrate_actuals(x)
  check_saved_object(x, "listed_backtest", listed_version, arg = arg, types = types, function(x) {
    timeline <- restore_timeline(x$actuals$timeline, paste0(arg, "$actuals$timeline"))
    check_types(x$actuals, list(actual = "list", horizons = "integer"), paste0(arg, "$actuals"))
    check_types(x$origins, list(point = "integer"), paste0(arg, "$origins"))
    targets <- x$targets
    target_count <- length(targets$row)
    check_fields(lapply(targets, is_count_vector, target_count), paste0(arg, "$targets"))
    list(
      "actuals$actual" = lengths(x$actuals$actual) == timeline$rows,
      "targets$row" = targets$row <= timeline$rows,
      "targets$h" = targets$h %in% x$actuals$horizons,
      "targets$origin" = identical(targets$row - targets$h, x$origins$point[targets$origin]),
      "targets$series" = identical(targets$series, get_row_series(timeline)[targets$row]),
      forecasts = identical(
        unique(unlist(lapply(x$forecasts, lengths), use.names = FALSE)),
        target_count
      ),
      forecasts = length(x$forecasts) == length(x$actuals$actual)
    )
  })
}

#' @export
get_actuals.listed_backtest <- function(x) {
  x$actuals
}

#' @export
get_origins.listed_backtest <- function(x) {
  x$origins
}

#' @export
get_targets.listed_backtest <- function(x) {
  x$targets
}

#' @export
get_plot_labels.listed_backtest <- function(x) {
  list(title = x$title, scale = if (length(x$forecasts) == 1) x$actuals$responses)
}

#' @export
get_assumptions.listed_backtest <- function(x) {
  if (is.null(x[["ex_post"]])) NextMethod() else list(list("Ex post" = x$ex_post))
}

#' @export
get_forecasts.listed_backtest <- function(x, targets, requested = character()) {
  lapply(x$forecasts, function(forecasts) {
    c(
      forecasts,
      list(
        mu = forecasts$mean,
        scale = forecasts$sd,
        transforms = list(list()),
        df = if ("df" %in% requested) rep.int(Inf, length(forecasts$mean)),
        explosive = which(forecasts$status == get_status_code("explosive"))
      )
    )
  })
}

# Reads `data` into the structure of `get_actuals()`. `hints` comes from the forecasts: the names
# of the `keys`, `index` and `responses`, and a `name` for an unnamed series. `by` and `index` are
# quosures.
read_data_actuals <- function(data, by, index, hints, gaps, time_step) {
  if (inherits(data, c("rollfit_backtest", "roll_lm", "roll_tune"))) {
    actuals <- duplicate(get_actuals(restore_model(data, "data")))
    indices <- match_response_names(hints$responses, actuals$responses)
    fields <- c("responses", "actual", if (!is.null(actuals$summands)) "summands")
    return(replace(actuals, fields, lapply(actuals[fields], `[`, indices)))
  }
  is_series <- is.numeric(data) && NCOL(data) == 1 && is.null(colnames(data))
  has_times <- inherits(data, c("ts", "zoo"))
  frame <- if (is_series && !has_times) vctrs::new_data_frame(n = length(data))
  input <- read_input(frame %||% data, by, index)
  if (is_series) {
    input$columns <- set_names(list(as.vector(data)), hints$responses[1] %||% hints$name)
  }
  names <- names(input$columns)
  input$by <- input$by %||% intersect(hints$keys, names)
  if (is.null(input$index)) {
    input <- set_index(input, intersect(hints$index, names))
  }
  timeline <- build_timeline(set_grid_options(input, gaps, time_step))
  report_absent_times(timeline)
  numeric_names <- setdiff(
    names[vapply(input$columns, is.numeric, NA)],
    c(input$by, input$index_name)
  )
  responses <- numeric_names[match_response_names(hints$responses, numeric_names)]
  actual <- lapply(responses, function(name) {
    values <- as_doubles(normalize_variable(input$columns[[name]], name, input))
    fill_zeros(to_timeline_order(duplicate(as.vector(values)), timeline), timeline)
  })
  list(timeline = timeline, responses = responses, actual = actual)
}

# Returns the indices of `requested` in `choices`. NULL selects the only choice.
match_response_names <- function(requested, choices) {
  indices <- if (!is.null(requested)) {
    match(requested, choices)
  } else if (length(choices) == 1) {
    1L
  }
  if (is.null(indices) || anyNA(indices)) {
    problem <- if (is.null(indices)) {
      "Can't tell which variable of {.arg data} is forecast."
    } else {
      "{.arg data} has no numeric variable {.var {setdiff(requested, choices)}}."
    }
    advice <- if (length(choices) > 0) "Give {.arg response} as {.or {.val {choices}}}."
    abort_rollfit(c(problem, i = advice), "data")
  }
  indices
}

# Builds actuals from `table` alone, with its origins and targets as the time points. The result is
# `partial`: the values of time points that were never forecast are unknown.
read_table_actuals <- function(table, keys, responses) {
  time_columns <- lapply(set_names(c(".origin", ".target")), function(name) {
    clean_index(table[[name]], name)
  })
  times <- with_error_context(
    vctrs::vec_c(!!!unname(time_columns)),
    "{.var .origin} and {.var .target} must have one type.",
    "index"
  )
  if (anyNA(unclass(times))) {
    rows <- unique((which(is.na(times)) - 1L) %% nrow(table) + 1L)
    abort_rollfit(
      "{.var .origin} or {.var .target} is missing in {format_row_numbers(rows)}.",
      "index"
    )
  }
  key_times <- vctrs::data_frame(keys = vctrs::vec_rep(table[keys], 2), time = times)
  distinct <- vctrs::vec_unique(vctrs::vec_rbind(key_times, infer_skipped_times(key_times, table)))
  distinct <- vctrs::vec_sort(distinct)
  timeline <- build_timeline(new_input(
    as.list(distinct$keys),
    nrow(distinct),
    by = keys,
    index = distinct$time,
    index_name = ".target"
  ))
  rows <- vctrs::vec_match(key_times, distinct)[-seq_len(nrow(table))]
  response <- match_responses(table, responses)
  values <- read_numeric_column(table, ".actual")
  actual <- lapply(seq_along(responses), function(response_index) {
    known <- which(response == response_index & !is.na(values))
    to_timeline_order(
      replace(rep.int(NA_real_, nrow(distinct)), rows[known], values[known]),
      timeline
    )
  })
  list(timeline = timeline, responses = responses, actual = actual, partial = TRUE)
}

# Returns the keys and times between each origin and target, if `.h` implies a constant step.
# `key_times` has the origins and then the targets, so it lacks gaps and omitted horizons.
infer_skipped_times <- function(key_times, table) {
  h <- read_numeric_column(table, ".h")
  origin_rows <- seq_along(h)
  times <- as_index_numbers(key_times$time)
  step <- unique((times[-origin_rows] - times[origin_rows]) / h)
  is_regular <- length(step) == 1 &&
    step >= 1 &&
    step %% 1 == 0 &&
    all(h %in% seq_len(max_horizons))
  if (!isTRUE(is_regular) || is.factor(key_times$time)) {
    return(NULL)
  }
  longest <- order(h, decreasing = TRUE)
  longest <- longest[vctrs::vec_unique_loc(vctrs::vec_slice(key_times, longest))]
  between <- vctrs::vec_slice(key_times, rep.int(longest, h[longest] - 1))
  between$time <- vctrs::vec_cast(between$time + step * sequence(h[longest] - 1), key_times$time)
  between
}

match_responses <- function(table, responses) {
  if (length(responses) == 1) {
    return(rep.int(1L, nrow(table)))
  }
  match(as.character(table[[".response"]]), responses)
}

# Returns the column `name` of `table` as doubles, or NAs if it is absent.
read_numeric_column <- function(table, name) {
  x <- table[[name]] %||% rep.int(NA, nrow(table))
  if (!is.null(dim(x)) || !(is.numeric(x) || is.logical(x) && all(is.na(x)))) {
    abort_rollfit("{.var {name}} must hold numbers, not {describe_value(x)}.", "data")
  }
  as.vector(as_doubles(x), "double")
}
