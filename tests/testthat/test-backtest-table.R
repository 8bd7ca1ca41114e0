test_that("the table's intervals are predict.lm()'s", {
  table <- augment(roll_lm(dist ~ speed, cars, start = 45, h = 2), level = 90)
  expect_equal(table$.origin, c(rep(45:48, each = 2), 49))
  expect_equal(table$.target, table$.origin + table$.h)
  expected <- mapply(
    function(origin, target) {
      refit <- lm(dist ~ speed, cars[1:origin, ])
      predict(refit, cars[target, ], interval = "prediction", level = 0.9)
    },
    table$.origin,
    table$.target
  )
  expect_equal(rbind(table$.mean, table$.lower, table$.upper), expected)
  expect_equal(table$.error, cars$dist[table$.target] - expected[1, ])
})

test_that("a table of several series and responses stacks those of separate fits", {
  data <- simulate_drifting_panel()
  table <- augment(roll_lm(cbind(log(y), z) ~ x, data, start = 80, h = 2, by = id), 80)
  separate <- augment(roll_lm(log(y) ~ x, data[data$id == "b", ], start = 80, h = 2), 80)
  expect_equal(table[table$id == "b" & table$.response == "y", names(separate)], separate)
})

test_that("invalid arguments are errors", {
  fit <- roll_lm(dist ~ speed, cars, start = 45)
  for (level in list(0.95, 100, NA, "95", c(80, 100))) {
    expect_error(augment(fit, level), "level", class = "rollfit_error_argument")
  }
  expect_error(augment(fit, 95, "normal"), "conformal", class = "rollfit_error_argument")
  expect_error(augment(fit, levels = 95), "levels", class = "rollfit_error_argument")
  expect_error(as.data.frame(fit, interval = NA), class = "rollfit_error_argument")
})

# Overwrites every vector that `x` holds, in place, as data.table's sorting and `:=` would.
overwrite_in_place <- function(x) {
  if (is.list(x)) {
    lapply(unclass(x), overwrite_in_place)
  } else if (typeof(x) %in% c("double", "integer", "character", "logical") && length(x) > 0) {
    holder <- structure(list(x = x), class = "data.frame", row.names = c(NA, -length(x)))
    for (i in seq_along(x)) {
      data.table::set(holder, i, 1L, as.vector(NA, if (is.factor(x)) "integer" else typeof(x)))
    }
  }
}

test_that("sorting a table in place does not modify its fit", {
  skip_if_not_installed("data.table")
  for (fit in list(roll_lm(dist ~ speed, cars, 10), loo_lm(dist ~ speed, cars))) {
    before <- fitted(fit) + 0
    data.table::setorderv(data.table::setDT(augment(fit)), ".mean", -1)
    expect_identical(fitted(fit), before)
  }
})

test_that("nothing that a method returns can change the object", {
  skip_if_not_installed("data.table")
  skip_without_fable()
  withr::local_seed(1)
  canary <- runif(3)
  overwrite_in_place(list(canary))
  expect_true(all(is.na(canary)))

  shared <- c(augment, as.data.frame, fitted, residuals, accuracy, function(x) augment(x, 80))
  backtest <- c(
    shared,
    tidy,
    function(x) as_tscv(x, response = 1),
    function(x) roll_compare(x, x),
    function(x) fabletools::as_fable(x, response = 1)
  )
  methods <- list(
    loo_lm = c(shared, glance),
    roll_tune = backtest,
    roll_lm = c(
      backtest,
      glance,
      coef,
      sigma,
      nobs,
      summary,
      cusum_test,
      function(x) residuals(x, type = "window"),
      function(x) residuals(x, type = "recursive")
    )
  )
  for (draw in seq_len(if (is_long_run()) 8 else 4)) {
    data <- simulate_panel(12, draw_one(1, 2))
    arguments <- c(
      list(draw_one(y ~ x1, y ~ 1, log(y) ~ x1, cbind(y, x2) ~ x1), data),
      if (draw > 1 || nrow(data) > 12) list(by = quote(g)),
      draw_one(NULL, list(index = quote(t)))
    )
    for (constructor in names(methods)) {
      x <- do.call(
        constructor,
        c(arguments, if (constructor != "loo_lm") list(start = 5, h = draw_one(1, 2)))
      )
      before <- duplicate(x)
      for (method in methods[[constructor]]) {
        overwrite_in_place(method(x))
      }
      expect_identical(x, before, info = paste(constructor, draw))
    }
  }
})

test_that("changing a test's columns in place does not modify its plot data", {
  skip_if_not_installed("data.table")
  fit <- roll_lm(y ~ x, simulate_drifting_panel(), 30, h = 2, by = id)
  for (test in list(roll_compare(fit, update(fit, . ~ 1)), cusum_test(fit))) {
    before <- lapply(attributes(test), duplicate)
    overwrite_in_place(test)
    expect_identical(attributes(test), before)
  }
})
