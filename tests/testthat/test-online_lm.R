test_that("any division of the rows into updates gives the model of one fit", {
  set.seed(1)
  for (case in list_stream_cases()) {
    data <- simulate_stream_data(keys = 3)
    expected <- get_last_estimates(call_with_case(roll_lm, case, data, start = 1))
    divisions <- list(90, c(1:4, 89), sample(89, 5))
    for (ends in if (is_long_run()) divisions else divisions[-1]) {
      chunks <- split_after_rows(data, ends)
      model <- Reduce(update, chunks[-1], call_with_case(online_lm, case, chunks[[1]]))
      expect_equal(get_estimates(model), expected, tolerance = 1e-9, label = deparse1(case))
    }
  }
})

test_that("a backtest in chunks has the rows of one backtest", {
  set.seed(2)
  schedules <- list(list(start = 9), list(start = 10, h = 3), list(step = 4, h = 2))
  cases <- list_stream_cases()
  for (i in seq_along(cases)) {
    case <- cases[[i]]
    data <- simulate_stream_data(keys = 3)
    for (schedule in if (is_long_run()) schedules else schedules[i %% 3 + 1]) {
      backtest <- function(rows) {
        suppressMessages(exec(call_with_case, roll_lm, case, rows, !!!schedule))
      }
      chunks <- split_after_rows(data, c(26, 27, sample(28:89, 2)))
      expect_equal(
        backtest_in_chunks(backtest(chunks[[1]]), chunks[-1]),
        sort_forecast_table(augment(backtest(data), level = 90)),
        tolerance = 1e-9,
        label = paste(deparse1(case), deparse1(schedule))
      )
    }
  }
})

test_that("a backtest resumes from a model's last row, in the order of the new rows", {
  set.seed(3)
  data <- simulate_stream_data()
  full_fit <- roll_lm(y ~ lag(y) + trend(), data, start = 40, index = t, decay = 0.9, h = 2)
  model <- online_lm(y ~ lag(y) + trend(), data[1:40, ], index = t, decay = 0.9)
  rows <- sample(41:90)
  fit <- data[rows, ] |> roll_lm(model, h = 2)

  expect_equal(augment(fit), augment(full_fit))
  expect_equal(fitted(fit, h = 2), fitted(full_fit, h = 2)[rows])
  expect_equal(coef(fit), coef(full_fit)[rows, ])
  for (type in c("forecast", "recursive", "window")) {
    expect_equal(residuals(fit, type = type), residuals(full_fit, type = type)[rows])
  }
  expect_equal(accuracy(fit)$RMSE, accuracy(full_fit)$RMSE)
  expect_equal(augment(update(fit, start = 60)), augment(update(full_fit, start = 60)))
  expect_equal(forecast(fit, h = 2), forecast(full_fit, h = 2))
  expect_error(roll_lm(model, data[41:90, ], window = 5), "window", class = "rollfit_error")
})

test_that("a time point may span several updates", {
  set.seed(4)
  data <- transform(simulate_stream_data(60), t = rep(1:10, each = 6))
  chunks <- split_after_rows(data, c(21, 22, 30, 45))
  for (window in c(3, Inf)) {
    full_fit <- roll_lm(y ~ x + trend(), data, 2, index = t, window = window, decay = 0.8, h = 2)
    first <- update(full_fit, data = chunks[[1]])
    expect_equal(backtest_in_chunks(first, chunks[-1]), augment(full_fit, level = 90))
    expect_equal(
      get_estimates(Reduce(update, chunks[-1], as_online(first))),
      get_last_estimates(full_fit)
    )
  }
})

test_that("gaps between updates of a regular tsibble count as time points", {
  skip_if_not_installed("tsibble")
  set.seed(5)
  data <- transform(simulate_stream_data(40), t = tsibble::yearmonth("2020 Jan") + c(1:20, 25:44))
  data <- tsibble::as_tsibble(data, index = t)
  formula <- y ~ lag(y) + trend() + fourier(K = 1)
  full_fit <- roll_lm(formula, data, start = 15, decay = 0.9, h = 2)
  chunks <- split_after_rows(data, c(20, 21))
  first <- update(full_fit, data = chunks[[1]])
  expect_equal(backtest_in_chunks(first, chunks[-1]), augment(full_fit, level = 90))

  model <- online_lm(formula, data[1, ], decay = 0.9)
  expect_equal(
    get_estimates(Reduce(update, split_after_rows(data[-1, ], 19), model)),
    get_last_estimates(full_fit)
  )
  expect_error(update(model, data[1, ]), "goes back", class = "rollfit_error_index")
})

test_that("a tsibble of one row takes its interval from the next", {
  skip_if_not_installed("tsibble")
  hours <- as.POSIXct("2020-01-01", tz = "UTC") + 3600 * 1:6
  data <- tsibble::tsibble(t = hours, y = c(1, 3, 2, 5, 4, 7), index = t)
  model <- update(online_lm(y ~ trend(), data[1, ]), data[2:6, ])
  expect_equal(unname(coef(model)), unname(coef(lm(data$y ~ seq_len(6)))))
})

test_that("a ts streams by its times, or by rows without times", {
  first <- window(AirPassengers, end = c(1955, 7))
  second <- window(AirPassengers, start = c(1955, 8))
  model <- online_lm(log(first) ~ trend() + season())
  expected <- coef(lm(log(AirPassengers) ~ seq_len(144) + factor(cycle(AirPassengers))))
  expect_equal(unname(coef(update(model, second))), unname(expected))
  expect_equal(unname(coef(update(model, data.frame(first = c(second))))), unname(expected))
  expect_error(update(model, first), "goes back")
  expect_error(update(model, ts(1:3, start = 1960, frequency = 4)), "frequency")
})

test_that("a calendar window whose start steps back keeps its rows", {
  set.seed(6)
  data <- data.frame(t = as.POSIXct("2021-02-20", tz = "UTC") + 6 * 3600 * 1:170, y = rnorm(170))
  full_fit <- roll_lm(y ~ 1, data, start = 140, index = t, window = "1 month")
  chunks <- split_after_rows(data, 145:160)
  first <- update(full_fit, data = chunks[[1]])
  expect_equal(backtest_in_chunks(first, chunks[-1]), augment(full_fit, level = 90))
})

test_that("bases are fixed on each series' first rows, and declared levels are kept", {
  set.seed(7)
  data <- data.frame(g = rep(c("b", "a"), each = 20), z = runif(40), y = rnorm(40))
  model <- online_lm(y ~ poly(z, 2), data[1:10, ], by = g)
  model <- Reduce(update, split_after_rows(data[-(1:10), ], 20), model)
  for (rows in list(1:20, 21:40)) {
    basis <- predict(poly(data$z[rows[1:10]], 2), data$z[rows])
    expect_equal(unname(coef(model)[data$g[rows[1]], ]), unname(coef(lm(data$y[rows] ~ basis))))
  }

  data$f <- factor(c(rep(c("u", "v"), 15), rep("w", 10)))
  later <- transform(data[21:40, ], f = as.character(f))
  expect_equal(coef(update(online_lm(y ~ f, data[1:20, ]), later)), coef(lm(y ~ f, data)))
  expect_equal(coef(update(as_online(roll_lm(y ~ f, data[1:20, ])), later)), coef(lm(y ~ f, data)))
})

test_that("a failed update names its cause, and the old model is unchanged", {
  set.seed(8)
  data <- simulate_stream_data()
  model <- online_lm(y ~ x + f, data[1:50, ], index = t, weights = w)
  before <- serialize(model, NULL)
  row <- transform(data[51, ], x = 1)
  x <- 1
  expect_error(update(model, row[names(row) != "x"]), "no column `x`", class = "rollfit_error")
  expect_error(update(model, row[names(row) != "t"]), "no column `t`", class = "rollfit_error")
  expect_error(update(model, data[49, ]), "goes back", class = "rollfit_error_index")
  expect_error(update(model, transform(row, t = 1e6)), "Date", class = "rollfit_error_index")
  expect_error(update(model, transform(row, x = "1,5")), "`x`", class = "rollfit_error_text")
  expect_error(update(model, transform(row, x = Inf)), "row 1", class = "rollfit_error_range")
  expect_error(update(model, transform(row, w = -1)), "row 1", class = "rollfit_error_weights")
  expect_error(update(model, 1), "new_rows", class = "rollfit_error_argument")
  expect_error(update(model), "new_rows", class = "rollfit_error_argument")
  expect_error(as_online(model), "fit", class = "rollfit_error_argument")
  expect_identical(update(model, row[0, ]), model)
  update(model, row)
  expect_identical(serialize(model, NULL), before)
})

test_that("a few first rows do not fix the calendar", {
  data <- data.frame(t = as.Date("2020-01-01") + c(0, 2, 4, 5), y = 1:4)
  model <- online_lm(y ~ season("week"), data[1:3, ], index = t)
  expect_equal(coef(update(model, data[4, ])), coef(online_lm(y ~ season("week"), data, index = t)))
  fit_rows <- function(rows) online_lm(y ~ season(2), data[rows, ], index = t)
  expect_equal(coef(merge(fit_rows(1:2), fit_rows(3:4))), coef(fit_rows(1:4)))
})

test_that("rows are numbered beyond the largest integer", {
  model <- online_lm(dist ~ speed, cars[1:48, ])
  counts <- c("point_counts", "offset", "trained_counts")
  model$series[counts] <- model$series[counts] + 3e9
  table <- augment(roll_lm(model, cars[49:50, ]))
  expect_equal(table$.target, 3e9 + 49:50)
  expect_equal(table$.mean, augment(roll_lm(dist ~ speed, cars, 48))$.mean)
})
