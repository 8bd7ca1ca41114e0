# Parses the terms that read other time points: `lag()`, `seasonal_lag()` and the window functions.
# formula-standard.R defines the *standard form* that these functions produce and analyse.

# lag() -------------------------------------------------------------------------------------------

# Returns the expression `x` and the evaluated lags `k` of a call to `lag()`.
parse_lag <- function(expr, env) {
  label <- deparse_label(expr)
  args <- with_error_context(
    as.list(match.call(function(x, k, n) NULL, expr)),
    "{.code {label}} must have the form {.code lag(x, k)}.",
    "formula"
  )
  k <- with_error_context(
    eval(args[["k"]] %||% args[["n"]] %||% 1, env),
    "Can't evaluate the lag in {.code {label}}.",
    "formula"
  )
  is_valid <- is.numeric(k) && length(k) > 0 && is_integerish(k, finite = TRUE)
  if (is.null(args[["x"]]) || !is_valid) {
    abort_rollfit(
      c(
        "{.code {label}} must lag a variable by whole numbers.",
        i = "{.code lag(x, 1)} is the value one time point earlier."
      ),
      "formula"
    )
  }
  check_lag_limits(args[["x"]], k, label)
  list(x = args[["x"]], k = as.double(k))
}

# Rejects lags `k` of `x` that exceed a limit, or are negative where `x` is not marked `known()`.
check_lag_limits <- function(x, k, label) {
  if (length(k) > the$core$columns) {
    abort_rollfit(
      "{.code {label}} has {length(k)} lags, and the limit is {the$core$columns} columns.",
      c("limit", "formula")
    )
  }
  if (max(abs(k)) > the$core$rows) {
    abort_rollfit(
      "{.code {label}} exceeds the limit of {format_number(the$core$rows)} time points.",
      c("limit", "formula")
    )
  }
  if (any(k < 0) && get_call_name(x) != "known") {
    abort_rollfit(
      c(
        "{.code {label}} has a negative lag, which reads later rows.",
        i = "If a predictor is known ahead, lag {.code known({deparse_label(x)})} instead."
      ),
      "formula"
    )
  }
}

# Returns the standard form of `lag(x, k)`. A negative lag becomes `known(lead_rows(x, -k))`, so
# every `lag()` in standard form reads earlier rows.
new_lag_call <- function(x, k) {
  if (all(k >= 0)) {
    call("lag", x, k)
  } else if (length(k) == 1) {
    call("known", call("lead_rows", x, -k))
  } else {
    as.call(c(quote(cbind), lapply(set_names(k), new_lag_call, x = x)))
  }
}

wrap_in_lag <- function(expr, k) {
  if (k == 0) expr else call("lag", expr, k)
}

is_lag <- function(expr) {
  get_call_name(expr) == "lag" && is.numeric(expr[[length(expr)]])
}

# Returns the minimum and maximum total lag at which `expr`, in standard form, reads any of the
# variables `names`. Returns `c(Inf, -Inf)` if it reads none.
get_lag_range <- function(expr, names) {
  if (is.symbol(expr) && as.character(expr) %in% names) {
    return(c(0, 0))
  }
  if (!is.call(expr) || !uses_any_variable(expr, names)) {
    return(c(Inf, -Inf))
  }
  if (is_lag(expr)) {
    return(get_lag_range(expr[[2]], names) + range(expr[[3]]))
  }
  window <- parse_window(expr)
  if (!is.null(window)) {
    return(get_lag_range(window$x, names) + c(0, window$reach))
  }
  ranges <- vapply(get_call_arguments(expr), get_lag_range, c(0, 0), names)
  c(min(ranges[1, ], Inf), max(ranges[2, ], -Inf))
}

# Returns the number of earlier time points that `expr`, in standard form, needs. A running total
# (`k = Inf`) needs only its previous value.
get_lag_depth <- function(expr) {
  if (is_terminal_expression(expr)) {
    return(0)
  }
  window <- parse_window(expr)
  if (!is.null(window)) {
    return(get_lag_depth(window$x) + if (window$reach == Inf) 1 else window$reach)
  }
  argument_depth <- max(0, vapply(get_call_arguments(expr), get_lag_depth, 0))
  if (get_call_name(expr) == "lag") argument_depth + max(expr[[3]]) else argument_depth
}

# seasonal_lag() ----------------------------------------------------------------------------------

# The standard form is `lag(x, k, period = , rank = )`: the `rank`-th latest value of `x` at the
# target's position in `period`, which is a count or `calendar_span(span)`.
#
# With a scalar `k`, it equals `lag(x, k)`. In a *calendar lag*, `k` is the minimum and maximum lag
# at which that position can occur. A span starts as a calendar lag with `k = c(1, 1)`, which
# `resolve_seasonal_lags()` replaces once the calendar of the data is known.

# Returns the `x`, `period` and `ranks` of a call to `seasonal_lag()`.
parse_seasonal_lag <- function(expr, env) {
  label <- deparse_label(expr)
  usage_message <- "{.code {label}} must have the form {.code seasonal_lag(x, period, n)}."
  args <- with_error_context(
    as.list(match.call(function(x, period, n) NULL, expr)),
    usage_message,
    "formula"
  )
  if (is.null(args[["x"]]) || is.null(args[["period"]])) {
    abort_rollfit(usage_message, "formula")
  }
  values <- with_error_context(
    lapply(list(period = args[["period"]], n = args[["n"]] %||% 1), eval, env),
    "Can't evaluate {.arg period} and {.arg n} in {.code {label}}.",
    "formula"
  )
  is_count <- function(x, max) is.numeric(x) && isTRUE(x >= 1 & x <= max & x == round(x))
  if (!is_count(values$n, the$core$columns)) {
    abort_rollfit(
      "{.arg n} in {.code {label}} must be a whole number from 1 to {the$core$columns}.",
      "formula"
    )
  }
  period <- values$period
  if (!is.null(as_duration(period)) && !is_bare_numeric(period)) {
    period <- call("calendar_span", period)
  } else if (!isS4(period) && is_count(period, the$core$rows / as.double(values$n))) {
    period <- as.double(period)
  } else {
    abort_rollfit(
      "{.arg period} in {.code {label}} must be a positive integer, or a span such as \"week\".",
      "formula"
    )
  }
  ranks <- if (inherits(values$n, "AsIs")) values$n else seq_len(values$n)
  list(x = args[["x"]], period = period, ranks = as.double(ranks))
}

# `standardise_input()` returns the standard form of `x`. Several ranks become a `cbind()` call.
standardise_seasonal_lag <- function(expr, standardise_input, env) {
  args <- parse_seasonal_lag(expr, env)
  x <- standardise_input(args$x)
  lags <- lapply(set_names(args$ranks), function(rank) {
    k <- if (is.call(args$period)) c(1, 1) else rank * args$period
    call("lag", x, k, period = args$period, rank = rank)
  })
  if (length(lags) == 1) lags[[1]] else as.call(c(quote(cbind), lags))
}

# Expands a `seasonal_lag()` term to a list with one element for each rank: the sum of a term for
# each column of `x`. `n = I(2)` selects rank 2 alone.
split_seasonal_lag <- function(term, env) {
  args <- parse_seasonal_lag(term, env)
  columns <- if (get_call_name(args$x) == "cbind") get_call_arguments(args$x) else list(args$x)
  if (length(args$ranks) * length(columns) <= 1) {
    return(list(term))
  }
  check_column_limit(length(args$ranks) * length(columns), deparse_label(term))
  period <- if (is.call(args$period)) match.call(function(x, period, n) NULL, term)$period
  lapply(args$ranks, function(rank) {
    terms <- lapply(columns, function(x) {
      as.call(c(quote(seasonal_lag), x, period %||% args$period, if (rank > 1) call("I", rank)))
    })
    Reduce(function(a, b) call("+", a, b), terms)
  })
}

# Returns the seasonal `lag` at horizon `h`: the same position in the period, at least `h` time
# points before the target.
shift_seasonal_lag <- function(lag, h) {
  k <- lag[[3]]
  period <- k / lag$rank
  lag[[3]] <- k + if (length(k) == 2) max(h - k[[1]], 0) else period * (ceiling(h / period) - 1)
  lag
}

is_seasonal_lag <- function(expr) {
  length(expr) == 5 && get_call_name(expr) == "lag"
}

is_calendar_lag <- function(expr) {
  is_seasonal_lag(expr) && length(expr[[3]]) == 2
}

has_span_lags <- function(exprs) {
  "calendar_span" %in% list_symbol_names(exprs)
}

has_calendar_lags <- function(exprs) {
  has_span_lags(exprs) && any(vapply(find_calls(exprs, "lag", within = TRUE), is_calendar_lag, NA))
}

# Returns `expr` with 0 in place of each seasonal lag.
drop_seasonal_lags <- function(expr) {
  if (is_terminal_expression(expr)) {
    expr
  } else if (is_seasonal_lag(expr)) {
    0
  } else {
    map_call_arguments(expr, drop_seasonal_lags)
  }
}

# moving_mean(), moving_sum() and difference() ----------------------------------------------------

window_signatures <- list(
  moving_mean = function(x, k) NULL,
  moving_sum = function(x, k) NULL,
  difference = function(x, lag, differences, default, order_by) NULL
)

max_differences <- 10

# Returns the call with its numeric arguments evaluated and `standardise_input()` applied to `x`.
# With `default` or `order_by`, `difference()` is tsibble's function, which is not row-wise.
standardise_window <- function(expr, standardise_input, env) {
  function_name <- get_call_name(expr)
  label <- deparse_label(expr)
  args <- with_error_context(match_window_arguments(expr), "Can't read {.code {label}}.", "formula")
  if (any(c("default", "order_by") %in% names(args))) {
    return(map_call_arguments(expr, standardise_input))
  }
  standard <- map_call_arguments(expr, function(arg) {
    if (identical(arg, args[["x"]])) {
      return(standardise_input(arg))
    }
    with_error_context(
      eval(arg, env),
      "Can't evaluate the numeric arguments in {.code {label}}.",
      "formula"
    )
  })
  standard[[1]] <- as.symbol(function_name)
  if (is.null(parse_window(standard))) {
    requirement <- if (function_name == "difference") {
      "a {.arg lag} and up to {max_differences} {.arg differences} that are whole and positive"
    } else {
      "a number {.arg k} of time points that is whole and positive, or {.code Inf}"
    }
    abort_rollfit(paste0("{.code {label}} needs a variable, and ", requirement, "."), "formula")
  }
  standard
}

# Parses a window call in standard form, or returns NULL for any other expression. The result has:
# * `x`: the input expression.
# * `numbers`: `k`, or `lag` and `differences`.
# * `reach`: the maximum lag at which it reads `x`.
parse_window <- function(expr) {
  function_name <- get_call_name(expr)
  if (!function_name %in% window_functions || !is.symbol(expr[[1]])) {
    return(NULL)
  }
  args <- match_window_arguments(expr)
  numbers <- if (function_name == "difference") list(lag = 1, differences = 1) else list(k = NA)
  max_values <- c(k = the$core$rows, lag = the$core$rows, differences = max_differences)
  is_valid <- function(x, name) {
    is_number(x) && (x >= 1 && x <= max_values[[name]] && x == round(x) || x == Inf && name == "k")
  }
  if (!is.language(args[["x"]]) || !all(names(args) %in% c("x", names(numbers)))) {
    return(NULL)
  }
  supplied <- setdiff(names(args), "x")
  numbers[supplied] <- args[supplied]
  if (all(mapply(is_valid, numbers, names(numbers)))) {
    numbers <- vapply(numbers, as.double, 0, USE.NAMES = FALSE)
    list(
      x = args[["x"]],
      numbers = numbers,
      reach = prod(numbers) - (function_name != "difference")
    )
  }
}

match_window_arguments <- function(expr) {
  as.list(match.call(window_signatures[[get_call_name(expr)]], expr))[-1]
}

# Returns the inputs `x` of the moving means and sums with `k = Inf` in `exprs`, named by label.
find_running_totals <- function(exprs) {
  if (!any(list_symbol_names(exprs) %in% window_functions)) {
    return(list())
  }
  windows <- lapply(find_calls(exprs, window_functions, within = TRUE), parse_window)
  running_totals <- Filter(function(window) identical(window$reach, Inf), windows)
  inputs <- unique(lapply(running_totals, `[[`, "x"))
  set_names(inputs, deparse_labels(inputs))
}
