#' @export
forecast.RLS <- function(object, new_data, specials = NULL, approx_normal = TRUE, ...) {
  object <- restore_model(object, "object")
  future <- fit_future(get_model_before_rows(object, new_data), new_data = new_data)
  targets <- get_targets(future)
  values <- get_forecasts(future, targets, c("sd", "status", "df"))[[1]]
  indices <- match(match_target_rows(future$plan), targets$h)
  warn_not_estimable(values$status, indices)
  # fable back-transforms the distributions.
  mu <- values$mu[indices]
  scale <- values$scale[indices]
  if (check_flag(approx_normal)) {
    return(as_distribution(mu, scale))
  }
  df <- (values$origin_df[targets$origin] %||% values[["df"]])[indices]
  distributional::dist_student_t(replace(df, df == 0, NA), mu, scale)
}

# Returns the index of each row of `new_data` among the forecasts from the plan's single origin.
match_target_rows <- function(plan) {
  to_data_order(seq_len(plan$timeline$rows), plan$timeline) - plan$schedule$n_train
}

#' @exportS3Method generics::generate
generate.RLS <- function(x, new_data, specials = NULL, ...) {
  x <- restore_model(x, "x")
  check_not_split(x, "simulate paths")
  model <- get_model_before_rows(x, new_data)
  if (is_direct(model$settings)) {
    abort_rollfit("A direct model forecasts each horizon alone, so it has no paths.", "argument")
  }
  table <- tibble::as_tibble(new_data)
  predictors <- table[
    names(table) %in% c(model$time$index_name, names(model$blueprint$input_variables))
  ]
  paths <- tsibble::key_rows(new_data)
  # Paths with the same predictors share one plan.
  path_groups <- vctrs::vec_group_loc(vctrs::vec_chop(predictors, paths))
  innovations <- replace_startup_errors(table[[".innov"]], x, paths)
  simulated <- double(nrow(table))
  for (i in seq_len(nrow(path_groups))) {
    rows <- unlist(paths[path_groups$loc[[i]]])
    future <- fit_future(model, new_data = path_groups$key[[i]])
    simulated[rows] <- simulate_paths(future, length(path_groups$loc[[i]]), innovations[rows])
  }
  new_data <- new_data[c(tsibble::key_vars(new_data), tsibble::index_var(new_data))]
  new_data$.sim <- simulated
  new_data
}

# Returns a matrix with `path_count` columns. The model is linear in its lags, so each path is the
# forecast plus the impulse response to `innovations`, which default to normal draws.
simulate_paths <- function(future, path_count, innovations = NULL) {
  plan <- future$plan
  mean <- future$results$forecast
  indices <- match_target_rows(plan)
  estimates <- run_plan(plan, c("coefficients", "sigma"))
  shocks <- matrix(estimates$sigma * stats::rnorm(length(mean) * path_count), ncol = path_count)
  if (!is.null(innovations)) {
    shocks[indices, ] <- innovations
  }
  # An aliased column has coefficient 0, and the offset has coefficient 1.
  coefficients <- c(replace(estimates$coefficients, is.na(estimates$coefficients), 0), 1)
  (mean + propagate_shocks(shocks, coefficients, plan))[indices, ]
}

# Returns the effect of `shocks` on the response, through its lags and derived series. Both
# matrices have a row per horizon and a column per path.
propagate_shocks <- function(shocks, coefficients, plan) {
  derived <- plan$design$derived
  origin <- plan$schedule$n_train
  effects <- c(list(shocks), lapply(derived, function(form) 0 * shocks))
  compute_lag_effect <- function(form, h) {
    lag_effects <- lapply(
      Filter(function(lag_term) lag_term$lag < h, form$lag_terms),
      function(lag_term) {
        lag_term$slope[[min(origin + h, length(lag_term$slope))]] *
          effects[[lag_term$response]][h - lag_term$lag, ]
      }
    )
    Reduce(`+`, lag_effects, 0) / if (is.null(form$count)) 1 else form$count[[origin + 1]] + h
  }
  for (h in seq_len(nrow(shocks))) {
    # Derived series can be inputs or outputs of the response, so update them before and after it.
    for (i in seq_along(derived)) {
      effects[[i + 1]][h, ] <- compute_lag_effect(derived[[i]], h)
    }
    for (form in plan$design$recursive_lags) {
      effects[[1]][h, ] <- effects[[1]][h, ] +
        coefficients[[form$term]] * compute_lag_effect(form, h)
    }
    for (i in seq_along(derived)) {
      effects[[i + 1]][h, ] <- compute_lag_effect(derived[[i]], h)
    }
  }
  effects[[1]]
}

# fabletools samples `innovations` from the centred residuals. With a window or decay those are
# one-step errors, and the earliest come from very few rows. Maps each draw to the errors of
# `compute_bootstrap_errors()`. Innovations from any other source are returned unchanged.
replace_startup_errors <- function(innovations, fit, paths) {
  if (is.null(innovations) || has_equal_row_weights(fit) || is_refitted(fit)) {
    return(innovations)
  }
  one_step <- compute_rls_fitted(fit, with_sd_ratio = TRUE)
  draws <- match(innovations, centre_errors(one_step$actual - one_step$fitted))
  if (anyNA(draws)) {
    return(innovations)
  }
  errors <- centre_errors(compute_bootstrap_errors(fit, one_step))
  # There may be more errors than residuals. A circular shift of each path reaches them all, and
  # keeps blocks contiguous.
  shifts <- sample.int(length(errors), length(paths), replace = TRUE)
  rows <- unlist(paths)
  draws[rows] <- draws[rows] + rep.int(shifts, lengths(paths))
  errors[draws %% length(errors) + 1L]
}

centre_errors <- function(errors) {
  errors[!is.na(errors)] - mean(errors, na.rm = TRUE)
}

# Returns the final residuals if every row still has at least half its weight. Otherwise returns
# the `one_step` errors, shrunk so that no `sd_ratio` exceeds the maximum over the second half.
compute_bootstrap_errors <- function(fit, one_step) {
  if (count_memory_periods(fit$model) >= nrow(fit$rows)) {
    final <- compute_rls_fitted(fit, is_sequential = FALSE)
    return(final$actual - final$fitted)
  }
  errors <- one_step$actual - one_step$fitted
  ratios <- one_step$sd_ratio[!is.na(errors)]
  max_ratio <- max(utils::tail(ratios, ceiling(length(ratios) / 2)), 1, na.rm = TRUE)
  errors * pmin(max_ratio / one_step$sd_ratio, 1, na.rm = TRUE)
}

# Returns the shorter of a model's window and half-life, in time points.
count_memory_periods <- function(model) {
  settings <- model$settings
  spans <- list(settings$window, settings$half_life %||% (1 / log2(1 / settings$decay)))
  min(vapply(
    spans,
    function(span) {
      if (!is_duration(span)) {
        return(span)
      }
      step <- get_step_seconds(model$series$calendar)[[1]]
      if (isTRUE(step > 0)) get_average_seconds(span) / step else 0
    },
    0
  ))
}
