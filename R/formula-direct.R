# Checks that a formula reads only what is available at the origin, and derives the blueprint of
# each direct horizon.

# Returns the variables that are available only up to the origin.
get_observed_variables <- function(blueprint) {
  setdiff(names(blueprint$input_variables), blueprint$known)
}

# Rejects a predictor that an iterated forecast at horizon `h` would read after the origin. Only
# the responses have forecasts to substitute.
check_no_future_reads <- function(blueprint, h) {
  names <- names(blueprint$input_variables)
  for (name in names[!names %in% c(blueprint$known, blueprint$response_variables)]) {
    min_lags <- vapply(blueprint$exprs, function(expr) get_lag_range(expr, name)[[1]], 0)
    if (any(min_lags < h)) {
      abort_rollfit(
        c(
          "{.code {names(which.min(min_lags))}} would read {.var {name}} after the origin.",
          x = "Its lag is {min(min_lags)}, and the longest horizon is {h}.",
          i = "To fit each horizon on what its origin knew, use {.code roll_lm(direct = TRUE)}.",
          i = "If it is known ahead, write {.code known({name})}.",
          i = "To use forecasts of it, give them to {.fn roll_lm} as {.arg new_data}.",
          i = "To forecast it too, make it a response of {.fn roll_lm} with {.fn cbind}."
        ),
        "look_ahead"
      )
    }
  }
}

# A target's `split` group is the same at every horizon, so it must be known `h` time points ahead.
check_split_known <- function(blueprint, h) {
  observed <- union(get_observed_variables(blueprint), blueprint$response_variables)
  for (expr in blueprint$split) {
    if (get_lag_range(expr, observed)[[1]] < h) {
      abort_rollfit(
        c(
          "{.arg split} reads {.code {deparse_label(expr)}}, which the origin does not know.",
          i = "Lag it by at least {h}."
        ),
        "look_ahead"
      )
    }
  }
}

# Direct horizons ---------------------------------------------------------------------------------

# Returns the blueprint of the regression for horizon `h`. Its terms keep their labels.
shift_blueprint <- function(blueprint, h) {
  responses <- lapply(blueprint$responses, accumulate_response, h)
  if (blueprint$direct_lag_rule == "minimal") {
    return(new_blueprint(responses = responses, from = shift_lags_minimally(blueprint, h)))
  }
  shifted <- shift_weights(map_shifted_lags(blueprint, function(lag) shift_lag(lag, h)), h)
  statistic <- get_cumulative_kind(blueprint)
  known_sum <- if (!is.null(statistic) && h > 1) {
    # `earliest` has the predictors at the sum's first time point, which have the longest lags.
    list(statistic = statistic, length = h, earliest = lag_known_predictors(shifted, h - 1)$exprs)
  }
  new_blueprint(responses = responses, known_sum = known_sum, from = shifted)
}

# Replaces a cumulative response by the moving sum or mean of its last `h` time points.
accumulate_response <- function(response, h) {
  if (is.null(response$cumulative)) {
    return(response)
  }
  total <- call(paste0("moving_", response$cumulative), response$expr, as.double(h))
  list(expr = total, variable = total, transform = list())
}

shift_lag <- function(lag, h) {
  if (is_seasonal_lag(lag)) shift_seasonal_lag(lag, h) else call("lag", lag[[2]], lag[[3]] + h - 1)
}

# Shifts the lags in `weights`, so that a training row has the weight that its forecast would have.
shift_weights <- function(blueprint, h) {
  if (!is.call(blueprint$weights)) {
    return(blueprint)
  }
  observed <- get_observed_variables(blueprint)
  shift <- function(expr) {
    rewrite_shifted_lags(expr, observed, function(lag) shift_lag(lag, h), identity)
  }
  weights <- shift(blueprint$weights)
  bases <- blueprint$bases
  # The bases of weights are stored under their expression's label.
  weight_bases <- bases[[deparse_label(blueprint$weights)]]
  if (!is.null(weight_bases)) {
    bases[[deparse_label(weights)]] <- lapply(weight_bases, shift)
  }
  new_blueprint(weights = weights, bases = bases, from = blueprint)
}

# Returns `blueprint` with each known subexpression of its predictors lagged by `k`.
lag_known_predictors <- function(blueprint, k) {
  row_variables <- names(blueprint$input_variables)
  map_shifted_lags(blueprint, identity, function(expr) {
    if (varies_by_row(expr, row_variables)) wrap_in_lag(expr, k) else expr
  })
}

# Whether the predictors at horizon `h` equal those at horizon 1, lagged by `h - 1`.
has_uniform_lag_shift <- function(blueprint, h) {
  shifted <- map_shifted_lags(blueprint, function(lag) call("lag", lag[[2]], lag[[3]] + h - 1))
  without_lags <- map_shifted_lags(blueprint, function(lag) 0)$exprs
  !identical(without_lags, blueprint$exprs) &&
    all(blueprint$rowwise) &&
    !any(vapply(without_lags, varies_by_row, NA, names(blueprint$input_variables))) &&
    identical(shifted$exprs, shift_blueprint(blueprint, h)$exprs)
}

# The "minimal" `direct_lag_rule`: increases each lag only until it is observed at horizon `h` and
# exceeds the next shorter lag of the same expression. At `h = 3`, lags 1, 2, 12 become 3, 4, 12.
shift_lags_minimally <- function(blueprint, h) {
  observed <- get_observed_variables(blueprint)
  lags <- as.list(Filter(
    function(lag) uses_any_variable(lag, observed),
    find_calls(blueprint$exprs, "lag")
  ))
  labels <- vapply(lags, function(lag) deparse_label(lag[[2]]), "")
  orders <- lapply(split(lags, labels), function(x) sort(unique(unlist(lapply(x, `[[`, 3)))))
  rewrite <- function(expr) {
    if (is_terminal_expression(expr) || !uses_any_variable(expr, observed)) {
      return(expr)
    }
    if (!is_lag(expr)) {
      return(map_call_arguments(expr, rewrite))
    }
    old_orders <- orders[[deparse_label(expr[[2]])]] %||% expr[[3]]
    ranks <- seq_along(old_orders) - 1
    new_orders <- cummax(pmax(old_orders, h - get_lag_range(expr[[2]], observed)[[1]]) - ranks) +
      ranks
    call("lag", expr[[2]], new_orders[match(expr[[3]], old_orders)])
  }
  map_predictors(blueprint, function(expr, label) rewrite(expr))
}

# Rewriting lags ----------------------------------------------------------------------------------

# Returns `blueprint` with `on_lag()` applied to each lag that shifts with the horizon, and
# `on_other()` to each maximal subexpression that contains no such lag.
map_shifted_lags <- function(blueprint, on_lag, on_other = identity) {
  shifted_names <- find_shifted_variables(blueprint)
  map_predictors(blueprint, function(expr, label) {
    rewrite_shifted_lags(expr, shifted_names[[label]], on_lag, on_other)
  })
}

rewrite_shifted_lags <- function(expr, names, on_lag, on_other) {
  if (!uses_any_variable(expr, names)) {
    on_other(expr)
  } else if (is_lag(expr) && is_shiftable_lag(expr, names)) {
    on_lag(expr)
  } else if (is_terminal_expression(expr)) {
    expr
  } else {
    map_call_arguments(expr, rewrite_shifted_lags, names, on_lag, on_other)
  }
}

# FALSE for a lag that reads `names` only through seasonal lags. Those inner lags shift instead.
is_shiftable_lag <- function(lag, names) {
  is.symbol(lag[[2]]) ||
    is_seasonal_lag(lag) ||
    uses_any_variable(drop_seasonal_lags(lag[[2]]), names)
}

# Returns, for each predictor, the variables whose lags shift. These are the observed variables, and
# known variables that are lagged in the same term, so that `I(lag(y) - lag(x))` stays equal to
# `lag(y - x)`. A variable inside `known()` does not shift.
find_shifted_variables <- function(blueprint) {
  observed <- get_observed_variables(blueprint)
  exprs <- blueprint$exprs
  if (!uses_any_variable(as.expression(Filter(is.call, exprs)), blueprint$known)) {
    return(lapply(exprs, function(expr) observed))
  }
  reads_observed <- vapply(exprs, uses_any_variable, NA, observed)
  terms <- c(list_term_variables(blueprint$terms), attr(blueprint$terms, "offset"))
  in_known_term <- unlist(Filter(function(indices) !any(reads_observed[indices]), terms))
  find_names <- function(expr, index) {
    known <- if (!index %in% in_known_term) {
      intersect(blueprint$known, all.vars(expr))
    }
    is_shifted <- function(name) {
      get_lag_range(expr, name)[[1]] > 0 &&
        !name %in% list_symbol_names(find_calls(list(expr), "known"))
    }
    c(observed, Filter(is_shifted, known))
  }
  Map(find_names, exprs, seq_along(exprs))
}

# Returns `blueprint` with `rewrite(expr, label)` in place of each predictor, and of each series'
# copy of it in `bases`.
map_predictors <- function(blueprint, rewrite) {
  exprs <- blueprint$exprs
  exprs[] <- Map(rewrite, exprs, names(exprs))
  bases <- blueprint$bases
  for (label in intersect(names(Filter(length, bases)), names(exprs))) {
    # The copies differ only in their constants, so they change only if the predictor does.
    if (!identical(exprs[[label]], blueprint$exprs[[label]])) {
      bases[label] <- list(lapply(bases[[label]], function(x) if (!is.null(x)) rewrite(x, label)))
    }
  }
  new_blueprint(exprs = exprs, bases = bases, from = blueprint)
}
