# Converts times that the user gives, as text or in another class, to the class of an index.

# A value that the user gave for the index, on the scale of `timeline$time`.
parse_index_value <- function(x, timeline, arg) {
  index <- timeline$index
  x <- strip_as_is(x)
  if (is_valid_string(x) && grepl("^[0-9]{6,8}$", x) && inherits(index, "Date")) {
    x <- as.double(x)
  }
  if (is_number(x)) {
    x <- decode_dates(x, timeline$grid_options, arg)
  }
  value <- if (length(x) == 1) parse_time(x, index)
  if (length(value) != 1 || is.na(value)) {
    requirement <- paste0(
      "a count, or a value of the index like ",
      format(get_row_labels(1L, 1L, timeline))
    )
    if (inherits(index, "POSIXct") && is.character(x)) {
      requirement <- paste(requirement, "that exists in its zone, or in one given as UTC or +01:00")
    }
    abort_argument(x, arg, requirement)
  }
  as.double(value)
}

period_classes <- c("yearmonth", "yearquarter", "yearweek")

# Returns `x` as values of `index`, or NULL or NA where it is none. Text must be a single string.
parse_time <- function(x, index) {
  if (is.character(x) && !is_valid_string(x)) {
    NULL
  } else if (!is.object(index)) {
    if (is.character(x) || is_bare_numeric(x)) suppressWarnings(as.double(x))
  } else if (is.factor(index)) {
    match(as.character(x), levels(index))
  } else if (is.character(x)) {
    parse_time_text(trimws(x), index)
  } else if (inherits(x, "difftime") && inherits(index, "difftime")) {
    as.double(x, units = units(index))
  } else if (inherits(x, "POSIXt") && inherits(index, "POSIXct")) {
    as.POSIXct(x)
  } else if (
    inherits(x, c("Date", "POSIXt")) ||
      inherits(x, period_classes) && inherits(index, period_classes)
  ) {
    date_to_index(get_first_date(x), index)
  } else if (inherits(x, class(index)[[1]])) {
    x
  }
}

# The local date of each time, or the first date of each period.
get_first_date <- function(x) {
  if (inherits(x, "POSIXt")) as.Date(as.POSIXlt(x)) else .Date(as.double(unclass(x)))
}

get_last_date <- function(x) {
  if (inherits(x, period_classes)) get_first_date(x + 1L) - 1 else get_first_date(x)
}

# The value of `index` that contains each of `dates`, or that begins it if `index` has times of day.
date_to_index <- function(dates, index) {
  if (inherits(index, "Date")) {
    dates
  } else if (inherits(index, "POSIXct")) {
    zone <- get_time_zone(index)
    midnight <- 86400 * as.double(dates)
    # A clock change can skip midnight. The day then begins at the change.
    skipped <- midnight - get_utc_offset(midnight - 86400, zone)
    .POSIXct(get_local_instants(midnight, zone)$first %|% skipped, zone)
  } else if (inherits(index, "yearmonth")) {
    tsibble::yearmonth(dates)
  } else if (inherits(index, "yearquarter")) {
    tsibble::yearquarter(dates, fiscal_start = attr(index, "fiscal_start") %||% 1)
  } else if (inherits(index, "yearweek")) {
    tsibble::yearweek(dates, week_start = attr(index, "week_start") %||% 1)
  }
}

# The `first` and `last` instants at which the clock of `zone` shows `clock_seconds`. They differ in
# a repeated hour, and are NA in a skipped one.
get_local_instants <- function(clock_seconds, zone) {
  instants <- lapply(c(-86400, 86400), function(shift) {
    offset <- get_utc_offset(clock_seconds + shift, zone)
    ifelse(get_utc_offset(clock_seconds - offset, zone) == offset, clock_seconds - offset, NA_real_)
  })
  list(first = instants[[1]] %|% instants[[2]], last = instants[[2]] %|% instants[[1]])
}

# `as.Date()`, `as.POSIXct()` and tsibble's parsers ignore whatever follows the part that they
# recognise, so every pattern here is anchored at both ends.
parse_time_text <- function(text, index) {
  parts <- match_groups(
    text,
    paste0(
      # The year comes first, since a leading day and month could be in either order.
      "([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})",
      "(?:(?:T|\\s+)([0-9]{1,2})(?::([0-5][0-9])(?::([0-5][0-9](?:[.][0-9]+)?))?)?\\s*([AP]M)?)?",
      "((?:\\s+|(?=[-+Z]))\\S+)?"
    )
  )
  if (is.null(parts)) {
    return(parse_period_text(text, index))
  }
  date <- as.Date(paste(parts[1:3], collapse = "-"), "%Y-%m-%d")
  seconds <- parse_time_of_day(parts[4:6], toupper(parts[[7]]))
  zone <- trimws(parts[[8]])
  has_time <- nzchar(parts[[4]])
  # An offset that follows a bare date is more likely a malformed time.
  if (is.na(date) || is.na(seconds) || !has_time && grepl("^[-+]", zone)) {
    return(NULL)
  }
  if (!has_time && !nzchar(zone)) {
    return(date_to_index(date, index))
  }
  is_timestamp <- inherits(index, "POSIXct")
  index_zone <- if (is_timestamp) get_time_zone(index) else "UTC"
  time <- resolve_zone(86400 * as.double(date) + seconds, zone, index_zone)
  if (!is.na(time)) {
    if (is_timestamp) .POSIXct(time, index_zone) else date_to_index(date, index)
  }
}

# The capture groups of `pattern` if it matches all of `text`, or else NULL.
match_groups <- function(text, pattern) {
  match <- regexec(paste0("^", pattern, "$"), text, ignore.case = TRUE, perl = TRUE)
  groups <- regmatches(text, match)[[1]]
  if (length(groups) > 0) groups[-1]
}

# Seconds since midnight, from the hour, minute and second as text. NA if the hour is out of range.
parse_time_of_day <- function(fields, meridiem) {
  fields <- as.double(fields) %|% 0
  hour <- fields[[1]]
  if (nzchar(meridiem)) {
    hour <- if (hour %in% 1:12) hour %% 12 + 12 * (meridiem == "PM") else NA
  }
  if (hour %in% 0:23) sum(c(hour, fields[-1]) * c(3600, 60, 1)) else NA
}

# The instant at which the clock of `zone` shows `clock_seconds`, or NA. `zone` is an offset, an
# Olson name, an abbreviation that `index_zone` uses at that time, or "" for `index_zone`.
resolve_zone <- function(clock_seconds, zone, index_zone) {
  offset <- match_groups(zone, "([-+])([01][0-9]):?([0-5][0-9])?")
  if (!is.null(offset)) {
    seconds <- sum(as.double(offset[2:3]) * c(3600, 60), na.rm = TRUE)
    clock_seconds - if (offset[[1]] == "-") -seconds else seconds
  } else if (toupper(zone) %in% c("Z", "UTC", "GMT")) {
    clock_seconds
  } else if (!nzchar(zone) || grepl("/", zone, fixed = TRUE) && zone %in% OlsonNames()) {
    get_local_instants(clock_seconds, if (nzchar(zone)) zone else index_zone)$first
  } else {
    instants <- unlist(get_local_instants(clock_seconds, index_zone), use.names = FALSE)
    instants[match(zone, format(.POSIXct(instants, index_zone), "%Z"))]
  }
}

# Parses a year, such as "1965", as its first time. A month, quarter or week, such as "2021 W40",
# needs an index of periods, and is numbered with its `fiscal_start` or `week_start`.
parse_period_text <- function(text, index) {
  is_year <- grepl("^[0-9]{4}$", text)
  if (!inherits(index, period_classes)) {
    return(if (is_year) date_to_index(as.Date(paste0(text, "-01-01")), index))
  }
  parts <- if (is_year) c(text, "1") else match_groups(text, "([0-9]{4})[-/ ]*(.+)")
  parts <- parts %||% rev(match_groups(text, "(.+?)[-/ ]+([0-9]{4})"))
  if (is.null(parts)) {
    return(NULL)
  }
  year <- as.integer(parts[[1]])
  get_number <- function(prefix, max) {
    number <- if (is_year) 1 else match_groups(parts[[2]], paste0(prefix, "[- ]?([0-9]{1,2})"))
    match(as.integer(number %||% NA), seq_len(max))
  }
  quarter <- if (inherits(index, "yearquarter")) get_number("(?:Q|Qtr|Quarter)", 4) else NA
  week <- if (inherits(index, "yearweek")) get_number("(?:W|Wk|Week)", 53) else NA
  month <- get_number("M?", 12) %|% match_month_name(parts[[2]])
  if (!is.na(quarter)) {
    tsibble::make_yearquarter(year, quarter, attr(index, "fiscal_start") %||% 1)
  } else if (!is.na(week)) {
    # Week 1 contains 4 January.
    value <- date_to_index(as.Date(ISOdate(year, 1, 4)), index) + (week - 1L)
    if (week < 53 || endsWith(format(value), "53")) value
  } else if (!is.na(month) && !inherits(index, "yearweek")) {
    date_to_index(as.Date(ISOdate(year, month, 1)), index)
  }
}

# The month that `name` names, in English or in the session's locale, or NA.
match_month_name <- function(name) {
  months <- ISOdate(2000, 1:12, 1)
  names <- c(month.abb, month.name, format(months, "%b"), format(months, "%B"))
  (match(tolower(name), tolower(names)) - 1L) %% 12L + 1L
}
