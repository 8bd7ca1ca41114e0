# Builds the timeline of an input: sorts its rows, groups tied times, and fills gaps.

build_timeline <- function(input, distinct = FALSE) {
  timeline <- order_rows(input, distinct)
  if (is.null(timeline$index)) timeline else build_time_points(timeline)
}

# Sorts the input's rows by series and time. Tied times are not grouped yet.
order_rows <- function(input, distinct = FALSE) {
  keys <- lapply(input$columns[input$by], drop_one_dimension)
  keys <- vctrs::new_data_frame(keys, n = as.integer(input$rows))
  index <- if (!is.null(input$index)) duplicate(clean_index(input$index, input$index_name))
  order <- if (length(keys) > 0 || anyNA(unclass(index))) find_nonempty_rows(input, index, keys)
  if (!is.null(order)) {
    keys <- vctrs::vec_slice(keys, order)
    index <- slice_nullable(index, order)
  }
  grid_options <- input[["grid_options"]]
  if (!is.null(index)) {
    grid_options <- set_date_code(grid_options, index)
    index <- decode_dates(index, grid_options, input$index_name)
  }
  series <- find_series(keys, input$kind == "tsibble", input$known_keys)
  time <- if (!is.null(index)) as_index_numbers(index)
  spacing <- if (!is.null(index) && series$sorted) compute_step_range(time, series$row_counts)
  if (!series$sorted || isTRUE(spacing[1] < 0)) {
    id <- rep.int(series$ids, series$runs)
    permutation <- if (is.null(time)) {
      order(id, method = "radix")
    } else {
      order(id, time, method = "radix")
    }
    order <- if (is.null(order)) permutation else order[permutation]
    index <- slice_nullable(index, permutation)
    time <- time[permutation]
    spacing <- if (!is.null(index)) compute_step_range(time, series$row_counts)
  }
  timeline <- new_timeline(
    kind = input$kind,
    frequency = input$frequency,
    distinct = distinct && input$kind != "frame",
    declared = if (!is.null(input$interval)) {
      read_declared_step(input$interval, index, grid_options)
    },
    grid_options = grid_options,
    fills_zeros = identical(grid_options$gaps, "zero"),
    keys = series$keys,
    row_counts = series$row_counts,
    point_counts = series$row_counts,
    rows = sum(series$row_counts),
    order = order,
    data_rows = input$rows,
    index_name = input$index_name,
    index = index,
    time = time,
    spacing = spacing
  )
  if (!is.null(index)) {
    check_finite_times(timeline)
  }
  timeline
}

# Groups tied rows, infers the calendars, and fills gaps. `settled` lists the `series` whose
# `calendar` earlier rows have fixed.
build_time_points <- function(timeline, settled = NULL) {
  if (timeline$spacing[[1]] == 0) {
    timeline <- group_ties(timeline)
  }
  series_count <- length(timeline$row_counts)
  calendar <- if (length(settled$series) == series_count) {
    settled$calendar
  } else {
    find_calendars(timeline)
  }
  if (length(settled$series) %in% seq_len(series_count - 1)) {
    calendar <- vctrs::vec_assign(calendar, settled$series, settled$calendar)
  }
  fill_gaps(new_timeline(calendar = calendar, from = timeline))
}

# Groups the rows of a series that share a time into one time point.
group_ties <- function(timeline) {
  point_rows <- c(0L, cumsum(vctrs::vec_unrep(timeline$time)$times))
  # A series may begin at the time that the one before it ends.
  ends <- cumsum(timeline$row_counts)
  unmarked_ends <- ends[point_rows[findInterval(ends, point_rows)] != ends]
  if (length(unmarked_ends) > 0) {
    point_rows <- sort(c(point_rows, unique(unmarked_ends)))
  }
  point_counts <- diff(c(1L, findInterval(ends, point_rows)))
  spacing <- compute_step_range(timeline$time[point_rows], point_counts)
  new_timeline(
    point_rows = point_rows,
    point_counts = point_counts,
    spacing = spacing,
    from = timeline
  )
}

# Aborts if a series has several rows at one time. `what` names the function or argument that needs
# distinct times, such as "`lag()`". The timeline's rows must be sorted, and need not be grouped.
check_distinct_times <- function(timeline, what, advice = NULL) {
  if (!has_tied_times(timeline) && !isTRUE(timeline$spacing[1] == 0)) {
    return(invisible())
  }
  is_repeat <- c(FALSE, diff(timeline$time) == 0)
  is_repeat[compute_offsets(timeline$row_counts)[timeline$row_counts > 0] + 1L] <- FALSE
  row <- match(TRUE, is_repeat)
  index_name <- timeline$index_name
  abort_rollfit(
    c(
      "{what} needs one row for each time in a series, but {.var {index_name}} has ties.",
      x = if (!is.na(row)) "{describe_tie(timeline, row)}",
      i = "If the tied rows are different series, add the key that separates them to {.arg by}.",
      i = if (has_dates(timeline$index) || inherits(timeline$index, period_classes)) {
        "If {.var {index_name}} was parsed from text, check its format, day/month order and zone."
      },
      i = "If they are duplicates, remove or aggregate them.",
      i = if (!is.null(advice)) "{advice}"
    ),
    "index"
  )
}

# Names the time of `row`, its series, and the rows of the data that share that time.
describe_tie <- function(timeline, row) {
  series <- get_row_series(timeline)[[row]]
  rows <- get_series_rows(timeline$row_counts, series)
  rows <- rows[timeline$time[rows] == timeline$time[[row]]]
  # A slice of a timeline has no keys, and its `order` does not refer to the data.
  source_rows <- if (!is.null(timeline$keys)) get_data_row_numbers(rows, timeline)
  paste0(
    format_times(vctrs::vec_slice(timeline$index, row), timeline),
    " is repeated",
    describe_series(timeline, series),
    if (length(source_rows) > 0) paste0(" (", format_row_numbers(source_rows), ")"),
    "."
  )
}

check_finite_times <- function(timeline) {
  if (!all(is.finite(get_time_range(timeline)))) {
    rows <- format_row_numbers(get_data_row_numbers(which(is.infinite(timeline$time)), timeline))
    abort_rollfit("The index {.var {timeline$index_name}} is infinite in {rows}.", "index")
  }
}

# With no index the rows are taken in order, so data that are newest first would train on the
# future.
check_oldest_first <- function(input, timeline) {
  for (name in names(input$columns)) {
    x <- input$columns[[name]]
    if (!is.object(x) && !is.character(x) || name %in% input$by) {
      next
    }
    if (is_text(x) && isTRUE(grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2}", x[1], useBytes = TRUE))) {
      x <- as.Date(as.character(x), "%Y-%m-%d")
    }
    is_time <- inherits(x, c("Date", "POSIXt")) || is_period_index(x)
    if (is_time && NROW(x) == input$rows) {
      steps <- compute_step_range(to_timeline_order(as.double(x), timeline), timeline$row_counts)
      if (steps[[1]] < 0 && steps[[2]] <= 0) {
        abort_rollfit(
          c(
            "{.var {name}} runs from newest to oldest, so the fit would train on the future.",
            i = "If it is the time, give {.code index = {name}}. If not, name another {.arg index}."
          ),
          "index"
        )
      }
    }
  }
}
