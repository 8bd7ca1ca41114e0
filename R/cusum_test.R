#' Test whether the coefficients are stable
#'
#' `cusum_test()` tests for a structural break with the CUSUM test of Brown, Durbin and Evans. A
#' small p-value is evidence that the coefficients changed. The result equals that of
#' `strucchange::sctest(efp(type = "Rec-CUSUM"))`.
#'
#' With stable coefficients, the recursive residuals are independent with mean zero, and their
#' cumulative sum behaves like Brownian motion. After a break they tend to have the same sign, so
#' the sum crosses a boundary.
#'
#' The test is on the model's scale, and uses every row regardless of the fit's `start`, `step` and
#' `h`. It omits rows that are not used for training, and rows whose forecast is not estimable. It
#' has little power against a change in the slope of a predictor whose mean is zero.
#'
#' @param fit A fit from [roll_lm()] that uses least squares on an expanding window, with
#'   no finite window, forgetting, penalty, `optional()` terms, `pool` or `split`.
#' @returns An `htest`. For several series or responses, a tibble with a row for each: the keys,
#'   `.response`, the number of residuals `n`, `statistic` and `p.value`. The last two are `NA`
#'   for one residual or an exact fit. A series with no residuals has no row.
#' @seealso [autoplot.cusum_test()] shows when the boundary was crossed.
#' @examples
#' cusum_test(roll_lm(Nile ~ 1))
#' @export
cusum_test <- function(fit) {
  fit <- restore_model(fit, "fit")
  check_class(fit, "roll_lm")
  plan <- fit$plan
  check_cusum_plan(plan)
  process <- compute_cusum_process(plan)
  groups <- process$groups
  ratios <- abs(process$value) / (1 + 2 * process$share)
  max_indices <- order(groups$id, -ratios, method = "radix")[compute_offsets(process$n) + 1L]
  statistic <- ratios[max_indices]
  if (all(is.na(statistic))) {
    abort_rollfit(
      c(
        "The test needs at least 2 recursive residuals, which vary.",
        i = "The model fits exactly, or has nearly as many terms as there are usable rows."
      ),
      "data"
    )
  }
  design <- list(responses = plan$design$responses)
  plot_data <- list(process = process, timeline = plan$timeline, design = design)
  if (length(plan$timeline$row_counts) == 1 && length(plan$design$y) == 1) {
    test <- list(
      statistic = c(S = statistic),
      p.value = compute_cusum_p_value(statistic),
      method = "Recursive CUSUM test",
      data.name = deparse_label(plan$formula)
    )
    return(structure(test, cusum = plot_data, class = c("cusum_test", "htest")))
  }
  table <- new_keyed_table(
    plan$timeline$keys,
    groups$keys$series,
    list(
      .response = get_response_labels(groups$keys$response, plan$design),
      n = process$n,
      statistic = statistic,
      p.value = compute_cusum_p_value(statistic)
    )
  )
  new_test_table(table, "cusum_test", cusum = plot_data)
}

check_cusum_plan <- function(plan) {
  settings <- plan$settings
  if (selects_terms(plan)) {
    abort_rollfit("The test needs fixed terms, with no {.fn optional} or {.arg lasso}.", "argument")
  }
  if (has_window(settings) || has_decay(settings) || is_penalised(settings)) {
    abort_rollfit(
      c(
        "The test needs least squares on all earlier rows, not {format_settings(settings)}.",
        i = "Refit without {.arg window}, {.arg decay}, {.arg half_life} and {.arg ridge}."
      ),
      "argument"
    )
  }
  if (!is.null(plan$initial_states)) {
    abort_rollfit(
      c(
        "The test needs every row, and this backtest continues from an online model.",
        i = "Call {.fn roll_lm} with a formula and all the data."
      ),
      "argument"
    )
  }
}
