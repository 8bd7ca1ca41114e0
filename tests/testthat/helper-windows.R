# Slow reference implementations of the time series terms, for one series.
reference_terms <- local({
  lag <- function(x, k = 1) c(rep(NA, k), x)[seq_along(x)]
  build_moving_function <- function(f) {
    function(x, k) {
      vapply(
        seq_along(x),
        function(i) {
          if (k == Inf) {
            f(x[1:i], na.rm = TRUE)
          } else if (i < k) {
            NA
          } else {
            f(x[(i - k + 1):i])
          }
        },
        0
      )
    }
  }
  difference <- function(x, lag = 1, differences = 1) {
    utils::tail(c(rep(NA, length(x)), diff(x, lag, differences)), length(x))
  }
  list(
    lag = lag,
    moving_mean = build_moving_function(mean),
    moving_sum = build_moving_function(sum),
    difference = difference,
    known = identity
  )
})

evaluate_reference_term <- function(expr, data) {
  as.vector(eval(expr, c(as.list(data), reference_terms)))
}

# The forecasts of `formula` from one `origin`, by a refit and by writing each forecast into `y`.
# The response is linear in `level(y)`. Variances come from numerical derivatives of the whole path.
compute_reference_forecasts <- function(
  formula,
  data,
  origin,
  h,
  window = Inf,
  decay = 1,
  cumulative = NULL,
  from_level = identity
) {
  terms <- stats::terms(formula)
  exprs <- as.list(attr(terms, "variables"))[-1]
  offsets <- attr(terms, "offset")
  build_columns <- function(d) {
    cbind(1, vapply(lapply(labels(terms), str2lang), evaluate_reference_term, d$y, d))
  }
  offset <- function(d) {
    Reduce(`+`, lapply(exprs[offsets], evaluate_reference_term, d), 0 * seq_along(d$y))
  }
  x <- build_columns(data)
  colnames(x) <- seq_len(ncol(x))
  y <- evaluate_reference_term(exprs[[1]], data) - offset(data)
  w <- data$w %||% rep(1, nrow(data))
  age <- origin - seq_along(y)
  rows <- which(stats::complete.cases(x, y, w) & age >= 0 & age < window)
  model <- refit_rows(x[rows, , drop = FALSE], y[rows], decay^age[rows], w[rows])
  targets <- origin + seq_len(h)
  data <- data[seq_len(origin + h), ]
  data$y[targets] <- NA
  compute_path <- function(inputs) {
    means <- double(h)
    for (i in seq_len(h)) {
      t <- targets[[i]]
      means[[i]] <- sum(build_columns(data)[t, ] * inputs[-seq_len(h)]) +
        offset(data)[[t]] +
        inputs[[i]]
      response_values <- vapply(
        0:1,
        function(level) {
          data$y[[t]] <- from_level(level)
          evaluate_reference_term(exprs[[1]], data)[[t]]
        },
        0
      )
      data$y[[t]] <- from_level((means[[i]] - response_values[[1]]) / diff(response_values))
    }
    switch(cumulative %||% "no", no = means, sum = cumsum(means), mean = cumsum(means) / seq_len(h))
  }
  inputs <- c(double(h), model$beta)
  slopes <- apply(1e-6 * diag(length(inputs)), 1, function(d) {
    compute_path(inputs + d) - compute_path(inputs - d)
  })
  psi <- slopes[, seq_len(h)] / 2e-6
  gradient <- slopes[, -seq_len(h), drop = FALSE] / 2e-6
  noise <- ifelse(is.na(w[targets]), 1, 1 / w[targets])
  variance <- psi^2 %*% noise + rowSums(gradient %*% model$v * gradient)
  list(.mean = compute_path(inputs), .sd = model$sigma * sqrt(drop(variance)))
}

simulate_ar_series <- function(rows = 60) {
  y <- 20 + as.double(stats::arima.sim(list(ar = c(0.6, 0.25)), rows))
  data.frame(t = seq_len(rows), y, x = stats::rnorm(rows), w = 0.5 + stats::runif(rows))
}
