# The series of a pooled checkpoint count their time points on `time$shared_index`, which new rows
# extend.

# Returns `checkpoint` on a shared index that has the times of the `new` rows.
add_shared_times <- function(checkpoint, new, freeze_calendars) {
  UseMethod("add_shared_times", get_checkpoint_type(checkpoint))
}

#' @export
add_shared_times.rollfit_checkpoint <- function(checkpoint, new, freeze_calendars) {
  checkpoint
}

# Time points that are in a state must keep their positions. Only `update()` can move those.
#' @export
add_shared_times.rollfit_pooled_checkpoint <- function(checkpoint, new, freeze_calendars) {
  shared_index <- find_joint_shared_index(checkpoint, new, freeze_calendars)
  if (identical(shared_index, checkpoint$time$shared_index)) {
    return(checkpoint)
  }
  trained_points <- seq_len(max(checkpoint$series$trained_counts * has_state(checkpoint$series)))
  positions <- match_checkpoint_times(shared_index, checkpoint)[trained_points]
  if (!identical(positions, trained_points)) {
    abort_unpoolable_times("Some are new to it, and come before rows that it has not kept.")
  }
  set_shared_index(checkpoint, shared_index)
}

# Returns `new` with an entry for every series that trains the same fit as its series do.
add_pooled_series <- function(checkpoint, new) {
  UseMethod("add_pooled_series", get_checkpoint_type(checkpoint))
}

#' @export
add_pooled_series.rollfit_checkpoint <- function(checkpoint, new) {
  new
}

#' @export
add_pooled_series.rollfit_pooled_checkpoint <- function(checkpoint, new) {
  add_absent_series(checkpoint, new)
}

#' @export
count_points_before_series.rollfit_pooled_checkpoint <- function(checkpoint) {
  first_times <- vctrs::vec_slice(
    checkpoint$head$index,
    compute_offsets(checkpoint$series$head) + 1L
  )
  match_shared_index(as_index_numbers(first_times), checkpoint$time$shared_index) - 1
}

# A new series starts at its position on the shared index, with the fields that all series share.
#' @export
align_previous_series.rollfit_pooled_timeline <- function(timeline, series, checkpoint) {
  is_new <- series$tail == 0
  for (field in c("point_counts", "offset", "trained_counts")) {
    series[[field]][is_new] <- timeline$offset[is_new]
  }
  shared_fields <- c("knots", "bases", "level_encodings", "calendar", "settled")
  template <- vctrs::vec_slice(checkpoint$series, 1L)
  series <- copy_series_fields(series, is_new, template, shared_fields)
  series$tail <- as.integer(series$point_counts - series$offset)
  restore_level_names(series, checkpoint$series)
}

#' @export
is_idle_series.rollfit_pooled_timeline <- function(timeline, new_row_counts) {
  all(new_row_counts == 0)
}

# Returns the shared index of the times of `checkpoint` and of the `new` rows. An unsettled calendar
# is inferred again from all rows, unless `freeze_calendars`.
find_joint_shared_index <- function(checkpoint, new, freeze_calendars = FALSE) {
  shared_index <- checkpoint$time$shared_index
  if (
    any(checkpoint$series$settled) ||
      freeze_calendars && shared_index$rows > 1 ||
      sum(new$row_counts) == 0
  ) {
    return(extend_shared_index(shared_index, new$rows$index))
  }
  keys <- vctrs::vec_rbind(
    vctrs::vec_rep_each(checkpoint$series$keys, checkpoint$series$tail),
    vctrs::vec_rep_each(new$keys, new$row_counts)
  )
  index <- append_column(checkpoint$tail$index, new$rows$index)
  input <- new_input(
    as.list(keys),
    length(index),
    shared_index$kind,
    names(keys),
    index,
    shared_index$index_name
  )
  timeline <- order_rows(c(input, checkpoint$time["grid_options"]))
  times <- sort(unique(timeline$time))
  declared <- refine_step(shared_index$declared, times, length(times), index)
  find_shared_index(new_timeline(declared = declared, from = timeline))
}

# Returns `checkpoint` with its series counted on `shared_index`. Their states are unchanged.
set_shared_index <- function(checkpoint, shared_index) {
  positions <- as.double(match_checkpoint_times(shared_index, checkpoint))
  series <- checkpoint$series
  tail_points <- sequence(series$point_counts - series$offset, series$offset + 1)
  if (anyNA(positions[tail_points]) && any(series$settled)) {
    abort_unpoolable_times("They do not fit the calendar that was inferred from its first times.")
  }
  if (any(series$settled)) {
    has_trained_tail <- series$trained_counts > series$offset
    trained_counts <- positions[pmax(series$trained_counts, 1)]
    series$offset <- positions[series$offset + 1] - 1
    series$trained_counts <- ifelse(has_trained_tail, trained_counts, series$offset)
    series$point_counts <- positions[series$point_counts]
  } else {
    # The step may have changed, and each series still has all its rows.
    row_positions <- match_shared_index(as_index_numbers(checkpoint$tail$index), shared_index)
    series$offset <- row_positions[compute_offsets(series$tail) + 1L] - 1
    series$trained_counts <- series$offset
    series$point_counts <- as.double(row_positions[cumsum(series$tail)])
  }
  series$anchor <- positions[pmax(series$anchor, 1)]
  series$calendar <- vctrs::vec_rep(shared_index$calendar, nrow(series))
  knots <- count_points_to_knots(checkpoint$blueprint, shared_index)
  series$knots <- vctrs::vec_rep(knots, nrow(series))
  checkpoint$series <- series
  checkpoint$time[c("shared_index", "declared")] <- list(shared_index, shared_index$declared)
  checkpoint
}

# Returns the position on `shared_index` of each time point of `checkpoint`.
match_checkpoint_times <- function(shared_index, checkpoint) {
  match_shared_index(checkpoint$time$shared_index$time, shared_index)
}

# Returns the last time point at which any of the pooled `series` has a row.
get_latest_point <- function(series) {
  as.integer(max(series$point_counts[series$tail > 0]))
}

has_state <- function(series) {
  ncol(series$states) > 0 & series$trained_counts > series$offset
}

abort_unpoolable_times <- function(cause) {
  message <- c("The pooled model can't take these times.", x = "{cause}", i = shared_index_advice)
  abort_rollfit(message, "index")
}

shared_index_advice <- "Fit afresh with `gaps = \"missing\"`, or with every time in some series."
