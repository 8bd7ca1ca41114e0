# Appends new rows to the rows that a checkpoint retains.

# The timeline of the tails of `previous_series`, each followed by its rows of the timeline `new`.
# `index`, and the result's `order`, run through all tails and then all new rows. `time` is the
# checkpoint's field. If `ahead`, the new rows are forecast targets, and can't tie with the tails.
join_timeline <- function(time, previous_series, new, index, ahead, is_settled) {
  row_counts <- previous_series$tail + new$row_counts
  order <- if (length(row_counts) > 1 && any(previous_series$tail > 0) && any(new$row_counts > 0)) {
    from <- rbind(
      compute_offsets(previous_series$tail),
      sum(previous_series$tail) + compute_offsets(new$row_counts)
    )
    sequence(c(rbind(previous_series$tail, new$row_counts)), from = c(from) + 1L)
  }
  if (!is.null(order)) {
    index <- slice_nullable(index, order)
  }
  times <- if (!is.null(index)) as_index_numbers(index)
  settled <- which(
    previous_series$settled |
      (is_settled | new$row_counts == 0) &
        (previous_series$point_counts > 1 | !ahead & previous_series$point_counts > 0)
  )
  timeline <- new_timeline(
    kind = time$kind,
    frequency = time$frequency,
    distinct = time$distinct,
    declared = refine_step(time$declared, if (length(settled) == 0) times, row_counts, index),
    grid_options = time$grid_options,
    fills_zeros = !ahead && identical(time$grid_options$gaps, "zero"),
    keys = previous_series$keys,
    row_counts = row_counts,
    point_counts = row_counts,
    offset = previous_series$offset,
    rows = sum(row_counts),
    order = order,
    data_rows = new$data_rows,
    index_name = time$index_name,
    index = index,
    time = times,
    spacing = if (!is.null(index)) compute_step_range(times, row_counts),
    continues = TRUE,
    knots = previous_series$knots,
    totals = previous_series$totals,
    shared_index = time$shared_index
  )
  if (is.null(index)) {
    return(timeline)
  }
  check_rows_follow(
    timeline,
    previous_series,
    may_tie = !ahead && !time$distinct,
    was_tied = time$tied
  )
  if (is_pooled(time)) {
    return(pool_series(new_timeline(declared = time$declared, from = timeline), time$shared_index))
  }
  build_time_points(
    timeline,
    list(series = settled, calendar = vctrs::vec_slice(previous_series$calendar, settled))
  )
}

# The row of `known` that matches each row of `keys`, or NA.
match_keys <- function(keys, known) {
  if (length(keys) == 0) {
    return(1L)
  }
  if (identical(keys, known)) {
    return(seq_len(.row_names_info(keys, 2L)))
  }
  with_error_context(
    vctrs::vec_match(keys, known),
    "The keys {.var {names(keys)}} must keep the types that they had in the first data.",
    "data"
  )
}

# Aborts if new rows precede the stored ones. They may share the last stored time only if the index
# already has ties, or has only one time point.
check_rows_follow <- function(timeline, previous_series, may_tie, was_tied) {
  series <- which(previous_series$tail > 0 & previous_series$tail < timeline$row_counts)
  last <- (compute_offsets(timeline$row_counts) + previous_series$tail)[series]
  step <- timeline$time[last + 1L] - timeline$time[last]
  # The times of a ts are rounded.
  is_tie <- abs(step) <= if (timeline$kind == "ts") 1e-5 / timeline$frequency else 0
  if (may_tie && any(is_tie)) {
    ties <- diff(timeline$time) == 0
    ties[c(last, cumsum(timeline$row_counts))] <- FALSE
    may_tie <- was_tied || any(ties) || max(previous_series$point_counts) == 1
  }
  invalid <- which(if (may_tie) step < 0 else step < 0 | is_tie)[1]
  if (!is.na(invalid)) {
    times <- format_times(timeline$index[last[[invalid]] + 0:1], timeline)
    where <- describe_series(timeline, series[[invalid]])
    abort_rollfit(
      c(
        "The index {.var {timeline$index_name}} goes back{where}.",
        x = "The model has seen {times[[1]]}, and the new rows begin at {times[[2]]}.",
        i = "Give only rows that follow those it has seen."
      ),
      "index"
    )
  }
}

# Aborts if the new rows at the last time point repeat the last rows stored there, which would train
# on them twice. `variables` are in the order of `timeline`, whose series begin with their tails.
check_not_repeated <- function(timeline, previous_series, variables) {
  if (!has_tied_times(timeline) || length(variables) == 0) {
    return(invisible())
  }
  series <- which(previous_series$tail > 0 & previous_series$tail < timeline$row_counts)
  last <- (compute_offsets(timeline$row_counts) + previous_series$tail)[series]
  point <- get_row_points(last, timeline)
  new_counts <- timeline$point_rows[point + 1L] - last
  stored_counts <- last - timeline$point_rows[point]
  if (!any(new_counts > 0) || any(new_counts > stored_counts)) {
    return(invisible())
  }
  get_rows <- function(from) {
    values <- slice_columns(variables, sequence(new_counts, from))
    rows <- c(list(rep.int(series, new_counts)), unname(values))
    vctrs::new_data_frame(set_names(rows, seq_along(rows)), n = sum(new_counts))
  }
  new <- get_rows(last + 1L)
  stored <- get_rows(last - new_counts + 1L)
  is_repeat <- identical(
    sort(vctrs::vec_match(new, new)),
    sort(vctrs::vec_match(stored, new), na.last = TRUE)
  )
  # One row of counts or categories often recurs by chance, so it is no evidence.
  has_fraction <- function(x) is.double(x) && any(unclass(x) %% 1 != 0, na.rm = TRUE)
  if (is_repeat && (vctrs::vec_unique_count(new) > 1 || any(vapply(new, has_fraction, NA)))) {
    first <- which.max(new_counts > 0)
    time <- format_times(vctrs::vec_slice(timeline$index, last[[first]]), timeline)
    where <- describe_series(timeline, series[[first]])
    abort_rollfit(
      c(
        "The new rows at {time}{where} repeat the last rows that the model has seen.",
        i = "Give only rows that it has not seen, so that none trains twice.",
        i = "If they are separate observations, give all rows of that time in one batch."
      ),
      "index"
    )
  }
}
