test_that("predictions are those of predict.lm(), for rows of any time", {
  set.seed(1)
  data <- simulate_stream_data()
  new <- data[c(70, 3, 20, which(is.na(data$x))), c("x", "z", "f")]
  formula <- log(y) ~ x + f + offset(z)
  model <- online_lm(formula, data, index = t, window = 60)
  fit <- lm(formula, data[31:90, ])
  for (interval in c("none", "confidence", "prediction")) {
    expected <- predict(fit, new, interval = interval, level = 0.8)
    expect_equal(predict(model, new, interval, 0.8), expected)
  }
  expect_equal(predict(model, newdata = new, se.fit = TRUE), predict(fit, new, se.fit = TRUE))
  expect_equal(predict(model, data[1, ]), predict(fit, data[1, ]))
  x <- 1
  expect_error(predict(model, new[-1]), "`x`", class = "rollfit_error_data")
  expect_error(predict(model), "new_data", class = "rollfit_error_argument")
  expect_error(predict(model, new, level = 95), "level", class = "rollfit_error_argument")
})

test_that("each row is predicted with the fit of its series and with its weight", {
  set.seed(2)
  data <- simulate_stream_data(keys = 3)
  model <- online_lm(cbind(y, v) ~ z, data, by = g, weights = w)
  values <- predict(model, data, interval = "prediction")
  series_rows <- data[data$g == "b", ]
  expected <- predict(
    lm(v ~ z, series_rows, weights = w),
    series_rows,
    interval = "prediction",
    weights = series_rows$w
  )
  expect_equal(values[data$g == "b", , "v"], expected)
  expect_error(predict(model, transform(data, g = "q")), "g = q", class = "rollfit_error")
})

test_that("lags and trend continue from the model's rows", {
  lake <- data.frame(y = c(LakeHuron), before = c(NA, LakeHuron[-98]), t = 1:98)
  model <- online_lm(y ~ trend() + lag(y), lake[1:90, ])
  fit <- lm(y ~ t + before, lake[1:90, ])
  new <- lake[91:98, ]
  expect_equal(predict(model, new, "prediction"), predict(fit, new, interval = "prediction"))
  expect_equal(unname(predict(model, new["t"])), forecast(model, h = 8)$.mean)
})

test_that("forgetting gives the intervals of a backtest", {
  model <- online_lm(dist ~ speed, cars[1:49, ], half_life = 10)
  table <- augment(roll_lm(dist ~ speed, cars, start = 49, half_life = 10), level = 95)
  expected <- c(table$.mean, table$.lower, table$.upper)
  expect_equal(c(predict(model, cars[50, ], "prediction")), expected)
})

test_that("a row that needs an aliased column gives a warning", {
  model <- online_lm(y ~ x, data.frame(x = 1, y = 1:3))
  expect_warning(predict(model, data.frame(x = 1:2)), "row 2", class = "rollfit_warning")
})
