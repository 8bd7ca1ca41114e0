measures <- c("n", "ME", "RMSE", "MAE", "MAPE", "MASE", "RMSSE", "ACF1", "CRPS", "coverage")

test_that("each candidate scores as the same roll_lm() does", {
  data <- simulate_drifting_series()
  formulas <- list(linear = y ~ x, logged = log(y) ~ x + lag(log(y)))
  tuned <- roll_tune(
    formulas,
    data,
    40,
    h = 2,
    step = 3,
    window = c(20, Inf),
    decay = c(0.9, 1),
    ridge = c(0, 2),
    weights = abs(z)
  )
  table <- tidy(tuned)
  expect_equal(names(table)[1:5], c("formula", "window", "decay", "ridge", "n"))
  expect_equal(nrow(unique(table[1:4])), 16)
  expect_false(is.unsorted(table$RMSE))
  for (i in 1:16) {
    fit <- roll_lm(
      formulas[[table$formula[i]]],
      data,
      40,
      h = 2,
      step = 3,
      window = table$window[i],
      decay = table$decay[i],
      ridge = table$ridge[i],
      weights = abs(z)
    )
    expect_equal(table[i, measures], accuracy(fit, by_horizon = FALSE)[measures])
  }
})

test_that("every metric ranks by its column, pooled over series and responses", {
  for (metric in names(tuning_metrics)) {
    tuned <- roll_tune(
      cbind(log(y), z) ~ x,
      simulate_drifting_panel(),
      30,
      window = c(8, 16, Inf),
      by = id,
      metric = metric
    )
    expect_equal(tidy(tuned)[[metric]], sort(tuned$scores))
  }
})

test_that("series are pooled, or ranked separately", {
  data <- simulate_drifting_panel()
  tuned <- roll_tune(y ~ x, data, 30, window = c(10, Inf), h = 2, by = id)
  fit <- roll_lm(y ~ x, data, 30, window = 10, h = 2, by = id)
  expect_equal(subset(tidy(tuned), window == 10)$RMSE, sqrt(mean(augment(fit)$.error^2)))
  by_series <- tidy(tuned, by_series = TRUE, by_horizon = TRUE)
  expect_equal(subset(by_series, window == 10, -window), accuracy(fit))
  expect_true(all(by_series$RMSE[c(TRUE, FALSE)] <= by_series$RMSE[c(FALSE, TRUE)]))
})

test_that("all are scored on the same targets, however they are batched", {
  data <- simulate_drifting_series()
  data$z[c(50, 70)] <- NA
  tune <- function() roll_tune(list(y ~ x, y ~ 1, y ~ z), data, start = 30)
  tuned <- tune()
  errors <- residuals(roll_lm(y ~ x, data, start = 30))[-c(1:30, 50, 70)]
  expect_equal(tuned$scores[[1]], sqrt(mean(errors^2)))
  expect_equal(tidy(tuned)$n, rep(118, 3))
  expected <- list(tuned$scores, tidy(tuned), fitted(tuned))

  skip_if_not_installed("testthat", "3.1.7")
  local_mocked_bindings(max_batch_forecasts = 1, .package = "rollfit")
  tuned <- tune()
  expect_equal(list(tuned$scores, tidy(tuned), fitted(tuned)), expected)
})

test_that("by default the longest window is full at the first origin", {
  data <- simulate_drifting_series()
  get_first_origin <- function(...) augment(roll_tune(..., data = data, index = day))$.origin[[1]]
  expect_equal(get_first_origin(y ~ x, window = c(10, 40, Inf)), data$day[[40]])
  expect_equal(get_first_origin(y ~ x, window = list(10, "4 weeks")), data$day[[28]])
  expect_equal(get_first_origin(list(y ~ x, y ~ lag(x, 1:3))), data$day[[15]])
})

test_that("durations come as text, difftimes or lists", {
  data <- simulate_drifting_series()
  scores <- function(...) roll_tune(y ~ x, data, 40, index = day, ...)$scores
  expected <- scores(window = c(14, 28, Inf))
  expect_equal(scores(window = c("2 weeks", "28 days", Inf)), expected)
  expect_equal(scores(window = list(14, "4 weeks", Inf)), expected)
  expect_equal(scores(window = as.difftime(c(2, 4), units = "weeks")), expected[1:2])
  expect_equal(scores(half_life = c("1 week", "1 day")), scores(decay = 0.5^(1 / c(7, 1))))
  skip_if_not_installed("lubridate")
  expect_equal(scores(window = lubridate::weeks(c(2, 4))), expected[1:2])
})

test_that("bases are fixed as in a separate fit with each window", {
  data <- simulate_drifting_series()
  formula <- y ~ splines::ns(x, 3)
  rmse <- function(window) accuracy(roll_lm(formula, data, 60, window = window))$RMSE
  expect_equal(roll_tune(formula, data, 60, window = c(30, Inf))$scores, c(rmse(30), rmse(Inf)))
})

test_that("data can be piped or implied, and a short series is skipped once", {
  data <- simulate_drifting_panel()
  piped <- roll_tune(data, list(y ~ x, y ~ z), 30)
  expect_equal(tidy(piped), tidy(roll_tune(list(y ~ x, y ~ z), data, 30)))
  expect_equal(update(piped, data = data[1:90, ], window = 8:9)$n, 60)
  expect_output(print(roll_tune(Nile ~ 1, start = 20, decay = c(0.8, 1))), "Nile ~ 1.*decay 0.8")
  expect_message(
    tuned <- roll_tune(y ~ x, data, window = c(20, 100), by = id),
    "id = a",
    class = "rollfit_message_skipped"
  )
  expect_equal(tidy(tuned)$n, c(20, 20))
})

test_that("errors name the invalid argument", {
  data <- simulate_drifting_series()
  expect_rollfit_error(roll_tune(y ~ x, data, window = 1:1001), "1001 candidates")
  expect_rollfit_error(roll_tune(y ~ x, data, window = 1:1e9, ridge = 1:1e9), "limit is 1000")
  expect_rollfit_error(roll_tune(y ~ x, data, window = c(10, NA)), "window")
  expect_rollfit_error(roll_tune(y ~ x, data, window = numeric()), "window")
  expect_rollfit_error(roll_tune(y ~ x, data, window = c("10 days", "20 days")), "window")
  expect_rollfit_error(roll_tune(y ~ x, data, decay = c(0.5, 2)), "decay")
  expect_rollfit_error(roll_tune(y ~ x, data, decay = NULL), "decay")
  expect_rollfit_error(roll_tune(y ~ x, data, ridge = mean), "ridge")
  expect_rollfit_error(roll_tune(y ~ x, data, decay = c(0.9, 1), half_life = 5), "not both")
  expect_rollfit_error(roll_tune(y ~ x, data, metric = "ME"), "metric")
  expect_rollfit_error(roll_tune(list(), data), "formula")
  expect_rollfit_error(roll_tune(list(y ~ x, 3), data), "formula")
  expect_rollfit_error(roll_tune(list(y ~ x, I(log(y)) ~ x), data), "different responses")
  expect_rollfit_error(roll_tune(y ~ x, data, window = c(10, 500)), "longest window")
  expect_rollfit_error(roll_tune(y ~ x, data, start = 150), "No target")
  expect_rollfit_error(roll_tune(round(z) ~ x, data, metric = "MAPE"), "MAPE")
  expect_rollfit_error(roll_tune(y ~ x, data, windows = 1:2), "windows")
})
