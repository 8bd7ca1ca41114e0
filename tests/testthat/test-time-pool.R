# Two series that share a shock at each time point, and are stamped with `first` and `second`.
simulate_stamped_panel <- function(first, second) {
  withr::local_seed(1)
  count <- length(first)
  y <- c(replicate(2, arima.sim(list(ar = 0.8), count)))
  data.frame(id = rep(c("a", "b"), each = count), t = c(first, second), y)
}

test_that("pooled series are aligned on the calendar period of each time", {
  mondays <- as.Date("2020-01-06") + 7 * 0:59
  months <- get_month_starts(0:59)
  hours <- as.POSIXct("2021-03-13", "America/New_York") + 3600 * 0:59
  stamps <- list(
    list(mondays, mondays + 2),
    list(months, months + 14),
    list(months, months + (1:60 == 30)),
    list(months, months + (1:60 == 3)),
    list(hours, hours + 1),
    list(hours, hours + 2400)
  )
  fit <- function(f, data, ...) {
    f(y ~ lag(y) + trend(), data, ..., h = 2, by = id, index = t, pool = TRUE)
  }
  for (pair in stamps) {
    for (absent in list(121, c(20, 90), c(20, 80))) {
      data <- simulate_stamped_panel(pair[[1]], pair[[2]])
      aligned <- simulate_stamped_panel(pair[[1]], pair[[1]])[-absent, ]
      data <- data[-absent, ]
      actual <- fit(roll_lm, data, 15)
      expect_same_fit(actual, fit(roll_lm, aligned, 15))
      expect_true(all(augment(actual)$.target %in% data$t))
      future <- forecast(actual)
      expect_equal(future$.mean, forecast(fit(roll_lm, aligned, 15))$.mean)
      expect_equal(future$.target[[3]] - future$.target[[1]], pair[[2]][[60]] - pair[[1]][[60]])

      chunks <- split(data, findInterval(data$t, pair[[1]][c(1, 3, 8, 30, 31)]))
      expect_equal(forecast(Reduce(update, chunks[-1], fit(online_lm, chunks[[1]]))), future)
      by_key <- lapply(unname(split(data, data$id)), fit, f = online_lm)
      expect_equal(forecast(merge(by_key[[2]], by_key[[1]])), future)
    }
  }
})

test_that("series whose hours are seconds apart share one index", {
  data <- expand.grid(hour = 0:119, id = 1:100)
  data$t <- as.POSIXct("2021-01-01", "UTC") + 3600 * data$hour + data$id
  data$y <- sin(seq_len(12000))
  fit <- roll_lm(y ~ lag(y), data, 20, by = id, index = t, pool = TRUE)
  expect_identical(fit$plan$timeline$rows, 12000L)
  expect_same_fit(fit, roll_lm(y ~ lag(y), data, 20, by = id, index = hour, pool = TRUE))
})

test_that("two rows of a series in one period are rejected by name", {
  months <- get_month_starts(0:59)
  data <- simulate_stamped_panel(months, replace(months, 30, months[[29]] + 5))
  fit <- function(...) roll_lm(y ~ 1, data, 20, by = id, index = t, pool = TRUE, ...)
  expect_error_kind(fit(), "index", "id = b are in one step: 2003-05-01 and 2003-05-06")
  expect_s3_class(fit(time_step = "1 day", gaps = "skip"), "roll_lm")
})
