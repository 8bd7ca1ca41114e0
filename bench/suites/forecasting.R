# The book's cross-validation of every series of `aus_retail`.
retail <- tsibbledata::aus_retail
invisible(loadNamespace("tsibble"))
model <- log(Turnover) ~ trend() + season()
backtest <- function() suppressMessages(roll_lm(model, retail, start = 120, h = 12))

# fable would take many minutes, so it runs every third origin of one series and its time is scaled.
one <- retail[tsibble::key_rows(retail)[[1]], ]
folds <- function() tsibble::stretch_tsibble(one, .init = 120, .step = 3)
pipeline <- function(folds) {
  forecasts <- forecast(fabletools::model(folds, fable::TSLM(!!model)), h = 12)
  suppressWarnings(accuracy(forecasts, one))
}
invisible(pipeline(tsibble::stretch_tsibble(one, .init = 400, .step = 30)))
time_sampled_origins <- max(folds()$.id)
origins <- nrow(glance(backtest()))
record_comparison(
  "accuracy() of aus_retail, 152 series, h = 12",
  measure_seconds(accuracy(backtest())),
  sprintf(
    "fable, timed on %d of the %s origins",
    time_sampled_origins,
    format(origins, big.mark = ",")
  ),
  measure_seconds(pipeline(folds())) * origins / time_sampled_origins,
  at_least = 1000
)

set.seed(1)
rows <- 1e6
panel <- data.frame(
  key = rep(seq_len(rows / 100), each = 100),
  x1 = rnorm(rows),
  x2 = rnorm(rows),
  y = rnorm(rows)
)
short <- function() roll_lm(y ~ x1 + x2, panel, start = 20, by = key)
long <- function() roll_lm(y ~ x1 + x2, panel, start = 20)
for (view in c("fitted", "accuracy")) {
  record_comparison(
    paste0(view, "() of 10,000 series of 100 rows"),
    measure_seconds(match.fun(view)(short())),
    "one series of a million",
    measure_seconds(match.fun(view)(long())),
    at_most = 3
  )
}

data <- cbind(simulate_regression_data(rows, 5), t = seq_len(rows))
timed <- function() roll_lm(y ~ x1 + x2 + x3 + x4, data, start = 20, index = t)
fit <- timed()
record_comparison(
  "`as_fable()` of a million forecasts",
  measure_seconds(fabletools::as_fable(fit)),
  "the fit",
  measure_seconds(fitted(timed())),
  at_most = 15
)
