# The fixtures contain `fit_fixture_models()` of the first 60 of these rows.
make_fixture_rows <- function() {
  data.frame(
    g = c("a", "b"),
    t = as.Date("2020-01-01") + 1:100,
    f = rep(c("u", "v", "v", "u", "w"), 20),
    x = sin(1:100),
    y = c(Nile),
    w = 1 + 1:100 %% 3
  )
}

fit_fixture_models <- function(rows) {
  k <- 2
  list(
    online_lm(y ~ x + I(x^k), rows, decay = 0.99),
    online_lm(
      log(y) ~ f + scale(x, center = 0, scale = 2) + lag(log(y)) + trend(as.Date("2020-02-01")),
      rows,
      by = g,
      index = t,
      weights = w,
      half_life = "30 days",
      ridge = 0.1,
      gaps = "skip"
    ),
    online_lm(cbind(y, w) ~ x + season("week"), rows, index = t, window = 30)
  )
}

test_that("models saved in format 1 can be updated", {
  rows <- make_fixture_rows()
  saved <- readRDS(test_path("fixtures", "online-lm-1.rds"))
  expect_equal(vapply(saved, `[[`, 0, "version"), c(1, 1, 1))
  expect_equal(
    lapply(saved, function(model) get_estimates(update(model, rows[61:100, ]))),
    lapply(fit_fixture_models(rows), get_estimates)
  )
})

test_that("a model can be updated in a fresh process", {
  skip_if_not_installed("callr")
  skip_unless_installed_build()
  rows <- make_fixture_rows()
  update_models <- function(models, rows) {
    loadNamespace("rollfit")
    lapply(models, stats::update, rows)
  }
  models <- callr::r(update_models, list(fit_fixture_models(rows[1:60, ]), rows[61:100, ]))
  expect_equal(lapply(models, get_estimates), lapply(fit_fixture_models(rows), get_estimates))
})

test_that("a model does not grow with its rows, and contains no environment", {
  set.seed(1)
  data <- simulate_stream_data(3000, keys = 3)
  environment_count <- 0
  count_environment <- function(env) {
    environment_count <<- environment_count + 1
    NULL
  }
  get_serialized_size <- function(model) length(serialize(model, NULL, refhook = count_environment))
  for (case in list_stream_cases()) {
    model <- call_with_case(online_lm, case, data[1:300, ])
    expect_lt(
      get_serialized_size(update(model, data[301:3000, ])),
      get_serialized_size(model) + 200
    )
  }
  expect_equal(environment_count, 0)
})

test_that("a newer format and a damaged model are errors", {
  model <- fit_fixture_models(make_fixture_rows()[1:60, ])[[2]]
  newer <- model
  newer$version <- checkpoint_version + 1L
  expect_error(coef(newer), paste("format", newer$version), class = "rollfit_error_version")

  corruptions <- alist(
    x$version <- NULL,
    x$series <- NULL,
    x$settings <- 1,
    x$tail <- x$tail[-1, ],
    x$series$states[1, 7] <- NaN,
    x$series$states <- x$series$states[, -1],
    x$series$states[1, 1] <- -1,
    x$series$trained_counts <- x$series$trained_counts + 5,
    x$tail$variables$x <- NULL,
    x$blueprint$terms <- NULL,
    x$tail$index <- NULL
  )
  for (corruption in corruptions) {
    x <- model
    eval(corruption)
    expect_error(update(x, make_fixture_rows()[61:100, ]), class = "rollfit_error_damaged")
    expect_error(coef(x), class = "rollfit_error_damaged")
  }
  model$series$states[, -(1:4)] <- -1
  expect_error(coef(model), class = "rollfit_error_damaged")
})
