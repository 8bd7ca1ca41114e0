window <- 500

rows <- 100000
data <- data.frame(y = c(stats::arima.sim(list(ar = c(0.5, -0.3, 0.1)), rows)))
time_sampled_origins <- round(seq(window + 12, rows, length.out = 100))
rollfit_value <- measure_seconds(fitted(roll_lm(
  y ~ optional(lag(y, 1:12)),
  data,
  window = window,
  select = "AIC"
)))
peer_value <- measure_seconds(
  for (origin in time_sampled_origins) {
    stats::ar.ols(
      data$y[origin - (window + 11):0],
      order.max = 12,
      demean = FALSE,
      intercept = TRUE
    )
  }
)
work <- "Order up to 12 by AIC, 100,000 rows, window 500"
record_comparison(
  work,
  rollfit_value,
  "`ar.ols()`",
  peer_value * (rows - window) / length(time_sampled_origins),
  at_least = 1000
)
fixed <- measure_seconds(fitted(roll_lm(y ~ lag(y, 1:12), data, window = window)))
record_comparison(work, rollfit_value, "all 12 lags", fixed, at_most = 3)

rows <- 20000
x <- matrix(rnorm(rows * 10), rows, dimnames = list(NULL, paste0("x", 1:10)))
data <- data.frame(y = drop(x %*% 0.5^(0:9)) + rnorm(rows), x)
time_sampled_origins <- round(seq(window, rows, length.out = 200))
formula <- stats::reformulate(sprintf("optional(%s)", colnames(x)), "y")
find_best_subset <- function(origin) {
  own <- origin - (window - 1):0
  best <- summary(leaps::regsubsets(x[own, ], data$y[own], nvmax = 10))
  best$which[which.min(best$bic), ]
}
rollfit_value <- measure_seconds(
  beta <- coef(roll_lm(formula, data, window = window, select = "BIC"))
)
peer_value <- measure_seconds(kept <- vapply(time_sampled_origins, find_best_subset, logical(11)))
stopifnot((beta[time_sampled_origins, ] != 0) == t(kept))
record_comparison(
  "Best subset of 10 terms by BIC, 20,000 rows, window 500",
  rollfit_value,
  "`leaps::regsubsets()`",
  peer_value * (rows - window + 1) / length(time_sampled_origins),
  at_least = 20
)
