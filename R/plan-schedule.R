# A schedule tells the engine where the origins and training windows of each series are. Time points
# are indexed across all series, except `n_train`, which counts within a series.

# The schedule whose first origins follow `n_train` time points, for the user's `start`.
build_schedule <- function(timeline, settings, n_train, start) {
  UseMethod("build_schedule")
}

#' @export
build_schedule.rollfit_timeline <- function(timeline, settings, n_train, start) {
  new_schedule(
    timeline,
    settings,
    n_train,
    build_step_grid(start, timeline, settings$step, n_train)
  )
}

# A series has no origin if its `n_train` is NA or exceeds its length. `grid` is evaluated only if
# `settings$step` is a duration.
new_schedule <- function(
  timeline,
  settings,
  n_train,
  grid = build_step_grid(NULL, timeline, settings$step, n_train)
) {
  point_counts <- timeline$point_counts
  n_train <- rep_len(n_train, length(point_counts))
  n_train[n_train > point_counts] <- NA
  step <- if (is_duration(settings$step)) 1L else settings$step
  origin_counts <- (point_counts - n_train) %/% step + 1L
  origin_counts[is.na(n_train)] <- 0L
  n_train[is.na(n_train)] <- 0L
  schedule <- list(
    point_counts = point_counts,
    n_train = as.integer(n_train),
    origins = as.integer(origin_counts),
    point_rows = timeline$point_rows,
    step = step,
    h = settings$h
  )
  if (is_duration(settings$step)) {
    schedule <- filter_origins(
      schedule,
      is_step_origin(timeline, settings$step, grid$from, grid$is_open)
    )
  }
  if (is_duration(settings$window)) {
    schedule$window_starts <- compute_window_starts(timeline, settings$window)
  } else if (settings$window < max(point_counts)) {
    schedule["window"] <- settings$window
  }
  if (settings$embargo > 0) {
    schedule$embargo <- settings$embargo
  }
  schedule
}

# Retains the origins whose time points are `is_selected`. The result lists their `offsets` from the
# first origin of each series, and its `step` is the minimum distance between origins.
filter_origins <- function(schedule, is_selected) {
  points <- get_origin_points(schedule)
  selected <- which(is_selected[points])
  series <- get_origin_series(schedule)[selected]
  n_train <- points[selected] - compute_offsets(schedule$point_counts)[series]
  schedule$origins <- tabulate(series, length(schedule$point_counts))
  schedule$n_train <- n_train[match(seq_along(schedule$point_counts), series)] %|% 0L
  schedule$offsets <- vctrs::vec_chop(n_train - schedule$n_train[series], sizes = schedule$origins)
  steps <- diff(n_train)[diff(series) == 0]
  schedule$step <- if (length(steps) > 0) min(steps) else 1L
  schedule
}

# Origins and targets ------------------------------------------------------------------------------

# The time point of each origin.
get_origin_points <- function(schedule) {
  first <- compute_offsets(schedule$point_counts) + schedule$n_train
  if (is.null(schedule$offsets)) {
    return(sequence(schedule$origins, from = first, by = schedule$step))
  }
  rep.int(first, schedule$origins) + unlist(schedule$offsets[schedule$origins > 0])
}

get_origin_series <- function(schedule) {
  rep.int(seq_along(schedule$origins), schedule$origins)
}

# The number of horizons that lie within the data, for the origins at time points `points`.
count_horizons_in_data <- function(schedule, points) {
  pmin(schedule$h, rep.int(cumsum(schedule$point_counts), schedule$origins) - points)
}

# For each forecast, in the engine's order: the index of its `origin`, its `row` in the timeline and
# its horizon `h`.
locate_targets <- function(
  schedule,
  timeline,
  horizons = seq2(schedule$first_h %||% 1L, schedule$h)
) {
  points <- get_origin_points(schedule)
  if (length(horizons) == 1) {
    origin <- which(
      points <= repeat_by_series(cumsum(schedule$point_counts) - horizons, schedule$origins)
    )
    row <- points[origin] + horizons
    h <- rep.int(horizons, length(origin))
  } else {
    horizon_counts <- count_horizons_in_data(schedule, points)
    has_all_horizons <- length(horizons) == schedule$h
    counts <- if (has_all_horizons) horizon_counts else findInterval(horizon_counts, horizons)
    origin <- sequence(counts, from = seq_along(points), by = 0L)
    h <- if (has_all_horizons) sequence(counts) else horizons[sequence(counts)]
    row <- if (has_all_horizons) sequence(counts, from = points + 1L) else points[origin] + h
  }
  expand_tied_targets(timeline, list(origin = origin, row = row, h = h))
}

# Converts `targets`, whose `row` indexes time points, to one target for each row.
expand_tied_targets <- function(timeline, targets) {
  UseMethod("expand_tied_targets")
}

#' @export
expand_tied_targets.rollfit_timeline <- function(timeline, targets) {
  targets
}

#' @export
expand_tied_targets.rollfit_tied_timeline <- function(timeline, targets) {
  row_offsets <- timeline$point_rows[targets$row]
  row_counts <- timeline$point_rows[targets$row + 1L] - row_offsets
  list(
    origin = rep.int(targets$origin, row_counts),
    row = sequence(row_counts, from = row_offsets + 1L),
    h = rep.int(targets$h, row_counts)
  )
}

# The result of `locate_targets()`, encoded as runs of consecutive horizons: the `origin`, `row` and
# `h` of each run's first target, and its `length`.
locate_runs <- function(schedule, timeline) {
  UseMethod("locate_runs", timeline)
}

#' @export
locate_runs.rollfit_timeline <- function(schedule, timeline) {
  points <- get_origin_points(schedule)
  first_h <- as.integer(schedule$first_h %||% 1L)
  run_lengths <- as.integer(count_horizons_in_data(schedule, points)) - first_h + 1L
  origin <- which(run_lengths > 0)
  list(
    origin = origin,
    row = points[origin] + first_h,
    h = rep.int(first_h, length(origin)),
    length = run_lengths[origin]
  )
}

#' @export
locate_runs.rollfit_tied_timeline <- function(schedule, timeline) {
  as_single_runs(locate_targets(schedule, timeline))
}

as_single_runs <- function(targets) {
  c(targets[c("origin", "row", "h")], list(length = rep.int(1L, length(targets$row))))
}

# The number of targets. With tied times it is an estimate, from the mean rows per time point.
count_targets <- function(schedule, timeline) {
  if (!is.null(schedule$offsets)) {
    point_count <- sum(as.double(count_horizons_in_data(schedule, get_origin_points(schedule))))
    return(point_count * timeline$rows / sum(schedule$point_counts))
  }
  # An origin is complete if all `h` horizons lie within the data, and truncated otherwise.
  remaining <- as.double(schedule$point_counts - schedule$n_train)
  complete_count <- pmin(pmax((remaining - schedule$h) %/% schedule$step + 1, 0), schedule$origins)
  truncated_count <- schedule$origins - complete_count
  max_truncated_h <- remaining - complete_count * schedule$step
  point_count <- complete_count *
    schedule$h +
    truncated_count * (max_truncated_h - (truncated_count - 1) * schedule$step / 2)
  sum(point_count) * timeline$rows / sum(schedule$point_counts)
}

# The argument `start` -----------------------------------------------------------------------------

# Converts `start` to `n_train`, the number of time points through each series' first origin. It is
# 0 for a series that begins after a dated `start`, and NA for one that ends before. The result is
# NULL if `min_obs` determines the first origins. A duration is measured from `first_times`.
resolve_start <- function(start, timeline, settings, first_times) {
  UseMethod("resolve_start", timeline)
}

#' @export
resolve_start.rollfit_timeline <- function(
  start,
  timeline,
  settings,
  first_times = get_first_point_times(timeline)
) {
  series_count <- length(timeline$point_counts)
  if (is.null(start)) {
    return(if (has_count_window(settings)) rep.int(settings$window, series_count) - timeline$offset)
  }
  time <- resolve_start_time(start, timeline, first_times)
  duration <- as_duration(start)
  if (is.null(time)) {
    rep.int(check_count_start(start, timeline), series_count) - timeline$offset
  } else if (is.null(duration)) {
    count_points_to_start(time, timeline)
  } else {
    count_points_to_start(
      time - 2 * get_time_tolerance(timeline),
      timeline,
      get_duration_times(timeline, duration)
    )
  }
}

get_first_point_times <- function(timeline) {
  timeline$time[compute_offsets(timeline$row_counts) + 1L]
}

# The time that `start` specifies, which for a duration is one for each series. NULL for a count.
resolve_start_time <- function(start, timeline, first_times) {
  if (is_bare_numeric(start, 2) && timeline$kind == "ts" && !anyNA(start)) {
    return(start[[1]] + (start[[2]] - 1) / timeline$frequency)
  }
  if (is_count_start(start, timeline)) {
    return(NULL)
  }
  duration <- as_duration(start)
  if (is.null(duration)) {
    return(parse_index_value(start, timeline, "start"))
  }
  first_times <- get_duration_times(
    timeline,
    duration,
    first_times,
    rep.int(1L, length(timeline$point_counts))
  )
  shift_time(first_times, duration, 1, timeline$index, "start", timeline$calendar)
}

# A bare number is a count, unless it is a date code or a year of a `ts`, or it exceeds the length
# of every series and lies in the range of a numeric index.
is_count_start <- function(start, timeline) {
  date_code <- timeline$grid_options$date_code %||% "none"
  if (date_code != "none" && is_number(start) && detect_date_code(start) == date_code) {
    return(FALSE)
  }
  if (is.null(timeline$index) || !is_number(start) || is.object(timeline$index)) {
    return(is.null(timeline$index) || is_bare_numeric(start))
  }
  time_range <- get_time_range(timeline)
  if (timeline$kind == "ts") {
    first_year <- floor(time_range[[1]] - timeline$offset[[1]] / timeline$frequency + 1e-5)
    # An undated `ts` begins at 1. A year need not be in the data, so later rows don't change this.
    if (abs(first_year) >= 1000 && start >= max(first_year, 1000) && start <= last_calendar_year) {
      return(FALSE)
    }
  }
  start <= max(timeline$offset + timeline$point_counts) ||
    start < time_range[[1]] ||
    start > time_range[[2]]
}

last_calendar_year <- 2100

check_count_start <- function(start, timeline) {
  has_numeric_index <- !is.null(timeline$index) && !is.object(timeline$index)
  if (has_numeric_index && is_number(start) && is.finite(start) && (start < 1 || start %% 1 != 0)) {
    abort_rollfit(
      c(
        "{.arg start} counts time points, so it must be a whole number of at least 1, not {start}.",
        i = "For that value of {.var {timeline$index_name}}, write {.code start = I({start})}."
      ),
      "argument"
    )
  }
  check_count(start)
}

# The time points of each series through `time`, or NA if the series ends before `time`.
count_points_to_start <- function(time, timeline, times = get_point_times(timeline)) {
  tolerance <- get_time_tolerance(timeline)
  n_train <- count_points_through(time + tolerance, timeline, times = times)
  has_ended <- times[cumsum(timeline$point_counts)] < time - tolerance - get_end_tolerance(timeline)
  replace(n_train, has_ended & n_train == timeline$point_counts, NA)
}

# With a count `window` and no `start`, an explicit `min_obs` allows origins before the window is
# full.
starts_at_min_obs <- function(start, settings) {
  is.null(start) && has_count_window(settings) && !is.null(settings$min_obs)
}

# The arguments `from` and `is_open` of `is_step_origin()` for each series, if `step` is a duration.
# `from` is the time of `start`, or that of time point `n_train` if `start` is a count or NULL.
build_step_grid <- function(
  start,
  timeline,
  step,
  n_train,
  first_times = get_first_point_times(timeline)
) {
  require_index_unit(timeline$index, timeline$calendar, step, "step")
  ones <- rep.int(1L, length(timeline$point_counts))
  from <- if (!is.null(start)) resolve_start_time(start, timeline, first_times)
  if (!is.null(from)) {
    n_train <- resolve_start(start, timeline, NULL, first_times)
  }
  has_point <- (n_train * ones >= 1 & n_train <= timeline$point_counts) %|% FALSE
  first_origins <- replace(compute_offsets(timeline$point_counts) + n_train, !has_point, NA)
  # A `step` in months on monthly data is measured from a time point, not from a day in its month.
  starts_at_point <- is.null(from) | has_point & is_measured_by_month(timeline, step)
  from <- get_duration_times(timeline, step, (from %||% timeline$time[[1]]) * ones, ones)
  vctrs::data_frame(
    from = ifelse(starts_at_point, get_duration_times(timeline, step)[first_origins], from),
    is_open = !starts_at_point & !is.null(as_duration(start))
  )
}
