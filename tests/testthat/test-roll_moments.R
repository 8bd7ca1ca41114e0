moment_names <- names(moment_dimension_counts)

test_that("each row's moments are those of cov.wt(), solve() and mahalanobis()", {
  withr::local_seed(1)
  for (size in c(1, 2, 5)) {
    for (window in c(12, 130, Inf)) {
      for (decay in c(1, 0.95)) {
        x <- simulate_correlated_rows(700, size, missing = 10)
        w <- replace(rexp(700), sample(700, 4), c(0, NA))
        type <- sample(c("unbiased", "population"), 1)
        center <- sample(c(TRUE, FALSE), 1)
        use <- sample(c("complete", "pairwise"), 1)
        rolling <- roll_moments(
          x,
          12,
          what = c(moment_names, "mahalanobis"),
          type = type,
          center = center,
          use = use,
          window = window,
          decay = decay,
          weights = w
        )
        for (t in c(12, 128, 129, 513, 699)) {
          i <- max(1, t - window + 1):t
          expected <- compute_reference_moments(
            x[i, , drop = FALSE],
            w[i] * decay^(t - i),
            type,
            center,
            use
          )
          expect_equal(get_moments_at(rolling[moment_names], t), expected, tolerance = 1e-10)
          complete <- compute_complete_moments(
            x[i, , drop = FALSE],
            w[i] * decay^(t - i),
            type,
            center
          )
          distance <- mahalanobis(x[t + 1, ], center * complete$mean, complete$cov)
          expect_equal(rolling$mahalanobis[[t + 1]], distance)
        }
      }
    }
  }
})

test_that("results have a row for each row, and begin at the window or the first row", {
  rolling <- roll_moments(c(0, 2, 4), decay = 1 / 2)
  expect_equal(rolling$mean, cbind(c(0, 4 / 3, 20 / 7)))
  expect_equal(rolling$cov, array(c(NA, 2, 26 / 7), c(1, 1, 3)))
  sliding <- roll_moments(1:5, window = 3, what = c("weight", "mahalanobis"))
  expect_equal(sliding, list(weight = c(NA, NA, 3, 3, 3), mahalanobis = c(NA, NA, NA, 4, 4)))
  expect_equal(roll_moments(1:3, 1, window = 2, what = "mean")$mean[, 1], c(1, 1.5, 2.5))
})

test_that("a constant window has a variance of exactly 0, and none is negative", {
  variance <- roll_moments(c(0.9, 0.2, 0.7, 0.7, 0.7), window = 3)$cov[3:5]
  expect_equal(variance, c(0.13, 0.25 / 3, 0))
  expect_identical(variance[[3]], 0)

  withr::local_seed(2)
  x <- rep(rnorm(20) * 10^sample(-8:12, 20), each = 700)
  for (window in c(3, 50, 600)) {
    for (decay in c(1, 0.9)) {
      variance <- roll_moments(x, 2, window = window, decay = decay, weights = runif(14000))$cov
      expect_gte(min(variance[-1]), 0)
      expect_true(all(variance[rep(1:700, 20) >= window] == 0))
    }
  }
})

test_that("a constant has no covariance and no correlation", {
  rolling <- roll_moments(cbind(c(3e6, 1, 2), 0.7), window = 3, what = c("cov", "cor"))
  expect_identical(c(rolling$cov[1, 2, 3], rolling$cor[1, 2, 3]), c(0, NA))
})

test_that("an incomplete row is excluded from cov and cor", {
  x <- cbind(c(50, 2, 4, 7), c(NA, 3, 4, 9))
  rolling <- roll_moments(x, window = 4, what = c("cov", "cor"))
  expect_equal(c(rolling$cov[1, 2, 4], rolling$cor[1, 2, 4]), c(7.833333333, 0.968300631))
})

test_that("missing values in one column do not exclude rows from the others", {
  air <- airquality[1:4]
  air$Temp[1:100] <- NA
  rolling <- roll_moments(air, what = c("mean", "sd", "cov"))
  expect_equal(rolling$mean[, "Wind"], cumsum(air$Wind) / 1:153)
  expect_equal(rolling$sd[153, ], sapply(air, sd, na.rm = TRUE))
  expect_equal(rolling$cov[,, 153], cov(air, use = "complete.obs"))
  pairwise <- roll_moments(air, what = c("cov", "cor"), use = "pairwise", window = 60)
  expect_equal(pairwise$cov[,, 120], cov(air[61:120, ], use = "pairwise.complete.obs"))
  expect_equal(pairwise$cor[,, 120], cor(air[61:120, ], use = "pairwise.complete.obs"))
  expect_equal(pairwise$cov[,, 90], cov(air[31:90, ], use = "pairwise.complete.obs"))
})

test_that("min_obs counts the usable rows of each moment, and starts a window early", {
  x <- cbind(a = c(1, 2, 6, NA, NA, 4), b = c(NA, 5, 7, 9, 2, 1))
  rolling <- roll_moments(x, window = 4, min_obs = 3, what = c("mean", "cov", "weight"))
  expect_equal(rolling$mean, cbind(a = c(NA, NA, 3, 3, NA, NA), b = c(NA, NA, NA, 7, 5.75, 4.75)))
  expect_true(all(is.na(rolling$cov)))
  expect_equal(rolling$weight, c(0, 1, 2, 2, 2, 2))
  expect_equal(roll_moments(1:3, window = 60, min_obs = 2)$mean[, 1], c(NA, 1.5, 2))
})

test_that("moments about zero give the RiskMetrics variance, and are defined for a constant", {
  returns <- as.vector(diff(log(EuStockMarkets[, "DAX"])))
  rolling <- roll_moments(returns, decay = 0.94, center = FALSE, type = "population")
  smooth <- function(x) as.vector(stats::filter(x, 0.94, "recursive"))
  expect_equal(rolling$cov[1, 1, ], smooth(returns^2) / smooth(returns * 0 + 1))
  constant <- roll_moments(c(2, 2), what = "precision", center = FALSE, type = "population")
  expect_equal(constant$precision[1, 1, ], c(0.25, 0.25))
})

test_that("two rows have the same variance, however long the gap between them", {
  for (gap in c(0, 30, 60, 200, 800)) {
    x <- c(3, rep(NA, gap), 8)
    expect_equal(roll_moments(x, decay = 0.5)$cov[[gap + 2]], 12.5, tolerance = 1e-15)
    sliding <- roll_moments(x, window = gap + 2, decay = 0.5, what = "sd")
    expect_equal(sliding$sd[[gap + 2]], sqrt(12.5), tolerance = 1e-15)
  }
  # The older weight underflows first. The result must then be NA, not a wrong value.
  last <- function(gap) roll_moments(c(1, 3, rep(NA, gap), 8), decay = 0.5)$cov[[gap + 3]]
  expect_setequal(signif(vapply(800:1100, last, 0), 14), c(16.5, NA))
})

test_that("a large mean, or an outlier outside the window, causes no loss of precision", {
  decayed <- roll_moments(1e9 + c(1, 3, 2, 5), decay = 0.5, type = "population")
  expect_equal(decayed$cov[[4]], 20 / 9, tolerance = 1e-14)
  expect_equal(roll_moments(c(1e15, 1, 2, 4), window = 3)$cov[[4]], 7 / 3, tolerance = 1e-14)
})

test_that("keyed, shuffled rows equal separate series, in the order given", {
  withr::local_seed(3)
  panel <- data.frame(
    key = rep(c("p", "q"), c(30, 20)),
    time = c(1:30, 1:20),
    simulate_correlated_rows(50, 2)
  )
  shuffle <- sample(50)
  what <- c("mean", "cor", "n_eff", "mahalanobis")
  compute_rolling <- function(x, ...) {
    roll_moments(x, what = what, window = 8, use = "pairwise", ...)
  }
  panel$a[c(3, 31:34, 40)] <- NA
  keyed <- compute_rolling(panel[shuffle, ], by = key, index = time)
  single_series <- compute_rolling(panel[31:50, c("a", "b")])
  for (t in 1:20) {
    expect_equal(get_moments_at(keyed, match(30 + t, shuffle)), get_moments_at(single_series, t))
  }
  expect_message(roll_moments(panel, 25, by = key, index = time), "key = q")
})

test_that("tied rows enter together, and durations follow the calendar", {
  data <- data.frame(day = as.Date("2024-01-01") + c(0, 0, 1, 1, 4, 5), x = c(2, 5, 3, 8, 6, 1))
  what <- c("mean", "cov", "mahalanobis")
  rolling <- roll_moments(data, what = what, window = "4 days", index = day)
  windows <- lapply(list(1:2, 1:2, 1:4, 1:4, 3:5, 5:6), function(i) data$x[i])
  expect_equal(rolling$mean[, "x"], vapply(windows, mean, 0))
  expect_equal(rolling$cov["x", "x", ], vapply(windows, var, 0))
  expect_equal(rolling$mahalanobis[1:4], c(NA, NA, (c(3, 8) - 3.5)^2 / 4.5))
  decayed <- roll_moments(data, half_life = "2 days", index = day)
  expect_equal(decayed$mean[[6]], weighted.mean(data$x, 0.5^(c(5, 5, 4, 4, 1, 0) / 2)))
})

test_that("a ts, a zoo and a tsibble's gaps are read as time", {
  expect_equal(roll_moments(EuStockMarkets)$cov[,, 1860], cov(EuStockMarkets))
  expect_equal(roll_moments(Nile, c(1873, 1))$mean[2:3], c(NA, mean(Nile[1:3])))
  skip_if_not_installed("zoo")
  series <- zoo::zoo(c(1, 2, 6), as.Date("2024-01-01") + c(0, 1, 5))
  expect_equal(roll_moments(series, window = "3 days")$mean[, 1], c(1, 1.5, 6))
  skip_if_not_installed("tsibble")
  with_gap <- tsibble::tsibble(t = c(1, 2, 4), x = c(1, 2, 6), index = t)
  expect_equal(roll_moments(with_gap, window = 2)$mean[, "x"], c(NA, 1.5, 6))
})

test_that("logical, matrix and non-syntactic columns are read as named numeric variables", {
  data <- data.frame(1:4, c(TRUE, FALSE, TRUE, TRUE))
  names(data) <- c("{x} %s", "time")
  data$m <- cbind(u = c(2, 4, 6, 8), v = 1)
  expect_equal(roll_moments(data)$mean[4, ], c("{x} %s" = 2.5, time = 0.75, u = 5, v = 1))
  expect_equal(roll_moments(c(NA, NA))$mean[, 1], c(NA_real_, NA))
})

test_that("errors name the invalid argument", {
  expect_rollfit_error(roll_moments(NULL), "`x`")
  expect_rollfit_error(roll_moments(list(1, 2)), "`x`")
  expect_rollfit_error(roll_moments(array(1, c(2, 2, 2))), "`x`")
  expect_rollfit_error(roll_moments(double()), "no rows")
  expect_rollfit_error(roll_moments(cars[0]), "no variables")
  expect_rollfit_error(roll_moments(iris), "`Species` must be numeric")
  expect_rollfit_error(roll_moments(data.frame(x = c("1,5", "2"))), "1,5")
  expect_rollfit_error(roll_moments(data.frame(day = Sys.Date(), x = 1)), "`day`.*index")
  expect_rollfit_error(roll_moments(cbind(1:3, c(1, Inf, 2))), "x\\[, 2\\]` is infinite in row 2")
  expect_rollfit_error(roll_moments(c(1, 2, 1e-200, 3e-200), window = 2), "too small")
  expect_rollfit_error(roll_moments(1:3, weights = 1:2), "`weights`")
  expect_rollfit_error(roll_moments(1:3, weights = c(1, -1, 1)), "negative in row 2")
  expect_rollfit_error(roll_moments(1:3, weights = absent), "`weights`")
  expect_rollfit_error(roll_moments(1:3, what = c("mean", "var")), "not \"var\"")
  expect_rollfit_error(
    roll_moments(cbind(NA, c(1, 2, 1e-200, 3e-200)), window = 2),
    "x\\[, 2\\]. is too"
  )
  expect_rollfit_error(roll_moments(1:3, use = "everything"), "`use`")
  expect_rollfit_error(roll_moments(1:3, center = NA), "`center`")
  expect_rollfit_error(roll_moments(1:3, min_obs = 0), "`min_obs`")
  expect_rollfit_error(roll_moments(1:3, window = 5), "long enough")
  expect_rollfit_error(roll_moments(1:3, by = g), "`by`")
  expect_rollfit_error(roll_moments(matrix(0, 1, 1001)), "limit")
  expect_rollfit_error(roll_moments(matrix(0, 5000, 1000), what = moment_names), "memory")
})
