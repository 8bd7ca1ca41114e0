# Returns a sample distribution for each `mean`: the mean plus each past error in `histories`,
# which is from `list_error_histories()`. Its quantiles are the conformal limits at any level.
build_conformal_distributions <- function(mean, histories) {
  check_installed("distributional")
  samples <- Map(
    function(mean, history) mean + history$errors[!is.na(history$errors)],
    mean,
    histories
  )
  distributional::new_dist(
    x = samples,
    mean = mean,
    record = histories,
    class = c("dist_rollfit_conformal", "dist_sample")
  )
}

#' @exportS3Method stats::quantile
quantile.dist_rollfit_conformal <- function(x, p, ...) {
  vapply(
    p,
    function(p) {
      # `0.5 - 80 / 200` is slightly below 0.1, which could select the adjacent order statistic.
      tail <- round(min(p, 1 - p), 12)
      if (!isTRUE(tail > 0)) {
        return(sign(p - 0.5) * Inf)
      }
      x[["mean"]] +
        compute_final_offsets(list(x[["record"]]), tail)[[if (p < 0.5) "lower" else "upper"]]
    },
    0
  )
}

#' @export
mean.dist_rollfit_conformal <- function(x, ...) {
  x[["mean"]]
}

#' @export
format.dist_rollfit_conformal <- function(x, ...) {
  sprintf("conformal[%d]", length(x[["x"]]))
}

# The `dist_sample` methods would drop the class, which changes the mean and the quantiles.
#' @export
Ops.dist_rollfit_conformal <- function(e1, e2) {
  operator <- .Generic
  fun <- get(operator)
  if (!operator %in% c("+", "-", "*", "/", "^")) {
    NextMethod()
  } else if (missing(e2)) {
    transform_conformal(e1, fun)
  } else if (is.numeric(e2)) {
    transform_conformal(e1, function(x) fun(x, e2))
  } else if (is.numeric(e1)) {
    transform_conformal(e2, function(x) fun(e1, x))
  } else if (identical(class(e1), class(e2))) {
    combine_conformals(e1, e2, fun)
  } else {
    NextMethod()
  }
}

#' @export
Math.dist_rollfit_conformal <- function(x, ...) {
  fun <- get(.Generic)
  transform_conformal(x, function(x) fun(x, ...))
}

new_conformal_element <- function(mean, history) {
  vctrs::vec_data(build_conformal_distributions(mean, list(history)))[[1]]
}

# Returns the distribution of `fun(x)`, whose point forecast is `fun` of the mean. Quantiles are
# order statistics, so a monotone `fun` maps them exactly.
transform_conformal <- function(x, fun) {
  history <- x[["record"]]
  mean <- fun(x[["mean"]])
  history$errors <- fun(x[["mean"]] + history$errors) - mean
  new_conformal_element(mean, history)
}

# Returns the distribution of `fun(x, y)`. Errors are paired by origin, which preserves their
# correlation. If no origins match, they are paired by position from the end.
combine_conformals <- function(x, y, fun) {
  x_history <- x[["record"]]
  y_history <- y[["record"]]
  rows <- match(x_history$origins, y_history$origins)
  if (all(is.na(rows))) {
    rows <- seq_along(rows) + length(y_history$origins) - length(rows)
  }
  paired <- which(rows >= 1)
  mean <- fun(x[["mean"]], y[["mean"]])
  values <- fun(
    x[["mean"]] + x_history$errors[paired],
    y[["mean"]] + y_history$errors[rows[paired]]
  )
  new_conformal_element(
    mean,
    list(
      errors = values - mean,
      origins = x_history$origins[paired],
      h = max(x_history$h, y_history$h)
    )
  )
}
