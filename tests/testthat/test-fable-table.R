test_that("a forecast that has limits is drawn, after dplyr's verbs too", {
  skip_without_fable()
  for (package in c("ggtime", "ggdist", "dplyr")) {
    skip_if_not_installed(package)
  }
  withr::local_options(lifecycle_verbosity = "quiet")
  data <- tsibble::as_tsibble(Nile)
  fit <- roll_lm(log(value) ~ trend(), data, start = 60, h = 4)
  band <- function(plot) sort(ggplot2::layer_data(plot, 1)$ymax)
  for (interval in interval_kinds) {
    fable <- forecast(fit, level = 80, interval = interval)
    upper <- quantile(fable$value, 0.9)
    expect_equal(band(ggplot2::autoplot(fable, data, level = 80)), sort(upper))
    layer <- ggplot2::autolayer(fable[1:3, ], level = 80)
    expect_equal(band(ggplot2::ggplot() + layer), sort(upper[1:3]))
    later <- dplyr::mutate(dplyr::filter(fable, index > min(index)), width = .upper - .lower)
    expect_equal(band(ggplot2::autoplot(later, level = 80)), sort(upper[-1]))
    actual <- tsibble::append_row(data, 4)
    actual$value[101:104] <- 500
    expect_equal(accuracy(fable, actual)$ME, mean(500 - fable$.mean), tolerance = 1e-6)
  }
})

test_that("a fable whose response is not a column of the data says how to score it", {
  skip_without_fable()
  data <- tsibble::as_tsibble(Nile)
  fable <- fabletools::as_fable(roll_lm(cumulative(value) ~ 1, data, start = 90, h = 3))
  expect_error_kind(accuracy(fable, data), "data", "cumulative.value.*accuracy.fit")
  expect_error_kind(accuracy(fable[fable$h == 3, ], data), "data", "accuracy.fit")
})

test_that("a fable is drawn in a session that has not attached fabletools", {
  skip_without_fable()
  for (package in c("callr", "ggplot2", "ggdist")) {
    skip_if_not_installed(package)
  }
  plot_class <- function(load_plot_methods) {
    loadNamespace("fabletools")
    load_plot_methods()
    data <- tsibble::tsibble(t = 1:2, y = distributional::dist_normal(1:2), index = t)
    class(ggplot2::autoplot(fabletools::as_fable(data, response = "y", distribution = y)))
  }
  load <- set_env(load_plot_methods, asNamespace("rlang"))
  expect_true("ggplot" %in% callr::r(plot_class, list(load)))
})
