# Correlated columns on different scales, of which the first three matter.
simulate_lasso_data <- function(rows, columns) {
  x <- matrix(stats::rnorm(rows * columns), rows) + stats::rnorm(rows)
  y <- drop(x[, 1:3] %*% c(2, -1, 0.5)) + stats::rnorm(rows)
  x <- (x + 1) * rep(10^stats::runif(columns, -1, 1), each = rows)
  data.frame(y, x, w = stats::runif(rows, 0.2, 3))
}

# A data frame with some of the columns that make a design singular.
add_dependent_columns <- function(data, kinds) {
  if ("duplicate" %in% kinds) {
    data[c("copy", "affine_copy")] <- list(data$X1, 1 - 3 * data$X2)
  }
  if ("constant" %in% kinds) {
    data$constant <- 0.1
  }
  if ("dummies" %in% kinds) {
    level <- seq_len(nrow(data)) %% 4 + 1
    data[paste0("is", 1:4)] <- diag(4)[level, ]
    data$y <- data$y + c(-3, -1, 1, 3)[level]
  }
  data
}

get_predictors <- function(data) as.matrix(data[setdiff(names(data), c("y", "w"))])

center_columns <- function(x, w) {
  x <- sweep(as.matrix(x), 2, as.matrix(x)[1, ])
  sweep(x, 2, colSums(w * x) / sum(w))
}

# How far the slopes are from the conditions for a minimum, in standard deviations of `y`.
compute_optimality_gap <- function(x, y, w, slopes, lambda, ridge = 0, intercept = TRUE) {
  sd <- sqrt(colSums(w * center_columns(x, w)^2) / sum(w))
  scale <- sqrt(sum(w * center_columns(y, w)^2) / sum(w))
  if (intercept) {
    x <- center_columns(x, w)
    y <- center_columns(y, w)
  }
  gradient <- (colSums(w * x * drop(y - x %*% slopes)) - ridge * slopes) / sum(w) / sd
  gaps <- ifelse(slopes == 0, abs(gradient) - lambda, abs(gradient - lambda * sign(slopes)))
  max(0, gaps[sd > 0], abs(slopes[sd == 0])) / scale
}

fit_glmnet <- function(x, y, w, lambda, ...) {
  control <- list(thresh = 1e-24, maxit = 1e7)
  if (utils::packageVersion("glmnet") >= "5.0") {
    control <- list(control = control)
  }
  fit <- do.call(glmnet::glmnet, c(list(x, y, weights = w, lambda = lambda, ...), control))
  unname(as.matrix(stats::coef(fit)))
}

# A fit to drawn data, with the training set of some of its origins.
draw_lasso <- function(lasso, ridge = 0, columns = draw_one(4, 12, 45)) {
  kinds <- c("duplicate", "constant", "dummies")[stats::runif(3) < 0.4]
  data <- add_dependent_columns(simulate_lasso_data(70, columns), kinds)
  data$w <- draw_one(data$w, 1)
  window <- draw_one(30, Inf)
  decay <- if (window == Inf) draw_one(1, 0.97) else 1
  intercept <- draw_flag(0.7)
  fit <- roll_lm(
    if (intercept) y ~ . - w else y ~ 0 + . - w,
    data,
    start = 30,
    window = window,
    decay = decay,
    weights = w,
    lasso = lasso,
    ridge = ridge
  )
  lapply(c(30, 51, 70), function(origin) {
    rows <- max(1, origin - window + 1):origin
    decay_weights <- decay^(origin - rows)
    list(
      x = get_predictors(data)[rows, ],
      y = data$y[rows],
      w = data$w[rows] * decay_weights,
      n = sum(decay_weights)^2 / sum(decay_weights^2),
      intercept = intercept,
      is_singular = length(kinds) > 0,
      beta = unname(c(if (!intercept) 0, coef(fit)[origin, ])),
      lambda = glance(fit)$lambda[[origin - 29]]
    )
  })
}

test_that("the lasso meets its optimality conditions, whatever the penalty and the design", {
  for_seeds(60, function(seed) {
    lasso <- draw_one(1e-6, 0.01, 0.3, 50, "AIC", "AICc", "BIC")
    ridge <- draw_one(0, 0, 2)
    for (case in draw_lasso(lasso, ridge)) {
      lambda <- if (is.numeric(lasso)) lasso else case$lambda
      expect_lte(
        compute_optimality_gap(
          case$x,
          case$y,
          case$w,
          case$beta[-1],
          lambda,
          ridge,
          case$intercept
        ),
        1e-9
      )
    }
  })
})

test_that("the lasso equals glmnet run to convergence", {
  skip_if_not_installed("glmnet")
  for_seeds(40, function(seed) {
    lambda <- draw_one(0.02, 0.1, 0.5)
    for (case in draw_lasso(lambda)) {
      expected <- drop(fit_glmnet(case$x, case$y, case$w, lambda, intercept = case$intercept))
      # Dependent columns can share their coefficients in many ways, all with one fit.
      expect_equal(cbind(1, case$x) %*% case$beta, cbind(1, case$x) %*% expected, tolerance = 1e-8)
      if (!case$is_singular) {
        expect_equal(case$beta, expected, tolerance = 1e-7)
        expect_identical(case$beta == 0, expected == 0)
      }
    }
  })
})

test_that("no penalty on a fine grid of glmnet's scores better than the chosen knot", {
  skip_if_not_installed("glmnet")
  # Only a fifth of the draws have full rank.
  for_seeds(if (is_long_run()) 20 else 75, function(seed) {
    criterion <- draw_one("AIC", "AICc", "BIC")
    for (case in Filter(
      function(case) !case$is_singular,
      draw_lasso(criterion, columns = draw_one(4, 12))
    )) {
      score <- function(beta) {
        k <- sum(beta[-1] != 0) + case$intercept
        v <- stats::weighted.mean((case$y - cbind(1, case$x) %*% beta)^2, case$w)
        case$n *
          log(v) +
          (k + 1) *
            switch(criterion, AIC = 2, AICc = 2 + 2 * (k + 2) / (case$n - k - 2), BIC = log(case$n))
      }
      grid <- fit_glmnet(case$x, case$y, case$w, 10^seq(1, -4, -0.01), intercept = case$intercept)
      expect_lte(score(case$beta), min(apply(grid, 2, score)) + 1e-7)
    }
  })
})

test_that("columns that tie enter together, and of two copies the first is taken", {
  data <- expand.grid(a = c(-1, 1), b = c(-1, 1), c = c(-1, 1), d = c(-1, 1))
  data <- transform(data, copy = a, y = a + b - c + a * b * d)
  beta <- function(lasso) unname(coef(roll_lm(y ~ ., data, start = 16, lasso = lasso))[16, ])
  expect_equal(beta(0.25), c(0, 0.75, 0.75, -0.75, 0, 0))
  expect_equal(beta("BIC"), c(0, 1, 1, -1, 0, 0))
  expect_equal(beta(1), double(6))
})

test_that("short windows of zeros and ones, which are full of ties, reach a minimum", {
  for_seeds(10, function(seed) {
    x <- matrix(stats::rbinom(60 * 25, 1, 0.3), 60)
    y <- as.double(seq_len(60) %% 2 + x[, 1] * 2)
    lambda <- draw_one(1e-8, 0.01, 0.1)
    window <- draw_one(4, 6, 12)
    beta <- coef(roll_lm(y ~ x, window = window, lasso = lambda))
    gaps <- vapply(
      12:60,
      function(origin) {
        rows <- origin - window + seq_len(window)
        compute_optimality_gap(x[rows, ], y[rows], rep(1, window), beta[origin, -1], lambda)
      },
      0
    )
    expect_lte(max(gaps), 1e-9)
  })
})

test_that("the hard cases stay accurate", {
  for (file in list.files(get_shared_path("hard-cases"), "csv$", full.names = TRUE)) {
    case <- utils::read.csv(file)
    # A vanishing penalty leaves least squares, whose answers are from exact arithmetic.
    forecast <- fitted(roll_lm(y ~ x1 + x2, case, window = 60, lasso = 1e-100))
    errors <- abs(forecast - case$forecast) / (case$sigma + 1e-3 * abs(case$forecast))
    expect_lte(max(errors[-(1:60)][!is.na(case$forecast[-(1:60)])]), 1e-6, label = basename(file))

    for (lasso in list(0.01, "BIC")) {
      fit <- roll_lm(y ~ x1 + x2, case, start = 60, window = 60, lasso = lasso)
      beta <- coef(fit)
      lambda <- glance(fit)$lambda
      gaps <- vapply(
        seq(60, 600, if (is_long_run()) 9 else 45),
        function(origin) {
          rows <- stats::na.omit(case[origin - 59:0, c("y", "x1", "x2")])
          w <- rep(1, nrow(rows))
          compute_optimality_gap(
            get_predictors(rows),
            rows$y,
            w,
            beta[origin, -1],
            lambda[[origin - 59]]
          )
        },
        0
      )
      expect_lte(max(gaps), 1e-9, label = basename(file))
    }
  }
})

test_that("threads and later rows change nothing", {
  data <- withr::with_seed(
    1,
    add_dependent_columns(simulate_lasso_data(3000, 15), c("duplicate", "dummies"))
  )
  changed <- data
  changed[2001:3000, ] <- data[1:1000, ] * 3
  for (lasso in list(0.05, "AICc")) {
    beta <- function(data, threads) {
      withr::local_options(rollfit.threads = threads)
      coef(roll_lm(y ~ . - w, data, window = 100, lasso = lasso))
    }
    expect_identical(beta(data, 3), beta(data, 1))
    expect_identical(beta(changed, 2)[1:2000, ], beta(data, 1)[1:2000, ])
  }
})

test_that("direct, pooled and streaming lassos forecast as glmnet does", {
  skip_if_not_installed("glmnet")
  for_seeds(25, function(seed) {
    pool <- draw_flag(0.5)
    h <- draw_one(1, 3)
    decay <- draw_one(1, 0.95)
    intercept <- draw_flag(0.6)
    data <- cbind(simulate_lasso_data(100, 3), g = rep(1:2, each = 50), t = 1:50)
    formula <- y ~ lag(y) + X1 + X2 + X3
    if (!intercept) {
      formula <- y ~ 0 + lag(y) + X1 + X2 + X3
    }
    fit <- function(f, data, ...) {
      f(
        formula,
        data,
        ...,
        by = g,
        index = t,
        pool = pool,
        decay = decay,
        weights = w,
        lasso = 0.1,
        h = h,
        direct = TRUE
      )
    }
    actual <- if (draw_flag(0.5)) {
      fit(roll_lm, data, start = 40)
    } else {
      roll_lm(
        update(fit(online_lm, data[data$t <= 20, ]), data[data$t %in% 21:40, ]),
        data[data$t > 40, ]
      )
    }
    actual <- augment(actual)
    x <- cbind(c(rep(NA, h), utils::head(data$y, -h)), as.matrix(data[2:4]))
    rows <- data$t > h & data$t <= 45 & (pool | data$g == 1)
    w <- (data$w * decay^(45 - data$t))[rows]
    beta <- fit_glmnet(x[rows, ], data$y[rows], w, 0.1, intercept = intercept)
    mean <- actual$.mean[actual$g == 1 & actual$.origin == 45 & actual$.h == h]
    expect_equal(mean, sum(c(1, x[45 + h, ]) * beta), tolerance = 1e-8)
  })
})

test_that("LEAR is a short formula, whose 24 lassos are at their minima", {
  skip_if_not(is_long_run(), "It fits 24 lasso paths of 247 columns.")
  hours <- utils::read.csv(get_shared_path("electricity-prices", "NP.csv.xz"), nrows = 24 * 400)
  days <- data.frame(day = as.Date(unique(hours$day)))
  for (name in c("price", "x1", "x2")) {
    days[[name]] <- matrix(hours[[name]], 400, byrow = TRUE)
  }
  fit <- roll_lm(
    price ~ lag(price, c(1, 2, 3, 7)) + lag(x1, c(0, 1, 7)) + lag(x2, c(0, 1, 7)) + season("week"),
    days,
    start = 399,
    index = day,
    lasso = "AICc"
  )
  terms <- tidy(fit)
  terms <- terms[terms$.origin == max(terms$.origin), ]
  beta <- matrix(terms$estimate, ncol = 24)
  expect_identical(nrow(beta), 247L)
  rows <- 8:400
  lags <- function(x, k) do.call(cbind, lapply(k, function(k) x[rows - k, ]))
  x <- cbind(
    lags(days$price, c(1, 2, 3, 7)),
    lags(days$x1, c(0, 1, 7)),
    lags(days$x2, c(0, 1, 7)),
    outer(as.integer(days$day[rows]) %% 7, 1:6, `==`)
  )
  lambda <- with(glance(fit), lambda[.origin == max(.origin)])
  for (hour in 1:24) {
    gap <- compute_optimality_gap(
      x,
      days$price[rows, hour],
      rep(1, 393),
      beta[-1, hour],
      lambda[[hour]]
    )
    expect_lte(gap, 1e-9)
  }
})

test_that("with no intercept, merged, converted and tuned lassos equal one fit", {
  data <- withr::with_seed(1, cbind(simulate_lasso_data(60, 3), t = 1:60, f = c("a", "b")))
  formula <- y ~ 0 + f + X1 + X2 + X3 + trend()
  batch <- roll_lm(formula, data, start = 20, index = t, weights = w, lasso = 0.1)
  part <- function(rows) online_lm(formula, data[rows, ], index = t, weights = w, lasso = 0.1)
  expect_equal(coef(merge(part(1:25), part(26:60))), coef(batch)[60, ])
  expect_equal(coef(as_online(batch)), coef(batch)[60, ])
  tuned <- roll_tune(formula, data, start = 20, index = t, weights = w, lasso = c(0.1, 100))
  expect_equal(utils::tail(fitted(tuned), 10), utils::tail(fitted(batch), 10))

  fit_online <- function(rows) online_lm(y ~ 0 + X1 + X2 + X3, data[rows, ], lasso = 0.1)
  expect_equal(coef(update(fit_online(1:50), data[51:60, ])), coef(fit_online(1:60)))
})

test_that("every instruction set finds the same lasso", {
  data <- withr::with_seed(
    1,
    add_dependent_columns(simulate_lasso_data(200, 20), c("duplicate", "constant"))
  )
  beta <- function() coef(roll_lm(y ~ . - w, data, start = 40, window = 40, lasso = "AICc"))
  for (lanes in the$core$lanes) {
    expect_equal(with_lane_count(lanes, beta()), beta(), tolerance = 1e-9)
  }
})
