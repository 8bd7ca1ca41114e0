# Installs the packages that a task lacks into the first library, or fails. A task needs the Imports
# and its Config/Needs field of DESCRIPTION. Those that run the tests need the Suggests too.
task <- commandArgs(trailingOnly = TRUE)
runs_tests <- task %in% c("test", "coverage")
fields <- c("Depends", "Imports", if (runs_tests) "Suggests", paste0("Config/Needs/", task))
entries <- unlist(strsplit(stats::na.omit(read.dcf("DESCRIPTION", fields)[1, ]), ",\\s*"))
min_versions <- ifelse(grepl(">=", entries), gsub(".*>=|[ )]", "", entries), "0.0")
names(min_versions) <- sub("\\s*\\(.*", "", entries)

is_installed <- function(name) {
  version <- if (name == "R") getRversion() else tryCatch(packageVersion(name), error = \(e) NULL)
  isTRUE(version >= min_versions[[name]])
}

list_missing <- function() Filter(Negate(is_installed), names(min_versions))

if (length(list_missing()) > 0 && is_installed("R")) {
  repos <- sub("@CRAN@", "https://cloud.r-project.org", getOption("repos"), fixed = TRUE)
  available <- suppressWarnings(available.packages(repos = repos))
  if (all(list_missing() %in% rownames(available))) {
    install.packages(list_missing(), repos = repos, Ncpus = parallel::detectCores())
  }
}

if (length(list_missing()) > 0) {
  message("The R in ", R.home(), " could not get: ", toString(list_missing()), ".")
  quit(status = 1)
}

if (task == "lint" && !nzchar(Sys.which("air"))) {
  message("The formatter air is not on the PATH: see https://posit-dev.github.io/air.")
  quit(status = 1)
}
