make_laps <- function(times, units) data.frame(lap = as.difftime(times, units = units))

test_that("a difftime keeps the units of the first rows", {
  s <- online_moments(make_laps(c(30, 90), "mins"))
  expected <- compute_reference_moments(cbind(lap = c(30, 90, 60, 150)))
  expect_equal(moments(update(s, make_laps(c(1, 2.5), "hours"))), expected)
  expect_equal(moments(update(s, make_laps(c(1, 2.5), "hours")$lap)), expected)
  expect_equal(moments(merge(s, online_moments(make_laps(c(3600, 9000), "secs")))), expected)
  skip_if_not_installed("lubridate")
  expect_equal(moments(update(s, data.frame(lap = lubridate::minutes(c(60, 150))))), expected)
  expect_equal(roll_moments(lubridate::minutes(1:2))$mean[, 1], c(60, 90))
})

test_that("a logical NA column has no type, whether it comes first or later", {
  untyped <- data.frame(lap = NA)
  for (s in list(
    update(online_moments(untyped), make_laps(30, "mins")),
    update(online_moments(make_laps(30, "mins")), untyped),
    merge(online_moments(untyped), online_moments(make_laps(30, "mins")))
  )) {
    expect_equal(moments(update(s, make_laps(1, "hours")))$mean, c(lap = 45))
  }
})

test_that("numbers and durations do not mix, but all kinds of number do", {
  with_units <- online_moments(make_laps(30, "mins"))
  unitless <- online_moments(data.frame(lap = 1L))
  expect_error_kind(update(with_units, data.frame(lap = 30)), "data", "`lap`")
  expect_error_kind(update(unitless, make_laps(30, "mins")), "data", "`lap`")
  expect_error_kind(merge(with_units, unitless), "data", "`lap`")
  expect_equal(moments(update(update(unitless, 2.5), TRUE))$mean, c(lap = 1.5))
})

test_that("the named columns of a matrix are matched, within a data frame too", {
  x <- as.matrix(trees)
  first <- online_moments(data.frame(m = I(x[1:20, ])))
  later <- data.frame(m = I(x[21:31, 3:1]))
  expect_equal(moments(update(first, later)), compute_reference_moments(x))
  expect_equal(
    moments(merge(first, online_moments(x[21:31, c(2, 3, 1)]))),
    compute_reference_moments(x)
  )
})
