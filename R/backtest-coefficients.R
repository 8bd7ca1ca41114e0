# Tables of the coefficients at each origin.

# Builds the `tidy()` table of `plan` at horizon `h`, with confidence limits unless `level` is NULL.
# `vcov` and `lag` are the user's arguments.
build_coefficient_table <- function(plan, level, vcov, lag, h = 1L) {
  plan <- schedule_by_fit_group(set_vcov(plan, vcov, lag, h))
  terms <- plan$design$terms
  origin_count <- count_result_cells(plan)
  check_memory(
    10 * origin_count * length(terms) * length(plan$design$y),
    "The table of coefficients"
  )
  values <- lapply(
    run_plan(plan, c("coefficients", "std_errors", "df")),
    transpose_by_origin,
    origin_count
  )
  table <- new_origin_table(
    plan,
    length(terms),
    c(
      list(term = rep.int(terms, length(values$df))),
      test_coefficients(values$coefficients, values$std_errors, values$df, level)
    )
  )
  present <- plan$design$present
  if (is.null(present)) {
    return(table)
  }
  series <- rep(locate_result_cells(plan)$series, each = length(plan$design$y))
  vctrs::vec_slice(table, c(t(present[series, , drop = FALSE])))
}

# Builds a table with `each` rows for every origin and response, and the given `columns`.
new_origin_table <- function(plan, each, columns) {
  response_count <- length(plan$design$responses)
  cells <- locate_result_cells(plan)
  series <- cells$group
  origins <- get_row_labels(cells$row, cells$series, cells$clock)
  response <- if (response_count > 1) {
    rep.int(rep(seq_len(response_count), each = each), length(series))
  }
  new_keyed_table(
    cells$keys,
    vctrs::vec_rep_each(series, each * response_count),
    c(
      list(
        .origin = vctrs::vec_rep_each(origins, each * response_count),
        .response = get_response_labels(response, plan$design)
      ),
      columns
    )
  )
}

# Returns broom's coefficient columns. Each element of `df` applies to an equal run of `estimate`.
test_coefficients <- function(estimate, std_error, df, level = NULL) {
  term_count <- length(estimate) / length(df)
  statistic <- estimate / std_error
  margin <- if (!is.null(level)) {
    rep(compute_t_quantile(0.5 + level / 2, df), each = term_count) * std_error
  }
  c(
    list(estimate = estimate, std.error = std_error, statistic = statistic),
    list(p.value = compute_t_p_values(statistic, df)),
    if (!is.null(level)) list(conf.low = estimate - margin, conf.high = estimate + margin)
  )
}

# A name for each coefficient of each response, in the engine's order.
get_coefficient_labels <- function(design) {
  terms <- duplicate(as.character(design$terms))
  if (length(design$responses) == 1) {
    return(terms)
  }
  paste(rep(design$responses, each = length(terms)), "~", terms, recycle0 = TRUE)
}

# Returns the engine statistics for `glance()`, named by their columns in its result.
list_glance_statistics <- function(plan) {
  c(
    r.squared = "r_squared",
    adj.r.squared = "adj_r_squared",
    sigma = "sigma",
    df.residual = "df",
    nobs = "nobs",
    n_eff = "n_eff",
    AIC = "aic",
    AICc = "aicc",
    BIC = "bic",
    if (selects_terms(plan)) c(terms = "terms", lambda = "lambda")
  )
}
