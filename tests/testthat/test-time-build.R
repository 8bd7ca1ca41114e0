test_that("rows in descending order are put in time order", {
  data <- cbind(cars, t = 1:50)
  fit <- function(data) roll_lm(dist ~ lag(dist), data, start = 10, index = t)
  expect_identical(fitted(fit(data[50:1, ])), rev(fitted(fit(data))))
})

test_that("a gap counts as time in regular data, unless it is skipped", {
  skip_if_not_installed("tsibble")
  set.seed(1)
  data <- simulate_panel()[-c(12, 13, 20, 31, 50), ]
  fit <- function(data, ...) {
    roll_lm(y ~ lag(y) + trend(), data, window = 10, decay = 0.9, h = 2, ...)
  }
  regular <- tsibble::as_tsibble(data, key = g, index = t)
  filled <- augment(fit(as.data.frame(tsibble::fill_gaps(regular)), by = g, index = t))
  expect_equal(augment(fit(regular)), filled[!is.na(filled$.actual), ])

  irregular <- tsibble::as_tsibble(data, key = g, index = t, regular = FALSE)
  expect_same_fit(fit(irregular), fit(data, by = g))
  expect_same_fit(fit(data, by = g, index = t, gaps = "skip"), fit(data, by = g))
  expect_same_fit(fit(data, by = g, index = t), fit(regular))
})

test_that("tied rows enter and leave together, and share an origin", {
  set.seed(1)
  data <- simulate_regression(120, 1)
  data$t <- sample(rep_len(c(1:20, 1:10), 120))
  fit <- roll_lm(y ~ x1 + trend(), data, window = 5, decay = 0.8, h = 2, index = t)
  for (origin in 5:18) {
    model <- lm(y ~ x1 + t, data, subset = t > origin - 5 & t <= origin, weights = 0.8^(origin - t))
    targets <- data$t == origin + 2
    expect_equal(fitted(fit, h = 2)[targets], unname(predict(model, data[targets, ])))
    expect_equal(unique(coef(fit)[data$t == origin, ])[1, ], coef(model), ignore_attr = TRUE)
  }
  expect_error_kind(roll_lm(y ~ lag(x1), data, index = t), "index", "`by`")
})

test_that("a long monthly or quarterly panel has fill_gaps()'s times", {
  skip_if_not_installed("tsibble")
  set.seed(1)
  for (first in list(tsibble::yearmonth("1965 Mar"), tsibble::yearquarter("1965 Q2"))) {
    data <- tibble::tibble(g = rep(1:20, each = 100), t = first + rep(0:99, 20))
    data <- tsibble::as_tsibble(data[sample(2000, 1500), ], key = g, index = t)
    timeline <- build_timeline(read_input(data))
    filled <- tsibble::fill_gaps(data)$t
    expect_identical(timeline$index, filled)
    expect_identical(timeline$time, as.double(filled))
  }
})

test_that("a tie does not reach from one series into the next", {
  data <- data.frame(g = c(1, 1, 1, 2, 2, 3, 3, 3), t = c(1, 2, 2, 2, 2, 2, 3, 3), x = 2^(1:8))
  means <- roll_moments(data, window = 1, what = "mean", by = g, index = t)$mean
  expect_equal(drop(means), ave(data$x, data$g, data$t))
})

test_that("every error about ties names the series, the time, the rows and the remedy", {
  data <- data.frame(
    id = rep(c("a", "b"), each = 20),
    day = as.Date("2020-01-01") + 0:19,
    y = sin(1:40),
    x = 1:2
  )
  data$day[[35]] <- data$day[[23]]
  fit <- function(formula, ...) roll_lm(formula, data, 10, by = id, index = day, ...)
  double <- function(x) 2 * x
  calls <- alist(
    fit(y ~ lag(y)),
    fit(y ~ lag(moving_mean(y, 2))),
    fit(difference(y) ~ 1),
    fit(cumulative(y) ~ 1),
    fit(y ~ double(lag(y))),
    fit(y ~ 1, pool = TRUE),
    fit(y ~ 1, split = x),
    as_tscv(fit(y ~ 1)),
    fit(y ~ x, new_data = fit(x ~ 1)),
    roll_auto(y ~ 1, data, by = id, index = day),
    online_lm(y ~ lag(y), data, by = id, index = day),
    as_backtest(augment(fit(y ~ 1)), data, by = id, index = day, response = "y")
  )
  for (call in calls) {
    message <- gsub("\\s+", " ", conditionMessage(expect_error_kind(eval(call), "index")))
    expected <- "2020-01-03 is repeated in the series id = b \\(rows 23, 35\\).*`by`.*format"
    expect_match(message, expected, info = deparse1(call))
  }
})

test_that("a tied batch that is sent again is rejected", {
  withr::local_seed(1)
  day <- as.Date("2020-01-01") + rep(1:20, each = 4)
  data <- data.frame(day, x = rnorm(80), y = rnorm(80))
  model <- update(online_lm(y ~ x, data[1:70, ], index = day), data[71:76, ])
  for (rows in list(73:76, 76:73, 75:76, 76, 73:80)) {
    expect_error_kind(update(model, data[rows, ]), "index", "2020-01-20 repeat")
  }
  expect_error_kind(roll_lm(model, data[73:80, ]), "index", "repeat")
  expect_error_kind(
    update(online_lm(y ~ x, data[1:4, ], index = day), data[1:4, ]),
    "index",
    "repeat"
  )
  expect_length(predict(model, data[73:76, ]), 4)
  changed <- transform(data[73:76, ], y = y + c(0, 0, 0, 1))
  expect_equal(coef(update(model, changed)), coef(lm(y ~ x, rbind(data[1:76, ], changed))))

  panel <- cbind(round(10 * data[c("x", "y")]), day = data$day, id = 1:2)
  model <- online_lm(y ~ x, panel, by = id, index = day)
  expect_error_kind(update(model, panel[77:80, ]), "index", "id = 1")
})

test_that("a row of whole numbers may recur", {
  model <- online_lm(dist ~ speed, cars[1:2, ], index = speed)
  for (row in 3:50) {
    model <- update(model, cars[row, ])
  }
  expect_equal(coef(model), coef(lm(dist ~ speed, cars)))
})
