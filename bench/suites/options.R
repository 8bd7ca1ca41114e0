n <- 1e6
small <- simulate_regression_data(1000, 2)
record_comparison(
  "1,000 rows, p = 2",
  measure_seconds(roll_lm(y ~ x1, small, start = 500)),
  "one `lm()`",
  measure_seconds(lm(y ~ x1, small)),
  at_most = 1
)

data <- simulate_regression_data(n, 10)
record_comparison(
  "`coef()` at every origin",
  measure_seconds(coef(roll_lm(y ~ ., data, window = 250))),
  "polars-ds",
  time_python_peers("regressions", data, 250),
  at_least = 5
)
record_comparison(
  "`tidy()`, 100,000 rows",
  local({
    rows <- data[seq_len(1e5), ]
    measure_seconds(tidy(roll_lm(y ~ ., rows, window = 250)))
  }),
  "statsmodels",
  time_python_peers("inference", data[seq_len(1e5), ], 250),
  at_least = 10
)

for (p in c(2, 10)) {
  data <- simulate_regression_data(n, p)
  plain <- time_rollfit(data, 250)
  # `column` is added to the data as `extra`, which `.` leaves out once it is a key or the index.
  option <- function(work, at_most, column = NULL, ..., rows = data) {
    rows$extra <- column
    time <- measure_seconds(fitted(roll_lm(y ~ ., rows, ...)))
    record_comparison(paste0(work, ", p = ", p), time, "plain", plain, at_most = at_most)
  }
  with_missing <- transform(data, x1 = replace(x1, runif(n) < 0.05, NA))
  option("5% of rows missing", 1.5, window = 250, rows = with_missing)
  option("window of 20,000", 1.5, window = 20000)
  weights <- runif(n)
  option("weights", 2, window = 250, weights = weights)
  hours <- cumsum(3600 * sample(3, n, replace = TRUE, prob = c(8, 1, 1)))
  option("14 days, uneven hours", 2, .POSIXct(hours, "UTC"), window = "14 days", index = extra)
  hours <- 3600 * seq_len(n)
  option("1 month, hourly", 2, .POSIXct(hours, "UTC"), window = "1 month", index = extra)
  minutes <- .POSIXct(60 * seq_len(n), "Europe/Paris")
  option("1 day, by the minute in Paris", 2, minutes, window = "1 day", index = extra)
  option("tied times", 2, sort(sample(n / 5, n, replace = TRUE)), window = 50, index = extra)
  aliased <- replace(data, p, if (p == 2) 1 else list(data$x1 + data$x2))
  option("a column aliased throughout", 2, window = 250, rows = aliased)
  short <- rep(seq_len(n / 100), each = 100)
  option("10,000 short series", 3, short, start = 20, window = 250, by = extra)
  unequal <- findInterval(seq_len(n), cumsum(ceiling(30 / runif(n / 30))))
  option("very unequal series", 3, unequal, start = 20, window = 250, by = extra)
  long <- time_rollfit(simulate_regression_data(10 * n, p), 250)
  record_comparison(paste("ten million rows, p =", p), long, "plain", plain, at_most = 13)
}
