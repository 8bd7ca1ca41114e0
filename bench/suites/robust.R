rows <- 20000
data <- as.data.frame(matrix(rnorm(rows * 4), rows, dimnames = list(NULL, c("y", "a", "b", "c"))))
time_sampled_origins <- round(seq(250, rows, length.out = 200))

for (vcov in c("NW", "HC3")) {
  refit <- function(origin) {
    fit <- lm(y ~ ., data[origin - 249:0, ])
    sqrt(diag(
      if (vcov == "NW") sandwich::NeweyWest(fit, 4, prewhite = FALSE) else sandwich::vcovHC(fit)
    ))
  }
  rollfit_value <- measure_seconds(table <- tidy(roll_lm(y ~ ., data, window = 250), vcov = vcov))
  peer_value <- measure_seconds(errors <- vapply(time_sampled_origins, refit, double(4)))
  stopifnot(all.equal(table$std.error[table$.origin %in% time_sampled_origins], c(errors)))
  record_comparison(
    paste(vcov, "errors at every origin, 20,000 rows, window 250, p = 4"),
    rollfit_value,
    paste("`lm()` and", if (vcov == "NW") "`NeweyWest()`" else "`vcovHC()`"),
    peer_value * (rows - 249) / length(time_sampled_origins),
    at_least = if (vcov == "NW") 200 else 1
  )
}
