test_that("hilo() of a conformal forecast is the conformal interval, at any level", {
  skip_without_fable()
  data <- slice_two_series(tsibbledata::aus_retail, 110)
  fit <- roll_lm(log(Turnover) ~ trend() + season(), data, start = 30, h = 3)
  fable <- forecast(fit, level = 80, interval = "conformal")
  for (level in c(50, 80, 95)) {
    limits <- fabletools::hilo(fable, level)[[paste0(level, "%")]]
    expected <- forecast(fit, level = level, interval = "conformal")
    expect_identical(c(limits$lower, limits$upper), c(expected$.lower, expected$.upper))
  }
  expect_equal(mean(fable$Turnover), forecast(fit)$.mean)
  errors <- stats::na.omit(as.vector(as_tscv(fit)[[1]][, 1]))
  expect_equal(distributional::variance(fable$Turnover[1]), var(errors))
  expect_equal(format(fable$Turnover[1]), "conformal[80]")
})

test_that("with too few errors, the quantiles are missing as the limits are", {
  skip_without_fable()
  data <- tsibble::as_tsibble(Nile)
  for (start in c(97, 100)) {
    fable <- forecast(roll_lm(value ~ 1, data, start), interval = "conformal")
    expect_equal(c(fable$.upper, quantile(fable$value, 0.975)), c(NA_real_, NA))
  }
})

test_that("arithmetic moves the mean and the limits of a conformal distribution", {
  skip_without_fable()
  fit <- roll_lm(value ~ trend(), tsibble::as_tsibble(AirPassengers), start = 40, h = 2)
  x <- forecast(fit, interval = "conformal")$value
  describe <- function(x) unname(cbind(quantile(x, 0.1), mean(x), quantile(x, 0.9)))
  expected <- describe(x)
  expect_equal(describe(x * 1), expected)
  expect_equal(describe(3 + x / 2), 3 + expected / 2)
  expect_equal(describe(-x), -expected[, 3:1])
  expect_equal(describe(1 - x), 1 - expected[, 3:1])
  expect_equal(describe(exp(log(x))), expected)
  expect_equal(describe(x^2), expected^2)
  expect_equal(describe(x + x), 2 * expected)

  table <- augment(fit)
  totals <- tapply(table$.error, table$.origin, function(e) if (length(e) == 2) sum(e) else NA)
  total <- x[1] + x[2]
  expect_equal(mean(total), sum(mean(x)))
  expect_equal(distributional::variance(total), stats::var(c(totals), na.rm = TRUE))
})
