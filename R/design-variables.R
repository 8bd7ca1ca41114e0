# The per-row variables that a blueprint reads, in timeline order.

# Data with at most this many rows are always copied, since the cost is negligible.
max_copied_rows <- 4096

collect_variables <- function(blueprint, input, timeline) {
  names <- names(blueprint$input_variables)
  indices <- match(names, names(input$columns))
  variables <- input$columns[indices]
  names(variables) <- names
  external <- blueprint$input_variables[is.na(indices)]
  env <- environment(blueprint$formula) %||% globalenv()
  variables[is.na(indices)] <- lapply(external, look_up_variable, input$columns, env)
  for (i in which(!is_bare_double_column(variables, input$rows))) {
    variables[i] <- list(normalize_variable(variables[[i]], names[[i]], input))
  }
  if (is.null(timeline$order)) {
    # data.table can modify any column by reference, so only columns with a checksum are shared.
    may_share <- !input$is_mutable && input$rows > max_copied_rows
    is_copied <- !names %in% if (may_share) find_zero_copy_variables(blueprint, variables)
    variables[is_copied] <- lapply(variables[is_copied], duplicate)
  } else {
    variables <- lapply(variables, to_timeline_order, timeline)
  }
  complete_variables(variables, blueprint, timeline)
}

# Returns the names of the variables that become design columns without conversion.
find_zero_copy_variables <- function(blueprint, variables) {
  terms <- blueprint$terms
  exprs <- c(
    blueprint$exprs[unlist(list_term_variables(terms)[attr(terms, "order") == 1])],
    blueprint$weights,
    if (is.null(attr(terms, "offset"))) list_response_expressions(blueprint)
  )
  needs_no_cast <- vapply(variables, function(x) is.double(x) && is.null(attributes(x)), NA)
  intersect(deparse_labels(Filter(is.symbol, exprs)), names(variables)[needs_no_cast])
}

# Fills the index, the keys and any implied zero responses in gap rows, and fills the missing values
# of the variables in `blueprint$per_series`.
complete_variables <- function(variables, blueprint, timeline) {
  if (!is.null(timeline$gaps)) {
    index <- encode_dates(timeline$index, timeline$grid_options)
    variables[names(variables) %in% timeline$index_name] <- list(index)
    responses <- blueprint$response_variables
    variables[responses] <- lapply(variables[responses], fill_zeros, timeline)
    for (name in intersect(names(variables), names(timeline$keys))) {
      variables[[name]] <- repeat_first_series_value(variables[[name]], timeline)
    }
  }
  for (name in blueprint$per_series) {
    x <- variables[[name]]
    variables[[name]] <- repeat_first_series_value(x, timeline)
    if (any(x != variables[[name]], na.rm = TRUE)) {
      abort_rollfit(
        "{.var {name}} sets a transform or a group, so it must be constant in a series.",
        "formula"
      )
    }
  }
  variables
}

# Returns, for each row, the first non-missing value of `x` in its series.
repeat_first_series_value <- function(x, timeline) {
  series <- get_row_series(timeline)
  complete_rows <- which(!is.na(x))
  x[complete_rows[match(series, series[complete_rows])]]
}

# Variables that are constant within each series ---------------------------------------------------

# A `split` column that is constant in each series, such as a region, is carried into future rows.
mark_constant_splits <- function(blueprint, variables, timeline) {
  columns <- variables[intersect(get_split_columns(blueprint, timeline$keys), names(variables))]
  constant <- names(Filter(function(x) is_constant_in_series(x, timeline), columns))
  new_blueprint(per_series = union(blueprint$per_series, constant), from = blueprint)
}

# Reverts `mark_constant_splits()` for columns that vary in later rows. If the rows are `ahead`
# (future rows), the columns may be missing.
unmark_varying_splits <- function(blueprint, variables, timeline, ahead) {
  columns <- intersect(get_split_columns(blueprint, timeline$keys), blueprint$per_series)
  varies <- !vapply(variables[columns], is_constant_in_series, NA, timeline, ahead)
  if (!any(varies)) {
    return(blueprint)
  }
  new_blueprint(per_series = setdiff(blueprint$per_series, columns[varies]), from = blueprint)
}

# Later rows may show that an operand of a response, such as `m` in `y - m`, is not constant.
drop_varying_operands <- function(blueprint, variables, timeline) {
  operands <- blueprint$constant_operands
  if (length(operands) == 0) {
    return(blueprint)
  }
  is_constant <- vapply(variables[operands], is_constant_in_series, NA, timeline, TRUE)
  if (all(is_constant)) blueprint else set_constant_operands(blueprint, operands[is_constant])
}

# Returns the names of the `split` columns, other than keys and parameters of transforms.
get_split_columns <- function(blueprint, keys) {
  if (length(blueprint$split) > 0) {
    parameters <- get_transform_variables(blueprint$responses, names(blueprint$input_variables))
    setdiff(deparse_labels(Filter(is.symbol, blueprint$split)), c(names(keys), parameters))
  }
}

# Whether `x` has one value in each series. Unless `allow_missing`, `x` may be missing outside gaps
# only if it differs between pooled series: a value common to all may not have changed yet.
is_constant_in_series <- function(x, timeline, allow_missing = FALSE) {
  # Most columns vary within their first rows, which avoids a full pass.
  first_values <- if (is.atomic(x)) x[seq_len(min(timeline$row_counts[[1]], 100L))]
  is_constant <- is.atomic(x) &&
    all(first_values == first_values[1], na.rm = TRUE) &&
    all(x == repeat_first_series_value(x, timeline), na.rm = TRUE)
  if (!is_constant || allow_missing) {
    return(is_constant)
  }
  all(which(is.na(x)) %in% timeline$gaps) ||
    is_pooled(timeline) && vctrs::vec_unique_count(x[!is.na(x)]) > 1
}

# Text used as numbers -----------------------------------------------------------------------------

# R compares numbers stored as text alphabetically, and arithmetic on factors gives NA.
check_text_operands <- function(blueprint, variables) {
  calls <- c(blueprint$exprs, blueprint$weights)
  calls <- calls[vapply(calls, is.call, NA)]
  for (name in unique(unlist(lapply(calls, find_numeric_operands)))) {
    x <- variables[[name]]
    if (is_text(x)) {
      check_categories(as_trimmed_factor(x), name, is.factor(x))
    }
  }
}

# Returns the names that `expr` uses as operands of numeric operators.
find_numeric_operands <- function(expr) {
  if (is_terminal_expression(expr)) {
    return(NULL)
  }
  args <- get_call_arguments(expr)
  if (get_call_name(expr) %in% level_functions) {
    args <- Filter(Negate(is_lag), args)
  }
  operators <- c("+", "-", "*", "/", "^", "<", ">", "<=", ">=", "pmax", "pmin", "lag")
  names <- if (get_call_name(expr) %in% operators) deparse_labels(Filter(is.symbol, args))
  c(names, unlist(lapply(args, find_numeric_operands)))
}
