# A design contains the numeric columns that the engine reads, in timeline order.

# Returns the `design` of `variables`, with response lags iterated to horizon `h`, and the updated
# `blueprint`. `update_codings(blueprint, frame, is_response_missing)` performs that update: see
# `learn_codings()`. `unshifted_exprs` is passed to `new_evaluator()`.
build_design <- function(
  blueprint,
  variables,
  timeline,
  h,
  update_codings,
  unshifted_exprs = NULL
) {
  with_session(blueprint$session, {
    evaluate <- new_evaluator(blueprint, variables, timeline, unshifted_exprs)
    lags <- find_lag_views(blueprint, variables, timeline, evaluate)
    evaluate <- lags$evaluate
    frame <- build_model_frame(blueprint, variables, timeline, evaluate, names(lags$views))
    responses <- build_response_columns(blueprint, evaluate, timeline)
    check_not_response(frame, responses$actual, blueprint)
    blueprint <- update_codings(blueprint, frame, Reduce(`&`, lapply(responses$y, is.na)))
    frame[names(lags$views)] <- lags$views
    columns <- c(build_model_columns(frame, blueprint, timeline$row_counts), responses)
    columns$intercept <- attr(blueprint$terms, "intercept") == 1
    offsets <- attr(blueprint$terms, "offset")
    if (!is.null(offsets)) {
      columns$offset <- Reduce(`+`, lapply(frame[offsets], as.vector), 0)
    }
    if (!is.null(blueprint$weights)) {
      columns$weights <- check_weights(evaluate(blueprint$weights), timeline)
    }
    design <- new_checked_design(columns, timeline, function() {
      check_zero_operands(blueprint, evaluate, timeline)
    })
    if (h > 1) {
      recursion <- find_recursive_lags(blueprint, design, frame, timeline, evaluate, h)
      design <- new_design(
        recursive_lags = recursion$recursive_lags,
        derived = recursion$derived,
        from = design
      )
    }
    list(blueprint = blueprint, design = design)
  })
}

# A matrix predictor defined outside `data` can contain a copy of the response.
check_not_response <- function(frame, responses, blueprint) {
  for (label in names(frame)[vapply(frame, is.matrix, NA)]) {
    x <- frame[[label]]
    expr <- blueprint$exprs[[label]]
    if (nrow(x) > 2 && !uses_any_variable(expr, blueprint$response_variables)) {
      for (y in responses) {
        candidates <- which(x[1, ] == y[[1]] & x[nrow(x), ] == y[[nrow(x)]])
        is_copy <- vapply(candidates, function(j) identical(as.vector(x[, j]), y), NA)
        if (any(is_copy) && vctrs::vec_unique_count(y) > 2) abort_reads_response(label, expr)
      }
    }
  }
}

# The design record --------------------------------------------------------------------------------

design_defaults <- list(
  rows = 0L,
  intercept = FALSE,
  # The model matrix as a list of blocks (vectors, matrices and lag views), its column names, and
  # the term index of each column.
  x = list(),
  terms = character(),
  assign = integer(),
  # A logical matrix of series by columns, or NULL if every series has every column.
  present = NULL,
  # For each response: its transformed values minus the offset, its untransformed values, its
  # transform and its name.
  y = list(),
  actual = list(),
  transforms = list(),
  responses = character(),
  # For a cumulative response: "sum" or "mean", and `actual` before `exclude_from_scoring()`.
  cumulative = NULL,
  summands = NULL,
  # Each is a column, or a scalar that applies to all rows.
  offset = 0,
  weights = 1,
  # See `find_recursive_lags()`.
  recursive_lags = NULL,
  derived = NULL,
  # See `scan_design()`.
  tiny = NULL,
  checksums = NULL
)

new_design <- function(..., from = design_defaults) {
  new_record("rollfit_design", list(...), from, function(x) {
    response_count <- length(x$y)
    list(
      x = is.list(x$x),
      y = is.list(x$y),
      intercept = is_bool(x$intercept),
      actual = length(x$actual) == response_count && all(lengths(x$actual) == x$rows),
      transforms = length(x$transforms) == response_count,
      responses = length(x$responses) == response_count,
      offset = length(x$offset) %in% c(1, x$rows),
      weights = length(x$weights) %in% c(1, x$rows)
    )
  })
}

# Creates a design from the fields in `columns`: subtracts the offset from `y` and checks ranges.
new_checked_design <- function(columns, timeline, explain_infinite = NULL) {
  design <- design_defaults
  design$rows <- timeline$rows
  design[names(columns)] <- columns
  if (!identical(design$offset, 0)) {
    design$y <- lapply(design$y, `-`, design$offset)
  }
  scan <- scan_design(design, timeline, explain_infinite)
  new_design(tiny = scan$tiny, checksums = scan$checksums, from = design)
}

exclude_from_training <- function(design, rows = seq_len(design$rows)) {
  weights <- replace(rep_len(design$weights, design$rows), rows, 0)
  new_design(weights = weights, checksums = NULL, from = design)
}

exclude_from_scoring <- function(design, rows) {
  new_design(actual = lapply(design$actual, replace, rows, NA), from = design)
}

# Returns the column count of each series, or a scalar if every series has every column.
count_columns <- function(design) {
  if (is.null(design$present)) length(design$terms) else as.integer(rowSums(design$present))
}

# Returns the `data` field of an engine job. `responses` indexes `design$y`.
as_engine_data <- function(design, responses = seq_along(design$y), clock = NULL) {
  list(
    rows = design$rows,
    intercept = design$intercept,
    x = design$x,
    y = design$y[responses],
    weights = design$weights,
    clock = clock
  )
}

# Range checks -------------------------------------------------------------------------------------

# The engine stores sums of squares, which must neither overflow nor underflow.
max_magnitude <- 1e140
min_magnitude <- 1e-130

list_design_blocks <- function(design) {
  c(design$x, design$y, list(design$offset, design$weights))
}

# Aborts if a column is infinite, or its squares are outside the range of doubles. Returns `tiny`,
# the absolute values of each column in which only some squares underflow, and `checksums`, if
# columns may share memory with the input data. `explain_infinite()` may raise a specific error.
scan_design <- function(design, timeline, explain_infinite = NULL) {
  blocks <- list_design_blocks(design)
  ranges <- scan_columns(blocks, design$rows)
  weight_index <- ncol(ranges)
  # A weight multiplies a square. The offset is squared only as part of the response.
  has_weights <- ranges[2, weight_index] > 0 && is.finite(ranges[2, weight_index])
  scale <- if (has_weights) sqrt(ranges[1:2, weight_index]) else c(1, 1)
  upper <- max_magnitude / c(rep(max(scale[[2]], 1), weight_index - 1), 1)
  lower <- c(rep(min_magnitude / min(scale[[1]], 1), weight_index - 2), 0, min_magnitude)

  tiny <- NULL
  for (j in rev(which(ranges[2, ] > upper | ranges[1, ] < lower))) {
    # A lag view's range includes the last rows of its source, which it never reads, so rescan it.
    column <- get_block_column(blocks, j)
    range <- scan_columns(list(column), design$rows)
    if (range[[2]] <= upper[[j]] && range[[1]] >= lower[[j]]) {
      next
    }
    label <- c(design$terms, design$responses, "offset", "weights")[[j]]
    magnitudes <- abs(column)
    if (is.infinite(range[[2]])) {
      if (!is.null(explain_infinite)) {
        explain_infinite()
      }
      rows <- which(is.infinite(magnitudes))
      abort_range(label, "infinite", rows, timeline, "Make such values NA.")
    }
    if (range[[2]] > upper[[j]]) {
      abort_range(label, "too large to square", which(magnitudes > upper[[j]]), timeline)
    }
    underflow_limit <- min_magnitude / if (j < weight_index) min(scale[[2]], 1) else 1
    if (range[[2]] < underflow_limit && !timeline$continues) {
      abort_range(label, "too small to square", which(magnitudes > 0), timeline)
    }
    if (j < weight_index) {
      tiny <- replace(as.list(tiny), label, list(magnitudes))
    }
  }
  may_share <- design$rows > max_copied_rows && is.null(timeline$order) && !timeline$continues
  list(tiny = tiny, checksums = if (may_share) ranges[3, ])
}

abort_range <- function(label, problem, rows, timeline, advice = "Rescale it.") {
  rows <- format_row_numbers(get_data_row_numbers(rows, timeline))
  abort_rollfit(c("{.var {label}} is {problem} in {rows}.", i = advice), "range")
}

# Aborts if the columns of `design` were modified by reference after `scan_design()`.
check_unchanged <- function(design) {
  if (is.null(design$checksums)) {
    return(invisible())
  }
  if (!identical(scan_columns(list_design_blocks(design), design$rows)[3, ], design$checksums)) {
    abort_rollfit(
      c(
        "The data have been changed in place since the fit, which shares their columns.",
        i = "Fit again. To go on changing them, fit a {.fn data.table::copy} or a data.table."
      ),
      "changed"
    )
  }
}

# Aborts if a logarithm or a division is infinite because its operand is zero.
check_zero_operands <- function(blueprint, evaluate, timeline) {
  log_functions <- c("log", "log2", "log10", "box_cox")
  calls <- find_calls(list_model_expressions(blueprint), c(log_functions, "/"), within = TRUE)
  for (call in calls) {
    is_log <- get_call_name(call) %in% log_functions
    operand <- call[[if (is_log) 2 else 3]]
    rows <- which(evaluate(operand) == 0 & is.infinite(evaluate(call)))
    if (length(rows) > 0) {
      rows <- get_data_row_numbers(rows, timeline)
      suggestion <- replace(call, 2, list(call("+", operand, 1)))
      abort_rollfit(
        c(
          "{.var {deparse_label(operand)}} is zero in {format_row_numbers(rows)}.",
          x = "That makes {.code {deparse_label(call)}} infinite.",
          i = if (is_log) "Try {.code {deparse_label(suggestion)}}." else "Make such values NA."
        ),
        "range"
      )
    }
  }
}
