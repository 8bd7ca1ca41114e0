test_that("values scaled by 1e100 or 1e-100 give the scaled result", {
  set.seed(1)
  data <- simulate_regression(60)
  for (decay in c(1, 0.9)) {
    expected <- compute_refits(y ~ ., data, 10, window = 20, decay = decay, h = 2)
    for (x_scale in c(1e-100, if (is_long_run()) 1, 1e100)) {
      for (y_scale in c(1e-100, 1, 1e100)) {
        scaled <- transform(data, y = y * y_scale, x1 = x1 * x_scale, x2 = x2 / x_scale)
        actual <- collect_outputs(roll_lm(y ~ ., scaled, 10, window = 20, decay = decay, h = 2))
        columns <- c(".mean", ".sd", ".lower")
        expect_each_equal(lapply(actual$table[columns], `/`, y_scale), expected$table[columns])
        expect_each_equal(actual$coef %*% diag(c(1, x_scale, 1 / x_scale) / y_scale), expected$coef)
        expect_each_equal(actual$tidy, expected$tidy[c("statistic", "p.value")])
        expect_each_equal(actual$glance, expected$glance[c("r.squared", "df.residual")])
      }
    }
  }
})

test_that("at any scale the result is correct or rejected", {
  set.seed(1)
  data <- transform(simulate_regression(30, 1), w = rexp(30))
  expected <- compute_refits(y ~ x1, data, 10, window = 10, weights = data$w)$table[c(
    ".mean",
    ".sd"
  )]
  statuses <- replicate(if (is_long_run()) 150 else 50, {
    scale <- 10^sample(c(0, 0, 0, -300, -200, -160, -135, -125, -60, 60, 125, 139, 160, 300), 3)
    scaled <- transform(data, y = y * scale[[1]], x1 = x1 * scale[[2]], w = w * scale[[3]])
    tryCatch(
      {
        table <- augment(roll_lm(y ~ x1, scaled, window = 10, weights = w))
        actual <- lapply(table[names(expected)], `/`, scale[[1]])
        c(find_mismatches(actual, expected, 1e-8, toString(scale)), "correct")[[1]]
      },
      rollfit_error_range = function(error) "rejected"
    )
  })
  expect_setequal(statuses, c("correct", "rejected"))
})

test_that("tiny values work beside normal ones, and a window of only tiny values is rejected", {
  set.seed(1)
  data <- simulate_regression(60)
  data$x1[c(12, 30, 31)] <- 1e-200
  data$y[40] <- -1e-250
  expect_refit(y ~ ., data, 10, window = 10)
  expect_refit(y ~ x2, data, 10, window = 10, weights = 1 - (1:60 == 20) + 1e-290)

  data$x1[21:45] <- 1e-200 * rnorm(25)
  expect_refit(y ~ ., data, 10, decay = 0.9)
  expect_refit(y ~ ., data, 10, window = 30)
  expect_error_kind(roll_lm(y ~ ., data, window = 10), "range", "`x1` is too small")
  expect_error_kind(roll_lm(x1 ~ x2, data, window = 10), "range", "`x1` is too small")
  expect_error_kind(roll_lm(y ~ ., data[21:60, ], start = 10), "range", "`x1` is too small")

  # Values of normal magnitude outside the training rows do not prevent the error.
  data$y[1:20] <- NA
  expect_error_kind(roll_lm(y ~ ., data, start = 30), "range", "`x1` is too small")
})

test_that("an infinite value is named with its term and input row numbers", {
  data <- data.frame(t = 6:1, y = 1:6, x = c(1, 0, 2, 3, 0, 4))
  expect_error_kind(roll_lm(y ~ log(x), data, index = t), "range", "`x` is zero in rows 2, 5")
  expect_error_kind(roll_lm(log(x) ~ y, data), "range", "rows 2, 5")
  expect_error_kind(roll_lm(y ~ offset(1 / x), data), "range", "`1/x` infinite")
  expect_error_kind(roll_lm(y ~ 1, data, weights = 1 / x), "range", "`1/x` infinite")
  expect_error_kind(roll_lm(y ~ 1, data, weights = x - 1), "weights", "rows 2, 5")
})

test_that("rows that have decayed past the range of doubles give the correct result or none", {
  set.seed(1)
  data <- rbind(simulate_regression(30, 1), data.frame(y = rep(NA, 1200), x1 = 1))
  decays <- 0.5^(29:0)
  expected <- predict(lm(y ~ x1, data[1:30, ], weights = decays), data[31, ])[[1]]
  direct <- compute_reference_moments(as.matrix(data[1:30, ]), decays, "population")
  for (weight in c(1, 1e-100)) {
    is_estimable <- 1:1200 <= log2(2 * weight / 1e-250) + 1
    fit <- roll_lm(y ~ x1, data, 30, decay = 0.5, weights = rep(weight, 1230))
    expect_equal(fitted(fit)[-(1:30)], ifelse(is_estimable, expected, NA))
    expect_identical(augment(fit)$.status == "too_few_rows", !is_estimable)

    rolling <- roll_moments(
      data,
      30,
      what = c("mean", "sd", "cor"),
      type = "population",
      decay = 0.5,
      weights = rep(weight, 1230)
    )
    rows <- 29 + 1:1200
    expect_equal(rolling$mean[rows, "y"], ifelse(is_estimable, direct$mean[["y"]], NA))
    expect_equal(rolling$sd[rows, "y"], ifelse(is_estimable, direct$sd[["y"]], NA))
    expect_equal(rolling$cor[1, 2, rows], ifelse(is_estimable, direct$cor[1, 2], NA))
  }
  model <- update(online_lm(y ~ x1, data[1:30, ], decay = 0.5), data[-(1:30), ])
  expect_equal(unname(coef(model)), c(NA_real_, NA))
  expect_equal(coef(update(model, data[1:30, ])), coef(lm(y ~ x1, data[1:30, ], weights = decays)))
})
