deaths <- data.frame(month = 1:72, men = c(mdeaths), women = c(fdeaths))
fit_men <- function(rows = 1:72) {
  roll_lm(log(men) ~ trend() + season(12), deaths[rows, ], 36, h = 3, index = month)
}
fit_women <- function(new_data, rows = 1:72, ...) {
  roll_lm(
    women ~ men + lag(men),
    deaths[rows, ],
    40,
    h = 3,
    index = month,
    new_data = new_data,
    ...
  )
}
as_predictor_table <- function(table) {
  data.frame(.origin = table$.origin, month = table$.target, men = table$.mean)
}

test_that("a backtest gives its means, and is not called ex post", {
  fit <- fit_women(fit_men())
  expect_equal(augment(fit), augment(fit_women(as_predictor_table(augment(fit_men())))))
  expect_false(any(grepl("Ex post", capture.output(fit))))
  summed <- roll_lm(cumulative(men) ~ 1, deaths, 36, h = 3, index = month)
  expect_error_kind(fit_women(summed), "data", "cumulative")
  expect_output(print(fit), "men as forecast by the origin")
  expect_equal(augment(unserialize(serialize(fit, NULL))), augment(fit))
  expect_equal(residuals(fit, type = "recursive"), residuals(fit_women(NULL), type = "recursive"))
})

test_that("a cross-validation fable is read as its backtest is", {
  skip_if_not_installed("fable")
  series <- tsibble::as_tsibble(deaths, index = month)
  models <- fabletools::model(
    tsibble::stretch_tsibble(series, .init = 66),
    fable::TSLM(men ~ trend())
  )
  fable <- fabletools::forecast(models, h = 3)
  backtest <- roll_lm(men ~ trend(), series, 66, h = 3)
  expect_equal(augment(fit_women(fable)), augment(fit_women(backtest)))
  expect_equal(forecast(fit_women(fable)), forecast(fit_women(backtest)))
  expect_equal(
    forecast(fit_women(NULL), new_data = forecast(backtest)),
    forecast(fit_women(backtest))
  )
})

test_that("forecast() uses the predictor forecasts made by the last time point", {
  columns <- c(".origin", ".target", ".mean", ".sd")
  table <- augment(fit_women(fit_men()))
  expected <- table[table$.origin == 60, columns]
  predictor_table <- as_predictor_table(augment(fit_men()))
  ex_post_fit <- fit_women(NULL, 1:60)
  for (source in list(predictor_table, fit_men(), fit_men(1:60))) {
    expect_equal(forecast(fit_women(source, 1:60))[columns], expected)
    expect_equal(forecast(ex_post_fit, new_data = source)[columns], expected)
    expect_equal(forecast(ex_post_fit, h = 2, new_data = source)[columns], expected[1:2, ])
    expect_equal(forecast(as_online(ex_post_fit), new_data = source)[columns], expected)
  }
  new_rows <- deaths[61:63, 1:2]
  expect_equal(
    forecast(fit_women(predictor_table, 1:60), new_data = new_rows),
    forecast(ex_post_fit, new_data = new_rows)
  )
  further <- forecast(fit_women(predictor_table, 1:60), h = 4)
  expect_equal(as.character(further$.status), c("ok", "ok", "ok", "missing_predictor"))
})

test_that("forecast() takes an irregular index's next times from the forecasts", {
  days <- as.Date("2024-01-01") + (0:99)[0:99 %% 7 < 5]
  data <- data.frame(day = days[1:60], deaths[1:60, -1])
  predictor_table <- data.frame(.origin = days[[60]], day = days[61:62], men = c(900, 1000))
  table <- forecast(roll_lm(women ~ men, data, 40, index = day), new_data = predictor_table)
  expect_equal(table$.target, days[61:62])
  expect_equal(table$.mean, unname(predict(lm(women ~ men, data), predictor_table)))
})

test_that("tunings and resumed backtests accept forecasts of predictors", {
  men <- fit_men()
  formulas <- list(women ~ men + lag(men), women ~ lag(women))
  tuned <- roll_tune(formulas, deaths, 40, h = 3, index = month, new_data = men)
  expected <- augment(fit_women(men))
  expect_equal(tuned$scores[[1]], sqrt(mean(expected$.error^2)))
  later <- roll_lm(as_online(fit_women(men, 1:55)), deaths[56:72, ], new_data = men)
  expect_equal(augment(later), expected[expected$.target > 55, ])
  running <- roll_lm(
    women ~ moving_mean(men, Inf),
    deaths,
    40,
    h = 3,
    index = month,
    new_data = men
  )
  first <- roll_lm(formula(running), deaths[1:55, ], 40, h = 3, index = month, new_data = men)
  expected <- augment(running)
  later <- roll_lm(as_online(first), deaths[56:72, ], new_data = men)
  expect_equal(augment(later), expected[expected$.target > 55, ])
})

test_that("a ts takes the fable of its backtest", {
  skip_if_not_installed("fabletools")
  series <- ts.union(mdeaths, fdeaths)
  men <- roll_lm(mdeaths ~ season(), series, 36, h = 3)
  women <- roll_lm(fdeaths ~ mdeaths, series, 36, h = 3, new_data = men)
  expect_equal(augment(update(women, new_data = fabletools::as_fable(men))), augment(women))
  tuned <- roll_tune(mdeaths ~ season(), series, 36, h = 3, window = c(24, 36))
  new_rows <- data.frame(mdeaths = c(forecast(tuned)$mean))
  expect_equal(
    forecast(update(women, new_data = tuned))$mean,
    forecast(women, new_data = new_rows)$mean
  )
})
