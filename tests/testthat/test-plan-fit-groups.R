get_lagged_column <- function(data, name, k) {
  data[[name]][match(paste(data$id, data$t - k), paste(data$id, data$t))]
}

# `lm()` of `y` on `x`, the trend and two `lags`, for the rows that share a fit with `row`.
fit_group_lm <- function(data, row, origin, lags, case) {
  data$first_lag <- get_lagged_column(data, "y", lags[[1]])
  data$second_lag <- get_lagged_column(data, "y", lags[[2]])
  is_training <- data$t <= origin & data$t > origin - case$window
  for (name in c(if (!case$pool) "id", case$split)) {
    is_training <- is_training & data[[name]] == row[[name]]
  }
  data$weight <- data$w * case$decay^(origin - data$t)
  stats::lm(y ~ x + t + first_lag + second_lag, data[is_training, ], weights = weight)
}

compute_group_forecast <- function(data, id, origin, h, case) {
  select_rows <- function(t) data[data$id == id & data$t == t, ]
  path <- data$y[match(paste(id, seq_len(origin)), paste(data$id, data$t))]
  lags <- if (case$direct) h + 0:1 else 1:2
  beta <- coef(fit_group_lm(data, select_rows(origin + h), origin, lags, case))
  for (t in origin + if (case$direct) h else seq_len(h)) {
    path[t] <- sum(beta * c(1, select_rows(t)$x[1], t, c(NA, path)[pmax(t - lags, 0) + 1]))
  }
  path[[origin + h]]
}

draw_group_options <- function() {
  pool <- draw_flag(0.7)
  split <- if (pool) draw_one(NULL, "state", "shift", c("state", "shift")) else "shift"
  list(
    pool = pool,
    split = split,
    direct = "shift" %in% split || draw_flag(0.4),
    window = draw_one(Inf, if (pool) 14 else 40),
    decay = draw_one(1, 0.9),
    step = draw_one(1, 3)
  )
}

fit_with_groups <- function(data, case, f = roll_lm, ...) {
  data <- if (case$pool) data else tsibble::as_tsibble(data, key = id, index = t)
  inject(f(
    y ~ x + t + lag(y, 1:2),
    data,
    max(data$t) %/% 3 * 2,
    h = 3,
    weights = w,
    by = id,
    index = t,
    split = all_of(case$split),
    !!!case[names(case) != "split"],
    ...
  ))
}

test_that("shared fits equal lm() on explicitly lagged columns", {
  skip_if_not_installed("tsibble")
  for_seeds(24, function(seed) {
    case <- draw_group_options()
    data <- simulate_unbalanced_panel(if (case$pool) 30 else 60)
    table <- augment(suppressMessages(fit_with_groups(data, case)))
    table <- table[!is.na(table$.actual) & !table$.status %in% c("too_few_rows", "not_estimable"), ]
    table <- table[sample(nrow(table), 12), ]
    expected <- mapply(
      compute_group_forecast,
      list(data),
      table$id,
      table$.origin,
      table$.h,
      list(case)
    )
    expect_gt(sum(!is.na(expected)), 0)
    expect_each_equal(table$.mean, unname(expected), 1e-8, deparse1(case))
  })
})

test_that("tidy() and glance() have a row for each fit", {
  set.seed(1)
  data <- simulate_unbalanced_panel()
  case <- list(pool = TRUE, split = "state", direct = FALSE, window = 14, decay = 1, step = 2)
  fit <- fit_with_groups(data, case)
  expected <- fit_group_lm(data, list(state = "south"), 26, 1:2, case)
  select_rows <- function(table) table[table$state == "south" & table$.origin == 26, ]
  expect_named(tidy(fit)[1:3], c("state", ".origin", "term"))
  expect_equal(select_rows(tidy(fit))$std.error, unname(coef(summary(expected))[, 2]))
  expect_equal(select_rows(glance(fit))$sigma, sigma(expected))
  expect_identical(nrow(glance(fit)), 12L)
  expect_equal(coef(fit)[data$id == "e" & data$t == 26, ], coef(expected), ignore_attr = TRUE)
  expect_output(print(fit), "pooled, split by state into 2")

  skip_if_not_installed("sandwich")
  times <- data[rownames(stats::model.frame(expected)), "t"]
  errors <- sandwich::vcovPL(expected, cluster = ~id, order.by = times, lag = 2, adjust = FALSE)
  expect_equal(select_rows(tidy(fit, vcov = "NW", lag = 2))$std.error, unname(sqrt(diag(errors))))
})

test_that("no row of any series after the origin affects a forecast", {
  skip_if_not_installed("tsibble")
  for_seeds(10, function(seed) {
    case <- c(draw_group_options(), ridge = draw_one(0, 1))
    data <- simulate_unbalanced_panel(60)
    changed <- simulate_unbalanced_panel(60)
    changed <- rbind(data[data$t <= 48, ], changed[changed$t > 48, ])
    tables <- lapply(list(data, changed), function(data) {
      table <- augment(suppressMessages(fit_with_groups(data, case)), level = 90)
      table[table$.target <= 48 & !is.na(table$.mean) & !is.na(table$.actual), ]
    })
    expect_gt(nrow(tables[[1]]), 0)
    expect_equal(tables[[2]], tables[[1]])
  })
})

test_that("pooled series share their trend, seasons, bases and levels", {
  set.seed(2)
  data <- simulate_unbalanced_panel()
  formula <- y ~ id + trend() + season(4) + scale(x) + shift
  fit <- roll_lm(formula, data, 27, by = id, index = t, pool = TRUE)
  expected <- lm(y ~ id + t + factor(t %% 4) + x + shift, data[data$t <= 27, ])
  expect_equal(fitted(fit)[data$t == 28], unname(predict(expected, data[data$t == 28, ])))
})

test_that("forecast() and roll_tune() share fits as the backtest does", {
  skip_if_not_installed("tsibble")
  for_seeds(6, function(seed) {
    case <- replace(draw_group_options(), c("pool", "step"), list(TRUE, 1))
    data <- simulate_unbalanced_panel()
    batch_fit <- fit_with_groups(data, case)
    table <- augment(batch_fit)
    forecasts <- forecast(
      fit_with_groups(data[data$t <= 27, ], case),
      new_data = data[data$t > 27, ]
    )
    expect_equal(
      forecasts$.mean[forecasts$id == "a"],
      table$.mean[table$id == "a" & table$.origin == 27]
    )
    expect_equal(fitted(fit_with_groups(data, case, roll_tune)), fitted(batch_fit))
  })
})

test_that("a load forecaster has a model for each half-hour, in one call", {
  skip_if_not_installed("tsibbledata")
  data <- tsibbledata::vic_elec
  fit <- roll_lm(
    log(Demand) ~ seasonal_lag(log(Demand), 48) +
      seasonal_lag(log(Demand), 336) +
      Temperature +
      I(Temperature^2) +
      Holiday,
    data,
    "2014-12-01 23:30",
    step = "1 day",
    h = 48,
    direct = TRUE,
    bias_adjust = FALSE,
    split = c(clock = format(Time, "%H:%M"))
  )
  expect_identical(nrow(unique(glance(fit)["clock"])), 48L)

  target <- augment(fit)[37, ]
  rows <- as.data.frame(data)
  rows[c("day", "week")] <- lapply(c(48, 336), lag_vector, x = log(rows$Demand))
  rows <- rows[format(rows$Time, "%H:%M") == format(target$.target, "%H:%M"), ]
  refit <- lm(
    log(Demand) ~ day + week + Temperature + I(Temperature^2) + Holiday,
    rows[rows$Time <= target$.origin, ]
  )
  expect_equal(target$.mean, exp(unname(predict(refit, rows[rows$Time == target$.target, ]))))
})

test_that("invalid `pool` and `split` are rejected with an error that names the cause", {
  set.seed(3)
  data <- simulate_unbalanced_panel()
  fit <- function(...) roll_lm(y ~ x, data, 20, ...)
  expect_error_kind(fit(by = id, pool = TRUE), "index", "`index`")
  expect_error_kind(fit(by = state, index = t, pool = TRUE), "index", "repeat")
  expect_error_kind(fit(index = t, split = state), "index", "one row for each time")
  expect_error_kind(fit(by = id, index = t, split = shift, h = 2), "argument", "direct = TRUE")
  expect_error_kind(fit(by = id, index = t, split = y > 0), "look_ahead", "`split`")
  expect_error_kind(fit(split = nowhere), "argument", "`split`")
  expect_error_kind(fit(pool = NA), "argument", "`pool`")
  expect_error_kind(cusum_test(fit(split = shift)), "argument", "`split`")
})

test_that("a subtraction in `split` is arithmetic, not a deselection", {
  fit <- roll_lm(mpg ~ 1, mtcars, start = 20, split = am)
  expect_equal(fitted(update(fit, split = am - 1)), fitted(fit))
})
