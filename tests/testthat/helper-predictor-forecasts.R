# Simulates a panel with the predictors `x`, `z` and `f`.
simulate_predictor_panel <- function(n = 46, keys = c("a", "b"), gaps = FALSE) {
  data <- expand.grid(t = seq_len(n), g = keys, stringsAsFactors = FALSE)
  row_count <- nrow(data)
  data$x <- runif(row_count, 1, 3)
  data$z <- rnorm(row_count)
  data$f <- sample(rep_len(c("wet", "dry"), row_count))
  data$y <- exp(0.3 * data$x + rnorm(row_count, sd = 0.2))
  if (gaps) data[-c(9, n - 5), ] else data
}

# Simulates forecasts of `x` and `f`: shuffled, incomplete, and partly issued between time points.
simulate_predictor_forecasts <- function(data, by_key = TRUE) {
  forecasts <- expand.grid(
    .origin = seq(27, max(data$t), by = 1.5),
    horizon = 1:6,
    g = if (by_key) unique(data$g) else "a",
    stringsAsFactors = FALSE
  )
  forecasts$t <- floor(forecasts$.origin) + forecasts$horizon
  forecasts$x <- replace(runif(nrow(forecasts), 1, 3), sample(nrow(forecasts), 5), NA)
  forecasts$f <- sample(c("wet", "dry"), nrow(forecasts), replace = TRUE)
  forecasts[
    sample(nrow(forecasts), 0.9 * nrow(forecasts)),
    c(if (by_key) "g", ".origin", "t", "x", "f")
  ]
}

# Returns one series as it was available at `origin`, with the latest `forecasts` of `x` and `f` at
# the next `h` time points.
get_data_at_origin <- function(data, forecasts, origin, h) {
  snapshot <- data[match(seq_len(min(origin + h, max(data$t))), data$t), ]
  snapshot$t <- seq_len(nrow(snapshot))
  forecasts <- forecasts[forecasts$.origin <= origin, ]
  forecasts <- forecasts[order(-forecasts$.origin), ]
  is_future <- snapshot$t > origin
  snapshot$y[is_future] <- NA
  for (name in c("x", "f")) {
    available <- forecasts[!is.na(forecasts[[name]]), ]
    snapshot[[name]][is_future] <- available[[name]][match(snapshot$t[is_future], available$t)]
  }
  snapshot
}
