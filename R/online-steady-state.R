# The fast path of `update()`. Building a plan takes about five milliseconds, which would dominate a
# stream of single rows. A series in *steady state* needs none: its calendar is settled, its tail
# has a constant length, and the rows that leave the tail train. Each function here returns NULL for
# input that is not in steady state, and `add_rows()` then handles or rejects it.

# Returns `model` updated with the rows of the data frame `data`, or NULL.
add_steady_rows <- function(model, data) {
  recipe <- get_update_recipe(model)
  series <- unclass(model$series)
  tail <- unclass(model$tail)
  new <- if (!is.null(recipe)) read_steady_rows(data, series$keys, tail, recipe)
  if (is.null(new) || !is_steady_state(series, new$ids, recipe)) {
    return(NULL)
  }
  ids <- new$ids
  point_counts <- series$point_counts[ids] + new$row_counts
  stored <- c(unclass(tail$variables), if (!is.null(tail$index)) list(unclass(tail$index)))
  tail_rows <- get_last_rows(series$tail, recipe$tail_size, ids)
  rows <- if (recipe$reads_tail) prepend_steady_tails(new, stored, tail_rows, recipe) else new
  delayedAssign("timeline", new_steady_timeline(rows, point_counts, series$calendar, tail$index))
  if (!is.null(tail$index) && !is_consecutive(rows, series$calendar, tail$index, timeline)) {
    return(NULL)
  }
  trained <- train_steady_rows(rows, timeline, series, recipe)
  if (is.null(trained)) {
    return(NULL)
  }

  series$states[ids, ] <- trained$states
  if (recipe$has_decay) {
    series$time[ids] <- trained$time
  }
  series$point_counts[ids] <- point_counts
  series$trained_counts[ids] <- point_counts - recipe$pending_count
  series$offset[ids] <- point_counts - recipe$tail_size
  model$series <- `class<-`(series, "data.frame")
  stored <- replace_tail_rows(stored, tail_rows, rows, recipe$tail_size)
  model$tail <- new_row_table(
    restore_index_column(stored, tail$index),
    stored[seq_len(recipe$variable_count)],
    sum(series$tail)
  )
  `class<-`(model, "online_lm")
}

is_steady_state <- function(series, ids, recipe) {
  point_counts <- series$point_counts[ids]
  all(
    series$settled[ids],
    series$tail[ids] == recipe$tail_size,
    series$offset[ids] == point_counts - recipe$tail_size,
    series$trained_counts[ids] == point_counts - recipe$pending_count
  )
}

# Reading -----------------------------------------------------------------------------------------

# Returns the `ids` and `row_counts` of the series in `data`, and their `columns` in order of series
# and time: the variables, then any index without its class. Every row must have one of
# `known_keys`, and every column the type that it has in `tail`.
read_steady_rows <- function(data, known_keys, tail, recipe) {
  row_count <- .row_names_info(data, 2L)
  prototypes <- unclass(tail$variables)
  columns <- .subset(data, names(prototypes))
  is_supported <- anyDuplicated.default(attr(data, "names")) == 0 &&
    !inherits(data, "grouped_ts") &&
    matches_prototypes(columns, prototypes, row_count, recipe$allows_text) &&
    !anyNA(columns[recipe$lagged_responses], TRUE)
  if (!is_supported) {
    return(NULL)
  }
  for (i in seq_along(prototypes)) {
    if (is.double(prototypes[[i]])) columns[[i]] <- as.double(columns[[i]])
  }
  index <- NULL
  if (!is.null(tail$index)) {
    index <- set_default_zone(.subset2(data, recipe$index_name))
    is_supported <- matches_prototype(index, tail$index, row_count) &&
      !anyNA(unclass(index)) &&
      is.null(names(index))
    if (!is_supported) {
      return(NULL)
    }
    columns <- c(columns, list(unclass(index)))
  }
  ids <- if (length(known_keys) == 0) 1L else match_row_keys(data, known_keys, row_count)
  if (anyNA(ids)) {
    NULL
  } else if (length(ids) == 1) {
    list(ids = ids, row_counts = row_count, columns = columns)
  } else {
    order <- if (is.null(index)) order(ids) else order(ids, unclass(index))
    runs <- vctrs::vec_unrep(ids[order])
    list(ids = runs$key, row_counts = runs$times, columns = lapply(columns, `[`, order))
  }
}

# Returns the index in `known_keys` of each row's keys, or NA. A missing key may mark an empty row.
match_row_keys <- function(data, known_keys, row_count) {
  keys <- .subset(data, attr(known_keys, "names"))
  if (!matches_prototypes(keys, unclass(known_keys), row_count) || anyNA(keys, TRUE)) {
    NA
  } else if (length(keys) == 1) {
    match(keys[[1]], .subset2(known_keys, 1))
  } else {
    vctrs::vec_match(vctrs::new_data_frame(keys), known_keys)
  }
}

# Whether `columns` are unclassed vectors or factors that need no cast to `prototypes`.
matches_prototypes <- function(columns, prototypes, row_count, allows_text = TRUE) {
  for (i in seq_along(prototypes)) {
    x <- columns[[i]]
    is_simple <- if (is.null(attributes(x))) is.atomic(x) else is.factor(x)
    is_match <- is_simple && matches_prototype(x, prototypes[[i]], row_count)
    if (!is_match || !allows_text && is_text(x)) {
      return(FALSE)
    }
  }
  TRUE
}

matches_prototype <- function(x, prototype, row_count) {
  length(x) == row_count &&
    (typeof(x) == typeof(prototype) || is.integer(x) && is.double(prototype)) &&
    identical(attributes(x), attributes(prototype))
}

# Tails -------------------------------------------------------------------------------------------

# Returns the last `n` rows of each of the series `ids`.
get_last_rows <- function(row_counts, n, ids = TRUE) {
  rep(cumsum(row_counts)[ids], each = n) - (n - 1L):0L
}

# Puts the `tail_rows` of the `stored` columns before the `new` rows of each series. The result's
# `trained_rows` are already in a state.
prepend_steady_tails <- function(new, stored, tail_rows, recipe) {
  tail_size <- recipe$tail_size
  row_counts <- new$row_counts + tail_size
  old_rows <- rep(compute_offsets(row_counts), each = tail_size) + seq_len(tail_size)
  sources <- rep.int(NA_integer_, sum(row_counts))
  sources[old_rows] <- tail_rows
  for (i in seq_along(stored)) {
    stored[[i]] <- stored[[i]][sources]
    stored[[i]][-old_rows] <- new$columns[[i]]
  }
  trained_rows <- old_rows[seq_len(tail_size) <= tail_size - recipe$pending_count]
  list(ids = new$ids, row_counts = row_counts, columns = stored, trained_rows = trained_rows)
}

# Overwrites the `tail_rows` of the `stored` columns with the last `tail_size` of each series'
# `rows`.
replace_tail_rows <- function(stored, tail_rows, rows, tail_size) {
  if (length(rows$columns[[1]]) == length(tail_rows) && length(stored[[1]]) == length(tail_rows)) {
    # data.table can change a column in place.
    return(duplicate(rows$columns))
  }
  last_rows <- get_last_rows(rows$row_counts, tail_size)
  for (i in seq_along(stored)) {
    stored[[i]][tail_rows] <- rows$columns[[i]][last_rows]
  }
  stored
}

# Returns the last of `columns` with the attributes of the index `prototype`, or NULL without one.
restore_index_column <- function(columns, prototype) {
  if (!is.null(prototype)) `attributes<-`(columns[[length(columns)]], attributes(prototype))
}

# Whether `rows` have no tie and no gap. The promise `timeline` is forced only for uneven steps.
is_consecutive <- function(rows, calendar, prototype, timeline) {
  times <- as_index_numbers(restore_index_column(rows$columns, prototype))
  spacing <- compute_step_range(times, rows$row_counts)
  steps <- .subset2(calendar, "step")[rows$ids]
  isTRUE(all(spacing[[1]] == steps, spacing[[2]] == steps)) ||
    spacing[[1]] > 0 && spacing[[2]] < Inf && is.null(fill_gaps(timeline)$gaps)
}

# `point_counts` are the totals of the series after `rows`.
new_steady_timeline <- function(rows, point_counts, calendar, prototype) {
  row_counts <- rows$row_counts
  index <- restore_index_column(rows$columns, prototype)
  time <- if (!is.null(index)) as_index_numbers(index)
  new_timeline(
    rows = sum(row_counts),
    row_counts = row_counts,
    point_counts = row_counts,
    offset = point_counts - row_counts,
    continues = TRUE,
    index = index,
    time = time,
    spacing = if (!is.null(index)) compute_step_range(time, row_counts),
    calendar = if (!is.null(index)) vctrs::vec_slice(calendar, rows$ids)
  )
}

# Training ----------------------------------------------------------------------------------------

# Returns the `states` of the series after `rows`, and the `time` to which each has decayed.
train_steady_rows <- function(rows, timeline, series, recipe) {
  row_counts <- rows$row_counts
  variables <- rows$columns[seq_len(recipe$variable_count)]
  columns <- evaluate_recipe(recipe, variables, sum(row_counts), rows$trained_rows, timeline)
  control <- new_engine_control()
  if (is.null(columns) || !has_safe_magnitudes(columns, sum(row_counts), control)) {
    return(NULL)
  }
  decay_clock <- if (recipe$has_decay) {
    get_decay_clock(list(timeline = timeline, settings = recipe$settings, decays = TRUE))
  }
  column_count <- length(columns)
  data <- list(
    rows = sum(row_counts),
    intercept = recipe$intercept,
    x = columns[seq_len(column_count - 2L)],
    y = columns[column_count - 1L],
    weights = columns[[column_count]],
    clock = decay_clock$clock,
    keeps_sums = recipe$keeps_sums
  )
  initial_states <- list(
    states = t.default(series$states[rows$ids, , drop = FALSE]),
    times = series$time[rows$ids]
  )
  job <- new_final_state_job(data, decay_clock$log2_decay %||% 0, initial_states, rows = row_counts)
  job$schedule$n_train <- row_counts - recipe$pending_count
  list(
    states = matrix(run_jobs(list(job), control)[[1]][[1]], length(row_counts), byrow = TRUE),
    time = decay_clock$clock[cumsum(row_counts) - recipe$pending_count]
  )
}

# Whether `columns` are far inside the limits of `scan_design()`, and the last, which has the
# weights, is not negative.
has_safe_magnitudes <- function(columns, row_count, control) {
  magnitudes <- scan_columns(columns, row_count, control)
  min(magnitudes[1, ]) > 1e-60 &&
    max(magnitudes[2, ]) < 1e60 &&
    min(columns[[length(columns)]], 0, na.rm = TRUE) == 0
}
