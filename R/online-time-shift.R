# Shifts the time points of a model. A model that starts part way through a series counts its time
# points from 1, so its trend and season columns differ from those of the full series. Its states
# can be corrected if the right columns are a linear map of them.

# Returns the pooled `model` on `shared_index`, which contains all its times and possibly others.
# Calls `on_error(cause)` if its states can't be converted.
move_to_shared_index <- function(model, shared_index, on_error = abort_unpoolable_times) {
  if (identical(shared_index, model$time$shared_index)) {
    return(model)
  }
  moved <- set_shared_index(model, shared_index)
  series <- model$series
  indices <- match_checkpoint_times(shared_index, model)
  is_trained <- has_state(series)
  first_points <- count_points_before_series(model) + 1
  shift <- ifelse(is_trained, indices[first_points] - first_points, 0)
  has_inserted_points <- is_trained & moved$series$trained_counts - series$trained_counts != shift
  steps <- lapply(list(shared_index, model$time$shared_index), function(index) {
    index$calendar[c("step", "months")]
  })
  if (any(is_trained) && uses_calendar(model$blueprint) && !identical(steps[[1]], steps[[2]])) {
    on_error("The new times change the calendar that its seasons follow.")
  }
  if (!any(has_inserted_points | shift != 0)) {
    return(moved)
  }

  plan <- build_tail_plan(model)
  decays_per_point <- has_decay(model$settings) && !is_duration(model$settings$half_life)
  exprs <- list_model_expressions(model$blueprint)
  uses_positions <- any(vapply(exprs, depends_on_position, NA, plan))
  if (any(has_inserted_points) && (model$lag > 0 || decays_per_point || uses_positions)) {
    on_error("A new time point falls among discarded rows, and changes their lags or positions.")
  }
  if (decays_per_point) {
    moved$series$time <- series$time + shift
  }
  maps <- find_time_shift_maps(plan, model, shift, moved$series$knots, function(labels) {
    on_error(paste0("Earlier times change `", toString(labels), "` in discarded rows."))
  })
  if (length(maps) > 0) {
    layout <- get_state_layout(model$blueprint, length(plan$design$y), model$settings)
    moved$series$states <- transform_states(layout, series, maps)
  }
  moved
}

# Returns a list of groups, each with `series` indices and the `map` of their columns when their
# time points move by `shift` and their counts to each knot become `knots`. Calls
# `on_error(labels)` with the terms that have no such map.
find_time_shift_maps <- function(plan, model, shift, knots, on_error = abort_not_time_shiftable) {
  blueprint <- get_series_blueprint(model)
  is_time_dependent <- vapply(blueprint$exprs, depends_on_position, NA, plan)
  check_time_shiftable(plan, is_time_dependent, on_error)
  if (!any(is_time_dependent)) {
    return(list())
  }
  series <- model$series
  first_times <- as.double(model$head$index)[compute_offsets(series$head) + 1L]
  if (is_pooled(model$time)) {
    first_times[] <- model$time$shared_index$time[[1]]
  }
  cases <- list(shift = shift, level_encodings = series$level_encodings)
  # `trend()`, `season()` and `fourier()` have one map for all time points. The map of any other
  # term may be valid only at the trained time points.
  has_global_map <- all(vapply(blueprint$exprs[is_time_dependent], is_bare_time_term, NA))
  if (!has_global_map) {
    cases <- c(
      cases,
      series[c("trained_counts", "knots", "calendar")],
      list(first = first_times, new = knots)
    )
  }
  cases <- vctrs::vec_group_loc(vctrs::new_data_frame(cases, n = length(shift)))
  lapply(cases$loc, function(members) {
    i <- members[[1]]
    series_blueprint <- slice_blueprint(blueprint, i)
    positions <- choose_probe_positions(
      if (!has_global_map) series$trained_counts[[i]],
      plan,
      is_time_dependent,
      on_error
    )
    build_probe_matrix <- function(shift, knots) {
      timeline <- build_probe_timeline(plan$timeline, i, positions, shift, first_times[[i]], knots)
      frame <- build_synthetic_frame(series_blueprint, timeline$rows)
      mask <- new_mask(series_blueprint, list(), timeline)
      frame[is_time_dependent] <- lapply(series_blueprint$exprs[is_time_dependent], eval, mask)
      as_model_matrix(frame, series_blueprint, timeline$rows)
    }
    map <- with_session(
      series_blueprint$session,
      find_linear_map(build_probe_matrix(0, series$knots), build_probe_matrix(shift[[i]], knots))
    )
    list(series = members, map = map %||% on_error(names(which(is_time_dependent))))
  })
}

# Whether the value of `expr` depends on which time point is counted as the first.
depends_on_position <- function(expr, plan) {
  seasonal_calls <- if (!all(uses_grid_positions(plan$timeline))) find_seasonal_calls(list(expr))
  length(find_calls(list(expr), "trend")) > 0 ||
    !all(vapply(seasonal_calls, follows_calendar, NA, plan$blueprint))
}

is_bare_time_term <- function(expr) {
  identical(expr, quote(trend())) || get_call_name(expr) %in% c("season", "fourier")
}

# Probes use synthetic rows, so a time-dependent term must not also read data, lags or calendars.
check_time_shiftable <- function(plan, is_time_dependent, on_error) {
  blueprint <- plan$blueprint
  has_other_inputs <- function(expr) {
    uses_any_variable(expr, names(blueprint$input_variables)) ||
      any(c("lag", window_functions) %in% all.names(expr)) ||
      !all(vapply(find_seasonal_calls(list(expr)), depends_on_position, NA, plan))
  }
  exprs <- list_model_expressions(blueprint)
  # Responses, weights and offsets are not columns of the model matrix.
  trailing_indices <- seq2(length(is_time_dependent) + 1, length(exprs))
  non_predictors <- exprs[c(attr(blueprint$terms, "offset"), trailing_indices)]
  unshiftable <- c(
    Filter(has_other_inputs, exprs[which(is_time_dependent)]),
    non_predictors[vapply(non_predictors, depends_on_position, NA, plan)]
  )
  if (length(unshiftable) > 0) {
    on_error(deparse_label(unshiftable[[1]]))
  }
}

max_probes <- 1e5

# Returns the time points at which to fit a map, several for each column. They are among the first
# `point_count`, or are arbitrary if that is NULL.
choose_probe_positions <- function(point_count, plan, is_time_dependent, on_error) {
  row_count <- count_synthetic_rows(length(plan$design$terms))
  if (is.null(point_count)) {
    return(ceiling(1e6 * make_pseudorandom(row_count, 0)))
  }
  if (point_count <= max_probes) {
    return(rep_len(seq_len(point_count), max(row_count, point_count)))
  }
  # A sample of time points detects a knot, but can miss an arbitrary function of time.
  exprs <- plan$blueprint$exprs[is_time_dependent]
  if (!all(vapply(exprs, get_call_name, "") %in% special_functions)) {
    on_error(names(exprs))
  }
  c(1:1000, ceiling(point_count * make_pseudorandom(max_probes, 0)), point_count - 0:999)
}

# Returns a timeline with a one-point series for each of `positions`, with the calendar of `series`
# in the timeline `prototype`.
build_probe_timeline <- function(prototype, series, positions, shift, first_time, knots) {
  ones <- rep.int(1L, length(positions))
  calendar <- slice_nullable(prototype$calendar, series * ones)
  # If steps have no fixed length, times are unknown and only `knots` locates each knot.
  step <- if (uses_grid_positions(prototype)[[series]]) calendar$step else NA
  time <- first_time + (positions - 1) * step
  new_timeline(
    kind = prototype$kind,
    declared = prototype$declared,
    frequency = prototype$frequency,
    rows = length(ones),
    grid_options = prototype$grid_options,
    row_counts = ones,
    point_counts = ones,
    offset = positions + shift - 1,
    index = slice_nullable(prototype$index, ones),
    time = if (!is.null(prototype$index)) replace(time, is.na(time), Inf),
    calendar = calendar,
    knots = vctrs::vec_slice(knots, series * ones)
  )
}

abort_not_time_shiftable <- function(labels) {
  abort_merge(paste0(
    "The later model counted time points from its own start in `",
    toString(labels),
    "`, and its columns can't be converted to the earlier start."
  ))
}

abort_merge <- function(cause, advice = "Use `update()` with the later rows.") {
  abort_rollfit(
    c("Can't merge these models exactly.", x = "{cause}", i = if (!is.null(advice)) "{advice}"),
    "merge"
  )
}
