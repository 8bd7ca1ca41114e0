make_series <- function() {
  withr::local_seed(1)
  data <- data.frame(id = rep(c("a", "b", "c"), each = 30), t = 1:30, x = stats::rnorm(90))
  data$y <- 5 + data$x + stats::rnorm(90)
  data$y_1 <- stats::ave(data$y, data$id, FUN = function(y) c(NA, y[-30]))
  data
}

test_that("a set of horizons selects rows of a single pooled series", {
  fit <- roll_lm(y ~ lag(y) + x, make_series(), 20, by = id, index = t, pool = TRUE)
  rows <- data.frame(id = "b", t = 31:33, x = 1)
  expect_equal(forecast(fit, new_data = rows, h = c(1, 3)), forecast(fit, new_data = rows)[-2, ])
})

test_that("a pooled model forecasts a new series from its history, without training on it", {
  data <- make_series()
  coefficients <- coef(lm(y ~ y_1 + x, data))
  for (times in list(26:32, 11:17, 35:41)) {
    rows <- data.frame(id = "aa", t = times, x = 1:7, y = c(900, 100, 700, 300, 500, NA, NA))
    first <- sum(coefficients * c(1, 500, 6))
    expected <- c(first, sum(coefficients * c(1, first, 7)))
    fit <- roll_lm(y ~ lag(y) + x, data, 20, by = id, index = t, pool = TRUE)
    for (model in list(fit, as_online(fit))) {
      result <- forecast(model, new_data = rows[7:1, ])
      expect_equal(result$.mean, expected)
      expect_equal(result$.origin, times[c(5, 5)])
      expect_equal(result$.h, 1:2)
      expect_equal(as.character(result$.status), c("ok", "ok"))
    }
  }
  existing <- data.frame(id = "b", t = 31:32, x = 0, y = NA)
  rows$t <- 26:32
  combined <- forecast(fit, new_data = rbind(rows, existing))
  expect_equal(combined$.mean, c(expected, forecast(fit, new_data = existing)$.mean))
  expect_equal(forecast(fit, new_data = rows, h = I(2))$.mean, expected[[2]])
  expect_equal(forecast(fit, new_data = transform(rows, y = c(y[1:5], 1, 2)))$.mean, expected)
  unpooled <- forecast(update(fit, pool = FALSE), new_data = rows)
  expect_equal(as.character(unpooled$.status), c("new_series", "new_series"))
})

test_that("a copy of a series under a new key has its direct and pooled forecasts", {
  data <- make_series()
  future <- data.frame(id = "b", t = 31:33, x = 1, y = NA, y_1 = NA)
  copy <- transform(rbind(data[data$id == "b", ], future), id = "new")
  fit <- roll_lm(
    log(y) ~ lag(y, 1:2) + x,
    data,
    20,
    h = 3,
    by = id,
    index = t,
    pool = TRUE,
    direct = TRUE
  )
  expect_equal(forecast(fit, new_data = copy)[-1], forecast(fit, new_data = future)[-1])
  automatic <- roll_auto(y ~ 1, data, by = id, index = t)
  pooled <- roll_combine(
    automatic$members[startsWith(names(automatic$members), "pooled")],
    method = "median"
  )
  expect_equal(
    forecast(automatic, new_data = copy)$.mean,
    forecast(pooled, new_data = future)$.mean
  )
})

test_that("without their column, weights take their last value in each series", {
  data <- make_series()
  data$n <- rep(c(1e-4, 2, 50), each = 30) * (1 + data$t / 30)
  data$n[60] <- NA
  expected <- vapply(
    split(data, data$id),
    function(series) {
      last <- utils::tail(stats::na.omit(series$n), 1)
      reference <- lm(y ~ t, series, weights = n)
      predict(reference, data.frame(t = 31), interval = "prediction", weights = last)[, "upr"]
    },
    0,
    USE.NAMES = FALSE
  )
  fit <- roll_lm(y ~ trend(), data, 20, weights = n, by = id, index = t)
  expect_equal(forecast(fit)$.upper, expected)
  expect_equal(forecast(fit, new_data = data.frame(id = c("a", "b", "c"), t = 31))$.upper, expected)
  expect_equal(forecast(update(fit, direct = TRUE))$.upper, expected)
  expect_equal(forecast(update(fit, weights = 3 * n))$.upper, expected)
  expect_equal(forecast(as_online(fit))$.upper[-2], expected[-2])
})
