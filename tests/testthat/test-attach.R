skip_on_cran()
skip_if_not_installed("callr")

# Attaches `packages` in a fresh R, and reports what rollfit masks and what the generics return.
attach_in_order <- function(packages) {
  source <- if (is_installed("pkgload") && pkgload::is_dev_package("rollfit")) pkgload::pkg_path()
  callr::r(args = list(packages, source), function(packages, source) {
    for (package in packages) {
      if (package == "rollfit" && !is.null(source)) {
        pkgload::load_all(source, compile = FALSE, export_all = FALSE, helpers = FALSE)
      } else {
        library(package, character.only = TRUE)
      }
    }
    others <- setdiff(grep("^package:", search(), value = TRUE), "package:rollfit")
    differs <- function(name) {
      actual <- getExportedValue("rollfit", name)
      reference <- lapply(lapply(others, as.environment), get0, x = name, inherits = FALSE)
      !all(vapply(Filter(Negate(is.null), reference), identical, NA, actual))
    }
    fit <- roll_lm(log(AirPassengers) ~ trend() + lag(log(AirPassengers)), start = 140)
    list(
      masked = Filter(differs, getNamespaceExports("rollfit")),
      loaded = loadedNamespaces(),
      accuracy = accuracy(fit),
      forecast = class(forecast(fit, h = 2)),
      plot = if (exists("autoplot")) class(autoplot(fit)),
      fable = if (exists("as_fable")) class(as_fable(fit)),
      reference = if (exists("naive")) colnames(accuracy(forecast(naive(Nile), h = 1)))
    )
  })
}

test_that("rollfit works alone, and loads none of the packages it works with", {
  separate <- attach_in_order("rollfit")
  expect_length(separate$masked, 0)
  expect_equal(separate$accuracy$n, 4)
  expect_false(any(c("fabletools", "forecast", "ggplot2", "tsibble") %in% separate$loaded))
})

test_that("rollfit masks nothing and still dispatches, attached first or last", {
  skip_without_fable()
  skip_if_not_installed("forecast")
  book <- if (is_installed("fpp3")) "fpp3" else c("dplyr", "ggplot2", "tsibble", "fable")
  expected <- accuracy(roll_lm(log(AirPassengers) ~ trend() + lag(log(AirPassengers)), start = 140))
  for (order in list(c("rollfit", book, "forecast"), c("forecast", book, "rollfit"))) {
    result <- attach_in_order(order)
    expect_length(result$masked, 0)
    expect_equal(result$accuracy, expected)
    expect_true("forecast" %in% result$forecast)
    expect_true("ggplot" %in% result$plot)
    expect_true("fbl_ts" %in% result$fable)
    expect_true("RMSE" %in% result$reference)
  }
})
