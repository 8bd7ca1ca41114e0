skip_without_fable <- function() {
  for (package in c("dplyr", "fable", "fabletools", "tsibble", "tsibbledata")) {
    skip_if_not_installed(package)
  }
}

# The first `rows` of two of a tsibble's series.
slice_two_series <- function(data, rows) {
  data[unlist(lapply(tsibble::key_rows(data)[1:2], utils::head, rows)), ]
}

# The cross-validation pipeline of fpp3, without the forecasts past the end of the data.
run_fable_backtest <- function(model, data, start, h, step = 1) {
  folds <- tsibble::stretch_tsibble(data, .init = start, .step = step)
  forecasts <- forecast(fabletools::model(folds, roll_lm = model), h = h)
  known <- c(tsibble::key_vars(data), tsibble::index_var(data))
  as_frame <- function(x) as.data.frame(x)[known]
  forecasts$h <- rep_len(seq_len(h), nrow(forecasts))
  dplyr::filter(forecasts, vctrs::vec_in(as_frame(forecasts), as_frame(data)))
}

# Victoria's demand early in each year, as a series to a year, summed over `index_by()`'s times.
aggregate_victoria_demand <- function(indexed) {
  indexed$Year <- format(indexed$Date, "%Y")
  indexed <- indexed[as.POSIXlt(indexed$Date)$yday < 60, ]
  dplyr::summarise(dplyr::group_by(indexed, .data$Year), Demand = sum(.data$Demand))
}

# A monthly series with a trend, seasons, a predictor and AR(1) noise.
monthly_series <- function(rows = 72, seed = 1) {
  withr::local_seed(seed)
  x <- rnorm(rows)
  noise <- as.double(stats::filter(rnorm(rows), 0.6, "recursive"))
  tsibble::tsibble(
    month = tsibble::yearmonth("2015 Mar") + seq_len(rows),
    x = x,
    y = 30 + seq_len(rows) / 5 + 3 * sinpi(seq_len(rows) / 6) + x + noise,
    index = "month"
  )
}

# Errors are raised, not turned into null models.
fit_fable <- function(data, ...) {
  fabletools::model(data, ..., .safely = FALSE)
}

forecast_quantiles <- function(fit, ...) {
  forecasts <- forecast(fit, ...)
  distribution <- forecasts[[fabletools::distribution_var(forecasts)]]
  cbind(forecasts$.mean, quantile(distribution, 0.1), quantile(distribution, 0.99))
}
