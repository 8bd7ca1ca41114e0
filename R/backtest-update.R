# Rebuilds a backtest from the rows that its plans store, with new rows appended.

# Returns `x` with the rows of the input `new`. `tables`, if not NULL, replace its predictor
# forecasts. Returns `x` unchanged if `append_input()` finds no rows to add.
append_backtest_rows <- function(x, new, tables = NULL) {
  UseMethod("append_backtest_rows")
}

#' @export
append_backtest_rows.default <- function(x, new, tables = NULL) {
  if (!is.null(new$row_offset)) {
    return(x)
  }
  abort_rollfit(
    c(
      "A {.cls {class(x)[[1]]}} holds no model that can forecast {.arg new_rows}.",
      i = "Build it again from all the rows."
    ),
    c("no_model", "argument")
  )
}

#' @export
append_backtest_rows.roll_lm <- function(x, new, tables = NULL) {
  old <- x$plan
  appended <- append_input(list(old), new)
  if (is.null(appended)) {
    return(x)
  }
  input <- appended$input
  plan <- if (is.null(old$checkpoint)) {
    build_blueprint_plan(
      reset_blueprint(old$blueprint),
      input,
      build_model_timeline(input, old$timeline$distinct),
      old$start,
      old$settings,
      list()
    )
  } else {
    # `old$start` may come from the checkpoint, and must not be applied twice.
    start <- if (!is.null(x$call$start)) old$start
    build_resumed_plan(old$checkpoint, as_input_data(input), start, old$settings)
  }
  fit <- new_roll_lm(copy_predictor_forecasts(plan, old, new, tables), x$call)
  report_empty_backtest(fit)
  record_added_rows(fit, x, new, appended)
}

#' @export
append_backtest_rows.roll_tune <- function(x, new, tables = NULL) {
  old <- x$candidates
  appended <- append_input(old$models, new)
  if (is.null(appended)) {
    return(x)
  }
  input <- appended$input
  first_candidates <- match(seq_along(x$grid$values$formula), x$grid$value_indices$formula)
  blueprints <- lapply(old$models[old$model[first_candidates]], function(plan) {
    reset_blueprint(plan$blueprint)
  })
  candidates <- build_candidates(
    x$grid,
    old$settings,
    input,
    build_model_timeline(input, x$plan$timeline$distinct),
    x$plan$start,
    list(),
    blueprints
  )
  old_models <- old$models[old$model[match(seq_along(candidates$models), candidates$model)]]
  candidates$models <- Map(
    copy_predictor_forecasts,
    candidates$models,
    old_models,
    list(new),
    list(tables)
  )
  tuned <- x
  tuned[c("candidates", "plan")] <- list(candidates, build_candidate_plan(candidates, 1))
  scores <- score_candidates(tuned)
  tuned[names(scores)] <- scores
  record_added_rows(tuned, x, new, appended)
}

# Removes the levels and bases that `blueprint` estimated from the rows. It retains the factor
# contrasts, since `options(contrasts)` may have changed.
reset_blueprint <- function(blueprint) {
  codings <- Filter(function(coding) !is.null(coding$levels), blueprint$codings)
  codings <- lapply(codings, function(coding) {
    if (isTRUE(coding$is_logical)) coding else replace(coding, "levels", list(character()))
  })
  new_blueprint(
    codings = if (length(codings) > 0) codings,
    level_encodings = list(),
    bases = list(),
    per_series = get_transform_variables(blueprint$responses, names(blueprint$input_variables)),
    from = blueprint
  )
}

# Returns `plan` with the predictor forecasts in `tables`, or else those of the plan `old`.
# Forecasts that came from a backtest are extended over the `new` rows.
copy_predictor_forecasts <- function(plan, old, new, tables) {
  predictor_forecasts <- old$predictor_forecasts
  if (length(predictor_forecasts) == 0) {
    return(plan)
  }
  if (!is.null(tables)) {
    supplied <- read_plan_predictor_forecasts(plan, tables)
    absent <- setdiff(names(predictor_forecasts), names(supplied))
    if (length(absent) > 0) {
      abort_rollfit(
        "{.arg new_data} replaces the stored forecasts, so it needs those of {.var {absent}}.",
        "data"
      )
    }
    return(new_plan(predictor_forecasts = supplied[names(predictor_forecasts)], from = plan))
  }
  new$row_offset <- new$row_offset %||% old$timeline$data_rows
  for (name in names(predictor_forecasts)) {
    backtest <- predictor_forecasts[[name]]$backtest
    if (!is.null(backtest)) {
      backtest <- append_backtest_rows(restore_model(backtest, "new_data"), new)
      extended <- read_plan_predictor_forecasts(plan, read_predictor_tables(backtest))
      predictor_forecasts[name] <- extended[name]
    }
  }
  new_plan(predictor_forecasts = predictor_forecasts, from = plan)
}

# Logs the `new` rows in `x$added_rows`: their `positions`, and the `columns` that `x` does not
# read, which a changed formula may need. `old` is the backtest before the rows were added.
record_added_rows <- function(x, old, new, appended) {
  is_added <- !is.na(appended$positions)
  is_unread <- !names(new$columns) %in% names(appended$input$columns) &
    vapply(new$columns, function(x) vctrs::vec_is(x) && NROW(x) == new$rows, NA)
  batch <- list(
    positions = appended$positions[is_added],
    columns = lapply(new$columns[is_unread], vctrs::vec_slice, is_added)
  )
  record <- old[["added_rows"]] %||%
    list(call_row_count = list_plans(old)[[1]]$timeline$data_rows, batches = list())
  record$batches <- c(record$batches, list(batch))
  x$added_rows <- record
  x
}

# Tags `input` so that `read_input()` accepts it as `data`.
as_input_data <- function(input) {
  structure(input, class = "rollfit_input")
}

# Input rows --------------------------------------------------------------------------------------

# Returns the `input` of `plans` with the `new` rows, and the `positions` of those rows in it. A new
# row replaces a stored row that has the same keys and time and a missing response.
#
# `new$row_offset`, if set, is the number of data rows before `new`. Rows that `plans` already have
# are then skipped, and the result is NULL if no row remains or `new` lacks a column.
append_input <- function(plans, new) {
  stored <- restore_input(plans)
  row_offset <- new$row_offset
  if (!is.null(row_offset) && !has_stored_columns(new, stored)) {
    return(NULL)
  }
  new <- conform_input(new, stored)
  input <- stored
  input$columns <- Map(append_column, stored$columns, new$columns)
  input$rows <- stored$rows + new$rows
  positions <- stored$rows + seq_len(new$rows)
  if (is.null(stored$index)) {
    if (!is.null(row_offset)) positions[row_offset + seq_len(new$rows) <= stored$rows] <- NA
  } else {
    input$index <- append_column(stored$index, new$index)
    # vctrs may add attributes, such as a default `fiscal_start`.
    if (is.double(stored$index) && is.null(names(stored$index))) {
      attributes(input$index) <- attributes(stored$index)
    }
    if (stored$kind == "ts") {
      input$index <- round_ts_times(input$index, stored$frequency)
    }
    if (!is.null(stored$interval)) {
      input$interval <- compute_interval(input$index)
    }
    positions <- locate_new_rows(input, positions, plans[[1]], !is.null(row_offset))
  }
  added <- which(!is.na(positions))
  if (length(added) == 0) {
    return(NULL)
  }
  is_appended <- positions[added] > stored$rows
  positions[added[is_appended]] <- stored$rows + seq_len(sum(is_appended))
  rows <- replace(seq_len(stored$rows), positions[added], stored$rows + added)
  if (length(rows) < input$rows) {
    input <- slice_input(input, rows)
  }
  list(input = input, positions = positions)
}

# Returns the input that `plans` were built from, in the data's row order, with only the columns
# that they read. The plans must share a timeline.
restore_input <- function(plans) {
  timeline <- plans[[1]]$timeline
  columns <- c(
    do.call(c, lapply(unname(plans), `[[`, "variables")),
    vctrs::vec_slice(timeline$keys, get_row_series(timeline))
  )
  index <- encode_dates(timeline$index, timeline$grid_options)
  if (timeline$kind != "ts" && !is.null(index)) {
    columns <- c(columns, set_names(list(index), timeline$index_name))
  }
  columns <- lapply(columns[!duplicated(names(columns))], to_data_order, timeline)
  index <- if (!is.null(index)) to_data_order(index, timeline)
  input <- new_input(
    columns,
    timeline$data_rows,
    timeline$kind,
    by = if (length(timeline$keys) > 0) names(timeline$keys),
    index = index,
    index_name = timeline$index_name,
    frequency = timeline$frequency,
    interval = if (!is.null(timeline$declared)) compute_interval(index)
  )
  input$pool <- is_pooled(timeline)
  input$grid_options <- timeline$grid_options
  input
}

# Returns the interval that a regular tsibble with this `index` declares.
compute_interval <- function(index) {
  unclass(tsibble::interval_pull(vctrs::vec_unique(index[!is.na(index)])))
}

slice_input <- function(input, rows) {
  input$columns <- lapply(input$columns, vctrs::vec_slice, rows)
  input["index"] <- list(slice_nullable(input$index, rows))
  input$rows <- length(rows)
  input
}

has_stored_columns <- function(new, stored) {
  required <- c(names(stored$columns), stored$index_name)
  all(
    required %in% c(names(new$columns), new$index_name, if (stored$kind == "ts") stored$index_name)
  )
}

# Returns the input `new` with the columns, column types and index of the input `stored`.
conform_input <- function(new, stored) {
  names <- names(stored$columns)
  if (length(new$columns) == 0 && length(names) == 1) {
    new$columns[[names]] <- new$unnamed_series
  }
  check_frequency(new$frequency, stored$frequency)
  name <- stored$index_name
  index <- if (!is.null(name)) {
    if (identical(new$index_name, name)) new$index else new$columns[[name]]
  }
  if (!is.null(index) && name %in% names) {
    new$columns[[name]] <- index
  }
  check_weight_column(names)
  check_columns(names, new, "new_rows")
  new$columns <- Map(
    function(x, prototype, name) {
      is_key_or_index <- name %in% c(stored$by, stored$index_name)
      x <- if (is_key_or_index && inherits(prototype, class(x)[[1]])) {
        x
      } else {
        normalize_variable(x, name, new)
      }
      if (!identical(name, stored$index_name)) cast_column(drop_one_dimension(x), prototype, name)
    },
    new$columns[names],
    stored$columns,
    names
  )
  if (!is.null(name)) {
    if (stored$kind == "ts") {
      index <- conform_ts_times(index, new, stored)
    }
    new$index <- cast_index(clean_index(index, name), stored$index, name)
    if (name %in% names) new$columns[[name]] <- new$index
  }
  new
}

check_weight_column <- function(names) {
  if ("(weights)" %in% names) {
    abort_rollfit(
      c(
        "{.arg weights} was a vector outside the data, so {.arg new_rows} have no weights.",
        i = "Make it a column of the data, and fit again."
      ),
      "data"
    )
  }
}

# Returns the times of the `new` rows of a ts. Rows with no `times` follow the `stored` ones.
conform_ts_times <- function(times, new, stored) {
  frequency <- stored$frequency
  last <- max(stored$index, na.rm = TRUE)
  if (is.null(times) && !is.null(new$index)) {
    abort_rollfit(
      c(
        "The data were a {.cls ts}, so the index {.var {new$index_name}} can't be matched to them.",
        i = "Give {.arg new_rows} as a {.cls ts}."
      ),
      "index"
    )
  }
  if (is.null(times)) {
    return(last + seq_len(new$rows) / frequency)
  }
  steps <- if (is_bare_numeric(times)) (times - last) * frequency
  if (any(abs(steps - round(steps)) > 1e-4, na.rm = TRUE)) {
    abort_rollfit("The times of {.arg new_rows} fall between those of the {.cls ts}.", "index")
  }
  times
}

# Returns the times of a ts as `stats::time()` rounds them, so that equal times compare equal.
round_ts_times <- function(times, frequency) {
  first <- min(times, na.rm = TRUE)
  positions <- round((times - first) * frequency) + 1
  count <- max(positions, na.rm = TRUE)
  as.double(stats::time(stats::ts(double(count), first, frequency = frequency)))[positions]
}

# Returns the destination in `input` of each of `new_rows`: the row itself, or a stored row with a
# missing response. Any other duplicate of a series and time is NA if `skips_repeats`, and otherwise
# an error unless `plan` allows tied times.
locate_new_rows <- function(input, new_rows, plan, skips_repeats) {
  timeline <- plan$timeline
  stored_count <- timeline$data_rows
  keys <- lapply(input$columns[input$by], trim_text, empty_value = NA)
  keys <- vctrs::new_data_frame(keys, n = as.integer(input$rows))
  identifiers <- vctrs::data_frame(keys = keys, time = as_index_numbers(input$index))
  new_identifiers <- vctrs::vec_slice(identifiers, new_rows)
  first_match <- vctrs::vec_match(new_identifiers, identifiers)
  is_repeat <- first_match != new_rows & !is.na(new_identifiers$time)
  if (!any(is_repeat)) {
    return(new_rows)
  }
  has_ties <- has_tied_times(timeline)
  is_first_new <- !vctrs::vec_duplicate_id(new_identifiers) < seq_along(new_rows)
  actuals <- lapply(input$columns[plan$blueprint$response_variables], vctrs::vec_slice, first_match)
  lacks_response <- Reduce(`&`, lapply(actuals, vctrs::vec_detect_missing), length(actuals) > 0)
  replaces <- !has_ties & first_match <= stored_count & is_first_new & lacks_response
  is_repeat <- is_repeat & !replaces
  positions <- ifelse(replaces, first_match, new_rows)
  if (skips_repeats) {
    return(replace(positions, is_repeat, NA))
  }
  # With only one stored time point, it is not yet known whether the index has ties.
  allows_ties <- !timeline$distinct &&
    !is_pooled(timeline) &&
    (has_ties || max(timeline$point_counts) == 1 || all(first_match[is_repeat] > stored_count))
  if (any(is_repeat) && (!allows_ties || repeats_last_rows(input, new_rows))) {
    abort_repeated_row(input, keys, new_rows[is_repeat][[1]])
  }
  positions
}

# Whether the `new_rows` of `input` equal the rows just before them.
repeats_last_rows <- function(input, new_rows) {
  earlier <- new_rows - length(new_rows)
  rows <- vctrs::new_data_frame(c(input$columns, list(.index = input$index)))
  earlier[[1]] >= 1 &&
    all(vctrs::vec_equal(
      vctrs::vec_slice(rows, new_rows),
      vctrs::vec_slice(rows, earlier),
      na_equal = TRUE
    ))
}

abort_repeated_row <- function(input, keys, row) {
  time <- format_times(vctrs::vec_slice(input$index, row), input)
  series <- if (length(keys) > 0) {
    paste(" in the series", format_series_keys(vctrs::vec_slice(keys, row), TRUE))
  }
  abort_rollfit(
    c(
      "{.arg new_rows} repeats the time {time}{series %||% ''}.",
      i = "Give only rows that the backtest lacks, or has without a response.",
      i = "To replace all the data, use {.code update(fit, data = ...)}."
    ),
    "index"
  )
}
