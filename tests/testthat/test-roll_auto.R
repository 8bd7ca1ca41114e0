make_edge_case_panel <- function(n = 60) {
  simulate_walk <- function() cumsum(rnorm(n))
  series <- list(
    growing = exp(3 + simulate_walk() / 10 + sinpi(seq_len(n) / 2) / 5),
    negative = simulate_walk() - 20,
    signs = sample(-2:2, n, TRUE),
    zeros = rpois(n, 0.2),
    constant = rep(7, n),
    all_zero = rep(0, n),
    with_gaps = replace(50 + simulate_walk(), c(1:2, sample(n, n / 3), 30:42), NA),
    short = 4:6,
    single = 3
  )
  sizes <- lengths(series)
  data.frame(
    id = rep(names(series), sizes),
    t = sequence(sizes, pmin(n - sizes + 1, 40)),
    y = unlist(series, use.names = FALSE)
  )
}

fit_auto_panel <- function(data, formula = y ~ 1, ...) {
  roll_auto(formula, data, 1, h = 3, period = 4, by = "id", index = "t", ...)
}

test_that("the forecast is the median of the members that the help lists", {
  data <- data.frame(y = c(UKgas))
  forecast_member <- function(formula, ...) {
    augment(roll_lm(formula, data, 90, h = 4, bias_adjust = FALSE, ...))$.mean
  }
  forecast_per_series <- function(z) {
    seasonal <- function(terms, ...) {
      forecast_member(eval(expr(!!z ~ !!enexpr(terms) + optional(fourier(4, K = 2)))), ...)
    }
    cbind(
      seasonal(1, half_life = 2),
      seasonal(trend(), half_life = 8),
      seasonal(offset(lag(!!z))),
      seasonal(offset(lag(!!z)) + lag(!!z - moving_mean(!!z, 4)), half_life = 16),
      seasonal(trend() + optional(lag(!!z, 1:4))),
      seasonal(0 + offset(lag(!!z)) + optional(lag(difference(!!z), 1:4)))
    )
  }
  pooled <- lapply(c(4, 8, 12), function(span) {
    k <- max(span - 3, 4)
    formula <- y ~ 0 + offset(lag(y)) + lag(difference(y), 1:span)
    if (span == 12) {
      formula <- y ~ 0 + offset(lag(y)) + lag(difference(y), 1:12) + lag(y)
    }
    forecast_member(formula, weights = 1 / lag(moving_mean(abs(difference(y, 4)), k))^2)
  })
  members <- cbind(
    forecast_per_series(quote(y)),
    forecast_per_series(quote(asinh(y))),
    do.call(cbind, pooled)
  )
  fit <- roll_auto(y ~ 1, data, 90, h = 4, period = 4)
  expect_equal(augment(fit)$.mean, apply(members, 1, median))
})

test_that("edge-case series have a finite forecast from their first value on", {
  for (seed in 1:2) {
    data <- withr::with_seed(seed, make_edge_case_panel())
    fit <- fit_auto_panel(data, pool = seed == 1)
    table <- augment(fit)
    first <- with(data[!is.na(data$y), ], tapply(t, id, min))
    expect_equal(is.finite(table$.mean), table$.origin >= as.vector(first[table$id]))
    expect_equal(table$.mean[table$id == "constant"], rep(7, 174))
    expect_equal(table$.mean[table$id == "all_zero"], rep(0, 174))
    expect_true(all(table$.mean[table$id == "negative" & table$.origin > 10] < 0))

    future <- forecast(fit)
    expect_true(all(is.finite(future$.mean)))
    expect_equal(as.vector(table(future$id)), rep(3, 9))
  }
})

test_that("later values change no forecast", {
  data <- withr::with_seed(3, make_edge_case_panel())
  changed <- transform(data, y = ifelse(t > 45, -1000 * y - 1, y))
  get_early_forecasts <- function(data) {
    subset(augment(fit_auto_panel(data)), .origin <= 45, c(.mean, .sd))
  }
  expect_equal(get_early_forecasts(changed), get_early_forecasts(data))
})

test_that("forecast() gives what the backtest has at that origin", {
  data <- data.frame(y = c(USAccDeaths))
  table <- augment(roll_auto(y ~ 1, data, 66, h = 6, period = 12))
  future <- forecast(roll_auto(y ~ 1, head(data, 66), h = 6, period = 12))
  expect_equal(future$.mean, table$.mean[table$.origin == 66])
})

test_that("without pooling, a series is forecast as it is alone", {
  data <- withr::with_seed(4, make_edge_case_panel())
  table <- augment(fit_auto_panel(data, pool = FALSE))
  alone <- augment(fit_auto_panel(data[data$id == "growing", ]))
  expect_equal(table$.mean[table$id == "growing"], alone$.mean)
})

test_that("the period follows the index, from years to half hours", {
  expect_cycle <- function(by, period, n, checks_errors = is_long_run()) {
    time <- seq(as.POSIXct("2001-01-01", "UTC"), by = by, length.out = n)
    if (!by %in% c("hour", "30 min")) {
      time <- as.Date(time)
    }
    signal <- 20 + 5 * cospi(2 * seq_len(n) / period)
    data <- data.frame(time, y = signal + withr::with_seed(1, rnorm(n, sd = 0.1)))
    groups <- group_by_period(NULL, build_timeline(read_input(data, index = quo(time))))
    expect_equal(groups[[1]]$size, period, tolerance = 1e-3)
    if (checks_errors) {
      table <- augment(roll_auto(y ~ 1, data, n - 6, h = 6, index = time))
      expect_lt(max(abs(table$.error)), 0.6)
    }
  }
  expect_cycle("year", 1, 30, checks_errors = TRUE)
  expect_cycle("quarter", 4, 40)
  expect_cycle("month", 12, 72)
  expect_cycle("week", 365.25 / 7, 260, checks_errors = TRUE)
  expect_cycle("day", 7, 70)
  expect_cycle("hour", 24, 240)
  expect_cycle("30 min", 48, 480)
})

test_that("long periods keep the columns bounded", {
  data <- data.frame(y = withr::with_seed(1, rnorm(1500)))
  for (period in if (is_long_run()) c(336, 17532) else 336) {
    group <- group_by_period(period, build_timeline(read_input(data)))[[1]]
    widths <- vapply(
      list_auto_members(quote(y), 1, group),
      function(x) {
        ncol(coef(roll_lm(new_formula(x$y, x$terms), data, 1499)))
      },
      0
    )
    expect_lte(max(widths), 38)
  }
})

test_that("predictors are used, and a target that lacks one is still forecast", {
  data <- withr::with_seed(1, data.frame(x = rnorm(80), noise = rnorm(80, sd = 0.1)))
  data$y <- 30 + 3 * data$x + data$noise
  data$x[[80]] <- NA
  errors <- augment(roll_auto(y ~ x, data, 60))$.error
  expect_lt(mean(abs(errors[1:19])), 0.2)
  expect_true(is.finite(errors[[20]]))
})

test_that("a formula's own lags are iterated", {
  table <- augment(roll_auto(Nile ~ lag(Nile, 7), start = 90, h = 10))
  expect_true(all(is.finite(table$.mean)))
})

test_that("a period may be a duration", {
  compute_fitted <- function(period) fitted(roll_auto(UKgas ~ 1, start = 100, period = period))
  expect_equal(compute_fitted("2 years"), compute_fitted(8))
})

test_that("update() refits", {
  fit <- roll_auto(UKgas ~ 1, start = 100)
  expect_equal(augment(update(fit, h = 2)), augment(roll_auto(UKgas ~ 1, start = 100, h = 2)))
})

test_that("bad input is rejected", {
  expect_error(roll_auto(dist ~ 1, cars, period = 1e300), class = "rollfit_error_argument")
  expect_error(roll_auto(cbind(dist, speed) ~ 1, cars), "cbind", class = "rollfit_error_formula")
  expect_error(roll_auto(cumulative(dist) ~ 1, cars), class = "rollfit_error_formula")
  expect_error(roll_auto(dist ~ 1, cars, period = 0), "period", class = "rollfit_error_argument")
  expect_error(roll_auto(dist ~ 1, cars, period = "week"), class = "rollfit_error_argument")
  expect_error(roll_auto(dist ~ 1, cars, 60), class = "rollfit_error_too_short")
  expect_error(roll_auto(dist ~ 1, cars, window = 5), class = "rollfit_error")
})

test_that("normal intervals cover within 5 points on tourism and retail turnover", {
  skip_if_not(is_long_run(), "ROLLFIT_LONG_TESTS is not set.")
  skip_if_not_installed("tsibble")
  skip_if_not_installed("tsibbledata")
  expect_covers <- function(fit) {
    table <- augment(fit, level = c(80, 95))
    expect_lt(abs(with(table, mean(.lower_80 <= .actual & .actual <= .upper_80)) - 0.8), 0.05)
    expect_lt(abs(with(table, mean(.lower_95 <= .actual & .actual <= .upper_95)) - 0.95), 0.05)
  }
  expect_covers(roll_auto(Trips ~ 1, tsibble::tourism, 32, h = 8, step = 5))
  expect_covers(roll_auto(Turnover ~ 1, tsibbledata::aus_retail, 120, h = 12, step = 17))
})

test_that("members share one timeline, and the columns of their common terms", {
  fit <- fit_auto_panel(withr::with_seed(1, make_edge_case_panel()))
  plans <- lapply(fit$members, `[[`, "plan")
  get_addresses <- function(values) unique(vapply(values, rlang::obj_address, ""))
  expect_length(get_addresses(lapply(plans, function(plan) plan$timeline$time)), 1)
  expect_length(
    get_addresses(lapply(plans[c("level", "asinh_level")], function(x) x$design$x[[1]])),
    1
  )
})
