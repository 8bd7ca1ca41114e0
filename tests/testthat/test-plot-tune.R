test_that("every score is drawn, and the best is circled", {
  skip_if_not_installed("ggplot2")
  grids <- list(
    list(y ~ x),
    list(list(y ~ 1, y ~ x)),
    list(list(y ~ 1, y ~ x), window = list(10, "3 weeks", Inf)),
    list(y ~ x, window = 10:22, ridge = 0:11)
  )
  for (grid in grids) {
    tuned <- exec(roll_tune, !!!grid, data = simulate_drifting_series(), start = 30, index = "day")
    layers <- ggplot2::ggplot_build(ggplot2::autoplot(tuned))$data
    expect_equal(sort(layers[[1]]$y), sort(tuned$scores))
    expect_equal(layers[[length(layers)]]$y, min(tuned$scores))
  }
})
