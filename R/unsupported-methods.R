# Methods that signal an error, because the defaults of their generics would silently return NULL.

#' @export
fitted.online_lm <- function(object, ...) {
  abort_unsupported_method(
    "A streaming model does not store its rows.",
    "Use `predict()` or `roll_lm()`."
  )
}

#' @export
residuals.online_lm <- fitted.online_lm

#' @export
coef.loo_lm <- function(object, ...) {
  abort_unsupported_method("A `loo_lm()` stores only predictions.", "Use `lm()` for coefficients.")
}

#' @export
coef.roll_tune <- function(object, ...) {
  abort_unsupported_method(
    "A `roll_tune()` has a model for each candidate.",
    "Fit the best candidate in `tidy()` with `roll_lm()`."
  )
}

#' @export
coef.rollfit_backtest <- function(object, ...) {
  abort_unsupported_method(
    "This backtest has no single model.",
    "Only a `roll_lm()` has coefficients."
  )
}

abort_unsupported_method <- function(cause, advice) {
  abort_rollfit(c(cause, i = advice), "argument")
}
