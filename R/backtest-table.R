#' The table of forecasts
#'
#' One row for each series, origin and horizon whose target is in the data, in that order.
#'
#' `.status` says why a forecast is missing or unreliable:
#' * `ok`.
#' * `too_few_rows`: the origin has fewer than `min_obs` usable rows, so there is no forecast.
#' * `missing_predictor`: a predictor is missing at the target, so there is no forecast. A
#'   combination, such as [roll_auto()], then uses any members that do not need that predictor.
#' * `not_estimable`: the target needs a column that was aliased in training. The forecast is the
#'   one that [predict.lm()] gives with a warning.
#' * `no_variance`: there are no residual degrees of freedom. `.sd` is `NA`, and the mean of a
#'   transformed response is not bias-adjusted.
#' * `out_of_range`: the forecast on the model's scale cannot be back-transformed. Examples are a
#'   negative forecast of `exp(y)`, and a forecast of `1 / y` whose sign differs from that of the
#'   last known value. There is no forecast, except that a negative forecast of `sqrt(y)` is
#'   squared, as in fable.
#' * `explosive`: the forecast is computed exactly, but is too uncertain to use. See below.
#' * `new_series`, `no_horizon`: only from [forecast.roll_lm()], for a series that the model was not
#'   trained on, or a horizon for which it has no direct regression. There is no forecast.
#'
#' # Explosive forecasts
#' A model fitted to few rows can give extremely large forecasts. They keep their values, because
#' omitting them would make the model's scores look better. [print()] counts them, and so does a
#' message from `fitted()`, `residuals()`, `accuracy()`, `as_fable()`, `as_tscv()`, `tidy()` of a
#' tuning, and `forecast()` of a `ts`.
#'
#' Let `g` be the forecast's standard deviation divided by the residual standard deviation, on the
#' model's scale. A forecast at horizon `h` is `explosive` if any of these holds:
#' * It iterates lags of the response, and `g` is above `10 h`. A random walk has `g = sqrt(h)`.
#' * The back-transformation overflows, or the forecast is within about one standard deviation of a
#'   pole, such as that of `1 / y` at zero.
#' * The back-transformed distribution is more skewed than a log-normal whose log has standard
#'   deviation 2, and `g` is above `3 sqrt(h)`.
#'
#' # Conformal intervals
#' Conformal intervals come from past errors, and assume nothing about their distribution. The
#' method is adaptive conformal inference: after the errors change, coverage returns to `level`,
#' though it can differ for some hundreds of forecasts.
#'
#' Take the `n` errors of a series and horizon that were known at the origin. Each limit is `.mean`
#' plus the error of rank `floor((n + 1) a)` from that end, with the rank clamped to 1 to `n`. With
#' `alpha = 1 - level / 100`, each tail's `a` starts at `alpha / 2`. As each actual value becomes
#' known, `a` changes by `0.005 (alpha / 2 - missed)`, where `missed` is 1 if the value was beyond
#' that limit and 0 otherwise.
#'
#' The limits are `NA` until `(n + 1) alpha / 2` reaches 1, which takes 9 errors at 80% and 39 at
#' 95%. They never cross, and are not confined to the range of a transformed response. More than 200
#' actual values at one time point change `a` only as much as 200 would. A backtest that continues
#' an [online_lm()] uses only the errors of the new rows.
#'
#' @param x A backtest, such as that of [roll_lm()].
#' @param level The coverage of intervals as a percentage, or `NULL` for none. Several give
#'   `.lower_80`, `.upper_80` and so on.
#' @param interval `"t"` gives the prediction intervals of [predict.lm()], and `"conformal"` takes
#'   them from past errors.
#' @param row.names,optional Ignored.
#' @param ... Must be empty.
#' @returns A tibble, or a data frame, with the keys and these columns:
#' * `.origin`, `.target`: values of the index, or else row numbers within the series.
#' * `.h`: the horizon.
#' * `.response`: which response, if there are several.
#' * `.actual`, `.mean`, `.error`: the actual value, its forecast, and `.actual - .mean`.
#' * `.sd`: the forecast's standard deviation, on the scale of `.mean`.
#' * `.status`.
#' * `.lower`, `.upper`: the interval, if there is a `level`.
#' * For a tuning, the tuned arguments of the candidate that made the forecast.
#' @examples
#' fit <- roll_lm(dist ~ speed, cars, start = 30, h = 2)
#' augment(fit, level = 95)
#' tail(augment(fit, level = 80, interval = "conformal"))
#' @name augment.roll_lm
#' @aliases as.data.frame.roll_lm
#' @export
augment.rollfit_backtest <- function(x, level = NULL, interval = "t", ...) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  level <- if (!is.null(level)) check_levels(level)
  actuals <- get_actuals(x)
  rows <- build_forecast_rows(
    x,
    level,
    interval,
    list(columns = function(forecasts, actual) forecasts$columns)
  )
  new_keyed_table(
    actuals$timeline$keys,
    rows$series,
    c(build_target_columns(x, rows), build_forecast_columns(rows, actuals), rows$columns)
  )
}

#' @rdname augment.roll_lm
#' @export
as.data.frame.rollfit_backtest <- function(
  x,
  row.names = NULL, # nolint: object_name_linter. The argument name of the generic.
  optional = FALSE,
  ...,
  level = NULL,
  interval = "t"
) {
  as.data.frame(augment(x, level = level, interval = interval))
}

# Returns the rows of the forecast table as a list of vectors: `series`, `origin`, `row`, `h`,
# `response`, `actual`, `mean`, `sd` and `status`. A `level` adds `lower` and `upper`, named by
# `map_levels()`. `extra_columns` is a named list of `function(forecasts, actual)`, each of which
# computes an extra column for one response.
build_forecast_rows <- function(
  x,
  level = NULL,
  interval = "t",
  extra_columns = list(),
  responses = TRUE
) {
  interval <- check_choice(interval, interval_kinds)
  rows <- build_target_rows(x, get_targets(x), level, interval, extra_columns, responses)
  # The engine also forecasts the time points that are gaps in a regular series.
  timeline <- get_actuals(x)$timeline
  if (anyNA(timeline$order)) slice_columns(rows, is_data_row(timeline, rows$row)) else rows
}

# As `build_forecast_rows()`, for all `targets`, including those in gaps.
build_target_rows <- function(
  x,
  targets,
  level = NULL,
  interval = "t",
  extra_columns = list(),
  responses = TRUE
) {
  needs_df <- !is.null(level) && interval == "t"
  requested <- c("sd", "status", if (needs_df) "df", intersect(names(extra_columns), "columns"))
  delayedAssign("times", new_availability_times(x, targets))
  build_response_rows <- function(forecasts, actual, response) {
    limits <- map_levels(level, function(level) {
      if (needs_df) {
        compute_t_limits(forecasts, targets, level)
      } else {
        compute_conformal_limits(forecasts$mean, actual, times, level)
      }
    })
    extra_values <- lapply(extra_columns, function(build_column) build_column(forecasts, actual))
    c(
      targets,
      list(response = rep.int(response, length(actual)), actual = actual),
      forecasts[c("mean", "sd", "status")],
      limits,
      Filter(Negate(is.null), extra_values)
    )
  }
  actual <- get_target_actuals(get_actuals(x), targets)
  indices <- seq_along(actual)[responses]
  forecasts <- get_forecasts(x, targets, requested)[indices]
  interleave_columns(Map(build_response_rows, forecasts, actual[indices], indices))
}

# As `build_forecast_rows()`, for one `response`, whose index is returned as a scalar. Tied times
# are an error that names `caller`.
build_single_response_rows <- function(x, response, caller, extra_columns = list()) {
  actuals <- get_actuals(x)
  names <- actuals$responses
  check_distinct_times(actuals$timeline, paste0("`", caller, "()`"), "`augment()` allows ties.")
  if (length(names) > 1 && is.null(response) || length(response) > 1) {
    abort_rollfit("{.arg response} must choose one of {.or {.val {names}}}.", "argument")
  }
  response <- match_choices(response %||% 1, names, "response")
  rows <- build_forecast_rows(x, extra_columns = extra_columns, responses = response)
  report_explosive(count_explosive(rows$status))
  replace(rows, "response", response)
}

build_target_columns <- function(x, rows) {
  list(
    .origin = vctrs::vec_slice(get_origins(x)$time, rows$origin),
    .target = get_row_labels(rows$row, rows$series, get_actuals(x)$timeline),
    .h = rows$h
  )
}

# Returns the table's columns from `.response` on. Vectors that the backtest may hold are copied,
# because data.table modifies columns in place.
build_forecast_columns <- function(rows, actuals) {
  list2(
    .response = get_response_labels(rows$response, actuals),
    .actual = rows$actual,
    .mean = duplicate(rows$mean),
    .error = rows$actual - rows$mean,
    .sd = duplicate(rows$sd),
    .status = as_status(rows$status),
    !!!get_limit_columns(rows)
  )
}
