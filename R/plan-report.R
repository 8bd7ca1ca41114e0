# Messages that explain why a plan gives fewer forecasts or coefficients than the user expects.

report_plan <- function(plan) {
  is_short <- plan$schedule$origins == 0
  if (any(is_short)) {
    requirement <- describe_start(plan$start, plan$settings, max(plan$min_obs))
    report_short_series(
      is_short,
      plan$timeline,
      requirement,
      if (all(is_short)) explain_unusable_rows(plan)
    )
  }
  report_gaps(plan)
}

# Short series -------------------------------------------------------------------------------------

# Reports the series that have no origin, and aborts if that is all of them. `requirement` is from
# `describe_start()`.
report_short_series <- function(is_short, timeline, ...) {
  UseMethod("report_short_series", timeline)
}

#' @export
report_short_series.rollfit_timeline <- function(
  is_short,
  timeline,
  requirement,
  cause = NULL,
  start = NULL,
  ...
) {
  if (all(is_short)) {
    advice <- suggest_year_start(start, timeline) %||% "Give more data, or an earlier `start`."
    abort_rollfit(
      c(
        "No series is long enough for a first origin, which needs {requirement}.",
        x = if (!is.null(cause)) "{cause}",
        i = "The longest has {max(timeline$point_counts)} time point{?s}.",
        i = if (endsWith(requirement, "usable rows")) {
          "Rows with an NA or zero weight are not usable."
        },
        i = if (is.null(cause)) "{advice}"
      ),
      "too_short"
    )
  }
  if (any(is_short)) {
    report_skipped_series(is_short, timeline)
  }
}

report_skipped_series <- function(is_short, timeline) {
  if (length(timeline$keys) == 0) {
    return(inform_rollfit("The series is still too short for a first origin.", "skipped"))
  }
  labels <- format_series_keys(timeline$keys, is_short)
  inform_rollfit(
    "Skipped {sum(is_short)} series too short for a first origin: {labels}.",
    "skipped"
  )
}

# Describes what a series needs for its first origin, such as "30 time points".
describe_start <- function(start, settings, min_obs = settings$min_obs) {
  if (is_number(start)) {
    paste(format_number(start), "time points")
  } else if (!is.null(start)) {
    paste("data through", paste(format(start), collapse = " "))
  } else if (has_count_window(settings) && !starts_at_min_obs(start, settings)) {
    paste("a full window of", format_number(settings$window))
  } else {
    paste(min_obs, "usable rows")
  }
}

# Advice for a count `start` that exceeds the data and is one of their calendar years, or NULL.
suggest_year_start <- function(start, timeline) {
  index <- timeline$index
  if (!is_number(start) || !(has_dates(index) || inherits(index, period_classes))) {
    return(NULL)
  }
  index_range <- vctrs::vec_slice(index, c(which.min(timeline$time), which.max(timeline$time)))
  years <- as.POSIXlt(get_first_date(index_range))$year + 1900
  if (start %in% seq(years[[1]], years[[2]] + 1)) {
    paste0("A bare number counts time points. For the year, write `start = \"", start, "\"`.")
  }
}

# Gaps ---------------------------------------------------------------------------------------------

# A regular tsibble fills weekends and nights with gaps, which the user seldom intends to count.
report_gaps <- function(plan) {
  timeline <- plan$timeline
  is_unreported <- is.null(timeline$grid_options$gaps) && !has_many_absent_times(timeline)
  if (has_many_gaps(timeline) && is_unreported && depends_on_point_counts(plan)) {
    inform_rollfit("{describe_gaps(timeline)}", "gaps")
  }
}

has_many_gaps <- function(timeline) {
  !timeline$fills_zeros && length(timeline$gaps) > max(4, sum(timeline$point_counts) / 7)
}

depends_on_point_counts <- function(plan) {
  settings <- plan$settings
  has_count_window(settings) ||
    settings$h > 1 ||
    get_max_lag(plan$blueprint) > 0 ||
    has_decay(settings) && !is_duration(settings$half_life)
}

describe_gaps <- function(timeline) {
  weekend_mask <- 2^2 + 2^3
  paste0(
    "`",
    timeline$index_name,
    "` has gaps at ",
    format_with_commas(length(timeline$gaps)),
    " of its ",
    format_with_commas(sum(timeline$point_counts)),
    " time points",
    if (all(bitwAnd(timeline$calendar$weekdays, weekend_mask) == 0)) ", among them every weekend",
    ". A lag that reaches a gap is missing, and windows and horizons count gaps. ",
    "To count only the rows present, give `gaps = \"skip\"`."
  )
}

# Missing forecasts --------------------------------------------------------------------------------

# Reports the cause if `forecasts` is not empty and is all NA.
report_no_forecasts <- function(plan, forecasts) {
  if (length(forecasts) > 0 && is_all_missing(forecasts)) {
    targets <- unique(locate_targets(plan$schedule, plan$timeline)$row)
    cause <- explain_unusable_rows(plan) %||% explain_missing_new_data(plan)
    cause <- cause %||%
      explain_missing_term(plan, targets, "at every target") %||%
      paste(
        "No origin has both the",
        max(plan$min_obs),
        "usable rows of `min_obs`,",
        "and a target with every predictor."
      )
    inform_rollfit(c("There are no forecasts.", x = "{cause}"), "no_forecasts")
  }
}

# Tests the last value first, which nearly always avoids a full scan.
is_all_missing <- function(x) {
  all(is.na(x[length(x)])) && all(is.na(x))
}

# Returns the reason why no row can train, or NULL if none is found.
explain_unusable_rows <- function(plan) {
  design <- plan$design
  missing_responses <- design$responses[vapply(design$y, function(y) all(is.na(y)), NA)]
  cause <- explain_missing_term(plan, seq_len(design$rows), "in every row")
  if (!is.null(cause)) {
    cause
  } else if (length(missing_responses) > 0) {
    paste0(
      "The response `",
      missing_responses[[1]],
      "`",
      if (!identical(design$offset, 0)) " or the offset",
      " is missing in every row."
    )
  } else if (!any(design$weights > 0, na.rm = TRUE)) {
    "Every weight is zero or missing."
  } else if (has_many_gaps(plan$timeline) && get_max_lag(plan$blueprint) > 0) {
    describe_gaps(plan$timeline)
  }
}

# Names the first term that is NA in all `rows`, or returns NULL.
explain_missing_term <- function(plan, rows, location) {
  design <- plan$design
  is_missing <- function(j) {
    x <- get_block_column(design$x, j)
    all(is.na(if (length(x) == 1) x else x[rows]))
  }
  column <- Position(is_missing, seq_along(design$terms))
  if (!is.na(column)) {
    label <- attr(plan$blueprint$terms, "term.labels")[[design$assign[[column]]]]
    paste0("`", label, "` is missing ", location, ".")
  }
}

# Names the first predictor that has no forecast for any target, or returns NULL.
explain_missing_new_data <- function(plan) {
  timeline <- plan$timeline
  runs <- locate_runs(plan$schedule, timeline)
  for (name in names(plan$predictor_forecasts)) {
    if (all(is.na(build_target_evaluator(plan, runs)(as.symbol(name))))) {
      predictor_forecasts <- plan$predictor_forecasts[[name]]
      return(paste0(
        "`new_data` has no value of `",
        name,
        "` that was issued by an origin for one of its targets.",
        if (!any(predictor_forecasts$times %in% get_point_times_or_positions(timeline))) {
          paste0(
            " None of its times, such as ",
            format(predictor_forecasts$index[1]),
            ", is one of the data's."
          )
        }
      ))
    }
  }
}

# Aliased terms ------------------------------------------------------------------------------------

# Reports the terms that are aliased at every origin, and so never contribute to a forecast.
report_aliased_terms <- function(plan) {
  terms <- find_aliased_terms(plan)
  if (length(terms) > 0) {
    labels <- attr(plan$blueprint$terms, "term.labels")[terms]
    inform_rollfit(
      c(
        "{.code {labels}} {?is/are} aliased at every origin, and {?has/have} no coefficient.",
        i = "Such a term is constant, or a linear combination of earlier terms, in every fit.",
        i = if (length(plan$timeline$row_counts) > 1 && !all(plan$blueprint$rowwise)) {
          "Functions such as {.fn ave} are given one series at a time."
        }
      ),
      "aliased"
    )
  }
}

# Returns term indices. `screen_terms()` eliminates all candidates in nearly every model, and the
# engine runs only if some remain.
find_aliased_terms <- function(plan) {
  # `$` is faster on unclassed lists.
  fields <- unclass(plan)
  design <- unclass(fields$design)
  # An optional term may be redundant on purpose.
  candidates <- drop_terms(design$assign, c(0L, unlist(.subset2(fields$blueprint, "optional"))))
  if (length(candidates) == 0 || is_penalised(fields$settings)) {
    return(integer())
  }
  candidates <- screen_terms(fields, design, candidates)
  if (length(candidates) == 0) {
    return(integer())
  }
  plan <- build_horizon_plan(plan, get_fitted_horizons(plan$settings)[[1]])
  # The last origin of an expanding window has the rows of all the others.
  has_all_rows <- !has_window(plan$settings) && !has_decay(plan$settings)
  estimated <- find_estimated_terms(sample_origins(plan, if (has_all_rows) 1 else 8))
  if (!has_all_rows && !all(candidates %in% estimated)) {
    max_origins <- max_checked_coefficients /
      (length(plan$timeline$row_counts) * length(design$terms) * length(design$y))
    estimated <- c(estimated, find_estimated_terms(sample_origins(plan, max_origins)))
  }
  if (length(estimated) > 0) unique(drop_terms(candidates, estimated))
}

# As `setdiff()`, which is measurably slower in a small fit.
drop_terms <- function(terms, dropped) {
  terms[!terms %in% dropped]
}

max_checked_coefficients <- 1e7
max_screened_columns <- 200

# Returns the `candidates` that may be aliased in the last fit of one series. A column that is
# independent of earlier columns on a subset of a fit's rows is independent on all its rows.
screen_terms <- function(plan, design, candidates) {
  column_count <- length(design$terms)
  if (column_count > max_screened_columns || isTRUE(plan$fit_groups$varies)) {
    return(candidates)
  }
  bounds <- locate_last_window(plan)
  row_count <- min(bounds[[2]] - bounds[[1]] + 1, 2 * column_count + 8)
  recent_rows <- bounds[[2]] - seq_len(row_count) + 1
  candidates <- drop_terms(candidates, find_independent_terms(design, recent_rows))
  if (length(candidates) == 0) {
    return(candidates)
  }
  # A rare level or a holiday is nonzero in few rows, which the extremes of its column include.
  window <- seq2(bounds[[1]], bounds[[2]])
  extreme_rows <- lapply(which(design$assign %in% candidates), function(j) {
    x <- get_block_column(design$x, j)[window]
    window[c(which.min(x), which.max(x))]
  })
  sampled_rows <- window[ceiling(make_pseudorandom(row_count, 1) * length(window))]
  rows <- c(recent_rows, sampled_rows, unlist(extreme_rows))
  drop_terms(candidates, find_independent_terms(design, rows))
}

# The first and last training rows of the last origin of the series that has the most origins.
locate_last_window <- function(plan) {
  schedule <- plan$schedule
  series <- which.max(schedule$origins)
  offset <- sum(schedule$point_counts[seq_len(series - 1)])
  last <- offset + get_last_origins(schedule)[[series]]
  first <- schedule$window_starts[last] %||% max(offset, last - min(schedule[["window"]], last))
  count_rows_through(c(first, last), plan$timeline) + c(1, 0)
}

# For each series, the number of time points through its last origin.
get_last_origins <- function(schedule) {
  schedule$n_train +
    if (is.null(schedule$offsets)) {
      (schedule$origins - 1L) * schedule$step
    } else {
      vapply(schedule$offsets, max, 0, 0)
    }
}

# The terms with a column that is independent of earlier columns on the usable subset of `rows`.
find_independent_terms <- function(design, rows) {
  blocks <- c(design$x, design$y[1], list(design$weights))
  x <- unlist(lapply(blocks, slice_block, rows), use.names = FALSE)
  column_count <- length(design$terms) + 2
  dim(x) <- c(length(rows), column_count)
  is_usable <- !is.na(.rowSums(x, length(rows), column_count)) & x[, column_count] > 0
  if (any(is_usable)) {
    x <- x[is_usable, seq_along(design$terms), drop = FALSE]
    decomposition <- stats::.lm.fit(x, x[, 1])
    design$assign[decomposition$pivot[seq_len(decomposition$rank)]]
  }
}

# Extracts `rows` from a block: a matrix, a lag view, a scalar or a vector.
slice_block <- function(block, rows) {
  if (is.matrix(block)) {
    block[rows, ]
  } else if (is.list(block)) {
    source_rows <- rows - block$lag
    series_start <- block$starts[findInterval(rows - 1, block$starts)]
    block$values[replace(source_rows, source_rows <= series_start, NA)]
  } else if (length(block) == 1) {
    rep.int(block, length(rows))
  } else {
    block[rows]
  }
}

# Retains about `max_origins` evenly spaced origins in each series, including the last.
sample_origins <- function(plan, max_origins) {
  origin_counts <- plan$schedule$origins
  strides <- rep.int(ceiling(origin_counts / max(max_origins, 1)), origin_counts)
  is_sampled <- (rep.int(origin_counts, origin_counts) - sequence(origin_counts)) %% strides == 0
  is_selected <- logical(sum(plan$schedule$point_counts))
  is_selected[get_origin_points(plan$schedule)[is_sampled]] <- TRUE
  new_plan(schedule = filter_origins(plan$schedule, is_selected), from = plan)
}

# The terms that have a coefficient at some origin, with 0 for the intercept.
find_estimated_terms <- function(plan) {
  design <- plan$design
  coefficients <- run_plan(schedule_by_fit_group(plan), "coefficients")$coefficients
  is_estimated <- matrix(!is.na(coefficients), ncol = length(design$terms) * length(design$y))
  unique(rep.int(design$assign, length(design$y))[colSums(is_estimated) > 0])
}
