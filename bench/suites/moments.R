for (d in c(1, 2, 10, 30)) {
  n <- c("1" = 1e6, "2" = 1e6, "10" = 1e5, "30" = 2e4)[[as.character(d)]]
  x <- matrix(rnorm(n * d), n)
  writing <- measure_seconds(list(rep.int(1, n * d), rep.int(1, n * d * d)))
  for (fit in c("sliding", "forgetting")) {
    window <- schedules[[fit]]$window
    decay <- schedules[[fit]]$decay
    rollfit_value <- measure_seconds(roll_moments(x, window = window, decay = decay))
    peers <- time_python_peers("moments", as.data.frame(x), window, decay)
    # With many variables, writing the results takes most of the time.
    is_met <- if (d <= 2) {
      min(peers) / rollfit_value >= 2
    } else {
      min(peers) / rollfit_value >= 5 || rollfit_value / writing <= 2
    }
    record_row(
      fit = fit,
      variables = d,
      rows = format(n, big.mark = ",", scientific = FALSE),
      rollfit = format_seconds(rollfit_value),
      "fastest peer" = names(which.min(peers)),
      "times as fast" = format_ratio(min(peers) / rollfit_value),
      "times writing the output" = format_ratio(rollfit_value / writing),
      met = if (is_met) "yes" else "**no**"
    )
  }
}
