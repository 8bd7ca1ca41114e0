skip_without_fable()

is_short_chunk <- function(chunks) {
  vapply(chunks, function(chunk) max(table(chunk$g)) < 4, NA)
}

# A case's rows in time order, cut at random after the `first` of each series. Later chunks have
# other units and zones. `fits` says which chunks will begin a model.
draw_chunks <- function(case, data, first = 1, fits = 1) {
  position <- stats::ave(seq_len(nrow(data)), data$g, FUN = seq_along)
  if (first == 1 && draw_flag(0.5)) {
    position <- position + 7 * match(data$g, unique(data$g)) - 7
  }
  ends <- c(first + draw_one(0, 2, 8, 20), sample(first:max(position), draw_one(1, 3)))
  chunks <- unname(split(data, findInterval(position - 1, sort(c(ends, ends[[2]] + 1)))))
  # A model can't begin with the seasons of one time point.
  is_seasonal <- grepl("season\\(\\)|fourier\\(K", case$about)
  while (is_seasonal && any(is_short_chunk(chunks)[fits])) {
    i <- min(which(is_short_chunk(chunks))[[1]], length(chunks) - 1)
    chunks[[i]] <- rbind(chunks[[i]], chunks[[i + 1]])
    chunks[[i + 1]] <- NULL
  }
  if (all(levels(data$f) %in% data$f) && draw_flag(0.5)) {
    chunks <- lapply(chunks, droplevels)
  }
  c(
    chunks[1],
    lapply(chunks[-1], function(chunk) {
      if (inherits(chunk$t, "POSIXct") && !isTRUE(fits)) {
        attr(chunk$t, "tzone") <- draw_one("UTC", "America/New_York")
      }
      units(chunk$wait) <- draw_one("mins", "hours")
      chunk
    })
  )
}

compute_model_results <- function(model, rows) {
  predicted <- tryCatch(
    suppressWarnings(predict(model, rows), classes = "rollfit_warning_not_estimable"),
    rollfit_error_level = function(error) NA
  )
  list(
    glance = glance(model)[c("sigma", "nobs", "r.squared", "df.residual")],
    forecast = forecast(model, new_data = rows),
    tidy = tidy(model),
    predict = list(fit = predicted)
  )
}

expect_same_model <- function(model, batch, rows, case, seed) {
  results <- lapply(list(model, batch), compute_model_results, get_case_table(case, rows))
  for (what in names(results[[1]])) {
    expect_same_table(results[[1]][[what]], results[[2]][[what]], what, case, seed)
  }
}

test_that("any partition into updates equals the batch", {
  for_seeds(8, function(seed) {
    case <- draw_case()
    later <- is_held_out(case$data)
    chunks <- draw_chunks(case, case$data[!later, ])
    first <- fit_case(online_lm, case, chunks[[1]])
    model <- Reduce(update, lapply(chunks[-1], get_case_table, case = case), first)
    batch <- fit_case(online_lm, case, case$data[!later, ])
    expect_same_model(model, batch, case$data[later, ], case, seed)
  })
})

test_that("any partition into merged models equals the batch", {
  for_seeds(6, function(seed) {
    # With more gaps a chunk can show another calendar, which merge() rejects.
    case <- draw_case(gaps = 3)
    later <- is_held_out(case$data)
    chunks <- draw_chunks(case, case$data[!later, ], fits = TRUE)
    model <- Reduce(merge, lapply(chunks, fit_case, f = online_lm, case = case))
    batch <- fit_case(online_lm, case, case$data[!later, ])
    expect_same_model(model, batch, case$data[later, ], case, seed)
  })
})

test_that("a merged series loses the seasons that it had borrowed", {
  times <- list(a = calendars$Date$daily(1:40), b = calendars$Date$monthly(1:40))
  data <- data.frame(g = rep(names(times), each = 40), t = c(times$a, times$b), y = sin(1:80))
  fit <- function(rows) online_lm(y ~ season(), data[rows, ], by = g, index = t)
  expect_equal(tidy(merge(fit(1:42), fit(43:80))), tidy(fit(1:80)))
})

test_that("a backtest that is continued in any chunks equals the batch", {
  for_seeds(12, function(seed) {
    case <- draw_case(extra = draw_one(NULL, NULL, "poly(w, 2)"))
    start <- draw_one(8, 25)
    options <- list(start = start, h = draw_one(1, 3), step = draw_one(1, 1, 2), min_obs = 7)
    options$direct <- draw_direct(case)
    backtest <- function(data) exec(fit_case, roll_lm, case, data, !!!options)
    chunks <- draw_chunks(case, case$data, first = start + 1)
    fit <- backtest(chunks[[1]])
    tables <- list(augment(fit))
    for (chunk in chunks[-1]) {
      fit <- roll_lm(as_online(fit), get_case_table(case, chunk))
      tables <- c(tables, list(augment(fit)))
    }
    scored <- function(table) table[!is.na(table$.actual), ]
    continued <- scored(vctrs::vec_rbind(!!!tables))
    expect_same_table(continued, scored(augment(backtest(case$data))), "continued", case, seed)
  })
})

test_that("a new level takes its position among a factor's others, unless its codes are read", {
  data <- withr::with_seed(1, simulate_regression(30))
  data$f <- ordered(c(rep(c("lo", "hi"), 6), rep(c("lo", "mid", "hi"), 6)), c("lo", "mid", "hi"))
  streamed <- function(formula) update(online_lm(formula, droplevels(data[1:12, ])), data[13:30, ])
  expect_equal(coef(streamed(y ~ f)), coef(lm(y ~ f, data)))
  data$code <- c(1, 3, 2)[data$f]
  expect_equal(unname(coef(streamed(y ~ as.numeric(f)))), unname(coef(lm(y ~ code, data))))
})

test_that("an RLS() model that is streamed in any chunks equals the batch", {
  for_seeds(2, function(seed) {
    case <- draw_case(series = 1, tsibble = TRUE)
    withr::local_options(contrasts = case$contrasts)
    case$settings$weights <- NULL
    rls <- inject(RLS(!!case$formula, !!!case$settings))
    chunks <- lapply(draw_chunks(case, case$data, first = 3), get_case_table, case = case)
    model <- Reduce(fabletools::stream, chunks[-1], fit_fable(chunks[[1]], rls))
    expect_same_table(tidy(model), tidy(fit_fable(get_case_table(case), rls)), "tidy", case, seed)
  })
})
