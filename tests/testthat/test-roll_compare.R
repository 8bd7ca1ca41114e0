test_that("the Diebold-Mariano test equals its reference, on the common targets", {
  skip_if_not_installed("forecast")
  data <- simulate_drifting_series()
  data$z[70] <- NA
  fit <- roll_lm(log(y) ~ x + lag(log(y)), data, start = 30, window = 25, h = 6)
  benchmark <- roll_lm(y ~ z, data, start = 40, h = 4)
  table <- roll_compare(fit, benchmark)
  expect_equal(table$.h, 1:4)
  for (h in 1:4) {
    errors <- na.omit(cbind(residuals(fit, h), residuals(benchmark, h)))
    test <- run_reference_dm_test(errors[, 1], errors[, 2], h = h)
    expect_equal(table$n[h], nrow(errors))
    expect_equal(table$r2_oos[h], 1 - sum(errors[, 1]^2) / sum(errors[, 2]^2))
    expect_equal(table$dm_statistic[h], unname(test$statistic))
    expect_equal(table$dm_p_value[h], unname(test$p.value))
  }
})

test_that("negative autocorrelation needs no fallback to one step", {
  set.seed(1)
  data <- data.frame(y = rep(c(0, 4), 20) + rnorm(40, sd = 0.1), x = 1)
  fit <- roll_lm(y ~ 0 + offset(x), data, start = 5, h = 2)
  benchmark <- roll_lm(y ~ 0 + offset(2 * x), data, start = 5, h = 2)
  expect_silent(table <- roll_compare(fit, benchmark))
  test <- run_reference_dm_test(data$y[7:40] - 1, data$y[7:40] - 2, h = 2)
  expect_equal(table$dm_statistic[2], unname(test$statistic))
})

test_that("Clark-West at one step is the t test of the adjusted difference", {
  fit <- roll_lm(y ~ x, simulate_drifting_series(), start = 30)
  benchmark <- roll_lm(y ~ 1, simulate_drifting_series(), start = 30)
  adjusted <- residuals(benchmark)^2 - residuals(fit)^2 + (fitted(fit) - fitted(benchmark))^2
  statistic <- unname(t.test(adjusted)$statistic)
  table <- roll_compare(fit, benchmark)
  expect_equal(c(table$cw_statistic, table$cw_p_value), c(statistic, 1 - pnorm(statistic)))
})

test_that("Clark-West holds its size on nested models, and has power", {
  set.seed(1)
  data <- data.frame(id = rep(1:1000, each = 260), x = rnorm(260000), y = rnorm(260000))
  compute_rejection_rates <- function(data) {
    fit <- function(formula) roll_lm(formula, data, window = 60, h = 3, by = id)
    table <- suppressMessages(roll_compare(fit(y ~ x), fit(y ~ 1)))
    tapply(table$cw_p_value < 0.1, table$.h, mean)
  }
  # The normal approximation is a little conservative.
  size <- compute_rejection_rates(data)
  expect_true(all(size > 0.05 & size < 0.11))
  expect_gt(min(compute_rejection_rates(transform(data[1:26000, ], y = y + 0.3 * x))), 0.9)
})

test_that("series and responses are tested separately, at any scale", {
  data <- simulate_drifting_panel()
  compare <- function(lhs, data, ...) {
    fit <- function(rhs) roll_lm(reformulate(rhs, lhs), data, 30, h = 3, ...)
    as.data.frame(roll_compare(fit("x"), fit("1")))
  }
  alone <- compare("y", data[data$id == "b", ])
  data$y <- data$y * ifelse(data$id == "a", 1e100, 1e-100)
  together <- compare(quote(cbind(z, y)), data, by = id)
  together <- together[together$id == "b" & together$.response == "y", names(alone)]
  expect_equal(together, alone, ignore_attr = TRUE)
})

test_that("copies of a row at one time add no evidence", {
  data <- simulate_drifting_series()
  compare <- function(data) {
    fit <- function(formula) roll_lm(formula, data, 30, h = 2, index = day)
    roll_compare(fit(y ~ x), fit(y ~ 1))
  }
  tests <- c("dm_statistic", "dm_p_value", "cw_statistic")
  expect_equal(as.matrix(compare(rbind(data, data))[tests]), as.matrix(compare(data)[tests]))
})

test_that("a tuning is judged by the forecasts that follow its leader", {
  tuned <- roll_tune(y ~ x, simulate_drifting_series(), 30, window = c(Inf, 10))
  benchmark <- roll_lm(y ~ x, simulate_drifting_series(), 30)
  ratio <- sum(residuals(tuned)^2, na.rm = TRUE) / sum(residuals(benchmark)^2, na.rm = TRUE)
  expect_equal(roll_compare(tuned, benchmark)$r2_oos, 1 - ratio)
})

test_that("equal forecasts and too few targets give no test", {
  fit <- roll_lm(y ~ x, simulate_drifting_series(), start = 146, h = 4)
  expect_equal(roll_compare(fit, fit)$dm_p_value, rep(NA_real_, 4))
  table <- suppressMessages(roll_compare(
    fit,
    roll_lm(y ~ 1, simulate_drifting_series(), 146, h = 4)
  ))
  expect_equal(is.na(table$cw_p_value), c(FALSE, FALSE, TRUE, TRUE))
})

test_that("fits of different data are rejected", {
  data <- simulate_drifting_panel()
  fit <- roll_lm(y ~ x, data, 30, by = id, index = day, step = 2)
  expect_rollfit_error(roll_compare(fit, roll_lm(y ~ 1, data)), "series differ")
  expect_rollfit_error(roll_compare(fit, roll_lm(y ~ 1, data[-1, ], by = id)), "rows differ")
  later <- transform(data, day = day + 1)
  expect_rollfit_error(
    roll_compare(fit, roll_lm(y ~ 1, later, by = id, index = day)),
    "times differ"
  )
  expect_rollfit_error(roll_compare(fit, roll_lm(z ~ 1, data, by = id)), "responses differ")
  expect_rollfit_error(roll_compare(fit, roll_lm(I(log(y)) ~ 1, data, by = id)), "responses differ")
  expect_rollfit_error(roll_compare(fit, roll_lm(y ~ 1, data, 31, by = id, step = 2)), "in common")
  expect_rollfit_error(roll_compare(fit, lm(y ~ 1, data)), "benchmark")
  expect_error(roll_compare(fit), "benchmark", class = "rollfit_error_argument")
})
