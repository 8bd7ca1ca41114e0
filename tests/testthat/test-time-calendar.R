test_that("a tsibble's gaps, seasons and next times are right for every kind of index", {
  skip_if_not_installed("tsibble")
  skip_if_not_installed("fabletools")
  skip_if_not_installed("lubridate")
  kinds <- list(
    function(k) as.difftime(k, units = "hours"),
    function(k) as.difftime(5 * k, units = "mins"),
    function(k) as.difftime(k, units = "weeks"),
    function(k) .POSIXct(5400 * k, "UTC"),
    function(k) .POSIXct(1.7e9 + k / 1000, "UTC"),
    function(k) .Date(7 * k),
    function(k) k / 10,
    function(k) 2000 + 5 * k,
    function(k) tsibble::yearweek("2020 W45") + 2 * k,
    function(k) tsibble::yearmonth("2020 Jan") + 3 * k,
    function(k) lubridate::days(k),
    function(k) tsibble::yearquarter("2020 Q1", fiscal_start = 4) + k
  )
  k <- c(0:9, 12:29)
  data <- data.frame(k, y = cars$dist[k + 1])
  refit <- lm(y ~ k + factor(k %% 3), data)
  for (kind in kinds) {
    series <- tsibble::tsibble(t = kind(k), y = data$y, index = "t")
    forecasts <- forecast(roll_lm(y ~ trend() + season(3), series), h = 2)
    expect_equal(forecasts$.mean, unname(predict(refit, data.frame(k = 30:31))))
    expect_equal(as.double(forecasts$t), as.double(kind(30:31)), tolerance = 1e-15)
  }
})

make_hourly_data <- function(time) {
  data.frame(t = time, y = sinpi(seq_along(time) / 12) + cos(seq_along(time)^2))
}

test_that("a stray time, or rounding, leaves the calendar alone", {
  skip_if_not_installed("tsibble")
  hours <- as.POSIXct("2021-01-01", "UTC") + 3600 * 0:999
  clean <- roll_lm(y ~ season(), make_hourly_data(hours), 100, index = t)
  serials <- .POSIXct((44197 + 0:999 / 24 - 25569) * 86400, "UTC")
  for (time in list(hours - (1:1000 == 1000), hours - 600 * (1:1000 == 5), serials)) {
    data <- make_hourly_data(time)
    for (fit in list(
      roll_lm(y ~ season(), data, 100, index = t),
      roll_lm(y ~ season(), tsibble::as_tsibble(data, index = t), 100)
    )) {
      expect_length(colnames(coef(fit)), 24)
      if (time[[5]] > hours[[5]] - 1) expect_equal(fitted(fit), fitted(clean))
    }
  }
  rows <- function(time, window) {
    unique(glance(roll_lm(y ~ 1, make_hourly_data(time), 20, window = window, index = t))$nobs)
  }
  expect_identical(rows(serials, "5 hours"), 5L)
  expect_identical(rows(hours[[1]] + 0:999 / 10, "0.7 seconds"), 7L)
})

test_that("each series has its own calendar", {
  skip_if_not_installed("tsibble")
  set.seed(1)
  steps <- c(daily = "day", monthly = "month", quarterly = "quarter")
  parts <- Map(
    function(key, step) {
      time <- seq(as.Date("2001-01-01"), by = step, length.out = 80)
      data.frame(key, t = time, y = as.POSIXlt(time)$mon + as.POSIXlt(time)$wday + rnorm(80))
    },
    names(steps),
    steps
  )
  as_series <- function(data) tsibble::as_tsibble(data, key = key, index = t)
  formulas <- c(y ~ season() + lag(y), y ~ fourier(K = 2))
  for (formula in formulas) {
    for (make in c(identity, as_series)) {
      fit <- function(data) roll_lm(formula, make(data), by = key, index = t)
      views <- list(augment, tidy, accuracy, function(x) tibble::as_tibble(forecast(x, h = 2)))
      for (view in views) {
        alone <- lapply(unname(parts), function(part) view(fit(part)))
        expect_equal(view(fit(do.call(rbind, parts))), vctrs::vec_rbind(!!!alone))
      }
    }
  }
})

test_that("four-weekly dates have 13 seasons, and tenths of a second 10", {
  skip_if_not_installed("tsibble")
  seasons <- function(time) {
    fit <- roll_lm(y ~ season(), tsibble::as_tsibble(make_hourly_data(time), index = t))
    expect_equal(fitted(fit), fitted(roll_lm(y ~ season(), make_hourly_data(time), index = t)))
    ncol(coef(fit))
  }
  expect_identical(seasons(as.Date("2010-01-04") + 28 * 0:99), 13L)
  expect_identical(seasons(.POSIXct(1.7e9 + 0:99 / 10, "UTC")), 10L)
})

test_that("dates that fall one to a month are monthly", {
  ends <- seq(as.Date("2010-02-01"), by = "month", length.out = 120) - 1
  trading <- ends - c(2, 0, 0, 0, 0, 0, 1)[as.POSIXlt(ends)$wday + 1]
  rows <- function(time, window, start = window) {
    glance(roll_lm(y ~ 1, make_hourly_data(time), start, window = window, index = t))$nobs
  }
  for (time in list(ends, trading, as.POSIXct(paste(trading, "16:00"), "America/New_York"))) {
    expect_identical(rows(time, "3 months"), rep(3L, 118))
    expect_identical(rows(time[1:40 * 3], "1 year"), rep(4L, 37))
    expect_identical(rows(time[1:10 * 12], "2 years"), rep(2L, 9))
  }
})

test_that("days, weeks and months that a data frame skips are gaps", {
  skip_if_not_installed("tsibble")
  k <- c(0:19, 22:39)
  lagged <- function(time) {
    data <- make_hourly_data(time)
    fitted(roll_lm(y ~ 0 + offset(lag(y)), data, 1, index = t, min_obs = 1))[[21]] - data$y[[20]]
  }
  skipping <- list(
    seq(as.Date("2010-01-01"), by = "month", length.out = 40)[k + 1],
    as.Date("2020-01-06") + 7 * k,
    tsibble::yearmonth("2020 Jan") + k,
    tsibble::yearweek("2020 W01") + k
  )
  expect_identical(vapply(skipping, lagged, 0), rep(NA_real_, 4))
  expect_identical(lagged(as.Date("2020-01-06") + k), NA_real_)
})

test_that("weekly dates are scaled as in fable, and months or clock times are an index", {
  skip_without_fable()
  skip_if_not_installed("lubridate")
  skip_if_not_installed("hms")
  as_series <- function(time) tsibble::as_tsibble(make_hourly_data(time), index = t)
  weekly <- as_series(as.Date("2020-01-06") + 7 * 0:155)
  fit <- roll_lm(y ~ lag(y), weekly, 20)
  expect_equal(accuracy(fit)$MASE, accuracy(fit)$MAE / mean(abs(diff(weekly$y))))
  future <- forecast(fit_fable(weekly[1:150, ], fable::TSLM(y ~ 1)), h = 1)
  expect_equal(
    accuracy(roll_lm(y ~ 1, weekly[1:151, ], 150))$MASE,
    accuracy(future, weekly[1:151, ])$MASE,
    tolerance = 0.02
  )

  fit <- roll_lm(y ~ season(), as_series(months(0:155)), 24)
  expect_identical(dim(coef(fit)), c(156L, 12L))
  clock <- as_series(hms::hms(minutes = 10 * 1:50))
  actual <- forecast(roll_lm(y ~ trend(), clock), h = 2)
  expected <- forecast(fit_fable(clock, fable::TSLM(y ~ trend())), h = 2)
  expect_equal(actual$.mean, expected$.mean)
  expect_equal(actual$t, hms::hms(minutes = c(510, 520)))
})
