#' Read the moments of a stream
#'
#' Returns the means, covariances and other moments of the rows in an [online_moments()] object.
#' Below, `W` is the sum of the rows' weights after forgetting, and `W2` is the sum of the squared
#' weights.
#'
#' @section Missing values:
#' The `mean` and `sd` of a variable use every row in which it is present, so missing values in one
#' column do not affect the others. `cov`, `cor` and `scatter` use the complete rows. With
#' `use = "pairwise"` they use the rows in which both variables are present, as in [cov()], and the
#' matrices may not be positive semi-definite. All other moments use the complete rows.
#'
#' A row whose weight is zero or missing is excluded. An excluded row still counts as a time point.
#'
#' @section Extreme weights:
#' The unbiased divisor stays accurate when one row has nearly all the weight, until the other rows
#' have less than 1e-250 of it. Beyond that, moments that use the divisor are `NA`. After about 500
#' half-lives with no usable row, moments that use the divisor or `W2` are `NA`.
#'
#' @param s The result of [online_moments()].
#' @param type `"unbiased"` divides the scatter by `W - W2 / W`, which is `n - 1` for equal weights
#'   of 1, and gives `NA` for a single row. `"population"` divides it by `W`.
#' @param center If `FALSE`, cross products and distances are about zero and not the mean, as in
#'   [cov.wt()]. The divisor and `mean` do not change. With `type = "population"`, `sd` is then the
#'   root mean square.
#' @param min_obs The minimum number of usable rows for a moment. With fewer, it is `NA`, except for
#'   `weight`, `weight2` and `n_eff`.
#' @returns A list of:
#' * `mean`, `scatter`: the weighted mean, and the weighted sum of cross products about it.
#' * `weight`, `weight2`: `W` and `W2`.
#' * `cov`, `sd`, `cor`: as from [cov.wt()]. A constant variable's correlations are `NA`.
#' * `precision`: the inverse of the complete rows' covariance, or `NA` while that is singular.
#' * `n_eff`: the effective number of rows, `W^2 / W2`.
#' * `mean_cov`: the covariance of the mean of the complete rows: their covariance over `n_eff`.
#' @examples
#' moments(online_moments(c(0, 2, 4), decay = 1 / 2))
#'
#' air <- online_moments(airquality[1:3], use = "pairwise")
#' moments(air)[c("mean", "cor")]
#' @export
moments <- function(s, type = c("unbiased", "population"), center = TRUE, min_obs = NULL) {
  s <- restore_model(s, "s")
  check_class(s, "online_moments")
  read_moments(s, names(moment_dimension_counts), new_moment_readout(type, center, min_obs))
}

read_moments <- function(object, requested, readout) {
  groups <- group_moments_by_rows(requested, object$use, !is.null(object$margins))
  values <- read_moment_state(object, groups$complete, readout)
  if (!is.null(object$margins)) {
    values <- c(values, read_margins(object, groups$marginal, groups$pairwise, readout))
  }
  # data.table renames in place, so the result must not share its names.
  names <- duplicate(object$names)
  Map(
    function(value, dimension_count) {
      switch(
        dimension_count + 1,
        value,
        set_names(value, names),
        matrix(value, object$size, dimnames = if (!is.null(names)) list(names, names))
      )
    },
    values[requested],
    moment_dimension_counts[requested]
  )
}
