# A plan holds all that the engine needs to backtest a model. Results are computed from it on
# demand.
plan_defaults <- list(
  version = 3L,
  # Plans for moments and for `lm` objects have a design, but no blueprint or variables.
  formula = NULL,
  timeline = NULL,
  blueprint = NULL,
  variables = NULL,
  design = NULL,
  # Forecasts of predictors, by predictor name: see `read_predictor_forecasts()`.
  predictor_forecasts = NULL,
  # NULL if each series has one fit: see `find_fit_groups()`.
  fit_groups = NULL,
  # The keys of the series to forecast, or NULL for all.
  forecast_keys = NULL,
  # The options, and `start` as the user gave it.
  settings = NULL,
  start = NULL,
  # The origins, and the minimum usable rows of each series for a forecast.
  schedule = NULL,
  min_obs = 1L,
  # The upper bound on the default `min_obs`: see `count_initial_columns()`.
  initial_columns = NULL,
  # For a resumed plan: its `checkpoint`, and that checkpoint's series and states. Rows that are
  # already in a state have weight 0.
  checkpoint = NULL,
  previous_series = NULL,
  initial_states = NULL,
  # For a forecast from a checkpoint: the time points of each series after its last response.
  trailing_missing_counts = NULL,
  # Whether `initial_states` decay over the rows, and whether the index has their actual times.
  decays = TRUE,
  has_times = TRUE
)

new_plan <- function(..., from = plan_defaults) {
  new_record("rollfit_plan", list(...), from, get_subclasses = get_plan_subclasses, function(x) {
    schedule <- x$schedule
    timeline <- unclass(x$timeline)
    point_counts <- timeline$point_counts
    series_count <- length(point_counts)
    list(
      timeline = inherits(x$timeline, "rollfit_timeline"),
      settings = is.list(x$settings),
      design = inherits(x$design, "rollfit_design"),
      "design$rows" = .subset2(x$design, "rows") == timeline$rows,
      min_obs = any(length(x$min_obs) == c(1, series_count)),
      schedule = is.null(schedule) ||
        identical(schedule$point_counts, point_counts) &&
          is_count_vector(schedule$origins, series_count) &&
          is_count_vector(schedule$n_train, series_count) &&
          all(schedule$n_train + (schedule$origins - 1) * schedule$step <= schedule$point_counts) &&
          has_consistent_offsets(schedule)
    )
  })
}

has_consistent_offsets <- function(schedule) {
  is.null(schedule$offsets) ||
    all(lengths(schedule$offsets) == schedule$origins | schedule$origins == 0)
}

get_plan_subclasses <- function(x) {
  if (is_direct(x$settings)) "rollfit_direct_plan"
}

# Derived plans, which compute other results from the same rows ------------------------------------

update_schedule <- function(plan, ...) {
  changes <- list(...)
  new_plan(schedule = replace(plan$schedule, names(changes), changes), from = plan)
}

# Forecasts horizons 1 to `h`, which must not exceed the plan's maximum horizon.
set_max_horizon <- function(plan, h) {
  update_schedule(plan, first_h = NULL, h = as.integer(h))
}

# Makes each origin's target the origin itself.
set_in_sample_targets <- function(plan) {
  update_schedule(plan, h = 1L, own = TRUE)
}

# Removes the origins of all series except those with the indices `series`.
restrict_to_series <- function(plan, series) {
  update_schedule(plan, origins = replace(plan$schedule$origins, -series, 0L))
}

# Gives each series one origin, after `n_train` time points.
set_single_origin <- function(
  plan,
  n_train = plan$timeline$point_counts,
  h = 0L,
  min_obs = plan$min_obs,
  horizons = NULL
) {
  changes <- list(h = as.integer(h), horizons = horizons, horizon_span = NULL, step = 1L)
  settings <- replace(plan$settings, names(changes), changes)
  schedule <- new_schedule(plan$timeline, settings, n_train)
  schedule$origins <- rep.int(1L, length(n_train))
  new_plan(settings = settings, schedule = schedule, min_obs = min_obs, from = plan)
}

# Puts an origin before and at every time point. No row trains and `initial_states` do not decay, so
# every origin forecasts from the same state.
schedule_with_frozen_state <- function(plan, h) {
  settings <- replace(plan$settings, "h", h)
  new_plan(
    design = exclude_from_training(plan$design),
    decays = FALSE,
    settings = settings,
    schedule = new_schedule(plan$timeline, settings, 0L),
    min_obs = 1L,
    from = plan
  )
}

# Gives each series a separate fit.
drop_fit_groups <- function(plan) {
  if (is.null(plan$fit_groups)) plan else new_plan(fit_groups = NULL, from = plan)
}

# Excludes from training the rows that are already in the states of `previous_series`.
exclude_trained_rows <- function(design, timeline, previous_series) {
  row_offsets <- compute_offsets(timeline$row_counts)
  last_trained_points <- compute_offsets(timeline$point_counts) +
    previous_series$trained_counts -
    previous_series$offset
  trained_counts <- count_rows_through(last_trained_points, timeline) - row_offsets
  if (any(trained_counts > 0)) {
    exclude_from_training(design, sequence(trained_counts, from = row_offsets + 1L))
  } else {
    design
  }
}
