# An expression is *row-wise* if it can be evaluated on all series at once without look-ahead. This
# file recognises such expressions by their functions. Any other expression is evaluated series by
# series, and tested for look-ahead.

factor_functions <- c("factor", "as.factor", "ordered", "as.ordered")

# Functions that are elementwise in their first argument, and whose other arguments are sets or
# labels. The levels of a factor are treated as known from the first origin.
level_functions <- c(factor_functions, "relevel", "%in%")

# Functions whose value at a row depends only on that row.
# fmt: skip
rowwise_functions <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "(", "I", "offset",
  "==", "!=", "<", ">", "<=", ">=", "&", "|", "!",
  "abs", "sign", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p",
  "sin", "cos", "tan", "sinpi", "cospi", "tanh", "asinh",
  "floor", "ceiling", "round", "trunc", "pmax", "pmin", "ifelse", "is.na",
  "as.numeric", "as.double", "as.integer", "as.character", "interaction", "cbind",
  "box_cox", "known", level_functions
)

# Functions that estimate parameters, such as knots, from their input.
basis_functions <- c("poly", "scale", "ns", "bs")

# Functions that expose the integer codes of a factor, which depend on the levels of all rows.
factor_code_functions <- c(
  "as.numeric",
  "as.double",
  "as.integer",
  "unclass",
  "ifelse",
  "cbind",
  "c"
)

# Whether `expr` is row-wise, given that calls to the functions in `bases` have fixed parameters.
is_rowwise <- function(expr, row_variables, env, bases = NULL) {
  if (!is.call(expr) || !varies_by_row(expr, row_variables)) {
    return(TRUE)
  }
  window <- parse_window(expr)
  if (!is.null(window)) {
    return(is_rowwise(window$x, row_variables, env, bases))
  }
  function_name <- get_call_name(expr)
  args <- get_call_arguments(expr)
  varies <- vapply(args, varies_by_row, NA, row_variables)
  if (function_name %in% special_functions && function_name != "lag") {
    return(!any(varies))
  }
  if (function_name %in% basis_functions) {
    return(
      !any(varies[-1]) &&
        is_fixable_basis(expr, env) &&
        (function_name %in% bases || has_fixed_basis_parameters(expr, env)) &&
        is_rowwise(expr[[2]], row_variables, env, bases)
    )
  }
  has_valid_arguments <- if (function_name %in% c("lag", level_functions)) {
    !any(varies[-1])
  } else {
    # A longer constant would be recycled across the ends of series.
    all(vapply(args[!varies], is_scalar_expression, NA, env))
  }
  has_valid_arguments &&
    function_name %in% c("lag", rowwise_functions) &&
    is_standard_function(expr, env) &&
    !reads_factor_codes(expr) &&
    all(vapply(args, is_rowwise, NA, row_variables, env, bases))
}

reads_factor_codes <- function(expr) {
  if (!get_call_name(expr) %in% factor_code_functions) {
    return(FALSE)
  }
  length(find_calls(get_call_arguments(expr), c(factor_functions, "interaction"))) > 0
}

is_scalar_expression <- function(expr, env) {
  length(if (is.language(expr)) look_up_variable(expr, list(), env) else expr) <= 1
}

# Returns the calls in `expr` that read no row variable but may have a value for each row, such as
# `I(1:100)`, named by label.
find_constant_calls <- function(expr, row_variables) {
  if (!is.call(expr) || is_member_access(expr)) {
    NULL
  } else if (
    !varies_by_row(expr, row_variables) && !any(names(find_variables(expr)) %in% row_variables)
  ) {
    set_names(list(expr), deparse_label(expr))
  } else if (get_call_name(expr) %in% setdiff(rowwise_functions, level_functions)) {
    do.call(c, unname(lapply(get_call_arguments(expr), find_constant_calls, row_variables)))
  }
}

# Bases -------------------------------------------------------------------------------------------

# Whether `call` has a form for which `makepredictcall()` can fix the parameters of the basis.
is_fixable_basis <- function(call, env) {
  names <- names2(name_scale_arguments(call))[-1]
  names[[1]] %in%
    c("", "x") &&
    !"x" %in% names[-1] &&
    get_function_package(call, env) %in% c("base", "stats", "splines") &&
    switch(
      get_call_name(call),
      scale = is.symbol(call[[1]]) && all(names[-1] %in% c("center", "scale")),
      poly = all(names[-1] %in% c("", "degree", "raw")),
      TRUE
    )
}

# Whether the arguments of the basis `call` supply all its parameters, so that none is estimated.
has_fixed_basis_parameters <- function(call, env) {
  get_argument <- function(name) {
    look_up_variable(name_scale_arguments(call)[[name]] %||% NA, list(), env)
  }
  is_supplied <- function(name) isFALSE(get_argument(name)) || is.numeric(get_argument(name))
  switch(
    get_call_name(call),
    scale = is_supplied("center") && is_supplied("scale"),
    poly = isTRUE(get_argument("raw")),
    FALSE
  )
}

# Names the positional `center` and `scale` arguments of a `scale()` call, so they can be replaced.
name_scale_arguments <- function(call) {
  if (get_call_name(call) == "scale") {
    names <- names2(call)
    unnamed_indices <- setdiff(which(names == ""), 1:2)
    unused_names <- setdiff(c("center", "scale"), names)
    if (length(unnamed_indices) %in% seq_along(unused_names)) {
      names(call) <- replace(names, unnamed_indices, unused_names[seq_along(unnamed_indices)])
    }
  }
  call
}

# Function lookup ---------------------------------------------------------------------------------

# Whether `call` resolves to the standard function of that name, and not to one that masks it.
is_standard_function <- function(call, env) {
  switch(
    get_call_name(call),
    lag = ,
    known = TRUE,
    box_cox = get_function_package(call, env) %in% c("", "fabletools", "rollfit"),
    get_function_package(call, env) %in% c("base", "stats")
  )
}

# Returns the package that defines the function of `call`: "user" if no package does, and "" if
# the function is undefined.
get_function_package <- function(call, env) {
  if (!is.symbol(call[[1]])) {
    return(as.character(call[[1]][[2]])[[1]])
  }
  name <- get_call_name(call)
  fun <- get0(name, env, mode = "function")
  if (is.null(fun)) {
    return("")
  }
  function_env <- environment(fun) %||% .BaseNamespaceEnv
  is_in_package <- isNamespace(function_env) &&
    identical(get0(name, function_env, inherits = FALSE), fun)
  if (is_in_package) unname(getNamespaceName(function_env)) else "user"
}
