# Data selection, labels, layers and thinning that all plots share.

plot_colours <- c(data = "grey35", model = "#0072B2", accent = "#D55E00")

# More panels than this are illegible.
max_panels <- 12

draw_plot <- function(plot) {
  print(plot)
  invisible(plot)
}

# Returns the forecasts in `selection` as a data frame, at horizon `h` or at all horizons. `...` is
# passed to `build_forecast_rows()`.
get_plot_rows <- function(x, selection, h = NULL, ...) {
  rows <- vctrs::new_data_frame(build_forecast_rows(x, ...))
  requested <- rows$series %in% selection$series & rows$response %in% selection$responses
  if (!is.null(h)) {
    requested <- requested & rows$h == h
  }
  if (!any(requested)) {
    abort_rollfit(
      c("There are no forecasts to draw.", i = "Lower {.arg start} or {.arg h}."),
      "too_short"
    )
  }
  if (all(requested)) rows else vctrs::vec_slice(rows, requested)
}

# Returns the elements of `available` that `series` selects by label or position, or the first
# `max_count` if `series` is NULL.
select_plot_series <- function(series, timeline, available, max_count = max_panels) {
  if (is.null(series)) {
    return(utils::head(available, max_count))
  }
  labels <- get_series_labels(timeline)[available]
  available[match_choices(series, labels %||% "", "series")]
}

# Returns the indices of `x` in `choices`, or the first `max_count` if `x` is NULL.
select_choices <- function(x, choices, arg, max_count) {
  if (is.null(x)) utils::head(seq_along(choices), max_count) else match_choices(x, choices, arg)
}

select_evenly_spaced <- function(x, max_count) {
  x[unique(round(seq(1, length(x), length.out = max_count)))]
}

# Returns a caption that counts what was omitted, or NULL. `arg` is the argument that selects.
format_omission_note <- function(selected, available, arg = "series") {
  if (length(selected) < length(available)) {
    sprintf("%d of %d %s. Choose with `%s`.", length(selected), length(available), arg, arg)
  }
}

format_responses_note <- function(response_count) {
  if (response_count > max_panels) {
    paste("The first", max_panels, "of", response_count, "responses.")
  }
}

join_caption_notes <- function(notes) {
  if (length(notes) > 0) paste(notes, collapse = "\n")
}

# A factor with a level for each series and response that occurs.
format_panel_labels <- function(series, response, timeline, actuals) {
  groups <- group_rows(list(series = series, response = response))
  parts <- list(
    get_series_labels(timeline)[groups$keys$series],
    get_response_labels(groups$keys$response, actuals)
  )
  labels <- join_labels(parts[lengths(parts) > 0], " / ")
  structure(groups$id, levels = labels %||% "", class = "factor")
}

# Facets by a column `panel`, unless it is the single one that has no label.
facet_panels <- function(panel, scales = "free_y") {
  if (any(nzchar(levels(panel)))) {
    is_stacked <- nlevels(panel) <= 3 && scales == "free_y"
    labeller <- ggplot2::label_wrap_gen(if (is_stacked) 90 else 32)
    ggplot2::facet_wrap("panel", scales = scales, labeller = labeller, ncol = if (is_stacked) 1)
  }
}

# The times of a timeline's rows, in a class that ggplot2 has a scale for.
get_plot_times <- function(rows, series, timeline) {
  times <- get_row_labels(rows, series, timeline)
  if (inherits(times, c("yearmonth", "yearquarter", "yearweek"))) {
    as.Date(times)
  } else if (inherits(times, c("Date", "POSIXct"))) {
    times
  } else {
    as.double(times)
  }
}

get_time_title <- function(timeline) {
  timeline$index_name %||% "Row"
}

format_plot_title <- function(backtest) {
  title <- get_plot_labels(backtest)$title
  if (!is.null(title)) as.character(cli::ansi_strtrim(title, 70))
}

# Returns layers that join `paths$y` within each `line`. Tied times and isolated values are points.
build_path_layer <- function(paths, line, ..., is_tied = FALSE) {
  is_known <- !is.na(paths$y)
  is_isolated <- is_known & !c(FALSE, is_known[-length(is_known)]) & !c(is_known[-1], FALSE)
  is_isolated <- is_tied | is_isolated | !vctrs::vec_duplicate_detect(line)
  list(
    if (!all(is_isolated)) ggplot2::geom_line(..., linewidth = 0.4, na.rm = TRUE),
    if (any(is_isolated)) {
      ggplot2::geom_point(..., data = paths[is_isolated, ], size = 0.7, na.rm = TRUE)
    }
  )
}

# Returns a ribbon for `band`, which has `time`, `lower`, `upper` and `panel`. Very wide limits at
# early origins would dominate the y scale, so those far outside the range of `path$y` are clipped.
build_band_layer <- function(band, path, ...) {
  margin <- 3 * tapply(band$upper - band$lower, band$panel, stats::median, na.rm = TRUE)
  summarise_panels <- function(summary) {
    tapply(path$y, path$panel, function(y) if (all(is.na(y))) NA else summary(y, na.rm = TRUE))
  }
  band$lower[which(band$lower < (summarise_panels(min) - margin)[band$panel])] <- -Inf
  band$upper[which(band$upper > (summarise_panels(max) + margin)[band$panel])] <- Inf
  # ggplot2 3.4 cannot draw a ribbon that is missing throughout.
  ribbon <- vctrs::vec_group_id(band[intersect(c("panel", "series"), names(band))])
  band <- vctrs::vec_slice(band, ribbon %in% ribbon[!is.na(band$lower)])
  mapping <- ggplot2::aes(.data$time, ymin = .data$lower, ymax = .data$upper, !!!enquos(...))
  layer <- function(...) {
    ggplot2::geom_ribbon(mapping, band, ..., alpha = 0.25, na.rm = TRUE, inherit.aes = FALSE)
  }
  if (is.null(mapping$fill)) layer(fill = plot_colours[["model"]]) else layer()
}

# Colours for the `labels` of a plot's lines, which are named by their entries in `plot_colours`.
build_line_legend <- function(labels) {
  list(
    ggplot2::scale_colour_manual(
      NULL,
      values = plot_colours,
      breaks = names(labels),
      labels = labels
    ),
    ggplot2::theme(legend.position = "bottom")
  )
}

# Thinning ----------------------------------------------------------------------------------------

# Returns the indices of `y` to draw. Each run of `line` is one line. A long line keeps its
# endpoints and the extremes of each of `segment_count` segments, so it looks the same.
thin_line <- function(y, line = NULL, segment_count = 1000) {
  segments <- split_line_segments(line, length(y), segment_count)
  if (is.null(segments)) {
    return(seq_along(y))
  }
  extremes <- .mapply(
    function(first, last) {
      values <- y[first:last]
      # A segment with no values keeps one NA, to draw the gap.
      if (all(is.na(values))) first else first - 1L + c(which.min(values), which.max(values))
    },
    segments[c("first", "last")],
    NULL
  )
  sort(unique(c(unlist(extremes), segments$ends)))
}

# Returns the `rows` at which to draw a band, with limits that enclose the omitted rows.
thin_band <- function(lower, upper, line = NULL, segment_count = 500) {
  segments <- split_line_segments(line, length(lower), segment_count)
  if (is.null(segments)) {
    return(list(rows = seq_along(lower), lower = lower, upper = upper))
  }
  compute_envelope <- function(x, which_extreme) {
    find_extreme <- function(first, last) x[first - 1L + which_extreme(x[first:last])[1]]
    rep(unlist(.mapply(find_extreme, segments[c("first", "last")], NULL)), each = 2)
  }
  rows <- as.vector(rbind(segments$first, segments$last))
  list(
    rows = rows,
    lower = compute_envelope(lower, which.min),
    upper = compute_envelope(upper, which.max)
  )
}

# Returns the `first` and `last` rows of each segment and the `ends` of each line, or NULL if no
# line needs thinning.
split_line_segments <- function(line, row_count, segment_count) {
  row_counts <- if (is.null(line)) row_count else vctrs::vec_unrep(line)$times
  if (all(row_counts <= 4 * segment_count)) {
    return(NULL)
  }
  offsets <- compute_offsets(row_counts)
  width <- as.integer(ceiling(row_counts / segment_count))
  first <- sequence(ceiling(row_counts / width), from = offsets + 1L, by = width)
  list(
    first = first,
    last = c(first[-1] - 1L, row_count),
    ends = c(offsets + 1L, offsets + row_counts)
  )
}

# Keeps one point per cell of a grid over each panel, which preserves every outlier.
thin_points <- function(points, max_count = 5000) {
  if (nrow(points) <= max_count) {
    return(points)
  }
  cells_per_axis <- 300 / sqrt(nlevels(points$panel))
  compute_cell <- function(x) {
    ranges <- vapply(split(x, points$panel), range, double(2), USE.NAMES = FALSE)
    round(
      (x - ranges[1, points$panel]) * (cells_per_axis / (ranges[2, ] - ranges[1, ]))[points$panel]
    )
  }
  indices <- replace(points, c("x", "y"), lapply(points[c("x", "y")], compute_cell))
  vctrs::vec_slice(points, vctrs::vec_unique_loc(indices))
}

# Returns, for each of the sorted `rows`, a row at the first time point of its segment of `series`.
find_segment_starts <- function(rows, series, timeline, segment_count = 1000) {
  periods <- get_row_points(rows, timeline) %||% rows
  row_counts <- vctrs::vec_unrep(series)$times
  first <- periods[compute_offsets(row_counts) + 1L]
  width <- as.integer(ceiling((periods[cumsum(row_counts)] - first + 1) / segment_count))
  count_rows_through(
    periods - (periods - rep.int(first, row_counts)) %% rep.int(width, row_counts),
    timeline
  )
}
