test_that("the plot has each error, and marks those that are not estimable", {
  skip_if_not_installed("ggplot2")
  loo <- loo_lm(mpg ~ wt + factor(carb), mtcars)
  points <- ggplot2::layer_data(ggplot2::autoplot(loo), 2)
  expect_equal(points[c("x", "y")], data.frame(x = fitted(loo), y = residuals(loo)))
  expect_equal(points$colour == plot_colours[["accent"]], mtcars$carb > 4)
  expect_error(ggplot2::autoplot(loo, series = 2), "`series`", class = "rollfit_error")
})

test_that("many rows are thinned, and the outliers stay", {
  skip_if_not_installed("ggplot2")
  withr::local_seed(1)
  data <- simulate_loo_data(30000)
  data$y[1:3] <- c(-50, 60, 70)
  loo <- loo_lm(y ~ x, data, by = g)
  points <- ggplot2::autoplot(loo)$data
  expect_lt(nrow(points), 10000)
  expect_true(all(residuals(loo)[1:3] %in% points$y))
})
