# Functions that inspect and rewrite the expressions in a formula.
#
# Throughout the formula files, `row_variables` holds the names of the variables that have one value
# for each row. Any other name is a constant.

window_functions <- c("moving_mean", "moving_sum", "difference")

# The functions that rollfit supplies to a formula, which depend on the time index.
special_functions <- c("lag", window_functions, "trend", "season", "fourier")

member_functions <- c("$", "[[", "[", "@")

# Calls -------------------------------------------------------------------------------------------

# Returns the name of the called function without its package, or "" if there is none.
get_call_name <- function(expr) {
  callee <- if (is.call(expr)) expr[[1]]
  if (is.call(callee) && identical(callee[[1]], quote(`::`))) {
    callee <- callee[[3]]
  }
  if (is.symbol(callee)) as.character(callee) else ""
}

# Returns the arguments of a call, without empty ones such as the first index of `x[, 1]`.
get_call_arguments <- function(expr) {
  args <- as.list(expr)[-1]
  args[!vapply(args, is_missing, NA)]
}

# Returns the call `expr` with `f(argument, ...)` in place of each non-empty argument.
map_call_arguments <- function(expr, f, ...) {
  as.call(c(
    expr[[1]],
    lapply(as.list(expr)[-1], function(arg) {
      if (missing(arg)) quote(expr = ) else f(arg, ...)
    })
  ))
}

is_member_access <- function(expr) {
  is.call(expr) && is.symbol(expr[[1]]) && as.character(expr[[1]]) %in% c("$", "[[", "@")
}

# Whether a traversal of the syntax tree stops at `expr`, because it has no arguments that are
# evaluated as variables.
is_terminal_expression <- function(expr) {
  !is.call(expr) || get_call_name(expr) %in% c("function", "~", "::", "$", "[[", "@")
}

# Returns the calls to any of `functions` in the list `exprs`. With `within = TRUE`, also searches
# the arguments of each match.
find_calls <- function(exprs, functions, within = FALSE) {
  calls <- lapply(unname(exprs), function(expr) {
    is_match <- get_call_name(expr) %in% functions
    nested_calls <- if (is.call(expr) && (within || !is_match)) {
      find_calls(get_call_arguments(expr), functions, within)
    }
    c(nested_calls, if (is_match) list(expr))
  })
  do.call(c, calls)
}

list_called_functions <- function(expr) {
  if (is.call(expr) && get_call_name(expr) != "::") {
    callee <- if (is.symbol(expr[[1]])) {
      as.character(expr[[1]])
    } else {
      list_called_functions(expr[[1]])
    }
    c(callee, unlist(lapply(get_call_arguments(expr), list_called_functions)))
  }
}

# Returns a list of `n` calls. Each element of `parts`, the function and then its arguments, has
# length 1 or `n`.
new_calls <- function(parts, n) {
  fields <- lapply(unname(parts), function(part) rep_len(as.list(part), n))
  lapply(as_records(parts, fields), as.call)
}

# Returns a matrix of the numeric argument `name`, with one column for each of `calls`.
bind_call_arguments <- function(calls, name) {
  matrix(as.double(unlist(lapply(calls, .subset2, name), use.names = FALSE)), ncol = length(calls))
}

# Labels ------------------------------------------------------------------------------------------

# Returns the *label* of `expr`: its name in the output of `model.matrix()`.
deparse_label <- function(expr) {
  if (is.symbol(expr)) {
    as.character(expr)
  } else {
    paste(deparse(expr, width.cutoff = 500L), collapse = " ")
  }
}

deparse_labels <- function(exprs) {
  is_name <- vapply(exprs, is.symbol, NA)
  labels <- character(length(exprs))
  labels[is_name] <- vapply(exprs[is_name], as.character, "")
  labels[!is_name] <- vapply(exprs[!is_name], deparse_label, "")
  labels
}

# Variables ---------------------------------------------------------------------------------------

# Returns the symbols and member accesses, such as `d$x`, that `expr` reads, named by label.
find_variables <- function(expr) {
  if (is.symbol(expr) || is_member_access(expr)) {
    set_names(list(expr), deparse_label(expr))
  } else if (get_call_name(expr) == "function") {
    variables <- find_variables(expr[[3]])
    variables[!names(variables) %in% names(expr[[2]])]
  } else if (get_call_name(expr) == "~") {
    variables <- do.call(c, lapply(get_call_arguments(expr), find_variables))
    variables[names(variables) != "."]
  } else if (!is_terminal_expression(expr)) {
    do.call(c, unname(lapply(get_call_arguments(expr), find_variables)))
  }
}

# Evaluates `variable` in `columns` and then `env`. Returns NULL if it is undefined or fails.
look_up_variable <- function(variable, columns, env) {
  if (is.symbol(variable)) {
    columns[[as.character(variable)]] %||% get0(as.character(variable), env)
  } else {
    try_or_default(eval(variable, columns, env))
  }
}

uses_any_variable <- function(expr, names) {
  any(all.vars(expr) %in% names)
}

# Returns the names of all variables and functions in the list `exprs`.
list_symbol_names <- function(exprs) {
  all.names(as.expression(exprs))
}

varies_by_row <- function(expr, row_variables) {
  uses_any_variable(expr, row_variables) || any(all.names(expr) %in% special_functions)
}
