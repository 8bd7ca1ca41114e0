test_that("the Diebold-Mariano test equals its reference for each loss", {
  skip_if_not_installed("forecast")
  data <- simulate_drifting_series()
  fit <- roll_lm(y ~ x, data, start = 30, window = 25, h = 2)
  benchmark <- roll_lm(y ~ 1, data, start = 40, h = 3)
  pinball <- function(y, f) (y - f) * (0.9 - (y < f))
  references <- list(
    list("absolute", function(y, f) abs(y - f)),
    list(pinball, pinball),
    list("qlike", function(y, f) y / f - log(y / f) - 1)
  )
  for (reference in references) {
    table <- roll_compare(fit, benchmark, loss = reference[[1]])
    losses <- na.omit(reference[[2]](data$y, cbind(fitted(fit, 2), fitted(benchmark, 2))))
    test <- run_reference_dm_test(losses[, 1], losses[, 2], h = 2, power = 1)
    expect_equal(table$dm_statistic[[2]], unname(test$statistic))
    expect_equal(table$dm_p_value[[2]], unname(test$p.value))
    expect_equal(table$r2_oos[[2]], 1 - sum(losses[, 1]) / sum(losses[, 2]))
    expect_equal(table$cw_p_value, c(NA_real_, NA))
    if (is_installed("ggplot2")) {
      total <- cumsum(losses[, 2] - losses[, 1])
      expect_equal(ggplot2::autoplot(table, h = 2)$data$y, total, ignore_attr = TRUE)
    }
  }
})

test_that("QLIKE accepts actual values of zero, and rejects forecasts that are not positive", {
  data <- transform(simulate_drifting_series(), v = replace(z^2, 100, 0))
  fit <- roll_lm(v ~ 1, data, 30, window = 20)
  benchmark <- roll_lm(v ~ 1, data, 30)
  loss <- function(x) data$v / fitted(x) + log(fitted(x))
  table <- roll_compare(fit, benchmark, "qlike")
  expect_equal(table$dm_statistic, unname(t.test(loss(fit) - loss(benchmark))$statistic))
  expect_equal(table$r2_oos, NA_real_)
  expect_equal(roll_compare(fit, fit, "qlike")$dm_statistic, NA_real_)
  expect_error_kind(roll_compare(fit, roll_lm(v ~ 0 + x, data, 30), "qlike"), "data", "benchmark")
})

test_that("an invalid loss is rejected", {
  fit <- roll_lm(dist ~ speed, cars, 30)
  expect_error_kind(roll_compare(fit, fit, "cubed"), "argument", "qlike")
  expect_error_kind(roll_compare(fit, fit, function(y, f) mean(y - f)), "argument", "each forecast")
  expect_error_kind(roll_compare(fit, fit, function(y, f) y * NA), "argument", "no value")
  expect_error_kind(roll_compare(fit, fit, function(y) y), "argument", "failed")
})

test_that("a comparison allows only for the errors that overlap", {
  skip_if_not_installed("forecast")
  data <- simulate_drifting_series(600)
  for (steps in list(c(12, 12), c(5, 5), c(1, 4), c(2, 3))) {
    fit <- roll_lm(y ~ x, data, 30, h = 12, step = steps[[1]])
    benchmark <- roll_lm(y ~ 1, data, 30, h = 12, step = steps[[2]])
    step <- if (steps[[1]] == steps[[2]]) steps[[1]] else prod(steps)
    expected <- vapply(
      1:12,
      function(h) {
        errors <- stats::na.omit(cbind(residuals(fit, h), residuals(benchmark, h)))
        test <- run_reference_dm_test(errors[, 1], errors[, 2], h = ceiling(h / step))
        c(test$statistic, test$p.value)
      },
      double(2)
    )
    comparison <- roll_compare(fit, benchmark)
    expect_equal(comparison$dm_statistic, expected[1, ])
    expect_equal(comparison$dm_p_value, expected[2, ])
  }
})

# The 5% rejection rates at horizon `h` on `target_count` targets of 2,000 random walks. The two
# forecasts are the last value plus `shift` and minus 1, so `shift = 1` is the null hypothesis.
simulate_rejection_rate <- function(h, target_count, shift = 1) {
  withr::local_seed(1)
  size <- target_count + h
  data <- data.frame(id = rep(1:2000, each = size), t = seq_len(size))
  data$y <- c(apply(matrix(rnorm(nrow(data)), size), 2, cumsum))
  origins <- data[data$t <= target_count, ]
  make_backtest <- function(bias) {
    table <- data.frame(
      id = origins$id,
      .origin = origins$t,
      .target = origins$t + h,
      .mean = origins$y + bias
    )
    as_backtest(table, data, index = t, response = "y")
  }
  expect_silent(table <- roll_compare(make_backtest(shift), make_backtest(-1)))
  mean(table$dm_p_value < 0.05)
}

test_that("overlapping errors keep the size of the test, and it has power", {
  for (case in list(c(12, 60), c(12, 30), c(4, 60), c(2, 20))) {
    size <- simulate_rejection_rate(case[[1]], case[[2]])
    expect_lte(size, 0.08)
    expect_gte(size, 0.03)
  }
  expect_gt(simulate_rejection_rate(12, 60, shift = 13), 0.7)
})

test_that("long series use 50 cosines", {
  data <- simulate_drifting_series(3000)
  fit <- roll_lm(y ~ x, data, 30, h = 2)
  benchmark <- roll_lm(y ~ x, data, 30, h = 2, window = 500)
  errors <- stats::na.omit(cbind(residuals(fit, 2), residuals(benchmark, 2)))
  expected <- run_reference_dm_test(errors[, 1], errors[, 2], h = 2)
  expect_equal(roll_compare(fit, benchmark)$dm_statistic[[2]], expected$statistic)
})
