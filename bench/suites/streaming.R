data <- simulate_regression_data(1e6, 5)
data$f <- factor(sample(letters[1:4], 1e6, replace = TRUE))
first <- data[1:100, ]

# Each update is of the model that the one before it gave.
time_one_row_update <- function(model, data) {
  rows <- vctrs::vec_chop(data)
  measure_seconds(Reduce(update, rows, model)) / length(rows)
}

for (formula in c(y ~ x1 + x2 + x3 + x4, y ~ x1 * x2 + exp(x3), y ~ x1 + f)) {
  rollfit_value <- online_lm(formula, first)
  peer_value <- biglm::biglm(formula, first)
  record_comparison(
    paste0("`update()` with one row, `", deparse(formula), "`"),
    time_one_row_update(rollfit_value, data[101:200, ]),
    "biglm",
    time_one_row_update(peer_value, data[101:200, ]),
    at_least = 2
  )
  record_comparison(
    paste0("`update()` with a million rows, `", deparse(formula), "`"),
    measure_seconds(update(rollfit_value, data)),
    "biglm",
    measure_seconds(update(peer_value, data)),
    at_least = 5
  )
}

# biglm has one fit, and is given a plain column in place of the lag.
for (keys in c(10, 1e4)) {
  panel <- data[seq_len(30 * keys), ]
  panel$key <- paste0("series ", seq_len(keys))
  panel$day <- as.Date("2020-01-01") + rep(1:30, each = keys)
  earlier <- seq_len(20 * keys)
  rollfit_value <- online_lm(y ~ lag(y) + x1 + x2, panel[earlier, ], by = key, index = day)
  peer_value <- biglm::biglm(y ~ x3 + x1 + x2, first)
  later <- panel[20 * keys + 1:100, ]
  record_comparison(
    paste("`update()` with one row, an index, a lag and", format(keys, big.mark = ","), "keys"),
    time_one_row_update(rollfit_value, later),
    "biglm",
    time_one_row_update(peer_value, later),
    at_least = 1
  )
}
