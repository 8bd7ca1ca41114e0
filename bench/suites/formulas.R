# The terms and kinds of data that forecasters use, against as many plain columns.
n <- 1e6
data <- transform(simulate_regression_data(n, 3), y = y + 20, g = rep(seq_len(n / 100), each = 100))
data$f <- factor(sample(letters[1:5], n, replace = TRUE))
months <- rep(tsibble::yearmonth("2000 Jan") + 0:99, n / 100)
monthly <- tsibble::as_tsibble(cbind(data, month = months), key = g, index = month)
gappy <- monthly[-sample(n, n / 100), ]

calls <- rlang::exprs(
  roll_lm(y ~ x1 + x2 + f, data, 50),
  roll_lm(y ~ x1 * f, data, 50),
  roll_lm(log(y) ~ x1 + x2, data, 50),
  roll_lm(y ~ lag(y, 1:12), data, 50),
  roll_lm(y ~ trend() + season(12), data, 50),
  roll_lm(y ~ trend() + fourier(12, K = 3), data, 50),
  roll_lm(y ~ fourier(365.25, K = 3), data, 50),
  roll_lm(y ~ trend() + season(), monthly, 50),
  roll_lm(y ~ x1, gappy, 50),
  roll_lm(y ~ poly(x1, 3), data, 50),
  roll_lm(y ~ splines::ns(x1, 3), data, 50),
  roll_lm(y ~ scale(x1), data, 50, by = g),
  roll_lm(y ~ poly(x1, 3), data, 50, by = g),
  roll_lm(y ~ splines::ns(x1, 3), data, 50, by = g)
)
for (call in calls) {
  p <- length(eval(call)$plan$design$terms)
  record_comparison(
    paste0("`", deparse1(call), "`"),
    measure_seconds(fitted(eval(call))),
    paste(p, "plain columns"),
    time_rollfit(simulate_regression_data(n, p)),
    at_most = 3
  )
}
