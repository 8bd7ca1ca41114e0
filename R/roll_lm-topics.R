# Help topics for the arguments of `roll_lm()`.

#' Forecasts many steps ahead
#'
#' A backtest is valid only if each forecast uses just the data available at its origin. Beyond one
#' step ahead, the lags in a model such as `y ~ lag(y)` refer to times after the origin. By default
#' rollfit *iterates*, and replaces those lags with forecasts. With `direct = TRUE` it instead fits
#' a separate regression for each horizon.
#'
#' # Known and observed variables
#' A variable is *known* in advance if it is a key or the index, if the formula uses it with no lag,
#' if it is wrapped in `known()`, as in `lag(known(promo))`, or if it comes from `new_data`. A known
#' predictor takes its recorded value at the target, and `print()` labels such forecasts ex post.
#' Every other variable is *observed*: its values are available only through the origin.
#'
#' # Iterated forecasts
#' By default one regression serves all horizons. After the origin, lags, moving means, sums and
#' differences of the response are computed from the model's earlier forecasts. In
#' `difference(y) ~ lag(y)`, `y` is its last observed value plus the changes forecast since.
#'
#' Other observed variables have no forecasts, so `y ~ lag(x)` with `h = 3` is an error. Set
#' `direct = TRUE`, or supply [forecasts of the predictor][rollfit-predictors]. A term that is a
#' nonlinear function of the iterated forecasts is also an error.
#'
#' # Direct forecasts
#' With `direct = TRUE`, each horizon has a separate regression. At horizon `h`, every lag of an
#' observed variable increases by `h - 1`: at horizon 5, lags 1, 2 and 12 become 5, 6 and 16. Each
#' term therefore has the same value at a given origin for every horizon, and the coefficients are
#' local projections. Any function of lags is allowed, and lags in `weights` increase too. `print()`
#' shows the lags used.
#'
#' Known terms are evaluated at the target. With a `cumulative()` response, they are summed or
#' averaged over the same time points as the response. A known variable inside the same `lag()` as
#' an observed one, as in `lag(y - x)`, is shifted with it. To prevent that, lag them separately, as
#' in `lag(y):lag(known(x))`.
#'
#' Terms have the names in the formula at every horizon. Bases, factor levels and the default
#' `start` are those of horizon 1. [tidy()] and [glance()] have rows for each horizon, and [coef()]
#' and [sigma()] take the argument `h`.
#'
#' Beyond horizon 1, successive errors overlap and are correlated, so [tidy()] gives Newey-West
#' standard errors. The t intervals of forecasts are still those of `lm()`, which ignores the
#' overlap. They are too narrow when the training window is only a few times the horizon. On an
#' autoregression, 95% intervals for a 24-step sum covered 94% with 1,000 training rows, and 90%
#' with 250.
#'
#' A direct fit costs one regression for each horizon. The regressions share most of their
#' computation if every predictor is a `lag()` of an observed variable, every time point is an
#' origin, and there are no weights, gaps or durations.
#'
#' `generate()` and `predict()` do not accept a direct model, because it has neither sample paths
#' nor a single set of coefficients. A direct streaming model forecasts only the horizons that it
#' was created with. A model saved by rollfit 0.2 retains that version's lags, and can't be merged
#' with a newer model.
#'
#' # Seasonal lags
#' `seasonal_lag(y, 12)` on monthly data is the latest value for the target's calendar month that is
#' known at the origin. In a direct model it is lag 12 up to horizon 12, and lag 24 from there up to
#' horizon 24. In an iterated model it is `lag(y, 12)`. In general, `seasonal_lag(x, period, n = 1)`
#' gives a term for each of the latest `n` such values, and `n = I(2)` gives only the second latest.
#'
#' `period` is a count of time points, or a duration such as `"week"`. A duration must be a whole
#' number of time steps, so `"month"` is an error for daily data. If no time step is skipped, the
#' duration is equivalent to that count. If times are skipped, as with trading days, the lag follows
#' the calendar: the Monday after a Monday holiday uses the Monday before that holiday. The search
#' stops after at least four absent periods, and the value is then missing. Such a lag has no fixed
#' length, so [merge()] can't join two parts of one series: use `update()`.
#'
#' # Responses computed from future values
#' If the response is the return over the next 5 days, its last 5 values are not known at the
#' origin. `embargo = 5` excludes the last 5 time points of each window from training, so
#' `window = 100` trains on 95. Decay is still measured from the origin. Conformal intervals, tuning
#' and forecast combinations also wait 5 more time points before using each error. The embargo does
#' not apply to predictors, so any lag of such a response must exceed the embargo. A `cumulative()`
#' response needs no embargo.
#'
#' @name rollfit-horizons
#' @examples
#' deaths <- data.frame(men = c(mdeaths), women = c(fdeaths))
#' try(roll_lm(men ~ lag(women), deaths, start = 36, h = 3))
#'
#' model <- men ~ lag(men) + seasonal_lag(men, 12) + lag(women)
#' fit <- roll_lm(model, deaths, start = 48, h = c(1, 3, 6), direct = TRUE)
#' accuracy(fit)
#' tail(coef(fit, h = 6), 2)
#'
#' deaths$next_quarter <- c(stats::filter(deaths$men, c(1, 1, 1, 0), sides = 1)[-(1:3)], NA, NA, NA)
#' roll_lm(next_quarter ~ women, deaths, start = 48, embargo = 3)
NULL

#' One model for many series, and many models for one
#'
#' By default each series has one model. `pool = TRUE` fits one model to all the series, and `split`
#' fits a separate model to each subset of the rows. In both cases, lags, windows and origins still
#' follow each series through time.
#'
#' # Pooling
#' With `pool = TRUE`, each origin trains on the rows of every series through that time. Pooling
#' needs an index. The time points are those of all the series combined, so `start`, `window`,
#' `trend()` and `season()` mean the same in each series. Dates and times are aligned on the
#' calendar period that contains them, so one weekly series may be dated on Mondays and another on
#' Wednesdays. Two rows of one series in the same period are an error.
#'
#' Series may start late, stop early and have gaps. A series has the origins from its first time
#' point to its last, and is forecast as soon as its lags are available. A key may be a predictor,
#' as in `y ~ store + lag(y)`. Factors have the levels of all the series, and bases such as [poly()]
#' are fitted on the first origin's training rows from all the series.
#'
#' Series with large values dominate a pooled fit. To balance them without using future data, give
#' weights such as `1 / lag(moving_mean(abs(difference(y)), 12))^2`.
#'
#' # Splitting
#' `split` selects or computes columns, as in `split = season("day")` or
#' `split = c(holiday, hour = format(time, "%H"))`. Each combination of their values has a model,
#' which trains on and forecasts the rows with those values. A row with a missing value has no
#' model, unless the column is a key. With `pool = TRUE`, `split = state` fits one model for each
#' state.
#'
#' If `split` varies within a series, horizons beyond the first need `direct = TRUE`.
#'
#' # Results
#' The forecast table keeps its keys. [tidy()] and [glance()] have a row for each fit, so they
#' omit the keys of pooled series and add the columns of `split`. For each row of the data, [coef()]
#' and [sigma()] report the fit that is used when that row is the origin. The Newey-West standard
#' errors of a pooled fit are Driscoll and Kraay's.
#'
#' # Streaming
#' Both options work in [online_lm()], and `split` works in [RLS()]. In a pooled model, the rows of
#' a series may arrive late, and a new series may start at any time. Models fitted to different
#' series [merge()] into the model of all of them. A pooled model stores the time of every time
#' point, in addition to the state and last rows of each series.
#'
#' * Once `split` varies within a series, a model with no `window` stores all its later rows.
#' * If gaps are skipped, a time at which no series has a row is not a time point. Adding a row for
#'   that time later is an error if the model counts time points (in lags, `trend()`, seasons or
#'   forgetting) and no longer stores the neighbouring rows.
#' * `roll_lm(model, data)` can't forecast from before a time that the model has trained through.
#'   Pass rows that arrive late to `update()` instead.
#'
#' # Limits
#' `pool` and `split` need at most one row for each time in a series. [cusum_test()] accepts
#' neither.
#'
#' @name rollfit-sharing
#' @examples
#' chicks <- roll_lm(weight ~ lag(weight), ChickWeight, 6, by = Chick, index = Time, pool = TRUE)
#' tail(tidy(chicks), 2)
#'
#' diets <- update(chicks, split = Diet)
#' tail(tidy(diets), 2)
#'
#' coef(as_online(diets))
NULL

#' Standard errors
#'
#' Classical standard errors assume that errors are independent, with variances in inverse
#' proportion to `weights`. `tidy()` and `autoplot(fit, "coef")` also offer robust ones. At each
#' origin they equal the sandwich package's, for `lm()` on that origin's usable rows with `weights`
#' times the decay weights.
#'
#' | `vcov` | allows for | in sandwich |
#' |---|---|---|
#' | `"HC0"`, `"HC1"`, `"HC3"` | Unequal variances | `vcovHC(fit, type)` |
#' | `"NW"` | Correlation over time too | `NeweyWest(fit, lag, prewhite = FALSE)` |
#'
#' Tests and confidence limits use the degrees of freedom that `glance()` reports. `"HC3"` is
#' undefined, and so `NA`, at an origin where a row has leverage 1, such as the only row of a factor
#' level.
#'
#' Robust standard errors read every training row at each origin, so they take longer: see
#' [rollfit-limits]. An [online_lm()] with no `window` does not store its rows. It has only
#' classical standard errors, and so does a backtest that continues from it.
#'
#' # Classical errors under forgetting and ridge
#' Given decay weights, `lm()` would treat them as inverse variances and underestimate sigma. Let
#' `d` be the decay weights, `w` the argument `weights`, `L` the diagonal matrix of penalties,
#' `A = sum(d w x x') + L` and `B = sum(d^2 w x x')`. rollfit uses:
#'
#' ```
#' V       = A^-1 B A^-1
#' m       = sum(d) - tr(A^-1 B) - tr(L V)
#' sigma^2 = sum(d w e^2) / m
#' vcov    = sigma^2 V
#' df      = m sum(d) / sum(d^2)
#' ```
#'
#' Without decay or ridge these equal `lm()`'s. With only ridge, `m` is `n - 2 tr(H) + tr(H^2)` for
#' the hat matrix `H`.
#'
#' # Forecasts
#' A forecast's variance is `sigma^2 / w + x' vcov x`, with the classical `vcov`. Where lags of the
#' response are iterated, the first term becomes `sigma^2 * sum(psi^2)` over the model's
#' moving-average weights, and the second follows by the delta method.
#'
#' # Newey-West errors
#' `lag` and `n` count only the time points that have a usable row. The rows on either side of a
#' gap, a missing value or a zero weight are therefore adjacent, as they are if sandwich is given
#' only the usable rows. The scores of rows with the same time are summed first, which gives
#' Driscoll and Kraay's standard errors.
#'
#' # Ridge
#' All standard errors and t intervals measure variance only, and ignore the bias from shrinkage.
#' For robust ones, the sandwich's bread is the inverse of the penalised cross product, and
#' residuals and leverages are the ridge fit's. `"HC1"` takes the sum of the leverages as the number
#' of coefficients.
#'
#' @param vcov The kind of standard errors: `"classical"`, `"HC0"`, `"HC1"`, `"HC3"` or `"NW"`. The
#'   default is `"classical"`, or `"NW"` for a direct horizon past 1, whose errors overlap. See
#'   [rollfit-standard-errors].
#' @param lag For `"NW"`, how many time points apart errors may be correlated. The default is
#'   `floor(4 * (n / 100)^(2 / 9))` for an origin that trains on `n` time points, and at least
#'   `2 * (h - 1)` for a direct horizon `h`. Giving `lag` without `vcov` selects `"NW"`.
#' @name rollfit-standard-errors
#' @examples
#' returns <- as.data.frame(diff(log(EuStockMarkets)))
#' fit <- roll_lm(DAX ~ FTSE, returns, window = 250)
#' tail(tidy(fit), 2)
#' tail(tidy(fit, vcov = "NW"), 2)
NULL

#' Which options work in which function
#'
#' An option has the same meaning in every function. [roll_lm()] and [roll_tune()] take all of them.
#'
#' | option | [roll_auto()] | [online_lm()] | [RLS()] | [loo_lm()] | [roll_moments()] |
#' |---|---|---|---|---|---|
#' | `start` | yes | | | | yes |
#' | `h` | yes | yes | yes | | |
#' | `window` | | yes | yes | | yes |
#' | `decay`, `half_life` | | yes | yes | | yes |
#' | `weights` | | yes | | yes | yes |
#' | `step` | yes | | | | |
#' | `min_obs` | | | | | yes |
#' | `by`, `index` | yes | yes | the tsibble's | yes | yes |
#' | `gaps`, `time_step` | yes | yes | | yes | yes |
#' | `pool` | yes | yes | | | |
#' | `split` | | yes | yes | | |
#' | `direct` | | yes | yes | | |
#' | `embargo` | | yes | yes | | |
#' | `new_data` | | in `forecast()` | in `forecast()` | | |
#' | `ridge` | | yes | yes | yes | |
#' | `lasso`, `select` | | yes | yes | | |
#' | `bias_adjust` | | yes | | | |
#' | Terms for time, such as `lag()` | yes | yes | yes | yes | |
#' | `optional()` terms | yes | yes | yes | | |
#' | A back-transformed response | yes | yes | yes | | |
#' | `cbind()` response | | yes | | yes | |
#' | `cumulative()` response | | yes | | | |
#'
#' [online_moments()] takes `decay`, `weights`, and a `half_life` in rows or batches.
#'
#' # Results
#' Every backtest has `augment()`, `fitted()`, `residuals()`, `accuracy()`, `plot()`, `as_fable()`
#' and [as_tscv()], and can be passed to [roll_compare()] and [roll_combine()]. Some have more:
#'
#' | backtest from | also has |
#' |---|---|
#' | [roll_lm()] | `forecast()`, `coef()`, `tidy()`, `glance()`, [cusum_test()], [as_online()] |
#' | [roll_tune()] | `forecast()`, and `tidy()` to score the candidates |
#' | [roll_combine()], [roll_auto()] | `forecast()`, `weights()`, `tidy()` to score the members |
#' | [as_backtest()] | Nothing, since it stores no model |
#'
#' @name rollfit-options
NULL

#' Limits, cost and threads
#'
#' A call that exceeds one of these limits fails immediately, with an error that names the limit.
#'
#' | what | limit |
#' |---|---|
#' | Columns of the model matrix | 1,000 |
#' | Responses | 5,000 |
#' | Horizons | 10,000 |
#' | Responses times the longest lag that is iterated | 2,000 |
#' | Combinations of `optional()` terms | 1,048,576 |
#' | Candidates of [roll_tune()] | 1,000 |
#' | Rows | 2,147,483,647 at a time; [online_lm()] takes more in chunks |
#' | Time points once gaps are filled | 10 million, or 100 for each row if greater |
#' | Dates that are shifted by months | Within 50,000 years |
#' | Size of a result | Available memory; the error gives the size |
#'
#' # Range of values
#' A fit stores sums of squares, so each value, times the square root of its weight, must be below
#' 1e140 in magnitude. Values below 1e-130 are harmless beside larger ones, but it is an error if a
#' column has no larger value in some window. Zeros are always allowed.
#'
#' Under forgetting, a fit is treated as empty once its weights sum to less than 1e-250. So after
#' about 830 half-lives with no usable row, moments are `NA` and forecasts have the status
#' `too_few_rows`. Variances use squared weights, and are `NA` after about 500 half-lives.
#'
#' # Run time
#' The run time for each origin does not depend on the length of the window or of the series. With
#' `p` columns in the model matrix, it is roughly proportional to:
#'
#' | what | time |
#' |---|---|
#' | Forecasts and coefficients; means and standard deviations of variables | `p^2` |
#' | Intervals, `sigma()` and R-squared, without forgetting | `p^2` |
#' | Each aliased column | up to `p^2` more |
#' | Standard errors of all coefficients, as in `tidy()`; covariance matrices | `p^3` |
#' | Intervals, `sigma()` and R-squared under forgetting | `p^3` |
#' | Anything with `ridge` or `lasso` | `p^3` |
#' | `optional()` terms | `p^2` for each combination, at most |
#'
#' Robust standard errors are the exception, because each origin must read its `n` training rows.
#' They take time `n p^2` for each origin, at any `lag`. With no `window`, doubling the rows
#' quadruples the total time, even under forgetting. A larger `step` reduces the time
#' proportionally.
#'
#' A long computation shows its progress, and can be interrupted with Ctrl-C.
#'
#' # Threads
#' `options(rollfit.threads = n)` sets the number of threads. The default is the minimum of the
#' number of cores, `options(mc.cores)` and the environment variables `OMP_THREAD_LIMIT` and
#' `OMP_NUM_THREADS`. It is 1 in a process forked after rollfit was loaded, as by
#' [parallel::mclapply()]. Results do not depend on the number of threads.
#'
#' @name rollfit-limits
#' @examples
#' try(roll_lm(dist ~ speed, cars, h = 20000))
#' try(roll_lm(I(dist * 1e200) ~ speed, cars))
NULL
