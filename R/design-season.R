# `season()`, `fourier()` and seasonal lags. Series with different calendars have different periods,
# so the attribute `level_encodings` records which levels or columns each series has.

build_season_factor <- function(period, timeline) {
  cycles <- locate_cycles(period, timeline, has_levels = TRUE)
  check_column_limit(max(cycles$periods) - 1, "season()")
  prefixes <- names(cycles$periods) %||% character(length(cycles$periods))
  prefixes <- ifelse(nzchar(prefixes), prefixes, paste0("season_", cycles$periods))
  name_levels <- function(prefix, count) paste0(prefix, seq_len(count))
  level_sets <- Map(name_levels, prefixes, ceiling(cycles$periods))
  levels <- unique(unlist(level_sets[order(-lengths(level_sets))], use.names = FALSE))
  level_prefixes <- sub("[0-9]+$", "", levels)
  levels <- levels[order(match(level_prefixes, unique(level_prefixes)))]
  codes <- map_cycles(cycles, timeline, function(positions, i) {
    phases <- as.integer(compute_cycle_phases(positions, cycles$periods[[i]])) + 1L
    if (identical(level_sets[[i]], levels)) phases else match(level_sets[[i]], levels)[phases]
  })
  structure(
    codes,
    levels = levels,
    class = "factor",
    level_encodings = build_cycle_encodings(level_sets, levels, cycles)
  )
}

build_fourier_columns <- function(period, orders, timeline) {
  if (missing(orders) || length(orders) != max(length(period), 1)) {
    abort_rollfit("{.fn fourier} needs one {.arg K} for each period.", "formula")
  }
  cycles_by_period <- lapply(seq_along(orders), function(i) locate_cycles(period[i], timeline))
  get_series_periods <- function(cycles) unname(cycles$periods)[cycles$period_ids]
  periods <- do.call(cbind, lapply(cycles_by_period, get_series_periods))
  # Series are grouped by all their periods, and the positions here are row numbers.
  cycles <- list(period_ids = vctrs::vec_group_id(periods), positions = seq_len(timeline$rows))
  periods <- vctrs::vec_unique(periods)
  waves <- lapply(seq_len(nrow(periods)), function(i) list_harmonics(periods[i, ], orders))
  columns <- unique(unlist(lapply(waves, `[[`, "name")))
  check_column_limit(length(columns), "fourier()")
  check_memory(length(columns) * timeline$rows, "The model matrix")
  values <- map_cycles(cycles, timeline, function(rows, i) {
    blocks <- lapply(unique(waves[[i]]$cycle), function(j) {
      positions <- cycles_by_period[[j]]$positions
      if (nrow(periods) > 1) {
        positions <- positions[rows]
      }
      harmonics <- waves[[i]]$harmonic[waves[[i]]$cycle == j]
      values <- compute_fourier_columns(positions, periods[i, j], unique(harmonics))
      # The sine at the Nyquist frequency is always zero.
      if (ncol(values) > length(harmonics)) values[, -ncol(values), drop = FALSE] else values
    })
    if (length(blocks) == 1 && identical(waves[[i]]$name, columns)) {
      return(blocks[[1]])
    }
    padded <- matrix(0, length(rows), length(columns))
    padded[, match(waves[[i]]$name, columns)] <- as.double(unlist(blocks))
    padded
  })
  level_encodings <- build_cycle_encodings(lapply(waves, `[[`, "name"), columns, cycles)
  `attributes<-`(
    values,
    list(dim = dim(values), dimnames = list(NULL, columns), level_encodings = level_encodings)
  )
}

# Returns the `name`, `cycle` (an index of `periods`), `harmonic` and `is_sine` of each Fourier
# column. Repeated frequencies and sines that are always zero are omitted.
list_harmonics <- function(periods, orders) {
  check_order <- function(order, period) {
    max_order <- min(floor(period / 2), the$core$columns)
    if (period > 1) check_count(order, max = max_order, arg = "K") else 0L
  }
  orders <- Map(check_order, orders, periods)
  cycle <- rep.int(seq_along(periods), unlist(orders))
  waves <- vctrs::new_data_frame(list(cycle = cycle, harmonic = sequence(unlist(orders))))
  waves <- vctrs::vec_slice(waves, !duplicated(waves$harmonic / periods[cycle]))
  waves <- vctrs::vec_rep_each(waves, 2)
  waves$is_sine <- rep_len(c(FALSE, TRUE), nrow(waves))
  period <- periods[waves$cycle]
  prefixes <- ifelse(waves$is_sine, "S", "C")
  waves$name <- make.unique(sprintf("%s%d_%.0f", prefixes, waves$harmonic, round(period)))
  vctrs::vec_slice(waves, !waves$is_sine | 2 * waves$harmonic != period)
}

# Returns `positions %% period`.
compute_cycle_phases <- function(positions, period) {
  # `%%` is twenty times slower, and no more accurate for an integer period.
  if (period == trunc(period)) {
    positions - period * floor(positions / period)
  } else {
    positions %% period
  }
}

# Calls `f(positions, i)` on the rows of the series with each period ID `i`, and combines the
# results in row order.
map_cycles <- function(cycles, timeline, f) {
  if (max(cycles$period_ids) == 1) {
    return(f(cycles$positions, 1L))
  }
  series_groups <- unname(split(seq_along(cycles$period_ids), cycles$period_ids))
  rows <- lapply(series_groups, function(series) get_series_rows(timeline$row_counts, series))
  values <- lapply(seq_along(rows), function(i) f(cycles$positions[rows[[i]]], i))
  vctrs::list_unchop(values, indices = rows)
}

# Returns the level encodings of `names`. `name_sets` has the names that are present for each
# period.
build_cycle_encodings <- function(name_sets, names, cycles) {
  level_encodings <- do.call(
    rbind,
    lapply(unname(name_sets), function(set) (names %in% set) * level_encoding[["contrasted"]])
  )
  structure(level_encodings[cycles$period_ids, , drop = FALSE], dimnames = list(NULL, names))
}

# Periods ------------------------------------------------------------------------------------------

# Returns the distinct `periods` in time points, each series' index in them (`period_ids`), and each
# row's position in time points (`positions`), whose remainder by the period is its phase.
locate_cycles <- function(period, timeline, has_levels = FALSE) {
  series_count <- length(timeline$row_counts)
  if (is.numeric(period) && !is.object(period)) {
    check_number(period, period > 1 && is.finite(period), "a number above 1")
    is_on_grid <- uses_grid_positions(timeline)
    positions <- if (!all(is_on_grid)) get_row_positions(timeline) - 1
    if (any(is_on_grid)) {
      rows <- if (!all(is_on_grid)) get_series_rows(timeline$row_counts, is_on_grid)
      grid_positions <- compute_calendar_positions(timeline, local = FALSE)
      positions <- if (is.null(rows)) {
        grid_positions
      } else {
        replace(positions, rows, grid_positions[rows])
      }
    }
    period_ids <- rep.int(1L, series_count)
    return(list(periods = unname(period), period_ids = period_ids, positions = positions))
  }
  periods <- if (is.null(period)) {
    find_shortest_periods(timeline)
  } else if (inherits(period, "AsIs")) {
    # `I(n)` is a number of grid steps.
    rep(unclass(period), series_count)
  } else {
    convert_period_to_steps(period, timeline)
  }
  if (all(periods <= 1)) {
    abort_rollfit(
      c(
        "Can't tell the seasonal period from the data's index.",
        i = "Give it in time points, as in {.code season(12)} or {.code fourier(12, K = 2)}."
      ),
      "formula"
    )
  }
  cycles <- list(periods = pmax(periods, 1), positions = compute_calendar_positions(timeline))
  if (!inherits(period, "AsIs") && !has_fixed_seasons(timeline)) {
    cycles <- align_cycles_to_months(cycles, period, timeline, has_levels)
  }
  periods <- cycles$periods
  keys <- vctrs::new_data_frame(list(length = unname(periods), name = names2(periods)))
  period_ids <- vctrs::vec_group_id(keys)
  list(
    periods = periods[!duplicated(period_ids)],
    period_ids = period_ids,
    positions = cycles$positions
  )
}

# A month, quarter or year has no fixed number of days or weeks. So seasonal levels restart at its
# first day, as do Fourier terms whose period was rounded to an integer, such as 52 weeks.
align_cycles_to_months <- function(cycles, period, timeline, has_levels) {
  periods <- cycles$periods
  months <- if (is.null(period)) 12 * (names2(periods) == "year") else as_duration(period)$months
  months <- rep_len(months, length(periods))
  step_days <- timeline$calendar$seconds / seconds_in[["day"]]
  is_aligned <- (has_dates(timeline$index) || inherits(timeline$index, "yearweek")) &
    periods > 1 &
    months %in% c(1:4, 6, 12) &
    step_days > 0 &
    (step_days <= 1 | step_days %% 7 == 0) &
    (has_levels | periods %% 1 == 0 & step_days >= 7)
  names(periods) <- names2(periods)
  for (step in unique(step_days[is_aligned])) {
    series <- which(is_aligned & step_days == step)
    rows <- get_series_rows(timeline$row_counts, series)
    cycle_months <- months[[series[[1]]]]
    phases <- compute_calendar_phases(timeline, rows, cycle_months, step)
    if (has_levels && (step <= 7 || periods[[series[[1]]]] %% 1 != 0)) {
      month_days <- c(31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
      periods[series] <- ceiling(max(colSums(matrix(month_days, cycle_months))) / step)
    } else {
      # Week 53 falls between the last step of its year and the first of the next.
      phases <- pmin(phases, periods[[series[[1]]]] - 0.5)
    }
    names(periods)[series] <- switch(
      as.character(cycle_months),
      "1" = "month",
      "3" = "quarter",
      "12" = "year",
      paste0("months_", cycle_months, "_")
    )
    cycles$positions[rows] <- phases
  }
  list(periods = periods, positions = cycles$positions)
}

convert_period_to_steps <- function(period, timeline) {
  duration <- as_duration(period) %||%
    abort_argument(period, "period", "a number, or a span such as \"week\"")
  if (is.null(timeline$calendar)) {
    return(1)
  }
  step <- get_step_seconds(timeline$calendar)
  if (timeline$kind == "ts") {
    step[] <- seconds_in[["year"]] / timeline$frequency
  }
  periods <- signif(ifelse(step > 0, get_average_seconds(duration) / step, 1), 14)
  # Steps of these numbers of weeks divide a 52-week year exactly.
  weeks <- step / seconds_in[["week"]]
  ifelse(duration$months == 12 & weeks %in% c(2, 4, 13, 26), 52 / weeks, periods)
}

find_seasonal_calls <- function(exprs) {
  find_calls(exprs, c("season", "fourier"))
}

# Returns the `period` argument of a call to `season()` or `fourier()`.
read_cycle_period <- function(call, blueprint) {
  # nolint next: object_name_linter. fable's name.
  eval(match.call(function(period, K) NULL, call)$period, new_formula_environment(blueprint))
}

# Whether a call to `season()` or `fourier()` takes its period from the calendar.
follows_calendar <- function(call, blueprint) {
  period <- read_cycle_period(call, blueprint)
  !is.numeric(period) || is.object(period)
}

uses_calendar <- function(blueprint) {
  exprs <- list_model_expressions(blueprint)
  has_calendar_lags(exprs) ||
    any(vapply(find_seasonal_calls(exprs), follows_calendar, NA, blueprint))
}

# Returns the field of `print()` that lists the periods which a formula takes from the calendar.
describe_periods <- function(blueprint, timeline) {
  calls <- Filter(
    function(call) follows_calendar(call, blueprint),
    find_seasonal_calls(blueprint$exprs)
  )
  describe_period <- function(call) {
    period <- read_cycle_period(call, blueprint)
    steps <- if (is.null(period)) {
      find_shortest_periods(timeline)
    } else if (is.numeric(period) && !isS4(period)) {
      unclass(period)
    } else {
      unlist(lapply(seq_along(period), function(i) convert_period_to_steps(period[i], timeline)))
    }
    paste(toString(unique(signif(steps, 5))), "steps in", deparse_label(call))
  }
  calls <- unique(as.list(c(calls, find_seasonal_calls(blueprint$split))))
  periods <- vapply(calls, describe_period, "")
  if (length(periods) > 0) c(Periods = paste(periods, collapse = "; "))
}

# Seasonal lags whose period is a calendar span ----------------------------------------------------

# A calendar lag searches this many periods beyond those that it needs when no time is absent. The
# limit bounds the rows that a streaming model keeps.
max_absent_periods <- 4

# With fewer time points than this, the inferred step of a series may still change.
min_calendar_points <- 12

# Returns `blueprint` with each span as a fixed lag if every series of `timeline` has that lag, and
# otherwise as a calendar lag, which is valid for any series. `h` is the iterated horizon.
resolve_seasonal_lags <- function(blueprint, timeline, h = 1L) {
  if (!has_span_lags(list_model_expressions(blueprint))) {
    return(blueprint)
  }
  resolve_spans <- function(expr) {
    if (is.list(expr)) {
      expr[] <- lapply(expr, resolve_spans)
    } else if (is.call(expr) && has_span_lags(list(expr))) {
      expr <- map_call_arguments(expr, resolve_spans)
      if (is_seasonal_lag(expr) && is.call(expr$period)) {
        # Nothing supplies an observed predictor after the origin, so its lag must be at least `h`.
        is_predictor <- !uses_any_variable(expr, blueprint$response_variables) &&
          uses_any_variable(expr, get_observed_variables(blueprint))
        expr[[3]] <- resolve_span(expr, timeline, if (is_predictor) h else 1)
      }
    }
    expr
  }
  new_blueprint(
    responses = resolve_spans(blueprint$responses),
    weights = resolve_spans(blueprint$weights),
    split = resolve_spans(blueprint$split),
    from = map_predictors(blueprint, function(expr, label) resolve_spans(expr))
  )
}

# Returns the `k` of a seasonal `lag` on `timeline`: a fixed lag, or the range of a calendar lag.
# The range's minimum is raised towards `h` as far as no value changes.
resolve_span <- function(lag, timeline, h) {
  k <- lag[[3]]
  span <- lag$period[[2]]
  periods <- count_span_steps(span, timeline)
  is_valid <- !is.na(periods)
  if (!any(is_valid)) {
    return(k)
  }
  fixed_lag <- lag$rank * unique(periods[is_valid])
  is_fixed <- length(fixed_lag) == 1 && all(timeline$calendar$fills[is_valid])
  if (is_fixed && (identical(k, c(1, 1)) || identical(k, fixed_lag))) {
    return(fixed_lag)
  }
  min_lag <- if (length(k) == 2) k[[1]] else 1
  if (h > min_lag) {
    distances <- seq_len(timeline$rows) - find_seasonal_rows(c(min_lag, Inf), span, 1, timeline)
    min_lag <- min(h, distances, na.rm = TRUE)
  }
  c(min_lag, max(k, min_lag - 1 + max(periods[is_valid]) * (lag$rank + max_absent_periods)))
}

# Returns the grid steps in `span` for each series, or NA if its step is not known yet.
count_span_steps <- function(span, timeline) {
  calendar <- timeline$calendar
  has_time_unit <- timeline$kind == "ts" ||
    !is.null(calendar) &&
      (!is.null(get_index_unit(timeline$index)) || any(get_step_seconds(calendar) > 0))
  if (!has_time_unit) {
    abort_span(span, "needs an index of dates or times")
  }
  periods <- rep_len(
    as.double(convert_period_to_steps(span, timeline)),
    length(timeline$row_counts)
  )
  has_step <- timeline$kind == "ts" | get_step_seconds(calendar) > 0
  is_integer <- has_step & periods >= 1 & abs(periods - round(periods)) < 1e-6
  has_positions <- calendar$even | get_step_seconds(calendar) >= seconds_in[["day"]]
  is_step_known <- timeline$point_counts >= min_calendar_points |
    is_declared_regular(timeline) & has_step
  if (any(is_step_known & !is_integer)) {
    steps <- format(periods[is_step_known & !is_integer][[1]], digits = 4)
    abort_span(span, paste("needs a whole number of time steps, but that span has", steps))
  }
  if (any(is_step_known & !has_positions)) {
    abort_span(span, "needs times on a regular grid, but these have no typical step")
  }
  ifelse(is_integer & has_positions, round(periods), NA)
}

abort_span <- function(span, problem) {
  abort_rollfit(
    c(
      "{.fn seasonal_lag} with {.arg period} {.val {as_duration(span)$label}} {problem}.",
      i = "Give {.arg period} as a count of time points."
    ),
    "formula"
  )
}

# For each row, the `rank`-th latest row of its series at the same position in `span` that is at
# least `k[[1]]` rows earlier. NA if there is none within `k[[2]]` rows.
find_seasonal_rows <- function(k, span, rank, timeline) {
  rows <- seq_len(timeline$rows)
  series <- get_row_series(timeline)
  periods <- count_span_steps(span, timeline)[series]
  steps <- ifelse(
    timeline$calendar$fills[series],
    rows,
    floor(compute_calendar_positions(timeline))
  )
  group <- vctrs::vec_group_id(vctrs::data_frame(series = series, position = steps %% periods))
  sorted_rows <- order(group, method = "radix")
  keys <- group * (timeline$rows + 1) + rows
  index <- findInterval(keys - k[[1]], keys[sorted_rows]) - rank + 1
  source_rows <- sorted_rows[replace(index, index < 1, NA)]
  is_match <- group[source_rows] == group & rows - source_rows <= k[[2]] & !is.na(periods)
  replace(source_rows, !is_match %in% TRUE, NA)
}

# Returns the distance in rows that a calendar `lag`, further lagged by `k`, reads at each row or
# target of `evaluate`.
measure_calendar_lag <- function(lag, k, evaluate) {
  lag[[2]] <- quote(timeline_row_index())
  evaluate(call("lag", lag[[2]], 0)) - evaluate(wrap_in_lag(lag, k))
}
