# The defaults of `min_obs` and the first origin. Both depend on the number of columns in the model
# matrix, which must exclude the factor levels that first occur after that origin.

# The minimum number of usable rows for a forecast: one value, or one for each series.
resolve_min_obs <- function(settings, design, timeline) {
  # The AICc of an intercept-only model needs 4 rows.
  min_obs <- settings$min_obs %||%
    if (has_lasso(settings)) pmin(count_columns(design), 4L) else count_columns(design)
  capacity <- if (has_count_window(settings)) get_window_capacity(timeline, settings) else Inf
  if (max(min_obs) <= capacity) {
    return(min_obs)
  }
  if (is_penalised(settings) && is.null(settings$min_obs)) {
    return(pmin(min_obs, as.integer(capacity)))
  }
  abort_rollfit(
    c(
      "A {.arg window} of {settings$window} is smaller than the {max(min_obs)} rows a fit needs.",
      x = if (capacity < settings$window) "{.arg embargo} reduces it to {capacity} training rows.",
      i = "Increase {.arg window}, lower {.arg min_obs}, or set {.arg ridge}."
    ),
    "argument"
  )
}

# The maximum number of training rows in a count window.
get_window_capacity <- function(timeline, settings) {
  UseMethod("get_window_capacity")
}

#' @export
get_window_capacity.rollfit_timeline <- function(timeline, settings) {
  settings$window - settings$embargo
}

#' @export
get_window_capacity.rollfit_tied_timeline <- function(timeline, settings) {
  Inf
}

# Caps the default `min_obs` at `initial_columns`.
limit_min_obs <- function(min_obs, settings, initial_columns) {
  if (is.null(settings$min_obs) && !is.null(initial_columns)) {
    min_obs <- pmin(min_obs, initial_columns)
  }
  min_obs
}

set_initial_columns <- function(plan) {
  column_counts <- count_initial_columns(plan)
  if (is.null(column_counts)) plan else new_plan(initial_columns = column_counts, from = plan)
}

# For each series, the number of columns at its default first origin. NULL if the model has no
# factor, since the number is then constant.
count_initial_columns <- function(plan, previous_series = NULL) {
  if (length(plan$blueprint$level_encodings) > 0) {
    find_first_origin(plan, previous_series = previous_series)$column_counts
  }
}

# For each series, finds the first origin that has `rows_per_column` usable rows for each column,
# counting at most `max_columns`. Returns its `n_train` (NA if there is none) and `column_counts`.
# These include the levels of the origin's first target, whose forecast needs their coefficients. A
# resumed plan also counts the rows and levels of `previous_series`.
find_first_origin <- function(
  plan,
  rows_per_column = 1L,
  max_columns = count_columns(plan$design),
  previous_series = NULL
) {
  timeline <- plan$timeline
  onsets <- find_level_onsets(plan, previous_series)
  trained_counts <- if (is.null(previous_series)) 0L else count_trained_rows(plan$previous_series)
  trained_counts <- aggregate_pooled_series(timeline, trained_counts, sum)
  n_train <- integer(length(timeline$row_counts))
  column_counts <- NULL
  # `n_train` and `column_counts` never decrease, so this converges to their least fixed point.
  repeat {
    last_positions <- replace(n_train + timeline$offset + 1, is.na(n_train), Inf)
    new_column_counts <- count_columns_through(last_positions, onsets, plan$blueprint, plan$design)
    new_column_counts <- as.integer(pmin(pmax(new_column_counts, 1), max_columns))
    if (identical(new_column_counts, column_counts)) {
      return(list(n_train = n_train, column_counts = column_counts))
    }
    column_counts <- new_column_counts
    required_counts <- rows_per_column * column_counts - trained_counts
    n_train <- count_points_until_fit(plan, pmax(required_counts, 1L))
    n_train[required_counts <= 0] <- 0L
  }
}

# `x` has an element or a matrix row for each series. If the series are pooled, each value is
# replaced by `aggregate()` over all series.
aggregate_pooled_series <- function(timeline, x, aggregate) {
  UseMethod("aggregate_pooled_series")
}

#' @export
aggregate_pooled_series.rollfit_timeline <- function(timeline, x, aggregate) {
  x
}

# The time points that each series needs until some response has `row_count` usable rows, or NA.
count_points_until_fit <- function(plan, row_count) {
  min_point_counts <- rep.int(NA_integer_, length(plan$timeline$point_counts))
  for (responses in group_responses(plan)) {
    for (required_count in unique(row_count)) {
      data <- as_engine_data(plan$design, responses)
      point_counts <- if (is.null(plan$fit_groups)) {
        count_points_until_usable(plan$timeline, data, required_count)
      } else {
        count_points_until_group_fit(plan, data, required_count)
      }
      min_point_counts <- pmin.int(
        min_point_counts,
        replace(point_counts, row_count != required_count, NA),
        na.rm = TRUE
      )
    }
  }
  min_point_counts
}

# The same for one set of responses, whose columns are `data`, if each series has one fit.
count_points_until_usable <- function(timeline, data, row_count) {
  UseMethod("count_points_until_usable")
}

#' @export
count_points_until_usable.rollfit_timeline <- function(timeline, data, row_count) {
  count_rows_until_usable(data, timeline$row_counts, row_count)
}

#' @export
count_points_until_usable.rollfit_tied_timeline <- function(timeline, data, row_count) {
  rows <- compute_offsets(timeline$row_counts) + NextMethod()
  get_row_points(rows, timeline) - compute_offsets(timeline$point_counts)
}

# For each factor, a matrix of series by levels with the position at which the level first occurs.
# It is 0 if the calendar or the type determines the levels, and NA if the series never has the
# level. Pooled series share their levels.
find_level_onsets <- function(plan, previous_series) {
  blueprint <- plan$blueprint
  timeline <- plan$timeline
  onsets <- lapply(blueprint$level_encodings, function(level_encodings) {
    ifelse(level_encodings > 0, 0, NA)
  })
  labels <- Filter(
    function(label) {
      isFALSE(blueprint$codings[[label]]$is_logical) &&
        get_call_name(blueprint$exprs[[label]]) != "season"
    },
    names(onsets)
  )
  if (length(labels) == 0) {
    return(onsets)
  }
  # Building the design has already signalled any condition from these terms.
  frame <- suppressMessages(suppressWarnings(with_session(
    blueprint$session,
    build_model_frame(
      blueprint,
      plan$variables,
      timeline,
      new_evaluator(blueprint, plan$variables, timeline),
      skipped = setdiff(names(blueprint$exprs), labels)
    )
  )))
  positions <- get_row_positions(timeline)
  series_count <- length(timeline$row_counts)
  for (label in labels) {
    codes <- match(levels(frame[[label]]), colnames(onsets[[label]]))[frame[[label]]]
    cells <- (codes - 1L) * series_count + get_row_series(timeline)
    rows <- vctrs::vec_unique_loc(cells)
    rows <- rows[!is.na(cells[rows])]
    first_positions <- replace(onsets[[label]] + Inf, cells[rows], positions[rows])
    if (!is.null(previous_series$level_encodings[[label]])) {
      level_encodings <- align_level_encodings(
        previous_series$level_encodings[[label]],
        colnames(first_positions)
      )
      previous_indices <- match_keys(timeline$keys, previous_series$keys)
      first_positions[which(level_encodings[previous_indices, , drop = FALSE] > 0)] <- 0
    }
    onsets[[label]] <- aggregate_pooled_series(timeline, first_positions, min)
  }
  onsets
}

# The number of columns that each series would have if its data ended at `last_positions`.
count_columns_through <- function(last_positions, onsets, blueprint, design) {
  if (length(onsets) == 0) {
    return(rep_len(count_columns(design), length(last_positions)))
  }
  level_counts <- lapply(onsets, function(onset) rowSums(onset <= last_positions, na.rm = TRUE))
  count_variable_columns <- function(variable) {
    has_baseline <- !variable$dummies && !is.null(get_factor_coding(variable, blueprint)$levels)
    level_count <- level_counts[[names(blueprint$exprs)[[variable$index]]]] %||% Inf
    pmin(pmax(level_count - has_baseline, 0), count_factor_columns(variable, blueprint))
  }
  term_widths <- lapply(list_term_factors(blueprint), function(variables) {
    Reduce(`*`, lapply(variables, count_variable_columns))
  })
  Reduce(`+`, term_widths, rep.int(design$intercept, length(last_positions)))
}
