test_that("the object does not grow, and one saved in format 1 can be updated", {
  expect_equal(object.size(online_moments(1:1e4)), object.size(online_moments(1)))
  saved <- readRDS(test_path("fixtures", "online_moments-1.rds"))
  expect_equal(
    moments(update(saved, cars[31:50, ])),
    compute_reference_moments(as.matrix(cars), 0.9^(49:0))
  )
})

test_that("a newer or damaged object is an error", {
  s <- online_moments(cars)
  expect_error(moments(replace(s, "version", 3L)), "newer", class = "rollfit_error_version")
  corruptions <- list(
    list(state = s$state[-1]),
    list(state = s$state * NA),
    list(state = -s$state),
    list(state = NULL),
    list(size = 3L),
    list(names = "a"),
    list(decay = 2),
    list(per = 1),
    list(halvings = NULL),
    list(version = NULL)
  )
  for (corruption in corruptions) {
    damaged <- utils::modifyList(s, corruption)
    expect_error(moments(damaged), class = "rollfit_error_damaged")
    expect_error(update(damaged, cars), class = "rollfit_error_damaged")
    expect_error(merge(s, damaged), "`y[$][a-z]+` is damaged", class = "rollfit_error_damaged")
  }
})

test_that("the error names the invalid field, in either format", {
  saved <- readRDS(test_path("fixtures", "online_moments-2.rds"))
  for (field in c("scale", "step", "first", "last")) {
    damaged <- saved
    damaged$span[[field]] <- list()
    expect_error(moments(damaged), paste0("`s$span$", field, "`"), fixed = TRUE)
  }
  saved <- readRDS(test_path("fixtures", "online_moments-1.rds"))
  for (field in c("size", "state", "decay")) {
    expect_error(moments(replace(saved, field, -1)), paste0("`s$", field, "`"), fixed = TRUE)
  }
})

test_that("moments saved by 0.1.1 give their recorded results, and can be updated", {
  saved <- readRDS(test_path("fixtures", "online_moments-0.1.1.rds"))
  for (case in saved) {
    expect_equal(moments(case$s), case$moments, tolerance = 1e-14)
    expect_output(print(case$s), "Online moments")
  }
  expect_equal(moments(merge(online_moments(cars), saved$plain$s))$cov, cov(rbind(cars, cars)))
  expect_equal(moments(update(saved$plain$s, cbind(NA, 0)))$sd[[2]], sd(c(cars$dist, 0)))
  expect_equal(moments(update(saved$lopsided$s, 4))$cov[[1]], 8)
  lap <- data.frame(time = as.difftime(56, units = "mins"), heat = 18)
  expect_equal(moments(update(saved$laps$s, lap))$mean, c(time = 70, heat = 23))
})

test_that("moments saved in format 2 can be updated", {
  saved <- readRDS(test_path("fixtures", "online_moments-2.rds"))
  air <- as.matrix(airquality[1:3])
  expected <- compute_reference_moments(air, 0.9^(152:0), use = "pairwise")
  expect_equal(moments(update(saved, stats::ts(air[101:153, ], start = 101))), expected)
})

test_that("an edit to any field gives a result or a classed error", {
  edits <- c(
    lapply(
      list(NULL, NA, NaN, -1, 0, 1L, 2.5, 1e300, Inf, "row", "pairwise", "{x}", sum, globalenv()),
      function(value) function(x) value
    ),
    function(x) x[-1],
    function(x) x[0],
    function(x) c(x, x),
    function(x) -x,
    function(x) x * 1e200,
    function(x) x * 0,
    function(x) replace(x, 1, NA),
    function(x) replace(x, length(x), -1),
    rev,
    t,
    list,
    as.list,
    unlist,
    unname,
    as.character,
    as.integer,
    factor,
    as.data.frame
  )
  local_options(rlang_trace_top_env = current_env())
  air <- airquality[1:3]
  later <- stats::ts(air[101:103, ], start = 101)
  for (file in c("online_moments-2.rds", "online_moments-1.rds")) {
    s <- readRDS(test_path("fixtures", file))
    rows <- if (s$version == 2) later else cars
    other <- online_moments(rows, decay = 0.9, use = s$use %||% "complete")
    uses <- list(
      function(x) capture.output(print(x)),
      function(x) moments(update(x, rows)),
      function(x) moments(merge(x, other)),
      function(x) moments(merge(other, x))
    )
    span_paths <- lapply(names(s$span), function(name) c("span", name))
    result_types <- character()
    paths <- c(as.list(names(s)), span_paths)
    for (i in seq_along(paths)) {
      path <- paths[[i]]
      # By default each field gets a different sixth of the edits.
      for (edit in edits[is_long_run() | (seq_along(edits) + i) %% 6 == 0]) {
        edited <- s
        edited[[path]] <- tryCatch(suppressWarnings(edit(s[[path]])), error = function(error) NULL)
        try_use <- function(use) {
          tryCatch(typeof(use(edited)), rollfit_error = function(e) "error")
        }
        # Every function calls `restore_model()`, so only objects that pass it are tested further.
        result_type <- try_use(moments)
        result_types <- c(
          result_types,
          result_type,
          if (result_type != "error") vapply(uses, try_use, "")
        )
      }
    }
    expect_setequal(result_types, c("list", "character", "error"))
  }
})
