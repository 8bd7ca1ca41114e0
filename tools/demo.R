suppressPackageStartupMessages({
  library(rollfit)
  library(fable)
})

# Shows some code, then runs it and prints its value.
show <- function(code) {
  cat("\n")
  source(textConnection(code), echo = TRUE, keep.source = TRUE, max.deparse.length = Inf)
}

cli::cli_h1("The DAX's daily return from three other indices', refitted every day")
show(
  "returns <- as.data.frame(100 * diff(log(EuStockMarkets)))
fit <- roll_lm(DAX ~ SMI + CAC + FTSE, returns, start = 500)
fit
augment(fit, level = 95)"
)

cli::cli_h1("Australian retail turnover: every series, every origin, twelve months ahead")
retail <- tsibbledata::aus_retail
rollfit_seconds <- system.time(show(
  "
fit <- roll_lm(log(Turnover) ~ trend() + season(), retail, start = 120, h = 12)
scores <- accuracy(fit)"
))[["elapsed"]]
show("scores")

cli::cli_h1("The same with fable, on a sample of the origins")
series <- dplyr::filter(retail, State == "Victoria", Industry == "Food retailing")
fable_seconds <- system.time(show(
  "
folds <- tsibble::stretch_tsibble(series, .init = 120, .step = 10)
forecasts <- forecast(model(folds, TSLM(log(Turnover) ~ trend() + season())), h = 12)
scores <- suppressWarnings(accuracy(forecasts, series))"
))[["elapsed"]]

table <- augment(fit)
origins <- vctrs::vec_unique_count(table[c("State", "Industry", ".origin")])
sampled <- dplyr::mutate(tibble::as_tibble(forecasts), .h = dplyr::row_number(), .by = .id)
both <- dplyr::inner_join(sampled, table, by = c("State", "Industry", Month = ".target", ".h"))
estimate <- fable_seconds / max(folds$.id) * origins

cat(
  sprintf(
    "\nrollfit: %.2f s for all %s origins.",
    rollfit_seconds,
    format(origins, big.mark = ",")
  ),
  sprintf("fable:   %.2f s for %d origins of one series,", fable_seconds, max(folds$.id)),
  sprintf(
    "         so about %.0f s for all: %.0f times as long.",
    estimate,
    estimate / rollfit_seconds
  ),
  sprintf(
    "Their %d common forecasts differ by at most %.0e of their size.",
    nrow(both),
    max(abs(both$.mean.x / both$.mean.y - 1))
  ),
  sep = "\n"
)

cli::cli_h1("Nothing to tune: the median of 15 models, from every month since March 1992")
rollfit_seconds <- system.time(show(
  "
auto <- roll_auto(Turnover ~ 1, retail, tsibble::yearmonth('1992 Mar'), h = 12)
scores <- accuracy(auto)"
))[["elapsed"]]
show("scores")
fable_seconds <- system.time(show("ets <- model(series, ETS(Turnover))"))[["elapsed"]]
count <- tsibble::n_keys(retail)

cat(
  sprintf("\nrollfit: %.2f s for every origin of %d series.", rollfit_seconds, count),
  sprintf("fable:   %.2f s for one fit to one series,", fable_seconds),
  sprintf("         so about %.0f s to fit each once.\n", fable_seconds * count),
  sep = "\n"
)
