# Prints the authors and licence of each crate in a directory that `cargo vendor` wrote.
describe <- function(crate) {
  manifest <- paste(readLines(file.path(crate, "Cargo.toml"), encoding = "UTF-8"), collapse = "\n")
  field <- function(name) {
    pattern <- paste0("(?m)^", name, " = \\K(\"[^\"]*\"|\\[[^]]*\\])")
    value <- regmatches(manifest, regexpr(pattern, manifest, perl = TRUE))
    strings <- unlist(regmatches(value, gregexpr("\"[^\"]*\"", value)))
    toString(gsub("\"| ?<[^>]*>", "", strings))
  }
  fields <- c(
    Crate = paste(field("name"), field("version")),
    Authors = sub("^$", "its contributors", field("authors")),
    Licence = field("license"),
    Source = field("repository"),
    Texts = toString(list.files(crate, "^(LICEN[CS]E|COPYING)"))
  )
  if (!nzchar(fields[["Texts"]]) && fields[["Licence"]] != "MIT") {
    stop("The text of the licence of ", fields[["Crate"]], " is missing.")
  }
  c("", paste0(names(fields), ": ", fields)[nzchar(fields)])
}

crates <- list.dirs(commandArgs(trailingOnly = TRUE), recursive = FALSE)
mit <- readLines(file.path(R.home("share"), "licenses", "MIT"))
writeLines(
  c(
    "rollfit is under the MIT licence. src/rust/vendor.tar.xz holds the Rust crates below, which",
    "belong to their authors. The licence texts that they ship are in their directorys there.",
    unlist(lapply(crates, describe)),
    "",
    "The crates that ship no text are copyright their authors, and under the MIT licence:",
    "",
    mit[grep("^Permission is", mit):length(mit)]
  ),
  useBytes = TRUE
)
