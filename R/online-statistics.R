# The statistics of a streaming model after its last row, and the shapes in which they are returned.
# A model has a fit for each series and response, with responses varying fastest.

# Returns the `requested` statistics, each as a matrix with a column for each fit, and their labels.
compute_final_statistics <- function(object, requested, h = NULL) {
  plan <- build_tail_plan(unclass(object))
  plan <- build_horizon_plan(plan, check_horizon(h, plan$settings))
  compute_plan_final_statistics(plan, requested)
}

# As `compute_final_statistics()`, for one regression of a tail plan. `...` goes to `set_vcov()`.
compute_plan_final_statistics <- function(plan, requested, ...) {
  plan <- schedule_by_fit_group(schedule_at_checkpoint(plan))
  if (...length() > 0) {
    plan <- set_vcov(plan, ...)
  }
  cells <- locate_result_cells(plan)
  response_count <- length(plan$design$y)
  series_count <- length(cells$series)
  fit_count <- response_count * series_count
  values <- run_plan(plan, requested)
  for (statistic in requested) {
    value <- values[[statistic]]
    size <- length(value) / fit_count
    value <- if (statistic == "covariance") {
      aperm(array(value, c(size, series_count, response_count)), c(1, 3, 2))
    } else {
      transpose_by_origin(value, series_count)
    }
    if (statistic == "nobs" && max(value) <= .Machine$integer.max) {
      value <- as.integer(value)
    }
    values[[statistic]] <- matrix(value, size, fit_count)
  }
  c(
    values,
    list(
      response_count = response_count,
      series_count = series_count,
      keys = cells$keys,
      terms = as.character(plan$design$terms),
      present = slice_nullable(plan$design$present, cells$series),
      responses = if (response_count > 1) plan$design$responses
    )
  )
}

# Returns a scalar `statistic` of `fits` as a number, a vector, or a matrix of series by responses.
format_by_fit <- function(fits, statistic) {
  values <- t(matrix(fits[[statistic]], fits$response_count))
  name_dimensions(values, list(join_labels(fits$keys), fits$responses))
}

# Sets the dimnames of `values`, and drops each dimension whose `names` are NULL.
name_dimensions <- function(values, names) {
  names <- names[!vapply(names, is.null, NA)]
  if (length(names) > 1) {
    return(`attributes<-`(values, list(dim = lengths(names), dimnames = names)))
  }
  stats::setNames(c(values), if (length(names) == 1) names[[1]])
}

# Returns a named list of `build_matrix(i)` for each fit `i`, or the matrix of an unlabelled fit.
map_fit_matrices <- function(fits, build_matrix) {
  labels <- new_fit_table(fits)
  matrices <- lapply(seq_len(nrow(labels)), build_matrix)
  if (length(labels) == 0) matrices[[1]] else set_names(matrices, join_labels(labels))
}

# Returns a table of the keys and response of each fit, followed by `columns`.
new_fit_table <- function(fits, columns = list(), rows_per_fit = 1) {
  series <- rep(seq_len(fits$series_count), each = rows_per_fit * fits$response_count)
  response <- rep(rep(fits$responses, each = rows_per_fit), fits$series_count)
  new_keyed_table(fits$keys, series, c(list(.response = response), columns))
}

# Whether each term is in each of the fits `indices`, with terms varying fastest.
is_term_present <- function(fits, indices) {
  if (is.null(fits$present)) {
    return(rep.int(TRUE, length(fits$terms) * length(indices)))
  }
  c(t(fits$present[(indices - 1) %/% fits$response_count + 1, , drop = FALSE]))
}

# Warns of the rows of new data that are not estimable. `status` has the targets of each of the
# `responses` in turn, and `indices` has the target of each row.
warn_not_estimable <- function(status, indices, responses = 1) {
  cells <- which(status == get_status_code("not_estimable"))
  rows <- if (length(cells) > 0) {
    which(indices %in% ((cells - 1) %% (length(status) / responses) + 1))
  }
  if (length(rows) > 0) {
    cli::cli_warn(
      "A column that was aliased in training is needed for {format_row_numbers(rows)} of the new
       data.",
      class = c("rollfit_warning_not_estimable", "rollfit_warning")
    )
  }
}
