# Migrates and validates plans and checkpoints that may have been saved or edited, for
# `restore_model()`. Each `path` is the R code that extracts the object from the user's argument,
# for error messages.

# The `typeof()` that each field may have. Types are checked before any other code reads a field.
field_types <- local({
  number <- c("integer", "double")
  optional <- function(types) c("NULL", types)
  time <- list(
    kind = "character",
    distinct = "logical",
    index_name = optional("character"),
    frequency = optional(number),
    declared = optional("list"),
    shared_index = optional("list"),
    grid_options = optional("list")
  )
  list(
    plan = list(
      timeline = "list",
      design = "list",
      settings = "list",
      min_obs = number,
      blueprint = optional("list"),
      variables = optional("list"),
      predictor_forecasts = optional("list"),
      fit_groups = optional("list"),
      schedule = optional("list"),
      checkpoint = optional("list"),
      previous_series = optional("list"),
      initial_states = optional("list"),
      trailing_missing_counts = optional(number),
      decays = "logical",
      has_times = "logical"
    ),
    timeline = c(
      time,
      list(
        keys = "list",
        row_counts = "integer",
        point_counts = "integer",
        offset = number,
        rows = number,
        data_rows = number,
        order = optional("integer"),
        point_rows = optional(number),
        gaps = optional(number),
        index = optional(number),
        time = optional("double"),
        spacing = optional(number),
        calendar = optional("list"),
        knots = optional("list"),
        totals = optional("list"),
        continues = "logical",
        fills_zeros = "logical",
        absent_count = number
      )
    ),
    design = list(
      rows = number,
      intercept = "logical",
      x = "list",
      terms = "character",
      assign = number,
      y = "list",
      actual = "list",
      transforms = "list",
      responses = "character",
      offset = number,
      weights = number,
      cumulative = optional("character"),
      summands = optional("list"),
      recursive_lags = optional("list"),
      derived = optional("list")
    ),
    blueprint = list(
      formula = "language",
      terms = "language",
      input_variables = "list",
      exprs = "list",
      rowwise = "logical",
      responses = "list",
      response_variables = optional("character"),
      per_series = optional("character"),
      known = optional("character"),
      optional = optional("list"),
      split = optional("list"),
      constants = "list",
      session = optional("list"),
      first_trend = number,
      codings = optional("list"),
      level_encodings = "list",
      bases = "list",
      frozen_levels = "list"
    ),
    settings = list(
      window = c(number, "list"),
      decay = number,
      half_life = optional(c(number, "list")),
      h = "integer",
      horizons = optional("integer"),
      step = c("integer", "list"),
      ridge = number,
      min_obs = optional(number),
      direct = "logical",
      bias_adjust = "logical",
      lasso = c(number, "character"),
      select = "character"
    ),
    schedule = list(
      point_counts = "integer",
      n_train = "integer",
      origins = "integer",
      step = "integer",
      h = "integer",
      offsets = optional("list")
    ),
    fit_groups = list(
      keys = "list",
      first_series = number,
      group = number,
      varies = "logical",
      span = number,
      order = number,
      cells = number,
      rows = number
    ),
    checkpoint = list(
      blueprint = "list",
      settings = "list",
      time = "list",
      lag = number,
      backtest = optional("list"),
      series = "list",
      head = "list",
      tail = "list"
    ),
    time = c(time, list(tied = "logical")),
    series = list(
      keys = "list",
      point_counts = number,
      offset = number,
      trained_counts = number,
      states = "double",
      time = number,
      anchor = number,
      knots = "list",
      bases = "list",
      level_encodings = "list",
      calendar = "list",
      settled = "logical",
      gap_count = "double",
      head = "integer",
      tail = "integer"
    ),
    tail = list(variables = "list", index = optional(number))
  )
})

# Checks the types of those fields of `x` that `parts` names, and that are not NULL.
check_part_types <- function(x, parts, path) {
  for (part in parts) {
    if (!is.null(x[[part]])) check_types(x[[part]], field_types[[part]], paste0(path, "$", part))
  }
}

# Without `reads_data`, the plan's columns are not checked, which would take a pass over them.
restore_plan <- function(plan, arg, reads_data = TRUE, path = paste0(arg, "$plan")) {
  check_types(plan, list(), path)
  if (!identical(plan[["version"]], plan_defaults$version)) {
    plan <- rename_plan_fields(plan)
  }
  if (is.null(plan[["version"]])) {
    # Format 1 has no version, and none of the fields that later formats added.
    check_fields(list(version = !"initial_states" %in% names(plan)), path)
    check_types(plan, field_types$plan[c("timeline", "design")], path)
    check_tables(plan[names(plan) != "blueprint"], path)
    plan <- migrate_plan_from_1(plan)
  }
  check_version(plan[["version"]], plan_defaults$version, arg, path)
  check_types(plan, field_types$plan, path)
  if (plan[["version"]] == 2) {
    plan <- migrate_plan_from_2(plan)
  }
  parts <- unclass(plan)
  check_part_types(parts, c("design", "blueprint", "settings", "schedule", "fit_groups"), path)
  plan <- new_plan(
    timeline = restore_timeline(parts$timeline, paste0(path, "$timeline")),
    design = new_design(from = parts$design),
    from = parts
  )
  check_stored_steps(parts$settings, paste0(path, "$settings"))
  check_stored_schedule(parts$schedule, parts$settings, paste0(path, "$schedule"))
  if (reads_data) {
    check_tables(parts[c("variables", "previous_series", "design", "start", "min_obs")], path)
    restore_columns(parts$variables)
    check_unchanged(parts$design)
    if (!is.null(parts$blueprint)) {
      new_blueprint(from = parts$blueprint)
    }
    if (!is.null(parts$checkpoint)) {
      restore_checkpoint(parts$checkpoint, arg, paste0(path, "$checkpoint"))
      check_types(
        parts$previous_series,
        field_types$series["head"],
        paste0(path, "$previous_series")
      )
      check_fields(
        list("previous_series$head" = parts$previous_series$head <= nrow(parts$checkpoint$head)),
        path
      )
    }
  }
  plan
}

# Results are allocated by the timeline's counts, so those must not be trusted.
restore_timeline <- function(timeline, path) {
  check_types(timeline, field_types$timeline, path)
  x <- unclass(timeline)
  check_tables(x, path)
  timeline <- new_timeline(from = x)
  series_count <- length(x$row_counts)
  check_fields(
    path = path,
    list(
      kind = is_string(x$kind),
      data_rows = is_number(x$data_rows),
      # The data may have more rows than the timeline, as empty rows are dropped.
      data_rows = !is.null(x$order) || all(x$data_rows <= x$rows),
      order = is.null(x$order) || all(max(x$order, 0L, na.rm = TRUE) <= x$data_rows),
      keys = .row_names_info(x$keys, 2L) == series_count,
      calendar = is.null(x$calendar) || .row_names_info(x$calendar, 2L) == series_count
    )
  )
  if (!is.null(x$shared_index)) {
    restore_timeline(x$shared_index, paste0(path, "$shared_index"))
  }
  restore_columns(c(x$keys, list(x$index)))
  if (x$kind == "tsibble") {
    check_installed("tsibble")
  }
  timeline
}

check_stored_steps <- function(settings, path) {
  is_positive <- function(x) is_count_vector(x, 1) && x > 0
  check_fields(
    path = path,
    list(
      h = is_positive(settings$h) && settings$h <= max_horizons,
      step = is_duration(settings$step) || is_positive(settings$step)
    )
  )
}

check_stored_schedule <- function(schedule, settings, path) {
  if (!is.null(schedule)) {
    block <- settings$block
    check_fields(
      path = path,
      list(
        h = identical(schedule$h, block %||% settings$h),
        step = is_duration(settings$step) || identical(schedule$step, block %||% settings$step)
      )
    )
  }
}

# Aborts if `parts` contain, at any depth, a factor whose codes have no level or a data frame whose
# row names do not count its rows. R can crash on either.
check_tables <- function(parts, path = "x") {
  get_path <- function() {
    name <- names2(parts)[[i]]
    paste0(path, if (nzchar(name)) paste0("$", name) else paste0("[[", i, "]]"))
  }
  # A calendar has an empty `day_slots` for each series, and a loop over those would be slow.
  for (i in if (length(parts) > 100) which(lengths(parts) > 0) else seq_along(parts)) {
    part <- parts[[i]]
    if (is.list(part)) {
      if (is.data.frame(part) && !has_row_count(part, .row_names_info(part, 2L))) {
        abort_damaged(get_path(), "Its columns do not match its row count.")
      }
      check_tables(unclass(part), get_path())
    } else if (is.factor(part) && !has_valid_codes(part)) {
      abort_damaged(get_path(), "It is a factor with codes that have no level.")
    }
  }
}

has_row_count <- function(table, n) {
  columns <- unclass(table)
  isTRUE(.row_names_info(table, 2L) == n) &&
    vctrs::list_all_vectors(columns) &&
    all(vctrs::list_sizes(columns) == n)
}

restore_checkpoint <- function(checkpoint, arg, path = arg) {
  version <- if (is.list(checkpoint)) checkpoint[["version"]]
  check_version(version, checkpoint_version, arg, path)
  check_types(checkpoint, field_types$checkpoint, path)
  if (version <= 2) {
    checkpoint <- rename_checkpoint_fields(checkpoint)
  }
  if (version == 1) {
    check_tables(checkpoint[c("series", "head", "tail")], path)
    restore_columns(checkpoint[c("head", "tail")])
    checkpoint <- migrate_checkpoint_from_1(checkpoint)
  }
  if (version <= 2) {
    checkpoint <- migrate_checkpoint_from_2(checkpoint)
  }
  check_checkpoint(checkpoint, path)
  restore_columns(list(checkpoint$head, checkpoint$tail, .subset2(checkpoint$series, "keys")))
  if (version == 1) build_tail_plan(checkpoint)$checkpoint else checkpoint
}

checkpoint_fields <- c(
  "version",
  "blueprint",
  "settings",
  "time",
  "lag",
  "backtest",
  "series",
  "head",
  "tail"
)

check_checkpoint <- function(checkpoint, path) {
  if (!identical(names(checkpoint), checkpoint_fields)) {
    abort_damaged(path, paste0("Its fields must be ", toString(checkpoint_fields), "."))
  }
  check_part_types(checkpoint, c("blueprint", "settings", "time", "series", "tail"), path)
  check_stored_steps(checkpoint$settings, paste0(path, "$settings"))
  series <- unclass(checkpoint$series)
  tail <- unclass(checkpoint$tail)
  time <- checkpoint$time
  states <- series$states
  n <- length(series$tail)
  weight_sum_count <- length(the$core$weight_sums)
  check_fields(
    path = path,
    list(
      lag = is_finite_doubles(as.double(checkpoint$lag), 1) && checkpoint$lag >= 0,
      series = n > 0 && has_row_count(checkpoint$series, n),
      "series$point_counts" = is.finite(series$point_counts),
      "series$offset" = is.finite(series$offset),
      "series$trained_counts" = is.finite(series$trained_counts),
      "series$time" = is.finite(series$time),
      "series$head" = is_count_vector(series$head, n),
      "series$tail" = is_count_vector(series$tail, n),
      "series$states" = is_finite_doubles(states) &&
        is.matrix(states) &&
        (length(states) == 0 ||
          ncol(states) >= weight_sum_count && min(states[, seq_len(weight_sum_count)]) >= 0)
    )
  )
  check_fields(
    path = path,
    list(
      "series$offset" = series$offset >= 0 & series$offset < series$point_counts,
      "series$trained_counts" = series$offset <= series$trained_counts &
        series$trained_counts <= series$point_counts,
      "series$tail" = series$tail >= series$point_counts - series$offset | !series$settled,
      "series$point_counts" = if (is_pooled(time)) {
        series$point_counts <=
          restore_timeline(time$shared_index, paste0(path, "$time$shared_index"))$rows
      },
      head = has_row_count(checkpoint$head, sum(series$head)),
      tail = has_row_count(checkpoint$tail, sum(series$tail)),
      "tail$index" = is.null(time$index_name) == is.null(tail$index),
      "tail$variables" = has_row_count(tail$variables, sum(series$tail)) &&
        identical(names(tail$variables), names(.subset2(checkpoint$blueprint, "input_variables")))
    )
  )
}
