skip_without_fable()

# Runs `check(both, same)` for a drawn panel. `same(compute_results)` expects that to give
# each series what it gives that series alone.
for_panels <- function(count, check) {
  for_seeds(count, function(seed) {
    case <- draw_case(series = draw_one(2, 3), extra = draw_one(NULL, NULL, "poly(w, 2)"))
    series <- sample(unique(case$data$g), 1)
    alone <- replace(case, c("data", "keyed"), list(case$data[case$data$g == series, ], FALSE))
    check(case, function(compute_results) {
      together <- compute_results(case)
      separate <- compute_results(alone)
      for (what in names(separate)) {
        expect_same_table(together[[what]], separate[[what]], what, case, seed, series)
      }
    })
  })
}

test_that("a keyed backtest equals each series alone", {
  for_panels(9, function(case, same) {
    start <- if (grepl("poly", case$about) || draw_flag(0.5)) 28
    h <- draw_one(1, 3)
    direct <- draw_direct(case)
    same(function(case) {
      later <- is_held_out(case$data)
      fit <- fit_case(roll_lm, case, case$data[!later, ], start = start, h = h, direct = direct)
      list(
        augment = augment(fit),
        tidy = tidy(fit),
        glance = glance(fit),
        accuracy = accuracy(fit),
        forecast = forecast(fit, new_data = get_case_table(case, case$data[later, ]))
      )
    })
  })
})

test_that("a keyed streaming model equals each series alone", {
  for_panels(8, function(case, same) {
    same(function(case) {
      later <- is_held_out(case$data)
      model <- fit_case(online_lm, case, case$data[!later, ])
      rows <- get_case_table(case, case$data[later, ])
      list(
        tidy = tidy(model),
        glance = glance(model),
        forecast = forecast(model, new_data = rows),
        updated = tidy(update(model, rows)),
        carried = augment(roll_lm(model, rows))
      )
    })
  })
})

test_that("a keyed tuned backtest forecasts each series as it would alone", {
  for_panels(3, function(case, same) {
    same(function(case) {
      list(augment = augment(fit_case(roll_tune, case, start = 28, ridge = c(0.1, 3))))
    })
  })
})

test_that("keyed cross-validation and moments equal each series alone", {
  for_panels(5, function(case, same) {
    same(function(case) {
      loo <- fit_case(loo_lm, case)
      moments <- fit_case(roll_moments, case, what = c("mean", "sd"))
      list(
        loo = list(g = case$data$g, fitted = unname(fitted(loo))),
        accuracy = accuracy(loo),
        moments = list(g = case$data$g, mean = moments$mean[, "y"], sd = moments$sd[, "x"])
      )
    })
  })
})

test_that("a fable of local months has the interval of its data", {
  data <- data.frame(t = calendars$POSIXct$monthly(0:22), y = sin(1:23))
  fit <- roll_lm(y ~ trend(), tsibble::as_tsibble(data, index = t))
  expect_equal(forecast(fit, h = 2)$t, calendars$POSIXct$monthly(23:24))
})

test_that("each series is forecast at its own next times", {
  for_panels(5, function(case, same) {
    formula <- draw_one(y ~ trend(), y ~ lag(y) + season(3), y ~ trend() + fourier(5, K = 1))
    same(function(case) {
      case$formula <- formula
      case$settings$weights <- NULL
      list(
        backtest = forecast(fit_case(roll_lm, case), h = 3)[c(".mean", "g"[case$keyed])],
        model = forecast(fit_case(online_lm, case), h = 3)[c(".mean", "g"[case$keyed])]
      )
    })
  })
})
