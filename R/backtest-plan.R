# The backtest of one plan, which has the class "roll_lm". An iterated plan has one regression, and
# a direct plan has one for each horizon.

# `results` has the forecasts on the model's scale, and their sd if the mean depends on it. Other
# statistics are computed on demand.
new_roll_lm <- function(plan, call, results = run_backtest(plan)) {
  new_backtest(list(call = call, plan = plan, results = results), "roll_lm")
}

# Returns the engine results that a backtest of `plan` stores, and those needed for `requested`.
run_backtest <- function(plan, requested = character()) {
  UseMethod("run_backtest")
}

#' @export
run_backtest.rollfit_plan <- function(plan, requested = character()) {
  run_and_cache_states(plan, list_engine_statistics(plan, requested))
}

#' @export
run_backtest.rollfit_direct_plan <- function(plan, requested = character()) {
  statistics <- list_engine_statistics(plan, requested)
  if (all(statistics %in% c("forecast", "forecast_sd")) && can_share_factorization(plan)) {
    check_result_size(plan, statistics, FALSE)
    return(list(staggered = run_multi_horizon(plan, statistics)))
  }
  run_horizon <- function(horizon_plan, h) run_and_cache_states(horizon_plan, statistics)
  list(horizons = map_horizons(plan, run_horizon))
}

# Returns the backtest with one origin for each series, at `checkpoint`. See `build_future_plan()`.
fit_future <- function(checkpoint, ...) {
  plan <- build_future_plan(checkpoint, ...)
  new_roll_lm(plan, NULL, run_backtest(plan, c("sd", "status", "df")))
}

# Reports the cause if `x` has no forecasts. It diagnoses the first horizon, which needs least data.
report_empty_backtest <- function(x) {
  results <- x$results
  parts <- results$horizons %||% list(results$staggered %||% results)
  if (all(vapply(parts, function(part) is_all_missing(part$forecast), NA))) {
    first_fit <- build_horizon_fit(x, get_fitted_horizons(x$plan$settings)[[1]])
    report_no_forecasts(first_fit$plan, first_fit$results$forecast)
  }
}

# Backtest methods --------------------------------------------------------------------------------

#' @export
get_actuals.roll_lm <- function(x) {
  plan <- x$plan
  list(
    timeline = plan$timeline,
    responses = plan$design$responses,
    actual = plan$design$actual,
    cumulative = plan$design$cumulative,
    summands = plan$design$summands,
    horizons = get_plan_horizons(plan)
  )
}

#' @export
get_origins.roll_lm <- function(x) {
  schedule <- x$plan$schedule
  list(
    series = get_origin_series(schedule),
    point = get_origin_points(schedule),
    time = get_origin_labels(schedule, x$plan$timeline)
  )
}

#' @export
get_targets.roll_lm <- function(x) {
  plan <- x$plan
  horizon_fraction <- length(get_plan_horizons(plan)) / max(plan$schedule$h, 1)
  count <- horizon_fraction * count_targets(plan$schedule, plan$timeline) * length(plan$design$y)
  check_memory(14 * count, "The table of forecasts")
  list_plan_targets(plan)
}

#' @export
get_plot_labels.roll_lm <- function(x) {
  blueprint <- x$plan$blueprint
  list(
    title = deparse_label(blueprint$formula),
    scale = if (length(x$plan$design$y) == 1) deparse_label(blueprint$responses[[1]]$expr)
  )
}

#' @export
get_assumptions.roll_lm <- function(x) {
  list(collect_assumptions(x$plan))
}

#' @export
list_plans.roll_lm <- function(x) {
  list(x$plan)
}

#' @export
get_forecasts.roll_lm <- function(x, targets, requested = character()) {
  if (has_engine_targets(x$plan)) {
    compute_plan_forecasts(x, targets, requested)
  } else {
    collect_horizon_forecasts(x, targets, requested)
  }
}

# Horizons ----------------------------------------------------------------------------------------

# Whether one engine run of `plan` yields exactly the backtest's targets.
has_engine_targets <- function(plan) {
  settings <- plan$settings
  !is_direct(settings) &&
    is.null(settings$horizon_span) &&
    (is.null(settings$horizons) || !is.null(plan$schedule$first_h))
}

# Implements `get_forecasts()` by joining the forecasts of each regression.
collect_horizon_forecasts <- function(x, targets, requested) {
  plan <- x$plan
  parts <- with_cache(lapply(get_fitted_horizons(plan$settings), function(h) {
    get_regression_forecasts(build_horizon_fit(x, h), requested)
  }))
  # Direct forecasts are sorted by horizon, and `targets` by origin.
  indices <- seq_along(targets$h)
  if (is_direct(plan$settings)) {
    indices[order(targets$h, method = "radix")] <- indices
  }
  lapply(seq_along(plan$design$y), function(r) {
    joined <- concatenate_columns(lapply(parts, `[[`, r))
    columns <- lapply(joined, `[`, indices)
    c(
      replace(columns, "explosive", list(which(as.logical(columns$explosive)))),
      list(transforms = list(slice_transform(plan$design$transforms[[r]], targets$row)))
    )
  })
}

# Returns, for each response, the forecast columns of one regression at the requested horizons.
get_regression_forecasts <- function(fit, requested) {
  plan <- fit$plan
  delayedAssign("targets", list_engine_targets(plan))
  lapply(compute_plan_forecasts(fit, targets, requested), function(forecasts) {
    columns <- Filter(
      Negate(is.null),
      list(
        mean = forecasts$mean,
        sd = forecasts[["sd"]],
        mu = forecasts$mu,
        scale = forecasts$scale,
        status = forecasts$status,
        df = if (!is.null(forecasts$origin_df)) forecasts$origin_df[targets$origin],
        explosive = replace(logical(length(forecasts$mean)), forecasts$explosive, TRUE)
      )
    )
    if (has_engine_targets(plan)) {
      return(columns)
    }
    slice_columns(
      columns,
      targets$h %in% get_horizons(plan$settings) & is_within_horizon_span(targets, plan)
    )
  })
}

# Returns the single-regression backtest in `x` that forecasts horizon `h`.
build_horizon_fit <- function(x, h) {
  UseMethod("build_horizon_fit", x$plan)
}

#' @export
build_horizon_fit.rollfit_plan <- function(x, h) {
  x
}

#' @export
build_horizon_fit.rollfit_direct_plan <- function(x, h) {
  new_roll_lm(build_horizon_plan(x$plan, h), NULL, get_horizon_results(x, h))
}

# Returns the engine results of the regression in `x` that forecasts horizon `h`.
get_horizon_results <- function(x, h) {
  UseMethod("get_horizon_results", x$plan)
}

#' @export
get_horizon_results.rollfit_plan <- function(x, h) {
  x$results
}

#' @export
get_horizon_results.rollfit_direct_plan <- function(x, h) {
  results <- x$results
  if (is.null(results$staggered)) {
    results$horizons[[match(h, get_horizons(x$plan$settings))]]
  } else {
    extract_horizon_results(results$staggered, x$plan, h)
  }
}

# Binds the tables that `f(horizon_plan, h)` returns for each regression of `plan`.
bind_horizon_tables <- function(plan, f) {
  UseMethod("bind_horizon_tables")
}

#' @export
bind_horizon_tables.rollfit_plan <- function(plan, f) {
  f(plan, 1L)
}

# Inserts the column `.h` after the keys and `.origin`, and sorts the rows by those columns.
#' @export
bind_horizon_tables.rollfit_direct_plan <- function(plan, f) {
  tables <- map_horizons(plan, f)
  table <- vctrs::list_unchop(tables)
  keys <- c(names(plan$timeline$keys), names(plan$fit_groups$keys))
  is_leading <- names(table) %in% c(keys, ".origin")
  h <- rep.int(get_horizons(plan$settings), vapply(tables, nrow, 0L))
  table <- tibble::new_tibble(
    c(table[is_leading], list(.h = h), table[!is_leading]),
    nrow = length(h)
  )
  ranks <- if (any(is_leading)) vctrs::vec_rank(table[which(is_leading)], ties = "dense") else h
  vctrs::vec_slice(table, order(ranks, method = "radix"))
}
