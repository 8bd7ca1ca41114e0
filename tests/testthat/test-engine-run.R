# Its sigmas would take many seconds, so the engine polls R long before it ends.
build_slow_fit <- function() {
  withr::local_seed(1)
  roll_lm(y ~ ., simulate_regression(20000, 300), decay = 0.999)
}

can_receive_interrupts <- function() {
  probe <- function() {
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(0.2)
    FALSE
  }
  child <- parallel::mcparallel(tryCatch(probe(), interrupt = function(condition) TRUE))
  isTRUE(parallel::mccollect(child)[[1]])
}

test_that("a bad number of threads is rejected", {
  for (threads in list(0, -1, 1.5, NA, "two", 1:2, 1e6)) {
    withr::local_options(rollfit.threads = threads)
    expect_error(fitted(roll_lm(dist ~ speed, cars)), "rollfit.threads", class = "rollfit_error")
  }
})

test_that("environment limits on threads are obeyed, unless the option is set", {
  count <- function(limit = NA, threads = NA, check = NA, ...) {
    withr::local_envvar(
      OMP_THREAD_LIMIT = limit,
      OMP_NUM_THREADS = threads,
      `_R_CHECK_PACKAGE_NAME_` = check
    )
    withr::local_options(list(rollfit.threads = NULL, mc.cores = NULL), ...)
    get_thread_count()
  }
  core <- the$core
  withr::defer(the$core <- core)
  the$core$cores <- 16L
  expect_equal(c(count(), count(3), count(threads = "4,2"), count(mc.cores = 5)), c(16, 3, 4, 5))
  expect_equal(c(count(6, 7, mc.cores = 8), count(64), count(check = "rollfit")), c(6, 16, 2))
  expect_equal(c(count("many", "0", mc.cores = NA), count("", " 3")), c(16, 3))
  expect_equal(count(1, 1, mc.cores = 1, rollfit.threads = 9), 9)
  skip_on_os("windows")
  expect_equal(parallel::mccollect(parallel::mcparallel(count()))[[1]], 1)
})

test_that("Ctrl-C while R allocates for Rust does not leak the data", {
  skip_on_cran()
  skip_on_os("windows")
  skip_if_not(
    can_receive_interrupts(),
    "R was started with Ctrl-C ignored, as background jobs are."
  )
  interrupted_call <- function(on_release) {
    # R makes this column when Rust asks for it, and collects garbage to allocate it.
    rows <- ceiling(gc()["Vcells", "gc trigger"])
    columns <- structure(list(as.double(seq_len(rows))), sentinel = new.env())
    reg.finalizer(attr(columns, "sentinel"), on_release)
    control <- new_engine_control()
    call_rust(
      wrap__rust_compute_magnitudes,
      columns,
      rows,
      if (tools::pskill(Sys.getpid(), 2L)) control
    )
    Sys.sleep(1)
  }
  child <- parallel::mcparallel({
    events <- new.env()
    tryCatch(
      interrupted_call(function(sentinel) events$released <- TRUE),
      interrupt = function(condition) events$interrupted <- TRUE
    )
    gc()
    c(events$interrupted, events$released)
  })
  expect_equal(parallel::mccollect(child)[[1]], c(TRUE, TRUE))
})

test_that("threads work in a child forked after the parent has used them", {
  skip_on_os("windows")
  withr::local_options(rollfit.threads = 2)
  withr::local_seed(1)
  data <- simulate_regression(60000)
  forecasts <- function(window) fitted(roll_lm(y ~ ., data, window = window))
  expected <- lapply(c(50, 100), forecasts)
  expect_identical(parallel::mclapply(c(50, 100), forecasts, mc.cores = 2), expected)
})

# `work` is evaluated in a child process.
expect_stoppable <- function(work) {
  skip_on_cran()
  skip_on_os("windows")
  skip_if_not(
    can_receive_interrupts(),
    "R was started with Ctrl-C ignored, as background jobs are."
  )
  withr::local_options(cli.progress_show_after = 0, cli.progress_handlers_only = "logger")
  log <- withr::local_tempfile(lines = character())
  child <- parallel::mcparallel({
    sink(log)
    status <- tryCatch(work, interrupt = function(condition) "interrupted")
    next_fit <- roll_lm(y ~ x, data.frame(x = 0:2, y = 1:3))
    list(status = status, bars = cli::cli_progress_num(), forecast = fitted(next_fit)[[3]])
  })
  for (wait in 1:1200) {
    if (file.size(log) > 0) {
      break
    }
    Sys.sleep(0.05)
  }
  tools::pskill(child$pid, tools::SIGINT)

  result <- parallel::mccollect(child)[[1]]
  expect_equal(result, list(status = "interrupted", bars = 0, forecast = 3))
  expect_match(readLines(log), "/1000 ")
  expect_false(any(grepl("999/1000", readLines(log))))
}

test_that("long work shows its progress, stops on Ctrl-C, and leaves the session usable", {
  fit <- build_slow_fit()
  expect_stoppable(sigma(fit))
})

test_that("robust errors can be interrupted, even for a small model", {
  fit <- roll_lm(y ~ x, data.frame(x = sin(1:2e5), y = cos(1:2e5)))
  expect_stoppable(tidy(fit, vcov = "NW"))
})

test_that("each instruction set agrees with the scalar lane", {
  set.seed(1)
  data <- simulate_regression(3000, 5, missing = 0.02)
  data$x2[1000:1400] <- 1
  data$w <- rexp(3000)
  models <- list(
    function() roll_lm(y ~ . - w, data, start = 20),
    function() roll_lm(y ~ . - w, data, window = 100, weights = w, step = 3, ridge = 2),
    function() roll_lm(y ~ lag(y, 1:2) + x1, data, start = 20, decay = 0.98, h = 3)
  )
  for (model in models) {
    scalar <- with_lane_count(1L, collect_outputs(model()))
    for (lanes in the$core$lanes) {
      expect_each_equal(with_lane_count(lanes, collect_outputs(model())), scalar, tolerance = 1e-10)
    }
  }
})

test_that("results are identical for any number of threads", {
  set.seed(1)
  data <- simulate_regression(60000, 4, missing = 0.01)
  run <- function(threads, ...) {
    local_options(rollfit.threads = threads)
    fit <- roll_lm(y ~ ., data, start = 50, ...)
    list(augment(fit), coef(fit))
  }
  for (settings in list(list(), list(window = 250), list(decay = 0.99))) {
    one <- exec(run, 1, !!!settings)
    expect_true(identical(exec(run, 2, !!!settings), one))
    expect_true(identical(exec(run, 7, !!!settings), one))
  }
})

test_that("columns that are dependent up to rounding are aliased, as in lm()", {
  withr::local_seed(1)
  day <- as.Date("2020-01-01") + 0:199
  shares <- signif(proportions(matrix(runif(600), 200), 1), 9)
  data <- data.frame(t = as.numeric(day), dow = factor(format(day, "%u")), shares, y = rnorm(200))
  for (formula in c(y ~ dow + sin(2 * pi * t / 7), y ~ X1 + X2 + X3)) {
    for (window in c(60, Inf)) {
      fit <- roll_lm(formula, data, window = window, start = 60)
      for (origin in c(60, 131, 199)) {
        refit <- lm(formula, tail(data[seq_len(origin), ], window))
        expect_true(anyNA(coef(refit)))
        expect_equal(coef(fit)[origin, ], coef(refit))
      }
    }
    expect_equal(coef(online_lm(formula, data)), coef(lm(formula, data)))
  }
})

test_that("a wide fit with one origin is stopped while it adds its rows", {
  polls <- 0
  control <- list(threads = 1, poll = function(done) (polls <<- polls + 1) < 0)
  # Constant columns take no memory, and these rows would take minutes.
  data <- list(rows = 2e5, intercept = TRUE, x = as.list(1:1000 + 0), y = list(1), weights = 1)
  job <- list(
    data = data,
    log2_decay = 1e-6,
    readout = list(kind = "state"),
    schedule = list(point_counts = 200000L, n_train = 200000L, origins = 1L, step = 1, h = 0)
  )
  expect_identical(
    unclass(call_rust_unchecked(wrap__rust_run_jobs, list(job), control)),
    "interrupted"
  )
  expect_identical(polls, 1)
})
