skip_without_fable()

test_that("the fpp3 accuracy table is reproduced to every digit", {
  google <- as.data.frame(tsibbledata::gafa_stock)
  google <- google[google$Symbol == "GOOG" & format(google$Date, "%Y") == "2015", ]
  google$day <- seq_len(nrow(google))
  expected_scores <- c(
    RMSE = 11.26819,
    MAE = 7.26124,
    MAPE = 1.194024,
    MASE = 1.018695,
    RMSSE = 1.007025
  )
  forms <- list(
    tsibble::as_tsibble(google, index = day),
    tsibble::as_tsibble(google, index = Date, regular = FALSE),
    google
  )
  for (data in forms) {
    scores <- accuracy(roll_lm(Close ~ offset(lag(Close)), data, start = 3))
    expect_equal(
      signif(unlist(scores[names(expected_scores)]), 7),
      expected_scores,
      tolerance = 1e-14
    )
  }
})

# Three origins of each series have targets, and the last fold starts past the end, so that fable
# scales by the entire series.
expect_equal_to_tslm <- function(formula, data, rows) {
  data <- slice_two_series(data, rows)
  start <- rows - 9
  fit <- roll_lm(formula, data, start = start, h = 4, step = 3)
  actual <- fabletools::as_fable(fit)
  reference <- run_fable_backtest(inject(fable::TSLM(!!formula)), data, start, h = 4, step = 3)

  response <- fabletools::response_vars(reference)
  expect_equal(names(actual), names(reference))
  expect_equal(tsibble::interval(actual), tsibble::interval(reference))
  expect_equal(tsibble::key_data(actual), tsibble::key_data(reference))
  basic <- setdiff(names(reference), response)
  # fable differentiates a transformation numerically.
  expect_equal(actual[basic], reference[basic], tolerance = 1e-7, ignore_attr = TRUE)
  expect_equal(
    quantile(actual[[response]], 0.9),
    quantile(reference[[response]], 0.9),
    tolerance = 1e-9
  )

  keys <- tsibble::key_vars(data)
  measures <- c(fabletools::point_accuracy_measures, CRPS = fabletools::CRPS)
  if (is.call(formula[[2]])) {
    measures$CRPS <- NULL
  }
  expected <- accuracy(reference, data, measures, by = c(keys, "h", ".model"))
  scores <- accuracy(fit)
  unscaled <- setdiff(names(measures), c("MASE", "RMSSE"))
  expect_equal(scores[c(keys, unscaled)], expected[c(keys, unscaled)], tolerance = 1e-6)

  # fable takes the scale from the rows before the last fold's first target.
  final_fold <- forecast(fabletools::model(data, roll_lm = inject(fable::TSLM(!!formula))), h = 1)
  final_fold$.id <- 4L
  final_fold <- tsibble::update_tsibble(
    final_fold,
    key = tidyselect::all_of(c(".id", keys, ".model"))
  )
  complete <- suppressWarnings(accuracy(dplyr::bind_rows(reference, final_fold), data))
  scaled <- c("MASE", "RMSSE")
  expect_equal(accuracy(fit, by_horizon = FALSE)[scaled], complete[scaled], tolerance = 1e-6)
}

test_that("quarterly data give TSLM()'s means, quantiles and accuracy", {
  expect_equal_to_tslm(Trips ~ trend() + season(), tsibble::tourism, 40)
  if (is_long_run()) {
    expect_equal_to_tslm(sqrt(Trips) ~ trend() + season(), tsibble::tourism, 40)
  }
})

test_that("monthly data give TSLM()'s means, quantiles and accuracy", {
  if (is_long_run()) {
    expect_equal_to_tslm(Turnover ~ trend() + fourier(K = 2), tsibbledata::aus_retail, 60)
  }
  expect_equal_to_tslm(log(Turnover) ~ trend() + season(), tsibbledata::aus_retail, 60)
})

test_that("weekly data give TSLM()'s means, quantiles and accuracy", {
  flights <- tsibbledata::ansett[tsibbledata::ansett$Class == "First", ]
  flights <- flights[flights$Week >= tsibble::yearweek("1990 W10"), ]
  if (is_long_run()) {
    expect_equal_to_tslm(Passengers ~ trend() + fourier(K = 2), flights, 110)
  }
  expect_equal_to_tslm(log(Passengers + 1) ~ trend() + fourier(K = 2), flights, 110)
})

test_that("daily data give TSLM()'s means, quantiles and accuracy", {
  days <- aggregate_victoria_demand(tsibble::index_by(tsibbledata::vic_elec, Day = Date))
  box_cox <- fabletools::box_cox
  if (is_long_run()) {
    expect_equal_to_tslm(Demand ~ trend() + season(), days, 60)
  }
  expect_equal_to_tslm(box_cox(Demand, 0.3) ~ trend() + season(), days, 60)
})

test_that("half-hourly data give TSLM()'s means, quantiles and accuracy", {
  times <- aggregate_victoria_demand(tsibble::index_by(tsibbledata::vic_elec))
  expect_equal_to_tslm(Demand ~ trend() + season(), times, 150)
  if (is_long_run()) {
    expect_equal_to_tslm(log(Demand) ~ fourier("day", K = 3), times, 150)
  }
})

test_that("autoregressions have AR()'s means", {
  data <- slice_two_series(tsibbledata::aus_retail, 60)
  actual <- fabletools::as_fable(roll_lm(Turnover ~ lag(Turnover, 1:2), data, 50, h = 6, step = 4))
  reference <- run_fable_backtest(fable::AR(Turnover ~ 1 + order(2)), data, 50, h = 6, step = 4)
  expect_equal(actual$.mean, reference$.mean)
})
