test_that("several responses have the fitted values that each has alone, in the data's order", {
  withr::local_seed(1)
  data <- data.frame(cars, shop = c("a", "b"), day = 1:50)[sample(50), ]
  compute_fitted <- function(formula) {
    fitted(roll_lm(formula, data, start = 5, h = 2, step = 2, by = shop, index = day), h = 2)
  }
  speed <- compute_fitted(speed ~ day)
  expect_equal(
    compute_fitted(cbind(dist, speed) ~ day),
    cbind(dist = compute_fitted(dist ~ day), speed)
  )
  expect_equal(
    compute_fitted(cbind(log(dist), speed) ~ day),
    cbind(dist = compute_fitted(log(dist) ~ day), speed)
  )
})
