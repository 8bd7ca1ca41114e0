measure_peak_memory <- function(n, p, window) {
  work <- function(data) stats::fitted(rollfit::roll_lm(y ~ ., data, start = 250, window = window))
  measure_in_new_process(simulate_regression_data, work, n, p)[["rise"]]
}

cases <- data.frame(n = c(1e6, 1e6, 1e6, 1e7, 1e6), p = c(2, 10, 10, 10, 50))
cases$window <- c(250, Inf, 20000, 20000, 20000)
for (case in split(cases, seq_len(nrow(cases)))[file.exists("/proc/self/clear_refs")]) {
  record_row(
    rows = format(case$n, big.mark = ",", scientific = FALSE),
    p = case$p,
    window = format_ratio(case$window),
    peak = format_megabytes(do.call(measure_peak_memory, case)),
    "twice the model matrix, and the forecasts" = format_megabytes(8 * case$n * (2 * case$p + 1))
  )
}
