skip_if_not_installed("ggplot2")

plot_types <- c("forecast", "coef", "errors", "horizon")

# The data drawn by the first layer of a kind, such as "GeomLine".
get_layer_data <- function(plot, geom) {
  index <- Position(function(layer) class(layer$geom)[[1]] == geom, plot$layers)
  ggplot2::layer_data(plot, index)
}

test_that("the forecast plot draws the data, the forecasts and their intervals", {
  fit <- roll_lm(sqrt(dist) ~ speed, cars, start = 30, h = 2)
  table <- augment(fit, level = 80)
  table <- table[table$.h == 2, ]
  plot <- ggplot2::autoplot(fit, h = 2, level = 80)
  expect_equal(get_layer_data(plot, "GeomLine")$y, c(cars$dist, table$.mean))
  expect_equal(get_layer_data(plot, "GeomRibbon")$x, table$.target)
  expect_equal(get_layer_data(plot, "GeomRibbon")$ymax, table$.upper)
})

test_that("the coefficient plot draws the chosen series, response and term", {
  data <- data.frame(cars, shop = c("a", "b"))
  fit <- roll_lm(cbind(dist, speed) ~ trend(), data, start = 15, by = shop)
  table <- tidy(fit, conf.int = TRUE)
  table <- table[table$shop == "b" & table$.response == "speed" & table$term == "trend()", ]
  plot <- ggplot2::autoplot(fit, "coef", series = "b", terms = "speed ~ trend()")
  expect_equal(get_layer_data(plot, "GeomLine")$y, table$estimate)
  expect_equal(get_layer_data(plot, "GeomRibbon")$ymin, table$conf.low)
})

test_that("the errors plot distinguishes a misspecified model from a correct one", {
  withr::local_seed(1)
  data <- data.frame(x = rnorm(2000))
  data$y <- 10 + 2 * data$x + rnorm(2000)
  overlap <- function(formula) {
    plot <- ggplot2::autoplot(roll_lm(formula, data, start = 500), "errors")
    bars <- get_layer_data(plot, "GeomRect")
    curve <- approx(
      get_layer_data(plot, "GeomLine")[c("x", "y")],
      xout = (bars$xmin + bars$xmax) / 2
    )$y
    sum(pmin(bars$ymax, curve) * (bars$xmax - bars$xmin))
  }
  expect_gt(overlap(y ~ x), 0.9)
  expect_lt(overlap(y ~ 0 + x), 0.2)
})

test_that("the horizon plot draws accuracy()'s scores", {
  fit <- roll_lm(weight ~ Time, ChickWeight, start = 2, h = 3, by = Chick)
  scores <- accuracy(fit)
  expect_setequal(get_layer_data(ggplot2::autoplot(fit, "horizon"), "GeomLine")$y, scores$RMSSE)
  one <- get_layer_data(ggplot2::autoplot(fit, "horizon", series = "1"), "GeomLine")
  expect_equal(one$y[1:3], scores$RMSE[scores$Chick == "1"])
})

test_that("a plot's caption counts what it omits", {
  fit <- roll_lm(weight ~ Time, ChickWeight, start = 2, by = Chick)
  expect_match(ggplot2::autoplot(fit)$labels$caption, "12 of 50 series")
  expect_null(ggplot2::autoplot(fit, series = 1:2)$labels$caption)

  wide <- roll_lm(outer(dist, 1:30) ~ speed, cars, start = 40)
  for (type in plot_types) {
    expect_match(ggplot2::autoplot(wide, type)$labels$caption, "12 of 30 responses")
  }
  expect_equal(
    get_layer_data(ggplot2::autoplot(wide, responses = 30), "GeomLine")$y[1:50],
    30 * cars$dist
  )
})

test_that("degenerate fits draw without messages or warnings", {
  withr::local_pdf(NULL)
  unusual_names <- data.frame(cars, c("{x}", NA))
  names(unusual_names) <- c("panel", "a %s", "series")
  fits <- list(
    roll_lm(cbind(`a %s`, panel) ~ trend(), unusual_names, by = series, h = 2),
    roll_lm(dist ~ speed, cars, start = 49),
    roll_lm(dist ~ 1, cars, index = speed),
    roll_lm(y ~ x + I(2 * x), data.frame(y = 1, x = 1:9))
  )
  for (fit in fits) {
    for (type in plot_types) {
      # Rendering is slow, and most warnings come from building the layers.
      render <- if (is_long_run()) print else ggplot2::ggplot_build
      expect_silent(render(ggplot2::autoplot(fit, type)))
    }
    paths <- ggplot2::autoplot(fit)$data
    expect_setequal(paths$y[paths$line == "model"], subset(augment(fit), .h == 1)$.mean)
  }
})

test_that("a plot that cannot be drawn is an error", {
  fit <- roll_lm(dist ~ speed, cars, start = 49, h = 2)
  expect_rollfit_error(plot(fit, "qq"), "type")
  expect_rollfit_error(plot(fit, h = 3), "one of 1, 2")
  expect_rollfit_error(plot(fit, h = 2), "no forecasts")
  expect_rollfit_error(plot(fit, series = "a"), "series")
  expect_rollfit_error(plot(fit, "coef", terms = "sped"), "Intercept")
  expect_rollfit_error(plot(update(fit, dist ~ 0 + offset(speed)), "coef"), "no coefficients")
})

get_path_data <- function(plot, line = "model") plot$data[plot$data$line == line, ]

test_that("the paths and bands are the table's, from the chosen origins", {
  withr::local_pdf(NULL)
  fit <- roll_lm(log(AirPassengers) ~ trend() + season(), start = 60, h = 12)
  table <- augment(fit, level = 80)
  table <- table[round(12 * table$.origin) %in% (12 * c(1956, 1958)), ]
  for (origin in list(c(1956, 1958), c("1956 Jan", "1958 Jan"))) {
    drawn <- expect_silent(plot(fit, origin = origin, level = 80))
    expect_equal(get_path_data(drawn)$y, table$.mean)
    expect_equal(get_path_data(drawn)$time, table$.target)
    band <- ggplot2::layer_data(drawn, 1)
    expect_equal(band$ymin, table$.lower)
    expect_length(unique(band$group), 2)
  }
})

test_that("any backtest has paths, in the series that have the origin", {
  withr::local_pdf(NULL)
  data <- simulate_drifting_panel()
  fit <- roll_lm(cbind(y, z) ~ x, data, 30, h = 3, by = id, index = day)
  backtests <- list(
    fit,
    as_backtest(augment(fit)),
    roll_combine(a = fit, b = fit),
    roll_tune(y ~ x, data, 30, window = c(9, 15), by = id, index = day),
    roll_lm(cumulative(y) ~ 1, data, 30, h = 3, direct = TRUE, by = id, index = day)
  )
  for (x in backtests) {
    for (origin in c(if (is_long_run()) "2020-03-01", "2020-04-20")) {
      table <- augment(x)
      drawn <- expect_silent(plot(x, origin = origin))
      expect_setequal(get_path_data(drawn)$y, table$.mean[table$.origin == origin])
      expect_true(all(table$.actual[table$.origin == origin] %in% get_path_data(drawn, "data")$y))
    }
  }
  expect_error_kind(plot(fit, origin = "2020-04-20", series = "a"), "argument", "no forecasts")
})

test_that("an origin that the backtest lacks is an error", {
  fit <- roll_lm(dist ~ speed, cars, 30, h = 2, step = 5)
  expect_equal(get_path_data(ggplot2::autoplot(fit, origin = 35))$time, 36:37)
  for (origin in list(31, NA, "soon")) {
    expect_error_kind(ggplot2::autoplot(fit, origin = origin), "argument", "from 30 to")
  }
  expect_error_kind(ggplot2::autoplot(fit, origin = list(35)), "argument", "values")
  bad <- `Encoding<-`("\xe9", "UTF-8")
  expect_error_kind(ggplot2::autoplot(fit, origin = bad), "argument", "values")
  expect_error_kind(ggplot2::autoplot(fit, "errors", origin = 35), "argument", "forecast")
  expect_error_kind(ggplot2::autoplot(fit, origin = 35, h = 2), "argument", "forecast")
})
