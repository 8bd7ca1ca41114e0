simulate_new_levels <- function() {
  withr::local_seed(1)
  data <- data.frame(t = 1:120, x = rnorm(120), y = rnorm(120))
  data$f <- c(rep(c("m", "n"), 30), rep(letters[1:10], 6))
  data
}

test_that("later rows change neither the default first origin nor the early forecasts", {
  data <- simulate_new_levels()
  panel <- rbind(transform(data, id = 1), transform(data, id = 2, f = rev(f), y = -y)[55:120, ])
  models <- list(
    function(data) roll_lm(y ~ f, data, index = t),
    function(data) roll_lm(y ~ f * x, data, start = 5, index = t),
    function(data) roll_lm(y ~ 0 + factor(f) + lag(y), data, index = t, h = 2, direct = TRUE),
    function(data) roll_tune(y ~ f, data, index = t, decay = c(0.9, 1)),
    function(data) roll_tune(list(y ~ x, y ~ f + x), data, index = t)
  )
  columns <- c(".origin", ".target", ".mean", ".status")
  for (fit_model in models) {
    expected <- augment(fit_model(data))
    for (last in c(12, 17, 60, 64)) {
      actual <- augment(fit_model(data[data$t <= last, ]))
      expect_equal(actual[columns], expected[expected$.target <= last, columns])
    }
  }
  for (pool in c(FALSE, TRUE)) {
    for (fit_function in c(roll_lm, roll_tune)) {
      get_first_origins <- function(data) {
        table <- augment(suppressMessages(fit_function(
          y ~ f,
          data,
          by = id,
          index = t,
          pool = pool
        )))
        tapply(table$.origin, table$id, min)
      }
      expect_equal(get_first_origins(panel[panel$t <= 60, ])[[1]], get_first_origins(panel)[[1]])
    }
  }
})

test_that("the first origin counts the levels up to its first target", {
  data <- simulate_new_levels()
  fit <- roll_lm(y ~ f + x, data)
  expect_equal(which(!is.na(fitted(fit)))[[1]], 4)
  expected <- vapply(3:59, function(n) predict(lm(y ~ f + x, data[1:n, ]), data[n + 1, ]), 0)
  expect_equal(fitted(fit)[4:60], unname(expected))
  expect_equal(min(augment(roll_tune(y ~ f + x, data))$.origin), 9)
  expect_equal(min(augment(roll_lm(y ~ f, data[61:120, ]))$.origin), 10)
  expect_equal(min(augment(roll_tune(y ~ f, data[61:120, ]))$.origin), 30)
})

test_that("the length of a series does not move a tuning's first origin", {
  data <- simulate_new_levels()
  for (last in c(7, 11, 12, 120)) {
    expect_equal(min(augment(roll_tune(y ~ x, data[1:last, ]))$.origin), 6)
  }
  expect_error_kind(roll_tune(y ~ x, data[1:5, ]), "too_short", "3 usable rows for each column")
  data$id <- rep(1:2, c(115, 5))
  expect_message(roll_tune(y ~ x, data, by = id), "id = 2")
})

test_that("a backtest that resumes has the forecasts of a batch fit, as levels and series arrive", {
  data <- simulate_new_levels()[55:120, ]
  data <- rbind(transform(data, id = 1), transform(data, id = 2, f = rev(f), y = -y)[-(1:6), ])
  data$f[data$id == 2 & data$t < 66] <- "m"
  columns <- c("id", ".origin", ".mean", ".status")
  for (pool in c(FALSE, TRUE)) {
    fit_rows <- function(rows) roll_lm(y ~ f + x, data[rows, ], by = id, index = t, pool = pool)
    expected <- augment(fit_rows(TRUE))
    actual <- augment(roll_lm(as_online(fit_rows(data$t <= 60)), data[data$t > 60, ]))
    expect_equal(actual[columns], expected[expected$.target > 60, columns])
  }
})
