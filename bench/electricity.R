# Day-ahead prices for each of the last `test` days. `hours` has day, price, x1 and x2, in order.
forecast_prices <- function(hours, test = 728) {
  days <- data.frame(day = as.Date(unique(hours$day)))
  for (name in c("price", "x1", "x2")) {
    days[[name]] <- t(matrix(hours[[name]], 24))
  }
  start <- nrow(days) - test
  # Prices are measured from their recent level, and spikes are damped.
  spread <- 1.5 * stats::mad(days$price[seq_len(start), ])
  model <- I(asinh((price - level) / spread)) ~ season("week") +
    level +
    level1 +
    level2 +
    asinh((lag(price, 1) - level) / spread) +
    asinh((lag(price, 2) - level) / spread) +
    asinh((lag(price, 3) - level) / spread) +
    asinh((lag(price, 7) - level) / spread) +
    lag(x1, c(0, 1, 7)) +
    lag(x2, c(0, 1, 7))
  member <- function(span, half_life) {
    recent <- function(x) c(stats::filter(rowMeans(x), c(0, rep(1, span) / span), sides = 1))
    days[c("level", "level1", "level2")] <- lapply(days[c("price", "x1", "x2")], recent)
    fit <- roll_lm(model, days, start, half_life = half_life, lasso = "AICc", index = "day")
    days$level + spread * sinh(fitted(fit))
  }
  c(t((member(28, 60) + member(91, 150) + member(28, 500))[-seq_len(start), ] / 3))
}
