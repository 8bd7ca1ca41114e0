# Data-dependent terms are fitted once, on the first training rows of each series: bases such as
# `poly()`, the unit of a `difftime()`, and a factor's integer codes. A fitted expression has the
# resulting parameters written into its call, as by `makepredictcall()`.
#
# `training` is a list of each series' training rows, numbered within the series.

# Fits the bases of the series that have none yet.
fit_missing_bases <- function(blueprint, variables, timeline, training) {
  bases <- blueprint$bases
  for (label in names(bases)) {
    is_unfitted <- lengths(bases[[label]]) == 0
    if (any(is_unfitted)) {
      expr <- list_series_expressions(blueprint)[[label]]
      rows <- replace(training, !is_unfitted, list(NULL))
      fitted <- with_error_context(
        fit_bases_in_batch(expr, blueprint, variables, timeline, rows) %||%
          fit_series_bases(expr, blueprint, variables, timeline, rows),
        "Can't fix {.code {label}} on the first rows of a new series.",
        "formula"
      )
      if (!is.null(fitted)) {
        bases[[label]][is_unfitted] <- fitted[is_unfitted]
      }
    }
  }
  new_blueprint(bases = bases, from = blueprint)
}

# Returns a list of the fitted `expr` of each series, with NULL for a series that has no `training`
# rows. Returns NULL if `expr` has nothing to fit.
fit_series_bases <- function(expr, blueprint, variables, timeline, training) {
  if (sum(lengths(training)) == 0) {
    return(NULL)
  }
  UseMethod("fit_series_bases", timeline)
}

#' @export
fit_series_bases.default <- function(expr, blueprint, variables, timeline, training) {
  bases <- vector("list", length(training))
  offsets <- compute_offsets(timeline$row_counts)
  for (series in which(lengths(training) > 0)) {
    slice <- slice_timeline(timeline, series, before = offsets[[series]])
    mask <- slice_mask(expr, blueprint, variables, slice)
    bases[[series]] <- fit_bases(expr, mask, training[[series]], slice$rows)
    if (identical(bases[[series]], expr)) {
      return(NULL)
    }
  }
  bases
}

#' @export
fit_series_bases.rollfit_pooled_timeline <- function(
  expr,
  blueprint,
  variables,
  timeline,
  training
) {
  rows <- group_basis_rows(timeline, training)$training_rows
  fitted <- fit_bases(expr, new_mask(blueprint, variables, timeline), rows, timeline$rows)
  if (!identical(fitted, expr)) rep(list(fitted), length(training))
}

# Returns `expr` fitted on `training_rows`, which index the `row_count` rows of `mask`.
fit_bases <- function(expr, mask, training_rows, row_count) {
  if (is_terminal_expression(expr)) {
    return(expr)
  }
  expr <- map_call_arguments(expr, fit_bases, mask, training_rows, row_count)
  if (reads_factor_codes(expr)) {
    return(map_call_arguments(expr, freeze_factor_codes, mask, training_rows))
  }
  name <- get_call_name(expr)
  if (name %in% c(rowwise_functions, special_functions)) {
    return(expr)
  }
  fit_call <- function() {
    args <- lapply(get_call_arguments(expr), eval, mask)
    is_per_row <- vapply(args, NROW, 0) == row_count
    is_complete <- Reduce(`&`, lapply(args[is_per_row], vctrs::vec_detect_complete), TRUE)
    rows <- training_rows[rep_len(is_complete, row_count)[training_rows]]
    args[is_per_row] <- lapply(args[is_per_row], vctrs::vec_slice, rows)
    value <- eval(as.call(c(expr[[1]], args)), mask)
    if (name == "difftime") {
      replace(match.call(difftime, expr), "units", units(value))
    } else {
      stats::makepredictcall(value, expr)
    }
  }
  if (name %in% basis_functions) fit_call() else try_or_default(suppressWarnings(fit_call()), expr)
}

# The levels in `training_rows` keep their order, and the others follow in order of appearance.
freeze_factor_codes <- function(expr, mask, training_rows) {
  x <- if (is.call(expr)) eval(expr, mask)
  if (!is.factor(x)) {
    return(expr)
  }
  codes <- if (get_call_name(expr) == "interaction" || length(expr) > 2) {
    # These calls can declare levels that occur in no row.
    training_data <- lapply(as.list(mask), vctrs::vec_slice, training_rows)
    match(levels(eval(expr, training_data, parent.env(mask))), levels(x))
  } else {
    sort(as.integer(x)[training_rows])
  }
  codes <- unique(stats::na.omit(c(codes, as.integer(x), seq_along(levels(x)))))
  call("with_levels", expr, levels(x)[codes])
}

# Whether `expr` is a `difftime()` of variables, so that its unit only rescales its column.
is_simple_difftime <- function(expr) {
  name <- get_call_name(expr)
  if (name == "difftime") {
    return(!any(vapply(get_call_arguments(expr), is.call, NA)))
  }
  name %in% c("as.numeric", "as.double", "I", "(") && is_simple_difftime(expr[[2]])
}

# Aborts if a basis would have too many columns, before it is computed.
check_basis_width <- function(expr, label, mask) {
  for (call in find_calls(list(expr), setdiff(basis_functions, "scale"), within = TRUE)) {
    args <- get_call_arguments(call)
    is_constant <- !vapply(args, varies_by_row, NA, names(mask))
    degree_args <- args[is_constant & names2(args) %in% c("", "degree", "df")]
    degree <- max(0, unlist(Filter(is_number, lapply(degree_args, eval, mask))))
    variable_count <- if (get_call_name(call) == "poly") max(sum(!is_constant), 1) else 1
    check_column_limit(choose(degree + variable_count, variable_count) - 1, label)
  }
}

# All series in one batch --------------------------------------------------------------------------

# Most terms with a basis, such as `poly(log(x), 3)`, are row-wise once fitted. Their variables are
# evaluated once for all series, and they need no look-ahead check.
is_batchable_basis <- function(expr, blueprint, variables) {
  has_basis(expr) &&
    !any(all.names(expr) %in% c(level_functions, "interaction")) &&
    is_rowwise(expr, names(variables), new_formula_environment(blueprint), basis_functions)
}

has_basis <- function(expr) {
  any(all.names(expr) %in% basis_functions)
}

# Returns the indices in `expr` of the arguments that contain a basis of a per-row variable.
find_basis_arguments <- function(expr, mask) {
  has_variable_basis <- function(arg) has_basis(arg) && varies_by_row(arg, names(mask))
  if (is.call(expr)) 1L + which(vapply(as.list(expr)[-1], has_variable_basis, NA))
}

# As `fit_series_bases()`, or NULL if `expr` can't be fitted in a batch.
fit_bases_in_batch <- function(expr, blueprint, variables, timeline, training) {
  if (sum(lengths(training)) == 0 || !is_batchable_basis(expr, blueprint, variables)) {
    return(NULL)
  }
  mask <- new_mask(blueprint, variables, timeline)
  bases <- fit_basis_calls(expr, mask, group_basis_rows(timeline, training))
  if (!is.null(bases) && !identical(Find(is.call, bases), expr)) {
    rep_len(bases, length(training))
  }
}

# Returns the groups of rows that each fit one basis: their `row_counts` and `training_counts`, and
# all `training_rows`, numbered across series.
group_basis_rows <- function(timeline, training) {
  UseMethod("group_basis_rows")
}

#' @export
group_basis_rows.default <- function(timeline, training) {
  counts <- lengths(training)
  rows <- as.integer(unlist(training) + rep.int(compute_offsets(timeline$row_counts), counts))
  list(row_counts = timeline$row_counts, training_counts = counts, training_rows = rows)
}

#' @export
group_basis_rows.rollfit_pooled_timeline <- function(timeline, training) {
  rows <- NextMethod()$training_rows
  list(row_counts = timeline$rows, training_counts = length(rows), training_rows = rows)
}

# Returns a list of the fitted `expr` of each of `groups`, with NULL for a group that has no
# training rows. Returns NULL if the argument of a basis is not a numeric vector.
fit_basis_calls <- function(expr, mask, groups) {
  expr <- name_scale_arguments(expr)
  group_count <- length(groups$row_counts)
  elements <- lapply(as.list(expr), list)
  for (i in find_basis_arguments(expr, mask)) {
    elements[i] <- list(fit_basis_calls(expr[[i]], mask, groups))
  }
  if (any(lengths(elements) == 0)) {
    return(NULL)
  }
  has_training <- groups$training_counts > 0
  if (!get_call_name(expr) %in% basis_functions || has_fixed_basis_parameters(expr, mask)) {
    return(replace(new_calls(elements, group_count), !has_training, list(NULL)))
  }
  x <- evaluate_bases_in_batch(expr[[2]], elements[[2]], mask, groups$row_counts)
  if (!is_numeric_vector(x)) {
    return(NULL)
  }
  kernel <- switch(get_call_name(expr), poly = fit_poly, scale = fit_scale, ns = fit_ns)
  fit <- if (!is.null(kernel)) {
    kernel(elements, as_doubles(x), evaluate_basis_options(expr, mask), groups)
  }
  calls <- if (is.null(fit)) vector("list", group_count) else new_calls(fit$elements, group_count)
  delayedAssign("unfitted_calls", new_calls(elements, group_count))
  offsets <- compute_offsets(groups$training_counts)
  for (i in which(has_training & !(fit$is_fitted %||% FALSE))) {
    values <- x[groups$training_rows[offsets[[i]] + seq_len(groups$training_counts[[i]])]]
    basis <- evaluate_with_first_argument(expr, values[!is.na(values)], mask)
    calls[[i]] <- stats::makepredictcall(basis, unfitted_calls[[i]])
  }
  replace(calls, !has_training, list(NULL))
}

# Evaluates `expr` on groups of `row_counts` rows. `calls` has each group's fitted `expr`, or NULL.
evaluate_bases_in_batch <- function(expr, calls, mask, row_counts) {
  # Each basis becomes a closure over its parameters. Its argument stays an expression, so the lags
  # in it can still be inspected.
  bind_parameters <- function(expr, calls) {
    # The closure runs after the caller's `i` has changed.
    force(calls)
    for (i in find_basis_arguments(expr, mask)) {
      expr[[i]] <- bind_parameters(expr[[i]], lapply(calls, .subset2, i))
    }
    if (!get_call_name(expr) %in% basis_functions) {
      return(expr)
    }
    as.call(list(function(x) evaluate_basis(expr, calls, x, mask, row_counts), expr[[2]]))
  }
  eval(bind_parameters(expr, calls), mask)
}

evaluate_basis <- function(expr, calls, x, mask, row_counts) {
  is_fitted <- lengths(calls) > 0
  if (!all(is_fitted)) {
    rows <- get_series_rows(row_counts, is_fitted)
    x <- vctrs::vec_slice(x, rows)
    values <- evaluate_basis(expr, calls[is_fitted], x, mask, row_counts[is_fitted])
    return(values[invert_order(rows, sum(row_counts)), , drop = FALSE])
  }
  name <- get_call_name(expr)
  kernel <- switch(name, poly = evaluate_poly, scale = evaluate_scale, ns = evaluate_ns)
  values <- if (!is.null(kernel) && is_numeric_vector(x)) {
    kernel(calls, as_doubles(x), evaluate_basis_options(expr, mask), row_counts)
  }
  if (!is.null(values)) {
    return(values)
  }
  # Consecutive series with the same call, such as pooled series, are evaluated together.
  runs <- vctrs::vec_unrep(calls)
  if (nrow(runs) == 1) {
    return(evaluate_with_first_argument(calls[[1]], x, mask))
  }
  chunks <- vctrs::vec_chop(x, sizes = diff(c(0L, cumsum(row_counts)[cumsum(runs$times)])))
  do.call(rbind, Map(evaluate_with_first_argument, runs$key, chunks, list(mask)))
}

evaluate_with_first_argument <- function(call, x, mask) {
  eval(replace(call, 2, list(quote(.x))), list(.x = x), mask)
}

# Returns the values of the arguments of a basis call, other than the first.
evaluate_basis_options <- function(expr, mask) {
  args <- as.list(name_scale_arguments(expr))[-(1:2)]
  lapply(replace(args, vapply(args, is_missing, NA), list(NULL)), eval, mask)
}

is_numeric_vector <- function(x) {
  is.null(dim(x)) && (is_bare_numeric(x) || inherits(x, c("Date", "POSIXct")))
}

# Kernels for `poly()`, `scale()` and `ns()` -------------------------------------------------------

# Each kernel processes all groups in one pass, or returns NULL for unsupported `options`. A `fit_`
# kernel returns the `elements` of the fitted calls, and whether each group `is_fitted`. The basis
# function itself handles the remaining cases.

fit_poly <- function(elements, x, options, groups) {
  degree <- get_poly_degree(options)
  if (is.null(degree)) {
    return(NULL)
  }
  parameters <- fit_polynomials(x, groups$training_rows, groups$training_counts, degree)
  alpha_rows <- seq_len(degree)
  coefs <- c(rbind(
    chop_columns(parameters[alpha_rows, , drop = FALSE]),
    chop_columns(parameters[-alpha_rows, , drop = FALSE])
  ))
  names(coefs) <- rep_len(c("alpha", "norm2"), length(coefs))
  elements$coefs <- vctrs::vec_chop(coefs, sizes = rep.int(2L, ncol(parameters)))
  list(elements = elements, is_fitted = !is.na(parameters[1, ]))
}

evaluate_poly <- function(calls, x, options, row_counts) {
  if (!is.null(get_poly_degree(options))) {
    compute_polynomial_columns(x, row_counts, bind_call_arguments(calls, "coefs"))
  }
}

get_poly_degree <- function(options) {
  degree <- if (all(names2(options) %in% c("", "degree"))) unlist(options) %||% 1
  if (is_scalar_integerish(degree, finite = TRUE) && degree >= 1) degree[[1]]
}

fit_scale <- function(elements, x, options, groups) {
  options <- read_scale_options(options)
  if (is.null(options)) {
    return(NULL)
  }
  # The parameters of degree 1 are the mean, 1, the count, and the centered sum of squares.
  parameters <- fit_polynomials(x, groups$training_rows, groups$training_counts, 1)
  mean <- parameters[1, ]
  count <- parameters[3, ]
  center <- if (isTRUE(options$center)) mean else as.double(options$center)
  scale <- sqrt((parameters[4, ] + count * (mean - center)^2) / (count - 1))
  estimates <- list(center = center, scale = scale)[vapply(options, isTRUE, NA)]
  list(elements = replace(elements, names(estimates), estimates), is_fitted = !is.na(mean))
}

evaluate_scale <- function(calls, x, options, row_counts) {
  options <- read_scale_options(options)
  if (is.null(options)) {
    return(NULL)
  }
  get_parameter <- function(name, default) {
    option <- options[[name]]
    if (isTRUE(option)) {
      repeat_by_series(c(bind_call_arguments(calls, name)), row_counts)
    } else if (isFALSE(option)) {
      default
    } else {
      option
    }
  }
  `attributes<-`(
    (x - get_parameter("center", 0)) / get_parameter("scale", 1),
    list(dim = c(length(x), 1L))
  )
}

read_scale_options <- function(options) {
  options <- replace(list(center = TRUE, scale = TRUE), names(options), options)
  if (all(vapply(options, function(x) is_bool(x) || is_number(x), NA))) options
}

# Supports only knots at the quantiles that `df` implies.
fit_ns <- function(elements, x, options, groups) {
  options <- as.list(match.call(splines::ns, as.call(c(quote(ns), quote(x), options))))[-(1:2)]
  intercept <- options$intercept %||% FALSE
  df <- options$df %||% (1 + isTRUE(intercept))
  is_supported <- all(names(options) %in% c("df", "intercept")) &&
    is_bool(intercept) &&
    is_scalar_integerish(df, finite = TRUE) &&
    df > intercept
  if (!is_supported) {
    return(NULL)
  }
  probs <- seq.int(0, 1, length.out = df + !intercept)
  knots <- compute_series_quantiles(x, groups$training_rows, groups$training_counts, probs)
  boundary_rows <- c(1, nrow(knots))
  parameters <- list(
    knots = chop_columns(knots[-boundary_rows, , drop = FALSE]),
    Boundary.knots = chop_columns(knots[boundary_rows, , drop = FALSE]),
    intercept = intercept
  )
  list(elements = c(elements[1:2], parameters), is_fitted = has_strict_boundary_knots(knots))
}

evaluate_ns <- function(calls, x, options, row_counts) {
  interior <- bind_call_arguments(calls, "knots")
  interior[] <- interior[order(col(interior), interior)]
  boundary <- bind_call_arguments(calls, "Boundary.knots")
  knots <- rbind(boundary[1, ], interior, boundary[2, ])
  intercept <- as.logical(calls[[1]]$intercept)
  values <- compute_spline_columns(x, row_counts, knots, intercept)
  offsets <- compute_offsets(row_counts)
  for (i in which(!has_strict_boundary_knots(knots))) {
    rows <- offsets[[i]] + seq_len(row_counts[[i]])
    values[rows, ] <- splines::ns(x[rows], NULL, interior[, i], intercept, boundary[, i])
  }
  values
}

# Whether each column's first and last knots are finite, and strictly outside the others.
has_strict_boundary_knots <- function(knots) {
  last <- nrow(knots)
  is.finite(colSums(knots)) & knots[1, ] < knots[2, ] & knots[last - 1, ] < knots[last, ]
}
