# Forecasts past the end of the data, and the predictor forecasts in `new_data` that they may need.
# A "future" is the result of `forecast_future()`.

#' @export
forecast_future.roll_lm <- function(x, options) {
  plan <- set_bias_adjust(x$plan, options$bias_adjust)
  checkpoint <- set_direct(build_final_checkpoint(plan), options$direct)
  future <- forecast_from_end(checkpoint, plan, options$h, options$new_data, TRUE)
  if (!is.null(plan$forecast_keys)) {
    is_excluded <- is.na(match_keys(future$plan$timeline$keys, plan$forecast_keys))
    future$results$forecast[is_excluded[list_engine_targets(future$plan)$series]] <- NA
  }
  future
}

set_bias_adjust <- function(plan, bias_adjust) {
  if (is.null(bias_adjust)) {
    return(plan)
  }
  new_plan(settings = replace(plan$settings, "bias_adjust", check_flag(bias_adjust)), from = plan)
}

# Returns the future from `checkpoint`, which is the end of `plan`. `new_data` may have the next
# rows and predictor forecasts, and both override the predictor forecasts in `plan`. `plan` is
# evaluated only if `is_backtest`, or if `new_data` has predictor forecasts.
forecast_from_end <- function(checkpoint, plan, h, new_data, is_backtest = FALSE) {
  if (is.null(new_data) && (is.data.frame(h) || has_origins(h))) {
    return(forecast_from_end(checkpoint, plan, NULL, h, is_backtest))
  }
  is_list <- is_bare_list(new_data) && any(vapply(new_data, has_origins, NA))
  parts <- if (is_list) new_data else list(new_data)
  is_forecast <- vapply(parts, has_origins, NA)
  if (!any(is_forecast) && (!is_backtest || length(plan$predictor_forecasts) == 0)) {
    return(fit_future(checkpoint, h, new_data, is_backtest))
  }
  if (sum(!is_forecast) > 1) {
    abort_rollfit("Only one table in {.arg new_data} can be without {.var .origin}.", "data")
  }
  rows <- if (!all(is_forecast)) parts[!is_forecast][[1]]
  columns <- if (!is.null(rows)) names(read_input(rows, arg = "new_data")$columns)
  tables <- read_predictor_tables(parts[is_forecast])
  check_new_data_tables(tables, list(plan$blueprint), plan$timeline)
  supplied <- read_plan_predictor_forecasts(plan, tables)
  predictor_forecasts <- c(
    supplied,
    plan$predictor_forecasts[!names(plan$predictor_forecasts) %in% c(names(supplied), columns)]
  )

  max_h <- resolve_horizons(h, checkpoint, is.null(rows) && !any(is_forecast))$h
  required_h <- min(max_h %||% max(NROW(rows), checkpoint$settings$h), max_horizons)
  predictor_forecasts <- Map(
    append_final_forecasts,
    predictor_forecasts,
    names(predictor_forecasts),
    list(plan),
    required_h
  )
  if (is.null(rows) && (is.null(max_h) || !all(has_known_next_times(checkpoint$series)))) {
    rows <- build_predictor_future_rows(plan, predictor_forecasts, max_h)
  }
  fit_future(checkpoint, h, rows, is_backtest, predictor_forecasts)
}

# A predictor's backtest ends with its data. Appends its forecasts from that end, at least `h`
# steps ahead, unless they start after the end of `plan`.
append_final_forecasts <- function(predictor_forecasts, name, plan, h) {
  backtest <- predictor_forecasts$backtest
  if (is.null(backtest)) {
    return(predictor_forecasts)
  }
  backtest <- restore_model(backtest, "new_data")
  get_end_times <- function(timeline) {
    get_point_times_or_positions(timeline)[cumsum(timeline$point_counts)]
  }
  last_time <- max(get_end_times(plan$timeline)) + get_match_tolerance(plan$timeline)
  if (min(get_end_times(get_actuals(backtest)$timeline)) > last_time) {
    return(predictor_forecasts)
  }
  future <- withCallingHandlers(
    forecast_future(backtest, list(h = max(h, get_actuals(backtest)$horizons))),
    rollfit_error_no_model = function(error) {
      abort_rollfit(
        c(
          "The {.cls {class(backtest)[[1]]}} backtest of {.var {name}} stops with its data.",
          i = "Give the next values of {.var {name}} in {.arg new_data}."
        ),
        "data"
      )
    },
    rollfit_error_data = function(error) {
      abort_rollfit("Can't forecast {.var {name}} from its backtest.", "data", parent = error)
    }
  )
  table <- vctrs::vec_rbind(
    convert_backtest_to_predictors(backtest),
    convert_backtest_to_predictors(future)
  )
  read_predictor_forecasts(table, name, plan$timeline)[[name]]
}

# Predictor forecasts -----------------------------------------------------------------------------

# Whether `x` has forecasts by origin, as opposed to rows of data.
has_origins <- function(x) {
  is_restorable_backtest(x) || inherits(x, "fbl_ts") || is.data.frame(x) && ".origin" %in% names(x)
}

# Converts `new_data` to a list of data frames. If a table has the attribute `forecasts`, only the
# columns that it names are predictor forecasts.
read_predictor_tables <- function(new_data) {
  sources <- if (is_bare_list(new_data) || is.null(new_data)) new_data else list(new_data)
  lapply(unname(sources), function(x) {
    if (inherits(x, "fbl_ts")) {
      convert_fable_to_predictors(x)
    } else if (is.data.frame(x)) {
      x
    } else if (has_origins(x)) {
      x <- restore_model(x, "new_data")
      structure(convert_backtest_to_predictors(x), backtest = x, ex_post = get_ex_post_variables(x))
    } else {
      abort_argument(x, "new_data", "a data frame, a backtest, or a list of those")
    }
  })
}

convert_fable_to_predictors <- function(x) {
  check_installed(c("fabletools", "tsibble"))
  response <- fabletools::response_vars(x)
  if (length(response) != 1) {
    abort_rollfit("A fable in {.arg new_data} must forecast one variable.", "data")
  }
  columns <- unclass(x)
  columns[[response]] <- columns[[".mean"]] %||% mean(columns[[fabletools::distribution_var(x)]])
  structure(columns, class = class(x), forecasts = response)
}

convert_backtest_to_predictors <- function(x) {
  actuals <- get_actuals(x)
  check_distinct_times(actuals$timeline, "A backtest in `new_data`")
  if (!is.null(actuals$cumulative)) {
    abort_rollfit(
      "A backtest in {.arg new_data} must forecast values, not cumulative ones.",
      "data"
    )
  }
  targets <- get_targets(x)
  means <- set_names(lapply(get_forecasts(x, targets), `[[`, "mean"), actuals$responses)
  keys <- vctrs::vec_slice(actuals$timeline$keys, targets$series)
  columns <- c(keys, build_target_columns(x, targets)[c(".origin", ".target")], means)
  structure(vctrs::new_data_frame(columns), forecasts = actuals$responses)
}

# Joint futures -----------------------------------------------------------------------------------

# Aligns `futures` by keys and target time, on the `plan` and `targets` of one of them. Returns
# those, each future's `forecasts`, and each target's `series` index in the backtest's `timeline`.
align_futures <- function(futures, timeline) {
  targets <- lapply(futures, get_targets)
  timelines <- lapply(futures, function(future) future$plan$timeline)
  rows <- lapply(targets, `[[`, "row")
  data_indices <- lapply(Map(is_data_row, timelines, rows), which)
  ids <- Map(get_row_identifiers, timelines, rows)
  # If a series ends in missing responses, members with lags forecast it from an earlier origin.
  # The result uses the latest origin.
  horizon_sums <- unlist(Map(function(x, i) sum(as.double(x$h[i])), targets, data_indices))
  base <- order(-lengths(data_indices), horizon_sums)[[1]]
  forecasts <- Map(
    function(future, future_targets, selected, id) {
      id <- vctrs::vec_slice(id, selected)
      if (!all(vctrs::vec_in(id, ids[[base]]))) {
        abort_rollfit(
          c(
            "No one member forecasts all the series and times that the others do.",
            i = "Give the keys and times to forecast in {.arg new_data}."
          ),
          "data"
        )
      }
      indices <- selected[vctrs::vec_match(ids[[base]], id)]
      lapply(get_forecasts(future, future_targets, c("sd", "status", "df")), function(forecasts) {
        forecasts[["df"]] <- forecasts$origin_df[future_targets$origin] %||% forecasts[["df"]]
        slice_forecasts(forecasts, indices)
      })
    },
    futures,
    targets,
    data_indices,
    ids
  )
  plan <- futures[[base]]$plan
  list(
    plan = plan,
    targets = targets[[base]],
    forecasts = unname(forecasts),
    series = match_keys(plan$timeline$keys, timeline$keys)[targets[[base]]$series]
  )
}

# A future with the targets of `plan` and precomputed `forecasts`.
new_joint_future <- function(plan, forecasts) {
  new_backtest(list(plan = plan, forecasts = forecasts), c("rollfit_joint_future", "roll_lm"))
}

#' @export
get_forecasts.rollfit_joint_future <- function(x, targets, requested = character()) {
  x$forecasts
}
