simulate_daily_panel <- function(series) {
  data.frame(
    id = rep(seq_len(series), each = 1000),
    day = rep(as.Date("2020-01-01") + 0:999, series),
    y = stats::rnorm(1000 * series)
  )
}

compute_pooled_forecasts <- function(data) {
  rollfit::roll_lm(
    y ~ lag(y, 1:28),
    data,
    by = "id",
    index = "day",
    pool = TRUE,
    h = 28,
    step = 7,
    start = 635
  )$results
}

for (series in c(3000, 30000)[file.exists("/proc/self/clear_refs")]) {
  runs <- replicate(
    2,
    measure_in_new_process(simulate_daily_panel, compute_pooled_forecasts, series)
  )
  found <- as.list(runs[, which.min(runs["seconds", ])])
  record_row(
    series = format_ratio(series),
    takes = format_seconds(found$seconds),
    "for each series" = format_seconds(found$seconds / series),
    data = format_megabytes(found$data),
    results = format_megabytes(found$value),
    "peak, with the data" = format_megabytes(found$data + found$rise),
    "3 times the data, and the results" = format_megabytes(3 * found$data + found$value)
  )
}
