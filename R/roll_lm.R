#' Rolling regression, with forecasts from every origin
#'
#' @description
#' `roll_lm()` fits a linear model to the data up to an *origin*, forecasts the time points that
#' follow, and repeats this at each later origin. This is a backtest, also called time series
#' cross-validation. The results equal those of refitting [lm()] at every origin.
#'
#' For example, `roll_lm(y ~ lag(y), data, start = 100, h = 3)` trains on the first 100 time points
#' and forecasts the next 3, then trains on the first 101, and so on. Add `window = 100` to train on
#' only the latest 100. Most calls need no other argument. The rest are grouped by purpose:
#'
#' | to | use | see |
#' |---|---|---|
#' | Weight the rows | `decay`, `half_life`, `weights` | [rollfit-standard-errors] |
#' | Choose the origins | `step`, `min_obs` | |
#' | Identify series and times | `by`, `index`, `gaps`, `time_step` | [rollfit-data] |
#' | Pool series, or split a series | `pool`, `split` | [rollfit-sharing] |
#' | Forecast many steps ahead | `direct`, `new_data` | [rollfit-horizons], [rollfit-predictors] |
#' | Shrink or select terms | `ridge`, `lasso`, `select` | [rollfit-choosing] |
#' | Back-transform forecasts | `bias_adjust` | [rollfit-formulas] |
#'
#' @details
#' Origin `t` trains on the time points `i` in `(t - window, t - embargo]`, each with weight
#' `weights[i] * decay^(t - i)`.
#'
#' A fit can be saved with [saveRDS()] and used in another session: it stores copies of the
#' constants and functions in its formula, and of the contrasts, locale and time zone. For speed, it
#' does not copy the numeric columns of a long data frame. If data.table later modifies those
#' columns in place, using the fit is an error.
#'
#' @param formula A model formula: see [rollfit-formulas]. When data are piped in, the formula may
#'   be the second argument. Or a model from [online_lm()], whose backtest then continues through
#'   `data`.
#' @param data A data frame, tibble, data.table, grouped data frame, tsibble, `ts`, zoo or xts.
#'   Variables that are not in `data` are taken from the formula's environment.
#' @param start The first origin: a count of time points, a value of the index such as
#'   `"2020-01-31"`, or a duration. See [rollfit-data]. The default is the first origin with
#'   `min_obs` usable rows. If `window` is a count and `min_obs` is not given, the default is the
#'   first origin with a full window.
#' @param ... Must be empty.
#' @param h The forecast horizons. `h = 12` forecasts 1 to 12 time points ahead. A vector such as
#'   `c(1, 12)` forecasts only those horizons, and `I(12)` only horizon 12. A duration such as
#'   `"1 week"` forecasts every time point within it.
#' @param window The length of the training window: a count of time points, or a duration such as
#'   `"30 days"`, a difftime or a lubridate period.
#' @param decay,half_life Exponential forgetting; give at most one. `decay` is a factor in (0, 1]
#'   that multiplies the weights at each time point. `half_life` is the count of time points, or the
#'   duration, in which a weight halves.
#' @param weights Inverse variances, evaluated in `data`. Weights may use any lag of the response,
#'   or of a predictor that is not known in advance. A target's variance then uses the latest weight
#'   known at its origin. If a target's weight is zero or missing, its variance uses weight 1.
#' @param step The distance between origins: a count of time points, or a duration such as
#'   `"1 day"`.
#' @param min_obs The minimum number of usable rows for a forecast. A row is usable if it has no
#'   missing value and a positive weight. The default is the number of columns in the series' model
#'   matrix, counting only the factor levels that have occurred by the first target. With `ridge`,
#'   the default is at most `window`, if that is a count.
#' @param by,index Tidy selections of the columns that identify each series, and of the time column.
#'   They default to a tsibble's key and index, or a grouped data frame's groups.
#' @param gaps How to treat a time that has no row: `"missing"` inserts a row of `NA`, `"zero"`
#'   inserts a response of 0, and `"skip"` treats the remaining rows as consecutive. The default is
#'   `"skip"` for trading days, opening hours and irregular times, and otherwise `"missing"`. See
#'   [rollfit-data].
#' @param time_step The distance between time points, as a duration such as `"1 day"` or a number in
#'   the units of the index. By default it is inferred from the first times of each series.
#' @param pool Whether to fit one model to all the series: see [rollfit-sharing].
#' @param split Columns, or expressions such as `season("day")`. A separate model is fitted for each
#'   of their values.
#' @param embargo The number of time points to exclude from the end of each training window. Use it
#'   when the response is computed from future values: see [rollfit-horizons].
#' @param direct Whether to fit a separate regression for each horizon: see [rollfit-horizons].
#' @param new_data Forecasts of predictors. After each origin they replace the values in `data`: see
#'   [rollfit-predictors].
#' @param ridge Adds `ridge * sum(beta^2)` to the loss. The penalty excludes the intercept, applies
#'   to unstandardised predictors, and does not decay.
#' @param lasso The lasso penalty, defined as glmnet's `lambda`, or the criterion that selects it at
#'   each origin: see [rollfit-choosing].
#' @param select The criterion that selects among `optional()` terms: `"AICc"`, `"AIC"` or `"BIC"`.
#' @param bias_adjust For a transformed response, `TRUE` forecasts the mean, as fable does. `FALSE`
#'   only inverts the transform, which gives the median, as the forecast package does.
#' @returns A backtest of class `roll_lm`. These functions compute its results on demand:
#' * Forecasts: [augment()][augment.roll_lm], [fitted()][fitted.roll_lm] and
#'   [as_fable()][as_fable.roll_lm]. [forecast()][forecast.roll_lm] forecasts beyond the data.
#' * Errors: [accuracy()][accuracy.roll_lm], [roll_compare()] and [plot()][autoplot.roll_lm].
#' * The model at each origin: [coef()][coef.roll_lm], `tidy()` and `glance()`.
#'
#' [update()][update.roll_lm] appends rows to the backtest, or refits it with changed arguments.
#' @seealso `vignette("rollfit")` to get started. [rollfit-options] lists the other functions that
#'   take these arguments, and [rollfit-limits] covers size limits, run time and threads.
#' @examples
#' returns <- as.data.frame(diff(log(EuStockMarkets)))
#' fit <- roll_lm(DAX ~ SMI + CAC + FTSE, returns, start = 500)
#' fit
#' augment(fit, level = 95)
#'
#' update(fit, window = 250)
#' roll_lm(log(AirPassengers) ~ trend() + season(), start = 60, h = 12)
#' @export
roll_lm <- function(
  formula,
  data,
  start = NULL,
  ...,
  h = 1,
  window = Inf,
  decay = 1,
  half_life = NULL,
  weights = NULL,
  step = 1,
  min_obs = NULL,
  by = NULL,
  index = NULL,
  pool = FALSE,
  split = NULL,
  direct = FALSE,
  new_data = NULL,
  ridge = 0,
  lasso = 0,
  select = "AICc",
  bias_adjust = TRUE,
  gaps = NULL,
  time_step = NULL,
  embargo = 0
) {
  args <- match_model_arguments(formula, data, match.call())
  check_no_dots(...)
  settings <- new_settings(
    window,
    decay,
    half_life,
    h,
    step,
    ridge,
    min_obs,
    direct,
    bias_adjust,
    lasso,
    select,
    embargo
  )
  tables <- read_predictor_tables(new_data)
  if (inherits(args$formula, "online_lm")) {
    changed_settings <- settings[find_changed_settings(args$call)]
    checkpoint <- unclass(restore_model(args$formula, "formula"))
    plan <- build_resumed_plan(checkpoint, args$data, start, changed_settings, tables)
    return(new_roll_lm(plan, args$call))
  }
  plan <- build_plan(
    check_formula(args$formula),
    args$data,
    start,
    settings,
    enquo(weights),
    enquo(by),
    enquo(index),
    tables,
    pool,
    enquo(split),
    gaps,
    time_step
  )
  fit <- new_roll_lm(plan, args$call)
  report_empty_backtest(fit)
  report_aliased_terms(plan)
  fit
}

#' @exportS3Method stats::formula
formula.roll_lm <- function(x, ...) {
  x <- restore_model(x, "x")
  get_formula(x$plan$blueprint)
}
