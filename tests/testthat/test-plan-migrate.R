expect_saved_results <- function(actual, saved) {
  for (name in names(saved)) {
    expected <- saved[[name]]$results
    expected <- lapply(expected, as.list)
    expect_each_equal(lapply(actual[[name]], as.list), expected, info = name)
  }
}

test_that("objects that 0.1.1 saved give the results that they gave then", {
  saved <- read_saved()
  expect_named(saved, names(saved_calls))
  expect_saved_results(Map(replay_saved, saved, names(saved)), saved)
})

test_that("objects that 0.2.0 saved give the results that they gave then", {
  saved <- read_saved(version = "0.2.0")
  expect_true(all(names(format_2_calls) %in% names(saved)))
  names <- names(saved)[is_long_run() | seq_along(saved) %% 5 == 0]
  # An error in one call must not hide the results of the others.
  for (name in names) {
    actual <- replay_saved(saved[[name]], name, on_error = conditionMessage)
    errors <- Filter(is.character, actual)
    expect(length(errors) == 0, paste(name, names(errors), errors, collapse = "\n"))
    computed <- setdiff(names(actual), names(errors))
    expected <- lapply(saved[[name]]$results[computed], as.list)
    expect_each_equal(lapply(actual, as.list), expected, info = name)
  }
})

test_that("format 1 objects give their results in a new process that has only rollfit", {
  skip_if_not_installed("callr")
  skip_unless_installed_build()
  replay <- function(directory, names) {
    library(rollfit)
    source(file.path(directory, "saved-cases.R"))
    saved <- readRDS(file.path(directory, "saved-0.1.1.rds"))[names]
    Map(replay_saved, saved, names)
  }
  saved <- read_saved("^gaps|^ts[.]|constants|poly|^keyed[.](roll_tune|loo_lm)")
  saved <- saved[order(!startsWith(names(saved), "gaps"))]
  expect_saved_results(callr::r(replay, list(test_path("fixtures"), names(saved))), saved)
})

test_that("format 1 objects print and plot as new objects do", {
  skip_if_not_installed("ggplot2")
  saved <- read_saved()
  for (case in saved) {
    expect_output(print(case$object), ".")
  }
  drawn <- function(x, ...) {
    plot <- suppressMessages(ggplot2::autoplot(x, ...))
    Filter(is.data.frame, c(list(plot$data), lapply(plot$layers, function(layer) layer$data)))
  }
  for (name in grep("^(gaps|keyed)[.]roll_(lm|tune)$", names(saved), value = TRUE)) {
    current <- make_saved(name)
    for (type in names(list_backtest_plots(current))) {
      expect_equal(drawn(saved[[name]]$object, type), drawn(current, type), info = c(name, type))
    }
  }
  for (name in grep("loo_lm|compare|cusum", names(saved), value = TRUE)) {
    expect_equal(drawn(saved[[name]]$object), drawn(make_saved(name)), info = name)
  }
})

test_that("format 1 backtests convert and compare as new backtests do", {
  saved <- read_saved("^gaps.roll_lm|^keyed.roll_(lm|tune|lm_carried)$|^ts.roll_lm")
  for (name in names(saved)) {
    old <- saved[[name]]$object
    current <- make_saved(name)
    expect_equal(accuracy(old), accuracy(current), info = name)
    expect_equal(as_tscv(old), as_tscv(current), info = name)
    expect_equal(fabletools::as_fable(old)$.mean, fabletools::as_fable(current)$.mean, info = name)
    expect_equal(unique(roll_compare(old, current)$r2_oos), 0, info = name)
  }
})

test_that("format 1 models merge with new models", {
  saved <- read_saved("online_lm")
  # These read the same rows differently today, or fix a basis on their own first rows.
  for (name in grep("text|poly|weekly|fortnightly", names(saved), value = TRUE, invert = TRUE)) {
    old <- saved[[name]]$object
    later <- 31:60
    merged <- tidy(merge(old, make_saved(name, later)))
    updated <- tidy(update(old, make_saved_rows(get_saved_kind(name), later)))
    expect_equal(merged[names(merged) != "term"], updated[names(updated) != "term"], info = name)
  }
  # Today's model would count the month that it skips, and the saved one would not.
  skipping <- make_saved("monthly.online_lm", c(31:40, 42:62))
  expect_error_kind(merge(saved$monthly.online_lm$object, skipping), "merge", "calendars")
})
