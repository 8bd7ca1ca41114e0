test_that("an unsupported method is an error that names an alternative", {
  model <- online_lm(dist ~ speed, cars)
  expect_error_kind(fitted(model), "argument", "predict")
  expect_error_kind(residuals(model), "argument", "roll_lm")
  expect_error_kind(coef(loo_lm(dist ~ speed, cars)), "argument", "`lm")
  expect_error_kind(coef(roll_tune(dist ~ speed, cars, window = 8:9)), "argument", "roll_lm")
})

test_that("a backtest with no single model has no coef() result", {
  fit <- roll_lm(dist ~ speed, cars, start = 40)
  expect_error_kind(coef(roll_combine(fit, fit)), "argument", "no single model")
  expect_error_kind(coef(as_backtest(augment(fit))), "argument", "no single model")
})
