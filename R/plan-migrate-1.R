# Migrates plans and checkpoints from format 1, which rollfit 0.1 saved, to format 2. They keep
# their semantics: all series share one calendar and all levels, gaps in a data frame are not
# filled, and "" is missing.

migrate_plan_from_1 <- function(old) {
  timeline <- migrate_timeline_from_1(old$timeline, old$blueprint$grid)
  design <- old$design
  design$recursive_lags <- design[["fed"]]
  schedule <- rename_seen(old$schedule)
  blueprint <- if (!is.null(old$blueprint$terms)) migrate_blueprint_from_1(old$blueprint, timeline)
  previous_series <- if (!is.null(old$previous_series)) {
    migrate_series_from_1(old$previous_series, timeline$calendar, blueprint)
  }
  new_plan(
    version = 2L,
    formula = old$blueprint$formula,
    timeline = timeline,
    blueprint = blueprint,
    variables = lapply(old$variables, migrate_column_from_1),
    design = new_design(from = override_defaults(design_defaults, design)),
    settings = migrate_settings_from_1(old$settings),
    start = migrate_start_from_1(old$start, old$settings),
    schedule = schedule,
    min_obs = old$settings$min_obs %||% 1L,
    checkpoint = if (!is.null(old[["model"]])) migrate_checkpoint_from_1(old[["model"]]),
    previous_series = previous_series,
    initial_states = old$priors
  )
}

rename_seen <- function(x) {
  if ("seen" %in% names(x)) {
    names(x)[names(x) == "seen"] <- "n_train"
  }
  x
}

# Overrides `defaults` with those of `fields` that it has.
override_defaults <- function(defaults, fields) {
  known <- intersect(names(fields), names(defaults))
  replace(defaults, known, fields[known])
}

migrate_checkpoint_from_1 <- function(old) {
  series <- old$series
  index <- set_default_zone(old$tail$index)
  tail <- c(
    old$time,
    list(
      keys = series$keys,
      row_counts = series$tail,
      point_counts = series$tail,
      rows = sum(series$tail),
      index = index,
      time = if (!is.null(index)) as_index_numbers(index),
      spacing = old$spacing
    )
  )
  timeline <- migrate_timeline_from_1(tail, old$blueprint$grid)
  blueprint <- migrate_blueprint_from_1(old$blueprint, timeline)
  migrate_rows <- function(rows) {
    new_row_table(
      set_default_zone(rows$index),
      lapply(rows$variables, migrate_column_from_1),
      nrow(rows)
    )
  }
  time <- unclass(timeline)[c("kind", "index_name", "declared", "frequency", "distinct")]
  start <- migrate_start_from_1(old$backtest$start, old$settings)
  tied <- any(
    count_trained_rows(series) > series$trained_counts,
    series$tail > series$point_counts - series$offset
  )
  list(
    version = 2L,
    blueprint = new_blueprint(level_encodings = list(), from = blueprint),
    settings = migrate_settings_from_1(old$settings),
    time = c(time, tied = tied),
    lag = old$lag,
    backtest = if (!is.null(old$backtest)) list(start = start),
    series = migrate_series_from_1(series, timeline$calendar, blueprint),
    head = migrate_rows(old$head),
    tail = migrate_rows(old$tail)
  )
}

migrate_column_from_1 <- function(x) {
  set_default_zone(trim_text(x, empty_value = NA))
}

# A count window began when it was full, whatever `min_obs`.
migrate_settings_from_1 <- function(settings) {
  if (is.null(settings)) new_settings() else c(settings, new_settings()[c("lasso", "select")])
}

migrate_start_from_1 <- function(start, settings) {
  start %||% if (!is.null(settings) && has_count_window(settings)) settings$window
}

migrate_series_from_1 <- function(old, calendar, blueprint) {
  series <- vctrs::new_data_frame(override_defaults(
    as.list(new_empty_series(old$keys)),
    as.list(old)
  ))
  series$level_encodings <- vctrs::new_data_frame(blueprint$level_encodings, n = nrow(old))
  # A series of one time point had shown no step, and still has its row.
  series$settled <- is.null(calendar) | old$point_counts > 1 | old$trained_counts > 0
  if (!is.null(calendar)) {
    series$calendar <- calendar
    series$gap_count <- ifelse(calendar$fills, NA_real_, 0)
  }
  series
}

# `seasonal` is the grid that the formula's seasons followed.
migrate_timeline_from_1 <- function(old, seasonal) {
  fields <- override_defaults(timeline_defaults, old)
  grid <- old$grid
  if (!is.null(fields$index)) {
    fields$index <- set_default_zone(fields$index)
    if (isTRUE(old$spacing[[1]] == 0)) {
      fields$spacing <- compute_step_range(fields$time[fields$point_rows], fields$point_counts)
    }
    fields$calendar <- migrate_calendar_from_1(grid %||% seasonal, !is.null(grid), fields)
  }
  declared <- if (old$kind == "tsibble" && !is.null(grid)) {
    in_years <- !is.null(grid$months) && is.null(get_index_unit(fields$index))
    list(step = grid$step, is_known = is.finite(old$spacing[[1]]), in_years = in_years)
  }
  new_timeline(declared = declared, frequency = grid$frequency, from = fields)
}

migrate_calendar_from_1 <- function(grid, is_regular, timeline) {
  n <- length(timeline$row_counts)
  index <- timeline$index
  if (is.null(grid)) {
    # The smallest step was the only one on record.
    step <- timeline$spacing[[1]]
    is_months <- has_dates(index) &&
      step * get_index_unit(index)$seconds >= 27 * 86400 &&
      timeline$spacing[[2]] > step
    unit <- get_index_unit(index)
    grid <- if (is_months) {
      list(months = round(step * unit$seconds / seconds_in[["month"]]))
    } else if (is.finite(step)) {
      c(list(step = step), lapply(unit, `*`, step))
    }
  }
  months <- grid$months %||% if (isTRUE(grid$frequency %in% c(1, 4, 12))) 12 / grid$frequency else 0
  step <- if (!is.null(grid$seconds)) grid$seconds / get_index_unit(index)$seconds else grid$step
  calendar <- new_calendar(
    step %||% NA_real_,
    months,
    grid$seconds %||% 0,
    is_regular,
    is_regular,
    n = n
  )
  tolerance <- if (months > 0) {
    0.15
  } else if (calendar$seconds[[1]] >= 86400) {
    0.1
  } else {
    1e-9
  }
  is_steady <- diff(timeline$spacing) <= tolerance * timeline$spacing[[1]]
  replace(calendar, "regular", is_regular || isTRUE(is_steady))
}

migrate_blueprint_from_1 <- function(old, timeline) {
  fields <- override_defaults(blueprint_defaults, old)
  fields$rowwise <- old$familiar
  fields$known <- setdiff(names(old$input_variables), old$response_variables)
  fields$exprs <- lapply(
    lapply(old$exprs, unqualify_differences),
    pin_default_periods,
    old$grid,
    timeline
  )
  codings <- lapply(set_names(as.character(names(old$contrasts))), function(label) {
    levels <- old$levels[[label]] %||% c("FALSE", "TRUE")
    contrasts <- old$contrasts[[label]]
    if (is.matrix(contrasts)) {
      rownames(contrasts) <- levels
    }
    list(
      levels = levels,
      contrasts = list(own = contrasts, default = "contr.treatment"),
      is_logical = is.null(old$levels[[label]]),
      columns = NULL
    )
  })
  bound_names <- c(names(old$input_variables), special_functions, "box_cox")
  set_coding_columns(new_blueprint(
    constants = old$constants %||%
      copy_constants(list_model_expressions(old), old$env, bound_names),
    codings = if (length(codings) > 0) codings else list(),
    bases = as.list(old$bases),
    level_encodings = lapply(codings, function(coding) {
      new_level_encodings(timeline, coding$levels)
    }),
    empty_text_is_na = TRUE,
    future_calendar = find_fixed_step_calendar(timeline),
    from = fields
  ))
}

# Dates a fixed time apart, such as four weeks, kept that step although their seasons were months.
find_fixed_step_calendar <- function(timeline) {
  step <- timeline$spacing[1]
  calendar <- timeline$calendar
  is_monthly <- has_dates(timeline$index) && all(calendar$months > 0 & !calendar$fills)
  if (is_monthly && isTRUE(step == timeline$spacing[2])) {
    new_calendar(step, seconds = step * get_index_unit(timeline$index)$seconds)
  }
}

# Format 1 numbered the columns of a matrix, which can only be matched with another's by name.
name_matrix_columns <- function(checkpoint) {
  for (label in names(checkpoint$blueprint$codings)) {
    names <- colnames(checkpoint$tail$variables[[label]])
    if (!is.null(names)) {
      checkpoint$blueprint$codings[[label]]$columns <- names
    }
  }
  checkpoint
}

# tsibble's `difference(x)` was iterated, as rollfit's `difference()` is.
unqualify_differences <- function(expr) {
  if (get_call_name(expr) == "difference" && length(expr) == 2) {
    expr[[1]] <- quote(difference)
  }
  if (is_terminal_expression(expr)) expr else map_call_arguments(expr, unqualify_differences)
}

# Makes the default period of `season()` or `fourier()` explicit, if today's default differs.
pin_default_periods <- function(expr, grid, timeline) {
  if (
    is_terminal_expression(expr) || is.null(grid$seconds) || inherits(timeline$index, "yearweek")
  ) {
    return(expr)
  }
  if (!get_call_name(expr) %in% c("season", "fourier")) {
    return(map_call_arguments(expr, pin_default_periods, grid, timeline))
  }
  # nolint next: object_name_linter. fable's name.
  call <- match.call(function(period, K) NULL, expr)
  periods <- seconds_in[c("year", "week", "day", "hour", "minute")] / grid$seconds
  period <- utils::tail(periods[periods > 1], 1)
  is_same <- isTRUE(all.equal(period, find_shortest_periods(timeline)[1]))
  if (is_same || length(period) == 0 || !(is.null(call$period) || identical(call$period, "year"))) {
    return(expr)
  }
  replace(call, "period", list(I(if (is.null(call$period)) period else unname(periods[1]))))
}
