test_that("the refit oracle is lm(), predict.lm() and summary.lm()", {
  set.seed(1)
  data <- simulate_regression(31)
  w <- runif(31)
  model <- lm(y ~ x1 + x2, data, subset = 11:30, weights = w)
  oracle <- compute_refits(y ~ x1 + x2, data, start = 30, window = 20, step = 2, weights = w)

  interval <- predict(model, data[31, ], interval = "prediction", level = 0.9, weights = w[[31]])
  expect_equal(unlist(oracle$table[c(".mean", ".lower", ".upper")]), interval, ignore_attr = TRUE)
  expect_equal(
    do.call(cbind, oracle$tidy[-(1:2)]),
    cbind(coef(summary(model)), confint(model)),
    ignore_attr = TRUE
  )
  measures <- c("r.squared", "adj.r.squared", "sigma")
  expect_equal(oracle$glance[measures], summary(model)[measures])
  expect_equal(oracle$glance$df.residual, df.residual(model))
  expect_equal(oracle$window[[30]], residuals(model)[["30"]])
})

test_that("rows (1, 0) and (1, 1) with responses 1 and 2 forecast 3 at (1, 2)", {
  table <- augment(roll_lm(y ~ x, data.frame(x = 0:2, y = c(1, 2, NA))))
  expect_identical(table$.mean, 3)
  expect_identical(as.character(table$.status), "no_variance")
})

test_that("every output equals a refit, for random settings", {
  for (seed in seq_len(if (is_long_run()) 40 else 14)) {
    set.seed(seed)
    rows <- draw_one(12, 17, 33, 64, 65, 130)
    predictors <- draw_one(1, 2, 3, 5, 8)
    expect_refit(
      draw_one(y ~ ., y ~ ., y ~ 0 + .),
      simulate_regression(rows, predictors, missing = draw_one(0, 0, 0.03, 0.1)),
      start = draw_one(1, 5, 10),
      window = draw_one(Inf, predictors + 4, 15, 16, 17, 40),
      decay = draw_one(1, 1, 0.99, 0.8),
      h = draw_one(1, 1, 2, 7),
      step = draw_one(1, 1, 2, 5, 19),
      weights = draw_one(NULL, rexp(rows), sample(c(0, NA, 1:8), rows, replace = TRUE)),
      min_obs = draw_one(NULL, predictors + 3),
      tolerance = 1e-7
    )
  }
})

test_that("origins on either side of a lane or block boundary equal a refit", {
  set.seed(1)
  data <- simulate_regression(4200, missing = 0.01)
  for (origins in c(15:17, 127:129, 513)) {
    for (window in c(Inf, 63)) {
      expect_refit(y ~ ., data[seq_len(origins + 69), ], 70, window = window, h = 2)
    }
  }
  for (window in c(Inf, 64, 65, 1025)) {
    for (decay in c(1, 0.995)) {
      full_fit <- roll_lm(y ~ ., data, start = 12, window = window, decay = decay)
      expected <- compute_refits(y ~ ., data, start = 12, window = window, decay = decay, step = 61)
      origins <- expected$glance$.origin
      expect_each_equal(coef(full_fit)[origins, ], expected$coef[origins, ])
      expect_each_equal(augment(full_fit, level = 90)[origins - 11, ], expected$table)
    }
  }
})

test_that("aliasing is detected in each window, as lm() does", {
  set.seed(1)
  data <- simulate_regression(90, 3)
  data$x1[20:45] <- 0.87
  data$x3[35:70] <- with(data, 2 * x2 - x1)[35:70]
  data$rare <- as.double(1:90 %in% c(30, 75))
  data$late <- factor(c(rep(c("a", "b"), 30), rep(c("a", "b", "c"), 10)))
  expect_refit(y ~ ., data, 12, window = 12, h = 2)
  expect_refit(y ~ ., data, 12, window = 14, decay = 0.9, weights = rexp(90))
  expect_refit(y ~ 0 + ., data, 12)
  expect_refit(y ~ x1 + x2 + x3, data, 1, min_obs = 1)
})

test_that("aliased columns do not affect the other standard errors under forgetting", {
  for (seed in c(2, 6, 7)) {
    set.seed(seed)
    rare <- function() as.double(runif(60) < 0.15)
    data <- data.frame(y = rnorm(60), x = rnorm(60), z = rare(), v = rare())
    formula <- y ~ x + z + I(3 * z) + I(3 * x) + I(9 * z) + v
    expect_refit(formula, data, start = 10, window = 10, decay = 0.95, weights = rexp(60))
  }
})

test_that("a column with a large mean is not aliased if doubles resolve its variation", {
  y <- c(3, 1, 4, 1, 5, 9, 2, 6, 5, 3)
  fit <- roll_lm(y ~ x, data.frame(x = 1e10 + 0:9, y), start = 4)
  expect_each_equal(
    augment(fit, level = 90),
    compute_refits(y ~ x, data.frame(x = 0:9, y), 4)$table
  )
})

test_that("a half-life is the decay that halves a weight in that time", {
  set.seed(1)
  data <- simulate_regression(40)
  fit <- roll_lm(y ~ ., data, start = 8, half_life = 6.5, window = 20)
  expect_each_equal(
    collect_outputs(fit),
    compute_refits(y ~ ., data, 8, window = 20, decay = 0.5^(1 / 6.5))
  )
})

test_that("after millions of rows the last window equals its refit", {
  skip_on_cran()
  set.seed(1)
  rows <- if (is_long_run()) 1e7 else 1e6
  data <- data.frame(x = 100 + runif(rows))
  data$y <- 2 * data$x + runif(rows)
  get_last_forecast <- function(fit) fitted(fit)[[rows]]
  refit_last <- function(row_count, weights = NULL) {
    predict(lm(y ~ x, data[rows - row_count:1, ], weights = weights), data[rows, ])[[1]]
  }
  expect_equal(
    get_last_forecast(roll_lm(y ~ x, data, window = 250)),
    refit_last(250),
    tolerance = 1e-13
  )
  expect_equal(
    get_last_forecast(roll_lm(y ~ x, data, decay = 0.99)),
    refit_last(5000, 0.99^(5000:1)),
    tolerance = 1e-13
  )
})

test_that("95% intervals cover 94% to 96%, with and without forgetting", {
  set.seed(1)
  data <- simulate_regression(40000, 3)
  data$w <- rexp(40000) + 0.2
  data$uneven <- data$x1 + rnorm(40000) / sqrt(data$w)
  fits <- list(
    roll_lm(y ~ x1 + x2 + x3, data, start = 10),
    roll_lm(y ~ x1 + x2 + x3, data, window = 10),
    roll_lm(y ~ x1 + x2 + x3, data, start = 10, decay = 0.99),
    roll_lm(y ~ x1 + x2 + x3, data, start = 10, decay = 0.9),
    roll_lm(uneven ~ x1, data, window = 50, decay = 0.95, weights = w)
  )
  for (fit in fits) {
    coverage <- with(augment(fit, level = 95), mean(.lower <= .actual & .actual <= .upper))
    expect_lt(abs(coverage - 0.95), 0.01)
  }
})

test_that("a predictor that is constant for hundreds of half-lives can vary again", {
  set.seed(1)
  data <- simulate_regression(7000)
  constant_rows <- 101:6800
  for (x2 in list(0.87, 0, 3 * data$x1[constant_rows] - 1)) {
    data$x2[constant_rows] <- x2
    data$y <- 1 + data$x1 + data$x2 + rnorm(7000)
    table <- augment(roll_lm(y ~ x1 + x2, data, start = 50, half_life = 5))
    first_change <- table[table$.target == 6801, ]
    expect_lt(abs(first_change$.error), 15)
    expect_identical(as.character(first_change$.status), "not_estimable")

    # While `x2` is constant or collinear, the forecasts equal those from `x1` alone.
    reduced_table <- augment(roll_lm(y ~ x1, data, start = 50, half_life = 5))
    is_decayed <- table$.target %in% 850:6800
    expect_each_equal(table$.mean[is_decayed], reduced_table$.mean[is_decayed])
    expect_true(all(table$.status[is_decayed] == "ok"))

    after <- compute_refits(y ~ x1 + x2, data[6501:7000, ], start = 301, decay = 0.5^(1 / 5))
    expect_each_equal(table[table$.origin >= 6801, ], after$table[c(".mean", ".sd")])
  }
})

test_that("the first change in a constant predictor has a bounded error, after any duration", {
  set.seed(1)
  half_lives <- c(seq(5, 200, by = 5), 1000, 1040, 1070, 1100)
  sizes <- 31 + 5 * half_lives
  data <- simulate_regression(sum(sizes))
  data$wait <- rep(half_lives, sizes)
  change_rows <- cumsum(sizes)
  constant_rows <- setdiff(which(sequence(sizes) > 30), change_rows)
  for (x2 in list(0.87, 0, 3 * data$x1[constant_rows] - 1)) {
    data$x2[constant_rows] <- x2
    data$y <- 1 + data$x1 + data$x2 + rnorm(nrow(data))
    fit <- roll_lm(y ~ x1 + x2, data, start = 30, half_life = 5, by = wait)
    expect_lt(max(abs(residuals(fit)[change_rows])), 15)
  }
})

test_that("ridge equals its closed form, with the documented errors and degrees of freedom", {
  set.seed(1)
  data <- simulate_regression(26, 3)
  x <- cbind(1, as.matrix(data[6:25, -1]))
  inverse <- solve(crossprod(x) + diag(c(0, 4, 4, 4)))
  hat <- x %*% inverse %*% t(x)
  df <- 20 - 2 * sum(diag(hat)) + sum(hat^2)
  variance <- sum((data$y[6:25] - hat %*% data$y[6:25])^2) / df

  fit <- roll_lm(y ~ ., data, start = 25, window = 20, step = 2, ridge = 4)
  expect_each_equal(
    tidy(fit),
    list(
      estimate = drop(inverse %*% crossprod(x, data$y[6:25])),
      std.error = sqrt(variance * diag(inverse %*% crossprod(x) %*% inverse))
    )
  )
  expect_each_equal(glance(fit), list(sigma = sqrt(variance), df.residual = df))
})

test_that("every output under ridge equals a refit, for random settings", {
  for (seed in seq_len(if (is_long_run()) 12 else 6)) {
    set.seed(seed)
    expect_refit(
      draw_one(y ~ ., y ~ 0 + .),
      simulate_regression(50, draw_one(1, 3, 6), missing = 0.02),
      start = 10,
      ridge = draw_one(0.01, 1, 1e4),
      window = draw_one(Inf, 15),
      decay = draw_one(1, 0.9),
      weights = draw_one(NULL, rexp(50)),
      h = 2
    )
  }
})

test_that("ridge fits more columns than the window has rows, and dependent ones", {
  set.seed(1)
  data <- simulate_regression(30, 12)
  data$x2 <- data$x1
  expect_refit(y ~ ., data, start = 5, window = 5, ridge = 2, min_obs = 5)
  expect_refit(y ~ 0 + ., data, start = 3, decay = 0.9, ridge = 0.5, min_obs = 1)
  expect_same_fit(
    roll_lm(y ~ ., data, window = 5, ridge = 2),
    roll_lm(y ~ ., data, window = 5, ridge = 2, min_obs = 5)
  )
})
