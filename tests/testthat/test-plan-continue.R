test_that("a batch may end inside the first tied time", {
  set.seed(1)
  data <- data.frame(y = rnorm(40), x = rnorm(40))
  for (times in list(c(1:5, rep(6:12, each = 5)), c(1:20, 20:39))) {
    data$t <- as.Date("2020-01-01") + times
    row <- anyDuplicated(times)
    for (window in c(Inf, 6)) {
      fit_rows <- function(rows) {
        online_lm(y ~ x + trend(), data[rows, ], index = t, window = window)
      }
      model <- fit_rows(seq_len(row - 1))
      expect_equal(coef(update(model, data[row:40, ])), coef(fit_rows(1:40)))
      expect_equal(coef(Reduce(update, split(data[row:40, ], row:40), model)), coef(fit_rows(1:40)))
    }
    model <- update(online_lm(y ~ x, data[seq_len(row - 1), ], index = t), data[row:40, ])
    expect_equal(coef(model), coef(lm(y ~ x, data)))
  }
})

test_that("a copy of the last row is an overlap, not the first tie", {
  data <- data.frame(t = 1:30, y = rep(1:3, 10), x = rep(1:5, 6))
  expect_error_kind(update(online_lm(y ~ x, data[1:20, ], index = t), data[20:30, ]), "index")
})
