test_that("explosive retail forecasts are flagged, and keep their values", {
  skip_without_fable()
  formula <- log(Turnover) ~ season() + lag(log(Turnover))
  fit <- roll_lm(formula, tsibbledata::aus_retail, tsibble::yearmonth("2008 Dec"), h = 12)
  table <- augment(fit)
  ok <- table[table$.status == "ok", ]
  expect_lt(max(ok$.mean / ok$.actual, ok$.sd / ok$.actual), 15)
  count <- sum(table$.status == "explosive")
  expect_true(count %in% 10:20)
  expect_equal(max(table$.mean), Inf)
  expect_output(print(fit), paste(count, "explosive"))
  expect_message(accuracy(fit), paste(count, "of these"), class = "rollfit_message_explosive")
})

# The first rows happen to grow, so the first origins fit a lag coefficient far above one.
make_explosive_data <- function() {
  withr::local_seed(1)
  data.frame(t = 1:60, y = exp(c(c(0, 1.1, 3, 7.2, 14.9) / 1000, rnorm(55, sd = 0.005))))
}

test_that("every method reports explosive forecasts", {
  data <- make_explosive_data()
  expect_explosive_message <- function(code) {
    expect_message(code, class = "rollfit_message_explosive")
  }
  for (formula in c(y ~ lag(y), log(y) ~ lag(log(y)))) {
    fit <- roll_lm(formula, data, 5, h = 12, index = t)
    for (x in list(fit, roll_tune(formula, data, 5, h = 12, index = t, metric = "MAE"))) {
      table <- augment(x)
      expect_equal(as.character(table$.status[c(1, 12)]), c("ok", "explosive"))
      expect_true(all(table$.status[table$.origin > 10] == "ok"))
      expect_explosive_message(means <- fitted(x, h = 12))
      expect_equal(means[[17]], table$.mean[[12]])
      expect_explosive_message(residuals(x, h = 12))
      expect_explosive_message(accuracy(x))
      expect_explosive_message(as_tscv(x))
      if (is_installed("fabletools")) {
        expect_explosive_message(fabletools::as_fable(x))
      }
      expect_silent(fitted(x))
    }
    model <- online_lm(formula, data[1:5, ], index = t)
    expect_equal(forecast(model, h = 12)$.status, table$.status[1:12])
    expect_explosive_message(forecast(online_lm(formula, ts(data[1:5, ])), h = 12))
  }
})

test_that("a status needs no later row, and is the same in chunks", {
  withr::local_seed(2)
  formulas <- c(y ~ lag(y), log(y) ~ lag(log(y), 1:2), 1 / y ~ t, -1 / y ~ lag(-1 / y), exp(y) ~ t)
  statuses <- character()
  for (draw in 1:25) {
    data <- data.frame(t = 1:24, y = rexp(24) * draw_one(1, 3), w = runif(24) * draw_one(1e-6, 1e6))
    arguments <- list(
      formulas[[draw %% 5 + 1]],
      window = draw_one(6, Inf),
      h = 6,
      weights = quote(w)
    )
    fit_rows <- function(rows) do.call(roll_lm, c(arguments, list(data = data[rows, ], start = 6)))
    expected <- augment(fit_rows(1:24))
    split_row <- sample(7:12, 1)
    first <- fit_rows(1:split_row)
    chunks <- rbind(augment(first), augment(roll_lm(as_online(first), data[-(1:split_row), ])))
    expect_equal(chunks$.status[order(chunks$.origin, chunks$.h)], expected$.status)
    statuses <- union(statuses, expected$.status)
  }
  expect_true(all(c("ok", "explosive", "out_of_range") %in% statuses))
})

test_that("stable fits have the status ok", {
  withr::local_seed(1)
  walks <- data.frame(y = cumsum(rnorm(400)), z = cumsum(cumsum(rnorm(400))), w = 1e-8)
  fits <- list(
    roll_lm(y ~ lag(y), walks, 50, h = 100, weights = w),
    roll_lm(z ~ lag(z, 1:2), walks, 100, h = 24),
    roll_lm(log(AirPassengers) ~ season() + lag(log(AirPassengers)), start = 36, h = 24),
    roll_lm(log(lynx) ~ lag(log(lynx), 1:2), start = 20, h = 20),
    roll_lm(log(y) ~ 1, data.frame(y = exp(rnorm(100, sd = 4))), 10),
    roll_lm(box_cox(dist, -0.2) ~ speed, cars, 10),
    roll_lm(1 / mpg ~ wt, mtcars, 10),
    roll_lm(mpg ~ poly(wt, 3, raw = TRUE), mtcars, 6)
  )
  for (fit in fits) {
    expect_equal(as.character(unique(augment(fit)$.status)), "ok")
  }
})
