test_that("as_tscv() equals tsCV()", {
  skip_if_not_installed("forecast")
  y <- window(log(AirPassengers), end = c(1952, 6))
  refit <- function(y, h) forecast(forecast::tslm(y ~ trend + season), h = h)
  expect_equal(
    as_tscv(roll_lm(y ~ trend + season, start = 31, h = 3)),
    forecast::tsCV(y, refit, h = 3, initial = 30)
  )
  expect_equal(
    as_tscv(roll_lm(y ~ trend + season, window = 30)),
    forecast::tsCV(y, refit, window = 30)
  )

  drift <- function(y, h) forecast::rwf(y, h = h, drift = TRUE)
  river <- data.frame(flow = as.vector(Nile))
  expect_equal(
    as_tscv(roll_lm(flow ~ offset(lag(flow)), river, start = 80, h = 2)),
    forecast::tsCV(river$flow, drift, h = 2, initial = 79)
  )
})

test_that("as_tscv() gives each series and response the errors of a separate fit", {
  data <- data.frame(cars, shop = c("b", "a"))
  fit <- roll_lm(cbind(dist, speed) ~ trend(), data, start = 10, h = 2, step = 3, by = shop)
  separate <- roll_lm(speed ~ trend(), data[data$shop == "b", ], start = 10, h = 2, step = 3)
  expect_named(as_tscv(fit, response = 1), c("a", "b"))
  expect_equal(as_tscv(fit, response = "speed")$b, as_tscv(separate))
})

test_that("as_tscv() continues the row numbers of a streaming model's rows", {
  continued <- roll_lm(online_lm(dist ~ lag(dist), cars[1:30, ]), cars[31:50, ], h = 2)
  complete <- roll_lm(dist ~ lag(dist), cars, start = 30, h = 2)
  expect_equal(as_tscv(continued), window(as_tscv(complete), start = 30))
})

test_that("as_tscv() rejects backtests that tsCV()'s format cannot hold", {
  several <- roll_lm(cbind(dist, speed) ~ 1, cars)
  expect_error(as_tscv(several), "dist", class = "rollfit_error_argument")
  expect_error(as_tscv(several, response = "time"), "time", class = "rollfit_error_argument")
  expect_error(as_tscv(roll_lm(dist ~ 1, cars, index = speed)), "ties", class = "rollfit_error")
  expect_error(as_tscv(cars), class = "rollfit_error_argument")
})
