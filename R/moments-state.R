# Engine states of moments, and the jobs that update and read them. A state is a double vector of:
# the weight sums; a shift for the intercept and each variable; the rows of the triangular factor,
# each with its pivot first; and the sum of the products of pairs of weights.
#
# `object` is an `online_moments` object, and `size` is its number of variables.

# The number of dimensions of each moment: 0 for a scalar, 1 for a vector and 2 for a matrix.
moment_dimension_counts <- c(
  mean = 1,
  scatter = 2,
  weight = 0,
  weight2 = 0,
  cov = 2,
  sd = 1,
  cor = 2,
  precision = 2,
  n_eff = 0,
  mean_cov = 2
)

# Returns a job's readout. The caller adds `requested`, the names of the moments.
new_moment_readout <- function(type = "unbiased", center = TRUE, min_obs = NULL) {
  list(
    kind = "moments",
    unbiased = check_choice(type, c("unbiased", "population")) == "unbiased",
    center = check_flag(center),
    min_obs = if (is.null(min_obs)) 1L else check_count(min_obs)
  )
}

# Groups the `requested` moments by the rows that they use: `complete` rows, the rows that have one
# variable (`marginal`), or those that have both of a pair (`pairwise`). Without missing values
# these are the same rows, and one pass suffices. `has_missing` is evaluated only if it matters.
group_moments_by_rows <- function(requested, use, has_missing) {
  is_marginal <- requested %in% c("mean", "sd")
  is_pairwise <- requested %in% c("scatter", "cov", "cor") & use == "pairwise"
  if (!any(is_marginal, is_pairwise) || !has_missing) {
    return(list(complete = requested))
  }
  list(
    complete = requested[!is_marginal & !is_pairwise],
    marginal = requested[is_marginal],
    pairwise = requested[is_pairwise]
  )
}

new_empty_moment_state <- function(size) {
  double(length(the$core$weight_sums) + size + 1 + choose(size + 2, 2) + 1)
}

# Returns engine data with `row_count` rows of zero weight, which only advance the clock.
new_empty_moment_data <- function(size, row_count = 0) {
  list(rows = row_count, intercept = TRUE, x = rep(list(1), size + 1), y = list(), weights = 0)
}

# `states` is one state, or a matrix with one per column.
new_initial_moment_states <- function(time, states) {
  list(states = states, times = rep(time, NCOL(states)))
}

# Returns a job that reads `initial_states` and adds no rows.
build_moment_state_job <- function(
  size,
  initial_states,
  log2_decay = 0,
  readout = list(kind = "state")
) {
  row_counts <- integer(length(initial_states$times))
  new_final_state_job(new_empty_moment_data(size), log2_decay, initial_states, readout, row_counts)
}

# Returns the `requested` moments of the complete rows, as vectors without dimensions.
read_moment_state <- function(object, requested, readout = new_moment_readout()) {
  readout$requested <- requested
  initial_states <- new_initial_moment_states(0, object$state)
  run_job(build_moment_state_job(object$size, initial_states, readout = readout))
}

# Merges the `earlier` states, with weights multiplied by `2^-halvings`, into the `later` states.
merge_moment_states <- function(size, earlier, later, halvings) {
  initial_states <- c(
    new_initial_moment_states(-1, earlier),
    list(later_states = new_initial_moment_states(0, later))
  )
  earlier[] <- run_job(build_moment_state_job(size, initial_states, halvings))$state
  earlier
}

# Margins -----------------------------------------------------------------------------------------
#
# `object$state` covers only complete rows. After the first incomplete row, `object$margins` has a
# column for each of `list_margin_pairs()`: the two-variable state of the rows that have that pair.
# The engine treats each column as a series.

# Returns a two-column matrix of variable indices. The pair `(j, j)` is the margin of variable `j`.
list_margin_pairs <- function(object) {
  j <- seq_len(object$size)
  if (object$use == "pairwise") {
    cbind(rep(j, object$size), rep(j, each = object$size))
  } else {
    cbind(j, j)
  }
}

# If `object` has no margins, all its rows were complete, and they are derived from its state.
get_margins <- function(object) {
  if (!is.null(object$margins)) {
    return(object$margins)
  }
  pairs <- list_margin_pairs(object)
  j <- pairs[, 1]
  k <- pairs[, 2]
  sum_indices <- seq_along(the$core$weight_sums)
  # Both have an element for the intercept, and then one for each variable.
  columns <- seq_len(object$size + 1)
  shifts <- object$state[length(sum_indices) + columns]
  first_factor_row <- object$state[length(sum_indices) + length(columns) + columns]
  scatter <- matrix(read_moment_state(object, "scatter")$scatter, object$size)
  scatter[is.na(scatter)] <- 0
  squares <- diag(scatter)
  slopes <- ifelse(squares[j] > 0, scatter[pairs] / squares[j], 0)
  rbind(
    matrix(object$state[sum_indices], length(sum_indices), nrow(pairs)),
    shifts[[1]],
    shifts[j + 1],
    shifts[k + 1],
    first_factor_row[[1]],
    first_factor_row[j + 1],
    first_factor_row[k + 1],
    squares[j],
    slopes,
    pmax(squares[k] - slopes * scatter[pairs], 0),
    object$state[[length(object$state)]],
    deparse.level = 0
  )
}

# Returns the margins of the variables at `indices`, with variable `j` multiplied by `ratios[j]`.
map_margins <- function(object, indices, ratios) {
  pairs <- list_margin_pairs(object)
  columns <- indices[pairs[, 1]] +
    if (object$use == "pairwise") object$size * (indices[pairs[, 2]] - 1) else 0
  a <- ratios[pairs[, 1]]
  b <- ratios[pairs[, 2]]
  weight_sums <- matrix(1, length(the$core$weight_sums), nrow(pairs))
  object$margins[, columns] * unname(rbind(weight_sums, 1, a, b, 1, a, b, a^2, b / a, b^2, 1))
}

# Returns the margins after adding the rows of the engine `data`.
update_marginal_moments <- function(object, data, log2_decay) {
  margins <- get_margins(object)
  pairs <- list_margin_pairs(object)
  values <- do.call(cbind, data$x[-1])
  # Each pair needs a copy of the rows, so a batch of pairs is limited to about 2^20 rows.
  batches <- split(seq_len(nrow(pairs)), (seq_len(nrow(pairs)) * as.double(data$rows)) %/% 2^20)
  for (batch in batches) {
    stack_column <- function(side) as.vector(values[, pairs[batch, side]])
    stacked <- list(
      rows = data$rows * length(batch),
      intercept = TRUE,
      x = list(1, stack_column(1), stack_column(2)),
      y = list(),
      weights = if (length(data$weights) == 1) data$weights else rep(data$weights, length(batch)),
      clock = rep(data$clock %||% (seq_len(data$rows) - 1), length(batch))
    )
    initial_states <- new_initial_moment_states(-1, margins[, batch, drop = FALSE])
    row_counts <- rep(as.integer(data$rows), length(batch))
    job <- new_final_state_job(stacked, log2_decay, initial_states, rows = row_counts)
    margins[, batch] <- run_job(job)$state
  }
  margins
}

# Returns the moments named in `marginal` and `pairwise`, as vectors without dimensions.
read_margins <- function(object, marginal, pairwise, readout) {
  readout$requested <- c(marginal, pairwise)
  initial_states <- new_initial_moment_states(0, object$margins)
  values <- run_job(build_moment_state_job(2, initial_states, readout = readout))
  pairs <- list_margin_pairs(object)
  diagonal <- which(pairs[, 1] == pairs[, 2])
  c(
    lapply(values[marginal], `[`, diagonal),
    lapply(values[pairwise], function(blocks) {
      value <- matrix(get_off_diagonal(blocks), object$size)
      # Pairs `(j, k)` and `(k, j)` round differently, so copy one triangle for exact symmetry.
      value[upper.tri(value)] <- t(value)[upper.tri(value)]
      replace(as.vector(value), diagonal, blocks[4 * diagonal - 3])
    })
  )
}

# Returns the off-diagonal element of each of the concatenated symmetric 2 by 2 `blocks`.
get_off_diagonal <- function(blocks) {
  blocks[seq.int(2, length(blocks), by = 4)]
}
