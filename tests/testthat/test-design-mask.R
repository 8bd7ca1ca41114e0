evaluate_term <- function(term, data, ...) {
  fit <- roll_lm(new_formula(quote(y), term), data, start = 1, min_obs = 1, ...)
  as.vector(materialize_lag_view(fit$plan$design$x[[2]]))
}

test_that("each term equals its reference implementation, within each series", {
  withr::local_seed(1)
  data <- cbind(simulate_ar_series(70), key = rep(1:3, c(30, 4, 36)))
  data$x[c(12, 35)] <- NA
  terms <- expression(
    moving_mean(x, 1),
    moving_mean(x, 5),
    moving_sum(k = 7, x > 0),
    moving_mean(x, Inf),
    moving_sum(lag(x), Inf),
    difference(x),
    difference(x, differences = 2, lag = 3),
    moving_mean(abs(difference(x, 2)), Inf),
    difference(moving_sum(lag(x, 2), 3))
  )
  for (term in terms) {
    expected <- unlist(
      lapply(split(data, data$key), evaluate_reference_term, expr = term),
      use.names = FALSE
    )
    expect_equal(evaluate_term(term, data, by = key), expected, tolerance = 1e-14)
  }
})

test_that("an outlier affects only its windows, and later rows affect no earlier value", {
  withr::local_seed(1)
  data <- simulate_ar_series(100)
  term <- quote(moving_mean(x, 7))
  clean <- evaluate_term(term, data)
  data$x[20] <- 1e40
  expect_identical(evaluate_term(term, data)[-(20:26)], clean[-(20:26)])
  expect_identical(evaluate_term(term, data[1:17, ]), clean[1:17])
})

test_that("difference() is tsibble's", {
  skip_if_not_installed("tsibble")
  data <- data.frame(y = cars$dist, x = cars$speed)
  terms <- expression(
    tsibble::difference(x, 2, 2),
    difference(x, default = 0),
    difference(x, order_by = seq_along(x))
  )
  for (term in terms) {
    expect_equal(evaluate_term(term, data), eval(term, c(data, difference = tsibble::difference)))
  }
  data$when <- as.POSIXct("2020-01-01", tz = "UTC") + 3600 * cumsum(data$x)
  fit <- roll_lm(y ~ difference(when), data, start = 10)
  expect_same_fit(fit, roll_lm(y ~ I(x + 0 * lag(x)), data, start = 10))
})

streaming_formula <- difference(y) ~ lag(moving_mean(y, 6)) +
  moving_mean(difference(x, 2), Inf) +
  lag(moving_sum(moving_mean(y, Inf), 2))

test_that("terms stream, with any chunk boundaries", {
  withr::local_seed(1)
  data <- cbind(rbind(simulate_ar_series(90), simulate_ar_series(90)), key = rep(1:2, each = 90))
  data$x[c(5, 50, 140)] <- NA
  # The second series starts late.
  data$t <- data$t + 45 * (data$key - 1)
  for (window in c(Inf, 25)) {
    start <- function(rows) {
      online_lm(
        streaming_formula,
        rows,
        window = window,
        by = key,
        index = t,
        weights = 1 / lag(moving_mean(abs(difference(y)), Inf))
      )
    }
    batch <- start(data)
    chunks <- split(data, findInterval(data$t, c(3, sort(sample(4:134, 12)))))
    model <- Reduce(update, chunks[-1], start(chunks[[1]]))
    expect_equal(coef(model), coef(batch), tolerance = 1e-8)
    expect_identical(model$series$totals, batch$series$totals)
    expect_lt(nrow(model$tail), 70)
  }
})

test_that("a backtest and its forecasts resume", {
  withr::local_seed(1)
  data <- simulate_ar_series(90)
  formulas <- c(
    streaming_formula,
    update(streaming_formula, cumulative(difference(y)) ~ .),
    cumulative(y, TRUE) ~ 1
  )
  for (formula in formulas) {
    batch <- roll_lm(formula, data[1:86, ], start = 30, h = 4)
    resumed <- roll_lm(as_online(roll_lm(formula, data[1:60, ], start = 30, h = 4)), data[61:86, ])
    table <- augment(batch)
    columns <- c(".origin", ".actual", ".mean", ".sd")
    expect_each_equal(augment(resumed), as.list(table[table$.target > 60, columns]))
    table <- augment(roll_lm(formula, data, start = 86, h = 4))[1:4, c(".mean", ".sd")]
    for (object in list(batch, resumed, online_lm(formula, data[1:86, ]))) {
      expect_each_equal(forecast(object, new_data = data[87:90, ]), as.list(table))
    }
  }
})

test_that("merge() is exact, or rejects by name", {
  withr::local_seed(1)
  data <- simulate_ar_series(120)
  fit_merged <- function(formula, ...) {
    parts <- lapply(list(1:50, 51:100), function(rows) online_lm(formula, data[rows, ], ...))
    update(merge(parts[[1]], parts[[2]]), data[101:120, ])
  }
  finite <- difference(y) ~ lag(moving_mean(y, 6)) + difference(x, 2)
  expect_equal(coef(fit_merged(finite)), coef(online_lm(finite, data)))
  running <- y ~ moving_mean(difference(x, 2), Inf) + lag(moving_sum(y, Inf))
  expect_equal(coef(fit_merged(running, window = 30)), coef(online_lm(running, data, window = 30)))
  expect_error_kind(fit_merged(running), "merge", "k = Inf")
  expect_error_kind(fit_merged(y ~ moving_sum(moving_mean(x, Inf), Inf), window = 30), "merge")
})

test_that("bad terms are rejected by name", {
  terms <- expression(
    moving_mean(speed),
    moving_mean(speed, 0),
    moving_sum(speed, 1.5),
    moving_sum(speed, 1:2),
    moving_mean(speed, NA),
    moving_mean(k = 2),
    difference(speed, Inf),
    difference(speed, 1, 11),
    moving_mean(speed, 2, 3),
    moving_mean(speed, speed)
  )
  for (term in terms) {
    expect_error_kind(roll_lm(new_formula(quote(dist), term), cars), "formula", get_call_name(term))
  }
  expect_error_kind(roll_lm(dist ~ moving_mean(dist, 3), cars), "look_ahead")
  expect_error_kind(
    roll_lm(dist ~ moving_mean(speed, 2), cars, index = speed),
    "index",
    "moving_mean"
  )
  expect_error_kind(roll_lm(Sepal.Width ~ moving_sum(Species, 2), iris), "text")
  expect_error_kind(online_lm(dist ~ moving_sum(scale(speed), Inf), cars), "look_back")
})

test_that("a constant may have a term's name", {
  difference <- 2
  fit <- roll_lm(dist ~ I(speed^difference), cars)
  expect_same_fit(fit, roll_lm(dist ~ I(speed^2), cars))
})
