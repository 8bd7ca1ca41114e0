test_that("distributions are those of distributional's constructors", {
  skip_if_not_installed("distributional")
  for (n in c(0, 1, 3)) {
    mu <- c(1, NA, 3)[seq_len(n)]
    scale <- c(2, 1, NA)[seq_len(n)]
    expect_identical(as_distribution(mu, scale), distributional::dist_normal(mu, scale))
  }
  transform <- parse_response(quote(log(y)), "y", baseenv())$transform
  functions <- build_transform_functions(transform)
  normal <- distributional::dist_normal(1:3, 2)
  expect_equal(
    as_distribution(c(1, 2, 3), c(2, 2, 2), transform),
    distributional::dist_transformed(normal, functions$transform, functions$inverse)
  )
})

test_that("many distributions equal dist_normal()'s after serialization", {
  skip_if_not_installed("distributional")
  mu <- c(1:4e4 / 7, NA, Inf)
  expected <- distributional::dist_normal(mu, 2)
  actual <- as_distribution(mu, rep(2, length(mu)))
  expect_identical(unserialize(serialize(actual, NULL)), expected)
})

test_that("as_records() returns independent objects, which survive garbage collection", {
  elements <- as_records(structure(list(a = 0), class = "record"), list(c(1, 2)))
  names(elements[[1]]) <- "b"
  class(elements[[1]])[[1]] <- "other"
  expect_identical(elements[[2]], structure(list(a = 2), class = "record"))

  skip_on_cran()
  arguments <- list(list(a = 0, b = 0), list(c(1, 2), list("x", sum)), 2)
  withr::defer(gctorture(FALSE))
  gctorture(TRUE)
  actual <- .Call(wrap__rust_records, arguments[[1]], arguments[[2]], arguments[[3]])
  gctorture(FALSE)
  expect_identical(actual, list(list(a = 1, b = "x"), list(a = 2, b = sum)))
})

test_that("forecasts on either side of a pole each get their transform", {
  skip_if_not_installed("distributional")
  transform <- parse_response(quote(1 / y), "y", baseenv())$transform
  mu <- c(0.2, -0.2, -0.3, 0.4)
  expected <- lapply(mu, function(mu) quantile(as_distribution(mu, 0.5, transform), 0.9))
  expect_equal(quantile(as_distribution(mu, rep(0.5, 4), transform), 0.9), unlist(expected))
})

test_that("quantiles keep their order where the normal reaches past a pole or a turn", {
  skip_if_not_installed("distributional")
  p <- c(0.001, 1:19 / 20, 0.999)
  cases <- list(
    list(quote(box_cox(y, -0.5)), 1.8),
    list(quote(1 / y), 0.2),
    list(quote(1 / y), -0.2),
    list(quote(y^-2), 0.2),
    list(quote(sqrt(y)), 0.2),
    list(quote(-2 / (y + 1)), -0.2)
  )
  for (case in cases) {
    transform <- parse_response(case[[1]], "y", baseenv())$transform
    quantiles <- unlist(quantile(as_distribution(case[[2]], 0.5, transform), p))
    expect_false(anyNA(quantiles) || is.unsorted(quantiles))
    expect_equal(eval(case[[1]], list(y = quantiles[[11]])), case[[2]])
    expect_equal(
      quantiles[c(2, 20)],
      unlist(compute_response_limits(case[[2]], 0.5 * qnorm(0.95), transform), use.names = FALSE)
    )
    # distributional's development version probes the function itself.
    values <- build_transform_functions(set_transform_signs(transform, case[[2]]))$transform[[1]](
      -50:50 / 10
    )
    expect_true(!is.unsorted(values) || !is.unsorted(rev(values)))
  }
})

test_that("quantiles of a negative Box-Cox are the inverse of the normal's, up to its pole", {
  skip_if_not_installed("distributional")
  skip_if_not_installed("fabletools")
  transform <- parse_response(quote(box_cox(y, -0.5)), "y", baseenv())$transform
  p <- c(0.05, 0.5, 0.6)
  expect_equal(
    unlist(quantile(as_distribution(1.8, 0.5, transform), c(p, 0.9))),
    c(fabletools::inv_box_cox(qnorm(p, 1.8, 0.5), -0.5), Inf)
  )
})

parse_transform <- function(response) {
  parse_response(response, "y", baseenv())$transform
}

# The definition, from many equally likely values.
compute_sample_crps <- function(y, sample) {
  p <- ppoints(length(sample))
  sample <- sort(sample)
  vapply(y, function(y) 2 * mean(((y < sample) - p) * (sample - y)), 0)
}

test_that("the score follows its definition under every kind of transform", {
  y <- c(-5, 0, 3, 9, 10, 14, 200)
  z <- qnorm(ppoints(1e5))
  responses <- expression(
    y,
    log(y),
    log10(y + 1),
    log(20 - y),
    sqrt(y),
    box_cox(y, 0.3),
    3 - y,
    1 / y
  )
  for (response in responses) {
    transform <- parse_transform(response)
    mu <- apply_transform(10, transform)
    scale <- abs(apply_transform(11, transform) - mu)
    expected <- compute_sample_crps(y, undo_transform(mu + scale * z, transform))
    ratio <- compute_crps(y, rep(mu, 7), rep(scale, 7), transform) / expected
    # Values outside the transform's domain are scored on a coarser grid.
    expect_lt(max(abs(ratio[4:6] - 1)), 1e-5)
    expect_lt(max(abs(ratio - 1)), 2e-4)
  }
})

test_that("a square root's distribution stops at zero, as its intervals do", {
  expected <- compute_sample_crps(0:2, pmax(qnorm(ppoints(1e5), 0.5, 1), 0)^2)
  scores <- compute_crps(0:2, rep(0.5, 3), rep(1, 3), parse_transform(quote(sqrt(y))))
  expect_equal(scores, expected, tolerance = 2e-3)
})

test_that("a zero-variance forecast scores its absolute error, and a missing one NA", {
  for (response in expression(y, log(y), sqrt(y))) {
    transform <- parse_transform(response)
    mu <- apply_transform(c(4, 4, 4, NA), transform)
    expect_equal(compute_crps(c(4, 7, 4, 4), mu, c(0, 0, NA, 1), transform), c(0, 3, NA, NA))
  }
})

test_that("a little mass past a pole does not make the score infinite", {
  z <- qnorm(ppoints(1e5))
  cases <- list(list(quote(1 / y), 0.1, 0.03), list(quote(exp(y)), 10, 3))
  for (case in cases) {
    transform <- parse_transform(case[[1]])
    draws <- case[[2]] + case[[3]] * z
    y <- undo_transform(case[[2]] * c(0.8, 1.5), transform)
    expected <- compute_sample_crps(y, undo_transform(draws[draws > 0], transform))
    scores <- compute_crps(y, rep(case[[2]], 2), rep(case[[3]], 2), transform)
    expect_equal(scores, expected, tolerance = 0.01)
  }
  scores <- accuracy(roll_lm(1 / mpg ~ wt, mtcars, 8))
  expect_true(scores$CRPS < scores$MAE && scores$CRPS > scores$MAE / 2)
})
