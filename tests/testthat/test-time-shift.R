get_origins <- function(fit) unique(augment(fit)$.origin)

# The last of `times` at or before each time of a `grid` that they reach.
find_last_times <- function(times, grid) {
  unique(times[findInterval(grid[grid <= max(times)], times)])
}

test_that("origins stay at 09:30 through both clock changes, and equal refits", {
  skip_if_not_installed("tsibbledata")
  skip_if_not_installed("tsibble")
  elec <- tsibbledata::vic_elec[1:14400, ]
  start <- as.POSIXct("2012-03-01 09:30", "Australia/Melbourne")
  fit <- roll_lm(Demand ~ Temperature, elec, start, step = "1 day", h = 60, window = 500)
  table <- augment(fit)
  origins <- unique(table$.origin)
  expect_equal(origins, seq(start, max(elec$Time), by = "DSTday"))
  expect_setequal(diff(as.double(origins)) / 3600, 23:25)
  expect_output(print(fit), "every 1 day")

  coefficients <- coef(fit)
  expect_equal(elec$Time[!is.na(coefficients[, 1])], origins)
  changes <- which(diff(as.double(origins)) != 86400)
  for (row in match(origins[c(changes, changes + 1)], elec$Time)) {
    refit <- lm(Demand ~ Temperature, elec[row - 499:0, ])
    expected <- unname(predict(refit, elec[row + 1:60, ]))
    expect_equal(table$.mean[table$.origin == elec$Time[[row]]], expected)
    expect_equal(fitted(fit, h = 60)[[row + 60]], expected[[60]])
    expect_equal(coefficients[row, ], coef(refit))
  }
})

test_that("month ends do not drift, whatever kind of start names the first", {
  withr::local_seed(1)
  days <- data.frame(day = as.Date("2020-01-01") + 0:199, y = rnorm(200))
  ends <- seq(as.Date("2020-02-01"), by = "month", length.out = 6) - 1
  for (start in list(ends[[1]], "2020-01-31", 31, "1 month")) {
    expect_equal(get_origins(roll_lm(y ~ 1, days, start, step = "1 month", index = day)), ends)
  }
  fit <- roll_lm(y ~ 1, days, "2 months", step = "1 month", index = day)
  expect_equal(get_origins(fit), ends[-1])
  fit <- roll_lm(y ~ 1, days, window = 31, step = "1 month", index = day)
  expect_equal(get_origins(fit), ends)

  months <- data.frame(
    day = seq(as.Date("2020-02-01"), by = "month", length.out = 20) - 1,
    y = 1:20
  )
  fit <- roll_lm(y ~ 1, months, "2020-04-30", step = "1 quarter", index = day)
  expect_equal(get_origins(fit), months$day[seq(4, 19, 3)])
})

test_that("on a regular series a duration is its count of time points", {
  formula <- log(AirPassengers) ~ trend() + lag(log(AirPassengers))
  for (start in list(60, c(1953, 12), "5 years")) {
    by_time <- roll_lm(formula, start = start, h = 9, step = "6 months")
    by_count <- roll_lm(formula, start = start, h = 9, step = 6)
    expect_equal(
      augment(by_time, 80, interval = "conformal"),
      augment(by_count, 80, interval = "conformal")
    )
    expect_equal(as_tscv(by_time), as_tscv(by_count))
    expect_equal(tidy(by_time), tidy(by_count))
  }
  naive <- roll_lm(AirPassengers ~ 1, start = 60, h = 9)
  expect_equal(
    roll_compare(by_time, naive)$dm_statistic,
    roll_compare(by_count, naive)$dm_statistic
  )
  expect_equal(forecast(by_time), forecast(by_count))
  skip_if_not_installed("ggplot2")
  expect_equal(ggplot2::autoplot(by_time, "coef")$data, ggplot2::autoplot(by_count, "coef")$data)
})

make_ragged_days <- function() {
  series <- function(key, days) {
    day <- as.Date("2021-01-01") + sort(sample(days, 0.6 * length(days)))
    data.frame(key = key, day = day, x = rnorm(length(day)), y = rnorm(length(day)))
  }
  rbind(series("a", c(0:99, 150:299)), series("b", 5:200), series("c", 120:299))
}

test_that("ragged series share the grid of a dated start, and no origin repeats", {
  withr::local_seed(2)
  data <- make_ragged_days()
  start <- as.Date("2021-02-01")
  for (step in c("1 week", "1 month", "1 day")) {
    fit <- roll_lm(y ~ x, data, start, step = step, by = key, index = day, gaps = "skip")
    table <- augment(fit)
    for (series_rows in split(data, data$key)) {
      grid <- seq(start, by = step, length.out = 400)
      expected <- find_last_times(series_rows$day, grid[grid >= series_rows$day[[2]]])
      rows <- table[table$key == series_rows$key[[1]], ]
      expect_equal(rows$.origin, expected[expected < max(series_rows$day)])
      row_count <- sum(series_rows$day <= rows$.origin[[3]])
      expect_equal(
        rows$.mean[[3]],
        predict(lm(y ~ x, series_rows[1:row_count, ]), series_rows[row_count + 1, ])[[1]]
      )
    }
    tuned <- roll_tune(
      y ~ x,
      data,
      start,
      step = step,
      decay = c(0.9, 1),
      by = key,
      index = day,
      gaps = "skip"
    )
    expect_equal(augment(tuned)$.origin, table$.origin)
  }
  expect_equal(
    augment(roll_lm(y ~ x, data, start, step = "1 sec", by = key, index = day, gaps = "skip")),
    table
  )
})

test_that("a backtest in chunks has the origins and forecasts of the batch", {
  withr::local_seed(3)
  data <- make_ragged_days()
  for (start in list(as.Date("2021-01-31"), 12, "20 days", NULL)) {
    for (step in c("10 days", "1 month")) {
      run <- function(rows) {
        roll_lm(y ~ x, rows, start, h = 4, step = step, by = key, index = day, gaps = "skip")
      }
      chunks <- split(data, findInterval(data$day - min(data$day), c(0, 70, 73, 160, 230)))
      fit <- suppressMessages(run(chunks[[1]]))
      tables <- augment(fit)
      for (chunk in chunks[-1]) {
        fit <- suppressMessages(roll_lm(as_online(fit), chunk))
        tables <- rbind(tables, augment(fit))
      }
      expect_equal(tables[order(tables$key, tables$.origin, tables$.h), ], augment(run(data)))
    }
  }
})

test_that("a step must be a count, or a duration on an index of times", {
  expect_error(roll_lm(dist ~ speed, cars, step = "1 day"), class = "rollfit_error_index")
  expect_error(roll_lm(dist ~ speed, cars, step = "often"), class = "rollfit_error_argument")
})

test_that("durations in `h` and `step` follow the calendar, and forecast each time once", {
  withr::local_seed(1)
  days <- data.frame(t = as.Date("2023-01-01") + 0:499, y = rnorm(500))
  expect_equal(
    augment(roll_lm(y ~ lag(y), days, 100, h = "1 week", index = t)),
    augment(roll_lm(y ~ lag(y), days, 100, h = 7, index = t))
  )
  hours <- data.frame(
    t = as.POSIXct("2023-03-01", "Europe/London") + 3600 * 0:6499,
    y = rnorm(6500)
  )
  weekdays <- days[as.POSIXlt(days$t)$wday %in% 1:5, ][-c(100, 101, 230), ]
  cases <- list(
    list(days, "2023-04-30", "1 month"),
    list(weekdays, "2023-04-30", "1 month"),
    list(weekdays, "2023-04-30", "1 week"),
    list(weekdays, "2023-04-30", "1 day"),
    list(hours, "2023-03-10 23:00", "1 day")
  )
  for (case in cases) {
    for (direct in c(FALSE, TRUE)) {
      data <- case[[1]]
      fit <- function(h, rows = data) {
        roll_lm(y ~ lag(y), rows, case[[2]], step = case[[3]], h = h, index = t, direct = direct)
      }
      by_span <- fit(case[[3]])
      table <- augment(by_span)
      expect_equal(table$.target, data$t[data$t > table$.origin[[1]]])
      by_count <- augment(fit(max(table$.h)))
      expect_equal(table, by_count[vctrs::vec_in(by_count[1:2], table[1:2]), ])
      expect_equal(
        fitted(by_span, h = 1)[data$t %in% table$.target[table$.h == 1]],
        table$.mean[table$.h == 1]
      )
      origin <- unique(table$.origin)[[2]]
      future <- forecast(fit(case[[3]], data[data$t <= origin, ]))
      expect_equal(
        future[c(".target", ".mean")],
        table[table$.origin == origin, c(".target", ".mean")]
      )
    }
  }
  monthly <- roll_lm(y ~ 1, days, "2023-04-30", step = "1 month", h = "1 month", index = t)
  expect_equal(get_origins(monthly), seq(as.Date("2023-05-01"), by = "month", length.out = 13) - 1)
})
