test_that("a transform is applied as written, and inverted", {
  y <- c(0.5, 2, 7)
  responses <- expression(log10(2 * y + 1), sqrt(y) / 3, 5 - 1 / y, 2^y, box_cox(y, -0.4), y^3)
  for (response in responses) {
    transform <- parse_response(response, "y", baseenv())$transform
    expect_equal(apply_transform(y, transform), eval(response))
    expect_equal(undo_transform(eval(response), transform), y)
  }
})

test_that("a Box-Cox step is inverted as in fabletools, with a lambda for each value", {
  skip_if_not_installed("fabletools")
  grid <- expand.grid(z = c(-3, -0.4, 0.3, 1.5, 2.5), lambda = c(-0.5, 0, 0.3, 1, 2))
  transform <- list(list(name = "box_cox", constant = grid$lambda))
  y <- undo_transform(grid$z, transform)
  expect_equal(y, fabletools::inv_box_cox(grid$z, grid$lambda))
  expect_equal(apply_transform(y, transform), grid$z + 0 * y)
})

test_that("a constant for each row gives the results of separate fits", {
  withr::local_seed(1)
  data <- simulate_panel(30, 3)
  data$y <- exp((data$y - 20) / 3)
  lambdas <- c(a = -0.3, b = 0, c = 0.4)
  separate_fits <- lapply(names(lambdas), function(key) {
    lambda <- lambdas[[key]]
    roll_lm(box_cox(y, lambda) ~ x1, data[data$g == key, ], 12, h = 2, by = g)
  })
  data$lambda <- unname(lambdas[data$g])
  fit <- roll_lm(box_cox(y, lambda) ~ x1, data, 12, h = 2, by = g)

  expect_equal(augment(fit, 95), vctrs::vec_rbind(!!!lapply(separate_fits, augment, 95)))
  expect_equal(
    accuracy(fit),
    vctrs::vec_rbind(!!!lapply(separate_fits, accuracy)),
    tolerance = 1e-6
  )
  expect_equal(fitted(fit, h = 2), unlist(lapply(separate_fits, fitted, h = 2)))
  skip_without_fable()
  get_quantiles <- function(fit) {
    fable <- fabletools::as_fable(fit)
    quantile(fable$y, 0.9)[order(fable$g)]
  }
  expect_equal(get_quantiles(fit), unlist(lapply(separate_fits, get_quantiles)))
})

test_that("without bias adjustment every accessor has the forecast package's means", {
  skip_if_not_installed("forecast")
  formula <- box_cox(AirPassengers, 0.2) ~ trend() + season()
  forecast_with_tslm <- function(n, ...) {
    y <- ts(AirPassengers[seq_len(n)], start = 1949, frequency = 12)
    c(forecast::forecast(forecast::tslm(y ~ trend + season, lambda = 0.2), h = 3, ...)$mean)
  }
  unadjusted <- roll_lm(formula, start = 140, h = 3, bias_adjust = FALSE)
  adjusted <- roll_lm(formula, start = 140, h = 3)
  expect_named(unadjusted$results, "forecast")
  expect_equal(augment(unadjusted)$.mean[1:3], forecast_with_tslm(140))
  expect_equal(fitted(unadjusted, h = 3)[[143]], forecast_with_tslm(140)[[3]])
  expect_equal(unname(as_tscv(unadjusted)[140, ]), AirPassengers[141:143] - forecast_with_tslm(140))
  shared_columns <- c(".sd", ".status", ".lower", ".upper")
  expect_equal(augment(unadjusted, 95)[shared_columns], augment(adjusted, 95)[shared_columns])
  tuned <- roll_tune(formula, start = 140, h = 3, ridge = c(0, 1e9), bias_adjust = FALSE)
  expect_equal(fitted(tuned)[[141]], forecast_with_tslm(140)[[1]])
  expect_equal(min(tidy(tuned)$RMSE), accuracy(unadjusted, by_horizon = FALSE)$RMSE)

  for (x in list(unadjusted, as_online(unadjusted), online_lm(formula, bias_adjust = FALSE))) {
    expect_equal(c(forecast(x, h = 3)$mean), forecast_with_tslm(144))
    expect_equal(forecast(x, h = 3, bias_adjust = TRUE)$mean, forecast(adjusted)$mean)
  }
  expect_equal(
    forecast(adjusted, interval = "conformal", bias_adjust = FALSE),
    forecast(unadjusted, interval = "conformal")
  )
  expect_error(roll_lm(formula, bias_adjust = NA), class = "rollfit_error_argument")
})

test_that("a resumed backtest keeps its bias adjustment, unless it is overridden", {
  get_means <- function(...) augment(roll_lm(...))$.mean
  model <- online_lm(log(dist) ~ speed, cars[1:45, ], bias_adjust = FALSE)
  expect_equal(
    get_means(model, cars[46:50, ]),
    get_means(log(dist) ~ speed, cars, 45, bias_adjust = FALSE)
  )
  expect_equal(
    get_means(model, cars[46:50, ], bias_adjust = TRUE),
    get_means(log(dist) ~ speed, cars, 45)
  )
})

test_that("asinh() is inverted, with the distribution of a fable on its scale", {
  skip_if_not_installed("fable")
  withr::local_seed(1)
  prices <- tsibble::tsibble(
    t = 1:61,
    x = rnorm(61),
    y = 30 + 10 * sinh(x + rnorm(61, 0, 0.5)),
    index = t
  )
  fit <- roll_lm(asinh((y - 30) / 10) ~ x, prices, start = 60)
  row <- augment(fit, level = 90)
  refit <- lm(asinh((y - 30) / 10) ~ x, prices[1:60, ])
  limits <- 30 + 10 * sinh(predict(refit, prices[61, ], interval = "prediction", level = 0.9))
  expect_equal(c(row$.actual, row$.lower, row$.upper), c(prices$y[[61]], limits[2:3]))
  unadjusted <- roll_lm(asinh((y - 30) / 10) ~ x, prices, start = 60, bias_adjust = FALSE)
  expect_equal(fitted(unadjusted)[[61]], limits[[1]])

  transform_response <- function(y) asinh((y - 30) / 10)
  prices$z <- transform_response(prices$y)
  model <- fabletools::model(prices[1:60, ], fable::TSLM(z ~ x))
  normal <- fabletools::forecast(model, new_data = prices[61, ])$z
  reference <- distributional::dist_transformed(
    normal,
    function(z) 30 + 10 * sinh(z),
    transform_response
  )
  expect_equal(row$.mean, mean(reference), tolerance = 1e-6)
  distribution <- fabletools::as_fable(fit)$y
  expect_equal(quantile(distribution, 0.1), quantile(reference, 0.1))
  expect_equal(distributional::cdf(distribution, 25), distributional::cdf(reference, 25))

  compute_cdf <- function(y) vapply(y, function(y) distributional::cdf(reference, y), 0)
  score <- integrate(function(y) compute_cdf(y)^2, -Inf, row$.actual)$value +
    integrate(function(y) (1 - compute_cdf(y))^2, row$.actual, Inf)$value
  expect_equal(accuracy(fit)$CRPS, score, tolerance = 1e-3)
})

test_that("a forecast outside a transform's range is missing, with a status", {
  withr::local_seed(1)
  # The last row's forecast on the model's scale is far below zero, and then far above.
  x <- c(1:20, -200, 200)
  z <- 1 + 1:22 + rnorm(22, sd = 0.1)
  cases <- list(
    list(exp(y) ~ x, log(z)),
    list(1 / y ~ x, 1 / z),
    list(y^2 ~ x, sqrt(z)),
    list(y^-2 ~ x, z^-0.5),
    list(y^0.5 ~ x, z^2),
    list(-1 / y ~ x, -1 / z),
    list(-(y^-1) ~ x, -1 / z),
    list(2 - box_cox(y, -0.5) ~ x, 4 / z^2)
  )
  for (case in cases) {
    formula <- case[[1]]
    data <- data.frame(x = x, y = case[[2]], w = rep(1:0, c(20, 2)))
    fit <- roll_lm(formula, data, 19, weights = w)
    for (backtest in list(fit, roll_tune(formula, data, 19, weights = w))) {
      table <- augment(backtest, level = 80)
      expect_equal(as.character(table$.status), c("ok", "out_of_range", "ok"))
      expect_true(all(is.na(table[2, c(".mean", ".sd", ".lower", ".upper")])))
      expect_equal(fitted(backtest)[20:22], table$.mean)
      expect_equal(accuracy(backtest)$n, 2)
    }
    expect_output(print(fit), "1 out_of_range")
    for (model in list(update(fit, data = data[1:20, ]), online_lm(formula, data[1:20, ]))) {
      expect_equal(forecast(model, new_data = data[21:22, 1:2])$.mean, table$.mean[2:3])
    }
    if (is_installed("fabletools")) {
      expect_equal(is.na(mean(fabletools::as_fable(fit)$y)), c(FALSE, TRUE, FALSE))
    }
  }
})

test_that("transforms that keep a response's sign forecast either sign", {
  data <- data.frame(x = c(1:9, -50), y = c(1, 2, 4, 4, 5, 7, 7, 8, 9, -3))
  for (formula in c(y^3 ~ x, box_cox(y, 0.5) ~ x, box_cox(y, 2) ~ x)) {
    table <- augment(roll_lm(formula, data, 9))
    expect_equal(as.character(table$.status), "ok")
    expect_lt(table$.mean, 0)
  }
})

test_that("a negative root is squared as in fable, and is not ok", {
  data <- data.frame(x = c(1:9, -50), y = c(1, 2, 4, 4, 5, 7, 7, 8, 9, 3))
  root <- augment(roll_lm(I(sqrt(y)) ~ x, data, 9))
  table <- augment(roll_lm(sqrt(y) ~ x, data, 9))
  expect_equal(table$.mean, root$.mean^2 + root$.sd^2)
  expect_equal(as.character(table$.status), "out_of_range")
})
