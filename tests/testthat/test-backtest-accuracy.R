# The measures by their definitions, from rows of the table at a level of 80.
compute_reference_scores <- function(table, naive) {
  e <- table$.error
  y <- table$.actual
  average <- function(x) mean(x, na.rm = TRUE)
  outside <- pmax(table$.lower - y, 0) + pmax(y - table$.upper, 0)
  c(
    n = sum(!is.na(e)),
    ME = average(e),
    RMSE = sqrt(average(e^2)),
    MAE = average(abs(e)),
    MPE = average(100 * e / y),
    MAPE = average(abs(100 * e / y)),
    MASE = average(abs(e)) / average(abs(naive)),
    RMSSE = sqrt(average(e^2) / average(naive^2)),
    ACF1 = acf(e, 1, plot = FALSE, na.action = na.pass)$acf[[2]],
    winkler = average(table$.upper - table$.lower + 10 * outside),
    coverage = average(outside == 0)
  )
}

test_that("each series and horizon is scored by the definitions, despite missing values", {
  withr::local_seed(1)
  data <- data.frame(shop = sample(c("b", "a", "c"), 300, TRUE), x = rnorm(300), y = rexp(300))
  data$y[sample(300, 20)] <- NA
  data$x[sample(300, 10)] <- NA
  fit <- roll_lm(log(y) ~ x, data, start = 10, h = 3, step = 2, by = shop)
  for (interval in c("t", "conformal")) {
    table <- augment(fit, level = 80, interval = interval)
    for (by_horizon in c(TRUE, FALSE)) {
      scores <- accuracy(fit, by_horizon, level = 80, interval = interval)
      expect_equal(scores$shop, rep(c("a", "b", "c"), each = if (by_horizon) 3 else 1))
      for (i in seq_len(nrow(scores))) {
        selected <- table$shop == scores$shop[[i]] & table$.h %in% (scores[[".h"]][i] %||% 1:3)
        expected <- compute_reference_scores(
          table[selected, ],
          diff(data$y[data$shop == scores$shop[[i]]])
        )
        expect_equal(unlist(scores[i, names(expected)]), expected)
      }
    }
  }
})

test_that("each response is scored as in a separate fit", {
  both <- accuracy(roll_lm(cbind(log(dist), speed) ~ trend(), cars, start = 10, h = 2))
  separate <- function(formula) accuracy(roll_lm(formula, cars, start = 10, h = 2))
  expect_equal(both$.response, c("dist", "speed", "dist", "speed"))
  expect_equal(both[c(1, 3), -2], separate(log(dist) ~ trend()))
  expect_equal(both[c(2, 4), -2], separate(speed ~ trend()))
})

test_that("the scale follows the calendar for a regular index", {
  scale <- function(index) {
    scores <- accuracy(roll_lm(dist ~ 1, data.frame(cars, index), index = index))
    scores$MAE / scores$MASE
  }
  naive <- function(period) mean(abs(diff(cars$dist, period)))
  days <- as.Date("2020-01-06") + 0:69
  expect_equal(scale(days[1:50]), naive(7))
  expect_equal(scale(days[0:69 %% 7 < 5]), naive(5))
  expect_equal(scale(seq(days[[1]], by = "month", length.out = 50)), naive(12))
  expect_equal(scale(cars$speed), NA_real_)
})

test_that("what cannot be scored is NA", {
  expect_equal(nrow(accuracy(roll_lm(dist ~ speed, cars, start = 50))), 0)
  scores <- accuracy(roll_lm(y ~ 1, data.frame(y = c(1, 2, NA)), start = 2))
  expect_identical(unname(unlist(scores[-1])), c(0, rep(NA_real_, 11)))
})

test_that("invalid arguments give errors that name them", {
  fit <- roll_lm(dist ~ speed, cars)
  expect_error(accuracy(fit, cars), "by_horizon", class = "rollfit_error_argument")
  expect_error(accuracy(fit, level = 0.95), "level", class = "rollfit_error_argument")
  expect_error(accuracy(fit, interval = "z"), "interval", class = "rollfit_error_argument")
  expect_error(accuracy(fit, measures = 1), "measures", class = "rollfit_error_argument")
})

test_that("a constant series is left out of the scaled scores, and counted", {
  varying <- data.frame(id = "varying", y = c(Nile))
  measures <- c("MASE", "RMSSE")
  expected <- accuracy(roll_lm(y ~ trend(), varying, 20))[measures]
  tune <- function(data) {
    roll_tune(y ~ trend(), data, 20, decay = c(0.9, 1), by = id, metric = "MASE")
  }
  for (constant in list(0, 0.1, c(0.3, 0.1 + 0.2))) {
    data <- rbind(varying, data.frame(id = "flat", y = rep_len(constant, 100)))
    fit <- roll_lm(y ~ trend(), data, 20, by = id)
    expect_message(scores <- accuracy(fit, by = character()), "1 series is left out.*id = flat")
    expect_equal(scores[measures], expected)
    expect_equal(suppressMessages(accuracy(fit))$MASE, c(NA, expected$MASE))
    expect_message(tuned <- tune(data), class = "rollfit_message_constant_series")
    expect_equal(tuned$scores, tune(varying)$scores)
  }
  skip_without_fable()
  selected <- list(MASE = fabletools::MASE, RMSSE = fabletools::RMSSE)
  expect_message(scores <- accuracy(fit, by = character(), measures = selected), "1 series")
  expect_equal(scores[measures], expected)
})

test_that("forecasts that are out of range, or have no conformal limits, are counted", {
  fit <- roll_lm(exp(y) ~ x, data.frame(x = c(1:10, 50, 11), y = log(c(20:11, 1, 9.5))), 8)
  expect_message(scores <- accuracy(fit), "1 forecast with the status .out_of_range")
  expect_equal(scores$n, 3)
  fit <- roll_lm(Nile ~ 1, start = 20)
  expect_message(
    accuracy(fit, level = c(80, 95), interval = "conformal"),
    "80 forecasts.*9 at 80%.*39 at 95%"
  )
  expect_no_message(accuracy(fit))
})

simulate_shop_panel <- function() {
  withr::local_seed(1)
  data <- expand.grid(t = 1:30, shop = c("b", "a"), region = c("north", "east"))
  data$y <- rexp(120) * rep(10^(0:3), each = 30)
  data$z <- rexp(120)
  data$y[sample(120, 8)] <- NA
  # One series starts later, so that its origins differ from the others'.
  data[-(1:4), ]
}

test_that("any columns group the scores, and each error has the scale of its series", {
  data <- simulate_shop_panel()
  fit <- roll_lm(cbind(y, z) ~ trend(), data, start = 10, h = 3, by = c(region, shop), index = t)
  table <- augment(fit, level = 80)
  naive <- Map(
    function(region, shop, response) {
      stats::na.omit(diff(data[data$region == region & data$shop == shop, response]))
    },
    table$region,
    table$shop,
    table$.response
  )
  mae <- vapply(naive, function(e) mean(abs(e)), 0)
  mse <- vapply(naive, function(e) mean(e^2), 0)
  names <- c("region", "shop", ".origin", ".target", ".h", ".response")
  cases <- c(list(character(), rev(names[1:2]), names[-(3:4)]), names, combn(names, 2, c, FALSE))
  for (by in cases) {
    scores <- accuracy(fit, by = by, level = 80)
    expect_equal(names(scores)[seq_len(length(by) + 1)], c(by, "n"))
    expect_equal(scores[by], vctrs::vec_sort(vctrs::vec_unique(table[by])))
    group <- vctrs::vec_match(table[by], scores[by])
    average <- function(x) as.vector(tapply(x, group, mean, na.rm = TRUE))
    e <- table$.error
    expect_equal(scores$n, as.vector(tapply(!is.na(e), group, sum)))
    expect_equal(scores$RMSE, sqrt(average(e^2)))
    expect_equal(scores$MAPE, 100 * average(abs(e / table$.actual)))
    expect_equal(scores$MASE, average(abs(e) / mae))
    expect_equal(scores$RMSSE, sqrt(average(e^2 / mse)))
    expect_equal(
      scores$coverage,
      average(table$.actual >= table$.lower & table$.actual <= table$.upper)
    )
  }
})

test_that("a tuning is grouped as a fit is", {
  tuned <- roll_tune(
    y ~ trend(),
    simulate_shop_panel(),
    start = 10,
    decay = c(0.9, 1),
    by = c(region, shop)
  )
  table <- augment(tuned)
  expected <- tapply(abs(table$.error), table$shop, mean, na.rm = TRUE)
  expect_equal(accuracy(tuned, by = "shop")$MAE, as.vector(expected))
})

test_that("`by` must name columns", {
  fit <- roll_lm(dist ~ speed, cars, start = 40)
  expect_error_kind(accuracy(fit, by = "shop"), "argument", "shop")
  expect_error_kind(accuracy(fit, by = 1), "argument", "`by`")
  expect_error_kind(accuracy(fit, by = ".h", by_horizon = FALSE), "argument", "by_horizon")
})

test_that("columns may be unquoted, or in a variable", {
  fit <- roll_lm(y ~ 1, simulate_shop_panel(), start = 10, h = 2, by = c(region, shop), index = t)
  columns <- c("shop", ".h")
  expect_equal(accuracy(fit, by = c(shop, .h)), accuracy(fit, by = columns))
  expect_error_kind(accuracy(fit, by = store), "argument", "region")
})

test_that("groups and measures give what fabletools::accuracy() does", {
  skip_without_fable()
  data <- slice_two_series(tsibble::tourism, 24)
  fit <- roll_lm(Trips ~ trend() + season(), data, start = 16, h = 2, step = 2)
  reference <- run_fable_backtest(fable::TSLM(Trips ~ trend() + season()), data, 16, 2, 2)
  unscaled <- fabletools::point_accuracy_measures[c("ME", "RMSE", "MAE", "MPE", "MAPE")]
  measures <- list(unscaled, winkler = fabletools::winkler_score, CRPS = fabletools::CRPS)
  for (by in list(character(), "h", "Purpose", c("Purpose", "h"))) {
    expected <- accuracy(reference, data, measures, by = c(".model", by))
    by <- sub("^h$", ".h", by)
    scores <- accuracy(fit, by = by, measures = measures)
    names <- c(names(unscaled), "winkler", "CRPS")
    expect_named(scores, c(by, "n", names))
    expect_equal(scores[names], expected[names])
    names <- setdiff(names, "winkler")
    expect_equal(accuracy(fit, by = by)[names], expected[names])
  }
})

test_that("fable's scaled measures are scaled within each series", {
  skip_without_fable()
  data <- slice_two_series(tsibble::tourism, 30)
  data$Trips[c(22, 23)] <- NA
  fit <- roll_lm(log(Trips) ~ trend(), data, start = 16, h = 3)
  for (by in list(NULL, character(), ".origin")) {
    scores <- accuracy(fit, by = by, measures = fabletools::point_accuracy_measures)
    scaled <- c("n", "MASE", "RMSSE")
    expect_equal(scores[scaled], accuracy(fit, by = by)[scaled])
  }
})

test_that("a measure takes only the arguments that it names, and gives one number", {
  fit <- roll_lm(dist ~ speed, cars, start = 40)
  worst <- list(worst = function(.resid) max(abs(.resid)))
  expect_equal(accuracy(fit, measures = worst)$worst, max(abs(augment(fit)$.error)))
  for (measures in list(list(), max, list(max), list(a = 1), list(n = max))) {
    expect_error_kind(accuracy(fit, measures = measures), "argument", "measures")
  }
  expect_error_kind(accuracy(fit, measures = list(all = function(.fc) .fc)), "argument", "all")
  expect_error_kind(
    accuracy(fit, measures = worst, interval = "conformal"),
    "argument",
    "conformal"
  )
})
