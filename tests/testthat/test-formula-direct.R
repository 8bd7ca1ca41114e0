get_final_coefficients <- function(fit, h) {
  unname(utils::tail(coef(fit, h = h), 1)[1, ])
}

test_that("annual inflation stays annual inflation at horizon 4", {
  skip_if_not_installed("AER")
  utils::data("USMacroSW", package = "AER", envir = environment())
  cpi <- c(USMacroSW[, "cpi"])
  data <- data.frame(cpi, y = log(cpi / lag_vector(cpi, 4)))
  fit <- roll_lm(y ~ log(lag(cpi) / lag(cpi, 5)), data, 100, h = 4, direct = TRUE)
  expected <- unname(coef(lm(y ~ log(lag_vector(cpi, 4) / lag_vector(cpi, 8)), data)))
  expect_equal(get_final_coefficients(fit, 4), expected)
  expect_equal(expected[[2]], 0.7995, tolerance = 1e-3)
})

test_that("local projections recover an autoregression's impulse response", {
  set.seed(1)
  e <- rnorm(5000)
  y <- c(stats::filter(e, 0.8, "recursive"))
  fit <- roll_lm(y ~ lag(e) + lag(y, 2:3), data.frame(y, e), 4990, h = 3, direct = TRUE)
  for (h in 1:3) {
    expected <- coef(lm(y ~ lag_vector(e, h) + lag_vector(y, h + 1) + lag_vector(y, h + 2)))
    expect_equal(get_final_coefficients(fit, h), unname(expected))
    expect_lt(abs(expected[[2]] - 0.8^h), 0.05)
  }
})

test_that("a publication delay holds at every horizon", {
  set.seed(1)
  data <- simulate_regression(60)
  get_forecasts <- function(data) {
    table <- augment(roll_lm(y ~ lag(x1, 2), data, 50, h = 4, direct = TRUE))
    table$.mean[table$.origin == 50]
  }
  expect_equal(get_forecasts(transform(data, x1 = replace(x1, 50, 99))), get_forecasts(data))
})

test_that("a direct total regresses on the totals of known terms", {
  set.seed(1)
  data <- data.frame(mkt = rnorm(600))
  data$r <- data$mkt + rnorm(600, sd = 0.2)
  fit <- roll_lm(cumulative(r) ~ mkt, data, 200, h = I(12), direct = TRUE)
  totals <- lapply(data, reference_terms$moving_sum, 12)
  expect_equal(get_final_coefficients(fit, 12), unname(coef(lm(r ~ mkt, totals))))
  expect_equal(accuracy(fit)$RMSE, accuracy(update(fit, direct = FALSE))$RMSE, tolerance = 0.05)
})

test_that("factors, interactions and offsets are summed within each series", {
  set.seed(2)
  data <- transform(simulate_panel(60), f = sample(f))
  for (statistic in c("sum", "mean")) {
    formula <- cumulative(y, mean = statistic == "mean") ~ f +
      x1:x2 +
      I(lag(y) * x1) +
      lag(known(x2), 3) +
      offset(x2) +
      offset(lag(y))
    training <- data[data$t <= 57, ]
    fit <- roll_lm(formula, training, 50, h = 3, direct = TRUE, by = g, index = t)
    total <- function(x) reference_terms[[paste0("moving_", statistic)]](as.double(x), 3)
    columns <- with(
      data[data$g == "b", ],
      data.frame(
        y = total(y),
        v = total(f == "v"),
        w = total(f == "w"),
        a = lag_vector(y, 3) * total(x1),
        b = total(lag_vector(x2, 3)),
        c = total(x1 * x2),
        o = total(x2) + lag_vector(y, 3)
      )
    )
    model <- lm(y ~ v + w + a + b + c + offset(o), columns[1:57, ])
    expect_equal(get_final_coefficients(fit, 3), unname(coef(model)))
    future <- data[data$t > 57, names(data) != "y"]
    expected <- unname(predict(model, columns[60, ]))
    expect_equal(forecast(fit, new_data = future)$.mean[[6]], expected)
    stream <- online_lm(formula, data[data$t <= 30, ], h = 3, direct = TRUE, by = g, index = t)
    batches <- if (is_long_run()) as.list(31:57) else list(31, 32, 33:55, 56, 57)
    for (times in batches) {
      stream <- update(stream, data[data$t %in% times, ])
    }
    expect_equal(forecast(stream, future)$.mean[[6]], expected)
  }
})

test_that("direct models saved by 0.2.0 keep their lags", {
  source(test_path("fixtures", "direct-cases.R"), local = TRUE)
  saved <- readRDS(test_path("fixtures", "saved-direct-0.2.0.rds"))
  for (name in names(saved)) {
    expect_each_equal(compute_direct_results(saved[[name]]$object), saved[[name]]$results, 1e-10)
  }
  later <- make_direct_data()[61:70, ]
  formula <- formula(saved$model$object)
  current <- online_lm(formula, later, h = 4, direct = TRUE, index = t, decay = 0.98)
  expect_error_kind(merge(saved$model$object, current), "merge", "direct lags")
})

test_that("the lags of each horizon are described", {
  describe_fit <- function(formula, ...) {
    data <- data.frame(y = sin(1:90), x = cos(1:90), z = 1:90, day = calendars$Date$weekdays(1:90))
    plan <- roll_lm(formula, data, 80, index = day, ...)$plan
    describe_model_lags(plan$blueprint, plan$settings)
  }
  expect_identical(
    describe_fit(y ~ lag(y, 1:3) + seasonal_lag(y, 20) + lag(x, 2) + z, h = 6, direct = TRUE),
    c(
      "Lags, h = 1" = "y at 1 to 3, 20; x at 2",
      "Lags, h = 2" = "y at 2 to 4, 20; x at 3",
      "Lags, h = 6" = "y at 6 to 8, 20; x at 7"
    )
  )
  expect_match(describe_fit(y ~ seasonal_lag(y, "week")), "position in the week")
  expect_null(describe_fit(y ~ lag(y), h = 2))
  expect_null(describe_fit(y ~ z, h = 2, direct = TRUE))
})
