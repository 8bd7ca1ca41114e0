test_that("text that is not of its encoding is rejected as an invalid argument", {
  bad <- `Encoding<-`("caf\xe9", "UTF-8")
  fit <- roll_lm(dist ~ 1, cars, start = 40)
  for (name in c("h", "step", "window", "select", "lasso")) {
    given <- set_names(list(bad), name)
    expect_error_kind(inject(roll_lm(dist ~ 1, cars, !!!given)), "argument", name)
    expect_error_kind(inject(roll_tune(dist ~ 1, cars, !!!given)), "argument", name)
  }
  expect_error_kind(tidy(fit, vcov = bad), "argument", "vcov")
  expect_error_kind(accuracy(fit, by = bad), "argument", "by")
  expect_error_kind(as_backtest(augment(fit), response = bad), "argument", "response")
})
