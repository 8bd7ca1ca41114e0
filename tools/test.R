# The R tests, against the installed package, with those that CRAN skips. TESTS is a pattern for
# the files to run.
# Most closures in the tests run too few times to repay their compilation, and the test processes
# already use every core.
Sys.setenv(NOT_CRAN = "true", R_ENABLE_JIT = "0", OPENBLAS_NUM_THREADS = "1")
testthat::test_dir(
  "tests/testthat",
  filter = Sys.getenv("TESTS"),
  package = "rollfit",
  load_package = "installed",
  reporter = "check"
)
