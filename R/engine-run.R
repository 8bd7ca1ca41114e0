# Runs jobs in the Rust engine. A job is a list of:
#
# data            `rows`, `intercept`, `x` and `y` (lists of double columns and matrices, in which
#                 a scalar is a constant column), `weights`, and `clock` (each row's time, or NULL).
#                 With an `order` (1-based integers), the job has only those rows of the columns, in
#                 that order: `rows` is still the columns' length, while the clock and the schedule
#                 count the job's rows. A column of `x`, or the `known` values of a recursive lag,
#                 may be a `new_lag_view()`. `keeps_sums` is TRUE for all jobs of a lasso, whose
#                 states then include the column sums if there is no intercept.
# schedule        Integers for each series: `point_counts`, `n_train` (the time points that precede
#                 the first origin) and `origins` (a count). Then `point_rows` (see
#                 `new_timeline()`), `step`, and the targets: horizons up to `h` (only `h`, if
#                 `first_h` equals it), or `own = TRUE`. At most one of `window`, `window_starts`
#                 and `gap` (leave-out); with none, the window expands. Except with `gap`, the last
#                 `embargo` time points of each window are excluded from training. Unevenly spaced
#                 origins have `offsets`: the time points from each series' first origin to each.
#                 Alternatively, `windows` lists the training rows of every origin of every series
#                 (the half-open range from `first` to `end`, 0-based across series) and the
#                 reference `time` of their decay (or NULL). Then `n_train` is ignored, `h` is 0,
#                 and results are not `by_point`.
# log2_decay      The number of times that a weight halves in one unit of the clock.
# initial_states  NULL, or `states` (a column for each series) and the reference `times` of their
#                 decay, with `later_states` of the same form to merge with them.
# shared_states   NULL, or the `states` that a "state" job returned, and the 1-based
#                 `state_indices` of the origins. No row then trains and no decay is applied, but
#                 `log2_decay` is positive if it was for that job. Robust errors are unavailable.
# readout         A `kind`, and its fields:
#                 "regression"  `requested`, `ridge`, `offset`, `recursive_lags`, `derived`,
#                               `cumulative`, and `min_obs` (a scalar, or an integer for each
#                               series). Robust standard errors take a `vcov`: its `kind`, its
#                               `lag`, and `is_min_lag`, if it may grow with n.
#                               `target_data` overrides the data at targets: `x` for the column
#                               indices `terms`, and `weights`. Those weights, the offset and the
#                               columns of the lags may be wrapped by `mark_by_target()`.
#                 "moments"     `requested`, `unbiased`, `center` and `min_obs`.
#                 "state"       An optional `map` of old columns by new ones, for the state of the
#                               model matrix `X %*% map`. An intercept must stay first, unchanged.
# by_point        Whether per-origin results have an element for every time point.
#
# Each result is a matrix without its dimensions. `Form` in the core defines the layouts.
run_jobs <- function(jobs, control = new_engine_control()) {
  results <- call_rust(wrap__rust_run_jobs, jobs, control)
  for (i in seq_along(jobs)) {
    names(results[[i]]) <- jobs[[i]]$readout$requested %||% "state"
  }
  results
}

run_job <- function(job) {
  run_jobs(list(job))[[1]]
}

# Returns TRUE if `job` is valid, and otherwise raises the error that running it would raise.
is_valid_job <- function(job) {
  call_rust(wrap__rust_validate_job, job)
}

# Returns a job with one origin at the end of each series. `rows` has the row count of each series.
new_final_state_job <- function(
  data,
  log2_decay,
  initial_states,
  readout = list(kind = "state"),
  rows = as.integer(data$rows)
) {
  origins <- rep.int(1L, length(rows))
  list(
    data = data,
    schedule = list(point_counts = rows, n_train = rows, origins = origins, step = 1L, h = 0L),
    log2_decay = log2_decay,
    initial_states = initial_states,
    readout = readout
  )
}

# Marks a column as having a value for each target, in forecast order, instead of for each row.
mark_by_target <- function(values) {
  list(by_target = values)
}

# Calls to Rust ------------------------------------------------------------------------------------

# The routine comes first in `...`: R CMD check reports a named argument as an unregistered symbol.
# R may handle an interrupt in any allocation, and its longjmp would skip Rust's destructors. So
# the arguments are forced, and then interrupts are suspended until the engine's next poll.
call_rust_unchecked <- function(...) {
  list(...)
  suspendInterrupts(.Call(...))
}

call_rust <- function(...) {
  result <- call_rust_unchecked(...)
  if (inherits(result, "rollfit_failure")) {
    abort_engine(unclass(result))
  }
  result
}

abort_engine <- function(failure) {
  if (failure == "interrupted") {
    cause <- the$stop_cause
    the$stop_cause <- NULL
    if (inherits(cause, "error")) stop(cause) else interrupt()
  }
  switch(
    failure,
    memory = abort_rollfit("The results would take more than memory holds.", "memory"),
    overflow = abort_rollfit(
      c("The fit overflows the range of doubles.", i = "Rescale the largest or smallest columns."),
      "range"
    ),
    state = abort_damaged("states", "They do not have the size or the signs of the model's."),
    abort_rollfit("The engine was given a malformed {.field {failure}}.", "engine")
  )
}

# During long computations, Rust calls `poll` with the fraction done, and cancels if it returns
# FALSE. The progress bar closes when `frame` exits.
new_engine_control <- function(frame = parent.frame()) {
  bar <- NULL
  # Rust polls at top level, from where cli cannot reach `frame` to close the bar with it.
  close_bar <- function() if (!is.null(bar)) cli::cli_progress_done(bar)
  do.call(on.exit, list(as.call(list(close_bar)), add = TRUE), envir = frame)
  show_progress <- function(fraction_done) {
    bar <<- bar %||%
      cli::cli_progress_bar(
        "Fitting",
        total = 1000,
        current = FALSE,
        .auto_close = FALSE,
        .envir = frame
      )
    cli::cli_progress_update(id = bar, set = floor(999 * fraction_done), .envir = frame)
    # Makes R look for a pending interrupt.
    allowInterrupts(Sys.sleep(0))
    TRUE
  }
  cancel <- function(cause) {
    the$stop_cause <- cause
    FALSE
  }
  list(
    threads = get_thread_count(),
    # The tests set this, to run each instruction set.
    lanes = the$lanes,
    poll = function(fraction_done) {
      tryCatch(show_progress(fraction_done), interrupt = cancel, error = cancel)
    }
  )
}

# Returns `options(rollfit.threads)`, or else the core count, capped by `mc.cores`, the OpenMP
# environment variables and the limit of R CMD check.
get_thread_count <- function() {
  threads <- getOption("rollfit.threads")
  if (!is.null(threads)) {
    return(check_count(threads, max = 1024, arg = "options(rollfit.threads)"))
  }
  # A forked worker shares the cores with its siblings.
  if (Sys.getpid() != the$core$process) {
    return(1L)
  }
  values <- Sys.getenv(
    c("OMP_THREAD_LIMIT", "OMP_NUM_THREADS", "_R_CHECK_PACKAGE_NAME_"),
    "",
    FALSE
  )
  is_set <- nzchar(values)
  limits <- c(getOption("mc.cores"), values[1:2][is_set[1:2]], if (is_set[[3]]) 2L)
  # OpenMP takes a count for each level of nesting. An invalid limit is ignored.
  limits <- if (length(limits) > 0) strtoi(sub(",.*", "", limits, perl = TRUE), 10L)
  min(the$core$cores, limits[limits > 0], na.rm = TRUE)
}

# Returns the core's limits and names, so that R does not duplicate them.
get_core_constants <- function() {
  .Call(wrap__rust_get_engine_info)
}

# Aborts if `value_count` doubles would not fit in memory. `what` names them in the message.
check_memory <- function(value_count, what, advice = NULL) {
  bytes <- 8 * value_count
  # Allocations of up to 128 MiB are not checked.
  fits_in_memory <- bytes <= 2^27 ||
    bytes < mem.maxVSize() * 2^20 && call_rust(wrap__rust_fits_in_memory, bytes)
  if (!fits_in_memory) {
    size <- format(structure(bytes, class = "object_size"), units = "auto", standard = "SI")
    abort_rollfit(c("{what} would take {size}, more than memory holds.", i = advice), "memory")
  }
}
