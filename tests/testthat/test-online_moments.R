test_that("0, 2, 4 with decay 1/2 gives the closed-form moments", {
  steps <- Reduce(update, c(2, 4), online_moments(0, decay = 1 / 2), accumulate = TRUE)
  expect_equal(vapply(steps, function(s) moments(s)$mean, 0), c(0, 4 / 3, 20 / 7))
  last <- moments(steps[[3]])
  expect_equal(last$scatter, matrix(26 / 7))
  expect_equal(c(last$weight, last$weight2), c(7 / 4, 21 / 16))
})

test_that("any partition into updates or merges gives the moments of cov.wt()", {
  withr::local_seed(1)
  for (size in c(1, 2, 7)) {
    for (decay in c(1, 0.9, 0.999)) {
      for (rows in c(30, 1500)) {
        x <- simulate_correlated_rows(rows, size, missing = 4)
        w <- replace(rexp(rows), sample(rows, 2), c(0, NA))
        parts <- split(seq_len(rows), findInterval(seq_len(rows), c(2, sort(sample(rows, 3)))))
        summarise <- function(i) online_moments(x[i, , drop = FALSE], decay = decay, weights = w[i])
        add <- function(s, i) update(s, x[i, , drop = FALSE], w[i])
        updated <- Reduce(add, parts[-1], summarise(parts[[1]]))
        merged <- Reduce(merge, lapply(parts, summarise), right = TRUE)
        for (type in c("unbiased", "population")) {
          expected <- compute_reference_moments(x, w * decay^(rows - seq_len(rows)), type)
          expect_equal(moments(updated, type), expected, tolerance = 1e-10)
          expect_equal(moments(merged, type), expected, tolerance = 1e-10)
        }
      }
    }
  }
})

test_that("any partition equals the batch, with missing values, changing units and reordering", {
  withr::local_seed(4)
  for (case in seq_len(if (is_long_run()) 60 else 20)) {
    rows <- sample(c(40, 300), 1)
    x <- simulate_correlated_rows(rows, sample(2:4, 1))
    # The first rows may be complete, so that the margins must come from the state.
    x[sample(20:rows, 5), 2] <- NA
    x[seq_len(sample(c(0, 15), 1)), 1] <- NA
    w <- replace(rexp(rows), sample(rows, 2), c(0, NA))
    decay <- sample(c(1, 0.95), 1)
    per <- sample(c("row", "batch"), 1)
    use <- sample(c("complete", "pairwise"), 1)
    parts <- Map(seq_len, diff(c(0, sort(sample(rows, 5, replace = TRUE)), rows)))
    parts <- Map(`+`, parts, cumsum(lengths(parts)) - lengths(parts))
    make_part <- function(part) {
      data <- as.data.frame(x[parts[[part]], , drop = FALSE])
      data$a <- as.difftime(data$a, units = "mins")
      if (part > 1) {
        units(data$a) <- sample(c("secs", "mins", "hours"), 1)
        data <- data[sample(ncol(x))]
      }
      data
    }
    combine_parts <- function(part_ids) {
      last <- part_ids[[length(part_ids)]]
      if (length(part_ids) == 1) {
        online_moments(
          make_part(last),
          decay = decay,
          weights = w[parts[[last]]],
          per = per,
          use = use
        )
      } else if (runif(1) < 0.5) {
        update(combine_parts(setdiff(part_ids, last)), make_part(last), w[parts[[last]]])
      } else {
        first <- seq_len(sample(length(part_ids) - 1, 1))
        merge(combine_parts(part_ids[first]), combine_parts(part_ids[-first]))
      }
    }
    ages <- if (per == "row") rows - seq_len(rows) else rep(5:0, lengths(parts))
    center <- case %% 3 > 0
    expected <- compute_reference_moments(x, w * decay^ages, center = center, use = use)
    expect_equal(
      moments(combine_parts(1:6), center = center),
      expected,
      tolerance = 1e-10,
      info = case
    )
  }
})

test_that("missing values in one column do not exclude rows from the others", {
  air <- airquality[1:4]
  air$Temp[1:100] <- NA
  s <- update(online_moments(air[1:50, ], use = "pairwise"), air[51:153, ])
  expect_equal(moments(s)$mean, colMeans(air, na.rm = TRUE))
  expect_equal(moments(s)$cor, cor(air, use = "pairwise.complete.obs"))
  expect_true(isSymmetric(moments(s)$cov, tol = 0))
  expect_equal(moments(s, min_obs = 54)$sd, replace(sapply(air, sd, na.rm = TRUE), "Temp", NA))
  expect_equal(moments(online_moments(air))$cov, cov(air, use = "complete.obs"))
})

test_that("a batch equals forgetting per row only if its rows have decaying weights", {
  withr::local_seed(2)
  x <- simulate_correlated_rows(18, 2)
  r <- 0.8
  by_row <- moments(online_moments(x, decay = r))
  first <- online_moments(x[1:10, ], weights = r^(9:0), per = "batch")
  expect_equal(moments(update(first, x[11:18, ], r^(7:0), decay = r^8)), by_row)
  once <- moments(update(first, x[11:18, ], decay = r^8))
  expect_equal(once, compute_reference_moments(x, c(r^(17:8), rep(1, 8))))
  expect_gt(once$weight, by_row$weight + 1)
})

test_that("a long batch may have weights, and a decay, that underflow", {
  withr::local_seed(3)
  x <- simulate_correlated_rows(3000, 2)
  s <- update(online_moments(x, per = "batch"), x, 0.5^(2999:0), decay = 0.5^3000)
  expect_equal(moments(s), moments(online_moments(x, decay = 0.5)))
})

test_that("batches forget once a call, even an empty one, and merge in order", {
  x <- as.matrix(cars)
  batch <- function(i) online_moments(x[i, ], half_life = 1, per = "batch")
  later <- update(update(batch(11:30), x[0, ]), x[31:50, ])
  weights <- rep(2^-c(3, 2, 0), c(10, 20, 20))
  expect_equal(moments(merge(batch(1:10), later)), compute_reference_moments(x, weights))
})

test_that("a decay given to update() lasts for that call, and counts in a merge", {
  x <- cbind(a = c(3, 1, 4, 1, 5, 9))
  later <- update(update(online_moments(x[3, ], decay = 0.9), x[4:5, ], decay = 0.5), x[6, ])
  s <- merge(online_moments(x[1:2, ], decay = 0.9), later)
  weights <- rev(cumprod(c(1, 0.9, 0.5, 0.5, 0.9, 0.9)))
  expect_equal(moments(s), compute_reference_moments(unname(x), weights))
})

test_that("n_eff follows the decay, and decay 1 is cov()", {
  expect_equal(round(moments(online_moments(1:500, decay = 0.99))$n_eff, 3), 196.402)
  undecayed <- moments(online_moments(mtcars, decay = 1))
  expect_equal(undecayed[c("cov", "cor")], list(cov = cov(mtcars), cor = cor(mtcars)))
})

test_that("a large mean causes no loss of precision", {
  x <- 1e9 + c(0.1, 0.2, 0.4)
  scatter <- moments(online_moments(x, per = "batch"))$scatter[[1]]
  expect_equal(round(scatter, 4), 0.0467)
  expect_equal(scatter, 2 * var(x - 1e9), tolerance = 1e-14)
  decayed <- online_moments(1e9 + c(1, 3, 2, 5), decay = 0.5)
  expect_equal(moments(decayed, "population")$cov[[1]], 20 / 9, tolerance = 1e-14)
})

test_that("undefined moments are NA", {
  none <- moments(online_moments(cars[0, ]))
  expect_equal(none[c("weight", "n_eff")], list(weight = 0, n_eff = 0))
  expect_true(all(is.na(unlist(none[c("mean", "cov", "precision")]))))
  expect_equal(moments(update(online_moments(cars[0, ]), cars))$cov, cov(cars))

  expect_identical(moments(online_moments(5))$cov, matrix(NA_real_))
  expect_identical(moments(online_moments(5), "population")$cov, matrix(0))
  singular <- moments(online_moments(cbind(cars$dist, 0.1 * cars$dist + 3, 0.7)))
  expect_true(all(is.na(singular$precision)))
  expect_equal(singular$cor[1, ], c(1, 1, NA))
})

test_that("unequal weights lose no precision, and weights that underflow give NA", {
  compute_after_gap <- function(gap) moments(online_moments(c(1, 3, rep(NA, gap)), decay = 0.5))
  expect_equal(c(compute_after_gap(400)$cov, compute_after_gap(400)$n_eff), c(2, 1.8))
  expect_equal(
    c(compute_after_gap(600)$mean, compute_after_gap(600)$cov, compute_after_gap(600)$n_eff),
    c(7 / 3, NA, NA)
  )
  expect_equal(moments(online_moments(c(1, 3), weights = c(1, 1e-15)))$cov, matrix(2))
  for (gap in c(30, 60, 800)) {
    summarise_rows <- function(x) online_moments(x, decay = 0.5)
    first <- c(3, rep(NA, gap))
    for (s in list(
      summarise_rows(c(first, 8)),
      update(summarise_rows(first), 8),
      merge(summarise_rows(3), summarise_rows(c(first[-1], 8)))
    )) {
      expect_equal(moments(s)$cov[[1]], 12.5, tolerance = 1e-15)
    }
  }
})

test_that("update() matches columns by name, and does not modify its argument", {
  s <- online_moments(cars[1:48, ])
  before <- serialize(s, NULL)
  expected <- compute_reference_moments(as.matrix(cars))
  expect_equal(moments(update(s, cbind(note = "a", cars[49:50, 2:1]))), expected)
  expect_equal(moments(update(s, as.matrix(cars[49:50, 2:1]))), expected)
  expect_equal(moments(update(update(s, unlist(cars[49, ])), unlist(cars[50, 2:1]))), expected)
  expect_identical(serialize(s, NULL), before)
  expect_error(update(s, cars[1]), "no column `dist`", class = "rollfit_error_data")
  expect_error(update(s, cbind(cars, dist = 1)), "more than one", class = "rollfit_error_data")
  expect_error(update(s, c(1, 2)), "drop = FALSE", class = "rollfit_error_data")
})

test_that("a column named as the weights is not a variable", {
  s <- online_moments(mtcars[c("mpg", "hp", "wt")], weights = wt)
  expect_equal(moments(s), compute_reference_moments(as.matrix(mtcars[c("mpg", "hp")]), mtcars$wt))
})

test_that("a tsibble's index is not a variable, even with no rows", {
  skip_if_not_installed("tsibble")
  series <- tsibble::tsibble(t = 1:3, x = c(1, 2, 6), index = "t")
  expect_equal(moments(update(online_moments(series[0, ]), series))$mean, c(x = 3))
})

test_that("moments share no memory with their data or their results", {
  skip_if_not_installed("data.table")
  data <- data.table::data.table(a = c(1, 2, 6), b = c(NA, 4, 5))
  x <- as.matrix(data)
  objects <- list(online_moments(data), online_moments(x), roll_moments(data), roll_moments(x))
  before <- serialize(objects, NULL)
  rename <- function(names) data.table::set(vctrs::new_data_frame(list(n = names)), 1L, "n", "z")
  for (s in objects[1:2]) {
    result <- moments(s)
    for (names in list(names(result), names(result$mean), rownames(result$cov))) {
      rename(names)
    }
  }
  rename(colnames(x))
  data.table::setnames(data.table::set(data, 1L, "a", 100), c("p", "q"))
  expect_identical(serialize(objects, NULL), before)
  expect_equal(moments(objects[[1]])$mean, c(a = 3, b = 4.5))
})

test_that("errors name the invalid argument", {
  s <- online_moments(cars)
  expect_rollfit_error(online_moments(), "`x`")
  expect_rollfit_error(online_moments(cars, 0.9), "must be empty")
  expect_rollfit_error(online_moments(cars, decay = 0), "`decay`")
  expect_rollfit_error(online_moments(cars, half_life = "3 days"), "`half_life`")
  expect_rollfit_error(online_moments(cars, per = "day"), "`per`")
  expect_rollfit_error(update(s), "`x`")
  expect_rollfit_error(update(s, cars, decay = NA), "`decay`")
  expect_rollfit_error(update(s, cars / 0), "infinite")
  expect_rollfit_error(moments(cars), "online_moments")
  expect_rollfit_error(moments(s, "ML"), "`type`")
  expect_rollfit_error(merge(s, cars), "`y`")
  expect_rollfit_error(merge(s, online_moments(cars, decay = 0.9)), "decay")
  expect_rollfit_error(merge(s, online_moments(trees[1:2])), "variables")
  expect_rollfit_error(merge(s, online_moments(cars, use = "pairwise")), "use")
  skip_if_not_installed("dplyr")
  expect_rollfit_error(online_moments(dplyr::group_by(mtcars, cyl)), "one series")
})

test_that("print() shows the settings and each variable", {
  expect_snapshot(online_moments(cars, half_life = 10))
})

test_that("a tsibble's gaps count, however its rows are partitioned, sorted or merged", {
  skip_if_not_installed("tsibble")
  withr::local_seed(1)
  index_builders <- list(
    function(t) 5 * t,
    function(t) as.Date("2024-01-01") + 7 * t,
    function(t) tsibble::yearmonth("2020 Jan") + t,
    function(t) as.POSIXct("2024-03-30", tz = "Europe/London") + 3600 * t
  )
  for (index in index_builders) {
    t <- c(1:2, sort(sample(3:30, 12)), 35:36, sort(sample(37:60, 8)))
    x <- simulate_correlated_rows(24, 2, missing = 3)
    series <- tsibble::as_tsibble(data.frame(when = index(t), x), index = "when")
    summarise_rows <- function(i) online_moments(series[i, ], decay = 0.9)
    expected <- compute_reference_moments(x, 0.9^(max(t) - t))
    expect_equal(moments(summarise_rows(1:24)), expected)
    expect_equal(moments(suppressWarnings(summarise_rows(24:1))), expected)
    expect_equal(
      moments(Reduce(function(s, i) update(s, series[i, ]), 2:24, summarise_rows(1))),
      expected
    )
    expect_equal(moments(Reduce(merge, lapply(1:24, summarise_rows))), expected)
    expect_equal(
      moments(merge(
        summarise_rows(1:14),
        merge(summarise_rows(0), update(summarise_rows(15:20), series[21:24, ]))
      )),
      expected
    )
    expect_equal(roll_moments(series, decay = 0.9)$mean[24, ], expected$mean)
  }
})

test_that("a ts is added at its times, and rows without an index follow with no gap", {
  s <- online_moments(window(Nile, end = 1900), decay = 0.9)
  later <- update(update(s, window(Nile, start = 1911)), 800)
  positions <- c(1:30, 41:101)
  expect_equal(
    moments(later),
    compute_reference_moments(cbind(c(Nile, 800)[positions]), 0.9^(101 - positions))
  )
})

test_that("with forgetting, repeated, earlier and off-grid times are errors", {
  skip_if_not_installed("tsibble")
  make_tsibble <- function(t) tsibble::tsibble(t = t, x = seq_along(t), index = "t")
  s <- online_moments(make_tsibble(c(2, 4, 6)), decay = 0.9)
  expect_error_kind(update(s, make_tsibble(6)), "index", "must come after")
  expect_error_kind(merge(s, s), "index", "must come after")
  expect_error_kind(update(s, make_tsibble(9)), "index", "different time step")
  expect_error_kind(update(s, make_tsibble(8:9)), "index", "different time step")
  expect_error_kind(
    merge(s, online_moments(make_tsibble(c(8, 12)), decay = 0.9)),
    "index",
    "different time step"
  )
  expect_error_kind(update(s, make_tsibble(as.Date("2024-01-01"))), "index", "Date")
  expect_equal(moments(update(online_moments(make_tsibble(4:6)), make_tsibble(1:3)))$weight, 6)
})
