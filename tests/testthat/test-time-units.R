skip_if_not_installed("lubridate")

# A fit of `y ~ x1` against a refit in which `fade(origin)` weighs the rows.
expect_decayed_refit <- function(time, fade, ...) {
  data <- cbind(simulate_regression(length(time), 1), time)
  expected <- compute_refits(y ~ x1, data, 5, fade = function(i) fade(time[i]) * (time <= time[i]))
  fit <- roll_lm(y ~ x1, data, start = 5, index = time, gaps = "skip", ...)
  expect_each_equal(collect_outputs(fit), expected[c("fitted", "coef", "sigma")])
}

test_that("a window of dates follows month ends and leap days", {
  set.seed(1)
  days <- as.Date("2023-12-20") + sort(sample(0:170, 150))
  spans <- list(
    "1 month" = months(1),
    "2 months" = months(2),
    "quarter" = months(3),
    "10 days" = lubridate::days(10),
    "2 weeks" = lubridate::weeks(2)
  )
  for (text in names(spans)) {
    inside <- function(origin) days > lubridate::add_with_rollback(origin, -spans[[text]])
    expect_decayed_refit(days, inside, window = text)
  }
  expect_decayed_refit(
    days,
    function(origin) days > origin - 9,
    window = as.difftime(9, units = "days")
  )
})

test_that("months begin where R's calendar says", {
  starts <- seq(as.Date("1570-01-01"), by = "month", length.out = 9600)
  later <- shift_time(as.double(starts), as_duration("1 month"), 1, starts, "window")
  expect_identical(later[-9600], as.double(starts[-1]))
})

test_that("the repeated dates of a panel shift by months as lubridate's do", {
  days <- rep(as.Date("2023-01-01") + 0:800, 3)
  actual <- shift_time(as.double(days), as_duration("3 months"), -1, days, "window")
  expect_identical(actual, as.double(lubridate::add_with_rollback(days, months(-3))))
})

test_that("times shift as lubridate's do, across daylight saving", {
  set.seed(1)
  for (zone in c("UTC", "America/New_York", "Europe/London", "Australia/Lord_Howe")) {
    time <- as.POSIXct("2023-01-01", zone) + 1800 * sort(sample(35000, 20000))
    for (span in list(lubridate::days(1), months(1), lubridate::years(1), lubridate::weeks(2))) {
      for (sign in c(-1, 1)) {
        actual <- shift_time(as.double(time), as_duration(span), sign, time, "window")
        # lubridate shifts the local time, and gives the instant where that is unambiguous.
        clock <- lubridate::add_with_rollback(lubridate::force_tz(time, "UTC"), sign * span)
        expected <- as.double(lubridate::force_tz(clock, zone, roll_dst = c("NA", "NA")))
        expect_identical(actual[!is.na(expected)], expected[!is.na(expected)])
        nearest <- as.double(lubridate::force_tz(clock, zone, roll_dst = c("boundary", "boundary")))
        expect_lte(max(abs(actual - nearest)), 3600)
      }
    }
  }
})

test_that("times that lie far apart, or one at a time, shift as they do among many", {
  set.seed(1)
  time <- as.POSIXct("1940-01-01", "Europe/London") + 3600 * 0:8e5
  shift <- function(rows) {
    shift_time(as.double(time[rows]), as_duration("7 months"), -1, time, "window")
  }
  expected <- shift(seq_along(time))
  rows <- sample(8e5, 300)
  expect_identical(shift(rows), expected[rows])
  expect_identical(vapply(rows, shift, 0), expected[rows])
})

test_that("a day follows the clock, while hours and difftimes are elapsed time", {
  for (first in c("2024-03-08", "2024-11-01")) {
    data <- data.frame(time = as.POSIXct(first, "America/New_York") + 3600 * 0:119, y = 1:120)
    rows <- function(window) glance(roll_lm(y ~ 1, data, 30, window = window, index = time))$nobs
    expect_setequal(rows("1 day"), c(24, if (first == "2024-03-08") 23 else 25))
    expect_identical(rows(lubridate::days(1)), rows("1 day"))
    for (elapsed in list("24 hours", as.difftime(1, units = "days"), lubridate::ddays(1))) {
      expect_setequal(rows(elapsed), 24)
    }
  }
})

test_that("a half-life as a duration decays by elapsed time", {
  set.seed(1)
  time <- as.POSIXct("2024-03-08", "America/New_York") + cumsum(rexp(60, 1 / 7200))
  fade <- function(origin) 0.5^(as.double(origin - time, units = "hours") / 12)
  expect_decayed_refit(time, fade, half_life = "12 hours")
  expect_decayed_refit(
    time,
    function(origin) fade(origin) * (time > origin - 30 * 3600),
    half_life = lubridate::hours(12),
    window = "30 hours"
  )
  days <- as.Date("2024-01-01") + cumsum(sample(5, 60, replace = TRUE))
  expect_decayed_refit(
    days,
    function(origin) 0.5^(as.double(origin - days) / 7),
    half_life = "1 week"
  )
})

test_that("spans count the periods of monthly, quarterly and weekly data", {
  skip_if_not_installed("tsibble")
  expect_counts <- function(data, span, count) {
    expect_same_fit(
      roll_lm(dist ~ speed, data, start = span, window = span, half_life = span),
      roll_lm(dist ~ speed, data, window = count, half_life = count)
    )
  }
  with_index <- function(time) tsibble::as_tsibble(cbind(cars, time), index = time)
  expect_counts(with_index(tsibble::yearmonth("2020 Jan") + 0:49), "1 year", 12)
  expect_counts(with_index(tsibble::yearquarter("2020 Q1") + 0:49), "3 years", 12)
  expect_counts(with_index(tsibble::yearweek("2020 W40") + 0:49), "10 weeks", 10)
  expect_counts(with_index(1971:2020), "10 years", 10)
  expect_counts(ts(cars, start = c(2001, 2), frequency = 12), "7 months", 7)
  skip_if_not_installed("zoo")
  expect_counts(zoo::zoo(cars, zoo::as.yearmon(2001 + 0:49 / 12)), "7 months", 7)
})

test_that("a duration needs an index that is a time", {
  expect_error_kind(roll_lm(dist ~ speed, cars, window = "30 days"), "index", "window")
  expect_error_kind(
    roll_lm(dist ~ 1, cars, half_life = "1 day", index = speed),
    "index",
    "half_life"
  )
})
