#' Choosing terms at each origin
#'
#' If you select a model on all the data and then backtest it, the backtest has seen the future.
#' `optional()` and `lasso` avoid this. They repeat the selection at every origin, using only that
#' origin's training rows.
#'
#' ```
#' roll_lm(y ~ optional(lag(y, 1:12)), data, select = "BIC")  # choose the number of lags
#' roll_lm(y ~ price + optional(.), data)                     # choose among the other columns
#' roll_lm(y ~ ., data, lasso = "AICc")                       # choose the lasso penalty
#' ```
#'
#' # Optional terms
#' Each term inside `optional()` is either included or dropped, so `optional(.)` finds the best
#' subset of the columns. Lags, `fourier()` and [poly()] are ordered, so only their highest orders
#' are dropped: `optional(lag(y, 1:12))` chooses an order from 0 to 12. A term that also appears
#' outside `optional()` is always included.
#'
#' Every combination of terms is compared, up to the limit in [rollfit-limits], by the criterion
#' that `select` names. All candidates use the same rows and the same column coding as the largest
#' one. A candidate must have more rows than coefficients, and the smaller model wins a tie.
#'
#' # The lasso
#' `lasso` is either a penalty or the name of a criterion. `ridge` can be added to both.
#'
#' * A number is glmnet's `lambda`, with glmnet's default standardisation. The fit minimises
#'   `sum(w * e^2) / (2 * sum(w)) + lambda * sum(s * abs(beta))`, where `w` are the weights, `e` the
#'   residuals, and `s` each column's weighted population standard deviation in the training set.
#' * A criterion chooses the best penalty among the knots of the exact lasso path, which are the
#'   penalties at which a column enters or leaves. `k` below is then the number of non-zero
#'   coefficients. The search stops once a model with 8 fewer columns could not win, even if its
#'   residuals were as small as the full model's.
#'
#' The lasso allows more columns than rows, so `min_obs` is at most 4 by default. With so few rows,
#' use `"AICc"`: AIC and BIC choose models that fit the training rows almost exactly.
#'
#' # Criteria
#' The definitions are those of `forecast::CV()`. With `n` rows, `k` coefficients and a weighted
#' mean squared residual `v`:
#'
#' ```
#' AIC  = n log(v) + 2 (k + 1)
#' AICc = AIC + 2 (k + 1) (k + 2) / (n - k - 2)
#' BIC  = n log(v) + (k + 1) log(n)
#' ```
#'
#' With exponential forgetting, `n` is the effective sample size, `n_eff`. [glance()] reports all
#' three criteria for every fit.
#'
#' # Results
#' A dropped term has the coefficient 0, and its value at the target may be missing. [glance()] has
#' two more columns: `terms`, the number of selected coefficients including the intercept, and
#' `lambda`. `plot(fit, "terms")` shows the selection at each origin. With several responses, terms
#' are selected separately for each.
#'
#' Standard errors and t intervals treat the selected model as if it had been specified in advance.
#' Conformal intervals also account for the selection.
#'
#' # Restrictions
#' * `optional()` can't be combined with `lasso` or `ridge`.
#' * Selection can't be used for iterated forecasts of several responses. Use `direct = TRUE`.
#' * [loo_lm()] and [cusum_test()] accept neither `optional()` nor `lasso`.
#'
#' @name rollfit-choosing
#' @examples
#' fit <- roll_lm(log(lynx) ~ optional(lag(log(lynx), 1:12)), start = 60, select = "BIC")
#' table(glance(fit)$terms)
#'
#' tail(coef(roll_lm(mpg ~ ., mtcars, start = 20, lasso = "AICc")), 2)
NULL
