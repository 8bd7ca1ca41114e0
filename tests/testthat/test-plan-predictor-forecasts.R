# The forecasts on the model's scale from one origin, with their sd where `lm()` has it.
refit_at_origin <- function(formula, visible_rows, origin, window, decay, weights) {
  environment(formula) <- list2env(reference_terms, parent = globalenv())
  build_frame <- function() model.frame(formula, visible_rows, na.action = na.pass)
  build_matrix <- function(frame) model.matrix(formula, frame)
  frame <- build_frame()
  x <- build_matrix(frame)
  offset <- function(frame) model.offset(frame) %||% double(nrow(frame))
  w <- rep_len(eval(weights, visible_rows, environment(formula)), nrow(visible_rows))
  train <- visible_rows$t <= origin & visible_rows$t > origin - window
  y <- model.response(frame) - offset(frame)
  model <- lm(y ~ 0 + x, weights = w * decay^(origin - visible_rows$t), subset = train)
  targets <- which(visible_rows$t > origin)
  mu <- sd <- double()
  for (row in targets) {
    frame <- build_frame()
    point <- build_matrix(frame)[row, ]
    mean <- sum(point * coef(model)) + offset(frame)[[row]]
    visible_rows$y[row] <- if (is.call(formula[[2]])) exp(mean) else mean
    target_weight <- w[[if ("y" %in% all.vars(weights)) origin + 1 else row]]
    mu <- c(mu, mean)
    sd <- c(sd, sqrt(sigma(model)^2 / (target_weight %|% 1) + c(point %*% vcov(model) %*% point)))
  }
  data.frame(t = targets, mu = mu, sd = sd)
}

predictor_terms <- c(
  "x",
  "lag(x)",
  "log(x):f",
  "lag(x, 2):z",
  "offset(x / 5)",
  "lag(f)",
  "I(x > 2)",
  "sqrt(lag(x) + x)",
  "splines::ns(x, knots = 2, Boundary.knots = c(1, 3))",
  "cut(x, c(0, 2, 4))",
  "factor(f)",
  "lag(Y):x",
  "lag(Y, 2)",
  "offset(lag(Y) * x / 10)",
  "moving_mean(x, 2)",
  "lag(moving_sum(log(x), 7))",
  "difference(x, 2)",
  "moving_mean(difference(x, 1, 2), 3)",
  "lag(moving_mean(Y, 3)):x",
  "lag(moving_sum(Y * x, 2))"
)

test_that("forecasts equal lm() on the rows available at each origin", {
  skip_if_not_installed("tsibble")
  compared_count <- 0
  for (seed in seq_len((if (is_long_run()) 2 else 1) * length(predictor_terms))) {
    withr::local_seed(seed)
    data <- simulate_predictor_panel(gaps = seed %% 3 == 0)
    forecast_table <- simulate_predictor_forecasts(data, by_key = runif(1) < 0.7)
    response <- sample(c("y", "log(y)"), 1)
    terms <- c(
      rep_len(predictor_terms, seed)[[seed]],
      sample(predictor_terms[c(2, 4, 5, 12, 13)], 1)
    )
    formula <- reformulate(gsub("Y", response, terms), str2lang(response))
    window <- sample(c(Inf, 28), 1)
    decay <- sample(c(1, 1, 0.95), 1)
    weights <- sample(rlang::exprs(1 + 0 * t, 1 / x, 1 / lag(y)), 1)[[1]]
    step <- sample(c(3, 4), 1)
    fit <- rlang::inject(roll_lm(
      formula,
      tsibble::as_tsibble(data, key = g, index = t),
      30,
      h = 4,
      step = step,
      window = window,
      decay = decay,
      weights = !!weights,
      new_data = forecast_table
    ))
    targets <- get_targets(fit)
    actual <- get_forecasts(fit, targets, c("sd", "status"))[[1]]
    expected <- do.call(
      rbind,
      lapply(c("a", "b"), function(key) {
        series_table <- if (is.null(forecast_table$g)) {
          forecast_table
        } else {
          forecast_table[forecast_table$g == key, ]
        }
        do.call(
          rbind,
          lapply(seq(30, 45, by = step), function(origin) {
            visible_rows <- get_data_at_origin(data[data$g == key, ], series_table, origin, 4)
            refit_at_origin(formula, visible_rows, origin, window, decay, weights)
          })
        )
      })
    )
    label <- paste(seed, deparse1(formula))
    expect_equal(actual$mu, expected$mu, tolerance = 1e-9, label = label)
    expect_equal(
      actual$status == get_status_code("missing_predictor"),
      is.na(expected$mu),
      label = label
    )
    if (decay == 1) {
      has_lm_sd <- targets$h == 1 | !any(grepl("Y", terms))
      expect_equal(actual$scale[has_lm_sd], expected$sd[has_lm_sd], tolerance = 1e-9, label = label)
    }
    compared_count <- compared_count + sum(!is.na(expected$mu))
  }
  expect_gt(compared_count, if (is_long_run()) 500 else 250)
})

test_that("nothing observed or issued after an origin changes its forecasts", {
  for (seed in seq(1, length(predictor_terms), by = if (is_long_run()) 1 else 3)) {
    withr::local_seed(seed)
    data <- simulate_predictor_panel()
    forecast_table <- simulate_predictor_forecasts(data)
    formula <- reformulate(c("poly(x, 2):lag(z, 4)", gsub("Y", "y", predictor_terms[[seed]])), "y")
    get_early_forecasts <- function(data, forecast_table) {
      table <- augment(
        level = 90,
        roll_lm(
          formula,
          data,
          30,
          h = 4,
          by = g,
          index = t,
          weights = x / lag(y),
          new_data = forecast_table
        )
      )
      table[table$.origin <= 36, c(".mean", ".sd", ".lower", ".status")]
    }
    changed <- data
    changed[data$t > 36, c("x", "y", "f")] <- simulate_predictor_panel()[
      data$t > 36,
      c("x", "y", "f")
    ]
    changed_table <- transform(
      forecast_table,
      x = x + (.origin > 36),
      f = ifelse(.origin > 36, "dry", f)
    )
    expect_identical(
      get_early_forecasts(changed, changed_table),
      get_early_forecasts(data, forecast_table)
    )
  }
})

test_that("perfect forecasts give the ex post backtest, in every run and lane", {
  withr::local_seed(1)
  data <- simulate_predictor_panel(700, letters[1:3])[-(1:150), ]
  forecast_table <- cbind(.origin = 0, data[c("g", "t", "x", "f")])
  heating <- function(x) pmax(2 - x, 0)
  formulas <- c(
    y ~ poly(x, 3) + lag(scale(x), 2),
    y ~ splines::ns(x, df = 3) * f + trend() + season(5):x,
    log(y) ~ heating(x) + lag(log(y), 1:2) * x + lag(log(y)):f,
    cbind(y, z) ~ x + lag(y):x + lag(z),
    y ~ 0 + relevel(factor(f), "wet") + moving_mean(x, Inf) + lag(moving_sum(x, Inf), 2)
  )
  for (formula in formulas) {
    ex_post_fit <- roll_lm(formula, data, 60, h = 5, window = 200, by = g, index = t, weights = x)
    expect_equal(
      augment(update(ex_post_fit, new_data = forecast_table)),
      augment(ex_post_fit),
      tolerance = 1e-9
    )
  }
  tied <- transform(data[data$g != "a", ], x = sin(t))
  ex_post_fit <- roll_lm(y ~ x + z, tied, 60, h = 2, index = t)
  forecast_table <- cbind(.origin = 0, tied[c("t", "x")])
  expect_equal(augment(update(ex_post_fit, new_data = forecast_table)), augment(ex_post_fit))
})

test_that("a target takes the latest weight that its origin knew", {
  withr::local_seed(1)
  data <- simulate_predictor_panel(keys = "a")
  for (name in c("y", "x")) {
    fit <- rlang::inject(roll_lm(y ~ z, data, 40, h = 4, weights = 1 / lag(!!as.symbol(name), 2)))
    w <- 1 / reference_terms$lag(data[[name]], 2)
    model <- lm(y ~ z, data, weights = w, subset = t <= 40)
    limits <- predict(model, data[41:44, ], interval = "prediction", weights = w[c(41, 42, 42, 42)])
    expect_equal(augment(fit, level = 95)$.upper[1:4], unname(limits[, "upr"]))
    truncated_fit <- update(fit, data = data[1:40, ], start = 30)
    expect_equal(
      forecast(truncated_fit, new_data = data[41:44, "z", drop = FALSE])$.upper,
      unname(limits[, 3])
    )
  }
})

test_that("terms and weights that are invalid at the forecasts are rejected", {
  withr::local_seed(1)
  data <- simulate_predictor_panel(keys = "a")
  forecast_table <- simulate_predictor_forecasts(data)
  fit <- function(formula, ...) {
    roll_lm(formula, data, 30, by = g, index = t, new_data = forecast_table, ...)
  }
  smooth <- function(x) c(stats::filter(x, 0.5, "recursive"))
  expect_error_kind(fit(y ~ cumsum(x)), "look_back", "cumsum")
  expect_error_kind(fit(y ~ log(smooth(x))), "look_back", "smooth")
  expect_error_kind(fit(y ~ lag(smooth(x)), h = 2), "look_back", "smooth")
  expect_equal(fitted(fit(y ~ lag(smooth(x)))), fitted(roll_lm(y ~ lag(smooth(x)), data, 30)))
  forecast_table$x <- 0
  expect_error_kind(fit(y ~ log(x)), "range", "new_data")
  expect_error_kind(fit(y ~ x, weights = x - 1) |> augment(), "weights", "new_data")
})

test_that("a level that the origin had not observed is missing, whether or not it comes later", {
  withr::local_seed(1)
  data <- simulate_predictor_panel()
  forecast_table <- data.frame(.origin = 0, t = 1:46, f = "snow")
  get_statuses <- function(fit) as.character(augment(fit)$.status)
  fit <- roll_lm(y ~ f, data, 30, by = g, index = t, new_data = forecast_table)
  expect_setequal(get_statuses(fit), "missing_predictor")
  data$f[[35]] <- "snow"
  expect_equal(
    get_statuses(update(fit)),
    rep(c("missing_predictor", "ok", "missing_predictor"), c(5, 11, 16))
  )
  model <- as_online(update(fit, data = data[data$t <= 40, ]))
  later <- roll_lm(model, data[data$t > 40, ], new_data = forecast_table)
  expect_equal(get_statuses(later), rep(c("ok", "missing_predictor"), each = 6))
})

test_that("a cumulative mean skips missing data, but not a missing forecast", {
  withr::local_seed(1)
  data <- simulate_predictor_panel(keys = "a")
  data$x[c(3, 40)] <- NA
  forecast_table <- data.frame(.origin = 40, t = c(41, 42, 44), x = c(5, 6, 7))
  fit <- roll_lm(y ~ moving_mean(x, Inf), data, 40, h = 4, index = t, new_data = forecast_table)
  compute_running_mean <- function(x) cumsum(replace(x, is.na(x), 0)) / cumsum(!is.na(x))
  model <- lm(y ~ mean, transform(data, mean = compute_running_mean(x))[1:40, ])
  expected <- predict(model, list(mean = compute_running_mean(c(data$x[1:40], 5, 6))[41:42]))
  expect_equal(augment(fit)$.mean[1:4], c(unname(expected), NA, NA))
})
