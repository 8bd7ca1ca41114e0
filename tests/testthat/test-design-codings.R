test_that("a series codes a factor by the levels that occur in it", {
  set.seed(1)
  data <- data.frame(
    k = rep(1:2, each = 60),
    g = c(rep(c("a", "b"), 30), rep(c("c", "d", "e"), 20))
  )
  data$y <- match(data$g, letters) + rnorm(120)
  second <- data[61:120, ]
  for (ridge in c(0, 2)) {
    keyed <- roll_lm(y ~ g, data, by = k, ridge = ridge)
    single <- roll_lm(y ~ g, second, ridge = ridge)
    expect_equal(fitted(keyed)[61:120], fitted(single))
    expect_equal(tidy(keyed)[tidy(keyed)$k == 2, -1], tidy(single))
    expect_identical(coef(keyed)[[120, "gb"]], NA_real_)
  }
  expected <- coef(lm(y ~ g, second))
  expect_equal(coef(roll_lm(y ~ g, data, by = k))[120, names(expected)], expected)
  expect_equal(coef(online_lm(y ~ g, data, by = k))["2", names(expected)], expected)
})

test_that("an empty cell is a level, unless only rows with no response have it", {
  data <- transform(cars, holiday = ifelse(1:50 %% 7 == 0, "Easter", ""))
  expect_equal(coef(roll_lm(dist ~ holiday, data))[50, ], coef(lm(dist ~ holiday, data)))
  data$holiday[data$holiday == ""] <- "none"
  padded <- rbind(data, data.frame(speed = NA, dist = NA, holiday = ""))
  expect_equal(coef(roll_lm(dist ~ holiday, padded))[1:50, ], coef(roll_lm(dist ~ holiday, data)))
})

test_that("a model takes new levels, even one that becomes the baseline", {
  set.seed(1)
  data <- transform(cars, g = c(rep(c("m", "n"), 15), sample(c("a", "m", "z"), 20, TRUE)))
  for (formula in c(dist ~ g * speed, dist ~ 0 + g + speed, dist ~ ordered(g))) {
    parts <- lapply(split_after_rows(data, 30), online_lm, formula = formula)
    expect_equal(coef(update(parts[[1]], data[31:50, ])), coef(lm(formula, data)))
    expect_equal(coef(merge(parts[[1]], parts[[2]])), coef(lm(formula, data)))
  }
})
