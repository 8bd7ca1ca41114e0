# Forecasts of predictors, as they were issued. Each predictor has a list of:
#
# keys          One row for each group of series that shares forecasts.
# row_counts    The number of forecasts in each group.
# issued        The origin of each forecast, on the scale of `timeline$time`, sorted within a group.
# index, times  The target time, in the class of the index and on the scale of `timeline$time`.
# values        The forecast values.

# Reads the forecasts of the variables `names` from a data frame, as a named list.
read_predictor_forecasts <- function(table, names, timeline) {
  input <- read_input(table, arg = "new_data")
  target <- find_target_column(table, timeline)
  has_origins <- ".origin" %in% names(input$columns) || !inherits(table, "fbl_ts")
  check_columns(c(if (has_origins) ".origin", target, names), input, "new_data")
  index <- read_forecast_times(input$columns[[target]], target, timeline)
  times <- as_index_numbers(index)
  issued <- if (has_origins) {
    as_index_numbers(read_forecast_times(input$columns$.origin, ".origin", timeline))
  } else {
    infer_fable_origins(input, times, timeline)
  }
  keys <- input$columns[intersect(names(timeline$keys), names(input$columns))]
  keys <- vctrs::new_data_frame(keys, n = as.integer(input$rows))
  groups <- find_series(keys, known = timeline$keys)
  check_forecast_keys(groups$keys, timeline)
  sort_rows <- if (!groups$sorted || compute_step_range(issued, groups$row_counts)[[1]] < 0) {
    order <- order(rep.int(groups$ids, groups$runs), issued, times, method = "radix")
    function(x) vctrs::vec_slice(x, order)
  } else if (input$is_mutable) {
    duplicate
  } else {
    identity
  }
  shared <- c(
    groups[c("keys", "row_counts")],
    lapply(list(issued = issued, index = index, times = times), sort_rows)
  )
  lapply(set_names(names), function(name) {
    c(shared, list(values = sort_rows(normalize_variable(input$columns[[name]], name, input))))
  })
}

# The name of the column of target times.
find_target_column <- function(table, timeline) {
  candidates <- c(
    timeline$index_name,
    ".target",
    if (inherits(table, "tbl_ts")) tsibble::index_var(table)
  )
  c(intersect(candidates, names(table)), candidates)[[1]]
}

# Casts a column of times to the class of the timeline's index, or to row numbers if it has none.
read_forecast_times <- function(x, name, timeline, arg = "new_data") {
  x <- clean_index(x, name)
  if (anyNA(unclass(x))) {
    abort_rollfit(
      "{.var {name}} is missing in {format_row_numbers(which(is.na(x)))} of {.arg {arg}}.",
      "index"
    )
  }
  x <- decode_dates(x, timeline$grid_options, name)
  prototype <- timeline$index %||% double()
  if (inherits(prototype, "POSIXct") && inherits(x, "Date") && name == ".origin") {
    abort_rollfit(
      c(
        "{.var .origin} has dates, but the index has times of day.",
        i = "Give the time of day too, so that no origin uses a forecast that was issued after it."
      ),
      "index"
    )
  }
  get_scale <- function(x) attributes(x)[c("class", "fiscal_start", "week_start")]
  if (identical(get_scale(x), get_scale(prototype)) && !inherits(x, c("factor", "difftime"))) {
    return(x)
  }
  distinct <- vctrs::vec_unique(x)
  parsed <- if (inherits(x, period_classes)) {
    convert_periods(distinct, timeline, is_origin = name == ".origin")
  } else {
    parse_time(distinct, prototype)
  }
  if (length(parsed) != length(distinct) || anyNA(parsed)) {
    expected <- if (is.null(timeline$index)) {
      "row numbers, having no index"
    } else {
      class(prototype)[[1]]
    }
    abort_rollfit(
      "{.var {name}} in {.arg {arg}} is {.cls {class(x)}}, but the data have {expected}.",
      "index"
    )
  }
  vctrs::vec_slice(parsed, vctrs::vec_match(x, distinct))
}

# Months, quarters or weeks as values of the timeline's index, or NULL. A forecast may have been
# issued on any day of its period, so an origin that spans several time points is the last of them.
convert_periods <- function(x, timeline, is_origin) {
  index <- timeline$index
  first <- get_first_date(x)
  last <- get_last_date(x)
  if (timeline$kind == "ts" && !inherits(x, "yearweek")) {
    start <- 1970 + count_months_since_1970(first) / 12
    end <- 1970 + count_months_since_1970(last + 1) / 12
    if (is_origin) pmax(start, end - 1 / timeline$frequency) else start
  } else if (inherits(index, "Date")) {
    # An index with one date in each period may stamp it on any day, and none precedes the first.
    spans_several <- timeline$spacing[[1]] < 0.6 * as.double(last[[1]] - first[[1]] + 1)
    if (is_origin && spans_several) last else first
  } else if (inherits(index, period_classes)) {
    date_to_index(if (is_origin) last else first, index)
  }
}

# A fable has no origins, so each path's is the time point before its first target.
infer_fable_origins <- function(input, times, timeline) {
  path <- vctrs::vec_group_id(vctrs::new_data_frame(input$columns[input$by], n = input$rows))
  by_time <- order(times)
  first <- times[by_time][match(path, path[by_time])]
  points <- sort(unique(get_point_times_or_positions(timeline)))
  c(-Inf, points)[
    findInterval(first - get_match_tolerance(timeline), points, left.open = TRUE) + 1L
  ]
}

check_forecast_keys <- function(keys, timeline) {
  for (name in names(keys)) {
    if (anyNA(keys[[name]]) && !anyNA(timeline$keys[[name]])) {
      abort_rollfit(
        c(
          "The key {.var {name}} is missing in some rows of {.arg new_data}.",
          i = "For forecasts that all its series share, leave the column out."
        ),
        "data"
      )
    }
  }
  if (all(is.na(match_forecast_groups(keys, timeline)))) {
    abort_rollfit(
      c(
        "{.arg new_data} has forecasts for none of the data's series.",
        i = "It has {format_series_keys(keys, TRUE)}.",
        i = "The data have {format_series_keys(timeline$keys, TRUE)}."
      ),
      "data"
    )
  }
}

# Each series' group among those that have `keys`, or NA.
match_forecast_groups <- function(keys, timeline) {
  rep_len(match_keys(timeline$keys[names(keys)], keys), length(timeline$row_counts))
}

# The scale of `issued` and `times`: the index, or else the position in the series.
get_point_times_or_positions <- function(timeline) {
  get_point_times(timeline) %||% as.double(get_row_positions(timeline))
}

get_match_tolerance <- function(timeline) {
  if (is.null(timeline$time)) 0 else get_time_tolerance(timeline)
}

# For each target in `runs`, the latest forecast of the variable `name`, `k` time points before the
# target, that was issued by its origin. `origins` has the time point of each origin, in
# `point_counts`, and the number of origins of each series, in `counts`. The result has the type of
# `observed`, the variable in the data.
look_up_predictor_forecasts <- function(
  predictor_forecasts,
  name,
  observed,
  timeline,
  origins,
  runs,
  k = 0L
) {
  values <- cast_column(predictor_forecasts$values, observed, name)
  is_bare_number <- is.numeric(values) &&
    is.null(attributes(values)) &&
    is.null(attributes(observed))
  # Rust joins doubles, so other values are encoded as indices into `values`.
  codes <- if (!is_bare_number) {
    replace(vctrs::vec_match(values, values), vctrs::vec_detect_missing(values), NA)
  }
  point_times <- get_point_times_or_positions(timeline)
  points <- get_row_points(runs$row, timeline) %||% runs$row
  joined <- join_as_of(
    c(
      predictor_forecasts[c("row_counts", "issued", "times")],
      list(values = as.double(codes %||% values))
    ),
    list(
      groups = match_forecast_groups(predictor_forecasts$keys, timeline),
      point_counts = timeline$point_counts,
      origins = origins$counts,
      point_times = point_times,
      origin_times = point_times[pmax(origins$point_counts, 1L)],
      run_origins = runs$origin,
      run_points = points - k,
      run_lengths = runs$length,
      tolerance = get_match_tolerance(timeline)
    )
  )
  if (!is.na(joined$contradiction)) {
    abort_conflicting_forecasts(predictor_forecasts, name, joined$contradiction)
  }
  if (is_bare_number) {
    return(joined$values)
  }
  vctrs::vec_slice(append_column(vctrs::vec_slice(observed, 0L), values), joined$values)
}

abort_conflicting_forecasts <- function(predictor_forecasts, name, row) {
  time <- format(vctrs::vec_slice(predictor_forecasts$index, row))
  group <- seq_along(predictor_forecasts$row_counts) ==
    findInterval(row - 1, compute_offsets(predictor_forecasts$row_counts))
  series <- if (length(predictor_forecasts$keys) > 0) {
    paste(" in", format_series_keys(predictor_forecasts$keys, group))
  } else {
    ""
  }
  abort_rollfit(
    c(
      "{.arg new_data} has different forecasts of {.var {name}} for {time}{series}.",
      x = "They have the same {.var .origin}.",
      i = "Keep one model or scenario, and any column that is a key of the data."
    ),
    "data"
  )
}

# For each series, the index of the later times that had forecasts by its last time point.
find_future_forecast_times <- function(predictor_forecasts, timeline) {
  ends <- vctrs::data_frame(
    group = match_forecast_groups(predictor_forecasts$keys, timeline),
    last = get_point_times_or_positions(timeline)[cumsum(timeline$point_counts)] +
      get_match_tolerance(timeline)
  )
  distinct <- vctrs::vec_unique(ends)
  starts <- compute_offsets(predictor_forecasts$row_counts)
  target_times <- Map(
    function(group, last) {
      rows <- if (is.na(group)) {
        integer()
      } else {
        starts[[group]] + seq_len(predictor_forecasts$row_counts[[group]])
      }
      vctrs::vec_slice(
        predictor_forecasts$index,
        rows[predictor_forecasts$issued[rows] <= last & predictor_forecasts$times[rows] > last]
      )
    },
    distinct$group,
    distinct$last
  )
  target_times[vctrs::vec_match(ends, distinct)]
}
