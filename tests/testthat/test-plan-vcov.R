skip_if_not_installed("sandwich")

simulate_irregular_series <- function(key, tied) {
  rows <- sample(60:150, 1)
  days <- sort(if (tied) sample(rows %/% 2, rows, TRUE) else sample(rows + draw_one(0, 15), rows))
  x <- stats::rnorm(rows)
  data <- data.frame(
    g = key,
    t = as.Date("2021-01-01") + days,
    x,
    twice = 2 * x,
    o = stats::runif(rows),
    far = 100 + stats::rnorm(rows),
    w = stats::runif(rows, 0.5, 2),
    f = rep_len(letters[seq_len(draw_one(2, 3))], rows),
    late = as.double(seq_len(rows) > rows - 12),
    y = exp(x / 3 + stats::rnorm(rows, sd = 0.1 + abs(x) / 4)),
    z = cumsum(stats::rnorm(rows))
  )
  for (name in c("x", "y", "z")) {
    data[[name]][sample(rows, draw_one(0, 0, 4))] <- NA
  }
  data$w[sample(rows, draw_one(0, 3))] <- 0
  data
}

test_that("robust errors equal sandwich's on each refit", {
  for_seeds(40, function(seed) {
    tied <- draw_flag(0.3)
    data <- vctrs::vec_rbind(
      !!!lapply(LETTERS[seq_len(draw_one(1, 3))], simulate_irregular_series, tied)
    )
    terms <- c(
      draw_one("x", "0 + x", "x + twice", "x + far"),
      draw_one(NULL, "f"),
      draw_one(NULL, "late"),
      draw_one(NULL, "offset(o)")
    )
    responses <- draw_one("y", "log(y)", c("y", "z"))
    response <- if (length(responses) == 1) responses else "cbind(y, z)"
    window <- draw_one(Inf, 28, "50 days")
    decay_options <- draw_one(list(), list(decay = 0.97), list(half_life = "30 days"))
    weighted <- draw_flag(0.5)
    vcov <- draw_one("HC0", "HC1", "HC3", "NW", "NW", "NW")
    lag <- if (vcov == "NW") draw_one(NULL, NULL, 0, 1, 7, 500)
    withr::local_options(rollfit.threads = draw_one(1, 2))
    fit <- inject(roll_lm(
      stats::reformulate(terms, str2lang(response)),
      data,
      start = 20,
      window = window,
      !!!decay_options,
      step = draw_one(1, 1, 3),
      weights = !!(if (weighted) quote(w)),
      by = g,
      index = t,
      gaps = "skip"
    ))
    table <- tidy(fit, vcov = vcov, lag = lag)
    fits <- vctrs::vec_split(table, table[intersect(c("g", ".origin", ".response"), names(table))])
    for (coefficient_rows in sample(fits$val, min(8, nrow(fits)))) {
      origin <- coefficient_rows$.origin[[1]]
      rows <- data[data$g == coefficient_rows$g[[1]] & data$t <= origin, ]
      days <- as.double(origin - rows$t)
      points <- match(days, sort(unique(days))) - 1
      rows$w <- (if (weighted) rows$w else 1) *
        (decay_options$decay %||% 1)^points *
        (if (is.null(decay_options$half_life)) 1 else 0.5^(days / 30))
      rows <- rows[if (is.character(window)) days < 50 else points < window, ]
      response <- if (length(responses) == 1) {
        responses
      } else {
        as.character(coefficient_rows$.response[[1]])
      }
      expected <- compute_sandwich_errors(
        stats::reformulate(terms, str2lang(response)),
        rows,
        vcov,
        lag
      )
      case_label <- toString(c(
        seed,
        vcov,
        lag,
        response,
        terms,
        window,
        decay_options,
        format(origin)
      ))
      expect_equal(coefficient_rows$std.error, expected, tolerance = 1e-7, info = case_label)
    }
  })
})

returns <- data.frame(diff(log(EuStockMarkets)), t = 1:1859, w = 1)

test_that("the default lag follows each origin's rows, and the horizon", {
  fit <- roll_lm(DAX ~ SMI + FTSE, returns, start = 50)
  for (h in c(1, 3)) {
    table <- build_coefficient_table(fit$plan, NULL, if (h == 1) "NW", NULL, h)
    for (n in c(99, 100, 272, 273, 1859)) {
      expected <- compute_sandwich_errors(DAX ~ SMI + FTSE, returns[1:n, ], "NW", h = h)
      expect_equal(table$std.error[table$.origin == n], expected, tolerance = 1e-10)
    }
  }
  expect_identical(tidy(fit), tidy(fit, vcov = "classical"))
})

test_that("long windows agree with sandwich in every instruction set", {
  fit <- roll_lm(DAX ~ SMI + lag(DAX), returns, window = 250, decay = 0.99)
  rows <- transform(returns, before = c(NA, DAX[-1859]), w = 0.99^(1500 - t))[1251:1500, ]
  for (lanes in the$core$lanes) {
    for (vcov in vcov_types[-1]) {
      table <- with_lane_count(lanes, tidy(fit, vcov = vcov))
      expected <- compute_sandwich_errors(DAX ~ SMI + before, rows, vcov)
      expect_equal(table$std.error[table$.origin == 1500], expected, tolerance = 1e-10)
    }
  }
})

test_that("tied times give Driscoll and Kraay's errors", {
  utils::data("PetersenCL", package = "sandwich", envir = environment())
  table <- tidy(roll_lm(y ~ x, PetersenCL, start = 10, index = year), vcov = "NW", lag = 2)
  expected <- sandwich::vcovPL(lm(y ~ x, PetersenCL), ~ firm + year, lag = 2, adjust = FALSE)
  expect_equal(table$std.error, unname(sqrt(diag(expected))), tolerance = 1e-10)
})

test_that("under ridge the bread is penalised, and HC3 sums the changes from leaving rows out", {
  x <- cbind("(Intercept)" = 1, as.matrix(mtcars[c("wt", "qsec")]))
  fit_ridge <- function(rows) {
    refit_rows(x[rows, ], mtcars$mpg[rows], rep(1, length(rows)), 1, 5)$beta
  }
  get_std_errors <- function(...) {
    tidy(roll_lm(mpg ~ wt + qsec, mtcars, start = 32, ridge = 5), ...)$std.error
  }
  changes <- vapply(1:32, function(i) fit_ridge(setdiff(1:32, i)) - fit_ridge(1:32), double(3))
  expect_equal(get_std_errors(vcov = "HC3"), unname(sqrt(rowSums(changes^2))))
  directions <- unname(x %*% solve(crossprod(x) + diag(c(0, 5, 5))))
  influences <- directions * c(mtcars$mpg - x %*% fit_ridge(1:32))
  expect_equal(
    get_std_errors(vcov = "NW", lag = 2),
    sqrt(diag(compute_bartlett_meat(influences, 2)))
  )
  expect_equal(
    get_std_errors(vcov = "NW", lag = 99),
    sqrt(diag(compute_bartlett_meat(influences, 99)))
  )
  expect_equal(
    get_std_errors(vcov = "HC1"),
    sqrt(colSums(influences^2) * 32 / (32 - sum(directions * x)))
  )
})

test_that("columns far from zero, or of extreme sizes, cost no accuracy", {
  get_std_errors <- function(formula) {
    table <- tidy(roll_lm(formula, cars, window = 20), vcov = "NW")
    table$std.error[table$term != "(Intercept)"]
  }
  expect_equal(
    get_std_errors(dist ~ I(speed + 1e9)),
    get_std_errors(dist ~ speed),
    tolerance = 1e-10
  )
  expect_equal(
    get_std_errors(I(dist * 1e100) ~ I(speed / 1e100)) / 1e200,
    get_std_errors(dist ~ speed)
  )
  expect_equal(
    get_std_errors(I(dist / 1e100) ~ I(speed * 1e100)) * 1e200,
    get_std_errors(dist ~ speed)
  )
  expect_identical(unique(get_std_errors(I(0 * dist) ~ speed)), 0)
})

test_that("robust errors are missing where classical ones are", {
  fit <- roll_lm(dist ~ speed, cars, start = 1)
  for (vcov in c("HC0", "HC1", "NW")) {
    expect_identical(is.na(tidy(fit, vcov = vcov)$std.error), is.na(tidy(fit)$std.error))
  }
  expect_identical(nrow(tidy(roll_lm(dist ~ 0, cars, start = 5), vcov = "NW")), 0L)
})

test_that("a streaming model has robust errors only if it stores its rows", {
  model <- online_lm(DAX ~ SMI, returns[1:80, ], window = 60, decay = 0.98)
  get_std_errors <- function(last) {
    rows <- transform(returns, w = 0.98^(last - t))[last - 59:0, ]
    compute_sandwich_errors(DAX ~ SMI, rows, "NW")
  }
  expect_equal(tidy(model, vcov = "NW")$std.error, get_std_errors(80))
  resumed <- tidy(roll_lm(model, returns[81:100, ]), vcov = "NW")
  expect_equal(utils::tail(resumed$std.error, 2), get_std_errors(100))

  model <- online_lm(DAX ~ SMI, returns[1:80, ])
  resumed <- roll_lm(model, returns[81:100, ])
  expect_error(tidy(model, vcov = "HC1"), "HC1.*does not store", class = "rollfit_error_argument")
  expect_error(tidy(resumed, vcov = "NW"), "NW.*does not store", class = "rollfit_error_argument")
  expect_identical(build_coefficient_table(resumed$plan, NULL, NULL, NULL, 3L), tidy(resumed))
})

test_that("errors name the invalid argument", {
  fit <- roll_lm(dist ~ speed, cars, window = 20)
  expect_error(tidy(fit, vcov = "HC2"), "vcov", class = "rollfit_error_argument")
  expect_error(tidy(fit, vcov = sandwich::vcovHC), "vcov", class = "rollfit_error_argument")
  expect_identical(tidy(fit, lag = 2), tidy(fit, vcov = "NW", lag = 2))
  expect_error(tidy(fit, vcov = "HC0", lag = 2), "only for", class = "rollfit_error_argument")
  for (lag in list(-1, 1.5, NA, Inf, "2", 1:2)) {
    expect_error(tidy(fit, vcov = "NW", lag = lag), "lag", class = "rollfit_error_argument")
  }
})

test_that("the coefficient plot draws the limits that tidy() gives", {
  skip_if_not_installed("ggplot2")
  fit <- roll_lm(dist ~ speed, cars, window = 20)
  plot <- ggplot2::autoplot(fit, "coef", terms = "speed", vcov = "NW", lag = 3)
  table <- tidy(fit, conf.int = TRUE, vcov = "NW", lag = 3)
  expect_equal(plot$layers[[1]]$data$lower, table$conf.low[table$term == "speed"])
  expect_match(plot$labels$subtitle, "NW")
})
