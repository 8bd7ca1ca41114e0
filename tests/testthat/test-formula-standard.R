test_that("other packages' terms are errors that suggest rollfit's syntax", {
  expect_suggestion <- function(formula, suggestion) {
    error <- expect_rollfit_error(roll_lm(formula, cars, 20), NULL)
    expect_match(
      conditionMessage(error),
      paste0("In rollfit, that is `", suggestion, "`"),
      fixed = TRUE
    )
  }
  expect_suggestion(dist ~ fourier(dist, K = 3), "fourier(K = 3)")
  expect_suggestion(dist ~ L(dist), "lag(dist)")
  expect_suggestion(dist ~ L(speed, 2), "lag(speed, 2)")
  expect_suggestion(dist ~ shift(dist), "lag(dist)")
  expect_suggestion(dist ~ lag(diff(dist)), "lag(difference(dist), 1)")
})
