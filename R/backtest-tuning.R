# The backtest methods of "roll_tune", and the scoring of its candidates. All candidates have the
# same actual values, origins and targets, which are read from `x$plan`, the first one's plan.

#' @export
get_actuals.roll_tune <- function(x) {
  get_actuals.roll_lm(x)
}

#' @export
get_origins.roll_tune <- function(x) {
  get_origins.roll_lm(x)
}

#' @export
get_targets.roll_tune <- function(x) {
  list_plan_targets(x$plan)
}

#' @export
get_plot_labels.roll_tune <- function(x) {
  scales <- lapply(x$candidates$models, function(model) {
    lapply(model$blueprint$responses, `[[`, "expr")
  })
  has_one_scale <- length(unique(scales)) == 1 &&
    length(x$plan$design$y) == 1 &&
    x$combine == "best"
  list(
    title = describe_rule(get_tuning_rule(x), length(x$scores), "candidate"),
    scale = if (has_one_scale) deparse_label(scales[[1]][[1]])
  )
}

# Candidates with the same formula have the same assumptions.
#' @export
get_assumptions.roll_tune <- function(x) {
  formulas <- x$grid$values$formula
  models <- x$candidates$model[match(seq_along(formulas), x$grid$value_indices$formula)]
  set_names(lapply(x$candidates$models[models], collect_assumptions), names(formulas))
}

#' @export
list_plans.roll_tune <- function(x) {
  x$candidates$models
}

#' @export
list_member_predictors.roll_tune <- function(x) {
  lapply(x$candidates$models, list_predictors)[x$candidates$model]
}

get_tuning_rule <- function(x) {
  list(method = x$combine, half_life = Inf)
}

# Forecasts ---------------------------------------------------------------------------------------

#' @export
get_forecasts.roll_tune <- function(x, targets, requested = character()) {
  if (x$combine != "best") {
    forecasts <- get_all_candidate_forecasts(x, targets, requested)
    return(combine_backtests(x, targets, forecasts, get_tuning_rule(x), requested))
  }
  times <- new_availability_times(x, targets)
  leaders <- reduce_candidates(x, targets, requested, function(leaders, forecasts, candidate) {
    forecasts$df <- forecasts$origin_df[targets$origin] %||% forecasts[["df"]]
    scores <- sum_known_losses(times, forecasts$loss)
    update_leaders(leaders, forecasts, scores, candidate, requested)
  })
  lapply(leaders, function(forecasts) {
    if ("columns" %in% requested) {
      columns <- slice_columns(get_grid_columns(x$grid), forecasts$candidate)
      forecasts$columns <- vctrs::new_data_frame(columns, n = length(forecasts$candidate))
    }
    if (length(forecasts$transforms) == 1) {
      forecasts$member <- NULL
    }
    forecasts
  })
}

#' @export
forecast_future.roll_tune <- function(x, options) {
  forecast_candidate <- function(i) {
    forecast_future(new_roll_lm(build_candidate_plan(x$candidates, i), NULL, NULL), options)
  }
  if (x$combine != "best") {
    return(combine_futures(
      x,
      lapply(seq_along(x$scores), forecast_candidate),
      get_tuning_rule(x),
      get_all_candidate_forecasts(x, get_targets(x))
    ))
  }
  leaders <- find_final_leaders(x)
  candidates <- sort(unique(unlist(leaders)))
  joint <- align_futures(lapply(candidates, forecast_candidate), x$plan$timeline)
  forecasts <- lapply(seq_along(leaders), function(r) {
    members <- lapply(joint$forecasts, `[[`, r)
    member <- match(leaders[[r]][joint$series], candidates, nomatch = 1L)
    fields <- lapply(set_names(c("mean", "sd", "mu", "scale", "df", "status")), function(field) {
      do.call(cbind, lapply(members, `[[`, field))[cbind(seq_along(member), member)]
    })
    c(fields, list(member = member, transforms = lapply(members, function(x) x$transforms[[1]])))
  })
  new_joint_future(joint$plan, forecasts)
}

# Returns the forecasts of every candidate, for `combine_backtests()`.
get_all_candidate_forecasts <- function(x, targets, requested = character()) {
  count <- length(x$scores) * length(x$plan$design$y)
  check_memory(3 * count * length(targets$row), "Combining the candidates")
  requested <- intersect(requested, c("sd", "status", "explosive"))
  fit_batch <- function(batch) fit_candidates(x$candidates, batch, requested)
  do.call(
    c,
    lapply(split_candidate_batches(x$candidates, targets), function(batch) {
      lapply(fit_batch(batch), get_forecasts, targets, requested)
    })
  )
}

# Leaders -----------------------------------------------------------------------------------------

# The leader at a target is the candidate with the lowest total loss known at its origin. This
# differs from the "best" method of `combine_members()`, which uses squared errors at one horizon,
# weights members equally until an error is known, and needs all of them in memory at once.

# Folds `f(state, forecasts, candidate)` over the candidates of `x`, one batch in memory at a time.
# Returns a state for each response. The initial state is NULL, and `forecasts$loss` is NA at the
# `unscored` targets.
reduce_candidates <- function(x, targets, requested, f) {
  states <- vector("list", length(x$plan$design$y))
  unscored <- arrayInd(x$unscored, c(length(targets$row), length(states)))
  for (batch in split_candidate_batches(x$candidates, targets)) {
    batch_forecasts <- get_candidate_forecasts(x, batch, targets, requested)
    for (r in seq_along(states)) {
      unscored_targets <- unscored[unscored[, 2] == r, 1]
      for (i in seq_along(batch)) {
        forecasts <- batch_forecasts[[i]][[r]]
        if (length(unscored_targets) > 0) {
          forecasts$loss[unscored_targets] <- NA
        }
        states[[r]] <- f(states[[r]], forecasts, batch[[i]])
      }
    }
  }
  states
}

# Returns, for each response, the leader of each series at the end of the data.
find_final_leaders <- function(x) {
  targets <- get_targets(x)
  series <- list(id = targets$series, count = length(x$plan$timeline$row_counts))
  leaders <- reduce_candidates(x, targets, character(), function(leaders, forecasts, candidate) {
    scores <- compute_group_means(forecasts$loss, series)
    scores[is.na(scores)] <- Inf
    update_leaders(leaders, list(mean = numeric(series$count)), scores, candidate, character())
  })
  lapply(leaders, `[[`, "candidate")
}

# Scores within this relative tolerance tie, so that rounding never separates equal candidates.
tie_tolerance <- 1e-9

# Replaces the forecasts in `leaders` with those of `candidate` where it has a forecast and a lower
# score. Where no candidate has a forecast, the first one's status remains.
update_leaders <- function(leaders, forecasts, scores, candidate, requested) {
  has_sd <- "sd" %in% requested
  fields <- c("mean", if (has_sd) c("sd", "mu", "scale"), intersect(requested, c("df", "status")))
  target_count <- length(scores)
  leaders <- leaders %||%
    c(
      forecasts[fields],
      list(
        threshold = rep.int(Inf, target_count),
        candidate = rep.int(NA_integer_, target_count),
        member = if (has_sd) rep.int(1L, target_count)
      )
    )
  # A forecast with an infinite score is still preferred to no forecast.
  if (max(scores, 0) == Inf) {
    scores <- pmin(scores, .Machine$double.xmax)
  }
  improved <- which(scores < leaders$threshold)
  if (anyNA(forecasts$mean)) {
    improved <- improved[!is.na(forecasts$mean[improved])]
  }
  for (field in fields) {
    leaders[[field]][improved] <- forecasts[[field]][improved]
  }
  leaders$threshold[improved] <- scores[improved] * (1 - tie_tolerance)
  leaders$candidate[improved] <- candidate
  if (length(c(leaders$explosive, forecasts$explosive)) > 0) {
    leaders$explosive <- c(
      setdiff(leaders$explosive, improved),
      intersect(forecasts$explosive, improved)
    )
  }
  if (has_sd) {
    leaders$transforms <- unique(c(leaders$transforms, forecasts$transforms))
    is_same <- vapply(leaders$transforms, identical, NA, forecasts$transforms[[1]])
    leaders$member[improved] <- which.max(is_same)
  }
  leaders
}

# Scores ------------------------------------------------------------------------------------------

# Each metric is `mean(loss)^(1 / degree)`. A scaled metric is divided by the naive forecast's score
# on the metric that `naive` names. `requested` is passed to `get_forecasts()`.
tuning_metrics <- local({
  squared <- function(forecasts, actual) (actual - forecasts$mean)^2
  absolute <- function(forecasts, actual) abs(actual - forecasts$mean)
  percentage <- function(forecasts, actual) 100 * absolute(forecasts, actual) / abs(actual)
  crps <- function(forecasts, actual) score_crps(forecasts, actual)
  list(
    RMSE = list(loss = squared, degree = 2),
    MAE = list(loss = absolute, degree = 1),
    MAPE = list(loss = percentage, degree = 1),
    MASE = list(loss = absolute, degree = 1, naive = "MAE"),
    RMSSE = list(loss = squared, degree = 2, naive = "RMSE"),
    CRPS = list(loss = crps, degree = 1, requested = "sd")
  )
})

# Returns each candidate's `scores` on the `n` targets where all have a loss, and the indices of the
# other targets in `unscored`. These index the targets of all responses, concatenated by response.
score_candidates <- function(tuned) {
  targets <- list_plan_targets(tuned$plan)
  metric <- tuning_metrics[[tuned$metric]]
  scale <- compute_loss_scale(get_actuals.roll_lm(tuned), targets, metric)
  target_count <- length(targets$row) * length(tuned$plan$design$y)
  batches <- split_candidate_batches(tuned$candidates, targets)
  score_batch <- function(batch, unscored) {
    losses <- lapply(get_candidate_forecasts(tuned, batch, targets), function(forecasts) {
      join_vectors(lapply(forecasts, `[[`, "loss"))
    })
    for (loss in losses) {
      if (anyNA(loss)) unscored <- unscored | is.na(loss)
    }
    scored <- if (any(unscored)) which(!unscored)
    scores <- vapply(
      losses,
      function(loss) {
        loss <- if (is.null(scale)) loss else loss / scale
        loss <- if (is.null(scored)) loss else loss[scored]
        if (is.null(scale)) sum(loss) / length(loss) else mean(loss, na.rm = TRUE)
      },
      0
    )
    list(scores = scores^(1 / metric$degree), unscored = unscored)
  }

  unscored <- logical(target_count)
  batch_scores <- vector("list", length(batches))
  unscored_counts <- rep.int(-1, length(batches))
  # Rescore a batch if a later one adds to `unscored`.
  while (length(stale <- which(unscored_counts != sum(unscored))) > 0) {
    for (i in stale) {
      result <- score_batch(batches[[i]], unscored)
      unscored <- result$unscored
      batch_scores[[i]] <- result$scores
      unscored_counts[[i]] <- sum(unscored)
    }
  }
  scores <- unlist(batch_scores)
  check_scores(scores, target_count - sum(unscored), tuned$metric)
  list(scores = scores, unscored = which(unscored), n = target_count - sum(unscored))
}

# Returns the result of `get_forecasts()` for each candidate in `batch`, with a `loss` field.
get_candidate_forecasts <- function(tuned, batch, targets, requested = character()) {
  metric <- tuning_metrics[[tuned$metric]]
  requested <- union(requested, metric$requested)
  actual <- get_target_actuals(get_actuals.roll_lm(tuned), targets)
  add_loss <- function(forecasts, actual) c(forecasts, list(loss = metric$loss(forecasts, actual)))
  lapply(fit_candidates(tuned$candidates, batch, requested), function(fit) {
    Map(add_loss, get_forecasts(fit, targets, requested), actual)
  })
}

compute_loss_scale <- function(actuals, targets, metric) {
  if (!is.null(metric$naive)) {
    responses <- seq_along(actuals$actual)
    keys <- c(targets, list(response = rep(responses, each = length(targets$row))))
    compute_naive_errors(keys, actuals, is_verbose = TRUE)[[metric$naive]]^metric$degree
  }
}

check_scores <- function(scores, n, metric) {
  if (n == 0) {
    abort_rollfit(
      c(
        "No target has an actual value and a forecast from every candidate.",
        i = "Give an earlier {.arg start}, or drop the shortest windows or the largest formulas."
      ),
      "too_short"
    )
  }
  if (!any(is.finite(scores))) {
    abort_rollfit(
      c(
        "No candidate has a finite {metric}.",
        i = "Choose another {.arg metric}, or a later {.arg start} if early forecasts explode.",
        i = if (metric == "MAPE") "It divides by the actual values, so none can be 0.",
        i = if (!is.null(tuning_metrics[[metric]]$naive)) {
          "It needs series that vary, without tied times."
        }
      ),
      "data"
    )
  }
}
