# A response and `p - 1` predictors, so that the model matrix has `p` columns.
simulate_regression_data <- function(n, p) {
  x <- lapply(stats::setNames(nm = paste0("x", seq_len(p - 1))), function(name) stats::rnorm(n))
  list2DF(c(list(y = Reduce(`+`, x) + stats::rnorm(n)), x))
}

schedules <- list(
  sliding = list(window = 250, decay = 1),
  expanding = list(window = Inf, decay = 1),
  forgetting = list(window = Inf, decay = 0.99)
)

# How many times as fast as the fastest peer a fit of `p` columns to `n` rows should be.
get_speed_target <- function(p, n = 1e6) {
  target <- c(20, 15, 10, 4)[findInterval(p, c(10, 20, 50), left.open = TRUE) + 1]
  if (n < 1e6) min(target, 10) else target
}

# From formula and data frame to forecasts.
time_rollfit <- function(data, window = Inf, decay = 1, threads = NULL, lanes = NULL) {
  internal <- asNamespace("rollfit")$the
  internal$lanes <- lanes
  withr::defer(internal$lanes <- NULL)
  withr::local_options(rollfit.threads = threads)
  force(data)
  start <- max(250, if (is.finite(window)) window)
  measure_seconds(fitted(roll_lm(y ~ ., data, start, window = window, decay = decay)))
}

# rollRegres's time over polars-ds's for a window of 250, from a run that had both (Zen 4).
rollregres_ratio <- c("2" = 336 / 918, "5" = 701 / 1060, "10" = 1172 / 1346)

# The time of the fastest peer that can do the job, named for it.
time_fastest_peer <- function(data, window = Inf, decay = 1) {
  times <- c(
    time_python_peers("regressions", data, window, decay),
    time_r_peers(data, window, decay)
  )
  ratio <- rollregres_ratio[as.character(length(data))]
  if (window == 250 && !is.na(ratio) && !"rollRegres" %in% names(times)) {
    times[["rollRegres (estimated)"]] <- ratio * times[["polars-ds"]]
  }
  times[which.min(times)]
}

time_r_peers <- function(data, window, decay) {
  width <- min(window, nrow(data))
  c(
    roll = if (rlang::is_installed("roll")) {
      x <- as.matrix(data[-1])
      measure_seconds(roll::roll_lm(
        x,
        data$y,
        width,
        weights = decay^(width:1),
        min_obs = min(width, 250)
      ))
    },
    rollRegres = if (rlang::is_installed("rollRegres") && decay == 1) {
      measure_seconds(rollRegres::roll_regres(
        y ~ .,
        data,
        as.integer(if (is.finite(window)) window else 250),
        do_downdates = is.finite(window),
        do_compute = "1_step_forecasts"
      ))
    }
  )
}

# Four sets of the Monash archive. Each has its `series`, whose last `h` values are held out.
read_monash_sets <- function() {
  hospital <- lapply(as.data.frame(expsmooth::hospital), as.double)
  list(
    "M3 yearly" = list(series = read_m3_series("yearly"), h = 6, period = 1),
    "M3 quarterly" = list(series = read_m3_series("quarterly"), h = 8, period = 4),
    "M3 monthly" = list(series = read_m3_series("monthly"), h = 18, period = 12),
    hospital = list(series = hospital, h = 12, period = 12)
  )
}

# The mean MASE on a set's holdout, of the table that `forecast(data, start)` gives. The series are
# aligned at their ends.
compute_holdout_mase <- function(set, forecast) {
  scale <- vapply(set$series, function(y) mean(abs(diff(utils::head(y, -set$h), set$period))), 0)
  sizes <- lengths(set$series)
  data <- data.frame(
    id = rep(seq_along(sizes), sizes),
    t = sequence(sizes, max(sizes) - sizes + 1),
    y = unlist(set$series, use.names = FALSE)
  )
  table <- forecast(data, max(sizes) - set$h)
  stopifnot(nrow(table) == set$h * length(sizes))
  mean(abs(table$.actual - table$.mean) / scale[table$id])
}
