# Resolves the variables of a formula and of `weights`, in the data or in the formula's environment.

# Returns the subexpressions of `exprs` that have a value for each row, named by label.
find_row_variables <- function(exprs, input, env) {
  column_names <- names(input$columns)
  filter_row_variables <- function(variables) {
    varies <- names(variables) %in% column_names
    for (i in which(!varies)) {
      value <- look_up_variable(variables[[i]], input$columns, env)
      varies[[i]] <- !is.function(value) && NROW(value) == input$rows && input$rows > 1
    }
    variables[varies & !duplicated(names(variables))]
  }
  exprs <- unname(exprs)
  is_name <- vapply(exprs, is.symbol, NA)
  calls <- exprs[!is_name]
  symbols <- exprs[is_name]
  names(symbols) <- vapply(symbols, as.character, "")
  variables <- filter_row_variables(c(symbols, do.call(c, lapply(calls, find_variables))))
  if (anyDuplicated(column_names)) {
    check_unique_columns(names(variables), column_names)
  }
  constant_calls <- do.call(c, lapply(calls, find_constant_calls, names(variables)))
  c(variables, filter_row_variables(constant_calls))
}

check_unique_columns <- function(names, column_names) {
  duplicates <- intersect(names, column_names[duplicated(column_names)])
  if (length(duplicates) > 0) {
    abort_rollfit("The data have more than one column named {.var {duplicates}}.", "data")
  }
}

# Checks only the `exprs` that are symbols, since a call may use non-standard evaluation.
check_variables_exist <- function(exprs, input, env) {
  for (expr in exprs) {
    if (is.symbol(expr) && is.null(look_up_variable(expr, input$columns, env))) {
      problem <- "Can't find {.var {deparse_label(expr)}} in the data, or outside them."
      abort_rollfit(c(problem, i = "{describe_columns(input)}"), "formula")
    }
  }
}

# Returns a substitute for a missing `data` argument: the response if it is a ts or zoo, and
# otherwise a data frame with its number of rows and no columns.
infer_data <- function(formula) {
  for (variable in find_variables(formula[[2]])) {
    value <- look_up_variable(variable, list(), environment(formula))
    if (NROW(value) > 1) {
      has_index <- inherits(value, c("ts", "zoo"))
      return(if (has_index) value else vctrs::new_data_frame(n = NROW(value)))
    }
  }
  abort_rollfit(
    "{.arg data} is missing, and there is no series {.var {deparse_label(formula[[2]])}}
     outside it.",
    "argument"
  )
}

# Returns the `expr` and `input_variables` of the quosure `weights`, or NULL for no weights. Its
# environment may differ from the formula's `env`, in which case its constants are inlined.
parse_weights <- function(weights, input, env) {
  if (quo_is_null(weights)) {
    return(NULL)
  }
  weights_env <- quo_get_env(weights)
  expr <- rewrite_computed_members(quo_squash(weights), input, weights_env)
  input_variables <- find_row_variables(list(expr), input, weights_env)
  in_data <- names(input_variables) %in% names(input$columns)
  if (!any(in_data) && !any(all.names(expr) %in% special_functions)) {
    value <- with_error_context(
      eval(expr, weights_env),
      "Can't evaluate {.arg weights}.",
      "weights"
    )
    if (is.null(value)) {
      return(NULL)
    }
    if (NROW(value) != input$rows) {
      abort_argument(value, "weights", paste("a number for each of the", input$rows, "rows"))
    }
    return(list(expr = quote(`(weights)`), input_variables = list("(weights)" = call("(", value))))
  }
  if (!identical(weights_env, env)) {
    constants <- mget(
      setdiff(all.vars(expr), names(input_variables)),
      weights_env,
      inherits = TRUE,
      ifnotfound = NA
    )
    expr <- do.call(substitute, list(expr, copy_value(constants)))
    input_variables[!in_data] <- lapply(input_variables[!in_data], function(variable) {
      call("(", eval(variable, weights_env))
    })
  }
  list(expr = expr, input_variables = input_variables)
}

# Member access -----------------------------------------------------------------------------------

# Replaces `d$y`, `d[, 2]` and similar by the symbol `y` if they equal that column of the data. This
# lets the look-ahead checks recognise the response under any name.
resolve_column_references <- function(expr, input, env) {
  column_names <- names(input$columns)
  is_external_subset <- get_call_name(expr) == "[" && !uses_any_variable(expr, column_names)
  if (!is_member_access(expr) && !is_external_subset) {
    if (is_terminal_expression(expr) && get_call_name(expr) != "~") {
      return(expr)
    }
    return(map_call_arguments(expr, resolve_column_references, input, env))
  }
  value <- look_up_variable(expr, input$columns, env)
  matches <- column_names[vapply(input$columns, identical, NA, value)]
  if (length(matches) > 0) {
    # If several columns are identical, prefer the one that `expr` names.
    argument_names <- vapply(get_call_arguments(expr), function(x) as.character(x)[1], "")
    as.symbol(c(intersect(matches, argument_names), matches)[[1]])
  } else if (is_external_subset && is.call(expr[[2]])) {
    replace(expr, 2, list(resolve_column_references(expr[[2]], input, env)))
  } else {
    expr
  }
}

# `d$x` is a stored variable, but `lowess(x)$y` is computed from row variables. This rewrites the
# second as the ordinary call ``(`$`)(lowess(x), "y")``, so that it is evaluated by series and
# tested for look-ahead like any other call.
rewrite_computed_members <- function(expr, input, env) {
  if (!is_terminal_expression(expr)) {
    return(map_call_arguments(expr, rewrite_computed_members, input, env))
  }
  if (!is_member_access(expr)) {
    return(expr)
  }
  object <- rewrite_computed_members(expr[[2]], input, env)
  root <- object
  while (get_call_name(root) %in% c("[", "(")) {
    root <- root[[2]]
  }
  variables <- Filter(function(variable) !identical(variable, root), find_variables(object))
  if (length(find_row_variables(as.list(variables), input, env)) == 0) {
    return(expr)
  }
  selectors <- as.list(expr)[-(1:2)]
  if (get_call_name(expr) != "[[") {
    # As a symbol, the field would be taken for a variable.
    selectors <- as.character(selectors[[1]])
  }
  as.call(c(call("(", expr[[1]]), object, selectors))
}

# Whether `expr` contains a call that `rewrite_computed_members()` produced.
has_computed_member <- function(expr) {
  if (!is.call(expr)) {
    return(FALSE)
  }
  callee <- expr[[1]]
  is_member <- get_call_name(callee) == "(" && deparse_label(callee[[2]]) %in% member_functions
  is_member || any(vapply(get_call_arguments(expr), has_computed_member, NA))
}

# Streaming models --------------------------------------------------------------------------------

# A streaming model must read every row variable from its data. Rejects variables that are not
# symbols and, if `input` is supplied, those that are not among its columns.
check_variables_in_data <- function(blueprint, input = NULL) {
  input_variables <- blueprint$input_variables
  external_names <- names(input_variables)[!vapply(input_variables, is.symbol, NA)]
  missing_names <- if (!is.null(input)) setdiff(names(input_variables), names(input$columns))
  # A univariate ts or zoo has no column name, so it supplies one variable of any name.
  is_univariate <- length(input$columns) == 0 && !is.null(input[["index"]])
  if (length(missing_names) > if (is_univariate) 1 else 0) {
    external_names <- missing_names
  }
  if (length(external_names) > 0) {
    abort_external_variables(external_names)
  }
}

abort_external_variables <- function(names) {
  names[names == "(weights)"] <- "weights"
  abort_rollfit(
    c(
      "{.var {names}} var{?ies/y} by row, but {?is not a column/are not columns} of the data.",
      i = "A streaming model reads every such variable from the rows that it is given."
    ),
    "data"
  )
}
