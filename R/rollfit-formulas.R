#' Formulas in rollfit
#'
#' rollfit accepts the same formulas as [lm()], and adds terms for lags, trends and seasons:
#'
#' ```
#' log(sales) ~ trend() + season() + lag(log(sales), 1:2) + price
#' ```
#'
#' Factors, interactions, `- 1`, `I()` and `offset()` work as usual. `.` stands for every column but
#' the response, keys and index, and `lag(.)` lags each of those columns.
#'
#' The standard benchmarks are `y ~ 1` (mean), `y ~ 0 + offset(lag(y))` (naive) and
#' `y ~ offset(lag(y))` (drift).
#'
#' # Terms for time
#' These terms have the same meaning whichever packages are attached.
#'
#' * `lag(x, k = 1)` is the value of `x`, `k` time points earlier in the same series. `k` may be a
#'   vector, and may be negative only for `known(x)`. In a formula, `stats::lag()` and
#'   `dplyr::lag()` mean the same as `lag()`. A lag can read rows from before the training window,
#'   unlike a lag computed after `tsibble::slide_tsibble()`.
#' * `seasonal_lag(x, period, n = 1)` is the latest `n` values of `x` that are in the same season as
#'   the target and are known at the origin. `period` is a number of time points, or a span such as
#'   `"week"`. Use it for seasonal lags in a direct model. In an iterated model, it behaves like
#'   `lag(x, period)`. See [rollfit-horizons].
#' * `moving_mean(x, k)` and `moving_sum(x, k)` cover the last `k` time points, including the
#'   current one. They are missing if any of those values is missing. `k = Inf` covers all time
#'   points so far, and skips missing values.
#' * `difference(x, lag = 1, differences = 1)` is `x - lag(x, lag)`, as in tsibble. `differences`
#'   repeats the operation, up to 10 times.
#' * `trend(knots)` numbers the time points of each series from 1. Each knot is a value of the index
#'   at which the slope may change.
#' * `season(period)` is a factor for the position in a seasonal cycle. `period` is a number of time
#'   points, or a span such as `"week"`, which follows local time. The default is the shortest
#'   natural period of the index, as in fable.
#' * `fourier(period, K)` is `K` pairs of cosines and sines.
#'
#' `trend` and `season` also work without parentheses, as in `forecast::tslm()`.
#'
#' Lags, moving means, moving sums and differences can be nested in any order, in predictors, the
#' response and `weights`. They need one row for each time point. [online_lm()] supports them all.
#' With `k = Inf`, [merge()] can join two parts of a series only if the models have a window.
#'
#' # Known and optional terms
#' `known(x)` declares that future values of `x` are known in advance: see [rollfit-horizons].
#' `optional(x)` lets each origin drop the term: see [rollfit-choosing].
#'
#' A known variable may be read at later rows, as in `lag(known(holiday), -1:0)` or
#' `known(dplyr::lead(holiday))`. The last rows of a series have no later value, so give
#' [forecast()] a `new_data` that extends beyond `h`. A streaming model does not accept these terms:
#' compute the lead as a column instead.
#'
#' # Transformed responses
#' If the response is an invertible function of `y`, the forecasts are back-transformed to the scale
#' of `y`. Examples are `log(y)`, `log(y + 1)`, `sqrt(y)`, `box_cox(y, 0.3)`, `qlogis(y / 100)`,
#' `scale(y)`, `asinh((y - 30) / 10)` and a monotone function from
#' `fabletools::new_transformation()`. Coefficients and sigma stay on the model's scale.
#'
#' As in fable, the forecast mean is adjusted for bias: it is `g(mu) + g''(mu) sd^2 / 2`, where `g`
#' is the inverse function, and `mu` and `sd` describe the forecast on the model's scale. With
#' `bias_adjust = FALSE`, it is `g(mu)`.
#'
#' Any other response is forecast on the model's scale. Examples are `I(log(y))`, `difference(y)`,
#' `y / x` where `x` varies, and any function that you defined, even one named `log`. An outer
#' `asinh()` is still inverted, so `asinh(difference(y))` forecasts `difference(y)`. `print()` shows
#' which scale the forecasts have.
#'
#' A parameter of the transformation, such as `lambda`, or `m` and `s` in `(y - m) / s`, may be a
#' column that is constant within each series. To let it vary within a series, mark it as known, as
#' in `y / known(population)`. [forecast()] then needs its future values, and a target that lacks
#' one has the status `out_of_range`. If later rows show that an unmarked column varies, a streaming
#' model stops back-transforming, so that it agrees with a fit to all the rows.
#'
#' An even power of a response with negative values is an error.
#'
#' # Cumulative responses
#' `cumulative(y) ~ ...` forecasts the sum of `y` over the time points after the origin, up to and
#' including the target. `cumulative(y, mean = TRUE)` forecasts their mean.
#'
#' An iterated model is fitted to `y` itself, and its forecasts are summed. The variance is that of
#' the sum, and includes both the future errors and the uncertainty of the coefficients.
#' `cumulative(log(y))` is not back-transformed. The actual sum is missing if any of its values is.
#' MASE and RMSSE scale each horizon by the naive errors of the sums for that horizon.
#'
#' Each time point must have one row. With several responses, all or none must be cumulative.
#'
#' # Several responses
#' `cbind(a, b) ~ x` gives the same results as a separate fit for each response. Responses that are
#' missing in the same rows share one matrix factorisation. With lags of the responses, as in
#' `cbind(a, b) ~ lag(a) + lag(b)`, the model is a vector autoregression, which trains on the rows
#' where every response is present.
#'
#' # Look-ahead
#' rollfit checks that a term does not use data from after the origin.
#'
#' * A predictor may read the response only through `lag()`. The same holds for `weights`, because a
#'   target's weight sets the width of its interval.
#' * [poly()], [scale()], `splines::ns()` and `splines::bs()` estimate parameters from the data.
#'   These are fixed on each series' first training set, so you must give `start`, or a `window`
#'   that is a count. The unit of a difference of times and the codes in `as.numeric(factor(x))` are
#'   fixed in the same way.
#' * A term that reads earlier rows, such as `cumsum(x)`, is evaluated within each series.
#' * A term whose earlier values depend on later rows is an error, unless it is inside `known()`.
#'   Examples are `x - mean(x)`, `cut(x, 3)`, `dplyr::lead(x)` and `lowess(x)$y`.
#'
#' To detect the last kind, rollfit evaluates each term that it does not recognise on initial
#' segments of every series, and compares the values. This can't detect look-ahead in a column that
#' you computed beforehand, in a function that reads the data from elsewhere, or in a term that
#' happens to agree on every segment tested.
#'
#' # Text
#' A text predictor is treated as a factor. Leading and trailing whitespace is ignored, and an empty
#' string is a level. Text that suggests a file was read incorrectly is an error: that is, if most
#' values look like numbers, or nearly every row has a different value. Write `factor(x)` to confirm
#' that the values are categories. With a penalty, a factor's baseline is the first of its levels
#' that occurs in the first origin's training rows.
#'
#' # Collinear columns
#' Each training window is checked for linearly dependent (*aliased*) columns. As in [lm()], the
#' later column is dropped: its coefficient is `NA`, and it does not affect the forecast. A message
#' from [roll_lm()] names any term whose columns are all aliased at every origin.
#'
#' rollfit keeps every column that `lm()` keeps. It also keeps a column such as `1e10 + 0:9`, whose
#' independent component exceeds both 1e-13 of its size and 3e-8 of its spread about its mean.
#'
#' # Fixed effects
#' The syntax `y ~ x | id` is an error. Write `factor(id)` for fixed effects, and `I(a | b)` for a
#' logical OR.
#'
#' @name rollfit-formulas
#' @examples
#' roll_lm(log(AirPassengers) ~ trend() + fourier(K = 3) + lag(log(AirPassengers)), start = 60)
#' roll_lm(Nile ~ offset(lag(Nile)), start = 20, h = 3)
#' roll_lm(cumulative(Nile) ~ lag(Nile) + lag(moving_mean(Nile, 10)), start = 40, h = 5)
#' roll_lm(cbind(DAX, CAC) ~ lag(DAX) + lag(CAC), diff(log(EuStockMarkets)), start = 500, h = 2)
NULL
