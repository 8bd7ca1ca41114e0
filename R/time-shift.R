# Arithmetic on times with durations, for windows, horizons and origins that are given as durations.

# Adds `sign * duration` to `time`, which is on the scale of `as.double(index)`.
shift_time <- function(time, duration, sign, index, arg, calendar = NULL) {
  apply_shift(time, new_shift(time, duration, sign, index, arg, calendar))
}

# The argument of `apply_shift()`: `months` and `days` on the local clock, then `elapsed` units of
# the index. `day` is the number of those units in a day. `time_range` is that of `time`.
new_shift <- function(time, duration, sign, index, arg, calendar, time_range = range(time)) {
  if (!has_dates(index)) {
    elapsed <- sign * convert_duration(duration, require_index_unit(index, calendar, duration, arg))
    return(c(list(months = 0, days = 0, elapsed = elapsed, day = 1), utc_clock))
  }
  check_months(duration, time_range, index, arg)
  unit <- get_index_unit(index)$seconds
  shift <- list(
    months = sign * duration$months,
    days = sign * duration$days,
    elapsed = sign * duration$seconds / unit,
    day = seconds_in[["day"]] / unit,
    keeps_month_end = arg %in% c("h", "step")
  )
  shift_seconds <- get_average_seconds(shift)
  is_local <- inherits(index, "POSIXct") && shift_seconds != 0
  c(
    shift,
    if (is_local) {
      find_zone_changes(time, get_time_zone(index), shift_seconds, time_range)
    } else {
      utc_clock
    }
  )
}

check_months <- function(duration, time_range, index, arg) {
  if (duration$months != trunc(duration$months)) {
    abort_argument(duration$label, arg, "a whole number of months, or a number of days")
  }
  if (duration$months == 0) {
    return(invisible())
  }
  max_months <- max(abs(time_range)) * get_index_unit(index)$seconds / seconds_in[["month"]]
  if (max_months + duration$months > 12 * max_years) {
    abort_rollfit(
      c(
        "{.arg {arg}} and the index reach over {format_number(max_years)} years from today.",
        i = "Check for a stray date, or give a number of days."
      ),
      "limit"
    )
  }
}

max_years <- 50000

# The times of a timeline's points as a `duration` measures them. Whole months count monthly dates
# by their month, whichever day of it they fall on.
get_duration_times <- function(
  timeline,
  duration,
  times = get_point_times(timeline),
  point_counts = timeline$point_counts
) {
  monthly <- which(is_measured_by_month(timeline, duration))
  if (length(monthly) > 0) {
    rows <- get_series_rows(point_counts, monthly)
    days <- get_local_days(times[rows], timeline$index)
    distinct <- unique(days)
    # Noon on the 15th is in that month in any time zone.
    middle <- days - as.POSIXlt(.Date(distinct))$mday[match(days, distinct)] + 15
    if (inherits(timeline$index, "POSIXct")) {
      middle <- 86400 * (middle + 0.5)
      middle <- middle - get_utc_offset(middle, get_time_zone(timeline$index))
    }
    times[rows] <- middle
  }
  times
}

is_measured_by_month <- function(timeline, duration) {
  is_monthly_calendar(timeline$calendar) &
    timeline$calendar$even &
    duration$days + duration$seconds == 0
}

# For each time point, the first of its series that is in its `window`, counted from zero.
compute_window_starts <- function(timeline, window) {
  require_index_unit(timeline$index, timeline$calendar, window, "window")
  times <- get_duration_times(timeline, window)
  time_range <- get_time_range(timeline)
  shift <- new_shift(times, window, -1, timeline$index, "window", timeline$calendar, time_range)
  # A time that rounding has put just inside the window is on its edge, and so outside.
  shift$elapsed <- shift$elapsed + get_time_tolerance(timeline)
  find_window_starts(times, shift, timeline$point_counts)
}

# Origins that are a duration apart. A series' grid is the times `from`, `from + step` and so on,
# each counted from the first so that month ends do not drift. If the grid `is_open`, a time point
# that falls on one of those times comes after it.

# Whether each time point is the last at or before some time of its series' grid. Iterating over
# time points rather than grid times bounds the cost of a very short step.
is_step_origin <- function(timeline, step, from, is_open) {
  width <- convert_duration(
    step,
    require_index_unit(timeline$index, timeline$calendar, step, "step")
  )
  point_counts <- timeline$point_counts
  tolerance <- get_time_tolerance(timeline)
  times <- get_duration_times(timeline, step) +
    rep.int(ifelse(is_open, tolerance, -tolerance), point_counts)
  following <- find_next_step_times(times, rep.int(from, point_counts), step, width, timeline)
  ends <- c(times[-1], NA)
  last <- cumsum(point_counts)
  # An open grid's time may be that of the next time point, which need not have come.
  ends[last] <- times[last] + 2 * tolerance + (1 + is_open) * get_end_tolerance(timeline)
  following < ends
}

# The first time of the grid that is not before each of `times`.
find_next_step_times <- function(times, from, step, width, timeline) {
  runs <- vctrs::vec_unrep(vctrs::data_frame(
    from = from,
    count = pmax(floor((times - from) / width), 0)
  ))
  # Months and days differ from their average length, but never add up to a whole step's difference.
  candidates <- vctrs::data_frame(
    from = rep(runs$key$from, 3),
    count = c(outer(runs$key$count, 0:2, `+`))
  )
  distinct <- vctrs::vec_unique(candidates[!is.na(candidates$from), ])
  grid <- advance_by_steps(distinct$from, distinct$count, step, width, timeline)
  grid <- matrix(grid[vctrs::vec_match(candidates, distinct)], ncol = 3)
  run <- rep.int(seq_along(runs$times), runs$times)
  grid[cbind(run, 1L + (grid[run, 1] < times) + (grid[run, 2] < times))]
}

# Returns `from + count * step`. `width` is the average length of `step` in units of the index.
advance_by_steps <- function(from, count, step, width, timeline) {
  later <- from + count * width
  if (length(from) == 0) {
    return(later)
  }
  shift <- new_shift(c(from, later), step, 1, timeline$index, "step", timeline$calendar)
  if (shift$months == 0 && length(shift$changes) == 0) {
    return(later)
  }
  parts <- c("months", "days", "elapsed")
  groups <- vctrs::vec_group_loc(count)
  for (i in groups$loc[groups$key > 0]) {
    multiple <- replace(shift, parts, lapply(shift[parts], `*`, count[[i[[1]]]]))
    later[i] <- apply_shift(from[i], multiple)
  }
  later
}

# On a calendar that fills gaps, the last time point also covers the next half step.
get_end_tolerance <- function(timeline) {
  calendar <- timeline$calendar
  ifelse(calendar$fills & !is.na(calendar$step), calendar$step / 2, 0)
}
