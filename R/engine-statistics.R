# Wrappers for the Rust routines that compute grouped summaries, scores and quantiles.

# Groups rows by a named list of positive integer columns. Returns each row's group `id`, the group
# `count`, the index of one `member` row of each group, and the sorted `keys`.
group_rows <- function(columns) {
  id <- compute_dense_ranks(columns)
  member <- integer(max(id, 0L))
  member[id] <- seq_along(id)
  keys <- vctrs::new_data_frame(lapply(columns, `[`, member))
  list(id = id, count = length(member), member = member, keys = keys)
}

# If the columns have few possible combinations, counting them is faster than sorting the rows.
compute_dense_ranks <- function(columns) {
  level_counts <- vapply(columns, max, 0, 1)
  if (prod(level_counts) > min(4 * length(columns[[1]]), .Machine$integer.max)) {
    return(vctrs::vec_rank(vctrs::new_data_frame(columns), ties = "dense"))
  }
  cell <- columns[[1]]
  for (j in which(level_counts > 1 & seq_along(level_counts) > 1)) {
    cell <- (cell - 1L) * as.integer(level_counts[[j]]) + columns[[j]]
  }
  cumsum(tabulate(cell, prod(level_counts)) > 0)[cell]
}

# Returns each group's count `n` of non-missing values of `x`, and their `mean`, mean `magnitude`
# and mean `square`, which are NA if `n` is 0.
summarise_groups <- function(x, groups) {
  totals <- call_rust(wrap__rust_compute_group_totals, as.double(x), groups)
  n <- replace(totals$count, totals$count == 0, NA)
  list(
    n = as.integer(totals$count),
    mean = totals$sum / n,
    magnitude = totals$magnitudes / n,
    square = totals$squares / n
  )
}

compute_group_means <- function(x, groups) {
  summarise_groups(x, groups)$mean
}

# Each group's mean `winkler` score and `coverage`, for `limits` at a `level` in percent.
compute_group_interval_scores <- function(actual, limits, level, groups) {
  scores <- call_rust(
    wrap__rust_compute_interval_scores,
    as.double(actual),
    limits,
    1 - level / 100,
    groups
  )
  lapply(scores, function(score) replace(score, is.na(score), NA))
}

# As `acf(na.action = na.pass)` at lag 1.
compute_group_autocorrelations <- function(x, groups) {
  correlation <- call_rust(wrap__rust_compute_group_autocorrelations, x, groups)
  replace(correlation, is.na(correlation), NA)
}

# Scores and intervals -----------------------------------------------------------------------------

# `times` is from `new_availability_times()`.

# Returns the offsets from forecasts to their `lower` and `upper` conformal limits, each with tail
# probability `tail`: `by_row` of `times`, and `at_end` of the data for each series and horizon.
compute_conformal_offsets <- function(times, errors, tail) {
  call_rust(wrap__rust_compute_conformal_offsets, times, errors, tail, new_engine_control())
}

# For each forecast, the total of its series' `losses` that were known at its origin.
sum_known_losses <- function(times, losses) {
  call_rust(wrap__rust_sum_known_losses, times, losses)
}

# Returns the CRPS of the actual values `y` under a normal or, if `is_log`, log-normal distribution.
compute_normal_crps <- function(y, mu, scale, is_log = FALSE) {
  call_rust(wrap__rust_compute_crps, as.double(y), mu, scale, is_log, new_engine_control())
}

# Returns two-sided p-values. `statistic` is split into equal runs, one for each element of `df`.
compute_t_p_values <- function(statistic, df) {
  call_rust(wrap__rust_compute_p_values, statistic, as.double(df), new_engine_control())
}

# Combines `members` by `rule`. Returns the `mean`, the `sd` and `status` if the members have them,
# and, if `weights` is TRUE, the member `weights` of each forecast in turn.
combine_members <- function(members, times, actual, rule, weights = FALSE) {
  job <- c(list(members = members, times = times, actual = actual, weights = weights), rule)
  call_rust(wrap__rust_combine_forecasts, job, new_engine_control())
}

# Distributions ------------------------------------------------------------------------------------

# Returns the second-order `mean` and `sd` of a function of normal variables. `g` has its `value`,
# `slope` and `curvature`. A result is `unreliable` if it overflows, or if its second-order term
# exceeds `share` times the first-order term.
apply_delta_method <- function(g, sd, share) {
  call_rust(wrap__rust_apply_delta_method, lapply(g, as.double), sd, share)
}

# As `qt(p, df)` for a scalar `p`, but NA where `df` is 0. `qt()` is slow, and smooth in `1 / df`,
# so it is interpolated by a polynomial on the band of `df` from `low` to `high`.
compute_t_quantile <- function(p, df, low = 10 * (1 + stats::qnorm(p)^2), high = Inf) {
  if (length(df) == 0 || low < 1.5 * (1 + stats::qnorm(p)^2)) {
    distinct <- unique(df)
    return(stats::qt(p, replace(distinct, distinct == 0, NA))[match(df, distinct)])
  }
  center <- (1 / low + 1 / high) / 2
  half_width <- (1 / low - 1 / high) / 2
  coefficients <- fit_chebyshev_polynomial(function(x) stats::qt(p, 1 / (center + half_width * x)))
  quantile <- call_rust(
    wrap__rust_evaluate_horner,
    coefficients,
    (1 / df - center) / half_width,
    new_engine_control()
  )
  if (min(df, Inf, na.rm = TRUE) < low) {
    below_band <- which(df < low)
    quantile[below_band] <- compute_t_quantile(p, df[below_band], low / 1.5, low)
  }
  quantile
}

# The coefficients of the polynomial that equals `f` at nine Chebyshev points between -1 and 1.
fit_chebyshev_polynomial <- function(f) {
  nodes <- cospi((1:9 - 0.5) / 9)
  solve(outer(nodes, 0:8, `^`), f(nodes))
}
