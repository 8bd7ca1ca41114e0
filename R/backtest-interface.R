# A backtest is a set of forecasts with their actual values. The parent class "rollfit_backtest"
# provides the forecast table, `accuracy()`, `fitted()`, intervals, conversions, plots and
# comparisons. These access a backtest only through the generics below, so it needs no plan.

new_backtest <- function(fields, class) {
  structure(fields, class = c(class, "rollfit_backtest"))
}

check_backtest <- function(x, arg = caller_arg(x)) {
  if (missing(x) || !inherits(x, "rollfit_backtest")) {
    abort_argument(if (!missing(x)) x, arg, "a backtest, such as that of `roll_lm()`")
  }
}

# Returns the data that `x` forecasts:
#
# timeline    The timeline.
# responses   The response names.
# actual      For each response, its value at each timeline row. See `get_target_actuals()`.
# horizons    The horizons, in increasing order.
# cumulative  "sum" or "mean" for a cumulative response, otherwise NULL.
# summands    Optional. `actual`, including the rows that are summed but not scored.
# partial     TRUE if `actual` is known only at the targets.
get_actuals <- function(x) {
  UseMethod("get_actuals")
}

# Returns the origins, sorted by series and time: their `series`, time `point` (numbered across all
# series) and `time` label. They need not be evenly spaced.
get_origins <- function(x) {
  UseMethod("get_origins")
}

# Returns the targets, sorted by origin and horizon: their `origin` (an index into `get_origins()`),
# timeline `row`, horizon `h` and `series`. All responses have the same targets.
get_targets <- function(x) {
  UseMethod("get_targets")
}

# Returns, for each response, the forecasts of `targets`: `mean`, and the fields for `requested`.
#
# "sd"         `sd`, and a normal distribution on the model's scale: `mu`, `scale` and a list of
#              `transforms`. If there are several, `member` indexes the transform of each target.
# "df"         For t intervals: `df` for each target, or `origin_df` for each origin.
# "status"     `status`, as integer codes.
# "explosive"  `explosive`, the indices of explosive forecasts. It can be cheaper than "status".
# "columns"    `columns`, a data frame to add to the forecast table, or NULL.
get_forecasts <- function(x, targets, requested = character()) {
  UseMethod("get_forecasts")
}

# Returns the forecasts past the end of the data, as a backtest with one origin for each series.
# `options` has the arguments of `forecast()`: `h`, `new_data`, `direct` and `bias_adjust`.
forecast_future <- function(x, options) {
  UseMethod("forecast_future")
}

#' @export
forecast_future.default <- function(x, options) {
  abort_rollfit(
    c(
      "A {.cls {class(x)[[1]]}} backtest holds no model, so it can't forecast past its data.",
      i = "Combine only the results of {.fn roll_lm}, {.fn roll_tune} and {.fn roll_combine}."
    ),
    c("no_model", "argument")
  )
}

# Returns a plot `title`, and the name of the model's `scale` if all forecasts have the same one.
get_plot_labels <- function(x) {
  UseMethod("get_plot_labels")
}

#' @export
get_plot_labels.default <- function(x) {
  list()
}

# Returns the result of `collect_assumptions()` for each model in `x`, named if there are several.
get_assumptions <- function(x) {
  UseMethod("get_assumptions")
}

# Returns the plans of all the models in `x`, or NULL if it has no model.
#' @export
get_assumptions.default <- function(x) {
  list(list(Predictors = "not recorded, so not checked for look-ahead"))
}

list_plans <- function(x) {
  UseMethod("list_plans")
}

#' @export
#' @export
list_plans.default <- function(x) {
  NULL
}

# Actual values -----------------------------------------------------------------------------------

# Returns, for each response, the actual value at each `targets$row` and `targets$h`.
get_target_actuals <- function(actuals, targets) {
  values <- lapply(actuals$actual, `[`, targets$row)
  groups <- if (!is.null(actuals$cumulative)) vctrs::vec_group_loc(targets$h)
  for (i in seq_along(groups$key)) {
    indices <- groups$loc[[i]]
    totals <- get_horizon_actuals(actuals, groups$key[[i]])
    for (r in seq_along(values)) {
      values[[r]][indices] <- totals[[r]][targets$row[indices]]
    }
  }
  values
}

# Returns, for each response, the actual value at horizon `h` for every timeline row.
get_horizon_actuals <- function(actuals, h) {
  if (is.null(actuals$cumulative) || h == 1) {
    return(actuals$actual)
  }
  timeline <- actuals$timeline
  Map(
    function(actual, summands) {
      totals <- compute_moving_totals(
        summands,
        h,
        actuals$cumulative,
        timeline$row_counts,
        timeline$offset
      )
      replace(totals, is.na(actual), NA)
    },
    actuals$actual,
    actuals$summands %||% actuals$actual
  )
}

# Converts `columns`, one for each response, to a vector or matrix in the data's row order.
bind_responses <- function(columns, actuals) {
  names(columns) <- actuals$responses
  values <- if (length(columns) == 1) columns[[1]] else do.call(cbind, columns)
  to_data_order(values, actuals$timeline)
}

# Assumptions -------------------------------------------------------------------------------------

# Returns the assumptions of `plan`, as character vectors named by their labels in `print()`. They
# are printed for all backtests, comparisons and streaming models.
collect_assumptions <- function(plan) {
  inherited <- lapply(plan$predictor_forecasts, function(predictor_forecasts) {
    backtest <- restore_model(predictor_forecasts$backtest, "new_data")
    if (is.null(backtest)) predictor_forecasts$ex_post else get_ex_post_variables(backtest)
  })
  settings <- plan$settings
  ex_post <- find_ex_post_variables(plan$blueprint, plan$timeline, settings$h, is_direct(settings))
  descriptions <- c(
    describe_periods(plan$blueprint, plan$timeline),
    describe_model_lags(plan$blueprint, settings),
    describe_response_scale(plan$blueprint)
  )
  c(
    as.list(descriptions),
    list(
      "Ex ante" = names(inherited)[lengths(inherited) == 0],
      # A variable inherited from `new_data` is named by the predictor whose forecast reads it.
      "Ex post" = c(
        setdiff(ex_post, names(inherited)),
        set_names(unlist(inherited) %||% character(), rep(names2(inherited), lengths(inherited)))
      )
    )
  )
}

# Returns the assumptions of every model in the named list `members`. A nested model is named by its
# path, such as "auto/level".
collect_member_assumptions <- function(members) {
  nested <- Map(
    function(member, name) {
      models <- get_assumptions(member)
      set_names(models, if (length(models) == 1) name else paste0(name, "/", names(models)))
    },
    unname(members),
    names(members)
  )
  do.call(c, nested)
}

# Returns the variables that any model in `x` reads after the origin.
get_ex_post_variables <- function(x) {
  unique(unlist(lapply(get_assumptions(x), `[[`, "Ex post"), use.names = FALSE))
}

assumption_suffixes <- c(
  "Ex ante" = "as forecast by the origin",
  "Ex post" = "taken as known at the target"
)

max_lines_per_assumption <- 6

# Converts the result of `get_assumptions()` to fields for `format_fields()`. Models with the same
# value share a line, which names them if there are several `models`.
format_assumptions <- function(models) {
  labels <- unique(unlist(lapply(models, names)))
  unlist(lapply(labels, function(label) {
    values <- vapply(models, function(model) format_assumption(model[[label]], label), "")
    lines <- vapply(
      setdiff(values, ""),
      function(value) {
        if (length(models) == 1) value else paste0(value, ", in ", format_members(values == value))
      },
      ""
    )
    if (length(lines) > max_lines_per_assumption) {
      omitted <- values %in% names(lines)[-seq_len(max_lines_per_assumption - 1)]
      lines <- c(
        utils::head(lines, max_lines_per_assumption - 1),
        paste("others, in", toString(names(values)[omitted]))
      )
    }
    set_names(lines, rep.int(label, length(lines)))
  }))
}

format_assumption <- function(values, label) {
  if (length(values) == 0) {
    return("")
  }
  sources <- names2(values)
  values <- ifelse(nzchar(sources), paste0(values, " (through forecasts of ", sources, ")"), values)
  suffix <- assumption_suffixes[names(assumption_suffixes) == label]
  paste(c(toString(values, 100), suffix), collapse = " ")
}

# Lists the names of the TRUE elements of `is_selected`, or of the FALSE ones if that is shorter.
format_members <- function(is_selected) {
  if (all(is_selected)) {
    paste("all", length(is_selected), "models")
  } else if (sum(is_selected) > 4 && mean(is_selected) > 0.5) {
    paste("all but", toString(names(is_selected)[!is_selected]))
  } else {
    toString(names(is_selected)[is_selected])
  }
}
