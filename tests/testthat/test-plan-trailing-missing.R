simulate_store_days <- function(stores = c("a", "b", "c"), days = 70) {
  withr::local_seed(1)
  data <- expand.grid(
    day = as.Date("2024-01-01") + seq_len(days) - 1,
    store = stores,
    stringsAsFactors = FALSE
  )
  data$price <- runif(nrow(data))
  data$promo <- sample(c("none", "flyer"), nrow(data), TRUE)
  data$y <- 20 + c(arima.sim(list(ar = 0.6), nrow(data))) - 2 * data$price + (data$promo == "flyer")
  data$t <- as.integer(data$day - min(data$day)) + 1L
  data
}

# `data` through day 60, without the last `missing_count` responses of store b. With `absent`,
# those rows are dropped instead of set to NA.
drop_last_responses <- function(data, missing_count = 2, absent = FALSE) {
  data <- data[data$t <= 60, ]
  is_missing <- data$store == "b" & data$t > 60 - missing_count
  if (absent) data[!is_missing, ] else replace(data, "y", list(replace(data$y, is_missing, NA)))
}

# Returns a backtest, its streaming model, and a streaming model updated daily after day 55.
fit_store_models <- function(formula, data, ...) {
  fit <- roll_lm(formula, data, start = 30, ..., by = store, index = day)
  first <- online_lm(formula, data[data$t <= 55, ], ..., by = store, index = day)
  days <- split(data[data$t > 55, ], ~t)
  list(fit = fit, online = as_online(fit), updated = Reduce(update, days, first))
}

# Returns the forecasts of store b's days 61 to 63 from `origin`, in a backtest of the full data.
backtest_from_origin <- function(origin, formula, data, ...) {
  data <- data[data$store == "b", ]
  fit <- roll_lm(
    formula,
    data,
    start = origin,
    h = 63 - origin,
    step = 99,
    ...,
    by = store,
    index = day
  )
  table <- utils::tail(augment(fit, level = 95), 3)
  table[!names(table) %in% c(".actual", ".error")]
}

test_that("forecasts after missing responses equal a backtest from the last observed one", {
  data <- simulate_store_days()
  new <- data[data$t %in% 61:65, ]
  cases <- list(
    list(y ~ lag(y, 1:2) + season()),
    list(log(y) ~ lag(log(y), c(1, 7)) + trend(), window = 25),
    list(y ~ lag(y) + lag(moving_mean(y, 7)), decay = 0.95),
    list(y ~ lag(y) + lag(moving_mean(y, Inf)), ridge = 0.1),
    list(y ~ lag(y) + price + promo, window = "30 days"),
    list(y ~ lag(y, 1:2), direct = TRUE)
  )
  for (case in cases) {
    run_case <- function(f, ...) exec(f, ..., formula = case[[1]], !!!case[-1])
    complete_forecasts <- forecast(
      run_case(fit_store_models, data = data[data$t <= 60, ], h = 7)$fit,
      3,
      new
    )
    for (missing_count in if (is_long_run()) c(1, 4) else 4) {
      expected <- run_case(backtest_from_origin, origin = 60 - missing_count, data = data)
      # Days that are absent have no predictors.
      for (absent in c(FALSE, if (!"price" %in% all.vars(case[[1]])) TRUE)) {
        h <- if (isTRUE(case$direct)) 7 else 1
        for (model in run_case(
          fit_store_models,
          data = drop_last_responses(data, missing_count, absent),
          h = h
        )) {
          actual <- forecast(model, h = 3, new_data = new)
          expect_equal(actual[actual$store == "b", ], expected, label = deparse1(case))
          expect_equal(
            actual[actual$store != "b", ],
            complete_forecasts[complete_forecasts$store != "b", ]
          )
        }
      }
    }
  }
})

test_that("the mean and standard deviation match an explicit iteration of lm()", {
  y <- c(LakeHuron)
  reference <- lm(y[-1] ~ y[-98])
  path <- Reduce(
    function(last, h) sum(coef(reference) * c(1, last)),
    1:4,
    y[[98]],
    accumulate = TRUE
  )
  for (model in list(roll_lm, online_lm)) {
    actual <- forecast(model(y ~ lag(y), data.frame(y = c(y, NA, NA))), h = 2)
    expect_equal(as.list(actual[1:3]), list(.origin = c(98, 98), .target = 101:102, .h = 3:4))
    expect_equal(actual$.mean, path[4:5])
    shocks <- sigma(reference) * sqrt(cumsum(coef(reference)[[2]]^(2 * 0:3)))[3:4]
    expect_true(all(actual$.sd >= shocks * (1 - 1e-9) & actual$.sd < 1.1 * shocks))
  }
  ts <- forecast(roll_lm(y ~ lag(y), ts(cbind(y = c(y, NA, NA)), 1875)), h = 2)
  expect_equal(ts$mean, ts(path[4:5], 1975))
  expect_length(ts$x, 100)
  model <- online_lm(y ~ lag(y), data.frame(y = c(y, NA, NA)))
  expect_equal(predict(model, data.frame(row = 1:2)), path[4:5], ignore_attr = TRUE)
})

test_that("past its longest direct horizon, a streaming model gives a status and a fit forecasts", {
  data <- simulate_store_days()
  for (window in c(Inf, 30)) {
    models <- fit_store_models(
      y ~ lag(y),
      drop_last_responses(data),
      h = 3,
      direct = TRUE,
      window = window
    )
    expected <- backtest_from_origin(58, y ~ lag(y), data, direct = TRUE, window = window)
    expect_equal(forecast(models$fit)[4:6, ], expected)
    actual <- forecast(models$updated)
    expect_equal(actual[4, ], expected[1, ])
    expect_equal(which(actual$.status != "ok"), 5:6)
    expect_equal(as.character(actual$.status[5:6]), rep("no_horizon", 2))
    expect_equal(which(is.na(actual$.mean)), 5:6)
  }
})

test_that("a direct streaming model keeps its lags when it is given their future values", {
  data <- simulate_store_days()
  models <- fit_store_models(y ~ lag(y) + lag(price), data[data$t <= 60, ], h = 3, direct = TRUE)
  expect_equal(forecast(models$online, new_data = data[data$t > 60, ]), forecast(models$fit))
})

test_that("a pooled fit trains on every series' rows, and each series has a separate origin", {
  data <- simulate_store_days(c("a", "b", "c", "d"))
  new <- data[data$t == 61, c("store", "day")]
  for (absent in c(FALSE, TRUE)) {
    training <- drop_last_responses(data[data$store != "d", ], 2, absent)
    reference <- lm(
      y ~ last,
      transform(training, last = ave(y, store, FUN = function(y) lag_vector(y, 1)))
    )
    step <- function(last, h) sum(coef(reference) * c(1, last))
    fit <- roll_lm(y ~ lag(y), training, start = 30, by = store, index = day, pool = TRUE)
    actual <- forecast(fit, new_data = new)
    expect_equal(actual$.mean[[2]], Reduce(step, 1:3, data$y[data$store == "b" & data$t == 58]))
    expect_equal(actual$.h, c(1, 3, 1, 1))
    expect_equal(as.character(actual$.status), c("ok", "ok", "ok", "new_series"))
    # With no lags, a new series needs no history.
    actual <- forecast(update(fit, y ~ season()), new_data = new)
    expect_equal(actual$.mean, rep(mean(training$y[training$t %% 7 == 61 %% 7], na.rm = TRUE), 4))
  }
})

test_that("a set of horizons selects the same days in a series with trailing missing responses", {
  data <- simulate_store_days()
  for (absent in c(FALSE, TRUE)) {
    for (model in fit_store_models(y ~ lag(y), drop_last_responses(data, 2, absent))) {
      actual <- forecast(model, h = c(1, 3), new_data = data[data$t > 60, ])
      expect_equal(actual[3:4, ], backtest_from_origin(58, y ~ lag(y), data)[-2, ])
      expect_equal(actual$.h, c(1, 3, 3, 5, 1, 3))
    }
  }
})

test_that("a predictor that is missing in one series does not affect the others", {
  data <- simulate_store_days()
  new <- data[data$t == 61, ]
  for (formula in c(y ~ lag(y) + I(lag(y)^2), y ~ lag(y) + price, y ~ lag(price))) {
    for (model in fit_store_models(formula, drop_last_responses(data, absent = TRUE))) {
      actual <- forecast(
        model,
        new_data = new[c("store", "day", intersect("price", labels(terms(formula))))]
      )
      expect_equal(as.character(actual$.status), c("ok", "missing_predictor", "ok"))
    }
  }
  fit <- fit_store_models(y ~ lag(y), drop_last_responses(data), h = 3)$fit
  actual <- forecast(fit, level = 80, interval = "conformal")
  expect_equal(which(is.na(actual$.lower)), 5:6)
})

test_that("an earlier origin still reads the latest predictors and predictor forecasts", {
  data <- simulate_store_days()
  new <- data[data$t %in% 61:63, c("store", "day", "price")]
  price_forecasts <- transform(new, .origin = min(day) - 1)
  for (model in fit_store_models(y ~ lag(y) + price, drop_last_responses(data))) {
    expect_equal(forecast(model, new_data = price_forecasts), forecast(model, new_data = new))
  }
})

test_that("a vector autoregression forecasts from its last complete row", {
  data <- data.frame(men = c(mdeaths), women = c(fdeaths))
  formula <- cbind(men, women) ~ lag(men) + lag(women)
  expected <- forecast(online_lm(formula, data[1:70, ]), h = 4)[5:8, ]
  data$men[71:72] <- NA
  expect_equal(forecast(online_lm(formula, data), h = 2), expected)
})

test_that("models of consecutive days merge, whichever ends in missing responses", {
  data <- drop_last_responses(simulate_store_days(), 6)
  model <- function(rows) online_lm(y ~ lag(y, 1:2), data[rows, ], by = store, index = day)
  for (cut in c(40, 55, 57)) {
    merged <- merge(model(data$t <= cut), model(data$t > cut))
    expect_equal(forecast(merged, h = 2), forecast(model(TRUE), h = 2))
  }
})

test_that("the tail is dropped after max_trailing_missing missing responses", {
  model <- online_lm(y ~ lag(y), data.frame(y = c(LakeHuron, rep(NA, max_trailing_missing + 1))))
  expect_lt(nrow(model$tail), 5)
  expect_equal(as.character(forecast(model)$.status), "missing_predictor")
})

test_that("a series that the model has not seen gets a status", {
  data <- simulate_store_days(c("a", "b", "c", "d"))
  training <- data[data$t <= 60 & data$store %in% c("b", "d"), ]
  formulas <- c(
    y ~ lag(y) + season() + promo,
    log(y) ~ poly(price, 2) + trend() + fourier(K = 1),
    y ~ lag(moving_mean(y, Inf)) + promo:price
  )
  for (i in seq_along(formulas)) {
    formula <- formulas[[i]]
    for (direct in if (is_long_run()) c(FALSE, TRUE) else i == 2) {
      for (model in fit_store_models(formula, training, h = 2, direct = direct)) {
        for (days in if (is_long_run()) list(61, 61:62) else list(61:(61 + direct))) {
          new <- data[data$t %in% days, ]
          is_new <- !new$store %in% training$store
          actual <- forecast(model, new_data = new)
          expect_equal(actual[!is_new, ], forecast(model, new_data = new[!is_new, ]))
          expect_equal(actual$.status == "new_series", is_new)
          expect_equal(is.na(actual$.mean) & is.na(actual$.origin), is_new)
          expect_equal(actual$.target, new$day)
          expect_equal(forecast(model, new_data = new[names(new) != "day"]), actual)
          expect_equal(forecast(model, new_data = new[is_new, ]), actual[is_new, ])
        }
      }
    }
  }
})

test_that("a fable includes delayed and new series, with either kind of interval", {
  skip_without_fable()
  data <- tsibble::as_tsibble(simulate_store_days(), key = store, index = day)
  fit <- roll_lm(y ~ lag(y), drop_last_responses(data[data$store != "a", ]), start = 20, h = 3)
  for (interval in c("t", "conformal")) {
    actual <- forecast(fit, new_data = data[data$t == 61, ], level = 80, interval = interval)
    expect_s3_class(actual, "fbl_ts")
    expect_equal(as.character(actual$.status), c("new_series", "ok", "ok"))
    expect_equal(is.na(actual$.lower), c(TRUE, FALSE, FALSE))
    expect_no_error(format(actual))
  }
})

test_that("a level that the model has not seen gets a status, however it is coded", {
  data <- simulate_store_days()
  new <- data[data$t == 61, ]
  changed <- transform(new, promo = replace(promo, 2, "coupon"))
  formulas <- c(
    y ~ promo,
    y ~ 0 + promo,
    y ~ ordered(promo),
    y ~ promo * price,
    y ~ lag(y):promo,
    y ~ relevel(factor(promo), "none"),
    y ~ C(factor(promo), contr.sum)
  )
  for (formula in formulas) {
    for (model in fit_store_models(formula, data[data$t <= 60, ])) {
      actual <- forecast(model, new_data = changed)
      expect_equal(actual[-2, ], forecast(model, new_data = new)[-2, ], label = deparse1(formula))
      expect_true(actual$.status[[2]] %in% c("not_estimable", "missing_predictor"))
    }
  }
})

# Each case has the arguments that both the streaming model and the batch are given.
daily_cases <- list(
  iterated = list(),
  direct = list(direct = TRUE),
  forgetting = list(decay = 0.98),
  windowed = list(window = 40),
  pooled = list(pool = TRUE),
  "pooled and direct" = list(pool = TRUE, direct = TRUE, decay = 0.98)
)

default_cases <- c("iterated", "windowed", "pooled and direct")

for (name in if (is_long_run()) names(daily_cases) else default_cases) {
  test_that(paste("daily updates handle a delayed store, a new store and a new promotion:", name), {
    data <- simulate_store_days(c("a", "late", "new", "z"), 92)
    data <- data[data$store != "new" | data$t >= 66, ]
    data$promo[data$store == "a" & data$t %in% c(75, 76, 80, 85)] <- "coupon"
    # Days 70 to 72 of one store come in with day 73.
    data$arrives <- ifelse(data$store == "late" & data$t %in% 70:72, 73, data$t)
    fit_to <- function(f, rows, ...) {
      formula <- y ~ lag(y, 1:2) + price + promo
      exec(
        f,
        formula,
        data[rows, ],
        ...,
        h = 5,
        !!!daily_cases[[name]],
        by = "store",
        index = "day"
      )
    }
    model <- fit_to(online_lm, data$arrives <= 60)
    for (today in 61:(if (is_long_run()) 90 else 85)) {
      model <- update(model, data[data$arrives == today, ])
      # By default, check only the days around the new store, the delay and the new promotion.
      if (!is_long_run() && !today %in% c(65, 66, 72, 75, 85)) {
        next
      }
      # Prices and promotions are planned, so they are known for the days not yet reported.
      planned <- data[data$arrives > today & data$t <= today + 2, names(data) != "y"]
      actual <- forecast(model, new_data = planned)
      expect_equal(actual[c("store", ".target")], planned[c("store", "day")], ignore_attr = TRUE)
      batch <- suppressMessages(fit_to(roll_lm, data$arrives <= today, start = 1, min_obs = 1))
      expect_equal(actual, forecast(batch, new_data = planned), label = paste("day", today))

      is_new_level <- planned$promo == "coupon" & today < 75
      expect_true(all(actual$.status[is_new_level] == "not_estimable"))
      estimable <- actual[(actual$store != "new" | today >= 85) & !is_new_level, ]
      expect_true(all(estimable$.status == "ok" & is.finite(estimable$.mean + estimable$.lower)))
      if (!isTRUE(daily_cases[[name]]$pool)) {
        expect_equal(actual$.status == "new_series", actual$store == "new" & today < 66)
      }
    }
  })
}
