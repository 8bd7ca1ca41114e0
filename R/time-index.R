# Converts the user's index column to sortable values, and validates it.

clean_index <- function(index, name) {
  if (inherits(index, "POSIXlt")) {
    index <- as.POSIXct(index)
  } else if (inherits(index, "AsIs")) {
    index <- strip_as_is(index)
  }
  index <- as_base_time(drop_one_dimension(index))
  if (is.character(index) || (is.factor(index) && !is.ordered(index))) {
    example <- as.character(index[!is.na(index)][1])
    abort_rollfit(
      c(
        "The index {.var {name}} is text, such as {.val {example}}, so its order is unknown.",
        i = "Convert it first, for example with {.code as.Date(x, format = ...)}."
      ),
      "index"
    )
  }
  if (!typeof(index) %in% c("integer", "double") || !is.null(dim(index))) {
    if (is.logical(index) && all(is.na(index))) {
      return(as.double(index))
    }
    abort_rollfit("The index {.var {name}} must hold dates, times or numbers.", "index")
  }
  if (inherits(index, c("integer64", "haven_labelled"))) {
    convert_integer_index(index, name)
  } else {
    index
  }
}

# Doubles round integers past 2^53, which must not turn distinct times into ties.
convert_integer_index <- function(index, name) {
  numbers <- convert_to_numbers(index)
  is_rounded <- inherits(index, "integer64") && any(abs(numbers) >= 2^53, na.rm = TRUE)
  if (is_rounded && vctrs::vec_unique_count(numbers) < vctrs::vec_unique_count(index)) {
    abort_rollfit(
      c(
        "The index {.var {name}} has values too large and too close for doubles to tell apart.",
        i = "Subtract its first value, or use a coarser unit."
      ),
      "index"
    )
  }
  numbers
}

# A faster `as.double(index)`.
as_index_numbers <- function(index) {
  if (is.double(index) && inherits(index, c("Date", "POSIXct"))) {
    # Dropping attributes copies nothing.
    `attributes<-`(index, NULL)
  } else if (inherits(index, "yearmonth")) {
    count_months_since_1970(index)
  } else if (inherits(index, "yearquarter") && length(index) > 1000) {
    quarters <- floor(count_months_since_1970(index) / 3)
    # Where the count starts depends on the fiscal year.
    last <- which.max(quarters)
    quarters + sum(as.double(index[last]), -quarters[last])
  } else {
    as.double(index)
  }
}

# Spreadsheets export rows that are empty in every column. Returns the other rows, or NULL for all.
find_nonempty_rows <- function(input, index, keys) {
  # A row that has only the empty key of a known series belongs to that series.
  if (is.null(index) && !is.null(input$known_keys) && any(is_empty_value(input$known_keys[[1]]))) {
    return(NULL)
  }
  first_column <- index %||% keys[[1]]
  # `anyNA()` of a vctrs class would allocate a logical for every row.
  has_missing <- anyNA(unclass(index) %||% first_column)
  if (!has_missing && !(is.character(first_column) && !all(nzchar(first_column)))) {
    return(NULL)
  }
  candidates <- which(is_empty_value(first_column))
  is_empty_by_column <- lapply(input$columns, function(x) {
    is_empty_value(vctrs::vec_slice(x, candidates))
  })
  is_empty <- Reduce(`&`, is_empty_by_column, TRUE)
  if (!is.null(index) && (!all(is_empty) || length(candidates) == input$rows)) {
    abort_missing_index(input, if (all(is_empty)) candidates else candidates[!is_empty])
  }
  if (any(is_empty) && sum(is_empty) < input$rows) seq_len(input$rows)[-candidates[is_empty]]
}

abort_missing_index <- function(input, rows) {
  advice <- if (length(rows) > input$rows / 2) {
    "If it was converted from text, check the format that was given."
  } else {
    "Fill it in, or remove those rows."
  }
  problem <- "The index {.var {input$index_name}} is missing in {format_row_numbers(rows)}."
  abort_rollfit(c(problem, i = advice), "index")
}

is_empty_value <- function(x) {
  if (is.character(x) || is.factor(x)) is.na(x) | trimws(x) == "" else vctrs::vec_detect_missing(x)
}

# Date codes are integers such as 202401 and 20240131. The timeline stores them as dates, and
# results convert them back.

# `grid_options` with the `date_code` of `index`, unless it has one: "yyyymm", "yyyymmdd" or "none".
set_date_code <- function(grid_options, index) {
  if (!is.null(grid_options$date_code)) {
    return(grid_options)
  }
  code <- if (is_number(grid_options$time_step)) "none" else detect_date_code(index)
  c(grid_options, list(date_code = code), if (code != "none") list(code_type = typeof(index)))
}

detect_date_code <- function(index) {
  first <- if (is_bare_numeric(index)) index[[1]] else NA
  code <- if (isTRUE(first >= 150001 && first <= 250012)) {
    "yyyymm"
  } else if (isTRUE(first >= 15000101 && first <= 25001231)) {
    "yyyymmdd"
  }
  if (!is.null(code) && !anyNA(parse_date_codes(index, code))) code else "none"
}

# Returns NA where `x` is not a valid date code.
parse_date_codes <- function(x, code) {
  distinct <- unique(x)
  days <- if (code == "yyyymm") 100 * distinct + 1 else distinct
  text <- sprintf("%.0f", replace(days, distinct %% 1 != 0 | days < 1e7 | days >= 1e8, NA))
  as.Date(text, "%Y%m%d")[match(x, distinct)]
}

# `x` as dates if it has the date codes of `grid_options`.
decode_dates <- function(x, grid_options, name) {
  code <- grid_options$date_code %||% "none"
  if (code == "none" || !is_bare_numeric(x)) {
    return(x)
  }
  dates <- parse_date_codes(x, code)
  if (anyNA(dates)) {
    abort_rollfit(
      c(
        "{.var {name}} has {format_number(x[is.na(dates)][[1]])}, which is no date as {code}.",
        i = "To read the index as plain numbers, give {.code time_step = 1}."
      ),
      "index"
    )
  }
  dates
}

# The inverse of `decode_dates()`.
encode_dates <- function(dates, grid_options) {
  code <- grid_options$date_code %||% "none"
  if (code == "none") {
    return(dates)
  }
  distinct <- unique(dates)
  codes <- format(distinct, if (code == "yyyymm") "%Y%m" else "%Y%m%d")
  as.vector(codes, grid_options$code_type)[match(dates, distinct)]
}

# Whether the times look like yyyyq, yyyyww or yyyymmddhh. Those jump at the end of each year or
# day, which is no gap.
has_other_date_codes <- function(timeline) {
  times <- utils::head(timeline$time, 100)
  is_code <- function(base, first, last) {
    all(times %/% base %in% 1500:2500, times %% base >= first, times %% base <= last)
  }
  is_code(10, 1, 4) || is_code(100, 0, 53) || is_code(1e6, 10100, 123124)
}
