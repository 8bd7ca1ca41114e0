# Converts a model frame to the columns that `model.matrix()` would give each series separately.
# The result is a list of blocks, so that columns which need no coding are not copied.

# Returns the fields `x`, `terms`, `assign` and `present` of a design: see `design_defaults`.
build_model_columns <- function(frame, blueprint, row_counts) {
  terms <- blueprint$terms
  labels <- attr(terms, "term.labels")
  has_intercept <- attr(terms, "intercept") == 1
  if (length(blueprint$codings) == 0 && all(attr(terms, "order") == 1)) {
    check_column_limit(length(labels) + has_intercept, labels[1])
    encoded <- list(x = unname(frame[get_variable_indices(terms)]), names = labels)
    widths <- rep.int(1L, length(labels))
  } else {
    term_factors <- list_term_factors(blueprint)
    count_term_columns <- function(factors) {
      prod(vapply(factors, count_factor_columns, 0, blueprint))
    }
    widths <- vapply(term_factors, count_term_columns, 0)
    check_column_limit(sum(widths) + has_intercept, labels[which.max(widths)])
    allocated_width <- sum(widths) - sum(vapply(frame, is_lag_view, NA))
    check_memory(sum(row_counts) * allocated_width, "The model matrix")
    encoded <- encode_terms(frame, blueprint, row_counts, term_factors[widths > 0])
  }
  list(
    x = c(if (has_intercept) list(1), encoded$x),
    terms = c(if (has_intercept) "(Intercept)", encoded$names),
    assign = c(if (has_intercept) 0L, rep.int(seq_along(labels), widths)),
    present = if (!all(encoded$present)) cbind(if (has_intercept) TRUE, encoded$present)
  )
}

# Lists the factors of each term, in the sense of `terms()`: the variables that it multiplies. Each
# has its index in the frame (`index`), and whether it has `dummies` for all levels or contrasts.
list_term_factors <- function(blueprint) {
  factors <- attr(blueprint$terms, "factors")
  codings <- blueprint$codings[names(blueprint$exprs)]
  has_levels <- vapply(codings, function(coding) !is.null(coding$levels), NA)
  if (attr(blueprint$terms, "intercept") == 0) {
    # Without an intercept, the first categorical variable has a column for every level.
    factors[utils::head(which(factors > 0 & has_levels), 1)] <- 2L
  }
  lapply(seq_along(attr(blueprint$terms, "order")), function(term) {
    lapply(which(factors[, term] > 0), function(i) {
      list(index = i, dummies = has_levels[[i]] && factors[i, term] == 2)
    })
  })
}

get_factor_coding <- function(term_factor, blueprint) {
  blueprint$codings[[names(blueprint$exprs)[[term_factor$index]]]]
}

count_factor_columns <- function(term_factor, blueprint) {
  coding <- get_factor_coding(term_factor, blueprint)
  if (is.null(coding)) 1 else length(if (term_factor$dummies) coding$levels else coding$columns)
}

# Returns a block in `x` for each element of `term_factors`, the column `names`, and the `present`
# matrix of series by columns. A variable that occurs in several terms is encoded once.
encode_terms <- function(frame, blueprint, row_counts, term_factors) {
  distinct <- unique(unlist(unname(term_factors), recursive = FALSE, use.names = FALSE))
  variables <- lapply(distinct, encode_variable, frame, blueprint, row_counts)
  get_fields <- function(records, name) lapply(records, `[[`, name)
  join_names <- function(a, b) c(outer(a, b, paste, sep = ":"))
  terms <- lapply(term_factors, function(factors) {
    encoded <- variables[vctrs::vec_match(unname(factors), distinct)]
    list(
      x = Reduce(multiply_columns, get_fields(encoded, "x")),
      names = Reduce(join_names, get_fields(encoded, "names")),
      present = Reduce(multiply_columns, get_fields(encoded, "present")) > 0
    )
  })
  list(
    x = get_fields(terms, "x"),
    names = unlist(get_fields(terms, "names")),
    present = do.call(cbind, get_fields(terms, "present"))
  )
}

# Returns the product of each column of `a` and each column of `b`, with `a` varying fastest.
multiply_columns <- function(a, b) {
  if (NCOL(a) == 1 || NCOL(b) == 1) {
    return(if (NCOL(b) == 1) a * c(b) else c(a) * b)
  }
  a[, rep.int(seq_len(ncol(a)), ncol(b)), drop = FALSE] *
    b[, rep(seq_len(ncol(b)), each = ncol(a)), drop = FALSE]
}

# Returns one variable's block `x`, its column `names`, and its `present` matrix.
encode_variable <- function(term_factor, frame, blueprint, row_counts) {
  index <- term_factor$index
  x <- frame[[index]]
  coding <- get_factor_coding(term_factor, blueprint)
  encodings <- blueprint$level_encodings[[names(frame)[[index]]]]
  prefix <- rownames(attr(blueprint$terms, "factors"))[[index]]
  if (!is.null(coding$levels)) {
    encodings <- align_level_encodings(encodings, coding$levels)
    lookup <- build_level_tables(coding, encodings, term_factor$dummies)
    codes <- if (is.logical(x)) x + 1L else match(levels(x), coding$levels)[x]
    if (nrow(lookup$rows) > 1) {
      codes <- rep.int(lookup$pattern, row_counts) + (codes - 1L) * nrow(lookup$rows)
    }
    is_identity <- identical(c(lookup$rows), seq_along(coding$levels))
    return(list(
      x = look_up_rows(lookup$table, if (is_identity) codes else lookup$rows[codes]),
      names = paste0(prefix, colnames(lookup$table)),
      present = lookup$present[lookup$pattern, , drop = FALSE]
    ))
  }
  width <- count_factor_columns(term_factor, blueprint)
  present <- matrix(TRUE, length(row_counts), width)
  if (!is.null(encodings)) {
    present <- align_level_encodings(encodings, coding$columns) > 0
    x <- align_level_encodings(x, coding$columns)
  }
  list(x = x, names = paste0(prefix, if (width > 1) coding$columns), present = present)
}

# Returns a lookup `table` of a factor's column values. Series with equal `level_encodings` have the
# same `pattern`. `rows[pattern, level]` indexes `table`, and `present[pattern, column]` is logical.
build_level_tables <- function(coding, level_encodings, dummies) {
  patterns <- vctrs::vec_unique(level_encodings)
  columns <- if (dummies) coding$levels else coding$columns
  rows <- t(replace(t(patterns), TRUE, cumsum(t(patterns) > 0)))
  rows[patterns == 0] <- NA
  table <- matrix(0, sum(patterns > 0), length(columns), dimnames = list(NULL, columns))
  if (dummies) {
    present <- patterns > 0
    table[cbind(rows[present], col(rows)[present])] <- 1
  } else {
    present <- matrix(FALSE, nrow(patterns), length(columns))
    for (i in seq_len(nrow(patterns))) {
      contrasts <- build_contrast_matrix(patterns[i, ], coding)
      indices <- match(colnames(contrasts), columns)
      table[rows[i, patterns[i, ] > 0], indices] <- contrasts
      present[i, indices] <- TRUE
    }
  }
  pattern <- vctrs::vec_match(level_encodings, patterns)
  list(table = table, rows = rows, present = present, pattern = pattern)
}

# Blocks -------------------------------------------------------------------------------------------

# A lag view represents `values` lagged by `lag` rows within series that begin at the offsets
# `starts`. All lags of a column share its memory, and the engine reads them without a copy.
new_lag_view <- function(values, lag, starts) {
  list(values = values, lag = lag, starts = starts)
}

is_lag_view <- function(x) {
  is.list(x) && identical(names(x), c("values", "lag", "starts"))
}

# Converts a lag view to a vector, and returns any other block unchanged.
materialize_lag_view <- function(x) {
  if (is_lag_view(x)) x$values[find_lagged_rows(x$lag, diff(c(x$starts, length(x$values))))] else x
}

# Returns column `j` of the matrix that `blocks` form.
get_block_column <- function(blocks, j) {
  ends <- cumsum(vapply(blocks, NCOL, 0))
  i <- findInterval(j - 1, ends) + 1
  block <- blocks[[i]]
  if (is.matrix(block)) block[, j - c(0, ends)[[i]]] else materialize_lag_view(block)
}

# Returns the matrix that `blocks` form. They must not include lag views.
bind_blocks <- function(blocks, row_count) {
  columns <- lapply(blocks, function(x) if (length(x) == 1) rep.int(x, row_count) else x)
  matrix(as.double(unlist(columns)), row_count)
}

# Linear maps between model matrices ---------------------------------------------------------------

# When a model's columns change, the new columns may be a linear map of the old ones, and the same
# map then converts its states. The map is estimated and verified on synthetic rows.

# Returns `map` such that `old %*% map` equals `new`, or NULL if there is none. It is solved as a
# correction to `initial_map`, so that unchanged columns are exact.
find_linear_map <- function(old, new, initial_map = diag(ncol(old))) {
  residual <- new - old %*% initial_map
  if (!all(is.finite(residual))) {
    return(NULL)
  }
  compute_norms <- function(x) sqrt(colSums(x^2))
  correction <- qr.coef(qr(old, tol = 1e-11), residual)
  # Rounding errors must not mix columns, whose scales in the real data may differ widely.
  threshold <- 1e-11 * rep(compute_norms(residual), each = ncol(old))
  correction[is.na(correction) | abs(correction) * compute_norms(old) <= threshold] <- 0
  is_integer <- abs(correction - round(correction)) < 1e-12 * abs(correction)
  correction[is_integer] <- round(correction[is_integer])
  tolerance <- 1e-10 * compute_norms(residual) + 1e-13 * compute_norms(new)
  if (all(compute_norms(old %*% correction - residual) <= tolerance)) {
    unname(correction + initial_map)
  }
}

# Returns a row count that is enough to identify a map of `column_count` columns.
count_synthetic_rows <- function(column_count) {
  max(1000, 30 * column_count)
}

# Returns `n` deterministic pseudorandom numbers in [0, 1), without using R's generator.
make_pseudorandom <- function(n, seed) {
  (sin(seq_len(n) * (seed + sqrt(2))) * 43758.5453) %% 1
}

# Returns `blueprint` with the level encodings of `series` only.
slice_blueprint <- function(blueprint, series) {
  level_encodings <- lapply(blueprint$level_encodings, vctrs::vec_slice, series)
  new_blueprint(level_encodings = level_encodings, from = blueprint)
}

# Returns a pseudorandom model frame for a `blueprint` of one series, with that series' levels.
build_synthetic_frame <- function(blueprint, row_count) {
  build_variable <- function(label, seed) {
    coding <- blueprint$codings[[label]]
    if (is.null(coding$levels)) {
      names <- coding$columns
      values <- make_pseudorandom(row_count * max(length(names), 1), seed)
      return(
        if (is.null(names)) values else matrix(values, row_count, dimnames = list(NULL, names))
      )
    }
    encodings <- blueprint$level_encodings[[label]]
    levels <- colnames(encodings)[encodings > 0]
    codes <- as.integer(make_pseudorandom(row_count, seed) * length(levels)) + 1L
    if (coding$is_logical) codes == 2L else factor(levels[codes], levels)
  }
  Map(build_variable, names(blueprint$exprs), seq_along(blueprint$exprs))
}

as_model_matrix <- function(frame, blueprint, row_count) {
  bind_blocks(build_model_columns(frame, blueprint, row_count)$x, row_count)
}

# Returns the column names of a blueprint's model matrix, made unique.
get_column_names <- function(blueprint) {
  blueprint <- slice_blueprint(blueprint, 1L)
  columns <- build_model_columns(build_synthetic_frame(blueprint, 1L), blueprint, 1L)
  make.unique(as.character(columns$terms))
}
