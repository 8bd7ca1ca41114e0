#' Coefficients and statistics of a streaming model
#'
#' These methods return what they would for [lm()] fitted to all rows that the model has received.
#' If the formula transforms the response, results are on the transformed scale. See
#' [rollfit-standard-errors] for their meaning with `decay`, `half_life` or `ridge`.
#'
#' @param object,x A model from [online_lm()].
#' @param parm The names or numbers of the terms to give confidence limits for. By default, all.
#' @param level,conf.level The confidence level, between 0 and 1.
#' @param h For a direct model, the horizon whose regression to report. By default, the first.
#' @param conf.int Whether to add confidence limits.
#' @param ... Must be empty, except in `print()`.
#' @inheritParams rollfit-standard-errors
#' @returns For one series and one response, the same as the method for `lm()`. With several:
#' * `coef()` gains a first dimension for series, and a last dimension for responses.
#' * `sigma()` and `nobs()` have a value for each series or response, or a matrix for both.
#' * `vcov()` and `confint()` are lists of matrices, one for each series and response.
#' * `tidy()` and `glance()` gain the key columns, `.response`, and `.h` for a direct model.
#'
#' With `pool` or `split`, results are for each group that percents a fit, not for each series.
#'
#' `summary()` returns a list with the `coefficients` table, `sigma`, `r.squared`, `adj.r.squared`,
#' `df.residual`, `nobs` and `n_eff`.
#' @examples
#' model <- update(online_lm(dist ~ speed, cars[1:20, ], decay = 0.98), cars[21:50, ])
#' summary(model)
#' confint(model)
#' glance(model)
#' @export
coef.online_lm <- function(object, ..., h = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  fits <- compute_final_statistics(object, "coefficients", h)
  values <- array(fits$coefficients, c(length(fits$terms), fits$response_count, fits$series_count))
  names <- list(join_labels(fits$keys), fits$terms, fits$responses)
  name_dimensions(aperm(values, c(3, 1, 2)), names)
}

#' @rdname coef.online_lm
#' @export
sigma.online_lm <- function(object, ..., h = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  format_by_fit(compute_final_statistics(object, "sigma", h), "sigma")
}

#' @rdname coef.online_lm
#' @export
nobs.online_lm <- function(object, ..., h = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  format_by_fit(compute_final_statistics(object, "nobs", h), "nobs")
}

#' @rdname coef.online_lm
#' @exportS3Method stats::df.residual
df.residual.online_lm <- function(object, ..., h = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  format_by_fit(compute_final_statistics(object, "df", h), "df")
}

#' @rdname coef.online_lm
#' @exportS3Method stats::vcov
vcov.online_lm <- function(object, ..., h = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  fits <- compute_final_statistics(object, c("coefficients", "sigma", "covariance"), h)
  terms <- fits$terms
  map_fit_matrices(fits, function(i) {
    vcov <- fits$sigma[[i]]^2 * fits$covariance[, i]
    vcov <- matrix(vcov, length(terms), length(terms), dimnames = list(terms, terms))
    is_aliased <- is.na(fits$coefficients[, i])
    vcov[is_aliased, ] <- vcov[, is_aliased] <- NA
    is_present <- is_term_present(fits, i)
    vcov[is_present, is_present, drop = FALSE]
  })
}

#' @rdname coef.online_lm
#' @exportS3Method stats::confint
confint.online_lm <- function(object, parm, level = 0.95, ..., h = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  level <- check_proportion(level)
  fits <- compute_final_statistics(object, t_test_inputs, h)
  rows <- if (missing(parm)) seq_along(fits$terms) else match_terms(parm, fits$terms)
  percents <- paste(
    format(50 + c(-50, 50) * level, trim = TRUE, scientific = FALSE, digits = 3),
    "%"
  )
  map_fit_matrices(fits, function(i) {
    tests <- test_coefficients(fits$coefficients[, i], fits$std_errors[, i], fits$df[[i]], level)
    limits <- cbind(tests$conf.low, tests$conf.high)
    dimnames(limits) <- list(fits$terms, percents)
    limits[rows[is_term_present(fits, i)[rows]], , drop = FALSE]
  })
}

match_terms <- function(parm, terms) {
  rows <- if (is.atomic(parm)) match(parm, if (is.character(parm)) terms else seq_along(terms))
  if (!(is.character(parm) || is.numeric(parm)) || anyNA(rows)) {
    abort_argument(parm, "parm", "names or numbers of the model's terms")
  }
  rows
}

t_test_inputs <- c("coefficients", "std_errors", "df")

#' @rdname coef.online_lm
#' @export
# nolint next: object_name_linter. broom's names.
tidy.online_lm <- function(x, conf.int = FALSE, conf.level = 0.95, ..., vcov = NULL, lag = NULL) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  level <- if (check_flag(conf.int)) check_proportion(conf.level)
  bind_horizon_tables(build_tail_plan(unclass(x)), function(plan, h) {
    fits <- compute_plan_final_statistics(plan, t_test_inputs, vcov, lag, h)
    build_coefficient_test_table(fits, level)
  })
}

build_coefficient_test_table <- function(fits, level = NULL) {
  columns <- c(
    list(term = rep.int(fits$terms, length(fits$df))),
    test_coefficients(c(fits$coefficients), c(fits$std_errors), c(fits$df), level)
  )
  table <- new_fit_table(fits, columns, rows_per_fit = length(fits$terms))
  vctrs::vec_slice(table, is_term_present(fits, seq_along(fits$df)))
}

#' @rdname coef.online_lm
#' @export
glance.online_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  bind_horizon_tables(build_tail_plan(unclass(x)), function(plan, h) {
    statistics <- list_glance_statistics(plan)
    fits <- compute_plan_final_statistics(plan, unname(statistics))
    new_fit_table(fits, lapply(statistics, function(statistic) c(fits[[statistic]])))
  })
}

#' @rdname coef.online_lm
#' @export
summary.online_lm <- function(object, ..., h = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  statistics <- list_glance_statistics(object)
  fits <- compute_final_statistics(object, union(t_test_inputs, statistics), h)
  coefficients <- build_coefficient_test_table(fits)
  if (length(fits$keys) == 0 && is.null(fits$responses)) {
    columns <- c("Estimate", "Std. Error", "t value", "Pr(>|t|)")
    coefficients <- matrix(
      unlist(coefficients[-1]),
      ncol = 4,
      dimnames = list(coefficients$term, columns)
    )
  }
  summary <- c(
    list(header = describe_model(object), coefficients = coefficients),
    lapply(statistics, format_by_fit, fits = fits)
  )
  structure(summary, class = "summary.online_lm")
}

#' @export
print.summary.online_lm <- function(x, ...) {
  writeLines(x$header)
  if (!is.matrix(x$coefficients)) {
    print_rows(as.data.frame(x$coefficients), 60)
    return(invisible(x))
  }
  cat("\n")
  stats::printCoefmat(x$coefficients, signif.stars = FALSE)
  numbers <- lapply(x[c("sigma", "df.residual", "r.squared", "adj.r.squared")], format, digits = 4)
  template <- "\nSigma %s on %s degrees of freedom. R-squared %s, adjusted %s."
  writeLines(exec(sprintf, template, !!!unname(numbers)))
  invisible(x)
}

#' @rdname coef.online_lm
#' @export
print.online_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  fits <- compute_final_statistics(x, "coefficients")
  writeLines(describe_model(x))
  shown <- utils::head(seq_along(fits$terms), 24)
  columns <- lapply(set_names(shown, fits$terms[shown]), function(j) fits$coefficients[j, ])
  labels <- new_fit_table(fits)
  print_rows(vctrs::new_data_frame(c(labels, columns), n = nrow(labels) * (length(shown) > 0)), 6)
  invisible(x)
}

describe_model <- function(model) {
  series <- model$series
  index <- model$tail$index
  grid_options <- model$time$grid_options
  plan <- build_tail_plan(unclass(model))
  point_count <- model$time$shared_index$point_counts %||% sum(series$point_counts)
  fields <- c(
    Formula = deparse_label(model$blueprint$formula),
    Training = format_settings(model$settings),
    Series = format_series_count(nrow(series), series$keys),
    Fits = if (has_fit_groups(model)) describe_fit_groups(plan),
    "Time points" = paste0(
      format_with_commas(point_count),
      if (!is.null(index)) {
        paste(", through", format(encode_dates(index[which.max(as.double(index))], grid_options)))
      }
    ),
    if (!is.null(index)) {
      absent_count <- sum(count_absent_times(unclass(model)))
      describe_time_grid(series$calendar, grid_options, absent_count, model$time$frequency)
    },
    format_assumptions(list(collect_assumptions(plan)))
  )
  c("Streaming linear model", format_fields(fields))
}

#' @exportS3Method stats::formula
formula.online_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  get_formula(x$blueprint)
}
