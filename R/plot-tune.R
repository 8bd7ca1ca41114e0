#' Plot the scores of tuned candidates
#'
#' Plots the metric against the tuned argument that has the most values, which are evenly spaced.
#' Each combination of the other arguments has a line. The best candidate is circled; if it is at an
#' edge, widen the grid.
#'
#' This is the default plot of a tuning. [autoplot.roll_lm()] has the others.
#'
#' @examplesIf rlang::is_installed("ggplot2")
#' ggplot2::autoplot(roll_tune(Nile ~ 1, start = 20, decay = seq(0.5, 1, by = 0.05)))
#' @name autoplot.roll_tune
#' @aliases plot.roll_tune
NULL

plot_scores <- function(object) {
  columns <- lapply(get_grid_columns(object$grid), as_candidate_factor)
  if (length(columns) == 0) {
    columns <- list(formula = factor(names(object$grid$values$formula)))
  }
  # Formulas have no order, so they are on the x axis only if no other argument is tuned.
  x_column <- which.max(vapply(columns, nlevels, 0) * (names(columns) != "formula"))
  line_columns <- columns[-x_column]
  data <- vctrs::data_frame(x = columns[[x_column]], y = object$scores, line = factor("all"))
  if (length(line_columns) > 0) {
    data$line <- interaction(line_columns, sep = ", ", lex.order = TRUE)
  }
  best <- data[which.min(data$y), ]
  is_formula <- names(columns)[[x_column]] == "formula"

  ggplot2::ggplot(data, ggplot2::aes(.data$x, .data$y, group = .data$line, colour = .data$line)) +
    (if (!is_formula) ggplot2::geom_line(na.rm = TRUE)) +
    (if (is_formula || nrow(data) <= 200) ggplot2::geom_point(na.rm = TRUE)) +
    ggplot2::geom_point(data = best, shape = 1, size = 5, colour = plot_colours[["accent"]]) +
    ggplot2::scale_x_discrete(
      breaks = select_evenly_spaced(levels(data$x), if (is_formula) 30 else 12)
    ) +
    (if (is_formula) ggplot2::coord_flip()) +
    build_candidate_colour_scale(
      levels(data$line),
      as.character(best$line),
      toString(names(line_columns))
    ) +
    ggplot2::labs(
      title = "Scores on common targets",
      subtitle = paste(
        "Best:",
        as.character(cli::ansi_strtrim(describe_best_candidate(object), 80))
      ),
      x = names(columns)[[x_column]],
      y = object$metric
    )
}

# Returns a factor whose levels are sorted for numbers, and in order of appearance for text.
as_candidate_factor <- function(x) {
  values <- if (is.numeric(x)) sort(unique(x)) else unique(x)
  labels <- vapply(values, format, "", digits = 4, scientific = 3, USE.NAMES = FALSE)
  factor(match(x, values), labels = make.unique(as.character(cli::ansi_strtrim(labels, 40))))
}

# A legend of more than ten `lines` is illegible, so it then names only the `best`.
build_candidate_colour_scale <- function(lines, best, title) {
  if (length(lines) > 1 && length(lines) <= 10) {
    return(ggplot2::scale_colour_viridis_d(title, end = 0.85))
  }
  ggplot2::scale_colour_manual(
    title,
    values = set_names(plot_colours[["model"]], best),
    na.value = "#80808060",
    guide = if (length(lines) == 1) "none" else "legend"
  )
}
