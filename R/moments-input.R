# Reads the data of the moment functions, and casts later rows to the types of the first.

# Returns `x` as an input (see `read_input()`) with these extra fields:
#
# x        A list of double columns, or of one matrix, in the row order of the data.
# size     The number of variables.
# names    Their names, or NULL.
# types    The `get_variable_type()` of each.
# weights  The evaluated `weights`, or NULL.
#
# `weights`, `by` and `index` are quosures. If `requested` is not NULL, other columns of a data
# frame are ignored, except matrix columns.
read_variables <- function(x, weights, by = quo(NULL), index = quo(NULL), requested = NULL) {
  if (missing(x) || !(is.data.frame(x) || is.atomic(x)) || is.null(x) || length(dim(x)) > 2) {
    abort_argument(if (!missing(x)) x, "x", "a numeric vector, matrix or data frame")
  }
  is_time_series <- inherits(x, c("ts", "zoo"))
  selects_columns <- !quo_is_null(by) || !quo_is_null(index)
  if (selects_columns && !is.data.frame(x) && is.null(colnames(x))) {
    abort_rollfit("{.arg by} and {.arg index} select columns, and {.arg x} names none.", "argument")
  }
  input <- if (NROW(x) > 0 && (is.data.frame(x) || is_time_series || selects_columns)) {
    read_input(x, by, index, "x")
  } else if (is.data.frame(x)) {
    read_frame(x)
  } else {
    new_input(list(), NROW(x))
  }
  input$weights <- with_error_context(
    if (!quo_is_null(weights)) eval_tidy(weights, input$columns[nzchar(names2(input$columns))]),
    "Can't evaluate {.arg weights}.",
    "weights"
  )
  if (!is.null(input$weights) && NROW(input$weights) != input$rows) {
    abort_argument(input$weights, "weights", paste("a number for each of the", input$rows, "rows"))
  }
  excluded_names <- c(input$by, input$index_name, if (quo_is_symbol(weights)) as_name(weights))
  variables <- if (
    is.data.frame(x) || selects_columns || any(excluded_names %in% names(input$columns))
  ) {
    read_frame_variables(input, excluded_names, requested)
  } else {
    values <- if (inherits(x, "zoo")) zoo::coredata(x) else x
    read_matrix_variables(normalize_variable(values, "x", input))
  }
  size <- variables$size
  if (size == 0) {
    abort_rollfit("{.arg x} has no variables.", "data")
  }
  if (size > the$core$columns) {
    abort_rollfit("{.arg x} has {size} variables, and the limit is {the$core$columns}.", "limit")
  }
  c(input, variables)
}

# A vector or matrix of doubles is passed to the engine without a copy.
read_matrix_variables <- function(x) {
  x <- convert_spans_to_difftime(x)
  check_variable(x, "x")
  types <- rep(list(get_variable_type(x)), NCOL(x))
  if (length(dim(x)) == 1) {
    x <- as.vector(x)
  }
  list(x = list(as_doubles(x)), size = NCOL(x), names = duplicate(colnames(x)), types = types)
}

read_frame_variables <- function(input, excluded_names, requested) {
  columns <- input$columns[!names2(input$columns) %in% excluded_names]
  if (!is.null(requested)) {
    columns <- columns[names(columns) %in% requested | vapply(columns, is.matrix, NA)]
  }
  columns <- Map(
    function(column, name) {
      column <- convert_spans_to_difftime(normalize_variable(column, name, input))
      check_variable(column, name)
      list(values = split_columns(as_doubles(column), name), type = get_variable_type(column))
    },
    unname(columns),
    names2(columns)
  )
  values <- lapply(columns, `[[`, "values")
  types <- rep(lapply(columns, `[[`, "type"), lengths(values))
  values <- do.call(c, values)
  list(x = unname(values), size = length(values), names = names(values), types = types)
}

# The numeric data of a lubridate period are only its seconds component, so it needs conversion.
convert_spans_to_difftime <- function(x) {
  if (isS4(x) && inherits(x, "Timespan")) vctrs::new_duration(as.double(x), "secs") else x
}

check_variable <- function(x, name) {
  check_numeric(x, name, "variable")
  if (inherits(x, c("Date", "POSIXt")) || length(dim(x)) > 2) {
    abort_rollfit(
      c(
        "The variable {.var {name}} must be numeric, not {describe_value(x)}.",
        i = "Remove it or, in {.fn roll_moments}, name it as the {.arg index}."
      ),
      "data"
    )
  }
}

# Returns an empty vector with the units of `x`: `double()` for numbers without units, and
# `logical()` for an all-`NA` logical column, whose type is not yet known.
get_variable_type <- function(x) {
  if (inherits(x, "difftime")) {
    vctrs::new_duration(units = units(x))
  } else if (is.object(x) && !is.null(attr(x, "units"))) {
    vctrs::vec_ptype(unname(strip_as_is(x)[0]))
  } else if (is.logical(x) && all(is.na(x))) {
    logical()
  } else {
    double()
  }
}

get_variable_labels <- function(x) {
  x$names %||% if (x$size == 1) "x" else paste0("x[, ", seq_len(x$size), "]")
}

# Whether a row may be missing some variables but not all.
has_incomplete_rows <- function(input) {
  input$size > 1 && anyNA(input[["x"]], recursive = TRUE)
}

select_variables <- function(input, indices) {
  x <- input[["x"]]
  x <- if (is.matrix(x[[1]])) lapply(indices, function(j) x[[1]][, j]) else x[indices]
  input[c("x", "size", "names", "types")] <- list(
    x,
    length(indices),
    get_variable_labels(input)[indices],
    input$types[indices]
  )
  input
}

# Returns the design of an intercept and the variables of `input`, in the order of `timeline`.
build_moment_design <- function(input, timeline) {
  weights <- if (!is.null(input$weights)) to_timeline_order(input$weights, timeline)
  variables <- lapply(input[["x"]], to_timeline_order, timeline)
  new_checked_design(
    timeline = timeline,
    list(
      x = c(list(1), lapply(variables, fill_zeros, timeline)),
      intercept = TRUE,
      terms = c("(Intercept)", get_variable_labels(input)),
      weights = if (is.null(weights)) 1 else check_weights(weights, timeline)
    )
  )
}

# Returns `input` with its variables in the order and units of the `online_moments` in `object`.
match_variables <- function(input, object) {
  if (!is.null(object$names) && !is.null(input$names) && !identical(object$names, input$names)) {
    check_columns(make.unique(object$names), list(columns = set_names(input$names)), "x")
    input <- select_variables(input, match(object$names, input$names))
  }
  if (input$size != object$size) {
    abort_rollfit(
      c(
        "{.arg x} has {input$size} variable{?s}, but the moments are of {object$size}.",
        i = if (input$size == 1) "To take one row of a matrix, write {.code x[i, , drop = FALSE]}."
      ),
      "data"
    )
  }
  if (!identical(input$types, object$types)) {
    input <- select_variables(input, seq_len(object$size))
    input[["x"]] <- Map(
      cast_variable,
      input[["x"]],
      input$types,
      object$types,
      get_variable_labels(object)
    )
  }
  input
}

# Replaces each unknown type in `types` with the one in `later_types`.
resolve_types <- function(types, later_types) {
  if (!identical(types, later_types)) {
    is_unknown <- vapply(types, is.logical, NA)
    types[is_unknown] <- later_types[is_unknown]
  }
  types
}

# Casts `values`, which have no attributes, from the type `from` to the type `to`.
cast_variable <- function(values, from, to, label) {
  if (identical(from, to) || is.logical(from) || is.logical(to)) {
    return(values)
  }
  attributes(values) <- attributes(from)
  with_error_context(
    as.vector(as_doubles(vctrs::vec_cast(values, to, x_arg = label))),
    "Can't read {.var {label}} as the type that it had in the first rows.",
    "data"
  )
}

# Returns the factor that converts values in the units of `from` to those of `to`.
get_unit_ratio <- function(from, to, label) {
  converted <- cast_variable(c(0, 1), from, to, label)
  if (converted[[1]] != 0) {
    abort_rollfit("Can't merge moments of {.var {label}} in units with different zeros.", "merge")
  }
  converted[[2]]
}
