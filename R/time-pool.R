# Pooled series share the union of their time points. That `shared_index` is a timeline of one
# series. Each pooled series covers a contiguous range of it, which starts after the series'
# `offset`.
#
# If the series have dates and a regular step, the shared index has one time point for each calendar
# period, stamped with the earliest time that any series has in that period.

build_model_timeline <- function(input, distinct) {
  input$split <- NULL
  timeline <- get_cached(
    # data.table can reorder the same columns in place.
    list(if (input$is_mutable) duplicate(input) else input, distinct),
    if (input$pool) pool_series(order_rows(input, distinct)) else build_timeline(input, distinct)
  )
  check_timeline(timeline, input)
}

# Returns the timeline of a call's data, after checking its row order or reporting its gaps.
check_timeline <- function(timeline, input) {
  if (is.null(input$index)) {
    check_oldest_first(input, timeline)
  } else {
    report_absent_times(timeline)
  }
  timeline
}

# Aligns the series of a sorted timeline on `shared_index`.
pool_series <- function(timeline, shared_index = find_shared_index(timeline)) {
  if (is.null(timeline$index)) {
    abort_rollfit(
      c("{.arg pool} aligns the series in time.", i = "Name the column of times in {.arg index}."),
      "index"
    )
  }
  check_distinct_times(timeline, "`pool`")
  calendar <- vctrs::vec_rep(shared_index$calendar, length(timeline$row_counts))
  timeline <- new_timeline(calendar = calendar, from = timeline)
  if (shared_index$calendar$aligned) {
    check_one_row_per_period(timeline)
    # A gap's date falls on the same day of its period as the dates of its series.
    timeline <- fill_gaps(timeline)
  } else {
    calendar$fills <- FALSE
    counted <- fill_gaps(new_timeline(calendar = calendar, fills_zeros = FALSE, from = timeline))
    timeline <- new_timeline(absent_count = counted$absent_count, from = timeline)
  }
  match_rows <- function(rows) match_shared_index(timeline$time[rows], shared_index)
  offset <- match_rows(compute_offsets(timeline$row_counts) + 1L) - 1L
  ends <- if (timeline$fills_zeros) shared_index$rows else match_rows(cumsum(timeline$row_counts))
  row_counts <- ends - offset
  if (any(row_counts != timeline$row_counts)) {
    check_gap_limit(sum(as.double(row_counts)), timeline)
    rows <- match_rows(TRUE) + rep.int(compute_offsets(row_counts) - offset, timeline$row_counts)
    order <- replace(
      rep.int(NA_integer_, sum(row_counts)),
      rows,
      timeline$order %||% seq_along(rows)
    )
    index <- vctrs::vec_slice(shared_index$index, sequence(row_counts, from = offset + 1L))
    if (shared_index$calendar$aligned) {
      index <- vctrs::vec_assign(index, rows, timeline$index)
    }
    timeline <- new_timeline(
      order = order,
      gaps = which(is.na(order)),
      rows = sum(row_counts),
      row_counts = row_counts,
      point_counts = row_counts,
      index = index,
      time = as_index_numbers(index),
      from = timeline
    )
  }
  new_timeline(shared_index = shared_index, offset = offset, from = timeline)
}

check_one_row_per_period <- function(timeline) {
  calendar <- vctrs::vec_slice(timeline$calendar, 1L)
  longest_step <- if (is_monthly_calendar(calendar)) {
    31 * calendar$months * seconds_in[["day"]]
  } else {
    calendar$seconds
  }
  if (timeline$spacing[[1]] * get_index_unit(timeline$index)$seconds >= longest_step) {
    return(invisible())
  }
  periods <- compute_period_numbers(timeline$time, timeline$index, calendar)
  if (compute_step_range(periods, timeline$row_counts)[[1]] == 0) {
    series <- get_row_series(timeline)
    row <- which(diff(periods) == 0 & diff(series) == 0)[[1]]
    times <- format_times(timeline$index[row + 0:1], timeline)
    abort_rollfit(
      c(
        "{.arg pool} aligns the series on steps of {format_step(calendar)}.",
        x = "Two times{describe_series(timeline, series[[row]])} are in one step: {times}.",
        i = "Correct those times, or give a shorter {.arg time_step}."
      ),
      "index"
    )
  }
}

# The number of the period of one `calendar` that contains each of `times`.
compute_period_numbers <- function(times, index, calendar) {
  floor(compute_grid_positions(times, length(times), new_time_scale(index, times), calendar))
}

# The time point of `shared_index` at each of `times`.
match_shared_index <- function(times, shared_index) {
  if (!shared_index$calendar$aligned) {
    return(match(times, shared_index$time))
  }
  get_periods <- function(times) {
    compute_period_numbers(times, shared_index$index, shared_index$calendar)
  }
  match(get_periods(times), get_periods(shared_index$time))
}

find_shared_index <- function(timeline) {
  # Most times are among those of the longest series, which saves hashing every row.
  longest <- get_series_rows(timeline$row_counts, which.max(timeline$row_counts))
  matches <- vctrs::vec_match(timeline$time, timeline$time[longest])
  rows <- c(longest, if (anyNA(matches)) which(is.na(matches)))
  new_shared_index(vctrs::vec_slice(timeline$index, rows), timeline, find_shared_step(timeline))
}

# The shared step is inferred from the times up to which some series first has this many rows.
shared_step_sample_size <- 12L

# The calendar of the shortest step among the series, or NULL if they can't be aligned on one.
find_shared_step <- function(timeline) {
  if (!has_dates(timeline$index)) {
    return(NULL)
  }
  row_counts <- timeline$row_counts
  starts <- compute_offsets(row_counts)
  cutoff <- min(
    timeline$time[(starts + shared_step_sample_size)[row_counts >= shared_step_sample_size]],
    Inf
  )
  rows <- sequence(pmin(row_counts, shared_step_sample_size), from = starts + 1L)
  rows <- rows[timeline$time[rows] <= cutoff]
  counts <- tabulate(findInterval(rows - 1L, starts), length(row_counts))
  is_long <- 2 * counts > max(counts)
  rows <- rows[rep.int(is_long, counts)]
  calendar <- find_calendars(new_timeline(
    row_counts = counts[is_long],
    point_counts = counts[is_long],
    rows = length(rows),
    order = NULL,
    offset = 0,
    index = vctrs::vec_slice(timeline$index, rows),
    time = timeline$time[rows],
    from = timeline
  ))
  shortest <- vctrs::vec_slice(calendar, order(get_step_seconds(calendar), !calendar$regular)[[1]])
  # Dates can always be aligned on their day.
  is_aligned <- shortest$regular || shortest$seconds == seconds_in[["day"]]
  if (is_aligned && get_step_seconds(shortest) > 0) replace(shortest, "aligned", TRUE)
}

# The shared index of the times in `index`, with the settings of the timeline `prototype`. An
# aligned `calendar` supplies its step. If `is_settled`, `calendar` is used without inference.
new_shared_index <- function(index, prototype, calendar = NULL, is_settled = FALSE) {
  time <- as_index_numbers(index)
  rows <- order(time)
  is_aligned <- isTRUE(calendar$aligned)
  rows <- rows[
    !duplicated(if (is_aligned) compute_period_numbers(time[rows], index, calendar) else time[rows])
  ]
  shared_index <- new_single_series_timeline(
    length(rows),
    kind = prototype$kind,
    declared = prototype$declared,
    grid_options = prototype$grid_options,
    index_name = prototype$index_name,
    index = vctrs::vec_slice(index, rows),
    time = time[rows],
    spacing = compute_step_range(time[rows], length(rows))
  )
  if (!is_settled) {
    # Irregular daily series may have a regular union.
    is_given <- is_aligned && !(inherits(index, "Date") && !calendar$regular)
    calendar <- if (is_given) {
      find_calendars(shared_index, calendar)
    } else {
      find_calendars(shared_index)
    }
    calendar$aligned <- is_given
  }
  fill_gaps(new_timeline(calendar = calendar, from = shared_index))
}

# The times of `shared_index` at which some series has a row.
get_observed_times <- function(shared_index) {
  vctrs::vec_slice(shared_index$index, setdiff(seq_len(shared_index$rows), shared_index$gaps))
}

# Adds the times in `index` to `shared_index`, on a settled `calendar`.
extend_shared_index <- function(shared_index, index, calendar = shared_index$calendar) {
  known <- get_observed_times(shared_index)
  if (
    all(as_index_numbers(index) %in% as_index_numbers(known)) &&
      identical(calendar, shared_index$calendar)
  ) {
    return(shared_index)
  }
  extended <- new_shared_index(
    append_column(known, index),
    shared_index,
    calendar,
    is_settled = TRUE
  )
  if (identical(extended, shared_index)) shared_index else extended
}
