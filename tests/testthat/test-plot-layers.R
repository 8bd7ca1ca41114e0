test_that("a thinned line keeps its ends, its spikes and its gaps", {
  withr::local_seed(1)
  y <- rnorm(1e5)
  spikes <- c(777, 50001, 99998)
  y[spikes] <- c(50, -50, 9)
  y[20000:21000] <- NA
  retained <- thin_line(y, rep(1:2, each = 5e4))
  expect_lt(length(retained), 5000)
  expect_true(all(c(1, 5e4, 1e5, spikes) %in% retained))
  expect_true(anyNA(y[retained]))
  expect_equal(thin_line(y[1:100]), 1:100)
})

test_that("a thinned band encloses the original band", {
  withr::local_seed(1)
  y <- rnorm(20011)
  band <- thin_band(y - 1, y + 1)
  expect_lte(length(band$rows), 1000)
  expect_true(all(approx(band$rows, band$lower, seq_along(y))$y <= y - 1))
  expect_true(all(approx(band$rows, band$upper, seq_along(y))$y >= y + 1))
})

test_that("a long combination's weights are drawn as the means of segments", {
  skip_if_not_installed("ggplot2")
  withr::local_seed(1)
  data <- data.frame(x = rnorm(3020), y = rnorm(3020))
  both <- roll_combine(roll_lm(y ~ x, data, 20), roll_lm(y ~ 1, data, 20), method = "best")
  drawn <- ggplot2::autoplot(both, "weights")$data
  all <- weights(both)
  expected <- aggregate(.weight ~ .model + I((.target - 21) %/% 3), all, mean)
  expect_equal(unique(drawn$time), seq(21, 3020, by = 3))
  expect_equal(sort(drawn$weight), sort(expected$.weight))
})
