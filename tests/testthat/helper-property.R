# CI sets ROLLFIT_LONG_TESTS, which adds random draws and combinations of options.
is_long_run <- function() {
  nzchar(Sys.getenv("ROLLFIT_LONG_TESTS"))
}

# Runs `property()` for `count` seeds in a long run and a fifth of them otherwise. ROLLFIT_SEEDS
# overrides both with a range, such as "1:500".
for_seeds <- function(count, property) {
  if (!is_long_run()) {
    count <- ceiling(count / 5)
  }
  ends <- as.integer(strsplit(Sys.getenv("ROLLFIT_SEEDS", paste0("1:", count)), ":")[[1]])
  for (seed in seq(ends[[1]], ends[[length(ends)]])) {
    withr::with_seed(
      seed,
      withCallingHandlers(suppressMessages(property(seed)), error = function(error) {
        message("The seed was ", seed, ".")
      })
    )
  }
}

draw_flag <- function(p) {
  stats::runif(1) < p
}

# For each class of index, its calendars: the times `i` steps from an origin.
calendars <- list(
  Date = list(
    daily = function(i) as.Date("2021-03-01") + i,
    weekdays = function(i) as.Date("2021-03-01") + i %/% 5 * 7 + i %% 5,
    weekly = function(i) as.Date("2021-03-01") + 7 * i,
    monthly = function(i) get_month_starts(i),
    month_ends = function(i) get_month_starts(i) - 1,
    quarterly = function(i) get_month_starts(3 * i)
  ),
  POSIXct = list(
    minutes = function(i) as.POSIXct("2021-03-13", "America/New_York") + 600 * i,
    hours = function(i) as.POSIXct("2021-03-13", "America/New_York") + 4 * 3600 * i,
    daily = function(i) as.POSIXct(format(as.Date("2021-03-01") + i), "America/New_York"),
    monthly = function(i) as.POSIXct(format(get_month_starts(i)), "America/New_York")
  ),
  yearmonth = list(
    monthly = function(i) tsibble::yearmonth(get_month_starts(i)),
    quarterly = function(i) tsibble::yearmonth(get_month_starts(3 * i))
  )
)

get_month_starts <- function(i) {
  as.Date(ISOdate(2001 + i %/% 12, 1 + i %% 12, 1))
}

# One series. Its times may have gaps and a stray, and one of its levels of `f` may first occur in a
# later row.
draw_series <- function(calendar, rows, strays, gaps) {
  steps <- sample(0:5, 1) + sort(sample(rows + draw_one(0, 0, 3, gaps), rows))
  t <- calendar(steps)
  if (strays && draw_flag(0.3)) {
    stray <- sample(2:draw_one(12, rows), 1)
    t[stray] <- t[stray] - (as.double(t[stray]) - as.double(t[stray - 1])) %/% 3
  }
  levels <- sample(letters[1:5], draw_one(3, 3, 4))
  f <- c(levels[1:2], sample(levels, rows - 2, replace = TRUE))
  f[seq_len(draw_one(0, rows %/% 2, rows - 6))] <- NA
  f[is.na(f)] <- rep_len(levels[1:2], sum(is.na(f)))
  left <- as.POSIXct("2020-01-01", "UTC") + 3600 * sample(1000, rows)
  data <- data.frame(
    t,
    f,
    left,
    x = stats::rnorm(rows),
    w = stats::runif(rows, 0.5, 2),
    came = left + 60 * sample(20:200, rows),
    due = as.Date("2020-01-01") + sample(300, rows),
    wait = as.difftime(stats::runif(rows, 10, 100), units = "mins")
  )
  # The first data fix the unit of `came - left`, which is then always minutes.
  data$came[[1]] <- data$left[[1]] + 1200
  data$y <- 30 + data$x + match(f, letters) + sinpi(steps / 6) + stats::rnorm(rows)
  data$y[sample(rows, draw_one(0, 1))] <- NA
  data
}

# A `formula`, its `data` with keys `g`, and `settings` for every function that fits.
draw_case <- function(
  series = draw_one(1, 2, 3),
  tsibble = draw_flag(0.3),
  extra = NULL,
  gaps = 10
) {
  class <- draw_one("Date", "Date", "POSIXct", "yearmonth")
  # tsibble can't find the interval of local days.
  calendar_names <- setdiff(
    names(calendars[[class]]),
    c("daily", "monthly")[tsibble && class == "POSIXct"]
  )
  calendar_names <- sample(calendar_names, series, replace = TRUE)
  data <- vctrs::vec_rbind(
    !!!lapply(seq_len(series), function(i) {
      strays <- class != "yearmonth" && !tsibble
      calendar <- calendars[[class]][[calendar_names[[i]]]]
      cbind(g = LETTERS[[i]], draw_series(calendar, sample(45:60, 1), strays, gaps))
    })
  )
  type <- draw_one("as.character", "factor", "ordered")
  data$f <- match.fun(type)(data$f)
  response <- draw_one("y", "log(y)")
  terms <- c(
    draw_one("x", "x", "lag(x)", paste0("x + lag(", response, ")"), "I(x > 0)", "0 + x"),
    draw_one(NULL, "f", "f", "x * f", "x:f", "factor(f)", "lag(f)"),
    draw_one(NULL, "trend()", "season(3)", "fourier(5, K = 1)"),
    if (!"weekly" %in% calendar_names) {
      draw_one(NULL, "season()", "fourier(K = 1)", "x:fourier(K = 1)")
    },
    draw_one(NULL, NULL, "wait", "as.numeric(wait)", "due", "as.numeric(came - left)"),
    extra
  )
  settings <- c(
    draw_one(
      list(),
      list(),
      list(window = 30),
      list(window = "9 years"),
      list(decay = 0.95),
      list(half_life = "900 days")
    ),
    draw_one(list(), list(), list(ridge = 0.5)),
    draw_one(list(), list(weights = quote(w)))
  )
  contrasts <- paste0("contr.", c(draw_one("treatment", "SAS", "sum", "helmert"), "poly"))
  formula <- stats::reformulate(terms, str2lang(response), env = globalenv())
  about <- c(deparse1(formula), deparse1(settings), class, calendar_names, type, contrasts[[1]])
  list(
    formula = formula,
    data = data,
    settings = settings,
    tsibble = tsibble,
    contrasts = contrasts,
    keyed = series > 1,
    about = toString(c(about, if (tsibble) "tsibble"))
  )
}

# Some of a case's rows, in its kind of table.
get_case_table <- function(case, data = case$data) {
  if (case$tsibble) tsibble::as_tsibble(data, key = "g", index = "t") else data
}

# Whether to fit a case directly, as one with an observed predictor must be.
draw_direct <- function(case) {
  draw_flag(0.3) || grepl("lag\\([xf]", deparse1(case$formula))
}

# Calls `f` on some of a case's rows, with those of its settings that `f` takes.
fit_case <- function(f, case, data = case$data, ...) {
  withr::local_options(contrasts = case$contrasts)
  key_arguments <- if (!case$tsibble) c(list(index = quote(t)), if (case$keyed) list(by = quote(g)))
  arguments <- c(utils::modifyList(case$settings, list(...)), key_arguments)
  arguments <- arguments[names(arguments) %in% names(formals(f))]
  table <- if (tsibble::is_tsibble(data)) data else get_case_table(case, data)
  has_formula <- "formula" %in% names(formals(f))
  if (!has_formula) {
    table <- table[c("g"[case$keyed || case$tsibble], "t", "x", "y", all.vars(arguments$weights))]
  }
  eval(as.call(c(f, if (has_formula) case$formula, quote(table), arguments)), list(table = table))
}

# Rows to forecast: the last three of each series are held out.
is_held_out <- function(data) {
  stats::ave(seq_len(nrow(data)), data$g, FUN = function(i) rev(seq_along(i))) <= 3
}

# A result as unclassed columns, in order of series and time. What a row's levels leave undetermined
# depends on the coding, as in `lm()`, and so is left out.
normalize_table <- function(table, series = NULL) {
  table <- as.list(table)
  rows <- if (is.null(series) || is.null(table$g)) TRUE else table$g == series
  for (name in names(Filter(function(x) inherits(x, "distribution"), table))) {
    table[[name]] <- stats::quantile(table[[name]], 0.9)
  }
  for (name in intersect(c(".mean", ".sd", ".error"), names(table))) {
    table[[name]][table$.status %in% "not_estimable"] <- NA
  }
  table <- vctrs::vec_slice(vctrs::new_data_frame(table), rows)
  by <- intersect(c("g", ".origin", ".h", "term"), names(table))
  if (length(by) > 0) {
    table <- vctrs::vec_slice(table, vctrs::vec_order(table[by]))
  }
  lapply(table[names(table) != "g"], function(x) if (is.factor(x)) as.character(x) else unclass(x))
}

expect_same_table <- function(actual, expected, what, case, seed, series = NULL) {
  info <- paste0("Seed ", seed, ", ", what, ": ", case$about)
  expect_each_equal(normalize_table(actual, series), normalize_table(expected, series), 1e-6, info)
}
