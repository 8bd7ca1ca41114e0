#' Results of leave-one-out cross-validation
#'
#' Get the cross-validated predictions of [loo_lm()], their errors and their scores.
#'
#' In `glance()`, `PRESS` is the unweighted sum of the squared prediction errors, and `CV` is their
#' mean. Both use only the rows that are usable (complete, with positive weight) and estimable. The
#' other columns describe the fit to the entire series, as in `forecast::CV()`. With `n` usable rows
#' and `k + 1` model degrees of freedom:
#'
#' ```
#' AIC  = n log(RSS / n) + 2 (k + 2)
#' AICc = AIC + 2 (k + 2) (k + 3) / (n - k - 3)
#' BIC  = AIC + (k + 2) (log(n) - 2)
#' ```
#'
#' `k + 1` is the rank or, with `ridge`, `2 tr(H) - tr(H^2)` for the hat matrix `H`.
#'
#' @param x,object The result of [loo_lm()].
#' @param level The coverage of the t intervals, as one or more percentages. In `augment()`, `NULL`
#'   omits the intervals.
#' @param row.names,optional Ignored.
#' @param ... Must be empty.
#' @returns
#' * `fitted()`, `residuals()`: each row's prediction and its error, in the order of the data. With
#'   several responses, a matrix.
#' * `augment()`, `as.data.frame()`: a table in the order of the data. It has the columns of
#'   [augment.roll_lm()], with `.block` in place of `.origin` and `.h`.
#' * `accuracy()`: the measures of [accuracy.roll_lm()] for each series, over every prediction.
#' * `glance()`: for each series, `PRESS`, `CV`, `AIC`, `AICc`, `BIC`, `AdjR2`, the usable rows
#'   `nobs`, and the number of them that were `scored`.
#' @examples
#' loo <- loo_lm(mpg ~ wt, mtcars, by = am)
#' glance(loo)
#' augment(loo, level = 95)
#' @export
glance.loo_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  plan <- x$plan
  series_count <- length(plan$timeline$row_counts)
  response_count <- length(plan$design$y)
  columns <- c(compute_prediction_scores(x), compute_information_criteria(plan))
  columns <- columns[c("PRESS", "CV", "AIC", "AICc", "BIC", "AdjR2", "nobs", "scored")]
  columns <- lapply(columns, function(values) transpose_by_origin(as.double(values), series_count))
  columns[c("nobs", "scored")] <- lapply(columns[c("nobs", "scored")], as.integer)
  labels <- get_response_labels(rep.int(seq_len(response_count), series_count), plan$design)
  new_keyed_table(
    plan$timeline$keys,
    rep(seq_len(series_count), each = response_count),
    c(list(.response = labels), columns)
  )
}

# Returns `PRESS`, `CV` and `scored` for each series and response, with series varying fastest.
compute_prediction_scores <- function(loo) {
  design <- loo$plan$design
  row_counts <- rep.int(loo$plan$timeline$row_counts, length(design$y))
  values <- get_fit_statistics(loo, c("forecast", "status"))
  error <- unlist(design$actual, use.names = FALSE) - values$forecast
  is_estimable <- values$status != get_status_code("not_estimable")
  error[!(is_estimable & design$weights > 0 & !is.na(design$weights))] <- NA
  groups <- list(id = rep.int(seq_along(row_counts), row_counts), count = length(row_counts))
  errors <- summarise_groups(error, groups)
  list(PRESS = errors$square * errors$n, CV = errors$square, scored = errors$n)
}

compute_information_criteria <- function(plan) {
  plan <- set_single_origin(plan)
  full_fit <- run_plan(plan, c("sigma", "df", "nobs", "adj_r_squared"))
  n <- full_fit$nobs
  k <- n - full_fit$df - 1
  aic <- n * log(full_fit$sigma^2 * full_fit$df / n) + 2 * (k + 2)
  list(
    AIC = aic,
    AICc = aic + 2 * (k + 2) * (k + 3) / (n - k - 3),
    BIC = aic + (k + 2) * (log(n) - 2),
    AdjR2 = full_fit$adj_r_squared,
    nobs = n
  )
}

#' @rdname glance.loo_lm
#' @export
fitted.loo_lm <- function(object, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  # A copy, since data.table changes columns in place.
  map_responses(object$plan, object$results, function(values, response) duplicate(values$forecast))
}

#' @rdname glance.loo_lm
#' @export
residuals.loo_lm <- function(object, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  actual <- object$plan$design$actual
  map_responses(object$plan, object$results, function(values, response) {
    actual[[response]] - values$forecast
  })
}

#' @rdname glance.loo_lm
#' @export
augment.loo_lm <- function(x, level = NULL, ...) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  fit <- as_block_backtest(x)
  timeline <- x$plan$timeline
  rows <- build_forecast_rows(fit, if (!is.null(level)) check_levels(level))
  if (!is.null(timeline$order)) {
    rows <- slice_columns(rows, order(timeline$order[rows$row], method = "radix"))
  }
  indices <- list(
    .target = get_row_labels(rows$row, rows$series, timeline),
    .block = rows$origin - compute_offsets(x$plan$schedule$origins)[rows$series]
  )
  new_keyed_table(
    timeline$keys,
    rows$series,
    c(indices, build_forecast_columns(rows, get_actuals(fit)))
  )
}

#' @rdname glance.loo_lm
#' @export
# nolint next: object_name_linter. The generic's name.
as.data.frame.loo_lm <- function(x, row.names = NULL, optional = FALSE, ..., level = NULL) {
  as.data.frame(augment(x, level = level))
}

#' @rdname glance.loo_lm
#' @export
accuracy.loo_lm <- function(object, level = 95, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  build_accuracy_table(as_block_backtest(object), FALSE, check_levels(level))
}

#' @rdname glance.loo_lm
#' @export
print.loo_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  settings <- x$plan$settings
  x$results <- get_fit_statistics(x, c("forecast", "status"))
  statuses <- map_responses(x$plan, x$results, function(values, response) values$status)
  writeLines(c(
    "Leave-out linear model",
    format_fields(c(
      Formula = deparse_label(stats::formula(x)),
      describe_timeline(x$plan$timeline),
      "Left out" = describe_blocks(settings),
      Ridge = if (settings$ridge > 0) format(settings$ridge),
      Predictions = format_statuses(statuses)
    ))
  ))
  print_rows(as.data.frame(glance(x)), 6)
  invisible(x)
}

#' @exportS3Method stats::formula
formula.loo_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  x$plan$formula
}
