test_that("PRESS is a sum, and CV is a mean", {
  scores <- glance(loo_lm(y ~ x, data.frame(x = c(1, 2, 4, 7, 8), y = c(2, 5, 4, 10, 9))))
  expect_equal(c(scores$PRESS, scores$CV), c(17.19816123, 3.439632247))
})

test_that("glance() equals forecast::CV()", {
  skip_if_not_installed("forecast")
  fits <- list(
    lm(mpg ~ wt + factor(cyl), mtcars),
    lm(mpg ~ 0 + wt, mtcars),
    lm(mpg ~ 1, mtcars),
    lm(log(mpg) ~ wt + I(2 * wt), mtcars),
    lm(Ozone ~ Solar.R + Wind, airquality),
    lm(mpg ~ wt, mtcars, weights = hp),
    forecast::tslm(AirPassengers ~ trend + season)
  )
  for (fit in fits) {
    expected <- forecast::CV(fit)
    expect_equal(unlist(glance(loo_lm(fit))[names(expected)]), expected)
  }
  scores <- glance(loo_lm(Ozone ~ Solar.R + Wind, airquality))
  expect_equal(unlist(scores[names(expected)]), forecast::CV(fits[[5]]))
})

test_that("intervals equal those of a refit, and accuracy() scores them", {
  loo <- loo_lm(dist ~ speed, cars, block = 5)
  table <- as.data.frame(loo, level = 80)
  refit <- predict(lm(dist ~ speed, cars[-(6:10), ]), cars[6:10, ], interval = "pred", level = 0.8)
  expect_equal(as.matrix(table[6:10, c(".mean", ".lower", ".upper")]), refit, ignore_attr = TRUE)
  scores <- accuracy(loo, level = 80)
  expect_equal(scores$RMSE^2, glance(loo)$CV)
  expect_equal(scores$coverage, mean(cars$dist >= table$.lower & cars$dist <= table$.upper))
})

test_that("print() counts the predictions by status, and update() refits", {
  loo <- loo_lm(Ozone ~ Solar.R, airquality)
  expect_snapshot(update(loo, block = 7, gap = 2))
})
