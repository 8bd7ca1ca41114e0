# The plan methods of pooled timelines. Pooled series take their origins from `shared_index`, in
# which each series begins after `offset` time points. So the `n_train` of a series is that of the
# shared index minus `offset`, and may be negative.

# Origins ------------------------------------------------------------------------------------------

#' @export
resolve_start.rollfit_pooled_timeline <- function(start, timeline, settings, first_times) {
  n_train <- resolve_start(start, timeline$shared_index, settings)
  if (!is.null(n_train)) n_train - timeline$offset
}

#' @export
get_fit_n_train.rollfit_pooled_timeline <- function(timeline, n_train) {
  n_train <- n_train + timeline$offset
  if (all(is.na(n_train))) NA_integer_ else as.integer(min(n_train, na.rm = TRUE))
}

# Each series gets the shared origins that lie within it. The window applies to the group job only.
build_pooled_schedule <- function(timeline, settings, n_train, start) {
  step <- settings$step
  shared_n_train <- get_fit_n_train(timeline, n_train)
  settings$window <- Inf
  if (!is_duration(step)) {
    n_train <- shared_n_train - timeline$offset
    n_train <- ifelse(n_train < 1, (n_train - 1L) %% step + 1L, n_train)
    return(new_schedule(timeline, settings, n_train))
  }
  shared_schedule <- build_schedule(timeline$shared_index, settings, shared_n_train, start)
  filter_origins(
    new_schedule(timeline, replace(settings, "step", 1L), 1L),
    get_row_positions(timeline) %in% get_origin_points(shared_schedule)
  )
}

#' @export
build_schedule.rollfit_pooled_timeline <- build_pooled_schedule

#' @export
find_first_training_rows.rollfit_pooled_timeline <- function(timeline, settings, n_train) {
  n_train <- get_fit_n_train(timeline, n_train)
  points <- find_first_training_rows(timeline$shared_index, settings, n_train)[[1]]
  find_rows_in_shared_range(points, timeline)
}

# For each series, the indices within it of the rows in the range of the shared time `points`.
find_rows_in_shared_range <- function(points, timeline) {
  bounds <- if (length(points) > 0) range(points) else c(1, 0)
  offset <- timeline$offset
  make_row_ranges(pmax(bounds[[1]] - offset, 1), pmin(bounds[[2]] - offset, timeline$row_counts))
}

# A time point has a row for each series, so `window` does not bound the row count.
#' @export
get_window_capacity.rollfit_pooled_timeline <- function(timeline, settings) {
  Inf
}

#' @export
aggregate_pooled_series.rollfit_pooled_timeline <- function(timeline, x, aggregate) {
  x[] <- rep(apply(as.matrix(x), 2, aggregate), each = NROW(x))
  x
}

# A pooled series with no origin still trains, so it is not reported as skipped.
#' @export
report_short_series.rollfit_pooled_timeline <- function(is_short, timeline, ...) {
  if (all(is_short)) NextMethod()
}

# Fit groups ---------------------------------------------------------------------------------------

#' @export
get_fit_series.rollfit_pooled_timeline <- function(timeline, series) {
  rep.int(1L, length(series))
}

#' @export
get_row_fit_points.rollfit_pooled_timeline <- function(timeline) {
  get_row_positions(timeline)
}

#' @export
get_fit_point_offsets.rollfit_pooled_timeline <- function(timeline) {
  timeline$offset
}

# Every group has a fit wherever some series has an origin.
#' @export
list_group_fits.rollfit_pooled_timeline <- function(timeline, plan) {
  points <- sort(unique(get_origin_fit_points(plan)))
  group_count <- length(plan$fit_groups$first_series)
  check_memory(4 * group_count * length(points), "The table of fits")
  list(group = rep(seq_len(group_count), each = length(points)), point = rep(points, group_count))
}
