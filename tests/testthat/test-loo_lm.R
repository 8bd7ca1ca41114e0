test_that("predictions equal refits, over blocks, gaps, weights and missing values", {
  withr::local_seed(1)
  formulas <- c(y ~ x + z, y ~ 0 + x, y ~ x * g + offset(z), y ~ 1)
  sizes <- list(c(40, 1), c(130, 1), c(65, 2), c(100, 7), c(700, 64), c(3000, 333), c(90, 45))
  for (size in sizes) {
    for (gap in c(0, 1, 6)) {
      data <- simulate_loo_data(size[[1]], missing = 2)
      data$w[sample(size[[1]], 2)] <- 0
      formula <- sample(formulas, 1)[[1]]
      loo <- loo_lm(formula, data, block = size[[2]], gap = gap, weights = w)
      expected <- predict_by_refitting(formula, data, size[[2]], gap, data$w)
      expect_equal(fitted(loo), expected, tolerance = 1e-10)
      expect_equal(residuals(loo), data$y - fitted(loo))
    }
  }
})

test_that("a long series equals rstandard() where leverages are small", {
  withr::local_seed(2)
  data <- simulate_loo_data(20001)
  shortcut <- rstandard(lm(y ~ x + z + g, data), type = "predictive")
  expect_equal(residuals(loo_lm(y ~ x + z + g, data)), unname(shortcut), tolerance = 1e-10)
})

test_that("leverages within 1e-10 of 1 lose no precision", {
  withr::local_seed(3)
  for (outlier in c(1e6, 1e8, 1e12)) {
    for (row in c(1, 17, 40)) {
      data <- simulate_loo_data(40)
      data$x[[row]] <- outlier
      expect_lt(1 - hatvalues(lm(y ~ x + z, data))[[row]], 1e-10)
      loo <- loo_lm(y ~ x + z, data)
      expect_lt(max(abs(fitted(loo) / predict_by_refitting(y ~ x + z, data) - 1)), 1e-10)
      expect_true(all(augment(loo)$.status == "ok"))
    }
  }
})

test_that("an extreme response or weight does not affect the prediction of its row", {
  withr::local_seed(8)
  data <- simulate_loo_data(3000, missing = 5)
  data[c(700, 2999), "x"] <- 1
  refit <- function(data, i) predict(lm(y ~ x + z, data[-i, ], weights = w), data[i, ])[[1]]
  for (extreme in list(c(y = 1e14), c(w = 1e14), c(y = 1e3), c(z = 60))) {
    for (i in c(700, 2999)) {
      changed <- replace(data, cbind(i, match(names(extreme), names(data))), extreme)
      loo <- loo_lm(y ~ x + z, changed, weights = w)
      expect_equal(fitted(loo)[[i]], refit(changed, i), tolerance = 1e-12)
    }
  }
})

test_that("the leverage shortcut equals the recursive algorithm on every instruction set", {
  withr::local_seed(9)
  data <- cbind(key = rep(1:40, c(1:39, 4220)), simulate_loo_data(5000, missing = 50))
  data$w[sample(5000, 50)] <- c(0, NA)
  for (lanes in the$core$lanes) {
    for (ridge in c(0, 3)) {
      formula <- cbind(y, z) ~ I(1e9 + x) + lag(y) + g + offset(x)
      loo <- with_lane_count(lanes, loo_lm(formula, data, weights = w, ridge = ridge, by = key))
      # A job that requests more than forecasts never uses the shortcut.
      recursive <- run_plan(loo$plan, c("forecast", "status"))$forecast
      expect_equal(loo$results$forecast, recursive, tolerance = 1e-12)
    }
  }
})

test_that("a row with leverage 1 is not estimable, and is not scored", {
  data <- transform(cars, once = as.double(seq_along(dist) == 20), twice = 2 * speed)
  loo <- loo_lm(dist ~ speed + twice + once, data)
  expect_equal(as.character(augment(loo)$.status), ifelse(data$once == 1, "not_estimable", "ok"))
  expect_equal(fitted(loo), predict_by_refitting(dist ~ speed + twice + once, data))
  expect_equal(glance(loo)$PRESS, sum(residuals(loo)[-20]^2))
  expect_equal(glance(loo)$scored, 49)
  saturated <- augment(loo_lm(mpg ~ wt + hp, mtcars[3:5, ]))
  expect_true(all(saturated$.status == "not_estimable"))
})

test_that("ridge equals its closed form, also with more columns than rows", {
  withr::local_seed(4)
  for (columns in c(3, 20)) {
    x <- matrix(rnorm(12 * columns), 12)
    y <- rnorm(12)
    expected <- vapply(
      1:12,
      function(i) {
        training <- cbind(1, x)[abs(1:12 - i) > 1, ]
        penalty <- diag(c(0, rep(2, columns)))
        sum(
          c(1, x[i, ]) *
            solve(crossprod(training) + penalty, crossprod(training, y[abs(1:12 - i) > 1]))
        )
      },
      0
    )
    expect_equal(fitted(loo_lm(y ~ x, gap = 1, ridge = 2)), expected)
    expect_equal(fitted(loo_lm(lm(y ~ x), gap = 1, ridge = 2)), expected)
  }
})

test_that("keyed, shuffled rows equal separate fits, and a one-row series gets a status", {
  withr::local_seed(5)
  panel <- cbind(key = rep(1:3, c(30, 1, 19)), time = c(1:30, 1, 1:19), simulate_loo_data(50))
  shuffle <- sample(50)
  loo <- panel[shuffle, ] |> loo_lm(y ~ x, block = 4, gap = 1, by = key, index = time)
  refit_rows <- function(rows) predict_by_refitting(y ~ x, panel[rows, ], 4, 1)
  expect_equal(fitted(loo), c(refit_rows(1:30), NA, refit_rows(32:50))[shuffle])
  table <- augment(loo)
  expect_equal(table$.mean, fitted(loo))
  expect_equal(table$.block, (panel$time[shuffle] - 1) %/% 4 + 1)
  expect_equal(as.character(table$.status[table$key == 2]), "too_few_rows")
  last <- glance(loo_lm(y ~ x, panel[32:50, ], block = 4, gap = 1))
  expect_equal(glance(loo)[3, -1], last)
})

test_that("rows with the same index value are left out together", {
  withr::local_seed(6)
  data <- cbind(time = rep(1:10, each = 3), simulate_loo_data(30))
  loo <- loo_lm(y ~ x, data, block = 2, gap = 1, index = time)
  expect_equal(fitted(loo), predict_by_refitting(y ~ x, data, 6, 3))
})

test_that("terms read the entire series, and a transformed response keeps the model's scale", {
  formulas <- c(log(dist) ~ poly(speed, 2), dist ~ cut(speed, 3), dist ~ I(speed - mean(speed)))
  for (formula in formulas) {
    shortcut <- unname(rstandard(lm(formula, cars), type = "predictive"))
    expect_equal(residuals(loo_lm(formula, cars)), shortcut)
    expect_equal(residuals(loo_lm(lm(formula, cars))), shortcut)
  }
  lagged <- data.frame(y = as.double(Nile), before = c(NA, Nile[-100]), t = 1:100)
  expect_equal(
    fitted(loo_lm(Nile ~ lag(Nile) + trend(), block = 5)),
    predict_by_refitting(y ~ before + t, lagged, 5)
  )
})

test_that("an lm() fit supplies its weights, offset, subset and missing rows", {
  withr::local_seed(7)
  data <- simulate_loo_data(60, missing = 3)
  expected <- loo_lm(y ~ x + g + offset(z), data[-(1:5), ], block = 4, weights = w)
  fit <- lm(y ~ x + g, data, -(1:5), w, offset = z, na.action = na.exclude)
  expect_equal(residuals(loo_lm(fit, block = 4)), residuals(expected))
  omitted <- loo_lm(update(fit, na.action = na.omit), block = 4)
  expect_equal(residuals(omitted), residuals(expected)[-fit$na.action])
  expect_equal(augment(omitted)$.error, residuals(omitted))
  expect_equal(glance(omitted), glance(expected))
})

test_that("several responses equal separate fits", {
  data <- replace(mtcars, cbind(3, 1), NA)
  loo <- loo_lm(cbind(mpg, qsec) ~ wt, data, by = am)
  separate_fits <- list(
    mpg = loo_lm(mpg ~ wt, data, by = am),
    qsec = loo_lm(qsec ~ wt, data, by = am)
  )
  expect_equal(residuals(loo), sapply(separate_fits, residuals))
  expect_equal(glance(loo)[c(2, 4), -2], glance(separate_fits$qsec))
  formula <- cbind(mpg, hp) ~ wt
  expect_equal(fitted(loo_lm(lm(formula, mtcars))), fitted(loo_lm(formula, mtcars)))
})

test_that("errors name the invalid argument", {
  expect_rollfit_error(loo_lm(), "`formula`")
  expect_rollfit_error(loo_lm(dist ~ speed, cars, 5), "must be empty")
  expect_rollfit_error(loo_lm(dist ~ speed, cars, block = 0), "`block`")
  expect_rollfit_error(loo_lm(dist ~ speed, cars, block = 50), "no time points remain")
  expect_rollfit_error(loo_lm(dist ~ speed, cars, gap = NA), "`gap`")
  expect_rollfit_error(loo_lm(dist ~ speed, cars, ridge = -1), "`ridge`")
  expect_rollfit_error(loo_lm(dist ~ speed, cars[0, ]), "no rows")
  expect_rollfit_error(loo_lm(dist ~ speed, cars[1, ]), "no time points remain")
  expect_rollfit_error(loo_lm(Species ~ Sepal.Width, iris), "numeric")
  expect_rollfit_error(loo_lm(glm(am ~ wt, binomial, mtcars)), "least squares")
  expect_rollfit_error(loo_lm(lm(dist ~ speed, cars), weights = speed), "takes no `weights`")
})
