# Twelve direct horizons, against one of them, and against a fit of each one's own formula.
n <- 2e5
data <- simulate_regression_data(n, 8)

for (name in names(schedules)) {
  fit <- function(formula, ...) {
    settings <- schedules[[name]]
    roll_lm(formula, data, 300, window = settings$window, decay = settings$decay, ...)
  }
  record_comparison(
    paste("`y ~ lag(y, 1:15)`,", name),
    measure_seconds(fit(y ~ lag(y, 1:15), h = 12, direct = TRUE)),
    "one horizon",
    measure_seconds(fit(y ~ lag(y, 1:15))),
    at_most = 4
  )
  mixed <- function(h) eval(bquote(y ~ lag(y, .(h + 0:3)) + lag(x1, .(h)) + x2 * x3 + season(7)))
  record_comparison(
    paste("Lags and known terms,", name),
    measure_seconds(fit(mixed(1), h = 12, direct = TRUE)),
    "twelve fits",
    measure_seconds(lapply(1:12, function(h) fit(mixed(h)))),
    at_most = 1.2
  )
}
