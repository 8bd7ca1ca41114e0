skip_if_not_installed("tsibble")
skip_if_not_installed("sandwich")

# Terms as they are written, and at horizon `H`. `z` is observed, and `x` and `f` are known. `S()`
# is the sum or mean that a cumulative response takes.
moved_terms <- c(
  "lag(Y, 1:2)" = "lag(Y, H) + lag(Y, H + 1)",
  "lag(moving_mean(Y, 3))" = "lag(moving_mean(Y, 3), H)",
  "I(lag(sqrt(y))^3):known(x)" = "I(lag(sqrt(y), H)^3):S(x)",
  "difference(lag(z))" = "I(lag(z, H) - lag(z, H + 1))",
  "moving_mean(lag(z), 3)" = "I((lag(z, H) + lag(z, H + 1) + lag(z, H + 2)) / 3)",
  "lag(abs(z), 2):log(x)" = "lag(abs(z), H + 1):S(log(x))",
  "lag(known(x))" = "S(lag(x))",
  "offset(x / 5)" = "offset(S(x / 5))",
  "f" = "S(0 + (f == 'wet'))"
)
moved_responses <- c(
  "y" = "y",
  "log(y)" = "log(y)",
  "cumulative(y)" = "moving_sum(y, H)",
  "cumulative(log(y), mean = TRUE)" = "moving_mean(log(y), H)"
)

draw_direct_case <- function() {
  data <- simulate_predictor_panel(gaps = draw_flag(0.4))
  response <- sample(moved_responses, 1)
  terms <- moved_terms[draw_one(1, sort(c(sample(6, 1), 6 + sample(3, draw_one(1, 2)))))]
  series <- if (grepl("log", response)) "log(y)" else "y"
  formula_of <- function(terms, response) {
    reformulate(gsub("Y", series, terms), str2lang(response), env = globalenv())
  }
  list(
    data = data,
    predictor_forecasts = if (length(terms) > 1 && draw_flag(0.6)) {
      simulate_predictor_forecasts(data)
    },
    formula = formula_of(names(terms), names(response)),
    moved = formula_of(terms, response),
    h = draw_one(1:4, c(2, 4), I(3)),
    step = draw_one(1, 3, "1 week"),
    window = draw_one(Inf, 24),
    decay = draw_one(1, 1, 0.95),
    weights = draw_one(NULL, NULL, quote(1 / x), quote(1 / lag(y))),
    bias_adjust = draw_flag(0.5)
  )
}

# Time points are three days apart, so a week is two or three of them.
get_point_date <- function(t) as.Date("2021-01-01") + floor(3 * t)

fit_direct_case <- function(
  case,
  data = case$data,
  predictor_forecasts = case$predictor_forecasts
) {
  data <- tsibble::as_tsibble(transform(data, t = get_point_date(t)), key = "g", index = "t")
  if (!is.null(predictor_forecasts)) {
    predictor_forecasts[c(".origin", "t")] <- lapply(
      predictor_forecasts[c(".origin", "t")],
      get_point_date
    )
  }
  settings <- case[c("h", "step", "window", "decay", "weights", "bias_adjust")]
  inject(roll_lm(
    case$formula,
    data,
    get_point_date(30),
    direct = TRUE,
    new_data = predictor_forecasts,
    !!!settings
  ))
}

# One forecast, and the standard errors of its regression, from the columns that its origin saw.
refit_direct <- function(case, key, origin, h, vcov) {
  series_rows <- case$data[case$data$g == key, ]
  recorded <- series_rows[match(1:46, series_rows$t), ]
  predictor_forecasts <- if (is.null(case$predictor_forecasts)) {
    cbind(.origin = 0, series_rows)
  } else {
    case$predictor_forecasts
  }
  available <- get_data_at_origin(
    series_rows,
    predictor_forecasts[predictor_forecasts$g == key, ],
    origin,
    h
  )
  available$z[available$t > origin] <- NA
  total <- reference_terms[[get_call_name(case$moved[[2]])]] %||% function(x, k) x
  formula <- set_env(case$moved, env(!!!reference_terms, H = h, S = function(x) total(x, h)))
  frame <- model.frame(formula, available, na.action = na.pass)
  x <- model.matrix(formula, frame)
  offset <- model.offset(frame) %||% double(nrow(x))
  y <- model.response(frame) - offset
  weights <- if ("y" %in% all.vars(case$weights)) quote(1 / lag(y, H)) else case$weights
  w <- rep_len(eval(weights %||% 1, available, get_env(formula)), nrow(x))
  d <- case$decay^(origin - available$t)
  i <- which(complete.cases(x, y, w) & available$t > origin - case$window)
  target <- origin + h
  weight <- w[[target]] %|% 1
  model <- refit_rows(x[i, ], y[i], d[i], w[i])
  point <- refit_forecast(model, x[target, ], offset[[target]], 1 / weight)
  is_log <- identical(case$formula[[2]], quote(log(y)))
  back_transform <- if (is_log) exp else identity
  limits <- back_transform(point$mean + point$sd * qt(c(0.1, 0.9, 0.025, 0.975), point$df))
  rows <- data.frame(y, x[, -1, drop = FALSE], w = d * w, t = available$t)[i, ]
  names(limits) <- c(".lower_80", ".upper_80", ".lower_95", ".upper_95")
  list(
    table = c(
      as.list(limits),
      list(
        .mean = back_transform(point$mean) *
          if (is_log && case$bias_adjust) 1 + point$sd^2 / 2 else 1,
        .actual = eval(if (is_log) quote(y) else formula[[2]], recorded, get_env(formula))[[target]]
      )
    ),
    errors = if (h > 1 || !is.null(vcov)) {
      compute_sandwich_errors(reformulate(names(rows)[2:ncol(x)], "y"), rows, vcov %||% "NW", h = h)
    }
  )
}

test_that("direct forecasts and standard errors equal refits, with every feature", {
  for_seeds(30, function(seed) {
    case <- draw_direct_case()
    about <- paste(
      seed,
      deparse1(case[-(1:2)]),
      if (!is.null(case$predictor_forecasts)) "with new_data"
    )
    fit <- fit_direct_case(case)
    table <- augment(fit, level = c(80, 95))
    vcov <- draw_one(NULL, NULL, "HC0", "HC1", "HC3")
    coefficients <- tidy(fit, vcov = vcov)
    origins <- 30 + floor(0:15 * if (is.numeric(case$step)) case$step else 7 / 3)
    expect_setequal(table$.origin, get_point_date(origins[origins + min(case$h) <= 46]))
    for (i in sample(nrow(table), 8)) {
      row <- table[i, ]
      expected <- refit_direct(case, row$g, match(row$.origin, get_point_date(1:46)), row$.h, vcov)
      expect_each_equal(row, expected$table, info = about)
      series_rows <- vctrs::vec_in(
        coefficients[c("g", ".origin", ".h")],
        row[c("g", ".origin", ".h")]
      )
      if (!is.null(expected$errors)) {
        expect_equal(
          coefficients$std.error[series_rows],
          expected$errors,
          tolerance = 1e-7,
          info = about
        )
      }
    }
  })
})

test_that("nothing observed or issued after an origin changes its direct forecasts", {
  for_seeds(20, function(seed) {
    case <- draw_direct_case()
    observed <- c("y", "z", if (!is.null(case$predictor_forecasts)) c("x", "f"))
    changed <- case$data
    later <- changed$t > 36
    changed[later, observed] <- simulate_predictor_panel()[seq_len(sum(later)), observed]
    reissued <- if (!is.null(case$predictor_forecasts)) {
      transform(
        case$predictor_forecasts,
        x = x + (.origin > 36),
        f = ifelse(.origin > 36, "dry", f)
      )
    }
    through <- function(fit) {
      tables <- list(augment(fit, level = 90, interval = interval), tidy(fit))
      lapply(tables, function(table) {
        as.list(table[
          table$.origin <= get_point_date(36),
          !names(table) %in% c(".actual", ".error")
        ])
      })
    }
    interval <- draw_one("t", "conformal")
    before <- through(fit_direct_case(case))
    expect_gt(sum(!is.na(before[[1]]$.mean)), 0)
    expect_equal(through(fit_direct_case(case, changed, reissued)), before, tolerance = 1e-12)
  })
})

# Each element has two or more spellings of one term.
equivalent_terms <- list(
  c("log(lag(a) / lag(a, 5))", "lag(difference(log(a), 4))", "difference(log(lag(a)), 4)"),
  c("lag(lag(b), 2)", "lag(b, 3)", "lag(lag(lag(b)))"),
  c("lag(moving_mean(y, 3))", "moving_mean(lag(y), 3)", "I((lag(y) + lag(y, 2) + lag(y, 3)) / 3)"),
  c("lag(difference(y, 2), 4)", "I(lag(y, 4) - lag(y, 6))"),
  c("lag(moving_sum(b, Inf), 2)", "lag(lag(moving_sum(b, Inf)))"),
  c("lag(a * b, 2)", "lag(a, 2):lag(b, 2)", "I(lag(a, 2) * lag(b, 2))"),
  c("x + lag(y * x)", "x + I(lag(y) * lag(x))", "x + lag(y):lag(x)"),
  c("z:lag(a)", "I(z * lag(a))"),
  c(
    "seasonal_lag(difference(a), 3)",
    "difference(seasonal_lag(a, 3))",
    "I(seasonal_lag(a, 3) - seasonal_lag(lag(a), 3))"
  )
)

test_that("two spellings of one term give one direct forecast", {
  for_seeds(25, function(seed) {
    data <- data.frame(y = rnorm(70), a = exp(rnorm(70)), b = rnorm(70), x = rnorm(70), z = 1:70)
    spellings <- lapply(sample(equivalent_terms, 3), sample, 2)
    response <- draw_one("y", "y", "cumulative(y)")
    h <- draw_one(4, 7, c(2, 9))
    fits <- lapply(1:2, function(i) {
      formula <- reformulate(vapply(spellings, `[[`, "", i), str2lang(response))
      roll_lm(formula, data, 45, h = h, direct = TRUE)
    })
    expect_same_fit(fits[[1]], fits[[2]])
  })
})
