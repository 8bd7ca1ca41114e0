test_that("a value is cached only inside with_cache()", {
  evaluation_count <- 0
  get_count <- function(key) get_cached(key, evaluation_count <<- evaluation_count + 1)
  expect_equal(c(get_count("a"), get_count("a")), c(1, 2))
  with_cache({
    expect_equal(with_cache(get_count("a")), 3)
    expect_equal(c(get_count("b"), get_count("a")), c(4, 3))
  })
  expect_equal(with_cache(get_count("a")), 5)
})

test_that("only the newest persistent entries outlive with_cache(), even after an error", {
  expect_error(with_cache({
    for (key in 0:max_persistent_entries) {
      add_cache_entry(key, key, is_persistent = TRUE)
    }
    get_cached("data", cars)
    stop("failure")
  }))
  expect_equal(vapply(the$cache, `[[`, 0L, "key"), max_persistent_entries:1)
})

test_that("the number of entries is limited", {
  with_cache({
    for (key in seq_len(max_cache_entries + 1)) {
      get_cached(key, key)
    }
    expect_length(the$cache, max_cache_entries)
    expect_null(find_cache_entry(1L))
  })
})

test_that("a cached blueprint does not reference the formula's environment", {
  the$cache <- NULL
  local({
    large_vector <- seq_len(1e5) + 0.5
    roll_lm(dist ~ speed, cars, start = 20)
  })
  expect_s3_class(the$cache[[1]]$value, "rollfit_blueprint")
  expect_lt(length(serialize(the$cache, NULL)), 1e4)
})
