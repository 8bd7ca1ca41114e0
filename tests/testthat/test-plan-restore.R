# Objects of each class, in each format, with what their uses need.
list_editable_cases <- function() {
  old <- read_saved("^keyed.(roll_lm_carried|online_lm|roll_tune|loo_lm)$|^gaps.roll_lm|mable")
  saved <- c(old, read_saved("^keyed.(online_lm_pooled|listed)|combine_listed|pairwise", "0.2.0"))
  objects <- c(lapply(saved, `[[`, "object"), lapply(set_names(names(old)), make_saved))
  Map(
    function(x, name) {
      if (inherits(x, "mdl_df")) {
        x <- x$recent[[1]]$fit
      }
      other <- if (inherits(x, "online_lm")) make_saved(name, 31:60) else x
      list(x = x, other = other, later = make_saved_rows(get_saved_kind(name), 31:36))
    },
    objects,
    names(objects)
  )
}

# An edit that validation can't see may give any result or error. A crash would end the test run.
test_that("no edit to a field crashes R", {
  skip_if_not_installed("testthat", "3.1.7")
  withr::local_seed(1)
  local_mocked_bindings(trace_back = function(...) NULL, .package = "rlang")
  for (case in list_editable_cases()) {
    uses <- list_saved_uses(case$x)
    paths <- list_field_paths(case$x)
    statuses <- vapply(
      if (is_long_run()) paths else paths[seq(1, length(paths), by = 10)],
      function(path) {
        edited <- edit_field(case$x, path, sample(field_edits, 1)[[1]])
        try_use(sample(uses, 1)[[1]], replace(case, "x", list(edited)))
      },
      ""
    )
    expect_contains(statuses, "refused")
  }
})

test_that("a structural field of the wrong type is rejected by name", {
  skip_if_not_installed("testthat", "3.1.7")
  local_mocked_bindings(trace_back = function(...) NULL, .package = "rlang")
  prefix <- function(parent, fields) paste0(parent, "$", fields)
  list_fields <- function(parent, parts) {
    unlist(lapply(parts, function(part) prefix(prefix(parent, part), names(field_types[[part]]))))
  }
  cases <- list(
    keyed.roll_lm_pooled = c(
      prefix("x$plan", c("version", names(field_types$plan))),
      list_fields(
        "x$plan",
        c("timeline", "design", "blueprint", "settings", "schedule", "fit_groups")
      )
    ),
    keyed.online_lm_pooled = c(
      prefix("x", names(field_types$checkpoint)),
      "x$time$shared_index$row_counts",
      list_fields("x", c("settings", "time", "series", "tail"))
    ),
    keyed.roll_tune = c("x$plan", "x$grid", "x$candidates", "x$candidates$models[[1]]$design"),
    keyed.loo_lm = c("x$plan$design$y", "x$results$forecast"),
    keyed.listed = c("x$actuals$timeline$keys", "x$targets$h", "x$origins", "x$forecasts"),
    daily.roll_combine_listed = c("x$members[[1]]$plan", "x$rule$method", "x$actuals$timeline"),
    numeric.online_moments = prefix("x", c("size", "state", "decay", "names", "use", "rows"))
  )
  for (name in names(cases)) {
    x <- make_saved(name)
    for (field in cases[[name]]) {
      edited <- replace_field(x, str2lang(field), sum)
      error <- expect_error_kind(restore_model(edited, "x"), "damaged")
      expect_match(conditionMessage(error), paste0("`", field, "` is damaged"), fixed = TRUE)
    }
  }
})

test_that("fields that contradict one another are rejected by name", {
  fit <- make_saved("keyed.roll_lm")
  fit$plan$timeline$point_counts[[1]] <- 100L
  expect_error_kind(fitted(fit), "damaged", "timeline[$]point_counts")
  model <- make_saved("keyed.online_lm")
  model$series$trained_counts <- model$series$trained_counts + 5
  expect_error_kind(coef(model), "damaged", "object[$]series[$]trained_counts")
})

test_that("an error in the package or in its dependencies keeps its class and message", {
  skip_if_not_installed("testthat", "3.1.7")
  fit <- roll_lm(dist ~ speed, cars, 20)
  local_mocked_bindings(run_jobs = function(...) abort("A bug.", class = "test_bug"))
  error <- expect_error(tidy(fit), "^A bug[.]$", class = "test_bug", inherit = FALSE)
  expect_false(inherits(error, "rollfit_error"))
})

test_that("a timeout stays a timeout, wherever it occurs", {
  withr::defer(setTimeLimit())
  # The limit expires in the given call to this function.
  remaining_calls <- Inf
  expire <- function(x) {
    remaining_calls <<- remaining_calls - 1
    if (remaining_calls == 0) {
      setTimeLimit(elapsed = 0.01, transient = TRUE)
      deadline <- Sys.time() + 10
      while (Sys.time() < deadline) {
        NULL
      }
    }
    x
  }
  expect_timeout <- function(code, call_number = 1) {
    remaining_calls <<- call_number
    error <- catch_cnd(code, "error")
    expect_identical(conditionMessage(error), gettext("reached elapsed time limit", domain = "R"))
  }
  expect_timeout(with_error_context(expire(1), "Another cause.", "data"))
  expect_timeout(try_or_default(expire(1)))
  # Later calls are the probes for look-ahead, which ignore other errors.
  for (call_number in 1:3) {
    expect_timeout(roll_lm(dist ~ expire(speed), cars, 20), call_number)
  }
  local_mocked_bindings(run_jobs = expire)
  expect_timeout(online_lm(dist ~ speed, cars))
})

test_that("sizes that results would be allocated by are checked first", {
  fit <- make_saved("keyed.roll_lm_carried")
  damages <- alist(
    x$plan$schedule$h <- 2000000000L,
    x$plan$timeline$order[[1]] <- 2000000000L,
    x$plan$schedule$h <- x$plan$settings$h <- 2000000000L,
    x$plan$previous_series$head[] <- 2000000000L,
    attr(x$plan$timeline$calendar, "row.names") <- c(NA, -2000000000L),
    x$plan$previous_series$head <- structure(c(1e8L, 1e8L), levels = "u", class = "factor")
  )
  for (damage in damages) {
    x <- fit
    eval(damage)
    expect_error_kind(restore_model(x, "x"), "damaged")
  }
})

test_that("a tuning whose calendar has lost rows is rejected", {
  x <- make_saved("keyed.roll_tune")
  calendar <- unclass(x$plan$timeline$calendar)
  calendar$step <- double()
  x$plan$timeline$calendar <- structure(calendar, class = "data.frame")
  expect_error_kind(restore_model(x, "x"), "damaged")
})
