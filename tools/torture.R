# The R tests, with a garbage collection at every allocation that R makes during a call into Rust.
# Only there can rollfit fail to protect a value. Torturing R's own code too would take days.

# Calling a closure or forcing a promise allocates more than most routines do. So the arguments are
# forced first, and `gctorture()` is switched without its wrapper.
run_with_gctorture <- compiler::cmpfun(function(...) {
  list(...)
  on.exit(.Internal(gctorture(FALSE)))
  .Internal(gctorture(TRUE))
  .Call(...)
})

# The progress bar is R's own code too.
exempt_poll <- function(argument) {
  if (is.list(argument) && is.function(poll <- argument[["poll"]])) {
    argument$poll <- function(done) {
      gctorture(FALSE)
      on.exit(gctorture(TRUE))
      poll(done)
    }
  }
  argument
}

call_with_gctorture <- function(...) {
  do.call(run_with_gctorture, lapply(list(...), exempt_poll), quote = TRUE)
}

utils::assignInNamespace("call_rust", call_with_gctorture, "rollfit")
source("tools/test.R")
