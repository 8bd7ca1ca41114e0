# Pairs of a formula term and a function that computes its columns at horizon `h`.
direct_term_cases <- list(
  list(quote(lag(y, 1:2)), function(d, h) cbind(lag_vector(d$y, h), lag_vector(d$y, h + 1))),
  list(quote(lag(x1, c(1, 4))), function(d, h) cbind(lag_vector(d$x1, h), lag_vector(d$x1, h + 3))),
  list(quote(I(lag(sqrt(y))^3)), function(d, h) lag_vector(sqrt(d$y), h)^3),
  list(quote(lag(abs(x1), 2):x2), function(d, h) lag_vector(abs(d$x1), h + 1) * d$x2),
  list(quote(lag(known(z))), function(d, h) lag_vector(d$z, 1)),
  list(quote(trend()), function(d, h) seq_len(nrow(d)))
)

test_that("each direct horizon equals lm() on explicitly lagged columns", {
  skip_if_not_installed("tsibble")
  for (seed in seq_len(if (is_long_run()) 25 else 6)) {
    set.seed(seed)
    filled <- transform(simulate_panel(45), z = rnorm(90), w = rexp(90))
    gaps <- draw_one(NULL, c(20, 60, 61))
    filled[gaps, c("y", "x1", "x2", "z", "w")] <- NA
    data <- tsibble::as_tsibble(filled[!1:90 %in% gaps, ], key = g, index = t)
    terms <- direct_term_cases[draw_one(1, sort(sample(6, 3)), sort(sample(6, 2)))]
    response <- draw_one(quote(y), quote(I(log(y))))
    options <- list(window = draw_one(Inf, 25), decay = draw_one(1, 0.95), step = draw_one(1, 1, 3))
    weighted <- draw_one(TRUE, FALSE, FALSE)
    horizons <- draw_one(1:4, c(2, 5), I(3))
    formula <- new_formula(response, join_sum(lapply(terms, `[[`, 1)))
    fit <- inject(roll_lm(
      formula,
      data,
      28,
      h = horizons,
      direct = TRUE,
      weights = !!(if (weighted) quote(w)),
      !!!options
    ))
    table <- augment(fit, level = 90)
    coefficients <- tidy(fit, vcov = "classical")
    expect_setequal(table$.h, horizons)
    for (key in c("a", "b")) {
      for (h in horizons) {
        series_rows <- filled[filled$g == key, ]
        reference_data <- data.frame(
          y = eval(response, series_rows),
          lapply(terms, function(term) term[[2]](series_rows, h))
        )
        expected <- inject(compute_refits(
          y ~ .,
          reference_data,
          28,
          h = h,
          weights = if (weighted) series_rows$w,
          !!!options
        ))
        rows <- expected$table$.h == h & !is.na(series_rows$y[expected$table$.target])
        expect_each_equal(
          table[table$g == key & table$.h == h, ],
          lapply(expected$table, `[`, rows)
        )
        estimates <- coefficients[coefficients$g == key & coefficients$.h == h, ]
        expect_equal(sort(estimates$std.error), sort(unname(expected$tidy$std.error)))
      }
    }
  }
})

test_that("horizons that share a factorisation equal those fitted separately", {
  set.seed(1)
  data <- simulate_panel(60, 3)[-(61:100), ]
  formulas <- c(
    y ~ lag(y, 1:3),
    log(y) ~ lag(log(y)) + lag(x1, 1:2),
    y ~ offset(lag(y)) + lag(x2):lag(x1),
    cumulative(y) ~ lag(y),
    cumulative(y, mean = TRUE) ~ lag(moving_mean(y, 3)),
    difference(y) ~ lag(difference(y), 1:2),
    y ~ lag(y, c(1, 4)) + lag(x1, 2)
  )
  settings <- list(list(), list(window = 12, decay = 0.9, ridge = 1), list(embargo = 2))
  for (i in seq_along(formulas)) {
    formula <- formulas[[i]]
    for (options in if (is_long_run()) settings else settings[i %% 3 + 1]) {
      fit <- function(h) {
        inject(roll_lm(formula, data, 18, h = h, direct = TRUE, by = g, !!!options))
      }
      shared <- fit(5)
      expect_named(shared$results, "staggered")
      separate <- lapply(1:5, function(h) fit(I(h)))
      table <- sort_forecast_table(vctrs::vec_rbind(!!!lapply(separate, augment)))
      expect_equal(augment(shared), table)
      expect_equal(fitted(shared, h = 4), fitted(separate[[4]]))
    }
  }
})

test_that("lags shift by h - 1, and seasonal lags stay at the target's position", {
  data <- data.frame(y = c(co2))
  direct <- roll_lm(
    y ~ lag(y, c(1:3, 20)) + seasonal_lag(y, 48),
    data,
    100,
    h = c(1, 5),
    direct = TRUE
  )
  explicit <- roll_lm(y ~ lag(y, c(5:7, 24, 48)), data, 100, h = 5)
  expect_equal(fitted(direct, h = 5), fitted(explicit, h = 5))
  expect_equal(unname(coef(direct, h = 5)), unname(coef(explicit)))
  expect_identical(colnames(coef(direct, h = 5))[[2]], "lag(y, 1)")
  expect_equal(sigma(direct, h = 5), sigma(explicit))
  expect_equal(glance(direct)$sigma[glance(direct)$.h == 5], glance(explicit)$sigma)
  expect_equal(forecast(direct)[2, ], forecast(explicit)[5, ])
  expect_equal(
    forecast(roll_lm(formula(direct), data, 100), h = I(5), direct = TRUE),
    forecast(explicit)[5, ]
  )
})

test_that("an observed predictor is never read past the origin", {
  for (advice in c("direct = TRUE", "known\\(speed\\)", "new_data", "cbind")) {
    expect_error_kind(roll_lm(dist ~ lag(speed), cars, h = 3), "look_ahead", advice)
  }
  expect_error_kind(roll_tune(dist ~ lag(speed, 2), cars, h = c(1, 3)), "look_ahead")
  expect_error_kind(roll_lm(online_lm(dist ~ lag(speed), cars), cars, h = 2), "look_ahead")
  expect_error_kind(roll_lm(dist ~ lag(known(dist)), cars), "look_ahead", "not the response")
  ex_post <- roll_lm(dist ~ shifted, transform(cars, shifted = lag_vector(speed, 1)), 10, h = 3)
  expect_same_fit(roll_lm(dist ~ lag(known(speed)), cars, 10, h = 3), ex_post)

  terms <- exprs(
    lag(x1),
    lag(x1, 2):lag(y),
    log(lag(y, 1:2)),
    lag(cummax(x2)),
    poly(lag(x2), 2),
    lag(f),
    offset(lag(x1)),
    lag(moving_mean(x1, 3)),
    difference(lag(x2)),
    season(3)
  )
  for (seed in seq_len(if (is_long_run()) 25 else 6)) {
    set.seed(seed)
    formula <- new_formula(draw_one(quote(y), quote(log(y))), join_sum(sample(terms, 3)))
    options <- list(window = draw_one(Inf, 25), decay = draw_one(1, 0.9), h = draw_one(4, c(2, 6)))
    weights <- draw_one(NULL, quote(1 / lag(y)), quote(abs(lag(x1, 2))))
    data <- simulate_panel(45)
    changed <- simulate_panel(45)
    changed[data$t <= 35, ] <- data[data$t <= 35, ]
    forecasts <- lapply(list(data, changed), function(data) {
      fit <- inject(roll_lm(
        formula,
        data,
        32,
        by = g,
        direct = TRUE,
        weights = !!weights,
        !!!options
      ))
      table <- augment(fit, level = 90)
      as.list(table[table$.origin <= 35, c(".mean", ".sd", ".lower", ".upper")])
    })
    expect_false(anyNA(forecasts[[1]]$.mean))
    expect_each_equal(forecasts[[2]], forecasts[[1]], 1e-12, deparse1(formula))
  }
})

test_that("a direct model streams, merges and resumes with the results of a batch fit", {
  set.seed(2)
  data <- simulate_stream_data(120, keys = 2)
  for (formula in c(y ~ lag(y, 1:2) + f + trend(), cumulative(v) ~ lag(x) + z)) {
    for (options in list(list(decay = 0.97), list(window = 30))) {
      options <- c(options, list(h = c(1, 4), direct = TRUE, by = quote(g), index = quote(t)))
      fit_model <- function(rows) inject(online_lm(formula, rows, !!!options))
      fit_backtest <- function(rows) {
        suppressMessages(inject(roll_lm(formula, rows, 20, !!!options)))
      }
      chunks <- split_after_rows(data, c(50, 51, 90))
      future <- data.frame(g = rep(c("a", "b"), each = 4), f = "u", z = 1)
      expected <- forecast(fit_backtest(data), h = c(1, 4), new_data = future)
      expect_equal(forecast(Reduce(update, chunks[-1], fit_model(chunks[[1]])), future), expected)
      expect_equal(forecast(Reduce(merge, lapply(chunks, fit_model)), future), expected)
      expect_equal(
        backtest_in_chunks(fit_backtest(chunks[[1]]), chunks[-1]),
        augment(fit_backtest(data), level = 90)
      )
    }
  }
  expect_identical(unique(tidy(fit_model(data))$.h), c(1L, 4L))
  expect_error_kind(
    forecast(fit_model(data), h = 2, new_data = future),
    "argument",
    "direct horizons"
  )
  expect_error_kind(predict(fit_model(data), future), "argument", "forecast")
})

test_that("tunings and RLS() take direct horizons", {
  skip_without_fable()
  data <- monthly_series()
  direct <- roll_lm(y ~ lag(y) + lag(x), data, 40, h = 3, direct = TRUE, decay = 0.9)
  tuned <- roll_tune(y ~ lag(y) + lag(x), data, 40, h = 3, direct = TRUE, decay = 0.9)
  expect_equal(accuracy(tuned), accuracy(direct))
  fit <- fit_fable(data, RLS(y ~ lag(y) + lag(x), decay = 0.9, h = 3, direct = TRUE))
  expect_equal(forecast(fit, h = 3)$.mean, forecast(direct)$.mean)
})

test_that("direct 95% intervals cover 93% to 97% of an autoregression", {
  set.seed(1)
  data <- data.frame(y = c(stats::arima.sim(list(ar = c(0.6, 0.25)), 50000)))
  for (formula in c(y ~ lag(y, 1:2), cumulative(y) ~ lag(y, 1:2))) {
    fit <- roll_lm(formula, data, start = 200, h = c(1, 2, 4, 8, 12, 24), direct = TRUE)
    expect_lt(max(abs(accuracy(fit)$coverage - 0.95)), 0.02)
  }
})

test_that("on noise with overlapping targets, 5% tests reject at most 8% of the time", {
  set.seed(1)
  data <- data.frame(g = rep(1:600, each = 500), y = rnorm(3e5), x = rnorm(3e5), z = rnorm(3e5))
  fit <- function(rhs) {
    formula <- new_formula(quote(cumulative(y)), rhs)
    roll_lm(formula, data, window = 120, h = I(12), direct = TRUE, by = g)
  }
  expect_lte(mean(roll_compare(fit(quote(lag(x))), fit(quote(lag(z))))$dm_p_value < 0.05), 0.08)
  expect_lte(mean(roll_compare(fit(quote(lag(x))), fit(1))$cw_p_value < 0.05), 0.08)
})

test_that("a direct backtest with no forecast reports the cause", {
  data <- data.frame(y = c(Nile), x = replace(sin(1:100), 50:100, NA))
  for (formula in c(y ~ lag(x), y ~ lag(y) + x)) {
    for (h in list(4, I(3))) {
      expect_message(
        roll_lm(formula, data, 60, h = h, direct = TRUE),
        "x.*missing at every target",
        class = "rollfit_message_no_forecasts"
      )
    }
  }
  expect_no_message(roll_lm(y ~ lag(x), data, 49, h = 4, direct = TRUE))
})
