set.seed(1)
rows <- 5000
x <- matrix(rnorm(rows * 5), rows, dimnames = list(NULL, paste0("x", 1:5)))
data <- data.frame(x, y = drop(x %*% rnorm(5)) + rnorm(rows))

windows <- seq(20, 510, by = 10)
record_comparison(
  "`roll_tune()`, 50 windows, 5,000 rows, 5 predictors",
  measure_seconds(roll_tune(y ~ ., data, start = 510, window = windows)),
  "one `roll_lm()`",
  measure_seconds(roll_lm(y ~ ., data, start = 510, window = 250)),
  at_most = 25
)
decays <- seq(0.95, 0.999, length.out = 50)
record_comparison(
  "`roll_tune()`, 50 decays, 5,000 rows, 5 predictors",
  measure_seconds(roll_tune(y ~ ., data, start = 510, decay = decays)),
  "one `roll_lm()`",
  measure_seconds(roll_lm(y ~ ., data, start = 510, decay = 0.99)),
  at_most = 25
)
record_comparison(
  "`tidy(roll_tune())`, every measure for 50 windows",
  measure_seconds(tidy(roll_tune(y ~ ., data, start = 510, window = windows))),
  "one `accuracy(roll_lm())`",
  measure_seconds(accuracy(roll_lm(y ~ ., data, start = 510, window = 250)))
)

responses <- as.data.frame(matrix(rnorm(rows * 500), rows))
wide <- cbind(data, responses)
formulas <- lapply(names(responses), reformulate, termlabels = colnames(x))
together <- reformulate(colnames(x), str2lang(paste0("cbind(", toString(names(responses)), ")")))
for (kind in c("expanding", "sliding")) {
  window <- if (kind == "sliding") 250 else Inf
  record_comparison(
    paste("500 responses on 5 predictors, 5,000 rows,", kind),
    measure_seconds(fitted(roll_lm(together, wide, start = 500, window = window))),
    "500 fits",
    measure_seconds(
      for (formula in formulas) {
        fitted(roll_lm(formula, wide, start = 500, window = window))
      }
    ),
    at_least = 5
  )
}
