#' Forecast from the end of the data
#'
#' Forecasts the time points after the data of a backtest or a streaming model, from the model
#' trained on all of those data.
#'
#' Lags of the response use the model's forecasts. Future values of any other predictor must be in
#' `new_data`, unless the fit was given forecasts of that predictor in its `new_data`. Weights are
#' also read from `new_data`; if their column is absent, each series uses its last weight. Responses
#' in `new_data` are ignored, except as the history of a new series.
#'
#' If `new_data` has no index, its rows are the next time points of their series. If the index has
#' no typical step, the next times are unknown: `.target` is `NA`, and a formula that needs those
#' times is an error.
#'
#' # Late series
#' A series is late if the formula lags the response and its latest responses are missing. Its
#' `.origin` is then the last time point at which all the responses were known, and `.h` counts from
#' there. The model forecasts through the missing values, as a backtest from that origin would, and
#' the intervals widen accordingly. For example, with two responses missing, `h = 3` gives the three
#' time points after the data, with `.h` from 3 to 5.
#'
#' The same applies if rows are absent, so that `new_data` begins after a gap. `h` then counts from
#' the first row of `new_data`. A set of horizons counts from no later than the model's latest time
#' in any series. If [gaps are skipped][rollfit-data], as for trading days, the rows of `new_data`
#' are treated as consecutive instead.
#'
#' These limits affect only the late series:
#' * A recursive forecast needs the other predictors at each missed time point. Supply absent rows
#'   in `new_data`, or the status is `missing_predictor`. That is also the status if the formula
#'   cannot be iterated that far.
#' * A direct model uses the regression for `.h`. A backtest can fit any horizon. A streaming model
#'   has only the horizons that it was built with, and gives `no_horizon` for others, so build it
#'   with extra horizons.
#' * Conformal limits are `NA` beyond the fit's horizons. It is an error if every series goes beyond
#'   them.
#' * The origin does not move for a `cumulative()` response, nor by more than 1,000 time points.
#'
#' When the missing values arrive, pass them to [update()][update.roll_lm]. A streaming model
#' accepts them only if their rows were omitted: it cannot replace rows that it received as `NA`.
#'
#' # New series and levels
#' A pooled model can forecast a new series without training on it. Put the series' history in
#' `new_data`, followed by the rows to forecast, with `NA` responses. If its last row has a
#' response, the rows after the model's latest time are forecast. If the history is too short for
#' the lags, or the model is not pooled, there is no forecast and the status is `new_series`. If
#' `new_data` has no index, a new series uses the times of the most recent series.
#'
#' A factor level that is new to a series gives the status `not_estimable`. It gives
#' `missing_predictor` if the formula fixes the levels, as `relevel(factor(x), "b")` does in a
#' streaming model. Other series are unaffected.
#'
#' # Combinations and tunings
#' A combination weights its members' forecasts using all the errors of its backtest. A tuning does
#' the same with its candidates, except that with `combine = "best"` each series and response uses
#' its best-scoring candidate. Forecasts are matched by target. If the members' origins differ, as
#' they can in a late series, `.origin` and `.h` refer to the latest. If no single member covers
#' every series and time of the others, list those to forecast in `new_data`.
#'
#' @param object A backtest that holds a model, or the result of [online_lm()].
#' @param h The horizons, as in [roll_lm()]. By default, all of `new_data`, or else those of the
#'   fit. A direct streaming model has only the horizons that it was built with.
#' @param direct Whether each horizon has its own regression. By default, as in the fit.
#' @param new_data The time points to forecast, with their keys, index and predictors. Or forecasts
#'   of predictors, as in [rollfit-predictors], or a list with both. Or several of these
#'   from `fabletools::scenarios()`, whose names become a first key, `.scenario`.
#' @param level The coverage of intervals, as percentages. By default a `forecast` object has 80
#'   and 95, a tibble has 95, and a fable has its distributions alone. In a table, several give
#'   `.lower_80`, `.upper_80` and so on.
#' @param interval `"t"` gives the prediction intervals of [predict.lm()]. `"conformal"` takes them
#'   from a backtest's errors, as in [augment.roll_lm()], at horizons up to its `h`.
#' @param ... Must be empty.
#' @param bias_adjust As in [roll_lm()]. By default, as in the model.
#' @returns The class depends on the model's data:
#' * For a tsibble, a fable with the normal distributions of `fable::TSLM()`. With a `level`, or
#'   conformal intervals, it also has `.lower` and `.upper`. With conformal intervals, each
#'   distribution is the mean plus the past errors, and its quantiles are the conformal limits.
#' * For a `ts`, a `forecast` object as from `forecast::tslm()`, or an `mforecast` for several
#'   responses. Scenarios give a named list of those.
#' * Otherwise, a tibble like that of [augment.roll_lm()], without `.actual` and `.error`.
#' @examples
#' fit <- roll_lm(dist ~ speed, cars, start = 30)
#' forecast(fit, new_data = data.frame(speed = c(26, 28)))
#'
#' model <- online_lm(level ~ trend() + lag(level), data.frame(level = c(LakeHuron)))
#' forecast(model, h = 3, level = 80)
#' forecast(update(model, data.frame(level = c(NA, NA))), h = 1, level = 80)
#' @export
forecast.roll_lm <- function(
  object,
  h = NULL,
  new_data = NULL,
  level = NULL,
  interval = "t",
  ...,
  direct = NULL,
  bias_adjust = NULL
) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  conformal <- check_choice(interval, interval_kinds) == "conformal"
  if (inherits(object, "roll_lm") && !is.null(bias_adjust)) {
    object <- new_roll_lm(set_bias_adjust(object$plan, bias_adjust), object$call, object$results)
  }
  map_scenarios(h, new_data, function(h, new_data) {
    options <- list(h = h, new_data = new_data, direct = direct, bias_adjust = bias_adjust)
    format_forecasts(forecast_future(object, options), level, object, conformal)
  })
}

#' @rdname forecast.roll_lm
#' @export
forecast.roll_tune <- forecast.roll_lm

#' @rdname forecast.roll_lm
#' @export
forecast.roll_combine <- forecast.roll_lm

#' @rdname forecast.roll_lm
#' @export
forecast.online_lm <- function(
  object,
  h = NULL,
  new_data = NULL,
  level = NULL,
  interval = "t",
  ...,
  bias_adjust = NULL
) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  if (check_choice(interval, interval_kinds) == "conformal") {
    abort_rollfit(
      c(
        "Conformal intervals need past errors, which a streaming model does not keep.",
        i = "Forecast from a {.fn roll_lm} fit."
      ),
      "argument"
    )
  }
  checkpoint <- unclass(object)
  if (!is.null(bias_adjust)) {
    checkpoint$settings$bias_adjust <- check_flag(bias_adjust)
  }
  map_scenarios(h, new_data, function(h, new_data) {
    format_forecasts(forecast_from_end(checkpoint, build_tail_plan(checkpoint), h, new_data), level)
  })
}

is_scenarios <- function(x) {
  is_bare_list(x) && is_string(attr(x, "names_to"))
}

# Returns `forecast_scenario(h, new_data)`. If `new_data` is a `fabletools::scenarios()`, calls it
# for each scenario and binds the results by row.
map_scenarios <- function(h, new_data, forecast_scenario) {
  # fable's second argument is `new_data`.
  if (is.null(new_data) && is_scenarios(h)) {
    return(map_scenarios(NULL, h, forecast_scenario))
  }
  if (!is_scenarios(new_data)) {
    return(forecast_scenario(h, new_data))
  }
  if (length(new_data) == 0 || !is_dictionaryish(new_data)) {
    abort_rollfit("{.arg new_data} needs one or more scenarios, with distinct names.", "argument")
  }
  forecasts <- lapply(new_data, function(scenario) forecast_scenario(h, scenario))
  first <- forecasts[[1]]
  if (!is.data.frame(first)) {
    return(forecasts)
  }
  name <- attr(new_data, "names_to")
  if (name %in% names(first)) {
    abort_rollfit("{.arg names_to} is {.val {name}}, which the forecasts already have.", "argument")
  }
  table <- vctrs::vec_rbind(!!!lapply(forecasts, tibble::as_tibble), .names_to = name)
  if (!inherits(first, "fbl_ts")) {
    return(table)
  }
  new_fable(
    table,
    c(name, tsibble::key_vars(first)),
    tsibble::index_var(first),
    fabletools::response_vars(first),
    tsibble::interval(first)
  )
}

# Converts `future` to a fable, a `forecast` object or a tibble, according to the class of the
# data. `fit` is the backtest that `future` continues, or NULL for a streaming model.
format_forecasts <- function(future, level, fit = NULL, conformal = FALSE) {
  plan <- future$plan
  kind <- plan$timeline$kind
  if (kind == "ts" && (length(plan$timeline$keys) > 0 || any(diff(get_plan_horizons(plan)) > 1))) {
    kind <- "frame"
  }
  level <- level %||%
    if (kind == "ts") {
      c(80, 95)
    } else if (kind == "frame" || conformal) {
      95
    }
  level <- if (!is.null(level)) check_levels(level)
  # A fable needs one known time for each forecast of a series.
  is_fable <- kind == "tsibble" && plan$has_times && !has_tied_times(plan$timeline)
  extra_columns <- if (is_fable && !conformal) list(distribution = build_fable_distributions)
  rows <- build_forecast_rows(future, level, extra_columns = extra_columns)
  rows$status <- get_untrained_statuses(rows, plan)
  if (conformal) {
    histories <- get_error_histories(rows, plan$timeline, fit)
    offsets <- map_levels(level, function(level) {
      compute_final_offsets(histories, (100 - level) / 200)
    })
    rows[names(offsets)] <- lapply(offsets, `+`, rows$mean)
    rows$distribution <- if (is_fable) build_conformal_distributions(rows$mean, histories)
  }
  if (is_fable) {
    as_forecast_fable(rows, plan)
  } else if (kind == "ts") {
    as_forecast_object(rows, level, plan, fit)
  } else {
    as_forecast_table(rows, future)
  }
}

# Returns the error history in the backtest `fit` for each of the future `rows`.
get_error_histories <- function(rows, timeline, fit) {
  actuals <- get_actuals(fit)
  # A series with trailing missing values may exceed the fit's horizons. Abort only if all do.
  if (all(rows$series %in% rows$series[!rows$h %in% actuals$horizons])) {
    horizon_count <- length(actuals$horizons)
    abort_rollfit(
      c(
        "Conformal intervals need past errors at each horizon, and the fit has
        {horizon_count} horizon{?s}.",
        i = "Backtest with {.code h = {max(rows$h)}}."
      ),
      "argument"
    )
  }
  series <- match_keys(timeline$keys, actuals$timeline$keys)[rows$series]
  list_error_histories(
    fit,
    vctrs::data_frame(series = series, h = rows$h, response = rows$response)
  )
}

as_forecast_table <- function(rows, future) {
  actuals <- get_actuals(future)
  columns <- c(build_target_columns(future, rows), build_forecast_columns(rows, actuals))
  columns[c(".actual", ".error")] <- NULL
  if (!future$plan$has_times) {
    columns$.target <- vctrs::vec_init(columns$.target, length(rows$row))
  }
  new_keyed_table(actuals$timeline$keys, rows$series, columns)
}

as_forecast_fable <- function(rows, plan) {
  timeline <- plan$timeline
  design <- plan$design
  is_multivariate <- length(design$responses) > 1
  response <- if (is_multivariate) ".value" else design$responses
  rows <- slice_columns(rows, order(rows$series, rows$response))
  predictors <- setdiff(
    names(plan$variables),
    c(
      plan$blueprint$response_variables,
      plan$blueprint$per_series,
      names(timeline$keys),
      timeline$index_name
    )
  )
  predictors <- lapply(plan$variables[predictors], vctrs::vec_slice, rows$row)
  table <- new_keyed_table(
    timeline$keys,
    rows$series,
    c(
      list(.model = rep.int("rollfit", length(rows$row))),
      list(.response = get_response_labels(rows$response, design)),
      set_names(list(get_row_labels(rows$row, rows$series, timeline)), timeline$index_name),
      set_names(list(rows$distribution), response),
      list(.mean = rows$mean),
      get_limit_columns(rows),
      Filter(function(x) !all(is.na(x)), predictors),
      list(.status = as_status(rows$status))
    )
  )
  keys <- c(names(timeline$keys), ".model", if (is_multivariate) ".response")
  new_fable(table, keys, timeline$index_name, response, get_tsibble_interval(timeline))
}

# Returns the tsibble interval of `timeline`, which cannot be inferred from a single forecast.
get_tsibble_interval <- function(timeline) {
  if (!is_declared_regular(timeline)) {
    return(FALSE)
  }
  # Use three steps, because two consecutive months can have the same length.
  first_rows <- (compute_offsets(timeline$row_counts) + 1L)[vctrs::vec_unique_loc(
    timeline$calendar
  )]
  calendar <- vctrs::vec_unique(timeline$calendar)
  times <- continue_index(
    vctrs::vec_slice(timeline$index, first_rows),
    rep(4L, length(first_rows)),
    calendar
  )
  times <- encode_dates(times, timeline$grid_options)
  interval <- tsibble::interval_pull(vctrs::vec_unique(times))
  # tsibble infers no interval for date-times that are a multiple of 24 hours apart.
  is_unknown <- inherits(times, "POSIXct") && format(interval) == "?"
  if (is_unknown) tsibble::new_interval(hour = timeline$declared$step / 3600) else interval
}

as_forecast_object <- function(rows, level, plan, fit) {
  timeline <- plan$timeline
  design <- plan$design
  as_ts <- function(x, row) {
    stats::ts(x, start = timeline$time[[row]], frequency = timeline$frequency)
  }
  history_rows <- seq_len(plan$previous_series$point_counts - plan$previous_series$offset)
  actuals <- if (!is.null(fit) && is.null(fit[["plan"]]$checkpoint)) get_actuals(fit)
  one_step <- if (1 %in% actuals$horizons && actuals$timeline$rows == length(history_rows)) {
    as.matrix(suppressMessages(get_fitted_values(fit, 1L), "rollfit_message_explosive"))
  }
  report_explosive(count_explosive(rows$status))
  method <- "Linear regression model"
  forecasts <- lapply(set_names(seq_along(design$responses), design$responses), function(response) {
    is_response <- rows$response == response
    first_row <- rows$row[[1]]
    build_limit_ts <- function(side) {
      values <- unlist(lapply(level, function(percent) {
        get_level_limits(rows, percent, level)[[side]][is_response]
      }))
      as_ts(matrix(values, sum(is_response), dimnames = list(NULL, paste0(level, "%"))), first_row)
    }
    x <- as_ts(design$actual[[response]][history_rows], 1)
    fitted <- as_ts(if (is.null(one_step)) NA_real_ + history_rows else one_step[, response], 1)
    forecast <- list(
      method = method,
      series = design$responses[[response]],
      level = level,
      mean = as_ts(rows$mean[is_response], first_row),
      lower = build_limit_ts("lower"),
      upper = build_limit_ts("upper"),
      x = x,
      fitted = fitted,
      residuals = x - fitted
    )
    structure(forecast, class = "forecast")
  })
  # Loads the forecast package, which registers the print and plot methods.
  is_installed("forecast")
  if (length(forecasts) == 1) {
    return(forecasts[[1]])
  }
  methods <- vapply(forecasts, `[[`, "", "method")
  structure(list(forecast = forecasts, method = methods), class = "mforecast")
}
