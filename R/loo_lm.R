#' Leave-one-out and blocked cross-validation of a linear model
#'
#' Predicts each row from a model fitted to all the other rows. Use `block` to leave out several
#' consecutive rows at once, and `gap` to also exclude their neighbours from the fit. The results
#' equal those of refitting for each block, without the cost of those refits.
#'
#' Later rows help to predict earlier ones, so these predictions are not forecasts. For forecasts,
#' use [roll_lm()].
#'
#' Formulas work as in [rollfit-formulas], with three differences:
#' * Each term is evaluated once on the entire series, so a term may read later rows.
#' * Lags always read observed values.
#' * A transformed response is predicted on the transformed scale, as in [lm()].
#'
#' A row with a missing value or zero weight counts toward its block, but is not used for fitting.
#' It is still predicted if its predictors are present. Rows with the same index value are left out
#' together.
#'
#' @section Numerical accuracy:
#' The textbook shortcut, `residual / (1 - leverage)`, loses precision as the leverage approaches 1.
#' `loo_lm()` stays accurate there by never removing a row from a fit: it splits the data in half
#' recursively, and adds the rows of each half to the fit that predicts the other. A row with
#' leverage 1 has the status `not_estimable`, and gets the prediction that [predict.lm()] would give
#' with a warning.
#'
#' @param formula A model formula, or a fit from [lm()], whose data, weights and offset are then
#'   used. If the data are piped in, the formula may be the second argument.
#' @param block How many time points to leave out at once. The last block may be shorter.
#' @param gap How many more time points to exclude from the fit on each side of a block. Use it when
#'   the errors are autocorrelated.
#' @inheritParams roll_lm
#' @returns A `loo_lm` object, for [glance.loo_lm()] and the other methods.
#' @examples
#' loo <- loo_lm(mpg ~ wt + hp, mtcars)
#' loo
#' glance(loo)
#' head(residuals(loo_lm(lm(mpg ~ wt + hp, mtcars))))
#'
#' # Leave out a year at a time, and exclude three more months on each side.
#' accuracy(loo_lm(log(AirPassengers) ~ trend() + season(), block = 12, gap = 3))
#' @export
loo_lm <- function(
  formula,
  data,
  ...,
  block = 1,
  gap = 0,
  weights = NULL,
  ridge = 0,
  by = NULL,
  index = NULL,
  gaps = NULL,
  time_step = NULL
) {
  check_loo_supported(intersect(...names(), c("lasso", "select")))
  check_no_dots(...)
  args <- match_model_arguments(formula, data, match.call())
  # With fewer rows than columns, leverage is 1 and the status is "not_estimable", so `min_obs = 1`.
  settings <- new_settings(ridge = ridge, min_obs = 1)
  settings[c("block", "gap")] <- list(check_count(block), check_count(gap, min = 0))
  plan <- if (inherits(args$formula, "lm")) {
    check_lm_fit(
      args$formula,
      intersect(names(args$call), c("data", "weights", "by", "index", "gaps", "time_step"))
    )
    build_lm_plan(args$formula, settings)
  } else {
    formula <- check_formula(args$formula)
    marker_calls <- find_calls(list(formula), c("optional", "cumulative"))
    check_loo_supported(paste0(vapply(marker_calls, get_call_name, ""), "()", recycle0 = TRUE))
    input <- read_input(args$data %||% infer_data(formula), enquo(by), enquo(index))
    timeline <- build_timeline(set_grid_options(input, gaps, time_step))
    report_absent_times(timeline)
    blueprint <- drop_response_transforms(parse_formula(formula, enquo(weights), input))
    build_unscheduled_plan(
      blueprint,
      input,
      timeline,
      settings,
      timeline$point_counts,
      is_causal = FALSE
    )
  }
  plan <- schedule_leave_out(plan)
  loo <- list(call = args$call, plan = plan, results = run_plan(plan, "forecast"))
  structure(loo, class = "loo_lm")
}

check_loo_supported <- function(unsupported) {
  if (length(unsupported) > 0) {
    abort_rollfit(
      c("{.fn loo_lm} does not take {.code {unique(unsupported)}}.", i = "Use {.fn roll_lm}."),
      "argument"
    )
  }
}

check_lm_fit <- function(fit, data_arguments) {
  if (!class(fit)[[1]] %in% c("lm", "mlm", "aov", "maov", "tslm")) {
    abort_argument(fit, "formula", "a formula, or a least squares fit from `lm()`")
  }
  if (length(data_arguments) > 0) {
    abort_rollfit(
      c("A fit from {.fn lm} takes no {.arg {data_arguments}}.", i = "Give its formula instead."),
      "argument"
    )
  }
}

#' @export
restore_model.loo_lm <- function(x, arg, ...) {
  restore_model.roll_lm(x, arg, ...)
}
