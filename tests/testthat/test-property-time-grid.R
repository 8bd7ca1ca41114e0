# For each frequency, several indexes of the same periods: the times `i` steps from an origin.
equivalent_indexes <- local({
  days <- function(i) as.Date("2021-02-20") + i
  mondays <- function(i) as.Date("2020-01-06") + 7 * i
  as_code <- function(dates, format) as.integer(format(dates, format))
  in_zone <- function(dates, clock) as.POSIXct(paste(dates, clock), "America/New_York")
  list(
    hourly = list(function(i) as.POSIXct("2021-03-01", "UTC") + 3600 * i, function(i) {
      as.POSIXct("2021-03-01 00:00:20", "UTC") + 3600 * i
    }),
    daily = list(
      days,
      function(i) data.table::as.IDate(days(i)),
      function(i) as_code(days(i), "%Y%m%d"),
      function(i) in_zone(days(i), "00:00"),
      function(i) in_zone(days(i), "17:30")
    ),
    weekly = list(
      mondays,
      function(i) mondays(i) + 6,
      function(i) in_zone(mondays(i) + 2, "09:00"),
      function(i) mondays(i) + sample(0:4, length(i), replace = TRUE)
    ),
    monthly = list(
      function(i) tsibble::yearmonth(get_month_starts(i)),
      get_month_starts,
      function(i) get_month_starts(i + 1) - 1,
      function(i) as_code(get_month_starts(i), "%Y%m"),
      function(i) data.table::as.IDate(get_month_starts(i) + 14),
      function(i) in_zone(get_month_starts(i), "00:00"),
      function(i) get_month_starts(i) + sample(0:27, length(i), replace = TRUE)
    ),
    counted = list(function(i) 1950L + i, function(i) 1950 + i)
  )
})

# A `complete` panel with steps `i`, the rows that are `present`, a formula and options.
draw_gappy_case <- function() {
  frequency <- sample(names(equivalent_indexes), 1)
  complete <- vctrs::vec_rbind(
    !!!lapply(LETTERS[seq_len(draw_one(1, 2, 3))], function(g) {
      i <- seq(sample(0:4, 1), sample(75:80, 1))
      y <- 20 + sinpi(i / 3.5) + stats::rnorm(length(i))
      is_inner <- i > i[[1]] & i < max(i)
      data.frame(g, i, y, present = !is_inner | stats::runif(length(i)) > draw_one(0.03, 0.1))
    })
  )
  has_season <- frequency %in% c("hourly", "daily", "monthly")
  terms <- c(
    draw_one("1", "lag(y)", "lag(y, c(1, 3))", "lag(moving_mean(y, 3))"),
    draw_one(NULL, "trend()", "season(4)", "fourier(7, K = 1)"),
    if (has_season) draw_one(NULL, "season()", "fourier(K = 1)")
  )
  options <- c(
    draw_one(list(), list(window = 40), list(decay = 0.95)),
    list(h = draw_one(1, 3), direct = draw_flag(0.3), pool = draw_flag(0.3))
  )
  formula <- stats::reformulate(terms, "y", env = globalenv())
  list(
    indexes = equivalent_indexes[[frequency]],
    complete = complete,
    formula = formula,
    options = options,
    about = toString(c(frequency, deparse1(formula), deparse1(options)))
  )
}

# The results of every function that takes an index. `is_present` selects the rows to compare.
compute_index_results <- function(case, data, is_present = TRUE) {
  key_arguments <- if (!tsibble::is_tsibble(data)) list(by = quote(g), index = quote(t))
  run <- function(f, ..., rows = data) {
    arguments <- c(
      list(...),
      key_arguments,
      case$options[names(case$options) %in% names(formals(f))]
    )
    eval(as.call(c(f, arguments[!duplicated(names2(arguments)) | !nzchar(names2(arguments))])))
  }
  summarise <- function(backtest) {
    table <- augment(backtest)
    future <- if (!inherits(backtest, "listed_backtest")) forecast(backtest)$.mean
    c(
      as.list(table[!is.na(table$.actual), c(".h", ".actual", ".mean", ".sd")]),
      list(mase = accuracy(backtest)$MASE, future = future)
    )
  }
  fit <- run(roll_lm, case$formula, quote(rows), 45)
  is_early <- data$i < sample(10:70, 1)
  model <- run(online_lm, case$formula, quote(rows), rows = data[is_early, ])
  list(
    roll_lm = c(summarise(fit), list(coefficients = tidy(fit)$estimate)),
    roll_tune = summarise(run(roll_tune, case$formula, quote(rows), 45, ridge = c(0, 1))),
    roll_auto = if (case$tests_auto) summarise(run(roll_auto, y ~ 1, quote(rows), 60)),
    online_lm = forecast(update(model, data[!is_early, ]))$.mean,
    as_backtest = if (!case$options$pool) {
      summarise(run(as_backtest, augment(fit), quote(rows), response = "y"))
    },
    loo_lm = fitted(run(loo_lm, case$formula, quote(rows), block = 2))[is_present],
    roll_moments = run(roll_moments, quote(rows), rows = data[c("g", "t", "y")])$mean[is_present]
  )
}

test_that("a data frame with absent rows equals its tsibble, its filled form and other indexes", {
  skip_without_fable()
  skip_if_not_installed("data.table")
  for_seeds(if (is_long_run()) 15 else 6, function(seed) {
    case <- c(draw_gappy_case(), tests_auto = seed %% 5 == 0)
    expect_same <- function(data, what, ...) {
      info <- paste0("Seed ", seed, ", ", what, ": ", case$about)
      expect_each_equal(compute_index_results(case, data, ...), expected, 1e-6, info)
    }
    filled <- transform(case$complete, t = case$indexes[[1]](i), y = ifelse(present, y, NA))
    data <- filled[filled$present, ]
    expected <- compute_index_results(case, data)
    expect_gt(sum(!is.na(expected$roll_lm$.mean)), 0)
    expect_same(filled, "filled", filled$present)
    expect_same(tsibble::as_tsibble(data, key = "g", index = "t"), "tsibble")
    other <- sample(seq_along(case$indexes)[-1], 1)
    other <- if (length(case$indexes) == 2) 2 else other
    expect_same(transform(data, t = case$indexes[[other]](i)), paste("index", other))
  })
})

test_that("later rows change no inferred setting", {
  for_seeds(40, function(seed) {
    hours <- as.POSIXct("2021-03-01", "Europe/London") + 3600 * 0:1999
    days <- as.Date("2021-03-01") + 0:399
    on_weekdays <- function(times) times[as.POSIXlt(times)$wday %in% 1:5]
    first <- draw_one(
      days,
      on_weekdays(days),
      days[as.POSIXlt(days)$wday != 0],
      days[c(TRUE, logical(6))],
      hours,
      on_weekdays(hours[as.POSIXlt(hours)$hour %in% 9:16]),
      get_month_starts(0:99),
      1:100
    )
    first <- first[stats::runif(length(first)) > draw_one(0, 0.05)]
    steps <- draw_one(1, 2, 7, 30, sample(9, 50, replace = TRUE))
    later <- max(first) + cumsum(rep_len(steps, 500)) * if (inherits(first, "POSIXct")) 1800 else 1
    describe <- function(t) {
      fit <- roll_auto(y ~ 1, data.frame(t, y = 1), length(first), index = t)
      list(fit$description, fit$actuals$timeline$calendar, fit$actuals$timeline$grid_options)
    }
    infer <- function(t) build_timeline(read_input(data.frame(t), index = quo(t)))$calendar
    check <- if (seed <= 2) describe else infer
    expect_identical(check(c(first, later)), check(first), info = paste("Seed", seed))
  })
})
