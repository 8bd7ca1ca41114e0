source("bench/electricity.R", local = TRUE)
directory <- file.path(Sys.getenv("ROLLFIT_SHARED"), "electricity-prices")
published <- c(NP = 1.738, DE = 3.609, FR = 3.980)
show <- function(market, rollfit_value, peer_value, time = "") {
  record_row(
    market = market,
    rollfit = sprintf("%.3f", rollfit_value),
    `LEAR ensemble` = sprintf("%.3f", peer_value),
    time = time
  )
}

if (dir.exists(directory)) {
  errors <- vapply(
    names(published),
    function(market) {
      hours <- utils::read.csv(file.path(directory, paste0(market, ".csv.xz")))
      time <- system.time(prices <- forecast_prices(hours))
      error <- mean(abs(utils::tail(hours$price, length(prices)) - prices))
      show(market, error, published[[market]], format_seconds(time[["elapsed"]]))
      error
    },
    0
  )
  show("geometric mean", exp(mean(log(errors))), exp(mean(log(published))))
}
