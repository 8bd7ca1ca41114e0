test_that("every kind of table gives the same fit", {
  set.seed(1)
  data <- simulate_regression(30)
  expected <- compute_refits(y ~ ., data, 10)
  for (table in list(tibble::as_tibble(data), as.matrix(data), as.list(data))) {
    expect_each_equal(collect_outputs(roll_lm(y ~ ., table, 10)), expected)
  }
  expect_each_equal(collect_outputs(with(data, roll_lm(y ~ x1 + x2, start = 10))), expected)
})

test_that("a data.table may change after it is fitted", {
  skip_if_not_installed("data.table")
  data <- cbind(cars, t = 1:50 + 0)
  table <- data.table::as.data.table(data)
  later_rows <- table[21:50, ]
  model <- online_lm(dist ~ speed, data[1:20, ], index = t)
  fits <- list(roll_lm(dist ~ speed, table, 20, index = t), roll_lm(model, later_rows))
  data.table::set(table, 1:50, names(data), 0)
  data.table::set(later_rows, 1:30, names(data), 0)
  for (fit in fits) {
    expect_each_equal(augment(fit, level = 90), compute_refits(dist ~ speed, cars, 20)$table)
  }
})

test_that("a ts supplies its index, and may be the response", {
  expected <- roll_lm(mdeaths ~ fdeaths, data.frame(mdeaths, fdeaths), start = 24)
  fits <- list(
    roll_lm(mdeaths ~ fdeaths, start = 24),
    roll_lm(mdeaths ~ ., cbind(mdeaths, fdeaths), start = c(1975, 12)),
    roll_lm(mdeaths ~ fdeaths, start = "2 years")
  )
  for (fit in fits) {
    expect_same_fit(fit, expected)
    expect_equal(augment(fit)$.target, as.double(time(mdeaths))[25:72])
  }
  later <- ts(fdeaths, start = 1980, frequency = 12)
  expect_error_kind(roll_lm(mdeaths ~ later), "data", "other times")
  yearly <- ts(fdeaths, start = 1974)
  expect_error_kind(roll_lm(mdeaths ~ yearly), "data", "other times")
})

test_that("zoo and xts supply their index", {
  skip_if_not_installed("xts")
  data <- cbind(cars, day = as.Date("2024-01-01") + cumsum(rep(1:2, 25)))
  expected <- augment(roll_lm(dist ~ lag(dist) + speed, data, window = "3 weeks", index = day))
  for (series in list(zoo::zoo(cars, data$day), xts::xts(cars, data$day))) {
    expect_equal(augment(roll_lm(dist ~ lag(dist) + speed, series, window = "3 weeks")), expected)
  }
  dist <- zoo::zoo(cars$dist, data$day)
  expect_equal(augment(roll_lm(dist ~ lag(dist), start = 10))$.target, data$day[11:50])
  later <- zoo::zoo(cars$speed, data$day + 1)
  expect_error_kind(roll_lm(dist ~ later), "data", "other times")
})

test_that("a keyed fit equals separate fits, in the data's row order", {
  set.seed(1)
  data <- simulate_panel(40, 12)
  data <- data[data$t <= 12 + 2 * match(data$g, letters), ]
  data$x1[sample(nrow(data), 8)] <- NA
  shuffle <- sample(nrow(data))
  for (settings in list(list(), list(window = 9, decay = 0.9, h = 3, step = 2))) {
    fit <- inject(roll_lm(y ~ x1, data[shuffle, ], 8, by = g, index = t, !!!settings))
    separate_fits <- inject(lapply(
      unname(split(data, ~g)),
      compute_refits,
      formula = y ~ x1,
      8,
      !!!settings
    ))
    expected <- lapply(set_names(names(separate_fits[[1]])), function(name) {
      parts <- lapply(separate_fits, `[[`, name)
      if (is.list(parts[[1]])) {
        do.call(Map, c(c, parts))
      } else {
        vctrs::vec_slice(vctrs::list_unchop(parts), shuffle)
      }
    })
    expect_each_equal(collect_outputs(fit), expected)
  }
})

test_that("keys come from groups, a tsibble, or any tidy selection", {
  skip_if_not_installed("tsibble")
  set.seed(1)
  data <- transform(simulate_panel(), g2 = "same")
  fit <- function(data, ...) roll_lm(y ~ lag(y) + trend(), data, start = 10, ...)
  expected <- fit(data, by = g)
  keys <- c("g", "g2")
  expect_same_fit(fit(dplyr::group_by(data, g)), expected)
  expect_same_fit(fit(tsibble::as_tsibble(data[60:1, ], key = g, index = t)), expected)
  expect_same_fit(fit(data, by = c(g, g2), index = "t"), expected)
  expect_same_fit(fit(data, by = tidyselect::all_of(keys)), expected)
  expect_same_fit(fit(data[order(data$t), ], by = tidyselect::starts_with("g")), expected)
})

test_that("a tsibble's groups are rejected unless they are its keys", {
  skip_without_fable()
  data <- tsibble::as_tsibble(simulate_panel(), key = g, index = t)
  expect_error_kind(roll_lm(y ~ x1, dplyr::group_by(data, f)), "data", "ungroup")
  expect_same_fit(roll_lm(y ~ x1, dplyr::group_by(data, g)), roll_lm(y ~ x1, data))
})

test_that("arrays of one dimension are read as vectors", {
  data <- lapply(cbind(cars, t = 50:1, k = 1:2), function(x) tapply(x, 1:50, sum))
  fit <- function(data) roll_lm(dist ~ speed, data, 10, by = k, index = t)
  expect_equal(augment(fit(list2DF(data))), augment(fit(cbind(cars, t = 50:1, k = 1:2))))
})

test_that("a tsibble that has lost its index is rejected", {
  no_index <- structure(cars, class = c("tbl_ts", "tbl_df", "tbl", "data.frame"))
  expect_error_kind(roll_lm(dist ~ speed, no_index), "data", "lost its index")
})

make_keyed_rows <- function(ids, t = 1:30) {
  rows <- expand.grid(t = t, id = ids, stringsAsFactors = FALSE)
  number <- match(rows$id, ids)
  transform(rows, y = 10 * number + sin(number * t^2))
}

test_that("keys that print the same are named in a message", {
  for (other in c("New\u00a0York", "New York\u200b", "\ufeffNew York", "New  York", "New\tYork")) {
    data <- make_keyed_rows(c("Boston", "New York", other))
    message <- expect_message(roll_lm(y ~ 1, data, 20, by = id), class = "rollfit_message_keys")
    expect_match(conditionMessage(message), '"New York"', fixed = TRUE)
    expect_match(conditionMessage(message), '\\\\u[0-9a-f]{4}|"New +York" and "New York"')
  }
  data <- make_keyed_rows(c("New York", "New\u00a0York"))
  data$id <- factor(data$id)
  expect_length(capture_messages(roll_auto(y ~ 1, data, by = id, index = t, period = 1)), 1)
  model <- online_lm(y ~ 1, data[1:30, ], by = id)
  expect_message(model <- update(model, data[31:40, ]), "u00a0")
  expect_silent(update(model, data[41:60, ]))
  expect_silent(roll_lm(y ~ 1, make_keyed_rows(c("S\u00e3o Paulo", "Sao Paulo")), 20, by = id))
})

test_that("a tsibble's keys stay distinct", {
  skip_without_fable()
  local_options(rlib_message_verbosity = "quiet")
  ids <- c("A", "A ", "", NA)
  for (as_key in list(identity, factor)) {
    make_tsibble <- function(t) {
      rows <- transform(make_keyed_rows(ids, t), id = as_key(id))
      tsibble::as_tsibble(rows, key = id, index = t)
    }
    data <- make_tsibble(1:30)
    expect_means <- function(actual, table, data) {
      expected <- vapply(table$id, function(id) mean(data$y[data$id %in% id]), 0)
      expect_setequal(as.character(table$id), ids)
      expect_equal(actual, unname(expected))
    }
    separate_fit <- suppressMessages(roll_lm(y ~ 1, data, 20))
    pooled_fit <- suppressMessages(roll_lm(y ~ 1, data, 20, pool = TRUE, split = id))
    expect_equal(augment(pooled_fit), augment(separate_fit))
    imported <- suppressMessages(as_backtest(augment(separate_fit), data))
    expect_equal(accuracy(imported)$RMSE, accuracy(separate_fit)$RMSE)
    for (fit in list(separate_fit, pooled_fit)) {
      table <- forecast(fit, h = 1)
      expect_means(table$.mean, table, data)
      for (later in list(make_tsibble(31:35), as.data.frame(make_tsibble(31:35)))) {
        table <- tidy(update(as_online(fit), later))
        expect_means(table$estimate, table, make_tsibble(1:35))
      }
    }
  }
})

test_that("a model with trimmed keys matches the padded keys of a later tsibble", {
  skip_if_not_installed("tsibble")
  ids <- c("A ", "B ")
  model <- online_lm(y ~ 1, make_keyed_rows(ids), by = id, index = t)
  later <- tsibble::as_tsibble(make_keyed_rows(ids, 31:35), key = id, index = t)
  expect_equal(nobs(update(model, later)), c(A = 35, B = 35))
})

test_that("aggregated keys are ordinary keys", {
  skip_without_fable()
  rows <- make_keyed_rows(c("a", "b", "c", "d"), 1:40)
  rows$state <- ifelse(rows$id < "c", "north", "south")
  data <- tsibble::as_tsibble(rows, key = c(state, id), index = t)
  data <- fabletools::aggregate_key(data, state / id, y = sum(y))
  labelled <- as.data.frame(data)
  labelled[c("state", "id")] <- lapply(labelled[c("state", "id")], as.character)
  labelled <- tsibble::as_tsibble(labelled, key = c(state, id), index = t)
  sort_rows <- function(table) {
    table <- as.data.frame(table)
    keys <- intersect(c("state", "id"), names(table))
    table[keys] <- lapply(table[keys], as.character)
    table <- table[c(keys, intersect(c(".mean", "estimate"), names(table)))]
    as.list(vctrs::vec_slice(table, vctrs::vec_order(table[keys])))
  }
  calls <- alist(
    roll_lm(y ~ lag(y), data, 30, h = 2),
    roll_lm(y ~ lag(y), data, 30, pool = TRUE),
    roll_lm(y ~ lag(y), data, 30, h = 2, pool = TRUE, split = state),
    roll_lm(y ~ lag(y), data, 30, pool = TRUE, split = c(state, id)),
    roll_lm(y ~ state + lag(y), data, 30, pool = TRUE),
    roll_lm(y ~ lag(y), data[data$t != 12, ], 30, pool = TRUE, split = state),
    roll_lm(y ~ lag(y), as.data.frame(data), 30, by = c(state, id)),
    roll_lm(y ~ lag(y), as.data.frame(data), 30, by = c(id, state), index = t, split = state),
    roll_auto(y ~ 1, data, 30, h = 2, period = 1)
  )
  for (call in calls) {
    fits <- lapply(list(data, labelled), function(data) eval(call))
    accessors <- alist(augment(fit), forecast(fit, h = 1))
    if (inherits(fits[[1]], "roll_lm")) {
      accessors <- c(accessors, quote(forecast(as_online(fit), h = 1)))
    }
    for (accessor in accessors) {
      tables <- lapply(fits, function(fit) sort_rows(eval(accessor)))
      expect_false(anyNA(tables[[1]]$.mean))
      expect_equal(tables[[1]], tables[[2]], info = deparse1(call))
    }
  }
  fit_stream <- function(data) {
    model <- online_lm(y ~ lag(y), data[data$t <= 30, ], pool = TRUE, split = state)
    sort_rows(tidy(update(model, data[data$t > 30, ])))
  }
  expect_equal(fit_stream(data), fit_stream(labelled))
})
