test_that("as_fable() goes through accuracy(), hilo() and autoplot()", {
  skip_without_fable()
  data <- slice_two_series(tsibbledata::aus_retail, 40)
  fit <- roll_lm(log(Turnover) ~ trend() + season(), data, start = 36, h = 2)
  fable <- fabletools::as_fable(fit)

  measures <- list(RMSE = fabletools::RMSE, CRPS = fabletools::CRPS)
  scores <- accuracy(fable, data, measures, by = c("State", "Industry", "h", ".model"))
  expect_equal(scores$RMSE, accuracy(fit)$RMSE, tolerance = 1e-7)
  # fable averages a thousand quantile scores.
  expect_equal(scores$CRPS, accuracy(fit)$CRPS, tolerance = 2e-3)

  limits <- fabletools::hilo(fable, 80)$`80%`
  normal <- fabletools::as_fable(update(fit, I(log(Turnover)) ~ .))[[6]]
  expect_equal(log(limits$upper), quantile(normal, 0.9))

  skip_if_not_installed("ggtime")
  # fabletools' own method points to ggtime's, and is the one that runs if it was loaded last.
  withr::local_options(lifecycle_verbosity = "quiet")
  first <- fable[fable$.id == 1, ]
  plot <- ggplot2::autoplot(first, level = NULL)
  expect_equal(sort(ggplot2::layer_data(plot)$y), sort(first$.mean), tolerance = 1e-7)
})

test_that("as_fable() finds an index for any data", {
  skip_without_fable()
  monthly <- fabletools::as_fable(roll_lm(AirPassengers ~ trend(), start = 120, step = 12))
  expect_equal(monthly$index, tsibble::as_tsibble(AirPassengers)$index[c(121, 133)])
  expect_equal(format(tsibble::interval(monthly)), "1M")

  unusual_names <- set_names(cars, c("x", "{a} %s"))
  basic <- fabletools::as_fable(roll_lm(`{a} %s` ~ x, unusual_names, start = 48), model = "line")
  expect_named(basic, c(".id", ".model", ".target", "{a} %s", ".mean", "h"))
  expect_equal(basic$.target, 49:50)
  expect_equal(basic$.model, c("line", "line"))
  expect_equal(nrow(fabletools::as_fable(roll_lm(dist ~ speed, cars, start = 50))), 0)
})

test_that("as_fable() turns zoo's months into tsibble's", {
  skip_without_fable()
  skip_if_not_installed("zoo")
  data <- zoo::zoo(as.matrix(cars), zoo::as.yearmon(2000 + 0:49 / 12))
  fable <- fabletools::as_fable(roll_lm(dist ~ speed, data, start = 48))
  expect_equal(format(fable$time), c("2004 Jan", "2004 Feb"))
})

test_that("as_fable() calls the horizon .h where the data have an h", {
  skip_without_fable()
  fable <- fabletools::as_fable(roll_lm(h ~ 1, data.frame(h = cars$dist), start = 48))
  expect_named(fable, c(".id", ".model", ".target", "h", ".mean", ".h"))
})

test_that("an index that tsibble does not take gives an error that names it", {
  skip_without_fable()
  skip_if_not_installed("data.table")
  fit <- roll_lm(dist ~ 1, cbind(cars, clock = data.table::as.ITime(1:50)), index = clock)
  expect_error_kind(fabletools::as_fable(fit), "index", "`clock`")
})

test_that("a column may be called index", {
  skip_without_fable()
  fable <- fabletools::as_fable(roll_lm(index ~ 1, data.frame(index = cars$dist), start = 48))
  expect_identical(tsibble::index_var(fable), ".target")
  expect_equal(fable$.mean, cumsum(cars$dist)[48:49] / 48:49)
})
