# An `RLS()` fit holds a streaming `model`, its training data `seen`, and the `rows` that
# `fitted()` describes. `rows` and `seen` differ only after `refit()`.
new_rls <- function(model, rows, options) {
  # data.table could change the data's columns in place.
  rows <- duplicate(rows)
  structure(list(model = model, options = options, seen = rows, rows = rows), class = "RLS")
}

#' @export
restore_model.RLS <- function(x, arg, ...) {
  check_types(x, list(model = "list", options = "list", seen = "list", rows = "list"), arg)
  x$model <- restore_model(check_class(x[["model"]], "online_lm", arg), paste0(arg, "$model"))
  restore_columns(x[c("seen", "rows")])
  x
}

# `...` overrides fields of the blueprint.
fit_rls <- function(formula, rows, options, ...) {
  input <- read_input(rows)
  input$split <- options$split
  blueprint <- new_blueprint(..., from = parse_formula(formula, quo(NULL), input))
  settings <- do.call(new_settings, options[names(options) != "split"])
  new_rls(fit_first_model(blueprint, input, build_timeline(input, TRUE), settings), rows, options)
}

# Fits `rows` with the contrasts and the trend origin of `fit`.
reestimate_rls <- function(fit, rows) {
  blueprint <- fit$model$blueprint
  with_session(
    blueprint$session,
    fit_rls(
      stats::formula(fit$model),
      rows,
      fit$options,
      first_trend = blueprint$first_trend + count_periods_before(fit, rows),
      direct_lag_rule = blueprint$direct_lag_rule,
      codings = Filter(function(coding) !is.null(coding$levels), blueprint$codings)
    )
  )
}

# Replaces `fit$rows` and keeps the estimates.
apply_rls_to_rows <- function(fit, rows) {
  check_not_split(fit, "be applied to other rows")
  check_columns(names(fit$model$blueprint$input_variables), read_input(rows), "new_data")
  replace(fit, "rows", list(duplicate(rows)))
}

is_split <- function(fit) {
  !is.null(fit$options$split)
}

check_not_split <- function(fit, action) {
  if (is_split(fit)) {
    abort_rollfit("An {.fn RLS} model with {.arg split} can't {action}.", "argument")
  }
}

# Appends `new_rows` to `rows`, casting the factors of both to their levels in `model`.
append_training_rows <- function(rows, new_rows, model) {
  for (name in names(Filter(is.factor, model$tail$variables))) {
    prototype <- vctrs::vec_ptype(model$tail$variables[[name]])
    rows[[name]] <- append_column(prototype, rows[[name]])
    new_rows[[name]] <- append_column(prototype, new_rows[[name]])
  }
  vctrs::vec_rbind(rows, new_rows[names(rows)])
}

is_refitted <- function(fit) {
  !identical(fit$rows, fit$seen)
}

has_equal_row_weights <- function(fit) {
  !has_window(fit$model$settings) && !has_decay(fit$model$settings)
}

# Counts the time points from the start of the training data to the start of `rows`.
count_periods_before <- function(fit, rows) {
  name <- fit$model$time$index_name
  training_times <- as_index_numbers(fit$seen[[name]])
  first_time <- min(as_index_numbers(rows[[name]]))
  if (is.null(fit$model$time$declared)) {
    return(sum(training_times < first_time))
  }
  times <- c(min(training_times), first_time)
  scale <- new_time_scale(fit$seen[[name]], times)
  round(diff(compute_grid_positions(times, 2L, scale, fit$model$series$calendar)))
}

# Returns the model positioned just before `new_data`. It differs from `fit$model` only if
# `new_data` starts within `fit$rows`, or after `refit()`.
get_model_before_rows <- function(fit, new_data) {
  model <- unclass(fit$model)
  name <- model$time$index_name
  is_earlier <- unclass(fit$rows[[name]]) < min(unclass(new_data[[name]]))
  if (all(is_earlier) && !is_refitted(fit)) {
    return(model)
  }
  check_not_split(fit, "forecast rows that it has seen")
  rows <- vctrs::vec_slice(tibble::as_tibble(fit$rows), is_earlier)
  move_model_to_rows(
    model,
    rows,
    count_periods_before(fit, if (any(is_earlier)) rows else new_data)
  )
}

# Positions `model` at the end of `rows`, which start after `offset` time points, without training.
move_model_to_rows <- function(model, rows, offset) {
  moved <- drop_time_index(model)
  moved$time <- model$time
  moved$tail <- vctrs::vec_slice(model$tail, 0L)
  moved$series[c("offset", "trained_counts", "point_counts")] <- offset
  if (nrow(rows) > 0) {
    moved <- build_checkpoint(build_evaluation_plan(moved, rows))
  }
  # Mark `rows` as trained, so that the state neither absorbs them nor decays.
  moved$series[c("trained_counts", "time")] <- moved$series$point_counts
  moved
}

# Returns a plan that evaluates `rows` without training, with lags iterated to horizon `h`.
build_evaluation_plan <- function(model, rows, h = 1L) {
  build_continued_plan(join_forecast_rows(model, read_new_rows(model, rows, "new_data")), h)
}

# Returns the `actual` values of `fit$rows` on the model's scale, and the `fitted` values at horizon
# `h`. If `is_sequential`, the model is retrained row by row; otherwise the final coefficients are
# used. `sd_ratio` is the forecast's standard deviation divided by the residual one.
compute_rls_fitted <- function(
  fit,
  h = 1L,
  is_sequential = !has_equal_row_weights(fit) && !is_refitted(fit),
  with_sd_ratio = FALSE
) {
  rows <- tibble::as_tibble(fit$rows)
  settings <- fit$model$settings
  plan <- if (is_split(fit)) {
    build_replay_plan(fit, h)
  } else {
    build_evaluation_plan(get_model_before_rows(fit, rows), rows, h)
  }
  if (is_direct(settings)) {
    plan <- build_horizon_plan(plan, check_horizon(h, settings))
    settings <- plan$settings
  }
  plan <- if (is_split(fit)) {
    schedule_split_origins(plan, h, is_sequential, is_direct(fit$model$settings))
  } else if (is_sequential) {
    schedule_from_empty_state(plan, replace(settings, "h", h))
  } else {
    schedule_with_frozen_state(plan, h)
  }
  values <- run_plan(
    plan,
    c("forecast", if (is_sequential) "status", if (with_sd_ratio) c("forecast_sd", "sigma"))
  )
  if (is_sequential) {
    values$forecast[values$status != get_status_code("ok")] <- NA
  }
  columns <- list(
    fitted = spread_over_target_rows(values$forecast, plan, h),
    actual = get_model_response(plan, 1L)
  )
  if (with_sd_ratio) {
    sigma <- values$sigma[list_engine_targets(plan)$origin]
    columns$sd_ratio <- spread_over_target_rows(values$forecast_sd / sigma, plan, h)
  }
  lapply(columns, to_data_order, plan$timeline)
}

# Returns a plan that retrains on `fit$rows`, because one state cannot hold several split groups.
build_replay_plan <- function(fit, h) {
  model <- unclass(fit$model)
  model$tail <- vctrs::vec_slice(model$tail, 0L)
  model$series[c("offset", "trained_counts", "point_counts", "tail")] <- list(0, 0, 0, 0L)
  model$series$states <- matrix(0, 1, 0)
  model$series$totals <- NULL
  new <- read_new_rows(model, fit$rows, "data")
  build_continued_plan(join_new_rows(model, new, freeze_calendars = TRUE), h)
}

# Makes every time point an origin. Unless `is_sequential`, all use the final coefficients.
schedule_split_origins <- function(plan, h, is_sequential, is_direct) {
  settings <- replace(plan$settings, "h", h)
  timeline <- plan$timeline
  schedule <- new_schedule(timeline, settings, as.integer(is_sequential))
  schedule$now <- if (!is_sequential) timeline$point_counts
  new_plan(
    settings = settings,
    schedule = if (is_direct) restrict_to_horizon(schedule, h) else schedule,
    min_obs = if (is_sequential) resolve_min_obs(settings, plan$design, timeline) else 1L,
    from = plan
  )
}
