#' Merge streaming models
#'
#' Combines two or more models into the model of all their rows, as if the rows of `y` followed
#' those of `x`. Use it to fit parts of the data separately, in other processes or on other
#' machines.
#'
#' Series are matched by their keys. A series that is in only one model is included unchanged or,
#' if the models are pooled, is added to the pooled fit. Windows, forgetting, weights, lags, trend
#' and seasons all continue from one model into the next.
#'
#' A merge that would not be exact is an error. The causes are:
#' * Models with different formulas, constants, settings, keys, indexes, calendars or contrasts.
#' * A variable whose type differs between the models. A difftime predictor may differ in its units.
#' * A series whose times in `y` start before its times in `x` end.
#' * A series whose bases, such as [poly()], were fixed on different rows in each model.
#' * Pooled models whose bases differ, or where one lacks a time point: see [rollfit-sharing].
#' * Terms that count time points and cannot be recounted from the start of `x`, such as a knot of
#'   `trend()` given as a count, or `x:trend()` without the term `x`. A model with a window stores
#'   its rows, so this limit does not apply to it.
#'
#' @param x,y Models from [online_lm()].
#' @param ... More models, in order.
#' @returns An `online_lm` object.
#' @examples
#' lake <- data.frame(level = c(LakeHuron))
#' early <- online_lm(level ~ trend() + lag(level), head(lake, 50), decay = 0.98)
#' late <- online_lm(level ~ trend() + lag(level), tail(lake, -50), decay = 0.98)
#' coef(merge(early, late))
#' coef(online_lm(level ~ trend() + lag(level), lake, decay = 0.98))
#' @export
merge.online_lm <- function(x, y, ...) {
  x <- restore_model(x, "x")
  y <- restore_model(y, "y")
  more_models <- lapply(list(...), function(model) {
    restore_model(check_class(model, "online_lm", "..."), "...")
  })
  models <- lapply(c(list(x, check_class(y, "online_lm")), more_models), unclass)
  structure(Reduce(merge_models, models), class = "online_lm")
}

# Returns the checkpoint of the rows of `earlier` followed by those of `later`.
merge_models <- function(earlier, later) {
  earlier$blueprint <- intersect_constant_operands(earlier$blueprint, later$blueprint)
  later$blueprint <- intersect_constant_operands(later$blueprint, earlier$blueprint)
  check_mergeable(earlier, later)
  earlier <- name_matrix_columns(earlier)
  later <- name_matrix_columns(later)
  earlier$time$tied <- earlier$time$tied || later$time$tied
  per_series <- intersect(earlier$blueprint$per_series, later$blueprint$per_series)
  earlier$blueprint <- new_blueprint(per_series = per_series, from = earlier$blueprint)
  if (!is_pooled(earlier$time)) {
    merged <- merge_series(earlier, later)
    # With `gaps = "zero"`, every series is filled to the last time of either model.
    fills_zeros <- identical(earlier$time$grid_options$gaps, "zero")
    return(if (fills_zeros) unclass(build_online_model(build_tail_plan(merged))) else merged)
  }
  if (!has_window(earlier$settings) && !all(has_all_rows_in_tail(later))) {
    check_same_bases(
      vctrs::vec_slice(earlier$series$bases, 1L),
      vctrs::vec_slice(later$series$bases, 1L)
    )
  }
  merged <- do.call(merge_series, unify_shared_indexes(earlier, later))
  # Rebuilding the model fills the gaps of each tail on the joint shared index.
  unclass(build_online_model(build_tail_plan(merged)))
}

# Aborts at the first property that differs. The name of each property is its label in the message.
check_mergeable <- function(earlier, later) {
  list_properties <- function(model) {
    blueprint <- model$blueprint
    ignored <- c(horizon_setting_names, "step", "min_obs", "bias_adjust")
    setting_names <- setdiff(names(model$settings), ignored)
    settings <- lapply(model$settings[setting_names], function(x) {
      if (is_duration(x)) x[c("months", "days", "seconds")] else x
    })
    c(
      list(formulas = blueprint$exprs, formulas = blueprint$responses),
      list(formulas = attributes(blueprint$terms), formulas = blueprint$optional),
      list(weights = blueprint$weights),
      list("constants or functions" = if (length(blueprint$constants) > 0) blueprint$constants),
      set_names(settings, paste0("`", names(settings), "` settings")),
      list("direct horizons" = if (is_direct(model$settings)) get_horizons(model$settings)),
      list("rules for direct lags" = if (is_direct(model$settings)) blueprint$direct_lag_rule),
      list(keys = names(model$series$keys), "`pool` settings" = is_pooled(model$time)),
      list("`split` settings" = blueprint$split),
      list(indexes = model$time[c("kind", "index_name", "frequency", "distinct")]),
      list(indexes = is.null(model$time$declared), indexes = model$time$grid_options$date_code),
      list("`gaps` settings" = model$time$grid_options$gaps),
      list("`time_step` settings" = model$time$grid_options$time_step),
      list(seasons = model$time$grid_options$fixed_seasons),
      list(contrasts = lapply(blueprint$codings, function(coding) coding$contrasts$own))
    )
  }
  is_exactly_equal <- function(x, y) isTRUE(all.equal(x, y, tolerance = 0))
  is_equal <- mapply(is_exactly_equal, list_properties(earlier), list_properties(later))
  if (!all(is_equal)) {
    abort_merge(paste0("They have different ", names(which(!is_equal))[[1]], "."), NULL)
  }
}

# Returns both pooled models on one shared index that has the times of both.
unify_shared_indexes <- function(earlier, later) {
  later_times <- get_observed_times(later$time$shared_index)
  index <- cast_index(later_times, earlier$tail$index, earlier$time$index_name)
  if (!identical(as_index_numbers(index), as_index_numbers(later_times))) {
    abort_merge("Their indexes have different types or units.", NULL)
  }
  on_error <- function(cause) abort_merge(cause, shared_index_advice)
  shared_index <- if (any(later$series$settled) && !any(earlier$series$settled)) {
    extend_shared_index(earlier$time$shared_index, index, later$time$shared_index$calendar)
  } else if (any(later$series$settled)) {
    extend_shared_index(earlier$time$shared_index, index)
  } else {
    find_joint_shared_index(earlier, as_new_rows(cast_rows(later, earlier), "tail"))
  }
  lapply(list(earlier, later), move_to_shared_index, shared_index, on_error)
}

# Merges each series of `later` into `earlier`: by adding its rows if it has them all, by splicing
# states if both models have the series, and otherwise by copying it.
merge_series <- function(earlier, later) {
  is_in_both <- !is.na(match_keys(later$series$keys, earlier$series$keys))
  can_add_rows <- (is_in_both | is_pooled(earlier$time)) & has_all_rows_in_tail(later)
  if (any(can_add_rows)) {
    new <- as_new_rows(cast_rows(select_series(later, which(can_add_rows)), earlier), "tail")
    earlier <- unclass(add_rows(earlier, new))
  }
  if (all(can_add_rows)) {
    return(earlier)
  }
  if (is_pooled(earlier$time)) {
    later$series$bases <- vctrs::vec_slice(earlier$series$bases, rep.int(1L, nrow(later$series)))
  }
  ids <- match_keys(later$series$keys, earlier$series$keys)
  response_count <- length(build_tail_plan(select_series(earlier, 1L))$design$y)
  earlier <- reset_unsettled_seasons(earlier, ids[is_in_both & !can_add_rows])
  later <- convert_model(select_series(later, which(!can_add_rows)), earlier, response_count)
  models <- unify_codings(earlier, later, response_count)
  earlier <- models[[1]]
  later <- models[[2]]
  is_in_both <- is_in_both[!can_add_rows]
  if (any(is_in_both)) {
    spliced <- splice_series(earlier, select_series(later, which(is_in_both)))
    earlier <- replace_series(earlier, spliced)
  }
  if (!all(is_in_both)) {
    fields <- c("series", "head", "tail")
    added <- replace(earlier, fields, select_series(later, which(!is_in_both))[fields])
    earlier <- replace_series(earlier, added)
  }
  earlier
}

# Clears the season levels of the series `ids` whose calendars are not settled, so that they take
# the levels of the later model.
reset_unsettled_seasons <- function(model, ids) {
  unsettled_ids <- ids[!model$series$settled[ids]]
  for (label in names(model$series$level_encodings)) {
    if (length(find_seasonal_calls(model$blueprint$exprs[label])) > 0) {
      model$series$level_encodings[[label]][unsettled_ids, ] <- level_encoding[["absent"]]
    }
  }
  model
}

# Types and factor codings ------------------------------------------------------------------------

# Returns `later` with its head and tail cast to the column types of `earlier`.
cast_rows <- function(later, earlier) {
  for (part in c("head", "tail")) {
    rows <- later[[part]]
    variables <- Map(cast_column, rows$variables, earlier$tail$variables, names(rows$variables))
    index <- if (!is.null(rows$index)) {
      cast_index(rows$index, earlier$tail$index, earlier$time$index_name)
    }
    later[[part]] <- new_row_table(index, variables, nrow(rows))
  }
  later
}

# As `cast_rows()`, and also rescales the states. Aborts unless the cast only scales model columns.
convert_model <- function(later, earlier, response_count) {
  converted <- cast_rows(later, earlier)
  blueprint <- slice_blueprint(get_series_blueprint(later), 1L)
  exprs <- list_model_expressions(blueprint)
  scales <- rep.int(1, length(exprs))
  for (name in names(later$tail$variables)[ncol(later$series$states) > 0]) {
    from <- later$tail$variables[[name]]
    to <- earlier$tail$variables[[name]]
    for (i in which(vapply(exprs, uses_any_variable, NA, name))) {
      scale <- get_unit_scale(exprs[[i]], from, to)
      if (is.na(scale) || scale != 1 && !i %in% get_variable_indices(blueprint$terms)) {
        abort_merge(paste0("`", name, "` has a different type, unit or order of levels in each."))
      }
      scales[[i]] <- scales[[i]] * scale
    }
  }
  if (any(scales != 1)) {
    layout <- get_state_layout(blueprint, response_count, later$settings)
    map <- build_scaling_map(blueprint, scales)
    converted$series$states <- combine_states(layout, later$series, map = map)
  }
  converted
}

# Returns the factor that multiplies `expr` when its variable is cast from the type of `from` to
# that of `to`, or NA if the change is not a scaling.
get_unit_scale <- function(expr, from, to) {
  while (get_call_name(expr) %in% c("lag", "I", "(")) {
    expr <- expr[[2]]
  }
  is_numeric_cast <- get_call_name(expr) %in% c("as.numeric", "as.double") && length(expr) == 2
  get_seconds <- function(x) if (inherits(x, "difftime")) get_index_unit(x)$seconds else NA
  if (is_text(from)) {
    reads_codes <- length(find_calls(list(expr), factor_code_functions)) > 0
    if (!reads_codes || identical(levels(from), levels(to))) 1 else NA
  } else if (identical(attributes(vctrs::vec_ptype(from)), attributes(vctrs::vec_ptype(to)))) {
    1
  } else if (is.symbol(expr) || is_numeric_cast && is.symbol(expr[[2]])) {
    # A matrix's columns are matched by name.
    if (is.matrix(from)) 1 else get_seconds(from) / get_seconds(to)
  } else {
    NA
  }
}

# Returns both models, each recoded with the factor levels of both.
unify_codings <- function(earlier, later, response_count) {
  if (
    identical(earlier$blueprint$codings, later$blueprint$codings) &&
      ncol(earlier$series$level_encodings) == 0
  ) {
    return(list(earlier, later))
  }
  unify_coding <- function(coding, other) {
    if (is.null(coding$levels)) {
      return(list(columns = union(coding$columns, other$columns)))
    }
    replace(coding, "levels", list(merge_levels(coding$levels, other$levels, NULL)))
  }
  codings <- Map(unify_coding, earlier$blueprint$codings, later$blueprint$codings)
  recode <- function(model, encodings, other_encodings) {
    blueprint <- new_blueprint(
      codings = codings,
      level_encodings = encodings,
      from = model$blueprint
    )
    blueprint <- set_coding_columns(blueprint, other_encodings)
    recode_checkpoint(model, blueprint, seq_len(nrow(model$series)), response_count)
  }
  earlier_encodings <- unify_level_encodings(earlier, later, codings)
  later_encodings <- unify_level_encodings(later, earlier, codings)
  list(
    recode(earlier, earlier_encodings, later_encodings),
    recode(later, later_encodings, earlier_encodings)
  )
}

# Returns the level encodings of `model` for the joint `codings`. A series that is also in `other`
# takes the maximum of its two encodings of each level.
unify_level_encodings <- function(model, other, codings) {
  ids <- match_keys(model$series$keys, other$series$keys)
  if (is_pooled(model$time)) {
    ids[] <- 1L
  }
  unify <- function(encodings, other_encodings, coding) {
    levels <- coding$levels %||% coding$columns
    pmax(
      align_level_encodings(encodings, levels),
      align_level_encodings(other_encodings, levels)[ids, , drop = FALSE],
      na.rm = TRUE
    )
  }
  encodings <- model$series$level_encodings
  Map(unify, encodings, other$series$level_encodings, codings[names(encodings)])
}
