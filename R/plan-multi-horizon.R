# Direct horizons that share one factorisation. If every predictor shifts by the same lag, a row of
# the design of horizon 1 serves all horizons, with one response column for each. The state through
# row `t - h + 1` is then that of horizon `h` at origin `t`.

can_share_factorization <- function(plan) {
  settings <- plan$settings
  design <- plan$design
  schedule <- plan$schedule
  horizons <- get_horizons(settings)
  is_eligible <- all(
    length(horizons) > 2,
    2 * length(horizons) > settings$h,
    length(design$y) == 1,
    identical(design$weights, 1),
    is.null(plan$initial_states),
    is.null(plan$predictor_forecasts),
    is.null(plan$fit_groups),
    !selects_terms(plan),
    !is_duration(settings$window),
    !is_duration(settings$half_life),
    identical(settings$step, 1L),
    schedule$n_train >= settings$h | schedule$origins == 0,
    settings$h <= the$core$responses
  )
  is_eligible && has_uniform_lag_shift(plan$blueprint, settings$h) && has_every_response(plan)
}

# A row trains for all of its responses or for none, so no response may be missing after the first
# usable row of a series.
has_every_response <- function(plan) {
  y <- get_model_response(plan, 1L)
  row_counts <- plan$timeline$row_counts
  if (!anyNA(y)) {
    return(TRUE)
  }
  first_rows <- count_rows_until_usable(as_engine_data(plan$design, NULL), row_counts, 1L)
  has_rows <- !is.na(first_rows)
  rows <- sequence(
    (row_counts - first_rows + 1L)[has_rows],
    from = (compute_offsets(row_counts) + first_rows)[has_rows]
  )
  !anyNA(y[rows])
}

build_multi_horizon_schedule <- function(plan) {
  schedule <- plan$schedule
  n_train <- replace(schedule$n_train - schedule$h + 1L, schedule$origins == 0, NA)
  new_schedule(plan$timeline, plan$settings, n_train)
}

# Returns the `requested` statistics for the targets of all horizons: see
# `extract_horizon_results()`.
run_multi_horizon <- function(plan, requested) {
  design <- plan$design
  y <- get_model_response(plan, 1L)
  last_rows <- cumsum(plan$timeline$row_counts)
  # No origin trains on leads past the end of a series, so those repeat its last value.
  next_rows <- replace(seq_along(y) + 1L, last_rows, last_rows)
  leads <- list(y)
  for (h in seq2(2, plan$settings$h)) {
    leads[[h]] <- leads[[h - 1]][next_rows]
  }
  cumulative_kind <- plan$blueprint$responses[[1]]$cumulative
  if (!is.null(cumulative_kind)) {
    leads <- Reduce(`+`, leads, accumulate = TRUE)
    leads <- if (cumulative_kind == "mean") Map(`/`, leads, seq_along(leads)) else leads
  }
  job <- build_job(new_plan(schedule = build_multi_horizon_schedule(plan), from = plan), requested)
  job$data$y <- if (identical(design$offset, 0)) leads else lapply(leads, `-`, design$offset)
  # `leads` are already accumulated.
  job$readout[c("staggered", "cumulative")] <- list(TRUE, NULL)
  run_job(job)
}

# Extracts horizon `h` from the `results` of `run_multi_horizon()`, in the target order of
# `build_horizon_plan(plan, h)`.
extract_horizon_results <- function(results, plan, h) {
  shared_schedule <- build_multi_horizon_schedule(plan)
  target_counts <- count_horizons_in_data(shared_schedule, get_origin_points(shared_schedule))
  target_offsets <- compute_offsets(as.double(target_counts))
  schedule <- plan$schedule
  first_origins <- compute_offsets(shared_schedule$origins) + schedule$h - h + 1L
  indices <- target_offsets[sequence(pmax(schedule$origins - h, 0L), from = first_origins)] + h
  lapply(results, `[`, indices)
}
