# Each series has a calendar, which is inferred from its first time points so that later rows cannot
# change it. A calendar is a row of:
#
# step       The distance between time points, in units of the index. NA for months of dates.
# months     The same in months, or else in `seconds`. Both are 0 for unitless numbers.
# even       Whether the times lie on that grid.
# regular    Whether they occupy enough of it that the next times are known.
# fills      Whether a step with no row is a time point.
# local      Whether steps below a day follow the local clock rather than elapsed time.
# aligned    Whether a time stands for the whole period that contains it, as in pooled series.
# weekdays   A bit mask of the open weekdays, from Thursday.
# day_slots  The open steps of a day, counted from midnight, or NULL for all.

all_weekdays <- 127

new_calendar <- function(
  step,
  months = 0,
  seconds = 0,
  even = TRUE,
  fills = FALSE,
  regular = even,
  local = FALSE,
  aligned = FALSE,
  weekdays = all_weekdays,
  day_slots = list(NULL),
  n = length(step)
) {
  columns <- list(
    step = step,
    months = months,
    seconds = seconds,
    even = even,
    fills = fills,
    regular = regular,
    local = local,
    aligned = aligned,
    weekdays = weekdays,
    day_slots = day_slots
  )
  vctrs::new_data_frame(lapply(columns, rep_len, n), n = n)
}

# The calendars of a timeline's series, before any gap is filled. `step_calendar` is a calendar that
# supplies the step of all.
find_calendars <- function(timeline, step_calendar = read_time_step(timeline)) {
  series_count <- length(timeline$point_counts)
  if (timeline$kind == "ts") {
    months <- 12 / timeline$frequency * timeline$frequency %in% c(1, 4, 12)
    return(new_calendar(1 / timeline$frequency, months, fills = TRUE, n = series_count))
  }
  calendar <- infer_calendars(timeline, step_calendar)
  if (is.null(step_calendar) && !is.null(timeline$declared)) {
    calendar <- apply_declared_step(calendar, timeline)
  }
  calendar$is_final <- NULL
  gap_rule <- timeline$grid_options$gaps
  calendar <- impute_calendars(calendar, timeline$point_counts < 4, isTRUE(gap_rule != "skip"))
  calendar$fills[] <- if (is.null(gap_rule)) {
    fills_by_default(calendar, timeline)
  } else {
    gap_rule != "skip"
  }
  calendar$regular <- calendar$regular | calendar$fills
  calendar
}

# As `find_calendars()`, from the times alone, and with whether each calendar `is_final`.
infer_calendars <- function(
  timeline,
  step_calendar = NULL,
  times = get_point_times(timeline),
  point_counts = timeline$point_counts
) {
  index <- timeline$index
  step_calendar <- if (!is.null(step_calendar)) {
    vctrs::vec_recycle(step_calendar, length(point_counts))
  }
  # Times that are evenly spaced, an hour apart or less, need no local clock.
  spacing <- timeline$spacing
  is_zoneless <- spacing[[2]] == spacing[[1]] && spacing[[1]] <= seconds_in[["hour"]]
  grids <- infer_grids(
    times,
    point_counts,
    new_time_scale(index, if (!is_zoneless) times),
    step_calendar
  )
  step <- grids$step
  if (is_period_index(index)) {
    period <- if (inherits(index, "yearmon")) {
      1 / 12
    } else if (inherits(index, "yearqtr")) {
      0.25
    } else {
      1
    }
    step[!grids$even] <- period
    grids[c("regular", "weekdays")] <- list(TRUE, all_weekdays)
  } else if (is.null(get_index_unit(index))) {
    step[!grids$even & has_integer_times(timeline)] <- 1
  }
  grids[c("step", "months", "seconds")] <- measure_steps(step, grids$months, timeline)
  calendar <- do.call(new_calendar, grids[names(grids) != "is_final"])
  calendar$is_final <- grids$is_final
  calendar
}

# The `step`, `months` and `seconds` of calendars. Steps that are NA count `date_months`.
measure_steps <- function(step, date_months, timeline) {
  index <- timeline$index
  unit <- get_index_unit(index) %||% if (isTRUE(timeline$declared$in_years)) list(months = 12)
  unit_count <- replace(step, is.na(step), 0)
  months <- round(unit_count * (unit$months %||% 0), 6) + date_months * is.na(step)
  seconds <- unit_count * (unit$seconds %||% 0)
  if (inherits(index, "Period")) {
    is_months <- seconds %% seconds_in[["month"]] == 0
    months <- is_months * seconds / seconds_in[["month"]]
    seconds[is_months] <- 0
  }
  list(step = replace(step, is.na(step), NA), months = months, seconds = seconds)
}

# The calendar with the step that `time_step` gives, or NULL without one.
read_time_step <- function(timeline) {
  step <- timeline$grid_options$time_step
  if (!is_duration(step)) {
    return(if (!is.null(step)) new_calendar(step))
  }
  if (has_dates(timeline$index) && step$days + step$seconds == 0) {
    return(new_calendar(NA_real_, step$months))
  }
  new_calendar(convert_duration(step, require_index_unit(timeline$index, NULL, step, "time_step")))
}

# A tsibble declares the greatest common divisor of its steps, which one stray time, a clock change
# or the lengths of months make too short. So a series keeps a longer step, unless it also takes the
# declared one repeatedly.
apply_declared_step <- function(calendar, timeline) {
  declared <- timeline$declared$step
  is_monthly <- is_monthly_calendar(calendar) & calendar$even
  is_same <- (abs(calendar$step / declared - 1) < 1e-4) %|% FALSE
  takes_declared <- is_same | !is_monthly & (!calendar$even | timeline$point_counts < 4)
  if (!all(takes_declared) && timeline$spacing[[1]] < declared * (1 + 1e-4)) {
    series <- rep.int(seq_along(timeline$point_counts), timeline$point_counts)
    is_declared <- abs(diff(get_point_times(timeline)) / declared - 1) < 1e-4 & diff(series) == 0
    if (any(is_same)) {
      # Another series accounts for the declaration, so later rows are no evidence.
      is_declared <- is_declared & sequence(timeline$point_counts)[-1] <= 30
    }
    takes_declared <- takes_declared | tabulate(series[is_declared], nrow(calendar)) > 2
  }
  if (!any(takes_declared & !(calendar$even & calendar$step %in% declared))) {
    return(calendar)
  }
  months <- declared * (get_index_unit(timeline$index)$seconds %||% 0) / seconds_in[["month"]]
  is_months <- has_dates(timeline$index) && months >= 1 && months %% 1 == 0
  step_calendar <- if (is_months) new_calendar(NA_real_, months) else new_calendar(declared)
  declared_calendar <- infer_calendars(timeline, step_calendar)
  vctrs::vec_assign(calendar, takes_declared, vctrs::vec_slice(declared_calendar, takes_declared))
}

# A series that `is_short` takes the most common calendar, unless its step is finer. If `fills`, an
# irregular series takes the calendar with the shortest step.
impute_calendars <- function(calendar, is_short, fills) {
  step_seconds <- get_step_seconds(calendar)
  if (fills && !all(calendar$regular) && any(step_seconds > 0)) {
    shortest <- order(step_seconds == 0, step_seconds, !calendar$regular)[[1]]
    calendar <- vctrs::vec_assign(calendar, !calendar$regular, vctrs::vec_slice(calendar, shortest))
  }
  if (all(is_short) || !any(is_short)) {
    return(calendar)
  }
  most_common <- vctrs::vec_slice(vctrs::vec_count(vctrs::vec_slice(calendar, !is_short))$key, 1L)
  is_finer <- step_seconds < 0.9 * get_step_seconds(most_common) & step_seconds > 0
  vctrs::vec_assign(calendar, is_short & !is_finer, most_common)
}

# Whether a time with no row is missing, rather than skipped, when `gaps` is not given.
fills_by_default <- function(calendar, timeline) {
  if (timeline$kind == "tsibble") {
    return(!is.null(timeline$declared))
  }
  is_counted <- !is.null(get_index_unit(timeline$index)) ||
    has_integer_times(timeline) && !has_other_date_codes(timeline)
  if (isTRUE(timeline$grid_options$is_migrated)) {
    # Formats 1 and 2 filled nothing shorter than a week.
    is_counted <- calendar$months > 0 | calendar$seconds > 0 & calendar$seconds %% 604800 == 0
  }
  is_counted & calendar$regular & !has_closures(calendar)
}

has_integer_times <- function(timeline) {
  is_integerish(utils::head(timeline$time, 12))
}

has_closures <- function(calendar) {
  calendar$weekdays != all_weekdays | lengths(calendar$day_slots) > 0
}

# The average length of each calendar's step, or 0 for unitless numbers.
get_step_seconds <- function(calendar) {
  calendar$seconds + calendar$months * seconds_in[["month"]]
}

# Whether each calendar counts months on an index of dates.
is_monthly_calendar <- function(calendar) {
  calendar$months > 0 & is.na(calendar$step)
}

# Times this close, in units of the index, differ only by rounding or jitter.
get_time_tolerance <- function(timeline) {
  calendar <- timeline$calendar
  step <- min(calendar$step[calendar$even], Inf, na.rm = TRUE)
  seconds <- get_index_unit(timeline$index)$seconds
  jitter <- if (is.infinite(step)) {
    0
  } else if (is.null(seconds)) {
    1e-6 * step
  } else {
    step / 100
  }
  max(min(jitter, 30 / seconds), 4 * .Machine$double.eps * abs(timeline$time[[1]]))
}

# Updates the `declared` step to the interval of a tsibble that has all of `times`.
refine_step <- function(declared, times, row_counts, index) {
  if (is.null(declared) || is.null(times) || all(row_counts < 2)) {
    return(declared)
  }
  later <- sequence(pmin(row_counts, 12L) - 1L, from = compute_offsets(row_counts) + 2L)
  pairs <- c(rbind(times[later - 1L], times[later]))
  scale <- replace(new_time_scale(index), "has_dates", FALSE)
  steps <- unique(infer_grids(pairs, rep.int(2L, length(later)), scale)$step)
  compute_gcd <- function(a, b) if (b <= 1e-6 * a) a else compute_gcd(b, abs(a - b * round(a / b)))
  step <- Reduce(compute_gcd, sort(c(steps[steps > 0], if (declared$is_known) declared$step), TRUE))
  replace(declared, c("step", "is_known"), list(step %||% declared$step, !is.null(step)))
}

# One calendar's step, such as "3 months" or "15 minutes".
format_step <- function(calendar) {
  seconds <- get_step_seconds(calendar)
  if (seconds == 0) {
    return(format_number(signif(calendar$step, 6)))
  }
  unit <- c(names(which(seconds %% seconds_in == 0)), "second")[[1]]
  count <- signif(seconds / seconds_in[[unit]], 6)
  paste0(format_number(count), " ", unit, if (count != 1) "s")
}
