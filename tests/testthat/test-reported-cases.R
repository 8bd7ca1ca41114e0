# Inputs in the shape of faults that users of other rolling libraries have reported.

get_coefficient_rows <- function(fit, rows) {
  as.vector(t(coef(fit)[rows, ]))
}

test_that("one singular window does not stop the run", {
  data <- data.frame(x = c(1, 4, 2, 2, 2, 6), y = c(3, 8, 4, 6, 8, 13))
  expect_equal(
    get_coefficient_rows(roll_lm(y ~ x, data, window = 3), 4:6),
    c(2, 1.5, 6, NA, 4, 1.5)
  )
})

test_that("the periods that define a window may skip values", {
  data <- data.frame(day = .Date(c(1, 1, 2, 2, 5)), x = c(2, 5, 3, 8, 6), y = c(1, 7, 4, 9, 5))
  fit <- roll_lm(y ~ x, data, window = "4 days", index = day)
  expect_equal(get_coefficient_rows(fit, 5), c(0.6315789474, 0.9473684211))
})

test_that("no row counts twice where a growing window starts to slide", {
  data <- data.frame(x = c(1, 3, 2, 4), y = c(2, 5, 7, 3))
  fit <- roll_lm(y ~ 0 + x, data, start = 1, window = 2, min_obs = 2)
  expect_equal(get_coefficient_rows(fit, 1:4), c(NA, 1.7, 2.230769231, 1.3))
})

test_that("a missing response keeps its position in the window", {
  data <- data.frame(x = c(2, 3, 5, 6, 9), y = c(1, 4, 6, NA, 11))
  expect_equal(
    get_coefficient_rows(roll_lm(y ~ x, data, window = 4), 4:5),
    c(-1.571428571, 1.571428571, 0.3214285714, 1.178571429)
  )
})

test_that("a group may be shorter than the window", {
  data <- data.frame(g = c(1, 1, 2, 2, 2), x = c(1, 2, 1, 2, 4), y = c(5, 3, 2, 6, 9))
  expect_message(fit <- roll_lm(y ~ x, data, window = 3, by = g), "g = 1")
  expect_equal(get_coefficient_rows(fit, 1:5), c(rep(NA, 8), 0.5, 2.214285714))
})

test_that("the data may be much shorter than the window", {
  data <- data.frame(x = c(1, 2, 5, 7), y = c(4, 3, 9, 10))
  fit <- roll_lm(y ~ x, data, start = 1, window = 20, min_obs = 3)
  expect_equal(
    get_coefficient_rows(fit, 1:4),
    c(rep(NA, 4), 1.538461538, 1.423076923, 1.967032967, 1.208791209)
  )
})

test_that("R squared without an intercept is measured from zero", {
  data <- data.frame(x = c(1, 2, 4, 5), y = c(21, 20, 23, 22))
  fit <- roll_lm(y ~ 0 + x, data, window = 3)
  expect_equal(glance(fit)$r.squared, c(0.8136600626, 0.9210348353))
})

test_that("an outlier leaves no trace in a decaying window", {
  data <- data.frame(x = c(3e9, 1, 4, 2, 5), y = c(6, 2, 9, 3, 12))
  fit <- roll_lm(y ~ x, data, window = 4, decay = 0.5)
  expect_equal(get_coefficient_rows(fit, 5), c(-2.209876543, 2.827160494))
})

test_that("a missing observation leaves a trend's intervals intact", {
  data <- data.frame(y = c(3, 5, NA, 8, 12, NA))
  table <- augment(roll_lm(y ~ trend(), data, start = 5), level = 95)
  expect_equal(
    with(table, c(.mean, .sd^2, .lower, .upper)),
    c(13.3, 2.0425, 7.150818274, 19.44918173)
  )
})

test_that("a seasonal model forecasts less than a full season", {
  y <- ts(c(5, 9, 4, 7, 6, 12, 5, 9, NA), frequency = 4)
  table <- augment(roll_lm(y ~ trend() + season(), start = 8))
  expect_equal(c(table$.mean, table$.sd^2), c(8.125, 1.203125))
})

test_that("a very short series is named, and does not stop the others", {
  data <- data.frame(g = c(1, 2, 2, 2, 2), y = c(6, 2, 5, 6, 10))
  expect_message(fit <- roll_lm(y ~ trend(), data, start = 3, by = g), "g = 1")
  expect_equal(with(augment(fit), c(g, .mean, .error)), c(2, 8.333333333, 1.666666667))
})
