#' Forecasts and errors for each row of the data
#'
#' `fitted()` returns the forecast of each row at horizon `h`, and `residuals()` returns its error.
#' Both follow the data's row order, and are `NA` for rows that were not forecast.
#'
#' @param object A backtest, such as that of [roll_lm()].
#' @param h One of the backtest's horizons, by default the first.
#' @param type The type of residual. The last two require a [roll_lm()] fit.
#' * `"forecast"`: the actual value minus the forecast.
#' * `"recursive"`: the recursive residuals of Brown, Durbin and Evans. Each is the one-step error
#'   on the model's scale, multiplied by sigma and divided by the error's standard deviation. It is
#'   `NA` where the forecast is not estimable.
#' * `"window"`: the in-sample residual, on the model's scale, of the fit that ends at that row.
#' @param ... Must be empty.
#' @returns A vector, or a matrix with a column for each response if there are several.
#' @examples
#' fit <- roll_lm(dist ~ speed, cars, start = 40, h = 2)
#' tail(cbind(fitted(fit), fitted(fit, h = 2), residuals(fit)))
#' tail(residuals(fit, type = "recursive"))
#' @name fitted.roll_lm
#' @aliases residuals.roll_lm
#' @export
fitted.rollfit_backtest <- function(object, h = NULL, ...) {
  object <- restore_model(object, "object", reads_data = FALSE)
  check_no_dots(...)
  get_fitted_values(object, check_horizon(h, get_actuals(object)))
}

#' @rdname fitted.roll_lm
#' @export
residuals.rollfit_backtest <- function(
  object,
  h = NULL,
  type = c("forecast", "recursive", "window"),
  ...
) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  type <- check_choice(type, c("forecast", "recursive", "window"))
  actuals <- get_actuals(object)
  if (type == "forecast") {
    h <- check_horizon(h, actuals)
    return(bind_responses(get_horizon_actuals(actuals, h), actuals) - get_fitted_values(object, h))
  }
  check_class(object, "roll_lm")
  if (check_count(h %||% 1) != 1) {
    abort_argument(h, "h", paste("1 for", type, "residuals"))
  }
  if (is_direct(object$plan$settings)) {
    check_horizon(1, actuals)
  }
  plan <- set_max_horizon(build_horizon_plan(object$plan, 1L), 1L)
  if (type == "recursive") compute_recursive_residuals(plan) else compute_window_residuals(plan)
}

# Returns the forecasts at horizon `h`, in the data's row order. Methods exist only for speed.
get_fitted_values <- function(x, h) {
  UseMethod("get_fitted_values")
}

#' @export
get_fitted_values.default <- function(x, h) {
  actuals <- get_actuals(x)
  targets <- get_targets(x)
  indices <- which(targets$h == h)
  empty <- rep.int(NA_real_, actuals$timeline$rows)
  means <- get_means_with_report(get_forecasts(x, targets, "explosive"), targets, h)
  bind_responses(
    lapply(means, function(mean) replace(empty, targets$row[indices], mean[indices])),
    actuals
  )
}

# A plan's targets follow its schedule, so this method does not need to list them.
#' @export
get_fitted_values.roll_lm <- function(x, h) {
  plan <- x$plan
  if (!is.null(plan$settings$horizon_span)) {
    return(get_fitted_values.default(x, h))
  }
  responses <- plan$design$responses
  means <- if (is_transformed(plan) || (h > 1 && is_iterated(plan))) {
    check_unchanged(plan$design)
    x <- build_horizon_fit(x, h)
    delayedAssign("targets", list_engine_targets(x$plan))
    join_vectors(get_means_with_report(compute_plan_forecasts(x, targets, "explosive"), targets, h))
  } else {
    get_horizon_results(x, h)$forecast
  }
  if (is_direct(plan$settings)) {
    plan <- update_schedule(plan, first_h = h, h = h)
  }
  if (length(responses) == 1) {
    return(to_data_order(spread_over_target_rows(means, plan, h), plan$timeline))
  }
  # Every response has the same targets, so one set of indices reorders them all.
  means <- set_dimensions(means, length(means) / length(responses), list(responses))
  indices <- to_data_order(spread_over_target_rows(seq_len(nrow(means)), plan, h), plan$timeline)
  vctrs::vec_slice(means, indices)
}

# Returns each response's forecast means, and reports explosive forecasts at horizon `h`.
get_means_with_report <- function(forecasts, targets, h) {
  explosive <- unlist(lapply(forecasts, `[[`, "explosive"))
  if (length(explosive) > 0) {
    report_explosive(sum(targets$h[explosive] == h))
  }
  lapply(forecasts, `[[`, "mean")
}

# e / sqrt(1 / weight + leverage), where e is the one-step error on the model's scale.
compute_recursive_residuals <- function(plan) {
  # These residuals test the regression, so they use actual predictor values, not forecasts.
  plan <- new_plan(predictor_forecasts = NULL, from = plan)
  weights <- plan$design$weights
  noise_variance <- ifelse(weights > 0 & !is.na(weights), 1 / weights, 1)
  map_responses(plan, run_plan(plan, c("forecast", "leverage")), function(values, r) {
    error <- get_model_response(plan, r) - spread_over_target_rows(values$forecast, plan, 1L)
    error / sqrt(noise_variance + spread_over_target_rows(values$leverage, plan, 1L))
  })
}

compute_window_residuals <- function(plan) {
  plan <- set_in_sample_targets(plan)
  points <- get_origin_points(plan$schedule)
  row_offsets <- count_rows_through(points - 1L, plan$timeline)
  rows <- sequence(count_rows_through(points, plan$timeline) - row_offsets, from = row_offsets + 1L)
  map_responses(plan, run_plan(plan, "forecast"), function(values, r) {
    fitted <- replace(rep.int(NA_real_, plan$timeline$rows), rows, values$forecast)
    get_model_response(plan, r) - fitted
  })
}
