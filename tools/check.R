# R CMD check --as-cran of the release tarball. Any finding about the package is a failure.
tarball <- Sys.glob(".build/rollfit_*.tar.gz")

# An empty repository stands in for CRAN, so that the verdict does not depend on the network.
cran <- tempfile("cran")
dir.create(file.path(cran, "src", "contrib"), recursive = TRUE)
invisible(file.create(file.path(cran, "src", "contrib", "PACKAGES")))
url <- paste0("file://", cran)
profile <- tempfile("profile")
writeLines(sprintf("options(repos = c(CRAN = '%s'))", url), profile)

Sys.setenv(
  R_PROFILE_USER = profile,
  R_CRAN_WEB = url,
  R_CRAN_SRC = url,
  `_R_CHECK_CRAN_INCOMING_REMOTE_` = "false",
  `_R_CHECK_SYSTEM_CLOCK_` = "false"
)

# conda's R has its own name for nm, and compiles everything with flags that the check dislikes.
r <- file.path(R.home("bin"), "R")
if (grepl("conda", R.version$platform)) {
  flags <- scan(text = system2(r, "CMD config CFLAGS", stdout = TRUE), what = "", quiet = TRUE)
  Sys.setenv(
    UserNM = paste0(R.version$platform, "-nm"),
    `_R_CHECK_COMPILATION_FLAGS_KNOWN_` = paste(grep("^-m", flags, value = TRUE), collapse = " ")
  )
}

status <- system2(r, c("CMD check --as-cran --no-manual --output=.build", tarball))
findings <- tools::check_packages_in_dir_details(logs = ".build/rollfit.Rcheck/00check.log")

# A machine without Debian's checkbashisms gets a warning that says nothing of the package.
is_tool_missing <- grepl(
  "^A complete check needs the 'checkbashisms'[^:]*manual.$",
  findings$Output
)
findings <- findings[
  findings$Status %in% c("NOTE", "WARNING", "ERROR", "FAILURE") & !is_tool_missing,
]
print(findings)
quit(status = status != 0 || nrow(findings) > 0)
