# Conformal offsets for one series and horizon by their definition, at each of `origins`.
compute_reference_offsets <- function(table, level, origins = table$.origin) {
  tail <- (100 - level) / 200
  limits <- matrix(NA_real_, length(origins), 2)
  for (i in seq_along(origins)) {
    known <- which(table$.target <= origins[[i]] & !is.na(table$.error))
    errors <- table$.error[known]
    n <- length(errors)
    if ((n + 1) * tail > 1 - 1e-9) {
      missed <- cbind(errors < limits[known, 1], errors > limits[known, 2])
      tail_probabilities <- tail + 0.005 * colSums(tail - missed, na.rm = TRUE)
      ranks <- pmin(pmax(floor((n + 1) * tail_probabilities + 1e-9), 1), n)
      limits[i, ] <- sort(errors)[c(ranks[[1]], n + 1 - ranks[[2]])]
    }
  }
  limits
}

expect_conformal <- function(fit, level, by = character()) {
  table <- as.data.frame(fit, level = level, interval = "conformal")
  expect_gt(mean(!is.na(table$.lower)), 0.3)
  for (part in split(table, table[c(".h", by)])) {
    limits <- part$.mean + compute_reference_offsets(part, level)
    expect_equal(cbind(part$.lower, part$.upper), limits)
  }
}

test_that("limits follow their definition at each horizon and step", {
  data <- simulate_drifting_series(250)
  data$y[c(40, 41, 90)] <- NA
  data$x[60] <- NA
  expect_conformal(roll_lm(y ~ x, data, start = 10, h = 3), 95)
  expect_conformal(roll_lm(y ~ x, data, start = 10, h = 5, step = 2), 80)
  expect_conformal(roll_lm(log(y) ~ lag(log(y)), data, window = 30, h = 2), 50)
})

test_that("series and responses each have separate error histories", {
  fit <- roll_lm(cbind(y, z) ~ x, simulate_drifting_panel(), start = 10, h = 2, by = id)
  expect_conformal(fit, 80, c("id", ".response"))
})

test_that("actual values at tied times become known together", {
  expect_conformal(roll_lm(y ~ x, simulate_drifting_panel(), start = 10, h = 2, index = day), 80)
})

test_that("gaps count as time points", {
  skip_if_not_installed("tsibble")
  data <- tsibble::as_tsibble(simulate_drifting_series()[-c(30:33, 70), ], index = day)
  expect_conformal(roll_lm(y ~ x, data, start = 10, h = 3), 80)
})

test_that("too few errors give no interval", {
  fit <- roll_lm(y ~ x, simulate_drifting_series(), start = 10)
  missing <- function(level) which(is.na(augment(fit, level, "conformal")$.upper))
  expect_equal(lapply(c(80, 90, 95, 99), missing), list(1:9, 1:19, 1:39, 1:140))
  expect_equal(
    nrow(augment(roll_lm(y ~ x, simulate_drifting_series(), start = 150), 80, "conformal")),
    0
  )
})

test_that("offsets at the end of the data use every error", {
  fit <- roll_lm(cbind(y, z) ~ x, simulate_drifting_panel(), start = 10, h = 3, by = id)
  offsets <- compute_final_offsets(
    list_error_histories(fit, data.frame(series = 2, h = 3:2, response = 1)),
    0.1
  )
  table <- subset(augment(fit), id == "b" & .response == "y" & .h == 3)
  limits <- compute_reference_offsets(table, 80, c(table$.origin, Inf))
  expect_equal(c(offsets$lower[[1]], offsets$upper[[1]]), limits[nrow(limits), ])
})

test_that("coverage is within two percentage points on skewed, heavy-tailed and jumping errors", {
  set.seed(1)
  n <- 4000
  shocks <- list(rexp(n)^2, rt(n, 2), rnorm(n, sd = rep(c(1, 3), each = n / 2)))
  for (shock in shocks) {
    data <- data.frame(y = as.vector(stats::filter(shock, 0.5, "recursive")))
    fit <- roll_lm(y ~ lag(y), data, start = 100, h = 4)
    for (level in c(80, 95)) {
      coverage <- accuracy(fit, level = level, interval = "conformal")$coverage
      expect_length(coverage, 4)
      expect_lt(max(abs(100 * coverage - level)), 2)
    }
  }
})

test_that("a wide pooled panel has steady intervals", {
  set.seed(1)
  data <- data.frame(time = rep(1:30, each = 2000), y = rnorm(60000))
  table <- augment(roll_lm(y ~ 1, data, start = 1, index = time), 80, "conformal")
  expect_lt(max(abs(table$.upper - qnorm(0.9)), na.rm = TRUE), 0.2)
})

# `table(level)` with both levels holds what it gives for each, under longer names.
expect_both_levels <- function(table, names = c(".lower", ".upper")) {
  both <- as.data.frame(table(c(95, 80)))
  for (level in c(80, 95)) {
    one <- as.data.frame(table(level))
    expect_equal(unname(both[paste0(names, "_", level)]), unname(one[names]))
    expect_equal(both[setdiff(names(one), names)], one[setdiff(names(one), names)])
  }
  expect_equal(ncol(both), ncol(one) + length(names))
}

test_that("several levels give the limits of predict.lm()", {
  table <- augment(roll_lm(dist ~ speed, cars, start = 49), level = c(99.5, 50))
  expect_equal(tail(names(table), 4), c(".lower_50", ".upper_50", ".lower_99.5", ".upper_99.5"))
  refit <- lm(dist ~ speed, cars[1:49, ])
  limits <- function(level) predict(refit, cars[50, ], interval = "prediction", level = level)[2:3]
  expect_equal(unlist(table[ncol(table) - 3:0], use.names = FALSE), c(limits(0.5), limits(0.995)))
})

test_that("every table takes several levels", {
  data <- as.data.frame(cbind(mdeaths, fdeaths))
  fit <- roll_lm(cbind(log(mdeaths), fdeaths) ~ trend(), data, start = 30, h = 2)
  tuned <- roll_tune(dist ~ speed, cars, start = 20, decay = c(0.9, 1))
  loo <- loo_lm(dist ~ speed, cars)
  scores <- c("winkler", "coverage")
  for (interval in c("t", "conformal")) {
    for (x in list(fit, tuned)) {
      expect_both_levels(function(level) as.data.frame(x, level = level, interval = interval))
      expect_both_levels(function(level) accuracy(x, level = level, interval = interval), scores)
    }
    expect_both_levels(function(level) forecast(fit, level = level, interval = interval))
  }
  expect_both_levels(function(level) tidy(tuned, level = level), scores)
  expect_both_levels(function(level) augment(loo, level = level))
  expect_both_levels(function(level) accuracy(loo, level = level), scores)
  expect_both_levels(function(level) forecast(as_online(fit), h = 2, level = level))
  expect_error(augment(fit, level = c(80, NA)), class = "rollfit_error_argument")
  expect_error(augment(fit, level = numeric()), class = "rollfit_error_argument")

  skip_if_not_installed("fabletools")
  fit <- roll_lm(value ~ trend(), tsibble::as_tsibble(mdeaths), start = 30)
  expect_both_levels(function(level) forecast(fit, h = 2, level = level))
})

test_that("plots draw each level", {
  skip_if_not_installed("ggplot2")
  fit <- roll_lm(dist ~ speed, cars, start = 20)
  for (type in list(NULL, "coef")) {
    both <- ggplot2::autoplot(fit, type, level = c(80, 95))
    for (i in 1:2) {
      one <- ggplot2::autoplot(fit, type, level = c(80, 95)[[i]])
      expect_equal(both$layers[[i]]$data, one$layers[[1]]$data)
    }
    expect_match(both$labels$subtitle, "80% and 95%")
  }
  boundaries <- function(level) {
    layers <- ggplot2::ggplot_build(ggplot2::autoplot(cusum_test(fit), level = level))$data
    sort(unique(unlist(lapply(layers, `[[`, "y"))))
  }
  expect_equal(boundaries(c(80, 95)), sort(union(boundaries(80), boundaries(95))))
})
