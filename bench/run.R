# Runs the suites named on the command line, and rewrites their tables in docs/benchmarks.md.
library(rollfit)
for (file in c("harness.R", "python.R", "workloads.R", "page.R")) {
  source(file.path("bench", file))
}

for (suite in commandArgs(trailingOnly = TRUE)) {
  set.seed(1)
  records$rows <- NULL
  source(file.path("bench", "suites", paste0(suite, ".R")), local = new.env())
  if (!is.null(records$rows)) {
    write_table(suite, records$rows)
  }
}
