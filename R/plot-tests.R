#' Plot a comparison of two models
#'
#' Plots the cumulative sum of the benchmark's loss minus the model's. The line rises while the
#' model is more accurate, so it shows whether a gain is steady or comes from a few targets.
#'
#' @param object,x The result of [roll_compare()], or some of its rows.
#' @param h The horizons to draw. By default, all of them, or 12 spread evenly if there are more.
#' @param series The series to draw, by number or by label. By default, the first 12 panels.
#' @param ... Must be empty.
#' @returns A ggplot, invisibly from `plot()`.
#' @examplesIf rlang::is_installed("ggplot2")
#' fit <- roll_lm(LakeHuron ~ lag(LakeHuron, 1:2), start = 30, h = 3)
#' ggplot2::autoplot(roll_compare(fit, roll_lm(LakeHuron ~ 1, start = 30, h = 3)))
#' @exportS3Method ggplot2::autoplot
autoplot.roll_compare <- function(object, h = NULL, series = NULL, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  stored <- get_stored_test_data(object, "errors", "roll_compare")
  pairs <- stored$pairs
  horizons <- sort(unique(pairs$groups$keys$h[stored$is_present]))
  if (!is.null(h) && !(is.numeric(h) && length(h) > 0 && all(h %in% horizons))) {
    abort_argument(h, "h", paste("among the horizons compared, up to", max(horizons)))
  }
  horizons <- unique(h) %||% select_evenly_spaced(horizons, 12)
  compute_gain <- function(rows) pairs$gain[rows] %||% (pairs$benchmark[rows]^2 - pairs$fit[rows]^2)
  paths <- build_test_paths(
    stored,
    pairs,
    series,
    pairs$groups$keys$h %in% horizons,
    function(rows) {
      cumsum(compute_gain(rows))
    }
  )
  paths$data$h <- factor(pairs$groups$keys$h[paths$data$group])
  line <- if (length(horizons) == 1) {
    ggplot2::geom_line(colour = plot_colours[["model"]])
  } else {
    ggplot2::geom_line(ggplot2::aes(colour = .data$h))
  }
  loss_label <- if (is.null(pairs$gain)) "Squared error" else "Loss"
  plot_test_paths(paths, stored$timeline) +
    line +
    ggplot2::scale_colour_viridis_d("Horizon", end = 0.85) +
    ggplot2::labs(
      title = paste(loss_label, "saved against the benchmark"),
      subtitle = "The line rises while the model is the better",
      y = "Running total"
    )
}

#' @rdname autoplot.roll_compare
#' @export
plot.roll_compare <- function(x, ...) {
  draw_plot(autoplot.roll_compare(x, ...))
}

#' Plot a CUSUM test
#'
#' Plots the cumulative sum of standardised recursive residuals, with boundaries that a stable model
#' stays within. A structural break lies near where the line turns, some time before it crosses a
#' boundary.
#'
#' @param object,x The result of [cusum_test()], or some of its rows.
#' @param level The probability that a stable model stays within the boundaries, as one percentage
#'   or several.
#' @inheritParams autoplot.roll_compare
#' @returns A ggplot, invisibly from `plot()`.
#' @examplesIf rlang::is_installed("ggplot2")
#' ggplot2::autoplot(cusum_test(roll_lm(Nile ~ 1)))
#' @exportS3Method ggplot2::autoplot
autoplot.cusum_test <- function(object, level = 95, series = NULL, ...) {
  object <- restore_model(object, "object")
  check_no_dots(...)
  level <- check_levels(level)
  stored <- get_stored_test_data(object, "cusum", "cusum_test")
  process <- stored$process
  critical <- vapply(
    level,
    function(level) {
      compute_p_value_gap <- function(x) compute_cusum_p_value(x) - (1 - level / 100)
      stats::uniroot(compute_p_value_gap, c(0, 20), tol = 1e-10)$root
    },
    0
  )
  paths <- build_test_paths(stored, process, series, TRUE, function(rows) process$value[rows])
  paths$data$boundary <- critical[[1]] * (1 + 2 * process$share[paths$data$index])
  build_boundary_layer <- function(multiple) {
    mapping <- ggplot2::aes(y = multiple * .data$boundary)
    ggplot2::geom_line(mapping, colour = plot_colours[["accent"]], linetype = "dashed")
  }
  plot_test_paths(paths, stored$timeline) +
    lapply(c(critical, -critical) / critical[[1]], build_boundary_layer) +
    ggplot2::geom_line(colour = plot_colours[["model"]], na.rm = TRUE) +
    ggplot2::labs(
      title = "Recursive CUSUM test",
      subtitle = paste(format_levels(level), "of stable models stay within the dashed lines"),
      y = "Running total of recursive residuals"
    )
}

#' @rdname autoplot.cusum_test
#' @export
plot.cusum_test <- function(x, ...) {
  draw_plot(autoplot.cusum_test(x, ...))
}

# Returns the plot data in attribute `name` of the result of the function `constructor`.
# `is_present` marks the groups that remain among the rows of `object`.
get_stored_test_data <- function(object, name, constructor) {
  check_installed("ggplot2", version = "3.4.0")
  stored <- attr(restore_model(object, "object"), name, exact = TRUE)
  labels <- stored$labels
  if (is.null(stored) || !all(names(labels) %in% names(object))) {
    abort_argument(object, "object", paste0("the result of `", constructor, "()`, with its keys"))
  }
  stored$is_present <- if (length(labels) == 0) {
    TRUE
  } else {
    vctrs::vec_in(labels, object[names(labels)])
  }
  if (!any(stored$is_present)) {
    abort_rollfit("{.arg object} has no rows to draw.", "argument")
  }
  stored
}

# Returns the `data` of a line for each of `source$groups` that is `requested` and in `series`, and
# a `note` on those omitted. `compute_values(indices)` gives the y values of one group's rows.
build_test_paths <- function(stored, source, series, requested, compute_values) {
  keys <- source$groups$keys
  requested <- requested & stored$is_present
  available <- unique(keys$series[requested])
  all_responses <- sort(unique(keys$response[requested]))
  responses <- utils::head(all_responses, max_panels)
  selected_series <- select_plot_series(
    series,
    stored$timeline,
    available,
    max_panels %/% length(responses)
  )
  groups <- which(requested & keys$series %in% selected_series & keys$response %in% responses)
  row_counts <- tabulate(source$groups$id, source$groups$count)
  offsets <- compute_offsets(row_counts)
  data <- vctrs::list_unchop(lapply(groups, function(group) {
    indices <- offsets[[group]] + seq_len(row_counts[[group]])
    y <- compute_values(indices)
    retained <- thin_line(y)
    vctrs::data_frame(group = group, index = indices[retained], y = y[retained])
  }))
  row_keys <- vctrs::vec_slice(keys, data$group)
  data$time <- get_plot_times(source$row[data$index], row_keys$series, stored$timeline)
  data$panel <- format_panel_labels(
    row_keys$series,
    row_keys$response,
    stored$timeline,
    stored$design
  )
  notes <- c(
    format_omission_note(selected_series, available),
    format_responses_note(length(all_responses))
  )
  list(data = data, note = join_caption_notes(notes))
}

plot_test_paths <- function(paths, timeline) {
  ggplot2::ggplot(paths$data, ggplot2::aes(.data$time, .data$y, group = .data$group)) +
    ggplot2::geom_hline(yintercept = 0, colour = plot_colours[["data"]], linewidth = 0.3) +
    facet_panels(paths$data$panel) +
    ggplot2::labs(x = get_time_title(timeline), caption = paths$note)
}
