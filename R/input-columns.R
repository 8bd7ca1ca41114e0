# Converts input columns to the types that a model matrix accepts, and casts the columns of later
# data to the types of the first data.

# Returns the variable `x` without the classes of other packages, after checking its length.
normalize_variable <- function(x, name, input) {
  if (NROW(x) != input$rows) {
    abort_rollfit("{.var {name}} has {NROW(x)} value{?s}, not one for each row.", "data")
  }
  if (inherits(x, c("ts", "zoo"))) {
    check_same_times(x, name, input)
    attributes(x) <- if (NCOL(x) > 1) list(dim = dim(x), dimnames = list(NULL, colnames(x)))
  } else if (inherits(x, c("integer64", "haven_labelled")) && !is.character(x)) {
    x <- convert_to_numbers(x)
  } else if (inherits(x, "POSIXlt")) {
    x <- as.POSIXct(x)
  }
  as_base_time(drop_one_dimension(x))
}

# Which of `columns` are doubles of length `rows` with no attributes, and so need no conversion.
is_bare_double_column <- function(columns, rows) {
  lengths(lapply(columns, attributes)) == 0 &
    vapply(columns, is.double, NA) &
    lengths(columns) == rows
}

# Variables are aligned by position, so a ts or zoo `x` must have the same times as `input`.
check_same_times <- function(x, name, input) {
  times <- stats::time(x)
  is_comparable <- if (stats::is.ts(x)) input$kind == "ts" else inherits(input$index, class(times))
  if (is_comparable && any(abs(as.double(times) - as.double(input$index)) > 1e-5, na.rm = TRUE)) {
    abort_rollfit(
      c("{.var {name}} covers other times than the response.", i = "Align the series first."),
      "data"
    )
  }
}

# Converts an integer64 or haven_labelled vector to double.
convert_to_numbers <- function(x) {
  if (inherits(x, "integer64")) {
    check_installed("bit64", "to read <integer64> columns.")
    return(bit64::as.double.integer64(x))
  }
  numbers <- as.vector(unclass(x), "double")
  if (inherits(x, "haven_labelled_spss")) {
    # SPSS declares user-defined missing values in attributes.
    range <- attr(x, "na_range") %||% c(Inf, -Inf)
    is_user_missing <- numbers %in%
      attr(x, "na_values") |
      (numbers >= range[1] & numbers <= range[2])
    numbers[which(is_user_missing)] <- NA
  }
  numbers
}

# Converts `x` to double storage, without a copy if it already has it.
as_doubles <- function(x) {
  if (inherits(x, "integer64")) {
    return(convert_to_numbers(x))
  }
  if (is.object(x)) {
    x <- unclass(x)
  }
  if (!is.double(x)) {
    storage.mode(x) <- "double"
  }
  x
}

# Converts a one-dimensional array, as from `tapply()` or `table()`, to a vector.
drop_one_dimension <- function(x) {
  if (length(dim(x)) == 1) {
    dim(x) <- NULL
    oldClass(x) <- setdiff(oldClass(x), "table")
  }
  x
}

strip_as_is <- function(x) {
  oldClass(x) <- setdiff(oldClass(x), "AsIs")
  x
}

# Returns a vector or matrix `x` as a named list of columns. Unnamed columns are named from `name`.
split_columns <- function(x, name) {
  if (NCOL(x) == 1) {
    return(set_names(list(if (is.null(attributes(x))) x else as.vector(x)), name))
  }
  names <- colnames(x) %||% character(ncol(x))
  names[!nzchar(names)] <- paste0(name, which(!nzchar(names)))
  lapply(set_names(seq_len(ncol(x)), names), function(j) as.vector(x[, j]))
}

check_numeric <- function(x, label, role) {
  if (is_text(x)) {
    abort_rollfit(
      c("The {role} {.var {label}} must be numeric, not text.", i = "{explain_text_values(x)}"),
      "text"
    )
  }
  if (!typeof(x) %in% c("logical", "integer", "double")) {
    abort_rollfit("The {role} {.var {label}} must be numeric, not {describe_value(x)}.", "data")
  }
}

check_column_limit <- function(columns, label) {
  if (columns > the$core$columns) {
    abort_rollfit(
      c(
        "The model would have about {format_number(ceiling(columns))} columns.",
        x = "{.code {label}} contributes the most columns.",
        i = "The limit is {the$core$columns}. Text such as dates makes a column for each value."
      ),
      "limit"
    )
  }
}

# Time zones --------------------------------------------------------------------------------------

# Converts data.table's integer IDate to a double Date, and gives a POSIXct an explicit zone.
as_base_time <- function(x) {
  if (inherits(x, "IDate")) .Date(as.double(unclass(x))) else set_default_zone(x)
}

# Gives a POSIXct with no zone the session's, so that a later session reads the same local times.
set_default_zone <- function(x) {
  if (inherits(x, "POSIXct") && !nzchar(get_time_zone(x))) {
    attr(x, "tzone") <- get_session_zone()
  }
  x
}

get_time_zone <- function(x) {
  attr(x, "tzone")[1] %||% ""
}

# Returns the name of the session's time zone, or "" if it is unknown.
get_session_zone <- function() {
  zone <- suppressWarnings(Sys.timezone())
  if (is.na(zone)) "" else zone
}

# Later data --------------------------------------------------------------------------------------

# Casts `x` to the type of `prototype`, the same column in the first data. `kind` is the error's.
cast_column <- function(x, prototype, name, kind = "data") {
  is_bare_number <- function(x) is.null(attributes(x)) && (is.numeric(x) || is.logical(x))
  # A column of logical NA has no type yet.
  is_untyped <- is_bare_number(prototype) &&
    is.logical(prototype) &&
    length(prototype) > 0 &&
    all(is.na(prototype))
  if (
    is_bare_number(x) && is_bare_number(prototype) || is_text(x) && is_text(prototype) || is_untyped
  ) {
    # Integers could overflow in a term where the first rows' doubles did not.
    return(if (is.integer(x) && is.double(prototype)) as.double(x) else x)
  }
  if (is_text(x) && is.numeric(prototype)) {
    check_numeric(x, name, "variable")
  }
  if (is.matrix(x) && is.matrix(prototype)) {
    return(match_matrix_columns(x, prototype, name))
  }
  if (is_bare_number(prototype) && is_bare_number(strip_as_is(x))) {
    return(strip_as_is(x))
  }
  with_error_context(
    vctrs::vec_cast(x, vctrs::vec_ptype(prototype), x_arg = name),
    "{.var {name}} was {.cls {class(prototype)}} in the first data, and can't become
     {.cls {class(x)}}.",
    kind
  )
}

# Orders the columns of `x` as in `prototype`: by name if both have names, and else by position.
match_matrix_columns <- function(x, prototype, name) {
  names <- colnames(prototype)
  indices <- if (is.null(colnames(x)) || is.null(names) || identical(colnames(x), names)) {
    seq_len(ncol(x))
  } else {
    match(names, colnames(x))
  }
  if (ncol(x) != ncol(prototype) || anyNA(indices) || anyDuplicated(indices)) {
    expected <- names %||% paste(ncol(prototype), "columns")
    abort_rollfit("The matrix {.var {name}} must have its original columns: {expected}.", "data")
  }
  structure(x[, indices, drop = FALSE], dimnames = if (!is.null(names)) list(NULL, names))
}

# Casts `index` to the zone or unit of `prototype`. A change of class, such as from Date to POSIXct,
# is an error.
cast_index <- function(index, prototype, name) {
  get_class <- function(x) if (inherits(x, "Date")) "Date" else oldClass(x)[1]
  if (!identical(get_class(index), get_class(prototype))) {
    abort_rollfit(
      "The index was {.cls {class(prototype)}} at first, and can't become {.cls {class(index)}}.",
      "index"
    )
  }
  if (identical(attributes(index), attributes(prototype))) {
    index
  } else {
    cast_column(index, prototype, name, "index")
  }
}

# Concatenates `x` and `y`, which `cast_column()` has cast to its type. A factor gains new levels.
append_column <- function(x, y) {
  if (is.null(attributes(x)) && is.null(attributes(y)) && is.numeric(x) && is.numeric(y)) {
    return(if (length(x) == 0) y else c(x, y))
  }
  # `vec_c()` takes ten times as long for a few dates.
  is_time <- is.double(x) && inherits(x, c("Date", "POSIXct")) && is.null(names(x))
  if (is_time && identical(attributes(x), attributes(y))) {
    return(`attributes<-`(unlist(list(x, y)), attributes(x)))
  }
  if (is.factor(x) && is_text(y)) {
    text <- trim_text(levels(y) %||% unique(y))
    old_levels <- trim_text(levels(x))
    new_levels <- setdiff(text[!is.na(text)], old_levels)
    codes <- match(text, c(old_levels, new_levels))[if (is.factor(y)) y else match(y, unique(y))]
    # A contrast matrix has no rows for new levels.
    contrasts <- if (length(new_levels) == 0) attr(x, "contrasts")
    levels <- c(levels(x), new_levels)
    return(structure(
      c(as.integer(x), codes),
      levels = levels,
      class = class(x),
      contrasts = contrasts
    ))
  }
  vctrs::vec_c(x, y)
}

# Saved columns -----------------------------------------------------------------------------------

# The package that defines the methods of each class.
class_packages <- c(
  tbl_ts = "tsibble",
  yearmonth = "tsibble",
  yearquarter = "tsibble",
  yearweek = "tsibble",
  yearmon = "zoo",
  yearqtr = "zoo",
  hms = "hms",
  integer64 = "bit64",
  IDate = "data.table",
  ITime = "data.table",
  haven_labelled = "haven",
  units = "units",
  agg_vec = "fabletools"
)

# Prepares deserialised `columns` for use. Loads the packages of their classes, which `readRDS()`
# does not do, and rejects a factor with out-of-range codes, which can crash R.
restore_columns <- function(columns) {
  for (i in seq_along(columns)) {
    x <- .subset2(columns, i)
    if (!is.object(x)) {
      next
    }
    if (inherits(x, "data.frame")) {
      restore_columns(x)
    } else if (is.factor(x) && !has_valid_codes(x)) {
      abort_damaged(names2(columns)[[i]], "It is a factor with codes that have no level.")
    } else if (length(packages <- class_packages[names(class_packages) %in% oldClass(x)]) > 0) {
      check_installed(
        unname(packages[!vapply(packages, isNamespaceLoaded, NA)]),
        "to read a saved column."
      )
    }
  }
}

has_valid_codes <- function(x) {
  codes <- unclass(x)
  is.character(levels(x)) &&
    min(codes, 1L, na.rm = TRUE) == 1 &&
    max(codes, 0L, na.rm = TRUE) <= nlevels(x)
}
