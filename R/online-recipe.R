# A recipe is a model's formula, precompiled for `add_steady_rows()`. It depends on no row, so it is
# cached rather than saved in the model.

# Returns the recipe of `model`, or NULL if its formula or settings need a plan.
get_update_recipe <- function(model) {
  if (has_fit_groups(model)) {
    return(NULL)
  }
  level_encodings <- .subset2(model$series, "level_encodings")
  key <- list(model$blueprint, level_encodings, model$settings, model$time, model$lag)
  entry <- find_cache_entry(key) %||%
    add_cache_entry(key, if (supports_recipe(model)) new_recipe(model), is_persistent = TRUE)
  entry$value
}

supports_recipe <- function(model) {
  blueprint <- model$blueprint
  settings <- model$settings
  exprs <- list_model_expressions(blueprint)
  variable_names <- names(blueprint$input_variables)
  unsupported_names <- c("season", "fourier", "known", "box_cox", "cbind", "as.character")
  all(
    !has_window(settings),
    !is_direct(settings),
    model$time$kind != "ts",
    !identical(model$time$grid_options$gaps, "zero"),
    length(variable_names) > 0,
    length(blueprint$responses) == 1,
    length(blueprint$frozen_levels) == 0,
    # Only `build_design()` checks that a power of the response is invertible.
    vapply(blueprint$responses[[1]]$transform, `[[`, "", "name") != "power",
    !has_calendar_lags(exprs),
    length(blueprint$constant_operands) == 0,
    length(find_running_totals(exprs)) == 0,
    lengths(find_calls(exprs, "trend")) == 1,
    vapply(model$series$level_encodings, vctrs::vec_unique_count, 0) == 1,
    lengths(lapply(blueprint$codings, `[[`, "levels")) > 0,
    !list_symbol_names(exprs) %in% unsupported_names,
    vapply(exprs, is_rowwise, NA, variable_names, new_formula_environment(blueprint))
  )
}

new_recipe <- function(model) {
  blueprint <- slice_blueprint(get_series_blueprint(model), 1L)
  pending_count <- as.integer(count_pending_points(model))
  c(
    compile_columns(blueprint),
    list(
      # The last `pending_count` rows of a tail are not yet in the state.
      tail_size = as.integer(max(model$lag, 1)) + pending_count,
      pending_count = pending_count,
      reads_tail = model$lag + pending_count > 0 || !is.null(model$time$index_name),
      variable_count = length(blueprint$input_variables),
      index_name = model$time$index_name,
      lagged_responses = get_lagged_responses(blueprint),
      allows_text = !blueprint$empty_text_is_na,
      settings = model$settings,
      has_decay = has_decay(model$settings),
      keeps_sums = has_lasso(model$settings)
    )
  )
}

# The call `values` returns the formula's variables, the response minus its offsets, and the
# weights. Each of `terms` indexes the `blocks` that it multiplies. A block is the values of a
# variable, or for a factor the rows of its coding table.
compile_columns <- function(blueprint) {
  exprs <- unname(blueprint$exprs)
  offsets <- exprs[attr(blueprint$terms, "offset")]
  y <- Reduce(function(a, b) call("-", a, b), c(list_response_expressions(blueprint), offsets))
  factor_indices <- match(names(blueprint$codings), names(blueprint$exprs))
  numeric_indices <- setdiff(seq_along(exprs), factor_indices)
  as_double <- function(expr) call("as.double", expr)
  exprs[numeric_indices] <- lapply(exprs[numeric_indices], as_double)
  term_factors <- lapply(list_term_factors(blueprint), unname)
  blocks <- unique(unlist(term_factors, recursive = FALSE))
  tables <- lapply(blocks, function(block) {
    coding <- get_factor_coding(block, blueprint)
    level_encodings <- blueprint$level_encodings[[names(blueprint$exprs)[[block$index]]]]
    if (!is.null(coding)) build_level_tables(coding, level_encodings, block$dummies)$table
  })
  terms <- lapply(term_factors, vctrs::vec_match, blocks)
  symbols <- list_symbol_names(list_model_expressions(blueprint))
  list(
    values = as.call(c(quote(list), exprs, as_double(y), as_double(blueprint$weights %||% 1))),
    blueprint = blueprint,
    env = env(new_formula_environment(blueprint), lag = lag_across_series),
    needs_mask = any(symbols %in% c(window_functions, "trend")),
    # The locale orders text. Any other session setting could only produce an unknown level.
    session = if (any(symbols %in% c("<", "<=", ">", ">=", "pmin", "pmax"))) blueprint$session,
    factor_indices = factor_indices,
    # NA for a level whose first occurrence would change the model's columns.
    levels = lapply(blueprint$level_encodings[names(blueprint$codings)], function(encodings) {
      replace(colnames(encodings), encodings != level_encoding[["contrasted"]], NA)
    }),
    blocks = vapply(blocks, `[[`, 0L, "index"),
    tables = tables,
    factor_blocks = which(lengths(lapply(tables, dim)) > 0),
    terms = terms,
    first_blocks = vapply(terms, `[[`, 0L, 1),
    interactions = which(lengths(terms) > 1),
    intercept = attr(blueprint$terms, "intercept") == 1
  )
}

# Values cross from one series to the next only into trained rows, which have no weight.
lag_across_series <- function(x, k, ...) {
  x[c(rep.int(NA, k), seq_len(length(x) - k))]
}

# Returns the columns of the model matrix, then the response and the weights, which are 0 in
# `trained_rows`. Returns NULL if another row has a level that is not in `recipe$levels`.
evaluate_recipe <- function(recipe, variables, row_count, trained_rows, timeline) {
  mask <- if (recipe$needs_mask) new_mask(recipe$blueprint, variables, timeline) else variables
  values <- with_session(recipe$session, eval(recipe$values, mask, recipe$env))
  for (i in seq_along(recipe$factor_indices)) {
    x <- values[[recipe$factor_indices[[i]]]]
    levels <- recipe$levels[[i]]
    codes <- if (is.factor(x)) match(levels(x), levels)[x] else match(x, levels, incomparables = NA)
    if (anyNA(codes) && sum(is.na(codes)) > sum(is.na(codes[trained_rows]))) {
      return(NULL)
    }
    values[[recipe$factor_indices[[i]]]] <- codes
  }
  blocks <- values[recipe$blocks]
  for (i in recipe$factor_blocks) {
    blocks[[i]] <- recipe$tables[[i]][blocks[[i]], , drop = FALSE]
  }
  x <- blocks[recipe$first_blocks]
  for (i in recipe$interactions) {
    x[[i]] <- Reduce(multiply_columns, blocks[recipe$terms[[i]]])
  }
  last <- length(values)
  if (length(trained_rows) > 0) {
    values[[last]] <- replace(rep_len(values[[last]], row_count), trained_rows, 0)
  }
  c(if (recipe$intercept) list(1), x, values[last - 1:0])
}
