make_panel <- function(count = 60) {
  withr::local_seed(1)
  data <- expand.grid(id = c("a", "b", "c"), t = seq_len(count), stringsAsFactors = FALSE)
  data$date <- as.Date("2023-01-01") + data$t
  data$x <- stats::rnorm(nrow(data))
  data$z <- stats::rnorm(nrow(data))
  data$f <- sample(c("u", "v"), nrow(data), TRUE)
  data$w <- stats::runif(nrow(data), 1, 2)
  data$y <- 20 + data$x + data$z + stats::rnorm(nrow(data))
  data$y[c(20, 100)] <- NA
  data
}

expect_same_backtest <- function(actual, expected) {
  expect_equal(class(actual), class(expected))
  expect_equal(augment(actual, level = 90), augment(expected, level = 90))
  # A combination recomputes all its members' forecasts for each method.
  if (is_long_run() || !inherits(actual, "roll_combine")) {
    expect_equal(suppressMessages(fitted(actual)), suppressMessages(fitted(expected)))
  }
}

# Fits the `is_old` rows, serializes the fit, adds the other rows, and compares with a batch fit.
expect_update_equals_batch <- function(fit_data, data, is_old) {
  fit <- unserialize(serialize(fit_data(data[is_old, ]), NULL))
  expect_same_backtest(update(fit, data[!is_old, ]), fit_data(data[order(!is_old), ]))
}

test_that("added rows give the forecasts of lm() on all the earlier rows", {
  fit <- update(roll_lm(dist ~ speed, cars[1:40, ], start = 30), cars[41:50, ])
  expected <- vapply(30:49, function(n) predict(lm(dist ~ speed, cars[1:n, ]), cars[n + 1, ]), 0)
  expect_equal(augment(fit)$.mean, expected)
  expect_identical(update(fit, cars[0, ]), fit)
})

test_that("every kind of model equals its batch, with a new series, a new level and a backfill", {
  data <- make_panel()
  data$f[data$t > 50 & data$x > 0] <- "new"
  is_old <- data$t <= 40 & data$id != "b" & !(data$id == "a" & data$t == 35)
  fit_with <- function(formula, ...) {
    function(data) roll_lm(formula, data, 20, by = id, index = date, ...)
  }
  fits <- list(
    fit_with(log(y) ~ lag(log(y)) + poly(x, 2) + f, h = 3, weights = w, half_life = 20),
    fit_with(y ~ lag(y, 1:2) + x + id, pool = TRUE, h = 2, window = "2 weeks"),
    fit_with(y ~ lag(y) + lag(x), direct = TRUE, h = c(1, 3), step = 2),
    fit_with(y ~ x + f, ridge = 1),
    fit_with(cbind(y, z) ~ trend() + optional(x)),
    fit_with(cumulative(y) ~ x, h = 3),
    fit_with(y ~ x, pool = TRUE, split = f),
    function(data) roll_lm(y ~ ., data[c("id", "x", "z", "y")], by = id),
    function(data) {
      roll_tune(list(y ~ x, log(y) ~ x + z), data, window = c(15, Inf), by = id, index = date)
    },
    function(data) {
      roll_combine(
        fit_with(y ~ x)(data),
        roll_tune(y ~ z, data, 25, decay = c(0.9, 1), by = id, index = date),
        method = "stack"
      )
    },
    function(data) roll_auto(y ~ x, data, h = 2, by = id, index = date)
  )
  for (fit_data in fits) {
    suppressMessages(expect_update_equals_batch(fit_data, data, is_old))
  }
})

test_that("the variables that the call named may be gone or changed", {
  data <- make_panel()
  env <- new_environment(list(old = data[data$t <= 40, ], k = 2, first = 20), globalenv())
  env$shrink <- function(x) x / 2
  calls <- exprs(
    roll_lm(y ~ lag(y, 1:k) + I(x^k) + shrink(z), old, first, by = id, index = date),
    roll_tune(y ~ lag(y, 1:k) + shrink(z), old, first, window = 10:11, by = id, index = date),
    roll_auto(y ~ lag(x, 1:k) + shrink(z), old, first, by = id, index = date)
  )
  calls <- if (is_long_run()) calls else calls[1:2]
  calls <- lapply(calls, function(call) `[[<-`(call, 1, eval(call[[1]])))
  fits <- lapply(calls, eval, env)
  expected <- lapply(calls, eval, new_environment(list(old = data), env))
  env_unbind(env, c("old", "first", "shrink"))
  env$k <- 5
  for (i in seq_along(fits)) {
    expect_same_backtest(update(fits[[i]], data[data$t > 40, ]), expected[[i]])
  }
})

test_that("factors keep the contrasts of the first fit", {
  data <- make_panel()
  fit_data <- function(data) roll_lm(y ~ f, data, 20, by = id)
  withr::with_options(list(contrasts = c("contr.sum", "contr.poly")), {
    fit <- fit_data(data[1:120, ])
    expected <- fit_data(data)
  })
  expect_equal(coef(update(fit, data[-(1:120), ])), coef(expected))
})

test_that("a ts takes a ts, or rows that follow it", {
  passengers <- window(AirPassengers, end = c(1958, 7))
  later <- window(AirPassengers, start = c(1958, 8))
  formula <- log(passengers) ~ trend() + season()
  fit <- roll_lm(formula, start = 60, h = 3)
  passengers <- AirPassengers
  expected <- roll_lm(formula, start = 60, h = 3)
  expect_same_backtest(update(fit, later), expected)
  expect_same_backtest(update(fit, data.frame(passengers = c(later))), expected)
  expect_equal(forecast(update(fit, later)), forecast(expected))
  expect_same_backtest(update(update(fit, later), h = 2), update(expected, h = 2))
  expect_error_kind(update(fit, window(AirPassengers, start = 1958)), "index", "1958 Jan")
  expect_error_kind(update(fit, UKgas), "index", "frequency")

  fit_data <- function(data) roll_lm(drivers ~ kms + season(), data, 60)
  fit <- update(fit_data(window(Seatbelts, end = c(1980, 12))), window(Seatbelts, 1981))
  expect_same_backtest(fit, fit_data(Seatbelts))
})

test_that("roll_auto() infers its default start again from all the rows", {
  skip_if_not(is_long_run(), "ROLLFIT_LONG_TESTS is not set.")
  # The default `start` of these 15 months is their end, and that of all the rows is month 24.
  automatic <- roll_auto(drivers ~ 1, window(Seatbelts, end = c(1970, 3)))
  expect_same_backtest(
    update(automatic, window(Seatbelts, c(1970, 4))),
    roll_auto(drivers ~ 1, Seatbelts)
  )
})

test_that("a tsibble takes a tsibble or a data frame, and a zoo series takes another", {
  skip_without_fable()
  skip_if_not_installed("zoo")
  data <- make_panel()[-50, ]
  data$month <- tsibble::yearmonth("2000 Jan") + data$t
  data <- tsibble::as_tsibble(data, key = id, index = month)
  fit_data <- function(data) roll_lm(y ~ lag(y) + season(), data, 30, h = 2)
  expect_update_equals_batch(fit_data, data, data$t <= 40)
  fit <- update(fit_data(data[data$t <= 40, ]), as.data.frame(data[data$t > 40, ]))
  expect_equal(forecast(fit), forecast(fit_data(data)))
  expect_error_kind(update(fit, data[3, ]), "index", "id = a")

  series <- zoo::zoo(as.matrix(cars), as.Date("2020-01-01") + 1:50)
  expect_update_equals_batch(function(data) roll_lm(dist ~ speed, data, 9), series, 1:50 <= 30)
})

test_that("a new row replaces one with a missing response, and other repeats are rejected", {
  data <- make_panel()
  fit_data <- function(data) roll_lm(y ~ lag(y), data, 20, by = id, index = date)
  missing_rows <- c(90, 178)
  fit <- fit_data(`[<-`(data, missing_rows, "y", NA))
  expect_same_backtest(update(fit, data[missing_rows, ]), fit_data(data))
  expect_error_kind(update(fit, data[180, ]), "index", "2023-03-02 in the series id = c")
  expect_error_kind(update(fit, data[missing_rows, c("id", "date")]), "data", "y")
  expect_error_kind(update(fit, 1:3), "argument", "new_rows")
})

test_that("tied times may continue, but not repeat the last rows", {
  data <- make_panel()
  fit_data <- function(data) roll_lm(y ~ x, data, 10, index = date)
  expect_update_equals_batch(fit_data, data, seq_len(180) <= 110)
  expect_error_kind(update(fit_data(data), data[178:180, ]), "index", "repeats")
})

test_that("changed arguments apply to the added rows too", {
  data <- make_panel()
  old <- data[data$t <= 40, ]
  fit <- roll_lm(y ~ x, old, 20, by = id, index = date)
  expected <- roll_lm(y ~ x, data, 20, by = id, index = date)
  fit <- update(update(fit, data[data$t %in% 41:50, ]), data[data$t > 50, ])
  expect_same_backtest(update(fit, window = 15), update(expected, window = 15))
  expect_same_backtest(update(fit, . ~ . + z + f), update(expected, . ~ . + z + f))
  expect_same_backtest(update(fit, by = NULL), update(expected, by = NULL))
  expect_same_backtest(
    update(update(fit, . ~ z), formula = . ~ . + x, weights = w),
    update(expected, . ~ z + x, weights = w)
  )
  expect_equal(update(fit, window = 15)$call$data, quote(old))
  expect_equal(nrow(augment(update(fit, data = old))), 60)
  expect_same_backtest(
    update(update(fit, data = old), data[data$t > 40, ], h = 2),
    update(expected, h = 2)
  )

  old <- data
  expect_same_backtest(update(fit, . ~ . + z), update(expected, . ~ . + z))
  old <- data[rev(seq_len(180)), ]
  expect_error_kind(update(fit, . ~ . + z), "formula", "z")
  rm(old)
  expect_same_backtest(update(fit, window = 15), update(expected, window = 15))

  automatic <- roll_auto(y ~ 1, data[1:120, ], 30, by = id, index = date)
  expect_same_backtest(
    update(update(automatic, data[-(1:120), ]), h = 2),
    update(automatic, data = data, h = 2)
  )
})

test_that("forecasts of predictors are kept, extended or replaced", {
  data <- make_panel()
  is_old <- data$t <= 40
  fit_with <- function(data, new_data, fit = roll_lm) {
    fit(y ~ x, data, 20, h = 2, by = id, index = date, new_data = new_data)
  }
  fit_x <- function(data) roll_lm(x ~ lag(x), data, 10, h = 2, by = id, index = date)
  table <- augment(fit_x(data))
  table$x <- table$.mean
  for (fit in list(roll_lm, roll_tune)) {
    expect_update_equals_batch(function(data) fit_with(data, fit_x(data), fit), data, is_old)
    expect_update_equals_batch(function(rows) fit_with(rows, fit_x(data), fit), data, is_old)
    expect_update_equals_batch(function(data) fit_with(data, table, fit), data, is_old)
  }
  old <- data[is_old, ]
  fit <- roll_lm(y ~ x, old, 20, h = 2, by = id, index = date, new_data = fit_x(old))
  expected <- roll_lm(y ~ x, data, 20, h = 2, by = id, index = date, new_data = fit_x(data))
  expect_equal(forecast(update(fit, data[!is_old, ])), forecast(expected))
  expect_same_backtest(
    update(update(fit, data[!is_old, ]), window = 15),
    update(expected, window = 15)
  )
  fit <- fit_with(old, table[table$.target <= max(old$date), ])
  expect_same_backtest(update(fit, data[!is_old, ], new_data = table), expected)
})

test_that("a backtest that resumes a streaming model accepts rows", {
  data <- make_panel()
  data$f[data$t > 30 & data$x > 0] <- "new"
  for (pool in c(FALSE, TRUE)) {
    model <- online_lm(y ~ lag(y) + f, data[data$t <= 20, ], by = id, index = date, pool = pool)
    later <- data[data$t > 20, ]
    expect_update_equals_batch(function(data) roll_lm(model, data), later, later$t <= 40)
  }
})

test_that("a backtest without a model rejects new rows", {
  fit <- roll_lm(dist ~ speed, cars, start = 30)
  listed <- as_backtest(augment(fit))
  for (x in list(listed, roll_combine(fit, listed), loo_lm(dist ~ speed, cars))) {
    expect_error_kind(update(x, cars), "no_model", "new_rows")
  }
  expect_equal(fitted(update(loo_lm(dist ~ speed, cars), . ~ 1)), fitted(loo_lm(dist ~ 1, cars)))
  expect_error_kind(update(listed, window = 3), "argument", "call")
  weighted <- roll_lm(dist ~ speed, cars, start = 30, weights = 1:50)
  expect_error_kind(update(weighted, cars), "data", "weights")
})

test_that("a tuning from format 1 keeps its first origin", {
  tuned <- readRDS(test_path("fixtures", "saved-0.1.1.rds"))$plain.roll_tune$object
  updated <- update(tuned, data.frame(y = 1, x = 1, z = 1))
  expect_equal(augment(updated)$.origin, 20:30)
})

test_that("a tuning from format 1 is migrated whether or not its plan already was", {
  saved <- readRDS(test_path("fixtures", "saved-0.1.1.rds"))$plain.roll_tune$object
  restored <- restore_model(saved, "x")
  expect_s3_class(restored, c("roll_tune", "rollfit_backtest"), exact = TRUE)
  expect_equal(restored$combine, "best")
  expect_identical(restore_model(restored, "x"), restored)
  # Version 0.2 stored such members in combinations.
  restored$combine <- NULL
  expect_equal(augment(restored), augment(saved))
})

test_that("a backtest from format 2 takes new rows with new predictor forecasts", {
  saved <- readRDS(test_path("fixtures", "saved-0.2.0.rds"))$daily.roll_lm_new_data$object
  restored <- restore_model(saved, "x")
  days <- max(augment(restored)$.target) + -10:1
  new_rows <- data.frame(day = max(days), x = 1, y = 1)
  table <- data.frame(.origin = days - 2, day = days, x = 5)
  expect_equal(
    augment(update(saved, new_rows, new_data = table)),
    augment(update(restored, new_rows, new_data = table))
  )
})
