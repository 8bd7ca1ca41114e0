# Rows in time order, with keys that begin at different times and a few missing values.
simulate_stream_data <- function(n = 90, keys = 1) {
  data <- data.frame(
    t = as.Date("2020-01-01") + cumsum(sample(1:3, n, replace = TRUE)),
    g = letters[pmin(sample(keys, n, replace = TRUE), 1 + seq_len(n) %/% 15)],
    f = factor(rep_len(c("u", "v", "w", "v"), n)),
    x = rnorm(n),
    z = runif(n),
    w = rexp(n)
  )
  data$y <- 10 + data$x + seq_len(n) / 20 + rnorm(n)
  data$v <- data$z + rnorm(n)
  data$x[sample(n, 2)] <- NA
  data$y[sample(n, 2)] <- NA
  data
}

# Splits `data` after each row number in `ends`.
split_after_rows <- function(data, ends) {
  ends <- unique(c(sort(ends), nrow(data)))
  Map(function(from, to) data[from:to, , drop = FALSE], c(1, utils::head(ends, -1) + 1), ends)
}

# Formulas and settings that together use every kind of state that `update()` must continue.
list_stream_cases <- function() {
  alist(
    list(y ~ x),
    list(y ~ 0 + x + f, weights = w, decay = 0.95),
    list(log(y) ~ x + lag(x, 1:2) + lag(log(y)), half_life = 20),
    list(y ~ x * trend() + season(3), ridge = 0.5),
    list(y ~ trend() + fourier(7.5, K = 2), decay = 0.97, by = g),
    list(y ~ lag(y) + trend() + offset(z), window = 12, by = g, index = t),
    list(y ~ x + season(4), window = 25, decay = 0.9, weights = w),
    list(y ~ lag(known(x), 2), window = "1 month", index = t),
    list(y ~ x + trend(knots = as.Date("2020-02-10")), half_life = "30 days", index = t, by = g),
    list(cbind(y, v) ~ z + trend(), decay = 0.98, by = g),
    list(cbind(y, v) ~ lag(y) + lag(v), index = t),
    list(y ~ 0 + offset(lag(y)))
  )
}

# Calls `f` with a case's arguments, the data, and any others.
call_with_case <- function(f, case, data, ...) {
  eval(as.call(c(f, case[[2]], list(data), as.list(case)[-(1:2)], list(...))))
}

get_estimates <- function(model) {
  list(tidy = tidy(model), glance = glance(model))
}

# Returns the `tidy()` and `glance()` rows of the last origin of each series of a backtest.
get_last_estimates <- function(fit) {
  lapply(list(tidy = tidy(fit), glance = glance(fit)), function(table) {
    keys <- table[seq_len(match(".origin", names(table)) - 1)]
    last <- stats::ave(as.double(table$.origin), vctrs::vec_group_id(keys), FUN = max)
    table[as.double(table$.origin) == last, names(table) != ".origin"]
  })
}

# Continues the backtest `fit` through each of `chunks`, and returns the combined forecast table.
backtest_in_chunks <- function(fit, chunks) {
  tables <- list(augment(fit, level = 90))
  for (chunk in chunks) {
    fit <- suppressMessages(roll_lm(as_online(fit), chunk))
    tables <- c(tables, list(augment(fit, level = 90)))
  }
  sort_forecast_table(vctrs::vec_rbind(!!!tables))
}

sort_forecast_table <- function(table) {
  table[vctrs::vec_order(table[names(table) %in% c("g", ".origin", ".h", ".response")]), ]
}

simulate_daily_panel <- function(days = as.Date("2020-01-01") + 1:20) {
  withr::local_seed(1)
  panel <- expand.grid(key = c("b", "a", "c"), day = days, stringsAsFactors = FALSE)
  n <- nrow(panel)
  f <- factor(rep_len(c("p", "q"), n))
  data.frame(panel, y = rexp(n) + 1, x = rnorm(n), w = runif(n), f = f)
}
