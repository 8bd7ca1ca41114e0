# Prints the line coverage of the R code, by file, and writes the lines that no test runs to
# .build/uncovered.csv. TESTS is a pattern for the test files to run.
Sys.setenv(TESTTHAT_PARALLEL = "false")
# The only C code is the entry point, so it is compiled without gcov.
options(covr.flags = c(CFLAGS = "-O2"))
coverage <- covr::package_coverage(
  type = "none",
  code = sprintf("setwd(%s); source('tools/test.R')", deparse(getwd()))
)
print(coverage)
utils::write.csv(covr::zero_coverage(coverage), ".build/uncovered.csv", row.names = FALSE)
