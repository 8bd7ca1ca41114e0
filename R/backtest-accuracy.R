#' Measure forecast accuracy
#'
#' Computes the measures of `fabletools::accuracy()` without building a distribution for each
#' forecast. All are on the scale of the response, and skip missing forecasts and actual values.
#' Messages count three kinds of forecast: `explosive` ones, which are scored, `out_of_range` ones
#' that are skipped, and those without conformal limits. See [augment.roll_lm()].
#'
#' `MASE` and `RMSSE` are scaled by the seasonal naive errors of the entire series. As in fable, the
#' period is the shortest that the index suggests; it is 1 if the times have no typical step or no
#' calendar. If a row of the result covers several series or responses, each error is first divided
#' by the scale of its series and response. A backtest that continues an [online_lm()] is scaled by
#' the new rows only. With tied times there is no naive forecast, and both measures are `NA`. A
#' series whose naive errors are zero, such as a constant one, has no scale: it is omitted from
#' these two measures, and a message counts it.
#'
#' `CRPS` scores the same distribution as fable: a normal on the model's scale, back-transformed. It
#' is exact for an untransformed or logged response. Otherwise it is computed by quadrature,
#' omitting quantiles beyond a pole such as that of `1 / y`. `winkler` and `coverage` score the
#' intervals of [augment.roll_lm()], which are slightly wider than normal intervals.
#'
#' @param object A backtest, such as that of [roll_lm()].
#' @param by_horizon Whether the default `by` has `.h`.
#' @param by What to score separately: any of the keys, `.origin`, `.target`, `.h` and `.response`,
#'   quoted or unquoted. `character()` gives one row. By default, each series, horizon and response.
#' @param measures A named list of functions, such as `fabletools::point_accuracy_measures`, whose
#'   values replace the columns after `n`. Each may take `.resid`, `.actual`, `.fc`, `.dist`,
#'   `.period` and `.train`, which is the entire series. One that takes `.train` is called for each
#'   series, and its values are averaged with `n` as weights (for `RMSSE()`, their squares).
#' @param level The nominal coverage of the intervals, as a percentage. Several give `winkler_80`,
#'   `coverage_80` and so on.
#' @inheritParams augment.roll_lm
#' @returns A tibble with the columns of `by`, a row for each of their combinations, and then:
#' * `n`: the number of errors.
#' * `ME`, `RMSE`, `MAE`: the mean, root mean squared and mean absolute error.
#' * `MPE`, `MAPE`: the mean and mean absolute percentage error.
#' * `MASE`, `RMSSE`: the mean absolute and root mean squared scaled error.
#' * `ACF1`: the correlation of each error with the one before it, in the forecast table's order.
#' * `CRPS`: the mean continuous ranked probability score.
#' * `winkler`, `coverage`: the mean Winkler score, and the fraction of actual values in the
#'   interval.
#' @examples
#' fit <- roll_lm(log(AirPassengers) ~ trend() + season(), start = 60, h = 3)
#' accuracy(fit)
#' accuracy(fit, by_horizon = FALSE, level = 80)
#' accuracy(fit, by = ".origin")
#' accuracy(fit, by = character(), measures = list(worst = function(.resid) max(abs(.resid))))
#' @name accuracy.roll_lm
#' @export
accuracy.rollfit_backtest <- function(
  object,
  by_horizon = TRUE,
  level = 95,
  interval = "t",
  ...,
  by = NULL,
  measures = NULL
) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  by <- read_by(enquo(by), get_actuals(object))
  if (!check_flag(by_horizon) && is.character(by) && ".h" %in% by) {
    abort_rollfit("{.arg by} has {.val .h}, and {.arg by_horizon} is FALSE.", "argument")
  }
  build_accuracy_table(object, by_horizon, check_levels(level), interval, by, measures)
}

build_accuracy_table <- function(x, by_horizon, level, interval = "t", by = NULL, measures = NULL) {
  actuals <- get_actuals(x)
  by <- check_by(by, actuals, by_horizon)
  rows <- if (is.null(measures)) {
    build_forecast_rows(x, level, interval, list(crps = score_crps))
  } else {
    measures <- check_measures(measures, interval)
    build_forecast_rows(x)
  }
  report_explosive(count_explosive(rows$status))
  report_out_of_range(rows)
  if (is.null(measures) && interval == "conformal") {
    report_missing_limits(rows, level)
  }
  groups <- group_forecasts(x, rows, by)
  scores <- if (is.null(measures)) {
    score_rows(rows, groups, actuals, level, is_verbose = TRUE)
  } else {
    apply_measures(
      measures,
      x,
      rows,
      groups,
      compute_naive_errors(rows, actuals, is_verbose = TRUE)$is_zero
    )
  }
  new_keyed_table(groups$labels, seq_len(groups$count), scores)
}

report_out_of_range <- function(rows) {
  outside <- which(rows$status == get_status_code("out_of_range"))
  count <- sum(is.na(rows$mean[outside]) & !is.na(rows$actual[outside]))
  if (count > 0) {
    inform_rollfit(
      c(
        "{count} forecast{?s} with the status {.val out_of_range} {?is/are} not scored.",
        i = "{cli::qty(count)}{?It is/They are} outside the range of the response's transform."
      ),
      "out_of_range"
    )
  }
}

report_missing_limits <- function(rows, level) {
  is_scored <- !is.na(rows$actual - rows$mean)
  counts <- vapply(
    level,
    function(percent) sum(is_scored & is.na(get_level_limits(rows, percent, level)$lower)),
    0L
  )
  if (any(counts > 0)) {
    parts <- paste0(format_with_commas(counts), " at ", level, "%")[counts > 0]
    inform_rollfit(
      c(
        "{.field winkler} and {.field coverage} leave out forecasts with no conformal limits.",
        i = "Of {format_with_commas(sum(is_scored))} forecasts,
        too few errors were known for {parts}."
      ),
      "missing_limits"
    )
  }
}

# Groups ------------------------------------------------------------------------------------------

# Evaluates the quosure `by`, in which column names may be unquoted, as in `roll_lm()`.
read_by <- function(by, actuals) {
  with_error_context(
    eval_tidy(by, as.list(set_names(list_by_columns(actuals)))),
    c("Can't read {.arg by}.", i = "It takes {.or {.val {list_by_columns(actuals)}}}."),
    "argument"
  )
}

list_by_columns <- function(actuals) {
  c(names(actuals$timeline$keys), ".origin", ".target", ".h", ".response")
}

check_by <- function(by, actuals, by_horizon = TRUE) {
  keys <- names(actuals$timeline$keys)
  if (is.null(by)) {
    return(c(keys, if (by_horizon) ".h", if (length(actuals$responses) > 1) ".response"))
  }
  choices <- list_by_columns(actuals)
  if (!is.character(by) || !all(validEnc(by))) {
    abort_argument(by, "by", "a character vector of column names")
  }
  unknown <- setdiff(by, choices)
  if (length(unknown) > 0) {
    abort_rollfit(
      c("Can't score by {.val {unknown}}.", i = "{.arg by} takes {.or {.val {choices}}}."),
      "argument"
    )
  }
  unique(by)
}

# Groups `rows` by the columns `by`, in sorted order. Returns the `id` and `count` of
# `group_rows()`, the `labels` (values of `by`) of each group, and `keys`, which has `series` and
# `response` if they are constant within groups.
group_forecasts <- function(x, rows, by) {
  actuals <- get_actuals(x)
  timeline <- actuals$timeline
  keys <- timeline$keys
  # Each column is encoded as `values[indices]`.
  encode_column <- function(name) {
    switch(
      name,
      .origin = list(values = get_origins(x)$time, indices = rows$origin),
      .target = list(
        values = get_row_labels(seq_len(timeline$rows), get_row_series(timeline), timeline),
        indices = rows$row
      ),
      .h = list(values = seq_len(max(actuals$horizons)), indices = rows$h),
      .response = list(values = actuals$responses, indices = rows$response),
      list(values = keys[[name]], indices = rows$series)
    )
  }
  columns <- lapply(set_names(by), encode_column)
  # Series are sorted by key, so the series index orders all the key columns at once.
  starts_with_keys <- length(keys) > 0 && identical(by[seq_along(keys)], names(keys))
  codes <- lapply(if (starts_with_keys) by[-seq_along(keys)] else by, function(name) {
    column <- columns[[name]]
    if (name %in% c(".h", ".response")) {
      column$indices
    } else {
      vctrs::vec_rank(column$values, ties = "dense")[column$indices]
    }
  })
  codes <- c(if (starts_with_keys) list(rows$series), codes)
  if (length(codes) == 0) {
    codes <- list(rep.int(1L, length(rows$row)))
  }
  groups <- group_rows(set_names(codes, seq_along(codes)))
  is_single <- c(
    series = all(names(keys) %in% by),
    response = ".response" %in% by || length(actuals$responses) == 1
  )
  labels <- lapply(columns, function(column) {
    vctrs::vec_slice(column$values, column$indices[groups$member])
  })
  list(
    id = groups$id,
    count = groups$count,
    labels = vctrs::new_data_frame(labels, n = groups$count),
    keys = slice_columns(rows[names(which(is_single))], groups$member)
  )
}

# Built-in measures -------------------------------------------------------------------------------

# Computes every measure for `groups` of `rows`, which must have `crps` and limits at `level`. If
# `is_verbose` is TRUE, a message counts the series whose naive errors are zero.
score_rows <- function(rows, groups, actuals, level, is_verbose = FALSE) {
  error <- rows$actual - rows$mean
  scores <- score_errors(error, groups)
  relative <- summarise_groups(error / rows$actual, groups)
  c(
    scores,
    list(MPE = 100 * relative$mean, MAPE = 100 * relative$magnitude),
    compute_scaled_scores(error, scores, rows, groups, actuals, is_verbose),
    list(
      ACF1 = compute_group_autocorrelations(error, groups),
      CRPS = compute_group_means(rows$crps, groups)
    ),
    map_levels(level, function(percent) {
      compute_group_interval_scores(
        rows$actual,
        get_level_limits(rows, percent, level),
        percent,
        groups
      )
    })
  )
}

compute_scaled_scores <- function(error, scores, rows, groups, actuals, is_verbose) {
  # If each group has a single scale, divide its scores and avoid another pass over the errors.
  # A cumulative response has a scale per horizon.
  if (is.null(actuals$cumulative) && all(c("series", "response") %in% names(groups$keys))) {
    naive <- compute_naive_errors(groups$keys, actuals, is_verbose)
    return(list(MASE = scores$MAE / naive$MAE, RMSSE = scores$RMSE / naive$RMSE))
  }
  naive <- compute_naive_errors(rows, actuals, is_verbose)
  list(
    MASE = score_errors(error / naive$MAE, groups)$MAE,
    RMSSE = score_errors(error / naive$RMSE, groups)$RMSE
  )
}

score_errors <- function(error, groups) {
  errors <- summarise_groups(error, groups)
  list(n = errors$n, ME = errors$mean, RMSE = sqrt(errors$square), MAE = errors$magnitude)
}

# Tied times have no unique row one season earlier, and partial actuals lack part of the series.
has_naive_errors <- function(actuals) {
  !has_tied_times(actuals$timeline) && !isTRUE(actuals$partial)
}

# Returns the seasonal naive `MAE` and `RMSE` for each `series` and `response` in `keys`, and for
# each `h` if the response is cumulative. Both are NA where the errors are zero (`is_zero`).
compute_naive_errors <- function(keys, actuals, is_verbose = FALSE) {
  timeline <- actuals$timeline
  series <- list(id = get_row_series(timeline), count = length(timeline$row_counts))
  naive_rows <- if (has_naive_errors(actuals)) find_naive_rows(timeline) else NA_integer_
  h <- if (is.null(actuals$cumulative)) 1L else keys[["h"]]
  scores <- lapply(unique(h), function(h) {
    lapply(unname(get_horizon_actuals(actuals, h)), score_naive_errors, naive_rows, series)
  })
  column <- (match(h, unique(h)) - 1L) * length(actuals$actual) + keys$response
  cells <- (column - 1L) * series$count + keys$series
  naive <- lapply(concatenate_columns(do.call(c, scores)), `[`, cells)
  if (is_verbose && any(naive$is_zero)) {
    report_unscaled_series(unique(rep_len(keys$series, length(cells))[naive$is_zero]), timeline)
  }
  naive
}

# Naive errors this small, relative to the values, are rounding errors.
naive_tolerance <- 1e-14

score_naive_errors <- function(y, naive_rows, series) {
  scores <- score_errors(y - y[naive_rows], series)[c("MAE", "RMSE")]
  is_zero <- (scores$MAE <= naive_tolerance * summarise_groups(y, series)$magnitude) %|% FALSE
  c(lapply(scores, replace, is_zero, NA), list(is_zero = is_zero))
}

report_unscaled_series <- function(series, timeline) {
  names <- if (length(timeline$keys) > 0) {
    paste0(": ", format_series_keys(timeline$keys, seq_along(timeline$row_counts) %in% series))
  }
  inform_rollfit(
    c(
      "{length(series)} series {?is/are} left out of MASE and RMSSE{names %||% ''}.",
      i = "A series that is constant, or repeats each period, has naive errors of zero."
    ),
    "constant_series"
  )
}

# User-supplied measures --------------------------------------------------------------------------

# Returns `measures` as a flat list. It may nest lists, such as fable's sets of measures.
check_measures <- function(measures, interval) {
  flat <- if (is_bare_list(measures)) as.list(do.call(c, flatten_measures(measures)))
  if (
    length(flat) == 0 ||
      !is_dictionaryish(flat) ||
      !all(vapply(flat, is.function, NA)) ||
      "n" %in% names(flat)
  ) {
    abort_argument(measures, "measures", "a list of functions with distinct names other than `n`")
  }
  if (check_choice(interval, interval_kinds) != "t") {
    abort_rollfit("{.arg measures} score fable's distributions, not conformal limits.", "argument")
  }
  flat
}

flatten_measures <- function(measures) {
  lapply(seq_along(measures), function(i) {
    if (is_bare_list(measures[[i]])) do.call(c, flatten_measures(measures[[i]])) else measures[i]
  })
}

# Computes `n` and each of `measures` for `groups` of the `rows` of backtest `x`. `is_unscaled`
# marks rows whose series has zero naive errors. It is forced only for fable's MASE and RMSSE.
apply_measures <- function(measures, x, rows, groups, is_unscaled) {
  actuals <- get_actuals(x)
  timeline <- actuals$timeline
  error <- rows$actual - rows$mean
  periods <- count_period_points(find_naive_periods(timeline), timeline)
  offsets <- compute_offsets(timeline$row_counts)
  # Distributions are slow to build, and most measures do not read them.
  delayedAssign(
    "dist",
    build_forecast_rows(x, extra_columns = list(dist = build_fable_distributions))$dist
  )
  delayedAssign("actual", lapply(actuals$horizons, get_horizon_actuals, actuals = actuals))
  get_training_series <- function(i) {
    series <- rows$series[[i]]
    values <- actual[[match(rows$h[[i]], actuals$horizons)]][[rows$response[[i]]]]
    values[offsets[[series]] + seq_len(timeline$row_counts[[series]])]
  }
  score_group <- function(measure, i) {
    inputs <- exprs(
      .resid = error[i],
      .actual = rows$actual[i],
      .fc = rows$mean[i],
      .dist = dist[i],
      .period = periods[[rows$series[[i[[1]]]]]],
      .train = get_training_series(i[[1]])
    )
    parameters <- names(formals(measure))
    value <- do.call(measure, inputs["..." %in% parameters | names(inputs) %in% parameters])
    vctrs::vec_cast(vctrs::vec_recycle(unname(value), 1L), double())
  }
  score_groups <- function(measure, groups) {
    vapply(split(seq_along(error), groups$id), score_group, 0, measure = measure, USE.NAMES = FALSE)
  }
  score_measure <- function(measure) {
    if (!".train" %in% names(formals(measure))) {
      return(score_groups(measure, groups))
    }
    scale_keys <- c("series", "response", if (!is.null(actuals$cumulative)) "h")
    subgroups <- group_rows(c(list(group = groups$id), rows[scale_keys]))
    is_root <- is_fable_measure(measure, "RMSSE")
    values <- score_groups(measure, subgroups)[subgroups$id]^(1 + is_root)
    if (is_root || is_fable_measure(measure, "MASE")) {
      values[is_unscaled] <- NA
    }
    compute_group_means(replace(values, is.na(error), NA), groups)^(1 / (1 + is_root))
  }
  scores <- Map(
    function(measure, name) {
      with_error_context(
        score_measure(measure),
        "The measure {.code {name}} must give one number.",
        "argument"
      )
    },
    measures,
    names(measures)
  )
  c(list(n = summarise_groups(error, groups)$n), scores)
}

is_fable_measure <- function(measure, name) {
  isNamespaceLoaded("fabletools") && identical(measure, getExportedValue("fabletools", name))
}
