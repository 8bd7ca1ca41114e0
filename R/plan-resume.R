# Returns the plan of a backtest that resumes from `checkpoint` on `data`. `given` has the settings
# that the caller changed, and `tables` any forecasts of predictors.
build_resumed_plan <- function(checkpoint, data, start, given, tables = list()) {
  time <- list(keys = checkpoint$series$keys, index_name = checkpoint$time$index_name)
  check_new_data_tables(tables, list(checkpoint$blueprint), time)
  checkpoint$blueprint <- mark_forecast_predictors(checkpoint$blueprint, tables, time)
  settings <- resolve_resumed_settings(checkpoint, given)
  origin_rule <- list(
    # The backtest's `start`, and whether this call gave it.
    start = start %||% checkpoint$backtest$start,
    has_new_start = !is.null(start),
    # Whether origins still count their steps from the first origin of the earlier backtest.
    keeps_anchor = is.null(start) &&
      !is.null(checkpoint$backtest) &&
      is_same_span(settings$step, checkpoint$settings$step)
  )
  joined <- join_new_rows(checkpoint, read_new_rows(checkpoint, data, "data"))
  plan <- build_continued_plan(
    joined,
    settings$h,
    first_rows = find_resumed_first_rows(joined, settings, origin_rule)
  )
  min_obs <- resolve_min_obs(settings, plan$design, plan$timeline)
  min_obs <- limit_min_obs(min_obs, settings, count_initial_columns(plan, checkpoint$series))
  plan <- resume_schedule(plan, settings, origin_rule, min_obs)

  # The earlier backtest scored the rows of the tail.
  design <- exclude_from_scoring(plan$design, which(!is_data_row(plan$timeline)))
  plan <- new_plan(start = origin_rule$start, min_obs = min_obs, design = design, from = plan)
  check_window_underflow(plan)
  if (anyNA(plan$previous_series$anchor)) {
    report_skipped_series(is.na(plan$previous_series$anchor), plan$timeline)
  }
  add_predictor_forecasts(plan, tables)
}

# Returns the names of the settings that `call` changes, and aborts if a model fixes one of them.
find_changed_settings <- function(call) {
  mutable <- c("h", "step", "min_obs", "bias_adjust")
  fixed <- setdiff(names(call)[-1], c("formula", "data", "start", "new_data", mutable))
  if (length(fixed) > 0) {
    abort_rollfit(
      c(
        "A backtest that resumes from a model can't change {.arg {fixed}}.",
        i = "Set {cli::qty(fixed)}{?it/them} in {.fn online_lm}."
      ),
      "argument"
    )
  }
  c(intersect(names(call), mutable), if ("h" %in% names(call)) c("horizons", "horizon_span"))
}

resolve_resumed_settings <- function(checkpoint, changes) {
  settings <- replace(checkpoint$settings, names(changes), changes)
  settings <- resolve_horizon_duration(settings, checkpoint$tail$index, checkpoint$series$calendar)
  if (
    is_direct(settings) && !identical(get_horizons(settings), get_horizons(checkpoint$settings))
  ) {
    abort_rollfit(
      "A direct model has a regression for each horizon, so {.arg h} can't change.",
      "argument"
    )
  }
  check_no_future_reads(checkpoint$blueprint, get_iterated_horizon(settings))
  settings
}

# Returns the `first_rows` for `build_continued_plan()`: those up to the first origin.
find_resumed_first_rows <- function(joined, settings, origin_rule) {
  UseMethod("find_resumed_first_rows", joined$timeline)
}

# Returns `plan` with its `settings`, its schedule, and the `anchor` of each series.
resume_schedule <- function(plan, settings, origin_rule, min_obs) {
  UseMethod("resume_schedule", plan$timeline)
}

# Separate series ---------------------------------------------------------------------------------

#' @export
find_resumed_first_rows.rollfit_timeline <- function(joined, settings, origin_rule) {
  if (starts_at_min_obs(origin_rule$start, settings)) {
    origin_rule["start"] <- list(settings$min_obs)
  }
  n_train <- find_resumed_origins(joined, settings, origin_rule)
  series <- joined$previous_series
  basis_labels <- names(series$bases)
  if (length(basis_labels) > 0 && any(series$point_counts == 0 & n_train == 0, na.rm = TRUE)) {
    abort_rollfit(
      c(
        "{.code {basis_labels[[1]]}} would look ahead in a series that the model has not seen.",
        i = "Give {.arg start}, or {.fn update} the model with that series' first rows."
      ),
      "look_ahead"
    )
  }
  find_first_training_rows(joined$timeline, settings, n_train)
}

#' @export
resume_schedule.rollfit_timeline <- function(plan, settings, origin_rule, min_obs) {
  timeline <- plan$timeline
  series <- plan$previous_series
  start <- origin_rule$start
  n_train <- find_resumed_origins(plan, settings, origin_rule)
  has_started <- if (origin_rule$keeps_anchor) {
    !is.na(series$anchor)
  } else {
    !origin_rule$has_new_start & series$point_counts > 0
  }
  has_count <- if (is.null(start)) has_count_window(settings) else is_count_start(start, timeline)
  # These series start once they have `min_obs` usable rows.
  pending <- which(!has_started & (starts_at_min_obs(start, settings) | n_train == 0 & !has_count))
  if (length(pending) > 0) {
    trained_row_counts <- count_trained_rows(series)
    required_points <- count_points_until_fit(plan, pmax(min_obs - trained_row_counts, 1))
    n_train[pending] <- required_points[pending] + get_embargo(settings)
    n_train[intersect(pending, which(trained_row_counts >= min_obs))] <- 1
  }
  series$anchor <- ifelse(n_train <= timeline$point_counts, n_train + series$offset, NA_real_)
  earliest <- pmax(find_earliest_origins(plan, settings$h), 1)
  if (is_duration(settings$step)) {
    series$grid <- resume_step_grid(plan, settings$step, origin_rule, n_train, has_started)
    check_grid_starts(is.na(series$grid$from) & !is.na(series$anchor))
    n_train <- pmax(n_train, earliest)
  } else {
    n_train <- n_train + settings$step * ceiling(pmax(earliest - n_train, 0) / settings$step)
  }
  schedule <- new_schedule(timeline, settings, n_train, series$grid)
  new_plan(settings = settings, previous_series = series, schedule = schedule, from = plan)
}

# Returns the number of time points of each series up to its first origin. `x` is a plan or a
# continuation.
find_resumed_origins <- function(x, settings, origin_rule) {
  series <- x$previous_series
  n_train <- resolve_start(origin_rule$start, x$timeline, settings, get_first_times(x))
  n_train <- n_train %||% double(nrow(series))
  if (origin_rule$keeps_anchor) {
    ifelse(is.na(series$anchor), n_train, series$anchor - series$offset)
  } else if (origin_rule$has_new_start) {
    n_train
  } else {
    ifelse(series$point_counts > 0, series$point_counts - series$offset, n_train)
  }
}

# Returns the first time of each series of `x`, a plan or a continuation.
get_first_times <- function(x) {
  checkpoint <- x$checkpoint
  timeline <- x$timeline
  ids <- match_keys(timeline$keys, checkpoint$series$keys)
  times <- as.double(checkpoint$head$index)[compute_offsets(checkpoint$series$head)[ids] + 1L]
  ifelse(is.na(ids), timeline$time[compute_offsets(timeline$row_counts) + 1L], times)
}

# Returns the earliest origin of each series that is not inside its state and that can forecast a
# new row, as a count of time points.
find_earliest_origins <- function(plan, h) {
  series <- plan$previous_series
  timeline <- plan$timeline
  tail_points <- series$point_counts - series$offset
  last_rows <- count_rows_through(compute_offsets(timeline$point_counts) + tail_points, timeline)
  has_new_tie <- last_rows > compute_offsets(timeline$row_counts) + series$tail
  pmax(
    tail_points - has_new_tie - min(h, plan$checkpoint$settings$h) + 1,
    series$trained_counts - series$offset
  )
}

# Returns the grid of origins for a `step` that is a duration.
resume_step_grid <- function(plan, step, origin_rule, n_train, has_started) {
  first_times <- get_first_times(plan)
  grid <- build_step_grid(origin_rule$start, plan$timeline, step, n_train, first_times)
  if (any(has_started)) {
    started_grid <- if (origin_rule$keeps_anchor) {
      plan$previous_series$grid
    } else {
      build_step_grid(NULL, plan$timeline, step, n_train, first_times)
    }
    grid[has_started, ] <- started_grid[has_started, ]
  }
  grid
}

check_grid_starts <- function(is_dropped) {
  if (any(is_dropped)) {
    abort_rollfit(
      c(
        "{.arg step} can't count from {.arg start}, a time point that the model no longer has.",
        i = "Give {.arg start} as a time."
      ),
      "argument"
    )
  }
}

# Pooled series -----------------------------------------------------------------------------------

#' @export
find_resumed_first_rows.rollfit_pooled_timeline <- function(joined, settings, origin_rule) {
  find_rows_in_shared_range(seq_len(get_latest_point(joined$previous_series)), joined$timeline)
}

# All series have the same origins on the shared index. Without an anchor or a new `start`, the
# first is the checkpoint's last time point.
#' @export
resume_schedule.rollfit_pooled_timeline <- function(plan, settings, origin_rule, min_obs) {
  timeline <- plan$timeline
  shared_index <- timeline$shared_index
  series <- plan$previous_series
  uses_start <- origin_rule$keeps_anchor || origin_rule$has_new_start
  anchor <- if (origin_rule$keeps_anchor && !all(is.na(series$anchor))) {
    min(series$anchor, na.rm = TRUE)
  } else if (uses_start) {
    resolve_start(origin_rule$start, shared_index, settings)
  }
  anchor <- max(anchor %||% get_latest_point(series), 1)
  series$anchor[] <- if (isTRUE(anchor <= shared_index$point_counts)) anchor else NA
  positions <- get_row_positions(timeline)
  first_new_point <- min(positions[is_data_row(timeline)], shared_index$point_counts + 1)
  earliest <- first_new_point - min(settings$h, plan$checkpoint$settings$h)

  step <- settings$step
  if (is_duration(step)) {
    start <- if (uses_start) origin_rule$start
    schedule <- build_pooled_schedule(timeline, settings, anchor - timeline$offset, start)
    schedule <- filter_origins(schedule, positions >= earliest)
  } else {
    first_origin <- anchor + step * ceiling(max(earliest - anchor, 0) / step)
    schedule <- build_pooled_schedule(timeline, settings, first_origin - timeline$offset, NULL)
  }
  origins <- positions[get_origin_points(schedule)]
  check_origins_untrained(origins, series, shared_index, get_embargo(settings))
  new_plan(previous_series = series, schedule = schedule, settings = settings, from = plan)
}

# Aborts if a state has rows from after one of `origins`.
check_origins_untrained <- function(origins, series, shared_index, embargo) {
  last_trained <- max(series$trained_counts * (series$trained_counts > series$offset))
  if (last_trained > 0 && any(origins - embargo < last_trained)) {
    times <- format_times(shared_index$index[c(min(origins), last_trained)], shared_index)
    abort_rollfit(
      c(
        "Some new rows would be forecast from {times[[1]]}.",
        x = "The pooled model has trained through {times[[2]]}.",
        i = "Give late rows to {.fn update}, or begin the backtest later with {.arg start}."
      ),
      "look_ahead"
    )
  }
}

# Preparing a backtest to be resumed --------------------------------------------------------------

# Records the first origin of each series as its `anchor`, from which later steps are counted.
record_first_origins <- function(plan) {
  series <- plan$previous_series %||% new_empty_series(plan$timeline$keys)
  is_starting <- plan$schedule$origins > 0 & is.na(series$anchor)
  series$anchor[is_starting] <- (plan$timeline$offset + plan$schedule$n_train)[is_starting]
  step <- plan$settings$step
  if (is_duration(step) && is.null(plan$previous_series) && !is_pooled(plan$timeline)) {
    series$grid <- build_step_grid(plan$start, plan$timeline, step, plan$schedule$n_train)
  }
  new_plan(previous_series = series, from = plan)
}

# Fits bases for the series that a backtest skipped, since later rows need them.
fit_all_bases <- function(plan) {
  blueprint <- plan$blueprint
  if (!any(unlist(lapply(blueprint$bases, lengths)) == 0)) {
    return(plan)
  }
  timeline <- plan$timeline
  blueprint <- with_session(blueprint$session, {
    fit_missing_bases(blueprint, plan$variables, timeline, list_all_rows(timeline))
  })
  keep_codings <- function(blueprint, ...) blueprint
  design <- build_design(blueprint, plan$variables, timeline, 1L, keep_codings)$design
  if (!is.null(plan$initial_states)) {
    design <- exclude_trained_rows(design, timeline, plan$previous_series)
  }
  new_plan(blueprint = blueprint, design = design, from = plan)
}
