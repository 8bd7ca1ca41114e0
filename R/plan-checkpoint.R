# A checkpoint has all that a later plan needs to continue after some rows: for each series, a state
# and its first and last rows (`head` and `tail`). An `online_lm()` is a checkpoint with a class,
# and `?"online-format"` describes its fields.

checkpoint_version <- 3L

# Returns the checkpoint of the series of `plan`, with all rows of `plan` in its tail.
build_checkpoint <- function(plan) {
  timeline <- unclass(plan$timeline)
  blueprint <- plan$blueprint
  previous <- plan$checkpoint
  time <- timeline[c("kind", "index_name", "declared", "frequency", "distinct", "grid_options")]
  time$tied <- isTRUE(previous$time$tied) || !is.null(timeline$point_rows)
  time$shared_index <- timeline$shared_index
  lag <- previous$lag %||% get_model_max_lag(blueprint, plan$settings)
  tail <- new_row_table(timeline$index, plan$variables, timeline$rows)

  # Assignment to a data frame's column takes ten times as long as to a list's.
  series <- unclass(plan$previous_series %||% new_empty_series(timeline$keys))
  series_count <- length(timeline$point_counts)
  series$offset <- rep_len(as.double(timeline$offset), series_count)
  series$point_counts <- series$offset + timeline$point_counts
  series$trained_counts <- pmax.int(series$trained_counts, series$offset)
  series$tail <- timeline$row_counts
  bases <- blueprint$bases
  series$bases <- vctrs::new_data_frame(bases[lengths(bases) > 0], n = series_count)
  series$level_encodings <- vctrs::new_data_frame(blueprint$level_encodings, n = series_count)
  if (!is.null(timeline$time)) {
    series$calendar <- timeline$calendar
    # An unsettled series stored no gap rows, so `timeline` has all its gaps.
    previous_gap_count <- series$gap_count * (series$settled | timeline$fills_zeros)
    series$gap_count <- previous_gap_count + count_gap_rows(plan$timeline)
    if (is.null(previous) || length(series$knots) > 0) {
      series$knots <- count_points_to_knots(blueprint, plan$timeline)
    }
  }

  # The head of a series comes from `tail` until the series drops rows, and then from `previous`.
  has_all_rows <- rep.int(TRUE, series_count)
  head_offsets <- compute_offsets(timeline$row_counts)
  if (!is.null(previous)) {
    ids <- match_keys(series$keys, previous$series$keys)
    has_all_rows <- is.na(ids) | has_all_rows_in_tail(previous)[ids]
    previous_offsets <- compute_offsets(previous$series$head)[ids[!has_all_rows]]
    head_offsets[!has_all_rows] <- timeline$rows + previous_offsets
  }
  series$head[has_all_rows] <- pmin.int(timeline$row_counts[has_all_rows], as.integer(max(lag, 1)))
  class(series) <- "data.frame"
  list(
    version = checkpoint_version,
    blueprint = new_blueprint(bases = list(), level_encodings = list(), from = blueprint),
    settings = plan$settings,
    time = time,
    lag = lag,
    backtest = previous$backtest,
    series = series,
    head = slice_concatenated(tail, previous$head, sequence(series$head, head_offsets + 1L)),
    tail = tail
  )
}

# As `build_checkpoint()`, for a plan that receives no more rows, so its calendars are settled.
build_final_checkpoint <- function(plan) {
  checkpoint <- build_checkpoint(plan)
  checkpoint$series$settled <- checkpoint$series$point_counts > 1
  checkpoint
}

# Returns the object on which generics dispatch for `checkpoint`. The type is derived, not stored,
# so that saved models keep their documented class.
get_checkpoint_type <- function(checkpoint) {
  type <- list()
  class(type) <- c(
    if (is_pooled(checkpoint$time)) "rollfit_pooled_checkpoint",
    "rollfit_checkpoint"
  )
  type
}

# Returns the checkpoint's blueprint, with the bases and level encodings of `series`.
get_series_blueprint <- function(checkpoint, series = checkpoint$series) {
  new_blueprint(
    bases = as.list(series$bases),
    level_encodings = as.list(series$level_encodings),
    from = checkpoint$blueprint
  )
}

has_fit_groups <- function(model) {
  is_pooled(model$time) || length(model$blueprint$split) > 0
}

# Whether the formula and the fit allow several rows at one time point.
supports_ties <- function(checkpoint) {
  checkpoint$lag == 0 &&
    is.null(get_cumulative_kind(checkpoint$blueprint)) &&
    !has_fit_groups(checkpoint)
}

# Series ------------------------------------------------------------------------------------------

# Returns records for series with no rows, with the columns of any `prototype`.
new_empty_series <- function(keys, prototype = NULL) {
  n <- vctrs::vec_size(keys)
  zeros <- double(n)
  map_columns <- function(columns, f) vctrs::new_data_frame(lapply(columns, f), n = n)
  series <- vctrs::new_data_frame(
    n = n,
    list(
      keys = keys,
      point_counts = zeros,
      offset = zeros,
      trained_counts = zeros,
      states = matrix(0, n, ncol(prototype$states) %||% 0),
      time = zeros,
      anchor = zeros + NA,
      knots = map_columns(prototype$knots, function(x) zeros),
      bases = map_columns(prototype$bases, function(x) vector("list", n)),
      level_encodings = map_columns(prototype$level_encodings, function(x) {
        x[rep.int(1L, n), , drop = FALSE] * 0L
      }),
      calendar = new_calendar(NA_real_, n = n),
      settled = logical(n),
      gap_count = zeros,
      head = integer(n),
      tail = integer(n)
    )
  )
  if (!is.null(prototype$totals)) {
    series$totals <- map_columns(prototype$totals, function(x) matrix(0, n, 3))
  }
  series
}

select_series <- function(checkpoint, ids) {
  checkpoint$head <- vctrs::vec_slice(checkpoint$head, get_series_rows(checkpoint$series$head, ids))
  checkpoint$tail <- vctrs::vec_slice(checkpoint$tail, get_series_rows(checkpoint$series$tail, ids))
  checkpoint$series <- vctrs::vec_slice(checkpoint$series, ids)
  checkpoint
}

# Returns the checkpoint `new`, with those series of `old` that it lacks.
replace_series <- function(old, new) {
  old_count <- length(old$series$tail)
  ids <- match_keys(new$series$keys, old$series$keys)
  if (sum(!is.na(ids)) == old_count) {
    return(new)
  }
  if (!anyNA(ids) && has_same_shape(old, new, ids)) {
    for (part in c("head", "tail")) {
      rows <- get_series_rows(.subset2(old$series, part), ids)
      new[[part]] <- vctrs::vec_assign(old[[part]], rows, new[[part]])
    }
    new$series <- restore_level_names(vctrs::vec_assign(old$series, ids, new$series), new$series)
    return(new)
  }
  series <- restore_level_names(vctrs::vec_rbind(old$series, new$series), new$series)
  sources <- c(setdiff(seq_len(old_count), ids), old_count + seq_along(ids))
  sources <- sources[order(vctrs::vec_rank(vctrs::vec_slice(series$keys, sources)))]
  new$head <- slice_concatenated(old$head, new$head, get_series_rows(series$head, sources))
  new$tail <- slice_concatenated(old$tail, new$tail, get_series_rows(series$tail, sources))
  new$series <- vctrs::vec_slice(series, sources)
  new
}

# Whether the series of `new` have the row counts and column types of the series `ids` of `old`.
has_same_shape <- function(old, new, ids) {
  tables <- c("series", "head", "tail")
  all(old$series$head[ids] == new$series$head, old$series$tail[ids] == new$series$tail) &&
    identical(lapply(old[tables], vctrs::vec_ptype), lapply(new[tables], vctrs::vec_ptype))
}

# Returns `series` with the `fields` of `sources` at `indices`.
copy_series_fields <- function(series, indices, sources, fields) {
  for (field in fields) {
    series[[field]] <- vctrs::vec_assign(series[[field]], indices, sources[[field]])
  }
  series
}

# vctrs drops the column names of a matrix when it combines series.
restore_level_names <- function(series, prototype) {
  for (i in seq_along(series$level_encodings)) {
    dimnames(series$level_encodings[[i]]) <- dimnames(prototype$level_encodings[[i]])
  }
  series
}

# Returns the number of rows in the first state of each series.
count_trained_rows <- function(series) {
  if (ncol(series$states) > 0) series$states[, match("rows", the$core$weight_sums)] else 0
}

has_all_rows_in_tail <- function(checkpoint) {
  checkpoint$series$offset == count_points_before_series(checkpoint)
}

# Returns the number of time points before the first row of each series.
count_points_before_series <- function(checkpoint) {
  UseMethod("count_points_before_series", get_checkpoint_type(checkpoint))
}

#' @export
count_points_before_series.rollfit_checkpoint <- function(checkpoint) {
  double(length(checkpoint$series$tail))
}

# Returns the number of open times at which each series has no row. `with_closed` also counts the
# days and hours that its calendar closes.
count_absent_times <- function(checkpoint, with_closed = FALSE) {
  series <- checkpoint$series
  if (is.null(checkpoint$tail$index)) {
    return(double(nrow(series)))
  }
  calendar <- replace(series$calendar, "fills", FALSE)
  if (with_closed) {
    calendar[c("weekdays", "day_slots")] <- list(all_weekdays, list(NULL))
  }
  endpoints <- c(rbind(
    as_index_numbers(checkpoint$head$index)[compute_offsets(series$head) + 1L],
    as_index_numbers(checkpoint$tail$index)[cumsum(series$tail)]
  ))
  scale <- new_time_scale(checkpoint$tail$index, endpoints)
  inner_counts <- find_gaps(endpoints, rep.int(2L, nrow(series)), scale, calendar)$absent_count
  point_counts <- series$point_counts - count_points_before_series(checkpoint)
  pmax(inner_counts - (point_counts - 2 - series$gap_count), 0) * (point_counts > 1)
}

# Row tables --------------------------------------------------------------------------------------

# The form of a head, a tail and new rows: a data frame of `variables`, and any `index`.
new_row_table <- function(index, variables, rows) {
  columns <- list(variables = vctrs::new_data_frame(variables, n = rows))
  columns$index <- index
  vctrs::new_data_frame(columns, n = rows)
}

# Returns the rows of `a` followed by those of `b`.
append_rows <- function(a, b) {
  row_count <- .row_names_info(a, 2L) + .row_names_info(b, 2L)
  variables <- unclass(a$variables)
  attributes(variables) <- list(names = names(variables))
  for (i in seq_along(variables)) {
    variables[[i]] <- append_column(variables[[i]], .subset2(b$variables, i))
  }
  new_row_table(if (!is.null(a$index)) append_column(a$index, b$index), variables, row_count)
}

# Returns `rows` of `append_rows(a, b)`, without copying the other rows.
slice_concatenated <- function(a, b, rows) {
  a_size <- .row_names_info(a, 2L)
  is_in_b <- rows > a_size
  if (!any(is_in_b)) {
    return(vctrs::vec_slice(a, rows))
  }
  if (all(is_in_b)) {
    return(vctrs::vec_slice(b, rows - a_size))
  }
  selected <- append_rows(
    vctrs::vec_slice(a, rows[!is_in_b]),
    vctrs::vec_slice(b, rows[is_in_b] - a_size)
  )
  vctrs::vec_slice(selected, order(order(is_in_b)))
}
