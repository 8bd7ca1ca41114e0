library(lintr)
directories <- c("R", "tests", "bench", "tools", "vignettes")
files <- list.files(directories, "[.](R|Rmd)$", recursive = TRUE, full.names = TRUE)
# testthat writes the code of failed tests to _problems.
files <- files[!grepl("/_problems/", files)]
cores <- if (.Platform$OS.type == "unix") parallel::detectCores() else 1
lints <- do.call(c, parallel::mclapply(files, lint, mc.cores = cores))
invisible(lapply(lints, print))
cat(length(lints), "lints in", length(files), "files\n")
quit(status = length(lints) > 0)
