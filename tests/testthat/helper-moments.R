# The moments of the complete rows of a matrix, from `cov.wt()` and `solve()`.
compute_complete_moments <- function(x, weights, type, center) {
  is_usable <- stats::complete.cases(x, weights) & weights > 0
  x <- x[is_usable, , drop = FALSE]
  weights <- weights[is_usable]
  compute_cov <- function(method) {
    stats::cov.wt(x, weights, cor = TRUE, center = center, method = method)
  }
  reference <- compute_cov(if (type == "unbiased") "unbiased" else "ML")
  n_eff <- sum(weights)^2 / sum(weights^2)
  list(
    mean = stats::cov.wt(x, weights)$center,
    scatter = compute_cov("ML")$cov * sum(weights),
    weight = sum(weights),
    weight2 = sum(weights^2),
    cov = reference$cov,
    sd = sqrt(diag(reference$cov)),
    cor = reference$cor,
    precision = solve(reference$cov),
    n_eff = n_eff,
    mean_cov = reference$cov / n_eff
  )
}

# As `compute_complete_moments()`, but each mean and sd uses all the rows that have its variable.
# With `use = "pairwise"`, each pair uses the rows that have both.
compute_reference_moments <- function(
  x,
  weights = rep(1, nrow(x)),
  type = "unbiased",
  center = TRUE,
  use = "complete"
) {
  compute_for_columns <- function(columns) {
    compute_complete_moments(x[, columns, drop = FALSE], weights, type, center)
  }
  reference <- compute_for_columns(seq_len(ncol(x)))
  for (j in seq_len(ncol(x))) {
    marginal <- compute_for_columns(j)
    reference$mean[[j]] <- marginal$mean[[1]]
    reference$sd[[j]] <- marginal$sd[[1]]
    for (k in seq_len(ncol(x))[use == "pairwise"]) {
      pair <- compute_for_columns(unique(c(j, k)))
      for (moment in c("scatter", "cov", "cor")) {
        reference[[moment]][j, k] <- pair[[moment]][1, 1 + (j != k)]
      }
    }
  }
  reference
}

# Row `i` of the result of `roll_moments()`, shaped as `moments()` shapes it.
get_moments_at <- function(rolling, i) {
  lapply(rolling, function(x) {
    switch(length(dim(x)) + 1, x[[i]], NULL, x[i, ], array(x[,, i], dim(x)[1:2], dimnames(x)[1:2]))
  })
}

simulate_correlated_rows <- function(rows, size, missing = 0) {
  x <- matrix(rnorm(rows * size), rows) %*% (diag(size) + 0.5) + 10
  x[sample(length(x), missing)] <- NA
  colnames(x) <- letters[seq_len(size)]
  x
}
