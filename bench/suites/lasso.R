# The time of `fit(rows)` at some of the `origins`, scaled to all of them.
time_sampled_origins <- function(fit, origins, window, count) {
  some <- round(seq(min(origins), max(origins), length.out = count))
  measure_seconds(
    for (origin in some) {
      fit(origin - window + seq_len(window))
    }
  ) *
    length(origins) /
    count
}

rows <- 20000
x <- matrix(rnorm(rows * 20), rows)
y <- drop(x %*% c(1 / 1:10, double(10))) + rnorm(rows)
record_comparison(
  "one penalty, 20,000 rows, window 500, 20 predictors",
  measure_seconds(fitted(roll_lm(y ~ x, start = 500, window = 500, lasso = 0.05))),
  "`glmnet()`",
  time_sampled_origins(function(i) glmnet::glmnet(x[i, ], y[i], lambda = 0.05), 500:rows, 500, 200),
  at_least = 200
)
record_comparison(
  "the same, chosen on the path by BIC",
  measure_seconds(fitted(roll_lm(y ~ x, start = 500, window = 500, lasso = "BIC"))),
  "`glmnet()`",
  time_sampled_origins(function(i) glmnet::glmnet(x[i, ], y[i]), 500:rows, 500, 200),
  at_least = 50
)

# A row for each day and a column for each hour. Hours follow one another, and so do days.
days <- 1456 + 128
hourly <- function() {
  hours <- stats::filter(rnorm(24 * days), c(0.85, double(22), 0.5, -0.425), "recursive")
  matrix(hours, days, 24, byrow = TRUE)
}
load <- hourly()
wind <- hourly()
price <- hourly() + 0.5 * load - 0.3 * wind
back <- function(k, x) x[pmax(seq_len(days) - k, 1), ]
columns <- do.call(
  cbind,
  c(
    lapply(c(1, 2, 3, 7), back, price),
    lapply(c(0, 1, 7), back, load),
    lapply(c(0, 1, 7), back, wind),
    list(diag(7)[seq_len(days) %% 7 + 1, ])
  )
)
paths <- function(i) {
  for (hour in 1:24) {
    glmnet::glmnet(columns[i, ], price[i, hour])
  }
}
record_comparison(
  "24 responses, 247 columns, window 1,449, 129 origins, chosen by AICc",
  measure_seconds(fitted(roll_lm(price ~ columns, start = 1456, window = 1449, lasso = "AICc"))),
  "`glmnet()`",
  time_sampled_origins(paths, 1456:days, 1449, 2),
  at_least = 40
)
