test_that("an index that has no order is rejected by name", {
  data <- cbind(cars, when = format(as.Date("2024-01-01") + 0:49, "%d/%m/%Y"), t = c(1:49, NA))
  expect_error_kind(roll_lm(dist ~ speed, data, index = when), "index", "`when`.*01/01/2024")
  expect_error_kind(roll_lm(dist ~ speed, data, index = t), "index", "`t` is missing in row 50")
})

test_that("an integer64 index keeps its order, or is rejected where doubles would tie it", {
  skip_if_not_installed("bit64")
  fit <- function(step) {
    data <- cbind(cars, t = bit64::as.integer64(1.7e18) + bit64::as.integer64(step * 50:1))
    # bit64 warns that it rounds.
    suppressWarnings(roll_lm(dist ~ speed, data, 10, index = t))
  }
  expect_same_fit(fit(1001), roll_lm(dist ~ speed, cars[50:1, ], 10))
  expect_error_kind(fit(10), "index", "`t`.*too close")
})

test_that("an infinite time is rejected with the data's row numbers", {
  data <- data.frame(g = 1:2, t = c(3, Inf, -Inf, 1, 2, Inf), y = 1)
  expect_error_kind(roll_lm(y ~ 1, data, by = g, index = t), "index", "`t`.*infinite.*2, 3, 6")
})

test_that("months and quarters are counted as tsibble counts them", {
  skip_if_not_installed("tsibble")
  days <- as.Date("1890-01-01") + c(NA, 47 * 0:1200)
  indexes <- c(list(tsibble::yearmonth(days)), lapply(1:12, tsibble::yearquarter, x = days))
  for (index in indexes) {
    expect_equal(as_index_numbers(index), as.double(index))
  }
})
