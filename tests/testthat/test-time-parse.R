get_first_origin <- function(time, start) {
  data <- tibble::tibble(time, y = sin(seq_along(time)))
  format(glance(roll_lm(y ~ 1, data, start, index = time))$.origin[[1]])
}

test_that("a time as text is parsed in full", {
  time <- as.POSIXct("2012-01-19", "Australia/Melbourne") + 1800 * 0:200
  expected <- c(
    "2012-01-20T23:30:00" = "23:30",
    "2012-01-20 11:30 PM" = "23:30",
    "2012-01-20 11pm" = "23:00",
    "2012-01-20 12:30 AM" = "00:30",
    "2012-01-20 12:30:00 PM" = "12:30",
    "2012/1/20 9:30" = "09:30",
    "2012-01-20 12:30:00 UTC" = "23:30",
    "2012-01-20T12:30:00Z" = "23:30",
    "2012-01-20T12:30:00+01:00" = "22:30",
    "2012-01-20 07:00 -0530" = "23:30",
    "2012-01-20 12:30:00 AEDT" = "12:30",
    "2012-01-20 07:30 America/New_York" = "23:30",
    "2012-01-20 12:10:59.5" = "12:00",
    "2012-01-20 UTC" = "11:00"
  )
  for (start in names(expected)) {
    expect_identical(get_first_origin(time, start), paste0("2012-01-20 ", expected[[start]], ":00"))
  }
  in_utc <- as.POSIXlt("2012-01-20 12:30", "UTC")
  expect_identical(get_first_origin(time, in_utc), "2012-01-20 23:30:00")
  days <- as.Date("2012-01-01") + 0:40
  expect_identical(get_first_origin(days, "2012-01-20T23:30:00"), "2012-01-20")
})

test_that("text with a part that can't be parsed is rejected", {
  skip_if_not_installed("tsibble")
  days <- as.Date("2011-01-01") + 0:600
  indexes <- list(days, as.POSIXct(days), tsibble::yearmonth("2011 Jan") + 0:30)
  starts <- c(
    "2012-01-20 noon",
    "2012-01-20 25:00",
    "2012-01-20 13:00 PM",
    "2012-01-20 12:61",
    "2012-01-200",
    "2012-01-20 12:30 PST",
    "2012-01-20 12:30 Mars/Olympus",
    "2012-02-30",
    "2012-01-20-05",
    "2012-01-20 12:30:00 UTC late",
    "2012 Jan or so",
    "01/02/2012",
    "2012 Q5",
    "2012-01-20 12.30"
  )
  for (index in indexes) {
    for (start in starts) {
      expect_error_kind(get_first_origin(index, start), "argument", "start")
    }
  }
  data <- data.frame(time = indexes[[2]], y = sin(0:600))
  expect_error_kind(
    roll_lm(y ~ trend(knots = "2011-06-01 noon"), data, 500, index = time),
    "argument",
    "knots"
  )
})

test_that("a clock change makes a time ambiguous or absent", {
  index <- as.POSIXct("2024-01-01", "America/New_York")
  to_utc <- function(text) format(parse_time(text, index), "%d %H:%M", tz = "UTC")
  expect_identical(to_utc("2024-11-03 01:30"), "03 05:30")
  expect_identical(to_utc("2024-11-03 01:30 EST"), "03 06:30")
  expect_null(parse_time("2024-03-10 02:30", index))
  index <- as.POSIXct("2018-01-01", "America/Sao_Paulo")
  expect_identical(to_utc("2018-11-04"), "04 03:00")
})

test_that("weeks and quarters are numbered as the index numbers them", {
  skip_if_not_installed("tsibble")
  indexes <- c(
    lapply(1:7, function(day) tsibble::yearweek(as.Date("2019-12-01"), day) + 0:110),
    lapply(1:12, function(month) tsibble::yearquarter(as.Date("2019-12-01"), month) + 0:8),
    list(tsibble::yearmonth("2019 Dec") + 0:13)
  )
  for (index in indexes) {
    rows <- intersect(seq_along(index), c(1:14, 55:60, 108:111))
    parsed <- vapply(format(index[rows]), function(text) as.double(parse_time(text, index)), 0)
    expect_equal(unname(parsed), as.double(index[rows]))
  }
  expect_identical(get_first_origin(indexes[[7]], "2021 W40"), "2021 W40")
  expect_identical(get_first_origin(indexes[[7]], "2021-10-03"), "2021 W40")
  expect_identical(get_first_origin(indexes[[7]], tsibble::yearweek("2021 W40")), "2021 W40")
  expect_null(parse_time("2021 W53", indexes[[1]]))
  fiscal <- indexes[[14]]
  starts <- list("2021 Q1", "Q1 2021", as.Date("2020-08-15"), tsibble::yearquarter("2020 Q3"))
  for (start in starts) {
    expect_identical(get_first_origin(fiscal, start), "2021 Q1")
  }
  for (start in c("2020-03", "202003", "March 2020", "2020 M03", "2020-03-31")) {
    expect_identical(get_first_origin(indexes[[20]], start), "2020 Mar")
  }
})
