simulate_ragged_panel <- function(row_counts = c(40, 2, 25, 60)) {
  withr::local_seed(1)
  rows <- sum(row_counts)
  data.frame(
    id = rep(seq_along(row_counts), row_counts),
    t = sequence(row_counts),
    y = rpois(rows, 20),
    x = rnorm(rows),
    g = factor(rep_len(c("a", "b", "c"), rows))
  )
}

test_that("views give the results of copies", {
  data <- simulate_ragged_panel()
  data$y[c(9, 70)] <- NA
  fit <- function(formula) {
    suppressMessages(roll_lm(formula, data, start = 20, by = id, index = t, h = 2, window = 30))
  }
  views <- fit(y ~ lag(y, 1) + lag(y, 3) + lag(log(y), 4) + lag(x, 2) + g)
  copies <- fit(y ~ I(lag(y, 1)) + I(lag(y, 3)) + log(lag(y, 4)) + I(lag(x, 2)) + g)
  expect_equal(sum(vapply(views$plan$design$x, is_lag_view, NA)), 4)
  expect_equal(sum(vapply(copies$plan$design$x, is_lag_view, NA)), 0)
  expect_identical(augment(views, level = 95), augment(copies, level = 95))
  expect_identical(unname(coef(views)), unname(coef(copies)))
  saved <- unserialize(serialize(views, NULL))
  expect_identical(augment(saved, level = 95), augment(views, level = 95))
})

test_that("all the lags of a column share it", {
  data <- simulate_ragged_panel(c(200, 200))
  design <- roll_lm(y ~ lag(y, 1:12), data, start = 100, by = id, index = t, h = 12)$plan$design
  known <- lapply(design$recursive_lags, function(form) form$lag_terms[[1]]$known)
  columns <- c(lapply(c(design$x[-1], known), `[[`, "values"), design$y)
  expect_length(unique(vapply(columns, rlang::obj_address, "")), 1)
  expect_true(all(lengths(lapply(design$recursive_lags, `[[`, "base")) == 1))
})

test_that("the range check of a lag covers only the rows that it reads", {
  data <- simulate_ragged_panel(c(30, 30))
  fit <- function(data) roll_lm(y ~ lag(x, 2), data, start = 10, by = id, index = t)
  set_infinite <- function(rows) replace(data, "x", list(replace(data$x, rows, Inf)))
  expect_identical(fitted(fit(set_infinite(c(29, 30, 60)))), fitted(fit(data)))
  expect_error(fit(set_infinite(28)), "row 30", class = "rollfit_error")
})

test_that("a factor that is made within a term keeps its first levels", {
  data <- transform(cars, g = rep_len(c("a", "b", "c"), 50))
  formulas <- c(
    dist ~ relevel(factor(g), "b"),
    dist ~ factor(g, labels = c("A", "B", "C")),
    dist ~ as.integer(as.factor(g))
  )
  for (formula in formulas) {
    model <- Reduce(update, split_after_rows(data[-(1:6), ], 1:4), online_lm(formula, data[1:6, ]))
    expect_equal(coef(model), coef(lm(formula, data)))
    expect_error(update(model, data.frame(dist = 1, g = "d")), class = "rollfit_error_level")
  }
})

test_that("a direct model evaluates a term that does not shift once for all horizons", {
  counter <- new.env()
  count_evaluations <- function(h) {
    counter$count <- 0
    withr::local_options(rollfit_test_counter = counter)
    count_calls <- function(x) {
      state <- getOption("rollfit_test_counter")
      state$count <- state$count + 1
      sqrt(x)
    }
    roll_lm(dist ~ lag(dist) + count_calls(speed), cars, start = 20, h = h, direct = TRUE)
    counter$count
  }
  expect_gt(count_evaluations(2), 0)
  expect_identical(count_evaluations(6), count_evaluations(2))
})

test_that("lags and totals that shift with the horizon are not cached", {
  formula <- cumulative(dist) ~ lag(dist):speed + log(speed)
  plan <- roll_lm(formula, cars, start = 20, h = 6, direct = TRUE)$plan
  cached <- list()
  local_mocked_bindings(get_cached = function(key, value) {
    cached <<- c(cached, key[[1]])
    value
  })
  map_horizons(plan, function(plan, h) force(plan))
  expect_identical(unique(cached), unname(exprs(lag(dist, 1), log(speed))))
})
