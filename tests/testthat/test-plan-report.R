test_that("weekends that a tsibble fills with gaps are reported", {
  skip_if_not_installed("tsibble")
  days <- as.Date("2020-01-06") + 0:499
  data <- tsibble::tsibble(t = days[format(days, "%u") < "6"], y = sin(seq_along(t)), index = t)
  advice <- "every weekend.*gaps = .skip."
  expect_message(roll_lm(y ~ 1, data, window = 250), advice, class = "rollfit_message_gaps")
  expect_error_kind(roll_lm(y ~ lag(y, 1:5), data), "too_short", advice)
  expect_match(capture_messages(roll_lm(y ~ lag(y, 1:5), data, 100))[[1]], advice)
  expect_silent(roll_lm(y ~ trend(), data, 100))
})

test_that("a call that can make no forecast names the column that is the cause", {
  data <- transform(cars, absent = NA, early = replace(speed, 30:50, NA))
  expect_message(roll_lm(dist ~ speed + absent, data, 30), "`absent` is missing in every row")
  expect_error_kind(roll_lm(dist ~ speed + absent, data), "too_short", "`absent` is missing")
  expect_message(roll_lm(dist ~ early, data, 30), "`early` is missing at every target")
  expect_message(roll_lm(dist ~ speed, data, 30, weights = 0 * speed), "weight")
  expect_message(roll_lm(dist ~ speed, data, 30, min_obs = 60), "`min_obs`")
})

expect_aliased <- function(code, label) {
  condition <- expect_message(code, class = "rollfit_message_aliased")
  expect_match(conditionMessage(condition), label, fixed = TRUE)
}

test_that("a term that is aliased at every origin is named", {
  set.seed(1)
  data <- transform(simulate_panel(40, 3), size = match(g, letters), block = (t - 1) %/% 10)
  fit <- function(formula, ...) roll_lm(formula, data, 10, by = g, index = t, ...)
  expect_aliased(fit(y ~ lag(y) + lag(ave(y, t)), pool = TRUE), "`lag(ave(y, t))` is")
  expect_aliased(fit(y ~ ave(x1, t, FUN = rank), pool = TRUE), "`ave(x1, t, FUN = rank)` is")
  expect_aliased(fit(y ~ x1 + size), "`size` is")
  expect_aliased(fit(y ~ x1 + size, decay = 0.9), "`size` is")
  expect_aliased(fit(cbind(y, x2) ~ size + x1), "`size` is")
  expect_aliased(fit(y ~ x1 + I(2 * x1) + size, step = 3), "`I(2 * x1)` and `size` are")
  expect_aliased(fit(y ~ lag(y) + size, h = 2:3, direct = TRUE), "`size` is")
  expect_aliased(fit(y ~ x1 + f, split = f, pool = TRUE), "`f` is")
  expect_aliased(fit(y ~ x1 + block, window = 10, step = 10), "`block` is")
})

test_that("a term that has a coefficient at some origin is not reported", {
  set.seed(1)
  data <- transform(simulate_panel(200, 3), size = match(g, letters), rare = g == "b" & t == 30)
  fit <- function(formula, ...) roll_lm(formula, data, 10, by = g, index = t, ...)
  expect_silent(fit(y ~ x1 + size, pool = TRUE))
  expect_silent(fit(y ~ x1 + rare))
  expect_silent(fit(y ~ x1 + rare, window = 5))
  expect_silent(fit(y ~ x1 + size, ridge = 1))
  expect_silent(fit(y ~ x1 + optional(I(2 * x1))))

  days <- data.frame(date = as.Date("2020-01-06") + 0:199, y = rnorm(200))
  weekdays <- days[(0:199) %% 7 < 5, ]
  expect_silent(roll_lm(y ~ season("week"), weekdays, 20, index = date))
  expect_silent(roll_auto(y ~ season("week"), days, index = date))
})

test_that("the aliasing check does not rerun the engine for a full-rank fit", {
  set.seed(1)
  data <- transform(simulate_panel(500, 1), rare = t == 30)
  local_mocked_bindings(find_estimated_terms = function(plan) stop("The engine ran again."))
  expect_silent(roll_lm(y ~ x1 + f + lag(y, 1:3) + season(12) + rare, data))
  expect_silent(roll_lm(y ~ x1 + x2, data, window = 20))
})
