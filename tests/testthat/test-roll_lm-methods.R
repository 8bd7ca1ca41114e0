test_that("p-values equal pt()'s at any degrees of freedom, far into the tails", {
  t <- c(0, -10^seq(-8, 1.5, by = 0.05), 10^seq(-8, 1.5, by = 0.05))
  df <- c(0.2, 1:26, 23.5, 249.7, 1e4, 1e8)
  p <- test_coefficients(rep(t, length(df)), 1, df)$p.value
  expect_lt(max(abs(p / (2 * pt(-abs(t), rep(df, each = length(t)))) - 1)), 1e-12)

  t <- c(1e200, Inf, NA, 1, 1)
  p <- test_coefficients(t, 1, c(1, 5, 5, 0, NA))$p.value
  expect_equal(p * c(1e200, 1, 1, 1, 1), c(2 / pi, 0, NA, NA, NA))
})

test_that("tidy() keeps origins and terms together in a long series", {
  withr::local_seed(1)
  data <- data.frame(x = rnorm(30000), z = rnorm(30000), y = rnorm(30000))
  table <- tidy(roll_lm(y ~ x + z, data, window = 30), conf.int = TRUE)
  for (origin in c(30, 10952, 10953, 30000)) {
    refit <- lm(y ~ x + z, data[origin - 29:0, ])
    expected <- cbind(coef(summary(refit)), confint(refit))
    expect_equal(as.matrix(table[table$.origin == origin, -(1:2)]), expected, ignore_attr = TRUE)
  }
})

test_that("nobs() counts the usable rows through each origin, for each response", {
  counts <- nobs(roll_lm(cbind(Ozone, Temp) ~ Wind, airquality, window = 20))
  expect_identical(counts[, "Temp"], rep(c(NA, 20L), c(19, 134)))
  expect_identical(counts[[40, "Ozone"]], nobs(lm(Ozone ~ Wind, airquality[21:40, ])))
})

test_that("print() and summary() describe a fit", {
  air <- roll_lm(log(AirPassengers) ~ trend(), start = 60, h = 12)
  expect_snapshot(air)
  expect_snapshot(summary(roll_lm(cbind(mpg, hp) ~ wt, mtcars, by = am)))
})

test_that("print() fits one screen", {
  withr::local_seed(1)
  names <- paste0("a_long_name_", 1:60)
  data <- set_names(as.data.frame(matrix(rnorm(60 * 200), 200)), names)
  data[paste0("key_", names)] <- 1
  formula <- reformulate(names[-1], names[[1]])
  lines <- capture.output(roll_lm(formula, data, 5, h = 50, by = tidyselect::starts_with("key")))
  expect_lte(sum(pmax(ceiling(nchar(lines) / 80), 1)), 24)
})

test_that("the times of a ts are printed in calendar notation", {
  get_origin_line <- function(y) {
    grep("Origins", capture.output(roll_lm(y ~ 1, start = 6)), value = TRUE)
  }
  expect_match(get_origin_line(UKgas), "from 1961 Q2 to 1986 Q4")
  expect_match(get_origin_line(Nile), "from 1876 to 1970")
  expect_match(get_origin_line(EuStockMarkets[, 1]), "from 1991(135) to 1998(169)", fixed = TRUE)
})

test_that("summary() returns the errors and the coefficients' ranges", {
  fit <- roll_lm(dist ~ speed, cars, start = 10, h = 2)
  measures <- c("n", "ME", "RMSE", "MAE")
  expect_equal(summary(fit)$errors[measures], as.data.frame(accuracy(fit)[measures]))
  expect_equal(summary(fit)$coefficients$max, unname(apply(coef(fit), 2, max, na.rm = TRUE)))
  expect_equal(summary(fit)$coefficients$last, unname(coef(lm(dist ~ speed, cars))))
})

test_that("a fit with no forecasts or no coefficients prints", {
  expect_output(print(summary(roll_lm(dist ~ speed, cars, start = 50))), "1 at 50")
  expect_output(print(summary(roll_lm(dist ~ 0 + offset(lag(dist)), cars, start = 5))), "RMSE")
})

test_that("a chunk with no origin has empty results", {
  before <- roll_lm(dist ~ speed, cars[1:20, ], start = 5, step = 10)
  chunk <- roll_lm(as_online(before), cars[21:22, ])
  expect_output(expect_no_warning(print(summary(chunk))), "Origins: +0")
  expect_equal(nrow(accuracy(chunk)), 0)
  expect_equal(nrow(tidy(chunk)), 0)
  expect_true(all(is.na(as_tscv(chunk))))
  skip_if_not_installed("ggplot2")
  expect_error(plot(chunk, "coef"), class = "rollfit_error_too_short")
})
