hourly <- function() {
  time <- as.POSIXct("2021-04-03", "Australia/Melbourne") + 3600 * (0:59)
  data.frame(time = time, x = sin(1:60), y = 2 * sin(1:60) + cos(7 * 1:60) / 9)
}

# From each of `times`, forecasts of the next two that say which origin they are from.
make_two_step_forecasts <- function(times, index = "time") {
  origins <- rep(seq_len(length(times) - 2), each = 2)
  rlang::set_names(
    vctrs::data_frame(a = times[origins], b = times[origins + 1:2], c = origins + 1:2 / 10),
    c(".origin", index, "x")
  )
}

test_that("order, zones, repeats and other columns make no difference", {
  withr::local_seed(1)
  data <- hourly()
  predictor_forecasts <- make_two_step_forecasts(data$time)
  table <- function(predictor_forecasts) {
    augment(roll_lm(y ~ x, data, 20, h = 2, index = time, new_data = predictor_forecasts))
  }
  expected <- table(predictor_forecasts)
  expect_equal(
    expected$.mean[1:2],
    unname(predict(lm(y ~ x, data[1:20, ]), list(x = 20 + 1:2 / 10)))
  )

  untidy <- predictor_forecasts[sample(c(1:116, 1:50)), ]
  untidy$.origin <- as.POSIXlt(untidy$.origin - 1200, "America/Lima")
  attr(untidy$time, "tzone") <- "UTC"
  untidy$y <- untidy$source <- 1
  expect_equal(table(untidy), expected)
  expect_equal(table(rlang::set_names(predictor_forecasts, c(".origin", ".target", "x"))), expected)
  expect_equal(
    table(list(rbind(predictor_forecasts, transform(predictor_forecasts, x = NA)))),
    expected
  )

  delayed <- table(transform(predictor_forecasts, .origin = .origin + 600))
  expect_equal(as.character(delayed$.status[1:2]), c("ok", "missing_predictor"))
})

test_that("dates and months take other types of time", {
  skip_if_not_installed("tsibble")
  data <- transform(hourly(), time = as.Date("2020-01-01") + 0:59)
  table <- function(predictor_forecasts) {
    augment(roll_lm(y ~ x, data, 20, h = 2, index = time, new_data = predictor_forecasts))
  }
  predictor_forecasts <- make_two_step_forecasts(data$time)
  morning <- transform(
    predictor_forecasts,
    .origin = as.POSIXct(paste(.origin, "06:00"), "Asia/Tokyo")
  )
  expect_equal(table(morning), table(predictor_forecasts))

  data$time <- tsibble::yearmonth("2001 Jan") + 0:59
  predictor_forecasts <- make_two_step_forecasts(data$time)
  dated <- transform(predictor_forecasts, .origin = as.Date(.origin) + 14, time = as.Date(time))
  expect_equal(table(dated), table(predictor_forecasts))
  unindexed <- augment(roll_lm(
    y ~ x,
    data[-1],
    20,
    h = 2,
    new_data = make_two_step_forecasts(1:60, ".target")
  ))
  expect_equal(unindexed$.mean, table(predictor_forecasts)$.mean)
})

test_that("a table that can't be read is rejected with its cause", {
  data <- transform(hourly(), g = "a")
  predictor_forecasts <- make_two_step_forecasts(data$time)
  fit <- function(predictor_forecasts) {
    roll_lm(y ~ x, data, 20, by = g, index = time, new_data = predictor_forecasts)
  }
  expect_error_kind(fit(1:3), "argument", "new_data")
  expect_error_kind(fit(predictor_forecasts[-1]), "data", ".origin")
  expect_error_kind(fit(predictor_forecasts[-2]), "data", "time")
  expect_error_kind(fit(predictor_forecasts[-3]), "data", "none of the formula's predictors")
  expect_error_kind(fit(predictor_forecasts[0, ]), "data", "no rows")
  expect_error_kind(
    fit(list(predictor_forecasts, predictor_forecasts)),
    "data",
    "more than one table"
  )
  expect_error_kind(
    fit(rbind(predictor_forecasts, transform(predictor_forecasts, x = 0))),
    "data",
    "different forecasts"
  )
  expect_error_kind(
    fit(transform(predictor_forecasts, g = "A")),
    "data",
    "none of the data's series"
  )
  expect_error_kind(
    fit(transform(predictor_forecasts, g = c("a", NA))),
    "data",
    "leave the column out"
  )
  expect_error_kind(fit(transform(predictor_forecasts, x = paste(x, "C"))), "text", "x")
  expect_error_kind(fit(transform(predictor_forecasts, .origin = format(.origin))), "index", "text")
  expect_error_kind(
    fit(transform(predictor_forecasts, .origin = as.Date(.origin))),
    "index",
    "times of day"
  )
  expect_error_kind(fit(transform(predictor_forecasts, time = as.double(time))), "index", "POSIXct")
  expect_error_kind(
    fit(transform(predictor_forecasts, time = replace(time, 3, NA))),
    "index",
    "row 3"
  )
  expect_message(fit(transform(predictor_forecasts, time = time + 1800)), "None of its times")
})

# The first origin that uses a forecast of every time in `index`, issued at `origin`.
get_first_informed_origin <- function(index, origin) {
  data <- tibble::tibble(time = index, x = sin(seq_along(index)), y = 2 * x)
  predictor_forecasts <- tibble::tibble(.origin = origin, time = index, x = 1)
  table <- augment(roll_lm(y ~ x, data, 3, index = time, new_data = predictor_forecasts))
  table$.origin[!is.na(table$.mean)][[1]]
}

test_that("an origin is converted with the index's fiscal year and first weekday", {
  skip_if_not_installed("tsibble")
  quarters <- tsibble::yearquarter(as.Date("2018-01-01"), fiscal_start = 7) + 0:19
  for (origin in list(as.Date("2020-08-15"), tsibble::yearquarter("2020 Q3"))) {
    expect_equal(as.Date(get_first_informed_origin(quarters, origin)), as.Date("2020-07-01"))
  }
  weeks <- tsibble::yearweek(as.Date("2021-08-01"), week_start = 7) + 0:19
  origins <- list(as.Date("2021-10-03"), as.Date("2021-10-09"), tsibble::yearweek("2021 W39"))
  for (origin in origins) {
    expect_equal(as.Date(get_first_informed_origin(weeks, origin)), as.Date("2021-10-03"))
  }
})

test_that("a period as the origin is its last time point", {
  skip_if_not_installed("tsibble")
  month <- tsibble::yearmonth("2020 Feb")
  quarter <- tsibble::yearquarter("2020 Q2")
  days <- as.Date("2020-01-01") + 0:200
  expect_equal(get_first_informed_origin(days, month), as.Date("2020-02-29"))
  expect_equal(get_first_informed_origin(days, quarter), as.Date("2020-06-30"))
  week <- tsibble::yearweek("2020 W10")
  expect_equal(get_first_informed_origin(days, week), as.Date("2020-03-08"))
  months <- tsibble::yearmonth("2019 Jan") + 0:23
  expect_equal(get_first_informed_origin(months, quarter), tsibble::yearmonth("2020 Jun"))
  for (day in c(0, 14, 27)) {
    expect_equal(get_first_informed_origin(as.Date(months) + day, month), as.Date(month) + day)
  }

  data <- ts(cbind(x = sin(1:24), y = 2 * sin(1:24)), start = 2019, frequency = 12)
  predictor_forecasts <- tibble::tibble(.origin = quarter, .target = months, x = 1)
  table <- augment(roll_lm(y ~ x, data, 3, new_data = predictor_forecasts))
  expect_equal(table$.origin[!is.na(table$.mean)][[1]], 2020 + 5 / 12)
})
