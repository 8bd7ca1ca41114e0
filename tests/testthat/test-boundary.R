# The calls from R into Rust.

# A job that uses every field.
build_full_job <- function() {
  x <- sin(1:12)
  lag_term <- list(response = 1, lag = 1, slope = 1, known = x)
  list(
    data = list(
      rows = 12,
      intercept = TRUE,
      x = list(1, cbind(x, x^2)),
      y = list(cos(3 * 1:12)),
      weights = rep(2, 12),
      clock = as.double(1:12)
    ),
    schedule = list(
      point_counts = c(8L, 4L),
      n_train = c(2L, 1L),
      origins = c(7L, 4L),
      point_rows = 0:12,
      step = 1,
      h = 2,
      own = FALSE,
      window = 5,
      window_starts = rep(c(0L, 8L), c(8, 4)),
      gap = NULL
    ),
    log2_decay = 0.1,
    initial_states = NULL,
    readout = list(
      kind = "regression",
      requested = c("forecast", "forecast_sd", "covariance"),
      ridge = 0,
      min_obs = 3,
      offset = 0,
      recursive_lags = list(list(term = 2, base = 0, lag_terms = list(lag_term)))
    ),
    by_point = FALSE
  )
}

# No count here is both valid and so large that the answer would take gigabytes.
invalid_values <- list(
  NULL,
  NA,
  NA_integer_,
  NA_real_,
  NA_character_,
  TRUE,
  0,
  0L,
  1L,
  3,
  -1,
  -1L,
  0.5,
  NaN,
  Inf,
  1e300,
  2^31,
  double(),
  integer(),
  character(),
  list(),
  list(NULL),
  list(list()),
  1:12,
  12:0,
  as.double(1:12),
  c(1L, NA),
  rep(Inf, 12),
  matrix(0, 0, 3),
  matrix(0, 12, 0),
  matrix(1, 3, 4),
  array(1, c(2, 2, 3)),
  "%s%n",
  "state",
  "moments",
  "\xff",
  factor("a"),
  1i,
  raw(12),
  quote(x),
  quote(f(x)),
  pairlist(rows = 1),
  emptyenv(),
  identity,
  list(states = rep(1, 60), times = c(0, 0))
)

# Replaces one part of a nested list, at any depth.
corrupt_element <- function(x) {
  if (!is.list(x) || length(x) == 0 || runif(1) < 0.05) {
    return(invalid_values[[sample.int(length(invalid_values), 1)]])
  }
  i <- sample.int(length(x), 1, prob = sqrt(lengths(x)) + 1)
  x[i] <- list(corrupt_element(x[[i]]))
  x
}

# A Rust panic would arrive as an R error.
get_call_status <- function(routine, arguments) {
  tryCatch(
    {
      result <- do.call(call_rust_unchecked, c(list(routine), arguments), quote = TRUE)
      if (inherits(result, "rollfit_failure")) "rejected" else "succeeded"
    },
    error = function(error) paste(routine$name, conditionMessage(error))
  )
}

test_that("malformed calls into Rust succeed or are rejected, and never panic", {
  withr::local_seed(1)
  control <- list(threads = 2, lanes = NULL, poll = function(done) TRUE)
  groups <- list(id = c(1L, 2L, 1L), count = 2)
  availability_times <- list(row_counts = 3L, origins = 1:3, horizons = rep(1L, 3), max_horizon = 1)
  shift <- list(months = -1, days = -1, elapsed = -1, day = 24, changes = 2, offsets = c(0, 1))
  values <- c(1, 2, 5)
  hours <- 3600 * c(9:11, 33:35, 105:107)
  scale <- list(unit_seconds = 1, has_dates = TRUE, changes = 2, offsets = c(0, 1))
  grid <- as_grids(new_calendar(3600, weekdays = 115, day_slots = list(9:11)))
  targeted <- build_full_job()
  targeted$readout$target_data <- list(
    terms = 3L,
    x = list(cos(1:16)),
    weights = mark_by_target(1:16 / 2)
  )
  member <- function(mean) list(mean = mean, sd = values, status = rep(1L, 3))
  combination <- list(
    members = list(member(values), member(-values)),
    times = availability_times,
    actual = values / 2,
    weights = TRUE,
    method = "stack",
    half_life = 2
  )
  calls <- list(
    list(wrap__rust_run_jobs, list(targeted), control),
    list(wrap__rust_run_jobs, list(build_full_job()), control),
    list(wrap__rust_validate_job, build_full_job()),
    list(wrap__rust_compute_step_range, values, 2:1),
    list(wrap__rust_infer_grids, hours, 9L, scale, NULL),
    list(wrap__rust_infer_grids, hours, 9L, scale, grid),
    list(wrap__rust_compute_grid_positions, hours, 9L, scale, grid, TRUE),
    list(wrap__rust_find_gaps, hours, 9L, scale, grid),
    list(wrap__rust_compute_next_times, 0, 5L, scale, grid),
    list(wrap__rust_invert_order, c(2L, NA, 1L), 3),
    list(wrap__rust_scatter_runs, values, 2:1, c(1L, 4L), 6),
    list(
      wrap__rust_apply_delta_method,
      list(value = values, slope = 1, curvature = values),
      values,
      1
    ),
    list(wrap__rust_fit_polynomials, values, 1:3, 2:1, 1, control),
    list(wrap__rust_compute_quantiles, values, 1:3, 2:1, c(0, 0.4, 1), control),
    list(wrap__rust_evaluate_polynomials, values, 2:1, matrix(1, 4, 2), control),
    list(wrap__rust_evaluate_natural_splines, values, 3L, cbind(values), TRUE, control),
    list(wrap__rust_evaluate_fourier_terms, values, 4, 1:2, control),
    list(wrap__rust_compute_months, values),
    list(wrap__rust_compute_magnitudes, build_full_job()$data$x, 12, control),
    list(wrap__rust_count_rows_until_usable, build_full_job()$data, c(8L, 4L), 3),
    list(wrap__rust_look_up_rows, diag(2), c(2L, NA, 1L), control),
    list(
      wrap__rust_join_as_of,
      list(row_counts = 3L, issued = values, times = values + 1, values = values),
      list(
        groups = 1L,
        point_counts = 3L,
        origins = 2L,
        point_times = values,
        origin_times = c(1, 2),
        run_origins = 1:2,
        run_points = 2:3,
        run_lengths = 2:1,
        tolerance = 0
      )
    ),
    list(wrap__rust_compute_moving_sums, values, 2:1, c(0, 5), 2, 2),
    list(wrap__rust_compute_running_totals, values, 2:1, double(6), "mean"),
    list(wrap__rust_shift_times, values, shift),
    list(wrap__rust_find_window_starts, values, shift, 2:1, control),
    list(wrap__rust_fits_in_memory, 8),
    list(wrap__rust_compute_group_totals, values, groups),
    list(wrap__rust_compute_group_autocorrelations, values, groups),
    list(wrap__rust_compute_p_values, values, 4, control),
    list(wrap__rust_compute_crps, values, values, values, TRUE, control),
    list(
      wrap__rust_compute_interval_scores,
      values,
      list(lower = values, upper = values),
      0.1,
      groups
    ),
    list(wrap__rust_evaluate_horner, values, values, control),
    list(wrap__rust_records, list(a = 1, b = 2), list(values, as.list(values)), 3),
    list(wrap__rust_transpose_matrix, values, 3, control),
    list(wrap__rust_compute_conformal_offsets, availability_times, values, 0.1, control),
    list(wrap__rust_combine_forecasts, combination, control),
    list(wrap__rust_sum_known_losses, availability_times, values)
  )
  routines <- grep("^wrap__rust_", names(asNamespace("rollfit")), value = TRUE)
  tested <- vapply(calls, function(call) call[[1]]$name, "")
  expect_setequal(c(tested, "wrap__rust_get_engine_info"), routines)
  for (call in calls) {
    arguments <- call[-1]
    expect_identical(get_call_status(call[[1]], arguments), "succeeded")
    statuses <- replicate((if (is_long_run()) 10 else 3) * (5 + length(unlist(arguments))), {
      i <- sample.int(length(arguments), 1)
      get_call_status(call[[1]], replace(arguments, i, list(corrupt_element(arguments[[i]]))))
    })
    expect_identical(setdiff(statuses, "succeeded"), "rejected")
  }
})

test_that("a malformed job names the invalid field", {
  job <- build_full_job()
  job$schedule$step <- 0
  expect_error(run_job(job), "step", class = "rollfit_error_engine")
})

test_that("results survive a collection at every allocation", {
  skip_on_cran()
  jobs <- list(build_full_job(), build_full_job())
  control <- new_engine_control()
  expected <- .Call(wrap__rust_run_jobs, jobs, control)
  withr::defer(gctorture(FALSE))
  gctorture(TRUE)
  actual <- .Call(wrap__rust_run_jobs, jobs, control)
  gctorture(FALSE)
  expect_identical(actual, expected)
})

test_that("malformed availability times are errors", {
  availability_times <- list(row_counts = 2L, origins = 1:2, horizons = c(1L, 1L), max_horizon = 1L)
  invalid_fields <- list(row_counts = 3L, origins = 2:1, horizons = c(NA, 1L), max_horizon = 1e18)
  for (name in names(invalid_fields)) {
    broken <- replace(availability_times, name, invalid_fields[name])
    expect_error(compute_conformal_offsets(broken, c(1, 2), 80), class = "rollfit_error_engine")
    expect_error(
      call_rust(wrap__rust_sum_known_losses, broken, c(1, 2)),
      class = "rollfit_error_engine"
    )
  }
  expect_error(compute_conformal_offsets(availability_times, 1, 80), class = "rollfit_error_engine")
})

test_that("each series can have its own min_obs", {
  withr::local_seed(1)
  job <- build_full_job()
  row_counts <- rep(c(40L, 9L, 25L), 4)
  rows <- sum(row_counts)
  job$data <- list(
    rows = rows,
    intercept = TRUE,
    x = list(1, rnorm(rows)),
    y = list(rnorm(rows)),
    weights = 1
  )
  job$log2_decay <- 0
  job$readout[c("requested", "recursive_lags")] <- list("forecast", NULL)
  forecasts <- function(min_obs) {
    job$readout$min_obs <- min_obs
    run_job(job)$forecast
  }
  min_obs <- c(3L, 9L, 25L, 39L, 8L, 2L, 40L, 4L, 24L, 7L, 20L, 12L)
  for (gap in list(NULL, 0)) {
    job$schedule <- list(
      point_counts = row_counts,
      n_train = 0L * row_counts,
      origins = row_counts,
      step = 1,
      h = 1,
      gap = gap
    )
    n_train <- if (is.null(gap)) sequence(row_counts) - 1 else rep(row_counts - 1, row_counts)
    expect_equal(forecasts(min_obs), replace(forecasts(2), n_train < rep(min_obs, row_counts), NA))
  }
  expect_error(forecasts(2:3), "min_obs", class = "rollfit_error_engine")
})

test_that("a mapped state is the state of the mapped model matrix", {
  withr::local_seed(1)
  job <- function(x, y, readout, initial_states = NULL) {
    list(
      data = list(rows = nrow(x), intercept = intercept, x = list(x), y = list(y), weights = 1),
      schedule = list(point_counts = nrow(x), n_train = nrow(x), origins = 1L, step = 1, h = 0),
      log2_decay = log2_decay,
      initial_states = initial_states,
      readout = readout
    )
  }
  state <- function(x, y, map = NULL) run_job(job(x, y, list(kind = "state", map = map)))$state
  for (i in 1:60) {
    intercept <- i %% 2 == 0
    log2_decay <- sample(c(0, 0.05), 1)
    old <- sample(5, 1)
    x <- matrix(rnorm(40 * old, 3), 40)
    y <- matrix(rnorm(40 * sample(c(1, 2, 51), 1)), 40)
    map <- matrix(rnorm(old * sample(old, 1)), old)
    if (intercept) {
      x[, 1] <- 1
      map[, 1] <- diag(old)[, 1]
    }
    map <- cbind(map[, 1], matrix(0, old, sample(0:3, 1)), map[, -1, drop = FALSE])
    actual <- state(x, y, map)
    expected <- state(x %*% map, y)
    expect_length(actual, length(expected))
    # How a mean is split between shift and remainder is free, so compare what later fits see.
    later <- matrix(rnorm(10 * ncol(map)), 10)
    later[, 1] <- 1
    requested <- c("coefficients", "std_errors", "sigma")
    readout <- list(kind = "regression", requested = requested, ridge = 0, min_obs = 1, offset = 0)
    for (rows in list(integer(), 1:10)) {
      refit <- function(states) {
        start <- list(states = states, times = -1)
        run_job(job(later[rows, , drop = FALSE], y[rows, , drop = FALSE], readout, start))
      }
      expect_equal(refit(actual), refit(expected))
    }
    is_zero <- colSums(map != 0) == 0
    expect_gte(sum(actual == 0), sum(is_zero) * (ncol(map) + 1))
  }
  expect_error(state(x, y, map[-1, , drop = FALSE]), "map", class = "rollfit_error_engine")
  expect_error(state(x, y, 2 * map), "map", class = "rollfit_error_engine")
})

test_that("a column's checksum follows its values and their order alone", {
  scan <- function(...) {
    matrix(call_rust(wrap__rust_compute_magnitudes, list(...), 100, new_engine_control()), 3)
  }
  x <- as.double(1:100)
  ranges <- scan(x, cbind(rev(x), x), -x, replace(x, 50, 50 + 1e-14))
  expect_identical(ranges[1:2, ], matrix(c(1, 100), 2, 5))
  expect_identical(match(ranges[3, ], ranges[3, ]), c(1L, 2L, 1L, 4L, 5L))
  # Saved fits hold checksums, so they must never change.
  expect_identical(ranges[3, 1], 7885986353508655)
})
