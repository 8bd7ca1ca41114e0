draw_streaming_case <- function(pool = draw_flag(0.75)) {
  split <- if (pool) draw_one(NULL, NULL, "state", "shift") else draw_one("shift", "state")
  direct <- identical(split, "shift") || draw_flag(0.3)
  c(
    list(pool = pool, split = split, direct = direct, h = draw_one(1, 3)),
    draw_one(
      list(),
      list(decay = 0.9),
      list(half_life = "10 days"),
      list(window = 25),
      list(window = "25 days", decay = 0.95)
    ),
    formula = draw_one(
      y ~ x,
      y ~ x + lag(y, 1:2),
      y ~ trend() + season(4) + lag(y),
      y ~ x + kind + season("week"),
      y ~ trend(knots = as.Date("2020-01-09")) + x,
      if (pool) y ~ id + lag(y) else y ~ lag(y)
    )
  )
}

# Returns a tsibble, so that any subset of its rows has the same time step and implicit gaps.
simulate_dated_panel <- function(times = 45) {
  data <- simulate_unbalanced_panel(times)
  data$kind <- ifelse(data$id == "e" & data$t > 30, "late", sample(c("p", "q"), nrow(data), TRUE))
  data$t <- as.Date("2020-01-01") + data$t
  tsibble::as_tsibble(data, key = id, index = t)
}

fit_streaming_case <- function(f, case, data, ...) {
  options <- case[!names(case) %in% c("formula", "split")]
  suppressMessages(inject(f(
    case$formula,
    data,
    ...,
    weights = w,
    split = all_of(case$split),
    !!!options
  )))
}

get_day_numbers <- function(data) {
  as.integer(data$t - as.Date("2020-01-01"))
}

expect_equal_to_batch <- function(model, case, data, future) {
  path <- withr::local_tempfile()
  saveRDS(model, path)
  model <- readRDS(path)
  fit <- fit_streaming_case(roll_lm, case, data, start = 1, min_obs = 1)
  info <- deparse1(case)
  actual <- list(tidy = tidy(model, vcov = "classical"), glance = glance(model))
  batch <- list(tidy = tidy(fit, vcov = "classical"), glance = glance(fit))
  for (name in names(actual)) {
    table <- batch[[name]]
    series <- if (case$pool) 1 else table$id
    is_last <- table$.origin == stats::ave(table$.origin, series, FUN = max)
    expect_equal(actual[[name]], table[is_last, names(actual[[name]])], info = info)
  }
  forecast_means <- function(x) suppressMessages(forecast(x, new_data = future))$.mean
  expect_equal(forecast_means(model), forecast_means(fit), info = info)
}

# The data, and the rows of one series that follow them.
simulate_panel_with_future <- function(h) {
  data <- simulate_dated_panel()
  day <- get_day_numbers(data)
  list(data = data[day <= 42, ], future = data[day > 42 & day <= 42 + h & data$id == "a", ])
}

test_that("a model updated in chunks, with delayed rows, equals the batch", {
  skip_if_not_installed("tsibble")
  for_seeds(if (is_long_run()) 30 else 18, function(seed) {
    case <- draw_streaming_case()
    panel <- simulate_panel_with_future(case$h)
    data <- panel$data
    delay <- sample(c(0, 0, 3, 15), 5, TRUE)[match(data$id, letters)]
    chunk <- findInterval(get_day_numbers(data) + delay, sort(sample(4:50, 4)))
    chunks <- lapply(sort(unique(chunk)), function(i) data[chunk == i, ])
    model <- Reduce(update, chunks[-1], fit_streaming_case(online_lm, case, chunks[[1]]))
    expect_equal_to_batch(model, case, data, panel$future)
  })
})

test_that("parts fitted by key or by time merge to the batch", {
  skip_if_not_installed("tsibble")
  for_seeds(if (is_long_run()) 30 else 18, function(seed) {
    case <- draw_streaming_case()
    panel <- simulate_panel_with_future(case$h)
    data <- panel$data
    part <- if (draw_flag(0.6)) {
      sample(c(1:3, 1:2))[match(data$id, letters)]
    } else {
      get_day_numbers(data) > 20
    }
    parts <- lapply(sort(unique(part)), function(i) {
      fit_streaming_case(online_lm, case, data[part == i, ])
    })
    expect_equal_to_batch(Reduce(merge, parts), case, data, panel$future)
  })
})

test_that("a backtest continued through chunks equals the batch", {
  skip_if_not_installed("tsibble")
  for_seeds(if (is_long_run()) 20 else 12, function(seed) {
    case <- c(draw_streaming_case(), step = draw_one(1, 2, "3 days"))
    data <- simulate_dated_panel()
    chunk <- findInterval(get_day_numbers(data), sort(sample(25:44, 3)))
    start <- as.Date("2020-01-21")
    fit <- fit_streaming_case(roll_lm, case, data[chunk == 0, ], start = start)
    table <- backtest_in_chunks(fit, lapply(1:3, function(i) data[chunk == i, ]))
    batch <- augment(fit_streaming_case(roll_lm, case, data, start = start), level = 90)
    select_scored_rows <- function(table) {
      table <- table[!is.na(table$.actual) & (case$pool | table$id != "b"), ]
      table[order(table$id, table$.origin, table$.h), ]
    }
    expect_equal(select_scored_rows(table), select_scored_rows(batch), info = deparse1(case))
  })
})

test_that("a backtest from a pooled model begins at its last time point, and can forecast", {
  set.seed(5)
  data <- simulate_unbalanced_panel(40)
  data <- rbind(data, transform(data[data$id == "a" & data$t > 33, ], id = "opens", y = -y))
  fit <- function(f, rows, ...) {
    f(y ~ trend() + lag(y), data[rows, ], ..., decay = 0.9, by = id, index = t, pool = TRUE)
  }
  continued <- roll_lm(fit(online_lm, data$t <= 30), data[data$t > 30, ])
  batch <- fit(roll_lm, TRUE, start = 30)
  expect_equal(fitted(continued), fitted(batch)[data$t > 30])
  expect_equal(tidy(continued), tidy(batch))
  expect_equal(forecast(continued, h = 2), forecast(batch, h = 2))
})

test_that("parts fitted on mirai daemons merge to lm()", {
  skip_if_not_installed("mirai", "2.0.0")
  skip_unless_installed_build()
  mirai::daemons(2)
  withr::defer(mirai::daemons(0))
  mirai::everywhere(.libPaths(paths), paths = .libPaths())
  set.seed(1)
  data <- expand.grid(t = 1:40, id = letters[1:4], stringsAsFactors = FALSE)
  data$y <- rnorm(160)
  data <- data[data$t > 4 * match(data$id, letters) - 4, ]
  models <- mirai::mirai_map(split(data, data$id), function(part) {
    rollfit::online_lm(
      y ~ id + trend() + lag(y),
      part,
      by = id,
      index = t,
      pool = TRUE,
      decay = 0.9
    )
  })[]
  data$before <- stats::ave(data$y, data$id, FUN = function(y) lag_vector(y, 1))
  expected <- lm(y ~ id + t + before, data, weights = 0.9^(40 - t))
  expect_equal(unname(coef(Reduce(merge, rev(models)))), unname(coef(expected)))
})

test_that("a pooled model stays small, prints, and predicts as lm()", {
  set.seed(2)
  data <- simulate_unbalanced_panel(60)
  model <- online_lm(y ~ x, data, by = id, index = t, pool = TRUE, split = state)
  expect_identical(nrow(model$tail), 5L)
  expect_output(print(model), "pooled, split by state into 2")
  expected <- lm(y ~ 0 + state + state:x, data)
  expect_equal(c(coef(model)), unname(coef(expected)))
  expect_equal(predict(model, data[1:20, ]), predict(expected, data[1:20, ]))

  for (pool in c(TRUE, FALSE)) {
    model <- online_lm(y ~ x, data, by = id, index = t, pool = pool, split = shift)
    expected <- lm(if (pool) y ~ shift * x else y ~ id * shift * x, data)
    expect_equal(predict(model, data[1:20, ]), predict(expected, data[1:20, ]))
  }
})

test_that("a split that is constant in the first rows may vary later", {
  set.seed(3)
  data <- data.frame(x = rnorm(90), y = rnorm(90), sale = c(logical(50), rep(c(TRUE, FALSE), 20)))
  data$sale[c(45, 70)] <- NA
  chunks <- split_after_rows(data, c(1, 40, 48, 60))
  model <- Reduce(update, chunks[-1], online_lm(y ~ x, chunks[[1]], split = sale, decay = 0.95))
  for (value in c(FALSE, TRUE)) {
    expected <- lm(y ~ x, data, weights = 0.95^(90:1), subset = sale == value)
    expect_equal(coef(model)[as.character(value), ], coef(expected))
  }
})

test_that("an update or merge that can't equal the batch gives an error that names the cause", {
  set.seed(4)
  data <- data.frame(
    t = rep(1:30, 2),
    id = rep(c("a", "b"), each = 30),
    x = rnorm(60),
    y = rnorm(60)
  )
  fit <- function(formula, rows, ...) {
    online_lm(formula, data[rows, ], by = id, index = t, pool = TRUE, ...)
  }
  rows_with_gap <- c(1:14, 16:30)
  fit_skipping <- function(...) fit(..., gaps = "skip")
  expect_error_kind(
    merge(fit_skipping(y ~ lag(y), rows_with_gap), fit_skipping(y ~ lag(y), 31:60)),
    "merge",
    "gaps"
  )
  expect_error_kind(
    update(fit_skipping(y ~ x, rows_with_gap, decay = 0.9), data[31:60, ]),
    "index",
    "gaps"
  )
  expect_error_kind(
    update(fit(y ~ x:trend(), 11:30), data[31:60, ]),
    "index",
    "Earlier times change.*trend"
  )
  expect_equal(
    coef(merge(fit(y ~ x, rows_with_gap), fit(y ~ x, 31:60))),
    coef(lm(y ~ x, data[-15, ]))
  )
  expect_error_kind(merge(fit(y ~ poly(x, 2), 1:30), fit(y ~ poly(x, 2), 31:60)), "merge", "poly")
  expect_error_kind(
    merge(fit(y ~ x, 1:30), online_lm(y ~ x, data, by = id, index = t)),
    "merge",
    "pool"
  )
  expect_error_kind(merge(fit(y ~ x, 1:30), fit(y ~ x, 31:60, split = x > 0)), "merge", "split")
  expect_error_kind(roll_lm(fit(y ~ x, 1:50), data[51:60, ], start = 15), "look_ahead", "update")
  expect_error_kind(update(fit(y ~ x, 1:50), data[50:60, ]), "index", "goes back")
})
