test_that("lag() looks back within a series, regardless of attached packages", {
  set.seed(1)
  data <- simulate_panel()
  lagged_data <- transform(
    data,
    y1 = ave(y, g, FUN = function(y) lag_vector(y, 1)),
    y2 = ave(y, g, FUN = function(y) lag_vector(y, 2))
  )
  expected <- roll_lm(y ~ y1 + y2, lagged_data, window = 10, by = g)
  k <- 1:2
  formulas <- c(
    y ~ lag(y) + lag(y, 2),
    y ~ lag(y, k),
    y ~ stats::lag(y, k = 1) + dplyr::lag(y, n = 2),
    y ~ lag(y) + lag(lag(y)),
    y ~ I(lag(y, 1:2))
  )
  for (formula in formulas) {
    expect_same_fit(roll_lm(formula, data, window = 10, by = g), expected)
  }
  expect_same_fit(
    roll_lm(y ~ lag(f), data[1:30, ], start = 10),
    roll_lm(y ~ f, transform(data[1:30, ], f = f[lag_vector(1:30, 1)]), start = 10)
  )
  for (k in list(-1, 1.5, NA, "1", double(), 1:1e9)) {
    expect_error_kind(roll_lm(y ~ lag(y, k), data), "formula", "lag")
  }
})

test_that("a factor or a date is rejected as a lag order", {
  expect_error_kind(roll_lm(dist ~ lag(speed, factor(2)), cars), "formula", "whole numbers")
  expect_error_kind(roll_lm(dist ~ lag(speed, .Date(2)), cars), "formula", "whole numbers")
})

simulate_holidays <- function(row_count = 60) {
  set.seed(1)
  data <- simulate_panel(row_count)
  data$holiday <- rbinom(nrow(data), 1, 0.3)
  data$next_holiday <- ave(data$holiday, data$g, FUN = function(x) c(x[-1], NA))
  data
}

lead_formulas <- c(
  y ~ lag(y) + lag(known(holiday), -1:0),
  y ~ lag(y) + known(dplyr::lead(holiday)) + holiday,
  y ~ lag(y) + known(c(holiday[-1], NA)) + holiday
)

test_that("a known predictor may be read at later rows, as a column of its leads would be", {
  skip_if_not_installed("dplyr")
  data <- simulate_holidays()
  for (direct in c(FALSE, TRUE)) {
    fit <- function(formula) roll_lm(formula, data, 20, h = 3, by = g, index = t, direct = direct)
    for (formula in lead_formulas) {
      expect_same_fit(fit(formula), fit(y ~ lag(y) + next_holiday + holiday))
    }
  }
  one_series <- data[data$g == "a", ]
  table <- augment(roll_lm(y ~ lag(known(holiday), -1:0), one_series, start = 30))
  expected <- predict(lm(y ~ next_holiday + holiday, one_series[1:30, ]), one_series[31, ])
  expect_equal(table$.mean[[1]], unname(expected))
  expect_equal(as.character(table$.status[[30]]), "missing_predictor")
})

test_that("forecast() reads leads from new_data, for the last training row too", {
  skip_if_not_installed("dplyr")
  data <- simulate_holidays()
  future <- data[data$t %in% 51:54, c("g", "t", "holiday", "next_holiday")]
  for (direct in c(FALSE, TRUE)) {
    fit <- function(formula) {
      roll_lm(formula, data[data$t <= 50, ], 20, h = 3, by = g, index = t, direct = direct)
    }
    expected <- forecast(fit(y ~ lag(y) + next_holiday + holiday), new_data = future, h = 3)
    expect_false(anyNA(expected$.mean))
    for (formula in lead_formulas) {
      restored <- unserialize(serialize(fit(formula), NULL))
      actual <- forecast(restored, new_data = future[1:3], h = 3)
      expect_equal(actual[c(".mean", ".sd")], expected[c(".mean", ".sd")])
    }
  }
})

test_that("a lead is ex post even inside a lag", {
  fit <- roll_lm(y ~ lag(lag(known(holiday), -3)), simulate_holidays(), by = g)
  expect_output(print(fit), "Ex post: +holiday")
  expect_error_kind(forecast(fit), "data", "holiday")
})

test_that("a streaming model rejects a lead and names its term", {
  skip_if_not_installed("dplyr")
  data <- simulate_holidays()
  for (formula in lead_formulas) {
    expect_error_kind(online_lm(formula, data, by = g), "look_ahead", "holiday.* reads later rows")
    expect_error_kind(as_online(roll_lm(formula, data, by = g)), "look_ahead", "reads later rows")
    expect_error_kind(
      update(online_lm(formula, data[1, ]), data[2:9, ]),
      "look_ahead",
      "later rows"
    )
  }
})

test_that("known() exempts only its argument, and never the response", {
  skip_if_not_installed("dplyr")
  data <- simulate_holidays()
  fit <- function(formula) roll_lm(formula, data, by = g)
  expect_error_kind(fit(y ~ I(known(dplyr::lead(holiday)) * (x1 - mean(x1)))), "look_ahead")
  expect_error_kind(fit(y ~ dplyr::lead(t == 40, default = FALSE)), "look_ahead")
  expect_error_kind(fit(y ~ lag(known(y), -1)), "look_ahead")
  expect_error_kind(fit(y ~ lag(known(dplyr::lead(y)))), "look_ahead")
  expect_error_kind(fit(y ~ lag(holiday, -1)), "formula", "known\\(holiday\\)")
})

test_that("a response that reads later rows names the alternatives", {
  lead_values <- function(x) c(x[-1], NA)
  formulas <- c(
    lead(dist, 4) ~ dist,
    dplyr::lead(dist, 4) ~ speed,
    lag(dist, -4) ~ dist,
    lead_values(dist) ~ dist,
    lead_values(dist) ~ speed
  )
  for (formula in formulas) {
    expect_error_kind(roll_lm(formula, cars), "look_ahead", "direct.*cumulative.*embargo")
  }
})

test_that("too many lags name the limit", {
  expect_error_kind(roll_lm(Nile ~ lag(Nile, 1:1001)), "limit", "1001 lags, and the limit is 1000")
})
