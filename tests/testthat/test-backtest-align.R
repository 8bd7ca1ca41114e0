# Three series on weekdays, of which "a" lacks one day and "b" two in a row.
make_trading_data <- function() {
  withr::local_seed(1)
  days <- as.Date("2024-01-01") + 0:83
  days <- days[!format(days, "%u") %in% 6:7]
  data <- data.frame(id = rep(c("a", "b", "c"), each = 60), day = days, y = rnorm(180))
  data[-c(40, 105, 106), ]
}

fit_panel <- function(data, formula = y ~ 1, ...) {
  suppressMessages(roll_lm(formula, data, start = 20, by = "id", index = "day", ...))
}

merge_forecasts <- function(first, second, ...) {
  merge(augment(first), augment(second), c("id", ".origin", ".target"), ...)
}

test_that("pooled and local forecasts combine by their origins and targets", {
  data <- make_trading_data()
  days <- sort(unique(data$day))
  for (h in c(1, 3)) {
    pooled <- fit_panel(data, pool = TRUE, h = h)
    local <- fit_panel(data, h = h)
    expected <- merge_forecasts(pooled, local, all = TRUE)
    for (combined in list(roll_combine(pooled, local), roll_combine(local, pooled))) {
      table <- augment(combined)
      expect_equal(table$.mean, rowMeans(expected[c(".mean.x", ".mean.y")], na.rm = TRUE))
      expect_equal(table$.h, match(table$.target, days) - match(table$.origin, days))
      rows <- match(paste(table$id, table$.target), paste(data$id, data$day))
      expect_equal(table$.actual, data$y[rows])
      expect_equal(forecast(combined)$.mean, (forecast(pooled)$.mean + forecast(local)$.mean) / 2)
      expect_equal(augment(as_backtest(table, data, index = day))$.h, table$.h)
    }
    stacked <- roll_combine(pooled, local, method = "stack")
    expect_equal(tidy(stacked)$.model, c("combination", "pooled", "local"))
    expect_length(fitted(stacked), nrow(data))
  }
})

test_that("a pooled member keeps its origins in gaps although another member has more series", {
  data <- make_trading_data()
  pooled <- fit_panel(data[data$id != "c", ], pool = TRUE, h = 2)
  for (rows in list(TRUE, data$id != "a")) {
    local <- fit_panel(data[rows, ], h = 2)
    expected <- merge_forecasts(pooled, local, all = TRUE)
    expect_equal(
      augment(roll_combine(pooled, local))$.mean,
      rowMeans(expected[c(".mean.x", ".mean.y")], na.rm = TRUE)
    )
  }
})

test_that("pooled and local forecasts are compared on the same origins and targets", {
  data <- make_trading_data()
  pooled <- fit_panel(data, pool = TRUE, h = 3)
  local <- fit_panel(data, h = 3)
  pairs <- merge_forecasts(pooled, local)
  sum_by_group <- function(x) c(tapply(x, pairs[c(".h.x", "id")], sum))
  ratio <- sum_by_group(pairs$.error.x^2) / sum_by_group(pairs$.error.y^2)
  expect_equal(roll_compare(pooled, local)$r2_oos, 1 - ratio)
  expect_equal(roll_compare(local, pooled)$r2_oos, 1 - 1 / ratio)
  expect_equal(roll_compare(local, pooled)$n, sum_by_group(rep(1, nrow(pairs))))
  expect_equal(roll_compare(as_backtest(augment(pooled)), local)$r2_oos, 1 - ratio)
  expect_equal(roll_compare(pooled, as_backtest(augment(local)))$r2_oos, 1 - ratio)
  data$y[[5]] <- 0
  expect_error_kind(roll_compare(pooled, fit_panel(data)), "data", "responses differ")
})

test_that("the table of a pooled or a local fit round-trips with the data or the other fit", {
  data <- make_trading_data()
  data <- data[rev(seq_len(nrow(data))), ]
  for (step in 1:2) {
    fits <- lapply(c(TRUE, FALSE), function(pool) fit_panel(data, pool = pool, h = 3, step = step))
    for (fit in fits) {
      imported <- c(
        list(as_backtest(augment(fit), data, index = day)),
        lapply(fits, as_backtest, x = augment(fit))
      )
      for (backtest in imported) {
        expect_equal(augment(backtest), augment(fit))
        expect_equal(fitted(backtest, h = 2), fitted(fit, h = 2))
      }
    }
  }
  table <- transform(augment(fit), .origin = .origin - 0.5)
  expect_error(as_backtest(table, data, index = day), class = "rollfit_error")
})

test_that("gaps match by position where their timestamps differ", {
  skip_if_not_installed("tsibble")
  data <- data.frame(id = "a", day = as.Date("2024-01-03") + 7 * 0:39, y = sin(1:40))[-30, ]
  wednesday <- fit_panel(tsibble::as_tsibble(data, id, day), h = 2)
  monday <- wednesday
  monday$plan$timeline$index[30] <- monday$plan$timeline$index[30] - 2
  monday$plan$timeline$time[30] <- monday$plan$timeline$time[30] - 2
  expect_equal(augment(roll_combine(wednesday, monday)), augment(wednesday))
  expect_equal(roll_compare(monday, wednesday)$n, accuracy(wednesday)$n)
})
