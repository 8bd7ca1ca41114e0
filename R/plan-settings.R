# The validated options of a model, and its horizons.

# `window`, `half_life` and `step` are counts of time points or durations. The horizons are 1 to `h`
# unless `horizons` lists them.
new_settings <- function(
  window = Inf,
  decay = 1,
  half_life = NULL,
  h = 1,
  step = 1,
  ridge = 0,
  min_obs = NULL,
  direct = FALSE,
  bias_adjust = TRUE,
  lasso = 0,
  select = "AICc",
  embargo = 0
) {
  decay <- check_number(decay, decay > 0 && decay <= 1, "a number above 0 and at most 1")
  if (!is.null(half_life) && decay != 1) {
    abort_rollfit("Give {.arg decay} or {.arg half_life}, not both.", "argument")
  }
  horizons <- read_horizons(h)
  window <- check_span(window, window >= 1 && window == trunc(window), "a whole number")
  embargo <- check_count(embargo, min = 0)
  if (!is_duration(window) && embargo >= window) {
    abort_rollfit(
      "An {.arg embargo} of {embargo} excludes every training row of a {.arg window} of {window}.",
      "argument"
    )
  }
  list(
    window = window,
    decay = decay,
    half_life = if (!is.null(half_life)) check_span(half_life, half_life > 1e-3, "a number"),
    h = horizons$h,
    horizons = horizons$horizons,
    horizon_span = NULL,
    direct = check_flag(direct),
    step = if (is_bare_numeric(step)) {
      check_count(step)
    } else {
      check_span(step, FALSE, "a whole number")
    },
    ridge = check_number(ridge, ridge >= 0 && ridge < 1e290, "a finite number of at least 0"),
    min_obs = if (!is.null(min_obs)) check_count(min_obs),
    bias_adjust = check_flag(bias_adjust),
    lasso = check_lasso(lasso),
    select = check_choice(select, information_criterion_names),
    embargo = embargo
  )
}

information_criterion_names <- c("AICc", "AIC", "BIC")

check_lasso <- function(lasso) {
  if (is_string(lasso, information_criterion_names)) {
    return(lasso)
  }
  check_number(lasso, lasso >= 0 && lasso < 1e290, 'a number from 0 up, "AICc", "AIC" or "BIC"')
}

# Returns `x` as a double if it is a number and `is_valid`, and otherwise as a duration.
check_span <- function(x, is_valid, number_description, arg = caller_arg(x)) {
  if (is_number(x) && is_valid) {
    return(as.double(x))
  }
  expected <- paste0(
    number_description,
    " of time points above 0, or a duration such as \"30 days\""
  )
  as_duration(x) %||% abort_argument(x, arg, expected)
}

has_count_window <- function(settings) {
  !is_duration(settings$window) && is.finite(settings$window)
}

has_window <- function(settings) {
  !identical(settings$window, Inf)
}

has_decay <- function(settings) {
  settings$decay < 1 || (!is.null(settings$half_life) && !identical(settings$half_life, Inf))
}

has_lasso <- function(settings) {
  !identical(settings$lasso, 0)
}

is_penalised <- function(settings) {
  settings$ridge > 0 || has_lasso(settings)
}

# `settings` is NULL for a backtest that has no plan.
get_embargo <- function(settings) {
  if (is.null(settings)) 0L else settings$embargo
}

# Weights are multiplied by `2^-log2_decay` at each time point. `half_life` must not be a duration.
get_log2_decay <- function(settings) {
  if (is.null(settings$half_life)) -log2(settings$decay) else 1 / settings$half_life
}

# Returns text such as "window 250, decay 0.99".
format_settings <- function(settings) {
  format_span <- function(x) if (is_duration(x)) x$label else format_number(x)
  parts <- c(
    if (has_window(settings)) paste("window", format_span(settings$window)) else "expanding",
    if (settings$decay < 1) paste("decay", format(settings$decay)),
    if (!is.null(settings$half_life)) paste("half-life", format_span(settings$half_life)),
    if (settings$ridge > 0) paste("ridge", format(settings$ridge)),
    if (has_lasso(settings)) paste("lasso", format(settings$lasso)),
    if (settings$select != "AICc") paste("select", settings$select),
    if (settings$embargo > 0) paste("embargo", format_number(settings$embargo)),
    if (is_direct(settings)) "direct"
  )
  paste(parts, collapse = ", ")
}

# Horizons -----------------------------------------------------------------------------------------

max_horizons <- 10000

horizon_setting_names <- c("h", "horizons", "horizon_span", "direct")

# Parses the argument `h` into the settings `h` and `horizons`. A duration is returned unchanged,
# because `resolve_horizon_duration()` needs a calendar to convert it.
read_horizons <- function(h) {
  duration <- if (!is.numeric(h) || isS4(h)) as_duration(h)
  if (!is.null(duration)) {
    return(list(h = duration, horizons = NULL))
  }
  if (!is.numeric(h) || length(h) == 0) {
    abort_argument(h, "h", "one or more whole numbers, or a duration such as \"1 week\"")
  }
  if (length(h) == 1 && !inherits(h, "AsIs")) {
    return(list(h = check_count(h, max = max_horizons, arg = "h"), horizons = NULL))
  }
  horizons <- sort(unique(vapply(strip_as_is(h), check_count, 0L, max = max_horizons, arg = "h")))
  list(h = max(horizons), horizons = if (length(horizons) < max(horizons)) horizons)
}

# Converts a duration `settings$h` to the maximum number of time points that it spans on `calendar`.
# If that number depends on the origin, the duration is stored in `settings$horizon_span`.
resolve_horizon_duration <- function(settings, index, calendar) {
  duration <- if (is_duration(settings$h)) {
    settings$h
  } else if (!is_direct(settings)) {
    settings$horizon_span
  }
  if (is.null(duration)) {
    return(settings)
  }
  require_index_unit(index, calendar, duration, "h")
  if (!all(calendar$regular) || !any(get_step_seconds(calendar) > 0)) {
    abort_rollfit(
      c(
        "{.arg h} is {.val {duration$label}}, but some series has no typical step to count it in.",
        i = "Give {.arg h} as a count of time points, or set {.arg time_step}."
      ),
      "argument"
    )
  }
  step_seconds <- get_step_seconds(calendar)
  point_counts <- round(get_average_seconds(duration) / step_seconds)
  has_variable_length <- duration$months > 0 || duration$days > 0 && inherits(index, "POSIXct")
  has_uneven_steps <- !all(calendar$fills) || vctrs::vec_unique_count(step_seconds) > 1
  varies_by_origin <- has_dates(index) &&
    (has_uneven_steps || has_variable_length && any(step_seconds <= seconds_in[["day"]]))
  if (varies_by_origin) {
    point_counts <- floor(count_longest_span(duration, index, calendar) + 1e-6)
  }
  max_count <- check_count(
    max(point_counts[is.finite(point_counts)]),
    max = max_horizons,
    arg = "h"
  )
  replace(settings, c("h", "horizon_span"), list(max_count, if (varies_by_origin) duration))
}

# For each row of `calendar`, the maximum number of time points that `duration` spans from an origin
# in the range of `index`.
count_longest_span <- function(duration, index, calendar) {
  month_days <- rep_len(c(31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31), duration$months + 12)
  days <- max(diff(c(0, cumsum(month_days)), max(duration$months, 1))) * (duration$months > 0)
  seconds <- (days + duration$days) * seconds_in[["day"]] + duration$seconds
  utc_offsets <- new_time_scale(index, range(as_index_numbers(index)), seconds)$offsets
  # The day on which daylight saving time ends has extra steps.
  follows_clock <- calendar$seconds %% seconds_in[["day"]] == 0 |
    calendar$local |
    lengths(calendar$day_slots) > 0 & !calendar$fills
  extra_steps <- if (days + duration$days > 0) diff(range(utc_offsets)) / calendar$seconds else 0
  count_open_steps(seconds, calendar) + ifelse(follows_clock, 0, extra_steps)
}

# Whether each target in `rows` is at most `duration` after its origin, `h` time points earlier.
is_within_duration <- function(duration, timeline, rows, h) {
  times <- get_point_times(timeline)
  targets <- get_row_points(rows, timeline) %||% rows
  origins <- pmax(targets - h, 1L)
  # A target at the start of its series has no origin.
  has_origin <- (origins + h == targets) &
    !(origins + 1L) %in% (compute_offsets(timeline$point_counts) + 1L)
  unique_origins <- unique(origins)
  add_duration <- function(times) shift_time(times, duration, 1, timeline$index, "h")
  tolerance <- get_time_tolerance(timeline)
  end_times <- add_duration(times[unique_origins]) + tolerance
  # If the next time point is more than `duration` away, `duration` is measured from that point.
  next_times <- times[unique_origins + 1L]
  end_times <- ifelse(
    next_times > end_times,
    add_duration(next_times) - max(tolerance, 1e-4),
    end_times
  )
  is_within <- times[targets] <= end_times[match(origins, unique_origins)]
  if (duration$days + duration$seconds == 0) {
    # The last time point of a month represents the end of that month.
    months <- get_local_months(times, timeline$index)
    is_within <- is_within |
      months[origins + 1L] > months[origins] & months[targets] <= months[origins] + duration$months
  }
  is_within | !has_origin
}

get_horizons <- function(settings) {
  settings$horizons %||% seq_len(settings$h)
}

is_direct <- function(settings) {
  isTRUE(settings$direct)
}

# The horizons that have a separate regression. An iterated model has one, for horizon 1.
get_fitted_horizons <- function(settings) {
  if (is_direct(settings)) get_horizons(settings) else 1L
}

# The horizon up to which forecasts replace lags of the response.
get_iterated_horizon <- function(settings) {
  if (is_direct(settings)) 1L else settings$h
}

# Validates `h` as one of the horizons of `settings`. NULL selects the first.
check_horizon <- function(h, settings) {
  horizons <- get_horizons(settings)
  if (is.null(h)) {
    return(horizons[[1]])
  }
  if (!is_number(h) || !h %in% horizons) {
    abort_argument(h, "h", paste0(if (length(horizons) > 1) "one of ", toString(horizons, 60)))
  }
  as.integer(h)
}

# The maximum lag, in time points, over all horizons of a model.
get_model_max_lag <- function(blueprint, settings) {
  get_max_lag(if (is_direct(settings)) shift_blueprint(blueprint, settings$h) else blueprint)
}

# Returns text such as "1 to 12 steps ahead" or "1, 5 and 22 steps ahead".
describe_horizons <- function(settings) {
  if (!is.null(settings$horizon_span)) {
    return(paste0(settings$horizon_span$label, " ahead, in up to ", settings$h, " steps"))
  }
  earlier <- utils::head(settings$horizons, -1)
  prefix <- if (length(earlier) > 0) paste0(toString(earlier, 40), " and ")
  paste0(if (is.null(earlier) && settings$h > 1) "1 to ", prefix, format_steps_ahead(settings$h))
}
