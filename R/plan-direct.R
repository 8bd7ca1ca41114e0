# A direct plan has one regression for each horizon, and an iterated plan has one for all. A direct
# plan stores the design of horizon 1, and builds the others on demand.

# Returns the list of `f(horizon_plan, h)` over the plan's regressions.
map_horizons <- function(plan, f) {
  UseMethod("map_horizons")
}

#' @export
map_horizons.rollfit_plan <- function(plan, f) {
  list(f(plan, 1L))
}

#' @export
map_horizons.rollfit_direct_plan <- function(plan, f) {
  with_cache(lapply(get_horizons(plan$settings), function(h) f(build_horizon_plan(plan, h), h)))
}

# Returns the plan of the regression that forecasts horizon `h`, which is never a direct plan.
# Under `with_cache()`, horizons share the columns that do not depend on `h`.
build_horizon_plan <- function(plan, h) {
  UseMethod("build_horizon_plan")
}

#' @export
build_horizon_plan.rollfit_plan <- function(plan, h) {
  plan
}

#' @export
build_horizon_plan.rollfit_direct_plan <- function(plan, h) {
  timeline <- plan$timeline
  blueprint <- shift_blueprint(plan$blueprint, h)
  design <- plan$design
  states <- plan$initial_states
  if (!identical(blueprint, plan$blueprint)) {
    design <- sum_known_terms(blueprint, timeline, function(blueprint) {
      learn <- function(...) blueprint
      build_design(blueprint, plan$variables, timeline, 1L, learn, plan$blueprint$exprs)$design
    })
    if (!is.null(states)) design <- exclude_trained_rows(design, timeline, plan$previous_series)
  }
  if (!has_horizon(plan$checkpoint, h)) {
    design <- exclude_from_training(design)
    states <- NULL
  } else if (!is.null(states)) {
    # `states` is ordered by horizon.
    horizons <- get_horizons(plan$checkpoint$settings)
    states <- states[rep(horizons, each = length(states) / length(horizons)) == h]
  }
  plan <- new_plan(
    blueprint = blueprint,
    design = design,
    initial_states = states,
    settings = replace(plan$settings, c("h", "horizons", "direct"), list(h, h, FALSE)),
    schedule = if (!is.null(plan$schedule)) restrict_to_horizon(plan$schedule, h),
    from = plan
  )
  if (!is.null(plan$schedule)) {
    check_window_underflow(plan)
  }
  plan
}

restrict_to_horizon <- function(schedule, h) {
  replace(schedule, c("first_h", "h"), list(h, h))
}

# Running totals -----------------------------------------------------------------------------------

# The expressions that moving means and sums with `k = Inf` accumulate, over all horizons. Each
# direct horizon may lag them differently.
list_model_running_totals <- function(blueprint, settings) {
  exprs <- find_running_totals(list_model_expressions(blueprint))
  if (length(exprs) == 0 || !is_direct(settings)) {
    return(exprs)
  }
  shifted_exprs <- lapply(get_horizons(settings), function(h) {
    shifted <- shift_blueprint(blueprint, h)
    lags <- as.double(seq_len((shifted$known_sum$length %||% 1) - 1))
    summands <- lapply(lags, function(k) lag_known_predictors(shifted, k)$exprs)
    c(list_model_expressions(shifted), do.call(c, summands))
  })
  find_running_totals(c(list_model_expressions(blueprint), do.call(c, shifted_exprs)))
}

# The running totals that a checkpoint stores in place of the first `dropped_counts` time points of
# each series.
compute_totals_before <- function(plan, dropped_counts, blueprint = plan$blueprint) {
  exprs <- list_model_running_totals(blueprint, plan$settings)
  if (length(exprs) == 0) {
    return(NULL)
  }
  timeline <- plan$timeline
  evaluate <- new_evaluator(blueprint, plan$variables, timeline)
  totals <- lapply(exprs, function(expr) {
    last_rows <- (dropped_counts + get_lag_depth(expr)) * (dropped_counts + timeline$offset > 0)
    x <- with_session(blueprint$session, as_doubles(evaluate(expr)))
    x[sequence(timeline$row_counts) > rep.int(last_rows, timeline$row_counts)] <- NA
    compute_running_window(x, expr, "totals", timeline)
  })
  vctrs::new_data_frame(totals, n = length(timeline$row_counts))
}

# Descriptions of lags, for `print()` --------------------------------------------------------------

# With more horizons than this, only the first two and the last are described.
max_described_horizons <- 4

# Returns a named character vector of print fields, or NULL. A direct model has a field for each
# horizon. An iterated model has one only if a lag depends on the calendar.
describe_model_lags <- function(blueprint, settings) {
  if (!is_direct(settings)) {
    lags <- if (has_span_lags(blueprint$exprs)) describe_lags(blueprint)
    return(if (length(lags) > 0) c(Lags = lags))
  }
  horizons <- get_horizons(settings)
  if (length(horizons) > max_described_horizons) {
    horizons <- horizons[c(1, 2, length(horizons))]
  }
  fields <- unlist(lapply(horizons, function(h) describe_lags(shift_blueprint(blueprint, h))))
  if (length(fields) > 0) set_names(fields, paste("Lags, h =", horizons))
}

# Returns text such as "y at 5 to 7, 48; x at 5", or NULL if no observed variable is lagged.
describe_lags <- function(blueprint) {
  lags <- list()
  map_shifted_lags(new_blueprint(bases = list(), from = blueprint), function(lag) {
    lags[[length(lags) + 1]] <<- lag
    lag
  })
  labels <- vapply(lags, function(lag) deparse_label(lag[[2]]), "")
  is_calendar <- vapply(lags, is_calendar_lag, NA)
  parts <- vapply(
    unique(labels),
    function(label) {
      orders <- unlist(lapply(lags[labels == label & !is_calendar], `[[`, 3))
      calendar_lags <- vapply(
        lags[labels == label & is_calendar],
        function(lag) {
          period <- as_duration(lag$period[[2]])$label
          paste0("the same position in the ", period, " (lag ", lag[[3]][[1]], " or more)")
        },
        ""
      )
      paste(label, "at", toString(c(format_integer_ranges(orders), unique(calendar_lags))))
    },
    ""
  )
  if (length(parts) > 0) paste(parts, collapse = "; ")
}

# Formats each run of consecutive integers in `x` as "5 to 7".
format_integer_ranges <- function(x) {
  x <- sort(unique(as.integer(x)))
  first <- x[!(x - 1L) %in% x]
  last <- x[!(x + 1L) %in% x]
  paste0(first, ifelse(last > first, paste(" to", last), ""))
}
