# Parses the left-hand side of a formula into *responses*. A response is a list of:
# * `expr`: the expression that is regressed, such as `log(y)`.
# * `variable`: the expression that is forecast and reported, such as `y`.
# * `transform`: the steps between the two. See formula-transform.R.
# * `cumulative`: "sum" or "mean", if it is wrapped in `cumulative()`.

# Returns the responses of `lhs`, in standard form. A cumulative response has no transform.
# `operands` has the names of the variables that are `marked` by `known()`, and of those that are
# `constant` in each series.
parse_responses <- function(lhs, row_variables, env, cumulative = NULL, operands = list()) {
  if (get_call_name(lhs) == "cumulative" && is.null(cumulative)) {
    args <- parse_cumulative_call(lhs, env)
    return(parse_responses(args$y, row_variables, env, args$kind))
  }
  exprs <- if (get_call_name(lhs) == "cbind") get_call_arguments(lhs) else list(lhs)
  responses <- lapply(exprs, function(expr) {
    args <- list(y = expr, kind = cumulative)
    if (get_call_name(expr) == "cumulative" && is.null(cumulative)) {
      args <- parse_cumulative_call(expr, env)
    }
    check_no_cumulative(list(args$y))
    if (is.null(args$kind)) {
      return(parse_response(expr, row_variables, env, operands))
    }
    list(expr = args$y, variable = args$y, transform = list(), cumulative = args$kind)
  })
  if (length(unique(lapply(responses, `[[`, "cumulative"))) > 1) {
    abort_rollfit(
      c(
        "{.fn cumulative} must treat all of a model's responses alike.",
        i = "Write {.code cumulative(cbind(a, b))}, or fit each response separately."
      ),
      "formula"
    )
  }
  responses
}

# Inverts the calls of `expr` from the outside inward, until it reaches a symbol. An operand that is
# known at the target becomes the constant of its step.
parse_response <- function(expr, row_variables, env, operands = list()) {
  unknown_names <- find_unknown_variables(expr, row_variables, operands)
  steps <- list()
  inner <- expr
  path <- integer()
  while (is.call(inner)) {
    varies <- unname(vapply(as.list(inner)[-1], uses_any_variable, NA, unknown_names))
    if (get_call_name(inner) == "box_cox" && identical(varies, c(TRUE, TRUE))) {
      varies[[2]] <- FALSE
    }
    call_steps <- if (sum(varies) == 1) invert_call(inner, which(varies), path, row_variables, env)
    if (is.null(call_steps)) {
      return(parse_opaque_response(expr, env))
    }
    steps <- c(steps, call_steps)
    path <- c(path, which(varies) + 1L)
    inner <- expr[[path]]
  }
  list(expr = expr, variable = inner, transform = steps)
}

# Returns the variables of `expr` that are not known at the target. If all unmarked variables are
# constant so far, as in a model of one row, the first of them is the response.
find_unknown_variables <- function(expr, row_variables, operands) {
  unmarked <- setdiff(intersect(all.vars(expr), row_variables), operands$marked)
  varying <- setdiff(unmarked, operands$constant)
  if (length(varying) > 0) varying else utils::head(unmarked, 1)
}

# Parses a response that can't be inverted to a symbol. An outer `asinh()` is still inverted, so
# that all members of `roll_auto()` forecast the same quantity. Inverting other steps would turn a
# growth rate such as `400 * log(y / lag(y))` into a ratio.
parse_opaque_response <- function(expr, env) {
  if (get_call_name(expr) == "asinh" && length(expr) == 2 && is_standard_function(expr, env)) {
    inner <- parse_opaque_response(expr[[2]], env)
    transform <- c(new_step_list("asinh"), inner$transform)
    list(expr = expr, variable = inner$variable, transform = transform)
  } else {
    list(expr = expr, variable = expr, transform = list())
  }
}

# Rejects a response such as `lead(y, 4)`, which would train on values from after the origin.
check_no_lead_response <- function(lhs, env) {
  if (!is.call(lhs) || !any(c("lead", "lag") %in% all.names(lhs))) {
    return(invisible())
  }
  for (call in find_calls(list(lhs), c("lead", "lag"), within = TRUE)) {
    k <- if (length(call) == 3) look_up_variable(call("(", call[[3]]), list(), env)
    if (get_call_name(call) == "lead" || is.numeric(k) && any(k < 0, na.rm = TRUE)) {
      abort_rollfit(
        c("The response {.code {deparse_label(lhs)}} reads later rows.", lead_response_hints),
        "look_ahead"
      )
    }
  }
}

lead_response_hints <- c(
  i = "For the value 4 time points ahead, use {.code y ~ lag(x)} with
       {.code h = I(4), direct = TRUE}.",
  i = "For a total over the next time points, use {.fn cumulative}.",
  i = "For a response that was computed ahead, make it a column and set {.arg embargo}."
)

# Returns the `print()` field that gives the scale of each response's forecasts, or NULL if every
# response is a symbol.
describe_response_scale <- function(blueprint) {
  describe_response <- function(response) {
    label <- deparse_label(response$expr)
    if (is.call(response$variable) && length(response$transform) == 0) {
      paste(label, "is left on the model's scale")
    } else {
      paste(label, "is undone to", deparse_label(response$variable))
    }
  }
  responses <- Filter(function(response) is.call(response$expr), blueprint$responses)
  if (length(responses) > 0) {
    c(Response = paste(vapply(responses, describe_response, ""), collapse = "; "))
  }
}

# Inverting one call ------------------------------------------------------------------------------

# Returns the transform steps of `call`, whose argument `index` contains the response, or NULL if it
# is not invertible. `path` is the recursive index of `call` within the response.
invert_call <- function(call, index, path, row_variables, env) {
  operands <- as.list(call)[-c(1, index + 1)]
  functions <- find_custom_functions(call, env)
  if (!is.null(functions)) {
    return(invert_custom_call(call, index, functions, row_variables, env))
  }
  if (!is_standard_function(call, env)) {
    return(NULL)
  }
  if (is_scale_call(call)) {
    return(if (index == 1) invert_scale_call(call, path, row_variables, env))
  }
  a <- if (length(operands) == 1) evaluate_operand(operands[[1]], row_variables, env)
  signature <- paste0(
    get_call_name(call),
    if (length(operands) > 0) c("(y, a)", "(a, y)")[index] else "(y)"
  )
  if (is.language(a)) {
    invert_column_operation(signature, a)
  } else if (length(operands) == 0 || is_number(a) && is.finite(a)) {
    invert_scalar_operation(signature, a)
  }
}

# Returns the value of a constant operand, `expr` itself if it is row-wise, and otherwise NULL.
evaluate_operand <- function(expr, row_variables, env) {
  if (!uses_any_variable(expr, row_variables)) {
    try_or_default(eval(expr, env))
  } else if (is_rowwise(expr, row_variables, env)) {
    expr
  }
}

# Returns a transform with one step.
new_step_list <- function(name, constant = 0, ...) {
  list(list(name = name, constant = constant, ...))
}

# `signature` is the function with its arguments: the response `y`, and the number `a`.
invert_scalar_operation <- function(signature, a) {
  step <- function(name, constant = a) new_step_list(name, constant)
  switch(
    signature,
    "((y)" = ,
    "+(y)" = list(),
    "-(y)" = step("subtract_from", 0),
    "+(y, a)" = ,
    "+(a, y)" = step("add"),
    "-(y, a)" = step("add", -a),
    "-(a, y)" = step("subtract_from"),
    "*(y, a)" = ,
    "*(a, y)" = if (a != 0) step("multiply"),
    "/(y, a)" = step("multiply", 1 / a),
    "/(a, y)" = step("divide_into"),
    "^(y, a)" = if (a == 1) {
      list()
    } else if (a != 0) {
      step("power")
    },
    "^(a, y)" = if (a > 0 && a != 1) step("exp", log(a)),
    "sqrt(y)" = step("sqrt", 0),
    "asinh(y)" = step("asinh", 0),
    "atanh(y)" = c(step("multiply", 0.5), step("logit", 0), step("multiply", 0.5), step("add", 1)),
    "qlogis(y)" = step("logit", 0),
    "qnorm(y)" = step("probit", 0),
    "exp(y)" = step("exp", 1),
    "log(y)" = step("log", 1),
    "log(y, a)" = step("log", log(a)),
    "log2(y)" = step("log", log(2)),
    "log10(y)" = step("log", log(10)),
    "log1p(y)" = c(step("log", 1), step("add", 1)),
    "box_cox(y, a)" = if (a == 0) {
      step("log", 1)
    } else {
      c(step("multiply", 1 / a), step("add", -1), if (a != 1) step("power"))
    }
  )
}

# As `invert_scalar_operation()`, where `a` is an expression with a value for each row.
invert_column_operation <- function(signature, a) {
  switch(
    signature,
    "+(y, a)" = ,
    "+(a, y)" = new_step_list("add", a),
    "-(y, a)" = new_step_list("add", call("-", a)),
    "-(a, y)" = new_step_list("subtract_from", a),
    "*(y, a)" = ,
    "*(a, y)" = new_step_list("multiply", a),
    "/(y, a)" = new_step_list("multiply", call("/", 1, a)),
    "/(a, y)" = new_step_list("divide_into", a),
    "box_cox(y, a)" = new_step_list("box_cox", a)
  )
}

# Whether `call` is `scale(y)`, or a conversion of that matrix to a vector.
is_scale_call <- function(call) {
  if (get_call_name(call) == "scale") {
    return(TRUE)
  }
  is_cast <- get_call_name(call) %in% c("as.numeric", "as.double", "as.vector", "drop", "c")
  get_call_name(call[[2]]) == "scale" &&
    (is_cast && length(call) == 2 || identical(replace(call, 2, 0), quote(0[, 1])))
}

# The centre and scale are estimated later, on each series' first training set. The steps store the
# `path` from which `resolve_scale_step()` then reads them.
invert_scale_call <- function(call, path, row_variables, env) {
  if (get_call_name(call) != "scale") {
    list()
  } else if (is_fixable_basis(call, env) && !uses_any_variable(call[-2], row_variables)) {
    c(new_step_list("multiply", path = path), new_step_list("add", path = path))
  }
}

# Returns the `forward` and `inverse` of a `fabletools::new_transformation()` function, or NULL.
find_custom_functions <- function(call, env) {
  forward <- if (is.symbol(call[[1]])) {
    get0(get_call_name(call), env, mode = "function")
  } else {
    look_up_variable(call[[1]], list(), env)
  }
  if (inherits(forward, "transformation") && is.function(attr(forward, "inverse"))) {
    list(forward = `attributes<-`(forward, NULL), inverse = attr(forward, "inverse"))
  }
}

# As in fable, the inverse takes the same arguments as the forward function. An argument with a
# value for each row becomes a field of the step, so that `slice_transform()` slices it.
invert_custom_call <- function(call, index, functions, row_variables, env) {
  operands <- lapply(as.list(call)[-c(1, index + 1)], evaluate_operand, row_variables, env)
  if (any(vapply(operands, is.null, NA))) {
    return(NULL)
  }
  is_column <- vapply(operands, is.language, NA)
  args <- append(operands, quote(.x), index - 1)
  columns <- set_names(operands[is_column], sprintf("argument_%d", which(is_column)))
  args[-index][is_column] <- syms(names(columns))
  # `slice_transform()` does not slice a field of length 1.
  definition <- list(c(copy_value(functions), list(args = args)))
  list(c(list(name = "custom", constant = 0, definition = definition), columns))
}

# Operands that are columns -----------------------------------------------------------------------

# Returns the variables of a response such as `(y - m) / s` that are constant in each series, and so
# are known at every target. Returns NULL unless `lhs` has several variables, all numeric.
find_constant_operands <- function(lhs, input_variables, input, env) {
  names <- intersect(all.vars(lhs), names(input_variables))
  if (length(names) < 2) {
    return(NULL)
  }
  values <- lapply(input_variables[names], look_up_variable, input$columns, env)
  if (!all(vapply(values, is.numeric, NA))) {
    return(NULL)
  }
  keys <- vctrs::new_data_frame(input$columns[input$by], n = as.integer(input$rows))
  series <- vctrs::vec_group_id(keys)
  is_complete <- lapply(values, vctrs::vec_detect_complete)
  is_constant <- function(name) {
    # A missing value will be filled with its series' value, which must add no training row.
    rows <- which(is_complete[[name]] | Reduce(`&`, is_complete[names != name]))
    x <- values[[name]][rows]
    is.null(dim(values[[name]])) &&
      length(rows) > 0 &&
      isTRUE(all(x == x[match(series[rows], series[rows])]))
  }
  Filter(is_constant, names)
}

# Returns the expressions that give the transform steps of `responses` a constant for each row.
get_step_operands <- function(responses) {
  steps <- unlist(lapply(unname(responses), `[[`, "transform"), recursive = FALSE)
  Filter(is.language, unname(do.call(c, steps)))
}

# Returns the `row_variables` that those expressions read.
get_transform_variables <- function(responses, row_variables) {
  intersect(row_variables, all.vars(as.expression(get_step_operands(responses))))
}

# A transform is inverted with its operands' values in the data, so none may be in `forecast_names`.
check_operands_known <- function(blueprint, forecast_names) {
  operands <- get_transform_variables(blueprint$responses, forecast_names)
  if (length(operands) > 0) {
    abort_rollfit(
      c(
        "{.arg new_data} has forecasts of {.var {operands}}, which the response takes as known.",
        i = "Remove {.fn known}, and the response is left on the model's scale."
      ),
      "look_ahead"
    )
  }
}

# cumulative() ------------------------------------------------------------------------------------

# Returns the response `y` and the `kind`, "sum" or "mean", of a call to `cumulative()`.
parse_cumulative_call <- function(expr, env) {
  with_error_context(
    {
      args <- as.list(match.call(function(y, mean) NULL, expr))
      mean <- eval(args[["mean"]] %||% FALSE, env)
      if (is.null(args[["y"]]) || !is_bool(mean)) {
        stop("`y` is required, and `mean` must be TRUE or FALSE.", call. = FALSE)
      }
      list(y = args[["y"]], kind = if (mean) "mean" else "sum")
    },
    "{.code {deparse_label(expr)}} must have the form {.code cumulative(y, mean = FALSE)}.",
    "formula"
  )
}

check_no_cumulative <- function(exprs) {
  if ("cumulative" %in% list_symbol_names(exprs) && length(find_calls(exprs, "cumulative")) > 0) {
    abort_rollfit(
      c(
        "{.fn cumulative} can only wrap the whole response, as in {.code cumulative(log(y))}.",
        i = "The total of {.var x} so far is {.code moving_sum(x, Inf)}."
      ),
      "formula"
    )
  }
}

# Returns "sum" or "mean", or NULL if the responses are not cumulative.
get_cumulative_kind <- function(blueprint) {
  blueprint$responses[[1]][["cumulative"]]
}

format_cumulative_labels <- function(labels, cumulative) {
  paste0("cumulative(", labels, if (cumulative == "mean") ", mean = TRUE", ")")
}
