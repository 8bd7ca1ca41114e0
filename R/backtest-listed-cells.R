# Matches external forecasts to a timeline, giving the `cells` of `new_listed_backtest()`.

# Returns the `cells` of `table` and the `actuals` whose timeline they index. Pooling changes the
# time points, and `table` does not record it, so both the pooled and unpooled timelines are tried.
match_forecast_table <- function(table, actuals, paths = NULL) {
  match_cells <- function(actuals) {
    list(cells = read_table_cells(table, actuals, paths), actuals = actuals)
  }
  timeline <- actuals$timeline
  if (length(timeline$row_counts) == 1 || is.null(timeline$index) || isTRUE(actuals$partial)) {
    return(match_cells(actuals))
  }
  try_fetch(match_cells(actuals), rollfit_error_data = function(error) {
    # If the other timeline fails too, `zap()` lets the first error propagate.
    tryCatch(
      match_cells(reindex_actuals(
        actuals,
        rebuild_timeline(timeline, pool = !is_pooled(timeline))
      )),
      rollfit_error = function(error) zap()
    )
  })
}

# Returns `actuals` on another `timeline` of the same data.
reindex_actuals <- function(actuals, timeline) {
  rows <- match_timeline_rows(timeline, actuals$timeline)
  fields <- c("actual", if (!is.null(actuals$summands)) "summands")
  actuals[fields] <- lapply(actuals[fields], slice_columns, rows)
  replace(actuals, "timeline", list(timeline))
}

# Reads a data frame in the format of `augment()`. Origins come from `.origin`, or else from `.h`,
# or else from `paths`, which identifies the forecast path of each row.
read_table_cells <- function(table, actuals, paths = NULL) {
  timeline <- actuals$timeline
  series <- match_table_series(table, timeline)
  match_column <- function(name) {
    times <- as_index_numbers(read_forecast_times(table[[name]], name, timeline, "x"))
    match_series_times(times, series, timeline)
  }
  target <- match_column(".target")
  check_matched_times(target$row, table$.target, "target", !target$is_later)
  h <- if (".h" %in% names(table)) read_numeric_column(table, ".h")
  origin <- if (".origin" %in% names(table)) {
    check_matched_times(match_column(".origin")$row, table$.origin, "origin", !target$is_later)
  } else if (is.null(h)) {
    infer_path_origins(target, as_index_numbers(table$.target), paths, series, timeline)
  } else {
    target$row - h
  }
  retained <- which(!target$is_later)
  check_table_horizons(target$row - origin, h, retained, actuals)
  before_start <- retained[
    origin[retained] <= compute_offsets(timeline$row_counts)[series[retained]]
  ]
  check_no_invalid_rows(
    before_start,
    "The origin is before the start of {.arg data} in {rows} of {.arg x}."
  )

  mean <- read_numeric_column(table, ".mean")
  sd <- read_numeric_column(table, ".sd")
  check_no_invalid_rows(which(sd < 0), "{.var .sd} is negative in {rows}.")
  cells <- vctrs::data_frame(
    series = series,
    origin = as.integer(origin),
    row = target$row,
    response = match_responses(table, actuals$responses),
    mean = mean,
    sd = replace(sd, is.na(mean), NA),
    status = read_table_statuses(table[[".status"]], mean)
  )
  cells <- vctrs::vec_slice(cells, retained)
  if (".actual" %in% names(table)) {
    check_actual_column(read_numeric_column(table, ".actual")[retained], cells, retained, actuals)
  }
  cells
}

# Returns the row before the first `target` of each path. A fable does not record its origins, so
# one whose first horizons were filtered out looks valid. Aborts if that cannot be excluded: an
# origin would be past the data, or each path has one forecast and the targets are not consecutive
# through the time point after the data.
infer_path_origins <- function(target, times, paths, series, timeline) {
  time_order <- order(times)
  first_rows <- time_order[match(paths, paths[time_order])]
  starts <- unique(first_rows)
  beyond_data <- starts[target$is_later[starts]]
  beyond_data <- vctrs::vec_unique(vctrs::data_frame(
    series = series[beyond_data],
    time = times[beyond_data]
  ))
  is_ambiguous <- anyDuplicated(beyond_data$series) > 0
  if (length(starts) == length(paths)) {
    ends <- cumsum(timeline$row_counts)[beyond_data$series]
    is_ambiguous <- is_ambiguous || !any(ends %in% target$row & (ends - 1L) %in% target$row)
  }
  if (is_ambiguous) {
    abort_rollfit(
      c(
        "Can't tell the horizons of {.arg x}: its first ones may have been filtered out.",
        i = "Add a column {.var h}, as in {.code mutate(x, h = 1)} for one-step forecasts."
      ),
      "data"
    )
  }
  target$row[first_rows] - 1L
}

# Aborts if there are any `indices`. `problem` is a cli template, in which `rows` lists them.
check_no_invalid_rows <- function(indices, problem, advice = NULL) {
  if (length(indices) > 0) {
    abort_rollfit(c(problem, i = advice), "data", .envir = env(rows = format_row_numbers(indices)))
  }
}

match_table_series <- function(table, timeline) {
  check_distinct_times(timeline, "`as_backtest()`")
  keys <- names(timeline$keys)
  check_columns(keys, read_input(table, arg = "x"), "x")
  table_keys <- vctrs::new_data_frame(as.list(table)[keys], n = nrow(table))
  table_keys <- trim_keys(table_keys, known = timeline$keys)
  series <- rep_len(match_keys(table_keys, timeline$keys), nrow(table))
  if (anyNA(series)) {
    absent <- vctrs::vec_unique(vctrs::vec_slice(table_keys, is.na(series)))
    abort_rollfit("The data have no series {format_series_keys(absent, TRUE)}.", "data")
  }
  series
}

# Returns the timeline `row` of each of `times` in its `series`, and whether the time `is_later`
# than the end of that series.
match_series_times <- function(times, series, timeline) {
  row_times <- get_point_times_or_positions(timeline)
  tolerance <- get_match_tolerance(timeline)
  grid <- if (is.unsorted(row_times, strictly = TRUE)) sort(unique(row_times)) else row_times
  grid_index <- match_sorted(times, grid)
  # Computed times, such as those of a `ts`, may have rounding errors.
  unmatched <- which(is.na(grid_index))
  nearest <- findInterval(times[unmatched] + tolerance, grid)
  grid_index[unmatched] <- ifelse(
    times[unmatched] - c(-Inf, grid)[nearest + 1L] > tolerance,
    NA,
    nearest
  )
  encode_cell <- function(series, grid_index) (series - 1) * length(grid) + grid_index
  row_cells <- encode_cell(get_row_series(timeline), findInterval(row_times, grid))
  list(
    row = match_sorted(encode_cell(series, grid_index), row_cells),
    is_later = times > row_times[cumsum(timeline$row_counts)][series]
  )
}

# As `match()`, for a sorted `table`.
match_sorted <- function(x, table) {
  index <- findInterval(x, table, left.open = TRUE) + 1L
  replace(index, index > length(table) | table[index] != x, NA)
}

check_matched_times <- function(rows, times, label, is_required) {
  absent <- which(is.na(rows) & is_required)
  if (length(absent) > 0) {
    abort_rollfit(
      "The {label} {format(times[absent[[1]]])} of {.arg x} is not a time point of the data.",
      "data"
    )
  }
  rows
}

check_table_horizons <- function(steps, h, retained, actuals) {
  is_ahead <- !is.na(steps) & steps >= 1 & steps == trunc(steps)
  check_no_invalid_rows(
    retained[!is_ahead[retained]],
    "The target is not some time points after its origin in {rows}."
  )
  check_no_invalid_rows(
    retained[which(steps[retained] != h[retained])],
    "{.var .h} is not the number of time points from origin to target in {rows}.",
    if (isTRUE(actuals$partial)) "Give {.arg data}, for the time points that the table skips."
  )
}

check_actual_column <- function(table_values, cells, retained, actuals) {
  response_actuals <- get_target_actuals(
    actuals,
    list(row = cells$row, h = cells$row - cells$origin)
  )
  actual <- do.call(cbind, response_actuals)[cbind(seq_along(table_values), cells$response)]
  # The tolerance allows for digits lost in a text file.
  differs <- abs(table_values - actual) > 1e-6 * abs(actual) | is.na(actual) & !is.na(table_values)
  if (isTRUE(actuals$partial)) {
    check_no_invalid_rows(
      retained[which(differs)],
      "{.var .actual} has different values for one target, as in {rows}.",
      "Tell the series apart with {.arg by}. For a cumulative response, give a backtest as
      {.arg data}."
    )
  }
  check_no_invalid_rows(
    retained[which(differs)],
    "{.var .actual} differs from the value in the data in {rows}.",
    "Use the same data and response."
  )
}

# Returns status codes. Each of `status` is kept only if it is consistent with its `mean`, which the
# user may have filled in or removed.
read_table_statuses <- function(status, mean) {
  status <- rep_len(get_status_code(as.character(status %||% NA)), length(mean))
  warning_codes <- get_status_code(c("not_estimable", "no_variance", "out_of_range", "explosive"))
  missing_codes <- get_status_code(c("too_few_rows", "missing_predictor", "out_of_range"))
  is_consistent <- ifelse(is.na(mean), status %in% missing_codes, status %in% warning_codes)
  ifelse(is_consistent, status, ifelse(is.na(mean), NA_integer_, get_status_code("ok")))
}

# Reads `tsCV()` errors, which have a row per origin and a column per horizon.
read_tscv_cells <- function(errors, actuals) {
  timeline <- actuals$timeline
  if (length(timeline$row_counts) > 1 || has_tied_times(timeline)) {
    abort_rollfit("Errors from {.fn tsCV} need {.arg data} to be one series.", "data")
  }
  is_shifted <- function() {
    abs(stats::tsp(errors)[[1]] - timeline$time[[1]]) > get_match_tolerance(timeline)
  }
  if (NROW(errors) != timeline$rows) {
    abort_rollfit(
      "{.arg x} has {NROW(errors)} row{?s}, but {.arg data} has {timeline$rows} time point{?s}.",
      "data"
    )
  }
  if (inherits(errors, "ts") && timeline$kind == "ts" && is_shifted()) {
    abort_rollfit("{.arg x} and {.arg data} start at different times.", "data")
  }
  names <- colnames(errors)
  is_named <- !is.null(names) && all(grepl("^h=[1-9][0-9]{0,8}$", names))
  horizons <- if (is_named) as.integer(substring(names, 3)) else seq_len(NCOL(errors))
  origin <- rep.int(seq_len(timeline$rows), length(horizons))
  h <- rep(horizons, each = timeline$rows)
  retained <- which(!is.na(errors) & origin + h <= timeline$rows)
  row <- origin[retained] + h[retained]
  mean <- get_target_actuals(actuals, list(row = row, h = h[retained]))[[1]] -
    as.double(errors)[retained]
  vctrs::data_frame(
    series = 1L,
    origin = origin[retained],
    row = row,
    response = 1L,
    mean = mean,
    sd = NA_real_,
    status = read_table_statuses(NULL, mean),
    .size = length(retained)
  )
}

# Gives each of `backtests` that has partial actuals the most complete actuals among them.
share_actuals <- function(backtests) {
  actuals_list <- lapply(backtests, get_actuals)
  is_partial <- vapply(actuals_list, function(actuals) isTRUE(actuals$partial), NA)
  if (!any(is_partial)) {
    return(backtests)
  }
  row_counts <- vapply(actuals_list, function(actuals) actuals$timeline$rows, 0)
  source <- order(is_partial, -row_counts)[[1]]
  recipients <- setdiff(which(is_partial), source)
  replace(backtests, recipients, lapply(backtests[recipients], set_actuals, actuals_list[[source]]))
}

set_actuals <- function(x, actuals) {
  old_actuals <- get_actuals(x)
  if (length(old_actuals$responses) != length(actuals$responses)) {
    return(x)
  }
  rows <- build_forecast_rows(x)
  table <- new_keyed_table(
    old_actuals$timeline$keys,
    rows$series,
    c(build_target_columns(x, rows), build_forecast_columns(rows, old_actuals))
  )
  # `.h` counts the time points of the old timeline, so match by time only.
  table$.h <- NULL
  matched <- withCallingHandlers(
    match_forecast_table(table, actuals),
    rollfit_error = function(error) {
      abort_rollfit(
        c("The backtests are not of the same data.", i = "Give {.fn as_backtest} its {.arg data}."),
        "data",
        parent = error
      )
    }
  )
  new_listed_backtest(
    matched$cells,
    matched$actuals,
    get_plot_labels(x)$title,
    get_ex_post_variables(x)
  )
}
