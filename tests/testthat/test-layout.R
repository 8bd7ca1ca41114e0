# A file may call its own family and those before it. Files with no family are the exports.
families <- list(
  "utils",
  "engine",
  "input",
  "time",
  "formula",
  "design",
  "plan",
  "backtest",
  c("online", "moments", "loo", "fable", "plot")
)

get_file_layer <- function(files) {
  layers <- rep(seq_along(families), lengths(families))
  layer <- layers[match(sub("-.*", "", files), unlist(families))]
  replace(layer, is.na(layer), length(families) + 1)
}

# A row for each global `name` that a `caller` in the file `from` uses, with the file `to` that
# defines it, or NA.
read_calls <- function(directory) {
  calls <- list()
  defining_files <- character()
  for (file in list.files(directory, "[.]R$")) {
    for (code in parse(file.path(directory, file), keep.source = FALSE)) {
      caller <- "top level"
      if (is_call(code, "<-") && !is.call(code[[2]])) {
        caller <- as.character(code[[2]])
        defining_files[[caller]] <- file
        code <- code[[3]]
      }
      name <- codetools::findGlobals(new_function(NULL, code))
      calls <- c(calls, list(vctrs::data_frame(from = file, caller = caller, name = name)))
    }
  }
  calls <- vctrs::vec_rbind(!!!calls)
  calls$to <- unname(defining_files[calls$name])
  calls
}

get_package_calls <- function() {
  directory <- test_path("..", "..", "R")
  skip_if_not(file.exists(file.path(directory, "roll_lm.R")), "The sources are absent.")
  skip_if_not_installed("codetools")
  package_calls
}

# Reading takes several seconds, so the tests share one result.
delayedAssign("package_calls", read_calls(test_path("..", "..", "R")))

find_upward_calls <- function(calls) {
  calls[!is.na(calls$to) & get_file_layer(calls$to) > get_file_layer(calls$from), ]
}

# The calls whose file is reached again from the file that they call. Calls to a later family are
# reported by themselves, and would make one cycle of most files.
find_cyclic_calls <- function(calls) {
  calls <- calls[
    which(calls$to != calls$from & get_file_layer(calls$to) == get_file_layer(calls$from)),
  ]
  files <- union(calls$from, calls$to)
  reaches <- matrix(FALSE, length(files), length(files), dimnames = list(files, files))
  reaches[cbind(calls$from, calls$to)] <- TRUE
  for (file in files) {
    reaches <- reaches | outer(reaches[, file], reaches[file, ], `&`)
  }
  calls[reaches[cbind(calls$to, calls$from)], ]
}

find_rust_calls <- function(calls) {
  calls[startsWith(calls$name, "wrap__") & !startsWith(calls$from, "engine-"), ]
}

expect_no_calls <- function(calls, problem) {
  defining_files <- ifelse(is.na(calls$to), "", paste(" in", calls$to))
  lines <- sprintf("%s: %s uses %s%s", calls$from, calls$caller, calls$name, defining_files)
  expect(nrow(calls) == 0, paste(c(problem, lines), collapse = "\n"))
}

test_that("no file calls a later family", {
  expect_no_calls(find_upward_calls(get_package_calls()), "These calls go to a later family:")
})

test_that("no files call each other in a cycle", {
  expect_no_calls(find_cyclic_calls(get_package_calls()), "These calls are part of a cycle:")
})

test_that("no name is defined twice, since the later file would win silently", {
  directory <- test_path("..", "..", "R")
  skip_if_not(file.exists(file.path(directory, "roll_lm.R")), "The sources are absent.")
  lines <- unlist(lapply(list.files(directory, "[.]R$", full.names = TRUE), readLines))
  names <- regmatches(lines, regexpr("^[[:alnum:]._]+(?= <- )", lines, perl = TRUE))
  expect_equal(names[duplicated(names)], character())
})

test_that("only the engine's files name a Rust routine", {
  expect_no_calls(find_rust_calls(get_package_calls()), "These calls belong in an engine- file:")
})

test_that("each kind of forbidden call is found, and local names are not taken for calls", {
  skip_if_not_installed("codetools")
  directory <- withr::local_tempdir()
  sources <- c(
    "utils-a.R" = "a <- function(b) lapply(b, late)",
    "engine-run.R" = "run <- function() .Call(wrap__run, a())",
    "time-b.R" = "b <- function() c3(wrap__spacing)",
    "time-c.R" = "c3 <- function() d(run())",
    "time-d.R" = "d <- function(x = b()) x",
    "time-e.R" = "e <- function() d()",
    "roll_lm.R" = "late <- function() e()"
  )
  for (file in names(sources)) {
    writeLines(sources[[file]], file.path(directory, file))
  }
  calls <- read_calls(directory)
  expect_equal(find_upward_calls(calls)$name, "late")
  expect_setequal(find_cyclic_calls(calls)$caller, c("b", "c3", "d"))
  expect_equal(find_rust_calls(calls)$name, "wrap__spacing")
})

# Returns the names that the `{}` expressions in `strings` read, without fields and packages.
list_template_names <- function(strings) {
  strings <- gsub("\\\\p[{]", "", strings)
  templates <- unlist(regmatches(strings, gregexpr("[{][^{}.?][^{}]*[}]", strings)))
  templates <- gsub("[$][[:alnum:]._]+|[[:alnum:]]+::[[:alnum:]._]+", " ", templates)
  unlist(lapply(templates, function(text) try_or_default(all.names(str2lang(text)))))
}

test_that("every name in a message template is defined in its file or in the namespace", {
  files <- list.files(test_path("..", "..", "R"), "[.]R$", full.names = TRUE)
  skip_if_not("roll_lm.R" %in% basename(files), "The sources are absent.")
  undefined <- lapply(set_names(files, basename), function(file) {
    tokens <- utils::getParseData(parse(file, keep.source = TRUE))
    used <- list_template_names(tokens$text[tokens$token == "STR_CONST"])
    defined <- tokens$text[tokens$token %in% c("SYMBOL", "SYMBOL_FORMALS")]
    Filter(function(name) !exists(name, asNamespace("rollfit")), setdiff(used, defined))
  })
  expect_length(unlist(undefined), 0)
})
