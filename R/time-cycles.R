# The seasonal cycles that a calendar has, and where times fall in them.

# The periods that fable would consider for one calendar, in steps. `frequency` is a ts's.
list_natural_periods <- function(calendar, index, frequency = NULL) {
  weeks <- calendar$seconds / seconds_in[["week"]]
  if (!is.null(frequency)) {
    c(year = frequency)
  } else if (calendar$months > 0) {
    c(year = 12 / calendar$months)
  } else if (calendar$seconds == 0) {
    NULL
  } else if (inherits(index, "yearweek") || weeks %in% c(2, 4, 13, 26)) {
    c(year = 52 / weeks)
  } else {
    c(seconds_in[names(seconds_in) != "month"], millisecond = 1e-3) / calendar$seconds
  }
}

# For each series, its shortest natural period that `is_eligible`, or 1 if there is none.
find_shortest_periods <- function(timeline, is_eligible = function(period) period > 1) {
  if (is.null(timeline$calendar)) {
    return(rep.int(1, length(timeline$row_counts)))
  }
  steps <- timeline$calendar[c("months", "seconds")]
  periods <- lapply(vctrs::vec_chop(vctrs::vec_unique(steps)), function(calendar) {
    periods <- signif(
      c(list_natural_periods(calendar, timeline$index, timeline$frequency), Inf),
      14
    )
    period <- periods[which.min(replace(periods, !is_eligible(periods), NA))]
    if (is.finite(period)) period else 1
  })
  unlist(periods)[vctrs::vec_group_id(steps)]
}

# For each series, the steps between a value and the naive forecast that scales its errors. As in
# fable, weekly dates have a period of one week.
find_naive_periods <- function(timeline) {
  is_weeks <- function(period) period == 1 & names2(period) == "week"
  periods <- find_shortest_periods(timeline, function(period) period > 1 | is_weeks(period))
  if (!is.null(timeline$calendar)) {
    # As in fable, a tsibble that is declared irregular has no period.
    is_irregular <- timeline$kind == "tsibble" && !is_declared_regular(timeline)
    is_uneven <- has_closures(timeline$calendar) | !timeline$absent_count %in% 0
    periods[!timeline$calendar$regular | is_irregular & is_uneven & !timeline$calendar$fills] <- 1
  }
  unname(floor(periods))
}

# For each row, the row one `find_naive_periods()` earlier on the calendar, or NA.
find_naive_rows <- function(timeline) {
  periods <- find_naive_periods(timeline)
  rows <- find_lagged_rows(periods, timeline$row_counts)
  skipping_series <- which(periods > 1 & !(timeline$calendar$fills %||% TRUE))
  if (length(skipping_series) > 0) {
    positions <- vctrs::data_frame(
      series = get_row_series(timeline),
      position = floor(compute_calendar_positions(timeline))
    )
    selected <- get_series_rows(timeline$row_counts, skipping_series)
    earlier <- vctrs::vec_slice(positions, selected)
    earlier$position <- earlier$position - periods[earlier$series]
    rows[selected] <- vctrs::vec_match(earlier, positions)
  }
  rows
}

# For each calendar, the maximum number of time points in a span of `seconds`. Closed weekdays and
# hours count only if the calendar fills them.
count_open_steps <- function(seconds, calendar) {
  day <- seconds_in[["day"]]
  counts <- seconds / get_step_seconds(calendar)
  seconds <- rep_len(seconds, nrow(calendar))
  with_closures <- which(
    has_closures(calendar) & !calendar$fills & calendar$seconds > 0 & seconds >= day
  )
  cases <- vctrs::data_frame(
    weekdays = calendar$weekdays[with_closures],
    days = ceiling(seconds[with_closures] / day)
  )
  distinct <- vctrs::vec_unique(cases)
  open_days <- Map(
    function(weekdays, days) {
      open_count <- sum(bitwAnd(weekdays, 2^(0:6)) > 0)
      days %/% 7 * open_count + min(days %% 7, open_count)
    },
    distinct$weekdays,
    distinct$days
  )
  slot_counts <- lengths(calendar$day_slots)[with_closures]
  steps_per_day <- ifelse(slot_counts > 0, slot_counts, day / calendar$seconds[with_closures])
  replace(
    counts,
    with_closures,
    unlist(open_days)[vctrs::vec_match(cases, distinct)] * steps_per_day
  )
}

# For each series, the number of time points in `periods` steps.
count_period_points <- function(periods, timeline) {
  periods <- rep_len(periods, length(timeline$row_counts))
  calendar <- timeline$calendar
  if (is.null(calendar)) {
    return(periods)
  }
  skips_closures <- has_closures(calendar) & !calendar$fills & calendar$seconds > 0
  ifelse(skips_closures, count_open_steps(periods * calendar$seconds, calendar), periods)
}

# Each row's count of its series' steps since 1970, on the local clock if `local`.
compute_calendar_positions <- function(timeline, local = TRUE) {
  index <- timeline$index
  time <- timeline$time
  scale <- new_time_scale(index, time)
  if (local && inherits(index, c("yearmon", "yearqtr"))) {
    time <- time - 1970
  }
  positions <- compute_grid_positions(time, timeline$row_counts, scale, timeline$calendar, local)
  # A step of several days or months is one period, whichever of them it is stamped on.
  is_floored <- scale$has_dates & get_step_seconds(timeline$calendar) > seconds_in[["day"]]
  if (any(is_floored)) {
    rows <- get_series_rows(timeline$row_counts, is_floored)
    positions[rows] <- floor(positions[rows])
  }
  if (has_fixed_seasons(timeline)) {
    rows <- get_series_rows(timeline$row_counts, !is_monthly_calendar(timeline$calendar))
    time <- time +
      if (local && inherits(index, "POSIXct")) get_utc_offset(time, get_time_zone(index)) else 0
    scale$has_dates <- FALSE
    positions[rows] <- compute_grid_positions(time, timeline$row_counts, scale, timeline$calendar)[
      rows
    ]
  }
  positions
}

# Months and years hold a varying number of days and weeks, so a cycle of length `months` restarts
# on the first of a month. Returns the step within the cycle of each of `rows`. A week belongs to
# the month of its Thursday, as ISO weeks do.
compute_calendar_phases <- function(timeline, rows, months, step_days) {
  index <- timeline$index
  days <- if (inherits(index, "yearweek")) {
    unclass(index)[rows] + 3
  } else if (step_days >= 7) {
    7 * floor((get_local_days(timeline$time[rows], index) + 3) / 7)
  } else {
    compute_calendar_positions(timeline)[rows] * step_days + 1e-9
  }
  month <- count_months_since_1970(days)
  first_month <- month - month %% months
  distinct <- unique(first_month)
  first_days <- as.double(as.Date(ISOdate(1970 + distinct %/% 12, distinct %% 12 + 1, 1)))
  elapsed <- days - first_days[match(first_month, distinct)]
  if (months == 12 && step_days < 7) {
    # 29 February has a phase of its own, so that later days keep theirs.
    is_common_year <- count_months_since_1970(days - elapsed + 59) %% 12 == 2
    elapsed <- elapsed + (is_common_year & elapsed >= 59)
  }
  floor(elapsed / step_days)
}

# Whether each series measures periods and knots on its calendar's grid, rather than in rows.
uses_grid_positions <- function(timeline) {
  is_on_grid <- if (has_fixed_seasons(timeline)) {
    is_declared_regular(timeline)
  } else {
    timeline$calendar$fills
  }
  rep_len(is_on_grid %||% FALSE, length(timeline$row_counts))
}

# Whether seasons have a fixed number of steps, which a data frame counts from its first row. Only
# `migrate_grid_options()` sets this.
has_fixed_seasons <- function(timeline) {
  isTRUE(timeline$grid_options$fixed_seasons)
}
