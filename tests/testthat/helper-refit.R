# The slow and obvious backtest: a fresh fit at every origin, by lm()'s own fitter.

# One fit with decay weights `d` and the user's weights `w`, as in ?"rollfit-standard-errors".
refit_rows <- function(x, y, d, w, ridge = 0) {
  has_intercept <- "(Intercept)" %in% colnames(x)
  penalty <- diag(ridge * (colnames(x) != "(Intercept)"), ncol(x))
  padding <- double(ncol(x))
  fit <- stats::lm.wfit(rbind(x, sqrt(penalty)), c(y, padding), c(d * w, padding + 1))
  retained_count <- !is.na(fit$coefficients)
  beta <- replace(fit$coefficients, !retained_count, 0)

  inverse <- 0 * penalty
  if (any(retained_count)) {
    inverse[retained_count, retained_count] <- chol2inv(fit$qr$qr, fit$rank)
  }
  b <- crossprod(x, d^2 * w * x)
  v <- inverse %*% b %*% inverse
  freedom <- sum(d) - sum(inverse * b) - sum(penalty * v)
  if ((ridge == 0 && length(y) == fit$rank) || freedom < 1e-9 * sum(d)) {
    freedom <- NA
  }

  rss <- sum(d * w * (y - x %*% beta)^2)
  tss <- sum(d * w * (y - has_intercept * stats::weighted.mean(y, d * w))^2)
  baseline <- sum(d) - has_intercept * sum(d^2 * w) / sum(d * w)
  explains <- fit$rank > has_intercept
  list(
    coefficients = fit$coefficients,
    beta = beta,
    v = v,
    is_estimable = function(row) all(retained_count) || qr(rbind(x, row))$rank == fit$rank,
    r.squared = if (explains) 1 - rss / tss else 0,
    adj.r.squared = if (explains) 1 - (rss / freedom) / (tss / baseline) else 0,
    sigma = sqrt(rss / freedom),
    df = freedom * sum(d) / sum(d^2)
  )
}

# What `collect_outputs()` should give for one series without ties or gaps. `fade(origin)` gives the
# decay weight of every row, with 0 outside the window.
compute_refits <- function(
  formula,
  data,
  start,
  window = Inf,
  decay = 1,
  h = 1,
  step = 1,
  weights = NULL,
  ridge = 0,
  min_obs = NULL,
  fade = NULL
) {
  frame <- stats::model.frame(formula, data, na.action = stats::na.pass, drop.unused.levels = TRUE)
  x <- stats::model.matrix(attr(frame, "terms"), frame)
  n <- nrow(x)
  actual <- as.double(stats::model.response(frame))
  offset <- stats::model.offset(frame) %||% double(n)
  w <- weights %||% rep(1, n)
  usable <- stats::complete.cases(frame, w) & w > 0
  noise <- ifelse(is.na(w) | w == 0, 1, 1 / w)
  fade <- fade %||%
    function(origin) {
      age <- origin - seq_len(n)
      ifelse(age >= 0 & age < window, decay^age, 0)
    }

  origins <- seq(start, n, by = step)
  models <- lapply(origins, function(origin) {
    d <- fade(origin)
    i <- which(usable & d > 0)
    enough <- length(i) >= (min_obs %||% ncol(x))
    model <- if (enough) refit_rows(x[i, , drop = FALSE], (actual - offset)[i], d[i], w[i], ridge)
    c(model, list(nobs = length(i), n_eff = if (length(i) > 0) sum(d[i])^2 / sum(d[i]^2) else 0))
  })
  forecast <- function(model, row) refit_forecast(model, x[row, ], offset[[row]], noise[[row]])
  table <- refit_table(models, origins, h, actual, forecast)
  c(refit_by_row(table, models, origins, h, actual, forecast), refit_models(models, origins, x))
}

refit_forecast <- function(model, x, offset, noise) {
  if (is.null(model$beta) || anyNA(c(x, offset))) {
    status <- if (is.null(model$beta)) "too_few_rows" else "missing_predictor"
    return(list(mean = NA_real_, sd = NA_real_, scale = NA_real_, df = NA_real_, status = status))
  }
  scale <- sqrt(noise + drop(x %*% model$v %*% x))
  uncertainties <- c(
    not_estimable = !model$is_estimable(x),
    no_variance = is.na(model$sigma),
    ok = TRUE
  )
  list(
    mean = sum(x * model$beta) + offset,
    sd = model$sigma * scale,
    scale = scale,
    df = model$df,
    status = names(which.max(uncertainties))
  )
}

pluck_all <- function(items, name) {
  unlist(lapply(items, function(item) item[[name]] %||% NA_real_), use.names = FALSE)
}

refit_table <- function(models, origins, h, actual, forecast) {
  ahead <- pmin(h, length(actual) - origins)
  target <- sequence(ahead, from = origins + 1)
  forecasts <- Map(forecast, rep(models, ahead), target)
  mean <- pluck_all(forecasts, "mean")
  sd <- pluck_all(forecasts, "sd")
  margin <- stats::qt(0.95, pluck_all(forecasts, "df")) * sd
  list(
    .origin = rep(origins, ahead),
    .target = target,
    .h = sequence(ahead),
    .actual = actual[target],
    .mean = mean,
    .error = actual[target] - mean,
    .sd = sd,
    .status = pluck_all(forecasts, "status"),
    .lower = mean - margin,
    .upper = mean + margin,
    scale = pluck_all(forecasts, "scale")
  )
}

refit_by_row <- function(table, models, origins, h, actual, forecast) {
  spread <- function(values, rows) replace(NA_real_ * actual, rows, values)
  at_horizon <- function(values, h) spread(values[table$.h == h], table$.target[table$.h == h])
  recursive <- ifelse(table$.status == "not_estimable", NA, table$.error / table$scale)
  list(
    table = table[names(table) != "scale"],
    fitted = at_horizon(table$.mean, h),
    errors = at_horizon(table$.error, h),
    recursive = at_horizon(recursive, 1),
    window = actual - spread(pluck_all(Map(forecast, models, origins), "mean"), origins),
    sigma = spread(pluck_all(models, "sigma"), origins)
  )
}

refit_models <- function(models, origins, x) {
  by_term <- function(f) {
    unlist(lapply(models, function(m) if (is.null(m$beta)) rep(NA_real_, ncol(x)) else f(m)))
  }
  estimate <- by_term(function(model) model$coefficients)
  error <- by_term(function(model) model$sigma * sqrt(diag(model$v)) + 0 * model$coefficients)
  df <- by_term(function(model) rep(model$df, ncol(x)))
  coef <- matrix(NA_real_, nrow(x), ncol(x))
  coef[origins, ] <- matrix(estimate, ncol = ncol(x), byrow = TRUE)
  margin <- stats::qt(0.975, df) * error
  residual_df <- vapply(models, function(m) replace(m$df %||% NA, is.na(m$df), 0), 0)
  list(
    coef = coef,
    tidy = list(
      .origin = rep(origins, each = ncol(x)),
      term = rep(colnames(x), length(origins)),
      estimate = estimate,
      std.error = error,
      statistic = estimate / error,
      p.value = 2 * stats::pt(-abs(estimate / error), df),
      conf.low = estimate - margin,
      conf.high = estimate + margin
    ),
    glance = list(
      .origin = origins,
      r.squared = pluck_all(models, "r.squared"),
      adj.r.squared = pluck_all(models, "adj.r.squared"),
      sigma = pluck_all(models, "sigma"),
      df.residual = residual_df,
      nobs = pluck_all(models, "nobs"),
      n_eff = pluck_all(models, "n_eff")
    )
  )
}

# Every output of a fit.
collect_outputs <- function(fit) {
  h <- fit$plan$settings$h
  list(
    table = as.list(augment(fit, level = 90)),
    fitted = fitted(fit, h = h),
    errors = residuals(fit, h = h),
    recursive = residuals(fit, type = "recursive"),
    window = residuals(fit, type = "window"),
    sigma = sigma(fit),
    coef = coef(fit),
    tidy = as.list(tidy(fit, conf.int = TRUE)),
    glance = as.list(glance(fit))
  )
}

expect_refit <- function(formula, data, start, ..., tolerance = 1e-8) {
  arguments <- list(formula, data, start, ...)
  info <- paste(deparse1(formula), "on", nrow(data), "rows:", toString(list(start, ...)))
  fit <- do.call(roll_lm, arguments)
  expect_each_equal(
    collect_outputs(fit),
    do.call(compute_refits, arguments),
    tolerance,
    strtrim(info, 200)
  )
}
