source(testthat::test_path("fixtures", "saved-cases.R"), local = TRUE, keep.source = FALSE)

# Each has an `object` that release `version` saved, and the `results` that it gave.
read_saved <- function(pattern = "", version = "0.1.1") {
  skip_without_fable()
  saved <- readRDS(testthat::test_path("fixtures", paste0("saved-", version, ".rds")))
  saved[grepl(pattern, names(saved))]
}

# The path of every field of `x` at every depth, as indices for `[[`.
list_field_paths <- function(x, path = integer()) {
  inner <- if (is.list(x) && !inherits(x, "tbl_ts")) {
    fields <- unclass(x)
    lapply(seq_along(fields), function(i) list_field_paths(fields[[i]], c(path, i)))
  }
  c(if (length(path) > 0) list(path), unlist(inner, recursive = FALSE))
}

# `x` with a field edited, and without method dispatch. An edit that does not apply removes it.
edit_field <- function(x, path, edit) {
  if (length(path) == 0) {
    return(tryCatch(suppressWarnings(edit(x)), error = function(error) NULL))
  }
  fields <- unclass(x)
  fields[path[[1]]] <- list(edit_field(fields[[path[[1]]]], path[-1], edit))
  `oldClass<-`(fields, oldClass(x))
}

# `x` with the field that `code` extracts, such as `x$plan$rows`, set to `value` without dispatch.
replace_field <- function(x, code, value) {
  if (is.symbol(code)) {
    return(value)
  }
  parent <- eval(code[[2]], list(x = x))
  name <- if (is.symbol(code[[3]])) as_name(code[[3]]) else code[[3]]
  fields <- replace(unclass(parent), name, list(value))
  replace_field(x, code[[2]], `oldClass<-`(fields, oldClass(parent)))
}

field_edits <- local({
  # Keeps the attributes, so that a factor gets codes with no level.
  fill <- function(value) {
    function(x) {
      values <- if (is.integer(unclass(x)) && abs(value) < 2^31) as.integer(value) else value
      `attributes<-`(rep_len(values, length(unclass(x))), attributes(x))
    }
  }
  set <- function(name, value) function(x) `attr<-`(x, name, value)
  rows <- function(names) function(x) if (is.data.frame(x)) set("row.names", names)(x) else x
  list(
    null = function(x) NULL,
    text = function(x) "{x}",
    fun = function(x) sum,
    list = list,
    missing = function(x) `[<-`(x, 1, value = NA),
    zero = fill(0),
    negative = fill(-1),
    fraction = fill(2.5),
    large = fill(2e9),
    huge = fill(1e300),
    infinite = fill(Inf),
    more = function(x) x + 1L,
    shorter = function(x) x[-1],
    empty = function(x) x[0],
    longer = function(x) c(x, x),
    reversed = rev,
    bare = function(x) `attributes<-`(x, NULL),
    double = as.double,
    flipped = `!`,
    codes = function(x) structure(rep_len(1e8L, length(x)), levels = "u", class = "factor"),
    no_levels = set("levels", NULL),
    no_names = set("names", NULL),
    few_rows = rows(1L),
    many_rows = rows(c(NA, -2e9L))
  )
})

# Every call that takes the object `x`, the rows `later` that follow its rows, and a mergeable
# object `other`.
list_saved_uses <- function(x) {
  shown <- alist(print(x), summary(x))
  switch(
    class(x)[[1]],
    roll_lm = c(list_saved_views(x), shown, alist(as_tscv(x), roll_compare(x, other), formula(x))),
    online_lm = c(list_saved_views(x), shown, alist(merge(x, other), merge(other, x), formula(x))),
    roll_tune = c(list_saved_views(x), alist(print(x), accuracy(x), roll_compare(x, other))),
    roll_combine = ,
    listed_backtest = c(list_saved_views(x), alist(print(x), roll_compare(x, other))),
    online_moments = c(list_saved_views(x), alist(print(x), merge(x, other))),
    loo_lm = c(list_saved_views(x), alist(print(x), formula(x))),
    RLS = alist(
      fitted(x),
      residuals(x),
      tidy(x),
      glance(x),
      fabletools::report(x),
      fabletools::hfitted(x, 2),
      forecast(x, later),
      fabletools::stream(x, later),
      fabletools::generate(x, later),
      fabletools::refit(x, later, reestimate = TRUE)
    )
  )
}

# "result", "refused", or the message of an error from other code.
try_use <- function(use, scope) {
  tryCatch(
    {
      utils::capture.output(invisible(suppressWarnings(suppressMessages(eval(use, scope)))))
      "result"
    },
    rollfit_error = function(error) "refused",
    error = conditionMessage
  )
}
