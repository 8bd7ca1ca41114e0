#' Forecasts as predictors
#'
#' A backtest that reads tomorrow's actual temperature overstates the accuracy of its model, because
#' a real forecaster would have had only a weather forecast. To test the model fairly, pass the
#' predictor's past forecasts to [roll_lm()] or [roll_tune()] as `new_data`:
#'
#' ```
#' roll_lm(load ~ temperature, data, index = date, new_data = temperature_forecasts)
#' ```
#'
#' The model still trains on `data`. For times after each origin, the predictor takes its latest
#' forecast that was issued at or before that origin. If there is none, the model's forecast has the
#' status `missing_predictor`.
#'
#' t intervals treat the predictors' forecasts as exact. Conformal intervals include their errors.
#'
#' # What `new_data` can be
#' * A data frame with the predictors, `.origin` (when each forecast was issued), and the index (the
#'   time that it forecasts). The index column may instead be called `.target`. If `data` has no
#'   index, both times are row numbers within the series.
#' * A backtest of a predictor. Its `.mean` is used.
#' * A fable. If it has no `.origin`, each forecast path is taken to be issued one time point before
#'   its first target, as it is after `stretch_tsibble()`.
#' * A list of these, with each predictor in one element.
#'
#' # How forecasts are matched
#' * Rows may be in any order, and `.origin` may fall between time points.
#' * If `new_data` omits a key column, its rows apply to every value of that key.
#' * `NA` means that no forecast was issued, so an earlier forecast still applies.
#' * Two different values with the same origin and target are an error.
#' * Columns, series and times that are not in the model's data are ignored.
#' * A factor level that had not occurred in the series by the origin counts as missing.
#' * Times may be in any zone. If the index has dates or months, `.origin` is converted to the day
#'   or month that contains it. If the index has times of day, `.origin` must have them too.
#'
#' # Terms
#' The forecasts replace the predictor wherever it appears: in interactions, offsets, weights, bases
#' such as `poly()`, and any function that is applied row by row. Lags, moving means, moving sums
#' and differences use the actual values up to the origin, and the forecasts after it. Any other
#' function of several rows, such as `cumsum()`, is an error.
#'
#' # Ex post and ex ante
#' A forecast is *ex post* if it uses a predictor's actual values from after the origin, and *ex
#' ante* if it uses only forecasts of them. `print()` lists the predictors of each kind. For a
#' tuning, a combination or a comparison, it lists them for each member.
#'
#' If `new_data` is a backtest, its ex post variables are also ex post in the new model, through any
#' chain of backtests. It is an error if the new model's response is one of them. For a data frame,
#' rollfit assumes that each value really was available at its `.origin`.
#'
#' # Forecasting beyond the data
#' [forecast.roll_lm()] uses the predictor forecasts that had been issued by the last time point. If
#' they came from a backtest that contains a model, that model is first forecast from the end of its
#' data. A `new_data` passed to `forecast()` overrides the stored forecasts of the predictors that
#' it contains.
#'
#' @examples
#' deaths <- data.frame(month = 1:72, men = c(mdeaths), women = c(fdeaths))
#' men <- roll_lm(men ~ season(12), deaths, start = 36, h = 3, index = month)
#' women <- roll_lm(women ~ men, deaths, start = 36, h = 3, index = month, new_data = men)
#' women
#' forecast(women)
#'
#' # One forecast, made in month 69, applies to that origin and all later ones.
#' issued <- data.frame(.origin = 69, month = 70:72, men = c(1100, 1300, 1700))
#' augment(update(women, start = 69, new_data = issued))
#' @name rollfit-predictors
NULL
