# Empirical checks on terms that are not known to be row-wise. A term looks ahead if its values
# change when later rows are removed. It looks back if they change when earlier rows are removed.

# Fits the bases on a model's initial data and, if `is_causal`, rejects terms that look ahead.
# `training` has each series' first training rows, or is NULL if they are not known yet.
fit_blueprint_bases <- function(blueprint, variables, timeline, training, is_causal = TRUE) {
  check_text_operands(blueprint, variables)
  exprs <- list_series_expressions(blueprint)
  if (length(exprs) == 0) {
    return(blueprint)
  }
  fit_term <- function(expr, label) {
    # The timeline of one series has no keys, so a later error could not name the series.
    if (has_tied_times(timeline) && get_lag_depth(expr) > 0) {
      check_distinct_times(timeline, paste0("`", label, "`"))
    }
    with_evaluation_context(expr, label, variables, {
      check_basis_width(expr, label, new_mask(blueprint, variables, timeline))
      rows <- training %||% if (is_simple_difftime(expr)) lapply(timeline$row_counts, seq_len)
      bases <- fit_bases_in_batch(expr, blueprint, variables, timeline, rows)
      if (is.null(bases)) {
        bases <- fit_series_bases(expr, blueprint, variables, timeline, rows)
        if (is_causal && detect_look_ahead(expr, bases, blueprint, variables, timeline)) {
          abort_look_ahead(expr, label, blueprint, is_fitted = !is.null(bases))
        }
      }
      bases
    })
  }
  list_lead_variables <- function(expr, label) {
    with_evaluation_context(expr, label, variables, {
      lapply(find_leads(expr, blueprint, variables, timeline), all.vars)
    })
  }
  bases <- Map(fit_term, exprs, names(exprs))
  lead_variables <- as.character(unlist(Map(list_lead_variables, exprs, names(exprs))))
  lead_variables <- intersect(names(variables), lead_variables)
  new_blueprint(bases = bases, lead_variables = lead_variables, from = blueprint)
}

# Look-ahead ---------------------------------------------------------------------------------------

abort_look_ahead <- function(expr, label, blueprint, is_fitted) {
  fittable_functions <- c(basis_functions, factor_functions, "interaction", "difftime")
  advice <- if (!is_fitted && any(fittable_functions %in% all.names(expr))) {
    c(i = "Give {.arg start} or a count {.arg window}, and it is fixed on the first training set.")
  } else {
    is_response <- any(vapply(list_response_expressions(blueprint), identical, NA, expr))
    c(
      i = "Use only the current row and earlier ones, or fix its constants beforehand.",
      if (is_response) lead_response_hints,
      i = if (!is_response) "If a predictor is known ahead, wrap the whole call in {.fn known}."
    )
  }
  abort_rollfit(
    c("{.code {label}} looks ahead: its earlier values change with later rows.", advice),
    "look_ahead"
  )
}

# Returns the arguments of `known()` in `expr` that read later rows.
find_leads <- function(expr, blueprint, variables, timeline) {
  reads_later_rows <- function(x) {
    # A basis is fitted on the first training rows, so only its argument can read later rows.
    inputs <- if (has_basis(x)) lapply(find_calls(list(x), basis_functions), `[[`, 2) else list(x)
    any(c("lead", "lead_rows") %in% list_called_functions(x)) ||
      any(vapply(inputs, detect_look_ahead, NA, NULL, blueprint, variables, timeline))
  }
  Filter(reads_later_rows, lapply(find_calls(list(expr), "known", within = TRUE), `[[`, 2))
}

# Whether `expr`, or any series' fitted version in `bases`, looks ahead outside `known()`. The
# prefix lengths of a series sum to a bounded multiple of its row count, so the cost is linear.
detect_look_ahead <- function(expr, bases, blueprint, variables, timeline) {
  mask <- new_mask(blueprint, variables, timeline)
  shared_probes <- list_probes(expr, mask)
  if (length(shared_probes) == 0) {
    return(FALSE)
  }
  row_offsets <- compute_offsets(timeline$row_counts)
  point_offsets <- compute_offsets(timeline$point_counts)
  inputs <- select_used_variables(expr, variables)
  missing_rows <- find_missing_run_starts(inputs)
  missing_series <- factor(findInterval(missing_rows - 1L, row_offsets), seq_along(row_offsets))
  missing_rows <- split(missing_rows, missing_series)
  for (series in if (is.null(bases)) seq_along(row_offsets) else which(lengths(bases) > 0)) {
    row_count <- timeline$row_counts[[series]]
    prefix_lengths <- choose_prefix_lengths(
      timeline,
      series,
      point_offsets[[series]],
      missing_rows[[series]]
    )
    series_inputs <- lapply(inputs, vctrs::vec_slice, row_offsets[[series]] + seq_len(row_count))
    evaluate_prefix <- function(expr, values, n, reads_timeline) {
      values <- lapply(values, function(x) if (NROW(x) == row_count) slice_head(x, n) else x)
      if (!reads_timeline) {
        return(eval(expr, values, mask))
      }
      slice <- slice_timeline(timeline, series, seq_len(n), row_offsets[[series]])
      evaluate_on_slice(expr, blueprint, values, slice)
    }
    for (probe in if (is.null(bases)) shared_probes else list_probes(bases[[series]], mask)) {
      looks_ahead <- suppressWarnings(differs_on_prefixes(
        probe,
        evaluate_prefix,
        series_inputs,
        row_count,
        prefix_lengths
      ))
      if (looks_ahead) {
        return(TRUE)
      }
    }
  }
  FALSE
}

# Returns a probe for each subexpression of `expr` that may look ahead. In a probe's `expr`, symbols
# replace the `trusted` calls, which are evaluated once on the full series: `known()` and backward
# calls. The argument of a backward call is a separate probe, since `lag(lead(y))` would hide it.
list_probes <- function(expr, mask) {
  if (is_rowwise(expr, names(mask), mask)) {
    return(list())
  }
  trusted <- list()
  replace_trusted <- function(expr) {
    # A factor's codes depend on the levels of every row.
    has_codes <- any(all.names(expr) %in% c(factor_functions, "interaction"))
    if (get_call_name(expr) == "known" || is_backward_call(expr, mask) && !has_codes) {
      name <- paste0(".trusted_", length(trusted))
      trusted[[name]] <<- expr
      as.symbol(name)
    } else if (is_terminal_expression(expr)) {
      expr
    } else {
      map_call_arguments(expr, replace_trusted)
    }
  }
  outer <- replace_trusted(expr)
  calls <- unname(c(trusted, find_calls(list(outer), "lag")))
  backward_calls <- Filter(function(call) get_call_name(call) != "known", calls)
  inner_probes <- do.call(c, lapply(backward_calls, function(call) list_probes(call[[2]], mask)))
  if (is_rowwise(outer, c(names(mask), names(trusted)), mask)) {
    return(inner_probes)
  }
  reads_timeline <- any(list_called_functions(outer) %in% names(parent.env(mask))) ||
    has_computed_member(outer)
  # With a `default`, `dplyr::lead()` of a sparse variable can agree on every prefix.
  is_lead <- any(vapply(find_calls(list(outer), "lead"), get_function_package, "", mask) == "dplyr")
  probe <- list(expr = outer, trusted = trusted, reads_timeline = reads_timeline, is_lead = is_lead)
  c(list(probe), inner_probes)
}

# Whether a call reads only the current and earlier rows of its first argument.
is_backward_call <- function(expr, mask) {
  if (is_lag(expr)) {
    return(TRUE)
  }
  is_cumulative <- get_call_name(expr) %in% c("cumsum", "cumprod", "cummax", "cummin")
  is_cumulative &&
    length(expr) == 2 &&
    is_standard_function(expr, mask) &&
    is_rowwise(expr[[2]], names(mask), mask)
}

# Whether the value of `probe` on some prefix of a series differs from that on all its rows.
differs_on_prefixes <- function(probe, evaluate_prefix, inputs, row_count, prefix_lengths) {
  values <- c(inputs, lapply(probe$trusted, evaluate_prefix, inputs, row_count, TRUE))
  expected <- evaluate_prefix(probe$expr, values, row_count, probe$reads_timeline)
  check_series_rows(expected, row_count)
  for (n in prefix_lengths) {
    # Some functions fail on short inputs.
    actual <- try_or_default(evaluate_prefix(probe$expr, values, n, probe$reads_timeline))
    is_equal <- is.null(actual) ||
      is.null(attributes(expected)) && identical(actual, expected[seq_len(n)]) ||
      has_same_first_rows(actual, expected, n)
    if (!is_equal) {
      return(TRUE)
    }
  }
  probe$is_lead
}

slice_head <- function(x, n) {
  if (is.null(attributes(x))) x[seq_len(n)] else vctrs::vec_slice(x, seq_len(n))
}

# Returns the row counts of the prefixes to test. Short prefixes are cheap and detect most cases.
# Two long ones differ by one, so both can't end at the boundary of a blockwise computation. One
# that ends at `missing_rows` detects interpolation. `point_offset` counts the time points of
# earlier series.
choose_prefix_lengths <- function(timeline, series, point_offset, missing_rows) {
  point_count <- timeline$point_counts[[series]]
  missing_rows <- missing_rows[seq_len(min(length(missing_rows), 4))]
  missing_points <- (get_row_points(missing_rows, timeline) %||% missing_rows) - point_offset
  ends <- c(1:3, 2^(2:12) + 1, missing_points, point_count %/% 2 + 0:1, point_count - 1)
  ends <- unique(ends[ends >= 1 & ends < point_count])
  count_rows_through(point_offset + ends, timeline) - count_rows_through(point_offset, timeline)
}

# Returns the rows at which a run of missing values begins in any of `inputs`.
find_missing_run_starts <- function(inputs) {
  find_preceding_rows <- function(x) which(diff(vctrs::vec_detect_complete(x)) < 0)
  sort(as.integer(unlist(lapply(Filter(anyNA, inputs), find_preceding_rows)))) + 1L
}

# Whether the first `n` rows of `a` and `b` are equal, to a relative tolerance of 1e-13.
has_same_first_rows <- function(a, b, n) {
  if (NROW(a) < n || NCOL(a) != NCOL(b)) {
    return(FALSE)
  }
  flatten_head <- function(x) {
    x <- if (is.factor(x)) as.character(x) else unclass(x)
    as.vector(if (is.matrix(x)) x[seq_len(n), ] else x[seq_len(n)])
  }
  a <- flatten_head(a)
  b <- flatten_head(b)
  is_close <- if (is.numeric(a) && is.numeric(b)) a == b | abs(a - b) <= 1e-13 * abs(b) else a == b
  all(is.na(a) == is.na(b)) && all(is_close, na.rm = TRUE)
}

# Look-back ----------------------------------------------------------------------------------------

# These are rejected by name, since on some data they pass the empirical check.
look_back_functions <- c(
  c("cumsum", "cumprod", "cummax", "cummin", "cummean", "cumany", "cumall"),
  c("diff", "seq_along", "row_number", "duplicated", "rank", "shift", "na.locf")
)

# Aborts if a term needs rows that a streaming model lacks: later rows, or rows before its lags.
check_no_look_back <- function(blueprint, variables, timeline) {
  for (expr in blueprint$exprs) {
    if (is.call(expr) && !any(all.names(expr) %in% c(names(variables), special_functions))) {
      abort_external_variables(deparse_label(expr))
    }
  }
  exprs <- list_series_expressions(blueprint)
  longest_series <- utils::head(order(timeline$row_counts, decreasing = TRUE), 5)
  for (label in names(exprs)) {
    if (length(find_leads(exprs[[label]], blueprint, variables, timeline)) > 0) {
      abort_rollfit(
        c(
          "{.code {label}} reads later rows, which a streaming model has not been given.",
          i = "Compute it as a column."
        ),
        "look_ahead"
      )
    }
    looks_back <- function(series) {
      expr <- blueprint$bases[[label]][[series]] %||% exprs[[label]]
      # Running totals are stored by label, which fitting a basis would change.
      !identical(find_running_totals(list(expr)), find_running_totals(exprs[label])) ||
        differs_on_suffixes(drop_running_totals(expr), blueprint, variables, timeline, series)
    }
    is_listed <- length(find_calls(exprs[label], look_back_functions)) > 0
    if (is_listed || any(vapply(longest_series, looks_back, NA))) {
      abort_rollfit(
        c(
          "{.code {label}} depends on other rows, which a streaming model does not keep.",
          i = "Use {.fn lag}, {.fn moving_sum} or {.fn moving_mean}, or compute it as a column."
        ),
        "look_back"
      )
    }
  }
}

# Replaces each window with `k = Inf` by its argument. Its total is stored, so it needs no old rows.
drop_running_totals <- function(expr) {
  window <- parse_window(expr)
  if (identical(window$reach, Inf)) {
    drop_running_totals(window$x)
  } else if (is_terminal_expression(expr)) {
    expr
  } else {
    map_call_arguments(expr, drop_running_totals)
  }
}

# Whether `expr` on some suffix of `series` differs, beyond the maximum lag, from that on all rows.
differs_on_suffixes <- function(expr, blueprint, variables, timeline, series) {
  max_lag <- get_max_lag(blueprint)
  evaluate <- function(slice) {
    inputs <- lapply(select_used_variables(expr, variables), vctrs::vec_slice, slice$order)
    value <- suppressWarnings(evaluate_on_slice(expr, blueprint, inputs, slice))
    if (is.factor(value)) value else unclass(value)
  }
  full <- slice_timeline(timeline, series)
  full_value <- evaluate(full)
  skip_counts <- unique(c(1:3, full$point_counts %/% 2L, full$point_counts - max_lag - 1:3))
  for (skip_count in skip_counts[skip_counts >= 1 & skip_counts < full$point_counts - max_lag]) {
    first_row <- count_rows_through(as.integer(skip_count), full) + 1L
    suffix <- slice_timeline(timeline, series, seq2(first_row, full$rows))
    value <- try_or_default(evaluate(suffix))
    rows <- seq2(max_lag + 1, suffix$rows)
    if (NROW(value) == suffix$rows) {
      expected <- vctrs::vec_slice(full_value, rows + full$rows - suffix$rows)
      if (!has_same_first_rows(vctrs::vec_slice(value, rows), expected, length(rows))) {
        return(TRUE)
      }
    }
  }
  FALSE
}
