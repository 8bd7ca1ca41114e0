# Messages and `print()` fields that show what was inferred from the index.

# Where `gaps` was not given, names the choices if many times have no row.
report_absent_times <- function(timeline) {
  if (is.null(timeline$calendar) || !is.null(timeline$grid_options$gaps)) {
    return(invisible())
  }
  report_short_steps(timeline)
  if (has_many_absent_times(timeline)) {
    absent <- format_with_commas(timeline$absent_count)
    total <- format_with_commas(count_observed_points(timeline) + timeline$absent_count)
    inform_rollfit(
      c(
        "{.var {timeline$index_name}} has no row at {absent} of {total} times.",
        i = "They are {describe_gap_rule(timeline$calendar)}. To choose, give {.arg gaps}:",
        "*" = "{.code gaps = \"missing\"}: their values are unknown.",
        "*" = "{.code gaps = \"zero\"}: the response was 0, as on a day with no sales.",
        "*" = "{.code gaps = \"skip\"}: they are not time points, so rows follow one another."
      ),
      "gaps"
    )
  }
}

# An irregular tsibble has declared that no time is absent.
has_many_absent_times <- function(timeline) {
  timeline$absent_count > count_observed_points(timeline) / 19 &&
    (timeline$kind != "tsibble" || any(timeline$calendar$fills))
}

count_observed_points <- function(timeline) {
  sum(timeline$point_counts) - length(timeline$gaps)
}

# A series' first rows may have a longer step than the rest.
report_short_steps <- function(timeline) {
  calendar <- timeline$calendar
  unit <- get_index_unit(timeline$index)$seconds
  half_step <- calendar$regular *
    (if (is.null(unit)) calendar$step else get_step_seconds(calendar) / unit) /
    2
  if (
    is.null(timeline$grid_options$time_step) && any(timeline$spacing[[1]] < half_step, na.rm = TRUE)
  ) {
    series <- rep.int(seq_along(timeline$point_counts), timeline$point_counts)
    is_short <- diff(get_point_times(timeline)) < half_step[series[-1]] & diff(series) == 0
    if (sum(is_short, na.rm = TRUE) > max(4, sum(timeline$point_counts) / 20)) {
      step <- format_step(vctrs::vec_slice(calendar, series[[which.max(is_short)]]))
      inform_rollfit(
        c(
          "The first times in {.var {timeline$index_name}} show a step of {step}.",
          x = "{sum(is_short, na.rm = TRUE)} later times are less than half a step apart.",
          i = "To use a shorter step, give {.arg time_step}."
        ),
        "time_step"
      )
    }
  }
}

describe_timeline <- function(timeline) {
  describe_time_grid(
    timeline$calendar,
    timeline$grid_options,
    timeline$absent_count,
    timeline$frequency
  )
}

# The fields of `print()` for series that have this `calendar`.
describe_time_grid <- function(calendar, grid_options, absent_count, frequency = NULL) {
  # A ts states its own step, and has no gaps.
  if (is.null(calendar) || !is.null(frequency)) {
    return(NULL)
  }
  distinct <- vctrs::vec_unique(calendar)
  steps <- vapply(vctrs::vec_chop(utils::head(distinct, 100)), describe_calendar, "")
  code <- grid_options$date_code %||% "none"
  c(
    "Time step" = paste0(
      toString(unique(steps), 100),
      if (code != "none") paste(", read as", code)
    ),
    Gaps = paste0(
      if (!is.na(absent_count)) paste0(format_with_commas(absent_count), " absent, "),
      describe_gap_rule(distinct, grid_options$gaps)
    )
  )
}

describe_gap_rule <- function(calendar, gap_rule = NULL) {
  filling <- if (identical(gap_rule, "zero")) "read as zero" else "read as missing"
  rules <- c(if (any(calendar$fills)) filling, if (!all(calendar$fills)) "skipped")
  paste0(paste(rules, collapse = " or "), if (length(rules) > 1) " by series")
}

# Such as "30 minutes (Mon Tue Wed Thu Fri; 14 steps a day)".
describe_calendar <- function(calendar) {
  if (!calendar$regular || is.na(calendar$step) && calendar$months == 0) {
    return("irregular")
  }
  is_open <- bitwAnd(calendar$weekdays, 2^c(4:6, 0:3)) > 0
  slot_count <- length(calendar$day_slots[[1]])
  open <- if (!calendar$fills) {
    weekdays <- c("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")[is_open]
    c(
      if (!all(is_open) && calendar$seconds > 0) paste(weekdays, collapse = " "),
      if (!all(is_open) && calendar$seconds == 0) paste(sum(is_open), "of every 7"),
      if (slot_count > 0) paste(slot_count, "steps a day")
    )
  }
  paste0(
    format_step(calendar),
    if (length(open) > 0) paste0(" (", paste(open, collapse = "; "), ")")
  )
}
