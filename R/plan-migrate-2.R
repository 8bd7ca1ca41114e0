# Migrates plans and checkpoints from format 2, which rollfit 0.2 saved, to format 3.

migrate_plan_from_2 <- function(plan) {
  plan <- add_default_fields(plan, plan_defaults)
  plan$version <- 3L
  plan["blueprint"] <- list(migrate_blueprint_from_2(plan$blueprint))
  plan$design <- add_default_fields(plan$design, design_defaults)
  plan$settings <- add_default_fields(plan$settings, new_settings())
  plan$timeline <- migrate_timeline_from_2(plan$timeline, plan$blueprint)
  plan["variables"] <- list(lapply(plan$variables, as_base_time))
  if (!is.null(plan$checkpoint)) {
    plan$checkpoint <- migrate_checkpoint_from_2(plan$checkpoint)
  }
  if (!is.null(plan$previous_series)) {
    plan$previous_series <- migrate_series_from_2(plan$previous_series)
  }
  plan
}

migrate_checkpoint_from_2 <- function(checkpoint) {
  checkpoint$version <- 3L
  checkpoint$blueprint <- migrate_blueprint_from_2(checkpoint$blueprint)
  checkpoint$settings <- add_default_fields(checkpoint$settings, new_settings())
  checkpoint$series <- migrate_series_from_2(checkpoint$series)
  for (part in c("head", "tail")) {
    rows <- checkpoint[[part]]
    variables <- lapply(rows$variables, as_base_time)
    checkpoint[[part]] <- new_row_table(as_base_time(rows$index), variables, nrow(rows))
  }
  time <- checkpoint$time
  prototype <- c(time, list(index = checkpoint$tail$index, calendar = checkpoint$series$calendar))
  grid_options <- list(grid_options = migrate_grid_options(checkpoint$blueprint, prototype))
  checkpoint$time <- append(time, grid_options, match("distinct", names(time)))
  if (is_pooled(time)) {
    checkpoint$time$shared_index <- migrate_timeline_from_2(time$shared_index, checkpoint$blueprint)
    checkpoint$time$shared_index$calendar <- vctrs::vec_slice(checkpoint$series$calendar, 1L)
  }
  checkpoint
}

migrate_blueprint_from_2 <- function(blueprint) {
  if (!is.null(blueprint)) {
    add_default_fields(blueprint, replace(blueprint_defaults, "direct_lag_rule", "minimal"))
  }
}

# Returns `x` with the fields of `defaults` that it lacks, in the order of `defaults`.
add_default_fields <- function(x, defaults) {
  `class<-`(replace(defaults, names(x), unclass(x)), oldClass(x))
}

migrate_timeline_from_2 <- function(timeline, blueprint = NULL) {
  timeline <- add_default_fields(timeline, timeline_defaults)
  class(timeline) <- c(get_timeline_subclasses(timeline), "rollfit_timeline")
  if (is.null(timeline$index) || !is.null(timeline$grid_options)) {
    return(timeline)
  }
  timeline$index <- as_base_time(timeline$index)
  timeline$grid_options <- migrate_grid_options(blueprint, timeline)
  timeline$absent_count <- NA_real_
  if (is_pooled(timeline)) {
    timeline$shared_index <- migrate_timeline_from_2(timeline$shared_index, blueprint)
    timeline$calendar <- vctrs::vec_rep(timeline$shared_index$calendar, length(timeline$row_counts))
    return(timeline)
  }
  if (is.null(timeline$calendar$regular)) {
    calendar <- do.call(new_calendar, timeline$calendar)
    times <- get_point_times(timeline)
    scale <- new_time_scale(timeline$index, times)
    series <- rep.int(seq_along(timeline$point_counts), timeline$point_counts)
    steps <- diff(compute_grid_positions(times, timeline$point_counts, scale, calendar))
    skip_counts <- tabulate(
      series[which(abs(steps - 1) > 0.02 & diff(series) == 0)],
      nrow(calendar)
    )
    timeline$calendar <- migrate_calendar(timeline$calendar, skip_counts == 0)
  }
  timeline$absent_count <- if (all(timeline$calendar$fills)) length(timeline$gaps) else NA_real_
  timeline
}

migrate_series_from_2 <- function(series) {
  if (is.null(series$steady)) {
    return(series)
  }
  series$calendar <- migrate_calendar(series$calendar, series$steady)
  # Format 2 did not count gaps.
  series$steady <- ifelse(series$calendar$fills, NA_real_, 0)
  set_names(series, replace(names(series), names(series) == "steady", "gap_count"))
}

# Format 2 knew the next times only of a series that fills its gaps or had skipped no step.
migrate_calendar <- function(calendar, is_steady) {
  do.call(new_calendar, c(calendar, list(regular = calendar$fills | is_steady)))
}

# `prototype` has the `kind`, `declared`, `index` and `calendar` of a timeline.
migrate_grid_options <- function(blueprint, prototype) {
  if (is.null(prototype$index)) {
    return(NULL)
  }
  exprs <- if (!is.null(blueprint)) list_model_expressions(blueprint)
  seconds <- prototype$calendar$seconds
  has_long_steps <- any(seconds > 86400 | seconds == 86400 & !inherits(prototype$index, "Date"))
  has_changed_period <- function(call) {
    period <- read_cycle_period(call, blueprint)
    has_long_steps ||
      if (is_bare_numeric(period)) {
        !is_declared_regular(prototype)
      } else {
        get_call_name(call) == "season" &&
          any(seconds > 0) &&
          isTRUE(as_duration(period)$months > 0)
      }
  }
  has_knots <- any(lengths(find_calls(exprs, "trend")) > 1) && !is_declared_regular(prototype)
  is_fixed <- has_knots || any(vapply(find_seasonal_calls(exprs), has_changed_period, NA))
  c(list(date_code = "none", is_migrated = TRUE), if (is_fixed) list(fixed_seasons = TRUE))
}

# Rollfit 0.2 gave the version 1 to backtests that store their actual values instead of a plan.
migrate_actuals <- function(x) {
  if (identical(x[["version"]], 1L)) {
    x <- rename_fields(x, c(outcomes = "actuals", places = "target_indices"))
    x$actuals$timeline <- migrate_timeline_from_2(rename_timeline_fields(x$actuals$timeline))
    x$version <- 3L
  }
  x
}

# Gives the fields of formats 1 and 2 the names that they have in format 3. This comes before any
# other migration. Only rollfit's lists are renamed, never a user's columns.

rename_fields <- function(x, new_names) {
  if (is.list(x) && !is.null(names(x))) {
    # Subassignment would dispatch on the class.
    attr(x, "names") <- unname(new_names[names(x)] %|% names(x))
  }
  x
}

# Applies each of `functions` to the field of `x` that it is named for, where that is a list.
map_fields <- function(x, functions) {
  if (!is.list(x)) {
    return(x)
  }
  fields <- unclass(x)
  for (name in intersect(names(functions), names(fields))) {
    if (is.list(fields[[name]])) fields[[name]] <- functions[[name]](fields[[name]])
  }
  `oldClass<-`(fields, oldClass(x))
}

rename_plan_fields <- function(plan) {
  plan <- rename_fields(
    plan,
    c(
      issues = "predictor_forecasts",
      sharing = "fit_groups",
      past = "previous_series",
      missed = "trailing_missing_counts",
      fades = "decays",
      dated = "has_times"
    )
  )
  map_fields(
    plan,
    list(
      timeline = rename_timeline_fields,
      blueprint = rename_blueprint_fields,
      design = rename_design_fields,
      schedule = function(x) rename_fields(x, c(points = "point_counts")),
      predictor_forecasts = function(x) lapply(x, rename_fields, c(sizes = "row_counts")),
      fit_groups = function(x) rename_fields(x, c(owner = "first_series")),
      previous_series = rename_series_fields,
      checkpoint = rename_checkpoint_fields,
      model = rename_checkpoint_fields
    )
  )
}

rename_checkpoint_fields <- function(checkpoint) {
  map_fields(
    checkpoint,
    list(
      blueprint = rename_blueprint_fields,
      time = rename_timeline_fields,
      series = rename_series_fields
    )
  )
}

rename_timeline_fields <- function(timeline) {
  new_names <- c(sizes = "row_counts", points = "point_counts", axis = "shared_index")
  map_fields(rename_fields(timeline, new_names), list(shared_index = rename_timeline_fields))
}

rename_series_fields <- function(series) {
  rename_fields(
    series,
    c(points = "point_counts", held = "trained_counts", roles = "level_encodings")
  )
}

rename_blueprint_fields <- function(blueprint) {
  rename_fields(
    blueprint,
    c(
      leaves = "input_variables",
      outcomes = "response_variables",
      roles = "level_encodings",
      pinned = "frozen_levels",
      drops_blanks = "empty_text_is_na",
      calendar_ahead = "future_calendar"
    )
  )
}

rename_design_fields <- function(design) {
  rename_forms <- function(forms) lapply(forms, rename_fields, c(feeds = "lag_terms"))
  map_fields(
    design,
    list(fed = rename_forms, recursive_lags = rename_forms, derived = rename_forms)
  )
}
