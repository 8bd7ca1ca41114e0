# The model frame, responses and weights: evaluated expressions, checked and cast to their types.

# Returns the value of each of `blueprint$exprs` as doubles, a logical vector or a factor. The
# expressions whose labels are in `skipped` are not evaluated, and have the placeholder 0.
build_model_frame <- function(blueprint, variables, timeline, evaluate, skipped) {
  exprs <- replace(blueprint$exprs, skipped, list(0))
  labels <- names(exprs)
  frame <- variables[labels]
  names(frame) <- labels
  is_skipped <- vapply(exprs, identical, NA, 0)
  frame[is_skipped] <- list(0)
  for (i in which(!is_skipped & (!vapply(exprs, is.symbol, NA) | lengths(frame) == 0))) {
    frame[i] <- list(evaluate(exprs[[i]], labels[[i]]))
  }
  needs_cast <- !is_bare_double_column(frame, timeline$rows) | labels %in% names(blueprint$codings)
  for (i in which(needs_cast & !is_skipped)) {
    expr <- exprs[[i]]
    label <- labels[[i]]
    check_row_count(frame[[i]], label, timeline$rows, expr)
    frame[[i]] <- if (i %in% attr(blueprint$terms, "offset")) {
      cast_offset(frame[[i]], label)
    } else if (is.null(blueprint$codings)) {
      infer_predictor_type(frame[[i]], label, is.symbol(expr))
    } else {
      cast_predictor(frame[[i]], label, blueprint$codings[[label]])
    }
    if (get_call_name(expr) %in% c("factor", "ordered") && length(expr) == 2) {
      # The levels of `factor(x)` come from the values of all series, and are not a declaration.
      attr(frame[[i]], "undeclared") <- TRUE
    }
  }
  frame
}

check_row_count <- function(x, label, row_count, expr) {
  if (is.function(x) || NROW(x) != row_count || length(dim(x)) > 2) {
    advice <- suggest_term_syntax(expr)
    abort_rollfit(
      c(
        "{.code {label}} must have a value for each of the {row_count} row{?s}, but is
         {describe_value(x)}.",
        i = if (!is.null(advice)) "{advice}"
      ),
      "formula"
    )
  }
}

cast_offset <- function(x, label) {
  if (NCOL(x) > 1) {
    abort_rollfit("{.code {label}} must be one column.", "formula")
  }
  as_numeric_predictor(x, label)
}

as_numeric_predictor <- function(x, label) {
  check_numeric(x, label, "predictor")
  drop_one_dimension(as_doubles(x))
}

# Casts a predictor in a model's initial data, which determine its type.
infer_predictor_type <- function(x, label, is_column) {
  if (is.logical(x) && !is.matrix(x) && !all(is.na(x))) {
    return(as.logical(x))
  }
  if (inherits(x, "agg_vec")) {
    return(as_trimmed_factor(replace(as.character(x), is.na(x), NA)))
  }
  if (!is_text(x)) {
    return(as_numeric_predictor(x, label))
  }
  if (NCOL(x) > 1) {
    abort_rollfit("{.code {label}} is text, so it must be one column.", "text")
  }
  categories <- as_trimmed_factor(x)
  # A factor created in the formula is intentional. Other text may be misparsed numbers or IDs.
  if (is_column || !is.factor(x)) {
    check_categories(categories, label, is.factor(x))
    attr(categories, "may_be_accident") <- TRUE
  }
  categories
}

# Casts a predictor in later data to the type that its `coding` records.
cast_predictor <- function(x, label, coding) {
  if (is.null(coding$levels)) {
    return(as_numeric_predictor(x, label))
  }
  if (!coding$is_logical) {
    return(as_trimmed_factor(if (is_text(x)) x else as.character(x)))
  }
  x <- as_numeric_predictor(x, label)
  if (any(x != 0 & x != 1, na.rm = TRUE)) {
    abort_rollfit("{.var {label}} must be logical, as it was in the first data.", "data")
  }
  as.logical(x)
}

# Responses and weights ----------------------------------------------------------------------------

# Returns the fields of a design that describe its responses: see `design_defaults`.
build_response_columns <- function(blueprint, evaluate, timeline) {
  y <- actual <- transforms <- list()
  user_names <- names2(blueprint$responses)
  for (i in seq_along(blueprint$responses)) {
    response <- blueprint$responses[[i]]
    name <- deparse_label(response$variable)
    evaluate_columns <- function(expr) {
      x <- evaluate(expr)
      check_row_count(x, deparse_label(expr), timeline$rows, expr)
      check_numeric(x, name, "response")
      split_columns(as_doubles(x), if (nzchar(user_names[[i]])) user_names[[i]] else name)
    }
    untransformed <- evaluate_columns(response$variable)
    actual <- c(actual, untransformed)
    y <- c(y, if (is.call(response$expr)) evaluate_columns(response$expr) else untransformed)
    steps <- lapply(response$transform, lapply, function(field) {
      if (is.language(field)) evaluate_columns(field)[[1]] else field
    })
    for (column in seq_along(untransformed)) {
      transform <- lapply(steps, resolve_scale_step, response, column, blueprint, timeline)
      if (length(transform) > 0) {
        check_invertible(untransformed[[column]], transform, response, timeline)
      }
      transforms <- c(transforms, list(transform))
    }
  }
  if (length(y) == 0 || length(y) > the$core$responses) {
    abort_rollfit("A model takes 1 to {the$core$responses} responses.", "limit")
  }
  labels <- make.unique(names(y))
  cumulative <- get_cumulative_kind(blueprint)
  if (!is.null(cumulative)) {
    check_distinct_times(timeline, "`cumulative()`")
    labels <- ifelse(labels %in% user_names, labels, format_cumulative_labels(labels, cumulative))
  }
  list(
    y = y,
    actual = actual,
    transforms = transforms,
    responses = labels,
    cumulative = cumulative,
    summands = if (!is.null(cumulative)) actual
  )
}

# Returns a transform `step` of `scale()` with its `constant`: the center or scale that each row's
# series fitted for response `column`. Any other step is returned unchanged.
resolve_scale_step <- function(step, response, column, blueprint, timeline) {
  if (is.null(step$path)) {
    return(step)
  }
  is_center <- step$name == "add"
  env <- new_formula_environment(blueprint)
  get_parameter <- function(call) {
    if (is.null(call)) {
      return(NA_real_)
    }
    call <- name_scale_arguments(if (length(step$path) > 0) call[[step$path]] else call)
    value <- eval(call[[if (is_center) "center" else "scale"]], env)
    if (is.numeric(value)) value[[column]] else as.double(!is_center)
  }
  calls <- blueprint$bases[[deparse_label(response$expr)]] %||% list(response$expr)
  parameters <- vapply(calls, get_parameter, 0)
  constant <- if (is_center) -parameters else 1 / parameters
  if (length(calls) > 1) {
    constant <- rep.int(constant, timeline$row_counts)
  }
  list(name = step$name, constant = constant)
}

# An even power is not invertible where its input is negative.
check_invertible <- function(actual, transform, response, timeline) {
  is_even_power <- function(step) step$name == "power" && step$constant %% 2 == 0
  power_index <- Position(is_even_power, transform, right = TRUE)
  if (is.na(power_index) || "box_cox" %in% all.names(response$expr)) {
    return(invisible())
  }
  negative_rows <- which(apply_transform(actual, transform[-seq_len(power_index)]) < 0)
  if (length(negative_rows) > 0) {
    label <- deparse_label(response$expr)
    rows <- format_row_numbers(get_data_row_numbers(negative_rows, timeline))
    abort_rollfit(
      c(
        "{.code {label}} can't be undone, as it loses the sign in {rows}.",
        i = "To forecast it as it is, write {.code I({label})}."
      ),
      "formula"
    )
  }
}

# Returns `weights` as non-negative doubles, or aborts.
check_weights <- function(weights, timeline) {
  check_numeric(weights, "weights", "argument")
  if (length(weights) != timeline$rows) {
    abort_argument(weights, "weights", "a number for each row")
  }
  weights <- as.vector(as_doubles(weights))
  if (min(weights, 0, na.rm = TRUE) < 0) {
    rows <- get_data_row_numbers(which(weights < 0), timeline)
    abort_rollfit("{.arg weights} is negative in {format_row_numbers(rows)}.", "weights")
  }
  weights
}
