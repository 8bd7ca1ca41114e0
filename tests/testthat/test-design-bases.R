test_that("bases are fitted on each series' first training set", {
  set.seed(1)
  data <- simulate_panel(rows = 40)
  data$x1[45] <- NA
  second <- data[41:80, ]
  terms <- exprs(poly(x1, 2), scale(x1), splines::ns(x1, 3), splines::bs(x1, df = 4))
  for (term in terms) {
    # Without an intercept and with a penalty, the fit depends on the basis itself.
    formula <- new_formula(quote(y), call("+", 0, term))
    first <- terms(model.frame(formula, na.omit(second[4:23, ])))
    second$basis <- suppressWarnings(model.frame(first, second, na.action = na.pass)[[2]])
    fit <- suppressWarnings(roll_lm(formula, data, start = 23, window = 20, ridge = 1, by = g))
    expect_equal(
      fitted(fit)[41:80],
      compute_refits(y ~ 0 + basis, second, 23, 20, ridge = 1)$fitted
    )
  }
  expect_error_kind(roll_lm(y ~ scale(x2), data), "look_ahead", "start")
  expect_error_kind(roll_lm(y ~ poly(x2, 2), data), "look_ahead", "start")
})

# Compares a keyed fit's model matrix with R's basis functions, fitted on each series' `first` rows.
expect_reference_bases <- function(term, data, first, tolerance = 1e-10) {
  formula <- new_formula(quote(y), call("+", 0, term))
  design <- suppressWarnings(roll_lm(formula, data, first, by = g))$plan$design
  expected <- lapply(split(data, data$g), function(series_data) {
    training <- na.omit(head(series_data[all.vars(formula)], first))
    terms <- terms(suppressWarnings(model.frame(formula, training)))
    as.matrix(suppressWarnings(model.frame(terms, series_data, na.action = na.pass))[[2]])
  })
  expect_equal(
    bind_blocks(design$x, design$rows),
    do.call(rbind, expected),
    tolerance = tolerance,
    ignore_attr = TRUE,
    label = deparse1(term)
  )
}

test_that("bases that are fitted in a batch are those that R gives each series", {
  withr::local_seed(1)
  data <- data.frame(g = rep(1:3, c(30, 700, 45)), y = rnorm(775), x = rexp(775))
  data$x[c(3, 40, 500)] <- NA
  data$count <- rpois(775, 9)
  data$shifted <- data$x + 1e6
  data$outlying <- replace(data$x, 35, 1e4)
  data$day <- as.Date("2020-01-01") + 1:775
  terms <- exprs(
    scale(x),
    scale(log(x)),
    scale(count),
    scale(day),
    scale(x, center = FALSE),
    scale(x, scale = FALSE),
    scale(x, center = 2),
    scale(x, scale = 3),
    scale(x, FALSE),
    scale(x, center = 1, scale = 2),
    scale(cbind(x, count)),
    poly(x),
    poly(x, degree = 4),
    stats::poly(count, 2),
    poly(day, 3),
    poly(outlying, 3),
    poly(x, 9),
    poly(x, 2, raw = TRUE),
    poly(x, count, degree = 2),
    splines::ns(x),
    splines::ns(x, 4),
    splines::ns(day, df = 3),
    splines::ns(count, 3, intercept = TRUE),
    splines::ns(x, knots = c(0.5, 0.7)),
    splines::ns(x, 3, Boundary.knots = c(0.1, 2)),
    splines::bs(x),
    splines::bs(count, 5),
    splines::bs(x, df = 4, degree = 1),
    splines::bs(x, knots = 0.6, degree = 2, intercept = TRUE),
    splines::ns(x, , 0.6)
  )
  for (term in terms) {
    expect_reference_bases(term, data, 25)
  }
  # The parameters that `poly()` computes have errors of this size.
  expect_reference_bases(quote(poly(shifted, 3)), data, 25, tolerance = 1e-8)
  # `mean()` needs long doubles here, which valgrind and ARM Macs lack.
  skip_if(sum(c(1, 2^-60, -1)) == 0)
  expect_reference_bases(quote(scale(shifted)), data, 25)
})

test_that("a basis may be inside other functions, and a series may be too short for one", {
  withr::local_seed(1)
  data <- data.frame(g = rep(1:3, c(40, 5, 40)), y = rnorm(85), x = rexp(85))
  data$z <- ave(data$x, data$g, FUN = function(x) (x - mean(x[1:20])) / sd(x[1:20]))
  fit <- function(formula) {
    fitted(suppressWarnings(suppressMessages(roll_lm(formula, data, 20, ridge = 1, by = g))))
  }
  expect_equal(fit(y ~ I(scale(x)^2) + lag(scale(x))), fit(y ~ I(z^2) + lag(z)))
  expect_equal(fit(y ~ scale(x, TRUE, TRUE)), fit(y ~ z))
  expect_equal(fit(y ~ poly(as.numeric(exp(scale(x))), 2)), fit(y ~ poly(exp(z), 2)))
  expect_equal(fit(y ~ splines::ns(as.numeric(scale(x)), 2)), fit(y ~ splines::ns(z, 2)))
})

test_that("a basis that can't be fitted is rejected", {
  withr::local_seed(1)
  data <- data.frame(g = rep(1:2, each = 30), y = rnorm(60), x = c(rnorm(30), rep(1:3, 10)))
  expect_error_kind(roll_lm(y ~ poly(x, 3), data, 20, by = g), "formula", "unique points")
  terms <- exprs(
    base::scale(x),
    poly(x, 2, simple = TRUE),
    scale(rev(x)),
    I(scale(x) + base::scale(x))
  )
  for (term in terms) {
    expect_error_kind(roll_lm(new_formula(quote(y), term), data, 20, by = g), "look_ahead")
  }
  scale <- function(x) x / max(x)
  expect_error_kind(roll_lm(y ~ scale(x), data, 20, by = g), "look_ahead")
})

test_that("a series whose knots tie, or reach its boundaries, has the splines of R", {
  withr::local_seed(1)
  x <- c(rnorm(40), sample(rep(0:2, c(5, 30, 5))), rep(c(0, 0, 0, 1, 2, 3, 4, 9), 5), 5 + rexp(40))
  data <- data.frame(g = rep(1:4, each = 40), y = rnorm(160), x = x)
  terms <- exprs(splines::ns(x, 2), splines::ns(x, 5), splines::ns(x, knots = c(1.5, 0.5)))
  for (term in terms) {
    expect_reference_bases(term, data, 30)
  }
})

test_that("two bases in one term have separate parameters", {
  withr::local_seed(1)
  data <- data.frame(y = rnorm(30), x = rnorm(30, 5), z = rnorm(30, -3, 2))
  standardize <- function(x) (x - mean(x[1:20])) / sd(x[1:20])
  expect_equal(
    unname(coef(roll_lm(y ~ I(scale(x) * scale(z)), data, start = 20))[30, ]),
    unname(coef(lm(y ~ I(standardize(x) * standardize(z)), data)))
  )
})
