# Prediction intervals, from the t distribution or from past errors, at one or more levels.

interval_kinds <- c("t", "conformal")

# Returns the `lower` and `upper` limits of `predict.lm()`, on the response's scale.
compute_t_limits <- function(forecasts, targets, level) {
  quantile <- compute_t_quantile(0.5 + level / 200, forecasts$origin_df %||% forecasts$df)
  compute_limits <- function(mu, scale, transform, quantile) {
    vctrs::new_data_frame(compute_response_limits(mu, quantile * scale, transform))
  }
  map_transforms(
    forecasts,
    compute_limits,
    if (is.null(forecasts$df)) quantile[targets$origin] else quantile
  )
}

# Returns the `lower` and `upper` conformal limits. `times` is from `new_availability_times()`.
compute_conformal_limits <- function(mean, actual, times, level) {
  lapply(compute_conformal_offsets(times, actual - mean, (100 - level) / 200)$by_row, `+`, mean)
}

# Describes, for Rust, when the actual value of each of `targets` became known.
new_availability_times <- function(x, targets) {
  actuals <- get_actuals(x)
  embargo <- get_backtest_embargo(x)
  list(
    row_counts = tabulate(targets$series, length(actuals$timeline$row_counts)),
    origins = get_origins(x)$point[targets$origin],
    horizons = targets$h + embargo,
    max_horizon = max(actuals$horizons) + embargo
  )
}

# Returns the number of time points after its target at which an actual value becomes known.
get_backtest_embargo <- function(x) {
  max(get_embargo(x[["plan"]]$settings), vapply(x[["members"]], get_backtest_embargo, 0L))
}

# Returns the `errors`, their `origins` and `h` for each row of `cells`, which is a data frame of
# `series`, `h` and `response`.
list_error_histories <- function(x, cells) {
  errors <- compute_backtest_errors(x)
  origins <- get_origins(x)$point[errors$origin]
  groups <- vctrs::vec_group_loc(vctrs::new_data_frame(errors[names(cells)]))
  Map(
    function(i, h) list(errors = errors$error[i], origins = origins[i], h = h),
    groups$loc[vctrs::vec_match(cells, groups$key)],
    cells$h
  )
}

# Returns the targets of `x` with their `response`, `error`, `actual` and `mean`, ordered by
# response.
compute_backtest_errors <- function(x) {
  targets <- get_targets(x)
  build_error_rows <- function(forecasts, actual, response) {
    error <- actual - forecasts$mean
    c(
      targets,
      list(
        response = rep.int(response, length(error)),
        error = error,
        actual = actual,
        mean = forecasts$mean
      )
    )
  }
  actual <- get_target_actuals(get_actuals(x), targets)
  concatenate_columns(Map(build_error_rows, get_forecasts(x, targets), actual, seq_along(actual)))
}

# Returns the `lower` and `upper` conformal offsets after the last error of each of `histories`.
# `tail` is the probability on each side of the interval.
compute_final_offsets <- function(histories, tail) {
  concatenate_field <- function(name) unlist(lapply(histories, `[[`, name), use.names = FALSE)
  h <- concatenate_field("h")
  row_counts <- vapply(histories, function(history) length(history$errors), 0L)
  times <- list(
    row_counts = row_counts,
    origins = as.integer(concatenate_field("origins")),
    horizons = rep.int(h, row_counts),
    max_horizon = max(h)
  )
  offsets <- compute_conformal_offsets(times, as.double(concatenate_field("errors")), tail)$at_end
  lapply(offsets, `[`, (seq_along(h) - 1) * max(h) + h)
}

# Levels ------------------------------------------------------------------------------------------

check_levels <- function(x, arg = caller_arg(x)) {
  if (!is_bare_numeric(x) || length(x) < 2) {
    return(check_level(x, arg))
  }
  sort(unique(vapply(x, check_level, 0, arg = arg, USE.NAMES = FALSE)))
}

# Concatenates the named columns of `f(level)` for each of `levels`. With several levels, each name
# gets its level as a suffix, as in `lower_80`.
map_levels <- function(levels, f) {
  do.call(
    c,
    lapply(levels, function(level) {
      columns <- as.list(f(level))
      set_names(columns, add_level_suffix(names(columns), level, levels))
    })
  )
}

add_level_suffix <- function(names, level, levels) {
  if (length(levels) == 1) names else paste0(names, "_", level)
}

# The `lower` and `upper` limits of `rows` at one of their `levels`.
get_level_limits <- function(rows, level, levels) {
  sides <- c("lower", "upper")
  set_names(as.list(rows)[add_level_suffix(sides, level, levels)], sides)
}

# The limits of `rows`, named as columns of a table.
get_limit_columns <- function(rows) {
  limits <- as.list(rows)[grepl("^(lower|upper)(_|$)", names(rows))]
  set_names(limits, sprintf(".%s", names(limits)))
}

# Returns text such as "80% and 95%".
format_levels <- function(levels) {
  cli::ansi_collapse(paste0(levels, "%"), last = " and ")
}
