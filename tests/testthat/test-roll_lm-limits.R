test_that("the help page states the limits that the code has", {
  expect_equal(
    the$core[c("columns", "responses", "max_recursive_lags", "rows")],
    list(columns = 1000, responses = 5000, max_recursive_lags = 2000, rows = 2^31 - 1)
  )
  expect_equal(c(max_horizons, max_gap_points, max_years), c(1e4, 1e7, 5e4))
})

test_that("too many columns are rejected, from any kind of term", {
  data <- data.frame(y = 1:3000 + 0, x = 1, a = factor(1:300), b = factor(1:100), t = 1:3000)
  formulas <- c(y ~ factor(t), y ~ a * b, y ~ a:b, y ~ season(1e9), y ~ trend(knots = 1:1e6))
  for (formula in formulas) {
    expect_error_kind(roll_lm(formula, data), "limit", "limit is 1000")
  }
  wide <- data.frame(y = 1:3, matrix(0, 3, 1001))
  expect_error_kind(roll_lm(y ~ ., wide), "limit", "limit is 1000")
  for (formula in c(y ~ .^40, y ~ .^3, y ~ . * . * . * ., y ~ lag(X1, 1:900):lag(X2, 1:900))) {
    expect_error_kind(roll_lm(formula, wide[1:41]), "limit", "limit is 1000")
  }
})

test_that("the maximum number of columns can be fitted", {
  set.seed(1)
  data <- simulate_regression(11, 999)
  x <- scale(data[1:10, -1], scale = FALSE)
  beta <- t(x) %*% solve(tcrossprod(x) + diag(10), data$y[1:10] - mean(data$y[1:10]))
  expected <- mean(data$y[1:10]) + sum((unlist(data[11, -1]) - attr(x, "scaled:center")) * beta)
  fit <- with_lane_count(1L, roll_lm(y ~ ., data, window = 10, step = 2, ridge = 1))
  expect_equal(fitted(fit)[[11]], expected)
})

test_that("a formula of hundreds of terms is read", {
  data <- data.frame(y = 1:3, matrix(0, 3, 900))
  formula <- reformulate(c(names(data)[-1], "lag(y, 1:50)", "X1:X2"), "y")
  expect_length(roll_lm(formula, data, start = 3)$plan$design$terms, 952)
})

test_that("too many responses, horizons or iterated lags are rejected", {
  y <- matrix(0, 3, 5001)
  expect_error_kind(roll_lm(y ~ 1), "limit", "5000 responses")
  expect_error_kind(roll_lm(dist ~ speed, cars, h = 10001), "argument", "between 1 and 10000")
  expect_error_kind(roll_lm(dist ~ lag(dist, 2001), cars, 10, h = 3000), "limit", "at most 2000")
})

test_that("a result too large for memory is rejected with its size", {
  y <- matrix(0, 30000, 100)
  limit <- mem.maxVSize()
  on.exit(mem.maxVSize(limit))
  # Below the result, and above any heap that an earlier test in this process has left.
  mem.maxVSize(1e5)
  expect_error_kind(roll_lm(y ~ 1, h = 10000), "memory", "200 GB")
})

test_that("a result that R cannot allocate is an error, and leaks no memory", {
  skip_if_not_installed("callr")
  skip_unless_installed_build()
  result <- callr::r(
    function() {
      used <- function() gc()["Vcells", 2]
      mem.maxVSize(100)
      before <- used()
      fit <- function() rollfit::roll_lm(y ~ 1, data.frame(y = stats::runif(3e6)), h = 4)
      list(error = tryCatch(fit(), error = class), leaked = used() - before)
    },
    env = c(callr::rcmd_safe_env(), R_VSIZE = "16M")
  )
  expect_true("rollfit_error_memory" %in% result$error)
  expect_lt(result$leaked, 10)
})

test_that("an outlying time is rejected before its gap is filled", {
  skip_if_not_installed("tsibble")
  data <- data.frame(time = .POSIXct(c(1:9, 4e9), "UTC"), y = 1:10)
  expect_error_kind(roll_lm(y ~ 1, tsibble::as_tsibble(data, index = time)), "limit", "4000000000")
  expect_error_kind(roll_lm(y ~ 1, data, index = time), "limit", "4000000000")
  expect_error_kind(
    roll_lm(y ~ 1, data, index = time, window = "1000000000 years", gaps = "skip"),
    "limit",
    "years"
  )
})

test_that("a basis that is too wide is rejected before it is computed", {
  poly <- function(...) stop("It was computed.")
  expect_error_kind(roll_lm(dist ~ poly(speed, 2000, raw = TRUE), cars), "limit", "2000 columns")
  expect_error_kind(online_lm(dist ~ poly(speed, sqrt(speed), degree = 50), cars), "limit")
})
