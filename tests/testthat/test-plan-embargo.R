test_that("an embargo equals refits without the last time points", {
  for_seeds(25, function(seed) {
    row_count <- draw_one(60, 60, 700)
    data <- simulate_regression(row_count, missing = 0.03)
    options <- list(h = draw_one(1, 3), step = draw_one(1, 1, 3), ridge = draw_one(0, 0, 2))
    window <- draw_one(Inf, 25, if (row_count > 100) 200 else 30)
    decay <- draw_one(1, 0.95)
    embargo <- draw_one(1, 4, 11)
    get_decay_weights <- function(origin) {
      age <- origin - seq_len(row_count)
      ifelse(age >= embargo & age < window, decay^age, 0)
    }
    fit <- inject(roll_lm(
      y ~ .,
      data,
      30,
      window = window,
      decay = decay,
      embargo = embargo,
      !!!options
    ))
    expected <- inject(compute_refits(y ~ ., data, 30, fade = get_decay_weights, !!!options))
    parts <- c("table", "coef", "tidy", "glance")
    expect_each_equal(collect_outputs(fit)[parts], expected[parts], info = paste("Seed", seed))
  })
})

test_that("an embargo counts time points in ties, duration windows and shared fits", {
  set.seed(1)
  data <- transform(simulate_panel(50), day = as.Date("2020-01-01") + t, y = y + t / 9)
  for (mode in c("ties", "pool", "split")) {
    for (window in list(Inf, 30, "30 days")) {
      fit <- inject(roll_lm(
        y ~ x1,
        data,
        45,
        window = window,
        decay = 0.9,
        embargo = 5,
        index = day,
        !!!switch(mode, pool = list(by = "g", pool = TRUE), split = list(by = "g", split = "f"))
      ))
      table <- augment(fit)
      target <- data[data$g == "b" & data$t == 50, ]
      rows <- data$t <= 44 & data$t > if (identical(window, Inf)) 0 else 19
      rows <- rows & (mode != "split" | data$g == "b" & data$f == target$f)
      model <- lm(y ~ x1, data[rows, ], weights = 0.9^(49 - t))
      expect_equal(table$.mean[[nrow(table)]], unname(predict(model, target)), info = mode)
    }
  }
})

test_that("an embargo applies to direct and iterated forecasts, and to robust errors", {
  skip_if_not_installed("sandwich")
  set.seed(2)
  data <- simulate_regression(80)
  fit <- roll_lm(y ~ lag(y), data, 60, h = 3, embargo = 4)
  model <- lm(y ~ lag_vector(y, 1), data[1:76, ])
  step_ahead <- function(y, ...) sum(coef(model) * c(1, y))
  expect_equal(forecast(fit)$.mean, Reduce(step_ahead, 1:3, data$y[[80]], accumulate = TRUE)[-1])
  expected <- sqrt(diag(sandwich::vcovHC(model, "HC3")))
  expect_equal(utils::tail(tidy(fit, vcov = "HC3")$std.error, 2), unname(expected))
  beta <- coef(lm(y ~ lag_vector(y, 3), data[1:76, ]))
  expect_equal(forecast(update(fit, direct = TRUE))$.mean[[3]], sum(beta * c(1, data$y[[80]])))
})

test_that("the default start waits for the embargo", {
  table <- augment(roll_lm(dist ~ speed, cars[-1, ], embargo = 3))
  expect_identical(table$.origin[[1]], 5L)
  expect_false(anyNA(table$.mean))
})

test_that("a model with an embargo streams, merges and resumes with the results of a batch fit", {
  set.seed(3)
  data <- simulate_panel(60)
  data <- data[order(data$t), ]
  future <- data[data$t > 57, names(data) != "y"]
  variants <- list(
    list(),
    list(decay = 0.9, ridge = 1),
    list(window = 25),
    list(direct = TRUE),
    list(pool = TRUE, half_life = 9),
    list(split = "f", direct = TRUE)
  )
  for (formula in c(if (is_long_run()) y ~ x1, y ~ lag(y) + x1)) {
    for (options in variants) {
      history <- data[data$t <= 57, ]
      # A direct stream has no regression for the longer horizons that missing responses would need.
      history$y[history$g == "a" & history$t > 54 & is.null(options$direct)] <- NA
      options <- c(options, list(h = 3, embargo = 4, by = "g", index = "t"))
      fit_model <- function(rows) inject(online_lm(formula, rows, !!!options))
      fit_backtest <- function(rows) inject(roll_lm(formula, rows, 25, !!!options))
      expected <- forecast(fit_backtest(history), new_data = future)
      chunks <- split_after_rows(history, c(4, 60, seq(90, 112, by = 2)))
      expect_equal(forecast(Reduce(update, chunks[-1], fit_model(chunks[[1]])), future), expected)
      chunks <- split_after_rows(history, c(60, 62, 90))
      expect_equal(
        backtest_in_chunks(fit_backtest(chunks[[1]]), chunks[-1]),
        augment(fit_backtest(history), level = 90)
      )
      if (is.null(options$split)) {
        expect_equal(forecast(Reduce(merge, lapply(chunks, fit_model)), future), expected)
      }
    }
  }
  model <- update(online_lm(dist ~ speed, cars[1:49, ], embargo = 5), cars[50, ])
  expected <- lm(dist ~ speed, cars[1:45, ])
  expect_equal(coef(model), coef(expected))
  expect_equal(predict(model, cars[1:3, ]), predict(expected, cars[1:3, ]))
})

test_that("embargoed responses affect no interval, tuning or combination", {
  data <- simulate_drifting_series()
  changed <- transform(data, y = y + 50 * (seq_along(y) > 96))
  get_results <- function(data) {
    tuned <- roll_tune(y ~ x, data, 30, decay = c(0.7, 0.9, 1), embargo = 4)
    fit <- roll_lm(y ~ x, data, 30, embargo = 4)
    combined <- roll_combine(list(a = fit, b = tuned), method = "inverse_mse")
    lapply(list(fit = fit, tuned = tuned, combined = combined), function(x) {
      table <- augment(x, level = 80, interval = "conformal")
      as.list(table[table$.origin <= 100, c(".mean", ".lower", ".upper")])
    })
  }
  expect_each_equal(get_results(changed), get_results(data))
})

test_that("RLS() takes an embargo", {
  skip_without_fable()
  data <- monthly_series()
  fit <- fit_fable(data, RLS(y ~ lag(y), embargo = 6))
  expect_equal(tidy(fit)$estimate, unname(coef(lm(y ~ lag_vector(y, 1), data[1:66, ]))))
  expected <- forecast(roll_lm(y ~ lag(y), data, 60, h = 3, embargo = 6))
  expect_equal(forecast(fit, h = 3)$.mean, expected$.mean)
})

test_that("an embargo that leaves too few rows is rejected", {
  for (embargo in list(-1, 1.5, NA, "1 day", 1:2)) {
    expect_error_kind(roll_lm(dist ~ speed, cars, embargo = embargo), "argument", "embargo")
  }
  for (embargo in 9:10) {
    expect_error_kind(
      roll_lm(dist ~ speed, cars, window = 10, embargo = embargo),
      "argument",
      "embargo"
    )
  }
})
