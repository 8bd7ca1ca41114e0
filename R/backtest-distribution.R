# Forecast distributions: normal on the model's scale, and back-transformed. `forecasts` is one
# response's element of `get_forecasts()`.

# Calls `f(mu, scale, transform, ...)` for the forecasts that share each transform, and joins the
# results. `...` are vectors with a value for each forecast.
map_transforms <- function(forecasts, f, ...) {
  if (is.null(forecasts$member)) {
    return(f(forecasts$mu, forecasts$scale, forecasts$transforms[[1]], ...))
  }
  groups <- vctrs::vec_group_loc(forecasts$member)
  parts <- Map(
    function(member, i) {
      transform <- slice_transform(forecasts$transforms[[member]], i)
      exec(f, forecasts$mu[i], forecasts$scale[i], transform, !!!slice_columns(list(...), i))
    },
    groups$key,
    groups$loc
  )
  vctrs::list_unchop(parts, indices = groups$loc)
}

# Returns the errors on the model's scale.
compute_innovations <- function(forecasts, actual) {
  compute_errors <- function(mu, scale, transform, y) apply_transform(y, transform) - mu
  map_transforms(forecasts, compute_errors, actual)
}

# distributional vectors --------------------------------------------------------------------------

# Returns a distributional vector. The signature is that of `extra_columns` in
# `build_forecast_rows()`.
build_fable_distributions <- function(forecasts, actual) {
  map_transforms(forecasts, as_distribution)
}

# Returns normal distributions, back-transformed if there is a `transform`.
as_distribution <- function(mu, scale, transform = list()) {
  check_installed("distributional")
  normal <- build_distributions(distributional::dist_normal, list(mu = mu, sigma = scale))
  if (length(transform) == 0) normal else transform_distribution(normal, transform, mu)
}

# distributional computes quantiles only through a monotone function, so each forecast's function
# is clamped at the poles and turning points on either side of `mu`. Forecasts whose transforms
# have equal parameters share one function.
transform_distribution <- function(distribution, transform, mu) {
  if (length(mu) == 0) {
    return(distribution)
  }
  transform <- set_transform_signs(transform, mu, c("divide_into", "power", "sqrt"))
  fields <- Filter(function(field) length(field) > 1, unlist(transform, recursive = FALSE))
  names(fields) <- sprintf("field%d", seq_along(fields))
  group <- as.vector(vctrs::vec_group_id(vctrs::new_data_frame(fields, n = length(mu))))
  functions <- lapply(which(!duplicated(group)), function(i) {
    build_transform_functions(slice_transform(transform, i))
  })
  functions <- slice_columns(concatenate_columns(functions), if (max(group) == 1) 1L else group)
  construct <- function(dist, transform, inverse) {
    distributional::dist_transformed(vctrs::vec_restore(dist, distribution), transform, inverse)
  }
  build_distributions(construct, c(list(dist = vctrs::vec_data(distribution)), functions))
}

# Equals `do.call(construct, parameters)`. distributional's constructors take 10 microseconds per
# element, so the first element is the prototype of the rest, if it is a list of its `parameters`.
build_distributions <- function(construct, parameters) {
  if (length(parameters[[1]]) > 1) {
    first <- lapply(parameters, `[`, 1)
    prototype <- do.call(construct, first)
    element <- vctrs::vec_data(prototype)[[1]]
    if (identical(unclass(element), lapply(first, `[[`, 1))) {
      return(vctrs::vec_restore(as_records(element, parameters), prototype))
    }
  }
  do.call(construct, parameters)
}

# A separate function, so that the closures capture only `transform`.
build_transform_functions <- function(transform) {
  force(transform)
  list(
    transform = list(function(x) undo_monotone(x, transform)),
    inverse = list(function(x) apply_transform(x, transform))
  )
}

# Continuous ranked probability score -------------------------------------------------------------

score_crps <- function(forecasts, actual) {
  map_transforms(
    forecasts,
    function(mu, scale, transform, y) compute_crps(y, mu, scale, transform),
    actual
  )
}

# Returns the CRPS of the actual values `y` under N(`mu`, `scale`^2), back-transformed.
compute_crps <- function(y, mu, scale, transform) {
  steps <- vapply(transform, `[[`, "", "name")
  if (length(steps) == 0) {
    compute_normal_crps(y, mu, scale)
  } else if (steps[[1]] == "log" && all(steps[-1] == "add")) {
    base <- transform[[1]]$constant
    compute_normal_crps(
      apply_transform(y, transform[-1]),
      base * mu,
      abs(base) * scale,
      is_log = TRUE
    )
  } else {
    scores <- compute_transformed_crps(y, mu, scale, transform)
    # Where its lambda is 0, a Box-Cox transform is a log.
    i <- which(identical(steps, "box_cox") & rep_len(transform[[1]]$constant == 0, length(y)))
    replace(scores, i, compute_normal_crps(y[i], mu[i], scale[i], is_log = TRUE))
  }
}

# Expands the quantile at a standard normal `z` in Hermite polynomials of `z`, each of which has a
# closed-form score. Falls back to `integrate_quantile_scores()` where that has not converged.
compute_transformed_crps <- function(y, mu, scale, transform) {
  rule <- build_hermite_rule(8)
  centre <- differentiate_inverse(mu, transform)
  # A decreasing transform reverses the order of quantiles.
  spread <- scale * sign(centre$slope)
  quantiles <- lapply(rule$nodes, function(z) undo_transform(mu + z * spread, transform) - y)
  terms <- do.call(cbind, quantiles) %*% rule$projection

  # The sign is taken on the response's scale, since `y` may lie beyond a pole.
  z <- sign(y - centre$value) * pmin(abs(apply_transform(y, transform) - mu) / scale, 40)
  scores <- terms[, 1] * (1 - 2 * stats::pnorm(z))
  # Each polynomial at `z`, times the density there, and its mean under the squared density.
  weighted_hermite <- list(0, stats::dnorm(z))
  means <- c(0, 1 / (2 * sqrt(pi)))
  for (k in seq_len(ncol(terms) - 1)) {
    scores <- scores + 2 * terms[, k + 1] * (weighted_hermite[[2]] - means[[2]])
    weighted_hermite <- list(
      weighted_hermite[[2]],
      z * weighted_hermite[[2]] - (k - 1) * weighted_hermite[[1]]
    )
    means <- c(means[[2]], -(k - 1) / 2 * means[[1]])
  }

  is_converged <- abs(terms[, ncol(terms)]) < 1e-6 * terms[, 2] &
    quantiles[[1]] < quantiles[[2]] &
    quantiles[[7]] < quantiles[[8]] &
    !is.na(scores)
  unconverged <- which(!is_converged & !is.na(y + mu) & scale > 0)
  transform <- slice_transform(transform, unconverged)
  scores[unconverged] <- integrate_quantile_scores(
    y[unconverged],
    mu[unconverged],
    scale[unconverged],
    transform
  )
  degenerate <- which(scale == 0)
  scores[degenerate] <- abs(y[degenerate] - centre$value[degenerate])
  scores
}

# Gauss-Hermite `nodes`, and the matrix that turns values there into coefficients of He_0, He_1, ...
build_hermite_rule <- function(n) {
  jacobi <- matrix(0, n, n)
  jacobi[cbind(2:n, 2:n - 1)] <- sqrt(2:n - 1)
  eigen <- eigen(jacobi, symmetric = TRUE)
  projection <- t(eigen$vectors / sqrt(factorial(seq_len(n) - 1))) * eigen$vectors[1, ]
  list(nodes = rev(eigen$values), projection = projection[n:1, ])
}

# Twice the quantile score, integrated over probabilities. A normal has some mass past any pole,
# which would make every score infinite, so quantiles there are left out.
integrate_quantile_scores <- function(y, mu, scale, transform, step = 0.1) {
  compute_loss <- function(quantile, p) {
    replace(((y < quantile) - p) * (quantile - y), is.infinite(quantile), 0)
  }
  scores <- 0
  for (z in seq(step / 2, 4, by = step)) {
    limits <- compute_response_limits(mu, z * scale, transform)
    losses <- compute_loss(limits$lower, stats::pnorm(-z)) +
      compute_loss(limits$upper, stats::pnorm(z))
    scores <- scores + 2 * step * stats::dnorm(z) * losses
  }
  replace(scores, is.infinite(undo_transform(mu, transform)), Inf)
}
