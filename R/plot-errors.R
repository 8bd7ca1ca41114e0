# Plots of errors: their histogram, their RMSE by horizon, and leave-one-out errors.

plot_errors <- function(x, selection, options) {
  actuals <- get_actuals(x)
  h <- options$h
  rows <- get_plot_rows(
    x,
    selection,
    h,
    extra_columns = list(
      innovation = compute_innovations,
      scale = function(forecasts, actual) forecasts$scale,
      member = function(forecasts, actual) forecasts$member %||% rep.int(1L, length(actual))
    )
  )
  error <- rows$innovation
  scale <- rows$scale
  is_pooled_panel <- selection$is_crowded
  # Forecasts that have different transforms have no scale in common.
  is_standardised <- is_pooled_panel || any(rows$member != 1L)
  if (is_standardised) {
    error <- error / scale
    scale <- scale / scale
  }
  timeline <- if (!is_pooled_panel) actuals$timeline
  series <- if (is_pooled_panel) rep.int(1L, nrow(rows)) else rows$series
  panel <- format_panel_labels(series, rows$response, timeline, actuals)
  known <- which(is.finite(error))
  if (length(known) == 0) {
    abort_rollfit("There are no errors to draw: every forecast or actual is missing.", "data")
  }
  groups <- split(known, panel[known], drop = TRUE)
  histograms <- lapply(groups, function(i) compute_error_histogram(error[i], scale[i]))
  bind_histograms <- function(name) {
    tables <- lapply(unname(histograms), `[[`, name)
    labels <- factor(names(histograms), names(histograms))
    vctrs::vec_cbind(vctrs::vec_rbind(!!!tables), panel = rep(labels, vapply(tables, nrow, 0L)))
  }
  means <- bind_histograms("mean")

  ggplot2::ggplot(bind_histograms("bars")) +
    ggplot2::geom_rect(
      ggplot2::aes(xmin = .data$from, xmax = .data$to, ymin = 0, ymax = .data$density),
      fill = "grey65"
    ) +
    ggplot2::geom_line(
      ggplot2::aes(.data$error, .data$density, colour = "model"),
      bind_histograms("curve"),
      linewidth = 0.8,
      na.rm = TRUE
    ) +
    ggplot2::geom_vline(
      ggplot2::aes(xintercept = .data$error, colour = "accent"),
      means,
      linetype = "dashed",
      key_glyph = "path"
    ) +
    facet_panels(means$panel, "free") +
    build_line_legend(c(model = "What the model expects", accent = "Mean error")) +
    ggplot2::labs(
      subtitle = paste0(
        "Errors ",
        format_steps_ahead(h),
        if (is_pooled_panel) paste(" of", length(selection$series), "series"),
        if (nrow(means) == 1) describe_errors(error[known], scale[known])
      ),
      x = format_error_title(get_plot_labels(x)$scale, is_standardised),
      y = "Density",
      caption = if (sum(means$outlier_count) > 0) {
        paste("Errors beyond the axis:", sum(means$outlier_count))
      }
    )
}

# Returns a histogram's `bars`, the `curve` of the mean forecast density, and the `mean` error. The
# range covers the bars and the curve, but not extreme outliers.
compute_error_histogram <- function(error, scale) {
  scales <- stats::quantile(scale[which(scale > 0)], stats::ppoints(100), names = FALSE)
  central_range <- stats::quantile(error, c(0.02, 0.98), names = FALSE)
  limits <- c(
    max(min(error), central_range[[1]] - diff(central_range)),
    min(max(error), central_range[[2]] + diff(central_range))
  )
  if (limits[[1]] == limits[[2]]) {
    limits <- limits + c(-0.01, 0.01) * max(abs(limits), scales[[50]], 1e-100, na.rm = TRUE)
  }
  bin_count <- min(ceiling(3 * length(error)^(1 / 3)), 80)
  breaks <- seq(limits[[1]], limits[[2]], length.out = bin_count + 1)
  counts <- tabulate(findInterval(error, breaks, rightmost.closed = TRUE), bin_count)
  density <- counts / length(error) * bin_count / diff(limits)
  curve_limits <- c(-3.5, 3.5) * scales[[50]]
  grid <- seq(
    min(limits, curve_limits, na.rm = TRUE),
    max(limits, curve_limits, na.rm = TRUE),
    length.out = 301
  )
  list(
    bars = data.frame(from = breaks[-(bin_count + 1)], to = breaks[-1], density = density),
    curve = data.frame(
      error = grid,
      density = rowMeans(outer(grid, scales, stats::dnorm, mean = 0))
    ),
    mean = data.frame(error = mean(error), outlier_count = length(error) - sum(counts))
  )
}

describe_errors <- function(error, scale) {
  format_statistic <- function(x) format(x, digits = 3)
  expected_sd <- stats::median(scale, na.rm = TRUE)
  paste0(
    ": mean ",
    format_statistic(mean(error)),
    " and sd ",
    format_statistic(stats::sd(error)),
    if (!is.na(expected_sd)) paste(", where the model expects 0 and", format_statistic(expected_sd))
  )
}

format_error_title <- function(scale, is_standardised) {
  if (is_standardised) {
    "Error over its standard deviation"
  } else if (is.null(scale)) {
    "Error on the model's scale"
  } else {
    paste("Error in", scale)
  }
}

plot_horizons <- function(x, selection, options) {
  actuals <- get_actuals(x)
  rows <- get_plot_rows(x, selection)
  groups <- group_rows(rows[c("series", "response", "h")])
  error <- rows$actual - rows$mean
  scores <- groups$keys
  scores$y <- score_errors(error, groups)$RMSE
  plot <- if (selection$is_crowded) {
    plot_scaled_horizons(scores, actuals)
  } else {
    scores$panel <- format_panel_labels(scores$series, scores$response, actuals$timeline, actuals)
    variance <- summarise_groups(replace(rows$sd, is.na(error), NA), groups)$square
    scores <- vctrs::vec_rbind(
      vctrs::vec_cbind(scores, line = "data"),
      vctrs::vec_cbind(replace(scores, "y", list(sqrt(variance))), line = "model")
    )
    ggplot2::ggplot(scores, ggplot2::aes(.data$h, .data$y, colour = .data$line)) +
      build_horizon_layers(scores) +
      facet_panels(scores$panel) +
      build_line_legend(c(data = "Observed", model = "What the model expects")) +
      ggplot2::labs(subtitle = "Root mean squared error by horizon", y = "RMSE")
  }
  compute_integer_breaks <- function(limits) unique(round(pretty(limits)))
  plot +
    ggplot2::scale_x_continuous("Horizon", breaks = compute_integer_breaks) +
    ggplot2::expand_limits(y = 0)
}

plot_scaled_horizons <- function(scores, actuals) {
  is_scaled <- has_naive_errors(actuals)
  if (is_scaled) {
    scores$y <- scores$y / compute_naive_errors(scores, actuals)$RMSE
  }
  scores$panel <- format_panel_labels(rep.int(1L, nrow(scores)), scores$response, NULL, actuals)
  cells <- vctrs::vec_split(scores$y, scores[c("panel", "h")])
  medians <- vctrs::vec_cbind(cells$key, y = vapply(cells$val, stats::median, 0, na.rm = TRUE))
  series_geom <- if (max(scores$h) > 1) ggplot2::geom_line else ggplot2::geom_point
  ggplot2::ggplot(medians, ggplot2::aes(.data$h, .data$y, colour = "accent")) +
    series_geom(
      ggplot2::aes(group = .data$series, colour = "data"),
      scores,
      alpha = 0.2,
      na.rm = TRUE
    ) +
    build_horizon_layers(medians) +
    facet_panels(scores$panel) +
    build_line_legend(c(data = "Each series", accent = "Median")) +
    ggplot2::labs(
      subtitle = paste("Error by horizon for", length(unique(scores$series)), "series"),
      y = if (is_scaled) "RMSSE" else "RMSE"
    )
}

build_horizon_layers <- function(scores) {
  list(
    if (max(scores$h) > 1) ggplot2::geom_line(linewidth = 0.7, na.rm = TRUE),
    if (max(scores$h) <= 30) ggplot2::geom_point(na.rm = TRUE)
  )
}

#' Plot the errors of leave-one-out
#'
#' Plots each row's error against its prediction, both from the fit without that row. Unlike in a
#' residual plot, an outlier cannot hide by pulling the fit towards itself. Both functions need
#' ggplot2.
#'
#' With many rows, overlapping points are drawn once.
#'
#' @param object,x The result of [loo_lm()].
#' @param series The series to draw, by number or by their label in the plot. By default, as many as
#'   stay legible.
#' @param ... Must be empty.
#' @returns A ggplot, invisibly from `plot()`.
#' @examplesIf rlang::is_installed("ggplot2")
#' plot(loo_lm(mpg ~ wt + hp, mtcars))
#' @exportS3Method ggplot2::autoplot
autoplot.loo_lm <- function(object, ..., series = NULL) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  check_installed("ggplot2", version = "3.4.0")
  plan <- object$plan
  fit <- as_block_backtest(object)
  available <- seq_along(plan$timeline$row_counts)
  response_count <- length(plan$design$y)
  selection <- select_plot_series(
    series,
    plan$timeline,
    available,
    max(max_panels %/% response_count, 1)
  )
  rows <- build_forecast_rows(fit)
  error <- rows$actual - rows$mean
  indices <- which(!is.na(error) & rows$series %in% selection & rows$response <= max_panels)
  if (length(indices) == 0) {
    abort_rollfit(
      "There are no errors to draw: no row has a prediction and an actual value.",
      "data"
    )
  }
  points <- thin_points(vctrs::data_frame(
    x = rows$mean[indices],
    y = error[indices],
    estimable = rows$status[indices] != get_status_code("not_estimable"),
    panel = format_panel_labels(
      rows$series[indices],
      rows$response[indices],
      plan$timeline,
      plan$design
    )
  ))
  points$kind <- ifelse(points$estimable, "model", "accent")
  notes <- c(
    if (is.null(series)) format_omission_note(selection, available),
    format_responses_note(response_count)
  )

  ggplot2::ggplot(points, ggplot2::aes(.data$x, .data$y, colour = .data$kind)) +
    ggplot2::geom_hline(yintercept = 0, colour = plot_colours[["data"]]) +
    ggplot2::geom_point(size = if (nrow(points) > 2000) 0.6 else 1.5) +
    facet_panels(points$panel, "free") +
    build_line_legend(c(accent = "Not estimable")) +
    ggplot2::labs(
      title = format_plot_title(fit),
      subtitle = paste("Left out", describe_blocks(plan$settings)),
      x = "Prediction",
      y = "Error",
      caption = join_caption_notes(notes)
    )
}

#' @rdname autoplot.loo_lm
#' @export
plot.loo_lm <- function(x, ...) {
  draw_plot(autoplot.loo_lm(x, ...))
}
