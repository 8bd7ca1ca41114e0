# Converts the right-hand side of a formula to a `terms` object, with `.` and vectors of lags
# expanded and `optional()` removed.

# Returns `formula` as a two-sided formula. A string is parsed.
check_formula <- function(formula) {
  if (is_string(formula)) {
    formula <- try_or_default(stats::as.formula(formula, globalenv()), formula)
  }
  if (!inherits(formula, "formula") || length(formula) != 3) {
    abort_argument(formula, "formula", "a formula with a response, such as y ~ x")
  }
  formula
}

parse_predictor_terms <- function(formula, input, env) {
  rhs <- formula[[3]]
  names <- all.names(rhs)
  if ("optional" %in% names) {
    rhs <- split_optional(rhs)$rhs
  }
  if (any(c("|", "||") %in% names)) {
    map_terms(rhs, check_no_bar)
  }
  if ("." %in% names) {
    rhs <- expand_dots(rhs, list_dot_columns(formula, input))
  }
  if (any(c("lag", "seasonal_lag") %in% names)) {
    rhs <- expand_lags(rhs, env)
  }
  # `terms()` could take hours to expand `.^20`. The factor of 5 allows for duplicate terms.
  if (any(c("*", ":", "^") %in% names) && count_terms(rhs) > 5 * the$core$columns) {
    check_column_limit(count_terms(rhs), deparse_label(formula[[3]]))
  }
  as_terms(rhs)
}

as_terms <- function(rhs) {
  with_error_context(
    stats::terms(new_formula(NULL, rhs, emptyenv())),
    "Can't read the formula.",
    "formula"
  )
}

# Other packages write fixed effects, random effects and instruments after `|`. `terms()` would read
# it as a logical OR.
check_no_bar <- function(term) {
  if (get_call_name(term) %in% c("|", "||")) {
    abort_rollfit(
      c(
        "{.code |} can't separate the parts of a formula, as in {.code {deparse_label(term)}}.",
        i = "For fixed effects, add a term such as {.code factor(id)}, with {.code pool = TRUE}.",
        i = "For a model of each series, use {.arg by}.",
        i = "For a logical OR, write {.code I(a | b)}."
      ),
      "formula"
    )
  }
  term
}

# Returns an upper bound on the number of terms that `expr` expands to, without expanding it.
count_terms <- function(expr) {
  count_summand_terms <- function(expr) {
    function_name <- get_call_name(expr)
    if (!function_name %in% c("(", "-", "*", ":", "^")) {
      return(as.double(is.language(expr)))
    }
    counts <- vapply(get_call_arguments(expr), count_terms, 0)
    switch(
      function_name,
      "*" = prod(counts + 1) - 1,
      ":" = prod(counts),
      "^" = sum(choose(counts[[1]], seq2(1, if (is_number(expr[[3]])) min(expr[[3]], 20) else 1))),
      counts[[1]]
    )
  }
  sum(vapply(split_sum(expr), count_summand_terms, 0))
}

# Expansion ---------------------------------------------------------------------------------------

# Returns the symbols that `.` stands for: all columns but the response, keys and index.
list_dot_columns <- function(formula, input) {
  excluded <- c(all.vars(formula[[2]]), input$by, input$index_name)
  column_names <- names(input$columns)[!names(input$columns) %in% excluded]
  check_column_limit(length(column_names), ".")
  if (!all(nzchar(column_names)) || anyNA(column_names)) {
    abort_rollfit("{.code .} takes every column, and one has no name.", "data")
  }
  lapply(column_names, as.symbol)
}

# Expands `.` to a sum of `columns`, and `lag(.)` to a sum of their lags.
expand_dots <- function(expr, columns) {
  map_terms(expr, function(term) {
    is_lag_term <- get_call_name(term) %in% c("lag", "seasonal_lag") && length(term) > 1
    if (identical(term, quote(.))) {
      call("(", join_sum(columns))
    } else if (is_lag_term && identical(term[[2]], quote(.))) {
      call("(", join_sum(lapply(columns, function(column) replace(term, 2, list(column)))))
    } else if ("." %in% names(find_variables(term))) {
      abort_rollfit(
        c(
          "{.code {deparse_label(term)}} takes one variable, and {.code .} stands for several.",
          i = "Write a term for each column."
        ),
        "formula"
      )
    } else {
      term
    }
  })
}

# Expands `lag(x, 1:2)` and `lag(cbind(a, b))` to sums of single lags.
expand_lags <- function(expr, env) {
  map_terms(expr, function(term) {
    if (get_call_name(term) == "seasonal_lag") {
      return(call("(", join_sum(split_seasonal_lag(term, env))))
    }
    lag <- if (get_call_name(term) == "lag") parse_lag(term, env)
    columns <- if (get_call_name(lag$x) == "cbind") get_call_arguments(lag$x) else list(lag$x)
    if (length(lag$k) * length(columns) <= 1) {
      return(term)
    }
    check_column_limit(length(lag$k) * length(columns), deparse_label(term))
    lags <- lapply(lag$k, function(k) lapply(columns, function(x) call("lag", x, k)))
    call("(", join_sum(unlist(lags)))
  })
}

formula_operators <- c("+", "-", "*", ":", "/", "^", "(", "%in%")

# Returns the right-hand side `expr` with `f(term)` in place of each operand of a formula operator.
map_terms <- function(expr, f) {
  summands <- split_sum(expr)
  if (length(summands) > 1) {
    join_sum(lapply(summands, map_terms, f))
  } else if (get_call_name(expr) %in% formula_operators) {
    map_call_arguments(expr, map_terms, f)
  } else {
    f(expr)
  }
}

# Returns the operands of `a + b + ...`. Recursion would overflow the stack on 1,000 terms.
split_sum <- function(expr) {
  summands <- list()
  while (is.call(expr) && identical(expr[[1]], quote(`+`)) && length(expr) == 3) {
    summands <- c(list(expr[[3]]), summands)
    expr <- expr[[2]]
  }
  c(list(expr), summands)
}

join_sum <- function(exprs) {
  sum <- if (length(exprs) > 0) exprs[[1]]
  for (expr in exprs[-1]) {
    sum <- call("+", sum, expr)
  }
  sum
}

# Variables of terms ------------------------------------------------------------------------------

# Returns the variables of `terms`, named by label. One that `- x` removed is replaced by 0, so
# that it is never evaluated.
list_model_variables <- function(terms) {
  exprs <- as.list(attr(terms, "variables"))[-1]
  names(exprs) <- deparse_labels(exprs)
  exprs[!seq_along(exprs) %in% c(attr(terms, "offset"), get_variable_indices(terms))] <- list(0)
  exprs
}

# Returns a list with the variable indices of each term.
list_term_variables <- function(terms) {
  order <- attr(terms, "order")
  unname(split(get_variable_indices(terms), rep.int(seq_along(order), order)))
}

# Returns the variable indices of all terms, concatenated in term order.
get_variable_indices <- function(terms) {
  factors <- attr(terms, "factors")
  (which(factors > 0) - 1L) %% NROW(factors) + 1L
}

# optional() --------------------------------------------------------------------------------------

# Returns a list with an element for each optional term, or NULL if the formula has none. Each
# element is a list of steps, and each step has the indices of the `terms` that it adds. For
# example, `optional(lag(y, 1:3))` has three steps, and an origin selects the first 0 to 3 of them.
parse_optional_terms <- function(formula, terms, input, env) {
  if (!"optional" %in% all.names(formula[[3]])) {
    return(NULL)
  }
  parts <- split_optional(formula[[3]])
  term_keys <- get_term_keys(terms)
  assigned <- integer()
  assign_indices <- function(expr) {
    indices <- setdiff(
      match(get_term_keys(as_terms(expand_lags(expr, env))), term_keys),
      c(assigned, NA)
    )
    assigned <<- c(assigned, indices)
    indices
  }
  # A term that is also outside `optional()` is always included.
  assign_indices(map_terms(parts$fixed, function(term) if ("." %in% all.names(term)) 1 else term))
  marked <- join_sum(parts$marked)
  if ("." %in% all.names(marked)) {
    marked <- expand_dots(marked, list_dot_columns(formula, input))
  }
  steps <- lapply(lapply(labels(as_terms(marked)), str2lang), function(term) {
    lag <- if (get_call_name(term) == "lag") parse_lag(term, env)
    step_terms <- if (length(lag$k) > 1) lapply(sort(lag$k), function(k) call("lag", lag$x, k))
    if (get_call_name(term) == "seasonal_lag") {
      step_terms <- split_seasonal_lag(term, env)
    }
    Filter(length, lapply(step_terms %||% list(term), assign_indices))
  })
  Filter(length, steps)
}

# Splits a right-hand side at its `optional()` calls. Returns:
# * `rhs`: all terms, with the calls unwrapped.
# * `marked`: the list of their arguments.
# * `fixed`: the right-hand side with 1 in place of each call.
split_optional <- function(rhs) {
  marked <- list()
  unwrap <- function(expr, replacement) {
    function_name <- get_call_name(expr)
    if (function_name == "optional" && length(expr) == 2 && !"optional" %in% all.names(expr[[2]])) {
      marked <<- c(marked, expr[[2]])
      replacement %||% call("(", expr[[2]])
    } else if (function_name == "+" && length(expr) == 3) {
      join_sum(lapply(split_sum(expr), unwrap, replacement))
    } else if (function_name == "(" || function_name == "-" && length(expr) == 3) {
      replace(expr, 2, list(unwrap(expr[[2]], replacement)))
    } else {
      expr
    }
  }
  parts <- list(rhs = unwrap(rhs, NULL), marked = marked)
  misplaced <- c(find_calls(list(parts$rhs), "optional"), find_calls(parts$marked, "offset"))
  if (length(misplaced) > 0) {
    abort_rollfit(
      c(
        "{.fn optional} must hold whole terms.",
        x = "{.code {deparse_label(misplaced[[1]])}} is not allowed in this position.",
        i = "Write {.code optional(a:b)} for an interaction, and leave offsets outside."
      ),
      "formula"
    )
  }
  c(parts, list(fixed = unwrap(rhs, 1)))
}

# Returns a key for each term that is the same for `a:b` and `b:a`.
get_term_keys <- function(terms) {
  variables <- rownames(attr(terms, "factors"))
  vapply(
    list_term_variables(terms),
    function(indices) paste(sort(variables[indices]), collapse = ":"),
    ""
  )
}
