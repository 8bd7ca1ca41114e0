get_season_codes <- function(time, period = NULL) {
  timeline <- build_timeline(read_input(data.frame(time), index = quo(time)))
  as.integer(to_data_order(build_season_factor(period, timeline), timeline))
}

expect_same_groups <- function(actual, expected) {
  expect_identical(match(actual, actual), match(expected, expected))
}

test_that("seasons follow the calendar, across missing dates", {
  set.seed(1)
  days <- as.Date("2023-12-01") + sort(sample(0:99, 70))
  expect_same_groups(get_season_codes(days), weekdays(days))

  firsts <- seq(as.Date("1968-03-01"), by = "month", length.out = 60)[-c(5, 17, 18)]
  expect_identical(get_season_codes(firsts), as.POSIXlt(firsts)$mon + 1L)
  expect_identical(get_season_codes(firsts - 1), as.POSIXlt(firsts - 1)$mon + 1L)
  expect_identical(
    get_season_codes(as.POSIXct(format(firsts), "Asia/Tokyo")),
    get_season_codes(firsts)
  )

  ends <- seq(as.Date("2019-04-01"), by = "quarter", length.out = 14) - 1
  expect_same_groups(get_season_codes(ends), quarters(ends))
})

test_that("a named period follows the local clock through daylight saving", {
  for (first in c("2024-03-25", "2024-10-20")) {
    hours <- as.POSIXct(first, "Europe/London") + 3600 * 0:400
    expect_identical(get_season_codes(hours, "day"), as.POSIXlt(hours)$hour + 1L)
    expect_same_groups(get_season_codes(hours, "week"), format(hours, "%u %H"))
    days <- seq(hours[[1]], by = "DSTday", length.out = 30)
    expect_same_groups(get_season_codes(days), weekdays(days))
  }
})

test_that("a period that the index does not imply must be given", {
  expect_error_kind(roll_lm(dist ~ season(), cars), "formula", "season\\(12\\)")
  expect_error_kind(roll_lm(Nile ~ season()), "formula", "period")
  expect_error_kind(roll_lm(dist ~ fourier(12), cars), "formula", "`K`")
  expect_error_kind(roll_lm(dist ~ fourier(12, K = 7), cars), "argument", "`K`")
})

test_that("trend(), season() and fourier() are the columns that one would build manually", {
  data <- data.frame(y = as.double(AirPassengers), t = 1:144, month = factor(1:12))
  fit_frame <- function(formula) roll_lm(formula, data, start = 60, h = 2)
  fit_ts <- function(formula) roll_lm(formula, start = 60, h = 2)
  expect_same_fit(fit_ts(AirPassengers ~ trend() + season()), fit_frame(y ~ t + month))
  expect_same_fit(fit_ts(AirPassengers ~ trend + season), fit_frame(y ~ t + month))
  expect_same_fit(fit_ts(AirPassengers ~ fourier(K = 6)), fit_frame(y ~ month))
  expect_same_fit(
    fit_ts(AirPassengers ~ fourier(K = 1)),
    fit_frame(y ~ cospi(t / 6) + sinpi(t / 6))
  )
  expect_same_fit(fit_ts(AirPassengers ~ trend(knots = 1951)), fit_frame(y ~ t + pmax(0, t - 25)))
  expect_same_fit(fit_frame(y ~ trend():season(4)), fit_frame(y ~ t:factor(t %% 4)))
})

test_that("fourier() has each frequency once, for integer and fractional periods", {
  data <- data.frame(y = as.double(AirPassengers), t = 0:143)
  expect_same_model <- function(formula, reference) {
    expect_same_fit(roll_lm(formula, data, start = 60), roll_lm(reference, data, start = 60))
  }
  waves <- function(t, period) cbind(cospi(2 * t / period), sinpi(2 * t / period))
  expect_same_model(y ~ fourier(7.3, K = 2), y ~ waves(t, 7.3) + waves(t, 3.65))
  expect_same_model(y ~ fourier(500, K = 1), y ~ waves(t, 500))
  expect_same_model(
    y ~ fourier(c(12, 6, 4), K = c(2, 1, 2)),
    y ~ waves(t, 12) + waves(t, 6) + factor(t %% 4)
  )
  panel <- rbind(cbind(data, g = 1), cbind(data, g = 2), cbind(data, g = 3))
  expect_same_fit(
    roll_lm(y ~ fourier(7.3, K = 1), panel, start = 60, by = g),
    roll_lm(y ~ waves(t, 7.3), panel, start = 60, by = g)
  )
  expect_identical(
    colnames(coef(roll_lm(y ~ 0 + fourier(4, K = 2), data))),
    paste0("fourier(4, K = 2)", c("C1_4", "S1_4", "C2_4"))
  )
})

test_that("a year of weeks follows the ISO week, for dates and for a yearweek", {
  skip_if_not_installed("tsibble")
  withr::local_seed(1)
  data <- data.frame(monday = as.Date("2012-01-02") + 7 * 0:520)
  data <- transform(data, sunday = monday + 6, week = tsibble::yearweek(monday))
  data$iso_week <- factor(format(data$monday, "%V"))
  data$y <- 100 + 40 * (data$iso_week == "51") + rnorm(521)
  expected <- roll_lm(y ~ iso_week, data, 300)
  for (index in c("monday", "sunday", "week")) {
    for (formula in c(y ~ season("year"), y ~ season())) {
      fit <- roll_lm(formula, data, 300, index = !!index)
      expect_same_fit(fit, expected)
      expect_match(colnames(coef(fit))[[2]], "year2$")
    }
  }
})

test_that("a month, quarter or year of days restarts with the calendar", {
  days <- as.Date("2019-11-20") + 0:900
  expect_identical(get_season_codes(days, "month"), as.POSIXlt(days)$mday)
  expect_same_groups(get_season_codes(days, "year"), format(days, "%m-%d"))
  expect_identical(
    get_season_codes(days, "quarter"),
    as.integer(days - as.Date(cut(days, "quarter"))) + 1L
  )
  hours <- as.POSIXct("2021-02-20", "Europe/London") + 3600 * 0:2000
  expect_same_groups(get_season_codes(hours, "month"), format(hours, "%d %H"))
})

# Weekdays with holidays absent, two of them on consecutive Mondays.
make_trading_days <- function(row_count = 120) {
  day <- calendars$Date$weekdays(seq_len(row_count + 5) - 1)[-c(31, 36, 64, 93, 109)]
  y <- 20 + 3 * as.integer(format(day, "%u")) + rnorm(row_count)
  data.frame(day, y, x = rnorm(row_count))
}

# For each row, the `rank`-th latest row at the same `position` that is at least `h` rows earlier.
find_same_position <- function(position, h = 1, rank = 1) {
  vapply(
    seq_along(position),
    function(row) {
      rev(which(position == position[[row]] & seq_along(position) <= row - h))[rank]
    },
    0L
  )
}

test_that("a seasonal lag iterates as that lag does", {
  data <- data.frame(y = c(co2), month = get_month_starts(seq_along(co2)))
  fit <- function(formula) roll_lm(formula, data, 400, h = 30, index = month)
  expected <- fit(log(y) ~ lag(log(y), c(1, 12, 24)))
  expect_same_fit(fit(log(y) ~ lag(log(y)) + seasonal_lag(log(y), 12, 2)), expected)
  by_span <- fit(log(y) ~ lag(log(y)) + seasonal_lag(log(y), "year", n = 2))
  expect_same_fit(by_span, expected)
  expect_equal(forecast(by_span), forecast(expected))
  expect_identical(
    colnames(coef(by_span))[3:4],
    c('seasonal_lag(log(y), "year")', 'seasonal_lag(log(y), "year", I(2))')
  )
  expect_same_fit(
    fit(y ~ optional(seasonal_lag(y, 12, 3))),
    fit(y ~ optional(lag(y, c(12, 24, 36))))
  )
  expect_same_fit(
    roll_lm(co2 ~ seasonal_lag(co2, "year"), start = 400),
    roll_lm(co2 ~ lag(co2, 12), start = 400)
  )
})

test_that("a direct seasonal lag is the latest value that the origin knew", {
  set.seed(1)
  data <- simulate_panel(70)
  for (pool in c(FALSE, TRUE)) {
    for (h in if (is_long_run()) c(1, 4, 5, 9) else c(4, 5)) {
      fit <- function(formula, ...) {
        roll_lm(formula, data, 50, h = I(h), by = g, index = t, pool = pool, ...)
      }
      k <- 4 * ceiling(h / 4)
      expected <- fit(y ~ lag(y, k + c(0, 4)) + exp(lag(x1, k + c(0, 4))) + lag(known(x2), 4))
      formula <- y ~ seasonal_lag(y, 4, 2) +
        exp(seasonal_lag(x1, 4, 2)) +
        seasonal_lag(known(x2), 4)
      expect_same_fit(fit(formula, direct = TRUE), expected)
    }
  }
})

test_that("on trading days a span follows the calendar", {
  set.seed(1)
  data <- make_trading_days()
  weekday <- format(data$day, "%u")
  formula <- y ~ seasonal_lag(y, "week", 2) + seasonal_lag(x, "week")
  table <- augment(roll_lm(formula, data, 80, h = 7, direct = TRUE, index = day), level = 90)
  for (h in c(1, 4, 5, 7)) {
    latest <- find_same_position(weekday, h)
    columns <- with(
      data,
      data.frame(y, a = y[latest], b = y[find_same_position(weekday, h, 2)], c = x[latest])
    )
    expected <- compute_refits(y ~ ., columns, 80, h = h)$table
    expect_each_equal(table[table$.h == h, ], lapply(expected[5:7], `[`, expected$.h == h))
  }
})

test_that("in opening hours a span follows the clock", {
  set.seed(1)
  time <- as.POSIXct("2021-03-01", "America/New_York") + 3600 * 0:900
  time <- time[format(time, "%H") %in% 10:17][-c(100, 150:153)]
  data <- data.frame(time, y = rnorm(length(time)))
  data$earlier <- data$y[find_same_position(format(time, "%H"))]
  expect_same_fit(
    roll_lm(y ~ seasonal_lag(y, "day"), data, 60, index = time),
    roll_lm(y ~ earlier, data, 60, index = time)
  )
})

test_that("a calendar lag iterates on the model's own forecasts", {
  set.seed(2)
  data <- make_trading_days()
  data$y[[87]] <- NA
  rows <- find_same_position(format(data$day, "%u"))
  fit <- roll_lm(
    log(y) ~ log(seasonal_lag(y, "week")) + x,
    data,
    80,
    h = 12,
    index = day,
    bias_adjust = FALSE
  )
  table <- augment(fit)
  for (origin in c(80, 86, 97, 104)) {
    beta <- coef(lm(log(y) ~ log(data$y[rows]) + x, data, subset = seq_len(origin)))
    path <- log(data$y)
    for (row in origin + 1:12) {
      path[[row]] <- sum(beta * c(1, path[rows[[row]]], data$x[[row]]))
    }
    expect_equal(table$.mean[table$.origin == data$day[[origin]]], exp(path[origin + 1:12]))
  }
  expect_no_error(roll_lm(y ~ seasonal_lag(x, "week"), data, 80, h = 4, index = day))
  expect_error_kind(
    roll_lm(y ~ seasonal_lag(x, "week"), data, 80, h = 6, index = day),
    "look_ahead"
  )
})

test_that("a calendar lag reads forecasts of a predictor", {
  set.seed(3)
  data <- make_trading_days()
  issued <- data.frame(.origin = data$day[[1]], day = data$day, x = data$x + 1)
  fit <- roll_lm(y ~ seasonal_lag(x, "week"), data, 88, h = 8, index = day, new_data = issued)
  rows <- find_same_position(format(data$day, "%u"))
  beta <- coef(lm(y ~ data$x[rows], data, subset = 1:88))
  source_rows <- rows[88 + 1:8]
  expect_equal(
    augment(fit)$.mean[1:8],
    beta[[1]] + beta[[2]] * (data$x[source_rows] + (source_rows > 88))
  )
})

test_that("seasonal lags stream as the batch, from any first rows", {
  set.seed(4)
  trading <- make_trading_days()
  daily <- transform(trading, day = calendars$Date$daily(seq_along(day)))
  formula <- y ~ lag(y) + seasonal_lag(y, "week", 2)
  for (data in list(trading, daily)) {
    for (direct in c(FALSE, TRUE)) {
      for (first in if (is_long_run()) {
        c(1, 5, 40)
      } else if (direct) {
        1
      } else {
        5
      }) {
        chunks <- split_after_rows(data[1:110, ], c(first, 8, 60, 100:109))
        model <- online_lm(formula, chunks[[1]], h = 8, direct = direct, index = day)
        model <- unserialize(serialize(Reduce(update, chunks[-1], model), NULL))
        table <- augment(roll_lm(formula, data, 110, h = 8, direct = direct, index = day))
        expect_equal(forecast(model, data[111:118, "day", drop = FALSE])$.mean, table$.mean[1:8])
        expect_lt(nrow(model$tail), 70)
      }
    }
  }
})

test_that("each series has its own period, and pooled series share one", {
  set.seed(5)
  trading <- cbind(g = "a", make_trading_days())
  daily <- transform(trading, g = "b", day = calendars$Date$daily(seq_along(day)))
  fit <- function(data, ...) {
    roll_lm(y ~ seasonal_lag(y, "week"), data, 100, h = 8, by = g, index = day, ...)
  }
  expect_equal(
    augment(fit(rbind(trading, daily)))$.mean,
    c(augment(fit(trading))$.mean, augment(fit(daily))$.mean)
  )
  pooled <- fit(rbind(trading, transform(trading, g = "b")), pool = TRUE, direct = TRUE)
  expect_equal(augment(pooled)$.mean, rep(augment(fit(trading, direct = TRUE))$.mean, 2))
})

test_that("RLS() takes seasonal lags", {
  skip_without_fable()
  data <- monthly_series()
  fit <- fit_fable(data, RLS(y ~ seasonal_lag(y, "year", 2), h = 14, direct = TRUE))
  expected <- forecast(roll_lm(y ~ seasonal_lag(y, 12, 2), data, 60, h = 14, direct = TRUE))
  expect_equal(forecast(fit, h = 14)$.mean, expected$.mean)
})

test_that("a period with no exact meaning is rejected", {
  set.seed(1)
  data <- make_trading_days()
  fit <- function(formula) roll_lm(formula, data, index = day)
  expect_error_kind(fit(y ~ seasonal_lag(y, "month")), "formula", "month.*whole number")
  expect_error_kind(roll_lm(y ~ seasonal_lag(y, "week"), data[-1]), "formula", "dates or times")
  expect_error_kind(fit(y ~ seasonal_lag(y)), "formula", "must have the form")
  for (period in list(0, 2.5, NA, c(5, 7), "fortnite")) {
    expect_error_kind(fit(y ~ seasonal_lag(y, period)), "formula", "period")
  }
  expect_error_kind(fit(y ~ seasonal_lag(y, 5, 0)), "formula", "whole number from 1")
})
