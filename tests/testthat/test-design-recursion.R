# Forecasts from `origin` by writing each one into the data as an observation. The variance
# takes numerical derivatives by each future error (the psi weights) and by the coefficients.
compute_iterated_forecasts <- function(
  columns,
  data,
  origin,
  h,
  decay = 1,
  offset = function(data) 0 * data$y
) {
  x <- columns(data)
  colnames(x) <- seq_len(ncol(x))
  w <- data$w %||% rep(1, nrow(data))
  rows <- which(complete.cases(x, data$y, offset(data)) & seq_len(nrow(x)) <= origin)
  model <- refit_rows(x[rows, ], (data$y - offset(data))[rows], decay^(origin - rows), w[rows])
  targets <- origin + seq_len(h)
  path <- function(inputs) {
    for (i in seq_len(h)) {
      mean <- sum(columns(data)[targets[[i]], ] * inputs[-seq_len(h)]) + offset(data)[targets[[i]]]
      data$y[targets[[i]]] <- mean + inputs[[i]]
    }
    data$y[targets]
  }
  inputs <- c(double(h), model$beta)
  slopes <- apply(1e-6 * diag(length(inputs)), 1, function(d) path(inputs + d) - path(inputs - d))
  psi <- slopes[, seq_len(h)] / 2e-6
  gradient <- slopes[, -seq_len(h)] / 2e-6
  variance <- psi^2 %*% (1 / w[targets]) + rowSums(gradient %*% model$v * gradient)
  list(.mean = path(inputs), .sd = model$sigma * sqrt(drop(variance)))
}

simulate_ar <- function(rows) {
  y <- 5 + as.double(arima.sim(list(ar = c(0.6, 0.25)), rows))
  data.frame(y, x = rnorm(rows), f = factor(sample(2, rows, replace = TRUE)))
}

expect_iterated <- function(fit, ...) {
  table <- augment(fit)
  for (origin in c(30, 41)) {
    expect_each_equal(
      table[table$.origin == origin, ],
      compute_iterated_forecasts(..., origin = origin, h = 5),
      1e-7
    )
  }
}

test_that("an autoregression iterates its means, psi weights and the delta method", {
  set.seed(1)
  data <- simulate_ar(50)
  columns <- function(d) cbind(1, lag_vector(d$y, 1), lag_vector(d$y, 3), lag_vector(d$y, 6), d$x)
  formula <- y ~ lag(y, c(1, 3, 6)) + x
  expect_iterated(roll_lm(formula, data, 30, h = 5), columns, data)
  expect_iterated(roll_lm(formula, data, 30, h = 5, decay = 0.9), columns, data, decay = 0.9)
  data$w <- rexp(50)
  expect_iterated(roll_lm(formula, data, 30, h = 5, weights = w), columns, data)
})

test_that("any term that is linear in the response's lags is iterated", {
  set.seed(1)
  data <- simulate_ar(50)
  fit <- function(formula) roll_lm(formula, data, start = 30, h = 5)
  expect_iterated(
    fit(y ~ lag(y) * x),
    function(d) {
      cbind(1, lag_vector(d$y, 1), d$x, lag_vector(d$y, 1) * d$x)
    },
    data
  )
  expect_iterated(
    fit(y ~ lag(y):f),
    function(d) {
      cbind(1, lag_vector(d$y, 1) * (d$f == 1), lag_vector(d$y, 1) * (d$f == 2))
    },
    data
  )
  expect_iterated(
    fit(y ~ I((lag(y) + lag(y, 7)) / 2 - x) + lag(-y * x, 2)),
    function(d) {
      cbind(1, (lag_vector(d$y, 1) + lag_vector(d$y, 7)) / 2 - d$x, lag_vector(-d$y * d$x, 2))
    },
    data
  )
  expect_iterated(
    fit(y ~ offset(lag(y)) + offset(x) + I(lag(y) - lag(y, 2))),
    function(d) cbind(1, lag_vector(d$y, 1) - lag_vector(d$y, 2)),
    data,
    offset = function(d) lag_vector(d$y, 1) + d$x
  )
})

test_that("a transformed response is iterated on the model's scale", {
  set.seed(1)
  data <- transform(simulate_ar(50), z = exp(y))
  untransformed <- augment(roll_lm(y ~ lag(y), data, start = 30, h = 4))
  for (formula in c(log(z) ~ lag(log(z)), log(z) ~ log(lag(z)))) {
    table <- augment(roll_lm(formula, data, start = 30, h = 4))
    expect_equal(table$.mean, exp(untransformed$.mean) * (1 + untransformed$.sd^2 / 2))
  }
})

test_that("a missing response stops only the forecasts that start from it", {
  set.seed(1)
  data <- simulate_ar(40)
  data$y[33] <- NA
  table <- augment(roll_lm(y ~ lag(y), data, start = 30, h = 4))
  expect_identical(is.na(table$.mean), table$.origin == 33)
  expect_identical(table$.status == "missing_predictor", table$.origin == 33)
})

test_that("a non-linear use is rejected at just the horizons that need it", {
  formulas <- c(
    dist ~ I(lag(dist, 2)^2),
    dist ~ lag(dist, 1):lag(dist, 2),
    dist ~ I(1 / lag(dist, 2)),
    log(dist) ~ lag(dist, 2),
    dist ~ I(lag(dist, 2) > 30),
    dist ~ lag(cummax(dist), 2)
  )
  for (formula in formulas) {
    expect_s3_class(roll_lm(formula, cars, start = 20, h = 2), "roll_lm")
    expect_error_kind(roll_lm(formula, cars, start = 20, h = 3), "nonlinear", "at most 2")
  }
})

test_that("95% intervals of an AR(2) cover 93% to 97% at each of six horizons", {
  set.seed(1)
  data <- simulate_ar(30000)
  for (decay in c(1, 0.99)) {
    table <- augment(roll_lm(y ~ lag(y, 1:2), data, window = 200, decay = decay, h = 6), level = 95)
    coverage <- with(table, tapply(.lower <= .actual & .actual <= .upper, .h, mean))
    expect_length(coverage, 6)
    expect_lt(max(abs(coverage - 0.95)), 0.02)
  }
})

returns <- as.data.frame(100 * diff(log(EuStockMarkets)))[1:60, ]

test_that("a VAR's means equal fable's", {
  skip_if_not_installed("fable")
  series <- tsibble::as_tsibble(cbind(returns, t = 1:60), index = t)
  table <- augment(roll_lm(cbind(DAX, CAC) ~ lag(cbind(DAX, CAC), 1:2), series, start = 40, h = 4))
  for (origin in c(40, 53)) {
    model <- fabletools::model(series[1:origin, ], fable::VAR(vars(DAX, CAC) ~ 1 + AR(2)))
    means <- mean(forecast(model, h = 4)$.distribution)
    expect_equal(table$.mean[table$.origin == origin], as.vector(t(means)))
  }
})

test_that("a VAR's variances carry the errors' and the coefficients' covariances", {
  y <- as.matrix(returns[c("DAX", "CAC")])
  model <- lm(y[2:50, ] ~ y[1:49, ])
  second_step <- function(beta) drop(c(1, c(1, y[50, ]) %*% beta) %*% beta)
  beta <- coef(model)
  gradient <- apply(1e-6 * diag(6), 1, function(d) second_step(beta + d) - second_step(beta - d))
  errors <- estVar(model)
  variance <- errors +
    t(beta[-1, ]) %*% errors %*% beta[-1, ] +
    gradient %*% vcov(model) %*% t(gradient) / 4e-12

  table <- augment(roll_lm(cbind(DAX, CAC) ~ lag(DAX) + lag(CAC), returns, start = 50, h = 2))
  expect_each_equal(table[3:4, ], list(.mean = second_step(beta), .sd = sqrt(diag(variance))))
})

test_that("a logical response is named as the reason that its lags can't be iterated", {
  rain <- data.frame(wet = sin(1:40) > 0)
  expect_error_kind(roll_lm(wet ~ lag(wet), rain, start = 20, h = 2), "nonlinear", "is logical")
  expect_error_kind(roll_auto(wet ~ 1, rain, h = 2), "nonlinear", "numeric")
  rain$wet <- as.double(rain$wet)
  expect_equal(nrow(accuracy(roll_auto(wet ~ 1, rain, h = 2))), 2)
})

level_formulas <- c(
  y ~ lag(y) + lag(moving_mean(y, 3)) + lag(moving_mean(y, 9)),
  y ~ moving_sum(lag(y, 2), 4) + x,
  y ~ offset(lag(y)) + lag(difference(y)) + lag(difference(y), 2),
  y ~ lag(difference(moving_mean(y, 3), 2, 2)) + lag(moving_sum(difference(y * known(x), 4), 2)),
  y ~ lag(moving_mean(y, Inf)) + lag(y),
  y ~ moving_mean(lag(y), Inf) + lag(moving_sum(y, Inf), 2),
  y ~ lag(difference(moving_mean(moving_mean(y, 2), Inf))),
  difference(y) ~ lag(y),
  difference(y) ~ lag(difference(y)) + x,
  difference(y, 3, 2) ~ lag(difference(y)) + lag(moving_mean(y, 5)),
  I(y - lag(y)) ~ lag(difference(y)) + lag(moving_mean(y, Inf)),
  moving_mean(y, 3) ~ lag(y),
  y ~ x
)

log_formulas <- c(
  I(log(y)) ~ lag(difference(log(y), 4)) + log(lag(y)),
  difference(log(y)) ~ lag(moving_mean(log(y), 4))
)

test_that("nested terms iterate as refits do, with keys, gaps, windows, forgetting and weights", {
  skip_if_not_installed("tsibble")
  withr::local_seed(1)
  formulas <- c(level_formulas, log_formulas)
  for (i in rep(seq_along(formulas), if (is_long_run()) 2 else 1)) {
    formula <- formulas[[i]]
    series <- list(a = simulate_ar_series(40), b = simulate_ar_series(46))
    if (runif(1) < 0.5) {
      series$b$w <- series$a$w <- 1
    }
    data <- vctrs::vec_rbind(series$a, series$b[-14, ], .names_to = NULL)
    data$key <- rep(c("a", "b"), c(40, 45))
    series$b[14, -1] <- NA
    options <- list(window = sample(c(Inf, 30), 1), decay = sample(c(1, 0.95), 1))
    cumulative <- sample(list(NULL, "sum", "mean"), 1)[[1]]
    fitted_formula <- formula
    if (!is.null(cumulative)) {
      fitted_formula[[2]] <- call("cumulative", formula[[2]], mean = cumulative == "mean")
    }
    data <- tsibble::as_tsibble(data, key = key, index = t)
    table <- augment(inject(roll_lm(
      fitted_formula,
      data,
      start = 35,
      h = 4,
      weights = w,
      !!!options
    )))
    expected <- inject(compute_reference_forecasts(
      formula,
      series$b,
      39,
      4,
      !!!options,
      cumulative = cumulative,
      from_level = if (i > length(level_formulas)) exp else identity
    ))
    actual <- table[table$key == "b" & table$.origin == 39, ]
    expect_false(anyNA(actual$.sd))
    expect_each_equal(actual, expected, 1e-6, deparse1(fitted_formula))
  }
})

test_that("a running mean does not see which later responses are missing", {
  withr::local_seed(1)
  data <- simulate_ar_series()
  formula <- y ~ lag(moving_mean(y, Inf)) + lag(y)
  table <- augment(roll_lm(formula, transform(data, y = replace(y, 42, NA)), start = 40, h = 5))
  future <- forecast(roll_lm(formula, data[1:40, ], start = 30), h = 5)
  expect_each_equal(table[1:5, ], as.list(future[c(".mean", ".sd")]), 1e-12)
})

test_that("a lag never reads the previous series", {
  withr::local_seed(1)
  data <- cbind(rbind(simulate_ar_series(20), simulate_ar_series(20)), key = rep(1:2, each = 20))
  fit <- function(data, ...) {
    roll_lm(y ~ lag(moving_mean(y, 3)), data, start = 1, h = 4, min_obs = 1, ...)
  }
  both <- augment(fit(data, by = key))
  expect_each_equal(both[both$key == 2, ], as.list(augment(fit(data[21:40, ]))[c(".mean", ".sd")]))
})

test_that("a HAR model, iterated at 1, 5 and 22 steps, is its restricted autoregression", {
  y <- abs(100 * diff(log(as.double(EuStockMarkets[1:400, "DAX"]))))
  formula <- y ~ lag(y) + lag(moving_mean(y, 5)) + lag(moving_mean(y, 22))
  fit <- roll_lm(formula, data.frame(y), start = 300, h = 22)
  past <- embed(y[1:300], 23)
  beta <- coef(lm(past[, 1] ~ past[, 2] + rowMeans(past[, 2:6]) + rowMeans(past[, -1])))
  ar <- beta[[2]] * (1:22 == 1) + beta[[3]] * (1:22 <= 5) / 5 + beta[[4]] / 22
  path <- as.double(stats::filter(rep(beta[[1]], 22), ar, "recursive", init = y[300:279]))
  steps <- c(1, 5, 22)
  expect_equal(augment(fit)$.mean[steps], path[steps])
  average <- roll_lm(update(formula, cumulative(y, mean = TRUE) ~ .), data.frame(y), 300, h = 22)
  expect_equal(augment(average)$.mean[steps], cumsum(path)[steps] / steps)
})

test_that("what can't be iterated is rejected, with the terms that can", {
  smooth <- function(x) as.double(stats::filter(x, c(0.5, 0.5), sides = 1))
  formulas <- c(
    dist ~ lag(smooth(dist)),
    dist ~ lag(moving_mean(dist^2, 3)),
    difference(log(dist)) ~ lag(dist),
    moving_mean(dist, Inf) ~ lag(dist)
  )
  for (formula in formulas) {
    expect_error_kind(roll_lm(formula, cars, start = 20, h = 2), "nonlinear", "direct = TRUE")
  }
  expect_error_kind(roll_lm(formulas[[1]], cars, start = 20, h = 2), "nonlinear", "moving_mean")
})

test_that("simulated paths follow running means", {
  skip_if_not_installed("fabletools")
  withr::local_seed(1)
  data <- tsibble::as_tsibble(simulate_ar_series(), index = t)
  model <- fabletools::model(data, RLS(y ~ lag(moving_mean(y, Inf)) + lag(moving_mean(y, 3))))
  future <- tsibble::new_data(data, 4)
  future$.innov <- c(3, -1, 2, 0)
  y <- data$y
  for (shock in future$.innov) {
    y <- c(y, sum(tidy(model)$estimate * c(1, mean(y), mean(tail(y, 3)))) + shock)
  }
  expect_equal(fabletools::generate(model, future)$.sim, tail(y, 4))
})

test_that("forecasts of a predictor that equal its actual values change nothing", {
  withr::local_seed(1)
  data <- cbind(rbind(simulate_ar_series(), simulate_ar_series()), key = rep(1:2, each = 60))
  predictor_forecasts <- vctrs::vec_rbind(
    !!!lapply(1:4, function(h) {
      transform(data[c("key", "t", "x")], .origin = t - h)
    })
  )
  formula <- cumulative(difference(y)) ~ x +
    moving_mean(x, Inf) +
    lag(moving_mean(y * x, Inf)) +
    lag(moving_mean(y, 6)):x
  fit <- function(data, ...) roll_lm(formula, data, start = 30, h = 4, by = key, index = t, ...)
  expect_same_fit(fit(data, new_data = predictor_forecasts), fit(data))
  model <- online_lm(formula, data[data$t <= 56, ], by = key, index = t)
  expected <- forecast(model, new_data = data[data$t > 56, ])
  expect_each_equal(
    forecast(model, h = 4, new_data = predictor_forecasts),
    as.list(expected[c(".mean", ".sd")])
  )
})
