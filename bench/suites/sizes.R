# Other widths, windows and lengths. Peers cost less for each row on shorter inputs.
cases <- rbind(
  data.frame(n = 1e6, p = c(3, 7, 13, 17), window = 333, decay = 1),
  data.frame(n = 1e6, p = c(3, 7, 13, 17), window = Inf, decay = c(0.97, 1)),
  data.frame(n = 1e6, p = 9, window = c(20, 60, 1000, 5000, 20000, 1e5), decay = 1),
  data.frame(n = 1e6, p = 19, window = c(1000, 1e5), decay = 1),
  data.frame(n = 3e5, p = 33, window = c(333, Inf), decay = 1),
  data.frame(n = c(1e4, 1e5), p = 9, window = rep(c(333, Inf), each = 2), decay = 1),
  data.frame(n = c(1e4, 1e5), p = 50, window = rep(c(333, Inf), each = 2), decay = 1),
  data.frame(n = 1e4, p = 200, window = c(500, Inf), decay = 1),
  data.frame(n = 3e4, p = 200, window = c(500, Inf, Inf), decay = c(1, 1, 0.999))
)
for (case in split(cases, seq_len(nrow(cases)))) {
  data <- simulate_regression_data(case$n, case$p)
  peer <- time_fastest_peer(data, case$window, case$decay)
  count <- function(x) format(x, big.mark = ",", scientific = FALSE)
  fit <- if (is.finite(case$window)) paste("window", count(case$window)) else "expanding"
  record_comparison(
    paste0(count(case$n), " rows, p = ", case$p, ", ", if (case$decay < 1) "forgetting" else fit),
    time_rollfit(data, case$window, case$decay),
    names(peer),
    peer,
    at_least = get_speed_target(case$p, case$n)
  )
}
