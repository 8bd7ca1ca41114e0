test_that("find_mismatches() compares unnamed lists by position", {
  expect_null(find_mismatches(list(1, list(2)), list(1, list(2)), 1e-8))
  expect_match(
    find_mismatches(list(1, list(3)), list(1, list(2)), 1e-8),
    "[[2]][[1]]",
    fixed = TRUE
  )
  expect_match(find_mismatches(list(1), list(1, 2), 1e-8), "1 elements, not 2")
  expect_length(find_mismatches(list(a = 1, 3), list(a = 1, 2), 1e-8), 1)
  expect_length(find_mismatches(list(a = 1, a = 3), list(a = 1, a = 2), 1e-8), 1)
  expect_length(find_mismatches(list(b = 1), list(a = 1), 1e-8), 1)
  expect_null(find_mismatches(list(b = 2, a = 1), list(a = 1), 1e-8))
})

test_that("find_mismatches() scales its tolerance to the expected vector", {
  expect_length(find_mismatches(1e-9, 5e-9, 1e-8), 1)
  expect_length(find_mismatches(c(1e-30, 2e-30), c(1e-30, 3e-30), 1e-8), 1)
  expect_length(find_mismatches(c(1e6, 1.001), c(1e6, 1), 1e-8), 1)
  expect_length(find_mismatches(1, Inf, 1e-8), 1)
  expect_null(find_mismatches(c(1, 1e-17, NA, Inf), c(1, 0, NA, Inf), 1e-8))
  expect_null(find_mismatches(list(1e-17), list(0), 1e-8, scale = 1))
})
