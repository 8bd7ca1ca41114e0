#' Choose a window, decay, penalty or formula
#'
#' `roll_tune()` backtests every combination of its arguments, up to 1,000 of them, and ranks them
#' by `metric`. These candidates have the same origins, and are scored on the targets that all of
#' them forecast, over all horizons. Scores are on the scale of the response, so
#' `y ~ x` and `log(y) ~ x` can compete.
#'
#' The best score is optimistic, because its candidate was selected on the same errors.
#' [fitted.roll_tune()] gives forecasts without that selection bias. A formula that reads a
#' predictor at the target has an unfair advantage, so `print()` marks it as ex post: see
#' [rollfit-predictors].
#'
#' The ranking pools all series and responses. If their scales differ, use `"MASE"` or `"RMSSE"`, or
#' see a separate ranking for each with `tidy(x, by_series = TRUE)`.
#'
#' @param formula A formula, or a named list of formulas with the same response.
#' @param start The first origin, as in [roll_lm()]. By default it is the first at which the longest
#'   finite window is full. With no such window, it is the first at which every formula has three
#'   usable rows for each column, or `min_obs` of them if that is given. A factor counts only the
#'   levels that have occurred by the first target. Shorter series are skipped.
#' @param metric What to minimise: `"RMSE"`, `"MAE"`, `"MAPE"`, `"MASE"`, `"RMSSE"` or `"CRPS"`.
#' @param window,decay,half_life,ridge,lasso,select Vectors or lists of values to try, each as in
#'   [roll_lm()]. Counts and durations can be mixed, as in `list(100, "1 year", Inf)`.
#' @param combine How to combine the candidates' forecasts. `"best"` uses the candidate with the
#'   best `metric` so far, as in [fitted.roll_tune()]. The others are methods of [roll_combine()].
#' @inheritParams roll_lm
#' @returns A `roll_tune` object, for [tidy.roll_tune()] and [autoplot.roll_tune()]. It is also a
#'   backtest: see [fitted.roll_tune()]. [update()][update.roll_lm] tunes again with more rows, or
#'   with changed arguments.
#' @examples
#' returns <- as.data.frame(diff(log(EuStockMarkets)))
#' tuned <- roll_tune(DAX ~ ., returns, start = 500, window = c(60, 125, 250, 500, Inf))
#' tuned
#' tidy(tuned)
#'
#' formulas <- list(
#'   additive = AirPassengers ~ trend() + season(),
#'   multiplicative = log(AirPassengers) ~ trend() + season()
#' )
#' roll_tune(formulas, start = 60, h = 12, half_life = c(12, 24, Inf), metric = "MAE")
#' @export
roll_tune <- function(
  formula,
  data,
  start = NULL,
  ...,
  metric = "RMSE",
  window = Inf,
  decay = 1,
  half_life = NULL,
  h = 1,
  step = 1,
  direct = FALSE,
  new_data = NULL,
  weights = NULL,
  ridge = 0,
  min_obs = NULL,
  by = NULL,
  index = NULL,
  pool = FALSE,
  split = NULL,
  lasso = 0,
  select = "AICc",
  bias_adjust = TRUE,
  combine = "best",
  gaps = NULL,
  time_step = NULL,
  embargo = 0
) {
  args <- match_model_arguments(formula, data, match.call())
  check_no_dots(...)
  metric <- check_choice(metric, names(tuning_metrics))
  combine <- check_choice(combine, combining_methods)
  grid <- build_candidate_grid(list(
    formula = args$formula,
    window = window,
    decay = decay,
    half_life = half_life,
    ridge = ridge,
    lasso = lasso,
    select = select
  ))
  settings <- list_grid_settings(
    grid,
    h = h,
    step = step,
    min_obs = min_obs,
    direct = direct,
    bias_adjust = bias_adjust,
    embargo = embargo
  )
  by <- enquo(by)
  weights <- enquo(weights)
  formulas <- grid$values$formula
  input <- read_input(args$data %||% infer_data(formulas[[1]]), by, enquo(index))
  input <- set_grid_options(set_fit_grouping(input, pool, enquo(split)), gaps, time_step)
  timeline <- build_model_timeline(input, distinct = quo_is_null(by))
  candidates <- build_candidates(
    grid,
    settings,
    input,
    timeline,
    start,
    read_predictor_tables(new_data),
    lapply(formulas, parse_formula, weights, input)
  )
  plan <- build_candidate_plan(candidates, 1)
  check_memory(14 * count_targets(plan$schedule, plan$timeline) * length(plan$design$y), "Tuning")
  tuned <- list(
    call = args$call,
    grid = grid,
    candidates = candidates,
    plan = plan,
    metric = metric,
    combine = combine
  )
  new_backtest(c(tuned, score_candidates(tuned)), "roll_tune")
}

#' @export
print.roll_tune <- function(x, ...) {
  x <- restore_model(x, "x")
  plan <- x$plan
  columns <- get_grid_columns(x$grid)
  series_count <- sum(plan$schedule$origins > 0)
  fields <- c(
    Candidates = format_number(length(x$scores)),
    Targets = paste0(
      format_with_commas(x$n),
      " in common",
      if (length(x$unscored) > 0) paste(" out of", format_with_commas(x$n + length(x$unscored))),
      if (plan$schedule$h > 1) paste0(", ", describe_horizons(plan$settings)),
      if (series_count > 1) paste0(", in ", series_count, " series")
    ),
    describe_timeline(plan$timeline),
    Best = describe_best_candidate(x),
    Combined = if (x$combine != "best") x$combine,
    format_assumptions(get_assumptions(x))
  )
  writeLines(c("Tuned rolling-origin linear model", format_fields(fields)))
  table <- vctrs::new_data_frame(c(columns, set_names(list(x$scores), x$metric)))
  print_rows(vctrs::vec_slice(table, order(x$scores)), 8)
  invisible(x)
}

#' Forecasts from the best candidate so far
#'
#' The result of [roll_tune()] is a backtest. At each origin, each series and response uses the
#' forecast of its leader: the candidate with the best tuning metric on the errors, at all horizons,
#' that were known at that origin. This is equivalent to tuning again at every origin, so the errors
#' have no selection bias.
#'
#' Each forecast has its leader's standard deviation, status and distribution. You can use
#' [fitted()][fitted.roll_lm], `residuals()`, [augment()][augment.roll_lm],
#' [accuracy()][accuracy.roll_lm], [as_fable()][as_fable.roll_lm], [as_tscv()], [roll_compare()] and
#' the [plots][autoplot.roll_lm]. `augment()` adds the tuned arguments of each forecast's leader.
#' [forecast()][forecast.roll_lm] uses each series' leader at the end of the data.
#'
#' The first candidate given wins a tie, and leads until an error is known. If the leader has no
#' forecast of a target, the next best candidate is used. If `combine` is not `"best"`, the
#' forecasts are instead those of [roll_combine()] on all the candidates.
#'
#' @examples
#' tuned <- roll_tune(Nile ~ 1, start = 20, decay = c(1, 0.9, 0.8, 0.7))
#' accuracy(tuned)
#' augment(tuned, level = 80)
#' @name fitted.roll_tune
#' @aliases residuals.roll_tune augment.roll_tune
NULL

#' Rank tuned candidates
#'
#' `tidy()` gives every measure of [accuracy.roll_lm()] for each candidate, on the targets that all
#' candidates forecast. With several series, it averages each measure, weighted by the number of
#' errors. `RMSE` and `RMSSE` are squared before averaging. `tidy()` refits the candidates, so save
#' the result if there are many.
#'
#' @param x The result of [roll_tune()].
#' @param by_series,by_horizon Whether to rank within each series and response, and each horizon.
#' @inheritParams accuracy.roll_lm
#' @returns A tibble with a row for each candidate, best first. It has a column for each argument
#'   that took several values, `n`, and the measures.
#' @examples
#' tuned <- roll_tune(Nile ~ 1, start = 20, h = 2, decay = c(0.7, 0.8, 0.9, 1))
#' tidy(tuned)
#' tidy(tuned, by_horizon = TRUE)
#' @export
tidy.roll_tune <- function(x, by_series = FALSE, by_horizon = FALSE, level = 95, ...) {
  x <- restore_model(x, "x")
  check_no_dots(...)
  group_names <- list_score_groups(by_series, by_horizon)
  level <- check_levels(level)
  plan <- x$plan
  targets <- list_plan_targets(plan)
  # `x$unscored` is ordered by response, and the table's rows by target.
  unscored <- arrayInd(x$unscored, c(length(targets$row), length(plan$design$y)))
  unscored <- (unscored[, 1] - 1) * length(plan$design$y) + unscored[, 2]
  groups <- NULL
  explosive_count <- 0
  score_fit <- function(fit) {
    rows <- build_target_rows(fit, targets, level, extra_columns = list(crps = score_crps))
    rows$actual[unscored] <- rows$crps[unscored] <- NA
    explosive_count <<- explosive_count + count_explosive(rows$status)
    groups <<- groups %||% group_rows(rows[c("series", if (by_horizon) "h", "response")])
    scores <- score_rows(rows, groups, get_actuals(x), level)
    aggregate_scores(scores, groups$keys[group_names])
  }
  batch_scores <- lapply(split_candidate_batches(x$candidates, targets), function(batch) {
    lapply(fit_candidates(x$candidates, batch, c("sd", "status", "df")), score_fit)
  })
  report_explosive(explosive_count)
  scores <- vctrs::list_unchop(unlist(batch_scores, recursive = FALSE))
  group_count <- nrow(scores) / length(x$scores)
  candidate <- rep(seq_along(x$scores), each = group_count)
  metric_values <- if (length(group_names) > 0) scores[[x$metric]] else x$scores
  ranking <- order(rep.int(seq_len(group_count), length(x$scores)), metric_values)
  scores <- vctrs::vec_slice(scores, ranking)
  new_keyed_table(
    if (by_series) plan$timeline$keys,
    scores$series %||% ranking,
    c(
      list(.h = scores[["h"]], .response = get_response_labels(scores$response, plan$design)),
      lapply(get_grid_columns(x$grid), `[`, candidate[ranking]),
      scores[!names(scores) %in% group_names]
    )
  )
}

list_score_groups <- function(by_series, by_horizon) {
  c(if (check_flag(by_series)) "series", if (check_flag(by_horizon)) "h", if (by_series) "response")
}

# Averages the rows of `scores` that have the same `keys`, weighted by their error counts `n`.
aggregate_scores <- function(scores, keys) {
  groups <- vctrs::vec_group_id(keys)
  if (attr(groups, "n") == length(groups)) {
    return(vctrs::new_data_frame(c(keys, scores)))
  }
  degrees <- vapply(names(scores), function(name) tuning_metrics[[name]]$degree %||% 1, 0)
  sum_by_group <- function(x) as.vector(rowsum(x, groups, na.rm = TRUE))
  pooled <- Map(
    function(x, degree) {
      counts <- sum_by_group(scores$n * !is.na(x))
      (sum_by_group(scores$n * x^degree) / replace(counts, counts == 0, NA))^(1 / degree)
    },
    scores,
    degrees
  )
  pooled$n <- sum_by_group(scores$n)
  vctrs::new_data_frame(c(vctrs::vec_unique(keys), pooled))
}
