# A forecast of one predictor for every origin and horizon, against its values from the data.
n <- 1e5
h <- 24
data <- transform(simulate_regression_data(n, 8), t = as.double(seq_len(n)))
origins <- rep(data$t, each = h)
predictor_forecasts <- data.frame(.origin = origins, t = origins + seq_len(h), x1 = rnorm(n * h))

for (formula in c(y ~ ., y ~ . + I(x1^2) + lag(y, 1:2))) {
  fit <- function(...) roll_lm(formula, data, 100, h = h, index = t, ...)
  label <- paste0("`", deparse1(formula), "`")
  record_comparison(
    paste("Fit of", label),
    measure_seconds(fit(new_data = predictor_forecasts)),
    "ex post",
    measure_seconds(fit()),
    at_most = 3
  )
  record_comparison(
    paste("Forecast table of", label),
    measure_seconds(augment(fit(new_data = predictor_forecasts))),
    "ex post",
    measure_seconds(augment(fit())),
    at_most = 3
  )
}
