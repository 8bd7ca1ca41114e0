#' @rdname online_lm
#' @export
as_online <- function(fit) {
  fit <- restore_model(fit, "fit")
  check_class(fit, "roll_lm")
  build_online_model(
    record_first_origins(fit_all_bases(fit$plan)),
    backtest = list(start = fit$plan$start)
  )
}
