test_that("forecasts from the end are those that a longer backtest makes there", {
  set.seed(1)
  for (case in list_stream_cases()) {
    data <- simulate_stream_data(keys = 1)
    table <- augment(call_with_case(roll_lm, case, data, start = 86, h = 4, step = 9), level = 95)
    table <- table[!names(table) %in% c(".actual", ".error")]
    fit <- call_with_case(roll_lm, case, data[1:86, ], start = 50)
    expect_equal(forecast(fit, new_data = data[87:90, ]), table, label = deparse1(case))
    expect_equal(forecast(as_online(fit), new_data = data[87:90, ]), table, label = deparse1(case))
  }
})

test_that("terms that look back reach into the fit's data", {
  table <- augment(roll_lm(dist ~ cumsum(speed), cars, start = 48, h = 2))
  fit <- roll_lm(dist ~ cumsum(speed), cars[1:48, ], start = 40)
  expect_equal(forecast(fit, new_data = cars[49:50, ])$.mean, table$.mean[1:2])
})

test_that("a tsibble gives the fable of TSLM()", {
  skip_if_not_installed("fable")
  data <- tsibble::tourism[1:240, ]
  for (formula in c(Trips ~ trend() + season(), log(Trips) ~ trend() + fourier(K = 1))) {
    expected <- forecast(fabletools::model(data, rollfit = fable::TSLM(!!formula)), h = 5)
    for (model in list(roll_lm(formula, data, start = 60), online_lm(formula, data))) {
      actual <- forecast(model, h = 5)
      expect_s3_class(actual, "fbl_ts")
      expect_equal(tsibble::key_data(actual), tsibble::key_data(expected))
      expect_equal(actual$Quarter, expected$Quarter)
      expect_equal(actual$.mean, expected$.mean, tolerance = 1e-6)
      expect_equal(quantile(actual$Trips, 0.9), quantile(expected$Trips, 0.9))
    }
  }
  expect_equal(tsibble::interval(forecast(model, h = 1)), tsibble::interval(data))
  expect_equal(forecast(model, h = "2 years")$.mean, forecast(model, h = 8)$.mean)
  expect_equal(forecast(model, new_data = tsibble::new_data(data, 5))$.mean, actual$.mean)
  both <- forecast(online_lm(cbind(a = Trips, b = sqrt(Trips)) ~ trend(), data), h = 2)
  separate <- forecast(online_lm(Trips ~ trend(), data), h = 2)
  expect_equal(both$.mean[both$.response == "a"], separate$.mean)
})

test_that("a ts gives the forecast of tslm()", {
  skip_if_not_installed("forecast")
  deaths <- cbind(men = mdeaths, women = fdeaths)
  new <- data.frame(women = c(500, 600, 550))
  actual <- forecast(roll_lm(men ~ trend + season + women, deaths, start = 40), new_data = new)
  expected <- forecast(forecast::tslm(men ~ trend + season + women, deaths), newdata = new)
  expect_s3_class(actual, "forecast")
  expect_equal(actual$mean, expected$mean, ignore_attr = "names")
  for (part in c("lower", "upper", "level", "x")) {
    expect_equal(c(actual[[part]]), c(expected[[part]]), ignore_attr = TRUE)
  }
  expect_output(print(actual), "Lo 80")
  expect_s3_class(forecast(online_lm(cbind(men, women) ~ trend, deaths), h = 2), "mforecast")
})

test_that("a seasonal model forecasts less than one season", {
  y <- ts(c(5, 9, 4, 7, 6, 12, 5, 9), frequency = 4)
  actual <- forecast(roll_lm(y ~ trend() + season()), h = 1, level = 95)
  expect_equal(c(actual$mean), 8.125)
  expect_equal(c(actual$upper), 8.125 + qt(0.975, 3) * sqrt(1.203125))
})

test_that("a regressor is never taken from the environment", {
  speed <- c(1, 2)
  fit <- roll_lm(dist ~ speed, cars)
  expect_error(forecast(fit, h = 2), "`speed`", class = "rollfit_error_data")
  expect_error(forecast(fit, new_data = cars["dist"]), "`speed`", class = "rollfit_error_data")
  lagged <- roll_lm(dist ~ lag(speed, 2), cars)
  expect_equal(as.character(forecast(lagged, h = 2)$.status), c("ok", "ok"))
  expect_error(forecast(lagged, h = 3), "`speed`", class = "rollfit_error_data")
})

test_that("an index that is regular is continued", {
  targets <- function(t) {
    model <- online_lm(y ~ trend(), data.frame(t, y = seq_along(t)), index = t)
    format(forecast(model, h = 2)$.target)
  }
  day <- as.Date("2021-01-01")
  months <- seq(day, by = "month", length.out = 4)
  expect_equal(targets(c(2000, 2005, 2010)), c("2015", "2020"))
  expect_equal(targets(day + 7 * 0:3), c("2021-01-29", "2021-02-05"))
  expect_equal(targets(months), c("2021-05-01", "2021-06-01"))
  expect_equal(targets(months[1:3] - 1), c("2021-03-31", "2021-04-30"))
  nights <- as.POSIXct(paste0("2021-03-", 25:27), tz = "Europe/Paris")
  expect_equal(targets(nights), c("2021-03-28", "2021-03-29"))
  expect_equal(targets(day + c(0, 1, 5)), c(NA_character_, NA))
  irregular <- data.frame(t = day + c(0, 1, 5), y = 1:3)
  expect_error(forecast(roll_lm(y ~ t, irregular, index = t)), "come next", class = "rollfit_error")
})

test_that("conformal limits are those that a longer backtest has there", {
  set.seed(2)
  data <- data.frame(g = rep(1:2, each = 82), t = 1:82, y = rexp(164))
  fit <- roll_lm(y ~ 1, data, start = 10, h = 2, by = g, index = t)
  table <- augment(fit, level = 80, interval = "conformal")
  fit <- update(fit, data = data[data$t <= 80, ])
  actual <- forecast(fit, level = 80, interval = "conformal")
  expect_equal(actual, table[table$.origin == 80, names(actual)])
  expect_error(forecast(fit, h = 3, interval = "conformal"), "h = 3", class = "rollfit_error")
  expect_error(forecast(as_online(fit), interval = "conformal"), "past errors")
})

test_that("invalid arguments are errors", {
  fit <- roll_lm(dist ~ trend(), cars)
  for (h in list(0, 1.5, NA, "a", 0:2, 1e9)) {
    expect_error(forecast(fit, h = h), "`h`", class = "rollfit_error_argument")
  }
  expect_error(forecast(fit, level = 0.95), "level", class = "rollfit_error_argument")
  expect_error(forecast(fit, new_data = cars[0, ]), "no rows", class = "rollfit_error_data")
  dated <- transform(cars, t = 1:50)
  expect_error(forecast(roll_lm(dist ~ 1, dated, index = t), new_data = dated[50, ]), "goes back")
})

test_that("scenarios give fable's forecasts", {
  skip_without_fable()
  withr::local_seed(1)
  data <- data.frame(id = rep(c("a", "b"), each = 30), t = 1:30, x = rnorm(60), y = rnorm(60))
  data <- tsibble::as_tsibble(data, key = id, index = t)
  future <- function(x) replace(tsibble::new_data(data, 2), "x", x)
  scenarios <- fabletools::scenarios(up = future(1), down = future(-1), names_to = "case")
  expected <- forecast(fabletools::model(data, rollfit = fable::TSLM(y ~ x)), new_data = scenarios)
  fit <- roll_lm(y ~ x, data, 20)
  for (actual in list(forecast(fit, new_data = scenarios), forecast(as_online(fit), scenarios))) {
    expect_equal(tsibble::key_vars(actual), tsibble::key_vars(expected))
    expect_equal(
      as.data.frame(actual)[names(expected)],
      as.data.frame(expected),
      ignore_attr = "names"
    )
  }
  basic <- roll_lm(y ~ x, as.data.frame(data), 20, by = id, index = t)
  table <- forecast(basic, new_data = scenarios)
  expect_equal(table[c("case", ".mean")], tibble::as_tibble(expected)[c("case", ".mean")])
})
