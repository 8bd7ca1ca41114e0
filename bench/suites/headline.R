n <- 1e6

# The multiplications a second that the linear algebra library reaches on all cores.
square <- matrix(rnorm(2000^2), 2000)
peak_rate <- 2000^3 / measure_seconds(square %*% square)

# The longer of reading the data once, and doing the method's multiplications at that rate.
compute_lower_bound_seconds <- function(data, window) {
  p <- length(data)
  rows_added <- if (is.finite(window)) 4 else 2
  internal <- asNamespace("rollfit")
  read <- measure_seconds(internal$rust(
    internal$wrap__rust_magnitudes,
    as.list(data),
    n,
    internal$engine_control()
  ))
  max(read, n * p * (p + 1) / 2 * (3 * rows_added + 1) / peak_rate)
}

# Refitting at every origin would take hours, so 10 origins stand for all.
time_lm_loop <- function(data, window, decay) {
  origins <- round(n * (1:10 - 0.5) / 10)
  if (!is.finite(window)) {
    origins <- n / 2
  }
  refit <- function(origin) {
    rows <- max(1, origin - window + 1):origin
    fit <- do.call(lm, list(y ~ ., data[rows, ], weights = if (decay < 1) decay^(origin - rows)))
    predict(fit, data[origin + 1, ])
  }
  measure_seconds(lapply(origins, refit), budget = 0) * n / length(origins)
}

narrower <- utils::tail(utils::head(asNamespace("rollfit")$the$core$lanes, -1), 1)
cells <- NULL
for (p in c(2, 5, 10, 20, 50)) {
  data <- simulate_regression_data(n, p)
  for (fit in names(schedules)) {
    time <- function(...) do.call(time_rollfit, c(list(data), schedules[[fit]], ...))
    peer <- do.call(time_fastest_peer, c(list(data), schedules[[fit]]))
    rollfit_value <- time()
    target <- get_speed_target(p)
    record_row(
      fit = fit,
      p = p,
      rollfit = format_seconds(rollfit_value),
      "fastest peer" = names(peer),
      takes = format_seconds(peer),
      "times as fast" = format_ratio(peer / rollfit_value),
      target = paste(target, if (peer / rollfit_value >= target) "met" else "**missed**"),
      "on one thread" = format_ratio(peer / time(threads = 1)),
      "half-width vectors" = format_ratio(peer / time(lanes = narrower)),
      "times the floor" = format_ratio(
        rollfit_value / compute_lower_bound_seconds(data, schedules[[fit]]$window)
      ),
      "`lm()` loop" = format_seconds(do.call(time_lm_loop, c(list(data), schedules[[fit]])))
    )
    cells <- rbind(
      cells,
      data.frame(fit, p, who = c("rollfit", "fastest peer"), s = c(rollfit_value, peer))
    )
  }
}

chart <- ggplot2::ggplot(cells, ggplot2::aes(p, 1e9 * s / n, colour = who)) +
  ggplot2::geom_line() +
  ggplot2::geom_point() +
  ggplot2::facet_wrap(~ factor(fit, names(schedules))) +
  ggplot2::scale_x_log10(breaks = unique(cells$p)) +
  ggplot2::scale_y_log10() +
  ggplot2::scale_colour_manual(values = c("grey45", "#0072B2")) +
  ggplot2::labs(x = "Columns", y = "Nanoseconds a row", colour = NULL) +
  ggplot2::theme_minimal()
ggplot2::ggsave("docs/benchmarks.png", chart, width = 8, height = 3, dpi = 110, bg = "white")
