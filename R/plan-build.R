# Builds the plan of a backtest from the arguments of `roll_lm()`.
build_plan <- function(
  formula,
  data,
  start,
  settings,
  weights,
  by,
  index,
  tables = list(),
  pool = FALSE,
  split = quo(NULL),
  gaps = NULL,
  time_step = NULL
) {
  input <- set_fit_grouping(read_input(data %||% infer_data(formula), by, index), pool, split)
  input <- set_grid_options(input, gaps, time_step)
  timeline <- build_model_timeline(input, distinct = quo_is_null(by))
  build_blueprint_plan(
    parse_formula(formula, weights, input),
    input,
    timeline,
    start,
    settings,
    tables
  )
}

build_blueprint_plan <- function(blueprint, input, timeline, start, settings, tables) {
  settings <- resolve_horizon_duration(settings, timeline$index, timeline$calendar)
  is_automatic <- starts_at_min_obs(start, settings)
  n_train <- resolve_start(if (is_automatic) settings$min_obs else start, timeline, settings)
  if (!is_automatic && !is.null(n_train) && !any(n_train <= timeline$point_counts, na.rm = TRUE)) {
    report_short_series(TRUE, timeline, describe_start(start, settings), start = start)
  }
  blueprint <- mark_forecast_predictors(blueprint, tables, timeline)
  check_new_data_tables(tables, list(blueprint), timeline)
  plan <- add_predictor_forecasts(
    build_unscheduled_plan(blueprint, input, timeline, settings, n_train),
    tables
  )
  plan <- schedule_plan(set_initial_columns(plan), settings, if (!is_automatic) n_train, start)
  report_plan(plan)
  plan
}

# The part of a plan that depends on the formula and the data. To avoid look-ahead, bases are fitted
# on the training rows of the first origins, which follow `n_train` time points. `learn` sets the
# blueprint's factor codings.
build_unscheduled_plan <- function(
  blueprint,
  input,
  timeline,
  settings,
  n_train,
  learn = learn_first_levels,
  is_causal = TRUE
) {
  blueprint <- resolve_seasonal_lags(blueprint, timeline, get_iterated_horizon(settings))
  check_no_future_reads(blueprint, if (is_causal) get_iterated_horizon(settings) else 0)
  variables <- collect_variables(blueprint, input, timeline)
  if (length(blueprint$split) > 0) {
    check_split_known(blueprint, settings$h)
    blueprint <- mark_constant_splits(blueprint, variables, timeline)
    variables <- complete_variables(variables, blueprint, timeline)
  }
  delayedAssign(
    "training_rows",
    if (!is.null(n_train)) find_first_training_rows(timeline, settings, n_train)
  )
  blueprint <- fit_blueprint_bases(blueprint, variables, timeline, training_rows, is_causal)
  learn_from_frame <- function(blueprint, frame, is_blank) {
    learn(blueprint, frame, timeline, count_baseline_rows(training_rows, settings), is_blank)
  }
  built <- build_design(
    blueprint,
    variables,
    timeline,
    get_iterated_horizon(settings),
    learn_from_frame
  )
  new_plan(
    formula = blueprint$formula,
    timeline = timeline,
    blueprint = built$blueprint,
    variables = variables,
    design = built$design,
    settings = settings,
    fit_groups = find_fit_groups(blueprint, variables, timeline)
  )
}

# The default `learn`. A backtest has all its rows, so a factor with one level is an error.
learn_first_levels <- function(blueprint, frame, timeline, baseline_row_counts, is_blank) {
  blueprint <- learn_codings(blueprint, frame, timeline, baseline_row_counts, is_missing = is_blank)
  blueprint <- set_coding_columns(blueprint)
  for (label in names(blueprint$codings)) {
    levels <- blueprint$codings[[label]]$levels
    if (!is.null(levels) && length(levels) < 2) {
      abort_rollfit(
        c(
          "{.var {label}} needs two or more levels, but has {length(levels)}.",
          i = "Remove it from the formula."
        ),
        "data"
      )
    }
  }
  blueprint
}

# Penalised forecasts depend on each factor's baseline level, which must therefore occur by the
# first origin. Returns the rows of each series through that origin, or NULL if any row may set it.
count_baseline_rows <- function(training_rows, settings) {
  if (is_penalised(settings) && !is.null(training_rows)) {
    row_counts <- vapply(training_rows, max, 0, 0)
    as.integer(replace(row_counts, row_counts == 1, 0))
  }
}

# For each series, the indices within it of the rows that its first origin trains on.
find_first_training_rows <- function(timeline, settings, n_train) {
  UseMethod("find_first_training_rows")
}

#' @export
find_first_training_rows.rollfit_timeline <- function(timeline, settings, n_train) {
  schedule <- new_schedule(timeline, replace(settings, "step", 1L), pmax(n_train, 0))
  offsets <- compute_offsets(timeline$point_counts)
  origins <- offsets + schedule$n_train
  window_starts <- schedule$window_starts[pmax(origins, 1L)] %||%
    pmax(offsets, origins - min(schedule[["window"]], the$core$rows))
  window_ends <- pmax(origins - settings$embargo, window_starts)
  row_offsets <- count_rows_through(offsets, timeline)
  rows <- make_row_ranges(
    count_rows_through(window_starts, timeline) - row_offsets + 1,
    count_rows_through(window_ends, timeline) - row_offsets
  )
  replace(rows, schedule$n_train == 0, list(NULL))
}

# Scheduling ---------------------------------------------------------------------------------------

# Adds the schedule to `plan`. Where `n_train` is NULL or 0, the first origin is the first that has
# `min_obs` usable rows.
schedule_plan <- function(plan, settings, n_train, start = plan$start) {
  timeline <- plan$timeline
  min_obs <- resolve_min_obs(settings, plan$design, timeline)
  min_obs <- limit_min_obs(min_obs, settings, plan$initial_columns)
  if (is.null(n_train)) {
    n_train <- count_points_until_fit(plan, min_obs) + settings$embargo
  } else {
    is_automatic <- (get_fit_n_train(timeline, n_train) == 0) %|% FALSE
    if (any(is_automatic)) {
      earliest <- count_points_until_fit(plan, min_obs) + settings$embargo
      n_train[is_automatic] <- earliest[is_automatic]
    }
  }
  plan <- new_plan(
    settings = settings,
    start = start,
    schedule = build_schedule(timeline, settings, n_train, start),
    min_obs = min_obs,
    from = plan
  )
  check_window_underflow(plan)
  plan
}

# Converts `n_train` from each series' time points to those of `get_fit_timeline()`.
get_fit_n_train <- function(timeline, n_train) {
  UseMethod("get_fit_n_train")
}

#' @export
get_fit_n_train.rollfit_timeline <- function(timeline, n_train) {
  n_train
}

# Forecasts each row from all earlier rows. Tied rows become separate time points, because rows that
# are forecast from one origin have correlated residuals.
schedule_every_row <- function(plan) {
  plan <- new_plan(timeline = ungroup_ties(plan$timeline), schedule = NULL, from = plan)
  schedule_plan(plan, new_settings(), NULL)
}

# Puts an origin before and at every time point, and discards `initial_states`.
schedule_from_empty_state <- function(plan, settings) {
  new_plan(
    initial_states = NULL,
    settings = settings,
    schedule = new_schedule(plan$timeline, settings, 0L),
    min_obs = resolve_min_obs(settings, plan$design, plan$timeline),
    from = plan
  )
}
