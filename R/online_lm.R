#' Recursive least squares: a linear model that is updated with new rows
#'
#' `online_lm()` fits a linear model to the first rows, and `update()` adds later rows. The result
#' equals a single fit to all rows, however they are divided into updates. Lags, trends and seasons
#' continue from one update to the next. The model's size does not grow with the number of rows,
#' except that it stores those in its `window`.
#'
#' `as_online()` returns the model at the end of a backtest's data, and `roll_lm(model, new_rows)`
#' resumes the backtest from that model. Use them together to backtest data that arrive in chunks.
#'
#' # Resuming a backtest
#' `roll_lm(model, new_rows)` forecasts `new_rows` with the model's formula and settings. Its first
#' origin is the model's last time point. A model from `as_online()` also stores the backtest's
#' `start`, `h`, `step` and `min_obs`, so the forecast tables of successive chunks together equal
#' the table of one backtest. In [tidy()] and [glance()], the last origin of a chunk then also
#' appears as the first origin of the next.
#'
#' # Columns of new rows
#' New rows may have new keys and new factor levels. Each column is converted to its type in the
#' first data, so a difftime keeps its units and a matrix keeps its column order. A column that
#' cannot be converted is an error. Bases such as [poly()] are fixed on each series' first rows.
#'
#' Every variable that varies by row, including weights, must be a column of the data. A term that
#' reads earlier rows, such as `cumsum(x)`, is an error unless [rollfit-formulas] lists it.
#'
#' # Times of new rows
#' Within a series, new rows must be later than the model's last row. They may have the same time
#' as that row only if the index has ties. Missing times between updates are gaps, as described in
#' [rollfit-data]. The model stores all rows of a series until there are enough to infer its time
#' grid. If the first data were a `ts`, new rows without times are taken as the next time points.
#'
#' Pooled series share their time points, bases and levels. The rows of one series may arrive later
#' than those of the others: see [rollfit-sharing].
#'
#' @inheritParams roll_lm
#' @param formula A model formula: see [rollfit-formulas]. It may come second, after piped data.
#' @param data The first rows: a data frame, tibble, data.table, grouped data frame, tsibble, `ts`,
#'   zoo or xts.
#' @param window The length of the training window: a number of time points, or a duration such as
#'   `"30 days"`, a difftime or a lubridate period.
#' @param h The default horizons of [forecast()], in the same form as for [roll_lm()]. A direct
#'   model has a regression for each.
#' @param object A model from `online_lm()`. It is not modified.
#' @param new_rows One or more rows, with the model's variables, keys and index.
#' @param fit A fit from [roll_lm()].
#' @returns An `online_lm` object. It contains only data, so it can be saved with [saveRDS()]. See
#'   [online-format] for its fields.
#' @seealso [coef.online_lm()], [predict.online_lm()], [forecast.online_lm()], [merge.online_lm()].
#' @examples
#' model <- online_lm(dist ~ speed, cars[1:20, ])
#' model <- update(model, cars[21:50, ])
#' coef(model)
#' coef(lm(dist ~ speed, cars))
#'
#' model <- as_online(roll_lm(dist ~ speed, cars[1:45, ], start = 30))
#' augment(roll_lm(model, cars[46:50, ]))
#' @export
online_lm <- function(
  formula,
  data,
  ...,
  window = Inf,
  decay = 1,
  half_life = NULL,
  h = 1,
  direct = FALSE,
  weights = NULL,
  ridge = 0,
  by = NULL,
  index = NULL,
  pool = FALSE,
  split = NULL,
  lasso = 0,
  select = "AICc",
  bias_adjust = TRUE,
  gaps = NULL,
  time_step = NULL,
  embargo = 0
) {
  args <- match_model_arguments(formula, data, match.call())
  check_no_dots(...)
  formula <- check_formula(args$formula)
  settings <- new_settings(
    window,
    decay,
    half_life,
    h,
    ridge = ridge,
    direct = direct,
    bias_adjust = bias_adjust,
    lasso = lasso,
    select = select,
    embargo = embargo
  )
  input <- read_input(args$data %||% infer_data(formula), enquo(by), enquo(index))
  input <- set_grid_options(set_fit_grouping(input, pool, enquo(split)), gaps, time_step)
  timeline <- build_model_timeline(input, distinct = quo_is_null(enquo(by)))
  fit_first_model(parse_formula(formula, enquo(weights), input), input, timeline, settings)
}

#' @rdname online_lm
#' @export
update.online_lm <- function(object, new_rows, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  if (missing(new_rows)) {
    abort_rollfit("{.arg new_rows} is missing. Give the rows to add to the model.", "argument")
  }
  if (is.data.frame(new_rows) && .row_names_info(new_rows, 2L) == 0) {
    return(object)
  }
  model <- unclass(object)
  updated <- if (is.data.frame(new_rows)) add_steady_rows(model, new_rows)
  updated %||% add_rows(model, read_new_rows(model, new_rows, "new_rows"))
}
