# In an iterated forecast, a response lag that falls after the origin is replaced by the model's
# forecast. That is exact only for a column that is linear in such lags, so each one is rewritten as
# a linear form, `base + sum(slope * lag(series, lag))`.
#
# A form has a `base` and `lag_terms`, each of which has a `slope`, a `lag` and the index of its
# series (`response`). The series are the responses, followed by those derived from them: the level
# of a differenced response, and running totals.

# Returns the engine's `recursive_lags` (the form and the column index `term` of each recursive
# column) and the forms of the `derived` series. If `frame` has a value for each target instead of
# each row, `targets` has the targets' `row_counts` by series and their `evaluate` function.
find_recursive_lags <- function(blueprint, design, frame, timeline, evaluate, h, targets = NULL) {
  get_min_lag <- function(expr) get_lag_range(expr, blueprint$response_variables)[[1]]
  min_lags <- vapply(blueprint$exprs, get_min_lag, 0)
  recursive <- which(min_lags < h)
  if (length(recursive) == 0) {
    return(NULL)
  }
  if (length(blueprint$responses) != length(design$y)) {
    abort_rollfit(
      c(
        "Lags of a matrix response can't take the model's own forecasts.",
        i = "Name its columns, as in {.code cbind(a, b) ~ lag(a) + lag(b)}."
      ),
      "formula"
    )
  }
  context <- new_recursion_context(blueprint, evaluate, timeline, h, targets$evaluate %||% evaluate)
  forms <- lapply(recursive, function(i) {
    check_no_basis(names(frame)[[i]], blueprint)
    form <- if (is_lag_view(frame[[i]]) || is.double(frame[[i]]) && NCOL(frame[[i]]) == 1) {
      as_linear_form(blueprint$exprs[[i]], context)
    }
    form %||% abort_nonlinear(names(frame)[[i]], min_lags[[i]], is.logical(frame[[i]]))
  })

  terms <- blueprint$terms
  form_indices <- lapply(list_term_variables(terms), function(used) which(recursive %in% used))
  for (term in which(lengths(form_indices) > 1)) {
    max_horizon <- sort(min_lags[recursive[form_indices[[term]]]])[[2]]
    abort_nonlinear(attr(terms, "term.labels")[[term]], max_horizon)
  }
  # With the recursive variables set to 1, an interaction's column is their multiplier.
  row_counts <- targets$row_counts %||% timeline$row_counts
  delayedAssign("unit_frame", replace(frame, recursive, list(rep.int(1, sum(row_counts)))))
  delayedAssign("multipliers", build_model_columns(unit_frame, blueprint, row_counts)$x)
  columns <- lapply(which(design$assign %in% which(lengths(form_indices) == 1)), function(j) {
    term <- design$assign[[j]]
    multiplier <- if (attr(terms, "order")[[term]] == 1) 1 else get_block_column(multipliers, j)
    c(scale_form(forms[[form_indices[[term]]]], multiplier), term = j)
  })

  offsets <- attr(terms, "offset")
  if (any(recursive %in% offsets)) {
    constant_forms <- lapply(frame[setdiff(offsets, recursive)], new_constant_form)
    offset <- sum_forms(c(forms[recursive %in% offsets], constant_forms))
    columns <- c(columns, list(c(offset, term = length(design$terms) + 1)))
  }
  forms <- attach_lag_histories(c(columns, context$derived), context, by_row = is.null(targets))
  is_column <- seq_along(forms) <= length(columns)
  list(recursive_lags = forms[is_column], derived = forms[!is_column])
}

# Returns the mutable state of `as_linear_form()`: `exprs` has the expression of every series, and
# `derived` the form of each derived one. Bases and slopes come from `evaluate_targets`.
new_recursion_context <- function(blueprint, evaluate, timeline, h, evaluate_targets) {
  variable_names <- names(blueprint$input_variables)
  exprs <- lapply(list_response_expressions(blueprint), push_lags_inward, 0, variable_names)
  list2env(list(
    response_variables = blueprint$response_variables,
    variable_names = variable_names,
    timeline = timeline,
    h = h,
    exprs = exprs,
    response_count = length(exprs),
    derived = list(),
    evaluate_observed = function(expr) as.vector(as_doubles(evaluate(expr))),
    evaluate_targets = function(expr) as.vector(as_doubles(evaluate_targets(expr)))
  ))
}

# Adds `known` to each lag term: the lagged observations of its series. `by_row` is TRUE if slopes
# have a value for each row, and FALSE if for each target.
attach_lag_histories <- function(forms, context, by_row) {
  lag_terms <- do.call(c, lapply(forms, `[[`, "lag_terms"))
  check_recursive_lag_limit(max(0, vapply(lag_terms, `[[`, 0, "lag")), length(context$exprs))
  used_series <- unique(vapply(lag_terms, `[[`, 0, "response"))
  histories <- lapply(context$exprs[used_series], context$evaluate_observed)
  offsets <- compute_offsets(context$timeline$row_counts)
  attach_history <- function(lag_term) {
    known <- new_lag_view(histories[[match(lag_term$response, used_series)]], lag_term$lag, offsets)
    if (by_row && isTRUE(lag_term$is_masked)) {
      known <- replace(materialize_lag_view(known), which(lag_term$slope == 0), 0)
    }
    c(lag_term, list(known = known))
  }
  lapply(forms, function(form) {
    form$lag_terms <- lapply(form$lag_terms, attach_history)
    form
  })
}

check_recursive_lag_limit <- function(max_lag, series_count) {
  limit <- the$core$max_recursive_lags
  if (max_lag * series_count > limit) {
    abort_rollfit(
      "Responses times the longest lag below {.arg h} must be at most {limit}.",
      "limit"
    )
  }
}

# `as_linear_form()` evaluates subexpressions separately, without a term's fitted parameters.
check_no_basis <- function(label, blueprint) {
  if (!is.null(blueprint$bases[[label]])) {
    abort_rollfit(
      c(
        "{.code {label}} is fitted to the data, so it can't take the model's own forecasts.",
        i = "Make the lag of the response a term of its own, as in {.code lag(y):scale(x)}."
      ),
      "nonlinear"
    )
  }
}

abort_nonlinear <- function(label, max_horizon, is_logical = FALSE) {
  abort_rollfit(
    c(
      "{.code {label}} is not known to be linear in the response, so it can't be iterated.",
      x = if (is_logical) "It is logical, and a forecast is a number.",
      i = "With this term, {.arg h} can be at most {max_horizon}, or use
           {.code roll_lm(direct = TRUE)}.",
      i = "{.fn lag}, {.fn moving_mean}, {.fn moving_sum} and {.fn difference} of a numeric response
           can be iterated."
    ),
    "nonlinear"
  )
}

# From expressions to forms ------------------------------------------------------------------------

# Returns the form of `expr` lagged by `k`, or NULL if it is not linear in the series.
# `match_series(expr, lag, context)` returns the form of an `expr` that is a lagged series, or NULL.
as_linear_form <- function(expr, context, k = 0, match_series = match_lag_form) {
  expr <- push_lags_inward(expr, k, context$variable_names)
  min_lag <- get_lag_range(expr, context$response_variables)[[1]]
  if (min_lag >= context$h) {
    return(new_constant_form(context$evaluate_targets(expr)))
  }
  form <- match_series(expr, min_lag, context)
  if (!is.null(form)) {
    return(form)
  }
  as_form <- function(expr, k = 0) as_linear_form(expr, context, k, match_series)
  name <- get_call_name(expr)
  window <- parse_window(expr)
  if (name %in% c("+", "-", "*", "/")) {
    combine_forms(name, lapply(get_call_arguments(expr), as_form))
  } else if (is.null(window)) {
    expand_calendar_lag(expr, context, as_form)
  } else if (window$reach == Inf) {
    NULL
  } else if (name == "difference") {
    steps <- 0:window$numbers[[2]]
    forms <- lapply(steps * window$numbers[[1]], as_form, expr = window$x)
    sum_forms(forms, (-1)^steps * choose(max(steps), steps))
  } else {
    # The part of the window that is observed at every horizon remains one moving sum.
    width <- window$numbers
    recursive_count <- min(width, context$h - min_lag)
    check_recursive_lag_limit(min_lag + recursive_count - 1, context$response_count)
    forms <- lapply(seq_len(recursive_count) - 1, as_form, expr = window$x)
    observed <- if (recursive_count < width) {
      list(as_form(call("moving_sum", window$x, width - recursive_count), recursive_count))
    }
    sum_forms(c(forms, observed), if (name == "moving_mean") 1 / width else 1)
  }
}

# Returns the form of an expression that reads the response through one calendar lag, or NULL. In
# each row the lag is a fixed distance, so the form is a sum of one masked form for each distance.
expand_calendar_lag <- function(expr, context, as_form) {
  is_recursive <- function(lag) get_lag_range(lag, context$response_variables)[[1]] < context$h
  lags <- unique(Filter(is_recursive, find_calls(list(expr), "lag")))
  if (length(lags) != 1) {
    return(NULL)
  }
  outer <- lags[[1]]
  lag <- if (is_calendar_lag(outer)) outer else outer[[2]]
  k <- if (is_calendar_lag(outer)) 0 else outer[[3]]
  if (!is_calendar_lag(lag) || length(k) > 1) {
    return(NULL)
  }
  substitute_distance <- function(expr, distance) {
    if (identical(expr, outer)) {
      call("lag", lag[[2]], distance)
    } else if (is_terminal_expression(expr)) {
      expr
    } else {
      map_call_arguments(expr, substitute_distance, distance)
    }
  }
  distances <- measure_calendar_lag(lag, k, context$evaluate_targets)
  is_within_horizon <- (distances < context$h) %in% TRUE
  forms <- lapply(unique(distances[is_within_horizon]), function(distance) {
    form <- as_form(substitute_distance(expr, distance))
    if (!is.null(form)) mask_form(form, distances %in% distance)
  })
  observed <- new_constant_form(replace(context$evaluate_targets(expr), is_within_horizon, 0))
  sum_forms(c(forms, list(observed)))
}

# Returns the form of `expr` if it is a series lagged by `lag`, deriving the series if necessary.
match_lag_form <- function(expr, lag, context) {
  is_lag_of <- function(x) identical(expr, push_lags_inward(x, lag, context$variable_names))
  series <- Position(is_lag_of, context$exprs)
  for (response in seq_len(context$response_count)) {
    level <- if (is.na(series)) {
      find_level_expression(context$exprs[[response]], context$response_variables)
    }
    if (!is.null(level) && is_lag_of(level)) {
      series <- derive_level_series(level, response, context)
    }
  }
  if (!is.na(series)) {
    return(new_lag_form(series, lag))
  }
  unlagged <- if (is_lag(expr)) expr[[2]] else expr
  if (identical(parse_window(unlagged)$reach, Inf)) {
    series <- derive_running_series(unlagged, context)
    if (!is.na(series)) new_lag_form(series, if (is_lag(expr)) expr[[3]] else 0)
  }
}

# Returns the unlagged subexpression in which a response is linear, such as `log(y)` in
# `difference(log(y))`.
find_level_expression <- function(expr, response_variables) {
  is_linear <- get_call_name(expr) %in% c("+", "-", "*", "/") || !is.null(parse_window(expr))
  args <- if (is_linear) get_call_arguments(expr)
  args <- Filter(function(arg) get_lag_range(arg, response_variables)[[1]] == 0, args)
  if (length(args) == 1) find_level_expression(args[[1]], response_variables) else expr
}

# Solves the response with index `response` for its `level`, and returns the new series' index.
# Returns NA if the response also reads other variables, which may be unknown at the origin.
derive_level_series <- function(level, response, context) {
  expr <- context$exprs[[response]]
  if (uses_any_variable(expr, setdiff(context$variable_names, all.vars(level)))) {
    return(NA)
  }
  series <- length(context$exprs) + 1
  match_level <- function(expr, lag, context) {
    if (identical(expr, push_lags_inward(level, lag, context$variable_names))) {
      new_lag_form(series, lag)
    }
  }
  form <- as_linear_form(expr, context, match_series = match_level)
  is_unlagged <- vapply(form$lag_terms, `[[`, 0, "lag") == 0
  slope <- if (any(is_unlagged)) form$lag_terms[[which(is_unlagged)]]$slope
  if (length(slope) != 1 || !isTRUE(slope != 0)) {
    return(NA)
  }
  form$lag_terms <- form$lag_terms[!is_unlagged]
  solution <- sum_forms(list(new_lag_form(response, 0), form), c(1, -1) / slope)
  add_derived_series(level, solution, context)
}

# Returns the series index of a moving mean or sum with `k = Inf`, or NA if it is not linear.
derive_running_series <- function(expr, context) {
  x <- parse_window(expr)$x
  expr <- call(get_call_name(expr), x, Inf)
  series <- Position(function(other) identical(other, expr), context$exprs)
  if (!is.na(series)) {
    return(series)
  }
  if (get_call_name(expr) == "moving_sum") {
    # This may add series, so it must precede the computation of the new index.
    form <- as_linear_form(x, context)
    form <- sum_forms(list(form, new_lag_form(length(context$exprs) + 1, 1)))
    return(if (is.null(form)) NA else add_derived_series(expr, form, context))
  }
  sum_series <- derive_running_series(call("moving_sum", x, Inf), context)
  if (is.na(sum_series)) {
    return(NA)
  }
  count <- compute_running_window(context$evaluate_observed(x), x, "count", context$timeline)
  form <- c(new_lag_form(sum_series, 0), list(count = compute_lag(count, 1, context$timeline)))
  add_derived_series(expr, form, context)
}

add_derived_series <- function(expr, form, context) {
  context$exprs <- c(context$exprs, list(expr))
  context$derived <- c(context$derived, list(form))
  length(context$exprs)
}

# Arithmetic on forms ------------------------------------------------------------------------------

new_constant_form <- function(base) {
  list(base = base, lag_terms = list())
}

new_lag_form <- function(series, lag) {
  list(base = 0, lag_terms = list(list(response = series, lag = lag, slope = 1)))
}

# Applies an arithmetic `operator` to `forms`. Returns NULL if the result is not linear.
combine_forms <- function(operator, forms) {
  if (operator %in% c("+", "-")) {
    return(sum_forms(forms, if (operator == "+") 1 else utils::tail(c(1, -1), length(forms))))
  }
  left <- forms[[1]]
  right <- forms[[2]]
  if (is.null(left) || is.null(right)) {
    NULL
  } else if (length(right$lag_terms) == 0) {
    scale_form(left, if (operator == "*") right$base else 1 / right$base)
  } else if (length(left$lag_terms) == 0 && operator == "*") {
    scale_form(right, left$base)
  }
}

# Returns the weighted sum of `forms`, with one term per series and lag, or NULL if any is NULL.
sum_forms <- function(forms, weights = 1) {
  if (any(vapply(forms, is.null, NA))) {
    return(NULL)
  }
  forms <- Map(scale_form, unname(forms), weights)
  sum_field <- function(records, name) Reduce(`+`, lapply(records, `[[`, name))
  lag_terms <- do.call(c, lapply(forms, `[[`, "lag_terms"))
  keys <- vapply(lag_terms, function(lag_term) paste(lag_term$response, lag_term$lag), "")
  merged_terms <- lapply(vctrs::vec_group_loc(keys)$loc, function(indices) {
    replace(lag_terms[[indices[[1]]]], "slope", list(sum_field(lag_terms[indices], "slope")))
  })
  list(base = sum_field(forms, "base"), lag_terms = merged_terms)
}

# Equal slopes, as in a moving mean, are scaled once, so that they share memory.
scale_form <- function(form, multiplier) {
  if (identical(multiplier, 1)) {
    return(form)
  }
  slopes <- lapply(form$lag_terms, `[[`, "slope")
  distinct <- unique(slopes)
  scaled <- lapply(distinct, `*`, multiplier)[vctrs::vec_match(slopes, distinct)]
  set_slope <- function(lag_term, slope) replace(lag_term, "slope", list(slope))
  list(base = form$base * multiplier, lag_terms = Map(set_slope, form$lag_terms, scaled))
}

# Sets `form` to zero where `keep` is FALSE, even where its series are missing.
mask_form <- function(form, keep) {
  mask_lag_term <- function(lag_term) {
    replace(lag_term, c("slope", "is_masked"), list(ifelse(keep, lag_term$slope, 0), TRUE))
  }
  list(base = ifelse(keep, form$base, 0), lag_terms = lapply(form$lag_terms, mask_lag_term))
}
