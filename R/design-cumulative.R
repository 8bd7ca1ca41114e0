# A direct cumulative response is a sum or mean over several time points. Each term that contains a
# known predictor is aggregated over the same time points, as `blueprint$known_sum` specifies.

# Returns the design of one horizon's `blueprint`. `build(blueprint)` returns it unaggregated.
sum_known_terms <- function(blueprint, timeline, build) {
  design <- build(blueprint)
  window <- blueprint$known_sum
  if (is.null(window)) {
    return(design)
  }
  # There is one block for each term, and the offset is the last block.
  get_blocks <- function(design) c(design$x, list(design$offset))
  terms <- c(list(NULL), list_term_variables(blueprint$terms))[unique(design$assign) + 1]
  kinds <- classify_terms(blueprint, c(terms, list(attr(blueprint$terms, "offset"))))
  if (all(kinds == "observed")) {
    return(design)
  }
  blocks <- get_blocks(design)
  for (i in which(kinds == "known")) {
    values <- materialize_lag_view(blocks[[i]])
    blocks[[i]] <- compute_moving_window(values, NULL, window$length, window$statistic, timeline)
  }
  if (any(kinds == "mixed")) {
    blocks[kinds == "mixed"] <- sum_over_known_lags(blueprint, function(lagged) {
      lapply(get_blocks(build(lagged))[kinds == "mixed"], materialize_lag_view)
    })
  }
  columns <- unclass(design)
  columns$x <- blocks[-length(blocks)]
  columns$offset <- blocks[[length(blocks)]]
  # The aggregated response has no transform, so `actual` is `y` before subtracting the offset.
  columns$y <- design$actual
  new_checked_design(columns, timeline)
}

# Aggregates the fields of a job's readout that read predictor forecasts. `get_readout(blueprint)`
# returns them unaggregated.
sum_known_targets <- function(blueprint, get_readout) {
  readout <- get_readout(blueprint)
  if (is.null(blueprint$known_sum)) {
    return(readout)
  }
  sums <- sum_over_known_lags(blueprint, function(lagged) {
    lagged_readout <- get_readout(lagged)
    c(lagged_readout$target_data$x, unname(lagged_readout$offset))
  })
  readout$target_data$x <- sums[seq_along(readout$target_data$x)]
  readout$offset <- if (!is.null(readout$offset)) mark_by_target(sums[[length(sums)]])
  readout
}

# Classifies `terms`, each a vector of variable indices: "observed" if it has no known predictor,
# "mixed" if it also has a lag that shifts with the horizon, and otherwise "known".
classify_terms <- function(blueprint, terms) {
  detect_changes <- function(other) !as.logical(Map(identical, other$exprs, blueprint$exprs))
  has_known <- detect_changes(lag_known_predictors(blueprint, 1))
  has_shift <- detect_changes(map_shifted_lags(blueprint, function(lag) 0))
  classify_term <- function(term) {
    if (!any(has_known[term])) {
      "observed"
    } else if (any(has_shift[term])) {
      "mixed"
    } else {
      "known"
    }
  }
  vapply(terms, classify_term, "")
}

# Returns the sum or mean of the list `get_columns(blueprint)`, with the known predictors lagged by
# 0, 1, ..., `known_sum$length - 1`.
sum_over_known_lags <- function(blueprint, get_columns) {
  window <- blueprint$known_sum
  sums <- get_columns(blueprint)
  if (window$statistic == "sum") {
    # An offset with no known predictor is added once, as when it is the only offset.
    offsets <- attr(blueprint$terms, "offset")
    labels <- names(blueprint$exprs)[offsets[classify_terms(blueprint, offsets) == "observed"]]
    blueprint <- map_predictors(blueprint, function(expr, label) {
      if (label %in% labels) call("*", 0, expr) else expr
    })
  }
  for (k in seq_len(window$length - 1)) {
    sums <- Map(`+`, sums, get_columns(lag_known_predictors(blueprint, as.double(k))))
  }
  if (window$statistic == "mean") lapply(sums, `/`, window$length) else sums
}
