#' @rdname as_fable.roll_lm
#' @export
as_tscv <- function(x, ..., response = NULL) {
  x <- restore_model(x, "x")
  check_backtest(x)
  check_no_dots(...)
  actuals <- get_actuals(x)
  timeline <- actuals$timeline
  horizons <- actuals$horizons
  check_memory(2 * timeline$rows * length(horizons), "The errors")
  rows <- build_single_response_rows(x, response, "as_tscv")
  errors <- matrix(NA_real_, timeline$rows, length(horizons))
  cells <- cbind(get_origins(x)$point[rows$origin], match(rows$h, horizons))
  errors[cells] <- rows$actual - rows$mean
  # As in `tsCV()`, a vector holds one-step errors. A column name records other horizons.
  is_one_step <- max(horizons) == 1
  colnames(errors) <- if (!is_one_step) paste0("h=", horizons)

  starts <- if (timeline$kind == "ts") timeline$time[[1]] else timeline$offset + 1
  build_series_ts <- function(offset, row_count, start) {
    part <- errors[offset + seq_len(row_count), , drop = is_one_step]
    stats::ts(part, start, frequency = timeline$frequency %||% 1)
  }
  parts <- Map(build_series_ts, compute_offsets(timeline$row_counts), timeline$row_counts, starts)
  if (length(timeline$keys) == 0) parts[[1]] else set_names(parts, get_series_labels(timeline))
}
