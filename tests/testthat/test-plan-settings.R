# All the values in a long run, and otherwise a quarter of them, which `offset` rotates.
select_invalid_values <- function(offset) {
  values <- list(NA, NA_real_, -1, "a", "5", TRUE, c(2, -3), list(5), factor(5), sum, double(), 5i)
  values[is_long_run() | (seq_along(values) + offset) %% 4 == 0]
}

test_that("an invalid value of any argument is a classed error that names it", {
  invalid_by_argument <- list(
    formula = list(~speed, NULL),
    data = list(1:3),
    start = list(0, 1.5, Inf, Sys.Date()),
    window = list(0, 1.5, "0 days", "3 fortnights", NULL),
    decay = list(0, 1.5, NULL),
    half_life = list(0),
    h = list(0, 1.5, Inf, 10001, NULL),
    step = list(0, 1.5, 1e10, NULL),
    weights = list(1),
    ridge = list(Inf, NULL),
    min_obs = list(0, 1.5, Inf)
  )
  for (i in seq_along(invalid_by_argument)) {
    name <- names(invalid_by_argument)[[i]]
    for (value in c(select_invalid_values(i), invalid_by_argument[[name]])) {
      arguments <- list(formula = dist ~ speed, data = cars)
      arguments[name] <- list(value)
      expect_error_kind(do.call(roll_lm, arguments), "argument", paste0("`", name, "`"))
    }
  }
})

test_that("an invalid argument of a method is a classed error that names it", {
  fit <- roll_lm(dist ~ speed, cars, start = 10, h = 2)
  for (value in select_invalid_values(1)) {
    expect_error_kind(augment(fit, level = value), "argument", "`level`")
    expect_error_kind(augment(fit, level = 95, interval = value), "argument", "`interval`")
    expect_error_kind(fitted(fit, h = value), "argument", "`h`")
    expect_error_kind(residuals(fit, type = value), "argument", "`type`")
    expect_error_kind(tidy(fit, conf.int = TRUE, conf.level = value), "argument", "`conf.level`")
    expect_error_kind(with_options(coef(fit), rollfit.threads = value), "argument", "threads")
  }
  for (method in c(augment, fitted, residuals, coef, sigma, tidy, glance)) {
    expect_error_kind(method(fit, typo = 1), "argument", "typo")
  }
})

test_that("the main errors name the user's call, the cause and the fix", {
  data <- data.frame(y = c(2, 4, 3, 8), x = c(1, 0, 2, 5), text = c("1", "2", "n/a", "4"))
  fit <- roll_lm(y ~ x, data)
  expect_snapshot(error = TRUE, {
    roll_lm(data$x, data$y, width = 3)
    roll_lm(~x, data)
    roll_lm(y ~ x, data, widow = 3)
    roll_lm(y ~ x, data, window = 1)
    roll_lm(y ~ x, data, window = "3 days")
    roll_lm(y ~ x, data, decay = 0.9, half_life = 3)
    roll_lm(y ~ x, data, start = 10)
    roll_lm(y ~ x, data, index = text)
    roll_lm(y ~ x, data, weights = x - 1)
    roll_lm(y ~ log(x), data)
    roll_lm(y ~ text, data)
    roll_lm(text ~ x, data)
    roll_lm(y ~ I(x - mean(x)), data)
    roll_lm(y ~ I(lag(y)^2), data, h = 2)
    fitted(fit, h = 2)
    augment(fit, level = 0.95)
  })
})

test_that("a vector `h` selects only those horizons, in every output", {
  full_fit <- roll_lm(log(AirPassengers) ~ lag(log(AirPassengers)) + season(), start = 100, h = 12)
  table <- augment(full_fit, level = 80)
  for (h in list(c(12, 1, 3), I(12))) {
    subset_fit <- update(full_fit, h = h)
    expect_equal(augment(subset_fit, level = 80), table[table$.h %in% h, ])
    expect_equal(accuracy(subset_fit), accuracy(full_fit)[1:12 %in% h, ])
    expect_equal(fitted(subset_fit), fitted(full_fit, h = min(h)))
    expect_equal(c(as_tscv(subset_fit)), c(as_tscv(full_fit)[, 1:12 %in% h]))
    conformal <- augment(full_fit, 50, "conformal")
    expect_equal(augment(subset_fit, 50, "conformal"), conformal[conformal$.h %in% h, ])
  }
  expect_equal(c(forecast(subset_fit)$mean), forecast(full_fit)$mean[[12]])
  expect_equal(forecast(full_fit, h = c(2, 5))$.mean, forecast(full_fit)$mean[c(2, 5)])
  expect_output(print(update(full_fit, h = c(1, 3, 12))), "1, 3 and 12 steps ahead")
  expect_error_kind(fitted(subset_fit, h = 3), "argument", "must be 12, not 3")
  expect_error_kind(update(full_fit, h = c(1, 0)), "argument", "`h`")
})

test_that("a duration is the time points that it spans in a regular series", {
  fit <- roll_lm(AirPassengers ~ trend(), start = 100, h = "1 year")
  expect_equal(augment(fit), augment(update(fit, h = 12)))
  data <- simulate_drifting_series()
  data$day <- as.POSIXct("2020-01-01", "UTC") + cumsum(1000 * data$x^2)
  expect_error_kind(roll_lm(y ~ x, data, index = day, h = "1 week"), "argument", "no typical step")
})

test_that("an empty set of horizons is rejected, with the forms that `h` takes", {
  fit <- roll_lm(dist ~ 1, cars, start = 40)
  expect_error_kind(update(fit, h = I(numeric())), "argument", "one or more whole numbers")
  expect_error_kind(forecast(fit, h = I(numeric())), "argument", "one or more whole numbers")
  expect_error_kind(update(fit, h = "2 fortnights"), "argument", "or a duration")
})
