# `message` is a cli template. Users' text enters it by substitution, and is never pasted in.
abort_rollfit <- function(message, kind, ..., .envir = caller_env()) {
  class <- c(paste0("rollfit_error_", kind), "rollfit_error")
  cli::cli_abort(message, class = class, ..., call = find_entry_frame(), .envir = .envir)
}

inform_rollfit <- function(message, kind, .envir = caller_env()) {
  class <- c(paste0("rollfit_message_", kind), "rollfit_message")
  cli::cli_inform(message, class = class, .envir = .envir)
}

# The frame of the rollfit function that the user called.
find_entry_frame <- function() {
  namespace <- environment(find_entry_frame)
  is_rollfit_frame <- function(frame) identical(environment(sys.function(frame)), namespace)
  sys.frame(Position(is_rollfit_frame, seq_len(sys.nframe())))
}

# Evaluates `expr`, and chains an error from another package to a rollfit error with `message`.
with_error_context <- function(expr, message, kind, .envir = caller_env()) {
  withCallingHandlers(expr, error = function(error) {
    if (!inherits(error, "rollfit_error") && !is_resource_error(error)) {
      abort_rollfit(message, kind, parent = error, .envir = .envir)
    }
  })
}

# Returns `expr`, or `default` if it fails. R raises a timeout only once, so that is never caught.
try_or_default <- function(expr, default = NULL) {
  tryCatch(expr, error = function(error) if (is_resource_error(error)) stop(error) else default)
}

# Whether `error` is a timeout or a failed allocation, which says nothing about the code that it
# stopped. R gives these no class, so they are matched by their translated messages.
is_resource_error <- function(error) {
  messages <- gettext(
    domain = "R",
    c(
      "reached elapsed time limit",
      "reached CPU time limit",
      "reached session elapsed time limit",
      "reached session CPU time limit",
      "cannot allocate vector of size %0.1f Gb",
      "cannot allocate vector of size %0.1f Mb"
    )
  )
  prefixes <- sub("%.*", "", messages)
  is_string(error$message) && any(startsWith(error$message, prefixes[nzchar(prefixes)]))
}

# A short description of `x`, for "not ..." in a message.
describe_value <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.call(x)) {
    paste0("`", cli::ansi_strtrim(deparse1(x), 40), "`")
  } else if (is.data.frame(x)) {
    "a data frame"
  } else if (is.factor(x) && length(x) == 1) {
    "a factor"
  } else if (is.atomic(x) && length(x) == 1 && is.null(dim(x))) {
    if (is.character(x)) encodeString(x, quote = "\"") else format(x)
  } else {
    paste0("<", class(x)[[1]], "> of length ", length(x))
  }
}

format_row_numbers <- function(rows) {
  shown <- paste(format_number(utils::head(rows, 5)), collapse = ", ")
  more <- if (length(rows) > 5) paste(" and", format_number(length(rows) - 5), "more")
  paste0(if (length(rows) == 1) "row " else "rows ", shown, more)
}

# Formatting for messages and `print()` methods.

# Such as "state = NSW, shop = 3" for each of the `rows`, of which a message shows only a few.
format_series_keys <- function(keys, rows) {
  keys <- vctrs::vec_slice(keys, rows)
  pairs <- Map(function(name, key) paste(name, "=", format_key(key)), names(keys), keys)
  cli::cli_vec(join_labels(pairs, ", "), list("vec-trunc" = 8))
}

format_number <- function(x) {
  format(x, scientific = FALSE, trim = TRUE)
}

# Aligned "name: value" lines, none longer than two lines of the console.
format_fields <- function(fields) {
  lines <- paste(format(paste0(names(fields), ":")), fields)
  as.character(cli::ansi_strtrim(lines, 2 * getOption("width")))
}

print_rows <- function(table, max_rows, title = NULL) {
  if (nrow(table) > 0) {
    writeLines(c("", paste0(title, ":", recycle0 = TRUE)))
    print(utils::head(table, max_rows), row.names = FALSE, digits = 4)
  }
  omitted_count <- nrow(table) - max_rows
  if (omitted_count > 0) {
    writeLines(paste("... and", omitted_count, if (omitted_count == 1) "more row" else "more rows"))
  }
}

format_with_commas <- function(x) {
  format(x, big.mark = ",", scientific = FALSE, trim = TRUE, digits = 4)
}

# Such as "3 by state, shop", or NULL without keys.
format_series_count <- function(count, keys) {
  if (length(keys) > 0) paste(format_with_commas(count), "by", toString(names(keys)))
}

# Such as "NSW/3" for each row, or NULL with no columns.
join_labels <- function(columns, sep = "/") {
  if (length(columns) > 0) do.call(paste, c(lapply(unname(columns), format_key), sep = sep))
}

# A key may itself have columns.
format_key <- function(key) {
  if (length(dim(key)) == 2) join_labels(as.list(as.data.frame(key))) else as.character(key)
}

format_steps_ahead <- function(h) {
  paste(h, if (h == 1) "step" else "steps", "ahead")
}
