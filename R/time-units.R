# The units of an index, durations in those units, and time zones.

seconds_in <- c(
  year = 31557600,
  month = 2629800,
  week = 604800,
  day = 86400,
  hour = 3600,
  minute = 60,
  second = 1
)

# What one unit of `as.double(index)` is, in `months` or in `seconds`. NULL if it has no unit.
get_index_unit <- function(index) {
  months <- c(yearmonth = 1, yearquarter = 3, yearmon = 12, yearqtr = 12)
  seconds <- c(yearweek = 604800, Date = 86400, POSIXct = 1, Period = 1, Duration = 1)
  if (inherits(index, "difftime")) {
    return(list(seconds = as.double(as.difftime(1, units = units(index)), units = "secs")))
  }
  for (class in class(index)) {
    if (class %in% names(months)) {
      return(list(months = months[[class]]))
    }
    if (class %in% names(seconds)) {
      return(list(seconds = seconds[[class]]))
    }
  }
  NULL
}

# Whether an index has days of the month, so that its months differ in length.
has_dates <- function(index) {
  inherits(index, c("Date", "POSIXct"))
}

is_period_index <- function(index) {
  inherits(index, c("yearweek", "yearmonth", "yearquarter", "yearmon", "yearqtr"))
}

# How Rust reads values of `index`. The local clock holds near `times`, and from the first of them
# until `span_seconds` after the last.
new_time_scale <- function(index, times = NULL, span_seconds = 0) {
  clock <- utc_clock
  if (inherits(index, "POSIXct") && length(times) > 0) {
    between <- if (span_seconds > 0) seq(min(times), max(times) + span_seconds, length.out = 2000)
    clock <- find_zone_changes(c(times, between), get_time_zone(index))
  }
  c(list(unit_seconds = get_index_unit(index)$seconds %||% 0, has_dates = has_dates(index)), clock)
}

# The `step` that a tsibble's interval declares, in units of its index. It is not known for one row.
read_declared_step <- function(interval, index, grid_options) {
  if (grid_options$date_code != "none") {
    step <- if (grid_options$date_code == "yyyymm") seconds_in[["month"]] / 86400 else 1
    return(list(step = step, is_known = TRUE, in_years = FALSE))
  }
  sum_units <- function(units) sum(unlist(interval[names(units)]) * units)
  unit <- get_index_unit(index)
  step <- if (!is.null(unit$months)) {
    sum_units(c(year = 12, quarter = 3, month = 1)) / unit$months
  } else if (!is.null(unit$seconds)) {
    sum_units(c(seconds_in, millisecond = 1e-3, microsecond = 1e-6)) / unit$seconds
  } else {
    sum(unlist(interval))
  }
  in_years <- interval$year > 0 && is.null(unit)
  list(step = if (step > 0) step else 1, is_known = step > 0, in_years = in_years)
}

get_local_months <- function(time, index) {
  count_months_since_1970(get_local_days(time, index))
}

# Days since 1970.
get_local_days <- function(time, index) {
  seconds <- if (inherits(index, "Date")) {
    time * 86400
  } else {
    time + get_utc_offset(time, get_time_zone(index))
  }
  # Rounding can leave midnight in the day before.
  floor((seconds + 0.5) / 86400)
}

# A duration has calendar `months` and `days`, whose lengths vary, and elapsed `seconds`.
new_duration <- function(label, months = 0, days = 0, seconds = 0) {
  structure(
    list(months = months, days = days %/% 1, seconds = seconds + days %% 1 * 86400, label = label),
    class = "rollfit_duration"
  )
}

is_duration <- function(x) {
  inherits(x, "rollfit_duration")
}

# Compares counts or durations, ignoring their labels.
is_same_span <- function(a, b) {
  get_parts <- function(x) as.double(if (is_duration(x)) x[c("months", "days", "seconds")] else x)
  identical(get_parts(a), get_parts(b))
}

# Returns NULL unless `x` is one positive duration.
as_duration <- function(x) {
  if (is_duration(x)) {
    return(x)
  }
  if (length(x) != 1) {
    return(NULL)
  }
  duration <- if (is_valid_string(x)) {
    parse_duration(x)
  } else if (inherits(x, "difftime")) {
    new_duration(format(x), seconds = as.double(x, units = "secs"))
  } else if (inherits(x, "Duration")) {
    new_duration(format(x), seconds = x@.Data)
  } else if (inherits(x, "Period")) {
    seconds <- 3600 * x@hour + 60 * x@minute + x@.Data
    new_duration(format(x), 12 * x@year + x@month, x@day, seconds)
  }
  parts <- unlist(duration[c("months", "days", "seconds")])
  if (all(is.finite(parts), parts >= 0) && any(parts > 0)) duration
}

duration_units <- list(
  year = list(months = 12),
  quarter = list(months = 3),
  month = list(months = 1),
  week = list(days = 7),
  day = list(days = 1),
  hour = list(seconds = 3600),
  minute = list(seconds = 60),
  min = list(seconds = 60),
  second = list(seconds = 1),
  sec = list(seconds = 1)
)

parse_duration <- function(text) {
  pattern <- "^\\s*([0-9]*\\.?[0-9]+)?\\s*([a-z]+?)s?\\s*$"
  parts <- regmatches(tolower(text), regexec(pattern, tolower(text), perl = TRUE))[[1]]
  if (length(parts) == 3 && parts[[3]] %in% names(duration_units)) {
    count <- if (nzchar(parts[[2]])) as.double(parts[[2]]) else 1
    exec(new_duration, trimws(text), !!!lapply(duration_units[[parts[[3]]]], `*`, count))
  }
}

# The length of `duration` in multiples of `unit`, the result of `get_index_unit()`.
convert_duration <- function(duration, unit) {
  get_average_seconds(duration) / get_average_seconds(unit)
}

# `span` is a duration, or a unit of the index.
get_average_seconds <- function(span) {
  sum(span$months * seconds_in[["month"]], span$days * seconds_in[["day"]], span$seconds)
}

# As `get_index_unit()`, but aborts if there is none. A `calendar` with months implies years.
require_index_unit <- function(index, calendar, duration, arg) {
  unit <- get_index_unit(index) %||% if (any(calendar$months > 0)) list(months = 12)
  if (is.null(unit)) {
    abort_rollfit(
      c(
        "{.arg {arg}} is {.val {duration$label}}, which needs an index of dates or times.",
        i = "Name such a column with {.arg index}, or give a count of time points."
      ),
      "index"
    )
  }
  unit
}

# Seconds by which the local clock is ahead of UTC.
get_utc_offset <- function(time, zone) {
  clock <- find_zone_changes(time, zone)
  clock$offsets[if (length(clock$changes) > 0) findInterval(time, clock$changes) + 1L else 1L]
}

utc_clock <- list(changes = double(), offsets = 0)

# The times at which a zone's offset `changes`, with its `offsets` before the first and after each.
# They hold near `time`, and near `shift_seconds` later. Bisection avoids converting every time.
find_zone_changes <- function(time, zone, shift_seconds = 0, time_range = range(time)) {
  if (zone %in% c("UTC", "GMT", "Etc/UTC")) {
    return(utc_clock)
  }
  # 2^18 seconds is about three days, and no UTC offset lasts for less.
  bisection_count <- 18
  width <- 2^bisection_count
  ends <- floor(time_range / width)
  intervals <- if (diff(ends) < length(time)) seq(ends[[1]], ends[[2]]) else floor(time / width)
  intervals <- outer(unique(c(intervals, intervals + round(shift_seconds / width))), -3:4, `+`)
  samples <- width * sort.int(unique(c(intervals)), method = "radix")
  offsets <- query_utc_offset(samples, zone)
  before <- which(diff(offsets) != 0)
  last <- samples[before]
  for (step in 2^(bisection_count - seq_len(if (length(before) > 0) bisection_count else 0))) {
    last <- last + step * (query_utc_offset(last + step, zone) == offsets[before])
  }
  list(changes = last + 1, offsets = offsets[c(1, before + 1)])
}

query_utc_offset <- function(time, zone) {
  local <- as.POSIXlt(.POSIXct(time, zone))
  as.double(as.Date(local)) * 86400 + local$hour * 3600 + local$min * 60 + local$sec - time
}
