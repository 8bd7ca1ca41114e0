fit_and_merge <- function(case, chunks) {
  do.call(merge, lapply(chunks, call_with_case, f = online_lm, case = case))
}

test_that("merged models equal the model of all the rows, and can be updated", {
  set.seed(1)
  for (case in list_stream_cases()) {
    data <- simulate_stream_data(120, keys = 3)
    expected <- get_last_estimates(call_with_case(roll_lm, case, data, start = 1))
    partitions <- list(50, c(1, 2, 60, 61), sample(109, 3))
    for (ends in if (is_long_run()) partitions else partitions[2]) {
      model <- update(fit_and_merge(case, split_after_rows(data[1:110, ], ends)), data[111:120, ])
      expect_equal(get_estimates(model), expected, tolerance = 1e-9, label = deparse1(case))
    }
    parts <- lapply(split_after_rows(data, c(1, 40)), call_with_case, f = online_lm, case = case)
    model <- merge(parts[[1]], merge(parts[[2]], parts[[3]]))
    expect_equal(get_estimates(model), expected, tolerance = 1e-9, label = deparse1(case))
  }
})

test_that("the boundary between models may fall in a gap, or within a time point", {
  set.seed(2)
  tied <- transform(simulate_stream_data(60), t = rep(1:10, each = 6))
  case <- quote(list(y ~ x + trend(), index = t, decay = 0.8))
  expected <- get_last_estimates(call_with_case(roll_lm, case, tied))
  expect_equal(get_estimates(fit_and_merge(case, split_after_rows(tied, c(15, 16, 40)))), expected)

  skip_if_not_installed("tsibble")
  data <- transform(simulate_stream_data(60), t = tsibble::yearquarter("2000 Q1") + c(1:30, 36:65))
  data <- tsibble::as_tsibble(data, index = t)
  knot <- tsibble::yearquarter("2011 Q1")
  case <- bquote(list(y ~ lag(y) + trend(.(knot)) + season(), half_life = 15))
  expected <- get_last_estimates(call_with_case(roll_lm, case, data))
  expect_equal(get_estimates(fit_and_merge(case, split_after_rows(data, c(1, 30)))), expected)
})

test_that("shifting a trend does not perturb columns of extreme scale", {
  set.seed(3)
  data <- transform(simulate_stream_data(), x = 1e60 * x, z = 1e-60 * z)
  case <- quote(list(y ~ x + z + trend() + I(trend()^2) + f * season(2)))
  expected <- coef(call_with_case(online_lm, case, data))
  ratios <- coef(fit_and_merge(case, split_after_rows(data, 45))) / expected
  expect_equal(ratios, expected / expected)
})

test_that("a merge that would be inexact is an error", {
  set.seed(4)
  data <- simulate_stream_data()
  earlier <- data[1:45, ]
  later <- data[46:90, ]
  merge_halves <- function(formula) merge(online_lm(formula, earlier), online_lm(formula, later))
  model <- online_lm(y ~ x, earlier)

  expect_rollfit_error(merge(model, online_lm(y ~ z, later)), "formulas")
  expect_rollfit_error(merge(model, online_lm(y ~ 0 + x, later)), "formulas")
  expect_rollfit_error(merge(model, online_lm(y ~ x, later, decay = 0.9)), "decay")
  expect_rollfit_error(merge(model, online_lm(y ~ x, later, window = 9)), "window")
  expect_rollfit_error(merge(model, online_lm(y ~ x, later, weights = w)), "weights")
  expect_rollfit_error(merge(model, online_lm(y ~ x, later, by = g)), "keys")
  expect_rollfit_error(merge(model, online_lm(y ~ x, later, index = t)), "indexes")
  expect_rollfit_error(merge(model, lm(y ~ x, later)), "online_lm")
  expect_rollfit_error(
    merge(online_lm(y ~ x, later, index = t), online_lm(y ~ x, earlier, index = t)),
    "goes back"
  )
  with_power <- function(k, rows) online_lm(y ~ I(z^k), rows)
  expect_rollfit_error(merge(with_power(2, earlier), with_power(2 + 1e-12, later)), "constants")
  expect_rollfit_error(merge_halves(y ~ poly(z, 2)), "different rows")
  expect_rollfit_error(merge_halves(y ~ 0 + trend()), "own start")
  expect_rollfit_error(merge_halves(y ~ x:trend()), "own start")
  expect_rollfit_error(merge_halves(y ~ trend(knots = 60)), "own start")
  expect_rollfit_error(merge_halves(y ~ I(trend() == 57)), "own start")
  expect_rollfit_error(merge_halves(y ~ I(x * trend())), "own start")
  expect_rollfit_error(merge_halves(y ~ offset(trend())), "own start")
  expect_rollfit_error(merge_halves(y ~ is.na(lag(x))), "lags")
})
