# Aligns several backtests on one table, by key, origin and target. Their timelines can differ even
# for the same data: a pooled timeline has a gap wherever another series has a row, while a
# per-series timeline may skip that time, or have a gap with a different timestamp.

# Returns the union of the `actuals`, `origins` and `targets` of `members`. `target_indices[[i]]`
# maps each joint target to its index in member `i`, and is NULL if the targets are identical.
align_backtests <- function(members) {
  member_actuals <- lapply(members, get_actuals)
  joint <- join_actuals(member_actuals)
  actuals <- joint$actuals
  actuals$horizons <- sort(unique(unlist(
    lapply(member_actuals, `[[`, "horizons"),
    use.names = FALSE
  )))
  origins <- lapply(unname(members), get_origins)
  targets <- lapply(unname(members), function(x) {
    get_targets(x)[c("origin", "row", "h", "series")]
  })
  if (is.null(joint$rows) && all_identical(origins) && all_identical(targets)) {
    indices <- vector("list", length(members))
    return(list(
      actuals = actuals,
      origins = origins[[1]],
      targets = targets[[1]],
      target_indices = indices
    ))
  }
  for (i in seq_along(joint$rows)) {
    relocated <- relocate_targets(
      origins[[i]],
      targets[[i]],
      member_actuals[[i]]$timeline,
      actuals$timeline,
      joint$rows[[i]]
    )
    origins[[i]] <- relocated$origins
    targets[[i]] <- relocated$targets
    actuals$horizons <- sort(union(actuals$horizons, relocated$targets$h))
  }
  if (max(actuals$horizons) > max_horizons) {
    abort_rollfit(
      "With all the members' time points, a horizon would be above {max_horizons}.",
      "limit"
    )
  }
  origins <- join_tables(origins, c("series", "point"))
  for (i in seq_along(targets)) {
    targets[[i]]$origin <- origins$indices[[i]][targets[[i]]$origin]
  }
  targets <- join_tables(targets, c("origin", "row"))
  indices <- lapply(targets$indices, function(joint_indices) {
    replace(
      rep.int(NA_integer_, length(targets$table$row)),
      joint_indices,
      seq_along(joint_indices)
    )
  })
  list(
    actuals = actuals,
    origins = origins$table,
    targets = targets$table,
    target_indices = indices
  )
}

all_identical <- function(x) {
  all(vapply(x[-1], identical, NA, x[[1]]))
}

# Returns the union `table` of `tables`, sorted and unique in the integer columns `by`, and for each
# of `tables` the `indices` of its rows in the union.
join_tables <- function(tables, by) {
  table <- vctrs::list_unchop(lapply(tables, vctrs::new_data_frame))
  # `group_rows()` requires positive integers, and an origin can be at time point 0.
  groups <- group_rows(lapply(table[by], `+`, 1L))
  row_counts <- vapply(tables, function(columns) length(columns[[by[[1]]]]), 0L)
  list(
    table = slice_columns(table, groups$member),
    indices = vctrs::vec_chop(groups$id, sizes = row_counts)
  )
}

# Returns the union `actuals` of `member_actuals`, and for each member the `rows` of the joint
# timeline that match its rows. `rows` is NULL if all members have the same timeline.
join_actuals <- function(member_actuals) {
  timelines <- lapply(unname(member_actuals), `[[`, "timeline")
  check_members_compatible(member_actuals)
  layouts <- lapply(timelines, function(x) unclass(x)[c("keys", "row_counts", "offset", "time")])
  longest <- which.max(vapply(timelines, function(x) as.double(x$rows), 0))
  actuals <- member_actuals[[longest]]
  rows <- NULL
  if (!all_identical(layouts)) {
    joint <- join_timelines(timelines, actuals$timeline)
    actuals$timeline <- joint$timeline
    rows <- joint$rows
    is_unmatched <- vapply(rows, function(x) anyNA(x) || anyDuplicated(x) > 0, NA)
    for (i in which(is_unmatched)) {
      abort_incompatible_member(names(member_actuals)[[i]], "time points")
    }
  }
  actuals$actual <- join_actual_values(
    lapply(member_actuals, `[[`, "actual"),
    rows,
    actuals$timeline$rows
  )
  if (!is.null(actuals$cumulative)) {
    summands <- lapply(member_actuals, function(x) x$summands %||% x$actual)
    actuals$summands <- join_actual_values(summands, rows, actuals$timeline$rows)
  }
  list(actuals = actuals, rows = rows)
}

check_members_compatible <- function(member_actuals) {
  getters <- list(
    keys = function(x) sort(as.character(names(x$timeline$keys))),
    `kinds of index` = function(x) if (is.object(x$timeline$index)) class(x$timeline$index),
    responses = function(x) list(length(x$actual), x$cumulative)
  )
  for (property in names(getters)) {
    values <- lapply(member_actuals, getters[[property]])
    differs <- !vapply(values, identical, NA, values[[1]])
    if (any(differs)) abort_incompatible_member(names(member_actuals)[differs][[1]], property)
  }
}

abort_incompatible_member <- function(name, property) {
  abort_rollfit(
    c(
      "{.val {name}} and the other members have different {property}.",
      i = "Give all the same response, {.arg by} and {.arg index}, from the same data."
    ),
    "data"
  )
}

# Merges the members' actual `values` for each response. Aborts if two members disagree.
join_actual_values <- function(values, rows, row_count) {
  if (is.null(rows) && all_identical(lapply(values, unname))) {
    return(values[[1]])
  }
  joint <- lapply(values[[1]], function(x) rep.int(NA_real_, row_count))
  for (i in seq_along(values)) {
    for (r in seq_along(joint)) {
      indices <- rows[[i]] %||% seq_len(row_count)
      member_values <- values[[i]][[r]]
      previous <- joint[[r]][indices]
      if (any(abs(member_values - previous) > 1e-8 * abs(previous), na.rm = TRUE)) {
        abort_incompatible_member(names(values)[[i]], "actual values at the same times")
      }
      joint[[r]][indices] <- ifelse(is.na(previous), member_values, previous)
    }
  }
  joint
}

# Subsets the `forecasts` of one response to `indices`. NULL selects all.
slice_forecasts <- function(forecasts, indices) {
  if (is.null(indices)) {
    return(forecasts)
  }
  fields <- intersect(c("mean", "sd", "mu", "scale", "df", "status", "member"), names(forecasts))
  c(
    lapply(forecasts[fields], function(x) x[indices]),
    list(
      transforms = lapply(forecasts$transforms, slice_transform, indices),
      explosive = which(indices %in% forecasts$explosive)
    )
  )
}

# Timelines ---------------------------------------------------------------------------------------

# Returns the `timeline` with every time point of `timelines`, and for each of them the matching
# `rows` in it. `base` is one of `timelines`, and is reused if it has every time point.
join_timelines <- function(timelines, base) {
  sources <- c(list(base), timelines)
  identifiers <- with_error_context(
    vctrs::list_unchop(lapply(sources, get_row_identifiers)),
    "The members' keys have different types.",
    "data"
  )
  index <- vctrs::list_unchop(lapply(sources, `[[`, "index"))
  data_rows <- which(unlist(lapply(sources, is_data_row)))
  data_rows <- data_rows[vctrs::vec_unique_loc(vctrs::vec_slice(identifiers, data_rows))]
  joint <- base
  if (length(data_rows) > sum(is_data_row(base))) {
    input <- new_timeline_input(identifiers, index, data_rows, base)
    joint <- new_timeline(order = NULL, declared = base$declared, from = order_rows(input))
    joint <- if (is.null(index)) joint else build_time_points(joint)
  }
  rows <- lapply(timelines, match_timeline_rows, joint)
  unmatched <- base$rows + which(is.na(unlist(rows)))
  if (length(unmatched) > 0 && !is.null(index)) {
    unmatched <- unmatched[vctrs::vec_unique_loc(vctrs::vec_slice(identifiers, unmatched))]
    joint <- insert_joint_gaps(
      joint,
      vctrs::vec_slice(identifiers, unmatched),
      vctrs::vec_slice(index, unmatched)
    )
    rows <- lapply(timelines, match_timeline_rows, joint)
  }
  list(timeline = joint, rows = rows)
}

# Identifies `rows` independently of their timeline: by `keys`, `time` and position within a `tie`.
get_row_identifiers <- function(timeline, rows = seq_len(timeline$rows)) {
  series <- get_row_series(timeline)[rows]
  time <- timeline[["time"]][rows] %||% get_row_labels(rows, series, timeline)
  point_rows <- timeline$point_rows
  vctrs::data_frame(
    keys = vctrs::vec_slice(timeline$keys[sort(names(timeline$keys))], series),
    # The times of a ts are fractions, whose rounding depends on where it starts.
    time = if (timeline$kind == "ts") round(time, 6) else time,
    tie = if (is.null(point_rows)) {
      rep.int(1L, length(rows))
    } else {
      rows - point_rows[get_row_points(rows, timeline)]
    }
  )
}

# Returns the row of `joint` for each row of `timeline`, or NA. Rows match by keys and time, except
# that a run of gaps with the same length in both matches by position.
match_timeline_rows <- function(timeline, joint) {
  rows <- vctrs::vec_match(get_row_identifiers(timeline), get_row_identifiers(joint))
  is_data <- is_data_row(timeline)
  data_rows <- which(is_data)
  gaps <- which(!is_data)
  run <- findInterval(gaps, data_rows) + 1L
  before <- c(NA, data_rows)[run]
  after <- c(data_rows, NA)[run]
  series <- get_row_series(timeline)
  is_aligned <- series[before] == series[after] & rows[after] - rows[before] == after - before
  aligned <- which(is_aligned)
  replace(rows, gaps[aligned], (rows[before] + gaps - before)[aligned])
}

# Builds an input from `rows` of `identifiers` and `index`, with the settings of the timeline
# `prototype`. Tied rows keep their order.
new_timeline_input <- function(identifiers, index, rows, prototype) {
  rows <- rows[vctrs::vec_order(vctrs::vec_slice(identifiers[c("time", "tie")], rows))]
  input <- new_input(
    as.list(vctrs::vec_slice(identifiers$keys, rows)),
    length(rows),
    prototype$kind,
    by = names(prototype$keys),
    index = slice_nullable(index, rows),
    index_name = prototype$index_name,
    frequency = prototype$frequency
  )
  c(input, list(source_rows = rows, grid_options = prototype$grid_options))
}

# Returns `timeline` with a gap at each of `identifiers`, whose times are `index`.
insert_joint_gaps <- function(timeline, identifiers, index) {
  identifiers <- vctrs::vec_rbind(get_row_identifiers(timeline), identifiers)
  input <- new_timeline_input(
    identifiers,
    vctrs::vec_c(timeline$index, index),
    seq_len(nrow(identifiers)),
    timeline
  )
  extended <- new_timeline(declared = timeline$declared, from = order_rows(input))
  restore_data_order(build_time_points(extended), input, timeline)
}

# Rebuilds `timeline` from its data rows, as a pooled timeline if `pool`, or else per series.
rebuild_timeline <- function(timeline, pool) {
  rows <- which(is_data_row(timeline))
  input <- new_timeline_input(get_row_identifiers(timeline), timeline$index, rows, timeline)
  rebuilt <- new_timeline(declared = timeline$declared, from = order_rows(input))
  restore_data_order(
    if (pool) pool_series(rebuilt) else build_time_points(rebuilt),
    input,
    timeline
  )
}

# Sets the `order` of `timeline`, which was built from `input`, to index the data of `source`.
restore_data_order <- function(timeline, input, source) {
  rows <- to_timeline_order(input$source_rows, timeline)
  order <- (source$order %||% seq_len(source$rows))[rows]
  new_timeline(
    order = order,
    gaps = if (anyNA(order)) which(is.na(order)),
    data_rows = source$data_rows,
    from = timeline
  )
}

# Maps `origins` and `targets` from `timeline` to `joint`, where `rows` are the matching rows. Times
# are unchanged, and horizons are recounted in the time points of `joint`.
relocate_targets <- function(origins, targets, timeline, joint, rows) {
  to_points <- function(rows) get_row_points(rows, joint) %||% rows
  first_rows <- rows[compute_offsets(timeline$row_counts) + 1L]
  origin_rows <- rows[count_rows_through(pmax(origins$point, 1L), timeline)]
  points <- to_points(origin_rows)
  # An origin can precede the first time point of its series.
  is_before <- origins$point == compute_offsets(timeline$point_counts)[origins$series]
  points[is_before] <- to_points(first_rows[origins$series[is_before]]) - 1L
  if (!is.null(joint$index)) {
    # An origin in a gap takes the timestamp that `joint` has for it.
    times <- get_row_labels(origin_rows[!is_before], NULL, joint)
    origins$time <- vctrs::vec_assign(origins$time, !is_before, times)
  }
  series <- get_row_series(joint)[first_rows]
  origins[c("point", "series")] <- list(points, series[origins$series])
  targets$row <- rows[targets$row]
  targets$series <- series[targets$series]
  targets$h <- to_points(targets$row) - points[targets$origin]
  list(origins = origins, targets = targets)
}
