# The minimum time of several runs, as many as fit in about `budget` seconds.
measure_seconds <- function(expr, budget = 1) {
  expr <- substitute(expr)
  env <- parent.frame()
  times <- double()
  repeat {
    if (length(times) == 0 || min(times) > 0.01) {
      gc()
    }
    started <- bench::hires_time()
    eval(expr, env)
    times <- c(times, bench::hires_time() - started)
    min_runs <- if (min(times) > 0.01) 5 else 300
    if (length(times) >= min_runs || (sum(times) > budget && length(times) > 1) || times[[1]] > 3) {
      return(min(times))
    }
  }
}

format_seconds <- function(x) {
  unit <- findInterval(x, c(1e-3, 1)) + 1
  paste(format_ratio(x * c(1e6, 1e3, 1)[unit]), c("µs", "ms", "s")[unit])
}

records <- new.env()

# One comparison. Its target is to be `at_least` times as fast, or take `at_most` times as long.
record_comparison <- function(
  work,
  rollfit_value,
  versus,
  peer_value,
  at_least = NULL,
  at_most = NULL
) {
  is_missed <- isTRUE(peer_value / rollfit_value < at_least) ||
    isTRUE(rollfit_value / peer_value > at_most)
  target <- paste(c(at_least, at_most, "")[[1]])
  record_row(
    work = work,
    rollfit = format_seconds(rollfit_value),
    against = versus,
    takes = format_seconds(peer_value),
    ratio = if (is.null(at_least)) {
      paste(format_ratio(rollfit_value / peer_value), "as long")
    } else {
      paste(format_ratio(peer_value / rollfit_value), "as fast")
    },
    target = target,
    met = if (!nzchar(target)) {
      ""
    } else if (is_missed) {
      "**no**"
    } else {
      "yes"
    }
  )
}

# A row of a suite whose table has other columns.
record_row <- function(...) {
  row <- data.frame(..., check.names = FALSE)
  message(paste(do.call(paste, c(row, sep = " | ")), collapse = "\n"))
  records$rows <- rbind(records$rows, row)
}

format_ratio <- function(x) {
  prettyNum(signif(x, 3), big.mark = ",", scientific = FALSE)
}

# The rise in a fresh process's peak resident memory during `work(data)`, in bytes, where
# `make(...)` gives the data. With it come the `seconds`, and the sizes of the `data` and the
# `value`. Linux only.
measure_in_new_process <- function(make, work, ...) {
  measure <- function(make, work, ...) {
    resident <- function(field) {
      line <- grep(field, readLines("/proc/self/status"), value = TRUE)
      1024 * as.double(gsub("[^0-9]", "", line))
    }
    data <- make(...)
    work(data[1:2000, ])
    gc()
    writeLines("5", "/proc/self/clear_refs")
    before <- resident("VmRSS")
    seconds <- system.time(value <- work(data))[["elapsed"]]
    rise <- resident("VmHWM") - before
    c(rise = rise, seconds = seconds, data = object.size(data), value = object.size(value))
  }
  # A fixed threshold makes freed vectors leave the process, so that the call cannot reuse them.
  env <- c(callr::rcmd_safe_env(), MALLOC_MMAP_THRESHOLD_ = "131072")
  callr::r(measure, list(make, work, ...), env = env)
}

format_megabytes <- function(bytes) {
  paste(format_ratio(bytes / 1e6), "MB")
}
