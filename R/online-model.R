# Builds streaming models from plans. A model has most rows of each series in a state, and the rest
# in its tail.

# Returns the model of the first rows. Bases are fixed on all of them, whatever the window.
fit_first_model <- function(blueprint, input, timeline, settings) {
  check_variables_in_data(blueprint, input)
  learn <- function(blueprint, frame, timeline, baseline_row_counts, is_missing) {
    set_coding_columns(learn_codings(blueprint, frame, timeline, NULL, TRUE, is_missing))
  }
  settings <- resolve_horizon_duration(settings, timeline$index, timeline$calendar)
  blueprint <- resolve_seasonal_lags(blueprint, timeline, get_iterated_horizon(settings))
  check_split_known(blueprint, settings$h)
  n_train <- get_fit_timeline(timeline)$point_counts - timeline$offset
  plan <- build_unscheduled_plan(blueprint, input, timeline, new_settings(), n_train, learn)
  build_online_model(schedule_plan(plan, settings, n_train))
}

# Returns `model` updated with the `new` rows from `read_new_rows()`.
add_rows <- function(model, new) {
  if (is_pooled(model$time)) {
    model <- move_to_shared_index(model, find_joint_shared_index(model, new))
  }
  # To prepend the tails is to copy the new rows.
  if (sum(new$row_counts) > max_copied_rows && !needs_tails(model)) {
    model <- drop_tails(model, match_keys(new$keys, model$series$keys))
  }
  build_online_model(build_continued_plan(join_new_rows(model, new), keep_unused_levels = TRUE))
}

# Whether new rows need anything from the tails, such as a lag, a time or an untrained row.
needs_tails <- function(model) {
  any(
    model$lag > 0,
    !is.null(model$time$index_name),
    has_window(model$settings),
    model$settings$h > 1,
    has_fit_groups(model),
    length(model$blueprint$per_series) > 0,
    model$series$trained_counts != model$series$point_counts,
    max(model$series$point_counts) <= max_look_back_check_points
  )
}

drop_tails <- function(model, ids) {
  series <- model$series
  is_dropped <- seq_along(series$tail) %in% ids
  model$tail <- vctrs::vec_slice(model$tail, rep.int(!is_dropped, series$tail))
  model$series$tail[is_dropped] <- 0L
  model$series$offset[is_dropped] <- series$point_counts[is_dropped]
  model
}

# Returns the model after the last row of `plan`.
build_online_model <- function(plan, backtest = plan$checkpoint$backtest) {
  timeline <- plan$timeline
  blueprint <- plan$blueprint
  if (count_earlier_points(timeline) <= max_look_back_check_points) {
    with_session(blueprint$session, check_no_look_back(blueprint, plan$variables, timeline))
  }
  model <- build_checkpoint(plan)
  series <- unclass(model$series)
  if (!all(series$settled)) {
    series$settled <- series$settled | is_calendar_final(timeline)
  }
  series$trained_counts <- count_trainable_points(plan, model, series)
  n_train <- as.integer(series$trained_counts - series$offset)
  if (!has_window(model$settings)) {
    series[c("states", "time")] <- compute_states(plan, n_train)
  }

  dropped_counts <- pmin.int(count_expired_points(plan, n_train) - model$lag, n_train - 1L)
  dropped_counts <- pmax.int(dropped_counts, 0L)
  series$offset <- series$offset + dropped_counts
  point_offsets <- compute_offsets(timeline$point_counts) + as.integer(dropped_counts)
  tail_offsets <- count_rows_through(point_offsets, timeline)
  series$tail <- cumsum(timeline$row_counts) - tail_offsets
  tail_rows <- sequence(series$tail, from = tail_offsets + 1L)
  if (!all(series$settled) && !is.null(timeline$gaps) && !timeline$fills_zeros) {
    # The gaps of an unsettled series may change with its calendar, so they are not stored.
    row_series <- get_row_series(timeline)
    tail_rows <- setdiff(tail_rows, timeline$gaps[!series$settled[row_series[timeline$gaps]]])
    series$tail <- tabulate(row_series[tail_rows], length(n_train))
  }
  if (is.null(plan$checkpoint)) {
    model$blueprint <- as_streaming_blueprint(model$blueprint, plan)
    blueprint <- model$blueprint
  }
  series$totals <- compute_totals_before(plan, dropped_counts, blueprint)
  class(series) <- "data.frame"
  model$series <- series
  model$tail <- vctrs::vec_slice(model$tail, tail_rows)
  model["backtest"] <- list(backtest)
  if (!is.null(plan$checkpoint)) {
    model <- replace_series(plan$checkpoint, model)
  }
  class(model) <- "online_lm"
  model
}

# A few rows may not reveal that a term reads earlier rows, so updates repeat the check until the
# model has dropped this many time points.
max_look_back_check_points <- 32

# Returns the number of time points before `timeline`, in its longest series or its shared index.
count_earlier_points <- function(timeline) {
  UseMethod("count_earlier_points")
}

#' @export
count_earlier_points.rollfit_timeline <- function(timeline) {
  max(timeline$offset)
}

#' @export
count_earlier_points.rollfit_pooled_timeline <- function(timeline) {
  min(timeline$offset)
}

# A model stores no environment, and must code a few rows as it coded the first.
as_streaming_blueprint <- function(blueprint, plan) {
  check_variables_in_data(blueprint)
  blueprint <- with_session(
    blueprint$session,
    freeze_levels(blueprint, plan$variables, plan$timeline)
  )
  new_blueprint(formula = set_env(blueprint$formula, baseenv()), from = blueprint)
}

# Returns the model with all rows in its states, and no index or tail. It has the same coefficients,
# and accepts rows of any time.
drop_time_index <- function(model) {
  plan <- build_tail_plan(model)
  series <- plan$previous_series
  n_train <- as.integer(series$point_counts - series$offset)
  embargo <- get_embargo(model$settings)
  series[c("states", "time")] <- compute_states(plan, n_train, embargo = embargo)
  series$trained_counts <- series$offset <- series$point_counts
  series$tail <- 0L * series$tail
  series$settled <- TRUE
  model$series <- series
  model$tail <- new_row_table(NULL, as.list(vctrs::vec_slice(model$tail$variables, 0L)), 0L)
  model$time <- list(kind = "frame", distinct = FALSE, tied = FALSE)
  # No time passes, so it only matters whether `decay` is below 1.
  decay <- if (has_decay(model$settings)) 0.5 else 1
  model$settings[c("window", "decay", "half_life")] <- list(Inf, decay, NULL)
  model
}

# States ------------------------------------------------------------------------------------------

# Returns the new `trained_counts` of `series`: the time points that no later row can affect.
count_trainable_points <- function(plan, model, series) {
  settings <- model$settings
  timeline <- plan$timeline
  embargo <- get_embargo(settings)
  pending_count <- count_pending_points(model)
  # A series whose last responses are missing is forecast from its last observed response.
  last_observed <- find_last_observed_points(
    plan$blueprint,
    plan$variables,
    timeline,
    timeline$point_counts,
    series$trained_counts - series$offset
  )
  counts <- pmin.int(series$point_counts - pending_count, series$offset + last_observed - embargo)
  counts <- pmax.int(counts, series$trained_counts) * series$settled
  if (!has_window(settings)) {
    # A series has one state, which can't hold rows of several fit groups or a dropped baseline.
    is_deferred <- isTRUE(plan$fit_groups$varies) |
      needs_baseline_column(plan$blueprint) & series$point_counts <= max_recodable_points
    counts[is_deferred] <- series$trained_counts[is_deferred]
  }
  pmax.int(counts, series$offset)
}

# A later row may join the last time point, or be forecast from `h` time points before it.
count_pending_points <- function(model) {
  can_tie <- !is.null(model$time$index_name) && !model$time$distinct && supports_ties(model)
  model$settings$h - 1 + can_tie + get_embargo(model$settings)
}

# Returns the states of the series after `n_train` time points, and the times to which those have
# decayed. `adjust()` is first applied to the plan of each regression.
compute_states <- function(plan, n_train, adjust = identity, embargo = NULL) {
  decay_clock <- get_decay_clock(plan, is_stored = TRUE)
  states <- map_horizons(plan, function(horizon_plan, h) {
    horizon_plan <- set_single_origin(drop_fit_groups(adjust(horizon_plan)), n_train)
    groups <- group_responses_by_state(horizon_plan$blueprint, length(horizon_plan$design$y))
    run_state_jobs(lapply(groups, function(responses) {
      job <- build_job(horizon_plan, NULL, responses, decay_clock = decay_clock)
      job$schedule["embargo"] <- list(embargo)
      job$readout <- list(kind = "state")
      job
    }))
  })
  time <- double(length(n_train))
  if (!is.null(decay_clock$clock)) {
    last_points <- compute_offsets(plan$timeline$point_counts) + pmax.int(n_train, 1L)
    time <- decay_clock$clock[count_rows_through(last_points, plan$timeline)]
    if (!is.null(plan$initial_states)) {
      is_unchanged <- n_train == 0 & plan$previous_series$trained_counts > 0
      time[is_unchanged] <- plan$previous_series$time[is_unchanged]
    }
  }
  list(do.call(cbind, states), time)
}

# Returns the number of time points of each series that no origin from `n_train` on needs as rows.
count_expired_points <- function(plan, n_train) {
  window <- plan$settings$window
  if (!is_duration(window)) {
    return(if (is.finite(window)) n_train - window else n_train)
  }
  timeline <- plan$timeline
  origins <- get_point_times(timeline)[compute_offsets(timeline$point_counts) + pmax(n_train, 1L)]
  cutoffs <- shift_time(origins, window, -1, timeline$index, "window", timeline$calendar)
  # At month ends and clock changes a later window can start earlier, by less than `margin`.
  if (has_dates(timeline$index) && window$months + window$days > 0) {
    margin <- if (window$months > 0) 2 * seconds_in[["day"]] else 2 * seconds_in[["hour"]]
    cutoffs <- cutoffs - margin / get_index_unit(timeline$index)$seconds
  }
  count_points_through(cutoffs, timeline)
}

# Calendars ---------------------------------------------------------------------------------------

# Whether each series has enough rows to fix its calendar. Until then, the model keeps them all.
is_calendar_final <- function(timeline) {
  if (is.null(timeline$index) || timeline$kind == "ts") {
    return(TRUE)
  }
  UseMethod("is_calendar_final")
}

#' @export
is_calendar_final.rollfit_pooled_timeline <- function(timeline) {
  is_long <- timeline$row_counts - count_gap_rows(timeline) >= shared_step_sample_size
  any(is_long) && is_calendar_final(timeline$shared_index)
}

#' @export
is_calendar_final.rollfit_timeline <- function(timeline) {
  is_observed <- !seq_len(timeline$rows) %in% if (!timeline$fills_zeros) timeline$gaps
  is_observed <- is_observed[count_rows_through(seq_len(sum(timeline$point_counts)), timeline)]
  point_series <- rep.int(seq_along(timeline$point_counts), timeline$point_counts)
  counts <- tabulate(point_series[is_observed], length(timeline$point_counts))
  times <- get_point_times(timeline)[is_observed]
  step_calendar <- if (any(timeline$calendar$aligned)) {
    timeline$calendar
  } else {
    read_time_step(timeline)
  }
  is_final <- infer_calendars(timeline, step_calendar, times, counts)$is_final
  # Closed days and hours matter only where they decide the gap rule or the next times.
  is_declared <- timeline$calendar$fills & timeline$calendar$step %in% timeline$declared$step
  is_fixed <- counts >= 12 & (is_declared | isTRUE(timeline$grid_options$is_migrated))
  is_final | is_fixed | timeline$row_counts - timeline$point_counts > max_unsettled_ties
}

# A series with more tied rows than this settles at once, which bounds the model's size.
max_unsettled_ties <- 1e6
