# Plans for `loo_lm()`. Each block of left-out time points is a set of targets with one origin.

# Schedules an origin just before each block. It trains on the rows both before and after the block.
schedule_leave_out <- function(plan) {
  point_counts <- plan$timeline$point_counts
  block <- plan$settings$block
  if (block >= max(point_counts)) {
    abort_rollfit(
      c(
        "With {.code block = {block}}, no time points remain to train on.",
        i = "The longest series has {max(point_counts)}. Give more data, or a smaller {.arg block}."
      ),
      "too_short"
    )
  }
  schedule <- list(
    point_counts = point_counts,
    n_train = integer(length(point_counts)),
    origins = (point_counts - 1L) %/% block + 1L,
    point_rows = plan$timeline$point_rows,
    step = block,
    h = block,
    gap = plan$settings$gap
  )
  plan <- new_plan(schedule = schedule, from = plan)
  check_window_underflow(plan)
  plan
}

# Returns the unscheduled plan of a `fit` from `lm()`. Rows that `lm()` dropped become gaps, so they
# still count toward blocks. Results include them only under `na.exclude`.
build_lm_plan <- function(fit, settings) {
  frame <- with_error_context(stats::model.frame(fit), "Can't find the data of the fit.", "data")
  row_count <- nrow(frame) + length(fit$na.action)
  order <- if (row_count > nrow(frame)) {
    replace(rep.int(NA_integer_, row_count), -fit$na.action, seq_len(nrow(frame)))
  }
  timeline <- new_single_series_timeline(row_count, order = order, data_rows = nrow(frame))
  as_column <- function(x) if (!is.null(x)) duplicate(to_timeline_order(as_doubles(x), timeline))
  x <- stats::model.matrix(stats::terms(fit), frame, fit$contrasts)
  dimnames(x) <- list(NULL, colnames(x))
  if (settings$ridge == 0 && anyNA(fit$coefficients)) {
    x <- x[, !is.na(as.matrix(fit$coefficients)[, 1]), drop = FALSE]
  }
  actual <- split_columns(as_column(frame[[1]]), names(frame)[[1]])
  check_column_limit(ncol(x), "formula")
  columns <- list(
    intercept = attr(stats::terms(fit), "intercept") == 1,
    x = list(as_column(x)),
    terms = colnames(x),
    y = actual,
    actual = actual,
    responses = make.unique(names(actual)),
    transforms = rep(list(list()), length(actual)),
    offset = as.vector(as_column(stats::model.offset(frame))) %||% 0,
    weights = as.vector(as_column(stats::model.weights(frame))) %||% 1
  )
  design <- new_checked_design(columns, timeline)
  if (inherits(fit$na.action, "exclude")) {
    timeline <- new_single_series_timeline(row_count)
  }
  new_plan(formula = stats::formula(fit), timeline = timeline, design = design, settings = settings)
}

# Wraps `loo` as a backtest. Its origins train on later rows, so it is valid only for the forecast
# table and its accuracy.
as_block_backtest <- function(loo) {
  new_roll_lm(loo$plan, NULL, loo$results)
}

# Returns text such as "5 at a time, and 2 on either side".
describe_blocks <- function(settings) {
  gap <- if (settings$gap > 0) paste(", and", settings$gap, "on either side")
  paste0(settings$block, " at a time", gap)
}
