draw <- function(plot) ggplot2::ggsave(tempfile(fileext = ".png"), plot, width = 7, height = 4)
show <- function(x) utils::capture.output(print(x))

# What the calls work on, for `n` rows with p = 5. Each is made when it is first needed.
new_workspace <- function(n) {
  rlang::env_bind_lazy(
    environment(),
    data = simulate_regression_data(n, 5),
    start = n / 5,
    last = data[n, ],
    x = as.matrix(data),
    timed = tsibble::as_tsibble(cbind(data, t = seq_len(n)), index = t),
    hourly = cbind(data, t = as.POSIXct("2000-01-01", "UTC") + 3600 * seq_len(n)),
    panel = cbind(data, id = rep(seq_len(n / 100), each = 100), t = 1:100),
    grouped = cbind(data, g = rep_len(1:4, n)),
    issued = data.frame(.origin = seq_len(n - 1), .target = 2:n, x1 = data$x1[-1] + 0.1),
    fit = roll_lm(y ~ ., data, start),
    naive = roll_lm(y ~ 1, data, start),
    small = roll_lm(y ~ x1 + x2, data, start),
    timed_fit = roll_lm(y ~ ., timed, start),
    sliding = roll_lm(y ~ ., data, start, window = 20),
    direct = roll_lm(y ~ lag(y, 1:4), data, start, h = 3, direct = TRUE),
    total = roll_lm(cumulative(y) ~ lag(y, 1:4), data, start, h = 3),
    x1_fit = roll_lm(x1 ~ lag(x1), data, start),
    ex_ante = roll_lm(y ~ ., data, start, new_data = x1_fit),
    pooled = roll_lm(y ~ ., panel, 20, by = id, index = t, pool = TRUE),
    parted = roll_lm(y ~ x1 + x2 + x3 + x4, grouped, start, split = g),
    chosen = roll_lm(y ~ optional(lag(y, 1:4)), data, start),
    lasso = roll_lm(y ~ ., data, start, lasso = "AICc"),
    both = roll_combine(fit, naive, small),
    stacked = roll_combine(fit, naive, small, method = "stack"),
    table = augment(fit),
    errors = as_tscv(fit),
    fable = fabletools::as_fable(timed_fit),
    listed = as_backtest(table),
    m = online_lm(y ~ ., data),
    s = online_moments(x),
    loo = loo_lm(y ~ ., data),
    direct_m = online_lm(y ~ lag(y, 1:4), data, h = 3, direct = TRUE),
    pooled_m = online_lm(y ~ ., panel, by = id, index = t, pool = TRUE),
    later = transform(panel, t = t + 100),
    next_rows = later[later$t == 101, ],
    tuned = roll_tune(y ~ ., data, start, decay = c(0.99, 0.999, 1)),
    averaged = roll_tune(y ~ ., data, start, decay = c(0.99, 0.999, 1), combine = "mean"),
    auto = roll_auto(y ~ 1, panel, 20, by = id, index = t, period = 4)
  )
  environment()
}

calls <- rlang::exprs(
  fitted(roll_lm(y ~ ., data, start)),
  roll_lm(y ~ ., timed, start),
  roll_lm(y ~ lag(y, 1:2) + season(4), data, start, h = 3),
  update(fit, ridge = 1),
  roll_lm(y ~ ., hourly, start, index = t, step = "1 day"),
  roll_lm(difference(y) ~ lag(moving_mean(y, 5)), data, start, h = 3),
  fitted(fit),
  residuals(fit, type = "recursive"),
  residuals(fit, type = "window"),
  coef(fit),
  sigma(fit),
  tidy(fit),
  tidy(sliding, vcov = "HC1"),
  tidy(sliding, vcov = "HC3"),
  tidy(sliding, vcov = "NW"),
  glance(fit),
  augment(fit, level = 95),
  augment(fit, level = c(80, 95)),
  augment(fit, level = 95, interval = "conformal"),
  accuracy(fit),
  accuracy(fit, by = ".origin"),
  accuracy(pooled, by = character()),
  accuracy(pooled, by = ".target"),
  accuracy(fit, measures = list(MAE = fabletools::MAE)),
  as_tscv(fit),
  fabletools::as_fable(timed_fit),
  forecast(fit, new_data = last),
  show(fit),
  show(summary(fit)),
  draw(ggplot2::autoplot(fit)),
  draw(ggplot2::autoplot(fit, "coef")),
  draw(ggplot2::autoplot(sliding, "coef", vcov = "NW")),
  draw(ggplot2::autoplot(chosen, "terms")),
  draw(ggplot2::autoplot(fit, "errors")),
  draw(ggplot2::autoplot(fit, "horizon")),
  draw(ggplot2::autoplot(direct, origin = n / 2)),

  roll_lm(y ~ lag(y, 1:4), data, start, h = 3, direct = TRUE),
  augment(direct),
  coef(direct, h = 3),
  forecast(direct),
  roll_lm(cumulative(y) ~ lag(y, 1:4), data, start, h = 3),
  accuracy(total),
  forecast(total),
  roll_lm(y ~ ., data, start, new_data = issued),
  roll_lm(y ~ ., data, start, new_data = x1_fit),
  augment(ex_ante),
  forecast(ex_ante, new_data = last),
  roll_lm(y ~ ., panel, 20, by = id, index = t, pool = TRUE),
  augment(pooled),
  tidy(pooled),
  forecast(pooled, new_data = next_rows),
  roll_lm(y ~ x1 + x2 + x3 + x4, grouped, start, split = g),
  augment(parted),
  glance(parted),
  forecast(parted, new_data = grouped[1, ]),
  roll_lm(y ~ optional(lag(y, 1:4)), data, start),
  glance(chosen),
  forecast(chosen),
  roll_lm(y ~ ., data, start, lasso = 0.01),
  roll_lm(y ~ ., data, start, lasso = "AICc"),
  coef(lasso),
  forecast(lasso, new_data = last),

  online_lm(y ~ ., data),
  as_online(fit),
  update(m, data),
  merge(m, m),
  roll_lm(m, data),
  predict(m, data, interval = "prediction"),
  show(summary(m)),
  update(direct_m, data),
  update(pooled_m, later),
  online_moments(x),
  update(s, x),
  merge(s, s),
  moments(s),
  roll_moments(x),
  roll_moments(x, use = "pairwise"),
  loo_lm(y ~ ., data),
  augment(loo),
  accuracy(loo),
  glance(loo),
  draw(ggplot2::autoplot(loo)),

  roll_tune(y ~ ., data, start, decay = c(0.99, 0.999, 1)),
  tidy(tuned),
  fitted(tuned),
  accuracy(tuned),
  forecast(tuned, new_data = last),
  draw(ggplot2::autoplot(tuned)),
  fitted(roll_tune(y ~ ., data, start, decay = c(0.99, 0.999, 1), combine = "mean")),
  forecast(averaged, new_data = last),
  fitted(roll_combine(fit, naive, small)),
  fitted(roll_combine(fit, naive, small, method = "median")),
  fitted(roll_combine(fit, naive, small, method = "inverse_mse")),
  fitted(roll_combine(fit, naive, small, method = "best")),
  fitted(roll_combine(fit, naive, small, method = "stack")),
  accuracy(both),
  tidy(both),
  weights(stacked),
  forecast(both, new_data = last),
  forecast(stacked, new_data = last),
  draw(ggplot2::autoplot(stacked, "weights")),
  as_backtest(table),
  as_backtest(errors, data$y),
  accuracy(listed),
  roll_compare(fit, naive),
  roll_compare(listed, naive, loss = "absolute"),
  cusum_test(fit),
  fabletools::model(timed, RLS(y ~ x1 + x2 + x3 + x4))
)
# These stop at a tenth of the rows, to keep the run short.
heavy_calls <- rlang::exprs(
  as_backtest(fable, timed),
  roll_auto(y ~ 1, panel, 20, by = id, index = t, period = 4),
  accuracy(auto),
  forecast(auto)
)

# The time of each call on `n` rows, and its multiple of the plain call's.
time_calls <- function(n, timed) {
  env <- new_workspace(n)
  times <- vapply(
    unique(c(calls[1], timed)),
    function(call) {
      mget(intersect(all.vars(call), names(env)), env)
      eval(call("measure_seconds", call, budget = 0.2), env)
    },
    0
  )
  cells <- paste0(format_seconds(times), " (", format_ratio(times / times[[1]]), ")")
  utils::tail(cells, length(timed))
}

all_calls <- c(calls, heavy_calls)
record_row(
  call = paste0("`", gsub("[a-z0-9]+::", "", vapply(all_calls, deparse1, "")), "`"),
  "100 rows" = time_calls(100, all_calls),
  "10,000 rows" = time_calls(1e4, all_calls),
  "1,000,000 rows" = c(time_calls(1e6, calls), paste(time_calls(1e5, heavy_calls), "for 100,000"))
)
