# A timeline describes rows sorted by series and time. A *time point* is one time of one series: one
# row, or several rows that tie.
timeline_defaults <- list(
  # "frame", "tsibble" or "ts"; the step that regular data declare; and the frequency of a ts.
  kind = "frame",
  declared = NULL,
  frequency = NULL,
  # Whether the kind of data rules out tied times, in rows still to come too.
  distinct = FALSE,
  # For each series: its keys, rows, time points, and the time points that precede its first row.
  keys = NULL,
  row_counts = NULL,
  point_counts = NULL,
  offset = 0,
  # The row count, and the data's row number for each row: NA in a gap, NULL if already sorted.
  rows = 0L,
  order = NULL,
  data_rows = 0L,
  # With tied times, the row offset of each time point, followed by `rows`.
  point_rows = NULL,
  # The arguments `gaps` and `time_step`, any `date_code`, and whether the response is 0 in gaps.
  grid_options = NULL,
  fills_zeros = FALSE,
  # The rows inserted for gaps, and the number of open times that the data lack.
  gaps = NULL,
  absent_count = 0,
  # The index at each row, the same as doubles, the range of its steps, and each series' calendar.
  index_name = NULL,
  index = NULL,
  time = NULL,
  spacing = NULL,
  calendar = NULL,
  # Whether these rows continue a checkpoint, and each series' time points up to each `trend()`
  # knot.
  continues = FALSE,
  knots = NULL,
  # The running totals of the rows before: see `compute_running_window()`.
  totals = NULL,
  # The time points that pooled series share: see `pool_series()`.
  shared_index = NULL
)

new_timeline <- function(..., from = timeline_defaults) {
  new_record(
    "rollfit_timeline",
    list(...),
    from,
    get_subclasses = get_timeline_subclasses,
    function(x) {
      series_count <- length(x$row_counts)
      has_all_rows <- function(field) is.null(field) || all(length(field) == x$rows)
      list(
        row_counts = is_count_vector(x$row_counts),
        rows = length(x$rows) == 1 && sum(x$row_counts) == x$rows,
        point_counts = is_count_vector(x$point_counts, series_count) &&
          all(x$point_counts <= x$row_counts),
        offset = length(x$offset) %in% c(1, series_count),
        order = has_all_rows(x$order),
        time = has_all_rows(x$time),
        index = is.null(x$time) == is.null(x$index),
        point_counts = if (is.null(x$point_rows)) x$point_counts == x$row_counts,
        point_rows = is.null(x$point_rows) || length(x$point_rows) == sum(x$point_counts) + 1
      )
    }
  )
}

# A pooled timeline's series share one index. A tied timeline has several rows at some time point.
get_timeline_subclasses <- function(x) {
  c(
    if (!is.null(x$shared_index)) "rollfit_pooled_timeline",
    if (!is.null(x$point_rows)) "rollfit_tied_timeline"
  )
}

# One series with no keys, and by default no index.
new_single_series_timeline <- function(rows, ...) {
  rows <- as.integer(rows)
  keys <- vctrs::new_data_frame(n = 1L)
  fields <- list(keys = keys, row_counts = rows, point_counts = rows, data_rows = rows)
  new_timeline(rows = rows, ..., from = replace(timeline_defaults, names(fields), fields))
}

# Whether the class of the data declares that their time is regular, as a ts and most tsibbles do.
is_declared_regular <- function(timeline) {
  timeline$kind == "ts" || !is.null(timeline$declared)
}

# The timeline of `rows` of one series, which are numbered from its row offset `before`. The
# result's `order` has their row numbers in `timeline`.
slice_timeline <- function(
  timeline,
  series,
  rows = seq_len(timeline$row_counts[[series]]),
  before = compute_offsets(timeline$row_counts)[[series]]
) {
  fields <- unclass(timeline)
  source <- before + rows
  time <- fields$time[source]
  starts <- if (!is.null(fields$point_rows)) which(!duplicated(time)) - 1L
  skipped <- if (is.null(starts)) {
    source[1] - before
  } else {
    get_row_points(source[1], timeline) - compute_offsets(fields$point_counts)[[series]]
  }
  new_timeline(
    keys = NULL,
    gaps = NULL,
    order = source,
    rows = length(rows),
    row_counts = length(rows),
    point_counts = length(starts %||% rows),
    point_rows = if (!is.null(starts)) c(starts, length(rows)),
    offset = fields$offset[[min(series, length(fields$offset))]] + skipped - 1L,
    index = slice_nullable(fields$index, source),
    time = time,
    calendar = slice_nullable(fields$calendar, series),
    knots = slice_nullable(fields$knots, series),
    totals = slice_nullable(fields$totals, series),
    from = timeline
  )
}

# The same rows in the same order, each a separate time point.
ungroup_ties <- function(timeline) {
  new_timeline(order = NULL, point_rows = NULL, point_counts = timeline$row_counts, from = timeline)
}
