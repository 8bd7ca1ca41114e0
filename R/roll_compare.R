#' Test whether a model forecasts better than a benchmark
#'
#' `roll_compare()` tests the difference in loss between two backtests of the same data, for each
#' series and horizon. It uses the targets that both forecast from the same origin, so they may
#' differ in `start`, `step`, `h` and `pool`. `print()` names any predictors that either backtest
#' takes as known at the target.
#'
#' The Diebold-Mariano test is two-sided, and a negative statistic favours `fit`. Use it for models
#' that are not nested. Where errors do not overlap, as at `h = 1`, it is
#' `forecast::dm.test(e_fit, e_benchmark)`.
#'
#' Where `benchmark` is a special case of `fit`, estimating coefficients that are really zero makes
#' `fit` the worse forecaster, so the Diebold-Mariano test rarely favours it. Use the Clark-West
#' test, which corrects for this estimation noise. It is one-sided, and uses the normal distribution
#' where errors do not overlap. A positive statistic means that the added terms have predictive
#' content, but not necessarily that `fit` has smaller errors.
#'
#' # Overlapping errors
#' Errors are correlated in runs of `k = ceiling(h / step)`, where `step` is the minimum distance
#' between two common origins. If `k` is above 1, both tests use the equal-weighted cosine estimate
#' of the long-run variance, which is never negative. For `n` targets it has `floor(0.6 * n / k)`
#' cosines, at least 1 and at most 50, and p-values come from the t distribution with that many
#' degrees of freedom. In simulations, a 5% test then rejects a true null at most 8% of the time. It
#' has little power with fewer than about `5 * k` targets.
#'
#' The tests are `NA` with no more than `k` targets, or where the difference never varies.
#' Errors at tied times are not independent, so the tests take the mean of each time point. Where
#' one backtest has a gap at a time that the other skips, `.h` counts that time point.
#'
#' @param fit,benchmark Backtests, such as those of [roll_lm()], [roll_tune()] or [as_backtest()].
#' @param loss `"squared"` or `"absolute"` error, `"qlike"`, or a function that takes vectors of
#'   actual values and forecasts and returns their losses. QLIKE is `y / f + log(f)`, for positive
#'   forecasts `f` of a variance `y`.
#' @returns A tibble with a row for each series, horizon and response, and these columns after the
#'   keys, `.h` and `.response`:
#' * `n`: the number of common targets.
#' * `r2_oos`: the fraction of the benchmark's squared error that `fit` removes. For another `loss`,
#'   it is the fraction removed of the benchmark's excess loss over perfect forecasts, and `NA` if
#'   the loss of perfect forecasts is not finite.
#' * `dm_statistic`, `dm_p_value`: the Diebold-Mariano test.
#' * `cw_statistic`, `cw_p_value`: the Clark-West test, which is `NA` unless `loss` is `"squared"`.
#' @seealso [autoplot.roll_compare()] shows when the gain was made.
#' @examples
#' fit <- roll_lm(LakeHuron ~ lag(LakeHuron, 1:2), start = 30, h = 3)
#' benchmark <- roll_lm(LakeHuron ~ 1, start = 30, h = 3)
#' roll_compare(fit, benchmark)
#' roll_compare(fit, benchmark, loss = function(y, f) (y - f) * (0.9 - (y < f)))
#' @export
roll_compare <- function(fit, benchmark, loss = "squared") {
  fit <- restore_model(fit, "fit")
  benchmark <- restore_model(benchmark, "benchmark")
  check_backtest(fit)
  check_backtest(benchmark)
  loss <- check_loss(loss)
  backtests <- share_actuals(list(fit, benchmark))
  fit <- backtests[[1]]
  benchmark <- backtests[[2]]
  joint <- join_compared_actuals(fit, benchmark)
  actuals <- joint$actuals
  timeline <- actuals$timeline
  pairs <- pair_errors(fit, benchmark, joint, with_values = !is.null(loss$fn))
  groups <- pairs$groups
  # Divide by the mean absolute error, since fourth powers of the errors could overflow.
  scale <- compute_group_means(abs(pairs$benchmark) + abs(pairs$fit), groups)
  scale <- replace(scale, scale == 0, 1)[groups$id]
  fit_error <- pairs$fit / scale
  benchmark_error <- pairs$benchmark / scale
  # The tests are scale-invariant, so a difference due to rounding could be significant.
  is_tied <- compute_group_means(abs(fit_error - benchmark_error), groups) <
    sqrt(.Machine$double.eps)
  tied <- which(is_tied[groups$id])
  fit_error[tied] <- benchmark_error[tied]
  if (is.null(loss$fn)) {
    differences <- list(
      dm = fit_error^2 - benchmark_error^2,
      cw = 2 * benchmark_error * (benchmark_error - fit_error)
    )
    fit_mse <- compute_group_means(fit_error^2, groups)
    r2_oos <- 1 - fit_mse / compute_group_means(benchmark_error^2, groups)
  } else {
    losses <- compute_paired_losses(pairs, loss)
    pairs$gain <- replace(losses$gain, tied, 0)
    pairs$values <- NULL
    scale <- compute_group_means(abs(pairs$gain), groups)
    differences <- list(dm = -pairs$gain / replace(scale, scale == 0, 1)[groups$id])
    r2_oos <- compute_group_means(pairs$gain, groups) / losses$excess
  }
  tests <- compute_mean_tests(differences, groups, pairs$row, timeline)
  dm <- tests$statistics$dm
  cw <- tests$statistics$cw %||% rep.int(NA_real_, groups$count)

  table <- new_keyed_table(
    timeline$keys,
    groups$keys$series,
    list(
      .h = groups$keys$h,
      .response = get_response_labels(groups$keys$response, actuals),
      n = tabulate(groups$id, groups$count),
      r2_oos = r2_oos,
      dm_statistic = dm,
      dm_p_value = 2 * stats::pt(-abs(dm), tests$df),
      cw_statistic = cw,
      cw_p_value = stats::pt(-cw, ifelse(tests$is_overlapping, tests$df, Inf))
    )
  )
  plot_data <- list(
    pairs = pairs,
    timeline = timeline,
    design = actuals["responses"],
    assumptions = collect_member_assumptions(list(fit = fit, benchmark = benchmark))
  )
  new_test_table(table, "roll_compare", errors = plot_data)
}

#' @export
print.roll_compare <- function(x, ...) {
  NextMethod()
  fields <- format_assumptions(attr(x, "errors", exact = TRUE)$assumptions)
  if (length(fields) > 0) {
    writeLines(format_fields(fields))
  }
  invisible(x)
}

# As `join_actuals()`, but the timelines may differ only in rows that have no actual value.
join_compared_actuals <- function(fit, benchmark) {
  both_actuals <- list(fit = get_actuals(fit), benchmark = get_actuals(benchmark))
  if (is.null(find_data_difference(both_actuals, function(actuals) NULL))) {
    return(list(actuals = both_actuals$fit))
  }
  difference <- find_data_difference(both_actuals, function(actuals) {
    which(!Reduce(`&`, lapply(actuals$actual, is.na)))
  })
  if (!is.null(difference)) {
    abort_rollfit(
      c(
        "{.arg fit} and {.arg benchmark} are not of the same data: their {difference} differ.",
        i = "Give both the same response, {.arg data}, {.arg by} and {.arg index}."
      ),
      "data"
    )
  }
  joint <- join_actuals(both_actuals)
  joint$actuals$responses <- both_actuals$fit$responses
  joint
}

# Returns the name of the first property that differs between `both_actuals`, or NULL.
# `select_rows()` returns the rows of each to compare, or NULL for all.
find_data_difference <- function(both_actuals, select_rows) {
  has_times <- !any(vapply(both_actuals, function(actuals) is.null(actuals$timeline[["time"]]), NA))
  properties <- lapply(both_actuals, function(actuals) {
    timeline <- actuals$timeline
    rows <- select_rows(actuals)
    slice <- function(x) if (is.null(rows)) x else x[rows]
    row_counts <- if (is.null(rows)) {
      timeline$row_counts
    } else {
      tabulate(get_row_series(timeline)[rows])
    }
    list(
      series = unname(lapply(timeline$keys, as.character)),
      `numbers of rows` = as.double(row_counts),
      times = if (has_times) slice(timeline[["time"]]) else list(timeline$point_rows, rows),
      responses = list(lapply(unname(actuals$actual), slice), actuals$cumulative)
    )
  })
  differs <- function(name) !identical(properties[[1]][[name]], properties[[2]][[name]])
  Find(differs, names(properties[[1]]))
}

# Returns the errors of `fit` and `benchmark` where both have one, with their `row` in the `joint`
# timeline. They are in `groups` by series, horizon and response, and sorted by time within each.
# If `with_values`, `values` has the actual values and both forecasts.
pair_errors <- function(fit, benchmark, joint, with_values = FALSE) {
  fit_errors <- locate_errors(fit, joint$actuals$timeline, joint$rows[[1]])
  benchmark_errors <- locate_errors(benchmark, joint$actuals$timeline, joint$rows[[2]])
  key_names <- c("row", "h", "response")
  if (!identical(fit_errors[key_names], benchmark_errors[key_names])) {
    get_keys <- function(x) vctrs::data_frame(!!!x[key_names])
    matches <- vctrs::vec_match(get_keys(fit_errors), get_keys(benchmark_errors))
    benchmark_errors <- slice_columns(benchmark_errors[c("error", "mean")], matches)
  }
  common <- which(!is.na(fit_errors$error) & !is.na(benchmark_errors$error))
  if (length(common) == 0) {
    abort_rollfit(
      c(
        "{.arg fit} and {.arg benchmark} have no forecast error in common.",
        i = "Give both the same {.arg start} and {.arg step}."
      ),
      "too_short"
    )
  }
  groups <- group_rows(lapply(fit_errors[c("series", "h", "response")], `[`, common))
  if (is.unsorted(groups$id)) {
    order <- order(groups$id, method = "radix")
    groups$id <- groups$id[order]
    common <- common[order]
  }
  list(
    groups = groups,
    row = fit_errors$row[common],
    fit = fit_errors$error[common],
    benchmark = benchmark_errors$error[common],
    values = if (with_values) {
      slice_columns(
        list(actual = fit_errors$actual, fit = fit_errors$mean, benchmark = benchmark_errors$mean),
        common
      )
    }
  )
}

# Returns the errors of `x` on the timeline `joint`, where `rows` match the rows of its timeline.
locate_errors <- function(x, joint, rows) {
  errors <- compute_backtest_errors(x)
  if (is.null(rows)) {
    return(errors)
  }
  relocate_targets(get_origins(x), errors, get_actuals(x)$timeline, joint, rows)$targets
}
