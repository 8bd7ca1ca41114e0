causal_terms <- exprs(
  x1,
  f,
  x1:x2,
  I(x1^2),
  lag(x2, 0:1),
  lag(y),
  lag(y, 2:3),
  lag(y):x2,
  offset(lag(y)),
  trend(),
  season(3),
  fourier(5, K = 1),
  poly(x1, 2),
  scale(x2),
  splines::ns(x2, 2),
  cumsum(x1),
  lag(cummax(known(x2))),
  I(x1 * rep_len(c(1, -1), length(x1))),
  lag(scale(known(x1))),
  log(lag(y, 3)),
  lag(cumsum(y), 3)
)

test_that("later responses, rows after the target and other series never change a forecast", {
  for (seed in seq_len(if (is_long_run()) 40 else 12)) {
    set.seed(seed)
    h <- sample(3, 1)
    response <- if (h == 1) draw_one(quote(y), quote(log(y))) else quote(y)
    formula <- new_formula(response, join_sum(sample(causal_terms, sample(3, 1))))
    settings <- list(
      window = draw_one(Inf, 15),
      decay = draw_one(1, 0.9),
      ridge = draw_one(0, 1),
      h = h
    )
    origin <- sample(20:26, 1)
    compute_forecast <- function(data) {
      fit <- inject(roll_lm(formula, data[sample(60), ], 20, by = g, index = t, !!!settings))
      table <- augment(fit, level = 90)
      as.list(table[table$g == "b" & table$.origin == origin & table$.h == h, ])
    }

    data <- simulate_panel()
    changed <- simulate_panel()
    is_known <- data$g == "b" & data$t <= origin
    changed$y[is_known] <- data$y[is_known]
    is_known <- data$g == "b" & data$t <= origin + h
    changed[is_known, c("x1", "x2")] <- data[is_known, c("x1", "x2")]
    before <- compute_forecast(data)[c(".mean", ".sd", ".lower", ".upper")]
    expect_false(anyNA(before))
    expect_each_equal(compute_forecast(changed), before, 1e-12, info = deparse1(formula))
  }
})

test_that("a term whose earlier values change with later rows is rejected by name", {
  set.seed(1)
  data <- simulate_panel()
  lead <- function(x) c(x[-1], NA)
  centered_mean <- function(x) as.double(stats::filter(x, rep(1 / 3, 3)))
  terms <- exprs(
    lead(x1),
    I(x1 - mean(x1)),
    cut(x1, 3),
    rank(x1),
    rev(x1),
    I(x1 / max(x1)),
    ave(x1, f),
    centered_mean(x1),
    offset(lead(x1)),
    lag(lead(y)),
    lag(centered_mean(y)),
    lead(lag(y)),
    I(trend() / max(trend())),
    trend(knots = median(t)),
    poly(lead(x1), 2),
    scale(rev(x1)),
    cumsum(rev(x1)),
    I(x1 - cummax(max(x1)))
  )
  for (term in terms) {
    formula <- new_formula(quote(y), term)
    error <- expect_error_kind(roll_lm(formula, data, start = 10, by = g), "look_ahead")
    expect_match(conditionMessage(error), deparse_label(term), fixed = TRUE)
  }
  expect_error_kind(roll_lm(I(y - mean(y)) ~ x1, data), "look_ahead")
  expect_error_kind(roll_lm(y / sd(y) ~ x1, data), "look_ahead")
  expect_error_kind(roll_lm(y ~ x1, data, weights = t / sum(t)), "look_ahead")
})

test_that("interpolation is rejected, even for one missing value in one of many series", {
  set.seed(1)
  data <- simulate_panel(series = 26)
  data$y[data$g == "c" & data$t == 22] <- NA
  interpolate <- function(x) approx(x, xout = seq_along(x))$y
  expect_error_kind(roll_lm(y ~ lag(interpolate(y)), data, by = g), "look_ahead")
  fill_forward <- function(x) x[cummax(seq_along(x) * !is.na(x))]
  expect_s3_class(roll_lm(y ~ lag(fill_forward(y)), data, by = g), "roll_lm")
})

test_that("the response is the same by any name", {
  expect_error_kind(roll_lm(dist ~ cars$dist, cars), "look_ahead")
  expect_same_fit(
    roll_lm(cars[["dist"]] ~ lag(cars$dist), cars, h = 3),
    roll_lm(dist ~ lag(dist), cars, h = 3)
  )
})

test_that("a function that masks a row-wise base function is probed", {
  sqrt <- function(x) x - mean(x)
  expect_error_kind(roll_lm(dist ~ sqrt(speed), cars), "look_ahead")
})

test_that("the response is read only through a lag", {
  for (formula in c(dist ~ dist, dist ~ lag(dist, 0), dist ~ cumsum(dist), log(dist) ~ dist)) {
    expect_error_kind(roll_lm(formula, cars), "look_ahead", "reads the response")
  }
  expect_error_kind(roll_lm(dist ~ speed, cars, weights = 1 / dist), "look_ahead", "weights")
  expect_same_fit(
    roll_lm(dist ~ speed, cars, start = 10, weights = lag(dist, 2), h = 2),
    roll_lm(dist ~ speed, cars, start = 10, weights = lag_vector(cars$dist, 2), h = 2)
  )
})

test_that("a term that looks back, or recycles a constant, stays within its series", {
  set.seed(1)
  data <- simulate_panel(rows = 15)
  signs <- c(1, -1, 2, 3)
  for (formula in c(y ~ cumsum(x1), y ~ I(x1 * signs), y ~ pmax(x1, c(0, 1)), y ~ seq_along(x1))) {
    get_fitted <- function(...) suppressWarnings(fitted(roll_lm(formula, ..., start = 8)))
    expect_equal(get_fitted(data, by = g)[16:30], get_fitted(data[16:30, ]))
  }
})

test_that("forecasts that take a predictor as known are labelled ex post", {
  expect_output(print(roll_lm(dist ~ speed, cars)), "Ex post: +speed")
  expect_output(print(roll_lm(dist ~ lag(known(speed)), cars, h = 2)), "Ex post: +speed")
  lines <- capture.output(print(roll_lm(dist ~ lag(dist) + lag(speed, 2) + trend(), cars, h = 2)))
  expect_false(any(grepl("Ex post", lines)))
})

test_that("a member of a value that is computed from per-row data is probed", {
  series_formulas <- c(
    Nile ~ lag(lowess(Nile, f = 0.05)$y),
    co2 ~ lag(decompose(co2)$trend),
    co2 ~ lag(stl(co2, "periodic")$time.series[, 2]),
    Nile ~ lag(lowess(Nile)[["y"]]),
    Nile ~ lag(lowess(Nile)[[2]]),
    Nile ~ lag(list(a = lowess(Nile))$a$y)
  )
  for (formula in series_formulas) {
    expect_error_kind(roll_lm(formula, start = 40), "look_ahead", "looks ahead")
  }
  set.seed(1)
  data <- simulate_panel(40, 1)
  other <- list(v = rnorm(40))
  new_box <- methods::setClass("Box", list(values = "numeric"), where = environment())
  terms <- exprs(
    lowess(x1)$y,
    lowess(data$x1)$y,
    lag(loess(y ~ t)$fitted),
    lm(x1 ~ t, data)$resid,
    lag(lm(data$y ~ data$t)$residuals),
    new_box(values = rev(x1))@values,
    data[order(x1), ]$x2,
    transform(data, z = rev(x1))$z,
    lowess(other$v)$y,
    rev(other$v),
    fitted(lm(other$v ~ t))
  )
  for (term in terms) {
    expect_error_kind(roll_lm(new_formula(quote(y), term), data), "look_ahead", "looks ahead")
  }
  expect_error_kind(roll_lm(y ~ x1, data, weights = lowess(abs(x2))$y), "look_ahead")
  expect_error_kind(roll_lm(y ~ x1, data, split = lowess(x2)$y > 0), "look_ahead")
  expect_error_kind(roll_lm(lowess(y)$y ~ x1, data), "look_ahead")
  expect_error_kind(roll_lm(y ~ list(a = 2 * y)$a, data), "look_ahead", "reads the response")
})

test_that("a computed member that only looks back is evaluated within each series", {
  set.seed(1)
  data <- simulate_panel()[sample(60), ]
  summarise_past <- function(x) list(y = cumsum(x), square = x^2)
  get_stored <- function() list(z = 2 * data$x2)
  fit <- function(formula) roll_lm(formula, data, 10, by = g, index = t)
  expect_same_fit(fit(y ~ summarise_past(x1)$y), fit(y ~ cumsum(x1)))
  expect_same_fit(fit(y ~ lag(get_stored()$z)), fit(y ~ lag(x2)))
  expect_equal(
    unname(coef(online_lm(y ~ summarise_past(x1)$square, data))),
    unname(coef(lm(y ~ I(x1^2), data)))
  )
  expect_same_fit(
    roll_lm(Nile ~ summarise_past(lag(Nile))$square, start = 20),
    roll_lm(Nile ~ lag(Nile^2), start = 20)
  )
})

test_that("a function that looks ahead in one series of many is rejected", {
  set.seed(1)
  data <- data.frame(g = rep(1:100, each = 20), x = rnorm(2000), y = rnorm(2000))
  reverse_large <- function(x) if (any(x > 100, na.rm = TRUE)) rev(x) else x
  for (series in c(3, 58, 99)) {
    shifted <- transform(data, x = x + 1000 * (g == series))
    expect_error_kind(roll_lm(y ~ reverse_large(x), shifted, by = g), "look_ahead")
    expect_error_kind(roll_lm(y ~ reverse_large(lag(x)), shifted, by = g), "look_ahead")
  }
  expect_s3_class(roll_lm(y ~ reverse_large(x), data, by = g), "roll_lm")
})

test_that("terms that look back are rejected, also when the first rows hide it", {
  running_sum <- function(x) Reduce(`+`, x, accumulate = TRUE)
  expect_error_kind(online_lm(dist ~ cummax(speed), cars), "look_back", "other rows")
  expect_error_kind(online_lm(dist ~ running_sum(speed), cars), "look_back", "other rows")
  expect_error_kind(online_lm(running_sum(dist) ~ lag(speed), cars), "look_back", "other rows")
  expect_error_kind(as_online(roll_lm(dist ~ cumsum(speed), cars)), "look_back", "other rows")
  expect_error_kind(
    update(online_lm(dist ~ running_sum(speed), cars[1, ]), cars[2:50, ]),
    "look_back",
    "other rows"
  )
})
