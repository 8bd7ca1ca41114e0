#' Automatic forecasts
#'
#' `roll_auto()` forecasts with the median of up to 16 linear models, chosen for the data's seasonal
#' period, and backtests that median. It needs no tuning: each model selects its terms again at
#' every origin.
#'
#' # Members
#' Each model, or member, is a [roll_lm()] with `bias_adjust = FALSE`, and [roll_combine()] takes
#' their median. Below, `m` is the number of time points in a seasonal period,
#' `cycle = max(m, 4)` and `p = min(cycle, 12)`.
#'
#' Six members are fitted to each series, once for `y` and once for `asinh(y)`, which resembles a
#' log but accepts zeros and negative values. If `m` is 2 or more, they also have the seasonal terms
#' `optional(fourier(m, K))`, with `K = min(m %/% 2, 12)`.
#'
#' | member | terms | `half_life` | `min_obs` |
#' |---|---|---|---|
#' | `level` | `1` | `cycle / 2` | 1 |
#' | `trend` | `trend()` | `2 * cycle` | 4 |
#' | `drift` | `offset(lag(y))` | | 3 |
#' | `reverting` | `offset(lag(y)) + lag(y - moving_mean(y, min(cycle, 1000)))` | `4 * cycle` | 6 |
#' | `ar_levels` | `trend() + optional(lag(y, 1:p))` | | 6 |
#' | `ar_changes` | `0 + offset(lag(y)) + optional(lag(difference(y), 1:p))` | | 6 |
#'
#' Three `pooled_` members are fitted to all the series together. Their lags cover a `span` of 1, 2
#' and 3 periods, or of 4, 8 and 12 time points if `m` is 1. A member is omitted if its `span` is
#' 2,000 or more.
#'
#' ```
#' y ~ 0 + offset(lag(y)) + lag(difference(y), 1:span)
#' weights = 1 / lag(moving_mean(abs(difference(y, m)), max(span + 1 - m, m)))^2
#' ```
#'
#' The third also has `lag(y)`, so that series can grow in proportion to their level. Pooled members
#' need three rows for each lag, and do not train on rows with an infinite weight. If `m` is above
#' 12, they keep only the first 12 lags and those within 1 of a multiple of `m`.
#'
#' A member is omitted from a forecast if it has too few rows, a lag is missing, or a skipped
#' holiday has shifted its lags to another season. `level` needs only one value, so short series
#' and series with gaps are forecast too.
#'
#' # Predictors
#' Predictors in `formula` are added to every member. Members with lags of `y` also get the first
#' lag of the predictors. One extra member, `plain_level`, has no predictors, so that a target with
#' a missing predictor still has a forecast. If the predictors include lags of `y`, the `asinh(y)`
#' members are omitted.
#'
#' # Intervals
#' Prediction intervals are normal, with the standard deviation of the median members. Over all
#' series and horizons, 80% and 95% intervals covered 84% and 94% of `tsibble::tourism`, and 80% and
#' 92% of `tsibbledata::aus_retail`. At the worst horizon, they covered 78% and 90%. For skewed
#' data, such as counts near zero, use `interval = "conformal"`.
#'
#' @inheritParams roll_lm
#' @param formula A formula with one response, such as `y ~ 1`, or `y ~ price` with a predictor. It
#'   may come second, after piped data.
#' @param start The first origin, as in [roll_lm()]. The default is after two cycles, or the end of
#'   the data if that is sooner.
#' @param period The seasonal period, in time points or as a duration such as `"week"`. The default
#'   is a day, a week or a year: the shortest that contains several time points. If the index
#'   implies no period, it is 1, meaning no seasonality. Series
#'   with different periods are not pooled.
#' @param pool Whether to fit the `pooled_` members across series, on common time points: see
#'   [rollfit-sharing]. With `FALSE`, each series is forecast as it would be alone.
#' @returns A backtest, as from [roll_combine()]. [update()][update.roll_lm] adds rows to it, or
#'   refits it with changed arguments.
#' @examples
#' fit <- roll_auto(AirPassengers ~ 1, start = 96, h = 12)
#' accuracy(fit)
#' forecast(fit, h = 3)
#' @export
roll_auto <- function(
  formula,
  data,
  start = NULL,
  ...,
  h = 1,
  step = 1,
  period = NULL,
  pool = TRUE,
  by = NULL,
  index = NULL,
  gaps = NULL,
  time_step = NULL
) {
  args <- match_model_arguments(formula, data, match.call())
  check_no_dots(...)
  arguments <- mget(setdiff(names(formals()), c("formula", "data", "...", "by", "index")))
  formula <- check_formula(args$formula)
  data <- args$data %||% infer_data(formula)
  if (get_call_name(formula[[2]]) %in% c("cbind", "cumulative")) {
    abort_rollfit("{.fn roll_auto} can't forecast {.fn {get_call_name(formula[[2]])}}.", "formula")
  }
  by <- enquo(by)
  index <- enquo(index)
  input <- set_grid_options(read_input(data, by, index), gaps, time_step)
  timeline <- suppressMessages(build_timeline(input), "rollfit_message_keys")
  groups <- group_by_period(period, timeline)
  pool <- check_flag(pool) && length(input$by) > 0 && length(groups) == 1
  fit_member <- function(member) {
    model <- new_formula(member$y, member$terms, environment(formula))
    # Splitting by the keys fits each series separately, on the origins of the pooled members.
    split <- if (pool && !member$is_pooled) expr(c(!!!syms(input$by)))
    if (!is.null(member$options$weights)) {
      member$options$weights <- new_quosure(
        member$options$weights,
        environment(model) %||% globalenv()
      )
    }
    first_origin <- start %||% min(2 * max(round(member$group$size), 4), max(timeline$point_counts))
    fit <- inject(roll_lm(
      !!model,
      data,
      first_origin,
      h = h,
      step = step,
      by = !!by,
      index = !!index,
      pool = pool,
      split = !!split,
      bias_adjust = FALSE,
      gaps = gaps,
      time_step = time_step,
      !!!member$options
    ))
    if (length(groups) == 1) fit else select_member_series(fit, member$group$series)
  }
  lagged_terms <- lag_predictor_terms(formula, input)
  members <- do.call(
    c,
    lapply(groups, function(group) {
      lapply(
        list_auto_members(formula[[2]], formula[[3]], group, lagged_terms),
        c,
        list(group = group)
      )
    })
  )
  # Messages about the data are the same for all members, so only the first emits them.
  fit_members <- function() {
    first_fit <- lapply(members[1], fit_member)
    c(first_fit, suppressMessages(lapply(members[-1], fit_member), "rollfit_message"))
  }
  # Members that are evaluated inside `roll_combine()` share their timeline and term columns.
  fit <- roll_combine(fit_members(), method = "median")
  fit$call <- args$call
  fit$description <- c(
    Formula = deparse_label(formula),
    Period = toString(vapply(groups, `[[`, "", "label")),
    describe_response_scale(fit$members[[1]]$plan$blueprint)
  )
  # `update()` must work after the constants and functions that `formula` names are gone.
  env <- environment(formula) %||% globalenv()
  constants <- copy_constants(as.list(formula)[-1], env, names(input$columns))
  environment(formula) <- new_formula_environment(list(constants = constants))
  fit$auto_arguments <- c(list(formula = formula), arguments)
  fit
}

# Groups the series by seasonal period, which by default is the shortest of a day, a week and a year
# that has several time steps. Each group has its `series`, the `period` argument for `fourier()`,
# its `size` in time points, whether its time grid `skips_gaps`, and a `label`.
group_by_period <- function(period, timeline) {
  has_time_unit <- timeline$kind == "ts" || any(get_step_seconds(timeline$calendar) > 0)
  series_count <- length(timeline$row_counts)
  if (is.null(period)) {
    is_cycle <- function(period) period > 1 & !grepl("hour|minute|second", names2(period))
    steps <- find_shortest_periods(timeline, is_cycle)
    spans <- names2(steps)
    if (!has_time_unit) report_no_period(timeline)
  } else if (!is_bare_numeric(period) && has_time_unit) {
    steps <- rep_len(convert_period_to_steps(period, timeline), series_count)
    spans <- rep.int(as_duration(period)$label, series_count)
  } else {
    check_number(period, period >= 1 && period <= 1e9, "a number of time points from 1 to 1e9")
    steps <- rep.int(period, series_count)
    spans <- character(series_count)
  }
  steps <- pmax(unname(steps), 1)
  period_lengths <- ifelse(nzchar(spans), count_period_points(steps, timeline), steps)
  groups <- vctrs::vec_group_loc(vctrs::data_frame(
    spans = spans,
    steps = steps,
    sizes = period_lengths
  ))
  groups <- Map(
    function(span, steps, size, series) {
      is_named <- nzchar(span) && steps > 1 && timeline$kind != "ts"
      label <- if (steps == 1) "none" else paste(format_with_commas(size), "time points")
      list(
        series = series,
        period = if (is_named) (if (is.null(period)) span else period) else steps,
        skips_gaps = is_named && steps <= the$core$columns && !all(timeline$calendar$fills[series]),
        size = size,
        label = if (nzchar(span) && steps > 1) paste0(span, " (", label, ")") else label
      )
    },
    groups$key$spans,
    groups$key$steps,
    groups$key$sizes,
    groups$loc
  )
  set_names(
    groups,
    if (length(groups) > 1) paste0("period_", signif(vapply(groups, `[[`, 0, "size"), 4))
  )
}

# A numeric index has no period. That is correct for years, but other numbers may encode dates.
report_no_period <- function(timeline) {
  if (!is.null(timeline$time) && !all(abs(get_time_range(timeline) - 2000) <= 500)) {
    inform_rollfit(
      c(
        "The index {.var {timeline$index_name}} shows no period, so there are no seasonal terms.",
        i = "Give {.arg period}, or convert spreadsheet dates with
             {.code as.Date(x, origin = \"1899-12-30\")}."
      ),
      "period"
    )
  }
}

# Restricts the forecasts of `fit` to `series`.
select_member_series <- function(fit, series) {
  plan <- restrict_to_series(fit$plan, series)
  new_roll_lm(
    new_plan(forecast_keys = vctrs::vec_slice(plan$timeline$keys, series), from = plan),
    fit$call
  )
}

# Returns `lag(term)` for each row-wise term of `formula` that reads predictors but no response.
lag_predictor_terms <- function(formula, input) {
  env <- environment(formula) %||% globalenv()
  y <- all.vars(formula[[2]])
  is_predictor_term <- function(term) {
    uses_any_variable(term, setdiff(names(input$columns), c(input$by, input$index_name))) &&
      !uses_any_variable(term, y) &&
      is_rowwise(term, names(input$columns), env)
  }
  terms <- lapply(labels(parse_predictor_terms(formula, input, env)), str2lang)
  lapply(Filter(is_predictor_term, terms), function(term) call("lag", term))
}

list_auto_members <- function(y, predictors, group, lagged_terms = list()) {
  # A model of `asinh(y)` can't iterate lags of `y` in `predictors`.
  asinh_members <- if (!uses_any_variable(predictors, all.vars(y))) {
    list_per_series_members(call("asinh", y), group)
  }
  names(asinh_members) <- if (!is.null(asinh_members)) paste0("asinh_", names(asinh_members))
  members <- c(
    list_per_series_members(y, group),
    asinh_members,
    list_pooled_members(y, round(group$size))
  )
  if (group$skips_gaps) {
    members <- lapply(members, require_aligned_lags, group)
  }
  if (identical(predictors, 1)) {
    return(members)
  }
  with_predictors <- lapply(members, function(member) {
    # The lagged response includes the effect of the lagged predictors, so add those too.
    terms <- c(predictors, if ("lag" %in% all.names(member$terms)) lagged_terms, member$terms)
    replace(member, "terms", list(Reduce(function(a, b) call("+", a, b), terms)))
  })
  c(with_predictors, list(plain_level = members$level))
}

# After a skipped holiday, a seasonal lag falls on a different weekday. A member with the offset
# `lag(y)` gets a missing offset, and so no forecast, until its lags are aligned again.
require_aligned_lags <- function(member, group) {
  if (!"offset" %in% all.names(member$terms)) {
    return(member)
  }
  season <- call("season", group$period)
  lagged_season <- call("lag", season, member$span %||% round(group$size))
  is_aligned <- bquote(is.na(.(lagged_season)) | .(season) == .(lagged_season))
  replace(member, "terms", list(bquote(.(member$terms) + offset(ifelse(.(is_aligned), 0, NA)))))
}

list_per_series_members <- function(y, group) {
  cycle <- max(group$size, 4)
  lags <- bquote(1:.(min(round(cycle), 12)))
  new_member <- function(terms, ...) {
    if (group$size >= 2) {
      seasonal_terms <- bquote(fourier(.(group$period), K = .(min(group$size %/% 2, 12))))
      terms <- bquote(.(terms) + optional(.(seasonal_terms)))
    }
    list(y = y, terms = terms, is_pooled = FALSE, options = list(...))
  }
  naive_offset <- bquote(offset(lag(.(y))))
  recent_mean <- bquote(moving_mean(.(y), .(min(round(cycle), 1000))))
  list(
    level = new_member(1, half_life = cycle / 2, min_obs = 1),
    trend = new_member(quote(trend()), half_life = 2 * cycle, min_obs = 4),
    drift = new_member(naive_offset, min_obs = 3),
    reverting = new_member(
      bquote(.(naive_offset) + lag(.(y) - .(recent_mean))),
      half_life = 4 * cycle,
      min_obs = 6
    ),
    ar_levels = new_member(bquote(trend() + optional(lag(.(y), .(lags)))), min_obs = 6),
    ar_changes = new_member(
      bquote(.(naive_offset) + optional(lag(difference(.(y)), .(lags))) + 0),
      min_obs = 6
    )
  )
}

list_pooled_members <- function(y, period) {
  spans <- 1:3 * if (period == 1) 4 else period
  # A recursive forecast supports lags of at most 2000 time points.
  valid_spans <- spans[spans < 2000]
  lapply(set_names(valid_spans, sprintf("pooled_%d", valid_spans)), function(span) {
    lags <- seq_len(span)
    if (period > 12) {
      lags <- lags[lags <= 12 | (lags + 1) %% period <= 2]
    }
    scale_window <- max(span + 1 - period, period)
    scale <- bquote(moving_mean(abs(difference(.(y), .(period))), .(scale_window)))
    # A constant run has a scale of zero, so its weight is missing.
    weights <- bquote(lag(1 / ifelse(.(scale) > 0, .(scale), NA)^2))
    terms <- bquote(offset(lag(.(y))) + lag(difference(.(y)), .(lags)) + 0)
    # `lag(y)` lets series grow in proportion to their level.
    if (span == spans[[3]]) {
      terms <- bquote(.(terms) + lag(.(y)))
    }
    options <- list(weights = weights, min_obs = 3 * length(lags))
    list(y = y, terms = terms, is_pooled = TRUE, options = options, span = span)
  })
}
