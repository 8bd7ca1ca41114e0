#' @details
#' Begin with `vignette("rollfit")` or [roll_lm()]. [rollfit-options] lists the arguments and
#' results of each function.
#' @keywords internal
#' @import rlang
#' @importFrom stats coef fitted nobs residuals sigma update
#' @useDynLib rollfit, .registration = TRUE
"_PACKAGE"

#' @importFrom generics augment
#' @export
generics::augment

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics accuracy
#' @export
generics::accuracy

#' @importFrom generics forecast
#' @export
generics::forecast

.onLoad <- function(libname, pkgname) {
  the$core <- get_core_constants()
}
