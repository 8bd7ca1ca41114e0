test_that("short series are skipped in one message, and are an error only if all are short", {
  set.seed(1)
  data <- simulate_panel(20, 3)[-c(5:20, 25:40), ]
  expect_message(fit <- roll_lm(y ~ x1, data, 10, by = g), "2 series.*g = a.*g = b")
  expect_same_fit(fit, roll_lm(y ~ x1, data[data$g == "c", ], 10))
  expect_error_kind(roll_lm(y ~ x1, data, 21, by = g), "too_short", "longest has 20")
})

test_that("start may be a date, a time, or a duration from the first time", {
  get_first_origin <- function(time, start) {
    format(augment(roll_lm(y ~ 1, data.frame(time, y = 1), start, index = time))$.origin[[1]])
  }
  days <- as.Date("2024-01-31") + seq(0, 80, by = 2)
  expect_identical(get_first_origin(days, as.Date("2024-02-10")), "2024-02-10")
  expect_identical(get_first_origin(days, "2024-02-11"), "2024-02-10")
  expect_identical(get_first_origin(days, "1 month"), "2024-02-28")
  expect_error_kind(get_first_origin(days, "10/02/2024"), "argument", "start")

  hours <- as.POSIXct("2024-03-09 12:00", "America/New_York") + 3600 * 0:50
  expect_identical(get_first_origin(hours, "1 day"), "2024-03-10 11:00:00")
  expect_identical(get_first_origin(hours, "2024-03-10 05:00"), "2024-03-10 05:00:00")
  utc_time <- as.POSIXct("2024-03-10 09:00", "UTC")
  expect_identical(get_first_origin(hours, utc_time), "2024-03-10 05:00:00")
})

test_that("an explicit min_obs allows origins before a count window is full", {
  data <- cbind(cars, k = rep(1:2, c(20, 30)))
  table <- glance(roll_lm(dist ~ speed, data, window = 25, min_obs = 8, by = k))
  expect_identical(table$.origin, c(8:20, 8:30))
  first <- roll_lm(dist ~ speed, data[1:24, ], window = 25, min_obs = 8, by = k) |>
    suppressMessages()
  expect_identical(glance(roll_lm(as_online(first), data[25:50, ]))$.origin, 8:30)
})

test_that("a number names an index value where it can't be a count", {
  get_first_origin <- function(start, index) {
    glance(roll_lm(dist ~ speed, cbind(cars, t = index), start, index = t))$.origin[[1]]
  }
  for (start in list(2000, "2000", I(2000))) {
    expect_equal(get_first_origin(start, 1971:2020), 2000)
  }
  expect_equal(get_first_origin(196306, 100 * rep(1960:1964, each = 10) + 1:10), 196306)
  expect_equal(c(get_first_origin(20, 11:60), get_first_origin(I(20), 11:60)), c(30, 20))
  expect_equal(glance(roll_lm(Nile ~ 1, start = 1950))$.origin[[1]], 1950)
})

test_that("a year is a year in any ts that is dated in calendar years", {
  get_first_origin <- function(y, start) glance(roll_lm(y ~ 1, start = start))$.origin[[1]]
  expect_equal(get_first_origin(sunspot.month, 1900), 1900)
  expect_equal(get_first_origin(window(sunspot.month, end = 1905), 1900), 1900)
  expect_equal(get_first_origin(treering, 1900), 1900)
  expect_error_kind(get_first_origin(window(sunspot.month, end = 1950), 1960), "too_short")
  for (count in c(120, 2500)) {
    expect_equal(get_first_origin(sunspot.month, count), time(sunspot.month)[[count]])
  }
  undated <- ts(c(sunspot.month), frequency = 12)
  expect_equal(get_first_origin(undated, 120), time(undated)[[120]])
})

test_that("the error for a number that looks like a time suggests the correct syntax", {
  events <- cbind(cars, day = -20:29)
  expect_error_kind(roll_lm(dist ~ speed, events, -11, index = day), "argument", "I\\(-11\\)")
  expect_equal(glance(roll_lm(dist ~ speed, events, I(-11), index = day))$.origin[[1]], -11)

  skip_if_not_installed("tsibble")
  dates <- seq(as.Date("1960-01-01"), by = "month", length.out = 100)
  for (month in list(dates, tsibble::yearmonth(dates))) {
    data <- tibble::tibble(month, y = sin(1:100))
    expect_error_kind(roll_lm(y ~ 1, data, 1965, index = month), "too_short", '"1965"')
    expect_error_kind(
      roll_tune(y ~ 1, data, 1965, index = month, ridge = 0:1),
      "too_short",
      '"1965"'
    )
    expect_equal(glance(roll_lm(y ~ 1, data, "1965", index = month))$.origin[[1]], month[[61]])
  }
})
