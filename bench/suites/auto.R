sets <- read_monash_sets()
ets <- c(2.860, 1.170, 0.865, 0.765)
best <- c(2.774, 1.117, 0.861, 0.761)
mase <- vapply(
  sets,
  function(set) {
    compute_holdout_mase(set, function(data, start) {
      augment(roll_auto(
        y ~ 1,
        data,
        start,
        h = set$h,
        step = set$h,
        period = set$period,
        by = "id",
        index = "t"
      ))
    })
  },
  0
)

append_geometric_mean <- function(x) unname(c(x, exp(mean(log(x)))))
format_decimals <- function(x) sprintf("%.3f", append_geometric_mean(x))
format_verdict <- function(is_met) unname(ifelse(is_met, "yes", "**no**"))
record_row(
  data = c(names(sets), "geometric mean"),
  rollfit = format_decimals(mase),
  ETS = format_decimals(ets),
  "best of twelve" = format_decimals(best),
  ratio = paste(format_decimals(mase / best), "of the best"),
  met = format_verdict(c(mase < ets, append_geometric_mean(mase / best)[[5]] <= 0.98))
)

retail <- tsibbledata::aus_retail
start <- tsibble::yearmonth("1992 Mar")
rollfit_value <- measure_seconds(accuracy(roll_auto(Turnover ~ 1, retail, start, h = 12)))
rows <- tsibble::key_rows(retail)
time_sampled_origins <- retail[sort(unlist(sample(rows, 5))), ]
peer_value <- measure_seconds(fabletools::model(time_sampled_origins, fable::ETS(Turnover))) *
  length(rows) /
  5
record_row(
  data = "time for `aus_retail`",
  rollfit = format_seconds(rollfit_value),
  ETS = format_seconds(peer_value),
  "best of twelve" = "",
  ratio = paste(format_ratio(peer_value / rollfit_value), "as fast"),
  met = format_verdict(peer_value / rollfit_value >= 20)
)
