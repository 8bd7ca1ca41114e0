test_that("a model has copies of what its formula names, and nothing else", {
  make_model <- function() {
    large_vector <- runif(1e5)
    power <- 2
    options <- list(offset = 3, large_vector = large_vector)
    raise_power <- function(x) x^power
    repeat_power <- function(x, times = 2) {
      large_vector <- raise_power(x)
      if (times > 1) repeat_power(large_vector, times - 1) else large_vector
    }
    online_lm(dist ~ repeat_power(speed) + I(speed - options$offset), cars[1:20, ])
  }
  saved <- serialize(make_model(), NULL)
  expect_lt(length(saved), 2e4)
  expected <- coef(lm(dist ~ I(speed^4) + I(speed - 3), cars))
  expect_equal(unname(coef(update(unserialize(saved), cars[21:50, ]))), unname(expected))

  k <- 2
  model <- online_lm(dist ~ I(speed^k), cars[1:20, ])
  k <- 3
  expected <- coef(lm(dist ~ I(speed^2), cars))
  expect_equal(unname(coef(update(model, cars[21:50, ]))), unname(expected))
})

test_that("variables that vary by row must be in the data", {
  external <- seq_len(50)
  expect_error(online_lm(dist ~ external, cars), "external", class = "rollfit_error_data")
  expect_error(online_lm(dist ~ trees$Girth, cars[1:31, ]), "Girth", class = "rollfit_error_data")
  expect_error(online_lm(dist ~ I(1:50), cars), "1:50", class = "rollfit_error_data")
  expect_error(
    online_lm(dist ~ speed, cars, weights = external),
    "weights",
    class = "rollfit_error"
  )
  expect_error(as_online(roll_lm(dist ~ speed, cars, weights = external)), "weights")
})

test_that("a fit keeps the constants, functions and contrasts that it was made with", {
  set.seed(1)
  data <- simulate_panel(70, 1)
  fits <- list()
  for (l in c(2, 3)) {
    raise_power <- local({
      power <- l
      function(x) abs(x)^power
    })
    formula <- box_cox(y, l / 10) ~ lag(box_cox(y, l / 10)) +
      fourier(4 * l, K = l) +
      f +
      trend(knots = 10 * l) +
      raise_power(x1)
    fits <- c(fits, list(roll_lm(formula, data, 50)))
  }
  literal_fit <- roll_lm(
    box_cox(y, 0.2) ~ lag(box_cox(y, 0.2)) + fourier(8, K = 2) + f + trend(knots = 20) + I(x1^2),
    data,
    50
  )
  future <- data.frame(f = c("u", "w"), x1 = 1:2)
  expected <- forecast(literal_fit, new_data = future)
  withr::local_options(contrasts = c("contr.sum", "contr.poly"))
  expect_equal(forecast(fits[[1]], new_data = future), expected)
  expect_equal(forecast(as_online(fits[[1]]), new_data = future), expected)
  expect_equal(unname(coef(as_online(fits[[1]]))), unname(coef(literal_fit)[70, ]))
})

test_that("a fit works in a process that has only rollfit", {
  skip_if_not_installed("callr")
  skip_without_fable()
  skip_unless_installed_build()
  ns <- splines::ns
  halve <- function(x) x / 2
  formula <- y ~ ns(x, 2) + halve(x^3) + season()
  data <- monthly_series()
  collect_forecasts <- function(fit, model) {
    library(rollfit)
    future <- data.frame(x = 1)
    list(capture.output(fit, model), forecast(fit, future)$.mean, forecast(model, future)$.mean)
  }
  objects <- list(roll_lm(formula, data, 40), online_lm(formula, data))
  environment(objects[[1]]$plan$formula) <- globalenv()
  expect_equal(callr::r(collect_forecasts, objects), do.call(collect_forecasts, objects))
})

test_that("times with no zone keep the one in which the model was made", {
  data <- data.frame(t = .POSIXct(1.7e9 + 3600 * 1:200))
  withr::local_timezone("America/New_York")
  data$y <- as.POSIXlt(data$t)$hour + sin(1:200)
  full_model <- online_lm(y ~ season(), data, index = t)
  partial_model <- online_lm(y ~ season(), data[1:100, ], index = t)
  expected <- forecast(full_model, h = 3)
  withr::local_timezone("UTC")
  expect_equal(forecast(full_model, h = 3), expected)
  expect_equal(forecast(update(partial_model, data[101:200, ]), h = 3), expected)
})
