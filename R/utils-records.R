# Timelines, blueprints, designs and plans are records: lists with fixed fields, which a constructor
# validates. A modified record is built by the same constructor, `from` the original.

# Replaces `fields` of `from`, which must all exist. `get_checks` and `get_subclasses` take the
# unclassed list. `get_checks` returns the `checks` of `check_fields()`.
new_record <- function(class, fields, from, get_checks, get_subclasses = function(x) NULL) {
  record <- unclass(from)
  field_count <- length(record)
  record[names(fields)] <- fields
  if (length(record) != field_count) {
    path <- paste0(sub("rollfit_", "", class), "$", names(record)[[field_count + 1]])
    abort_damaged(path, "The field is absent.")
  }
  check_fields(get_checks(record), sub("rollfit_", "", class))
  class(record) <- c(get_subclasses(record), class)
  record
}

# Whether `x` is an integer vector of length `size`, with no missing or negative values.
is_count_vector <- function(x, size = length(x)) {
  is.integer(x) && length(x) == size && !anyNA(x) && all(x >= 0L)
}

# As `vec_slice()`, for a field that may be NULL.
slice_nullable <- function(x, i) {
  if (!is.null(x)) vctrs::vec_slice(x, i)
}

# Aborts unless the saved object `x` has a known format and valid fields.
#
# `class` is also the function that makes it, and `version` is the newest format known. Its fields
# must have the `types` of `check_types()`. `get_checks` then takes them as an unclassed list, and
# returns the `checks` of `check_fields()`.
check_saved_object <- function(x, class, version, get_checks, arg = caller_arg(x), types = list()) {
  check_class(x, class, arg)
  fields <- unclass(x)
  check_version(if (is.list(fields)) fields[["version"]], version, arg)
  check_types(fields, types, arg)
  check_fields(get_checks(fields), arg)
  invisible(x)
}

check_version <- function(version, newest, arg, path = arg) {
  if (is_number(version) && version > newest) {
    abort_rollfit(
      c(
        "{.arg {arg}} was saved in format {version}, by a newer version of rollfit.",
        i = "This version reads formats up to {newest}. Upgrade rollfit."
      ),
      "version"
    )
  }
  check_fields(list(version = is_number(version) && version %in% seq_len(newest)), path)
}

# `x` must be a list. `types` has, for each field by name, the values that its `typeof()` may take.
check_types <- function(x, types, path) {
  if (typeof(x) != "list") {
    abort_damaged(path, describe_type_error(typeof(x), "list"))
  }
  fields <- .subset(x, names(types))
  for (i in seq_along(types)) {
    type <- typeof(fields[[i]])
    if (type != types[[i]][[1]] && !any(type == types[[i]])) {
      abort_damaged(paste0(path, "$", names(types)[[i]]), describe_type_error(type, types[[i]]))
    }
  }
}

describe_type_error <- function(type, types) {
  paste0("Its type is ", type, ", not ", paste(types, collapse = " or "), ".")
}

# `checks` is a list of logical vectors, each named for the field of `path` that it tests. Aborts on
# the first that is not all TRUE.
check_fields <- function(checks, path) {
  if (!isTRUE(all(unlist(checks, use.names = FALSE)))) {
    name <- names2(checks)[[Position(function(check) !isTRUE(all(check)), checks)]]
    abort_damaged(
      paste(c(path, name[nzchar(name)]), collapse = "$"),
      "Its value is invalid, or inconsistent with the other fields."
    )
  }
}

abort_damaged <- function(path, problem) {
  abort_rollfit(
    c(
      "{.code {path}} is damaged.",
      x = "{problem}",
      i = "Read an intact copy, or build the object again from the data."
    ),
    "damaged"
  )
}

# Whether `x` is `size` finite doubles, as the engine's states and their times are.
is_finite_doubles <- function(x, size = length(x)) {
  is.double(x) && length(x) == size && all(is.finite(x))
}

# Migrates `x` to the current format, and validates it. Each class that can be saved has a method.
restore_model <- function(x, arg, ...) {
  if (missing(x)) {
    return(NULL)
  }
  UseMethod("restore_model")
}

#' @export
restore_model.default <- function(x, arg, ...) {
  x
}
