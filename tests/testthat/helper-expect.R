# Describes where two nested lists of vectors differ, comparing each number and not the mean. A
# named list is matched by name, and any other by position.
#
# A number may differ by `tolerance * (scale + abs(expected))`. The default `scale` is the largest
# magnitude in the expected vector, up to 1, so a vector of small numbers is compared as strictly as
# any other. Give `scale` where the expected values are zero but for rounding.
find_mismatches <- function(actual, expected, tolerance, path = "result", scale = NULL) {
  if (is.list(expected)) {
    if (!is.list(actual) && length(expected) > 0) {
      return(sprintf("%s is not a list.", path))
    }
    if (is_named(expected) && !anyDuplicated(names(expected))) {
      actual <- as.list(actual)[names(expected)]
      paths <- paste0(path, "$", names(expected))
    } else if (length(actual) == length(expected)) {
      paths <- sprintf("%s[[%d]]", path, seq_along(expected))
    } else {
      return(sprintf("%s has %d elements, not %d.", path, length(actual), length(expected)))
    }
    return(unlist(Map(find_mismatches, actual, expected, tolerance, paths, list(scale))))
  }
  if (length(actual) != length(expected)) {
    return(sprintf("%s has %d values, not %d.", path, length(actual), length(expected)))
  }
  same <- if (is.numeric(expected)) {
    scale <- scale %||% min(max(abs(expected[is.finite(expected)]), 0), 1)
    limit <- tolerance * (scale + abs(expected))
    actual == expected | is.finite(expected) & abs(actual - expected) <= limit
  } else {
    as.character(actual) == as.character(expected)
  }
  i <- which(is.na(actual) != is.na(expected) | !same)[1]
  if (!is.na(i)) {
    show <- function(x) format(x[[i]], digits = 15)
    sprintf("%s[%d] is %s, not %s.", path, i, show(actual), show(expected))
  }
}

expect_each_equal <- function(actual, expected, tolerance = 1e-8, info = NULL, scale = NULL) {
  differences <- find_mismatches(actual, expected, tolerance, scale = scale)
  testthat::expect(is.null(differences), paste(c(info, differences), collapse = "\n"))
}

expect_same_fit <- function(fit, other, tolerance = 1e-8) {
  columns <- c(".h", ".actual", ".mean", ".sd")
  testthat::expect_gt(sum(!is.na(augment(other)$.mean)), 0)
  expect_each_equal(augment(fit), as.list(augment(other)[columns]), tolerance)
}

# Expects the class `rollfit_error_<kind>`, and a message that matches `pattern`.
expect_error_kind <- function(code, kind, pattern = NULL) {
  testthat::expect_error(code, pattern, class = paste0("rollfit_error_", kind))
}

expect_rollfit_error <- function(code, pattern) {
  testthat::expect_error(code, pattern, class = "rollfit_error")
}

# `forecast::dm.test()` at `h = 1`. Beyond that, the equal-weighted cosine test is the t test of the
# intercept against the mean square that the first cosines explain in a regression.
run_reference_dm_test <- function(errors, benchmark_errors, h = 1, power = 2) {
  if (h == 1) {
    return(forecast::dm.test(errors, benchmark_errors, power = power))
  }
  differences <- abs(errors)^power - abs(benchmark_errors)^power
  size <- length(differences)
  df <- min(max((3 * size) %/% (5 * h), 1), 50)
  cosines <- cos(pi * outer(seq_len(size) - 0.5, seq_len(df)) / size)
  explained <- stats::fitted(stats::lm(differences ~ cosines)) - mean(differences)
  statistic <- mean(differences) / sqrt(sum(explained^2) / df / size)
  list(statistic = statistic, p.value = 2 * stats::pt(-abs(statistic), df))
}
