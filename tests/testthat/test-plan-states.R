test_that("a new baseline in an interaction without its margin equals the batch", {
  set.seed(1)
  data <- data.frame(y = rnorm(80), x = rnorm(80), z = rnorm(80))
  for (level in c("a", "c")) {
    data$f <- c(rep(c("b", "d"), 25), rep(c(level, "b", "d"), 10))
    expected <- coef(lm(y ~ z:x + x:f, data))
    model <- online_lm(y ~ z:x + x:f, data[1:40, ])
    expect_equal(coef(update(model, data[41:80, ])), expected)
    expect_equal(coef(Reduce(update, split(data[41:80, ], 41:80), model)), expected)
  }
})

test_that("only a formula that lacks a margin keeps its rows", {
  set.seed(1)
  data <- transform(simulate_panel(100, 1), e = rep(c("u", "v"), 50))
  for (formula in c(y ~ x1 * f, y ~ x1:f, y ~ f + x1:f, y ~ e:x1 + x1:f, y ~ x1 * e * f)) {
    expect_lt(nrow(online_lm(formula, data)$tail), 5)
  }
  local_mocked_bindings(max_recodable_points = 50)
  expect_lt(nrow(online_lm(y ~ x2:x1 + x1:f, data)$tail), 5)
})
