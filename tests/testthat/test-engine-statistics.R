test_that("compute_t_quantile() equals qt() in every band", {
  df <- c(exp(seq(log(0.5), log(1e5), length.out = 2000)), rep(1, 300), 10^(6:9))
  for (p in c(0.505, 0.75, 0.9, 0.975, 0.9995, 1 - 1e-12)) {
    expect_lt(max(abs(compute_t_quantile(p, df) / qt(p, df) - 1)), 1e-12)
  }
})

test_that("no degrees of freedom give NA, without a warning", {
  quantiles <- expect_silent(compute_t_quantile(0.975, rep(c(0, NA), 300)))
  expect_true(all(is.na(quantiles)))
})
