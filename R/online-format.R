#' The saved form of a streaming model
#'
#' Save a model from [online_lm()] with [saveRDS()] or [serialize()], and read it in another session
#' or on another machine. It is a list of ordinary R data, so it is restored exactly. Read it
#' through its methods, and do not edit it. Using a model of a newer format is an error of class
#' `rollfit_error_version`, and using one with inconsistent fields is a `rollfit_error_damaged`.
#'
#' The same applies to fits, tunings, combinations and `RLS()` models. Objects of formats 1 and 2,
#' saved by rollfit 0.1 and 0.2, are migrated when they are used. They retain their original
#' calendars, gap rules, seasons, direct lags and factor codings.
#'
#' # Version 3
#' | field | contents |
#' |---|---|
#' | `version` | The version of the format. |
#' | `blueprint` | The parsed formula, the codings of factors, and the `constants` it names. |
#' | `settings` | The arguments that shape the fit, such as `window`, `decay` and `ridge`. |
#' | `time` | The kind of data, the index name, `grid_options`, ties, and any `shared_index`. |
#' | `lag` | The longest lag that the formula reads, in time points. |
#' | `backtest` | The `start` of the backtest that the model came from, if any. |
#' | `series` | A data frame with a row for each series. |
#' | `head`, `tail` | The index and raw variables of each series' first and last rows. |
#'
#' The head has the first `lag` rows (at least one), which [merge()] needs. The tail has the rows
#' that lags and a window still need, the last time point, and any final rows in which a lagged
#' response is missing. These rows are raw data, so protect a saved model as you would the data.
#'
#' | column of `series` | contents |
#' |---|---|
#' | `keys` | Its keys, in sorted order. |
#' | `point_counts`, `offset` | The number of its time points in total, and before its tail. |
#' | `trained_counts` | The number of time points in its state. Later ones train from the tail. |
#' | `states`, `time` | A state for each response, and the time to which its weights have decayed. |
#' | `anchor` | An origin of its backtest, from which `step` counts. |
#' | `grid` | If `step` is a duration, the time from which it counts. |
#' | `knots` | The number of its time points up to each knot of `trend()`. |
#' | `bases` | Its calls to [poly()] and the like, with their constants. |
#' | `level_encodings` | Which levels of each factor it has, and which its contrasts span. |
#' | `calendar` | Its step, open weekdays and hours, and whether it fills gaps. |
#' | `settled`, `gap_count` | Whether that calendar is final, and how many gaps it has filled. |
#' | `head`, `tail` | The number of its rows in the model's `head` and `tail`. |
#' | `totals` | Only with `k = Inf`: the sum, its rounding error and the count before the tail. |
#'
#' A state has four sums of weights, then the factors `D` and `U` of the weighted cross products
#' `U'DU` of predictors and response, about a shift near their means. Under forgetting, a second
#' factorisation of the predictors gives variances. A lasso with no intercept adds the total weight
#' and each predictor's weighted sum. A model with a window has no state.
#'
#' Pooled series count their time points on `shared_index`, which has the times of all series. Each
#' series has a separate state, and the states of a group are merged when the model is read. With
#' `split`, a series' state belongs to the group of the first row in its tail.
#'
#' @name online-format
#' @examples
#' path <- tempfile(fileext = ".rds")
#' saveRDS(online_lm(dist ~ speed, cars[1:20, ]), path)
#' coef(update(readRDS(path), cars[21:50, ]))
NULL

#' @export
restore_model.online_lm <- function(x, arg, ...) {
  `class<-`(restore_checkpoint(unclass(x), arg), "online_lm")
}
