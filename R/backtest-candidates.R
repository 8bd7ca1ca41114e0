# The candidates of `roll_tune()`: a grid of argument values, and a model for each point of it.

max_candidates <- 1000

# The maximum number of forecasts in memory for one batch, unless one candidate has more.
max_batch_forecasts <- 2^22

# Grid --------------------------------------------------------------------------------------------

# Builds the Cartesian product of `options`: `formula`, then arguments of `new_settings()`. Returns
# each option's distinct `values`, and `value_indices`, the index of each candidate's value.
build_candidate_grid <- function(options) {
  values <- Map(as_candidate_values, options, names(options))
  count <- prod(lengths(values))
  if (count > max_candidates) {
    abort_rollfit(
      c(
        "There are {format_number(count)} candidates, and the limit is {max_candidates}.",
        i = "Try a coarser grid, and then a finer one around the best."
      ),
      "limit"
    )
  }
  values <- lapply(values, as_elements)
  values$formula <- name_formulas(values$formula)
  for (name in c("window", "half_life", "lasso")) {
    values[[name]] <- lapply(values[[name]], parse_count_or_duration)
  }
  values[-1] <- lapply(values[-1], function(x) unique(unname(x)))
  value_counts <- lengths(values)
  run_lengths <- cumprod(rev(value_counts))[names(value_counts)] / value_counts
  value_indices <- Map(
    function(n, run) rep_len(rep(seq_len(n), each = run), prod(value_counts)),
    value_counts,
    run_lengths
  )
  list(values = values, value_indices = value_indices)
}

as_candidate_values <- function(x, arg) {
  if (is.null(x) || is_duration(x) || !(is.atomic(x) || is_bare_list(x))) {
    return(list(x))
  }
  if (length(x) == 0) {
    abort_argument(x, arg, "one or more values to try")
  }
  x
}

# Unlike `as.list()`, this keeps the units of difftimes and periods.
as_elements <- function(x) {
  if (is.list(x)) x else lapply(set_names(seq_along(x), names(x)), function(i) unname(x[i]))
}

name_formulas <- function(formulas) {
  names <- names2(formulas)
  formulas <- lapply(formulas, check_formula)
  unnamed <- !nzchar(names)
  names[unnamed] <- vapply(formulas[unnamed], deparse_label, "")
  set_names(formulas, make.unique(names))
}

# `c("1 year", Inf)` coerces the number to a string, so numeric strings are parsed back.
parse_count_or_duration <- function(x) {
  number <- if (is_valid_string(x)) suppressWarnings(as.double(x))
  if (is_number(number)) number else as_duration(x) %||% x
}

# Returns each candidate's settings. `...` are the arguments of `new_settings()` that do not vary.
list_grid_settings <- function(grid, ...) {
  arguments <- Map(`[`, grid$values[-1], grid$value_indices[-1])
  .mapply(new_settings, arguments, list(...))
}

# Returns a column for each option that has several values, with a row for each candidate.
get_grid_columns <- function(grid) {
  values <- grid$values
  values$formula <- as.list(names(values$formula))
  lapply(set_names(names(values)[lengths(values) > 1]), function(name) {
    labels <- lapply(values[[name]], function(x) if (is_duration(x)) x$label else x %||% Inf)
    unlist(labels, use.names = FALSE)[grid$value_indices[[name]]]
  })
}

describe_best_candidate <- function(tuned) {
  best <- which.min(tuned$scores)
  formula <- names(tuned$grid$values$formula)[[tuned$grid$value_indices$formula[[best]]]]
  paste0(formula, ", ", format_settings(tuned$candidates$settings[[best]]))
}

# Models ------------------------------------------------------------------------------------------

# Builds the candidates of `grid` on common origins, from one of `blueprints` for each formula and
# the predictor forecasts in `tables`. Returns:
#
# models    Unscheduled plans, each shared by the candidates that have the same design.
# model     Each candidate's index in `models`.
# settings  Each candidate's settings.
# n_train   The number of time points before each series' first origin, or NA if it is too short.
build_candidates <- function(grid, settings, input, timeline, start, tables, blueprints) {
  formulas <- grid$values$formula
  settings <- lapply(settings, resolve_horizon_duration, timeline$index, timeline$calendar)
  windows <- settings[match(seq_along(grid$values$window), grid$value_indices$window)]
  n_train <- resolve_shared_start(start, timeline, windows)
  requirement <- if (is.null(start) && !is.null(n_train)) "the longest window to be full"
  if (!is.null(n_train) && !any(n_train <= timeline$point_counts, na.rm = TRUE)) {
    requirement <- requirement %||% describe_start(start, settings[[1]])
    report_short_series(TRUE, timeline, requirement, start = start)
  }

  check_new_data_tables(tables, blueprints, timeline)
  models <- list()
  model <- integer(length(settings))
  for (i in seq_along(formulas)) {
    blueprint <- mark_forecast_predictors(blueprints[[i]], tables, timeline)
    build_model <- function(settings) {
      plan <- build_unscheduled_plan(blueprint, input, timeline, settings, n_train)
      add_predictor_forecasts(plan, tables)
    }
    indices <- which(grid$value_indices$formula == i)
    first_model <- build_model(settings[[indices[[1]]]])
    # Bases and a penalty's baseline levels depend on the first training set.
    has_bases <- length(unlist(first_model$blueprint$bases)) > 0
    has_levels <- length(first_model$blueprint$level_encodings) > 0
    design_ids <- vctrs::vec_group_id(vctrs::data_frame(
      window = grid$value_indices$window[indices] * has_bases,
      is_penalised = vapply(settings[indices], is_penalised, NA) & has_levels
    ))
    other_models <- lapply(settings[indices[!duplicated(design_ids)]][-1], build_model)
    model[indices] <- length(models) + design_ids
    models <- c(models, list(first_model), other_models)
    check_same_response(models[[1]], first_model, names(formulas)[c(1, i)])
  }

  models <- lapply(models, function(plan) set_initial_columns(new_plan(start = start, from = plan)))
  plans <- Map(schedule_plan, models, settings[match(seq_along(models), model)], list(n_train))
  min_obs <- vapply(plans, function(plan) max(plan$min_obs), 0)
  widest <- plans[[which.max(min_obs)]]
  if (is.null(n_train) && is.null(settings[[1]]$min_obs)) {
    starts <- lapply(plans, find_default_tuning_start)
    requirement <- paste(start_rows_per_column, "usable rows for each column of every formula")
  } else {
    starts <- lapply(plans, function(plan) {
      replace(plan$schedule$n_train, plan$schedule$origins == 0, NA)
    })
  }
  n_train <- Reduce(pmax, starts)
  is_short <- is.na(n_train) | n_train > timeline$point_counts
  requirement <- requirement %||% describe_start(start, widest$settings, max(min_obs))
  report_short_series(
    is_short,
    timeline,
    requirement,
    if (all(is_short)) explain_unusable_rows(widest)
  )
  report_gaps(widest)
  n_train[is_short] <- NA
  list(models = models, model = model, settings = settings, n_train = n_train)
}

# With barely more rows than columns, forecast errors are large enough to dominate the ranking.
start_rows_per_column <- 3L

find_default_tuning_start <- function(plan) {
  max_columns <- resolve_min_obs(plan$settings, plan$design, plan$timeline)
  find_first_origin(plan, start_rows_per_column, max_columns)$n_train
}

# Returns `n_train` for `start`. By default it is where the longest of `windows` is full, since a
# partly filled window is a different model. Returns NULL if no window sets it.
resolve_shared_start <- function(start, timeline, windows) {
  if (!is.null(start)) {
    return(resolve_start(start, timeline, windows[[1]]))
  }
  windows <- Filter(function(settings) !starts_at_min_obs(start, settings), windows)
  starts <- lapply(Filter(has_window, windows), function(settings) {
    if (has_count_window(settings)) {
      return(resolve_start(NULL, timeline, settings))
    }
    require_index_unit(timeline$index, timeline$calendar, settings$window, "window")
    resolve_start(settings$window, timeline, settings)
  })
  Reduce(pmax, starts)
}

check_same_response <- function(first, other, names) {
  get_response <- function(plan) list(unname(plan$design$actual), plan$design$cumulative)
  if (!identical(get_response(first), get_response(other))) {
    abort_rollfit(
      c(
        "{.val {names[[1]]}} and {.val {names[[2]]}} forecast different responses.",
        i = "Errors compare on one scale, which {.code y} and {.code log(y)} share.",
        i = "A response inside {.fn I} is not back-transformed."
      ),
      "formula"
    )
  }
}

build_candidate_plan <- function(candidates, i) {
  model <- candidates$models[[candidates$model[[i]]]]
  schedule_plan(model, candidates$settings[[i]], candidates$n_train)
}

# Splits the candidate indices into batches of at most `max_batch_forecasts` forecasts.
split_candidate_batches <- function(candidates, targets) {
  forecast_count <- length(targets$row) * length(candidates$models[[1]]$design$y)
  indices <- seq_along(candidates$model)
  vctrs::vec_group_loc((indices - 1) %/% max(max_batch_forecasts %/% max(forecast_count, 1), 1))$loc
}

# Fits the candidates in `batch`, in parallel where possible, with the statistics for `requested`.
fit_candidates <- function(candidates, batch, requested = character()) {
  plans <- lapply(batch, build_candidate_plan, candidates = candidates)
  results <- if (length(plans[[1]]$design$y) > 1 || is_direct(plans[[1]]$settings)) {
    lapply(plans, run_backtest, requested)
  } else {
    run_jobs(Map(build_job, plans, lapply(plans, list_engine_statistics, requested)))
  }
  Map(new_roll_lm, plans, list(NULL), results)
}
