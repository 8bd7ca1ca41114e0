# Lags and origins belong to a series, and a fit belongs to a *fit group*. The two coincide unless
# the model has `pool` or `split`. A plan with fit groups runs as two jobs: the first trains the
# groups, and the second forecasts each series from their states.
#
# A *fit point* is a time point of `get_fit_timeline()`. A *cell* is the rows of one group at one
# fit point, and has the code `(group - 1) * span + fit_point`.

# Returns NULL if each series has one fit, and otherwise a list of:
# * `keys`, `first_series`: the key values and the first series of each group.
# * `group`: the group of each series or, if it `varies` within a series, of each row. NA for none.
# * `cells`, `span`, `rows`: the sorted cell codes, their multiplier, and the cells' row counts.
# * `order`: the timeline's rows, sorted by cell. If `training_counts` is given, it includes only
#   that many leading rows of each series.
find_fit_groups <- function(blueprint, variables, timeline, training_counts = NULL) {
  if (length(blueprint$split) == 0 && !is_pooled(timeline)) {
    return(NULL)
  }
  fit_groups <- assign_fit_groups(evaluate_split(blueprint, variables, timeline), timeline)
  points <- get_row_fit_points(timeline)
  group <- if (fit_groups$varies) {
    fit_groups$group
  } else {
    repeat_by_series(fit_groups$group, timeline$row_counts)
  }
  fit_groups$span <- max(points) + 1
  cells <- if (identical(group, 1L)) points else (group - 1) * fit_groups$span + points
  if (!is.null(training_counts)) {
    first_excluded <- compute_offsets(timeline$row_counts) + training_counts + 1L
    cells[sequence(timeline$row_counts - training_counts, first_excluded)] <- NA
  }
  # If `points` is sorted, a stable sort of the integer `group` gives the same order faster.
  sorts_by_group <- fit_groups$varies && is.null(training_counts) && !is.unsorted(points)
  fit_groups$order <- order(if (sorts_by_group) group else cells, na.last = NA, method = "radix")
  runs <- vctrs::vec_unrep(cells[fit_groups$order])
  c(fit_groups, list(cells = as.double(runs$key), rows = runs$times))
}

# Returns a data frame with a column for each expression in `split`.
evaluate_split <- function(blueprint, variables, timeline) {
  if (length(blueprint$split) > 0) {
    check_distinct_times(timeline, "`split`", "To share a fit among series, set `pool = TRUE`.")
  }
  evaluate <- new_evaluator(blueprint, variables, timeline)
  values <- lapply(blueprint$split, function(expr) {
    if (is.symbol(expr) && as_name(expr) %in% names(timeline$keys)) {
      return(vctrs::vec_rep_each(timeline$keys[[as_name(expr)]], timeline$row_counts))
    }
    x <- with_session(blueprint$session, evaluate(expr))
    check_row_count(x, deparse_label(expr), timeline$rows, expr)
    if (is.factor(x)) {
      x <- structure(c(unclass(x)), levels = levels(x), class = class(x))
    }
    trim_text(x, empty_value = NA)
  })
  vctrs::new_data_frame(values, n = timeline$rows)
}

# Groups the rows by their fit series and their `values` of `split`.
assign_fit_groups <- function(values, timeline) {
  first_rows <- compute_offsets(timeline$row_counts) + 1L
  change_rows <- if (length(values) > 0) cumsum(vctrs::vec_unrep(values)$times) + 1L
  varies <- length(change_rows) > length(first_rows) ||
    !all(change_rows %in% c(first_rows, timeline$rows + 1L))
  series <- if (varies) get_row_series(timeline) else seq_along(first_rows)
  values <- if (varies) values else vctrs::vec_slice(values, first_rows)
  units <- vctrs::data_frame(series = get_fit_series(timeline, series), values = values)
  # Every value of a key identifies a series, including NA and `<aggregated>`.
  is_missing <- lapply(values[!names(values) %in% names(timeline$keys)], detect_missing_split)
  grouped <- which(!Reduce(`|`, is_missing, logical(nrow(units))))
  group <- rep.int(NA_integer_, nrow(units))
  group[grouped] <- vctrs::vec_rank(vctrs::vec_slice(units, grouped), ties = "dense")
  first_units <- match(seq_len(max(group, 0L, na.rm = TRUE)), group)
  series_keys <- slice_nullable(get_fit_timeline(timeline)$keys, units$series[first_units])
  split_keys <- vctrs::vec_slice(values, first_units)[!names(values) %in% names(series_keys)]
  list(
    keys = vctrs::new_data_frame(c(series_keys, split_keys), n = length(first_units)),
    first_series = series[first_units],
    group = group,
    varies = varies
  )
}

detect_missing_split <- function(x) {
  if (inherits(x, "agg_vec")) is.na(x) else !vctrs::vec_detect_complete(x)
}

check_no_fit_groups <- function(plan, operation) {
  if (!is.null(plan$fit_groups)) {
    abort_rollfit("{operation} needs a fit with no {.arg pool} or {.arg split}.", "argument")
  }
}

# Fit points ---------------------------------------------------------------------------------------

# The timeline along which fits advance. For pooled series it is their shared index, as one series.
get_fit_timeline <- function(timeline) {
  timeline$shared_index %||% timeline
}

# Maps indices of `series` to the series of `get_fit_timeline()`.
get_fit_series <- function(timeline, series) {
  UseMethod("get_fit_series")
}

#' @export
get_fit_series.rollfit_timeline <- function(timeline, series) {
  series
}

# The fit point of each row. Plans with fit groups have no tied times.
get_row_fit_points <- function(timeline) {
  UseMethod("get_row_fit_points")
}

#' @export
get_row_fit_points.rollfit_timeline <- function(timeline) {
  seq_len(timeline$rows)
}

# The number of fit points before each series' first time point.
get_fit_point_offsets <- function(timeline) {
  UseMethod("get_fit_point_offsets")
}

#' @export
get_fit_point_offsets.rollfit_timeline <- function(timeline) {
  compute_offsets(timeline$point_counts)
}

# The fit point of each origin. `schedule$now` overrides it, so that pooled series that end at
# different times are all forecast from the latest fit.
get_origin_fit_points <- function(plan) {
  schedule <- plan$schedule
  if (!is.null(schedule$now)) {
    return(rep.int(rep_len(schedule$now, length(schedule$origins)), schedule$origins))
  }
  shifts <- get_fit_point_offsets(plan$timeline) - compute_offsets(plan$timeline$point_counts)
  get_origin_points(schedule) + rep.int(shifts, schedule$origins)
}

# The group whose fit each origin uses: that of its target, or of its last row if it has no target.
get_origin_groups <- function(plan) {
  schedule <- plan$schedule
  fit_groups <- plan$fit_groups
  if (!fit_groups$varies) {
    return(rep.int(fit_groups$group, schedule$origins))
  }
  if (schedule$h > (schedule$first_h %||% 1L)) {
    abort_rollfit(
      c(
        "{.arg split} varies within a series, so a single model cannot forecast every horizon.",
        i = "Set {.code direct = TRUE}."
      ),
      "argument"
    )
  }
  points <- get_origin_points(schedule)
  has_target <- count_horizons_in_data(schedule, points) == schedule$h & !isTRUE(schedule$own)
  fit_groups$group[points + has_target * schedule$h]
}

# The number of cells up to and including that of `group` at fit point `point`.
count_cells_through <- function(fit_groups, group, point) {
  findInterval((group - 1) * fit_groups$span + point, fit_groups$cells)
}

# The time points that each series needs until one of its groups has `row_count` usable rows.
count_points_until_group_fit <- function(plan, data, row_count) {
  fit_groups <- plan$fit_groups
  timeline <- plan$timeline
  groups <- seq_along(fit_groups$first_series)
  cell_ends <- cumsum(fit_groups$rows)
  cell_offsets <- count_cells_through(fit_groups, c(groups, length(groups) + 1L), 0)
  row_offsets <- c(0L, cell_ends)[cell_offsets + 1L]
  data <- c(data, list(order = fit_groups$order))
  last_rows <- row_offsets[groups] + count_rows_until_usable(data, diff(row_offsets), row_count)
  points <- fit_groups$cells[findInterval(last_rows - 1, cell_ends) + 1L] %% fit_groups$span
  by_point <- order(points)
  earliest <- match(
    get_fit_series(timeline, seq_along(timeline$point_counts)),
    get_fit_series(timeline, fit_groups$first_series[by_point])
  )
  as.integer(points[by_point][earliest] - get_fit_point_offsets(timeline))
}

# Results by group ---------------------------------------------------------------------------------

# Returns the plan that gives one result for each fit, instead of each origin of each series.
schedule_by_fit_group <- function(plan) {
  if (is.null(plan$fit_groups)) {
    return(plan)
  }
  update_schedule(plan, fits = list_group_fits(plan$timeline, plan))
}

# The `group` and fit `point` of each of the plan's fits, sorted by both.
list_group_fits <- function(timeline, plan) {
  UseMethod("list_group_fits")
}

#' @export
list_group_fits.rollfit_timeline <- function(timeline, plan) {
  series <- plan$fit_groups$first_series
  origin_counts <- plan$schedule$origins
  check_memory(4 * sum(as.double(origin_counts[series])), "The table of fits")
  list(
    group = rep.int(seq_along(series), origin_counts[series]),
    point = get_origin_fit_points(plan)[get_series_rows(origin_counts, series)]
  )
}

# For each per-origin result of a plan: its `group`, which is a row of `keys`; the `series` whose
# columns it has; and its `row` in the timeline `clock`.
locate_result_cells <- function(plan) {
  fits <- plan$schedule[["fits"]]
  timeline <- plan$timeline
  if (is.null(fits)) {
    series <- get_origin_series(plan$schedule)
    row <- count_rows_through(get_origin_points(plan$schedule), timeline)
    return(list(keys = timeline$keys, group = series, series = series, clock = timeline, row = row))
  }
  list(
    keys = plan$fit_groups$keys,
    group = fits$group,
    series = plan$fit_groups$first_series[fits$group],
    clock = get_fit_timeline(timeline),
    row = fits$point
  )
}

count_result_cells <- function(plan) {
  fits <- plan$schedule[["fits"]]
  if (is.null(fits)) sum(plan$schedule$origins) else length(fits$group)
}

# A target has no group if a variable of `split` is missing.
mark_ungrouped_targets <- function(status, plan) {
  if (!anyNA(plan$fit_groups$group)) {
    return(status)
  }
  origins <- locate_targets(plan$schedule, plan$timeline)$origin
  replace(status, is.na(get_origin_groups(plan))[origins], get_status_code("missing_predictor"))
}

# Jobs ---------------------------------------------------------------------------------------------

# Converts a `job` that fits each series separately to one that uses the groups' fits. `states` is
# a cached result of `compute_shared_states()`.
attach_shared_states <- function(job, plan, states = NULL) {
  if (!is.null(plan$schedule[["fits"]])) {
    return(build_group_job(job, plan, plan$schedule$fits))
  }
  job$shared_states <- states %||% compute_shared_states(job, plan)
  job$schedule[c("window", "window_starts", "embargo")] <- NULL
  job$initial_states <- NULL
  job
}

# Returns the `states` of the fits that the origins use, and in `state_indices` each origin's index
# in them.
compute_shared_states <- function(job, plan) {
  # An origin with no group uses an extra, empty group.
  group <- get_origin_groups(plan) %|% (length(plan$fit_groups$first_series) + 1L)
  if (length(group) == 0) {
    return(NULL)
  }
  cells <- group_rows(list(group = group, point = get_origin_fit_points(plan) + 1L))
  column_count <- length(plan$design$terms) + length(job$data$y)
  check_memory(
    cells$count * column_count^2 / 2,
    "The groups' fits",
    "Raise {.arg step} or {.arg start}."
  )
  job$readout <- list(kind = "state")
  fits <- list(group = cells$keys$group, point = cells$keys$point - 1)
  list(states = run_job(build_group_job(job, plan, fits))$state, state_indices = cells$id)
}

# The job that has a series for each group and an origin for each of `fits`, which must be sorted by
# group and fit point.
build_group_job <- function(job, plan, fits) {
  fit_groups <- plan$fit_groups
  fit_timeline <- get_fit_timeline(plan$timeline)
  groups <- vctrs::vec_unrep(fits$group)
  cell_offsets <- count_cells_through(fit_groups, groups$key, 0)
  cell_counts <- count_cells_through(fit_groups, groups$key + 1, 0) - cell_offsets
  cells <- sequence(cell_counts, from = cell_offsets + 1L)
  cell_sizes <- fit_groups$rows[cells]
  cumulative_rows <- c(0L, cumsum(fit_groups$rows))
  row_offsets <- cumulative_rows[cell_offsets + 1L]
  row_counts <- cumulative_rows[cell_offsets + cell_counts + 1L] - row_offsets
  # The job omits the rows of groups that are not in `fits`.
  omitted_counts <- rep.int(row_offsets - compute_offsets(row_counts), groups$times)
  count_job_rows <- function(point) {
    cumulative_rows[count_cells_through(fit_groups, fits$group, point) + 1L] - omitted_counts
  }
  decays <- job$log2_decay > 0
  get_decay_time <- function(point) {
    if (is_duration(plan$settings$half_life)) fit_timeline$time[point] else as.double(point)
  }

  # Each fit trains on the fit points in `(window_starts, window_ends]`.
  window <- plan$settings$window
  window_starts <- if (is_duration(window)) {
    compute_window_starts(fit_timeline, window)[fits$point]
  } else {
    pmax(fits$point - window, 0)
  }
  window_ends <- pmax(fits$point - (plan$schedule$embargo %||% 0L), window_starts)

  job$data$order <- if (sum(row_counts) == length(fit_groups$order)) {
    fit_groups$order
  } else {
    fit_groups$order[sequence(row_counts, row_offsets + 1L)]
  }
  job$data$clock <- if (decays) {
    rep.int(get_decay_time(fit_groups$cells[cells] %% fit_groups$span), cell_sizes)
  }
  job$schedule <- list(
    point_counts = cell_counts,
    point_rows = if (length(cell_sizes) < sum(row_counts)) c(0L, cumsum(cell_sizes)),
    n_train = 0L * cell_counts,
    origins = groups$times,
    step = 1L,
    h = 0L,
    windows = list(
      first = count_job_rows(window_starts),
      end = count_job_rows(window_ends),
      time = if (decays) get_decay_time(fits$point)
    )
  )
  if (!is.null(job$initial_states)) {
    first_time <- min(job$schedule$windows$time, Inf)
    job$initial_states <- merge_group_states(job, plan, groups$key, first_time)
  }
  job$readout[c("offset", "recursive_lags")] <- list(0, NULL)
  if (length(job$readout$min_obs) > 1) {
    job$readout$min_obs <- job$readout$min_obs[fit_groups$first_series[groups$key]]
  }
  replace(job, "by_point", FALSE)
}

# Merges the initial states of the series in `job` into one for each of `groups`. All rows in a
# series' state belong to the group of its first row in the plan. A group with no state gets an
# empty one at `first_time`.
merge_group_states <- function(job, plan, groups, first_time) {
  timeline <- plan$timeline
  fit_groups <- plan$fit_groups
  row_offsets <- compute_offsets(timeline$row_counts)
  group <- match(
    if (fit_groups$varies) fit_groups$group[row_offsets + 1L] else fit_groups$group,
    groups
  )
  series <- vctrs::data_frame(
    states = t(job$initial_states$states),
    time = job$initial_states$times,
    group = group
  )
  if (!is_duration(plan$settings$half_life)) {
    # Convert positions within each series to fit points.
    series$time <- series$time + (get_fit_point_offsets(timeline) - timeline$offset)
  }
  state_layout <- list(
    intercept = job$data$intercept,
    keeps_sums = job$data$keeps_sums,
    groups = list(seq_along(job$data$y)),
    log2_decay = job$log2_decay
  )
  series <- vctrs::vec_slice(series, !is.na(group) & count_trained_rows(series) > 0)
  merged <- merge_states_by_group(state_layout, series, length(plan$design$terms))
  states <- matrix(0, ncol(merged$states), length(groups))
  states[, merged$group] <- t(merged$states)
  times <- rep.int(if (is.finite(first_time)) as.double(first_time) else 0, length(groups))
  list(states = states, times = replace(times, merged$group, merged$time))
}
