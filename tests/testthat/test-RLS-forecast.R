test_that("a bootstrap does not resample start-up errors", {
  skip_without_fable()
  withr::local_seed(1)
  data <- tsibble::tsibble(t = 1:120, y = stats::rnorm(120, 0, 10), index = t)
  formula <- y ~ trend() + fourier(52, K = 3)
  fits <- fabletools::model(
    data,
    all = RLS(!!formula),
    long = RLS(!!formula, half_life = 1e6),
    short = RLS(!!formula, half_life = 100)
  )
  paths <- generics::generate(fits, h = 1, times = 3000, bootstrap = TRUE)
  spreads <- tapply(paths$.sim, paths$.model, stats::sd)
  errors <- residuals(fits["short"])$.resid
  expect_gt(stats::sd(errors, na.rm = TRUE), 1.5 * spreads[["all"]])
  expect_equal(spreads[["long"]], spreads[["all"]], tolerance = 0.05)
  expect_equal(spreads[["short"]], spreads[["all"]], tolerance = 0.2)

  future <- tsibble::tsibble(t = 121, .innov = 1000, index = t)
  supplied <- generics::generate(fits["long"], future)
  expect_equal(supplied$.sim, forecast(fits["long"], h = 1)$.mean + 1000)
})
