# Converts the engine's results for one regression to forecasts of the response, and maps them to
# targets and timeline rows.

# Implements `get_forecasts()` for a fit `x` whose `targets` are the engine's.
compute_plan_forecasts <- function(x, targets, requested = character()) {
  plan <- x$plan
  response_count <- length(plan$design$y)
  statistics <- get_fit_statistics(x, list_engine_statistics(plan, requested))
  # Most fits need neither `sigma` nor `targets`, so both stay unevaluated promises.
  delayedAssign("sigma", statistics$sigma %||% run_plan(plan, "sigma")$sigma)
  lapply(seq_len(response_count), function(r) {
    values <- lapply(statistics, slice_response, r, response_count)
    transform <- slice_transform(plan$design$transforms[[r]], targets$row)
    mu <- values[["forecast"]]
    scale <- values$forecast_sd
    out_of_range <- find_out_of_range(mu, transform, find_latest_responses(plan, r)[targets$origin])
    # The square of a negative forecast still has a mean, which fable reports.
    if (length(out_of_range) > 0 && !is_square_root(transform)) {
      mu[out_of_range] <- NA
      scale <- if (!is.null(scale)) replace(scale, out_of_range, NA)
    }
    moments <- compute_response_moments(mu, scale, transform, plan$settings$bias_adjust)
    forecasts <- list(
      mean = moments$mean,
      sd = moments$sd,
      mu = mu,
      scale = scale,
      transforms = list(transform),
      origin_df = values$df
    )
    if (any(c("status", "explosive") %in% requested)) {
      get_sd_ratio <- function(i) {
        weights <- plan$design$weights
        weights <- if (length(weights) == 1) weights else get_target_weights(plan, targets)[i]
        weights[is.na(weights) | weights == 0] <- 1
        summand_count <- if (identical(plan$design$cumulative, "sum")) targets$h[i] else 1
        residual_sd <- slice_response(sigma, r, response_count)[targets$origin[i]]
        scale[i] / summand_count * sqrt(weights) / residual_sd
      }
      # This bound on the largest ratio rules out divergence in most fits, without a vector of them.
      is_bounded <- !is_iterated(plan) ||
        identical(plan$design$weights, 1) &&
          max(scale, 0, na.rm = TRUE) <= 20 * min(sigma, Inf, na.rm = TRUE)
      explosive <- find_explosive(forecasts, moments, get_sd_ratio, targets$h, !is_bounded)
      forecasts$explosive <- setdiff(explosive, out_of_range)
    }
    if ("status" %in% requested) {
      forecasts$status <- add_statuses(values$status, out_of_range, forecasts$explosive)
    }
    forecasts
  })
}

# Returns the engine statistics that `get_forecasts()` needs for `requested`.
list_engine_statistics <- function(plan, requested = character()) {
  checks_growth <- is_iterated(plan) && any(c("status", "explosive") %in% requested)
  checks_skew <- is_transformed(plan) && (plan$settings$bias_adjust || "status" %in% requested)
  c(
    "forecast",
    if (checks_skew || checks_growth || "sd" %in% requested) "forecast_sd",
    if (checks_growth) "sigma",
    requested[requested %in% c("status", "df")]
  )
}

is_transformed <- function(plan) {
  any(lengths(plan$design$transforms) > 0)
}

is_iterated <- function(plan) {
  !is.null(plan$design$recursive_lags)
}

# Returns the `requested` engine statistics of `fit`, and computes those that it does not store.
get_fit_statistics <- function(fit, requested) {
  absent <- setdiff(requested, names(fit$results))
  computed <- if (length(absent) > 0) run_plan(fit$plan, absent, shared = fit$results[["shared"]])
  c(fit$results, computed)[requested]
}

# Returns the part of `values` for response `r`. `responses` is the number of responses.
slice_response <- function(values, r, responses) {
  size <- length(values) / responses
  if (responses == 1) values else values[seq2((r - 1) * size + 1, r * size)]
}

# Returns the last observed value of response `r` at each origin, on the model's scale.
find_latest_responses <- function(plan, r) {
  timeline <- plan$timeline
  y <- get_model_response(plan, r)
  observed_rows <- which(!is.na(y))
  origin_rows <- count_rows_through(get_origin_points(plan$schedule), timeline)
  last <- c(NA, observed_rows)[findInterval(origin_rows, observed_rows) + 1L]
  series_offsets <- compute_offsets(timeline$row_counts)[get_origin_series(plan$schedule)]
  y[replace(last, last <= series_offsets, NA)]
}

# Explosive forecasts -----------------------------------------------------------------------------

# Returns the indices of explosive `forecasts`: those that are numerically exact but too uncertain
# to use. The test reads only each forecast's origin, so it has no look-ahead and does not depend on
# chunking. `moments` is from `compute_response_moments()`. `get_sd_ratio(i)` returns the sd of
# forecasts `i` divided by the residual sd, on the model's scale.
find_explosive <- function(forecasts, moments, get_sd_ratio, h, may_diverge) {
  # A random walk's sd grows as `sqrt(h)`, and an explosive autoregression's exponentially.
  diverging <- if (may_diverge) which(h > 1 & get_sd_ratio(seq_along(h)) > 10 * h)
  transform <- forecasts$transforms[[1]]
  if (length(transform) == 0 || is.null(forecasts$scale)) {
    return(diverging)
  }
  i <- as.integer(moments$unreliable)
  overflowing <- i[!is.finite(moments$sd[i]) & !is.na(forecasts$mu[i] + forecasts$scale[i])]
  skewed <- NULL
  # A square is skewed near zero, but stays small there.
  if (length(i) > 0 && !is_square_root(transform)) {
    mu <- forecasts$mu[i]
    scale <- forecasts$scale[i]
    transform <- slice_transform(transform, i)
    derivatives <- differentiate_inverse(mu, transform)
    # For a log, the skew is the sd on the model's scale.
    skew <- abs(derivatives$curvature / derivatives$slope) * scale
    limits <- compute_response_limits(mu, scale, transform)
    width <- limits$upper - limits$lower
    near_pole <- is.infinite(width) | abs(derivatives$curvature) * scale^2 > 2 * width
    skewed <- i[which(near_pole | (skew > 2 & get_sd_ratio(i) > 3 * sqrt(h[i])))]
  }
  unique(c(diverging, overflowing, skewed))
}

# Sets the engine's `status` codes at the indices `out_of_range` and `explosive`.
add_statuses <- function(status, out_of_range, explosive) {
  if (length(out_of_range) + length(explosive) == 0) {
    return(status)
  }
  explosive <- explosive[status[explosive] == get_status_code("ok")]
  status[explosive] <- get_status_code("explosive")
  status[out_of_range] <- get_status_code("out_of_range")
  status
}

count_explosive <- function(status) {
  code <- get_status_code("explosive")
  # Most backtests have none, which `max()` shows without allocating.
  if (max(status, 0, na.rm = TRUE) < code) 0L else sum(status == code, na.rm = TRUE)
}

# Reports `count` explosive forecasts, for results that have no status column.
report_explosive <- function(count) {
  if (count > 0) {
    inform_rollfit(
      c(
        "{count} of these forecasts {?is/are} explosive, and too uncertain to use.",
        i = "Give a later {.arg start}, a larger {.arg min_obs} or a milder transform."
      ),
      "explosive"
    )
  }
}

# Targets -----------------------------------------------------------------------------------------

# Returns the `origin`, `row`, `h` and `series` of the engine's forecasts of one response.
list_engine_targets <- function(plan, ...) {
  targets <- locate_targets(plan$schedule, plan$timeline, ...)
  targets$series <- get_origin_series(plan$schedule)[targets$origin]
  targets
}

# Returns the engine's targets at the requested horizons only.
list_plan_targets <- function(plan) {
  targets <- list_engine_targets(plan, get_plan_horizons(plan))
  if (is.null(plan$settings$horizon_span)) {
    targets
  } else {
    slice_columns(targets, is_within_horizon_span(targets, plan))
  }
}

# Whether each of `targets` is within `horizon_span`, which is set when `h` is a duration.
is_within_horizon_span <- function(targets, plan) {
  span <- plan$settings$horizon_span
  if (is.null(span)) {
    return(TRUE)
  }
  is_within <- is_within_duration(span, plan$timeline, targets$row, targets$h)
  if (!is_same_span(span, plan$settings$step)) {
    return(is_within)
  }
  # If `h` equals `step`, each origin forecasts up to the next, even if a holiday moved either.
  steps <- diff(get_origin_points(plan$schedule))
  steps <- c(replace(steps, diff(get_origin_series(plan$schedule)) != 0, NA), NA)[targets$origin]
  (targets$h <= steps) %|% is_within
}

get_plan_horizons <- function(plan) {
  plan$settings$horizons %||% seq_len(plan$schedule$h)
}

get_origin_labels <- function(schedule, timeline) {
  rows <- count_rows_through(get_origin_points(schedule), timeline)
  # An origin before a series' first row has no time.
  rows[(compute_offsets(schedule$origins) + 1L)[schedule$n_train == 0 & schedule$origins > 0]] <- NA
  get_row_labels(rows, get_origin_series(schedule), timeline)
}

# Returns a vector over the timeline's rows with the engine's `values` for horizon `h`, or NA.
spread_over_target_rows <- function(values, plan, h) {
  schedule <- plan$schedule
  timeline <- plan$timeline
  if (isTRUE(schedule$first_h > 1)) {
    rows <- locate_targets(schedule, timeline)$row
    return(replace(rep.int(NA_real_, timeline$rows), rows, values))
  }
  if (schedule$h == 1 && schedule$step == 1 && is.null(schedule$offsets)) {
    # Each series' targets are its last rows.
    ends <- cumsum(timeline$point_counts)
    row_offsets <- count_rows_through(ends - pmax(schedule$origins - 1L, 0L), timeline)
    counts <- count_rows_through(ends, timeline) - row_offsets
  } else {
    points <- get_origin_points(schedule)
    horizon_counts <- count_horizons_in_data(schedule, points)
    origin_rows <- count_rows_through(points, timeline)
    value_offsets <- compute_offsets(
      count_rows_through(points + horizon_counts, timeline) - origin_rows
    )
    # An origin that does not reach the horizon has no rows there.
    row_offsets <- count_rows_through(points + pmin(horizon_counts, h - 1L), timeline)
    counts <- count_rows_through(points + pmin(horizon_counts, h), timeline) - row_offsets
    values <- values[sequence(counts, from = value_offsets - origin_rows + row_offsets + 1L)]
  }
  spread_runs(values, counts, row_offsets, timeline$rows)
}

# Calls `f(response_values, r)` for each response, and binds the results in the data's row order.
map_responses <- function(plan, values, f) {
  names <- plan$design$responses
  columns <- lapply(seq_along(names), function(r) {
    f(lapply(values, slice_response, r, length(names)), r)
  })
  bind_responses(columns, list(responses = names, timeline = plan$timeline))
}
