#' The model at each origin
#'
#' `coef()`, `sigma()` and `nobs()` return a value for each row of the data, from the model trained
#' through that row. Rows that are not origins get `NA`. `tidy()` and `glance()` return tables with
#' the origins only. If the response is transformed, all results are on the transformed scale.
#' [rollfit-standard-errors] defines them under forgetting and ridge.
#'
#' @param object,x A fit from [roll_lm()].
#' @param h For a direct fit, the horizon whose regression to report. The default is the first.
#'   `tidy()` and `glance()` report every horizon, in a column `.h`.
#' @param conf.int,conf.level Whether to add confidence limits, and their level, between 0 and 1.
#' @param ... Must be empty.
#' @inheritParams rollfit-standard-errors
#' @returns
#' * `coef()`: a matrix with a column for each term. With several responses, an array of rows by
#'   terms by responses. An aliased coefficient is `NA`.
#' * `sigma()`, `nobs()`: a vector, or a matrix with a column for each response.
#' * `tidy()`: a tibble with a row for each origin and term.
#' * `glance()`: a tibble with a row for each origin. `nobs` counts the usable rows, and `n_eff` is
#'   `sum(d)^2 / sum(d^2)` over their decay weights. [rollfit-choosing] defines the criteria.
#' @examples
#' fit <- roll_lm(dist ~ speed, cars, window = 30)
#' tail(coef(fit))
#' tidy(fit, conf.int = TRUE)
#' glance(fit)
#' @export
coef.roll_lm <- function(object, h = NULL, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  compute_by_data_row(object$plan, h, "coefficients", list(object$plan$design$terms))
}

#' @rdname coef.roll_lm
#' @export
sigma.roll_lm <- function(object, h = NULL, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  compute_by_data_row(object$plan, h, "sigma")
}

#' @rdname coef.roll_lm
#' @export
nobs.roll_lm <- function(object, h = NULL, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  counts <- compute_by_data_row(object$plan, h, "nobs")
  storage.mode(counts) <- "integer"
  counts
}

# Returns a per-origin `statistic` for each row of the data. `dimension_names` labels the dimensions
# between the rows and the responses.
compute_by_data_row <- function(plan, h, statistic, dimension_names = list()) {
  plan <- build_horizon_plan(plan, check_horizon(h, plan$settings))
  values <- run_plan(plan, statistic, by_point = TRUE)[[1]]
  responses <- plan$design$responses
  dimension_names <- c(dimension_names, if (length(responses) > 1) list(responses))
  if (length(dimension_names) > 0) {
    values <- set_dimensions(values, sum(plan$timeline$point_counts), dimension_names)
  }
  to_data_order(repeat_points_as_rows(values, plan$timeline), plan$timeline)
}

#' @rdname coef.roll_lm
#' @export
# nolint next: object_name_linter. broom's names.
tidy.roll_lm <- function(x, conf.int = FALSE, conf.level = 0.95, ..., vcov = NULL, lag = NULL) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  level <- if (check_flag(conf.int)) check_proportion(conf.level)
  bind_horizon_tables(x$plan, function(plan, h) build_coefficient_table(plan, level, vcov, lag, h))
}

#' @rdname coef.roll_lm
#' @export
glance.roll_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  bind_horizon_tables(x$plan, function(plan, h) {
    plan <- schedule_by_fit_group(plan)
    origin_count <- count_result_cells(plan)
    statistics <- list_glance_statistics(plan)
    values <- lapply(run_plan(plan, unname(statistics)), transpose_by_origin, origin_count)
    values$nobs <- as.integer(values$nobs)
    new_origin_table(plan, 1, set_names(values, names(statistics)))
  })
}

#' Summarise a backtest
#'
#' `print()` describes the model and its origins, and shows the forecast errors at the first few
#' horizons, over all series. It also counts the forecasts whose status is not `ok`, and names any
#' predictors that were not known at the origin. `summary()` adds the remaining horizons, and the
#' range of each coefficient over the origins.
#'
#' @param x,object A fit from [roll_lm()].
#' @param ... Ignored.
#' @returns `summary()` returns a list with the data frames `errors` and `coefficients`. `print()`
#'   returns its argument invisibly.
#' @examples
#' summary(roll_lm(dist ~ speed, cars, start = 30, h = 2))
#' @export
summary.roll_lm <- function(object, ...) {
  object <- restore_model(object, "object")
  forecasts <- build_forecast_rows(object)
  summary <- list(
    header = describe_fit(object$plan, forecasts$status),
    errors = summarise_errors(forecasts, object$plan$design),
    coefficients = summarise_coefficients(object$plan)
  )
  structure(summary, class = "summary.roll_lm")
}

#' @rdname summary.roll_lm
#' @export
print.roll_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  forecasts <- build_forecast_rows(x)
  writeLines(describe_fit(x$plan, forecasts$status))
  print_rows(summarise_errors(forecasts, x$plan$design), 6, "Errors")
  invisible(x)
}

#' @export
print.summary.roll_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  writeLines(x$header)
  print_rows(x$errors, 24, "Errors")
  print_rows(x$coefficients, 60, "Coefficients over the origins")
  invisible(x)
}

describe_fit <- function(plan, statuses) {
  schedule <- plan$schedule
  step <- plan$settings$step
  fields <- c(
    Formula = deparse_label(plan$formula),
    Training = format_settings(plan$settings),
    Series = format_series_count(sum(schedule$origins > 0), plan$timeline$keys),
    Fits = describe_fit_groups(plan),
    describe_timeline(plan$timeline),
    Origins = paste0(
      format_with_commas(sum(schedule$origins)),
      describe_origin_range(schedule, plan$timeline),
      if (!identical(step, 1L)) paste(", every", if (is_duration(step)) step$label else step)
    ),
    Forecasts = paste0(
      format_with_commas(length(statuses)),
      ", ",
      describe_horizons(plan$settings),
      if (any(statuses != get_status_code("ok"))) paste0(" (", format_statuses(statuses), ")")
    ),
    format_assumptions(list(collect_assumptions(plan)))
  )
  c("Rolling-origin linear model", format_fields(fields))
}

describe_origin_range <- function(schedule, timeline) {
  origins <- get_origin_labels(schedule, timeline)
  if (length(origins) > 0) {
    labels <- unique(format_times(c(min(origins), max(origins)), timeline))
    paste(if (length(labels) == 1) " at" else " from", paste(labels, collapse = " to "))
  }
}

describe_fit_groups <- function(plan) {
  split <- names(plan$blueprint$split)
  parts <- c(
    if (is_pooled(plan$timeline)) "pooled",
    if (length(split) > 0) {
      paste0(
        "split by ",
        toString(split, 80),
        " into ",
        format_with_commas(nrow(plan$fit_groups$keys))
      )
    }
  )
  if (length(parts) > 0) toString(parts)
}

# Accuracy by horizon and response, over all series.
summarise_errors <- function(forecasts, design) {
  groups <- group_rows(forecasts[c("h", "response")])
  keys <- list(h = groups$keys$h, response = get_response_labels(groups$keys$response, design))
  scores <- score_errors(forecasts$actual - forecasts$mean, groups)
  vctrs::data_frame(!!!keys, !!!scores)
}

# The range of each coefficient over the origins, at the first horizon.
summarise_coefficients <- function(plan) {
  plan <- build_horizon_plan(plan, check_horizon(NULL, plan$settings))
  labels <- get_coefficient_labels(plan$design)
  coefficients <- run_plan(schedule_by_fit_group(plan), "coefficients")$coefficients
  ranges <- vapply(
    seq_along(labels),
    function(j) {
      estimates <- slice_response(coefficients, j, length(labels))
      last <- estimates[max(length(estimates), 1)]
      c(stats::quantile(estimates, c(0, 0.5, 1), na.rm = TRUE, names = FALSE), last)
    },
    c(min = 0, median = 0, max = 0, last = 0)
  )
  table <- data.frame(term = labels, t(ranges))
  # The last origin is ambiguous if there are several series or groups.
  if (nrow(plan$fit_groups$keys %||% plan$timeline$keys) > 1) {
    table[names(table) != "last"]
  } else {
    table
  }
}
