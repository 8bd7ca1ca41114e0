# sandwich's standard errors for `lm()` on `rows`, which have weights `w` and times `t`.
compute_sandwich_errors <- function(formula, rows, vcov, lag = NULL, h = 1) {
  rows <- rows[stats::complete.cases(rows[c(all.vars(formula), "w")]) & rows$w > 0, ]
  environment(formula) <- environment()
  fit <- stats::lm(formula, rows, weights = rows$w)
  lag <- lag %||% max(2 * (h - 1), floor(4 * (length(unique(rows$t)) / 100)^(2 / 9)))
  # sandwich warns of a lag longer than the rows, and of a leverage of 1.
  variances <- suppressWarnings(diag(
    if (vcov != "NW") {
      sandwich::vcovHC(fit, vcov)
    } else if (anyDuplicated(rows$t)) {
      meat <- compute_bartlett_meat(rowsum(sandwich::estfun(fit), rows$t), lag)
      sandwich::sandwich(fit, meat. = meat / nrow(rows))
    } else {
      sandwich::NeweyWest(fit, lag, prewhite = FALSE)
    }
  ))
  if (vcov == "HC3" && max(stats::hatvalues(fit)) > 1 - 1e-10) {
    variances[] <- NA
  }
  unname(sqrt(variances[names(stats::coef(fit))]))
}

compute_bartlett_meat <- function(scores, lag) {
  distances <- abs(outer(seq_len(nrow(scores)), seq_len(nrow(scores)), "-"))
  crossprod(scores, pmax(1 - distances / (lag + 1), 0) %*% scores)
}
