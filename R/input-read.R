# Reads the `data` argument into an *input*: a list of columns with their keys and time index.

# Returns `formula`, `data` and `call`, with the first two swapped if the data were piped in.
match_model_arguments <- function(formula, data, call) {
  formula <- if (!missing(formula)) formula
  data <- if (!missing(data)) data
  if (is_model_argument(data) && !is_model_argument(formula)) {
    names(call)[match(c("formula", "data"), names(call))] <- c("data", "formula")
    return(list(formula = data, data = formula, call = call))
  }
  if ((is.numeric(formula) && is.numeric(data)) || any(c("x", "width") %in% names(call))) {
    abort_rollfit(
      c(
        "rollfit takes a formula and data, not {.arg x}, {.arg y} and {.arg width}.",
        i = "Write {.code roll_lm(y ~ x, data, window = 100)}."
      ),
      "argument"
    )
  }
  list(formula = formula, data = data, call = call)
}

# Whether `x` is a formula, a list of formulas to tune, or a streaming model to resume.
is_model_argument <- function(x) {
  inherits(if (is_bare_list(x) && length(x) > 0) x[[1]] else x, c("formula", "online_lm"))
}

# Converts any supported class of `data` to an input. `by` and `index` are quosures.
read_input <- function(data, by = quo(NULL), index = quo(NULL), arg = "data") {
  input <- if (is.data.frame(data)) {
    read_frame(data)
  } else if (inherits(data, "rollfit_input")) {
    unclass(data)
  } else if (inherits(data, "ts")) {
    read_ts(data)
  } else if (inherits(data, "zoo")) {
    read_zoo(data)
  } else if (is.matrix(data) && !is.null(colnames(data))) {
    new_input(split_named_matrix(data), nrow(data))
  } else if (is_bare_list(data) && is_named(data)) {
    new_input(data, max(vapply(data, NROW, 0)))
  } else {
    abort_argument(data, arg, "a data frame, tsibble, ts, zoo or xts")
  }
  if (input$rows == 0) {
    abort_rollfit("{.arg {arg}} has no rows.", "data")
  }
  if (!quo_is_null(by)) {
    input$by <- select_columns(by, input, "by")
  } else if (inherits(data, "grouped_ts")) {
    check_no_extra_groups(setdiff(get_group_names(data), input$by))
  }
  if (!quo_is_null(index)) {
    input <- set_index(input, select_columns(index, input, "index"))
  }
  input$is_mutable <- inherits(data, "data.table")
  input
}

# * `kind`: "frame", "tsibble" or "ts".
# * `by`: the names of the key columns.
# * `index`: the values of the time index.
# * `interval`, `frequency`: those of a regular tsibble and of a ts.
# * `is_mutable`: whether the columns can be modified in place, as a data.table's can.
new_input <- function(
  columns,
  rows,
  kind = "frame",
  by = NULL,
  index = NULL,
  index_name = NULL,
  interval = NULL,
  frequency = NULL
) {
  list(
    columns = columns,
    rows = rows,
    kind = kind,
    by = by,
    index = index,
    index_name = index_name,
    interval = interval,
    frequency = frequency,
    is_mutable = FALSE
  )
}

# Data classes ------------------------------------------------------------------------------------

read_frame <- function(data) {
  rows <- .row_names_info(data, 2L)
  columns <- unclass(data)
  attributes(columns) <- list(names = names(columns))
  if (!inherits(data, "tbl_ts")) {
    return(new_input(columns, rows, by = get_group_names(data)))
  }
  if (is.null(attr(data, "index"))) {
    abort_rollfit(
      c(
        "The tsibble has lost its index, as when it is subset before tsibble is loaded.",
        i = "Call {.code library(tsibble)}, and then make it again."
      ),
      "data"
    )
  }
  index_name <- tsibble::index_var(data)
  new_input(
    columns,
    rows,
    "tsibble",
    by = tsibble::key_vars(data),
    index = columns[[index_name]],
    index_name = index_name,
    interval = if (tsibble::is_regular(data)) unclass(tsibble::interval(data))
  )
}

get_group_names <- function(data) {
  if (inherits(data, "grouped_df")) setdiff(names(attr(data, "groups")), ".rows")
}

# A tsibble's keys define its series, so any other `groups` would be silently ignored.
check_no_extra_groups <- function(groups) {
  if (length(groups) > 0) {
    abort_rollfit(
      c(
        "The tsibble is grouped by {.var {groups}}, which {?is/are} not among its keys.",
        i = "To fit its series, call {.fn ungroup} first.",
        i = "To fit each group, call {.fn as_tibble} and give {.arg by} and {.arg index}."
      ),
      "data"
    )
  }
}

read_ts <- function(data) {
  new_input(
    split_named_matrix(unclass(data)),
    NROW(data),
    "ts",
    index = as.double(stats::time(data)),
    index_name = get_time_column_name(data),
    frequency = stats::frequency(data)
  )
}

read_zoo <- function(data) {
  check_installed(if (inherits(data, "xts")) "xts" else "zoo")
  index <- zoo::index(data)
  attr(index, "tclass") <- NULL
  if (inherits(index, "Date")) {
    attr(index, "tzone") <- NULL
  }
  columns <- split_named_matrix(zoo::coredata(data))
  new_input(columns, NROW(data), index = index, index_name = get_time_column_name(data))
}

# The name for the index of a ts or zoo, which must differ from its column names.
get_time_column_name <- function(data) {
  if ("time" %in% colnames(data)) ".time" else "time"
}

# Returns the columns of `x` as a list, which is empty if they have no names for a formula to use.
split_named_matrix <- function(x) {
  lapply(set_names(seq_along(colnames(x)), colnames(x) %||% character()), function(j) {
    as.vector(x[, j])
  })
}

# Column selection --------------------------------------------------------------------------------

# Returns the names of the columns that the quosure `selection` selects.
select_columns <- function(selection, input, arg) {
  # tidyselect takes longer than a small fit, so a single column name bypasses it.
  is_name <- quo_is_symbol(selection) || is_string(quo_get_expr(selection))
  if (is_name && as_name(selection) %in% names(input$columns)) {
    return(as_name(selection))
  }
  with_error_context(
    names(tidyselect::eval_select(selection, input$columns, allow_rename = FALSE)),
    c("{.arg {arg}} must select columns of the data.", i = "{describe_columns(input)}"),
    "argument"
  )
}

set_index <- function(input, name) {
  if (length(name) > 1) {
    abort_rollfit("{.arg index} must select one column, not {.var {name}}.", "argument")
  }
  if (length(name) == 1 && !identical(name, input$index_name)) {
    return(new_input(
      input$columns,
      input$rows,
      by = input$by,
      index = input$columns[[name]],
      index_name = name
    ))
  }
  input
}

check_columns <- function(required, input, arg) {
  columns <- names(input$columns)
  if (!all(required %in% columns)) {
    missing_names <- setdiff(required, columns)
    problem <- "{.arg {arg}} has no {cli::qty(missing_names)}column{?s} {.var {missing_names}}."
    abort_rollfit(c(problem, i = "{describe_columns(input)}"), "data")
  }
  if (anyDuplicated(columns[columns %in% required])) {
    duplicates <- intersect(required, columns[duplicated(columns)])
    abort_rollfit("{.arg {arg}} has more than one column named {.var {duplicates}}.", "data")
  }
}

# Lists the column names for an error message. They reveal a wrong separator, a title line above
# the header, or a difference in case.
describe_columns <- function(input) {
  names <- lapply(utils::head(names(input$columns), 8), describe_value)
  listing <- cli::ansi_strtrim(toString(c(names, if (length(input$columns) > 8) "...")), 200)
  if (length(names) == 0) "The data have no named columns." else paste("The columns are:", listing)
}

# Adds the `pool` and `split` arguments to `input`. `split` is a quosure.
set_fit_grouping <- function(input, pool, split) {
  input$pool <- check_flag(pool) && length(input$by) > 0
  input$split <- if (!quo_is_null(split)) read_split(split, input)
  input
}

# Returns `split` as a list of column symbols and calls, such as `format(time, "%H")`. The names
# of the list become column names in the results.
read_split <- function(split, input) {
  expr <- quo_squash(split)
  parts <- if (is_call(expr, "c")) as.list(expr)[-1] else list(expr)
  is_computed <- vapply(parts, function(part) is.call(part) && !is_selection(part), NA)
  selected <- if (is_call(expr, "c")) as.call(c(quote(c), parts[!is_computed])) else expr
  selection <- new_quosure(selected, quo_get_env(split))
  columns <- if (!all(is_computed)) select_columns(selection, input, "split")
  c(syms(set_names(as.character(columns))), exprs_auto_name(parts[is_computed]))
}

# fmt: skip
selection_functions <- c(
  ":", "!", "-", "all_of", "any_of", "contains", "ends_with", "everything", "last_col", "matches",
  "num_range", "starts_with", "where"
)

# Whether `expr` is a tidyselect call. `-a` is one, but `hour - 1` is arithmetic.
is_selection <- function(expr) {
  is_call(expr, selection_functions) && !is_call(expr, "-", n = 2)
}

# Series ------------------------------------------------------------------------------------------

# Groups the rows of the data frame `keys` into series. Returns:
# * `keys`, `row_counts`: the sorted distinct keys, and the number of rows of each.
# * `runs`, `ids`: the length and the series of each run of equal keys. Grouped data have few runs.
# * `sorted`: whether the rows are already in series order.
# `is_exact` and `known` are passed to `trim_keys()`.
find_series <- function(keys, is_exact = FALSE, known = NULL) {
  if (length(keys) == 0) {
    rows <- nrow(keys)
    keys <- vctrs::new_data_frame(n = 1L)
    return(list(keys = keys, row_counts = rows, ids = 1L, runs = rows, sorted = TRUE))
  }
  runs <- vctrs::vec_unrep(if (length(keys) == 1) keys[[1]] else keys)$times
  run_keys <- trim_keys(vctrs::vec_slice(keys, cumsum(runs)), is_exact, known)
  distinct <- vctrs::vec_unique(run_keys)
  ranks <- with_error_context(
    vctrs::vec_rank(distinct),
    "{.arg by} must select plain columns.",
    "data"
  )
  distinct <- vctrs::vec_slice(distinct, order(ranks))
  report_similar_keys(distinct, known)
  ids <- vctrs::vec_match(run_keys, distinct)
  sorted <- !is.unsorted(ids, strictly = TRUE)
  row_counts <- if (sorted) runs else tabulate(rep.int(ids, runs), nrow(distinct))
  list(keys = distinct, row_counts = row_counts, ids = ids, runs = runs, sorted = sorted)
}

# Trims the text columns of `keys`, and converts empty strings to NA. Does not change values that
# are among the `known` keys of earlier data, or the keys of a tsibble (`is_exact = TRUE`).
trim_keys <- function(keys, is_exact = FALSE, known = NULL) {
  for (name in names(keys)) {
    x <- keys[[name]]
    if (!is_text(x) || is_exact && is.null(known)) {
      next
    }
    known_text <- get_key_text(known[[name]])
    keep <- known_text
    if (is_exact) {
      # A model of a data frame has trimmed keys, which a later tsibble must still match.
      values <- get_key_text(x)
      trimmed <- trim_text(values, empty_value = NA)
      is_ambiguous <- vctrs::vec_duplicate_detect(trimmed)
      keep <- values[values %in% known_text | is_ambiguous | !trimmed %in% known_text]
    }
    keys[[name]] <- trim_text(x, empty_value = NA, keep = keep)
  }
  keys
}

# Returns the distinct values of a `key` column, or NULL if it is not text.
get_key_text <- function(key) {
  if (inherits(key, "agg_vec")) {
    key <- vctrs::field(key, "x")
  }
  if (is_text(key)) as.character(unique(key))
}

# Reports a pair of distinct `keys` that print identically, unless both are already `known`.
report_similar_keys <- function(keys, known = NULL) {
  for (name in names(keys)) {
    known_text <- get_key_text(known[[name]])
    new_text <- setdiff(get_key_text(keys[[name]]), known_text)
    pair <- if (length(new_text) > 0) find_similar_text(new_text, known_text)
    if (!is.null(pair)) {
      pair <- escape_invisible(pair)
      inform_rollfit(
        c(
          "{.var {name}} has the values {pair[[1]]} and {pair[[2]]}, which are different series.",
          i = "They differ only in spaces or invisible characters. To merge them, edit the key."
        ),
        "keys"
      )
    }
  }
}
