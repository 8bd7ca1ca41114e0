# Returns the results of the methods that every backtest has.
collect_backtest_views <- function(x, benchmark, h = 1) {
  views <- list(
    table = augment(x, level = 80),
    frame = as.data.frame(x, level = 50, interval = "conformal"),
    fitted = fitted(x, h = h),
    residuals = residuals(x, h = h),
    accuracy = accuracy(x),
    tscv = as_tscv(x),
    comparison = lapply(roll_compare(x, benchmark), identity)
  )
  if (is_installed("fabletools")) {
    views$fable <- fabletools::as_fable(x, model = "model")$.mean
  }
  if (is_installed("ggplot2")) {
    draw_type <- function(type) ggplot2::autoplot(x, type, h = h)$data
    views$plots <- lapply(c("forecast", "errors", "horizon"), draw_type)
  }
  views
}

test_that("a backtest that was saved without its parent class has every method", {
  withr::local_pdf(NULL)
  data <- simulate_drifting_series(60)
  benchmark <- roll_lm(y ~ 1, data, 20)
  for (x in list(roll_lm(log(y) ~ x, data, 20), roll_tune(y ~ x, data, 20, window = c(9, 15)))) {
    saved <- structure(x, class = class(x)[[1]])
    expect_equal(collect_backtest_views(saved, benchmark), collect_backtest_views(x, benchmark))
    if (is_installed("ggplot2")) expect_equal(plot(saved)$data, plot(x)$data)
  }
})

test_that("a backtest needs no plan, and its horizons and origins may be uneven", {
  fit <- roll_lm(y ~ x, simulate_drifting_series(60), 20, h = 5)
  targets <- get_targets(fit)
  indices <- which(targets$h %in% c(2, 5) & targets$origin %% 7 %in% c(0, 1, 4))
  forecasts <- get_forecasts(fit, targets, c("sd", "status", "df"))[[1]]
  forecasts$df <- forecasts$origin_df[targets$origin]
  forecasts <- slice_columns(forecasts[c("mean", "sd", "mu", "scale", "status", "df")], indices)
  parts <- list(
    get_actuals = replace(get_actuals(fit), "horizons", list(c(2L, 5L))),
    get_origins = get_origins(fit),
    get_targets = slice_columns(targets, indices),
    get_forecasts = list(c(forecasts, list(transforms = list(list()))))
  )
  Map(
    function(generic) {
      registerS3method(generic, "listed", function(x, ...) x[[generic]], asNamespace("rollfit"))
    },
    names(parts)
  )

  listed <- new_backtest(parts, "listed")
  views <- collect_backtest_views(listed, fit, h = 5)
  table <- augment(fit, level = 80)[indices, ]
  fifth <- table[table$.h == 5, ]
  expect_equal(views$table, table)
  expect_equal(views$fitted, replace(rep(NA, 60), fifth$.target, fifth$.mean))
  expect_equal(views$accuracy$MAE, as.vector(tapply(abs(table$.error), table$.h, mean)))
  expect_equal(views$tscv[fifth$.origin, "h=5"], fifth$.error)
  expect_equal(views$comparison$r2_oos, c(0, 0))
  expect_error_kind(fitted(listed, h = 3), "argument", "one of 2, 5")
})

make_predictor_data <- function() {
  withr::local_seed(1)
  data.frame(t = 1:60, y = rnorm(60) + 9, x = rnorm(60), z = rnorm(60), w = rnorm(60))
}

fit_model <- function(formula, ...) {
  roll_lm(formula, make_predictor_data(), start = 20, index = "t", ...)
}

get_field <- function(x, label = "Ex post") {
  prefix <- paste0("^", label, ": +")
  sub(prefix, "", grep(prefix, capture.output(print(x)), value = TRUE))
}

test_that("a backtest inherits what is ex post in its new_data, at any depth", {
  ex_ante <- fit_model(y ~ x, new_data = fit_model(x ~ lag(x)))
  expect_equal(get_field(ex_ante, "Ex ante"), "x as forecast by the origin")
  expect_length(get_field(ex_ante), 0)
  expected <- "z (through forecasts of x) taken as known at the target"
  inner <- fit_model(x ~ z)
  sources <- list(
    inner,
    roll_combine(fit_model(x ~ 1), inner),
    roll_tune(list(x ~ 1, x ~ z), make_predictor_data(), 20, index = t),
    fit_model(x ~ w, new_data = fit_model(w ~ z))
  )
  for (source in sources) {
    outer <- unserialize(serialize(fit_model(log(y) ~ x, new_data = source), NULL))
    expect_equal(get_field(outer), expected)
    expect_equal(get_field(summary(outer)), expected)
    expect_length(get_field(outer, "Ex ante"), 0)
  }
  both <- fit_model(y ~ x + w, new_data = list(inner, fit_model(w ~ 1)))
  expect_equal(get_field(both), expected)
  expect_equal(get_field(both, "Ex ante"), "w as forecast by the origin")
})

test_that("new_data that reads the response after the origin is rejected", {
  data <- make_predictor_data()
  ex_post_fit <- fit_model(x ~ log(y))
  sources <- list(
    ex_post_fit,
    roll_combine(fit_model(x ~ 1), ex_post_fit),
    fit_model(x ~ w, new_data = fit_model(w ~ y))
  )
  for (source in sources) {
    expect_error_kind(fit_model(sqrt(y) ~ x, new_data = source), "look_ahead", "`y` as known")
    expect_error_kind(
      roll_tune(list(y ~ 1, y ~ x), data, index = t, new_data = source),
      "look_ahead"
    )
  }
  model <- online_lm(y ~ x, data[1:30, ], index = t)
  expect_error_kind(roll_lm(model, data[31:60, ], new_data = ex_post_fit), "look_ahead")
  expect_error_kind(forecast(fit_model(y ~ x), new_data = ex_post_fit), "look_ahead")
  expect_length(get_field(fit_model(y ~ x, new_data = fit_model(x ~ lag(y)))), 0)
})

test_that("tunings, combinations and comparisons name their ex post members", {
  data <- make_predictor_data()
  tuned <- roll_tune(list(a = y ~ lag(x), b = y ~ x, c = y ~ z), data, window = c(20, Inf))
  expected <- paste(c("x", "z"), "taken as known at the target, in", c("b", "c"))
  expect_equal(get_field(tuned), expected)
  tuned <- roll_tune(y ~ x, data, decay = c(0.9, 1))
  expect_equal(get_field(tuned), "x taken as known at the target")
  expect_length(get_field(roll_tune(y ~ lag(x), data, h = 2, direct = TRUE)), 0)

  level <- fit_model(y ~ 1)
  ex_post_fit <- fit_model(y ~ x)
  inner <- roll_combine(level, ex_post_fit)
  expect_equal(get_field(inner), "x taken as known at the target, in ex_post_fit")
  expect_match(get_field(roll_combine(level, inner)), "in inner/ex_post_fit$")
  expect_match(get_field(roll_combine(ex_post_fit, ex_post_fit)), "in all 2 models$")
  expect_match(get_field(roll_auto(y ~ x, data, index = t)), "^x .* in all but plain_level$")
  expect_length(get_field(roll_auto(y ~ 1, data, index = t)), 0)
  expect_match(get_field(roll_compare(level, ex_post_fit)), "^x .* in benchmark$")
  expect_match(get_field(roll_compare(inner, level)[c(".h", "r2_oos")]), "in fit/ex_post_fit$")
  expect_length(get_field(roll_compare(level, level)), 0)

  formulas <- lapply(1:9, function(k) reformulate(paste0("x", k), "y"))
  data[paste0("x", 1:9)] <- data$x
  expect_match(get_field(roll_tune(formulas, data))[[6]], "^others, in y ~ x6, .*x9$")
})

test_that("a streaming model prints what is ex post", {
  data <- make_predictor_data()
  model <- online_lm(y ~ x + lag(z) + t, data, index = t)
  expect_equal(get_field(model), "x taken as known at the target")
})

test_that("imported forecasts are ex post if their source records it, and otherwise unchecked", {
  ex_post_fit <- fit_model(x ~ y)
  listed <- as_backtest(augment(ex_post_fit))
  expect_match(get_field(listed, "Predictors"), "not recorded")
  expect_match(get_field(roll_combine(ex_post_fit, listed), "Predictors"), "in listed$")
  skip_if_not_installed("fabletools")
  fable <- fabletools::as_fable(ex_post_fit)
  listed <- as_backtest(fable, make_predictor_data())
  expect_equal(get_field(listed), "y taken as known at the target")
  expect_error_kind(fit_model(y ~ x, new_data = listed), "look_ahead")
  expect_error_kind(fit_model(y ~ x, new_data = fable), "look_ahead")
  expect_match(get_field(fit_model(z ~ x, new_data = fable)), "^y .through forecasts of x")
})
