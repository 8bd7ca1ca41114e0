# Backtests the Parquet files in `dir`, with R's vectors held to `cap` megabytes.
backtest_files <- function(dir, cap) {
  library(rollfit)
  stopifnot(mem.maxVSize(cap) == cap)
  model <- NULL
  batches <- list()
  for (file in list.files(dir, full.names = TRUE)) {
    reader <- arrow::as_record_batch_reader(arrow::open_dataset(file))
    while (!is.null(batch <- reader$read_next_batch())) {
      chunk <- as.data.frame(batch)
      fit <- if (is.null(model)) {
        roll_lm(y ~ . + lag(y), chunk, start = 100, index = t, decay = 0.999)
      } else {
        roll_lm(model, chunk)
      }
      model <- as_online(fit)
      errors <- residuals(fit)
      batches[[length(batches) + 1]] <- c(
        squares = sum(errors^2, na.rm = TRUE),
        last = errors[[nrow(chunk)]],
        rows = nrow(chunk)
      )
    }
    batches[[length(batches)]][["used"]] <- gc()["Vcells", 2]
  }
  batches
}

test_that("a Parquet data set larger than memory backtests as in memory", {
  skip_on_cran()
  skip_if_not_installed("arrow")
  skip_if_not_installed("callr")
  skip_unless_installed_build()
  set.seed(1)
  rows <- 2e6
  data <- list2DF(lapply(rlang::set_names(c(letters[1:9], "y")), function(name) runif(rows)))
  data$t <- as.double(seq_len(rows))
  cap <- 50
  expect_gt(as.double(object.size(data)), 3 * cap * 2^20)
  dir <- withr::local_tempdir()
  for (i in 1:10) {
    part <- vctrs::vec_slice(data, (i - 1) * rows / 10 + seq_len(rows / 10))
    arrow::write_parquet(part, file.path(dir, sprintf("%02d.parquet", i)), use_dictionary = FALSE)
  }

  small_heap <- c(callr::rcmd_safe_env(), R_VSIZE = "16M")
  batches <- callr::r(backtest_files, list(dir, cap), env = small_heap)
  each <- function(name) unname(vapply(batches, `[`, 0, name))
  errors <- residuals(roll_lm(y ~ . + lag(y), data, start = 100, index = t, decay = 0.999))
  expect_equal(each("last"), errors[cumsum(each("rows"))])
  expect_equal(sum(each("squares")), sum(errors^2, na.rm = TRUE), tolerance = 1e-12)
  expect_lt(diff(range(stats::na.omit(each("used"))[-1])), 1)
})

test_that("partitions and keys spread over daemons", {
  skip_on_cran()
  skip_if_not_installed("mirai", "2.0.0")
  skip_unless_installed_build()
  mirai::daemons(2)
  withr::defer(mirai::daemons(0))
  mirai::everywhere(
    {
      .libPaths(paths)
      library(rollfit)
    },
    paths = .libPaths()
  )
  set.seed(2)
  data <- simulate_stream_data(600, keys = 5)

  fit_part <- function(part) {
    online_lm(y ~ f + lag(y) + trend(), part, by = g, index = t, decay = 0.99)
  }
  models <- mirai::mirai_map(split_after_rows(data, c(100, 350, 351)), fit_part)[]
  expect_equal(get_estimates(Reduce(merge, models)), get_estimates(fit_part(data)))

  shards <- split(data, match(data$g, letters) %% 2)
  models <- mirai::mirai_map(shards, fit_part)[]
  expect_equal(get_estimates(Reduce(merge, models)), get_estimates(fit_part(data)))
  score <- function(shard) {
    accuracy(roll_lm(y ~ x + lag(y), shard, start = 20, h = 2, by = g, index = t))
  }
  scores <- vctrs::vec_rbind(!!!unname(mirai::mirai_map(shards, score)[]))
  expect_equal(scores[order(scores$g), ], score(data))
})
