# Models of the kinds that the vignettes show, against lm() at a few origins.

test_that("Stock and Watson's inflation model equals lm() and NeweyWest(), a year ahead", {
  skip_if_not_installed("AER")
  skip_if_not_installed("sandwich")
  utils::data("USMacroSW", package = "AER", envir = environment())
  macro <- cbind(inflation = 400 * diff(log(USMacroSW[, "cpi"])), unemp = USMacroSW[, "unemp"])
  fit <- roll_lm(
    cumulative(difference(inflation)) ~ lag(difference(inflation), 1:4) + lag(unemp, 1:4),
    macro,
    start = c(1979, 4),
    h = I(4),
    direct = TRUE
  )
  compute_change <- function(k) c(macro[, "inflation"]) - lag_vector(macro[, "inflation"], k)
  build_lags <- function(x) sapply(4:7, lag_vector, x = c(x))
  reference_data <- data.frame(
    y = compute_change(4),
    d = build_lags(compute_change(1)),
    u = build_lags(macro[, "unemp"])
  )
  table <- augment(fit, level = 95)
  errors <- matrix(tidy(fit)$std.error, 9)
  for (i in c(1, 40, nrow(table))) {
    model <- lm(y ~ ., reference_data[seq_len(91 + i), ])
    expected <- c(
      reference_data$y[[95 + i]],
      predict(model, reference_data[95 + i, ], interval = "prediction")
    )
    expect_equal(unname(unlist(table[i, c(".actual", ".mean", ".lower", ".upper")])), expected)
    expect_equal(errors[, i], unname(sqrt(diag(sandwich::NeweyWest(model, 6, prewhite = FALSE)))))
  }
})

test_that("a HAR model equals lm(), iterated and direct", {
  v <- c(abs(100 * diff(log(EuStockMarkets[, "DAX"]))))
  har <- cumulative(v, mean = TRUE) ~ lag(v) + lag(moving_mean(v, 5)) + lag(moving_mean(v, 22))
  fit <- roll_lm(har, data.frame(v), window = 1000, h = c(1, 5, 22))
  direct <- update(fit, direct = TRUE)
  compute_har_terms <- function(v) sapply(c(1, 5, 22), reference_terms$moving_mean, x = v)
  for (origin in if (is_long_run()) c(1000, 1400, 1837, 1859) else c(1000, 1859)) {
    coefficients <- function(h) {
      x <- apply(compute_har_terms(v), 2, lag_vector, h)
      coef(lm(reference_terms$moving_mean(v, h) ~ x, subset = origin - 0:999))
    }
    forecast_next <- function(v, beta) sum(c(1, compute_har_terms(utils::tail(v, 22))[22, ]) * beta)
    path <- v[1:origin]
    beta <- coefficients(1)
    for (h in 1:22) {
      path <- c(path, forecast_next(path, beta))
    }
    horizons <- c(1, 5, 22)
    get_origin_forecasts <- function(fit) {
      if (origin == length(v)) forecast(fit) else subset(augment(fit), .origin == origin)
    }
    compute_target_means <- function(v) sapply(horizons, function(h) mean(v[origin + 1:h]))
    expect_equal(get_origin_forecasts(fit)$.mean, compute_target_means(path))
    expected <- sapply(horizons, function(h) forecast_next(v[1:origin], coefficients(h)))
    expect_equal(get_origin_forecasts(direct)$.mean, expected)
    if (origin < length(v)) {
      expect_equal(get_origin_forecasts(direct)$.actual, compute_target_means(v))
      expect_equal(
        residuals(direct, h = 22)[[origin + 22]],
        (compute_target_means(v) - expected)[[3]]
      )
    }
  }
  table <- augment(direct, level = 90, interval = "conformal")
  expect_equal(accuracy(direct)$MAE, as.vector(tapply(abs(table$.error), table$.h, mean)))
  # Each conformal limit is the error of a month that had ended by its origin.
  month <- table[table$.h == 22 & !is.na(table$.upper), ]
  errors <- residuals(direct, h = 22)
  is_known <- function(margin, origin) any(abs(errors[1:origin] - margin) < 1e-12, na.rm = TRUE)
  expect_true(all(mapply(is_known, month$.upper - month$.mean, month$.origin)))
  expect_gt(nrow(month), 750)
  # One step ahead they differ only by rounding.
  expect_identical(is.na(roll_compare(direct, fit)$dm_p_value), c(TRUE, FALSE, FALSE))
})

test_that("a week of demand from 09:30 each day equals lm() on forecasts of temperature", {
  skip_if_not_installed("tsibble")
  skip_if_not_installed("tsibbledata")
  elec <- tsibbledata::vic_elec
  start <- as.POSIXct("2014-09-20 09:30", tz = "Australia/Melbourne")
  fit_backtest <- function(formula, ...) {
    roll_lm(formula, elec, start, window = 2688, h = "1 week", step = "1 day", ...)
  }
  weather <- fit_backtest(Temperature ~ lag(Temperature, 336))
  table <- augment(
    level = 95,
    fit_backtest(
      Demand ~ pmax(Temperature - 20, 0) + Temperature + lag(Demand, 336),
      new_data = weather
    )
  )
  expect_setequal(format(table$.origin, "%H:%M"), "09:30")
  reference_data <- with(elec, data.frame(Demand, Temperature, d = lag_vector(Demand, 336)))
  reference_data$earlier <- lag_vector(reference_data$Temperature, 336)
  # The clocks change within the second one's week.
  for (origin in match(unique(table$.origin)[c(1, 12, 60)], elec$Time)) {
    training_rows <- reference_data[origin - 0:2687, ]
    end <- seq(elec$Time[[origin]], by = "7 DSTdays", length.out = 2)[[2]]
    week <- reference_data[seq(origin + 1, match(end, elec$Time)), ]
    week$Temperature <- predict(lm(Temperature ~ earlier, training_rows), week)
    model <- lm(Demand ~ pmax(Temperature - 20, 0) + Temperature + d, training_rows)
    actual <- table[table$.origin == elec$Time[[origin]], c(".mean", ".lower", ".upper")]
    expect_equal(
      as.matrix(actual),
      predict(model, week, interval = "prediction"),
      ignore_attr = TRUE
    )
  }
})
