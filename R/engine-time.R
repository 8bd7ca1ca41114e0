# Wrappers for the Rust routines that operate on times. Each series has `row_counts` elements of
# `times` and one row of `calendar`. `scale` is from `new_time_scale()`.

# Returns the calendar columns inferred from each series' times. The calendar `step_calendar`, if
# any, supplies the steps.
infer_grids <- function(times, row_counts, scale, step_calendar = NULL) {
  values <- call_rust(
    wrap__rust_infer_grids,
    times,
    row_counts,
    scale,
    if (!is.null(step_calendar)) as_grids(step_calendar)
  )
  fields <- matrix(values[seq_len(8 * length(row_counts))], 8)
  day_slots <- vector("list", length(row_counts))
  has_slots <- fields[4, ] > 0
  if (any(has_slots)) {
    day_slots[has_slots] <- vctrs::vec_chop(
      as.integer(values[-seq_along(fields)]),
      sizes = fields[4, has_slots]
    )
  }
  list(
    step = fields[1, ],
    months = fields[2, ],
    weekdays = fields[3, ],
    day_slots = day_slots,
    local = fields[5, ] == 1,
    even = fields[6, ] == 1,
    regular = fields[7, ] == 1,
    is_final = fields[8, ] == 1
  )
}

# The number of steps from 1970 to each time: on the local clock if `local` or the calendar says so.
compute_grid_positions <- function(times, row_counts, scale, calendar, local = FALSE) {
  call_rust(wrap__rust_compute_grid_positions, times, row_counts, scale, as_grids(calendar), local)
}

# Returns each series' `absent_count` of grid times with no row, and the gaps to fill: the index of
# the time that each comes `after`, and its `length` in steps.
find_gaps <- function(times, row_counts, scale, calendar) {
  values <- call_rust(wrap__rust_find_gaps, times, row_counts, scale, as_grids(calendar))
  gaps <- matrix(values[-seq_along(row_counts)], 2)
  list(
    absent_count = values[seq_along(row_counts)],
    after = as.integer(gaps[1, ]),
    length = gaps[2, ]
  )
}

# Returns the next `counts` grid times after each of `times`, which each have a row of `calendar`.
advance_times <- function(times, counts, scale, calendar) {
  call_rust(wrap__rust_compute_next_times, times, as.integer(counts), scale, as_grids(calendar))
}

as_grids <- function(calendar) {
  columns <- unclass(calendar)
  numbers <- lapply(
    columns[c("step", "months", "weekdays", "local", "aligned", "fills")],
    as.double
  )
  c(numbers, columns["day_slots"])
}

# Returns the minimum and maximum difference between consecutive times within a series.
compute_step_range <- function(time, row_counts) {
  call_rust(wrap__rust_compute_step_range, time, row_counts)
}

# Converts days since 1970-01-01 to months since January 1970.
count_months_since_1970 <- function(days) {
  call_rust(wrap__rust_compute_months, if (is.double(days)) days else as.double(unclass(days)))
}

# `shift` is from `new_shift()`.
apply_shift <- function(time, shift) {
  call_rust(wrap__rust_shift_times, time, shift)
}

# Returns, for each time point, the 0-based index of the first time point of its series that is
# later than its shifted time.
find_window_starts <- function(time, shift, point_counts) {
  call_rust(wrap__rust_find_window_starts, time, shift, point_counts, new_engine_control())
}

# Returns, for each of `targets`, the latest of `predictor_forecasts` that was issued by its origin
# (`values`), and the index of a `contradiction` or NA.
join_as_of <- function(predictor_forecasts, targets) {
  call_rust(wrap__rust_join_as_of, predictor_forecasts, targets)
}
