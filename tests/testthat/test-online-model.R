test_that("small updates give the model of one fit", {
  set.seed(1)
  data <- transform(simulate_stream_data(30), n = 1:30)
  k <- 2
  data$text <- rep_len(c("p", "q", "q"), 30)
  formulas <- c(
    y ~ x + n,
    log(y) ~ 0 + x * z + I(z^k) + offset(v),
    y ~ 1,
    y ~ 0,
    y ~ 0 + f * text + z:f,
    y ~ ordered(text) + I(z > 0.5):f + factor(n %% 2)
  )
  for (formula in formulas) {
    fit_rows <- function(rows) online_lm(formula, rows, decay = 0.9, weights = 1 / w)
    model <- Reduce(update, split_after_rows(data[-(1:3), ], c(1:5, 20)), fit_rows(data[1:3, ]))
    expected <- fit_rows(data)
    expect_equal(get_estimates(model), get_estimates(expected))
    expect_equal(model$tail, expected$tail)
    fields <- setdiff(names(expected$series), "states")
    expect_equal(model$series[fields], expected$series[fields])
  }
})

# Expects that updating `model` with each of `chunks` equals one update with all their rows.
expect_same_as_one_update <- function(model, chunks) {
  actual <- Reduce(update, chunks, model)
  expected <- update(model, vctrs::list_unchop(chunks))
  expect_equal(tidy(actual), tidy(expected))
  expected$series$states <- actual$series$states
  expect_equal(actual, expected)
}

test_that("updates of some series continue their index and lags", {
  skip_if_not_installed("tsibble")
  panel <- simulate_daily_panel()
  first <- panel[1:45, ]
  chunks <- list(panel[46, ], panel[c(48, 47), ], panel[57:49, ])
  models <- list(
    online_lm(y ~ x, first, by = key, index = day, half_life = "9 days"),
    online_lm(log(y) ~ lag(log(y), 1:2) + lag(f):x, first, by = key, index = day, h = 3),
    online_lm(y ~ trend() + moving_mean(lag(y), 3), first, by = key, index = day, decay = 0.9),
    online_lm(y ~ lag(x), first, by = key, weights = w / lag(y)),
    online_lm(y ~ lag(y), tsibble::as_tsibble(first, key = key, index = day))
  )
  for (model in models) {
    expect_same_as_one_update(model, chunks)
  }
})

test_that("a stream of single rows gives what lm() gives", {
  panel <- simulate_daily_panel()
  model <- online_lm(y ~ lag(y) + x, panel[1:39, ], by = key, index = day, weights = w)
  model <- Reduce(update, vctrs::vec_chop(panel[40:60, ]), model)
  for (series in split(panel, panel$key)) {
    expected <- lm(y ~ c(NA, head(y, -1)) + x, series, weights = w)
    expect_equal(unname(coef(model)[series$key[[1]], ]), unname(coef(expected)))
  }
})

test_that("single rows may bring gaps, new series and missing responses", {
  start <- as.Date("2020-01-01")
  expect_rows_update <- function(panel, rows) {
    model <- online_lm(y ~ lag(y), panel[1:45, ], by = key, index = day)
    expect_same_as_one_update(model, vctrs::vec_chop(panel[rows, ]))
  }
  expect_rows_update(simulate_daily_panel(start + 7 * 1:20), c(46, 52, 55))
  expect_rows_update(simulate_daily_panel(seq(start, by = "month", length.out = 20)), c(46, 52, 55))
  panel <- simulate_daily_panel()
  expect_rows_update(panel, c(46, 52, 55))
  expect_rows_update(within(panel, y[46] <- NA), c(46, 49, 52))
  expect_rows_update(within(panel, key[46:47] <- c("d", " a")), 46:48)
})

test_that("a large update of some series leaves the others unchanged", {
  set.seed(1)
  key <- c(rep(c("a", "b", "c"), 40), rep(c("b", "d"), max_copied_rows))
  data <- data.frame(key = key, x = rnorm(length(key)), y = rnorm(length(key)))
  fit_rows <- function(rows) online_lm(y ~ x + trend(), rows, by = key, decay = 0.999)
  model <- update(fit_rows(data[1:120, ]), data[-(1:120), ])
  expected <- fit_rows(data)
  expect_equal(tidy(model), tidy(expected))
  expect_equal(model[c("head", "tail")], expected[c("head", "tail")])
})

test_that("update() rejects invalid times and keys", {
  panel <- simulate_daily_panel()
  model <- online_lm(y ~ lag(y), panel[1:45, ], by = key, index = day)
  row <- panel[46, ]
  for (rows in list(panel[43, ], panel[40, ], panel[c(46, 46), ], panel[c(46, 45), ])) {
    expect_error_kind(update(model, rows), "index")
  }
  for (time in list(row$day + NA, row$day + Inf, as.POSIXct(row$day), format(row$day))) {
    expect_error_kind(update(model, transform(row, day = time)), "index")
  }
  expect_error_kind(update(model, row[-1]), "data")
  expect_error_kind(update(model, row[-2]), "data")
  expect_error_kind(update(model, transform(row, key = 1)), "data")
})

test_that("update() validates a model that was edited after an update", {
  model <- update(online_lm(dist ~ speed, cars[1:20, ]), cars[21, ])
  model$series$point_counts <- -1
  expect_error_kind(update(model, cars[22, ]), "damaged")
})

test_that("a model shares no column with a row that is then changed in place", {
  skip_if_not_installed("data.table")
  row <- data.table::data.table(speed = 14, dist = 36)
  model <- update(online_lm(dist ~ speed, cars[1:20, ]), row)
  data.table::set(row, 1L, "speed", 0)
  expect_identical(model$tail$variables$speed, 14)
})

test_that("text is compared in the locale of the first rows", {
  data <- data.frame(y = cars$dist, text = c("B", "a", "c", "b", "D"))
  withr::local_collate("C")
  model <- online_lm(y ~ I(text < "b"), data[1:20, ])
  expected <- coef(lm(y ~ I(text < "b"), data))
  suppressWarnings(withr::local_collate("en_US.UTF-8"))
  expect_equal(coef(update(model, data[21:50, ])), expected)
})

test_that("update() rejects invalid values and skips missing ones", {
  model <- online_lm(y ~ x, data.frame(x = 1:3, y = c(2, 1, 5), w = 1), weights = w)
  expect_error_kind(update(model, data.frame(x = Inf, y = 1, w = 1)), "range")
  expect_error_kind(update(model, data.frame(x = 1, y = 1, w = -1)), "weights")
  expect_error_kind(update(model, data.frame(x = "1", y = 1, w = 1)), "text")
  expect_error_kind(update(model, data.frame(x = factor(1), y = 1, w = 1)), "text")
  expect_error_kind(update(model, data.frame(y = 1, w = 1)), "data")
  expect_error_kind(
    update(model, data.frame(x = 1, x = 2, y = 1, w = 1, check.names = FALSE)),
    "data"
  )
  expect_identical(nobs(update(model, data.frame(x = NA, y = 1, w = 1))), 3L)
})

test_that("update() rejects a response whose transform can't be inverted", {
  model <- online_lm(y^2 ~ x, simulate_daily_panel())
  expect_error(update(model, data.frame(y = -2, x = 1)), "row 1", class = "rollfit_error_formula")
})

test_that("integers join a column of doubles as doubles", {
  data <- simulate_daily_panel()[c("y", "x", "w")] * 1e5
  row <- data.frame(y = 1L, x = 100000L, w = 200000L)
  model <- online_lm(y ~ I(x * w), data)
  expect_equal(coef(update(model, row)), coef(lm(y ~ I(x * w), rbind(data, row))))
})
