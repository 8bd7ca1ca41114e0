# Validates and migrates saved "roll_lm" and "roll_tune" objects.

#' @export
restore_model.roll_lm <- function(x, arg, ...) {
  x$plan <- restore_plan(x[["plan"]], arg, ...)
  results <- x[["results"]] %||% list()
  check_types(results, list(forecast = c("NULL", "double")), paste0(arg, "$results"))
  migrate_backtest_class(x)
}

#' @export
restore_model.roll_tune <- function(x, arg, ...) {
  check_types(x, list(grid = "list", candidates = "list"), arg)
  check_types(x$candidates, list(models = "list"), paste0(arg, "$candidates"))
  saved_plan <- x[["plan"]]
  x$plan <- restore_plan(saved_plan, arg, reads_data = FALSE)
  check_tables(x[c("grid", "unscored")], arg)
  # Forecasts are recomputed from the models on every use, so their data are always checked.
  x$candidates$models[] <- lapply(seq_along(x$candidates$models), function(i) {
    restore_plan(x$candidates$models[[i]], arg, path = paste0(arg, "$candidates$models[[", i, "]]"))
  })
  # A tuning has no version field. Format 1 lacks `combine`, even where 0.2 migrated its plans.
  if (is.null(x[["combine"]])) {
    x <- migrate_tuning_from_1(x)
  }
  if (!identical(saved_plan[["version"]], x$plan[["version"]])) {
    x <- migrate_tuning_from_2(x)
  }
  migrate_backtest_class(x)
}

migrate_tuning_from_1 <- function(x) {
  x$combine <- "best"
  x$candidates <- rename_fields(x$candidates, c(seen = "n_train"))
  # Format 1 has `start` only in its call. The first origins replace it: as a count if all series
  # have the same one, and otherwise as a time.
  if (is.call(x[["call"]]) && !is.null(x$call$start)) {
    counts <- unique(stats::na.omit(x$candidates$n_train))
    start <- if (length(counts) == 1) counts else min(get_origins(x)$time)
    x$plan <- new_plan(start = start, from = x$plan)
  }
  x
}

migrate_tuning_from_2 <- function(x) {
  x$grid <- rename_fields(x$grid, c(picks = "value_indices"))
  x$candidates$settings <- lapply(x$candidates$settings, add_default_fields, new_settings())
  x
}

# Format 1 saved these classes without the parent class "rollfit_backtest".
parentless_backtest_classes <- c("roll_lm", "roll_tune")

migrate_backtest_class <- function(x) {
  if (!inherits(x, "rollfit_backtest") && inherits(x, parentless_backtest_classes)) {
    class(x) <- c(class(x), "rollfit_backtest")
  }
  x
}

# Whether `restore_model(x)` would return a backtest.
is_restorable_backtest <- function(x) {
  inherits(x, c("rollfit_backtest", parentless_backtest_classes))
}

# S3 dispatch precedes `restore_model()`, so those classes also register the parent's methods.
#' @rawNamespace S3method(accuracy,roll_lm,accuracy.rollfit_backtest)
#' @rawNamespace S3method(accuracy,roll_tune,accuracy.rollfit_backtest)
#' @rawNamespace S3method(as.data.frame,roll_lm,as.data.frame.rollfit_backtest)
#' @rawNamespace S3method(as.data.frame,roll_tune,as.data.frame.rollfit_backtest)
#' @rawNamespace S3method(augment,roll_lm,augment.rollfit_backtest)
#' @rawNamespace S3method(augment,roll_tune,augment.rollfit_backtest)
#' @rawNamespace S3method(fitted,roll_lm,fitted.rollfit_backtest)
#' @rawNamespace S3method(fitted,roll_tune,fitted.rollfit_backtest)
#' @rawNamespace S3method(residuals,roll_lm,residuals.rollfit_backtest)
#' @rawNamespace S3method(residuals,roll_tune,residuals.rollfit_backtest)
#' @rawNamespace S3method(plot,roll_lm,plot.rollfit_backtest)
#' @rawNamespace S3method(plot,roll_tune,plot.rollfit_backtest)
#' @rawNamespace S3method(fabletools::as_fable,roll_lm,as_fable.rollfit_backtest)
#' @rawNamespace S3method(fabletools::as_fable,roll_tune,as_fable.rollfit_backtest)
#' @rawNamespace S3method(ggplot2::autoplot,roll_lm,autoplot.rollfit_backtest)
#' @rawNamespace S3method(ggplot2::autoplot,roll_tune,autoplot.rollfit_backtest)
#' @rawNamespace S3method(update,roll_lm,update.rollfit_backtest)
#' @rawNamespace S3method(update,roll_tune,update.rollfit_backtest)
NULL

#' @export
restore_model.roll_compare <- function(x, arg, ...) {
  migrate_plot_data(x, "errors")
}

#' @export
restore_model.cusum_test <- function(x, arg, ...) {
  migrate_plot_data(x, "cusum")
}

# The table of a test has no version. Its plot reads the timeline in the attribute `name`.
migrate_plot_data <- function(x, name) {
  plot_data <- attr(x, name, exact = TRUE)
  `attr<-`(x, name, map_fields(plot_data, list(timeline = rename_timeline_fields)))
}
