# Updates `model` with each of `chunks`, and expects the model that `add_rows()` gives. Returns the
# number of chunks that took the fast path.
expect_same_as_add_rows <- function(model, chunks) {
  fast_count <- 0
  for (rows in chunks) {
    fast_count <- fast_count + !is.null(add_steady_rows(unclass(model), rows))
    expected <- add_rows(unclass(model), read_new_rows(model, rows, "rows"))
    model <- update(model, rows)
    expect_equal(tidy(model), tidy(expected))
    expected$series$states <- model$series$states
    expect_equal(model, expected)
  }
  fast_count
}

test_that("the fast path equals the general path for every kind of term", {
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
    actual <- online_lm(formula, data[1:3, ], decay = 0.9, weights = 1 / w)
    expect_s3_class(add_steady_rows(unclass(actual), data[4, ]), "online_lm")
    expected <- actual
    for (rows in split_after_rows(data[-(1:3), ], c(1:5, 20))) {
      actual <- update(actual, rows)
      expected <- add_rows(unclass(expected), read_new_rows(expected, rows, "rows"))
    }
    expect_equal(get_estimates(actual), get_estimates(expected))
    expect_equal(actual$tail, expected$tail)
    fields <- setdiff(names(expected$series), "states")
    expect_equal(actual$series[fields], expected$series[fields])
  }
})

test_that("series with an index and lags take the fast path", {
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
    expect_equal(expect_same_as_add_rows(model, chunks), 3)
  }
})

test_that("gaps, new series and missing responses take the general path", {
  start <- as.Date("2020-01-01")
  count_fast_updates <- function(panel, rows) {
    model <- online_lm(y ~ lag(y), panel[1:45, ], by = key, index = day)
    expect_same_as_add_rows(model, vctrs::vec_chop(panel[rows, ]))
  }
  for (step in c("day", "week", "month")) {
    panel <- simulate_daily_panel(seq(start, by = step, length.out = 20))
    expect_equal(count_fast_updates(panel, c(46, 52, 55)), 2)
  }
  panel <- simulate_daily_panel()
  expect_equal(count_fast_updates(within(panel, y[46] <- NA), c(46, 49, 52)), 1)
  expect_equal(count_fast_updates(within(panel, key[46:47] <- c("d", " a")), 46:48), 1)
})

test_that("integers join a column of doubles on the fast path", {
  model <- online_lm(y ~ I(x * w), simulate_daily_panel()[c("y", "x", "w")] * 1e5)
  row <- data.frame(y = 1L, x = 100000L, w = 200000L)
  expect_equal(expect_same_as_add_rows(model, list(row)), 1)
})
