# Plots of what a model estimates at each origin: coefficients, selected terms and member weights.

plot_coefficients <- function(x, selection, options) {
  plan <- build_horizon_plan(x$plan, options$h)
  h <- if (is_direct(x$plan$settings)) options$h else 1L
  coefficient_selection <- select_plot_coefficients(plan, selection, options$terms, 16)
  labels <- coefficient_selection$labels
  indices <- coefficient_selection$indices
  plan <- schedule_by_fit_group(set_vcov(
    restrict_to_series(plan, selection$series),
    options$vcov,
    options$lag,
    h
  ))
  cells <- locate_result_cells(plan)
  series <- cells$group
  line_count <- length(if (is.null(plan$fit_groups)) selection$series else unique(series))
  level <- if (line_count <= 4) options$level
  vcov <- plan$settings$vcov
  values <- run_plan(plan, c("coefficients", if (!is.null(level)) c("std_errors", "df")))
  names <- get_series_labels(cells) %||% ""
  build_layer_data <- function(j, rows, ...) {
    vctrs::data_frame(
      time = get_plot_times(cells$row[rows], cells$series[rows], cells$clock),
      panel = factor(labels[[j]], labels[indices]),
      series = names[series[rows]],
      ...
    )
  }
  get_coefficient_column <- function(x, j) slice_response(x, j, length(x) / length(series))
  segment_count <- ceiling(1000 / line_count^0.75)

  paths <- vctrs::vec_rbind(
    !!!lapply(indices, function(j) {
      estimate <- get_coefficient_column(values$coefficients, j)
      rows <- thin_line(estimate, series, segment_count)
      build_layer_data(j, rows, y = estimate[rows])
    })
  )
  bands <- lapply(level, function(level) {
    quantiles <- compute_t_quantile(0.5 + level / 200, values$df)
    vctrs::vec_rbind(
      !!!lapply(indices, function(j) {
        estimate <- get_coefficient_column(values$coefficients, j)
        margin <- get_coefficient_column(quantiles, coefficient_selection$responses[[j]]) *
          get_coefficient_column(values$std_errors, j)
        band <- thin_band(estimate - margin, estimate + margin, series)
        build_layer_data(j, band$rows, lower = band$lower, upper = band$upper)
      })
    )
  })

  ggplot2::ggplot(paths, ggplot2::aes(.data$time, .data$y, group = .data$series)) +
    build_coefficient_layers(paths, bands, line_count) +
    facet_panels(paths$panel) +
    ggplot2::labs(
      subtitle = paste0(
        "Coefficients at each origin",
        if (line_count > max_coloured_series) paste(" of", line_count, "series"),
        if (!is.null(level)) paste(", with", format_levels(level), "confidence bands"),
        if (!is.null(level) && !is.null(vcov)) paste0(" (", vcov$kind, ")")
      ),
      x = get_time_title(plan$timeline),
      y = NULL,
      caption = coefficient_selection$note
    )
}

# Returns the `labels` and `responses` of all coefficients, the `indices` that `terms` selects (by
# default the first `max_count`), and a `note` on those omitted.
select_plot_coefficients <- function(plan, selection, terms, max_count) {
  labels <- get_coefficient_labels(plan$design)
  if (length(labels) == 0) {
    abort_rollfit("The model has no coefficients to draw.", "argument")
  }
  responses <- rep(seq_along(plan$design$responses), each = length(plan$design$terms))
  available <- which(responses %in% selection$responses)
  indices <- available[select_choices(terms, labels[available], "terms", max_count)]
  note <- if (is.null(terms)) format_omission_note(indices, available, "terms")
  list(labels = labels, responses = responses, indices = indices, note = note)
}

max_coloured_series <- 8

build_coefficient_layers <- function(paths, bands, series_count) {
  layer <- function(...) build_path_layer(paths, paths[c("panel", "series")], ...)
  if (series_count == 1) {
    list(lapply(bands, build_band_layer, paths), layer(colour = plot_colours[["model"]]))
  } else if (series_count <= max_coloured_series) {
    list(
      lapply(bands, function(band) build_band_layer(band, paths, fill = .data$series)),
      layer(ggplot2::aes(colour = .data$series)),
      ggplot2::guides(colour = ggplot2::guide_legend(NULL, ncol = 2), fill = "none"),
      ggplot2::theme(legend.position = "bottom")
    )
  } else {
    layer(colour = plot_colours[["model"]], alpha = 0.2)
  }
}

# Draws a segment for each run of origins at which a term was in the model.
plot_terms <- function(x, selection, options) {
  plan <- schedule_by_fit_group(restrict_to_series(
    build_horizon_plan(x$plan, options$h),
    selection$series
  ))
  coefficient_selection <- select_plot_coefficients(plan, selection, options$terms, 60)
  cells <- locate_result_cells(plan)
  groups <- unique(cells$group)
  panels <- utils::head(groups, max_panels)
  names <- get_series_labels(cells) %||% ""
  get_cell_times <- function(i) get_plot_times(cells$row[i], cells$series[i], cells$clock)
  coefficients <- run_plan(plan, "coefficients")$coefficients

  segments <- vctrs::vec_rbind(
    !!!lapply(coefficient_selection$indices, function(j) {
      is_selected <- slice_response(coefficients, j, length(coefficient_selection$labels)) != 0
      runs <- vctrs::vec_unrep(vctrs::data_frame(group = cells$group, is_selected = is_selected))
      selected_runs <- which(runs$key$is_selected & runs$key$group %in% panels)
      last <- cumsum(runs$times)[selected_runs]
      vctrs::data_frame(
        from = get_cell_times(last - runs$times[selected_runs] + 1L),
        to = get_cell_times(last),
        term = factor(
          coefficient_selection$labels[[j]],
          rev(coefficient_selection$labels[coefficient_selection$indices])
        ),
        panel = factor(names[cells$group[last]], names[panels])
      )
    })
  )
  ggplot2::ggplot(segments, ggplot2::aes(.data$from, .data$term)) +
    ggplot2::geom_segment(
      ggplot2::aes(xend = .data$to, yend = .data$term),
      colour = plot_colours[["model"]],
      linewidth = 2
    ) +
    ggplot2::geom_point(colour = plot_colours[["model"]], shape = "|", size = 2) +
    ggplot2::scale_y_discrete(drop = FALSE) +
    (if (length(panels) > 1) ggplot2::facet_wrap("panel")) +
    ggplot2::labs(
      subtitle = "Terms in the model at each origin",
      x = get_time_title(plan$timeline),
      y = NULL,
      caption = join_caption_notes(c(
        coefficient_selection$note,
        format_omission_note(panels, groups, "fits")
      ))
    )
}

# Draws each member's weight over the targets at one horizon, stacked.
plot_weights <- function(x, selection, options) {
  actuals <- get_actuals(x)
  timeline <- actuals$timeline
  rows <- build_weight_rows(x)
  rows <- slice_columns(
    rows,
    rows$series %in% selection$series & rows$response %in% selection$responses & rows$h == options$h
  )
  if (length(rows$row) == 0) {
    abort_rollfit("There are no weights to draw at horizon {options$h}.", "too_short")
  }
  data <- vctrs::data_frame(
    panel = format_panel_labels(rows$series, rows$response, timeline, actuals),
    time = get_plot_times(
      find_segment_starts(rows$row, rows$series, timeline),
      rows$series,
      timeline
    ),
    member = factor(rows$member, seq_along(x$members), names(x$members))
  )
  # Targets at tied times, or in one segment of a long series, share their mean weights.
  cell <- vctrs::vec_group_id(data)
  data <- vctrs::vec_unique(data)
  data$weight <- as.vector(rowsum(rows$weight, cell)) / tabulate(cell)
  ggplot2::ggplot(data, ggplot2::aes(.data$time, .data$weight, fill = .data$member)) +
    ggplot2::geom_area(stat = "identity") +
    ggplot2::scale_fill_viridis_d(NULL, end = 0.9) +
    facet_panels(data$panel, "fixed") +
    ggplot2::labs(
      subtitle = paste("Weights,", format_steps_ahead(options$h)),
      x = get_time_title(timeline),
      y = "Weight"
    )
}
