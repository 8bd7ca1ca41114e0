# Evaluates a formula's expressions at forecast targets, from the information at each origin: the
# observed data up to the origin, and forecasts of some predictors after it.
#
# The functions here take a `context` with these fields:
#
# rows, h                   The row and the horizon of each target.
# min_h, max_h              The range of all horizons.
# forecast_names            The names of the predictors that have forecasts.
# mask                      The data mask of the rows.
# evaluate_observed(expr)   The value of `expr` at each row.
# get_forecasts(name, k)    A predictor's forecast for `k` time points before each target.

# As `new_evaluator()`, but with a value for each target in `runs`. `target_counts` has the number
# of targets in each series.
new_target_evaluator <- function(
  blueprint,
  variables,
  timeline,
  runs,
  target_counts,
  forecast_names,
  get_forecasts
) {
  # The lags that are evaluated here depend on the horizon, so none is cached.
  evaluate <- new_evaluator(blueprint, variables, timeline, unshifted_exprs = list())
  shared_fields <- list(
    min_h = min(runs$h),
    max_h = max(runs$h + runs$length) - 1L,
    forecast_names = forecast_names
  )
  context <- env(
    !!!shared_fields,
    mask = new_mask(blueprint, variables, timeline),
    evaluate_observed = evaluate,
    get_forecasts = get_forecasts
  )
  # Most terms read only forecasts, and never force these.
  delayedAssign("rows", sequence(runs$length, from = runs$row), assign.env = context)
  delayedAssign("h", sequence(runs$length, from = runs$h), assign.env = context)

  evaluate_series <- function(expr, label, series, target_offset, row_offset) {
    targets <- target_offset + seq_len(target_counts[[series]])
    slice <- slice_timeline(timeline, series, before = row_offset)
    mask <- slice_mask(expr, blueprint, variables, slice)
    series_fields <- list(
      rows = context$rows[targets] - row_offset,
      h = context$h[targets],
      mask = mask,
      evaluate_observed = function(expr) eval(expr, mask),
      get_forecasts = function(name, k) vctrs::vec_slice(get_forecasts(name, k), targets)
    )
    fitted <- blueprint$bases[[label]][[series]] %||% expr
    value <- evaluate_at_targets(fitted, 0, c(shared_fields, series_fields))
    if (is.factor(value)) as.character(value) else strip_basis_attributes(value)
  }

  function(expr, label = deparse_label(expr)) {
    if (!varies_by_row(expr, names(variables))) {
      return(evaluate(expr, label))
    }
    if (!reads_predictor_forecast(expr, 0, context)) {
      return(vctrs::vec_slice(evaluate(expr, label), context$rows))
    }
    with_evaluation_context(expr, label, variables, {
      if (is_rowwise(expr, names(variables), new_formula_environment(blueprint))) {
        evaluate_at_targets(expr, 0, context)
      } else {
        target_offsets <- compute_offsets(target_counts)
        row_offsets <- compute_offsets(timeline$row_counts)
        vctrs::list_unchop(lapply(which(target_counts > 0), function(series) {
          evaluate_series(expr, label, series, target_offsets[[series]], row_offsets[[series]])
        }))
      }
    })
  }
}

# Removes the class and parameters of a basis, which differ between series.
strip_basis_attributes <- function(x) {
  if (is.matrix(x)) matrix(x, nrow(x), dimnames = list(NULL, colnames(x))) else as.vector(x)
}

# Whether `expr`, at `k` time points before some target, reads a forecast.
reads_predictor_forecast <- function(expr, k, context) {
  get_lag_range(expr, context$forecast_names)[[1]] + k < context$max_h
}

# Returns the value of `expr` at `k` time points before each target.
evaluate_at_targets <- function(expr, k, context) {
  if (!varies_by_row(expr, names(context$mask))) {
    return(eval(expr, context$mask))
  }
  delayedAssign(
    "observed",
    vctrs::vec_slice(context$evaluate_observed(wrap_in_lag(expr, k)), context$rows)
  )
  if (!reads_predictor_forecast(expr, k, context)) {
    return(observed)
  }
  if (is.symbol(expr)) {
    forecasts <- context$get_forecasts(as.character(expr), k)
    if (k < context$min_h) {
      return(forecasts)
    }
    indices <- seq_along(context$rows) + length(context$rows) * (context$h > k)
    return(vctrs::vec_slice(append_column(observed, forecasts), indices))
  }
  if (is_calendar_lag(expr)) {
    return(evaluate_target_calendar_lag(expr, k, context, observed))
  }
  switch(
    get_call_name(expr),
    lag = {
      lags <- lapply(set_names(expr[[3]]), function(lag) {
        evaluate_at_targets(expr[[2]], k + lag, context)
      })
      if (length(lags) == 1) lags[[1]] else do.call(cbind, lags)
    },
    difference = evaluate_target_difference(expr, k, context),
    moving_sum = ,
    moving_mean = evaluate_target_window(expr, k, context),
    evaluate_target_call(expr, k, context)
  )
}

# Replaces the observed `values` of a calendar `lag` at the targets where it reads a forecast.
evaluate_target_calendar_lag <- function(lag, k, context, values) {
  distances <- measure_calendar_lag(lag, k, context$evaluate_observed)[context$rows]
  for (distance in unique(distances[which(distances < context$h)])) {
    targets <- which(distances == distance)
    forecasts <- evaluate_at_targets(lag[[2]], as.double(distance), context)
    values <- vctrs::vec_slice(
      append_target_values(values, vctrs::vec_slice(forecasts, targets)),
      replace(seq_along(distances), targets, length(distances) + seq_along(targets))
    )
  }
  values
}

append_target_values <- function(observed, values) {
  if (is.matrix(observed)) rbind(observed, values) else append_column(observed, values)
}

evaluate_target_difference <- function(expr, k, context) {
  call <- match.call(function(x, lag, differences) NULL, expr)
  lag <- eval(call$lag %||% 1, context$mask)
  order <- eval(call$differences %||% 1, context$mask)
  total <- 0
  for (i in 0:order) {
    total <- total + (-1)^i * choose(order, i) * evaluate_at_targets(call$x, k + i * lag, context)
  }
  total
}

# Time points that are forecast for some target are added one at a time. The earlier ones are added
# as one moving sum.
evaluate_target_window <- function(expr, k, context) {
  call <- match.call(function(x, k) NULL, expr)
  width <- eval(call$k, context$mask)
  forecast_count <- min(width, context$max_h - k)
  evaluate_earlier <- function(expr) {
    if (forecast_count < width) evaluate_at_targets(expr, k + forecast_count, context) else 0
  }
  total <- evaluate_earlier(call("moving_sum", call$x, width - forecast_count))
  count <- width
  if (is.infinite(width)) {
    # An expanding window skips missing observations, but a missing forecast makes it NA.
    count <- evaluate_earlier(call("running_count", call$x))
    total[is.na(total)] <- 0
    count[is.na(count)] <- 0
  }
  for (lag in k + seq_len(forecast_count) - 1) {
    value <- evaluate_at_targets(call$x, lag, context)
    if (is.infinite(width)) {
      is_observed <- context$h <= lag + get_lag_range(call$x, context$forecast_names)[[1]]
      is_skipped <- is.na(value) & is_observed
      value[is_skipped] <- 0
      count <- count + !is_skipped
    }
    total <- total + value
  }
  if (get_call_name(expr) == "moving_mean") total / count else total
}

# Any other function must be row-wise. Unless it is known to be, its input is prefixed with the
# observed rows, shuffled. That verifies it, and gives a factor the levels that it has in the data.
evaluate_target_call <- function(expr, k, context) {
  if (is_terminal_expression(expr) || get_call_name(expr) %in% look_back_functions) {
    abort_not_rowwise(expr, context)
  }
  is_per_row <- function(arg) !missing(arg) && varies_by_row(arg, names(context$mask))
  indices <- 1L + which(vapply(as.list(expr)[-1], is_per_row, NA))
  call_with <- function(args) {
    names(args) <- paste0(".", indices)
    eval(as.call(replace(as.list(expr), indices, syms(names(args)))), args, context$mask)
  }
  arg_exprs <- as.list(expr)[indices]
  target_args <- lapply(arg_exprs, evaluate_at_targets, k, context)
  trusted_functions <- setdiff(rowwise_functions, c(level_functions, "interaction"))
  if (get_call_name(expr) %in% trusted_functions && is_standard_function(expr, context$mask)) {
    return(call_with(target_args))
  }
  observed <- context$evaluate_observed(expr)
  row_count <- NROW(observed)
  permutation <- order(make_pseudorandom(row_count, 1))
  prepend_observed <- function(arg, values) {
    append_target_values(vctrs::vec_slice(context$evaluate_observed(arg), permutation), values)
  }
  value <- call_with(Map(prepend_observed, arg_exprs, target_args))
  is_verified <- NROW(value) == row_count + length(context$rows) &&
    has_same_first_rows(value, vctrs::vec_slice(observed, permutation), row_count)
  if (!is_verified) {
    abort_not_rowwise(expr, context)
  }
  vctrs::vec_slice(value, row_count + seq_along(context$rows))
}

abort_not_rowwise <- function(expr, context) {
  name <- intersect(all.vars(expr), context$forecast_names)
  abort_rollfit(
    c(
      "{.code {deparse_label(expr)}} reads other rows of {.var {name}}, so it can't take
       forecasts.",
      i = "Write it with {.fn lag}, {.fn moving_mean}, {.fn moving_sum} or {.fn difference}.",
      i = "Or make it a column of both {.arg data} and {.arg new_data}."
    ),
    "look_back"
  )
}
