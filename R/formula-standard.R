# Rewrites an expression to the *standard form*, in which it is analysed and evaluated:
# * A row variable such as `d$x` is a symbol.
# * Every lag is `lag(x, k)`, and lags and windows have their numeric arguments evaluated.
# * Every Box-Cox transform is `box_cox(x, lambda)`.

standardise_expression <- function(expr, row_variables, env) {
  if (!is.call(expr)) {
    return(expr)
  }
  standardise <- function(x) standardise_expression(x, row_variables, env)
  function_name <- get_call_name(expr)
  label <- deparse_label(expr)
  if (label %in% row_variables) {
    as.symbol(label)
  } else if (is_terminal_expression(expr) && function_name != "~") {
    expr
  } else if (function_name == "lag") {
    lag <- parse_lag(expr, env)
    new_lag_call(standardise(lag$x), lag$k)
  } else if (function_name == "seasonal_lag") {
    standardise_seasonal_lag(expr, standardise, env)
  } else if (function_name %in% window_functions) {
    standardise_window(expr, standardise, env)
  } else {
    map_call_arguments(standardise_box_cox(expr, row_variables, env), standardise)
  }
}

standardise_box_cox <- function(expr, row_variables, env) {
  function_name <- get_call_name(expr)
  is_from_forecast <- function_name == "BoxCox" && get_function_package(expr, env) == "forecast"
  is_box_cox <- is_from_forecast || function_name == "box_cox" && is_standard_function(expr, env)
  if (length(expr) != 3 || !is_box_cox) {
    return(expr)
  }
  call <- with_error_context(
    match.call(box_cox, expr),
    "Can't read {.code {deparse_label(expr)}}.",
    "formula"
  )
  lambda <- call$lambda
  # fable needs a scalar, so its users write `first(lambda)` for a column with one value per series.
  is_extraction <- get_call_name(lambda) %in% c("first", "last", "unique", "[")
  if (is_extraction && is.symbol(lambda[[2]]) && uses_any_variable(lambda[[2]], row_variables)) {
    lambda <- lambda[[2]]
  }
  # `forecast::BoxCox(x, "auto")` estimates lambda.
  is_estimated <- !uses_any_variable(lambda, row_variables) &&
    is.character(look_up_variable(call("(", lambda), list(), env))
  if (is_from_forecast && is_estimated) expr else call("box_cox", call$x, lambda)
}

# Rewrites the symbols `trend` and `season` as calls, as `forecast::tslm()` does.
expand_special_symbols <- function(expr, row_variables) {
  calls <- list(trend = quote(trend()), season = quote(season()))
  calls <- calls[!names(calls) %in% row_variables]
  if (is.symbol(expr)) {
    calls[[as.character(expr)]] %||% expr
  } else if (is_terminal_expression(expr) || !uses_any_variable(expr, names(calls))) {
    expr
  } else {
    map_call_arguments(expr, expand_special_symbols, row_variables)
  }
}

# Rewrites `a - b` as `difftime(a, b)` where both are date-times. R chooses the unit from all rows,
# so the call must be recognised as not row-wise, and have its unit fixed. `columns` are zero-length
# prototypes.
rewrite_time_differences <- function(expr, columns, env) {
  if (is_terminal_expression(expr)) {
    return(expr)
  }
  expr <- map_call_arguments(expr, rewrite_time_differences, columns, env)
  is_time <- function(x) {
    inherits(look_up_variable(x, c(columns, lag = function(x, ...) x), env), "POSIXt")
  }
  window <- if (get_call_name(expr) == "difference") parse_window(expr)
  if (!is.null(window) && is_time(window$x)) {
    lag_count <- window$numbers[[1]]
    change <- call("difftime", window$x, call("lag", window$x, lag_count))
    remaining_count <- window$numbers[[2]] - 1
    return(
      if (remaining_count == 0) change else call("difference", change, lag_count, remaining_count)
    )
  }
  if (get_call_name(expr) == "-" && length(expr) == 3 && is_time(expr[[2]]) && is_time(expr[[3]])) {
    expr[[1]] <- quote(difftime)
  }
  expr
}

# Returns `lag(expr, k)` with the lags moved to the innermost expressions and parentheses removed,
# so that `lag(log(y))` and `log(lag(y))` become identical.
push_lags_inward <- function(expr, k, row_variables) {
  function_name <- get_call_name(expr)
  if (!varies_by_row(expr, row_variables)) {
    expr
  } else if (function_name %in% c("(", "I", "offset", "known")) {
    push_lags_inward(expr[[2]], k, row_variables)
  } else if (function_name == "lag" && length(expr[[3]]) == 1) {
    push_lags_inward(expr[[2]], k + expr[[3]], row_variables)
  } else if (isTRUE((window <- parse_window(expr))$reach < Inf)) {
    as.call(c(expr[[1]], push_lags_inward(window$x, k, row_variables), window$numbers))
  } else if (function_name %in% rowwise_functions) {
    map_call_arguments(expr, push_lags_inward, k, row_variables)
  } else {
    wrap_in_lag(expr, k)
  }
}

# Syntax from other packages ----------------------------------------------------------------------

# The rollfit equivalent of functions from dynlm, zoo, data.table and others.
term_aliases <- c(
  L = "lag",
  Lag = "lag",
  shift = "lag",
  d = "difference",
  diff = "difference",
  rollmeanr = "moving_mean",
  frollmean = "moving_mean",
  rollsumr = "moving_sum",
  frollsum = "moving_sum"
)

# Returns a hint with the rollfit equivalent of `expr`, or NULL if it uses none of `term_aliases`.
suggest_term_syntax <- function(expr) {
  replace_aliases <- function(expr) {
    if (is_terminal_expression(expr)) {
      return(expr)
    }
    function_name <- get_call_name(expr)
    if (function_name %in% names(term_aliases)) {
      expr[[1]] <- as.symbol(term_aliases[[function_name]])
    }
    map_call_arguments(expr, replace_aliases)
  }
  suggestion <- replace_aliases(expr)
  if (!identical(suggestion, expr)) paste0("In rollfit, that is `", deparse_label(suggestion), "`.")
}

# Rejects a series as the first argument of a time term. That is the syntax of forecast's
# `fourier()` and `seasonaldummy()`, and of dynlm's `trend()` and `season()`.
check_special_arguments <- function(exprs, row_variables) {
  for (call in find_calls(exprs, c("fourier", "season", "trend", "seasonaldummy"))) {
    is_series <- length(call) > 1 &&
      is.symbol(call[[2]]) &&
      uses_any_variable(call[[2]], row_variables)
    if (is_series && !identical(call[[1]], quote(forecast::fourier))) {
      suggestion <- call[-2]
      suggestion[[1]] <- as.symbol(sub("seasonaldummy", "season", get_call_name(call)))
      abort_rollfit(
        c(
          "{.code {deparse_label(call)}} is given a series, but reads time from the data's index.",
          i = "In rollfit, that is {.code {deparse_label(suggestion)}}."
        ),
        "formula"
      )
    }
  }
}
