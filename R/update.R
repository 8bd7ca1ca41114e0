#' Add rows to a backtest, or change its arguments
#'
#' `update(fit, new_rows)` gives the backtest of the old and new rows together, equal to one fit on
#' all of them. `update(fit, window = 250)` and `update(fit, . ~ . + x)` fit again with changed
#' arguments, on all the rows that the backtest has.
#'
#' # Adding rows
#' The backtest is rebuilt from the rows and settings that it stores, so it needs neither the
#' original data nor the session that made it. This takes as long as fitting all the rows. For a
#' cost that is independent of the number of old rows, use [online_lm()].
#'
#' * Rows may belong to new series, or fill in earlier times. A new row replaces an old row with
#'   the same keys and time and a missing response. Any other repeated time is an error, unless the
#'   data have tied times.
#' * [roll_tune()] candidates are ranked again. A combination adds the rows to every member, so each
#'   member must contain a model.
#' * A backtest in `new_data` is updated too, if the new rows have its columns. A table of forecasts
#'   is unchanged. To replace it, give `new_data` with the forecasts for both old and new rows.
#'
#' # Changing arguments
#' The backtest's call is evaluated again, as by [stats::update()], so the variables that it names
#' must exist. Once rows have been added, the stored rows replace its `data`. To use a column that
#' the backtest did not read, both the original data and the added rows must have it. Giving `data`
#' replaces all the rows.
#'
#' @param object A backtest that contains a model: the result of [roll_lm()], [roll_tune()],
#'   [roll_combine()] or [roll_auto()].
#' @param new_rows The rows to add, with the keys, index and variables of the original data. Or a
#'   change to the formula, as in [update.formula()].
#' @param ... Arguments of the original call to change.
#' @param evaluate `FALSE` returns the changed call.
#' @returns A backtest of the same class.
#' @examples
#' fit <- roll_lm(dist ~ speed, cars[1:40, ], start = 30)
#' fit <- update(fit, cars[41:50, ])
#' fit
#' update(fit, window = 20)
#' @name update.roll_lm
#' @rawNamespace S3method(update,loo_lm,update.rollfit_backtest)
#' @export
update.rollfit_backtest <- function(object, new_rows, ..., evaluate = TRUE) {
  env <- parent.frame()
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (length(changes) > 0 && !is_named(changes)) {
    abort_rollfit("Arguments after {.arg new_rows} must be named.", "argument")
  }
  if (missing(new_rows)) {
    return(refit_backtest(object, changes, env, evaluate))
  }
  if (is.language(new_rows) || is_string(new_rows)) {
    return(refit_backtest(object, c(list(formula. = new_rows), changes), env, evaluate))
  }
  if ("data" %in% names(changes)) {
    abort_rollfit("Give {.arg new_rows} to add or {.arg data} to replace, not both.", "argument")
  }
  object <- restore_model(object, "object")
  predictor_forecasts <- lapply(list_plans(object), `[[`, "predictor_forecasts")
  if (any(lengths(predictor_forecasts) > 0) && !is.null(changes$new_data)) {
    tables <- read_predictor_tables(eval(changes$new_data, env))
    object <- add_backtest_rows(object, new_rows, tables)
    if (!is.null(object[["call"]])) {
      object$call$new_data <- changes$new_data
    }
    if (is.null(object[["call"]]) || length(changes) == 1) changes$new_data <- NULL
  } else {
    object <- add_backtest_rows(object, new_rows)
  }
  if (length(changes) == 0 && evaluate) object else refit_backtest(object, changes, env, evaluate)
}

add_backtest_rows <- function(object, new_rows, tables = NULL) {
  if (is.data.frame(new_rows) && nrow(new_rows) == 0 && is.null(tables)) {
    return(object)
  }
  new <- read_input(new_rows, arg = "new_rows")
  # A single ts or zoo series has no column name.
  new$unnamed_series <- if (length(new$columns) == 0 && NCOL(new_rows) == 1) new_rows
  append_backtest_rows(object, new, tables)
}

#' @export
append_backtest_rows.roll_combine <- function(x, new, tables = NULL) {
  if (!is.null(x[["auto_arguments"]])) {
    return(append_auto_rows(x, new))
  }
  members <- with_cache(lapply(x$members, function(member) {
    append_backtest_rows(member, new, tables)
  }))
  combination <- new_combination(members, x$rule)
  # If the combination has a call, `refit_backtest()` must evaluate it with these rows too.
  combination$call <- x$call
  combination$added_rows <- if (!is.null(x$call)) members[[1]]$added_rows
  combination
}

# `roll_auto()` infers its start and members from the rows, so it is called again.
append_auto_rows <- function(x, new) {
  plans <- list_plans(x)
  appended <- append_input(plans, new)
  if (is.null(appended)) {
    return(x)
  }
  arguments <- c(x$auto_arguments, list(data = as_input_data(appended$input)))
  fit <- with_session(plans[[1]]$blueprint$session, do.call("roll_auto", arguments))
  fit$call <- x$call
  record_added_rows(fit, x, new, appended)
}

# Evaluates the call of `object` in `env`, with `changes` to its arguments.
refit_backtest <- function(object, changes, env, evaluate) {
  if (is.null(object[["call"]])) {
    abort_rollfit(
      c(
        "A {.cls {class(object)[[1]]}} has no call whose arguments can change.",
        i = "Build it again with the new arguments."
      ),
      "argument"
    )
  }
  call <- do.call(stats::update.default, c(list(object), changes, evaluate = FALSE), envir = env)
  record <- object[["added_rows"]]
  if (is.null(record) || "data" %in% names(changes)) {
    return(if (evaluate) eval(call, env) else call)
  }
  object <- restore_model(object, "object")
  input <- restore_call_input(object, call, env)
  stored_call <- call
  stored_call$data <- as_input_data(input)
  if (!is.null(call$new_data)) {
    stored_call$new_data <- extend_predictor_backtests(eval(call$new_data, env), input)
  }
  if (!evaluate) {
    return(stored_call)
  }
  fit <- eval(stored_call, env)
  fit$call <- call
  # The new fit may read fewer columns, so the record stores all the unread ones.
  positions <- unique(unlist(lapply(record$batches, `[[`, "positions")))
  unread <- setdiff(names(input$columns), names(restore_input(list_plans(fit))$columns))
  columns <- lapply(input$columns[unread], vctrs::vec_slice, positions)
  record$batches <- list(list(positions = positions, columns = columns))
  fit$added_rows <- record
  fit
}

# Returns the input of all the rows of `object`, for its changed `call`.
restore_call_input <- function(object, call, env) {
  call_input <- try_or_default(read_input(eval(call$data, env)))
  input <- restore_all_columns(object, call_input)
  if (!is.null(object$call$by) && is.null(call$by)) {
    input["by"] <- list(call_input$by)
  }
  if (!is.null(object$call$index) && is.null(call$index)) {
    name <- call_input$index_name
    input[c("index", "index_name")] <- list(if (!is.null(name)) input$columns[[name]], name)
  }
  input
}

# Returns the input of all the rows of `x`, plus the other columns of `call_input` that the added
# rows also had. `call_input` is the data that the call of `x` names, which may be NULL or changed.
restore_all_columns <- function(x, call_input) {
  input <- restore_input(list_plans(x))
  record <- x$added_rows
  rows <- seq_len(record$call_row_count)
  added <- unlist(lapply(record$batches, `[[`, "positions"))
  if (!has_same_rows(call_input, input, setdiff(rows, added))) {
    return(input)
  }
  is_complete <- has_same_rows(call_input, input, seq_len(input$rows))
  for (name in setdiff(names(call_input$columns), c(names(input$columns), ""))) {
    parts <- lapply(record$batches, function(batch) batch$columns[[name]])
    column <- call_input$columns[[name]]
    if (is_complete) {
      input$columns[[name]] <- vctrs::vec_slice(column, seq_len(input$rows))
    } else if (!any(vapply(parts, is.null, NA))) {
      sources <- replace(rows, added, length(rows) + seq_along(added))
      # A column whose types conflict is omitted, so that only a formula that reads it fails.
      input$columns[[name]] <- tryCatch(
        vctrs::vec_slice(Reduce(append_column, parts, vctrs::vec_slice(column, rows)), sources),
        vctrs_error = function(error) NULL
      )
    }
  }
  input$columns <- input$columns[order(match(names(input$columns), names(call_input$columns)))]
  input
}

# Whether the input `other` has the values of `input` at `rows`, in the columns that they share.
has_same_rows <- function(other, input, rows) {
  if (is.null(other) || other$rows < max(rows, 0)) {
    return(FALSE)
  }
  is_equal <- function(name) {
    values <- lapply(list(other, input), function(x) {
      column <- vctrs::vec_slice(normalize_variable(x$columns[[name]], name, x), rows)
      if (is_text(column)) trim_text(as.character(column), empty_value = NA) else as.vector(column)
    })
    isTRUE(all(values[[1]] == values[[2]], na.rm = TRUE))
  }
  all(vapply(intersect(names(other$columns), names(input$columns)), is_equal, NA))
}

# Returns `new_data`, in which each backtest has all the rows of `input`.
extend_predictor_backtests <- function(new_data, input) {
  input$row_offset <- 0
  lapply(if (is_bare_list(new_data)) new_data else list(new_data), function(x) {
    if (is.null(list_plans(x))) x else append_backtest_rows(restore_model(x, "new_data"), input)
  })
}
