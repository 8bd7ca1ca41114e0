# Compares term selection with an exhaustive search by `lm.wfit()` at every origin.

subset_formula <- y ~ optional(a) + optional(lag(y, 1:3)) + x + optional(f) + optional(b)

simulate_subset_panel <- function(rows, keys) {
  do.call(
    rbind,
    lapply(keys, function(key) {
      data <- data.frame(
        key = key,
        t = seq_len(rows),
        a = rnorm(rows),
        x = rnorm(rows),
        b = rnorm(rows),
        f = factor(sample(rep_len(c("p", "q", "r"), rows))),
        w = runif(rows, 0.5, 2)
      )
      signal <- data$x + 0.4 * data$a + 0.7 * (data$f == "q") + rnorm(rows)
      data$y <- c(stats::filter(signal, c(0.4, -0.3), "recursive"))
      data$b[sample(rows, 2)] <- NA
      data
    })
  )
}

# The model matrix of `subset_formula` for a direct forecast `h` steps ahead.
build_subset_matrix <- function(data, h) {
  lagged <- function(k) stats::ave(data$y, data$key, FUN = function(y) lag_vector(y, k))
  cbind(
    `(Intercept)` = 1,
    data$a,
    sapply(h + 0:2, lagged),
    data$x,
    data$f == "q",
    data$f == "r",
    data$b
  )
}

# Each candidate's columns, the smallest first.
subset_candidates <- local({
  grid <- expand.grid(a = 0:1, order = 0:3, f = 0:1, b = 0:1)
  models <- Map(
    function(a, order, f, b) which(c(1, a, 1:3 <= order, 1, f, f, b) == 1),
    grid$a,
    grid$order,
    grid$f,
    grid$b
  )
  models[order(lengths(models))]
})

# The best candidate's `refit_rows()`, with its `columns`.
refit_best_subset <- function(x, y, d, w, select, candidates = subset_candidates) {
  n <- sum(d)^2 / sum(d^2)
  scores <- vapply(
    candidates,
    function(columns) {
      fit <- stats::lm.wfit(x[, columns, drop = FALSE], y, d * w)
      k <- fit$rank
      if (n <= k + 2 * (select == "AICc")) {
        return(Inf)
      }
      n *
        log(sum(d * w * fit$residuals^2) / sum(d)) +
        switch(
          select,
          AIC = 2 * (k + 1),
          AICc = 2 * (k + 1) + 2 * (k + 1) * (k + 2) / (n - k - 2),
          BIC = (k + 1) * log(n)
        )
    },
    0
  )
  columns <- candidates[[which(scores <= min(scores) + 1e-9)[[1]]]]
  c(refit_rows(x[, columns, drop = FALSE], y, d, w), list(columns = columns))
}

test_that("forecasts are those of an exhaustive search, under any mix of settings", {
  for (seed in seq_len(if (is_long_run()) 24 else 8)) {
    set.seed(seed)
    data <- simulate_subset_panel(44, draw_one("a", c("a", "b")))
    settings <- list(
      window = draw_one(Inf, 30),
      decay = draw_one(1, 0.97),
      h = draw_one(1, 2),
      direct = TRUE,
      select = draw_one("AIC", "AICc", "BIC"),
      by = "key",
      index = "t",
      pool = any(data$key == "b") && draw_flag(0.5),
      weights = if (draw_flag(0.5)) quote(w)
    )
    w <- if (is.null(settings$weights)) rep(1, nrow(data)) else data$w
    table <- augment(do.call(roll_lm, c(list(subset_formula, data, 36), settings)))
    expected <- Map(
      function(key, origin, h) {
        x <- build_subset_matrix(data, h)
        age <- origin - data$t
        is_in_group <- settings$pool | data$key == key
        i <- which(is_in_group & age >= 0 & age < settings$window & stats::complete.cases(x))
        best <- refit_best_subset(x[i, ], data$y[i], settings$decay^age[i], w[i], settings$select)
        target <- which(data$key == key & data$t == origin + h)
        refit_forecast(best, x[target, best$columns], 0, 1 / w[target])
      },
      as.character(table$key),
      table$.origin,
      table$.h
    )
    expect_each_equal(
      as.list(table[c(".mean", ".sd", ".status")]),
      lapply(c(.mean = "mean", .sd = "sd", .status = "status"), pluck_all, items = expected),
      info = paste("seed", seed)
    )

    if (draw_flag(0.5)) {
      model <- do.call(online_lm, c(list(subset_formula, data[data$t <= 25, ]), settings))
      model <- update(model, data[data$t %in% 26:40, ])
      ahead <- data[data$t %in% (40 + seq_len(settings$h)), names(data) != "y"]
      expect_equal(forecast(model, new_data = ahead)$.mean, table$.mean[table$.origin == 40])
    }
  }
})

test_that("iterated forecasts and robust errors are those of the chosen model", {
  set.seed(1)
  data <- simulate_subset_panel(90, "a")[c("y", "x", "a")]
  fit <- roll_lm(y ~ optional(lag(y, 1:4)) + x, data, 60, window = 50, h = 3, select = "BIC")
  orders <- glance(fit)$terms - 2
  expect_gt(length(unique(orders)), 1)
  for (order in unique(orders)) {
    formula <- stats::reformulate(c(sprintf("lag(y, %d)", seq_len(order)), "x"), "y")
    fixed <- roll_lm(formula, data, 60, window = 50, h = 3)
    at_order <- function(table) table[table$.origin %in% (60:90)[orders == order], ]
    expect_equal(
      at_order(augment(fit))[c(".mean", ".sd")],
      at_order(augment(fixed))[c(".mean", ".sd")]
    )
    errors <- function(fit) at_order(tidy(fit, vcov = "HC3"))$std.error
    expect_equal(c(stats::na.omit(errors(fit))), errors(fixed))
  }
})

test_that("terms are selected separately for each response", {
  set.seed(1)
  data <- transform(simulate_subset_panel(60, "a"), z = 2 * x + rnorm(60), b = rnorm(60))
  fit <- function(formula) roll_lm(formula, data, 20, select = "AIC")
  both <- fit(cbind(y, z) ~ optional(a) + x + optional(b))
  separate <- list(
    y = fit(y ~ optional(a) + x + optional(b)),
    z = fit(z ~ optional(a) + x + optional(b))
  )
  views <- list(function(x) augment(x, level = 90), glance, function(x) tidy(x, vcov = "NW"))
  for (view in views) {
    for (response in names(separate)) {
      table <- view(both)
      expected <- Filter(is.double, as.list(view(separate[[response]])))
      expect_equal(as.list(table[table$.response == response, names(expected)]), expected)
    }
  }
})

test_that("the criteria are those of forecast::CV()", {
  skip_if_not_installed("forecast")
  set.seed(1)
  data <- simulate_subset_panel(40, "a")
  fit <- roll_lm(y ~ x + optional(a) + optional(f), data, 30, weights = w, select = "AICc")
  expected <- vapply(
    30:40,
    function(origin) {
      all <- vapply(
        c(y ~ x, y ~ x + a, y ~ x + f, y ~ x + a + f),
        function(formula) {
          forecast::CV(lm(formula, data[seq_len(origin), ], weights = w))[c("AIC", "AICc", "BIC")]
        },
        double(3)
      )
      all[, which.min(all["AICc", ])]
    },
    double(3)
  )
  expect_equal(unname(as.matrix(glance(fit)[rownames(expected)])), unname(t(expected)))
})

test_that("a column that adds nothing is left out, and an exact fit takes no more than it needs", {
  set.seed(1)
  data <- data.frame(a = rnorm(80), x = 1e3 + rnorm(80), b = rnorm(80), one = 1)
  data <- transform(data, x_copy = x, same = a, y = x + 3 * a + rnorm(80), exact = x - a / 3)
  formula <- y ~ optional(x_copy) + x + optional(one) + optional(a) + optional(same)
  fit <- roll_lm(formula, data, 20, window = 20, select = "AIC")
  expected <- roll_lm(y ~ x + a, data, 20, window = 20)
  expect_equal(coef(fit)[, colnames(coef(expected))], coef(expected))
  expect_true(all(coef(fit)[20:80, c("x_copy", "one", "same")] == 0))
  expect_equal(augment(fit)$.status, augment(expected)$.status)

  exact <- roll_lm(exact ~ optional(b) + optional(x) + optional(a), data, 20, select = "AIC")
  expect_equal(glance(exact)$terms, rep(3, 61))
})

test_that("there may be more columns than rows", {
  set.seed(1)
  x <- cbind(`(Intercept)` = 1, matrix(rnorm(140), 20, dimnames = list(NULL, letters[1:7])))
  data <- data.frame(y = 3 * x[, "c"] + rnorm(20), x[, -1])
  formula <- stats::reformulate(sprintf("optional(%s)", letters[1:7]), "y")
  candidates <- lapply(0:127, function(code) which(c(TRUE, bitwAnd(code, 2^(0:6)) > 0)))
  candidates <- candidates[order(lengths(candidates))]
  for (select in c("AIC", "AICc")) {
    fit <- roll_lm(formula, data, 6, window = 6, min_obs = 6, select = select)
    for (origin in 6:20) {
      i <- origin - 5:0
      best <- refit_best_subset(x[i, ], data$y[i], rep(1, 6), 1, select, candidates)
      expect_equal(unname(coef(fit)[origin, ]), replace(double(8), best$columns, best$beta))
    }
  }
})

test_that("neither threads nor later rows change a bit", {
  set.seed(1)
  data <- simulate_subset_panel(6000, "a")
  compute_coefficients <- function(data, threads) {
    withr::local_options(rollfit.threads = threads)
    coef(roll_lm(subset_formula, data, 60, window = 60, select = "AICc"))
  }
  expected <- compute_coefficients(data, 1)
  expect_identical(compute_coefficients(data, 2), expected)
  data[-(1:3333), c("y", "a")] <- list(1e6 * rnorm(2667), 0)
  expect_identical(compute_coefficients(data, 2)[1:3333, ], expected[1:3333, ])
})
