# The backtest methods of "roll_combine". A `rule` is a list of `method` and `half_life`.

combination_version <- 3L

combining_methods <- c("mean", "median", "inverse_mse", "best", "stack")

new_combination <- function(members, rule) {
  fields <- c(
    list(version = combination_version, members = members, rule = rule),
    align_backtests(members)
  )
  new_backtest(fields, "roll_combine")
}

#' @export
restore_model.roll_combine <- function(x, arg, ...) {
  x <- migrate_actuals(x)
  types <- list(
    members = "list",
    rule = "list",
    actuals = "list",
    origins = "list",
    targets = "list",
    target_indices = "list"
  )
  check_saved_object(x, "roll_combine", combination_version, arg = arg, types = types, function(x) {
    list(
      members = length(x$members) > 0 && all(vapply(x$members, is.object, NA)),
      target_indices = length(x$target_indices) == length(x$members),
      "rule$method" = is_string(x$rule$method, combining_methods),
      targets = vapply(x$targets, is_count_vector, NA, length(x$targets$row))
    )
  })
  x$actuals$timeline <- restore_timeline(x$actuals$timeline, paste0(arg, "$actuals$timeline"))
  paths <- paste0(arg, "$members[[", seq_along(x$members), "]]")
  x$members <- Map(restore_model, x$members, paths, MoreArgs = list(...))
  x
}

#' @export
get_actuals.roll_combine <- function(x) {
  x$actuals
}

#' @export
get_origins.roll_combine <- function(x) {
  x$origins
}

#' @export
get_targets.roll_combine <- function(x) {
  # `h` becomes a column of the forecast table, which data.table could modify in place.
  replace(x$targets, "h", list(duplicate(x$targets$h)))
}

#' @export
get_plot_labels.roll_combine <- function(x) {
  list(title = describe_rule(x$rule, length(x$members), "member"))
}

#' @export
get_assumptions.roll_combine <- function(x) {
  collect_member_assumptions(x$members)
}

#' @export
list_plans.roll_combine <- function(x) {
  do.call(c, lapply(unname(x$members), list_plans))
}

describe_rule <- function(rule, count, noun) {
  name <- switch(rule$method, inverse_mse = "inverse-MSE blend", best = "best so far", rule$method)
  paste0("The ", name, " of ", format_number(count), " ", noun, if (count != 1) "s")
}

has_estimated_weights <- function(rule) {
  !rule$method %in% c("mean", "median")
}

# Forecasts ---------------------------------------------------------------------------------------

#' @export
get_forecasts.roll_combine <- function(x, targets, requested = character()) {
  combine_backtests(x, targets, get_member_forecasts(x, requested), x$rule, requested)
}

# Returns the result of `get_forecasts()` for each member, aligned to the targets of `x`.
get_member_forecasts <- function(x, requested = character()) {
  requested <- intersect(requested, c("sd", "status", "explosive"))
  Map(
    function(member, indices) {
      targets <- if (is.null(indices)) x$targets else get_targets(member)
      lapply(get_forecasts(member, targets, requested), slice_forecasts, indices)
    },
    unname(x$members),
    x$target_indices
  )
}

# Implements `get_forecasts()` for `x` by applying `rule` to its members' `forecasts`. `requested`
# may also include "weights".
combine_backtests <- function(x, targets, forecasts, rule, requested) {
  times <- new_availability_times(x, targets)
  actual <- get_target_actuals(get_actuals(x), targets)
  lapply(seq_along(actual), function(r) {
    members <- lapply(forecasts, `[[`, r)
    has_explosive <- any(lengths(lapply(members, `[[`, "explosive")) > 0)
    has_status <- any(c("status", if (has_explosive) "explosive") %in% requested)
    members <- lapply(members, as_member_columns, "sd" %in% requested, has_status)
    combined <- combine_members(members, times, actual[[r]], rule, "weights" %in% requested)
    as_normal_forecasts(mark_fallback_forecasts(combined, members, x), targets)
  })
}

# Converts `forecasts` to a member for `combine_members()`.
as_member_columns <- function(forecasts, has_sd = FALSE, has_status = FALSE) {
  status <- forecasts[["status"]]
  if (has_status && length(status) == 0) {
    status <- rep.int(get_status_code("ok"), length(forecasts$mean))
    status[forecasts$explosive] <- get_status_code("explosive")
  }
  list(
    mean = as.double(forecasts$mean),
    sd = if (has_sd) as.double(forecasts[["sd"]]),
    status = if (has_status) as.integer(status)
  )
}

as_normal_forecasts <- function(combined, targets) {
  c(
    combined,
    list(
      mu = combined$mean,
      scale = combined$sd,
      transforms = list(list()),
      origin_df = rep.int(Inf, max(targets$origin, 0L)),
      explosive = which(combined$status == get_status_code("explosive"))
    )
  )
}

#' @export
forecast_future.roll_combine <- function(x, options) {
  horizons <- lapply(x$members, function(member) as.integer(get_actuals(member)$horizons))
  if (is.null(options$h) && is.null(options$new_data) && !all_identical(horizons)) {
    options$h <- sort(unique(unlist(horizons, use.names = FALSE)))
  }
  combine_futures(x, lapply(x$members, forecast_future, options), x$rule, get_member_forecasts(x))
}

# Combines the members' `futures` by `rule`. `past_forecasts`, their backtest forecasts, is
# evaluated only if `rule` estimates weights.
combine_futures <- function(x, futures, rule, past_forecasts) {
  actuals <- get_actuals(x)
  joint <- align_futures(futures, actuals$timeline)
  targets <- get_targets(x)
  past_indices <- if (has_estimated_weights(rule)) seq_along(targets$row) else integer()
  targets <- slice_columns(targets, past_indices)
  actual <- get_target_actuals(actuals, targets)

  # Append the future targets to the backtest's, at an origin where all actual values are known.
  series_count <- length(actuals$timeline$row_counts) + 1L
  series <- c(targets$series, replace(joint$series, is.na(joint$series), series_count))
  order <- order(series, method = "radix")
  future_indices <- length(past_indices) + seq_along(joint$series)
  origins <- get_origins(x)$point[targets$origin]
  origins <- c(origins, rep.int(sum(actuals$timeline$point_counts), length(future_indices)))
  h <- c(targets$h, joint$targets$h)
  times <- list(
    row_counts = tabulate(series, series_count),
    origins = as.integer(origins)[order],
    horizons = h[order],
    max_horizon = max(h)
  )
  empty <- rep.int(NA, length(past_indices))
  new_joint_future(
    joint$plan,
    lapply(seq_along(actual), function(r) {
      members <- lapply(seq_along(futures), function(i) {
        history <- list(
          mean = if (length(past_indices) > 0) past_forecasts[[i]][[r]]$mean,
          sd = empty,
          status = empty
        )
        slice_columns(
          Map(c, history, as_member_columns(joint$forecasts[[i]][[r]], TRUE, TRUE)),
          order
        )
      })
      combined <- combine_members(members, times, actual[[r]][order], rule)
      combined <- mark_fallback_forecasts(combined, members, x)
      combined <- slice_columns(combined[c("mean", "sd", "status")], order(order)[future_indices])
      as_normal_forecasts(combined, joint$targets)
    })
  )
}

# Returns the forecast table's rows, each repeated for every `member`, with its `weight`.
build_weight_rows <- function(x) {
  member_count <- length(x$members)
  check_memory(8 * member_count * length(x$targets$row) * length(x$actuals$actual), "The weights")
  combined <- combine_backtests(x, x$targets, get_member_forecasts(x), x$rule, "weights")
  weights <- do.call(
    rbind,
    lapply(combined, function(response) matrix(response$weights, member_count))
  )
  data_indices <- which(is_data_row(x$actuals$timeline, x$targets$row))
  weight <- as.vector(weights[, data_indices])
  c(
    slice_columns(x$targets, rep(data_indices, each = nrow(weights))),
    list(
      response = rep_len(rep(seq_along(combined), each = member_count), length(weight)),
      member = rep_len(seq_len(member_count), length(weight)),
      weight = weight
    )
  )
}

# Missing predictors ------------------------------------------------------------------------------

# Sets the status of `combined` to `missing_predictor` where a target lacks a predictor and none of
# the `members` of `x` that read it has a forecast.
mark_fallback_forecasts <- function(combined, members, x) {
  if (length(combined$status) == 0) {
    return(combined)
  }
  code <- get_status_code("missing_predictor")
  predictors <- list_member_predictors(x)
  member_sets <- lapply(unique(unlist(predictors)), function(name) {
    which(vapply(predictors, function(names) name %in% names, NA))
  })
  for (ids in unique(member_sets)) {
    is_missing <- Reduce(`|`, lapply(members[ids], function(member) member$status == code))
    rows <- which(is_missing & combined$status == get_status_code("ok"))
    for (member in members[ids]) {
      rows <- rows[is.na(member$mean[rows])]
    }
    combined$status[rows] <- code
  }
  combined
}

# Returns the result of `list_predictors()` for each member or candidate of `x`.
list_member_predictors <- function(x) {
  UseMethod("list_member_predictors")
}

#' @export
list_member_predictors.roll_combine <- function(x) {
  lapply(x$members, function(member) unlist(lapply(list_plans(member), list_predictors)))
}

# Returns the variables in the terms of `plan`, excluding the responses, keys and index.
list_predictors <- function(plan) {
  blueprint <- plan$blueprint
  variables <- names(do.call(c, lapply(unname(blueprint$exprs), find_variables)))
  excluded <- c(blueprint$response_variables, names(plan$timeline$keys), plan$timeline$index_name)
  setdiff(intersect(names(blueprint$input_variables), variables), excluded)
}
