# Returns each row's prediction from `lm()` refitted without its block and gap.
predict_by_refitting <- function(formula, data, block = 1, gap = 0, weights = rep(1, nrow(data))) {
  rows <- seq_len(nrow(data))
  predictions <- lapply(split(rows, (rows - 1) %/% block), function(block_rows) {
    is_training <- rows < min(block_rows) - gap | rows > min(block_rows) + block - 1 + gap
    fit <- do.call(lm, list(formula, data[is_training, ], weights = weights[is_training]))
    suppressWarnings(predict(fit, data[block_rows, ]))
  })
  unlist(predictions, use.names = FALSE)
}

simulate_loo_data <- function(rows, missing = 0) {
  data <- data.frame(x = rnorm(rows), z = rnorm(rows), g = gl(3, 1, rows), w = rexp(rows))
  data$y <- 5 + data$x - data$z + rnorm(rows)
  data$x[sample(rows, missing)] <- NA
  data$y[sample(rows, missing)] <- NA
  data
}
