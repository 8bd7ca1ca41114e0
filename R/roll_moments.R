#' Rolling means, covariances and distances
#'
#' Computes the means, covariances and other moments of `x` at each row, over an expanding, sliding
#' or exponentially weighted window. The moments at time point `t` use the time points `i` in
#' `(t - window, t]`, with weights `weights[i] * decay^(t - i)`.
#'
#' Rows are never subtracted from a running total. A variance is therefore never negative, a
#' constant window has a variance of exactly zero, and an outlier has no effect after it leaves the
#' window.
#'
#' Series, gaps and tied times are as in [rollfit-data].
#'
#' @inheritSection moments Missing values
#' @param x A numeric vector, matrix or data frame, or a tsibble, `ts`, zoo or xts. Every column is
#'   a variable, except the keys, the index, and a column named in `weights`. There can be up to
#'   1000 variables.
#' @param start The first row to have moments, as in [roll_lm()]. The default is `window` if that is
#'   a count and `min_obs` is not given, and otherwise the first row.
#' @param what Any of the elements of [moments()], and `"mahalanobis"`: each row's squared
#'   Mahalanobis distance under the moments of the previous time point, or `NA` while that
#'   covariance is singular.
#' @param weights A number for each row, evaluated in `x` if that is a data frame.
#' @inheritParams moments
#' @param use Whether `cov`, `cor` and `scatter` come from the `"complete"` rows, or `"pairwise"`
#'   from the rows that have both variables.
#' @inheritParams roll_lm
#' @returns A list with the elements that `what` names, in the row order of `x`, and `NA` before
#'   `start`. For `n` rows of `d` variables:
#' * `mean`, `sd`: `n` by `d` matrices.
#' * `scatter`, `cov`, `cor`, `precision`, `mean_cov`: `d` by `d` by `n` arrays.
#' * `weight`, `weight2`, `n_eff`, `mahalanobis`: vectors of length `n`.
#' @seealso [online_moments()] for rows that arrive over time.
#' @examples
#' returns <- diff(log(EuStockMarkets))
#' rolling <- roll_moments(returns, window = 250, what = c("sd", "cor", "mahalanobis"))
#' tail(rolling$sd)
#' tail(rolling$cor["DAX", "FTSE", ])
#' which.max(rolling$mahalanobis)
#'
#' roll_moments(c(0, 2, 4), decay = 1 / 2, what = "mean")
#'
#' # Ozone is often missing, and wind never is.
#' air <- airquality[c("Ozone", "Wind")]
#' tail(roll_moments(air, window = 30, min_obs = 20, what = "mean")$mean)
#' @export
roll_moments <- function(
  x,
  start = NULL,
  ...,
  what = c("mean", "cov"),
  type = c("unbiased", "population"),
  center = TRUE,
  use = c("complete", "pairwise"),
  min_obs = NULL,
  window = Inf,
  decay = 1,
  half_life = NULL,
  weights = NULL,
  by = NULL,
  index = NULL,
  gaps = NULL,
  time_step = NULL
) {
  check_no_dots(...)
  what <- check_moment_names(what)
  readout <- new_moment_readout(type, center, min_obs)
  use <- check_choice(use, c("complete", "pairwise"))
  settings <- new_settings(window, decay, half_life)
  input <- read_variables(x, enquo(weights), enquo(by), enquo(index))
  if (input$rows == 0) {
    abort_rollfit("{.arg x} has no rows.", "data")
  }
  input <- set_grid_options(input, gaps, time_step)
  timeline <- check_timeline(build_timeline(input), input)
  n_train <- if (!is.null(start) || is.null(min_obs)) resolve_start(start, timeline, settings)
  n_train <- n_train %||% rep.int(1L, length(timeline$point_counts))
  settings$h <- as.integer("mahalanobis" %in% what)
  schedule <- new_schedule(timeline, settings, pmax(n_train, 1L))
  requirement <- describe_start(start, settings)
  report_short_series(schedule$origins == 0, timeline, requirement, start = start)
  check_memory(
    timeline$rows * sum(input$size^moment_dimension_counts[what], schedule$h, na.rm = TRUE),
    "The moments",
    "Ask for fewer in {.arg what}, or use {.fn online_moments}."
  )
  compute_moments <- function(input, requested) {
    design <- build_moment_design(input, timeline)
    plan <- new_plan(timeline = timeline, design = design, settings = settings, schedule = schedule)
    run_moments(plan, c(readout, list(requested = requested)))
  }
  groups <- group_moments_by_rows(what, use, has_incomplete_rows(input))
  values <- c(
    if (length(groups$complete) > 0) compute_moments(input, groups$complete),
    if (length(groups$marginal) > 0) roll_each_variable(compute_moments, input, groups$marginal),
    if (length(groups$pairwise) > 0) {
      roll_each_pair(compute_moments, input, groups$pairwise, sum(timeline$point_counts))
    }
  )
  lapply(set_names(what), function(moment) {
    if (moment == "mahalanobis") {
      to_data_order(values[[moment]], timeline)
    } else {
      spread_moment_over_rows(values[[moment]], moment_dimension_counts[[moment]], input, timeline)
    }
  })
}

check_moment_names <- function(what) {
  if (!is.character(what) || length(what) == 0 || !all(what %in% the$core$moments)) {
    unknown <- if (is.character(what) && length(what) > 0) setdiff(what, the$core$moments)[[1]]
    choices <- paste0("\"", the$core$moments, "\"", collapse = ", ")
    abort_argument(unknown %||% what, "what", paste("among", choices))
  }
  unique(what)
}

# Returns the moments at each time point, and any Mahalanobis distances at each row.
run_moments <- function(plan, readout) {
  check_window_underflow(plan)
  decay_clock <- get_decay_clock(plan)
  values <- run_job(list(
    data = as_engine_data(plan$design, clock = decay_clock$clock),
    schedule = plan$schedule,
    log2_decay = decay_clock$log2_decay,
    readout = readout,
    by_point = TRUE
  ))
  if ("mahalanobis" %in% readout$requested) {
    values$mahalanobis <- spread_over_target_rows(values$mahalanobis, plan, 1L)
  }
  values
}

# `compute_moments(input, requested)` runs the engine on the complete rows of `input`.
roll_each_variable <- function(compute_moments, input, requested) {
  values <- lapply(seq_len(input$size), function(j) {
    compute_moments(select_variables(input, j), requested)
  })
  lapply(set_names(requested), function(moment) unlist(lapply(values, `[[`, moment)))
}

roll_each_pair <- function(compute_moments, input, requested, point_count) {
  size <- input$size
  input <- select_variables(input, seq_len(size))
  values <- lapply(set_names(requested), function(moment) {
    array(NA_real_, c(size, size, point_count))
  })
  for (k in seq_len(size)) {
    for (j in seq_len(k)) {
      pair <- compute_moments(select_variables(input, unique(c(j, k))), requested)
      for (moment in requested) {
        value <- if (j == k) pair[[moment]] else get_off_diagonal(pair[[moment]])
        values[[moment]][j, k, ] <- value
        values[[moment]][k, j, ] <- value
      }
    }
  }
  values
}

# Sets the dimensions of `values`, which has one moment per time point, and expands it to the rows
# of the data.
spread_moment_over_rows <- function(values, dimension_count, input, timeline) {
  point_count <- sum(timeline$point_counts)
  size <- input$size
  names <- duplicate(input$names)
  # `attributes<-` shares the values, where `dim<-` would copy them.
  values <- `attributes<-`(
    values,
    switch(
      dimension_count + 1,
      NULL,
      list(dim = c(point_count, size), dimnames = if (!is.null(names)) list(NULL, names)),
      list(
        dim = c(size, size, point_count),
        dimnames = if (!is.null(names)) list(names, names, NULL)
      )
    )
  )
  expand_to_rows <- function(x) to_data_order(repeat_points_as_rows(x, timeline), timeline)
  if (dimension_count < 2) {
    expand_to_rows(values)
  } else if (is.null(timeline$order) && !has_tied_times(timeline)) {
    values
  } else {
    values[,, expand_to_rows(seq_len(point_count)), drop = FALSE]
  }
}
