# The statistics of `roll_compare()` and `cusum_test()`.

# Losses ------------------------------------------------------------------------------------------

# "squared" has no function, since it is computed from the errors alone.
comparison_losses <- list(
  squared = NULL,
  absolute = function(actual, forecast) abs(actual - forecast),
  qlike = function(actual, forecast) actual / forecast + log(forecast)
)

# Returns the `name` and function `fn` of the user's `loss`.
check_loss <- function(loss) {
  if (is.function(loss)) {
    return(list(name = "function", fn = loss))
  }
  if (!is_string(loss) || !loss %in% names(comparison_losses)) {
    expected <- "\"squared\", \"absolute\", \"qlike\", or a function of actual values and forecasts"
    abort_argument(loss, "loss", expected)
  }
  list(name = loss, fn = comparison_losses[[loss]])
}

# Returns the `gain` of each of `pairs`: the benchmark's loss minus the fit's. `excess` is each
# group's mean benchmark loss minus that of perfect forecasts, or NA if that is not finite.
compute_paired_losses <- function(pairs, loss) {
  actual <- pairs$values$actual
  if (loss$name == "qlike") {
    check_qlike_values(pairs$values)
  }
  compute_loss <- function(forecast) {
    losses <- with_error_context(loss$fn(actual, forecast), "{.arg loss} failed.", "argument")
    if (!(is.numeric(losses) || is.logical(losses)) || length(losses) != length(actual)) {
      abort_rollfit(
        "{.arg loss} must give a number for each forecast, not {describe_value(losses)}.",
        "argument"
      )
    }
    as.double(losses)
  }
  benchmark_loss <- compute_loss(pairs$values$benchmark)
  gain <- benchmark_loss - compute_loss(pairs$values$fit)
  if (anyNA(gain)) {
    abort_rollfit("{.arg loss} has no value for {sum(is.na(gain))} of the targets.", "argument")
  }
  excess <- benchmark_loss - compute_loss(actual)
  excess <- compute_group_means(replace(excess, is.na(excess), Inf), pairs$groups)
  list(gain = gain, excess = replace(excess, !is.finite(excess), NA))
}

check_qlike_values <- function(values) {
  counts <- c(
    "actual values are negative" = sum(values$actual < 0),
    "forecasts of `fit` are not positive" = sum(values$fit <= 0),
    "forecasts of `benchmark` are not positive" = sum(values$benchmark <= 0)
  )
  if (any(counts > 0)) {
    invalid_count <- counts[counts > 0][1]
    abort_rollfit(
      c(
        "The QLIKE loss is for variances, but {invalid_count} of the {names(invalid_count)}.",
        i = "Model the logarithm, or apply a lower bound to the forecasts with {.fn as_backtest}."
      ),
      "data"
    )
  }
}

# Tests of a zero mean ----------------------------------------------------------------------------

# Returns, for each of `columns`, the t `statistics` of the group means, with their `df`.
# `is_overlapping` marks the groups whose values are autocorrelated. The values belong to `rows` of
# `timeline` and are sorted by group and time. Each group has one horizon.
compute_mean_tests <- function(columns, groups, rows, timeline) {
  points <- get_row_points(rows, timeline)
  # Values at a tied time are dependent, so their mean counts as one observation.
  if (!is.null(points)) {
    ties <- group_rows(list(group = groups$id, point = points))
    columns <- lapply(columns, compute_group_means, ties)
    groups$id <- ties$keys$group
    points <- ties$keys$point
  }
  overlap <- count_overlapping_errors(groups, points %||% rows)
  row_counts <- tabulate(groups$id, groups$count)
  df <- pmax(ifelse(overlap > 1, count_cosines(row_counts, overlap), row_counts - 1), 1)
  statistics <- lapply(columns, compute_group_t_statistics, groups, overlap, df)
  list(statistics = statistics, df = df, is_overlapping = overlap > 1)
}

# Returns `ceiling(h / step)` for each group, where `step` is the minimum spacing of its `points`.
count_overlapping_errors <- function(groups, points) {
  h <- groups$keys$h
  if (all(h == 1)) {
    return(h)
  }
  steps <- diff(points)
  overlapping <- which(diff(groups$id) == 0 & steps < h[groups$id[-1]])
  # `replace()` keeps the last value assigned to each group, so assign the minimum last.
  overlapping <- overlapping[order(steps[overlapping], decreasing = TRUE, method = "radix")]
  ceiling(h / replace(h, groups$id[overlapping], steps[overlapping]))
}

# Returns the number of cosines for `row_counts` values that are correlated in runs of `overlap`.
# Their spectrum first reaches zero at cosine `2 * row_counts / overlap`. Using the first 30% of
# that range keeps the size of a 5% test below 8%. More than 50 cosines add almost no power.
count_cosines <- function(row_counts, overlap) {
  pmin((3 * row_counts) %/% (5 * overlap), 50)
}

# Returns the t statistic of each group's mean. Where `overlap > 1`, the long-run variance is the
# equal-weighted cosine estimate with `df` terms, which is never negative. Other groups use the
# sample variance, which equals that estimate with all `n - 1` terms.
compute_group_t_statistics <- function(x, groups, overlap, df) {
  row_counts <- tabulate(groups$id, groups$count)
  mean <- compute_group_means(x, groups)
  x <- x - mean[groups$id]
  variance <- compute_group_means(x^2, groups) * row_counts / (row_counts - 1)
  is_testable <- row_counts > overlap & variance > 0 & is.finite(variance)
  overlapping <- which(is_testable & overlap > 1)
  starts <- compute_offsets(row_counts)
  # Groups of one size share their cosines.
  shapes <- vctrs::data_frame(size = row_counts[overlapping], df = df[overlapping])
  for (batch in vctrs::vec_split(overlapping, shapes)$val) {
    size <- row_counts[[batch[[1]]]]
    values <- matrix(x[sequence(row_counts[batch], from = starts[batch] + 1L)], size)
    variance[batch] <- estimate_long_run_variance(values, df[[batch[[1]]]])
  }
  mean * sqrt(row_counts / ifelse(is_testable & variance > 0, variance, NA))
}

# For each column of `values`, the mean square of its first `cosine_count` coefficients in the
# orthonormal type II discrete cosine transform, not counting the constant.
estimate_long_run_variance <- function(values, cosine_count) {
  size <- nrow(values)
  first_cosine <- cospi((seq_len(size) - 0.5) / size)
  previous <- 1
  cosine <- first_cosine
  total <- 0
  for (j in seq_len(cosine_count)) {
    total <- total + drop(crossprod(values, cosine))^2
    # cos((j + 1) a) = 2 cos(a) cos(j a) - cos((j - 1) a), which is faster than `cospi()`.
    next_cosine <- 2 * first_cosine * cosine - previous
    previous <- cosine
    cosine <- next_cosine
  }
  2 * total / (size * cosine_count)
}

# CUSUM test --------------------------------------------------------------------------------------

# Returns the standardised cumulative sum of the recursive residuals, in `groups` by series and
# response, of sizes `n`. Each `value` has its timeline `row`, and `share`, its position over `n`.
compute_cusum_process <- function(plan) {
  check_no_fit_groups(plan, "The CUSUM test")
  timeline <- plan$timeline
  residuals <- as.matrix(compute_recursive_residuals(schedule_every_row(plan)))
  residuals[is.na(plan$design$weights) | plan$design$weights == 0] <- NA
  indices <- which(!is.na(residuals))
  row <- as.integer((indices - 1) %% timeline$rows + 1)
  groups <- group_rows(list(
    series = get_row_series(timeline)[row],
    response = as.integer((indices - 1) %/% timeline$rows + 1)
  ))
  order <- order(groups$id, method = "radix")
  groups$id <- groups$id[order]
  residuals <- residuals[indices[order]]
  responses <- unlist(plan$design$y, use.names = FALSE) * sqrt(plan$design$weights)

  n <- tabulate(groups$id, groups$count)
  mean <- compute_group_means(residuals, groups)
  response_magnitude <- compute_group_means(abs(responses[indices[order]]), groups)
  centred <- residuals - mean[groups$id]
  sd <- sqrt(compute_group_means(centred^2, groups) * n / (n - 1))
  # Residuals this small are rounding errors of an exact fit.
  sd[n < 2 | sd <= 16 * .Machine$double.eps * response_magnitude] <- NA
  # Centred values sum to zero in each group, so one `cumsum()` covers all groups.
  increments <- centred / sd[groups$id]
  totals <- cumsum(replace(increments, is.na(increments), 0)) + sequence(n) * (mean / sd)[groups$id]
  list(
    groups = groups,
    n = n,
    row = row[order],
    share = sequence(n) / n[groups$id],
    value = totals / sqrt(n)[groups$id]
  )
}

# Returns the probability that Brownian motion on [0, 1] crosses the boundary `+/- x (1 + 2 t)`. As
# in strucchange, a linear approximation replaces the series expansion where it converges slowly.
compute_cusum_p_value <- function(x) {
  upper_tail <- function(z) stats::pnorm(z, lower.tail = FALSE)
  expansion <- upper_tail(3 * x) +
    exp(-4 * x^2) * (1 - upper_tail(x) - upper_tail(5 * x)) -
    exp(-16 * x^2) * upper_tail(x)
  ifelse(x < 0.3, 1 - 0.1465 * x, 2 * expansion)
}
