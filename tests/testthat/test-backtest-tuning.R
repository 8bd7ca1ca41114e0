# For each target, returns the forecast of the fit with the lowest total loss known at its origin.
compute_reference_tuning <- function(fits, loss) {
  tables <- lapply(fits, augment)
  means <- sapply(tables, `[[`, ".mean")
  losses <- loss(sapply(tables, `[[`, ".error"))
  vapply(
    seq_len(nrow(means)),
    function(i) {
      known <- tables[[1]]$.target <= tables[[1]]$.origin[[i]] & complete.cases(losses)
      ranked <- means[i, order(signif(colSums(losses[known, , drop = FALSE]), 9))]
      ranked[!is.na(ranked)][1]
    },
    0
  )
}

test_that("each origin takes the candidate with the lowest known loss over all horizons", {
  data <- simulate_drifting_series()
  data$y[45] <- NA
  data$x[c(60, 100)] <- NA
  formulas <- list(y ~ 1, log(y) ~ x)
  for (step in 1:2) {
    fit <- function(formula, window) roll_lm(formula, data, 20, window = window, h = 3, step = step)
    fits <- Map(fit, rep(formulas, each = 3), c(Inf, 30, 8))
    for (metric in c("RMSE", "MAE")) {
      tuned <- roll_tune(
        formulas,
        data,
        20,
        window = c(Inf, 30, 8),
        h = 3,
        step = step,
        metric = metric
      )
      table <- augment(tuned)
      expect_equal(
        table$.mean,
        compute_reference_tuning(fits, if (metric == "MAE") abs else function(e) e^2)
      )
      expect_gt(nrow(unique(table[c("formula", "window")])), 2)
    }
    second <- table[table$.h == 2, ]
    expect_equal(fitted(tuned, h = 2), replace(rep(NA, 150), second$.target, second$.mean))
    expect_equal(residuals(tuned, h = 2), data$y - fitted(tuned, h = 2))
  }
})

test_that("no response after the origin affects the choice", {
  data <- simulate_drifting_series(80)
  chosen <- c(".mean", "window")
  for (metric in c("RMSE", "MASE", "CRPS")) {
    tune <- function(data) {
      augment(roll_tune(y ~ lag(y), data, 15, window = c(6, 9, 14, Inf), h = 4, metric = metric))
    }
    before <- tune(data)
    for (origin in c(15, 17, 22, 40, 61)) {
      changed <- data
      changed$y[-(1:origin)] <- c(rnorm(79 - origin, sd = 100), NA)
      is_before <- before$.origin <= origin
      expect_identical(tune(changed)[is_before, chosen], before[is_before, chosen])
    }
  }
})

test_that("series and responses have separate leaders, and results keep the data's order", {
  data <- simulate_drifting_panel()[sample(210), ]
  tune <- function(formula, data, ...) {
    fitted(roll_tune(formula, data, 20, half_life = c(3, 10, Inf), h = 2, index = day, ...), h = 2)
  }
  together <- tune(cbind(y, z) ~ x, data, by = id)
  is_series_b <- data$id == "b"
  expect_equal(together[is_series_b, "y"], tune(y ~ x, data[is_series_b, ]))
  expect_equal(together[is_series_b, "z"], tune(z ~ x, data[is_series_b, ]))
})

test_that("a horizon that was not tuned is rejected", {
  tuned <- roll_tune(Nile ~ 1, start = 20, decay = c(0.8, 1))
  expect_error(fitted(tuned, h = 2), "`h` must be", class = "rollfit_error_argument")
})

test_that("each forecast of a tuning is its leader's, with its distribution and status", {
  data <- simulate_drifting_panel()
  data$x[c(40, 150)] <- NA
  formulas <- list(linear = y ~ x, logged = log(y) ~ x + z)
  tuned <- roll_tune(formulas, data, 15, window = c(6, 12), h = 2, by = id, index = day)
  table <- augment(tuned, level = 80)
  expect_equal(as.character(unique(table$.status[is.na(table$formula)])), "missing_predictor")
  columns <- c(".mean", ".sd", ".status", ".lower", ".upper")
  scores <- rep(NA_real_, nrow(table))
  for (name in names(formulas)) {
    for (window in c(6, 12)) {
      fit <- roll_lm(formulas[[name]], data, 15, window = window, h = 2, by = id, index = day)
      indices <- which(table$formula == name & table$window == window)
      expect_gt(length(indices), 0)
      expect_equal(table[indices, columns], augment(fit, level = 80)[indices, columns])
      scores[indices] <- build_forecast_rows(fit, extra_columns = list(crps = score_crps))$crps[
        indices
      ]
    }
  }
  by_series <- function(x) as.vector(tapply(x, table$id, mean, na.rm = TRUE))
  measures <- accuracy(tuned, by_horizon = FALSE, level = 80)
  expect_equal(measures$RMSE^2, by_series(table$.error^2))
  expect_equal(measures$CRPS, by_series(scores))
  first <- table[table$id == "a" & table$.h == 1, ]
  expect_equal(as_tscv(tuned)$a[15:89, 1], first$.error)
  expect_error_kind(residuals(tuned, type = "window"), "argument", "roll_lm")

  skip_without_fable()
  fable <- fabletools::as_fable(tuned)
  expect_equal(mean(fable$y), fable$.mean, tolerance = 1e-7)
  expect_equal(unique(fable$.model), "roll_tune")
  skip_if_not_installed("ggplot2")
  expect_equal(ggplot2::autoplot(tuned, "errors")$labels$x, "Error over its standard deviation")
  drawn <- ggplot2::autoplot(tuned, "forecast", series = "a")$data
  expect_equal(drawn$y[drawn$line == "model"], first$.mean)
})

test_that("a tuning of one candidate is that candidate's backtest", {
  arguments <- list(
    cbind(log(y), z) ~ x,
    simulate_drifting_panel(),
    20,
    h = 3,
    step = 2,
    by = quote(id)
  )
  tuned <- do.call(roll_tune, arguments)
  fit <- do.call(roll_lm, arguments)
  for (interval in interval_kinds) {
    expect_equal(augment(tuned, 80, interval), augment(fit, 80, interval))
    expect_equal(accuracy(tuned, interval = interval), accuracy(fit, interval = interval))
  }
  expect_equal(residuals(tuned, h = 3), residuals(fit, h = 3))
})
