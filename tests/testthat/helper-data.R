# A response `y` and predictors `x1`, `x2` and so on, with a fraction of each column missing.
simulate_regression <- function(rows, predictors = 2, missing = 0) {
  x <- matrix(stats::rnorm(rows * predictors), rows, predictors)
  colnames(x) <- sprintf("x%d", seq_len(predictors))
  data <- data.frame(y = 1 + rowSums(x) + stats::rnorm(rows), x)
  data[] <- lapply(data, function(column) replace(column, stats::runif(rows) < missing, NA))
  data
}

draw_one <- function(...) {
  list(...)[[sample.int(...length(), 1)]]
}

# Series `a`, `b` and so on of `rows` rows each, with a time `t`, a response `y` and predictors.
simulate_panel <- function(rows = 30, series = 2) {
  data <- simulate_regression(rows * series)
  data$y <- data$y + 20
  data$f <- factor(rep_len(c("u", "v", "w", "v"), nrow(data)))
  cbind(g = rep(letters[seq_len(series)], each = rows), t = seq_len(rows), data)
}

lag_vector <- function(x, k) {
  c(rep(NA, k), x)[seq_along(x)]
}

# A regression whose slope drifts, so that candidates alternate as the best.
simulate_drifting_series <- function(n = 150, seed = 1) {
  set.seed(seed)
  x <- rnorm(n)
  data.frame(
    day = as.Date("2020-01-01") + seq_len(n),
    x = x,
    z = rnorm(n),
    y = 30 + (1 + 2 * sin(seq_len(n) / 15)) * x + rnorm(n)
  )
}

simulate_drifting_panel <- function() {
  rbind(
    cbind(id = "a", simulate_drifting_series(90, 1)),
    cbind(id = "b", simulate_drifting_series(120, 2))
  )
}
