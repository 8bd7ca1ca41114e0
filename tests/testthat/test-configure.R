# A copy of the build scripts, beside mocks for Rust and R. Rust is in `rust_home`, off the
# PATH, and has only the `targets` given.
local_sources <- function(targets = "host-triple", rust_home = "home", frame = parent.frame()) {
  package_root <- test_path("..", "..")
  skip_on_os("windows")
  skip_if_not(file.exists(file.path(package_root, "tools", "rust.sh")), "The sources are absent.")
  root <- withr::local_tempdir("a space", .local_envir = frame)
  write <- function(path, lines) {
    dir.create(dirname(file.path(root, path)), showWarnings = FALSE, recursive = TRUE)
    writeLines(lines, file.path(root, path))
    Sys.chmod(file.path(root, path))
  }
  scripts <- c("configure", "configure.win", "tools/rust.sh", "tools/build-library.sh")
  for (path in c(scripts, "src/rust/Cargo.toml")) {
    write(path, readLines(file.path(package_root, path)))
  }
  for (target in targets) {
    write(file.path("targets", target, "libstd"), "")
  }
  write("R/bin/Rscript", c("#!/bin/sh", "printf %s $ARCH"))
  write(
    file.path(rust_home, ".cargo/bin/rustc"),
    c(
      "#!/bin/sh",
      "case $1 in",
      "  --version) echo rustc 1.90.0 ;;",
      "  -vV) echo host: host-triple ;;",
      "  --print) echo \"$ROOT/targets/$4\" ;;",
      "esac"
    )
  )
  write(
    file.path(rust_home, ".cargo/bin/cargo"),
    c(
      "#!/bin/sh",
      "[ $1 = build ] || { echo cargo 1.90.0; exit; }",
      "target=$CARGO_BUILD_TARGET directory=${CARGO_TARGET_DIR:-${CARGO_BUILD_TARGET_DIR:-target}}",
      "for argument; do",
      "  case $flag in --target) target=$argument ;; --target-dir) directory=$argument ;; esac",
      "  flag=$argument",
      "done",
      "mkdir -p \"$directory/$target/release\"",
      "echo $target >\"$directory/$target/release/librollfit.a\""
    )
  )
  dir.create(file.path(root, "bin"))
  file.symlink(Sys.which(c("sed", "awk", "dirname", "mkdir", "mv")), file.path(root, "bin"))
  withr::local_dir(root, .local_envir = frame)
}

# What a script prints, given only the variables in `...`, with its `status` if it fails.
run_script <- function(script, ...) {
  directories <- c(ROOT = "", PATH = "bin", HOME = "home", USERPROFILE = "profile", R_HOME = "R")
  variables <- c(set_names(file.path(getwd(), directories), names(directories)), ...)
  arguments <- c("-i", paste0(names(variables), "=", variables), "/bin/sh", script)
  suppressWarnings(system2("env", shQuote(arguments), stdout = TRUE, stderr = TRUE))
}

get_built_target <- function(...) {
  unlink("src/librollfit.a")
  run_script("tools/build-library.sh", ...)
  readLines("src/librollfit.a")
}

test_that("the library is found wherever cargo is told to build", {
  local_sources(c("host-triple", "other-triple"))
  expect_equal(get_built_target(), "host-triple")
  expect_equal(get_built_target(CARGO_BUILD_TARGET = "other-triple"), "other-triple")
  expect_equal(get_built_target(CARGO_BUILD_TARGET_DIR = "elsewhere"), "host-triple")
  expect_equal(get_built_target(CARGO_TARGET_DIR = file.path(getwd(), "elsewhere")), "host-triple")
})

test_that("on Windows, Rust is found in the profile and the target follows Rtools", {
  targets <- c("x86_64-pc-windows-gnu", "x86_64-pc-windows-gnullvm", "aarch64-pc-windows-gnullvm")
  local_sources(targets, rust_home = "profile")
  built <- function(...) get_built_target(OS = "Windows_NT", ...)
  expect_equal(built(ARCH = "x86_64", R_COMPILED_BY = "gcc 14.2.0"), targets[[1]])
  expect_equal(built(ARCH = "x86_64", R_COMPILED_BY = "clang 19.1.7"), targets[[2]])
  expect_equal(built(ARCH = "aarch64"), targets[[3]])
})

test_that("configure says how to get a missing target, xz or Rust", {
  expect_stops <- function(output, advice) {
    expect_equal(attr(output, "status"), 1)
    expect_match(output, advice, all = FALSE)
  }
  local_sources()
  expect_equal(run_script("configure"), c("cargo 1.90.0", "rustc 1.90.0"))
  windows <- run_script("configure.win", OS = "Windows_NT", ARCH = "x86_64")
  expect_stops(windows, "rustup target add x86_64-pc-windows-gnu$")
  file.create("src/rust/vendor.tar.xz")
  expect_stops(run_script("configure"), "Install xz")
  unlink("home", recursive = TRUE)
  expect_stops(run_script("configure"), "cargo was not found")
})
