expect_strucchange <- function(test, formula, data = list()) {
  process <- strucchange::efp(formula, data = data, type = "Rec-CUSUM")
  expected <- strucchange::sctest(process)
  expect_equal(unname(test$statistic), unname(expected$statistic))
  expect_equal(test$p.value, unname(expected$p.value))
}

test_that("the test is strucchange's on Nile and on regressions", {
  skip_if_not_installed("strucchange")
  test <- cusum_test(roll_lm(Nile ~ 1))
  expect_s3_class(test, "htest")
  expect_strucchange(test, Nile ~ 1)
  formula <- log(mpg) ~ wt + qsec
  expect_strucchange(cusum_test(roll_lm(formula, mtcars)), formula, mtcars)
  for (seed in 1:20) {
    data <- simulate_drifting_series(40, seed)
    expect_strucchange(cusum_test(roll_lm(y ~ x + z, data)), y ~ x + z, data)
  }
})

test_that("every row is used, regardless of origins, row order and ties", {
  skip_if_not_installed("strucchange")
  data <- simulate_drifting_series()
  fit <- roll_lm(y ~ x, data[150:1, ], start = 100, step = 7, h = 3, min_obs = 50, index = day)
  expect_strucchange(cusum_test(fit), y ~ x, data)
  data$week <- (1:150) %/% 7
  expect_strucchange(cusum_test(roll_lm(y ~ x, data, index = week)), y ~ x, data)
})

test_that("weights scale rows, and unusable rows are omitted", {
  skip_if_not_installed("strucchange")
  data <- transform(simulate_drifting_series(), w = replace(abs(z), c(20, 30), c(0, NA)))
  data$y[c(1, 50)] <- NA
  fit <- roll_lm(y ~ x, data, weights = w)
  scaled <- I(y * sqrt(w)) ~ 0 + sqrt(w) + I(x * sqrt(w))
  expect_strucchange(cusum_test(fit), scaled, data[-c(1, 20, 30, 50), ])
})

test_that("several series and responses give a row each", {
  skip_if_not_installed("strucchange")
  data <- simulate_drifting_panel()
  data$z[data$id == "a"] <- 1
  table <- cusum_test(roll_lm(cbind(y, z) ~ x, data, by = id))
  expect_equal(table$n, c(88, 88, 118, 118))
  expect_equal(is.na(table$p.value), c(FALSE, TRUE, FALSE, FALSE))
  expect_strucchange(table[3, ], y ~ x, data[data$id == "b", ])
  expect_strucchange(table[4, ], z ~ x, data[data$id == "b", ])
})

test_that("fits that violate the test's assumptions are rejected", {
  expect_rollfit_error(cusum_test(roll_lm(Nile ~ 1, window = 20)), "window 20")
  expect_rollfit_error(cusum_test(roll_lm(Nile ~ 1, decay = 0.9)), "decay 0.9")
  expect_rollfit_error(cusum_test(roll_lm(Nile ~ 1, half_life = 9)), "half-life 9")
  expect_rollfit_error(cusum_test(roll_lm(dist ~ speed, cars, ridge = 1)), "ridge 1")
  expect_rollfit_error(
    cusum_test(roll_lm(y ~ x, transform(simulate_drifting_series(), y = 0.3 * x + 0.1))),
    "fits exactly"
  )
  expect_rollfit_error(cusum_test(roll_lm(y ~ x, simulate_drifting_series(3))), "at least 2")
  expect_rollfit_error(cusum_test(roll_lm(y ~ x, simulate_drifting_series(2))), "at least 2")
  expect_rollfit_error(cusum_test(lm(Nile ~ 1)), "roll_lm")
})
