test_that("a model's estimates are those of lm()", {
  set.seed(1)
  data <- transform(simulate_stream_data(), twice = 2 * z)
  formula <- y ~ x + z + twice + f
  model <- update(online_lm(formula, data[1:30, ], weights = w), data[31:90, ])
  fit <- lm(formula, data, weights = w)

  for (method in c(coef, vcov, sigma, nobs, confint, df.residual)) {
    expect_equal(method(model), method(fit))
  }
  expect_equal(confint(model, c("x", "fv"), level = 0.8), confint(fit, c("x", "fv"), level = 0.8))
  expect_equal(coef(summary(model))[-4, ], coef(summary(fit)))
  expect_equal(tidy(model, conf.int = TRUE)$conf.low, unname(confint(fit)[, 1]))
  expect_equal(glance(model)$adj.r.squared, summary(fit)$adj.r.squared)
  expect_equal(formula(model), formula, ignore_attr = TRUE)
  expect_output(print(model), "Time points: 90")
  expect_output(print(summary(model)), "on 81 degrees of freedom")
  expect_error(confint(model, "none"), "parm", class = "rollfit_error")
})

test_that("under forgetting and ridge, vcov() is the sandwich", {
  set.seed(2)
  data <- na.omit(simulate_stream_data(40))
  model <- update(online_lm(y ~ x, data[1:9, ], decay = 0.9, ridge = 2), data[-(1:9), ])
  x <- cbind(1, data$x)
  d <- 0.9^(rev(seq_len(nrow(x))) - 1)
  bread <- solve(crossprod(x, d * x) + diag(c(0, 2)))
  expect_equal(unname(coef(model)), drop(bread %*% crossprod(x, d * data$y)))
  expect_equal(unname(vcov(model)), sigma(model)^2 * bread %*% crossprod(d * x) %*% bread)
})

test_that("each series and response has separate estimates", {
  set.seed(3)
  data <- simulate_stream_data(keys = 3)
  model <- online_lm(cbind(y, v) ~ x, data, by = g)
  fit <- lm(v ~ x, data[data$g == "b", ])
  expect_equal(coef(model)["b", , "v"], coef(fit))
  expect_equal(sigma(model)["b", "v"], sigma(fit))
  expect_equal(nobs(model)["b", "v"], nobs(fit))
  expect_equal(vcov(model)[["b/v"]], vcov(fit))
  expect_equal(confint(model)[["b/v"]], confint(fit))
  expect_equal(coef(online_lm(cbind(z, v) ~ x, data)), coef(lm(cbind(z, v) ~ x, data)))
  expect_output(print(model), "3 by g")
  expect_output(print(summary(model)), "p.value")
})

test_that("a model may begin with too few rows, or have no terms", {
  expect_equal(coef(online_lm(dist ~ speed, cars[1, ])), coef(lm(dist ~ speed, cars[1, ])))
  empty <- online_lm(dist ~ speed, data.frame(dist = NA, speed = NA))
  expect_identical(nobs(empty), 0L)
  expect_equal(coef(update(empty, cars)), coef(lm(dist ~ speed, cars)))
  naive <- online_lm(dist ~ 0 + offset(lag(dist)), cars)
  expect_length(coef(naive), 0)
  expect_equal(sigma(naive), sqrt(mean(diff(cars$dist)^2)))
  expect_output(print(summary(naive)), "Sigma")
})
