skip_if_not_installed("ggplot2")

test_that("a comparison's line ends at the total saving, however long it is", {
  data <- simulate_drifting_series(20000)
  fit <- roll_lm(y ~ x, data, window = 20, h = 2)
  benchmark <- roll_lm(y ~ 1, data, start = 20, h = 2)
  line <- ggplot2::layer_data(ggplot2::autoplot(roll_compare(fit, benchmark), h = 2), 2)
  expect_lt(nrow(line), 3000)
  saving <- sum(residuals(benchmark, 2)^2 - residuals(fit, 2)^2, na.rm = TRUE)
  expect_equal(line$y[[nrow(line)]], saving)
})

test_that("series are chosen by argument, or by keeping their rows", {
  fit <- function(formula) roll_lm(formula, simulate_drifting_panel(), 30, h = 2, by = id)
  panels <- function(...) levels(ggplot2::autoplot(...)$data$panel)
  comparison <- roll_compare(fit(y ~ x), fit(y ~ 1))
  for (table in list(comparison, cusum_test(fit(y ~ x)))) {
    expect_equal(panels(table), c("a", "b"))
    expect_equal(panels(table, series = "b"), "b")
    expect_equal(panels(table[table$id == "b", ]), "b")
    expect_error(panels(table, series = "c"), "series", class = "rollfit_error")
    expect_error(panels(table[0, ]), "no rows", class = "rollfit_error")
    expect_error(panels(table["n"]), "keys", class = "rollfit_error")
  }
  expect_error(panels(comparison, h = 3), "up to 2", class = "rollfit_error")
})

test_that("the CUSUM path and boundary are strucchange's", {
  skip_if_not_installed("strucchange")
  process <- strucchange::efp(Nile ~ 1, type = "Rec-CUSUM")
  drawn <- ggplot2::autoplot(cusum_test(roll_lm(Nile ~ 1)), level = 99)$data
  expect_equal(drawn$time, time(process$process)[-1])
  expect_equal(drawn$y, process$process[-1])
  # strucchange finds its boundary to uniroot()'s default tolerance.
  expect_equal(drawn$boundary, strucchange::boundary(process, 0.01)[-1], tolerance = 1e-4)
})

test_that("plot() draws what autoplot() gives", {
  withr::local_pdf(NULL)
  fit <- roll_lm(dist ~ speed, cars)
  tuned <- roll_tune(dist ~ speed, cars, window = 8:9)
  for (x in list(roll_compare(fit, update(fit, . ~ 1)), cusum_test(fit), tuned)) {
    expect_equal(expect_invisible(plot(x))$data, ggplot2::autoplot(x)$data)
  }
})
