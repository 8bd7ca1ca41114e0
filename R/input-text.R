# Text columns hold either categories, or numbers and dates that a file reader failed to parse.

is_text <- function(x) {
  is.character(x) || is.factor(x)
}

# Removes leading and trailing whitespace from a character vector or the levels of a factor. Empty
# strings become `empty_value`. Values in `keep` are unchanged.
trim_text <- function(x, empty_value = "", keep = NULL) {
  if (!is.factor(x) && !is_bare_character(x)) {
    return(x)
  }
  distinct <- levels(x) %||% unique(x)
  trimmed <- distinct
  is_padded <- validEnc(distinct)
  is_padded[is_padded] <- grepl("^[\\h\\v]|[\\h\\v]$", distinct[is_padded], perl = TRUE)
  trimmed[is_padded] <- trimws(distinct[is_padded], whitespace = "[\\h\\v]")
  trimmed[!nzchar(trimmed)] <- empty_value
  if (!is.null(keep)) {
    is_exempt <- distinct %in% keep
    trimmed[is_exempt] <- distinct[is_exempt]
  }
  if (identical(trimmed, distinct)) {
    x
  } else if (is.factor(x)) {
    `levels<-`(x, trimmed)
  } else {
    trimmed[match(x, distinct)]
  }
}

# Converts text to a trimmed factor. A character vector may have millions of distinct values, so
# its levels stay unsorted, and the attribute `sorts` defers the sort.
as_trimmed_factor <- function(x) {
  if (is.character(x)) {
    x <- as.vector(x)
    levels <- unique(x)
    levels <- levels[!is.na(levels)]
    x <- structure(match(x, levels), levels = levels, class = "factor", sorts = TRUE)
  }
  trim_text(x)
}

# Unintended factors ------------------------------------------------------------------------------

# Rejects a factor `x` whose values are mostly numbers. `was_factor` is FALSE if it was character.
check_categories <- function(x, label, was_factor) {
  text <- levels(x)
  is_missing <- is_missing_marker(text)
  counts <- replace(tabulate(x, length(text)), is_missing, 0L)
  if (is.ordered(x) || sum(counts[is_numeric_text(text)]) <= sum(counts) / 2) {
    return(invisible())
  }
  # A factor of numbers is intended, unless its levels suggest a parsing failure.
  has_many_levels <- sum(counts > 0) > max(sum(counts) / 2, 5)
  has_commas <- any(grepl(",", text, fixed = TRUE, useBytes = TRUE))
  has_missing_markers <- any(is_missing & !is.na(text))
  if (!was_factor || has_missing_markers || has_many_levels || has_commas) {
    abort_categories(label, "most of its values look like numbers", explain_text_values(text))
  }
}

# Rejects a factor `x` whose values are nearly all distinct, such as dates or amounts with units.
check_levels_repeat <- function(x, label) {
  counts <- tabulate(x, nlevels(x))
  if (sum(counts > 0) > max(0.75 * sum(counts), 5) && !is.ordered(x)) {
    advice <- paste(describe_value(levels(x)[[1]]), "is not a number. Convert it, or leave it out.")
    abort_categories(label, "would have a level for nearly every row", advice)
  }
}

abort_categories <- function(label, problem, advice) {
  abort_rollfit(
    c(
      "{.var {label}} is text, and {problem}.",
      i = "{advice}",
      i = "If they are categories, write {.code factor({label})}."
    ),
    "text"
  )
}

# Returns a hint that names a value of `x` that prevented its parsing as numbers.
explain_text_values <- function(x) {
  values <- trim_text(unique(as.character(x)), empty_value = NA)
  values <- values[!is.na(values)]
  is_numeric <- is_numeric_text(values)
  numbers <- values[is_numeric]
  unparsed <- c(values[!is_numeric], numbers[is.na(suppressWarnings(as.double(numbers)))])
  if (length(unparsed) == 0) {
    return("Convert it with `as.numeric(as.character())`.")
  }
  cause <- if (all(is_numeric)) "decimal mark and units" else "missing values"
  advice <- if (any(is_numeric)) paste(" Check how the", cause, "were read.")
  paste0(describe_value(unparsed[[1]]), " is not a number.", advice)
}

# Matches numbers in spreadsheet formats: either decimal mark, digit grouping, currency or percent.
is_numeric_text <- function(text) {
  text[!validEnc(text)] <- ""
  digits <- "([0-9]+([.,' \u00a0\u202f][0-9]+)*[.,]?|[.,][0-9]+)([eE][-+]?[0-9]+)?"
  sign <- "[-+\u2212]?"
  unit <- "\\h?[$\u20ac\u00a3\u00a5%]?\\h?"
  pattern <- paste0("^\\h*['(]?", sign, unit, sign, digits, unit, "[-)]?\\h*$")
  date <- "^[0-9]{1,2}[.][0-9]{1,2}[.][0-9]{2,4}$"
  grepl(pattern, text, perl = TRUE) & !grepl(date, text, perl = TRUE)
}

# Matches NA and the common markers of a missing value, such as "n/a" and "#DIV/0!".
is_missing_marker <- function(text) {
  text[!validEnc(text)] <- "text"
  pattern <- "^(n[/.]?a[.]?|nan|null|missing|#[a-z/0]+[!?]?|[-.?\u2013\u2014]*)$"
  is.na(text) | grepl(pattern, text, ignore.case = TRUE, perl = TRUE)
}

# Invisible characters ----------------------------------------------------------------------------

# Control and format characters, such as a zero-width space or a byte order mark.
invisible_pattern <- "[\\p{Cc}\\p{Cf}\u034f\ufe00-\ufe0f]"

# Returns two strings that differ only in whitespace or invisible characters, or NULL. At least one
# is from `new`, and the other may be from `known`.
find_similar_text <- function(new, known = NULL) {
  text <- c(known, new)
  is_irregular <- grepl("[^ -~]|^ | $|  ", text, perl = TRUE, useBytes = TRUE) & validEnc(text)
  if (!any(is_irregular)) {
    return(NULL)
  }
  visible <- gsub("[\\h\\v]", " ", enc2utf8(text[is_irregular]), perl = TRUE)
  visible <- trimws(gsub(" +", " ", gsub(invisible_pattern, "", visible, perl = TRUE)))
  visible <- replace(text, is_irregular, visible)
  duplicate_index <- which(duplicated(visible) & seq_along(text) > length(known))[1]
  if (!is.na(duplicate_index)) text[c(match(visible[[duplicate_index]], visible), duplicate_index)]
}

# Quotes `text`, with invisible characters and non-ASCII or control whitespace as Unicode escapes.
escape_invisible <- function(text) {
  vapply(
    strsplit(enc2utf8(text), ""),
    function(characters) {
      is_escaped <- grepl(paste0("[\\h\\v]|", invisible_pattern), characters, perl = TRUE) &
        characters != " "
      characters[is_escaped] <- sprintf("\\u%04x", vapply(characters[is_escaped], utf8ToInt, 0L))
      paste0("\"", paste(characters, collapse = ""), "\"")
    },
    ""
  )
}
