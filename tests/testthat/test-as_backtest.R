test_that("a forecast table round-trips, in any order, with its data or without", {
  data <- simulate_drifting_panel()
  data$x[60] <- NA
  data$y[70] <- NA
  for (step in if (is_long_run()) c(1, 2, 5) else c(1, 5)) {
    fit <- roll_lm(y ~ x, data, 30, h = 3, step = step, by = id, index = day)
    table <- augment(fit)
    shuffled <- table[sample(nrow(table)), ]
    separate <- as_backtest(shuffled)
    expect_equal(augment(separate), table)
    expect_equal(accuracy(separate)$RMSE, accuracy(fit)$RMSE)
    expect_equal(accuracy(separate)$MASE, rep(NA_real_, 6))
    expect_equal(augment(separate, 50, "conformal"), augment(fit, 50, "conformal"))
    expect_equal(roll_compare(separate, fit)$r2_oos, rep(0, 6))
    scores <- c("n", "MASE", "CRPS")
    for (complete in list(
      as_backtest(shuffled, fit),
      as_backtest(shuffled, data, index = day, response = "y")
    )) {
      expect_equal(augment(complete), table)
      expect_equal(fitted(complete, h = 2), fitted(fit, h = 2))
      expect_equal(accuracy(complete)[scores], accuracy(fit)[scores])
      expect_equal(as_tscv(complete), as_tscv(fit))
    }
  }
})

test_that("a table needs no data although it skips gaps and horizons", {
  sparse <- augment(roll_lm(Nile ~ 1, start = 30, h = c(3, 5), step = 7))
  expect_equal(augment(as_backtest(sparse)), sparse)
  skip_if_not_installed("tsibble")
  data <- simulate_drifting_series(80)
  indexes <- list(
    data$day,
    as.POSIXct("2020-03-27", "Europe/London") + 3600 * 1:80,
    1:80,
    tsibble::yearmonth("2001 Jan") + 1:80,
    tsibble::yearweek("2001 W01") + 1:80
  )
  for (index in indexes) {
    data$time <- index
    fit <- roll_lm(y ~ x, tsibble::as_tsibble(data[-(52:54), ], index = time), 30, h = 6, step = 5)
    expect_equal(augment(as_backtest(augment(fit))), augment(fit))
    expect_equal(roll_compare(as_backtest(augment(fit)), fit)$r2_oos, rep(0, 6))
  }
})

test_that("edited forecasts are scored, and compared with their source in both orders", {
  fit <- roll_lm(sunspot.year ~ lag(sunspot.year, 1:2), start = 100, h = 2)
  table <- augment(fit)
  table$.mean <- pmax(table$.mean, 20)
  floored <- as_backtest(table)
  squares <- function(error) as.vector(tapply(error^2, table$.h, sum))
  ratio <- squares(table$.actual - table$.mean) / squares(table$.error)
  expect_true(all(ratio != 1))
  expect_equal(roll_compare(floored, fit)$r2_oos, 1 - ratio)
  expect_equal(roll_compare(fit, floored)$r2_oos, 1 - 1 / ratio)
  expect_equal(roll_compare(floored, as_backtest(augment(fit)))$r2_oos, 1 - ratio)
  expect_equal(augment(floored, level = 90)$.upper, table$.mean + qnorm(0.95) * table$.sd)
  expect_equal(augment(roll_combine(floored, fit))$.mean, (table$.mean + augment(fit)$.mean) / 2)
  other <- roll_lm(I(2 * sunspot.year) ~ 1, start = 100)
  expect_error_kind(roll_compare(floored, other), "data", "same data")
})

test_that("several responses, cumulative ones and tunings round-trip", {
  data <- simulate_drifting_series(60)
  several <- roll_lm(cbind(y, z) ~ x, data, 30, h = 2)
  expect_equal(augment(as_backtest(augment(several))), augment(several))
  expect_equal(fitted(as_backtest(augment(several), data)), fitted(several))
  totals <- roll_lm(cumulative(y) ~ 1, data, 30, h = 3, direct = TRUE)
  expect_equal(augment(as_backtest(augment(totals), totals)), augment(totals))
  expect_error_kind(as_backtest(augment(totals)), "data", "cumulative")
  tuned <- augment(roll_tune(y ~ x, data, 20, window = c(9, 15)))
  expect_equal(augment(as_backtest(tuned)), tuned[setdiff(names(tuned), "window")])
})

test_that("fable's cross-validation of ETS() scores as in fable, and can be compared", {
  for (package in c("fable", "forecast", "tsibble")) {
    skip_if_not_installed(package)
  }
  data <- tsibble::as_tsibble(cbind(mdeaths, fdeaths))
  ets <- fable::ETS(value ~ error("A") + trend("N") + season("N"))
  models <- fabletools::model(tsibble::stretch_tsibble(data, .init = 60), ets = ets)
  cv <- fabletools::forecast(models, h = 2)
  backtest <- as_backtest(cv, data)
  measures <- list(fabletools::point_accuracy_measures, CRPS = fabletools::CRPS)
  expected <- suppressWarnings(fabletools::accuracy(cv, data, measures = measures))
  scores <- c("key", "ME", "RMSE", "MAE", "MAPE", "MASE", "RMSSE", "CRPS")
  expect_equal(accuracy(backtest, by_horizon = FALSE)[scores], expected[scores])

  fit <- roll_lm(value ~ season(), data, start = 48, h = 2)
  selected <- cv[cv$key == "fdeaths" & cv$.id <= 12, ]
  errors <- fdeaths[61:72] - selected$.mean[!duplicated(selected$.id)]
  test <- forecast::dm.test(residuals(fit)[data$key == "fdeaths"][61:72], errors)
  expect_equal(roll_compare(fit, backtest)$dm_statistic[[1]], unname(test$statistic))
  combined <- augment(roll_combine(fit, backtest))
  both <- merge(augment(fit), augment(backtest), c("key", ".origin", ".h"))
  both <- merge(both, combined, c("key", ".origin", ".h"))
  expect_equal(nrow(both), 46)
  expect_equal(both$.mean, (both$.mean.x + both$.mean.y) / 2)

  two <- fabletools::model(data, fable::NAIVE(value), fable::MEAN(value))
  expect_error_kind(as_backtest(fabletools::forecast(two), data), "data", "2 models")
})

test_that("a fable's column of horizons determines its origins, and its data may be a ts", {
  skip_if_not_installed("fabletools")
  fit <- roll_lm(AirPassengers ~ trend() + season(), start = 120, h = c(2, 5))
  fable <- fabletools::as_fable(fit)
  expect_equal(augment(as_backtest(fable, AirPassengers)), augment(fit))
  expect_equal(roll_compare(as_backtest(augment(fit)), fit)$r2_oos, c(0, 0))
  expect_error_kind(as_backtest(fable), "argument", "data")
  expect_error_kind(as_backtest(fable, window(AirPassengers, 1960)), "data", "not a time point")
})

test_that("the errors of tsCV() round-trip, and can be compared", {
  skip_if_not_installed("forecast")
  errors <- forecast::tsCV(Nile, forecast::naive, h = 3, initial = 40)
  naive <- as_backtest(errors, Nile)
  expect_equal(as_tscv(naive), errors)
  expect_equal(augment(naive)$.mean, Nile[augment(naive)$.origin - 1870])
  expect_equal(fitted(as_backtest(errors[, 1], as.vector(Nile))), fitted(naive))
  fit <- roll_lm(Nile ~ lag(Nile), start = 30, h = 3)
  both <- na.omit(cbind(as.vector(as_tscv(fit)[, 3]), as.vector(errors[, 3])))
  test <- run_reference_dm_test(both[, 1], both[, 2], h = 3)
  expect_equal(roll_compare(fit, naive)$dm_p_value[[3]], unname(test$p.value))
  combined <- roll_combine(fit, naive)
  expect_equal(fitted(combined)[42:100], (fitted(fit)[42:100] + Nile[41:99]) / 2)
  expect_equal(nrow(tidy(roll_combine(fit, naive, method = "stack"))), 3)
  expect_error_kind(forecast(combined), "argument", "model")
  expect_error_kind(as_backtest(errors, Nile[-1]), "data", "99 time points")
  expect_error_kind(as_backtest(errors, ts(Nile, 1900)), "data", "different times")
})

test_that("forecasts with no standard deviation support scores, intervals and plots", {
  skip_if_not_installed("ggplot2")
  withr::local_pdf(NULL)
  fit <- roll_lm(Nile ~ lag(Nile), start = 30, h = 2)
  x <- as_backtest(as_tscv(fit), Nile)
  expect_equal(accuracy(x)$MASE, accuracy(fit)$MASE)
  expect_equal(accuracy(x)$coverage, c(NA_real_, NA))
  expect_equal(augment(x, 80, "conformal")$.lower, augment(fit, 80, "conformal")$.lower)
  for (type in c("forecast", "errors", "horizon")) {
    expect_silent(plot(x, type))
  }
  expect_silent(plot(x, origin = 1950))
  expect_output(print(x), "139, 1 to 2 steps ahead")
  expect_error_kind(forecast(x), "argument", "no model")
  skip_if_not_installed("fabletools")
  expect_equal(fabletools::as_fable(x)$.mean, augment(fit)$.mean)
})

test_that("an ambiguous or invalid table is an error", {
  fit <- roll_lm(dist ~ speed, cars, 40, h = 2)
  table <- augment(fit)
  convert_edited <- function(...) as_backtest(transform(table, ...))
  expect_error_kind(as_backtest(rbind(table, table[3, ])), "data", "forecast of 42 from 41")
  expect_error_kind(convert_edited(.origin = .target), "data", "after its origin")
  expect_error_kind(convert_edited(.h = .h + 1), "data", "number of time points")
  expect_error_kind(convert_edited(.origin = NA), "index", "missing")
  expect_error_kind(convert_edited(.mean = "a"), "data", "numbers")
  expect_error_kind(convert_edited(.sd = -1), "data", "negative")
  expect_error_kind(convert_edited(.model = .h), "data", "2 models")
  expect_error_kind(as_backtest(table[0, ]), "data", "no rows")
  expect_error_kind(as_backtest(table[-1]), "data", ".origin")
  expect_error_kind(as_backtest(table, cars), "data", "which variable")
  expect_error_kind(as_backtest(table, cars, response = "speed"), "data", "differs from the value")
  expect_error_kind(as_backtest(table, cars$dist[1:30]), "too_short")
  expect_error_kind(as_backtest(table, cars, index = speed), "index", "tied")
  expect_error_kind(as_backtest("forecasts"), "argument", "a fable")
})

test_that("it opens after saveRDS(), unless it is damaged or newer", {
  x <- as_backtest(augment(roll_lm(
    y ~ x,
    simulate_drifting_panel(),
    30,
    h = 2,
    by = id,
    index = day
  )))
  path <- withr::local_tempfile()
  saveRDS(x, path)
  expect_identical(augment(readRDS(path), level = 80), augment(x, level = 80))
  expect_error_kind(augment(replace(x, "version", 4L)), "version")
  x$targets$row[[1]] <- 1000L
  expect_error_kind(accuracy(x), "damaged")
})

test_that("the errors of one horizon keep that horizon", {
  fit <- roll_lm(Nile ~ lag(Nile), start = 60, h = I(3))
  columns <- c(".origin", ".target", ".h", ".mean")
  expect_equal(augment(as_backtest(as_tscv(fit), Nile))[columns], augment(fit)[columns])
})

test_that("a fable that may lack its first horizons needs a column of horizons", {
  for (package in c("fable", "dplyr", "tsibble")) {
    skip_if_not_installed(package)
  }
  data <- tsibble::as_tsibble(Nile)
  forecast_windows <- function(rows, step, h) {
    windows <- tsibble::stretch_tsibble(data[rows, ], .init = 88, .step = step)
    fabletools::forecast(fabletools::model(windows, fable::NAIVE(value)), h = h)
  }
  for (rows in if (is_long_run()) list(1:100, 1:97) else list(1:97)) {
    for (step in c(1, 5)) {
      fable <- forecast_windows(rows, step, 3)
      expect_equal(unique(augment(as_backtest(fable, data))$.h), 1:3)
      third <- fable[seq(3, nrow(fable), 3), ]
      expect_error_kind(as_backtest(third, data), "data", "filtered out")
      table <- augment(as_backtest(dplyr::mutate(third, h = 3), data))
      expect_equal(table$.mean, Nile[table$.target - 1873])
      expect_equal(unique(table$.h), 3)
    }
  }
  fable <- forecast_windows(1:100, 1, 3)
  expect_error_kind(as_backtest(fable[duplicated(fable$.id), ], data), "data", "filtered out")
  expect_equal(augment(as_backtest(forecast_windows(1:100, 1, 1), data))$.mean, Nile[88:99])
})
