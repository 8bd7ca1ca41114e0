#' Recursive least squares as a fable model
#'
#' `RLS()` is [online_lm()] for `fabletools::model()`. By default it equals `fable::TSLM()`. It can
#' also down-weight or drop old rows, forecast recursively from lags of the response, and add rows
#' with `stream()` without refitting the old ones.
#'
#' # Methods
#' * `forecast()` gives normal distributions, or t distributions with `approx_normal = FALSE`. Lags
#'   of the response use the model's forecasts, never values in `new_data`.
#' * `stream()` adds rows. Lags and trend continue, and the result equals a fit to all the rows.
#' * `fitted()` and `residuals()` use the final coefficients, as in `TSLM()`. With a `window` or
#'   forgetting (`decay` or `half_life`), those coefficients do not describe the earlier rows. The
#'   fitted values are then the one-step forecasts of [roll_lm()], and `NA` where their status is
#'   not `ok`.
#' * `tidy()`, `glance()` and `report()` describe the model at its last row. `glance()` has the same
#'   columns as for `TSLM()`. With a `window`, forgetting, a penalty or term selection, the columns
#'   that assume ordinary least squares on every row are `NA`.
#' * `refit()` applies the coefficients and their variances to other data. With `reestimate = TRUE`
#'   it estimates them again from those data. In both cases the trend is still counted from the
#'   start of the original data, and a later `stream()` fits the other data plus the new rows.
#' * `interpolate()` replaces missing responses with fitted values at the final coefficients.
#' * `generate()` simulates paths at the estimated coefficients. Lags read the simulated path.
#'   If every row is within the `window` and within one half-life, a bootstrap resamples the
#'   residuals at those coefficients. Otherwise it resamples one-step errors. The earliest of those
#'   come from fits to few rows, so they are shrunk to the standard deviation of the later ones.
#'
#' With `split`, `tidy()` and `glance()` describe each group's model, and horizons above 1 need
#' `direct = TRUE`. `generate()`, `interpolate()` and `refit()` without `reestimate` are errors.
#'
#' # Differences from `TSLM()`
#' * With lags of the response, forecast variances include the uncertainty of the recursion.
#' * `refit()` without `reestimate` keeps the first fit's variances, whereas `TSLM()` mixes in those
#'   of the new data.
#' * `generate()` does not sample coefficients, and the `forecast()` method has no `bootstrap`.
#' * `season()` follows local time. On weekly data it has a level for each ISO week.
#' * `trend()` takes no `origin`, and a term that reads future rows is an error.
#'
#' @param formula A model formula with one response, which may have any transformation that fable
#'   can invert. Its right-hand side is as in [rollfit-formulas].
#' @inheritParams online_lm
#' @returns A model definition.
#' @examplesIf rlang::is_installed(c("fabletools", "tsibble"))
#' library(fabletools)
#' deaths <- tsibble::as_tsibble(USAccDeaths)
#' fit <- model(deaths[1:60, ], RLS(log(value) ~ lag(log(value)) + season(), half_life = 24))
#' fit <- stream(fit, deaths[61:72, ])
#' report(fit)
#' forecast(fit, h = 3)
#' @export
# nolint next: object_name_linter. fable's models are in capitals.
RLS <- function(
  formula,
  window = Inf,
  decay = 1,
  half_life = NULL,
  ridge = 0,
  h = 1,
  direct = FALSE,
  split = NULL,
  lasso = 0,
  select = "AICc",
  embargo = 0
) {
  check_installed("fabletools", "to define a fable model.")
  formula_expr <- quo_get_expr(enquo(formula))
  # fable would look up a function `cumulative()` in order to invert it.
  if (is_formula(formula_expr) && get_call_name(f_lhs(formula_expr)) == "cumulative") {
    abort_rollfit(
      c("{.fn RLS} does not take {.fn cumulative}.", i = "Use {.fn online_lm}."),
      "formula"
    )
  }
  options <- list(
    window = window,
    decay = decay,
    half_life = half_life,
    ridge = ridge,
    h = h,
    direct = direct,
    lasso = lasso,
    select = select,
    embargo = embargo
  )
  do.call(new_settings, options)
  options$split <- if (!quo_is_null(enquo(split))) enquo(split)
  # rollfit evaluates the right-hand side, so the `xreg` special returns only the data.
  specials <- fabletools::new_specials(xreg = function(...) self$data, .required_specials = "xreg")
  train <- function(.data, specials, options) train_rls(self, .data, specials, options)
  # fabletools evaluates `train`, the specials and the response's transformation in `method_env`.
  method_env <- new_environment(list(train_rls = train_rls), asNamespace("fabletools"))
  fabletools::new_model_definition(
    fabletools::new_model_class("RLS", train = train, specials = specials, .env = method_env),
    !!enquo(formula),
    options = options
  )
}

# fabletools binds `self` to the model definition in `train` and the specials.
utils::globalVariables("self")

# `response` is the tsibble of the index and the transformed response.
train_rls <- function(definition, response, specials, options) {
  name <- tsibble::measured_vars(response)
  if (length(name) != 1 || get_call_name(fabletools::model_lhs(definition)) == "cbind") {
    abort_rollfit(
      c("{.fn RLS} takes one response.", i = "For several, use {.fn online_lm} with {.fn cbind}."),
      "formula"
    )
  }
  formula <- build_rls_formula(definition, name, names(specials$xreg[[1]]))
  if (!is.null(options$split)) {
    options$split <- read_split(options$split, read_input(specials$xreg[[1]]))
  }
  fit_rls(formula, select_rls_rows(formula, response, specials, options), options)
}

# fable can invert transformations that rollfit cannot, so the response is fable's transformed
# column `name`. The original left-hand side is kept if the right-hand side reads its variables.
build_rls_formula <- function(definition, name, columns) {
  lhs <- drop_resp_calls(fabletools::model_lhs(definition))
  rhs <- fabletools::model_rhs(definition) %||% 1
  reads_response <- any(all.vars(rhs) %in% c(".", intersect(all.vars(lhs), columns)))
  env <- environment(definition$formula) %||% globalenv()
  new_formula(if (reads_response) lhs else sym(name), rhs, env)
}

# fable's `resp()` only marks a part of the response.
drop_resp_calls <- function(expr) {
  if (!is.call(expr)) {
    return(expr)
  }
  if (get_call_name(expr) == "resp") expr[[2]] else map_call_arguments(expr, drop_resp_calls)
}

# Returns a tsibble of the variables that `formula` and `options$split` may read.
select_rls_rows <- function(formula, response, specials, options) {
  rows <- specials$xreg[[1]]
  if (is.symbol(formula[[2]])) {
    rows[[as.character(formula[[2]])]] <- response[[tsibble::measured_vars(response)]]
  }
  names <- c(all.vars(formula), all.vars(as.expression(options$split)))
  if ("." %in% names) rows else rows[names(rows) %in% c(tsibble::index_var(rows), names)]
}

#' @exportS3Method fabletools::stream
stream.RLS <- function(object, new_data, specials, ...) {
  object <- restore_model(object, "object")
  formula <- stats::formula(object$model)
  new_rows <- select_rls_rows(formula, new_data, specials, object$options)
  if (is_refitted(object)) {
    object <- reestimate_rls(object, object$rows)
  }
  model <- update(object$model, new_rows)
  new_rls(model, append_training_rows(object$rows, new_rows, model), object$options)
}

#' @exportS3Method generics::refit
refit.RLS <- function(object, new_data, specials, reestimate = FALSE, ...) {
  object <- restore_model(object, "object")
  rows <- select_rls_rows(stats::formula(object$model), new_data, specials, object$options)
  if (check_flag(reestimate)) reestimate_rls(object, rows) else apply_rls_to_rows(object, rows)
}

#' @exportS3Method generics::interpolate
interpolate.RLS <- function(object, new_data, specials, ...) {
  object <- restore_model(object, "object")
  name <- tsibble::measured_vars(new_data)
  rows <- select_rls_rows(stats::formula(object$model), new_data, specials, object$options)
  values <- compute_rls_fitted(apply_rls_to_rows(object, rows), is_sequential = FALSE)$fitted
  is_missing <- is.na(new_data[[name]])
  new_data[[name]][is_missing] <- values[is_missing]
  new_data
}

#' @export
fitted.RLS <- function(object, ...) {
  object <- restore_model(object, "object")
  values <- compute_rls_fitted(object)
  replace(values$fitted, is.na(values$actual), NA)
}

#' @export
residuals.RLS <- function(object, ...) {
  object <- restore_model(object, "object")
  values <- compute_rls_fitted(object)
  values$actual - values$fitted
}

#' @exportS3Method fabletools::hfitted
hfitted.RLS <- function(object, h, ...) {
  object <- restore_model(object, "object")
  compute_rls_fitted(object, check_count(h, max = max_horizons))$fitted
}

#' @export
tidy.RLS <- function(x, ...) {
  x <- restore_model(x, "x")
  tidy(x$model, ...)
}

#' @export
glance.RLS <- function(x, ...) {
  x <- restore_model(x, "x")
  if (is_split(x)) {
    return(glance(x$model))
  }
  statistics <- glance(x$model)[1, ]
  estimates <- coef(x$model)
  rank <- statistics[["terms"]] %||% sum(!is.na(estimates))
  slope_count <- rank - ("(Intercept)" %in% names(estimates))
  df <- statistics$df.residual
  rss <- statistics$sigma^2 * df
  statistic <- if (slope_count > 0) {
    statistics$r.squared / (1 - statistics$r.squared) * df / slope_count
  } else {
    NA_real_
  }
  # Information criteria are comparable across a mable only if its models fit the same rows.
  is_comparable <- has_equal_row_weights(x) &&
    x$model$settings$ridge == 0 &&
    nrow(x$seen) > 1 &&
    !is_direct(x$model$settings)
  is_ols <- is_comparable && !selects_terms(x$model)
  classical <- c(
    list(
      statistic = statistic,
      p_value = stats::pf(statistic, slope_count, df, lower.tail = FALSE),
      df = rank,
      log_lik = -statistics$nobs / 2 * (log(2 * pi * rss / statistics$nobs) + 1)
    ),
    statistics[c("AIC", "AICc", "BIC")],
    list(CV = if (is_ols) glance(loo_lm(stats::formula(x$model), x$seen))$CV, deviance = rss)
  )
  classical[
    !is_ols & !(is_comparable & names(classical) %in% information_criterion_names)
  ] <- NA_real_
  tibble::new_tibble(
    nrow = 1L,
    c(
      list(
        r_squared = statistics$r.squared,
        adj_r_squared = statistics$adj.r.squared,
        sigma2 = statistics$sigma^2
      ),
      classical,
      list(df.residual = df, rank = rank)
    )
  )
}

#' @exportS3Method fabletools::report
report.RLS <- function(object, ...) {
  object <- restore_model(object, "object")
  summary <- summary(object$model)
  summary$header <- character()
  print(summary)
  invisible(object)
}

#' @exportS3Method fabletools::model_sum
model_sum.RLS <- function(x) {
  x <- restore_model(x, "x")
  settings <- sub("^expanding(, )?", "", format_settings(x$model$settings))
  if (nzchar(settings)) paste0("RLS(", settings, ")") else "RLS"
}
