test_that("an invertible response is forecast on the original scale", {
  set.seed(1)
  data <- simulate_panel(30, 1)
  lambda <- 0.3
  inverses <- exprs(
    "log(y)" = exp(z),
    "log(y + 1)" = exp(z) - 1,
    "log1p(y)" = exp(z) - 1,
    "log10(y)" = 10^z,
    "log(y, base = 3)" = 3^z,
    "sqrt(y)" = z^2,
    "y^2" = z^0.5,
    "1 / y" = 1 / z,
    "-y" = -z,
    "(5 - y) / 2" = 5 - 2 * z,
    "100 * log(y)" = exp(z / 100),
    "exp(y / 20)" = 20 * log(z),
    "box_cox(y, lambda)" = (0.3 * z + 1)^(1 / 0.3),
    "box_cox(y, 0)" = exp(z),
    "box_cox(y, -0.5)" = (1 - z / 2)^-2
  )
  for (response in names(inverses)) {
    data$z <- eval(str2lang(response), data)
    reference <- roll_lm(z ~ x1, data, start = 20)
    fit <- roll_lm(as.formula(paste(response, "~ x1")), data, start = 20)
    expect_equal(
      collect_outputs(fit)[c("coef", "sigma")],
      collect_outputs(reference)[c("coef", "sigma")]
    )

    reference_table <- augment(reference, level = 90)
    evaluate_at <- function(expr, z) eval(expr, list(z = z))
    g <- inverses[[response]]
    mean <- evaluate_at(g, reference_table$.mean) +
      evaluate_at(D(D(g, "z"), "z"), reference_table$.mean) * reference_table$.sd^2 / 2
    expected <- list(
      .actual = data$y[21:30],
      .mean = mean,
      .error = data$y[21:30] - mean,
      .lower = pmin(evaluate_at(g, reference_table$.lower), evaluate_at(g, reference_table$.upper)),
      .upper = pmax(evaluate_at(g, reference_table$.lower), evaluate_at(g, reference_table$.upper))
    )
    expect_each_equal(augment(fit, level = 90), expected, info = response)
    expect_equal(fitted(fit)[21:30], mean)
  }
})

test_that("a back-transformed mean with no variance is not adjusted", {
  table <- augment(roll_lm(log(y) ~ x, data.frame(x = 1:3, y = c(2, 4, 9))))
  expect_each_equal(table, list(.mean = 8, .sd = NA_real_, .status = "no_variance"))
})

test_that("limits are clamped at the turning point or pole of an inverse", {
  data <- data.frame(y = c(0.01, 9, 0.04, 16, 1))
  expect_identical(augment(roll_lm(sqrt(y) ~ 1, data, start = 4), level = 95)$.lower, 0)
  table <- augment(roll_lm(1 / y ~ 1, data, start = 4), level = 95)
  expect_gt(table$.lower, 0)
  expect_gt(table$.upper, 1e300)
})

test_that("each of several responses equals its separate fit", {
  set.seed(1)
  data <- transform(simulate_regression(40), b = rexp(40), c = rnorm(40))
  data$b[c(15, 22)] <- NA
  data$x1[30] <- NA
  fit <- function(response) {
    formula <- new_formula(response, quote(x1 + x2))
    collect_outputs(roll_lm(formula, data, start = 10, window = 20, decay = 0.95, h = 2))
  }
  joint_outputs <- fit(quote(cbind(y, log(b), c)))
  responses <- exprs(y = y, b = log(b), c = c)
  for (name in names(responses)) {
    response_outputs <- lapply(joint_outputs, function(x) {
      if (is.list(x)) lapply(x, `[`, x$.response == name) else asplit(x, length(dim(x)))[[name]]
    })
    expect_each_equal(response_outputs, fit(responses[[name]]), tolerance = 1e-10, info = name)
  }
})

test_that("a matrix is several responses", {
  response_matrix <- as.matrix(cars)
  expect_same_fit(roll_lm(response_matrix ~ trend()), roll_lm(cbind(speed, dist) ~ trend(), cars))
  expect_error_kind(roll_lm(response_matrix ~ lag(response_matrix), h = 2), "formula", "cbind")
})

test_that("Box-Cox is inverted in every syntax, unless the user masks it", {
  skip_if_not_installed("forecast")
  set.seed(1)
  data <- transform(simulate_panel(), lambda = ifelse(g == "a", 0.2, 0))
  fit <- function(formula, rows = TRUE) roll_lm(formula, data[rows, ], 15, h = 2, by = g)
  separate_fits <- list(
    fit(box_cox(y, 0.2) ~ lag(box_cox(y, 0.2)), 1:30),
    fit(log(y) ~ lag(log(y)), 31:60)
  )
  for (response in exprs(box_cox(y, lambda), box_cox(y, first(lambda)))) {
    keyed <- fit(new_formula(response, call("lag", response)))
    expect_equal(augment(keyed), vctrs::vec_rbind(!!!lapply(separate_fits, augment)))
    expect_equal(forecast(keyed), vctrs::vec_rbind(!!!lapply(separate_fits, forecast)))
    expect_equal(forecast(as_online(keyed)), forecast(keyed))
  }
  expect_same_fit(fit(forecast::BoxCox(y, 0.2) ~ x1), fit(box_cox(y, 0.2) ~ x1))
  expect_error_kind(fit(box_cox(y, x2) ~ x1), "formula", "constant in a series")

  box_cox <- function(x, lambda) x * lambda + 1
  log <- function(x) x^3
  expect_same_fit(fit(box_cox(y, 0.2) ~ x1), fit(I(y * 0.2 + 1) ~ x1))
  expect_same_fit(fit(log(y) ~ x1), fit(I(y^3) ~ x1))
})

test_that("an even power of a negative response is rejected", {
  expect_error_kind(roll_lm((dist - 20)^2 ~ speed, cars), "formula", "sign in rows 1, 2")
  expect_identical(augment(roll_lm(dist^2 ~ speed, cars, 40))$.actual, cars$dist[41:50])
})

# Compares a fit's table with the forecasts of `z`, the same response as a column, mapped through
# the expression `inverse` in `z` and the columns of `data`.
expect_inverted <- function(fit, model_scale_fit, inverse, data, tolerance = 1e-8) {
  reference <- augment(model_scale_fit, level = 90)
  rows <- data[match(paste(reference$g, reference$.target), paste(data$g, data$t)), ]
  columns <- lapply(rows[names(rows) != "z"], as.vector)
  evaluate_at <- function(expr, z) eval(expr, c(list(z = z), columns))
  limits <- list(evaluate_at(inverse, reference$.lower), evaluate_at(inverse, reference$.upper))
  expected <- list(
    .actual = rows$y,
    .lower = do.call(pmin, limits),
    .upper = do.call(pmax, limits),
    .mean = evaluate_at(inverse, reference$.mean) +
      evaluate_at(D(D(inverse, "z"), "z"), reference$.mean) * reference$.sd^2 / 2
  )
  expect_each_equal(augment(fit, level = 90), expected, tolerance, info = deparse1(inverse))

  # CRPS is twice the mean pinball loss. Forecasts vary fastest, so their vectors are recycled.
  p <- rep((1:4000 - 0.5) / 4000, each = nrow(reference))
  direction <- sign(evaluate_at(D(inverse, "z"), reference$.mean))
  quantiles <- evaluate_at(inverse, reference$.mean + direction * qnorm(p) * reference$.sd)
  losses <- 2 * ((rows$y < quantiles) - p) * (quantiles - rows$y)
  expect_equal(accuracy(fit, by = character())$CRPS, mean(losses), tolerance = 2e-3)
}

simulate_shares <- function() {
  set.seed(1)
  data <- simulate_panel(40)
  data$y <- 100 * plogis(1 + data$x1 / 2 + rnorm(80, sd = 0.3))
  data$m <- ifelse(data$g == "a", 50, 70)
  data$s <- ifelse(data$g == "a", 10, 4)
  data$top <- ifelse(data$g == "a", 100, 120)
  data$size <- runif(80, 1, 2)
  data
}

test_that("logits, scale(), columns and fabletools' transformations are inverted", {
  skip_if_not_installed("fabletools")
  data <- simulate_shares()
  training <- data[data$t <= 20, ]
  data$center <- tapply(training$y, training$g, mean)[data$g]
  data$spread <- tapply(training$y, training$g, sd)[data$g]
  limit <- 100
  bounded <- fabletools::new_transformation(function(x) log(x / (limit - x)), function(x) {
    limit * exp(x) / (1 + exp(x))
  })
  scaled_logit <- fabletools::new_transformation(
    function(x, lower, upper) log((x - lower) / (upper - x)),
    function(x, lower, upper) (upper - lower) * exp(x) / (1 + exp(x)) + lower
  )
  cases <- list(
    exprs(qlogis(y / 100), 100 / (1 + exp(-z))),
    exprs(qnorm(y / 100), 100 * pnorm(z)),
    exprs(atanh(y / 100), 100 * sinh(z) / cosh(z)),
    exprs(bounded(y), 100 / (1 + exp(-z))),
    exprs(scaled_logit(y, 0, upper = top), top / (1 + exp(-z))),
    exprs((y - m) / s, m + s * z),
    exprs((m - y) * s, m - z / s),
    exprs(log(y / s), s * exp(z)),
    exprs(y / known(size), z * size),
    exprs(log(y + 2 * known(size)), exp(z) - 2 * size),
    exprs(scale(y), center + spread * z, (y - center) / spread),
    exprs(scale(y, scale = FALSE)[, 1], center + z, y - center),
    exprs(as.numeric(scale(y, 3, 2)), 3 + 2 * z)
  )
  known <- identity
  # The short run has one case of each kind: built-in, custom, series constant, known and scale().
  for (case in if (is_long_run()) cases else cases[c(1, 5, 6, 9, 11)]) {
    fit_response <- function(response, data, ...) {
      roll_lm(new_formula(response, quote(x1)), data, 20, h = 2, by = g, index = t, ...)
    }
    data$z <- c(eval(if (length(case) == 3) case[[3]] else case[[1]], data))
    fit <- fit_response(case[[1]], data)
    expect_inverted(fit, fit_response(quote(z), data), case[[2]], data, 1e-7)

    # A saved model, a streaming one and a fable all continue the backtest.
    table <- augment(fit)
    expected <- table$.mean[table$.origin == 38]
    saved <- unserialize(serialize(fit_response(case[[1]], data[data$t <= 38, ]), NULL))
    model <- as_online(fit_response(case[[1]], data[data$t <= 30, ]))
    model <- update(model, data[data$t %in% 31:38, ])
    future <- data[data$t > 38, c("g", "t", "x1", "size")]
    expect_equal(forecast(saved, new_data = future)$.mean, expected)
    expect_equal(forecast(model, new_data = future)$.mean, expected)
    distributions <- fabletools::as_fable(fit)$y
    medians <- augment(fit_response(case[[1]], data, bias_adjust = FALSE))$.mean
    expect_equal(sort(mean(distributions)), sort(table$.mean), tolerance = 1e-3)
    expect_equal(sort(median(distributions)), sort(medians))
  }
})

test_that("a transformation keeps the constants that it had when it was fitted", {
  skip_if_not_installed("fabletools")
  limit <- 200
  bounded <- fabletools::new_transformation(function(x) qlogis(x / limit), function(x) {
    limit * plogis(x)
  })
  fit <- roll_lm(bounded(dist) ~ lag(bounded(dist)), cars, 20, h = 3)
  limit <- 1
  reference <- roll_lm(qlogis(dist / 200) ~ lag(qlogis(dist / 200)), cars, 20, h = 3)
  expect_same_fit(fit, reference, 1e-7)
  expect_equal(forecast(fit)$.mean, forecast(reference)$.mean, tolerance = 1e-7)
})

test_that("the limits of a transformation are clamped to its range", {
  skip_if_not_installed("fabletools")
  root <- fabletools::new_transformation(function(x) sqrt(x), function(x) x^2)
  data <- data.frame(y = c(0.01, 9, 0.04, 16, 1))
  fit <- function(formula) augment(roll_lm(formula, data, start = 4), level = 95)
  expect_equal(fit(root(y) ~ 1), fit(sqrt(y) ~ 1), tolerance = 1e-7)
})

test_that("an operand that is not known at the target leaves the response on the model's scale", {
  data <- simulate_shares()
  data$ratio <- data$y / data$size
  fit <- function(formula, ...) roll_lm(formula, data, 20, h = 2, by = g, index = t, ...)
  expect_same_fit(fit(y / size ~ lag(y / size)), fit(ratio ~ lag(ratio)))
  expect_same_fit(fit(y / size ~ size), fit(ratio ~ size))
  expect_same_fit(fit(I(y / size) ~ size), fit(ratio ~ size))
  expect_same_fit(fit(y / lag(size) ~ x1), fit(I(y / lag(size)) ~ x1))
  expect_same_fit(fit(400 * log(y / lag(y)) ~ x1), fit(I(400 * log(y / lag(y))) ~ x1))
  expect_same_fit(fit(I(y - m) ~ x1), fit(I(y - ifelse(g == "a", 50, 70)) ~ x1))
})

test_that("a known operand is ex post, and a target that lacks it has a status", {
  data <- simulate_shares()[1:40, ]
  data$size[[30]] <- NA
  fit <- roll_lm(y / known(size) ~ 1, data, 20, index = t)
  expect_output(print(fit), "Ex post: +size")
  expect_equal(which(augment(fit)$.status != "ok"), 10)
  expect_error_kind(forecast(fit), "data", "size")
  forecasts <- data.frame(.origin = 20:39, t = 21:40, size = 1)
  expect_error_kind(update(fit, new_data = forecasts), "look_ahead", "size")
})

test_that("a streaming model inverts a column operand exactly when a fit to all its rows would", {
  data <- simulate_shares()[1:40, ]
  data$baseline <- pmax(data$t, 30)
  for (formula in c((m - y) / s ~ x1, y / size ~ x1, y - baseline ~ x1)) {
    # `size` first varies in row 2, and `baseline` in row 31.
    batch_ids <- if (is_long_run()) 2:40 else findInterval(2:40, c(2:4, 30:33))
    model <- Reduce(update, split(data[-1, ], batch_ids), online_lm(formula, data[1, ]))
    future <- data.frame(x1 = 1)
    expected <- forecast(online_lm(formula, data), new_data = future)
    expect_equal(forecast(model, new_data = future), expected)
    merged <- merge(online_lm(formula, data[1, ]), online_lm(formula, data[-1, ]))
    expect_equal(forecast(merged, new_data = future), expected)
  }
})

test_that("the scale of a response is described", {
  describe_scale <- function(formula) {
    describe_response_scale(roll_lm(formula, cars, start = 20)$plan$blueprint)
  }
  expect_null(describe_scale(dist ~ speed))
  expect_null(describe_scale(cumulative(dist) ~ speed))
  expect_equal(describe_scale(log(dist) ~ 1), c(Response = "log(dist) is undone to dist"))
  expect_equal(
    describe_scale(cbind(dist / speed, asinh(difference(dist))) ~ 1),
    c(
      Response = paste(
        "dist/speed is left on the model's scale;",
        "asinh(difference(dist)) is undone to difference(dist)"
      )
    )
  )
})

test_that("roll_auto() takes a response that is left on the model's scale", {
  set.seed(1)
  data <- data.frame(y = 50 + cumsum(rnorm(60)), size = runif(60, 1, 2))
  difference <- function(x) c(NA, diff(x))
  responses <- exprs(y / size, 100 * difference(log(y)), difference(y), I(y / 2))
  for (response in if (is_long_run()) responses else responses[1:2]) {
    data$z <- c(eval(response, data))
    fit <- roll_auto(new_formula(response, 1), data, start = 30, h = 3)
    expected <- roll_auto(z ~ 1, data, start = 30, h = 3)
    expect_same_fit(fit, expected)
    expect_equal(forecast(fit)$.mean, forecast(expected)$.mean)
  }
})

test_that("cumulative 95% intervals of an AR(2) cover 93% to 97% at each of six horizons", {
  withr::local_seed(1)
  fit <- roll_lm(cumulative(y) ~ lag(y, 1:2), simulate_ar_series(30000), window = 200, h = 6)
  coverage <- accuracy(fit, level = 95)$coverage
  expect_length(coverage, 6)
  expect_lt(max(abs(coverage - 0.95)), 0.02)
})

test_that("every accessor scores the sum from just after the origin", {
  withr::local_seed(1)
  data <- simulate_ar_series(120)
  data$y[70] <- NA
  fit <- roll_lm(cumulative(log(y)) ~ x, data, start = 30, h = 3)
  table <- augment(fit, level = 80, interval = "conformal")
  sums <- lapply(1:3, reference_terms$moving_sum, x = log(data$y))
  expect_equal(table$.actual, mapply(function(h, t) sums[[h]][[t]], table$.h, table$.target))
  expect_gt(with(table, mean(.lower <= .actual & .actual <= .upper, na.rm = TRUE)), 0.6)
  expect_equal(residuals(fit, h = 3), sums[[3]] - fitted(fit, h = 3))
  expect_equal(as.double(as_tscv(fit)[30:117, 3]), table$.error[table$.h == 3])

  scales <- vapply(sums, function(sum) mean(abs(diff(sum)), na.rm = TRUE), 0)
  scaled <- abs(table$.error) / scales[table$.h]
  expect_equal(accuracy(fit)$MASE, as.vector(tapply(scaled, table$.h, mean, na.rm = TRUE)))
  expect_equal(accuracy(fit, by_horizon = FALSE)$MASE, mean(scaled, na.rm = TRUE))
  tuned <- roll_tune(cumulative(log(y)) ~ x, data, 30, h = 3, window = c(Inf, 20), metric = "MASE")
  expect_equal(tuned$scores[[1]], mean(scaled, na.rm = TRUE))
  expect_equal(augment(tuned)$.actual, table$.actual)

  benchmark <- roll_lm(cumulative(log(y)) ~ 1, data, start = 30, h = 3)
  expect_equal(
    roll_compare(fit, benchmark)$r2_oos,
    1 - (accuracy(fit)$RMSE / accuracy(benchmark)$RMSE)^2
  )
  expect_error_kind(roll_compare(fit, roll_lm(I(log(y)) ~ 1, data, 30, h = 3)), "data", "responses")

  skip_if_not_installed("ggplot2")
  plot_data <- ggplot2::autoplot(fit, h = 3)$data
  expect_equal(plot_data$y[plot_data$line == "data"], sums[[3]])
  skip_if_not_installed("fabletools")
  expect_equal(mean(fabletools::as_fable(fit)[["cumulative(log(y))"]]), table$.mean)
})

test_that("several responses accumulate as in separate fits", {
  withr::local_seed(1)
  data <- simulate_ar_series()
  data$x[10] <- NA
  table <- augment(roll_lm(cumulative(cbind(y, x), mean = TRUE) ~ w, data, start = 40, h = 3))
  single_response <- augment(roll_lm(cumulative(x, mean = TRUE) ~ w, data, start = 40, h = 3))
  response_rows <- table[table$.response == "cumulative(x, mean = TRUE)", ]
  expect_each_equal(response_rows, as.list(single_response[c(".actual", ".mean", ".sd")]))

  fit <- function(formula) augment(roll_lm(formula, data, start = 57, h = 3))$.mean[1:6]
  paths <- matrix(fit(cbind(y, x) ~ lag(y) + lag(x)), 2)
  sums <- fit(cbind(cumulative(y), cumulative(x)) ~ lag(y) + lag(x))
  expect_equal(sums, c(t(apply(paths, 1, cumsum))))
})

test_that("an invalid use of cumulative() is an error that names it", {
  formulas <- c(
    log(cumulative(dist)) ~ 1,
    dist ~ cumulative(speed),
    cbind(cumulative(dist), speed) ~ 1,
    cumulative(cumulative(dist)) ~ 1,
    cumulative(dist, mean = 2) ~ 1,
    cumulative() ~ speed
  )
  for (formula in formulas) {
    expect_error_kind(roll_lm(formula, cars), "formula", "cumulative")
  }
  expect_error_kind(roll_lm(cumulative(dist) ~ 1, cars, index = speed), "index", "cumulative")
})

test_that("direct horizons regress the moving total, and stream", {
  withr::local_seed(1)
  data <- simulate_ar_series(90)
  formula <- cumulative(y, mean = TRUE) ~ lag(y) + moving_mean(lag(y), Inf)
  table <- augment(roll_lm(formula, data, start = 60, h = c(1, 3), direct = TRUE))
  total <- reference_terms$moving_mean(data$y, 3)
  x <- cbind(
    1,
    reference_terms$lag(data$y, 3),
    reference_terms$lag(reference_terms$moving_mean(data$y, Inf), 3)
  )
  beta <- lm.fit(x[4:60, ], total[4:60])$coefficients
  expect_each_equal(table[2, ], list(.actual = total[[63]], .mean = sum(x[63, ] * beta)))

  model <- update(online_lm(formula, data[1:45, ], h = c(1, 3), direct = TRUE), data[46:60, ])
  expect_each_equal(forecast(model), as.list(table[1:2, c(".mean", ".sd")]))
})
