# Conversions between a timeline's series, time points and rows, and the rows of the data.

# The number of rows before each series.
compute_offsets <- function(row_counts) {
  cumsum(row_counts) - row_counts
}

get_row_series <- function(timeline) {
  rep.int(seq_along(timeline$row_counts), timeline$row_counts)
}

# The numbers of the rows of series `ids`, where the series have `row_counts` rows.
get_series_rows <- function(row_counts, ids) {
  sequence(row_counts[ids], from = compute_offsets(row_counts)[ids] + 1L)
}

# Each row's time point, counted from the start of its series.
get_row_positions <- function(timeline) {
  positions <- sequence(timeline$point_counts) +
    repeat_by_series(timeline$offset, timeline$point_counts)
  repeat_points_as_rows(positions, timeline)
}

# As `rep.int(x, times)`, but returns a scalar if all series have the same value.
repeat_by_series <- function(x, times) {
  if (length(x) == 1 || vctrs::vec_unique_count(x) == 1) x[[1]] else rep.int(x, times)
}

# The earliest and latest times, without a pass over all of them.
get_time_range <- function(timeline) {
  range(timeline$time[c(compute_offsets(timeline$row_counts) + 1L, cumsum(timeline$row_counts))])
}

to_timeline_order <- function(x, timeline) {
  if (is.null(timeline$order)) x else vctrs::vec_slice(x, timeline$order)
}

to_data_order <- function(x, timeline) {
  order <- timeline$order
  if (is.null(order)) x else vctrs::vec_slice(x, invert_order(order, timeline$data_rows))
}

# The row numbers in the user's data of the timeline's `rows`.
get_data_row_numbers <- function(rows, timeline) {
  if (is.null(timeline$order)) rows else sort(timeline$order[rows])
}

# For each row, the one `k` before it in its series, or NA. `k` may differ by series.
find_lagged_rows <- function(k, row_counts) {
  k <- as.integer(pmin(k, row_counts))
  rows <- seq_len(sum(row_counts)) - repeat_by_series(k, row_counts)
  rows[sequence(k, from = compute_offsets(row_counts) + 1L)] <- NA
  rows
}

# The number of time points of each series up to its `time`.
count_points_through <- function(
  time,
  timeline,
  precedes = `<=`,
  times = get_point_times(timeline)
) {
  counts <- timeline$point_counts
  diff(c(0L, cumsum(precedes(times, repeat_by_series(time, counts)))[cumsum(counts)]))
}

count_gap_rows <- function(timeline) {
  tabulate(
    findInterval(timeline$gaps - 1L, compute_offsets(timeline$row_counts)),
    length(timeline$row_counts)
  )
}

# Whether each of `rows` is observed: it is one of the data's, or a gap that is read as zero.
is_data_row <- function(timeline, rows = seq_len(timeline$rows)) {
  is_given <- !is.na(timeline$order[rows] %||% rows)
  if (isTRUE(timeline$fills_zeros)) is_given | rows %in% timeline$gaps else is_given
}

# Modes -------------------------------------------------------------------------------------------

# `timeline` may also be a checkpoint's `time`.
is_pooled <- function(timeline) {
  !is.null(.subset2(timeline, "shared_index"))
}

has_tied_times <- function(timeline) {
  inherits(timeline, "rollfit_tied_timeline")
}

# Expands `x` from one value for each time point to one for each row.
repeat_points_as_rows <- function(x, timeline) {
  UseMethod("repeat_points_as_rows", timeline)
}

#' @export
repeat_points_as_rows.rollfit_timeline <- function(x, timeline) {
  x
}

#' @export
repeat_points_as_rows.rollfit_tied_timeline <- function(x, timeline) {
  vctrs::vec_rep_each(x, diff(timeline$point_rows))
}

# The number of rows in the first `points` time points, both counted across series.
count_rows_through <- function(points, timeline) {
  UseMethod("count_rows_through", timeline)
}

#' @export
count_rows_through.rollfit_timeline <- function(points, timeline) {
  points
}

#' @export
count_rows_through.rollfit_tied_timeline <- function(points, timeline) {
  timeline$point_rows[points + 1L]
}

# The time point of each of `rows`, or NULL if every row is a time point.
get_row_points <- function(rows, timeline) {
  UseMethod("get_row_points", timeline)
}

#' @export
get_row_points.rollfit_timeline <- function(rows, timeline) {
  NULL
}

#' @export
get_row_points.rollfit_tied_timeline <- function(rows, timeline) {
  findInterval(rows - 1L, timeline$point_rows)
}

# The time of each time point.
get_point_times <- function(timeline) {
  UseMethod("get_point_times")
}

#' @export
get_point_times.rollfit_timeline <- function(timeline) {
  timeline$time
}

#' @export
get_point_times.rollfit_tied_timeline <- function(timeline) {
  # The leading zero of `point_rows` selects nothing.
  timeline$time[timeline$point_rows]
}

# The time of each row. Pooled series may stamp a period differently, so they use the shared index.
get_shared_times <- function(timeline) {
  UseMethod("get_shared_times")
}

#' @export
get_shared_times.rollfit_timeline <- function(timeline) {
  timeline$time
}

#' @export
get_shared_times.rollfit_pooled_timeline <- function(timeline) {
  timeline$shared_index$time[get_row_positions(timeline)]
}

# The index at `rows`. Without an index, their row numbers within their `series`.
get_row_labels <- function(rows, series, timeline) {
  if (is.null(timeline[["index"]])) {
    offsets <- compute_offsets(timeline$row_counts) - timeline$offset
    if (max(timeline$offset + timeline$row_counts) <= .Machine$integer.max) {
      offsets <- as.integer(offsets)
    }
    rows - if (length(offsets) == 1) offsets else offsets[series]
  } else {
    encode_dates(vctrs::vec_slice(timeline[["index"]], rows), timeline$grid_options)
  }
}

# Formats the fractional times of a `ts` as "1960 Mar", "1960 Q1" or "1960(3)".
format_times <- function(times, timeline) {
  frequency <- timeline$frequency %||% 1
  if (inherits(times, "Date")) {
    times <- encode_dates(times, timeline$grid_options)
  }
  if (frequency == 1 || frequency != round(frequency)) {
    return(if (is.object(times)) format(times) else trimws(format_number(times)))
  }
  periods <- round(times * frequency)
  period <- periods %% frequency + 1
  paste0(
    periods %/% frequency,
    switch(
      as.character(frequency),
      "12" = paste0(" ", month.abb[period]),
      "4" = paste0(" Q", period),
      paste0("(", period, ")")
    )
  )
}

# Such as "NSW / Food", as fable labels series. NULL without keys.
get_series_labels <- function(timeline) {
  if (length(timeline$keys) > 0) make.unique(join_labels(timeline$keys, " / "))
}

# Such as " in the series state = NSW", or "" without keys.
describe_series <- function(timeline, series) {
  if (length(timeline$keys) == 0) {
    ""
  } else {
    paste(" in the series", format_series_keys(timeline$keys, series))
  }
}
