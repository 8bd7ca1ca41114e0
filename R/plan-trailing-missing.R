# If a series' last responses are missing, their lags can't be read. Its origin is then the last
# time point with observed responses, and its horizons are longer by the number of missing points.

# The maximum number of trailing missing time points that a streaming model retains per series.
max_trailing_missing <- 1000L

get_lagged_responses <- function(blueprint) {
  responses <- blueprint$response_variables
  responses[responses %in% all.vars(as.expression(blueprint$exprs))]
}

# Returns, for each series, the last time point from `min_points` to `end_points` at which every
# lagged response is observed, or the end point if there is none.
find_last_observed_points <- function(blueprint, variables, timeline, end_points, min_points) {
  responses <- variables[get_lagged_responses(blueprint)]
  # From an earlier origin, a cumulative response would sum different time points.
  is_cumulative <- !is.null(get_cumulative_kind(blueprint))
  if (length(responses) == 0 || is_cumulative || has_tied_times(timeline)) {
    return(end_points)
  }
  offsets <- compute_offsets(timeline$row_counts)
  is_observed <- function(rows) {
    table <- vctrs::new_data_frame(slice_columns(responses, rows), n = length(rows))
    vctrs::vec_detect_complete(table)
  }
  ids <- which(end_points > 0)
  ids <- ids[!is_observed(offsets[ids] + end_points[ids])]
  if (length(ids) == 0) {
    return(end_points)
  }
  search_counts <- pmax(pmin(end_points - pmax(min_points, 1), max_trailing_missing), 0)[ids]
  series <- rep.int(ids, search_counts)
  points <- sequence(search_counts, from = end_points[ids] - search_counts)
  is_candidate <- is_observed(offsets[series] + points)
  # `points` ascend within a series, so the last assignment is the latest.
  replace(end_points, series[is_candidate], points[is_candidate])
}

# Whether `checkpoint` has the rows or the state for the regression of direct horizon `h`. A longer
# horizon, caused by trailing missing responses, may have neither.
has_horizon <- function(checkpoint, h) {
  is.null(checkpoint) ||
    is_untrained_checkpoint(checkpoint) ||
    h %in% get_horizons(checkpoint$settings)
}

# Whether the tails of `checkpoint` contain every row of every series, and it has no states.
is_untrained_checkpoint <- function(checkpoint) {
  all(has_all_rows_in_tail(checkpoint), ncol(checkpoint$series$states) == 0)
}
