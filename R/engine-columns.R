# Wrappers for the Rust routines that operate on columns. Each series has `row_counts` rows.

# As `match(seq_len(count), order)`, for an `order` with no duplicates.
invert_order <- function(order, count) {
  call_rust(wrap__rust_invert_order, as.integer(order), count)
}

# Returns a vector of length `row_count`, filled with NA except for runs of `values` at
# `run_offsets`.
spread_runs <- function(values, run_lengths, run_offsets, row_count) {
  call_rust(
    wrap__rust_scatter_runs,
    as.double(values),
    as.integer(run_lengths),
    as.integer(run_offsets),
    row_count
  )
}

# Returns a matrix with a column for each column of `blocks`. Its rows are the minimum nonzero
# magnitude, the maximum magnitude and a checksum.
scan_columns <- function(blocks, row_count, control = new_engine_control()) {
  matrix(call_rust(wrap__rust_compute_magnitudes, blocks, row_count, control), 3)
}

# Returns, for each series, the length of the shortest prefix with `count` usable rows, or NA.
count_rows_until_usable <- function(data, row_counts, count) {
  call_rust(wrap__rust_count_rows_until_usable, data, row_counts, count)
}

# As `table[codes, ]`, with no names.
look_up_rows <- function(table, codes) {
  values <- call_rust(wrap__rust_look_up_rows, table, codes, new_engine_control())
  `attributes<-`(values, list(dim = c(length(codes), ncol(table))))
}

# Returns a column for each series: the `alpha` and then the `norm2` of `poly()` on its `counts`
# elements of `x[rows]`. They are NA if those values are nearly too few or too close for `degree`.
fit_polynomials <- function(x, rows, counts, degree) {
  parameters <- call_rust(wrap__rust_fit_polynomials, x, rows, counts, degree, new_engine_control())
  matrix(parameters, ncol = length(counts))
}

# Returns a column for each series: `quantile(na.rm = TRUE)` of its `counts` elements of `x[rows]`.
compute_series_quantiles <- function(x, rows, counts, probs) {
  quantiles <- call_rust(
    wrap__rust_compute_quantiles,
    x,
    rows,
    counts,
    as.double(probs),
    new_engine_control()
  )
  matrix(quantiles, ncol = length(counts))
}

# As `poly()`, where each series has a column of `parameters` from `fit_polynomials()`.
compute_polynomial_columns <- function(x, row_counts, parameters) {
  values <- call_rust(
    wrap__rust_evaluate_polynomials,
    x,
    row_counts,
    parameters,
    new_engine_control()
  )
  as_numbered_matrix(values, nrow(parameters) / 2 - 1)
}

# As `splines::ns()`, where each series has a sorted column of `knots` that includes both boundary
# knots. The result is NA for a series with an interior knot on a boundary.
compute_spline_columns <- function(x, row_counts, knots, intercept) {
  values <- call_rust(
    wrap__rust_evaluate_natural_splines,
    x,
    row_counts,
    knots,
    intercept,
    new_engine_control()
  )
  as_numbered_matrix(values, nrow(knots) - !intercept)
}

as_numbered_matrix <- function(values, width) {
  set_dimensions(values, length(values) / width, list(seq_len(width)))
}

# The cosine and the sine of each of the `harmonics` of a `period`, at `time`.
compute_fourier_columns <- function(time, period, harmonics) {
  values <- call_rust(
    wrap__rust_evaluate_fourier_terms,
    as.double(time),
    period,
    harmonics,
    new_engine_control()
  )
  `attributes<-`(values, list(dim = c(length(time), 2L * length(harmonics))))
}

# Returns, for each row of `fields` (doubles or lists), a copy of the list `template` with its
# values.
as_records <- function(template, fields) {
  fields <- vctrs::vec_recycle_common(!!!fields)
  call_rust(wrap__rust_records, template, fields, length(fields[[1]]))
}

# Returns the "sum" or "mean" of each row and the `k - 1` rows before it. `offsets` counts the
# earlier rows of each series, and affects only the order of the additions.
compute_moving_totals <- function(x, k, statistic, row_counts, offsets) {
  offsets <- rep_len(as.double(offsets), length(row_counts))
  call_rust(
    wrap__rust_compute_moving_sums,
    x,
    row_counts,
    offsets,
    k,
    if (statistic == "mean") k else 1
  )
}

# Resumes from `totals`, which has a row for each series: its sum, the rounding error of that sum,
# and its count. Returns the "sum", "mean" or "count" at each row, or the final "totals".
compute_running_totals <- function(x, row_counts, totals, statistic) {
  values <- call_rust(wrap__rust_compute_running_totals, x, row_counts, t(totals), statistic)
  if (statistic == "totals") t(matrix(values, 3)) else values
}

# Converts the engine's column-major matrix of origins by columns to row-major order, as tables use.
transpose_by_origin <- function(values, origin_count) {
  if (length(values) == origin_count) {
    return(values)
  }
  call_rust(wrap__rust_transpose_matrix, values, origin_count, new_engine_control())
}
