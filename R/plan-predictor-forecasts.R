# Inputs of a target that depend on its origin: forecasts of predictors, and the latest known
# weight. `tables` is the list of data frames from `read_predictor_tables()`. `time` is a timeline,
# or a list with its `keys` and `index_name`.

add_predictor_forecasts <- function(plan, tables) {
  if (length(tables) == 0) {
    plan
  } else {
    new_plan(predictor_forecasts = read_plan_predictor_forecasts(plan, tables), from = plan)
  }
}

# Returns a list by predictor name. Each element also has its table's `ex_post` variables and its
# source `backtest`, if any, which `forecast()` extends past the data.
read_plan_predictor_forecasts <- function(plan, tables) {
  predictor_forecasts <- do.call(
    c,
    lapply(unname(tables), function(table) {
      names <- find_forecast_predictors(table, plan$blueprint, plan$timeline)
      if (length(names) > 0) {
        source <- list(backtest = attr(table, "backtest"))
        source$ex_post <- attr(table, "ex_post")
        lapply(read_predictor_forecasts(table, names, plan$timeline), c, source)
      }
    })
  )
  duplicates <- unique(names(predictor_forecasts)[duplicated(names(predictor_forecasts))])
  if (length(duplicates) > 0) {
    abort_rollfit(
      c(
        "{.var {duplicates}} {?is/are} in more than one table of {.arg new_data}.",
        i = "Bind their rows into one table, or drop the column from the others."
      ),
      "data"
    )
  }
  predictor_forecasts
}

# The names of the predictors in `blueprint` for which `table` has forecasts.
find_forecast_predictors <- function(table, blueprint, time) {
  excluded <- c(
    blueprint$response_variables,
    blueprint$per_series,
    names(time$keys),
    time$index_name
  )
  names <- intersect(
    get_forecast_columns(table),
    setdiff(names(blueprint$input_variables), excluded)
  )
  check_operands_known(blueprint, names)
  names
}

get_forecast_columns <- function(table) {
  attr(table, "forecasts") %||% setdiff(names(table), c(".origin", ".target"))
}

# Marks the predictors that `tables` forecast as known at the target.
mark_forecast_predictors <- function(blueprint, tables, time) {
  mark_known_variables(blueprint, unlist(lapply(tables, find_forecast_predictors, blueprint, time)))
}

mark_known_variables <- function(blueprint, names) {
  if (length(names) == 0) {
    return(blueprint)
  }
  new_blueprint(known = union(blueprint$known, names), from = blueprint)
}

# Aborts if a table has no predictor of any of the `blueprints`, or leaks a response.
check_new_data_tables <- function(tables, blueprints, time) {
  for (table in tables) {
    for (blueprint in blueprints) {
      check_no_response_leak(table, blueprint, time)
    }
    predictors <- unlist(lapply(blueprints, find_forecast_predictors, table = table, time = time))
    if (length(predictors) == 0) {
      names <- setdiff(get_forecast_columns(table), c(names(time$keys), time$index_name))
      abort_rollfit(
        c(
          "{.arg new_data} has forecasts of none of the formula's predictors.",
          i = if (length(names) > 0) {
            "It has {.var {names}}. Name each as the formula does."
          }
        ),
        "data"
      )
    }
  }
}

# The attribute `ex_post` names the variables that the table's forecasts read after their origins.
check_no_response_leak <- function(table, blueprint, time) {
  leaked <- intersect(attr(table, "ex_post"), blueprint$response_variables)
  predictors <- find_forecast_predictors(table, blueprint, time)
  if (length(leaked) > 0 && length(predictors) > 0) {
    abort_rollfit(
      c(
        "Forecasts of {.var {predictors}} in {.arg new_data} read the response after the origin.",
        x = "Their model takes {.var {leaked}} as known at the target.",
        i = "Lag {.var {leaked}} in that model, or forecast both together with {.fn cbind}."
      ),
      "look_ahead"
    )
  }
}

# Returns new rows for the times after the end of each series that `predictor_forecasts` cover, at
# most `h` for each series, or NULL if there are none.
build_predictor_future_rows <- function(plan, predictor_forecasts, h = NULL) {
  timeline <- plan$timeline
  indexes <- do.call(
    Map,
    c(vctrs::vec_c, unname(lapply(predictor_forecasts, find_future_forecast_times, timeline)))
  )
  indexes <- lapply(indexes, function(x) utils::head(sort(unique(x)), h %||% max_horizons))
  if (sum(lengths(indexes)) > 0) {
    rows <- vctrs::vec_rep_each(timeline$keys, lengths(indexes))
    rows[[timeline$index_name %||% ".target"]] <- vctrs::list_unchop(indexes)
    rows
  }
}

# Values at the targets ----------------------------------------------------------------------------

# The readout's `offset`, `recursive_lags` and `target_data`, where they differ from the design's.
build_target_readout <- function(plan, requested) {
  schedule <- plan$schedule
  needs_weights <- any(c("forecast_sd", "status") %in% requested) && has_target_weights(plan)
  if (isTRUE(schedule$own) || !needs_weights && length(plan$predictor_forecasts) == 0) {
    return(list())
  }
  runs <- locate_runs(schedule, plan$timeline)
  if (length(runs$row) == 0) {
    return(list())
  }
  readout <- if (length(plan$predictor_forecasts) > 0) {
    with_session(
      plan$blueprint$session,
      sum_known_targets(plan$blueprint, function(blueprint) {
        build_predictor_readout(
          replace(plan, "blueprint", list(blueprint)),
          runs,
          plan$blueprint$exprs
        )
      })
    )
  }
  if (needs_weights) {
    targets <- locate_targets(schedule, plan$timeline)
    readout$target_data$weights <- mark_by_target(get_target_weights(plan, targets))
  }
  readout
}

# Re-evaluates at each target the terms that read a forecast of a predictor. `min_lag_exprs` decides
# which terms those are. It is the blueprint's expressions before `sum_known_targets()` lags them.
build_predictor_readout <- function(plan, runs, min_lag_exprs) {
  blueprint <- plan$blueprint
  design <- plan$design
  exprs <- blueprint$exprs
  target_count <- sum(runs$length)
  term_variables <- list_term_variables(blueprint$terms)
  offsets <- attr(blueprint$terms, "offset")
  if (length(offsets) > 0) {
    term_variables <- c(term_variables, list(offsets))
  }
  reads_after_origin <- function(names) {
    is_read <- vapply(
      min_lag_exprs,
      function(expr) get_lag_range(expr, names)[[1]] < plan$schedule$h,
      NA
    )
    vapply(term_variables, function(variables) any(is_read[variables]), NA)
  }
  reads_forecast <- reads_after_origin(names(plan$predictor_forecasts))
  is_recursive <- !is.null(design$recursive_lags) &&
    any(reads_forecast & reads_after_origin(blueprint$response_variables))
  required <- unique(unlist(term_variables[reads_forecast | is_recursive]))
  check_memory(
    target_count * (sum(design$assign %in% which(reads_forecast)) + length(required)),
    "The targets"
  )

  delayedAssign("row_counts", count_targets_by_series(plan$schedule, runs))
  evaluate <- build_target_evaluator(plan, runs, row_counts)
  frame <- lapply(exprs, function(expr) 0)
  for (label in names(exprs)[required]) {
    value <- evaluate(exprs[[label]], label)
    frame[[label]] <- cast_predictor(value, label, blueprint$codings[[label]])
    check_predictor_forecast_range(frame[[label]], label, target_count)
    if (
      is.factor(frame[[label]]) &&
        uses_any_variable(exprs[[label]], names(plan$predictor_forecasts))
    ) {
      frame[[label]] <- mask_unobserved_levels(frame[[label]], label, plan)
    }
  }
  columns <- which(design$assign %in% which(reads_forecast))
  terms <- list_term_factors(blueprint)[unique(design$assign[columns])]
  x <- if (length(blueprint$codings) > 0) {
    encode_terms(frame, blueprint, row_counts, terms)$x
  } else {
    lapply(term_variables[unique(design$assign[columns])], function(variables) {
      Reduce(`*`, frame[variables])
    })
  }
  readout <- list(target_data = list(terms = columns, x = unname(x)))
  if (length(offsets) > 0 && reads_forecast[[length(term_variables)]]) {
    readout$offset <- mark_by_target(Reduce(`+`, lapply(frame[offsets], as.vector)))
  }
  if (is_recursive) {
    recursion <- find_recursive_lags(
      blueprint,
      design,
      frame,
      plan$timeline,
      new_evaluator(blueprint, plan$variables, plan$timeline),
      plan$schedule$h,
      list(row_counts = row_counts, evaluate = evaluate)
    )
    readout[names(recursion)] <- lapply(recursion, lapply, mark_recursion_by_target)
  }
  readout
}

# Returns a function that evaluates an expression at the targets in `runs`.
build_target_evaluator <- function(
  plan,
  runs,
  row_counts = count_targets_by_series(plan$schedule, runs)
) {
  origins <- list(point_counts = get_origin_points(plan$schedule), counts = plan$schedule$origins)
  if (any(plan$trailing_missing_counts > 0)) {
    # A series with trailing missing responses has predictors and forecasts through its last row.
    origins$point_counts <- origins$point_counts + plan$trailing_missing_counts
    runs$h <- runs$h - plan$trailing_missing_counts[runs$origin]
  }
  cache <- list()
  get_forecast_values <- function(name, k) {
    key <- paste(k, name)
    cache[[key]] <<- cache[[key]] %||%
      look_up_predictor_forecasts(
        plan$predictor_forecasts[[name]],
        name,
        plan$variables[[name]],
        plan$timeline,
        origins,
        runs,
        as.integer(k)
      )
    cache[[key]]
  }
  new_target_evaluator(
    plan$blueprint,
    plan$variables,
    plan$timeline,
    runs,
    row_counts,
    names(plan$predictor_forecasts),
    get_forecast_values
  )
}

count_targets_by_series <- function(schedule, runs) {
  last_runs <- findInterval(cumsum(schedule$origins), runs$origin)
  diff(c(0L, c(0L, cumsum(runs$length))[last_runs + 1L]))
}

# Marks the vectors in a recursive lag's linear `form` as indexed by target instead of by row.
mark_recursion_by_target <- function(form) {
  mark_field <- function(part, field) {
    if (length(part[[field]]) > 1) {
      part[[field]] <- mark_by_target(part[[field]])
    }
    part
  }
  form$lag_terms <- lapply(form$lag_terms, mark_field, "slope")
  mark_field(form, "base")
}

# Sets to NA the levels of `x` that the series did not have by the origin. Otherwise later rows
# would determine whether there is a forecast.
mask_unobserved_levels <- function(x, label, plan) {
  timeline <- plan$timeline
  targets <- locate_targets(plan$schedule, timeline)
  evaluate <- new_evaluator(plan$blueprint, plan$variables, timeline)
  observed <- evaluate(plan$blueprint$exprs[[label]], label)
  observed <- cast_predictor(observed, label, plan$blueprint$codings[[label]])
  series <- get_row_series(timeline)
  encode_cells <- function(codes, series) (series - 1) * nlevels(x) + codes
  target_series <- series[targets$row]
  first_rows <- match(
    encode_cells(as.integer(x), target_series),
    encode_cells(match(levels(observed), levels(x))[observed], series)
  )
  is_observed <- first_rows <=
    count_rows_through(get_origin_points(plan$schedule), timeline)[targets$origin]
  if (!is.null(plan$previous_series$level_encodings[[label]])) {
    level_encodings <- align_level_encodings(
      plan$previous_series$level_encodings[[label]],
      levels(x)
    )
    is_observed <- is_observed | level_encodings[cbind(target_series, as.integer(x))] > 0
  }
  replace(x, !is_observed %in% TRUE, NA)
}

check_predictor_forecast_range <- function(x, label, target_count) {
  max_value <- if (is.double(x)) max(scan_columns(list(x), target_count)[2, ], 0) else 0
  if (max_value > max_magnitude) {
    problem <- if (is.infinite(max_value)) "infinite" else "too large to square"
    abort_rollfit(
      c(
        "{.code {label}} is {problem} at some forecasts in {.arg new_data}.",
        i = "Replace those values with NA."
      ),
      "range"
    )
  }
}

# Weights at the targets ---------------------------------------------------------------------------

has_target_weights <- function(plan) {
  get_weight_lag(plan) < plan$schedule$h ||
    uses_any_variable(plan$blueprint$weights, names(plan$predictor_forecasts))
}

# The maximum horizon at which an origin knows its target's weight.
get_weight_lag <- function(plan) {
  blueprint <- plan$blueprint
  if (!is.call(blueprint$weights)) {
    return(Inf)
  }
  observed <- get_observed_variables(blueprint)
  lags <- vapply(observed, function(name) get_lag_range(blueprint$weights, name)[[1]], 0)
  min(lags[lags > 0], Inf)
}

# The weight of each target or, if that is unknown at the origin, the latest known weight.
get_target_weights <- function(plan, targets) {
  excess_horizons <- as.integer(pmax(targets$h - get_weight_lag(plan), 0))
  targets[c("row", "h")] <- list(targets$row - excess_horizons, targets$h - excess_horizons)
  blueprint <- plan$blueprint
  if (!uses_any_variable(blueprint$weights, names(plan$predictor_forecasts))) {
    return(rep_len(plan$design$weights, plan$design$rows)[targets$row])
  }
  evaluate <- build_target_evaluator(plan, as_single_runs(targets))
  weights <- as.vector(as_doubles(with_session(blueprint$session, evaluate(blueprint$weights))))
  if (any(weights < 0 | is.infinite(weights), na.rm = TRUE)) {
    abort_rollfit("{.arg new_data} makes some {.arg weights} negative or infinite.", "weights")
  }
  weights
}
