# 700 days from a Monday, with a weekly pattern and noise of sd 1.
simulate_weekly_pattern <- function() {
  withr::local_seed(1)
  data.frame(date = as.Date("2020-01-06") + 0:699, y = c(20, 0, 0, 0, -20, 0, 0) + rnorm(700))
}

is_weekday <- function(dates) as.POSIXlt(dates)$wday %in% 1:5

get_rmse <- function(fit) accuracy(fit, by = character())$RMSE

test_that("roll_auto() finds the week on weekdays, a six-day week and with holidays", {
  data <- simulate_weekly_pattern()
  weekdays <- data[is_weekday(data$date), ]
  holidays <- weekdays[-withr::with_seed(2, sample(500, 18)), ]
  complete_rmse <- get_rmse(roll_auto(y ~ 1, data, 100, index = date))
  expect_lt(complete_rmse, 1.15)
  six_days <- data[as.POSIXlt(data$date)$wday != 0, ]
  for (rows in c(list(holidays), if (is_long_run()) list(weekdays, six_days))) {
    expect_lt(get_rmse(roll_auto(y ~ 1, rows, 100, index = date)), 1.1 * complete_rmse)
  }
  fit <- roll_auto(y ~ 1, weekdays, 100, index = date, period = "week")
  expect_lt(get_rmse(fit), 1.2)
  expect_output(print(fit), "Period: +week \\(5 time points\\)")
  future <- forecast(fit, h = 6)
  expect_equal(future$.target, as.Date("2021-12-06") + c(0:4, 7))
  expect_lt(max(abs(future$.mean - c(20, 0, 0, 0, -20, 20))), 2)
})

test_that("a data frame that lacks a day equals its tsibble", {
  skip_without_fable()
  data <- simulate_weekly_pattern()[-350, ]
  series <- tsibble::as_tsibble(data, index = date)
  fit <- roll_lm(y ~ season(7), data, 50, index = date)
  expect_equal(tidy(fit), tidy(roll_lm(y ~ season(7), series, 50)))
  expect_lt(get_rmse(fit), 1.1)
  expect_equal(forecast(fit, h = 2)$.target, max(data$date) + 1:2)
  expect_equal(
    augment(roll_auto(y ~ 1, data, 100, index = date)),
    augment(roll_auto(y ~ 1, series, 100))
  )
})

test_that("hourly data that lack an hour or eight months keep their lags and their MASE", {
  withr::local_seed(1)
  hours <- 0:9999
  load <- data.frame(t = as.POSIXct("2021-01-01", "UTC") + 3600 * hours)
  load$y <- 10 * sinpi(hours / 12) + rnorm(10000)
  for (absent in list(5000, 2000:7800)) {
    y <- replace(load$y, absent, NA)
    fit <- suppressMessages(roll_lm(y ~ lag(y, 24), load[-absent, ], 100, index = t))
    expect_equal(tail(coef(fit), 1)[1, ], coef(lm(y ~ lag_vector(y, 24))), ignore_attr = TRUE)
    expect_equal(accuracy(fit)$MASE, accuracy(fit)$MAE / mean(abs(diff(y, 24)), na.rm = TRUE))
  }
})

test_that("readings every three hours of local time follow the clock across its change", {
  withr::local_seed(1)
  clock <- as.POSIXct("2021-01-01", "UTC") + 3 * 3600 * 0:799
  times <- as.POSIXct(format(clock, "%F %T"), "America/New_York")
  data <- data.frame(t = times, y = 10 * sinpi(0:799 / 4) + rnorm(800))
  fit <- roll_lm(y ~ season(), data, 100, index = t)
  expect_equal(accuracy(fit)$MASE, accuracy(fit)$MAE / mean(abs(diff(data$y, 8))))
  expect_equal(fitted(roll_lm(y ~ season(8), data, 100, index = t)), fitted(fit))
  # The clock changes on 14 March, after row 577.
  before <- roll_lm(y ~ season(), data[1:570, ], 100, index = t)
  expect_equal(forecast(before, h = 20)$.target, times[571:590])
})

test_that("whole numbers and date codes count the steps that they skip", {
  years <- data.frame(t = c(1990:2004, 2010:2020))
  months <- c(0:14, 20:30)
  codes <- data.frame(t = 199001 + 100 * (months %/% 12) + months %% 12)
  for (data in list(years, codes)) {
    data$y <- 2 * years$t
    fit <- suppressMessages(roll_lm(y ~ trend(), data, 5, index = t))
    expect_equal(tail(coef(fit), 1)[[2]], 2)
  }
  expect_identical(forecast(fit, h = 7)$.target, c(199208:199212, 199301, 199302))
  expect_output(print(fit), "1 month, read as yyyymm")
  dated <- suppressMessages(roll_lm(y ~ trend(), data, 199102, index = t))
  expect_identical(augment(dated)$.origin[[1]], 199102)
  expect_error_kind(update(as_online(fit), data.frame(t = 199213, y = 1)), "index", "199213")
})

test_that("quarters and weeks that are written as numbers have no gap at the end of a year", {
  for (t in list(c(outer(1:4, 10 * 2001:2010, `+`)), c(outer(1:52, 100 * 2018:2019, `+`)))) {
    fit <- suppressMessages(roll_lm(y ~ trend(), data.frame(t, y = seq_along(t)), 5, index = t))
    expect_equal(tail(coef(fit), 1)[[2]], 1)
  }
})

simulate_sales <- function() {
  withr::local_seed(1)
  sales <- expand.grid(day = as.Date("2021-01-01") + 0:199, item = c("a", "b", "c"))
  sales$y <- rpois(600, c(0.1, 0.5, 3)[sales$item])
  sales[ave(sales$y, sales$item, FUN = cumsum) > 0, ]
}

test_that("days with no sales get one message, and `gaps` makes them zeros", {
  complete <- simulate_sales()
  counted <- complete[complete$y > 0, ]
  for (rows in list(counted, counted[counted$item == "a", ])) {
    messages <- capture_messages(roll_auto(y ~ 1, rows, 10, by = item, index = day))
    expect_length(grep("gaps = \"zero\"", messages), 1)
  }
  for (pool in c(FALSE, TRUE)) {
    fit <- function(data, ...) {
      roll_lm(y ~ lag(y), data, "2021-03-01", h = 2, by = item, index = day, pool = pool, ...)
    }
    expect_no_message(zeros <- fit(counted, gaps = "zero"))
    expect_equal(augment(zeros), augment(fit(complete)))
    expect_equal(accuracy(zeros), accuracy(fit(complete)))
    expect_equal(forecast(zeros), forecast(fit(complete)))
    expect_equal(fitted(zeros), fitted(fit(complete))[complete$y > 0])
  }
  means <- function(data, ...) roll_moments(data, window = 7, by = item, index = day, ...)$mean
  expect_equal(means(counted, gaps = "zero"), means(complete)[complete$y > 0, , drop = FALSE])
})

test_that("zeros stream, merge and continue a backtest as the batch has them", {
  counted <- subset(simulate_sales(), y > 0)
  for (pool in c(FALSE, TRUE)) {
    fit <- function(f, data, ...) {
      f(y ~ lag(y), data, ..., by = item, index = day, pool = pool, gaps = "zero")
    }
    batch <- fit(online_lm, counted)
    chunks <- split(counted, findInterval(counted$day - min(counted$day), c(0, 60, 61, 62, 150)))
    streamed <- Reduce(update, chunks[-1], fit(online_lm, chunks[[1]]))
    expect_equal(forecast(streamed, h = 2), forecast(batch, h = 2))
    by_item <- lapply(unname(split(counted, counted$item)), fit, f = online_lm)
    expect_equal(forecast(do.call(merge, by_item), h = 2), forecast(batch, h = 2))

    backtest <- fit(roll_lm, chunks[[1]], "2021-02-15")
    table <- augment(backtest)
    for (chunk in chunks[-1]) {
      backtest <- roll_lm(as_online(backtest), chunk)
      table <- rbind(table, augment(backtest))
    }
    expect_equal(vctrs::vec_sort(table), augment(fit(roll_lm, counted, "2021-02-15")))
  }
})

test_that("a tsibble has its declared interval, and `time_step` gives a data frame's", {
  skip_without_fable()
  days <- as.Date("2021-01-04") + c(7 * 0:11, 78:200)
  data <- data.frame(t = days, y = as.double(days))
  fit <- suppressMessages(roll_lm(y ~ trend(), tsibble::as_tsibble(data, index = t), 20))
  expect_equal(forecast(fit, h = 2)$t, max(days) + 1:2)
  expect_message(roll_lm(y ~ trend(), data, 20, index = t), "time_step")
  given <- roll_lm(y ~ trend(), data, 20, index = t, time_step = "1 day", gaps = "missing")
  expect_equal(augment(given), augment(fit))
})

test_that("trading days and opening hours follow one another, and continue their calendar", {
  data <- simulate_weekly_pattern()
  trading <- data[is_weekday(data$date), ][-c(3, 40, 41, 200), ]
  fit <- expect_no_message(roll_lm(y ~ lag(y, 1:2), trading, window = 30, h = 2, index = date))
  expect_same_fit(fit, roll_lm(y ~ lag(y, 1:2), trading["y"], window = 30, h = 2))
  week_before <- trading$y[match(trading$date - 7, trading$date)]
  scores <- accuracy(fit)
  expect_equal(scores$MASE, scores$MAE / mean(abs(trading$y - week_before), na.rm = TRUE))
  expect_output(print(fit), "1 day \\(Mon Tue Wed Thu Fri\\)\nGaps: +4 absent, skipped")

  times <- as.POSIXct("2021-02-01", "America/New_York") + 1800 * 0:3000
  hours <- as.POSIXlt(times)$hour
  open <- times[is_weekday(times) & hours %in% c(9:11, 13:15)]
  shop <- data.frame(t = open, y = sin(seq_along(open)))
  fit <- expect_no_message(roll_lm(y ~ lag(y), shop[1:350, ], 20, index = t))
  expect_same_fit(fit, roll_lm(y ~ lag(y), shop[1:350, "y", drop = FALSE], 20))
  expect_equal(forecast(fit, h = 50)$.target, open[351:400])
  expect_equal(forecast(as_online(fit), h = 50)$.target, open[351:400])
})

test_that("`gaps` overrides the default either way, and is checked", {
  skip_without_fable()
  data <- simulate_weekly_pattern()
  weekdays <- data[is_weekday(data$date), ]
  series <- tsibble::as_tsibble(weekdays, index = date)
  fit <- function(data, ...) suppressMessages(augment(roll_lm(y ~ lag(y), data, 20, ...)))
  expect_equal(fit(weekdays, index = date, gaps = "missing"), fit(series))
  expect_equal(fit(series, gaps = "skip"), fit(weekdays, index = date))
  expect_error_kind(fit(series, gaps = "fill"), "argument", "gaps")
  expect_error_kind(fit(weekdays, gaps = "zero"), "argument", "index")
  expect_error_kind(fit(series, time_step = -1), "argument", "time_step")
})

test_that("an IDate index is read as dates", {
  skip_if_not_installed("data.table")
  data <- simulate_weekly_pattern()[-50, ]
  read <- transform(data, date = data.table::as.IDate(date))
  fit <- function(data) roll_lm(y ~ lag(y) + date, data[1:600, ], 20, index = date)
  expect_equal(forecast(fit(read), h = 2), forecast(fit(data), h = 2))
  expected <- tidy(update(as_online(fit(data)), data[-(1:600), ]))
  expect_equal(tidy(update(as_online(fit(read)), data[-(1:600), ])), expected)
  expect_equal(tidy(update(as_online(fit(data)), read[-(1:600), ])), expected)
})

test_that("data that run from newest to oldest need their index", {
  data <- simulate_weekly_pattern()[700:1, ]
  for (fit in c(roll_lm, roll_auto, roll_tune, online_lm)) {
    expect_error_kind(fit(y ~ 1, data), "index", "`date` runs from newest to oldest")
  }
  expect_error_kind(roll_lm(y ~ 1, transform(data, date = format(date))), "index", "`date`")
  panel <- rbind(cbind(data, id = 1), cbind(data, id = 2))
  expect_error_kind(roll_lm(y ~ 1, panel, by = id), "index", "`date`")
  expect_s3_class(roll_lm(y ~ 1, data[700:1, ]), "roll_lm")
})

test_that("roll_auto() gives each series its own period, and says if the index shows none", {
  withr::local_seed(1)
  daily <- cbind(id = "daily", simulate_weekly_pattern()[1:100, ])
  monthly <- data.frame(id = "monthly", date = get_month_starts(0:79), y = 1:80 %% 12 + rnorm(80))
  both <- rbind(monthly, daily)
  fit <- function(data, ...) roll_auto(y ~ 1, data, h = 2, by = id, index = date, ...)
  alone <- list(fit(daily, pool = FALSE), fit(monthly, pool = FALSE))
  for (together in list(fit(both, pool = FALSE), fit(both))) {
    expect_equal(augment(together), vctrs::vec_rbind(!!!lapply(alone, augment)))
    expect_equal(forecast(together), vctrs::vec_rbind(!!!lapply(alone, forecast)))
    expect_equal(fitted(together), c(fitted(alone[[2]]), fitted(alone[[1]])))
  }
  serials <- transform(daily, date = as.double(date) + 25569)
  expect_message(roll_auto(y ~ 1, serials, index = date), "(?s)period.*as.Date", perl = TRUE)
})

test_that("one weekend session leaves trading days skipped", {
  days <- as.Date("2021-03-08") + 0:99
  days <- sort(c(days[is_weekday(days)][-c(6, 7, 12)], days[[7]]))
  data <- data.frame(days, y = sin(seq_along(days)))
  expect_same_fit(roll_lm(y ~ lag(y), data, 10, index = days), roll_lm(y ~ lag(y), data["y"], 10))
})
