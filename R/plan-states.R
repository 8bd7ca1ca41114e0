# The engine's states summarise the rows that a checkpoint has dropped. `series$states` has a row
# for each series, with the state of each group of responses side by side.

# Returns the responses of each state. Responses may be missing in different rows, so each has a
# separate state, except in a vector autoregression.
group_responses_by_state <- function(blueprint, responses) {
  if (responses == 1 || is_autoregression(blueprint)) {
    list(seq_len(responses))
  } else {
    as.list(seq_len(responses))
  }
}

# As `group_responses_by_state()`, repeated for each regression of a direct model.
list_state_groups <- function(blueprint, response_count, settings) {
  rep(group_responses_by_state(blueprint, response_count), length(get_fitted_horizons(settings)))
}

# Returns what the engine needs to read stored states, except their number of terms. Only a merge
# needs the true `log2_decay`; otherwise it only matters whether it is positive.
get_state_layout <- function(
  blueprint,
  responses,
  settings,
  log2_decay = as.double(has_decay(settings))
) {
  list(
    intercept = attr(blueprint$terms, "intercept") == 1,
    keeps_sums = has_lasso(settings),
    groups = list_state_groups(blueprint, responses, settings),
    log2_decay = log2_decay
  )
}

# Runs "state" `jobs`, and returns their results in the form of `series$states`.
run_state_jobs <- function(jobs) {
  series_count <- length(jobs[[1]]$schedule$point_counts)
  states <- lapply(run_jobs(jobs), function(job) matrix(job$state, series_count, byrow = TRUE))
  do.call(cbind, states)
}

# Returns the engine's `initial_states` for each of `group_count` groups of responses.
split_states <- function(series, group_count) {
  size <- ncol(series$states) / group_count
  lapply(seq_len(group_count), function(i) {
    columns <- (i - 1) * size + seq_len(size)
    list(states = t(series$states[, columns, drop = FALSE]), times = series$time)
  })
}

# Returns the states of the series `first`, merged with those of any `second`. With a `map`, they
# are the states that the model matrix `X %*% map` would have given.
combine_states <- function(layout, first, second = NULL, map = NULL, terms = nrow(map)) {
  group_count <- length(layout$groups)
  first_states <- split_states(first, group_count)
  second_states <- if (!is.null(second)) split_states(second, group_count)
  run_state_jobs(lapply(seq_len(group_count), function(i) {
    data <- list(
      rows = 0L,
      intercept = layout$intercept,
      keeps_sums = layout$keeps_sums,
      weights = 1,
      x = list(matrix(0, 0, terms)),
      y = list(matrix(0, 0, length(layout$groups[[i]])))
    )
    new_final_state_job(
      data,
      layout$log2_decay,
      c(first_states[[i]], list(later_states = second_states[[i]])),
      list(kind = "state", map = map),
      integer(length(first$time))
    )
  }))
}

# Returns one row for each `series$group`, with all its states merged, pairwise in rounds.
merge_states_by_group <- function(layout, series, terms) {
  series <- vctrs::vec_slice(series, order(series$group, series$time))
  while (anyDuplicated(series$group) > 0) {
    even_rows <- which(sequence(vctrs::vec_unrep(series$group)$times) %% 2L == 0L)
    first <- vctrs::vec_slice(series, even_rows - 1L)
    second <- vctrs::vec_slice(series, even_rows)
    series$states[even_rows, ] <- combine_states(layout, first, second, terms = terms)
    series <- vctrs::vec_slice(series, -(even_rows - 1L))
  }
  series
}

# Returns the states of `series` after `transforms`. Each has a `map` and the indices of the
# `series` to apply it to, and each series is in exactly one.
transform_states <- function(layout, series, transforms) {
  states <- lapply(transforms, function(transform) {
    members <- vctrs::vec_slice(series[c("states", "time")], transform$series)
    combine_states(layout, members, map = transform$map)
  })
  vctrs::list_unchop(states, indices = lapply(transforms, `[[`, "series"))
}

# New factor levels -------------------------------------------------------------------------------

# Returns `checkpoint` with the codings of `blueprint`, which has the level encodings of its series
# `ids`. A level that is new to a series adds a column, and may become its baseline.
recode_checkpoint <- function(checkpoint, blueprint, ids, responses) {
  series <- checkpoint$series
  old <- add_matrix_codings(get_series_blueprint(checkpoint), blueprint, nrow(series))
  known <- which(!is.na(ids))
  level_encodings <- Map(
    function(old_encodings, new_encodings) {
      aligned <- align_level_encodings(old_encodings, colnames(new_encodings))
      vctrs::vec_assign(aligned, ids[known], vctrs::vec_slice(new_encodings, known))
    },
    old$level_encodings,
    blueprint$level_encodings[names(old$level_encodings)]
  )
  new <- new_blueprint(codings = blueprint$codings, level_encodings = level_encodings, from = old)
  if (ncol(series$states) > 0) {
    layout <- get_state_layout(old, responses, checkpoint$settings)
    transforms <- find_coding_maps(old, new, series$trained_counts > 0)
    series$states <- transform_states(layout, series, transforms)
  }
  series$level_encodings <- vctrs::new_data_frame(level_encodings, n = nrow(series))
  checkpoint$series <- series
  checkpoint$blueprint <- new_blueprint(codings = blueprint$codings, from = checkpoint$blueprint)
  checkpoint
}

# Adds to the blueprint `old` the codings that only `new` has. Those are of matrix variables, whose
# columns format 1 did not record, and every series had all their columns.
add_matrix_codings <- function(old, new, series_count) {
  labels <- setdiff(names(new$codings), names(old$codings))
  level_encodings <- lapply(
    new$level_encodings[names(new$level_encodings) %in% labels],
    vctrs::vec_slice,
    rep.int(1L, series_count)
  )
  new_blueprint(
    codings = c(old$codings, new$codings[labels]),
    level_encodings = c(old$level_encodings, level_encodings)[names(new$level_encodings)],
    from = old
  )
}

# Returns the `transforms` for `transform_states()`, from the columns of the blueprint `old` to
# those of `new`. Columns match by name, unless a series `is_trained` and its contrasts change.
find_coding_maps <- function(old, new, is_trained) {
  name_map <- 1 * outer(get_column_names(old), get_column_names(new), `==`)
  changes <- Map(
    changes_contrasts,
    old$level_encodings,
    new$level_encodings,
    old$codings[names(old$level_encodings)]
  )
  is_changed <- is_trained & Reduce(`|`, changes, FALSE)
  changed <- which(is_changed)
  encodings <- c(old$level_encodings, new$level_encodings)
  names(encodings) <- seq_along(encodings)
  encodings <- vctrs::new_data_frame(encodings, n = length(is_trained))
  groups <- vctrs::vec_group_loc(vctrs::vec_slice(encodings, changed))$loc
  transforms <- lapply(groups, function(members) {
    source <- slice_blueprint(old, changed[[members[[1]]]])
    target <- slice_blueprint(new, changed[[members[[1]]]])
    row_count <- count_synthetic_rows(nrow(name_map))
    frame <- build_synthetic_frame(source, row_count)
    map <- find_linear_map(
      as_model_matrix(frame, source, row_count),
      as_model_matrix(frame, target, row_count),
      name_map
    )
    list(series = changed[members], map = map %||% abort_new_level())
  })
  c(transforms, if (!all(is_changed)) list(list(series = which(!is_changed), map = name_map)))
}

# Whether `new_encodings` change how the old levels of each series are coded.
changes_contrasts <- function(old_encodings, new_encodings, coding) {
  if (is.null(coding$levels)) {
    return(FALSE)
  }
  contrasted <- level_encoding[["contrasted"]]
  is_contrasted <- new_encodings == contrasted
  was_contrasted <- align_level_encodings(old_encodings, colnames(new_encodings)) == contrasted
  if (identical(coding$contrasts$own, "contr.treatment")) {
    max.col(was_contrasted, "first") != max.col(is_contrasted, "first") |
      rowSums(was_contrasted) == 0
  } else {
    rowSums(was_contrasted != is_contrasted) > 0 | is.matrix(coding$contrasts$own)
  }
}

abort_new_level <- function() {
  abort_rollfit(
    c(
      "A new level changes the model's columns, and its earlier rows can't be recoded.",
      i = "Fit afresh, remove the factor's custom contrasts, or add the lower-order terms of its
           interactions."
    ),
    "level"
  )
}

# Whether a factor has contrasts in an interaction whose margin no term spans, as `f` has in
# `z:x + x:f`. A new baseline then needs the column of the old baseline, which no state has.
needs_baseline_column <- function(blueprint) {
  if (length(blueprint$codings) == 0 || all(attr(blueprint$terms, "order") == 1)) {
    return(FALSE)
  }
  factors <- attr(blueprint$terms, "factors")
  codings <- blueprint$codings[names(blueprint$exprs)]
  is_numeric <- vapply(codings, function(coding) is.null(coding$levels), NA)
  has_fixed_levels <- is_numeric | vapply(codings, function(coding) isTRUE(coding$is_logical), NA)
  is_member <- factors > 0
  is_interaction <- colSums(is_member)[col(factors)] > 1
  contrasted <- which(factors == 1 & !has_fixed_levels & is_interaction, arr.ind = TRUE)
  lacks_margin <- function(variable, term) {
    margin <- replace(is_member[, term], variable, FALSE)
    earlier <- is_member[, seq_len(term - 1), drop = FALSE]
    all(colSums(margin & !earlier | !margin & earlier & is_numeric) > 0)
  }
  any(as.logical(mapply(lacks_margin, contrasted[, 1], contrasted[, 2])))
}

# If `needs_baseline_column()`, a series has no state until it exceeds this many time points.
max_recodable_points <- 10000
