#' Predict from a streaming model
#'
#' Predicts the rows of `new_data`, as [predict.lm()] does, without updating the model. Predictions
#' are on the scale of the fitted response. To back-transform them, or to add up a `cumulative()`
#' response, use [forecast.online_lm()].
#'
#' If the formula has lags or time terms such as `trend()`, the rows of `new_data` are taken to
#' follow the model's last row. Lags of the response read the response column of `new_data` or, if
#' there is none, the model's forecasts.
#'
#' @param object A model from [online_lm()].
#' @param new_data,newdata The rows to predict, with their keys. Use either name. Weights are read
#'   from these rows if present, and are otherwise 1.
#' @param interval The interval to add: `"confidence"` for the mean, or `"prediction"` for a new
#'   observation.
#' @param level The coverage of the interval, as a proportion such as 0.95.
#' @param se.fit Whether to add standard errors.
#' @param ... Must be empty.
#' @returns A value for each row of `new_data`, or with an `interval` a matrix with the columns
#'   `fit`, `lwr` and `upr`. Several responses add a last dimension. With `se.fit`, a list of `fit`,
#'   `se.fit`, `df` and `residual.scale`. A prediction that depends on an aliased column gives a
#'   warning.
#' @examples
#' model <- online_lm(dist ~ speed, cars)
#' predict(model, data.frame(speed = c(10, 20)), interval = "prediction")
#' @exportS3Method stats::predict
predict.online_lm <- function(
  object,
  new_data = newdata,
  interval = c("none", "confidence", "prediction"),
  level = 0.95,
  ...,
  se.fit = FALSE, # nolint: object_name_linter.
  newdata = NULL
) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  level <- check_proportion(level)
  plan <- build_prediction_plan(unclass(object), new_data)
  needs_standard_error <- check_flag(se.fit) || interval == "confidence"
  values <- run_plan(
    plan,
    c(
      "forecast",
      "status",
      if (needs_standard_error || interval != "none") "df",
      if (needs_standard_error) c("leverage", "sigma"),
      if (interval == "prediction") "forecast_sd"
    )
  )
  targets <- locate_targets(plan$schedule, plan$timeline)
  response_count <- length(plan$design$y)
  target_indices <- rep.int(NA_integer_, plan$timeline$rows)
  target_indices[targets$row] <- seq_along(targets$row)
  target_indices <- to_data_order(target_indices, plan$timeline)
  origin <- if (length(values$df) == response_count) 1L else targets$origin[target_indices]
  warn_not_estimable(values$status, target_indices, response_count)

  parts <- concatenate_columns(lapply(seq_len(response_count), function(response) {
    results <- lapply(values, slice_response, response, response_count)
    fit <- results[["forecast"]][target_indices]
    standard_error <- if (needs_standard_error) {
      results$sigma[origin] * sqrt(results$leverage[target_indices])
    }
    if (interval != "none") {
      quantile <- compute_t_quantile(0.5 + level / 2, results$df)[origin]
      sd <- if (interval == "prediction") results$forecast_sd[target_indices] else standard_error
      margin <- quantile * sd
      fit <- c(fit, fit - margin, fit + margin)
    }
    list(fit = fit, error = standard_error)
  }))
  row_names <- row.names(new_data) %||% as.character(seq_len(plan$timeline$data_rows))
  column_names <- if (interval != "none") c("fit", "lwr", "upr")
  response_names <- if (response_count > 1) plan$design$responses
  fit <- name_dimensions(parts$fit, list(row_names, column_names, response_names))
  if (!se.fit) {
    return(fit)
  }
  standard_error <- name_dimensions(parts$error, list(row_names, response_names))
  list(fit = fit, se.fit = standard_error, df = values$df, residual.scale = values$sigma)
}

build_prediction_plan <- function(model, new_data) {
  input <- read_input(new_data, arg = "new_data")
  model$blueprint <- drop_cumulative(model$blueprint)
  blueprint <- model$blueprint
  if (is_direct(model$settings)) {
    advice <- "Use {.fn forecast}, which gives each row the regression for its horizon."
    abort_rollfit(c("A direct model has no single set of coefficients.", i = advice), "argument")
  }
  used_names <- unlist(lapply(list_model_expressions(blueprint), all.names))
  column_names <- c(names(input$columns), input$index_name)
  index_name <- model$time$index_name
  if (!any(used_names %in% c(special_functions, "time", "cycle"))) {
    if (!has_fit_groups(model)) {
      model <- drop_time_index(model)
    } else if (is.data.frame(new_data) && !any(index_name %in% used_names)) {
      # A model with fit groups needs its index. Dropping that column puts the rows after its end.
      new_data <- vctrs::new_data_frame(input$columns[setdiff(names(input$columns), index_name)])
    }
  }
  new <- read_new_rows(model, new_data, "new_data", names(blueprint$input_variables), ahead = TRUE)
  if (!is_pooled(model$time)) {
    match_known_series(model, new$keys)
  }
  iterate <- !all(blueprint$response_variables %in% column_names)
  plan <- build_forecast_plan(model, new, NULL, column_names, iterate = iterate)
  if (isTRUE(plan$fit_groups$varies) && !(iterate && is_autoregression(blueprint))) {
    plan <- schedule_one_step_targets(plan)
  }
  # As in `predict.lm()`, a level that was not in the training rows is an error.
  with_session(blueprint$session, check_frozen_levels(blueprint, plan$variables, plan$timeline))
  for (label in names(blueprint$codings)) {
    known_levels <- as.character(blueprint$codings[[label]]$levels)
    impose_levels(plan$blueprint$codings[[label]]$levels, known_levels, label)
  }
  plan
}

# Makes each row a one-step target, which uses the fit of its group at the end of the model.
schedule_one_step_targets <- function(plan) {
  settings <- replace(plan$settings, c("h", "horizons"), list(1L, NULL))
  schedule <- new_schedule(plan$timeline, settings, plan$schedule$n_train)
  schedule$now <- get_origin_fit_points(plan)
  new_plan(settings = settings, schedule = schedule, from = plan)
}
