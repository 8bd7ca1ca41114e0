#' Means and covariances of a stream
#'
#' Tracks the means and covariances of data that arrive over time, in an object whose size does not
#' grow with the number of rows. Create it with `online_moments()`, add rows with `update()`, and
#' read the results with [moments()]. `merge(x, y)` combines two objects as if the rows of `y`
#' followed those of `x`. None of these functions modifies its arguments.
#'
#' `update()` and `merge()` match columns by name if both sides have names, and convert a difftime
#' to the units of the first rows. A column that cannot be converted is an error.
#'
#' @inheritSection moments Missing values
#' @section Time:
#' Rows are added in the order given, one time point apart. With forgetting per row, the index of a
#' regular tsibble or a `ts` is used instead, as in [roll_moments()]. Weights then also decay during
#' gaps, both within a call and between calls. The first rows determine the time step, and later
#' rows must follow them by a whole number of steps.
#'
#' @section Forgetting per row or per batch:
#' With `per = "row"`, each new row multiplies all earlier weights by `decay`, so the results do not
#' depend on how the rows are divided among calls.
#'
#' With `per = "batch"`, each call multiplies the earlier weights by `decay` once, and all its rows
#' get full weight. No `decay` alone makes this equal to forgetting per row. To reproduce a per-row
#' decay of `r` with a batch of `b` rows, give both `decay = r^b` and `weights = r^((b - 1):0)`.
#' Without those weights, the first rows of the batch count for too much.
#'
#' @section Saved format:
#' The object is a list that can be saved with [saveRDS()]. Format 2 has these fields:
#' * `version`: 2. Using an object of a newer format, or a damaged one, is an error.
#' * `size`, `names`, `types`: the number of variables, their names or `NULL`, and an empty vector
#'   of each one's type.
#' * `decay`, `half_life`, `per`, `use`: the settings.
#' * `rows`: the number of rows added, usable or not.
#' * `span`: `NULL`, or the `scale`, `step`, `first` and `last` time of the index.
#' * `halvings`: the total decay so far. A weight from before the first row would have been
#'   multiplied by `2^-halvings`.
#' * `state`: for the complete rows, the sums of the weights, the factored cross products of a
#'   constant and the variables, and last the sum of the products of pairs of weights.
#' * `margins`: `NULL` until a row is incomplete. Then a column for each variable, or with
#'   `use = "pairwise"` for each ordered pair, with the state of the rows that have it.
#'
#' An object of format 1 is migrated when it is used. That format recorded no incomplete rows, units
#' or times.
#'
#' @param x A numeric vector (one variable), matrix or data frame, with up to 1000 variables. It may
#'   have no rows. In `update()`, a vector with the variables' names is one row. In `merge()` and
#'   `print()`, an `online_moments` object.
#' @param ... Must be empty.
#' @param decay,half_life Give at most one: the factor in (0, 1] that multiplies earlier weights at
#'   each row or batch, or the number of rows or batches after which a weight has halved. In
#'   `update()`, `decay` applies to that call only, and may be 0.
#' @param weights A number for each row, evaluated in `x` if that is a data frame. A column named
#'   here is not a variable.
#' @param per Whether to forget at each `"row"`, or once for each `"batch"`.
#' @param use Whether `cov`, `cor` and `scatter` come from the `"complete"` rows, or `"pairwise"`
#'   from the rows that have both variables.
#' @param object,y `online_moments` objects. To be merged, two objects must have the same variables
#'   and settings.
#' @returns An `online_moments` object.
#' @seealso [roll_moments()] for the moments through every row.
#' @examples
#' returns <- diff(log(EuStockMarkets))
#' s <- online_moments(returns[1:1000, ], half_life = 60)
#' s <- update(s, returns[1001:1859, ])
#' s
#' moments(s)$cor
#'
#' halves <- merge(online_moments(cars[1:25, ]), online_moments(cars[26:50, ]))
#' all.equal(moments(halves)$cov, cov(cars))
#' @export
online_moments <- function(
  x,
  ...,
  decay = 1,
  half_life = NULL,
  weights = NULL,
  per = c("row", "batch"),
  use = c("complete", "pairwise")
) {
  check_no_dots(...)
  per <- check_choice(per, c("row", "batch"))
  use <- check_choice(use, c("complete", "pairwise"))
  settings <- new_moment_settings(decay, half_life)
  input <- read_variables(x, enquo(weights))
  add_moment_rows(new_online_moments(input, settings, per, use), input)
}

#' @rdname online_moments
#' @export
update.online_moments <- function(object, x, weights = NULL, decay = NULL, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  if (!is.null(decay)) {
    decay <- check_number(decay, decay >= 0 && decay <= 1, "a number from 0 to 1")
  }
  if (!missing(x) && is_row_vector(x, object)) {
    x <- t(x)
  }
  input <- read_variables(x, enquo(weights), requested = object$names)
  add_moment_rows(object, match_variables(input, object), decay)
}

#' @rdname online_moments
#' @export
merge.online_moments <- function(x, y, ...) {
  x <- restore_model(x, "x")
  y <- restore_model(y, "y")
  check_no_dots(...)
  check_class(y, "online_moments")
  is_same_field <- function(field) identical(x[[field]], y[[field]])
  is_equal <- c(
    variables = is_same_field("size") &&
      (is_same_field("names") || is_name_permutation(x$names, y$names)),
    vapply(c("decay", "half_life", "per", "use"), is_same_field, NA)
  )
  if (!all(is_equal)) {
    abort_rollfit(
      c(
        "Can't merge moments that differ in their {.field {names(which(!is_equal))}}.",
        i = "Build both with the same settings and the same columns."
      ),
      "merge"
    )
  }
  add_moments(x, match_moments(y, x))
}

#' @rdname online_moments
#' @export
print.online_moments <- function(x, ...) {
  x <- restore_model(x, "x")
  values <- read_moments(x, c("mean", "sd", "n_eff"), new_moment_readout())
  settings <- new_moment_settings(x$decay, x$half_life)
  writeLines(c(
    "Online moments",
    format_fields(c(
      Weights = paste0(format_settings(settings), if (has_decay(settings)) paste(", per", x$per)),
      Rows = paste0(
        format_with_commas(x$rows),
        ", in effect ",
        format_with_commas(values$n_eff),
        if (!is.null(x$margins)) " complete"
      )
    ))
  ))
  variable <- x$names %||% seq_len(x$size)
  print_rows(data.frame(variable, mean = unname(values$mean), sd = unname(values$sd)), 12)
  invisible(x)
}

# Adding rows -------------------------------------------------------------------------------------

# Whether `x` is a named vector with an element for each variable, such as one row of a matrix.
is_row_vector <- function(x, object) {
  is.atomic(x) &&
    is.null(dim(x)) &&
    object$size > 1 &&
    !is.null(object$names) &&
    all(object$names %in% names(x))
}

# Returns `object` with the rows of `input` added. `decay` overrides its rate for these rows.
add_moment_rows <- function(object, input, decay = NULL) {
  if (length(input$by) > 0) {
    abort_rollfit(
      c(
        "{.arg x} has the key{?s} {.var {input$by}}, but online moments follow one series.",
        i = "Keep one object for each series, or use {.fn roll_moments}."
      ),
      "data"
    )
  }
  row_count <- input$rows
  object$types <- resolve_types(object$types, input$types)
  if (row_count == 0 && object$per == "row") {
    return(object)
  }
  settings <- if (is.null(decay)) object else list(decay = decay)
  # `2^-2000` underflows to zero, so this bound only keeps `decay = 0` finite.
  halvings <- min(get_log2_decay(settings), 2000)
  # Without a `clock`, the rows are at times 0, 1, ..., and the previous row is at -1.
  timing <- if (object$per == "batch") {
    list(clock = double(max(row_count, 1)))
  } else if (halvings > 0 && !is.null(input$interval %||% input$frequency)) {
    locate_stream_rows(input, object)
  }
  timeline <- new_single_series_timeline(
    row_count,
    order = timing$order,
    continues = object$rows > 0
  )
  data <- if (row_count > 0) {
    as_engine_data(build_moment_design(input, timeline))
  } else {
    new_empty_moment_data(object$size, row_count = 1)
  }
  data$clock <- timing$clock

  initial_states <- if (object$rows > 0) new_initial_moment_states(-1, object$state)
  state <- run_job(new_final_state_job(data, halvings, initial_states))$state
  # Comparing the counts of usable rows avoids a scan for missing values.
  is_complete <- count_usable_moment_rows(state) ==
    count_usable_moment_rows(object$state) + row_count
  if (!is.null(object$margins) || (!is_complete && has_incomplete_rows(input))) {
    object$margins <- update_marginal_moments(object, data, halvings)
  }
  object$state <- state
  object$span <- timing$span
  object$rows <- object$rows + row_count
  elapsed <- if (is.null(timing)) row_count else max(timing$clock) + 1
  object$halvings <- object$halvings + halvings * elapsed
  object
}

count_usable_moment_rows <- function(state) {
  state[[match("rows", the$core$weight_sums)]]
}

# Merging -----------------------------------------------------------------------------------------

is_name_permutation <- function(names, other_names) {
  !is.null(names) && !anyDuplicated(names) && setequal(names, other_names)
}

# Returns `y` with its variables in the order and units of `x`.
match_moments <- function(y, x) {
  indices <- if (identical(x$names, y$names)) seq_len(x$size) else match(x$names, y$names)
  if (!is.unsorted(indices) && identical(x$types, y$types)) {
    return(y)
  }
  y$types <- y$types[indices]
  ratios <- unlist(Map(get_unit_ratio, y$types, x$types, get_variable_labels(x)))
  map <- matrix(0, x$size + 1, x$size + 1)
  map[cbind(c(0, indices), 0:x$size) + 1] <- c(1, ratios)
  readout <- list(kind = "state", map = map)
  job <- build_moment_state_job(y$size, new_initial_moment_states(0, y$state), readout = readout)
  y$state <- run_job(job)$state
  y$margins <- if (!is.null(y$margins)) map_margins(y, indices, ratios)
  y
}

# Returns the moments of the rows of `x` followed by those of `y`.
add_moments <- function(x, y) {
  joined <- if (y$rows > 0) join_spans(x, y$span) else list(span = x$span, gap = 0)
  halvings <- y$halvings + joined$gap * get_log2_decay(x)
  if (!is.null(x$margins) || !is.null(y$margins)) {
    x$margins <- merge_moment_states(2, get_margins(x), get_margins(y), halvings)
  }
  x$state <- merge_moment_states(x$size, x$state, y$state, halvings)
  x$types <- resolve_types(x$types, y$types)
  x$span <- joined$span
  x$rows <- x$rows + y$rows
  x$halvings <- x$halvings + halvings
  x
}

# Time spans --------------------------------------------------------------------------------------
#
# If the index is regular, `object$span` records the times of the rows:
#
# scale        The type or unit of the times, such as "Date".
# step         The time between consecutive points, or NA while there has been only one.
# first, last  The times of the first and last rows. `first` is NA if rows with no index came first.

# Returns the `order` that sorts the rows of `input`, their `clock` in time points (with the last
# row of `object` at -1), and the updated `span`.
locate_stream_rows <- function(input, object) {
  index <- input$index
  times <- as_index_numbers(index)
  order <- if (is.unsorted(times)) order(times)
  calendar <- build_timeline(input)$calendar
  # Monthly dates are unevenly spaced in days, so they are counted in months.
  is_monthly <- if (is.null(object$span)) {
    is_monthly_calendar(calendar)
  } else {
    object$span$scale == "months"
  }
  if (is_monthly && has_dates(index)) {
    times <- get_local_months(times, index)
    scale <- "months"
  } else {
    scale <- c(if (is.object(index)) class(index)[[1]] else "numeric", attr(index, "units"))
  }
  # One row of a tsibble gives no step, and a few rows may give a multiple of the true step.
  step <- if (is_monthly) calendar$months else calendar$step
  step <- if (input$rows > 1 || input$kind == "ts") step else NA_real_
  span <- list(scale = toString(scale), step = step, first = min(times), last = max(times))
  if (!is.null(object$span)) {
    span$step <- if (is.na(object$span$step)) {
      min(step, span$first - object$span$last)
    } else {
      object$span$step
    }
  }
  joined <- join_spans(object, span)
  elapsed <- if (input$rows > 1) count_moment_steps(sort(times) - span$first, span$step) else 0
  list(order = order, clock = joined$gap + elapsed, span = joined$span)
}

# Returns the `span` of `object` extended by the span `later`, and the `gap` between them in time
# points. If either span is NULL, the gap is 0.
join_spans <- function(object, later) {
  earlier <- object$span
  gap <- 0
  if (!is.null(earlier) && !is.null(later) && !is.na(later$first)) {
    check_later_span(earlier, later)
    distance <- later$first - earlier$last
    steps <- c(earlier$step, later$step, distance)
    later$step <- steps[!is.na(steps)][[1]]
    gap <- count_moment_steps(distance, later$step) - 1
  }
  if (!is.null(later) && object$rows > 0) {
    later$first <- earlier$first %||% NA_real_
  }
  list(span = later, gap = gap)
}

check_later_span <- function(earlier, later) {
  if (earlier$scale != later$scale) {
    abort_rollfit("The index was {.cls {earlier$scale}}, and is now {.cls {later$scale}}.", "index")
  }
  if (later$first <= earlier$last) {
    abort_rollfit(
      c(
        "The new rows must come after the last row already added.",
        i = "To ignore the index, give the variables as a base data frame or a matrix."
      ),
      "index"
    )
  }
  if (isTRUE(abs(later$step / earlier$step - 1) > 1e-6)) {
    abort_off_grid()
  }
}

# The tolerance of 0.1 steps allows for daylight saving time and rounding.
count_moment_steps <- function(distances, step) {
  steps <- round(distances / step)
  if (any(abs(distances / step - steps) > 0.1 | (steps == 0 & distances > 0))) {
    abort_off_grid()
  }
  steps
}

abort_off_grid <- function() {
  abort_rollfit(
    c(
      "The index of the new rows has a different time step from the earlier rows.",
      i = "Begin each object with rows that are one step apart, or fill the gaps."
    ),
    "index"
  )
}
