set.seed(1)
rows <- 1e6

for (p in c(2, 5, 10, 20)) {
  data <- as.data.frame(matrix(rnorm(rows * p), rows, dimnames = list(NULL, c("y", 2:p))))
  shortcut <- measure_seconds({
    fit <- lm(y ~ ., data)
    residuals(fit) / (1 - hatvalues(fit))
  })
  single <- measure_seconds(residuals(loo_lm(y ~ ., data)))
  record_comparison(
    paste("Leave-one-out errors, a million rows, p =", p),
    single,
    "`lm()` with `hatvalues()`",
    shortcut,
    at_least = 5
  )
  if (p == 5) {
    for (block in c(10, 1000, 100000)) {
      blocked <- measure_seconds(residuals(loo_lm(y ~ ., data, block = block, gap = 5)))
      blocks <- format(rows / block, big.mark = ",", scientific = FALSE)
      record_comparison(
        paste("The same in", blocks, "blocks with gaps"),
        blocked,
        "one `lm()`",
        measure_seconds(lm(y ~ ., data))
      )
    }
  }
}
