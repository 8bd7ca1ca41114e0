skip_without_fable()

# Changes the rows of each series after its first `retained_count`: their values, times, levels and
# types.
change_later_rows <- function(case, retained_count) {
  data <- case$data
  position <- stats::ave(seq_len(nrow(data)), data$g, FUN = seq_along)
  later <- position > retained_count
  data$y[later] <- 2 * data$y[later]
  data$x[later] <- rev(data$x[later])
  data$came[later] <- data$left[later] + draw_one(5, 1e6)
  levels <- draw_one("a", c("A", "e"), letters[1:7])
  f <- replace(as.character(data$f), later, sample(levels, sum(later), TRUE))
  data$f <- if (is.factor(data$f)) factor(f, ordered = is.ordered(data$f)) else f
  # A shorter step would change the interval that a tsibble declares.
  keeps_times <- case$tsibble && grepl("minutes|hours|weekly|monthly|quarterly", case$about)
  for (series in if (!keeps_times) unique(data$g)) {
    rows <- which(later & data$g == series)
    last <- data$t[rows[[1]] - 1]
    unit <- if (inherits(last, "POSIXct")) draw_one(1, 3600, 86400) else 1
    data$t[rows] <- last + unit * cumsum(sample(draw_one(1, 1:3, c(1, 40)), length(rows), TRUE))
  }
  data[position <= retained_count + draw_one(1, 5, 100), ]
}

# The rows of a table of forecasts whose targets are among the first `retained_count` of their
# series.
filter_earlier_forecasts <- function(table, data, retained_count) {
  ends <- vapply(split(as.double(data$t), data$g), `[[`, 0, retained_count)
  table[as.double(table$.target) <= ends[table[["g"]] %||% 1], ]
}

for_changes <- function(count, backtest, codes = "as.numeric(factor(f))") {
  for_seeds(count, function(seed) {
    case <- draw_case(extra = draw_one(NULL, NULL, "poly(w, 2)", codes))
    retained_count <- sample(30:40, 1)
    options <- list(start = draw_one(15, 25), h = draw_one(1, 3), min_obs = 14)
    options$direct <- draw_direct(case)
    tables <- lapply(list(case$data, change_later_rows(case, retained_count)), function(data) {
      filter_earlier_forecasts(augment(backtest(case, data, options)), data, retained_count)
    })
    expect_gt(nrow(tables[[1]]), 0)
    expect_same_table(tables[[2]], tables[[1]], "forecasts", case, seed)
  })
}

test_that("later rows change no earlier forecast of a backtest", {
  for_changes(20, function(case, data, options) exec(fit_case, roll_lm, case, data, !!!options))
})

test_that("later rows change no earlier forecast of a tuned backtest", {
  for_changes(8, function(case, data, options) {
    exec(fit_case, roll_tune, case, data, !!!options, ridge = c(0.1, 3))
  })
})

test_that("later rows change no earlier forecast from a streaming model", {
  # It rejects a level that has no code.
  for_changes(8, codes = NULL, function(case, data, options) {
    first <- stats::ave(seq_len(nrow(data)), data$g, FUN = seq_along) <= options$start
    rows <- droplevels(data[first, ])
    model <- fit_case(online_lm, case, rows, h = options$h, direct = options$direct)
    roll_lm(model, get_case_table(case, data[!first, ]), min_obs = options$min_obs)
  })
})

test_that("later rows change no earlier moment", {
  for_seeds(8, function(seed) {
    case <- draw_case()
    case$settings$window <- draw_one(Inf, 10, "3 months", "36 hours")
    means <- lapply(list(case$data, change_later_rows(case, 20)), function(data) {
      first <- stats::ave(seq_len(nrow(data)), data$g, FUN = seq_along) <= 20
      lapply(fit_case(roll_moments, case, data, start = 1, what = c("mean", "sd")), `[`, first, "y")
    })
    expect_same_table(means[[2]], means[[1]], "moments", case, seed)
  })
})
