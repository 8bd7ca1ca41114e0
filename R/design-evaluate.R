# Evaluates a formula's expressions on the rows of a timeline.

# Returns `evaluate(expr, label)`, which evaluates an expression in standard form on all rows.
#
# Under `with_cache()`, row-wise values are cached. A caller that evaluates different lags for each
# horizon passes the terms of horizon 1 as `unshifted_exprs`. Terms that equal those are always
# cached, and other lags and moving windows never, so the cache does not grow with the horizon.
new_evaluator <- function(blueprint, variables, timeline, unshifted_exprs = NULL) {
  delayedAssign("mask", new_mask(blueprint, variables, timeline))
  function(expr, label = deparse_label(expr)) {
    if (is.symbol(expr) && !is.null(value <- variables[[as.character(expr)]])) {
      return(value)
    }
    with_evaluation_context(expr, label, variables, {
      bases <- blueprint$bases[[label]]
      # A cache hit on an unshifted term needs no analysis of the expression.
      delayedAssign(
        "is_rowwise_expr",
        is_rowwise(expr, names(variables), new_formula_environment(blueprint))
      )
      compute_value <- function() {
        if (is_rowwise_expr) {
          eval(expr, mask)
        } else if (!is.null(bases) && is_batchable_basis(expr, blueprint, variables)) {
          evaluate_bases_in_batch(expr, bases, mask, timeline$row_counts)
        } else {
          evaluate_by_series(expr, bases, blueprint, variables, timeline)
        }
      }
      is_cacheable <- identical(expr, unshifted_exprs[[label]]) ||
        is_rowwise_expr && (is.null(unshifted_exprs) || !may_depend_on_horizon(expr))
      if (is_cacheable) {
        get_cached(
          build_expression_key(expr, bases, blueprint, variables, timeline),
          compute_value()
        )
      } else {
        compute_value()
      }
    })
  }
}

may_depend_on_horizon <- function(expr) {
  any(all.names(expr) %in% c("lag", "moving_sum", "moving_mean"))
}

# Returns everything that determines the value of `expr`.
build_expression_key <- function(expr, bases, blueprint, variables, timeline) {
  context <- blueprint[c("constants", "session", "first_trend")]
  list(expr, timeline, select_used_variables(expr, variables), context, bases)
}

# Runs `code`, and rethrows a foreign error as a failure to evaluate `expr`.
with_evaluation_context <- function(expr, label, variables, code) {
  withCallingHandlers(code, error = function(error) {
    if (!inherits(error, "rollfit_error") && !is_resource_error(error)) {
      text <- Filter(is.character, select_used_variables(expr, variables))
      advice <- suggest_term_syntax(expr) %||%
        if (length(text) > 0) {
          paste0("`", names(text)[[1]], "` is text. ", explain_text_values(text[[1]]))
        }
      message <- c("Can't evaluate {.code {label}}.", i = if (!is.null(advice)) "{advice}")
      abort_rollfit(message, "formula", parent = error)
    }
  })
}

# Evaluates an expression that may not be row-wise on one series at a time. `bases` is NULL, or a
# list of each series' fitted version of `expr`.
evaluate_by_series <- function(expr, bases, blueprint, variables, timeline) {
  offsets <- compute_offsets(timeline$row_counts)
  inputs <- select_used_variables(expr, variables)
  values <- lapply(seq_along(offsets), function(series) {
    series_expr <- if (is.null(bases)) expr else bases[[series]]
    if (!is.null(series_expr)) {
      slice <- slice_timeline(timeline, series, before = offsets[[series]])
      series_inputs <- lapply(inputs, vctrs::vec_slice, slice$order)
      check_series_rows(evaluate_on_slice(series_expr, blueprint, series_inputs, slice), slice$rows)
    }
  })
  if (length(values) == 1) values[[1]] else concatenate_series_values(values, timeline$row_counts)
}

# Concatenates the `values` of all series. A NULL element becomes missing values.
concatenate_series_values <- function(values, row_counts) {
  # Subsetting a matrix drops the parameters of its basis, which differ between series.
  values <- lapply(values, function(x) {
    if (is.matrix(x)) x[seq_len(nrow(x)), , drop = FALSE] else strip_as_is(x)
  })
  is_null <- vapply(values, is.null, NA)
  first <- values[!is_null][[1]]
  if (inherits(first, "difftime")) {
    # Concatenating difftimes would convert all series to one unit.
    values[!is_null] <- lapply(values[!is_null], as.double)
  } else if (is.factor(first)) {
    factors <- values[!is_null]
    add_levels <- function(levels, x) merge_levels(levels, levels(x), x)
    levels <- Reduce(add_levels, factors[!duplicated(lapply(factors, levels))], NULL)
    values[!is_null] <- lapply(factors, factor, levels, ordered = is.ordered(first))
  }
  values[is_null] <- lapply(row_counts[is_null], vctrs::vec_init, x = values[!is_null][[1]])
  result <- vctrs::list_unchop(values)
  has_same_levels <- identical(levels(result), levels(first))
  attr(result, "contrasts") <- if (has_same_levels) attr(first, "contrasts")
  result
}

# Evaluates `expr` on a `slice` from `slice_timeline()`, whose variables are `inputs`. Calls such as
# `decompose(y)$trend` read the frequency of a `ts`, so it is restored for them.
evaluate_on_slice <- function(expr, blueprint, inputs, slice) {
  if (slice$kind != "ts" || !has_computed_member(expr)) {
    return(eval(expr, new_mask(blueprint, inputs, slice)))
  }
  is_series <- vapply(inputs, function(x) is_bare_numeric(x) && NROW(x) == slice$rows, NA)
  restore_ts <- function(x) stats::ts(x, start = slice$time[[1]], frequency = slice$frequency)
  inputs[is_series] <- lapply(inputs[is_series], restore_ts)
  value <- eval(expr, new_mask(blueprint, inputs, slice))
  if (stats::is.ts(value)) `attr<-`(unclass(value), "tsp", NULL) else value
}

check_series_rows <- function(x, row_count) {
  if (NROW(x) != row_count) {
    stop("It has ", NROW(x), " values for a series of ", row_count, " rows.", call. = FALSE)
  }
  x
}

# Lag views ----------------------------------------------------------------------------------------

# Returns `views`, the variables that can be a `new_lag_view()`, by label, and a version of
# `evaluate` that reuses their source columns.
find_lag_views <- function(blueprint, variables, timeline, evaluate) {
  force(evaluate)
  exprs <- blueprint$exprs
  is_single_lag <- function(expr) is.call(expr) && is_lag(expr) && length(expr[[3]]) == 1
  indices <- which(vapply(exprs, is_single_lag, NA))
  # With tied times, `compute_lag()` must run to raise its error.
  if (length(indices) == 0 || has_tied_times(timeline)) {
    return(list(views = list(), evaluate = evaluate))
  }
  terms <- blueprint$terms
  in_interactions <- unlist(list_term_variables(terms)[attr(terms, "order") > 1])
  lags <- exprs[indices[!indices %in% c(in_interactions, attr(terms, "offset"))]]
  lags <- lags[!names(lags) %in% names(blueprint$codings)]
  sources <- lapply(lags, `[[`, 2)
  sources <- sources[!duplicated(sources)]
  evaluate_source <- function(source, label) {
    x <- if (is_rowwise(source, names(variables), new_formula_environment(blueprint))) {
      evaluate(source, label)
    }
    if (is.numeric(x) && is.null(attributes(x)) && length(x) == timeline$rows) as.double(x)
  }
  columns <- Map(evaluate_source, sources, names(sources))
  get_source_column <- function(expr) {
    for (i in seq_along(sources)) {
      if (identical(sources[[i]], expr)) {
        return(columns[[i]])
      }
    }
  }
  offsets <- compute_offsets(timeline$row_counts)
  views <- lapply(lags, function(lag) {
    column <- get_source_column(lag[[2]])
    if (!is.null(column)) new_lag_view(column, lag[[3]], offsets)
  })
  list(views = views[lengths(views) > 0], evaluate = function(expr, ...) {
    get_source_column(expr) %||% evaluate(expr, ...)
  })
}

# Frozen levels ------------------------------------------------------------------------------------

# In `relevel(factor(g), "b")` the levels would depend on the rows of each update. So they are
# written into the call, and `frozen_levels` records each `expr` and its `levels`.
freeze_levels <- function(blueprint, variables, timeline) {
  delayedAssign("mask", new_mask(blueprint, variables, timeline))
  frozen_levels <- list()
  freeze_call <- function(expr) {
    # `fit_bases()` freezes factors whose integer codes are read.
    if (is_terminal_expression(expr) || reads_factor_codes(expr)) {
      return(expr)
    }
    expr <- map_call_arguments(expr, freeze_call)
    call <- if (get_call_name(expr) %in% factor_functions) match.call(factor, expr)
    if (is.null(call) || !is.null(call$levels) || is.null(call$x)) {
      return(expr)
    }
    value <- eval(call[names2(call) != "labels"], mask)
    call$levels <- levels(value)
    call$ordered <- is.ordered(value)
    call[[1]] <- quote(factor)
    frozen_levels[[length(frozen_levels) + 1]] <<- list(expr = call$x, levels = call$levels)
    call
  }
  exprs <- lapply(blueprint$exprs, function(expr) {
    # The codings already store the levels of an outermost `factor(x)`.
    is_factor_call <- get_call_name(expr) %in% factor_functions && length(expr) == 2
    if (is_factor_call) map_call_arguments(expr, freeze_call) else freeze_call(expr)
  })
  weights <- freeze_call(blueprint$weights)
  new_blueprint(exprs = exprs, weights = weights, frozen_levels = frozen_levels, from = blueprint)
}

check_frozen_levels <- function(blueprint, variables, timeline) {
  for (frozen in blueprint$frozen_levels) {
    value <- new_evaluator(blueprint, variables, timeline)(frozen$expr)
    impose_levels(value, frozen$levels, deparse_label(frozen$expr))
  }
}
