# Builds a fable without tsibble's validation, which rows from a timeline always pass. `table` must
# be in time order within its `key` columns. `index` and `response` name the time and distribution
# columns. `interval` is as for `build_tsibble()`.
new_fable <- function(table, key, index, response, interval = TRUE) {
  check_installed(c("fabletools", "tsibble"))
  load_plot_methods()
  columns <- as.list(table)
  dimnames(columns[[response]]) <- response
  table <- tibble::new_tibble(columns, nrow = nrow(table))
  groups <- vctrs::vec_locate_sorted_groups(table[key])
  rows <- vctrs::new_list_of(groups$loc, integer())
  key_data <- tibble::new_tibble(c(groups$key, list(.rows = rows)), nrow = length(rows))
  attr(key_data, ".drop") <- TRUE
  # `index2` defaults to the symbol `index`, which would select a column of that name.
  table <- with_error_context(
    inject(tsibble::build_tsibble(
      table,
      key_data = key_data,
      index = !!sym(index),
      index2 = !!sym(index),
      ordered = TRUE,
      interval = interval,
      validate = FALSE
    )),
    "Can't make a tsibble with the index {.var {index}}.",
    "index"
  )
  add_fable_subclass(inject(fabletools::as_fable(
    table,
    response = !!response,
    distribution = !!sym(response)
  )))
}

# fabletools registers the plot methods of a fable only when it is attached. ggtime has the same
# methods, and registers them when it is loaded.
load_plot_methods <- function() {
  has_method <- function(generic) {
    !is.null(utils::getS3method(generic, "fbl_ts", TRUE, asNamespace("ggplot2")))
  }
  if (!isNamespaceLoaded("ggplot2") || has_method("autoplot")) {
    return()
  }
  is_installed("ggtime")
  for (generic in Filter(Negate(has_method), c("autoplot", "autolayer", "fortify"))) {
    method <- get0(paste0(generic, ".fbl_ts"), asNamespace("fabletools"), inherits = FALSE)
    if (!is.null(method)) registerS3method(generic, "fbl_ts", method, asNamespace("ggplot2"))
  }
}

# Adds the class "rollfit_fable" where fable's methods would fail: its plots create columns
# `.lower` and `.upper`, and its `accuracy()` needs the response to be a column of the data.
add_fable_subclass <- function(fable) {
  if (!inherits(fable, "fbl_ts")) {
    return(fable)
  }
  response <- fabletools::response_vars(fable)
  is_derived <- any(response == ".value" | grepl("(", response, fixed = TRUE))
  if (is_derived || any(interval_columns %in% names(fable))) {
    class(fable) <- union("rollfit_fable", class(fable))
  }
  fable
}

#' @export
accuracy.rollfit_fable <- function(object, data, ...) {
  response <- fabletools::response_vars(object)
  if (!missing(data) && !all(response %in% names(data))) {
    abort_rollfit(
      c(
        "The fable forecasts {.code {response}}, which is not a column of {.arg data}.",
        i = if (any(startsWith(response, "cumulative("))) {
          "A cumulative response depends on the origin, so no column can hold it."
        },
        i = "Use {.code accuracy(fit)} on the backtest, whose {.arg measures} accepts fable's."
      ),
      "data"
    )
  }
  NextMethod()
}

interval_columns <- c(".lower", ".upper")

drop_interval_columns <- function(fable) {
  class(fable) <- setdiff(class(fable), "rollfit_fable")
  fable[setdiff(names(fable), interval_columns)]
}

#' @exportS3Method ggplot2::autoplot
autoplot.rollfit_fable <- function(object, ...) {
  ggplot2::autoplot(drop_interval_columns(object), ...)
}

#' @exportS3Method ggplot2::autolayer
autolayer.rollfit_fable <- function(object, ...) {
  ggplot2::autolayer(drop_interval_columns(object), ...)
}

#' @export
`[.rollfit_fable` <- function(x, ...) {
  add_fable_subclass(NextMethod())
}

#' @exportS3Method dplyr::dplyr_row_slice
dplyr_row_slice.rollfit_fable <- function(data, i, ...) {
  add_fable_subclass(NextMethod())
}

#' @exportS3Method dplyr::dplyr_col_modify
dplyr_col_modify.rollfit_fable <- function(data, cols) {
  add_fable_subclass(NextMethod())
}

#' @exportS3Method dplyr::dplyr_reconstruct
dplyr_reconstruct.rollfit_fable <- function(data, template) {
  add_fable_subclass(NextMethod())
}
