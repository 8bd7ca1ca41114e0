# Codings define the columns of factors and matrices. Each series codes a factor by the levels that
# occur in it, as if it were fitted alone, and the model has the union of the series' columns.
#
# A matrix's coding has its `columns`. A factor's coding also has its `levels`, its `contrasts` and
# whether it `is_logical`. The `level_encodings` of a variable are a matrix of series by levels (or
# by columns), whose values say whether a level is absent, has an indicator column, or is spanned by
# the contrasts:
level_encoding <- c(absent = 0L, indicated = 1L, contrasted = 2L)

# Returns `blueprint` with its codings and level encodings updated from `frame`.
#
# The contrasts of each series span the levels in its first `baseline_counts` rows, or in all rows
# if that is NULL. A later level gets an indicator, so that it can't change the baseline. If
# `keep_unused_levels` is TRUE, so does an unused factor level. `is_missing` marks the rows with no
# response.
learn_codings <- function(
  blueprint,
  frame,
  timeline,
  baseline_counts = NULL,
  keep_unused_levels = FALSE,
  is_missing = FALSE
) {
  codings <- blueprint$codings %||% list()
  level_encodings <- blueprint$level_encodings
  env <- environment(blueprint$formula)
  for (label in names(frame)[!vapply(frame, function(x) is.double(x) && !is.matrix(x), NA)]) {
    x <- frame[[label]]
    updated <- if (is.factor(x)) {
      if (!keep_unused_levels && !is.null(attr(x, "may_be_accident"))) {
        check_levels_repeat(x, label)
      }
      level_count <- if (keep_unused_levels) nlevels(x) else sum(tabulate(x, nlevels(x)) > 0)
      check_column_limit(level_count - 1, label)
      previous <- level_encodings[[label]]
      current <- find_level_encodings(
        x,
        timeline,
        baseline_counts,
        keep_unused_levels,
        is_missing,
        previous
      )
      update_factor_coding(x, label, codings[[label]], previous, current, env)
    } else if (is.logical(x)) {
      coding <- codings[[label]] %||% new_coding(x, c("FALSE", "TRUE"), env)
      list(coding = coding, encodings = new_level_encodings(timeline, coding$levels))
    } else {
      update_matrix_coding(x, label, codings[[label]])
    }
    codings[[label]] <- updated$coding
    level_encodings[[label]] <- if (!is.null(updated$encodings)) {
      share_level_encodings(timeline, updated$encodings)
    }
  }
  new_blueprint(codings = codings, level_encodings = level_encodings, from = blueprint)
}

# `x` has a row for each series. Pooled series share their columns, so each gets the column maxima.
share_level_encodings <- function(timeline, x) {
  UseMethod("share_level_encodings")
}

#' @export
share_level_encodings.default <- function(timeline, x) {
  x
}

#' @export
share_level_encodings.rollfit_pooled_timeline <- function(timeline, x) {
  replace(x, TRUE, rep(apply(x, 2, max), each = nrow(x)))
}

new_level_encodings <- function(timeline, names, value = level_encoding[["contrasted"]]) {
  matrix(value, length(timeline$row_counts), length(names), dimnames = list(NULL, names))
}

# Returns the level encodings that the rows of the factor `x` imply. `previous` has those of earlier
# rows, or is NULL.
find_level_encodings <- function(
  x,
  timeline,
  baseline_counts,
  keep_unused,
  is_response_missing,
  previous
) {
  encodings <- new_level_encodings(timeline, levels(x), level_encoding[["absent"]])
  if (!is.null(attr(x, "level_encodings"))) {
    return(encodings + attr(x, "level_encodings"))
  }
  series_count <- nrow(encodings)
  # Each row's linear index in `encodings`.
  cells <- unclass(x)
  if (series_count > 1) {
    cells <- (cells - 1L) * series_count + get_row_series(timeline)
  }
  mark_cells <- function(cells) tabulate(cells, length(encodings)) > 0
  is_present <- mark_cells(cells)
  empty_level <- match("", levels(x))
  if (!is.na(empty_level) && any(is_response_missing)) {
    # Spreadsheets often end in empty rows, so "" is a level only if it occurs with a response.
    empty_cells <- (empty_level - 1L) * series_count + seq_len(series_count)
    is_present[empty_cells] <- mark_cells(cells[!is_response_missing])[empty_cells]
  }
  keep_unused <- keep_unused && is.null(attr(x, "sorts")) && is.null(attr(x, "undeclared"))
  encodings[is_present | keep_unused] <- level_encoding[["indicated"]]
  if (!is.null(baseline_counts)) {
    baseline_rows <- sequence(baseline_counts, from = compute_offsets(timeline$row_counts) + 1L)
    is_initial <- matrix(mark_cells(cells[baseline_rows]), series_count)
    spanned_counts <- rowSums(cbind(is_initial, previous == level_encoding[["contrasted"]]))
    has_baseline <- c(share_level_encodings(timeline, cbind(spanned_counts))) > 0
    is_present <- is_present & (c(is_initial) | !has_baseline)
  }
  replace(encodings, is_present, level_encoding[["contrasted"]])
}

# Returns the `coding` with the levels of `x` added, and the maximum of the `previous` and `current`
# level `encodings`.
update_factor_coding <- function(x, label, coding, previous, current, env) {
  levels <- merge_levels(coding$levels, levels(x)[colSums(current) > 0], x)
  check_column_limit(length(levels) - 1, label)
  coding <- coding %||% new_coding(x, levels, env)
  coding$levels <- levels
  previous <- if (is.null(previous)) 0L else align_level_encodings(previous, levels)
  list(coding = coding, encodings = pmax(align_level_encodings(current, levels), previous))
}

# A `fourier()` matrix has level encodings and may gain columns. Other matrices have a fixed width.
update_matrix_coding <- function(x, label, coding) {
  encodings <- attr(x, "level_encodings")
  if (!is.null(encodings)) {
    columns <- union(coding$columns, colnames(x))
    encodings <- align_level_encodings(encodings, columns)
    return(list(coding = list(columns = columns), encodings = encodings))
  }
  coding <- coding %||% list(columns = colnames(x) %||% as.character(seq_len(ncol(x))))
  if (ncol(x) != length(coding$columns)) {
    abort_rollfit(
      "{.code {label}} must keep the {length(coding$columns)} column{?s} it had.",
      "data"
    )
  }
  list(coding = coding, encodings = NULL)
}

# In `contrasts`, `own` is the factor's attribute or else `default`, which is from `options()`.
new_coding <- function(x, levels, env) {
  default <- as.character(getOption("contrasts"))[[1 + is.ordered(x)]]
  contrasts <- list(own = attr(x, "contrasts") %||% default, default = default)
  contrasts <- lapply(contrasts, function(spec) {
    is_custom <- is.character(spec) && !exists(spec, asNamespace("stats"), inherits = FALSE)
    if (is_custom) copy_value(get(spec, env, mode = "function")) else spec
  })
  if (is.matrix(contrasts$own)) {
    rownames(contrasts$own) <- levels(x) %||% levels
  }
  list(levels = levels, contrasts = contrasts, is_logical = is.logical(x), columns = NULL)
}

# Returns the union of the `old` and `new` levels, ordered as if all rows had been read at once.
# `new` comes from the factor `x`.
merge_levels <- function(old, new, x) {
  levels <- as.character(union(old, new))
  if (length(levels) == length(old)) {
    return(levels)
  }
  if (!is.null(attr(x, "sorts"))) {
    return(sort(levels))
  }
  if (all(levels %in% levels(x))) {
    return(intersect(levels(x), levels))
  }
  numbers <- suppressWarnings(as.double(levels))
  sorted <- if (anyNA(numbers)) sort(levels) else levels[order(numbers)]
  is_sorted <- function(subset) identical(as.character(subset), intersect(sorted, subset))
  if (is_sorted(old) && is_sorted(new)) sorted else levels
}

# Returns `level_encodings` with the columns `names`. New columns are absent.
align_level_encodings <- function(level_encodings, names) {
  if (identical(colnames(level_encodings), names)) {
    return(level_encodings)
  }
  aligned <- level_encodings[, match(names, colnames(level_encodings)), drop = FALSE]
  dimnames(aligned) <- list(NULL, names)
  replace(aligned, is.na(aligned), level_encoding[["absent"]])
}

# Sets the `columns` of each coding from the blueprint's level encodings and `other_encodings`,
# those of further series. Drops the levels that are absent from every series.
set_coding_columns <- function(blueprint, other_encodings = NULL) {
  codings <- blueprint$codings
  level_encodings <- blueprint$level_encodings
  if (length(level_encodings) == 0) {
    return(blueprint)
  }
  for (label in names(level_encodings)) {
    coding <- codings[[label]]
    names <- coding$levels %||% coding$columns
    combined <- rbind(
      align_level_encodings(level_encodings[[label]], names),
      if (label %in% names(other_encodings)) align_level_encodings(other_encodings[[label]], names)
    )
    used_names <- names[colSums(combined) > 0]
    level_encodings[[label]] <- align_level_encodings(level_encodings[[label]], used_names)
    if (is.null(coding$levels)) {
      coding$columns <- used_names
    } else {
      coding$levels <- used_names
      coding$columns <- list_contrast_columns(align_level_encodings(combined, used_names), coding)
    }
    codings[[label]] <- coding
  }
  new_blueprint(codings = codings, level_encodings = level_encodings, from = blueprint)
}

# Returns the union of the series' column names for a factor.
list_contrast_columns <- function(level_encodings, coding) {
  patterns <- vctrs::vec_chop(vctrs::vec_unique(level_encodings))
  name_sets <- lapply(patterns, function(x) colnames(build_contrast_matrix(c(x), coding)))
  columns <- as.character(unique(unlist(name_sets[order(-lengths(name_sets))])))
  sort_by_level <- length(patterns) > 1 || identical(coding$contrasts$own, "contr.treatment")
  if (sort_by_level) columns[order(match(columns, coding$levels, 0L))] else columns
}

# Returns one series' matrix of present levels by columns: the contrasts, then the indicators.
build_contrast_matrix <- function(encodings, coding) {
  levels <- coding$levels[encodings > 0]
  contrasts <- coding$contrasts$own
  if (is.matrix(contrasts) && !setequal(rownames(contrasts), levels)) {
    contrasts <- coding$contrasts$default
  }
  is_spanned <- is.matrix(contrasts) | encodings[encodings > 0] == level_encoding[["contrasted"]]
  basis <- if (is.matrix(contrasts)) {
    contrasts[match(levels, rownames(contrasts)), , drop = FALSE]
  } else if (sum(is_spanned) > 1) {
    do.call(contrasts, list(levels[is_spanned]), envir = asNamespace("stats"))
  } else {
    matrix(0, sum(is_spanned), 0)
  }
  names <- colnames(basis) %||% as.character(seq_len(ncol(basis)))
  table <- matrix(0, length(levels), ncol(basis) + sum(!is_spanned))
  table[is_spanned, seq_along(names)] <- basis
  table[cbind(which(!is_spanned), ncol(basis) + seq_len(sum(!is_spanned)))] <- 1
  colnames(table) <- make.unique(c(names, levels[!is_spanned]))
  table
}

# Returns `x` as a factor with `levels`. Aborts if it has any other value.
impose_levels <- function(x, levels, label) {
  text <- trim_text(as.character(x))
  codes <- match(text, trim_text(levels))
  unknown <- unique(text[is.na(codes) & !is.na(text)])
  if (length(unknown) > 0) {
    abort_rollfit(
      c(
        "{.var {label}} has {cli::qty(unknown)}level{?s} {.val {unknown}}, unknown to the model.",
        i = "Declare every level in the first data, with {.code factor(x, levels = ...)}."
      ),
      "level"
    )
  }
  structure(codes, levels = levels, class = "factor")
}
