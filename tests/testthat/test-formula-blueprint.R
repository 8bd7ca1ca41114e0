test_that("every kind of lm() formula equals its refit, with lm()'s names", {
  set.seed(1)
  data <- simulate_panel(45, 1)[-1]
  data$text <- sample(c("p", "q"), 45, replace = TRUE)
  data$flag <- data$x1 > 0
  data$grade <- ordered(sample(c("low", "mid", "top"), 45, replace = TRUE))
  data$count <- rpois(45, 4)
  data$day <- .Date(cumsum(rpois(45, 3)))
  data$m <- matrix(rnorm(90), 45)
  external <- rnorm(45)
  power <- 3
  formulas <- c(
    y ~ 1,
    y ~ 0 + x1,
    y ~ x1 - 1,
    y ~ f,
    y ~ 0 + f,
    y ~ text + flag,
    y ~ grade,
    y ~ count + day,
    y ~ x1 * x2,
    y ~ x1:f,
    y ~ f / x1,
    y ~ x1 %in% f,
    y ~ (x1 + x2 + t)^2,
    y ~ . - day - m,
    y ~ m,
    y ~ I(x1^2) + I(x1^power),
    y ~ log(t) + exp(x1),
    y ~ x1 + offset(x2) + offset(t),
    y ~ external,
    y ~ factor(count > 3),
    y ~ C(f, contr.sum),
    y ~ relevel(f, "v"),
    y ~ poly(x1, 2, raw = TRUE),
    y ~ cut(x1, c(-Inf, 0, Inf)),
    y ~ data$x1 + data[["x2"]],
    y ~ m[, 2],
    y ~ I(1:45),
    y ~ I(f %in% c("u", "w")),
    y ~ sapply(x1, function(v) v^2),
    I(log(y)) ~ x1,
    I(y / t) ~ t,
    flag ~ x2,
    count ~ x1
  )
  for (formula in formulas) {
    expect_refit(formula, data, start = 30, step = 5)
  }
})

test_that("contrasts come from the factor's attribute or the session's option", {
  set.seed(1)
  data <- simulate_panel(30, 1)
  with_options(expect_refit(y ~ f, data, 20), contrasts = c("contr.helmert", "contr.poly"))
  keyed <- roll_lm(y ~ C(f, contr.sum), rbind(transform(data, g = "b"), data), 20, by = g)
  expect_equal(coef(keyed)[60, ], coef(lm(y ~ C(f, contr.sum), data)))
  contrasts(data$f) <- contr.sum(3)
  expect_refit(y ~ f, data, 20)
})

test_that("data may be piped in, and update() refits either form", {
  expected <- collect_outputs(roll_lm(dist ~ speed, cars, start = 20, window = 15))
  piped <- cars |> roll_lm(dist ~ speed, start = 20)
  expect_identical(collect_outputs(update(piped, window = 15)), expected)
  reduced <- roll_lm(dist ~ 1, cars, 20, window = 15)
  expect_identical(collect_outputs(update(reduced, . ~ . + speed)), expected)
  expect_identical(collect_outputs(roll_lm("dist ~ speed", cars, 20, window = 15)), expected)
  named <- cars |> roll_lm(formula = dist ~ speed, start = 20, window = 15)
  expect_identical(collect_outputs(named), expected)
  expect_same_fit(update(roll_lm(dist ~ ., cars, 20), log(.) ~ .), roll_lm(log(dist) ~ ., cars, 20))
})

test_that("a dot excludes the response, keys and index", {
  set.seed(1)
  data <- simulate_panel()
  fit <- roll_lm(log(y) ~ ., data, start = 10, by = g, index = t)
  expect_identical(colnames(coef(fit)), c("(Intercept)", "x1", "x2", "fv", "fw"))
  expect_identical(colnames(coef(roll_lm(y ~ ., data["y"]))), "(Intercept)")
})

test_that("variables and weights from outside the data follow its rows", {
  set.seed(1)
  data <- simulate_panel()[sample(60), ]
  data$row <- 1:60
  data$w <- runif(60)
  expected <- roll_lm(y ~ x1 + row, data, 10, weights = w, by = g, index = t)
  z <- data$x1
  fit_with <- function(v) roll_lm(y ~ z + I(1:60), data, 10, weights = v, by = g, index = t)
  expect_same_fit(fit_with(data$w), expected)
  fit_with <- function(k) roll_lm(y ~ data$x1 + row, data, 10, weights = w^k, by = g, index = t)
  expect_same_fit(fit_with(1), expected)
})

test_that("non-syntactic and reserved column names have no special meaning", {
  set.seed(1)
  data <- simulate_regression(20, 1)
  expected <- roll_lm(y ~ x1, data, start = 10)
  for (name in c("a b", "%s", "{x}", "caf\u00e9", ".mean", "trend", "lag", "weights", "a`b")) {
    expect_same_fit(roll_lm(y ~ ., set_names(data, c("y", name)), start = 10), expected)
    formula <- new_formula(as.symbol(name), quote(x1))
    expect_same_fit(roll_lm(formula, set_names(data, c(name, "x1")), start = 10), expected)
    infinite <- set_names(data.frame(1:3, c(1, Inf, 2)), c("y", name))
    expect_error_kind(roll_lm(y ~ ., infinite), "range", "infinite in row 2")
  }
  expect_error_kind(roll_lm(y ~ x, set_names(data[c(1, 2, 2)], c("y", "x", "x"))), "data", "`x`")
})

test_that("the benchmarks are the mean, naive and drift forecasts", {
  y <- as.double(Nile)
  forecasts <- function(formula) augment(roll_lm(formula, start = 10, h = 3))
  expect_equal(forecasts(y ~ 1)$.mean, with(forecasts(y ~ 1), cumsum(y)[.origin] / .origin))

  naive <- forecasts(y ~ 0 + offset(lag(y)))
  expect_equal(naive$.mean, y[naive$.origin])
  expect_equal(naive$.sd^2, with(naive, .h * cumsum(diff(y)^2)[.origin - 1] / (.origin - 1)))

  drift <- forecasts(y ~ offset(lag(y)))
  expect_equal(drift$.mean, with(drift, y[.origin] + .h * (y[.origin] - y[[1]]) / (.origin - 1)))
  variance <- vapply(drift$.origin, function(origin) var(diff(y[1:origin])), 0)
  expect_equal(drift$.sd^2, with(drift, variance * .h * (1 + .h / (.origin - 1))))
})

test_that("a cached formula is parsed again if its names resolve differently", {
  data <- data.frame(y = cars$dist, x = cars$speed, z = sqrt(1:50))
  expect_as_lm <- function(formula, data) {
    expect_equal(coef(roll_lm(formula, data, start = 49))[50, ], coef(lm(formula, data)))
  }
  expect_as_lm(y ~ ., data)
  expect_as_lm(y ~ ., data[1:2])
  expect_as_lm(y ~ x + z, data)
  z <- log(1:50)
  expect_as_lm(y ~ x + z, data[1:2])
  for (other in list(list(v = data$x), list(v = data$z))) {
    expect_as_lm(y ~ other$v, data)
  }

  first <- local(y ~ x)
  second <- local(y ~ x)
  roll_lm(first, data)
  expect_identical(environment(formula(roll_lm(second, data))), environment(second))
})

test_that("a response outside the data is resolved again after an error", {
  withr::local_seed(1)
  data <- data.frame(x = rnorm(20), time = 20:1)
  y <- rnorm(5)
  expect_error(roll_lm(y ~ x, data, index = time), class = "rollfit_error_formula")
  y <- rnorm(20)
  expect_equal(coef(roll_lm(y ~ x, data, index = time))[1, ], coef(lm(y ~ x, data)))
})
