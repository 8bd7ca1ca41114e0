# A *blueprint* is a parsed formula: the instructions for building a model matrix from any rows.

blueprint_defaults <- list(
  # The formula as written, and the terms of its expanded right-hand side.
  formula = NULL,
  terms = NULL,
  # The expressions that have a value for each row, named by label.
  input_variables = list(),
  # Each variable of `terms` in standard form, named by label, and whether it is row-wise.
  exprs = list(),
  rowwise = logical(),
  # See formula-response.R.
  responses = list(),
  # The names of the variables that are forecast, and of those that are constant in each series.
  response_variables = character(),
  per_series = character(),
  # See `find_constant_operands()`. If there are any, `lhs` is the left-hand side in standard form.
  constant_operands = NULL,
  lhs = NULL,
  # The variables whose future values are known. The others are observed only up to the origin.
  known = character(),
  # The known variables that a term such as `known(lead(x))` reads at later rows.
  lead_variables = character(),
  # See `parse_optional_terms()`.
  optional = NULL,
  # In standard form. `split` is a list, whose names are column names in the results.
  weights = NULL,
  split = NULL,
  # See formula-scope.R.
  constants = list(),
  session = NULL,
  # The value of `trend()` at a series' first time point.
  first_trend = 1,
  # Whether an empty string in later data is NA, instead of a factor level.
  empty_text_is_na = FALSE,
  # The calendar that generates future times, if it differs from the calendar of the seasons.
  future_calendar = NULL,
  # How lags change with the direct horizon `h`: "uniform" adds `h - 1` to each, and "minimal" is
  # described at `shift_lags_minimally()`.
  direct_lag_rule = "uniform",
  # For one horizon of a direct cumulative model, how known terms are summed: see
  # `shift_blueprint()`.
  known_sum = NULL,
  # Estimated from the data: see `learn_codings()`, `fit_bases()` and `freeze_levels()`.
  codings = NULL,
  level_encodings = list(),
  bases = list(),
  frozen_levels = list()
)

new_blueprint <- function(..., from = blueprint_defaults) {
  new_record("rollfit_blueprint", list(...), from, function(x) {
    list(
      formula = is.call(x$formula),
      terms = is.call(x$terms),
      input_variables = is.list(x$input_variables),
      constants = is.list(x$constants),
      responses = length(x$responses) > 0,
      exprs = length(x$exprs) == length(attr(x$terms, "variables")) - 1,
      rowwise = is.logical(x$rowwise) && length(x$rowwise) == length(x$exprs)
    )
  })
}

# Parsing -----------------------------------------------------------------------------------------

# Returns the blueprint of `formula` for the columns of `input`. `weights` is a quosure.
#
# Parsing is a quarter of the time of a small fit, so a blueprint that depends only on column names
# is cached between calls.
parse_formula <- function(formula, weights, input) {
  if (!quo_is_null(weights) || length(input$split) > 0) {
    return(build_blueprint(formula, weights, input))
  }
  column_names <- names(input$columns)
  key <- list("blueprint", formula[[2]], formula[[3]], column_names, input$by, input$index_name)
  entry <- find_cache_entry(key)
  if (!is.null(entry)) {
    return(new_blueprint(formula = formula, from = entry$value))
  }
  blueprint <- build_blueprint(formula, weights, input)
  if (has_only_columns(blueprint, column_names)) {
    # The formula is not cached, because its environment may reference the data.
    template <- new_blueprint(formula = quote(. ~ .), from = blueprint)
    add_cache_entry(key, template, is_persistent = TRUE)
  }
  blueprint
}

# Whether every variable of `blueprint` is a symbol in `column_names`, with no call to evaluate.
has_only_columns <- function(blueprint, column_names) {
  variable_names <- c(all.vars(blueprint$formula[[2]]), names(blueprint$input_variables))
  is.null(blueprint$session) &&
    all(variable_names %in% column_names) &&
    !any(c(member_functions, "optional") %in% all.names(blueprint$formula))
}

build_blueprint <- function(formula, weights, input) {
  env <- environment(formula) %||% globalenv()
  terms <- parse_predictor_terms(formula, input, env)
  exprs <- list_model_variables(terms)
  lhs <- formula[[2]]

  # Find the variables that have a value for each row.
  if (any(member_functions %in% all.names(formula))) {
    resolve_members <- function(expr) {
      resolve_column_references(rewrite_computed_members(expr, input, env), input, env)
    }
    exprs <- lapply(exprs, resolve_members)
    lhs <- resolve_members(lhs)
  }
  check_no_lead_response(lhs, env)
  split <- lapply(input$split, rewrite_computed_members, input, env)
  input_variables <- find_row_variables(c(list(lhs), exprs, split), input, env)
  weights <- parse_weights(weights, input, env)
  is_new <- !names(weights$input_variables) %in% names(input_variables)
  input_variables <- c(input_variables, weights$input_variables[is_new])
  row_variables <- names(input_variables)

  # Convert to standard form. A predictor that is a row variable is already in it.
  columns <- input$columns[names(input$columns) %in% row_variables]
  has_times <- any(vapply(columns, inherits, NA, "POSIXt"))
  prototypes <- if (has_times) lapply(columns, vctrs::vec_slice, 0L)
  standardise <- function(expr) {
    expr <- standardise_expression(expr, row_variables, env)
    if (has_times) rewrite_time_differences(expr, prototypes, env) else expr
  }
  is_derived <- !(vapply(exprs, is.symbol, NA) & names(exprs) %in% row_variables)
  derived <- lapply(exprs[is_derived], expand_special_symbols, row_variables)
  check_variables_exist(c(list(lhs), derived), input, env)
  check_special_arguments(derived, row_variables)
  derived <- lapply(derived, standardise)
  exprs[is_derived] <- derived
  check_memory(length(derived) * as.double(input$rows), "The model matrix")
  rowwise <- !is_derived
  rowwise[is_derived] <- vapply(derived, is_rowwise, NA, row_variables, env)
  lhs <- standardise(lhs)
  weights <- if (!is.null(weights)) standardise(weights$expr)
  split <- if (length(split) > 0) {
    lapply(lapply(split, expand_special_symbols, row_variables), standardise)
  }
  check_no_cumulative(c(derived, weights))

  constant_operands <- if (is.call(lhs)) find_constant_operands(lhs, input_variables, input, env)
  variables <- classify_variables(lhs, exprs, split, row_variables, constant_operands, env)

  # Capture what the calls need from the session.
  code <- c(derived, if (is.call(lhs)) lhs, if (is.call(weights)) weights, split)
  constants <- copy_constants(code, env, list_masked_names(code, row_variables, env))
  reads_clock <- has_times || any(c("as.POSIXct", "as.POSIXlt") %in% list_symbol_names(code))
  session <- if (length(code) > 0) {
    capture_session_settings(c(code, constants), reads_clock || !all(rowwise))
  }

  blueprint <- new_blueprint(
    formula = formula,
    terms = terms,
    input_variables = input_variables,
    exprs = exprs,
    rowwise = rowwise,
    responses = variables$responses,
    response_variables = variables$response_variables,
    known = intersect(row_variables, c(variables$known, input$by, input$index_name)),
    per_series = variables$per_series,
    constant_operands = constant_operands,
    lhs = if (length(constant_operands) > 0) lhs,
    weights = weights,
    split = split,
    constants = constants,
    optional = parse_optional_terms(formula, terms, input, env),
    session = session
  )
  check_weights_known(blueprint)
  blueprint
}

# Returns the names that the data mask supplies when `code` is evaluated. A window function's name
# is not among them if `code` uses it as a constant, as in `I(x - difference)`.
list_masked_names <- function(code, row_variables, env) {
  constant_names <- intersect(all.vars(as.expression(code)), window_functions)
  c(
    row_variables,
    setdiff(special_functions, constant_names),
    "known",
    "lead_rows",
    if (is_standard_function(quote(box_cox()), env)) "box_cox"
  )
}

# A target's weight sets the width of its interval, so it can't depend on that target's response.
check_weights_known <- function(blueprint) {
  if (get_lag_range(blueprint$weights, blueprint$response_variables)[[1]] == 0) {
    abort_rollfit(
      c(
        "{.arg weights} reads the response at the target, so the intervals would look ahead.",
        i = "Lag it, or put the weights in a separate column to allow this."
      ),
      "look_ahead"
    )
  }
}

# Response, known and observed variables ----------------------------------------------------------

# Returns the blueprint fields `responses`, `response_variables`, `per_series` and `known`.
classify_variables <- function(lhs, exprs, split, row_variables, constant_operands, env) {
  known_calls <- if (is.call(lhs)) find_calls(c(lhs, exprs), "known")
  marked <- all.vars(as.expression(known_calls))
  operands <- list(marked = marked, constant = constant_operands)
  responses <- parse_responses(lhs, row_variables, env, operands = operands)
  operand_names <- get_transform_variables(responses, row_variables)
  response_variables <- find_response_variables(
    responses,
    exprs,
    setdiff(row_variables, operand_names)
  )
  known <- c(
    find_known_variables(c(exprs, split), row_variables, response_variables),
    operand_names
  )
  list(
    responses = responses,
    response_variables = response_variables,
    per_series = setdiff(operand_names, marked),
    known = intersect(row_variables, known)
  )
}

# Returns the names of the variables that are forecast: those that a response reads at lag 0 and no
# predictor does. In `I(y / x) ~ x`, that is `y`. It is an error if a response has none left.
find_response_variables <- function(responses, predictors, row_variables) {
  predictor_names <- list_symbol_names(predictors)
  reads_at_target <- function(expr, name) get_lag_range(expr, name)[[1]] == 0
  find_readers <- function(name) {
    if (name %in% predictor_names) predictors[vapply(predictors, reads_at_target, NA, name)]
  }
  response_variables <- lapply(responses, function(response) {
    names <- all.vars(response$expr)
    names <- names[
      names %in% row_variables & vapply(names, reads_at_target, NA, expr = response$expr)
    ]
    readers <- lapply(names, find_readers)
    if (length(names) > 0 && all(lengths(readers) > 0)) {
      abort_reads_response(names(readers[[1]])[[1]], readers[[1]][[1]], response$variable)
    }
    names[lengths(readers) == 0]
  })
  unique(as.character(unlist(response_variables)))
}

# Returns the variables that a predictor reads at lag 0 or marks with `known()`.
find_known_variables <- function(predictors, row_variables, response_variables) {
  is_name <- vapply(predictors, is.symbol, NA)
  calls <- predictors[!is_name]
  known_calls <- find_calls(calls, "known")
  for (known_call in known_calls) {
    if (length(known_call) != 2 || uses_any_variable(known_call, response_variables)) {
      abort_rollfit(
        "{.code {deparse_label(known_call)}} must mark one predictor, and not the response.",
        "look_ahead"
      )
    }
  }
  is_current <- function(name) {
    any(vapply(calls, function(expr) get_lag_range(expr, name)[[1]] == 0, NA))
  }
  current <- Filter(is_current, intersect(row_variables, list_symbol_names(calls)))
  intersect(
    row_variables,
    c(list_symbol_names(predictors[is_name]), current, list_symbol_names(known_calls))
  )
}

abort_reads_response <- function(label, expr, response = NULL) {
  may_lead <- !all(list_called_functions(response) %in% c(rowwise_functions, special_functions))
  advice <- suggest_term_syntax(expr) %||%
    "Read earlier values with `lag()`, as in `lag(cumsum(y))`."
  abort_rollfit(
    c(
      "{.code {label}} reads the response at the time that is being forecast.",
      i = "{advice}",
      if (may_lead) lead_response_hints
    ),
    "look_ahead"
  )
}

# Returns `blueprint` with its variables reclassified, after later rows have shown that only
# `constant_operands` are constant. The regression is unchanged.
set_constant_operands <- function(blueprint, constant_operands) {
  row_variables <- names(blueprint$input_variables)
  variables <- classify_variables(
    blueprint$lhs,
    blueprint$exprs,
    blueprint$split,
    row_variables,
    constant_operands,
    new_formula_environment(blueprint)
  )
  old_operands <- get_transform_variables(blueprint$responses, row_variables)
  new_blueprint(
    responses = variables$responses,
    response_variables = variables$response_variables,
    known = union(variables$known, setdiff(blueprint$known, old_operands)),
    per_series = union(variables$per_series, setdiff(blueprint$per_series, old_operands)),
    constant_operands = constant_operands,
    from = blueprint
  )
}

# Returns `blueprint` with only the constant operands that the `other` blueprint also has.
intersect_constant_operands <- function(blueprint, other) {
  shared <- intersect(blueprint$constant_operands, other$constant_operands)
  is_same <- length(shared) == length(blueprint$constant_operands)
  if (is_same) blueprint else set_constant_operands(blueprint, shared)
}

# Accessors ---------------------------------------------------------------------------------------

# Returns the formula with `.` expanded, as `update()` needs it.
get_formula <- function(blueprint) {
  formula <- blueprint$formula
  if ("." %in% all.vars(formula[[3]]) && length(blueprint$optional) == 0) {
    formula[[3]] <- blueprint$terms[[2]]
  }
  if (identical(environment(formula), baseenv())) {
    environment(formula) <- new_formula_environment(blueprint)
  }
  formula
}

# Returns the expressions of the predictors, responses, weights and splits, in that order.
list_model_expressions <- function(blueprint) {
  c(
    blueprint$exprs,
    list_response_expressions(blueprint),
    blueprint$weights,
    unname(blueprint$split)
  )
}

list_response_expressions <- function(blueprint) {
  lapply(unname(blueprint$responses), `[[`, "expr")
}

# Returns the model expressions that are not row-wise, named by label.
list_series_expressions <- function(blueprint) {
  others <- c(list_response_expressions(blueprint), blueprint$weights, unname(blueprint$split))
  others <- others[vapply(others, is.call, NA)]
  if (length(others) == 0) {
    return(blueprint$exprs[!blueprint$rowwise])
  }
  row_variables <- names(blueprint$input_variables)
  others <- others[
    !vapply(others, is_rowwise, NA, row_variables, new_formula_environment(blueprint))
  ]
  c(blueprint$exprs[!blueprint$rowwise], set_names(others, deparse_labels(others)))
}

# Returns the number of earlier time points that the model's expressions need.
get_max_lag <- function(blueprint) {
  exprs <- c(list_model_expressions(blueprint), blueprint$known_sum$earliest)
  max(vapply(exprs, get_lag_depth, 0))
}

is_autoregression <- function(blueprint) {
  any(vapply(blueprint$exprs, uses_any_variable, NA, blueprint$response_variables))
}

# Returns the variables that a forecast at horizon `h` reads from the data after its origin.
find_ex_post_variables <- function(blueprint, timeline, h, is_direct = FALSE) {
  exprs <- c(blueprint$exprs, blueprint$split, get_step_operands(blueprint$responses))
  is_read_after_origin <- function(name) {
    has_short_lag <- function(expr) get_lag_range(expr, name)[[1]] < h
    name %in% blueprint$lead_variables || any(vapply(exprs, has_short_lag, NA))
  }
  candidates <- if (is_direct) blueprint$known else names(blueprint$input_variables)
  exempt_names <- c(
    blueprint$response_variables,
    blueprint$per_series,
    timeline$index_name,
    names(timeline$keys)
  )
  Filter(is_read_after_origin, setdiff(candidates, exempt_names))
}

# Returns `blueprint` with each response forecast on the model's scale.
drop_response_transforms <- function(blueprint) {
  drop_transform <- function(response) {
    list(expr = response$expr, variable = response$expr, transform = list())
  }
  new_blueprint(responses = lapply(blueprint$responses, drop_transform), from = blueprint)
}

# Returns `blueprint` with each response forecast at single time points, instead of cumulatively.
drop_cumulative <- function(blueprint) {
  drop_field <- function(response) response[names(response) != "cumulative"]
  new_blueprint(responses = lapply(blueprint$responses, drop_field), from = blueprint)
}
