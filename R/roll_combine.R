#' Combine backtests
#'
#' `roll_combine()` combines the forecasts of several backtests, its members, for each series,
#' origin and horizon. The result is a backtest too, so all tables, plots and tests apply to it. If
#' every member contains a model, [forecast()][forecast.roll_lm] works as well.
#'
#' Members are matched by keys, origin and target, so they may differ in their origins, horizons and
#' series. The combination has every target of any member, and each target uses the members that
#' forecast it. [fitted()][fitted.roll_lm] follows the row order of the member whose data include
#' those of all the others. If there is none, it is sorted by series and time.
#'
#' On trading days, a pooled member has a gap at a day that one series lacks, while an unpooled
#' member skips that day. The combination's `.h` counts it, so an unpooled one-step forecast across
#' it has `.h = 2`. `print()` names the members that are ex post: see [rollfit-predictors].
#'
#' # Weights
#' `"inverse_mse"`, `"best"` and `"stack"` estimate weights for each series and horizon, from the
#' errors known at the origin. For a fair comparison, they use only the past targets that were
#' forecast by every member being combined. Until there is such a target, the weights are equal.
#'
#' A tie for `"best"` goes to the member given first. `"stack"` raises each member's sum of squares
#' by one part in 1e8, so that its weights are unique even with few errors.
#'
#' # Intervals
#' `.sd` is the weighted mean of the members' standard deviations. For the median, that uses the
#' middle one or two members. It is `NA` if a member with positive weight has none. The distribution
#' is normal on the response's scale, so `interval = "t"` gives normal quantiles.
#' `interval = "conformal"` uses the past errors of the combined forecast.
#'
#' `.status` is the worst status among the members with positive weight. It is `missing_predictor`
#' where a predictor is missing, so that only the members that do not use it have a forecast.
#'
#' @param ... For `roll_combine()`, backtests of the same response, or one list of them. Their names
#'   label the results. Backtests that are fitted inside the call sort the rows and compute common
#'   terms only once. For the methods, must be empty.
#' @param method How to weight the members:
#' * `"mean"`: equally.
#' * `"median"`: all weight on the middle forecast, or half on each of the middle two.
#' * `"inverse_mse"`: by the inverse of their mean squared errors.
#' * `"best"`: all weight on the member with the lowest mean squared error.
#' * `"stack"`: by least squares, with weights that are not negative and sum to 1.
#' @param half_life The number of time points over which a past error loses half its weight.
#' @param x,object The result of `roll_combine()`.
#' @param by_series,by_horizon Whether to score each series and response, and each horizon,
#'   separately.
#' @inheritParams accuracy.roll_lm
#' @returns
#' * `roll_combine()`: a backtest of class `roll_combine`.
#' * `weights()`: a tibble with a row for each forecast and member. It has the keys, `.origin`,
#'   `.target`, `.h`, any `.response`, the member's name in `.model`, and `.weight`.
#'   `autoplot(x, "weights")` draws them.
#' * `tidy()`: a tibble with the measures of [accuracy.roll_lm()] for the combination and then each
#'   member, pooled as in [tidy.roll_tune()]. In each series and horizon, the members that have any
#'   forecasts are scored on their common targets.
#' @examples
#' both <- roll_combine(
#'   trend = roll_lm(log(AirPassengers) ~ trend() + season(), start = 60, h = 3),
#'   lags = roll_lm(AirPassengers ~ lag(AirPassengers, c(1, 12, 13)), start = 60, h = 3),
#'   method = "stack", half_life = 24
#' )
#' both
#' tidy(both)
#' tail(weights(both))
#' forecast(both)
#' @export
roll_combine <- function(..., method = "mean", half_life = Inf) {
  rule <- list(
    method = check_choice(method, combining_methods),
    half_life = check_number(half_life, half_life > 0, "a positive number of time points")
  )
  new_combination(share_actuals(read_members(enquos(...))), rule)
}

# Evaluates the members. Each is named by its argument name, else its variable, else its plot title.
read_members <- function(quosures) {
  members <- with_cache(lapply(quosures, eval_tidy))
  labels <- vapply(quosures, function(x) if (quo_is_symbol(x)) as_name(x) else "", "")
  check_no_stray_arguments(members)
  if (length(members) == 1 && is_bare_list(members[[1]])) {
    members <- members[[1]]
    labels <- character(length(members))
  }
  if (length(members) == 0) {
    abort_rollfit("There are no backtests to combine.", "argument")
  }
  names <- ifelse(nzchar(names2(members)), names2(members), labels)
  for (i in seq_along(members)) {
    arg <- if (nzchar(names[[i]])) names[[i]] else paste0("..", i)
    members[i] <- list(restore_model(members[[i]], arg))
    check_backtest(members[[i]], arg)
    if (!nzchar(names[[i]])) names[[i]] <- get_plot_labels(members[[i]])$title %||% "member"
  }
  # `tidy()` reserves the name "combination".
  set_names(members, make.unique(c("combination", unname(names)))[-1])
}

# `...` takes any name, so a misnamed or unnamed option would otherwise be reported as a bad member.
check_no_stray_arguments <- function(arguments) {
  index <- Position(function(x) is.atomic(x) || is.null(x), arguments)
  if (is.na(index) || index == 1 && !nzchar(names2(arguments)[[1]])) {
    return()
  }
  name <- names2(arguments)[[index]]
  name <- if (nzchar(name)) name else paste0("..", index)
  abort_rollfit(
    c(
      "{.arg {name}} is neither a backtest nor an argument of {.fn roll_combine}.",
      i = "Its arguments are {.arg method} and {.arg half_life}, which must be named in full.",
      i = if (name == "decay") "For a decay factor, use {.code half_life = log(0.5) / log(decay)}."
    ),
    "argument"
  )
}

#' @export
print.roll_combine <- function(x, ...) {
  x <- restore_model(x, "x")
  statuses <- lapply(get_forecasts(x, x$targets, "status"), `[[`, "status")
  is_data <- is_data_row(x$actuals$timeline, x$targets$row)
  assumptions <- format_assumptions(get_assumptions(x))
  # `roll_auto()` sets `description`, and documents its members' terms in its help page.
  description <- x[["description"]]
  if (!is.null(description)) {
    assumptions <- assumptions[names(assumptions) %in% names(assumption_suffixes)]
  }
  fields <- c(
    description,
    Method = paste0(
      x$rule$method,
      if (has_estimated_weights(x$rule) && x$rule$half_life < Inf) {
        paste(", half-life", x$rule$half_life)
      }
    ),
    Members = toString(names(x$members)),
    Series = format_series_count(length(unique(x$origins$series)), x$actuals$timeline$keys),
    describe_timeline(x$actuals$timeline),
    Origins = format_with_commas(length(x$origins$point)),
    Horizons = toString(x$actuals$horizons, 60),
    Forecasts = format_statuses(unlist(lapply(statuses, `[`, is_data))),
    assumptions
  )
  writeLines(c("Combined backtest", format_fields(fields)))
  invisible(x)
}

#' @rdname roll_combine
#' @exportS3Method stats::weights
weights.roll_combine <- function(object, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  rows <- build_weight_rows(object)
  new_keyed_table(
    object$actuals$timeline$keys,
    rows$series,
    c(
      build_target_columns(object, rows),
      list(
        .response = get_response_labels(rows$response, object$actuals),
        .model = names(object$members)[rows$member],
        .weight = rows$weight
      )
    )
  )
}

#' @rdname roll_combine
#' @export
tidy.roll_combine <- function(x, by_series = FALSE, by_horizon = FALSE, level = 95, ...) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  group_names <- list_score_groups(by_series, by_horizon)
  level <- check_levels(level)
  actuals <- x$actuals
  build_rows <- function(x) {
    build_target_rows(x, get_targets(x), level, extra_columns = list(crps = score_crps))
  }
  rows <- build_rows(x)
  report_explosive(count_explosive(rows$status))
  # Score only the targets common to all members with forecasts in that series and horizon.
  cells <- group_rows(rows[c("series", "h", "response")])
  for (member in get_member_forecasts(x)) {
    is_missing <- is.na(interleave_columns(lapply(member, `[`, "mean"))$mean)
    has_forecasts <- tabulate(cells$id[!is_missing], cells$count) > 0
    rows$actual[is_missing & has_forecasts[cells$id]] <- NA
  }
  groups <- group_rows(rows[c("series", if (by_horizon) "h", "response")])
  score_model <- function(model_rows) {
    model_rows$crps[is.na(model_rows$actual)] <- NA
    aggregate_scores(score_rows(model_rows, groups, actuals, level), groups$keys[group_names])
  }
  shared_columns <- c(names(x$targets), "response", "actual")
  response_count <- length(actuals$actual)
  members <- Map(
    function(member, indices) {
      model_rows <- build_rows(member)[setdiff(names(rows), shared_columns)]
      if (!is.null(indices)) {
        offsets <- rep((indices - 1L) * response_count, each = response_count)
        model_rows <- slice_columns(model_rows, offsets + seq_len(response_count))
      }
      score_model(c(rows[shared_columns], model_rows))
    },
    unname(x$members),
    x$target_indices
  )
  scores <- vctrs::vec_interleave(score_model(rows), !!!members)
  model <- rep_len(c("combination", names(x$members)), nrow(scores))
  new_keyed_table(
    if (by_series) actuals$timeline$keys,
    scores$series %||% seq_along(model),
    c(
      list(.h = scores[["h"]], .response = get_response_labels(scores$response, actuals)),
      list(.model = model),
      scores[!names(scores) %in% group_names]
    )
  )
}
