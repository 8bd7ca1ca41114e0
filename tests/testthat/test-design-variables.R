test_that("data that change in place leave a fit as it was, or it is rejected", {
  skip_if_not_installed("data.table")
  set.seed(1)
  expect_fit_unchanged <- function(rows, column) {
    data <- data.frame(y = rnorm(rows), x1 = rnorm(rows), x2 = rnorm(rows))
    fit <- roll_lm(y ~ x1 + exp(x2), data, rows - 10)
    before <- list(augment(fit), coef(fit))
    data.table::set(data.table::setDT(data), 5L, column, 9)
    expect_identical(list(augment(fit), coef(fit)), before)
  }
  for (column in c("y", "x1", "x2")) {
    expect_fit_unchanged(100, column)
  }
  expect_fit_unchanged(5000, "x2")
  expect_error_kind(expect_fit_unchanged(5000, "x1"), "changed", "in place")
  expect_error_kind(expect_fit_unchanged(5000, "y"), "changed", "in place")
})

test_that("a formula with no variable is rejected for its response", {
  expect_error_kind(roll_lm(cumulative(1) ~ 1, cars), "formula", "a value for each")
})
