skip_without_fable()

# One object of every class from a drawn case, whose formula names constants and a function.
draw_fits <- function() {
  extra <- draw_one(
    "bend(w)",
    "I(w^power)",
    "poly(w, degree)",
    "cut(w, cuts)",
    "factor(round(w) / 2)"
  )
  case <- draw_case(extra = c(extra, draw_one(NULL, "I(format(left, \"%H\") < \"12\")")))
  attr(case$data$left, "tzone") <- NULL
  if (inherits(case$data$t, "POSIXct")) {
    attr(case$data$t, "tzone") <- ""
  }
  scope <- list2env(list(power = 3, degree = 2, cuts = c(0, 1.25, 3)), parent = globalenv())
  scope$bend <- evalq(function(x) sqrt(x + power), scope)
  environment(case$formula) <- scope
  later <- is_held_out(case$data)
  first <- get_case_table(case, case$data[!later, ])
  fit <- function(f, ...) fit_case(f, case, first, ...)
  fits <- list(
    backtest = fit(roll_lm, start = 30, h = 2),
    tuned = fit(roll_tune, start = 30, ridge = 1:2),
    loo = fit(loo_lm),
    model = fit(online_lm)
  )
  rows <- get_case_table(case, case$data[later, ])
  # The same series under other keys, which any model can merge.
  if (case$keyed) {
    fits$others <- fit_case(online_lm, case, transform(case$data, g = tolower(g)))
  }
  list(case = case, scope = scope, first = first, fits = fits, rows = rows)
}

# Every result of those objects. It names only rollfit's exports, to run in any process.
compute_fit_results <- function(fits, rows) {
  model <- fits$model
  continued <- rollfit::roll_lm(rollfit::as_online(fits$backtest), rows)
  list(
    augment = rollfit::augment(fits$backtest),
    tidy = rollfit::tidy(fits$backtest),
    accuracy = rollfit::accuracy(fits$backtest),
    continued = rollfit::augment(continued),
    forecast = rollfit::forecast(fits$backtest, new_data = rows),
    fitted = list(fitted = fitted(fits$backtest), errors = residuals(fits$backtest)),
    tuned = rollfit::augment(fits$tuned),
    loo = rollfit::augment(fits$loo),
    press = rollfit::glance(fits$loo),
    model = rollfit::tidy(model),
    ahead = rollfit::forecast(model, new_data = rows),
    updated = rollfit::tidy(update(model, rows)),
    merged = rollfit::tidy(if (is.null(fits$others)) model else merge(model, fits$others)),
    predicted = list(fit = tryCatch(predict(model, rows), rollfit_error_level = function(e) NA))
  )
}
environment(compute_fit_results) <- globalenv()

expect_same_fit_results <- function(actual, expected, case, seed) {
  for (what in names(expected)) {
    expect_same_table(actual[[what]], expected[[what]], what, case, seed)
  }
}

# Overwrites every unclassed column of a table or list, as data.table does.
overwrite <- function(x) {
  for (column in x) {
    if (typeof(column) %in% c("double", "integer") && length(column) > 1) {
      container <- data.table::setDT(list(column = column))
      data.table::setattr(container, "names", "column")
      data.table::set(container, 1:2, "column", column[2:1 * (length(column) %/% 2)])
    }
  }
}

test_that("the environment, options and time zone after a fit change nothing", {
  for_seeds(4, function(seed) {
    withr::local_timezone("America/New_York")
    drawn <- draw_fits()
    expected <- suppressWarnings(compute_fit_results(drawn$fits, drawn$rows))
    list2env(list(power = 1, degree = 1, cuts = 0:3, bend = exp, log = sqrt), drawn$scope)
    actual <- withr::with_timezone(
      draw_one("UTC", "Asia/Kolkata"),
      withr::with_options(
        list(
          contrasts = c("contr.SAS", "contr.sum"),
          OutDec = ",",
          digits = 3,
          scipen = -5,
          na.action = "na.fail"
        ),
        withr::with_collate("C", suppressWarnings(compute_fit_results(drawn$fits, drawn$rows)))
      )
    )
    expect_same_fit_results(actual, expected, drawn$case, seed)
  })
})

test_that("another R process gives the same results", {
  skip_on_cran()
  skip_if_not_installed("callr")
  skip_unless_installed_build()
  process <- callr::r_session$new(callr::r_session_options(env = c(TZ = "Australia/Sydney")))
  withr::defer(process$close())
  for_seeds(2, function(seed) {
    withr::local_timezone("America/New_York")
    drawn <- draw_fits()
    expected <- suppressWarnings(compute_fit_results(drawn$fits, drawn$rows))
    rm(list = ls(drawn$scope), envir = drawn$scope)
    expect_same_fit_results(
      process$run(compute_fit_results, drawn[c("fits", "rows")]),
      expected,
      drawn$case,
      seed
    )
  })
})

test_that("changing the data or a result in place changes nothing", {
  skip_if_not_installed("data.table")
  for_seeds(3, function(seed) {
    drawn <- draw_fits()
    fit_results <- suppressWarnings(compute_fit_results(drawn$fits, drawn$rows))
    expected <- duplicate(fit_results)
    rows <- duplicate(drawn$rows)
    lapply(c(fit_results, drawn[c("first", "rows")], list(as.list(drawn$scope))), overwrite)
    expect_same_fit_results(
      suppressWarnings(compute_fit_results(drawn$fits, rows)),
      expected,
      drawn$case,
      seed
    )
  })
})

test_that("long data that are changed in place change nothing, or are rejected as changed", {
  skip_if_not_installed("data.table")
  for_seeds(6, function(seed) {
    data <- simulate_panel(2100)
    data$w <- stats::rexp(nrow(data))
    data$y <- data$y + 10
    formula <- draw_one(
      y ~ x1,
      log(y) ~ log(w) + f,
      y ~ lag(x1, 2) + lag(y) + x2,
      y ~ x1:x2 + offset(w)
    )
    fit <- roll_lm(formula, data, 2090, weights = w, by = g, index = t, h = 2)
    rows <- transform(data[data$t > 2098, ], t = t + 2L)
    queries <- list(
      augment,
      tidy,
      accuracy,
      function(fit) forecast(fit, new_data = rows),
      function(fit) tidy(as_online(fit))
    )
    expected <- duplicate(lapply(queries, exec, fit))
    column <- draw_one("y", "x1", "x2", "w", "f", "t")
    data.table::set(data, 4190:4200, column, data[[column]][1:11])
    case <- list(about = paste(deparse1(formula), "with", column, "changed"))
    for (i in seq_along(queries)) {
      actual <- tryCatch(queries[[i]](fit), rollfit_error_changed = function(error) expected[[i]])
      expect_same_table(actual, expected[[i]], i, case, seed)
    }
  })
})

test_that("an RLS() fit does not change with the session or its data", {
  skip_if_not_installed("data.table")
  for_seeds(2, function(seed) {
    case <- draw_case(series = 1, tsibble = TRUE, extra = "I(w^power)")
    case$settings$weights <- NULL
    power <- 3
    later <- is_held_out(case$data)
    first <- get_case_table(case, case$data[!later, ])
    rows <- get_case_table(case, case$data[later, ])
    formula <- set_env(case$formula, current_env())
    fit <- fit_fable(first, rls = inject(RLS(!!formula, !!!case$settings)))
    ask <- function() {
      list(
        tidy = tidy(fit),
        fitted = fitted(fit),
        forecast = forecast(fit, new_data = rows),
        refit = tidy(generics::refit(fit, get_case_table(case), reestimate = TRUE))
      )
    }
    expected <- duplicate(ask())
    power <- 1
    overwrite(first[c("x", "w")])
    withr::local_options(contrasts = c("contr.SAS", "contr.sum"), OutDec = ",")
    expect_same_fit_results(ask(), expected, case, seed)
  })
})
