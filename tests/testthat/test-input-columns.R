test_that("integer64 and labelled columns are their numbers, in every role", {
  skip_if_not_installed("bit64")
  skip_if_not_installed("haven")
  data <- transform(cars, t = 50:1, w = rep(1:5, 10), g = 1:2, speed = replace(speed, 30, NA))
  fit <- function(data) {
    roll_lm(log(dist) ~ speed + lag(speed), data, 10, weights = w, by = g, index = t)
  }
  for (convert in list(bit64::as.integer64, haven::labelled)) {
    expect_same_fit(fit(list2DF(lapply(data, convert))), fit(data))
  }
  coded <- data
  coded$speed <- haven::labelled_spss(replace(data$speed, 30, -99), na_values = -99)
  expect_same_fit(fit(coded), fit(data))
})

test_that("a constant response is forecast exactly", {
  table <- augment(roll_lm(y ~ speed, transform(cars, y = 0.1), start = 5), level = 95)
  expect_identical(unique(c(table$.mean, table$.lower, table$.upper)), 0.1)
  expect_identical(unique(table$.sd), 0)
})

test_that("too little data is an error, or a status if `start` is explicit", {
  empty <- transform(cars, dist = NA)
  wide <- as.data.frame(matrix(sqrt(1:40), 5))
  expect_error_kind(roll_lm(dist ~ speed, cars[0, ]), "data", "no rows")
  expect_error_kind(roll_lm(dist ~ speed, cars[1, ]), "too_short", "2 usable rows")
  expect_error_kind(roll_lm(dist ~ speed, empty), "too_short", "2 usable rows")
  expect_error_kind(roll_lm(V1 ~ ., wide), "too_short", "8 usable rows")
  for (fit in list(roll_lm(dist ~ speed, empty, start = 3), roll_lm(V1 ~ ., wide, start = 3))) {
    expect_setequal(as.character(augment(fit)$.status), "too_few_rows")
    expect_true(all(is.na(c(fitted(fit), coef(fit), sigma(fit)))))
  }
})

test_that("a column that is neither numbers nor categories is an error that names it", {
  data <- cars[1:4, ]
  for (column in list(as.list(1:4), 1i * 1:4, as.raw(1:4), cars[1:4, ], matrix("a", 4, 2), "a")) {
    data$odd <- column
    expect_error(roll_lm(dist ~ odd, data), "`odd`", class = "rollfit_error")
    expect_error(roll_lm(odd ~ dist, data), "`odd`", class = "rollfit_error")
  }
})

test_that("a key may be a matrix, and an index may be marked as is", {
  data <- transform(cars, t = I(as.Date("2024-01-01") + 0:49))
  data$key <- cbind(rep(1:2, 25), 7)
  model <- online_lm(dist ~ speed, data, by = key)
  expect_equal(vcov(model)[["2/7"]], vcov(lm(dist ~ speed, cars[c(FALSE, TRUE), ])))
  expect_identical(class(augment(roll_lm(dist ~ speed, data, index = t))$.target), "Date")
})

test_that("a predictor that was logical stays so in later data", {
  model <- online_lm(dist ~ fast, transform(cars, fast = speed > 15))
  expect_equal(predict(model, data.frame(fast = 1)), predict(model, data.frame(fast = TRUE)))
  expect_error_kind(update(model, data.frame(dist = 1, fast = 5)), "data", "`fast`")
})

test_that("a column of a ts may be called time", {
  series <- ts(cbind(dist = cars$dist, time = cars$speed))
  expect_same_fit(roll_lm(dist ~ ., series, 10), roll_lm(dist ~ speed, cars, 10))
})

test_that("a difference of times keeps its first unit", {
  set.seed(1)
  minutes <- c(30, runif(59, 20, 200))
  data <- data.frame(depart = .POSIXct(1.7e9 + 86400 * 1:60, "UTC"), y = minutes / 2 + rnorm(60))
  data$arrive <- data$depart + 60 * minutes
  for (formula in c(y ~ as.numeric(arrive - depart), y ~ I(difftime(arrive, depart)))) {
    model <- Reduce(update, split_after_rows(data[-(1:3), ], 1:56), online_lm(formula, data[1:3, ]))
    expect_equal(coef(model), coef(lm(formula, data)))
    expect_equal(coef(roll_lm(formula, data))[60, ], coef(lm(formula, data)))
  }
})

test_that("a difftime in other units is converted", {
  set.seed(1)
  data <- data.frame(wait = as.difftime(runif(40, 20, 200), units = "mins"))
  data$y <- as.double(data$wait) / 2 + rnorm(40)
  later <- data[21:40, ]
  units(later$wait) <- "hours"
  for (formula in c(y ~ wait, y ~ as.numeric(wait))) {
    first <- online_lm(formula, data[1:20, ])
    expect_equal(coef(update(first, later)), coef(lm(formula, data)))
    expect_equal(coef(merge(first, online_lm(formula, later))), coef(lm(formula, data)))
    expect_equal(predict(first, later), predict(lm(formula, data[1:20, ]), data[21:40, ]))
    expect_equal(fitted(roll_lm(first, later)), fitted(roll_lm(formula, data, 20))[21:40])
  }
  fit_log_model <- function(rows) online_lm(y ~ log(as.numeric(wait)), rows)
  expect_error_kind(merge(fit_log_model(data[1:20, ]), fit_log_model(later)), "merge", "`wait`")
})

test_that("dates that come as times, and reordered matrices, are converted or rejected", {
  data <- data.frame(day = as.Date("2020-01-01") + 1:50, y = cars$dist)
  data$m <- cbind(a = cars$speed, b = sin(1:50))
  formula <- y ~ as.numeric(day) + m
  first <- online_lm(formula, data[1:25, ])
  later <- data[26:50, ]
  later$day <- as.POSIXct(format(later$day), "UTC")
  later$m <- later$m[, 2:1]
  expect_equal(coef(update(first, later)), coef(lm(formula, data)))
  expect_error_kind(update(first, transform(later, day = day + 60)), "data", "`day`")
  colnames(later$m) <- c("a", "c")
  expect_error_kind(update(first, later), "data", "`m`")
})

test_that("a factor's codes are fixed by the first rows", {
  data <- transform(cars, g = rep_len(c("b", "c", "a"), 50), s = rep_len(c("u", "v"), 50))
  for (formula in c(dist ~ as.numeric(interaction(g, s)), dist ~ as.numeric(as.factor(g)))) {
    model <- Reduce(update, split_after_rows(data[-(1:6), ], 1:43), online_lm(formula, data[1:6, ]))
    expect_equal(coef(model), coef(lm(formula, data)))
    expect_error_kind(update(model, transform(data[1, ], g = "aa")), "level")
    changed <- transform(data, g = replace(g, 45:50, "aa"))
    get_early_fitted <- function(data) fitted(roll_lm(formula, data, 10))[1:44]
    expect_equal(get_early_fitted(changed), get_early_fitted(data))
  }
})

test_that("the same rows can't be given twice to an index that has had no ties", {
  data <- cbind(cars, t = as.Date("2020-01-01") + 1:50)
  model <- update(online_lm(dist ~ speed, data[1:49, ], index = t), data[50, ])
  expect_error_kind(update(model, data[50, ]), "index", "goes back")
})
