#' Plot a backtest
#'
#' `autoplot()` returns a ggplot, and `plot()` draws it. Both need ggplot2.
#'
#' Long series are thinned to the minimum and maximum of each short segment, so spikes stay visible.
#' A band that is much wider than the median for its panel is clipped at the panel's edge.
#'
#' @param object,x A backtest, such as that of [roll_lm()].
#' @param type What to draw. By default `"forecast"`, or `"scores"` for a tuning:
#' * `"forecast"`: the data, with the forecasts at horizon `h` and their intervals.
#' * `"coef"`: each coefficient over the origins, with confidence bands for up to 4 series. Only
#'   for [roll_lm()].
#' * `"terms"`: the origins at which each term was in the model. Only for [roll_lm()].
#' * `"errors"`: a histogram of the errors at horizon `h`, on the model's scale, against the normal
#'   density that the model predicts. Above 12 panels, the series are standardised and pooled.
#' * `"horizon"`: RMSE by horizon, against the RMSE that the model expects. Above 12 panels, the
#'   series share one panel and are compared by RMSSE.
#' * `"weights"`: the weight of each member of a [roll_combine()], at horizon `h`.
#' * `"scores"`: the score of each candidate of a tuning. See [autoplot.roll_tune()].
#' @param h The horizon to draw, by default the first.
#' @param origin Values of `.origin`, or text such as `"2020-03-01"` or `"1958 Jan"`. The
#'   `"forecast"` plot then draws the path from each, through all horizons, with the data nearby.
#' @param level The coverage of the bands as one percentage or several, or `NULL` for none.
#' @param series,responses,terms The series, responses and coefficients to draw, by number or by
#'   their label in the plot. By default, as many as stay legible.
#' @inheritParams augment.roll_lm
#' @inheritParams rollfit-standard-errors
#' @returns A ggplot, invisibly from `plot()`.
#' @examplesIf rlang::is_installed("ggplot2")
#' fit <- roll_lm(log(AirPassengers) ~ trend() + season(), start = 60, h = 12)
#' plot(fit)
#' plot(fit, origin = c("1956 Dec", "1958 Dec"))
#' plot(fit, "coef", terms = 1:2)
#' plot(fit, "errors")
#' ggplot2::autoplot(fit, "horizon") + ggplot2::theme_minimal()
#' @name autoplot.roll_lm
#' @aliases plot.roll_lm
#' @exportS3Method ggplot2::autoplot
autoplot.rollfit_backtest <- function(
  object,
  type = NULL,
  ...,
  h = NULL,
  level = 95,
  interval = "t",
  series = NULL,
  responses = NULL,
  terms = NULL,
  vcov = NULL,
  lag = NULL,
  origin = NULL
) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  check_installed("ggplot2", version = "3.4.0")
  plots <- list_backtest_plots(object)
  type <- type %||% if (is.null(origin)) names(plots) else "forecast"
  type <- check_choice(type, names(plots), "type")
  if (!is.null(origin)) {
    if (type != "forecast" || !is.null(h)) {
      abort_rollfit("{.arg origin} is for the {.val forecast} plot, with no {.arg h}.", "argument")
    }
    plots$forecast <- plot_origins
  }
  options <- list(
    h = check_horizon(h, get_actuals(object)),
    level = if (!is.null(level)) check_levels(level),
    interval = check_choice(interval, interval_kinds),
    terms = terms,
    vcov = vcov,
    lag = lag,
    origins = if (!is.null(origin)) match_plot_origins(object, origin)
  )
  if (type == "scores") {
    return(plots$scores(object))
  }
  selection <- select_plot_data(object, type, series, responses, options$origins)
  plot <- plots[[type]](object, selection, options)
  caption <- join_caption_notes(c(plot$labels$caption, selection$notes))
  plot + ggplot2::labs(title = format_plot_title(object), caption = caption)
}

#' @rdname autoplot.roll_lm
#' @export
plot.rollfit_backtest <- function(x, type = NULL, ...) {
  draw_plot(autoplot.rollfit_backtest(x, type, ...))
}

# Returns the plot functions of `x` by type, with the default first. Each takes the backtest, the
# `selection` from `select_plot_data()`, and the user's `options`.
list_backtest_plots <- function(x) {
  UseMethod("list_backtest_plots")
}

#' @export
list_backtest_plots.default <- function(x) {
  list(forecast = plot_forecasts, errors = plot_errors, horizon = plot_horizons)
}

#' @export
list_backtest_plots.roll_lm <- function(x) {
  append(
    list_backtest_plots.default(x),
    list(coef = plot_coefficients, terms = plot_terms),
    after = 1
  )
}

#' @export
list_backtest_plots.roll_tune <- function(x) {
  c(list(scores = plot_scores), list_backtest_plots.default(x))
}

#' @export
list_backtest_plots.roll_combine <- function(x) {
  c(list_backtest_plots.default(x), list(weights = plot_weights))
}

max_series_per_panel <- 200

# Returns the `series` and `responses` to draw, `is_crowded` if they exceed `max_panels`, and
# `notes` on those omitted. The default series are those that have one of `origins`.
select_plot_data <- function(x, type, series, responses, origins = NULL) {
  actuals <- get_actuals(x)
  names <- actuals$responses
  origin_series <- get_origins(x)$series
  available <- unique(
    if (is.null(series) && !is.null(origins)) sort(origin_series[origins]) else origin_series
  )
  if (length(available) == 0) {
    abort_rollfit("There is nothing to draw: the data have no origin.", "too_short")
  }
  selection <- list(responses = sort(select_choices(responses, names, "responses", max_panels)))
  max_series_panels <- max(max_panels %/% length(selection$responses), 1)
  max_series <- switch(
    type,
    forecast = ,
    terms = ,
    weights = max_series_panels,
    errors = Inf,
    max_series_per_panel
  )
  selection$series <- sort(select_plot_series(series, actuals$timeline, available, max_series))
  c(
    selection,
    list(
      is_crowded = length(selection$series) > max_series_panels,
      notes = c(
        if (is.null(series)) format_omission_note(selection$series, available),
        if (is.null(responses)) format_omission_note(selection$responses, names, "responses")
      )
    )
  )
}

# Returns the indices of the origins of `x` at the times in `origin`.
match_plot_origins <- function(x, origin) {
  timeline <- get_actuals(x)$timeline
  origin_labels <- get_origins(x)$time
  times <- as_index_numbers(origin_labels)
  if (inherits(origin, "POSIXlt")) {
    origin <- as.POSIXct(origin)
  }
  if (!is.atomic(origin) || length(origin) == 0 || is.character(origin) && !all(validEnc(origin))) {
    abort_argument(origin, "origin", "one or more values of `.origin`")
  }
  unlist(lapply(seq_along(origin), function(i) {
    time <- as.double(parse_time(origin[i], origin_labels))
    indices <- which(abs(times - time) <= get_match_tolerance(timeline))
    if (length(indices) == 0 && is.character(origin) && timeline$kind == "ts") {
      indices <- which(format_times(origin_labels, timeline) == origin[[i]])
    }
    if (length(indices) == 0) {
      time_range <- format_times(origin_labels[c(which.min(times), which.max(times))], timeline)
      requirement <- paste("among the origins, which run from", time_range[1], "to", time_range[2])
      abort_argument(origin[i], "origin", requirement)
    }
    indices
  }))
}

plot_forecasts <- function(x, selection, options) {
  actuals <- get_actuals(x)
  timeline <- actuals$timeline
  h <- options$h
  level <- options$level
  rows <- get_plot_rows(x, selection, h, level, options$interval)
  if (length(actuals$actual) > 1) {
    rows <- vctrs::vec_slice(rows, order(rows$response, method = "radix"))
  }
  data <- get_observed_rows(selection, actuals, h)
  panels <- vctrs::vec_expand_grid(series = selection$series, response = selection$responses)
  labels <- format_panel_labels(panels$series, panels$response, timeline, actuals)
  build_layer_data <- function(table, indices, ...) {
    table <- vctrs::vec_slice(table[c("row", "series", "response")], indices)
    panel <- labels[vctrs::vec_match(table[names(panels)], panels)]
    vctrs::data_frame(time = get_plot_times(table$row, table$series, timeline), panel = panel, ...)
  }
  build_line_data <- function(table, y, line) {
    indices <- thin_line(y, table[names(panels)])
    build_layer_data(table, indices, y = y[indices], line = line)
  }
  paths <- vctrs::vec_rbind(
    build_line_data(data, data$y, "data"),
    build_line_data(rows, rows$mean, "model")
  )
  bands <- lapply(level, function(percent) {
    limits <- get_level_limits(rows, percent, level)
    band <- thin_band(limits$lower, limits$upper, rows[names(panels)])
    build_band_layer(
      build_layer_data(rows, band$rows, lower = band$lower, upper = band$upper),
      paths
    )
  })

  ggplot2::ggplot(paths, ggplot2::aes(.data$time, .data$y, colour = .data$line)) +
    bands +
    build_path_layer(paths, paths[c("panel", "line")], is_tied = has_tied_times(timeline)) +
    facet_panels(labels) +
    build_forecast_labels(format_steps_ahead(h), level, actuals)
}

# Plots the forecast path from each of `options$origins`.
plot_origins <- function(x, selection, options) {
  actuals <- get_actuals(x)
  timeline <- actuals$timeline
  level <- options$level
  rows <- get_plot_rows(x, selection, NULL, level, options$interval)
  rows <- vctrs::vec_slice(rows, rows$origin %in% options$origins)
  if (nrow(rows) == 0) {
    abort_rollfit("The series that are drawn have no forecasts from {.arg origin}.", "argument")
  }
  rows <- vctrs::vec_slice(rows, order(rows$response, method = "radix"))
  panels <- vctrs::vec_unique(rows[c("series", "response")])
  labels <- format_panel_labels(panels$series, panels$response, timeline, actuals)
  # `build_band_layer()` groups by `series`, so that column holds the origin.
  build_layer_data <- function(table, ...) {
    vctrs::data_frame(
      time = get_plot_times(table$row, table$series, timeline),
      series = table$origin,
      panel = labels[vctrs::vec_match(table[names(panels)], panels)],
      ...
    )
  }
  # Cumulative actual values depend on the origin, so they are drawn per path.
  data <- if (is.null(actuals$cumulative)) get_context_rows(rows, selection, actuals) else rows
  paths <- vctrs::vec_rbind(
    build_layer_data(data, y = data$actual, line = "data"),
    build_layer_data(rows, y = rows$mean, line = "model")
  )
  bands <- lapply(level, function(percent) {
    build_path_bands(exec(build_layer_data, rows, !!!get_level_limits(rows, percent, level)), paths)
  })

  mapping <- ggplot2::aes(
    .data$time,
    .data$y,
    colour = .data$line,
    group = paste(.data$line, .data$series)
  )
  ggplot2::ggplot(paths, mapping) +
    bands +
    build_path_layer(
      paths,
      paths[c("panel", "line", "series")],
      is_tied = has_tied_times(timeline)
    ) +
    facet_panels(labels) +
    build_forecast_labels(paste("from", describe_origins(x, unique(rows$origin))), level, actuals)
}

# Returns the legend and titles of a forecast plot. `description` follows "Forecasts".
build_forecast_labels <- function(description, level, actuals) {
  list(
    build_line_legend(c(data = "Actual", model = "Forecast")),
    ggplot2::labs(
      subtitle = paste0(
        "Forecasts ",
        description,
        if (!is.null(level)) paste(", with", format_levels(level), "intervals")
      ),
      x = get_time_title(actuals$timeline),
      y = if (length(actuals$responses) == 1) actuals$responses
    )
  )
}

# Returns the actual value `y` of each row of the selected series, ordered by response.
get_observed_rows <- function(selection, actuals, h = 1) {
  timeline <- actuals$timeline
  row_counts <- timeline$row_counts[selection$series]
  rows <- get_series_rows(timeline$row_counts, selection$series)
  vctrs::data_frame(
    row = rep.int(rows, length(selection$responses)),
    series = rep.int(rep.int(selection$series, row_counts), length(selection$responses)),
    response = rep(selection$responses, each = length(rows)),
    y = unlist(lapply(unname(get_horizon_actuals(actuals, h))[selection$responses], `[`, rows))
  )
}

# Returns a ribbon for each path, or a vertical bar for a path with one target.
build_path_bands <- function(band, paths) {
  is_isolated <- !vctrs::vec_duplicate_detect(band[c("panel", "series")])
  list(
    if (!all(is_isolated)) build_band_layer(band[!is_isolated, ], paths, group = .data$series),
    if (any(is_isolated)) {
      ggplot2::geom_linerange(
        ggplot2::aes(.data$time, ymin = .data$lower, ymax = .data$upper),
        band[is_isolated, ],
        colour = plot_colours[["model"]],
        alpha = 0.25,
        linewidth = 1.5,
        na.rm = TRUE,
        inherit.aes = FALSE
      )
    }
  )
}

# Returns the observed rows that the paths in `rows` span, and some history before them.
get_context_rows <- function(rows, selection, actuals) {
  data <- get_observed_rows(selection, actuals)
  summarise_rows <- function(summary) {
    tapply(rows$row, factor(rows$series, selection$series), summary)
  }
  series_index <- match(data$series, selection$series)
  is_near <- data$row >= summarise_rows(min)[series_index] - max(5 * max(rows$h), 50) &
    data$row <= summarise_rows(max)[series_index]
  data <- vctrs::vec_slice(data, which(is_near))
  data <- vctrs::vec_slice(data, thin_line(data$y, data[c("series", "response")]))
  vctrs::vec_cbind(data, actual = data$y, origin = 0L)
}

describe_origins <- function(x, indices) {
  times <- vctrs::vec_unique(vctrs::vec_slice(get_origins(x)$time, indices))
  if (length(times) > 3) {
    return(paste(length(times), "origins"))
  }
  cli::ansi_collapse(format_times(times, get_actuals(x)$timeline), last = " and ")
}
