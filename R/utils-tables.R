# Helpers for vectors, lists of columns and result tables.

# The names of the responses at the indices `response`, or NULL if `actuals` has only one response.
get_response_labels <- function(response, actuals) {
  if (length(actuals$responses) > 1) actuals$responses[response]
}

# A tibble of each row's keys, then those of `columns` that are not NULL.
new_keyed_table <- function(keys, series, columns) {
  columns <- columns[!vapply(columns, is.null, NA)]
  conflicts <- intersect(names(keys), names(columns))
  if (length(conflicts) > 0) {
    abort_rollfit(
      c(
        "The key {.var {conflicts}} has the name of a column of the result.",
        i = "Rename the key."
      ),
      "data"
    )
  }
  keys <- if (length(keys) > 0) vctrs::vec_slice(keys, series)
  tibble::new_tibble(c(keys, columns), nrow = length(series))
}

# Shapes `values` as an array with `rows` rows and further dimnames `names`. `dim<-` would copy the
# values.
set_dimensions <- function(values, rows, names) {
  dimnames <- c(list(NULL), duplicate(names))
  `attributes<-`(values, list(dim = c(rows, lengths(names)), dimnames = dimnames))
}

# Joins lists of equally long vectors, taking an element from each in turn.
interleave_columns <- function(parts) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  lapply(set_names(names(parts[[1]])), function(name) {
    columns <- lapply(parts, `[[`, name)
    if (is.list(columns[[1]])) {
      return(vctrs::vec_interleave(!!!columns))
    }
    as.vector(do.call(rbind, columns))
  })
}

# As `unlist()`, but one vector is not copied.
join_vectors <- function(vectors) {
  if (length(vectors) == 1) vectors[[1]] else unlist(vectors, use.names = FALSE)
}

# Joins lists of vectors end to end.
concatenate_columns <- function(parts) {
  if (length(parts) == 1) parts[[1]] else do.call(Map, c(c, unname(parts)))
}

slice_columns <- function(columns, rows) {
  lapply(columns, vctrs::vec_slice, rows)
}

# A test's `table`, with one attribute in `...` that its plot reads. The columns before `n`
# identify the rows, and are stored as `labels`. data.table can sort a table in place, so it shares
# no column with the attribute.
new_test_table <- function(table, class, ...) {
  labels <- table[seq_len(match("n", names(table)) - 1)]
  attributes <- lapply(list(...), c, list(labels = labels))
  tibble::new_tibble(duplicate(table), !!!attributes, class = class)
}

# As `Map(seq2, from, to)`. Series mostly have the same range, which is made once.
make_row_ranges <- function(from, to) {
  ranges <- vctrs::data_frame(from = from, to = to)
  distinct <- vctrs::vec_unique(ranges)
  Map(seq2, distinct$from, distinct$to)[vctrs::vec_match(ranges, distinct)]
}

# The columns of a matrix, as a list.
chop_columns <- function(x) {
  vctrs::vec_chop(c(x), sizes = rep.int(nrow(x), ncol(x)))
}
