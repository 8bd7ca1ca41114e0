# The data mask in which formula expressions are evaluated, and the special functions that it binds.

# Names resolve to `variables`, then to the special functions, then to the formula's constants.
new_mask <- function(blueprint, variables, timeline) {
  specials <- list(
    lag = function(x, k, period = NULL, rank = 1) {
      if (is.null(period) || length(k) == 1) {
        return(compute_lag(x, k, timeline))
      }
      # A lag of 0 checks that `x` has a value for each row, and that no times are tied.
      x <- compute_lag(x, 0, timeline)
      vctrs::vec_slice(x, find_seasonal_rows(k, period, rank, timeline))
    },
    calendar_span = identity,
    timeline_row_index = function() seq_len(timeline$rows),
    moving_mean = function(x, k) compute_moving_window(x, substitute(x), k, "mean", timeline),
    moving_sum = function(x, k) compute_moving_window(x, substitute(x), k, "sum", timeline),
    running_count = function(x) compute_running_window(x, substitute(x), "count", timeline),
    difference = function(x, lag = 1, differences = 1, ...) {
      if (...length() > 0) {
        return(tsibble::difference(x, lag, differences, ...))
      }
      compute_difference(x, substitute(x), lag, differences, timeline)
    },
    trend = function(knots = NULL) build_trend_columns(knots, timeline, blueprint$first_trend),
    season = function(period = NULL) build_season_factor(period, timeline),
    # nolint next: object_name_linter. fable's name.
    fourier = function(period = NULL, K) build_fourier_columns(period, K, timeline),
    box_cox = blueprint$constants[["box_cox"]] %||% box_cox,
    known = identity,
    lead_rows = function(x, k) {
      rows <- seq_len(timeline$rows)
      vctrs::vec_slice(x, match(rows, compute_lag(rows, k, timeline)))
    },
    with_levels = function(x, levels) impose_levels(x, levels, deparse_label(substitute(x)))
  )
  if (timeline$kind == "ts") {
    specials$time <- function(x) timeline$time
    specials$cycle <- function(x) as.integer(build_season_factor(NULL, timeline))
  }
  # A constant may shadow a window function.
  shadowing <- blueprint$constants[names(blueprint$constants) %in% window_functions]
  specials[names(shadowing)] <- shadowing
  list2env(variables, parent = list2env(specials, parent = new_formula_environment(blueprint)))
}

# Returns the mask for `expr` on a `slice` from `slice_timeline()`.
slice_mask <- function(expr, blueprint, variables, slice) {
  inputs <- lapply(select_used_variables(expr, variables), vctrs::vec_slice, slice$order)
  new_mask(blueprint, inputs, slice)
}

select_used_variables <- function(expr, variables) {
  variables[names(variables) %in% all.vars(expr)]
}

# Lags, differences and moving windows -------------------------------------------------------------

compute_lag <- function(x, k, timeline) {
  check_distinct_times(timeline, "`lag()`")
  if (length(k) > 1) {
    return(do.call(cbind, lapply(set_names(k), compute_lag, x = x, timeline = timeline)))
  }
  if (NROW(x) != timeline$rows) {
    stop("`lag()` needs a value for each row.", call. = FALSE)
  }
  vctrs::vec_slice(x, find_lagged_rows(k, timeline$row_counts))
}

compute_difference <- function(x, expr, lag, differences, timeline) {
  check_window_input(x, expr, "difference", timeline)
  for (i in seq_len(differences)) {
    x <- x - compute_lag(x, lag, timeline)
  }
  x
}

# Returns the "mean" or "sum" of `x`, the value of `expr`, over the last `k` time points.
compute_moving_window <- function(x, expr, k, statistic, timeline) {
  check_window_input(x, expr, paste0("moving_", statistic), timeline)
  if (k == Inf) {
    return(compute_running_window(x, expr, statistic, timeline))
  }
  # Each column of a matrix is treated as a further set of series.
  row_counts <- rep.int(timeline$row_counts, NCOL(x))
  values <- compute_moving_totals(as_doubles(x), k, statistic, row_counts, timeline$offset)
  if (is.matrix(x)) matrix(values, nrow(x), dimnames = list(NULL, colnames(x))) else values
}

# Returns the expanding "mean", "sum" or "count" of `x`, or its final "totals". A resumed series
# starts from `timeline$totals`, which already include its first `get_lag_depth(expr)` rows.
compute_running_window <- function(x, expr, statistic, timeline) {
  if (NCOL(x) > 1) {
    stop("With `k = Inf`, it takes one column at a time.", call. = FALSE)
  }
  row_counts <- timeline$row_counts
  included_counts <- as.integer(pmin(row_counts, get_lag_depth(expr) * (timeline$offset > 0)))
  included_rows <- sequence(included_counts, from = compute_offsets(row_counts) + 1L)
  totals <- timeline$totals[[deparse_label(expr)]] %||% matrix(0, length(row_counts), 3)
  x <- as_doubles(x)
  if (length(included_rows) == 0) {
    return(compute_running_totals(x, row_counts, totals, statistic))
  }
  values <- compute_running_totals(replace(x, included_rows, NA), row_counts, totals, statistic)
  if (statistic == "totals") values else replace(values, included_rows, NA)
}

check_window_input <- function(x, expr, function_name, timeline) {
  check_distinct_times(timeline, paste0("`", function_name, "()`"))
  check_numeric(x, deparse_label(expr), "variable")
  if (NROW(x) != timeline$rows) {
    stop("`", function_name, "()` needs a value for each row.", call. = FALSE)
  }
}

# Trends -------------------------------------------------------------------------------------------

# Returns the linear trend from `first_value`, and a hinge column for each of `knots`.
build_trend_columns <- function(knots, timeline, first_value = 1) {
  check_column_limit(length(knots) + 1, "trend()")
  positions <- as.double(get_row_positions(timeline))
  trend <- if (first_value == 1) positions else positions + (first_value - 1)
  if (length(knots) == 0) {
    return(trend)
  }
  hinges <- lapply(seq_along(knots), function(i) {
    time <- get_knot_time(knots[i], timeline)
    pmax(
      0,
      if (is.null(time)) trend - knots[[i]] else count_steps_after_knot(time, positions, timeline)
    )
  })
  do.call(cbind, c(list(trend = trend), set_names(hinges, paste0("trend_", format(knots)))))
}

# Returns the index time of `knot`, or NULL if `knot` is a value of the trend.
get_knot_time <- function(knot, timeline) {
  index <- timeline$index
  if (is_number(knot)) {
    return(if (!is.null(index) && !is.object(index)) as.double(knot))
  }
  if (is.null(index)) {
    abort_argument(knot, "knots", "a number, since the data have no index")
  }
  parse_index_value(knot, timeline, "knots")
}

# Returns each row's distance from `time`: in grid steps if its series uses grid positions, and
# otherwise in time points.
count_steps_after_knot <- function(time, positions, timeline) {
  row_counts <- timeline$row_counts
  point_distances <- positions - repeat_by_series(count_points_to_knot(timeline, time), row_counts)
  step <- replace(timeline$calendar$step, !uses_grid_positions(timeline), NA)
  if (all(is.na(step))) {
    return(point_distances)
  }
  grid_distances <- (get_shared_times(timeline) - time) / repeat_by_series(step, row_counts)
  ifelse(is.na(grid_distances), point_distances, grid_distances)
}

# Returns the number of time points of each series up to and including `time`.
count_points_to_knot <- function(timeline, time) {
  UseMethod("count_points_to_knot")
}

# If `time` precedes the rows of a resumed series, the count is in `timeline$knots`.
#' @export
count_points_to_knot.default <- function(timeline, time) {
  counts <- count_points_through(time, timeline)
  ifelse(counts > 0, counts + timeline$offset, timeline$knots[[format_knot_name(time)]] %||% 0)
}

#' @export
count_points_to_knot.rollfit_pooled_timeline <- function(timeline, time) {
  count <- count_points_through(time, timeline$shared_index)
  rep.int(as.double(count), length(timeline$point_counts))
}

format_knot_name <- function(time) {
  sprintf("%.17g", time)
}

# Returns the `knots` field of a timeline that resumes `timeline`: a data frame of series by knots.
count_points_to_knots <- function(blueprint, timeline) {
  calls <- find_calls(list_model_expressions(blueprint), "trend")
  times <- unique(unlist(lapply(calls, function(call) {
    knots <- if (length(call) > 1) eval(call[[2]], new_formula_environment(blueprint))
    lapply(seq_along(knots), function(i) get_knot_time(knots[i], timeline))
  })))
  times <- set_names(as.double(times), format_knot_name(times))
  counts <- lapply(times, function(time) count_points_to_knot(timeline, time))
  vctrs::new_data_frame(counts, n = length(timeline$point_counts))
}
