with_lane_count <- function(lanes, code) {
  the$lanes <- lanes
  on.exit(the$lanes <- NULL)
  code
}

# Other processes load the installed package, which need not be the one under test.
skip_unless_installed_build <- function() {
  testthat::skip_if_not(dir.exists(file.path(getNamespaceInfo("rollfit", "path"), "Meta")))
}

# Reference data that are not part of the package: beside the checkout, or at ROLLFIT_SHARED.
get_shared_path <- function(...) {
  root <- Sys.getenv("ROLLFIT_SHARED", testthat::test_path("..", "..", "..", "shared"))
  testthat::skip_if_not(dir.exists(root), "The reference data are absent.")
  file.path(root, ...)
}
