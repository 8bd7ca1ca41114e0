test_that("columns that are coded a level at a time are model.matrix()'s", {
  set.seed(1)
  data <- simulate_regression(200, missing = 0.05)
  data$f <- factor(sample(c(letters[1:7], NA), 200, replace = TRUE))
  data$grade <- ordered(sample(3, 200, replace = TRUE))
  data$summed <- C(gl(4, 1, 200), contr.sum)
  data$fewer <- C(gl(5, 2, 200), contr.helmert, how.many = 2)
  data$flag <- data$x1 > 0
  data$m <- cbind(u = rnorm(200), v = 1)
  for (formula in c(y ~ ., y ~ 0 + ., y ~ 0 + flag + m, y ~ . - f + offset(x2), y ~ 0 + fewer)) {
    design <- roll_lm(formula, data, start = 200)$plan$design
    frame <- model.frame(formula, data, na.action = na.pass)
    expected <- model.matrix(terms(frame), frame)
    expect_identical(design$terms, colnames(expected))
    expect_identical(design$assign, attr(expected, "assign"))
    columns <- lapply(seq_along(design$terms), get_block_column, blocks = design$x)
    expect_equal(do.call(cbind, columns), expected, tolerance = 0, ignore_attr = TRUE)
  }
})

test_that("an infinite value is named in a column after a factor's", {
  data <- data.frame(y = 1:100, f = gl(4, 1, 100))
  data$m <- cbind(u = 1, v = replace(1:100, 7, Inf))
  expect_error_kind(roll_lm(y ~ f + m, data), "range", "`mv` is infinite in row 7")
})
