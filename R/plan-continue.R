# Continues a checkpoint with new rows. Updates, resumed backtests, forecasts and the statistics of
# a streaming model all take the same two steps:
#
# 1. `join_new_rows()` or `join_forecast_rows()` puts each series' tail before its new rows.
# 2. `build_continued_plan()` builds the design of the result, and returns an unscheduled plan.
#
# Between the steps, a caller can choose the horizon and the training rows from the timeline.

# Returns the continuation of `checkpoint` by `new` rows that may train the model. With
# `freeze_calendars`, a calendar that has not settled is not inferred again.
join_new_rows <- function(checkpoint, new, freeze_calendars = FALSE) {
  checkpoint <- add_new_levels(checkpoint, new$rows$variables)
  checkpoint <- add_shared_times(checkpoint, new, freeze_calendars)
  new <- if (identical(checkpoint$time$grid_options$gaps, "zero")) {
    add_absent_series(checkpoint, new)
  } else {
    add_pooled_series(checkpoint, new)
  }
  ids <- match_keys(new$keys, checkpoint$series$keys)
  series <- get_previous_series(checkpoint, new$keys, ids)
  rows <- prepend_tails(checkpoint, new, ids)
  time <- checkpoint$time
  time$tied <- time$tied || allows_first_tie(checkpoint, series, new, rows)
  timeline <- join_timeline(time, series, new, rows$index, FALSE, freeze_calendars)

  joined <- new_continuation(checkpoint, new, ids, series, rows, timeline)
  variables <- joined$variables
  blueprint <- unmark_varying_splits(joined$blueprint, variables, timeline, FALSE)
  blueprint <- drop_varying_operands(blueprint, variables, timeline)
  joined$blueprint <- blueprint
  joined$variables <- complete_variables(variables, blueprint, timeline)
  if (length(blueprint$frozen_levels) > 0) {
    with_session(
      blueprint$session,
      check_frozen_levels(blueprint, joined$variables, joined$timeline)
    )
  }
  joined$sets_baselines <- any(new$row_counts > 0)
  joined$has_fixed_levels <- joined$previous_series$settled |
    freeze_calendars |
    is_idle_series(timeline, new$row_counts)
  joined
}

# Returns the continuation of `checkpoint` by `new` rows that are forecast and never train.
join_forecast_rows <- function(checkpoint, new) {
  checkpoint <- add_new_levels(checkpoint, new$rows$variables)
  checkpoint <- add_shared_times(checkpoint, new, TRUE)
  new <- add_pooled_series(checkpoint, new)
  ids <- match_keys(new$keys, checkpoint$series$keys)
  series <- get_previous_series(checkpoint, new$keys, ids)
  if (anyNA(ids)) {
    series <- copy_template_series(series, is.na(ids), checkpoint)
  }
  rows <- prepend_tails(checkpoint, new, ids)
  timeline <- join_timeline(checkpoint$time, series, new, rows$index, TRUE, TRUE)

  joined <- new_continuation(checkpoint, new, ids, series, rows, timeline)
  joined$blueprint <- unmark_varying_splits(joined$blueprint, joined$variables, timeline, TRUE)
  joined$variables <- complete_variables(joined$variables, joined$blueprint, timeline)
  joined$training_row_counts <- joined$previous_series$tail
  joined
}

# `ids` are the indices in `checkpoint` of the series of `new`, and `series` has their records.
# `rows` is from `prepend_tails()`, and `timeline` from `join_timeline()`.
new_continuation <- function(checkpoint, new, ids, series, rows, timeline) {
  tail_row_count <- sum(series$tail)
  series <- align_previous_series(timeline, series, checkpoint)
  variables <- as.list(to_timeline_order(rows$variables, timeline))
  check_not_repeated(timeline, series, variables)
  blueprint <- get_series_blueprint(checkpoint, series)
  if (has_span_lags(list_model_expressions(blueprint))) {
    # New rows or series may have another calendar, on which a span is another number of rows.
    blueprint <- resolve_seasonal_lags(blueprint, timeline)
    checkpoint$lag <- max(checkpoint$lag, get_model_max_lag(blueprint, checkpoint$settings))
  }
  list(
    checkpoint = checkpoint,
    keys = new$keys,
    ids = ids,
    previous_series = series,
    timeline = set_source_rows(timeline, tail_row_count, new),
    variables = variables,
    blueprint = blueprint,
    # Whether the rows can set a factor's baseline, and which series keep their level encodings.
    sets_baselines = FALSE,
    has_fixed_levels = TRUE,
    # The number of leading rows of each series that can train a shared fit, or NULL for all.
    training_row_counts = NULL
  )
}

# Returns the unscheduled plan of a continuation, with lags iterated to horizon `h`. `first_rows`
# has the rows of each series that fix its bases and baselines, if it has none yet. With
# `keep_unused_levels`, a factor's level has a column before any row has that level.
build_continued_plan <- function(
  joined,
  h = 1L,
  first_rows = list_all_rows(joined$timeline),
  keep_unused_levels = FALSE
) {
  checkpoint <- joined$checkpoint
  settings <- checkpoint$settings
  series <- joined$previous_series
  timeline <- joined$timeline
  variables <- joined$variables
  blueprint <- joined$blueprint
  if (length(blueprint$bases) > 0) {
    blueprint <- with_session(
      blueprint$session,
      fit_missing_bases(blueprint, variables, timeline, first_rows)
    )
  }
  learn <- function(blueprint, frame, is_missing) {
    learn_continued_codings(joined, blueprint, frame, is_missing, first_rows, keep_unused_levels)
  }
  force(h)
  built <- build_design(blueprint, variables, timeline, if (is_direct(settings)) 1L else h, learn)
  design <- built$design
  response_count <- length(design$y)
  if (!has_same_columns(built$blueprint, blueprint)) {
    checkpoint <- recode_checkpoint(checkpoint, built$blueprint, joined$ids, response_count)
    series$states <- get_previous_series(checkpoint, joined$keys, joined$ids)$states
  }
  states <- NULL
  if (ncol(series$states) > 0) {
    groups <- list_state_groups(built$blueprint, response_count, settings)
    states <- split_states(series, length(groups))
    design <- exclude_trained_rows(design, timeline, series)
  }
  new_plan(
    formula = blueprint$formula,
    timeline = timeline,
    blueprint = built$blueprint,
    variables = variables,
    settings = settings,
    checkpoint = checkpoint,
    previous_series = series,
    design = design,
    initial_states = states,
    fit_groups = find_fit_groups(blueprint, variables, timeline, joined$training_row_counts)
  )
}

# Returns the plan of the tails of `checkpoint`, with no new rows.
build_tail_plan <- function(checkpoint) {
  no_rows <- vctrs::vec_slice(checkpoint$tail, 0L)
  new <- as_new_rows(checkpoint, "tail", 0L * checkpoint$series$tail, no_rows)
  build_continued_plan(join_new_rows(checkpoint, new))
}

# Schedules one origin in each series, at the checkpoint's last time point before any trailing
# missing responses.
schedule_at_checkpoint <- function(plan, h = 0L, min_obs = 1L, horizons = NULL) {
  series <- plan$previous_series
  n_train <- series$point_counts - series$offset - (plan$trailing_missing_counts %||% 0L)
  plan <- set_single_origin(plan, n_train, h, min_obs, horizons)
  if (is_pooled(plan$timeline)) {
    plan <- update_schedule(plan, now = get_latest_point(series))
  }
  check_window_underflow(plan)
  plan
}

# Series ------------------------------------------------------------------------------------------

# Returns the record of each of `keys`. It is empty for a new series, whose `ids` is NA.
get_previous_series <- function(checkpoint, keys, ids) {
  if (identical(ids, seq_along(checkpoint$series$tail))) {
    return(checkpoint$series)
  }
  series <- vctrs::vec_slice(checkpoint$series, ids)
  if (anyNA(ids)) {
    added <- new_empty_series(vctrs::vec_slice(keys, is.na(ids)), prototype = checkpoint$series)
    series$keys <- vctrs::vec_cast(keys, vctrs::vec_ptype2(series$keys, keys))
    series <- vctrs::vec_assign(series, is.na(ids), added)
  }
  series
}

# Rows to forecast are too few to fix the calendar or bases of a new series, so it copies them.
copy_template_series <- function(series, is_new, checkpoint) {
  template_ids <- match_template_series(checkpoint, series$keys)[is_new]
  templates <- vctrs::vec_slice(checkpoint$series, template_ids)
  templates$settled <- templates$point_counts > 1
  copy_series_fields(series, is_new, templates, c("calendar", "settled", "bases"))
}

# Returns `series` with its counts taken on the joined `timeline`.
align_previous_series <- function(timeline, series, checkpoint) {
  UseMethod("align_previous_series")
}

# An unsettled series stores no gap rows, so those that `timeline` inserts must be counted.
#' @export
align_previous_series.rollfit_timeline <- function(timeline, series, checkpoint) {
  unsettled <- which(!series$settled & series$tail > 0)
  if (length(unsettled) > 0) {
    tail_rows <- which((timeline$order %||% seq_len(timeline$rows)) <= sum(series$tail))
    last_rows <- tail_rows[findInterval(cumsum(timeline$row_counts)[unsettled], tail_rows)]
    series$tail[unsettled] <- last_rows - compute_offsets(timeline$row_counts)[unsettled]
    series$point_counts[unsettled] <- (get_row_points(last_rows, timeline) %||% last_rows) -
      compute_offsets(timeline$point_counts)[unsettled]
  }
  series
}

# Whether the fit of each series receives no new rows.
is_idle_series <- function(timeline, new_row_counts) {
  UseMethod("is_idle_series")
}

#' @export
is_idle_series.rollfit_timeline <- function(timeline, new_row_counts) {
  new_row_counts == 0
}

# Rows --------------------------------------------------------------------------------------------

# Returns a row table of the tails of series `ids`, followed by all `new` rows.
prepend_tails <- function(checkpoint, new, ids) {
  tail_rows <- get_series_rows(checkpoint$series$tail, ids[!is.na(ids)])
  append_rows(vctrs::vec_slice(checkpoint$tail, tail_rows), new$rows)
}

# Whether the `new` rows may create the index's first tie, by joining the last time point of one of
# `series`. The previous batch then ended inside that time point. A copy of the last stored row
# indicates overlapping batches instead. `rows` is from `prepend_tails()`.
allows_first_tie <- function(checkpoint, series, new, rows) {
  if (is.null(rows$index) || !supports_ties(checkpoint)) {
    return(FALSE)
  }
  is_continued <- series$tail > 0 & new$row_counts > 0
  last_stored <- cumsum(series$tail)[is_continued]
  first_new <- sum(series$tail) + compute_offsets(new$row_counts)[is_continued] + 1L
  get_times <- function(indices) as_index_numbers(vctrs::vec_slice(rows$index, indices))
  is_tie <- get_times(last_stored) == get_times(first_new)
  any(is_tie) &&
    !any(vctrs::vec_equal(
      vctrs::vec_slice(rows$variables, last_stored[is_tie]),
      vctrs::vec_slice(rows$variables, first_new[is_tie]),
      na_equal = TRUE
    ))
}

# Makes `timeline$order` refer to the rows of the new data. It is then NA for tail rows.
set_source_rows <- function(timeline, tail_row_count, new) {
  if (tail_row_count == 0 && is.null(timeline$order)) {
    return(new_timeline(order = new$order, from = timeline))
  }
  if (is.null(new$order)) {
    # `c()` would expand a compact sequence one element at a time.
    sources <- seq.int(1L - tail_row_count, sum(new$row_counts))
    sources[seq_len(tail_row_count)] <- NA
  } else {
    sources <- c(rep.int(NA_integer_, tail_row_count), new$order)
  }
  new_timeline(order = to_timeline_order(sources, timeline), from = timeline)
}

list_all_rows <- function(timeline) {
  lapply(timeline$row_counts, seq_len)
}

# Factor levels -----------------------------------------------------------------------------------

# Inserts the new levels in `variables` among the levels of the tail's factors, in order. If the
# formula reads a factor's integer codes, those must not change, so new levels are appended later.
add_new_levels <- function(checkpoint, variables) {
  blueprint <- checkpoint$blueprint
  stored_variables <- unclass(checkpoint$tail$variables)
  for (name in names(stored_variables)) {
    stored <- stored_variables[[name]]
    if (!is.factor(stored)) {
      next
    }
    x <- variables[[name]]
    if (
      !is_text(x) ||
        all((levels(x) %||% x) %in% levels(stored)) ||
        name %in%
          list_symbol_names(find_calls(list_model_expressions(blueprint), factor_code_functions))
    ) {
      next
    }
    old_levels <- trim_text(levels(stored))
    levels <- with_session(blueprint$session, {
      merge_levels(old_levels, levels(trim_text(as.factor(x))), if (is.factor(x)) trim_text(x))
    })
    codes <- match(old_levels, levels)
    if (length(levels) > length(old_levels) && !is.unsorted(codes)) {
      recoded <- structure(codes[stored], levels = levels, class = class(stored))
      checkpoint$tail$variables[[name]] <- recoded
    }
  }
  checkpoint
}

# Returns `blueprint` with the codings that the model `frame` of a continuation adds.
learn_continued_codings <- function(
  joined,
  blueprint,
  frame,
  is_missing,
  first_rows,
  keep_unused_levels
) {
  checkpoint <- joined$checkpoint
  # The seasons of an unsettled series may change. It still has all its rows, so its level
  # encodings are learned again.
  initial <- blueprint
  if (!all(joined$has_fixed_levels)) {
    level_encodings <- lapply(blueprint$level_encodings, `*`, joined$has_fixed_levels)
    initial <- new_blueprint(level_encodings = level_encodings, from = blueprint)
  }
  baseline_row_counts <- if (joined$sets_baselines) {
    count_baseline_rows(first_rows, checkpoint$settings)
  } else {
    integer(length(joined$ids))
  }
  learned <- learn_codings(
    initial,
    frame,
    joined$timeline,
    baseline_row_counts,
    keep_unused_levels,
    is_missing
  )
  if (has_same_columns(learned, blueprint)) {
    return(blueprint)
  }
  is_absent <- !seq_along(checkpoint$series$tail) %in% joined$ids
  set_coding_columns(learned, vctrs::vec_slice(checkpoint$series$level_encodings, is_absent))
}

has_same_columns <- function(blueprint, other) {
  identical(blueprint$level_encodings, other$level_encodings) &&
    identical(blueprint$codings, other$codings)
}
