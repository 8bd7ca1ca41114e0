# Reads `data` as new rows for `checkpoint`, in order of series and time. The result has the `keys`,
# `row_counts`, `data_rows` and `order` of a timeline, and `rows` with the types of the tail.
#
# `optional` names the variables that are NA if `data` lacks them. With `ahead`, `data` may also
# lack the index: its rows are then the next time points of their series.
read_new_rows <- function(checkpoint, data, arg, optional = character(), ahead = FALSE) {
  blueprint <- checkpoint$blueprint
  keys <- checkpoint$series$keys
  index_name <- checkpoint$time$index_name
  variable_names <- names(blueprint$input_variables)
  input <- read_input(data, arg = arg)
  if (length(input$columns) == 0 && length(variable_names) == 1 && NCOL(data) == 1) {
    input$columns[[variable_names]] <- data
  }
  if (!identical(input$index_name, index_name)) {
    input$index_name <- index_name
    input["index"] <- list(if (!is.null(index_name)) input$columns[[index_name]])
  }
  input["by"] <- list(names(keys))
  input$grid_options <- checkpoint$time$grid_options
  input$known_keys <- keys

  lacks_index <- !is.null(index_name) && is.null(input$index)
  infers_index <- lacks_index && (ahead || checkpoint$time$kind == "ts")
  per_series <- blueprint$per_series
  optional <- c(
    optional,
    index_name,
    per_series[!per_series %in% get_split_columns(blueprint, keys)]
  )
  required <- c(
    input$by,
    if (lacks_index && !infers_index) index_name,
    variable_names[!variable_names %in% optional]
  )
  check_columns(required, input, arg)
  check_frequency(input$frequency, checkpoint$time$frequency)

  timeline <- order_rows(input)
  index <- if (infers_index) {
    compute_next_times(checkpoint, timeline$keys, timeline$row_counts)
  } else if (!is.null(index_name)) {
    cast_index(timeline$index, checkpoint$tail$index, index_name)
  }
  variables <- lapply(set_names(variable_names), function(name) {
    x <- input$columns[[name]]
    prototype <- .subset2(checkpoint$tail$variables, name)
    if (identical(name, index_name) && (is.null(x) || is.object(index))) {
      encode_dates(index, input$grid_options)
    } else if (is.null(x)) {
      vctrs::vec_init(prototype, timeline$rows)
    } else {
      x <- normalize_variable(x, name, input)
      if (blueprint$empty_text_is_na) {
        x <- trim_text(x, empty_value = NA)
      }
      to_timeline_order(cast_column(x, prototype, name), timeline)
    }
  })
  list(
    keys = timeline$keys,
    row_counts = timeline$row_counts,
    data_rows = input$rows,
    order = timeline$order,
    rows = new_row_table(index, variables, timeline$rows)
  )
}

check_frequency <- function(new, old) {
  if (isTRUE(new != old)) {
    abort_rollfit("The new rows have frequency {new}, but the model has frequency {old}.", "index")
  }
}

# Returns the "head" or "tail" of `checkpoint` in the form of `read_new_rows()`.
as_new_rows <- function(
  checkpoint,
  part,
  row_counts = checkpoint$series[[part]],
  rows = checkpoint[[part]]
) {
  keys <- checkpoint$series$keys
  list(keys = keys, row_counts = row_counts, data_rows = sum(row_counts), order = NULL, rows = rows)
}

# Adds to `new` each series of `checkpoint` that it lacks, with a row count of 0.
add_absent_series <- function(checkpoint, new) {
  known_keys <- checkpoint$series$keys
  absent_keys <- vctrs::vec_slice(known_keys, is.na(match_keys(known_keys, new$keys)))
  keys <- vctrs::vec_rbind(new$keys, absent_keys)
  order <- order(vctrs::vec_rank(keys))
  new$keys <- vctrs::vec_slice(keys, order)
  new$row_counts <- new$row_counts[order] %|% 0L
  new
}

# Returns the index in `checkpoint` of each of `keys`, and aborts if one is absent.
match_known_series <- function(checkpoint, keys) {
  ids <- match_keys(keys, checkpoint$series$keys)
  if (anyNA(ids)) {
    labels <- format_series_keys(keys, is.na(ids))
    abort_rollfit("The model has seen no rows of the series {labels}.", "data")
  }
  ids
}

# As `match_known_series()`, but an absent series is matched to the series that ends last.
match_template_series <- function(checkpoint, keys) {
  ids <- match_keys(keys, checkpoint$series$keys)
  index <- checkpoint$tail$index
  last_times <- if (is.null(index)) 0 else as_index_numbers(index)[cumsum(checkpoint$series$tail)]
  replace(ids, is.na(ids), which.max(last_times))
}

# Returns the index of the next `row_counts` time points of each of `keys`. An irregular series gets
# placeholder times, which are only in the right order.
compute_next_times <- function(checkpoint, keys, row_counts) {
  ids <- match_template_series(checkpoint, keys)
  calendar <- if (is.null(checkpoint$blueprint$future_calendar)) {
    vctrs::vec_slice(checkpoint$series$calendar, ids)
  } else {
    vctrs::vec_rep(checkpoint$blueprint$future_calendar, length(ids))
  }
  is_irregular <- !has_known_next_times(checkpoint$series)[ids]
  calendar <- vctrs::vec_assign(calendar, is_irregular, new_calendar(1, seconds = 1))
  shared_index <- checkpoint$time$shared_index
  if (is.null(shared_index) || shared_index$calendar$aligned && shared_index$calendar$fills) {
    last_times <- vctrs::vec_slice(checkpoint$tail$index, cumsum(checkpoint$series$tail)[ids])
    index <- continue_index(last_times, row_counts, calendar)
  } else {
    # A pooled series that ends before the others continues with their times.
    points <- sequence(row_counts, from = checkpoint$series$point_counts[ids] + 1)
    future_times <- continue_index(
      utils::tail(shared_index$index, 1),
      max(points - shared_index$point_counts, 0),
      vctrs::vec_slice(calendar, 1L)
    )
    index <- vctrs::vec_slice(append_column(shared_index$index, future_times), points)
  }
  if (anyNA(index) || any(is_irregular) && uses_index_values(checkpoint)) {
    abort_rollfit(
      c(
        "Can't tell which values of {.var {checkpoint$time$index_name}} come next.",
        i = "Give them in {.arg new_data}."
      ),
      "index"
    )
  }
  index
}

# Whether the calendar of each of `series` determines its next times.
has_known_next_times <- function(series) {
  calendar <- series$calendar
  calendar$regular & (calendar$months > 0 | !is.na(calendar$step))
}

# Whether the predictors depend on the values of the index, and not only on their order.
uses_index_values <- function(checkpoint) {
  is_variable <- checkpoint$time$index_name %in% names(checkpoint$blueprint$input_variables)
  is_variable || ncol(checkpoint$series$knots) > 0 || uses_calendar(checkpoint$blueprint)
}
