test_that("by default it equals TSLM(), with transformations and missing values too", {
  skip_without_fable()
  data <- monthly_series()
  data$y[[9]] <- NA
  lambda <- 0.3
  box_cox <- fabletools::box_cox
  formulas <- c(
    y ~ trend() + season() + x,
    log(y) ~ trend() + fourier(K = 2),
    box_cox(y, lambda) ~ x + I(x^2),
    y / mean(y, na.rm = TRUE) ~ trend(),
    y ~ 1,
    sqrt(y) ~ x - 1
  )
  for (formula in if (is_long_run()) formulas else formulas[c(1, 3, 4, 6)]) {
    actual <- fit_fable(data[1:60, ], m = RLS(formula))
    reference <- fit_fable(data[1:60, ], m = fable::TSLM(formula))
    expect_same_result <- function(method, ...) {
      expect_equal(method(actual, ...), method(reference, ...))
    }
    expect_same_result(forecast_quantiles, data[61:72, ])
    expect_same_result(augment)
    expect_same_result(function(fit) unlist(glance(fit)[-1]))
    expect_same_result(function(fit) tidy(fit)[-2])
  }
})

test_that("a response alone, t distributions, and times past a gap or within the data work", {
  skip_without_fable()
  data <- monthly_series()
  expect_equal(forecast(fit_fable(data, RLS(y)), h = 2)$.mean, rep(mean(data$y), 2))
  actual <- fit_fable(data[c(5:30, 34:60), ], RLS(y ~ trend() + x))
  reference <- fit_fable(data[c(5:30, 34:60), ], fable::TSLM(y ~ trend() + x))
  for (rows in list(c(64, 65, 70), 20:25, 1:8)) {
    expect_equal(
      forecast_quantiles(actual, data[rows, ], approx_normal = FALSE),
      forecast_quantiles(reference, data[rows, ], approx_normal = FALSE)
    )
  }
  expect_equal(residuals(actual)$.resid, residuals(reference)$.resid)
})

test_that("lags of the response are iterated as AR()'s are, and never read new_data", {
  skip_without_fable()
  data <- monthly_series()
  reference <- forecast(fit_fable(data[1:60, ], fable::AR(log(y) ~ 1 + order(2))), h = 12)
  for (formula in c(log(y) ~ lag(log(y), 1:2), log(y) ~ log(lag(y)) + log(lag(y, 2)))) {
    actual <- forecast(fit_fable(data[1:60, ], RLS(formula)), data[61:72, ])
    expect_equal(median(actual$y), median(reference$y))
  }
})

test_that("streamed rows give the model of all the rows, lag history included", {
  skip_without_fable()
  data <- monthly_series()
  formula <- log(y) ~ trend() + lag(log(y), 1:3) + lag(x)
  models <- list(
    basic = RLS(formula),
    window = RLS(formula, window = 30),
    ridge = RLS(log(y) ~ x, ridge = 3),
    decaying = RLS(formula, half_life = "1 year")
  )
  complete <- inject(fit_fable(data[1:66, ], !!!models))
  streamed <- inject(fit_fable(data[1:40, ], !!!models))
  for (rows in list(41, 42:43, 44:66)) {
    streamed <- fabletools::stream(streamed, data[rows, ])
  }
  future <- data[67:72, ]
  expect_equal(forecast_quantiles(streamed, future), forecast_quantiles(complete, future))
  expect_equal(augment(streamed), augment(complete))
  expect_equal(glance(streamed), glance(complete))
  expect_error(fabletools::stream(complete, data[60, ]), "goes back")
})

test_that("a model with a window and decay has lm()'s coefficients, and one-step fitted values", {
  skip_without_fable()
  data <- monthly_series()
  fit <- fit_fable(data, RLS(y ~ x, window = 20, decay = 0.9))
  refit <- function(t) lm(y ~ x, data[t - 19:0, ], weights = 0.9^(19:0))
  expect_equal(tidy(fit)$estimate, unname(coef(refit(72))))
  expect_equal(fitted(fit)$.fitted[[50]], predict(refit(49), data[50, ])[[1]])
  expect_equal(fitted(fit, h = 3)$.fitted[[50]], predict(refit(47), data[50, ])[[1]])
  expect_equal(is.na(residuals(fit)$.resid), 1:72 <= 3)
  expect_true(is.na(glance(fit)$AIC))
})

test_that("refit() keeps the coefficients unless `reestimate` is TRUE, as TSLM()'s does", {
  skip_without_fable()
  data <- monthly_series()
  formula <- log(y) ~ trend() + season() + x
  fits <- fit_fable(data[5:40, ], actual = RLS(formula), reference = fable::TSLM(formula))
  for (rows in list(1:66, 30:66)) {
    for (reestimate in c(FALSE, TRUE)) {
      refitted <- generics::refit(fits, data[rows, ], reestimate = reestimate)
      expect_equal(fitted(refitted["actual"])$.fitted, fitted(refitted["reference"])$.fitted)
      medians <- lapply(refitted, function(fit) median(forecast(fit[[1]], data[67:72, ])$y))
      expect_equal(medians$actual, medians$reference)
    }
  }
})

test_that("a refitted model reads the lags of its new rows", {
  skip_without_fable()
  data <- monthly_series()
  for (definition in list(RLS(y ~ lag(y), decay = 0.9), RLS(y ~ lag(y), window = "2 years"))) {
    fit <- fit_fable(data[1:40, ], m = definition)
    step <- function(y) sum(tidy(fit)$estimate * c(1, y))
    refitted <- generics::refit(fit, data[1:70, ])
    expect_equal(forecast(refitted, h = 2)$.mean, c(step(data$y[[70]]), step(step(data$y[[70]]))))
    expect_equal(fitted(refitted)$.fitted[[70]], step(data$y[[69]]))
    expect_equal(fitted(refitted, h = 2)$.fitted[[70]], step(step(data$y[[68]])))
    streamed <- fabletools::stream(refitted, data[71:72, ])
    expect_equal(tidy(streamed), tidy(fit_fable(data, m = definition)))
  }
})

test_that("simulated paths use their simulated values as lags", {
  skip_without_fable()
  data <- monthly_series()
  fit <- fit_fable(data[1:68, ], RLS(y ~ lag(y) + lag(y, 2):x + offset(lag(y) / 2)))
  future <- tsibble::tsibble(
    .rep = rep(c("1", "2", "3"), each = 4),
    month = rep(data$month[69:72], 3),
    x = c(1:4, 4:1, 1:4),
    .innov = sin(1:12),
    key = ".rep",
    index = "month"
  )
  beta <- tidy(fit)$estimate
  path <- function(rows) {
    y <- data$y[68:67]
    for (i in rows) {
      y <- c(sum(beta * c(1, y[1], y[2] * future$x[i])) + y[1] / 2 + future$.innov[i], y)
    }
    y[4:1]
  }
  expect_equal(generics::generate(fit[[1]][[1]], future)$.sim, c(path(1:4), path(5:8), path(9:12)))
})

test_that("simulations are TSLM()'s, drawn or bootstrapped", {
  skip_without_fable()
  fits <- fit_fable(monthly_series(), RLS(log(y) ~ trend()), fable::TSLM(log(y) ~ trend()))
  for (bootstrap in c(FALSE, TRUE)) {
    paths <- lapply(fits, function(fit) {
      withr::with_seed(1, generics::generate(fit[[1]], h = 3, times = 4, bootstrap = bootstrap))
    })
    expect_equal(paths[[1]]$.sim, unname(paths[[2]]$.sim))
  }
})

test_that("it works beside ETS and ARIMA, in a combination and in reconcile()", {
  skip_without_fable()
  skip_if_not_installed("dplyr")
  deaths <- tsibble::as_tsibble(cbind(mdeaths, fdeaths))
  fits <- fit_fable(
    fabletools::aggregate_key(deaths, key, value = sum(value)),
    rls = RLS(value ~ trend() + season()),
    tslm = fable::TSLM(value ~ trend() + season()),
    ets = fable::ETS(value ~ error("A") + trend("N") + season("N")),
    arima = fable::ARIMA(value ~ 1 + pdq(1, 0, 0) + PDQ(0, 0, 0)),
    decaying = RLS(value ~ lag(value), decay = 0.95)
  )
  fits <- dplyr::mutate(fits, mix_rls = (rls + ets) / 2, mix_tslm = (tslm + ets) / 2)
  fits <- fabletools::reconcile(
    fits,
    mint_rls = fabletools::min_trace(rls, "mint_shrink"),
    mint_tslm = fabletools::min_trace(tslm, "mint_shrink"),
    mint_decaying = fabletools::min_trace(decaying)
  )
  forecasts <- forecast(fits, h = 2)
  values <- data.frame(mean = forecasts$.mean, upper = quantile(forecasts$value, 0.9))
  by_model <- split(values, forecasts$.model)
  expect_equal(by_model$mix_rls, by_model$mix_tslm, ignore_attr = TRUE)
  expect_equal(by_model$mint_rls, by_model$mint_tslm, ignore_attr = TRUE)
  total <- fabletools::is_aggregated(forecasts$key[forecasts$.model == "mint_decaying"])
  expect_equal(sum(by_model$mint_decaying$mean[total]), sum(by_model$mint_decaying$mean[!total]))
})

test_that("it reports, and names its settings", {
  skip_without_fable()
  fit <- fit_fable(tsibble::as_tsibble(Nile), RLS(log(value) ~ trend(), window = 50, ridge = 2))
  expect_snapshot(fabletools::report(fit))
  expect_equal(fabletools::model_sum(fit_fable(monthly_series(), RLS(y))[[1]][[1]]), "RLS")
})

test_that("invalid definitions and missing predictors give errors that name them", {
  skip_without_fable()
  data <- monthly_series()
  expect_error(RLS(y ~ x, decay = 2), "`decay`", class = "rollfit_error")
  expect_error(fit_fable(data, RLS(vars(y, x) ~ trend())), "one response")
  expect_error(fit_fable(data, RLS(y ~ cumsum(x))), "cumsum")
  x <- 1:3
  expect_error(forecast(fit_fable(data, RLS(y ~ x)), h = 3), "future values of `x`")
})

test_that("refit() keeps counting the trend, and interpolate() fills as TSLM() does", {
  skip_without_fable()
  data <- monthly_series()
  both <- function(rows) {
    fit_fable(
      rows,
      actual = RLS(log(y) ~ trend() + x),
      reference = fable::TSLM(log(y) ~ trend() + x)
    )
  }
  table <- tidy(generics::refit(both(data[1:40, ]), data[41:72, ], reestimate = TRUE))
  expect_equal(table$estimate[1:3], table$estimate[4:6])
  data$y[c(5, 30)] <- NA
  fits <- both(data)
  filled <- lapply(c("actual", "reference"), function(name) generics::interpolate(fits[name], data))
  expect_equal(filled[[1]], filled[[2]])
})

test_that("responses that fable can't hold are errors", {
  skip_if_not_installed("fabletools")
  skip_if_not_installed("tsibble")
  deaths <- tsibble::as_tsibble(cbind(mdeaths, fdeaths), pivot_longer = FALSE)
  both <- RLS(cbind(mdeaths, fdeaths) ~ trend())
  expect_error_kind(fabletools::model(deaths, both, .safely = FALSE), "formula", "one response")
  expect_error_kind(RLS(cumulative(mdeaths) ~ trend()), "formula", "does not take")
})

test_that("RLS() with split has lm()'s model for each group", {
  skip_without_fable()
  set.seed(1)
  data <- data.frame(t = 1:83, x = rnorm(83), y = rnorm(83), shift = rep_len(c("am", "pm"), 83))
  data <- tsibble::as_tsibble(transform(data, before = lag_vector(y, 3)), index = t)
  training_data <- data[1:80, ]
  formula <- y ~ x + seasonal_lag(y, 3)
  fit <- fabletools::model(data[1:50, ], m = RLS(formula, h = 3, direct = TRUE, split = shift))
  fit <- fabletools::stream(fit, data[51:80, ])
  expected <- lm(y ~ shift * (x + before), training_data)
  expect_equal(fitted(fit)$.fitted, unname(predict(expected, training_data)))
  expect_equal(fitted(fit, h = 2)$.fitted[-1:-3], unname(fitted(expected)))
  expect_equal(forecast(fit, data[81:83, ])$.mean, unname(predict(expected, data[81:83, ])))
  expect_equal(tidy(fit)$estimate[1:3], unname(coef(expected)[c(1, 3, 4)]))
  expect_identical(unique(glance(fit)$shift), c("am", "pm"))
  refitted <- generics::refit(fit, training_data, reestimate = TRUE)
  expect_equal(tidy(refitted), tidy(fit))

  decaying <- fabletools::model(training_data, m = RLS(formula, decay = 0.9, split = season(2)))
  table <- augment(roll_lm(formula, training_data, decay = 0.9, split = shift))
  table <- table[table$.status == "ok", ]
  expect_equal(fitted(decaying)$.fitted, table$.mean[match(training_data$t, table$.target)])
  expect_error(generics::refit(fit, training_data), "`split`")
  expect_error(generics::generate(decaying, data[81, ]), "`split`")
})
