test_that("`.` is each column, and only a lag may contain it", {
  data <- mtcars[c("mpg", "wt", "hp")]
  expect_equal(coef(roll_lm(mpg ~ lag(.), data)), coef(roll_lm(mpg ~ lag(wt) + lag(hp), data)))
  expect_same_fit(roll_lm(mpg ~ lag(., 0:1), data), roll_lm(mpg ~ . + lag(wt) + lag(hp), data))
  expect_error_kind(roll_lm(mpg ~ log(.), data), "formula", "log\\(.\\)")
})

test_that("the response can't be a predictor by another name", {
  for (formula in c(dist ~ cars[, "dist"], dist ~ cars[[2]], dist ~ as.matrix(cars))) {
    expect_error_kind(roll_lm(formula, cars), "look_ahead", "reads the response")
  }
})

test_that("a bar is rejected unless it is a deliberate logical OR", {
  set.seed(1)
  data <- simulate_panel()
  for (formula in c(y ~ lag(x1) | g, y ~ x1 + (1 | g), y ~ . | g, y ~ lag(x1, 1:2) | g | t)) {
    expect_error_kind(roll_lm(formula, data, by = g, index = t, pool = TRUE), "formula", "fixed")
  }
  expect_error_kind(online_lm(y ~ x1 | g, data), "formula", "fixed effects")
  expect_error_kind(roll_auto(y ~ x1 | g, data, by = g), "formula", "fixed effects")
  formula <- y ~ I(x1 > 0 | x2 > 1)
  expect_equal(coef(online_lm(formula, data)), coef(lm(formula, data)))
})

# Returns, for each optional term, the name of the last column of each step.
list_optional_stops <- function(formula) {
  data <- data.frame(y = rnorm(30), a = rnorm(30), b = rnorm(30), f = gl(3, 1, 30))
  plan <- roll_lm(formula, data, 29)$plan
  lapply(build_selection_readout(plan, plan$design)$select$optional, function(term) {
    plan$design$terms[term$columns[term$prefix_lengths]]
  })
}

test_that("each marked term is optional, and some may be truncated", {
  set.seed(1)
  expect_identical(list_optional_stops(y ~ optional(.)), list("a", "b", "f3"))
  expect_identical(list_optional_stops(y ~ a + optional(.) - 1), list("b", "f3"))
  expect_identical(list_optional_stops(y ~ . + optional(a) + optional(b:a)), list("a", "a:b"))
  expect_identical(
    list_optional_stops(y ~ lag(y, 1) + optional(lag(y, 3:1))),
    list(c("lag(y, 2)", "lag(y, 3)"))
  )
  expect_identical(
    list_optional_stops(y ~ optional(lag(cbind(a, b), 1:2))),
    list(c("lag(b, 1)", "lag(b, 2)"))
  )
  expect_identical(lengths(list_optional_stops(y ~ optional(poly(a, 3) + fourier(4, K = 2)))), 3:2)
})

test_that("an invalid selection setting is an error that names it", {
  fit <- function(formula, ...) roll_lm(formula, cars, 20, ...)
  expect_error_kind(fit(dist ~ optional(speed):trend()), "formula", "whole terms")
  expect_error_kind(fit(dist ~ optional(offset(speed))), "formula", "offset")
  expect_error_kind(fit(dist ~ optional(speed), lasso = 1), "argument", "`lasso`. Use one")
  expect_error_kind(fit(dist ~ optional(speed), ridge = 1), "argument", "`ridge`. Use one")
  expect_error_kind(fit(cbind(dist, speed) ~ lag(dist), lasso = 1, h = 2), "argument", "direct")
  expect_error_kind(fit(dist ~ speed, lasso = "CV"), "argument", "`lasso`")
  expect_error_kind(fit(dist ~ speed, select = "CV"), "argument", "`select`")
  expect_error_kind(roll_lm(V1 ~ optional(.), as.data.frame(diag(40))), "limit", "`lasso`")
  expect_error_kind(loo_lm(dist ~ optional(speed), cars), "argument", "optional")
  expect_error_kind(loo_lm(dist ~ speed, cars, lasso = 1), "argument", "lasso")
  expect_error_kind(loo_lm(cumulative(dist) ~ speed, cars), "argument", "cumulative")
  expect_error_kind(cusum_test(fit(dist ~ optional(speed))), "argument", "fixed terms")
})

test_that("tunings, streaming models and RLS() choose as a backtest does", {
  formula <- mpg ~ optional(wt + hp + qsec + drat)
  fit <- roll_lm(formula, mtcars, 20, select = "BIC")
  expect_true(any(coef(fit) == 0, na.rm = TRUE))
  expect_equal(coef(online_lm(formula, mtcars, select = "BIC")), coef(fit)[32, ])
  tuned <- tidy(roll_tune(formula, mtcars, 20, select = c("AIC", "BIC")))
  expect_equal(tuned$RMSE[tuned$select == "BIC"], accuracy(fit)$RMSE)
  tuned <- tidy(roll_tune(mpg ~ ., mtcars, 20, lasso = c(0.5, "BIC")))
  expect_equal(
    tuned$RMSE[tuned$lasso == "0.5"],
    accuracy(roll_lm(mpg ~ ., mtcars, 20, lasso = 0.5))$RMSE
  )

  skip_without_fable()
  data <- tsibble::as_tsibble(cbind(mtcars, t = 1:32), index = t)
  mable <- fabletools::model(data, RLS(!!formula, select = "BIC"))
  expect_equal(tidy(mable)$estimate, unname(coef(fit)[32, ]))
  expect_equal(glance(mable)$BIC, glance(fit)$BIC[[13]])
})

test_that("the terms plot has a segment for the origins at which each term was selected", {
  skip_if_not_installed("ggplot2")
  fit <- roll_lm(mpg ~ optional(wt + hp + qsec + drat), mtcars, 10)
  segments <- ggplot2::autoplot(fit, "terms")$data
  counts <- tapply(segments$to - segments$from + 1, segments$term, sum, default = 0)
  expect_equal(c(rev(counts)), colSums(coef(fit) != 0, na.rm = TRUE))
})
