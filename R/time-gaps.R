# A gap is a time on a series' calendar that has no row.

gap_rules <- c("missing", "skip", "zero")

# Gaps may add this many time points, or 100 for each row if that is more.
max_gap_points <- 1e7

# Validates `gaps` and `time_step`, which override inference, and adds them to `input`.
set_grid_options <- function(input, gaps, time_step) {
  if (is.null(gaps) && is.null(time_step)) {
    return(input)
  }
  if (is.null(input$index) || input$kind == "ts" && !is.null(time_step)) {
    arg <- if (is.null(time_step)) "gaps" else "time_step"
    abort_rollfit("{.arg {arg}} needs a column of times. Name it in {.arg index}.", "argument")
  }
  if (!is.null(time_step) && !(is_number(time_step) && is.finite(time_step) && time_step > 0)) {
    requirement <- "a positive number of the index's units, or a duration such as \"1 day\""
    time_step <- as_duration(time_step) %||% abort_argument(time_step, "time_step", requirement)
  }
  gaps <- if (!is.null(gaps)) check_choice(gaps, gap_rules)
  replace(input, "grid_options", list(list(gaps = gaps, time_step = time_step)))
}

# Adds an empty row for each gap that a calendar fills, and counts the absent times.
fill_gaps <- function(timeline) {
  calendar <- timeline$calendar
  if (!timeline$fills_zeros && isTRUE(all(timeline$spacing[[2]] <= calendar$step))) {
    return(timeline)
  }
  times <- get_point_times(timeline)
  scale <- new_time_scale(timeline$index, times)
  gaps <- find_gaps(times, timeline$point_counts, scale, calendar)
  # Times that have no typical step are counted only where they are dates.
  is_counted <- calendar$regular |
    scale$has_dates & get_step_seconds(calendar) >= seconds_in[["day"]]
  timeline <- new_timeline(absent_count = sum(gaps$absent_count[is_counted]), from = timeline)
  if (timeline$fills_zeros) {
    gaps <- add_trailing_gaps(gaps, times, scale, timeline)
  }
  if (length(gaps$after) == 0) {
    return(timeline)
  }
  check_gap_limit(sum(gaps$length) + sum(timeline$point_counts), timeline)
  insert_gap_rows(timeline, gaps$after, as.integer(gaps$length))
}

# Adds to `gaps` the steps from each series' last time to the last of all.
add_trailing_gaps <- function(gaps, times, scale, timeline) {
  last <- cumsum(timeline$point_counts)
  ends <- c(rbind(times[last], max(times[last])))
  positions <- floor(compute_grid_positions(
    ends,
    rep.int(2L, length(last)),
    scale,
    timeline$calendar
  ))
  after <- c(gaps$after, last)
  lengths <- c(gaps$length, c(diff(matrix(positions, 2))))
  retained <- intersect(order(after), which(lengths > 0))
  list(after = after[retained], length = lengths[retained])
}

# Inserts `counts[i]` empty rows after the time point `after[i]`.
insert_gap_rows <- function(timeline, after, counts) {
  series <- findInterval(after - 1L, compute_offsets(timeline$point_counts))
  added <- tabulate(rep.int(series, counts), length(timeline$point_counts))
  last <- count_rows_through(after, timeline)
  # Runs of rows alternate with repeats of their last row.
  sources <- sequence(
    c(rbind(diff(c(0L, last, timeline$rows)), c(counts, 0L))),
    from = c(rbind(c(1L, last + 1L), c(last, 1L))),
    by = rep_len(1:0, 2 * length(last) + 2)
  )
  gaps <- sequence(counts, from = last + compute_offsets(counts) + 1L)
  calendar <- vctrs::vec_slice(timeline$calendar, series)
  times <- continue_index(vctrs::vec_slice(timeline$index, last), counts, calendar)
  index <- insert_times(timeline$index, sources, gaps, times)
  point_rows <- timeline$point_rows
  if (!is.null(point_rows)) {
    starts <- replace(logical(timeline$rows), point_rows[-length(point_rows)] + 1L, TRUE)[sources]
    point_rows <- c(which(replace(starts, gaps, TRUE)) - 1L, length(sources))
  }
  new_timeline(
    order = replace(timeline$order[sources] %||% sources, gaps, NA),
    gaps = gaps,
    rows = length(sources),
    row_counts = timeline$row_counts + added,
    point_counts = timeline$point_counts + added,
    point_rows = point_rows,
    index = index,
    time = as_index_numbers(index),
    from = timeline
  )
}

# `index[rows]`, with `times` in its `gaps`.
insert_times <- function(index, rows, gaps, times) {
  if (isS4(index) || !is.null(names(index))) {
    return(vctrs::vec_assign(vctrs::vec_slice(index, rows), gaps, times))
  }
  # vctrs would copy it three times.
  values <- .subset(index, rows)
  attributes(values) <- NULL
  values[gaps] <- unclass(vctrs::vec_cast(times, index))
  `attributes<-`(values, attributes(index))
}

check_gap_limit <- function(point_count, timeline) {
  if (point_count > max(max_gap_points, 100 * timeline$rows) || point_count > the$core$rows) {
    abort_rollfit(
      c(
        "The gaps in {.var {timeline$index_name}} total {format_number(point_count)} time points.",
        i = "Check for a stray time, or give {.code gaps = \"skip\"}."
      ),
      "limit"
    )
  }
}

# A response in the timeline's order, with 0 in the gaps if the rule is "zero".
fill_zeros <- function(x, timeline) {
  if (timeline$fills_zeros && (is.numeric(x) || is.logical(x))) {
    # FALSE keeps the type of `x`.
    if (is.matrix(x)) x[timeline$gaps, ] <- FALSE else x[timeline$gaps] <- FALSE
  }
  x
}

# The `counts` times that follow each value of `index`, each of which has a row of `calendar`. They
# are NA where the calendar has no step.
continue_index <- function(index, counts, calendar) {
  if (has_dates(index) || !is.object(index)) {
    times <- as.double(index)
    open_fraction <- count_open_steps(seconds_in[["week"]], calendar) *
      get_step_seconds(calendar) /
      seconds_in[["week"]]
    span_seconds <- max(counts * get_step_seconds(calendar) / open_fraction, 0, na.rm = TRUE)
    later <- advance_times(times, counts, new_time_scale(index, times, span_seconds), calendar)
    return(
      if (is.integer(index) && !is.object(index)) {
        as.integer(later)
      } else {
        vctrs::vec_restore(later, index)
      }
    )
  }
  steps <- sequence(counts)
  index <- vctrs::vec_rep_each(index, counts)
  get_distance <- function(unit) steps * rep.int(calendar[[unit]], counts)
  if (is.ordered(index)) {
    ordered(levels(index)[as.integer(index) + get_distance("step")], levels(index))
  } else if (inherits(index, "Period")) {
    index + months(get_distance("months")) + get_distance("seconds")
  } else if (inherits(index, "difftime")) {
    vctrs::vec_restore(as.double(index + get_distance("step"), units = units(index)), index)
  } else {
    index + get_distance("step")
  }
}
