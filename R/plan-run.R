# Converts a plan to engine jobs, and runs them.

# Returns the statistics named in `requested` (see `Statistic` in the core), each concatenated over
# the responses. With `by_point`, per-origin statistics have a value for every time point. `shared`
# is the cached states from `run_and_cache_states()`.
run_plan <- function(plan, requested, by_point = FALSE, shared = NULL) {
  check_result_size(plan, requested, by_point)
  if (by_point && !is.null(plan$schedule$offsets)) {
    return(lapply(run_plan(plan, requested), spread_over_points, plan$schedule))
  }
  results <- run_responses(plan, requested, by_point, shared)
  masked <- if (!is.null(plan$design$present)) intersect(requested, c("coefficients", "std_errors"))
  for (statistic in masked) {
    # A penalised fit gives 0, not NA, for a column that the series does not have.
    point_counts <- plan$schedule$point_counts
    series <- if (by_point) {
      rep.int(seq_along(point_counts), point_counts)
    } else {
      locate_result_cells(plan)$series
    }
    results[[statistic]][!plan$design$present[series, , drop = FALSE]] <- NA
  }
  if ("status" %in% requested) {
    results$status <- mark_ungrouped_targets(results$status, plan)
  }
  results
}

# As `run_plan()`, and adds the fit groups' states as `shared` if they are no larger than the first
# result. Training them takes most of the time, which later passes then save.
run_and_cache_states <- function(plan, requested) {
  if (is.null(plan$fit_groups)) {
    return(run_plan(plan, requested))
  }
  check_result_size(plan, requested, FALSE)
  shared <- lapply(group_responses(plan), function(responses) {
    build_job(plan, NULL, responses)$shared_states
  })
  results <- run_plan(plan, requested, shared = shared)
  state_size <- sum(vapply(shared, function(part) length(part$states), 0))
  c(results, if (state_size <= length(results[[1]])) list(shared = shared))
}

# Expands columns of per-origin `values` to all time points. The engine does this itself if the
# origins are evenly spaced.
spread_over_points <- function(values, schedule) {
  points <- get_origin_points(schedule)
  c(matrix(values, length(points))[match(seq_len(sum(schedule$point_counts)), points), ])
}

# Runs a job for each group of responses, and returns the results in the order of the responses.
run_responses <- function(plan, requested, by_point, shared) {
  groups <- group_responses(plan)
  jobs <- lapply(seq_along(groups), function(i) {
    build_job(plan, requested, groups[[i]], by_point, states = shared[[i]])
  })
  results <- run_jobs(jobs)
  response_count <- length(plan$design$y)
  if (response_count == 1) {
    return(results[[1]])
  }
  common_statistics <- list_shared_statistics(jobs[[1]]$readout)
  lapply(set_names(requested), function(statistic) {
    parts <- lapply(seq_along(groups), function(i) {
      values <- results[[i]][[statistic]]
      if (statistic %in% common_statistics) rep.int(values, length(groups[[i]])) else values
    })
    if (length(parts) == 1) {
      return(parts[[1]])
    }
    as.vector(matrix(unlist(parts), ncol = response_count)[, order(unlist(groups))])
  })
}

# Returns the indices of the responses in each job. Responses share a factorisation if they are
# missing in the same rows. Those of a vector autoregression always do, and train on complete rows.
group_responses <- function(plan) {
  y <- plan$design$y
  if (!is.null(plan$initial_states)) {
    return(group_responses_by_state(plan$blueprint, length(y)))
  }
  if (length(y) == 1 || !any(vapply(y, anyNA, NA)) || is_autoregression(plan$blueprint)) {
    return(list(seq_along(y)))
  }
  missing_rows <- lapply(unname(y), function(column) which(is.na(column)))
  vctrs::vec_group_loc(missing_rows)$loc
}

# The statistics that have a value for each target. The others have one for each origin.
target_statistics <- c("forecast", "forecast_sd", "status", "leverage")

# The statistics that a job returns once for all its responses. Term selection is per response.
list_shared_statistics <- function(readout) {
  has_selection <- !is.null(readout[["select"]] %||% readout[["lasso"]])
  c("nobs", "n_eff", if (!has_selection) c("leverage", "covariance", "df", "rank"))
}

check_result_size <- function(plan, requested, by_point) {
  schedule <- plan$schedule
  design <- plan$design
  if (as.double(design$rows) * max(schedule$h, length(design$terms)) * length(design$y) < 1e6) {
    return(invisible())
  }
  fit_count <- as.double(if (by_point) sum(schedule$point_counts) else count_result_cells(plan))
  column_count <- length(plan$design$terms)
  value_counts <- fit_count *
    ifelse(requested %in% c("coefficients", "std_errors"), column_count, 1)
  value_counts[requested %in% target_statistics] <- count_targets(schedule, plan$timeline)
  advice <- "Lower {.arg h}, raise {.arg step} or {.arg start}, or work in chunks."
  check_memory(sum(value_counts) * length(plan$design$y), "The results", advice)
}

# Jobs ---------------------------------------------------------------------------------------------

# The job that computes the statistics `requested` for the responses with indices `responses`.
build_job <- function(
  plan,
  requested,
  responses = seq_along(design$y),
  by_point = FALSE,
  design = plan$design,
  decay_clock = get_decay_clock(plan),
  states = NULL
) {
  schedule <- plan$schedule
  if (!any(requested %in% target_statistics)) {
    schedule[c("first_h", "h")] <- list(NULL, 0L)
  }
  target_readout <- if (schedule$h > 0) build_target_readout(plan, requested)
  job <- list(
    data = c(
      as_engine_data(design, responses, decay_clock$clock),
      keeps_sums = has_lasso(plan$settings)
    ),
    schedule = schedule,
    log2_decay = decay_clock$log2_decay,
    initial_states = plan$initial_states[[responses[[1]]]],
    readout = list(
      kind = "regression",
      requested = requested,
      ridge = plan$settings$ridge,
      min_obs = plan$min_obs,
      vcov = plan$settings$vcov,
      offset = design$offset,
      recursive_lags = if (schedule$h > 1) design$recursive_lags,
      derived = if (schedule$h > 1) design$derived,
      cumulative = if (schedule$h > 1) design$cumulative
    ),
    by_point = by_point
  )
  extra_fields <- c(target_readout, build_selection_readout(plan, design))
  job$readout[names(extra_fields)] <- extra_fields
  if (is.null(plan$fit_groups)) job else attach_shared_states(job, plan, states)
}

# Returns the engine's `log2_decay` and `clock`. The clock is the index if `half_life` is a
# duration, and otherwise the position in the series. It is NULL where row numbers suffice: no times
# are tied, no state precedes the rows, and the final state is not stored (`is_stored`).
get_decay_clock <- function(plan, is_stored = FALSE) {
  timeline <- plan$timeline
  half_life <- plan$settings$half_life
  if (is_duration(half_life)) {
    unit <- require_index_unit(timeline$index, timeline$calendar, half_life, "half_life")
    log2_decay <- 1 / convert_duration(half_life, unit)
    decay_clock <- list(log2_decay = log2_decay, clock = get_shared_times(timeline))
  } else {
    log2_decay <- get_log2_decay(plan$settings)
    uses_row_numbers <- !has_tied_times(timeline) && !timeline$continues && !is_stored
    clock <- if (log2_decay > 0 && !uses_row_numbers) as.double(get_row_positions(timeline))
    decay_clock <- list(log2_decay = log2_decay, clock = clock)
  }
  if (plan$decays) {
    decay_clock
  } else {
    replace(decay_clock, "clock", list(rep.int(plan$previous_series$time, timeline$row_counts)))
  }
}

# The response with index `response` on the model's scale, including the offset.
get_model_response <- function(plan, response) {
  design <- plan$design
  if (identical(design$offset, 0)) design$y[[response]] else design$y[[response]] + design$offset
}

# Term selection -----------------------------------------------------------------------------------

selects_terms <- function(plan) {
  has_lasso(plan$settings) || length(plan$blueprint$optional) > 0
}

# Returns the readout's field `lasso` or `select`, or NULL.
build_selection_readout <- function(plan, design) {
  if (!selects_terms(plan) || length(design$terms) == 0) {
    return(NULL)
  }
  check_selection_supported(plan)
  if (has_lasso(plan$settings)) {
    return(list(lasso = plan$settings$lasso))
  }
  optional <- lapply(plan$blueprint$optional, find_optional_columns, plan$blueprint$terms, design)
  optional <- Filter(function(term) length(term$columns) > 0, optional)
  model_count <- prod(vapply(optional, function(term) length(term$prefix_lengths) + 1, 0))
  if (model_count > the$core$subsets) {
    abort_rollfit(
      c(
        "The optional terms make {format_number(model_count)} models.",
        x = "The limit is {format_number(the$core$subsets)}.",
        i = "Make fewer terms optional, or use {.arg lasso}."
      ),
      "limit"
    )
  }
  list(select = list(criterion = plan$settings$select, optional = optional))
}

# Returns the `columns` of one `optional()` call, and in `prefix_lengths` the column counts of its
# nested candidates. `steps` lists the term indices that each candidate adds.
find_optional_columns <- function(steps, terms, design) {
  columns <- lapply(steps, function(indices) which(design$assign %in% indices))
  first_step <- steps[[1]]
  is_single <- length(steps) == 1 && length(first_step) == 1
  function_name <- if (is_single) get_call_name(str2lang(labels(terms)[[first_step]])) else ""
  step_widths <- switch(
    function_name,
    poly = rep.int(1L, length(columns[[1]])),
    # A sine and its cosine are selected together.
    fourier = vctrs::vec_unrep(sub(".*[CS]", "", design$terms[columns[[1]]]))$times,
    lengths(columns)
  )
  list(columns = unlist(columns), prefix_lengths = cumsum(step_widths[step_widths > 0]))
}

check_selection_supported <- function(plan) {
  design <- plan$design
  if (is_penalised(plan$settings) && length(plan$blueprint$optional) > 0) {
    penalty <- if (has_lasso(plan$settings)) "lasso" else "ridge"
    abort_rollfit(
      "{.fn optional} compares unpenalised fits, so it excludes {.arg {penalty}}. Use one of them.",
      "argument"
    )
  }
  iterates <- length(c(design$recursive_lags, design$derived)) > 0 || length(design$cumulative) > 0
  if (length(design$y) > 1 && plan$schedule$h > 1 && iterates) {
    abort_rollfit(
      c(
        "Several responses with separate term selection can't be iterated together.",
        i = "Set {.code direct = TRUE}."
      ),
      "argument"
    )
  }
}

# Standard errors ----------------------------------------------------------------------------------

vcov_types <- c("classical", "HC0", "HC1", "HC3", "NW")

# Validates the user's `vcov` and `lag`, and stores them in the plan's settings. Errors overlap at
# horizons `h > 1`, where the default is Newey-West with a lag of at least `2 * (h - 1)`.
set_vcov <- function(plan, vcov, lag, h = 1L) {
  has_rows <- is.null(plan$initial_states)
  is_autocorrelated <- h > 1 && has_rows || !is.null(lag)
  kind <- check_choice(vcov %||% if (is_autocorrelated) "NW" else "classical", vcov_types, "vcov")
  if (!is.null(lag) && kind != "NW") {
    abort_rollfit("{.arg lag} is only for {.code vcov = \"NW\"}.", "argument")
  }
  if (kind == "classical") {
    return(plan)
  }
  if (!has_rows) {
    abort_rollfit(
      c(
        "{.code vcov = \"{kind}\"} needs the training rows, which this model does not store.",
        i = "Give the streaming model a {.arg window}, or fit all the rows with {.fn roll_lm}."
      ),
      "argument"
    )
  }
  vcov <- list(kind = kind, lag = check_count(lag %||% (2 * (h - 1)), 0, arg = "lag"))
  vcov$is_min_lag <- is.null(lag)
  check_lag_memory(plan, vcov$lag)
  new_plan(settings = replace(plan$settings, "vcov", list(vcov)), from = plan)
}

# Each SIMD lane of each thread stores a value for every coefficient at every lag.
check_lag_memory <- function(plan, lag) {
  design <- plan$design
  lane_size <- as.double(min(lag, max(plan$timeline$row_counts, 0))) *
    length(design$terms) *
    length(design$y)
  lane_count <- max(the$core$lanes) * get_thread_count()
  check_memory(lane_size * lane_count, "The Newey-West sums", "Lower {.arg lag}.")
}

# Underflow ----------------------------------------------------------------------------------------

# Aborts if a column has only values below `min_magnitude` in some window, since their squares
# underflow. Beside larger values they are harmless. `initial_states` were checked when created.
check_window_underflow <- function(plan) {
  design <- plan$design
  if (is.null(design$tiny) || !is.null(plan$initial_states)) {
    return(invisible())
  }
  is_unusable <- is.na(Reduce(`+`, lapply(c(design$x, design$y), sum_block_rows)))
  for (label in names(design$tiny)) {
    magnitudes <- design$tiny[[label]]
    is_tiny <- magnitudes > 0 & magnitudes * sqrt(design$weights) < min_magnitude
    magnitudes <- replace(rep_len(magnitudes, design$rows), is_unusable, NA)
    rms <- compute_window_rms(plan, list(magnitudes, rep_len(as.double(is_tiny), design$rows)))
    if (any(rms[, 1] < min_magnitude & rms[, 2] > 0, na.rm = TRUE)) {
      advice <- "Some windows have no larger value. Rescale it or the weights, or round it to zero."
      abort_range(label, "too small to square", which(is_tiny), plan$timeline, advice)
    }
  }
}

sum_block_rows <- function(x) {
  if (is.matrix(x)) rowSums(x) else materialize_lag_view(x)
}

# The weighted root mean square of two `columns` in each window: the sigma of a model with no terms.
compute_window_rms <- function(plan, columns) {
  design <- new_design(
    rows = plan$design$rows,
    y = columns,
    actual = columns,
    transforms = list(list(), list()),
    responses = c("size", "is_tiny"),
    weights = plan$design$weights
  )
  matrix(run_job(build_job(plan, "sigma", design = design, responses = 1:2))$sigma, ncol = 2)
}
