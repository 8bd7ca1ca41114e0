# Merges series that have rows in both an `earlier` and a `later` model.

# Returns the series of `later`, each appended to the same series in `earlier`. The head of `later`
# gives the gap between them, and has the rows that could not train without lags from `earlier`.
splice_series <- function(earlier, later) {
  earlier <- if (is_pooled(earlier$time)) {
    select_series(earlier, match_keys(later$series$keys, earlier$series$keys))
  } else {
    adopt_later_calendars(earlier, later)
  }
  head_rows <- as_new_rows(later, "head")
  plan <- build_continued_plan(join_new_rows(earlier, head_rows, freeze_calendars = TRUE))
  joined <- build_checkpoint(plan)
  series <- later$series
  start_offsets <- count_points_before_series(later)
  shift <- if (is_pooled(earlier$time)) {
    0 * start_offsets
  } else {
    joined$series$point_counts - series$head
  }
  for (field in c("point_counts", "offset", "trained_counts")) {
    series[[field]] <- series[[field]] + shift
  }
  for (knot in names(series$knots)) {
    counts <- series$knots[[knot]]
    series$knots[[knot]] <- ifelse(counts > 0, counts + shift, plan$previous_series$knots[[knot]])
  }
  for (field in c("anchor", "grid", "head", "bases", "calendar")) {
    series[[field]] <- joined$series[[field]]
  }
  series$totals <- splice_totals(plan, later, shift + start_offsets)
  series$gap_count <- series$gap_count + joined$series$gap_count
  if (!has_window(earlier$settings)) {
    later <- convert_difftime_units(series$bases, later, length(plan$design$y))
    check_same_bases(series$bases, later$series$bases)
    check_head_unused(later)
    if (isTRUE(plan$fit_groups$varies)) {
      abort_merge("`split` varies within a series, and the later model has not kept its rows.")
    }
    series[c("states", "time")] <- splice_states(plan, later, shift, series$knots)
  }
  joined$series <- series
  joined$tail <- append_rows(vctrs::vec_slice(earlier$tail, 0L), later$tail)
  joined
}

# Returns `earlier`, in which each series with an unsettled calendar takes its calendar in `later`.
adopt_later_calendars <- function(earlier, later) {
  ids <- match_keys(later$series$keys, earlier$series$keys)
  is_unsettled <- !earlier$series$settled[ids]
  calendars <- list(vctrs::vec_slice(earlier$series$calendar, ids), later$series$calendar)
  must_match <- !is_unsettled &
    (calendars[[1]]$fills | calendars[[2]]$fills | uses_calendar(earlier$blueprint))
  grids <- lapply(calendars, function(calendar) calendar[c("step", "months", "fills")])
  # `fills` has no effect on a series without gaps.
  has_no_gaps <- count_absent_times(later, TRUE) %in% 0
  grids[[2]]$fills <- ifelse(has_no_gaps, grids[[1]]$fills, grids[[2]]$fills)
  if (any(must_match & !vctrs::vec_equal(grids[[1]], grids[[2]], na_equal = TRUE))) {
    abort_merge("They have different calendars.")
  }
  earlier$series$calendar <- vctrs::vec_assign(
    earlier$series$calendar,
    ids[is_unsettled],
    vctrs::vec_slice(calendars[[2]], is_unsettled)
  )
  earlier
}

# Returns the running totals of `later` plus those of the preceding rows. Aborts if that would be
# inexact: if a state has trained on the partial totals, or if a summand contains another total,
# depends on position, or has values where its lags were unknown.
splice_totals <- function(plan, later, shift) {
  if (is.null(later$series$totals)) {
    return(NULL)
  }
  summands <- list_model_running_totals(later$blueprint, later$settings)
  head_plan <- build_first_rows_plan(later)
  evaluate <- new_evaluator(head_plan$blueprint, head_plan$variables, head_plan$timeline)
  is_additive <- function(expr) {
    lacks_lags <- sequence(head_plan$timeline$row_counts) <= get_lag_depth(expr)
    length(find_running_totals(list(expr))) == 0 &&
      all(is.na(evaluate(expr)[lacks_lags])) &&
      !depends_on_position(expr, plan)
  }
  if (!has_window(later$settings) || !all(vapply(summands, is_additive, NA))) {
    abort_merge(paste0(
      "With `k = Inf`, the later model added up `",
      names(summands)[[1]],
      "` from its own start."
    ))
  }
  totals <- compute_totals_before(plan, shift - plan$previous_series$offset)
  totals[] <- Map(`+`, totals, later$series$totals)
  totals
}

# Returns `later` with each `difftime()` predictor converted to its units in `bases`.
convert_difftime_units <- function(bases, later, response_count) {
  blueprint <- slice_blueprint(get_series_blueprint(later), 1L)
  get_seconds <- function(expr) {
    unit <- find_calls(list(expr), "difftime")[[1]]$units
    as.double(as.difftime(1, units = unit), units = "secs")
  }
  for (i in get_variable_indices(blueprint$terms)) {
    label <- names(blueprint$exprs)[[i]]
    later_bases <- later$series$bases[[label]]
    if (is_simple_difftime(blueprint$exprs[[i]]) && !identical(later_bases, bases[[label]])) {
      ratios <- vapply(later_bases, get_seconds, 0) / vapply(bases[[label]], get_seconds, 0)
      groups <- vctrs::vec_group_loc(ratios)
      maps <- Map(
        function(scale, series) {
          scales <- replace(rep.int(1, length(blueprint$exprs)), i, scale)
          list(series = series, map = build_scaling_map(blueprint, scales))
        },
        groups$key,
        groups$loc
      )
      layout <- get_state_layout(blueprint, response_count, later$settings)
      later$series$states <- transform_states(layout, later$series, maps)
      later$series$bases[[label]] <- bases[[label]]
    }
  }
  later
}

# Returns the diagonal map of one series' model columns when the formula's variables are multiplied
# by `scales`.
build_scaling_map <- function(blueprint, scales) {
  term_variables <- list_term_variables(blueprint$terms)
  term_scales <- vapply(term_variables, function(indices) prod(scales[indices]), 0)
  assign <- build_model_columns(build_synthetic_frame(blueprint, 1L), blueprint, 1L)$assign
  diag(c(1, term_scales)[assign + 1], length(assign))
}

check_same_bases <- function(earlier, later) {
  for (label in names(earlier)) {
    if (!identical(earlier[[label]], later[[label]])) {
      abort_merge(
        paste0("`", label, "` was fixed on different rows in each."),
        "Give its constants in the formula, or use `update()` with the later rows."
      )
    }
  }
}

# Aborts if `model` has trained on a row whose lags precede its first row, as `is.na(lag(x))` can.
check_head_unused <- function(model) {
  if (model$lag > 0) {
    trains_before_lags <- function(plan, h) {
      any(count_points_until_fit(plan, 1) <= get_max_lag(plan$blueprint), na.rm = TRUE)
    }
    if (any(unlist(map_horizons(build_first_rows_plan(model), trains_before_lags)))) {
      abort_merge("The later model has trained on rows whose lags it did not know.")
    }
  }
}

# Returns the plan of only the head rows of `model`.
build_first_rows_plan <- function(model) {
  model$tail <- model$head
  start_offsets <- count_points_before_series(model)
  model$series[c("tail", "point_counts", "offset", "trained_counts")] <- list(
    model$series$head,
    start_offsets + model$series$head,
    start_offsets,
    start_offsets
  )
  model$series$totals <- NULL
  drop_fit_groups(build_tail_plan(model))
}

# Returns the merged states and their times. `plan` continues the earlier model through the head of
# `later`, whose time points move by `shift`.
splice_states <- function(plan, later, shift, knots) {
  # Head rows whose lags were available are already in the state of `later`.
  exclude_trained_head <- function(horizon_plan) {
    trained_counts <- pmax(later$series$head - as.integer(get_max_lag(horizon_plan$blueprint)), 0L)
    last_rows <- cumsum(horizon_plan$timeline$row_counts)
    rows <- sequence(trained_counts, from = last_rows - trained_counts + 1L)
    if (length(rows) > 0) {
      new_plan(design = exclude_from_training(horizon_plan$design, rows), from = horizon_plan)
    } else {
      horizon_plan
    }
  }
  earlier_states <- compute_states(plan, plan$timeline$point_counts, exclude_trained_head)
  names(earlier_states) <- c("states", "time")
  later_states <- later$series[c("states", "time")]
  if (has_decay(plan$settings) && !is_duration(plan$settings$half_life)) {
    later_states$time <- later_states$time + shift
  }
  layout <- get_state_layout(
    plan$blueprint,
    length(plan$design$y),
    plan$settings,
    get_decay_clock(plan)$log2_decay
  )
  maps <- if (!is_pooled(later$time)) find_time_shift_maps(plan, later, shift, knots)
  if (length(maps) > 0) {
    later_states$states <- transform_states(layout, later_states, maps)
  }
  states <- combine_states(layout, earlier_states, later_states, terms = length(plan$design$terms))
  list(states, later_states$time)
}
