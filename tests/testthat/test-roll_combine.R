make_shop_data <- function(n = 40) {
  withr::local_seed(1)
  data <- data.frame(shop = rep(c("a", "b", "c"), each = n), t = seq_len(n), x = rnorm(3 * n))
  data$y <- 20 + data$x + c(stats::filter(rnorm(3 * n), 0.7, "recursive"))
  data$y[c(17, n + 25)] <- NA
  data$x[c(22, n + 30)] <- NA
  data
}

fit_shops <- function(formula, data, ...) {
  suppressMessages(roll_lm(formula, data, ..., by = "shop", index = "t"))
}

fit_unaligned_members <- function(data) {
  list(
    level = fit_shops(y ~ 1, data[data$shop != "c", ], start = 8, h = 2),
    lagged = fit_shops(y ~ lag(y), data[data$shop != "a", ], start = 12, h = 3),
    logged = fit_shops(log(y) ~ x, data[data$t > 3 & data$t < 39, ], start = 7, h = 2, step = 2)
  )
}

fit_aligned_members <- function(data, h = 2) {
  formulas <- list(level = y ~ 1, lagged = y ~ lag(y), logged = log(y) ~ trend())
  lapply(formulas, fit_shops, data, start = 10, h = h)
}

# Computes stacking weights by exhaustive search over subsets of members.
compute_reference_stack <- function(products) {
  size <- nrow(products)
  diag(products) <- diag(products) * (1 + 1e-8)
  solutions <- lapply(seq_len(2^size - 1), function(set) {
    used <- bitwAnd(set, 2^(seq_len(size) - 1)) > 0
    shares <- solve(products[used, used, drop = FALSE], rep(1, sum(used)))
    replace(numeric(size), used, shares / sum(shares))
  })
  solutions <- Filter(function(w) all(w >= 0), solutions)
  solutions[[which.min(vapply(solutions, function(w) sum(w * products %*% w), 0))]]
}

compute_reference_weights <- function(means, errors, ages, method, half_life) {
  size <- length(means)
  common <- stats::complete.cases(errors)
  products <- crossprod(errors[common, , drop = FALSE] * sqrt(0.5^(ages[common] / half_life)))
  shares <- if (method == "median") {
    seq_len(size) %in% order(means)[c(floor((size + 1) / 2), ceiling((size + 1) / 2))]
  } else if (method == "mean" || !any(common)) {
    rep(1, size)
  } else {
    switch(
      method,
      inverse_mse = 1 / diag(products),
      best = seq_len(size) == which.min(diag(products)),
      stack = compute_reference_stack(products)
    )
  }
  unname(shares / sum(shares))
}

get_member_column <- function(tables, table, name) {
  id <- function(x) paste(x$shop, x$.origin, x$.target)
  sapply(tables, function(x) x[[name]][match(id(table), id(x))])
}

for (method in combining_methods) {
  test_that(paste(method, "equals a loop over the errors known at each origin"), {
    members <- fit_unaligned_members(make_shop_data())
    tables <- lapply(members, augment)
    for (half_life in if (is_long_run()) c(Inf, 4) else 4) {
      combined <- roll_combine(members, method = method, half_life = half_life)
      table <- augment(combined)
      ids <- c("shop", ".origin", ".target", ".h", ".actual")
      expect_equal(table[ids], vctrs::vec_sort(unique(vctrs::vec_rbind(!!!tables)[ids])))
      means <- get_member_column(tables, table, ".mean")
      weights <- t(vapply(
        seq_len(nrow(table)),
        function(i) {
          is_present <- !is.na(means[i, ])
          known <- table$shop == table$shop[i] &
            table$.h == table$.h[i] &
            table$.target <= table$.origin[i]
          errors <- table$.actual[known] - means[known, is_present, drop = FALSE]
          ages <- table$.origin[i] - table$.target[known]
          row_weights <- if (any(is_present)) {
            compute_reference_weights(means[i, is_present], errors, ages, method, half_life)
          } else {
            0
          }
          replace(numeric(3), is_present, row_weights)
        },
        numeric(3)
      ))
      apply_weights <- function(x) {
        ifelse(rowSums(weights) > 0, rowSums(weights * x, na.rm = TRUE), NA)
      }
      expect_equal(weights(combined)$.weight, c(t(weights)), tolerance = 1e-6)
      expect_equal(table$.mean, apply_weights(means))
      expect_equal(table$.sd, apply_weights(get_member_column(tables, table, ".sd")))
      is_fallback <- !is.na(table$.mean) & table$.status == "missing_predictor"
      expect_equal(is.na(table$.mean), table$.status != "ok" & !is_fallback)
      expect_equal(sum(is_fallback), 2)
    }
  })

  test_that(paste(method, "does not look ahead, and forecasts as its next origin would"), {
    data <- make_shop_data()
    combine <- function(data) {
      roll_combine(fit_aligned_members(data), method = method, half_life = 6)
    }
    backtest_table <- augment(combine(data), level = 80, interval = "conformal")
    changed <- transform(data, y = ifelse(t > 30, 3 * y, y))
    changed <- augment(combine(changed), level = 80, interval = "conformal")
    columns <- c(".mean", ".sd", ".lower", ".upper")
    expect_identical(
      changed[changed$.origin <= 30, columns],
      backtest_table[backtest_table$.origin <= 30, columns]
    )
    future <- forecast(combine(data[data$t <= 30, ]), level = 80, interval = "conformal")
    expect_equal(future, backtest_table[backtest_table$.origin == 30, names(future)])
  })

  test_that(paste("a tuning combined by", method, "forecasts as its next origin would"), {
    data <- make_shop_data()
    formulas <- list(y ~ 1, y ~ lag(y), log(y) ~ trend())
    tune <- function(data) {
      roll_tune(formulas, data, 10, h = 2, by = shop, index = t, combine = method)
    }
    backtest_table <- augment(tune(data), level = 95)
    future <- forecast(tune(data[data$t <= 30, ]))
    expect_equal(future, backtest_table[backtest_table$.origin == 30, names(future)])
    if (method != "best") {
      expect_equal(
        backtest_table,
        augment(roll_combine(fit_aligned_members(data), method = method), level = 95)
      )
    }
  })
}

test_that("forecasts after trailing missing responses are matched by target", {
  data <- make_shop_data()
  data$y[39:40] <- NA
  members <- fit_aligned_members(data)
  means <- sapply(members, function(member) forecast(member, h = 3)$.mean)
  future <- forecast(roll_combine(members, method = "median"), h = 3)
  expect_equal(future$.mean, apply(means, 1, stats::median))
  expect_equal(future$.target, rep(41:43, 3))
})

test_that("members with different series forecast the rows of new_data", {
  members <- fit_unaligned_members(make_shop_data())[1:2]
  combined <- roll_combine(members)
  expect_error(forecast(combined), "new_data", class = "rollfit_error_data")
  new <- data.frame(shop = c("a", "b", "c", "d"), t = 41L)
  means <- sapply(members, function(member) forecast(member, new_data = new)$.mean)
  future <- forecast(combined, new_data = new)
  expect_equal(future$.mean, c(rowMeans(means, na.rm = TRUE)[1:3], NA))
  expect_equal(as.character(future$.status), c("ok", "ok", "ok", "new_series"))
})

test_that("a combination has every method, nests, and survives saving", {
  trend <- roll_lm(log(AirPassengers) ~ trend() + season(), start = 100, h = 3)
  lags <- roll_lm(AirPassengers ~ lag(AirPassengers, c(1, 12, 13)), start = 110, h = 2)
  both <- roll_combine(trend, lags)
  file <- withr::local_tempfile()
  saveRDS(both, file)
  table <- augment(readRDS(file), level = 80)
  expect_equal(table$.upper, stats::qnorm(0.9, table$.mean, table$.sd))
  expect_equal(augment(roll_combine(both, both, method = "stack"), level = 80), table)
  expect_equal(fitted(both)[111:144], (fitted(trend) + fitted(lags))[111:144] / 2)
  expect_equal(fitted(both, h = 3), fitted(trend, h = 3))
  expect_equal(forecast(both)$mean, (forecast(trend)$mean + forecast(lags, h = 3)$mean) / 2)
  expect_equal(roll_compare(both, lags)$n, c(34, 33))
  expect_output(print(both), "Members: +trend, lags")
  scores <- tidy(both, by_horizon = TRUE)
  expect_equal(scores$.model, rep(c("combination", "trend", "lags"), 3))
  expect_equal(scores$n, c(34, 34, 34, 33, 33, 33, 42, 42, 0))
  expect_equal(scores$RMSE[c(3, 6)], accuracy(lags)$RMSE)
  expect_equal(scores$CRPS[c(3, 6)], accuracy(lags)$CRPS)
  skip_if_not_installed("ggplot2")
  for (type in c("forecast", "errors", "horizon", "weights")) {
    expect_gt(nrow(ggplot2::layer_data(ggplot2::autoplot(both, type))), 0)
  }
})

test_that("several responses are combined separately", {
  data <- make_shop_data()
  data$z <- rev(data$y)
  combine <- function(...) {
    roll_combine(lapply(list(...), fit_shops, data, start = 10, h = 2), method = "stack")
  }
  both <- combine(cbind(y, z) ~ 1, cbind(y, z) ~ trend())
  alone <- combine(z ~ 1, z ~ trend())
  expect_equal(subset(augment(both), .response == "z")$.mean, augment(alone)$.mean)
  expect_equal(subset(weights(both), .response == "z")$.weight, weights(alone)$.weight)
  expect_equal(subset(forecast(both), .response == "z")$.mean, forecast(alone)$.mean)
})

test_that("invalid members and arguments are rejected", {
  fit <- roll_lm(dist ~ speed, cars, start = 30)
  error_class <- "rollfit_error_argument"
  expect_error(roll_combine(), class = error_class)
  expect_error(roll_combine(fit, other = cars), "other", class = error_class)
  expect_error(roll_combine(fit, method = "mode"), class = error_class)
  expect_error(roll_combine(fit, half_life = 0), class = error_class)
  expect_error(roll_combine(fit, roll_lm(speed ~ 1, cars, 30)), "different actual values")
  expect_error(roll_combine(fit, fit_aligned_members(make_shop_data())$level), "different keys")
  damaged <- roll_combine(fit, fit)
  damaged$target_indices <- NULL
  expect_error(augment(damaged), class = "rollfit_error_damaged")
})

test_that("gaps, ties and irregular times are matched row for row", {
  data <- make_shop_data()
  indexes <- list(data$t + 3 * (data$t > 20), (data$t + 1) %/% 2, data$t^1.5)
  for (index in indexes) {
    data$t <- index
    members <- lapply(list(y ~ 1, y ~ trend()), fit_shops, data, start = 10, h = 2)
    average_members <- function(view) rowMeans(sapply(members, function(x) view(x)$.mean))
    expect_equal(augment(roll_combine(members))$.mean, average_members(augment))
    expect_equal(forecast(roll_combine(members))$.mean, average_members(forecast))
    per_shop <- lapply(split(data, data$shop), fit_shops, formula = y ~ trend(), start = 10, h = 2)
    expect_equal(augment(roll_combine(rev(per_shop), method = "best")), augment(members[[2]]))
  }
})

test_that("a combination can forecast a predictor past the end of the data", {
  data <- make_shop_data()
  predictor_backtest <- roll_combine(lapply(
    list(x ~ 1, x ~ trend()),
    fit_shops,
    data,
    start = 5,
    h = 2
  ))
  fit <- fit_shops(y ~ x, data, start = 10, h = 2, new_data = predictor_backtest)
  future <- forecast(predictor_backtest)
  new_rows <- data.frame(shop = future$shop, t = future$.target, x = future$.mean)
  expect_equal(forecast(fit)$.mean, forecast(fit, new_data = new_rows)$.mean)
})

test_that("a member without a model stops forecasts from the end", {
  data <- make_shop_data()
  fit <- fit_shops(x ~ 1, data, start = 5)
  both <- roll_combine(fit, as_backtest(augment(fit)))
  expect_error(forecast(both), "holds no model", class = "rollfit_error_argument")
  expect_error(forecast(fit_shops(y ~ x, data, start = 10, new_data = both)), "stops with its data")
})

test_that("members made within the call equal those made beforehand", {
  data <- withr::with_seed(1, data.frame(y = rnorm(40), x = rnorm(40), t = 1:40))
  member <- function(data, k, ...) roll_lm(y ~ pmin(x, k) + trend() + lag(y), data, 20, ...)
  members <- function() {
    list(
      member(data, 0),
      member(data, 1),
      member(transform(data, x = -x), 1),
      member(transform(data, x = rev(x)), 1, window = 10)
    )
  }
  before <- members()
  expect_identical(tidy(roll_combine(members())), tidy(roll_combine(before)))
  expect_error(roll_combine(member(data, 0), stop("no")), "no")
  expect_false(the$is_cache_enabled)

  skip_if_not_installed("data.table")
  table <- data.table::as.data.table(data)
  both <- roll_combine(
    member(table, 0, index = t),
    member(data.table::setorderv(table, "x"), 0, index = t)
  )
  expect_equal(augment(both)$.mean, augment(member(data, 0))$.mean)
})

test_that("an option that roll_combine() lacks is named, with the one to use", {
  fit <- roll_lm(dist ~ speed, cars, start = 30)
  expect_error_kind(roll_combine(list(fit, fit), decay = 0.9), "argument", "`decay`.*half_life")
  expect_error_kind(roll_combine(fit, fit, decay = 0.9), "argument", "`decay`.*half_life")
  expect_error_kind(roll_combine(list(fit, fit), "stack"), "argument", "`method`")
  expect_named(roll_combine(decay = fit, fit)$members, c("decay", "fit"))
})

# Members' forecasts of one series at one horizon, of which a quarter are missing at random.
make_sparse_forecasts <- function(row_count, member_count) {
  withr::local_seed(1)
  members <- lapply(seq_len(member_count), function(i) {
    list(mean = replace(rnorm(row_count, sd = i), runif(row_count) < 0.25, NA))
  })
  times <- list(
    row_counts = as.integer(row_count),
    origins = seq_len(row_count),
    horizons = rep(1L, row_count),
    max_horizon = 1L
  )
  list(members = members, times = times, actual = rnorm(row_count))
}

test_that("members that miss different targets are weighted on the targets that they share", {
  job <- make_sparse_forecasts(150, 5)
  means <- sapply(job$members, `[[`, "mean")
  for (method in c("inverse_mse", "best", "stack")) {
    for (half_life in c(Inf, 10)) {
      expected <- vapply(
        1:150,
        function(row) {
          is_present <- !is.na(means[row, ])
          known <- seq_len(row - 1)
          errors <- job$actual[known] - means[known, is_present, drop = FALSE]
          weights <- compute_reference_weights(
            means[row, is_present],
            errors,
            row - known,
            method,
            half_life
          )
          replace(numeric(5), is_present, weights)
        },
        numeric(5)
      )
      rule <- list(method = method, half_life = half_life)
      actual <- combine_members(job$members, job$times, job$actual, rule, weights = TRUE)$weights
      expect_equal(actual, c(expected), tolerance = 1e-6)
    }
  }
})

test_that("learning weights polls for an interrupt within one series", {
  job <- make_sparse_forecasts(50000, 16)
  job <- c(job, list(method = "stack", half_life = Inf, weights = FALSE))
  control <- list(threads = 1, poll = function(done) FALSE)
  expect_identical(
    unclass(call_rust_unchecked(wrap__rust_combine_forecasts, job, control)),
    "interrupted"
  )
})

test_that("a fallback forecast has the status missing_predictor", {
  withr::local_seed(1)
  data <- data.frame(t = 1:60, promo = stats::rbinom(60, 1, 0.3))
  data$y <- 10 + 5 * data$promo + stats::rnorm(60)
  data$promo[50] <- NA
  data$y[55] <- NA
  fit <- roll_auto(y ~ promo, data, 40, index = t)
  combination <- roll_combine(
    roll_lm(y ~ promo, data, 40, index = t),
    roll_lm(y ~ 1, data, 40, index = t)
  )
  tuned <- roll_tune(list(y ~ promo, y ~ 1), data, 40, index = t, combine = "mean")
  for (x in list(fit, combination, tuned, roll_combine(fit, combination))) {
    table <- augment(x)
    expect_equal(as.character(table$.status), ifelse(41:60 == 50, "missing_predictor", "ok"))
    expect_false(anyNA(table$.mean))
    future <- forecast(x, new_data = data.frame(t = 61:62, promo = c(1, NA)))
    expect_equal(as.character(future$.status), c("ok", "missing_predictor"))
  }
  expect_equal(augment(combination)$.mean[[10]], mean(data$y[1:49]))
})
