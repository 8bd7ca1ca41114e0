# Plans that forecast the time points after a checkpoint.

# Returns the plan that forecasts `new_data`, or the next `h` time points if that is NULL, from one
# origin per series. Responses in `new_data` are ignored, except as the history of a new series.
# Predictors named in `predictor_forecasts` take their values from it.
build_future_plan <- function(
  checkpoint,
  h = NULL,
  new_data = NULL,
  is_backtest = FALSE,
  predictor_forecasts = NULL
) {
  checkpoint$blueprint <- mark_supplied_as_known(
    checkpoint$blueprint,
    names(predictor_forecasts),
    checkpoint$settings
  )
  requested <- resolve_horizons(h, checkpoint, is.null(new_data))
  if (is.null(new_data)) {
    keys <- checkpoint$series$keys
    check_memory(20 * requested$h * vctrs::vec_size(keys), "The forecasts", "Lower {.arg h}.")
    new_data <- vctrs::vec_rep_each(keys, requested$h)
  }
  input <- read_input(new_data, arg = "new_data")
  variable_names <- names(checkpoint$blueprint$input_variables)
  new <- read_new_rows(checkpoint, new_data, "new_data", variable_names, ahead = TRUE)
  template_ids <- match_template_series(checkpoint, new$keys)
  column_names <- c(names(input$columns), names(predictor_forecasts))
  new <- fill_last_weights(split_history(new, checkpoint), checkpoint, column_names)
  plan <- build_forecast_plan(checkpoint, new, requested, column_names, is_backtest)

  index_name <- checkpoint$time$index_name
  has_times <- is.null(index_name) ||
    index_name %in% c(names(input$columns), input$index_name) ||
    all(has_known_next_times(checkpoint$series)[template_ids])
  new_plan(has_times = has_times, predictor_forecasts = predictor_forecasts, from = plan)
}

# Returns the horizon settings (`h`, `horizons`, `horizon_span`) to forecast, or NULL for every row
# of `new_data`. A direct model that has dropped rows is limited to its fitted horizons.
resolve_horizons <- function(h, checkpoint, has_no_rows) {
  settings <- checkpoint$settings
  is_fixed <- is_direct(settings) && !is_untrained_checkpoint(checkpoint)
  if (is.null(h) && !has_no_rows && !is_fixed) {
    return(NULL)
  }
  requested <- resolve_horizon_duration(
    if (is.null(h)) {
      settings[intersect(names(settings), horizon_setting_names)]
    } else {
      read_horizons(h)
    },
    checkpoint$tail$index,
    checkpoint$series$calendar
  )
  if (is_fixed && !is.null(h) && !all(get_horizons(requested) %in% get_horizons(settings))) {
    expected <- paste("among the model's direct horizons,", toString(get_horizons(settings), 60))
    abort_argument(h, "h", expected)
  }
  requested
}

# A direct model is left unchanged: marking a variable as known would change the lags of its
# regressions, which must stay those that the backtest scored.
mark_supplied_as_known <- function(blueprint, variable_names, settings) {
  if (is_direct(settings)) blueprint else mark_known_variables(blueprint, variable_names)
}

# Switches `checkpoint` between direct and iterated forecasts. `direct = NULL` changes nothing.
set_direct <- function(checkpoint, direct) {
  if (is.null(direct) || check_flag(direct) == is_direct(checkpoint$settings)) {
    return(checkpoint)
  }
  if (!is_untrained_checkpoint(checkpoint)) {
    abort_rollfit(
      "{.arg direct} can't change, as the model has not kept its earlier rows.",
      "argument"
    )
  }
  checkpoint$settings$direct <- direct
  checkpoint
}

# Returns the plan that forecasts the `new` rows at the `requested` horizons. `column_names` are the
# variables that the caller supplied. With `is_backtest`, the backtest's `min_obs` applies. With
# `iterate`, lags of the response read the model's forecasts.
build_forecast_plan <- function(
  checkpoint,
  new,
  requested,
  column_names,
  is_backtest = FALSE,
  iterate = TRUE
) {
  is_recursive <- iterate && is_autoregression(checkpoint$blueprint)
  if (is_recursive || checkpoint$lag > 0) {
    checkpoint <- fill_gaps_before_forecast(checkpoint)
  }
  joined <- join_forecast_rows(checkpoint, new)
  targets <- locate_future_targets(
    joined$timeline,
    joined$previous_series,
    new$history,
    requested,
    checkpoint
  )
  check_future_predictors(checkpoint, joined$timeline, max(targets$step), column_names)
  h <- if (is_recursive) check_count(max(targets$step), max = max_horizons, arg = "h") else 1L
  plan <- build_continued_plan(joined, h, first_rows = vector("list", nrow(joined$previous_series)))

  series <- targets$previous_series
  origins <- targets$end_points
  if (iterate) {
    origins <- find_last_observed_points(
      checkpoint$blueprint,
      plan$variables,
      plan$timeline,
      targets$end_points,
      series$trained_counts - series$offset
    )
  }
  horizons <- which(tabulate(targets$point - origins[targets$series]) > 0)
  if (is_recursive && max(horizons) > max(targets$step)) {
    plan <- extend_recursion(plan, max(horizons))
  }

  supplied_names <- intersect(
    names(plan$variables),
    setdiff(column_names, if (iterate) plan$blueprint$response_variables)
  )
  plan <- new_plan(
    blueprint = mark_supplied_as_known(plan$blueprint, supplied_names, plan$settings),
    trailing_missing_counts = targets$end_points - origins,
    timeline = restrict_output_rows(plan$timeline, targets$row),
    previous_series = series,
    from = plan
  )
  min_obs <- if (is_backtest) resolve_min_obs(plan$settings, plan$design, plan$timeline) else 1L
  is_subset <- length(horizons) < max(horizons) &&
    (is_direct(plan$settings) || !is.null(requested$horizons))
  schedule_at_checkpoint(plan, max(horizons), min_obs, if (is_subset) horizons)
}

# Locates the new rows of `timeline` that are at a `requested` horizon and not in `history`. Returns
# each one's `row`, `series`, time `point` within that series, and `step`; and for each series the
# `end_points` that precede them, and `previous_series` with the history counted.
#
# `step` counts from a series' first new row, so a series with trailing missing responses gets as
# many forecasts as the others. A set of horizons denotes times, so its steps count from the
# checkpoint's last time if that is earlier.
locate_future_targets <- function(timeline, previous_series, history, requested, checkpoint) {
  order <- timeline$order %||% seq_len(timeline$rows)
  row <- which(!is.na(order))
  series <- findInterval(row - 1L, compute_offsets(timeline$row_counts))
  point <- (get_row_points(row, timeline) %||% row) - compute_offsets(timeline$point_counts)[series]
  targets <- list(row = row, series = series, point = point)
  if (length(history) > 0) {
    # The tails of these series stay empty, so their history does not train.
    is_history <- order[row] %in% history
    ids <- series[is_history]
    previous_series$point_counts[ids] <- previous_series$offset[ids] + point[is_history]
    targets <- slice_columns(targets, !is_history)
  }

  end_points <- as.integer(previous_series$point_counts - previous_series$offset)
  base_points <- targets$point[match(seq_along(end_points), targets$series)] - 1L
  if (!is.null(requested$horizons) && any(base_points > end_points, na.rm = TRUE)) {
    last_time <- max(as_index_numbers(checkpoint$tail$index)) + get_match_tolerance(timeline)
    base_points <- pmin(base_points, pmax(count_points_through(last_time, timeline), end_points))
  }
  targets$step <- targets$point - base_points[targets$series]

  if (!is.null(requested)) {
    targets <- slice_columns(targets, targets$step %in% get_horizons(requested))
  }
  if (!is.null(requested$horizon_span)) {
    is_within <- is_within_duration(requested$horizon_span, timeline, targets$row, targets$step)
    targets <- slice_columns(targets, is_within)
  }
  if (length(targets$row) == 0) {
    abort_rollfit("{.arg new_data} has no row at any horizon in {.arg h}.", "data")
  }
  c(targets, list(end_points = end_points, previous_series = previous_series))
}

check_future_predictors <- function(checkpoint, timeline, h, column_names) {
  required <- find_ex_post_variables(
    checkpoint$blueprint,
    timeline,
    h,
    is_direct(checkpoint$settings)
  )
  absent <- setdiff(required, column_names)
  if (length(absent) > 0) {
    abort_rollfit(
      c(
        "The forecasts need future values of {.var {absent}}.",
        i = "Give {cli::qty(absent)}{?it as a column/them as columns} of {.arg new_data}."
      ),
      "data"
    )
  }
}

# Iterates the response lags of `plan` to horizon `h`, for series with trailing missing responses.
# If the formula can't be iterated that far, returns `plan` unchanged: those series then get the
# status "missing_predictor", and the others are still forecast.
extend_recursion <- function(plan, h) {
  if (is_direct(plan$settings) || h > max_horizons) {
    return(plan)
  }
  keep_blueprint <- function(blueprint, ...) blueprint
  extended <- tryCatch(
    build_design(plan$blueprint, plan$variables, plan$timeline, h, keep_blueprint)$design,
    rollfit_error = function(error) plan$design
  )
  design <- new_design(
    recursive_lags = extended$recursive_lags,
    derived = extended$derived,
    from = plan$design
  )
  new_plan(design = design, from = plan)
}

# Results omit each row whose `order` is NA.
restrict_output_rows <- function(timeline, rows) {
  if (length(rows) == timeline$rows) {
    return(timeline)
  }
  order <- replace(timeline$order %||% seq_len(timeline$rows), -rows, NA)
  new_timeline(order = order, from = timeline)
}

# Switches a series to filling gaps if it skips them only by default and has had none. A gap before
# the rows to forecast then counts as trailing missing responses.
fill_gaps_before_forecast <- function(checkpoint) {
  series <- checkpoint$series
  time <- checkpoint$time
  is_gap_rule_inferred <- time$kind == "frame" &&
    !is.null(time$index_name) &&
    is.null(time$grid_options$gaps)
  if (!is_gap_rule_inferred || all(series$calendar$fills)) {
    return(checkpoint)
  }
  has_no_gaps <- count_absent_times(checkpoint, TRUE) %in% 0
  is_regular <- has_no_gaps & series$point_counts >= 12 & has_known_next_times(series)
  checkpoint$series$calendar$fills <- series$calendar$fills | is_regular
  if (is_pooled(time) && any(is_regular)) {
    calendar <- vctrs::vec_slice(checkpoint$series$calendar, which.max(is_regular))
    checkpoint$time$shared_index <- new_timeline(calendar = calendar, from = time$shared_index)
  }
  checkpoint
}

# Returns `new` with its responses set to NA, and with `history`: the row numbers in `new_data` of
# the first rows of each new series, which lags read and which are not forecast. Only a pooled model
# retains the responses of those rows, since any other model would train on them.
split_history <- function(new, checkpoint) {
  history <- find_history_rows(new, checkpoint)
  retained_rows <- if (is_pooled(checkpoint$time)) history else integer()
  rows <- replace(rep.int(NA_integer_, sum(new$row_counts)), retained_rows, retained_rows)
  source <- if (length(retained_rows) > 0) new$rows else checkpoint$tail
  for (name in checkpoint$blueprint$response_variables) {
    new$rows$variables[[name]] <- vctrs::vec_slice(source$variables[[name]], rows)
  }
  new$history <- if (length(history) > 0) new$order[history] %||% history
  new
}

# A new series' history ends at its last response or, if no row follows that, at the checkpoint's
# last time. A series with no row after either has no history.
find_history_rows <- function(new, checkpoint) {
  is_new <- is.na(match_keys(new$keys, checkpoint$series$keys))
  if (!any(is_new) || is.null(new$rows$index)) {
    return(integer())
  }
  row_counts <- new$row_counts
  series <- rep.int(seq_along(row_counts), row_counts)
  find_last_positions <- function(is_match) {
    replace(0L * row_counts, series[is_match], sequence(row_counts)[is_match])
  }
  responses <- new$rows$variables[checkpoint$blueprint$response_variables]
  has_response <- !Reduce(`&`, lapply(responses, vctrs::vec_detect_missing), TRUE)
  is_past <- as_index_numbers(new$rows$index) <= max(as_index_numbers(checkpoint$tail$index))
  counts <- find_last_positions(has_response)
  counts <- ifelse(counts < row_counts, counts, find_last_positions(is_past))
  sequence(counts * (is_new & counts < row_counts), from = compute_offsets(row_counts) + 1L)
}

# Fills each variable that the weights read without a lag, and that is not in `column_names`, with
# its last usable value in each series.
fill_last_weights <- function(new, checkpoint, column_names) {
  blueprint <- checkpoint$blueprint
  available <- c(
    column_names,
    blueprint$response_variables,
    blueprint$per_series,
    checkpoint$time$index_name
  )
  weight_names <- intersect(all.vars(blueprint$weights), names(blueprint$input_variables))
  is_unlagged <- function(name) get_lag_range(blueprint$weights, name)[[1]] == 0
  absent <- Filter(is_unlagged, setdiff(weight_names, available))
  if (length(absent) == 0) {
    return(new)
  }
  variables <- checkpoint$tail$variables[absent]
  is_usable <- vctrs::vec_detect_complete(variables)
  if (is.symbol(blueprint$weights)) {
    is_usable <- is_usable & variables[[1]] > 0
  }
  row_counts <- checkpoint$series$tail
  rows <- which(is_usable)
  last_rows <- replace(NA * row_counts, rep.int(seq_along(row_counts), row_counts)[rows], rows)
  source_rows <- rep.int(last_rows[match_keys(new$keys, checkpoint$series$keys)], new$row_counts)
  new$rows$variables[absent] <- vctrs::vec_slice(variables, source_rows)
  new
}

# Returns `rows$status`, with "no_horizon" or "new_series" for each forecast of `plan` that has no
# training rows.
get_untrained_statuses <- function(rows, plan) {
  status <- rows$status
  if (is_direct(plan$settings)) {
    unfitted <- Filter(function(h) !has_horizon(plan$checkpoint, h), unique(rows$h))
    status[rows$h %in% unfitted] <- get_status_code("no_horizon")
  }
  is_new_series <- plan$previous_series$head[rows$series] == 0
  replace(status, is_new_series & is.na(rows$mean), get_status_code("new_series"))
}
