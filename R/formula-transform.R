# Applies and inverts response transforms.
#
# A *transform* is the list of steps from a variable `y` to the modelled response `z`, outermost
# first. A step has a `name`, which is "custom" or in `inverse_functions`, and a `constant`, `a`:
# one number, or one for each row of the timeline. The functions here need constants that are
# aligned with their other arguments, which `slice_transform()` provides.

slice_transform <- function(transform, rows) {
  lapply(transform, lapply, function(field) if (length(field) == 1) field else field[rows])
}

# Maps `y` from the response's scale to the model's. Values outside a step's domain are clamped.
apply_transform <- function(y, transform) {
  for (step in rev(transform)) {
    a <- step$constant
    y <- switch(
      step$name,
      add = y + a,
      subtract_from = a - y,
      multiply = y * a,
      divide_into = a / y,
      log = log(pmax(y, 0)) / a,
      exp = exp(y * a),
      power = sign(y) * abs(y)^a,
      sqrt = sqrt(pmax(y, 0)),
      asinh = asinh(y),
      logit = stats::qlogis(pmin(pmax(y, 0), 1)),
      probit = stats::qnorm(pmin(pmax(y, 0), 1)),
      custom = call_custom_function("forward", y, step),
      box_cox = apply_box_cox(y, a)
    )
  }
  y
}

# Maps `z` from the model's scale to the response's.
undo_transform <- function(z, transform) {
  for (step in transform) {
    z <- if (step$name == "custom") undo_custom_step(z, step) else invert_step(z, step)[[1]]
  }
  z
}

# The Box-Cox transform that formulas call, as in fabletools. `lambda` is a scalar or has the
# length of `x`.
box_cox <- function(x, lambda) {
  if (length(lambda) != length(x)) {
    check_number(lambda, is.finite(lambda), "one number")
  }
  x[which(lambda < 0 & x < 0)] <- NA
  y <- (sign(x) * abs(x)^lambda - 1) / lambda
  is_log <- which(rep_len(lambda == 0, length(x)))
  replace(y, is_log, log(x[is_log]))
}

# As `box_cox()`, but clamps `y` to the domain instead of returning NA.
apply_box_cox <- function(y, lambda) {
  y[which(lambda <= 0 & y < 0)] <- 0
  log_indices <- which(rep_len(lambda == 0, length(y)))
  replace((ifelse(y < 0, -1, 1) * abs(y)^lambda - 1) / lambda, log_indices, log(y[log_indices]))
}

# Moments -----------------------------------------------------------------------------------------

# Returns the `mean` and `sd` on the response's scale by the second-order delta method, as in fable,
# and the indices at which that approximation is `unreliable`. With `bias_adjust = FALSE`, `mean` is
# the median, and `sd` may be NULL.
compute_response_moments <- function(mu, sd, transform, bias_adjust = TRUE) {
  if (length(transform) == 0 || is.null(sd)) {
    return(list(mean = undo_transform(mu, transform), sd = sd))
  }
  g <- differentiate_inverse(mu, transform)
  moments <- apply_delta_method(g, sd, share = 0.9)
  if (bias_adjust) moments else replace(moments, "mean", list(g$value))
}

# Returns the inverse of a non-empty `transform` at `z` and its first two derivatives, by the chain
# rule: `value`, `slope` and `curvature`.
differentiate_inverse <- function(z, transform) {
  g <- invert_step(z, transform[[1]])
  for (step in transform[-1]) {
    f <- invert_step(g[[1]], step)
    g <- list(f[[1]], f[[2]] * g[[2]], f[[3]] * g[[2]]^2 + f[[2]] * g[[3]])
  }
  set_names(g, c("value", "slope", "curvature"))
}

invert_step <- function(z, step) {
  if (step$name == "custom") {
    differentiate_custom_step(z, step)
  } else {
    inverse_functions[[step$name]](z, step$constant)
  }
}

# For each step, a function that returns its inverse `g` as `list(g(z), g'(z), g''(z))`.
inverse_functions <- list(
  add = function(z, a) list(z - a, 1, 0),
  subtract_from = function(z, a) list(a - z, -1, 0),
  multiply = function(z, a) list(z / a, 1 / a, 0),
  divide_into = function(z, a) list(a / z, -a / z^2, 2 * a / z^3),
  log = function(z, a) {
    if (identical(a, 1)) {
      return(rep(list(exp(z)), 3))
    }
    g <- exp(z * a)
    list(g, a * g, a^2 * g)
  },
  exp = function(z, a) list(log(pmax(z, 0)) / a, 1 / (a * z), -1 / (a * z^2)),
  # Odd in `z`, so that interval limits stay ordered when they cross zero.
  power = function(z, a) {
    magnitude <- abs(z)
    b <- 1 / a
    list(sign(z) * magnitude^b, b * magnitude^(b - 1), sign(z) * b * (b - 1) * magnitude^(b - 2))
  },
  sqrt = function(z, a) list(z^2, 2 * z, 2),
  asinh = function(z, a) list(sinh(z), cosh(z), sinh(z)),
  logit = function(z, a) {
    slope <- stats::dlogis(z)
    list(stats::plogis(z), slope, -slope * tanh(z / 2))
  },
  probit = function(z, a) list(stats::pnorm(z), stats::dnorm(z), -z * stats::dnorm(z)),
  box_cox = function(z, a) {
    base <- 1 + a * z
    base[which(a < 0 & base < 0)] <- NA
    g <- inverse_functions$power(base, a)
    log_indices <- which(rep_len(a == 0, length(z)))
    lapply(list(g[[1]], a * g[[2]], a^2 * g[[3]]), replace, log_indices, exp(z[log_indices]))
  }
)

# Range -------------------------------------------------------------------------------------------

# A normal forecast of `z` is unbounded, but many inverses are monotone on only part of the line. A
# reciprocal changes sign at its pole, and a square has a turning point at zero.

# The steps whose range is not the entire real line.
bounded_steps <- c("exp", "sqrt", "box_cox", "divide_into", "power", "custom")

# Returns the indices of the forecasts `z` that are outside the range of `transform`. A reciprocal
# has two branches. The valid one has the sign of `latest`, the last response that was observed at
# the origin, on the model's scale.
find_out_of_range <- function(z, transform, latest) {
  indices <- integer()
  for (step in transform) {
    # A step has no inverse if its constant is missing at the target, or it multiplies by zero.
    is_singular <- !is.finite(step$constant) | step$name == "multiply" & step$constant == 0
    if (any(is_singular)) {
      indices <- union(indices, which(is_singular & !is.na(z)))
    }
  }
  for (i in which(get_step_names(transform) %in% bounded_steps)) {
    a <- transform[[i]]$constant
    outer_steps <- transform[seq_len(i - 1)]
    x <- undo_transform(z, outer_steps)
    changes_sign <- function(default) x * sign(undo_transform(latest, outer_steps) %|% default) <= 0
    indices <- union(
      indices,
      which(switch(
        transform[[i]]$name,
        custom = !is.na(x) & !is_in_custom_range(x, transform[[i]]),
        exp = x <= 0,
        sqrt = x < 0,
        box_cox = a < 0 & 1 + a * x <= 0,
        divide_into = changes_sign(as.double(a)),
        power = if (is_box_cox_power(transform, i)) {
          a < 0 & x <= 0
        } else if (a %% 2 == 1) {
          if (a < 0) changes_sign(1) else FALSE
        } else {
          x < 0 | (a < 0 & x == 0)
        }
      ))
    )
  }
  indices
}

get_step_names <- function(transform) {
  vapply(transform, `[[`, "", "name")
}

# Whether "sqrt" is the only kind of bounded step in `transform`.
is_square_root <- function(transform) {
  identical(intersect(get_step_names(transform), bounded_steps), "sqrt")
}

# Whether step `i` is the last of the three steps of a `box_cox()` with a scalar lambda. That power
# preserves the sign of a negative response.
is_box_cox_power <- function(transform, i) {
  constants <- unlist(lapply(transform[seq_len(i)], `[[`, "constant"))
  i > 2 && identical(utils::tail(constants, 3)[1:2], c(1 / transform[[i]]$constant, -1))
}

# Returns the limits `mu - margin` and `mu + margin` on the response's scale, in increasing order.
compute_response_limits <- function(mu, margin, transform) {
  if (length(transform) == 0) {
    return(list(lower = mu - margin, upper = mu + margin))
  }
  limits <- lapply(
    list(mu - margin, mu + margin),
    undo_monotone,
    set_transform_signs(transform, mu)
  )
  list(lower = pmin(limits[[1]], limits[[2]]), upper = pmax(limits[[1]], limits[[2]]))
}

# Sets the `side` of each step in `named` to the sign, 1 or -1, of the forecasts `mu` at that step.
set_transform_signs <- function(transform, mu, named = c("divide_into", "power")) {
  for (i in which(get_step_names(transform) %in% named)) {
    step_output <- undo_transform(mu, transform[seq_len(i - 1)])
    transform[[i]]$side <- 1 - 2 * (step_output < 0 & !is.na(step_output))
  }
  transform
}

# As `undo_transform()`, but monotone over all `z`, so that it maps quantiles to quantiles. A value
# beyond its step's `side` of zero is clamped to the pole or turning point.
undo_monotone <- function(z, transform) {
  for (step in transform) {
    a <- step$constant
    side <- step$side %||% 1
    if (step$name == "custom") {
      z <- clamp_to_custom_range(z, step)
    }
    g <- undo_transform(z, list(step))
    z <- switch(
      step$name,
      sqrt = replace_where(g, side * z < 0, 0),
      divide_into = replace_where(g, side * z <= 0, side * a * Inf),
      power = replace_where(g, a < 0 & side * z <= 0, side * Inf),
      box_cox = replace_where(g, a < 0 & 1 + a * z <= 0, Inf),
      g
    )
  }
  z
}

replace_where <- function(x, condition, values) {
  indices <- which(condition)
  replace(x, indices, if (length(values) == 1) values else values[indices])
}

# Custom steps ------------------------------------------------------------------------------------

# `invert_custom_call()` creates these from the functions of `fabletools::new_transformation()`.

# Evaluates the step's "forward" or "inverse" function at `x`. Returns NaN outside its domain.
call_custom_function <- function(direction, x, step) {
  definition <- step$definition[[1]]
  if (all(is.na(x))) {
    return(as.double(x))
  }
  # A function that checks its input may not expect missing values.
  is_present <- !is.na(x)
  fields <- lapply(step, function(field) if (length(field) > 1) field[is_present] else field)
  call <- as.call(c(definition[[direction]], definition$args))
  value <- suppressWarnings(eval(call, c(list(.x = x[is_present]), fields), baseenv()))
  replace(as.double(x), is_present, value)
}

undo_custom_step <- function(z, step) {
  call_custom_function("inverse", z, step)
}

# Returns the inverse at `z` and its first two derivatives, by five-point central differences. The
# spacing is relative to `z`, and is increased where rounding would hide the change in the inverse.
differentiate_custom_step <- function(z, step) {
  value <- undo_custom_step(z, step)
  spacing <- pmax(1e-3 * abs(z), 1e-12)
  max_spacing <- 1e-2 * pmax(abs(z), 1)
  repeat {
    change <- abs(undo_custom_step(z + spacing, step) - value)
    flat_indices <- which(change <= 1e-3 * abs(value) & spacing < max_spacing)
    if (length(flat_indices) == 0) {
      break
    }
    spacing[flat_indices] <- pmin(10 * spacing[flat_indices], max_spacing[flat_indices])
  }
  deltas <- lapply(c(-2, -1, 1, 2), function(k) undo_custom_step(z + k * spacing, step) - value)
  list(
    value,
    (8 * (deltas[[3]] - deltas[[2]]) - (deltas[[4]] - deltas[[1]])) / (12 * spacing),
    (16 * (deltas[[3]] + deltas[[2]]) - (deltas[[4]] + deltas[[1]])) / (12 * spacing^2)
  )
}

# Whether each `z` is in the range of the step, by a round trip. The tolerance allows for an inverse
# that saturates, such as the logistic function.
is_in_custom_range <- function(z, step) {
  round_trip <- call_custom_function("forward", undo_custom_step(z, step), step)
  is_close <- abs(round_trip - z) <= 1e-3 * abs(z) + 1e-9
  (is_close | is.infinite(round_trip) & sign(round_trip) == sign(z)) %in% TRUE
}

# Clamps `z` to the range of the step, whose bounds are located by bisection.
clamp_to_custom_range <- function(z, step) {
  rows <- which(is.finite(z) & !is_in_custom_range(z, step))
  if (length(rows) == 0) {
    return(z)
  }
  step <- lapply(step, function(field) if (length(field) > 1) field[rows] else field)
  outside <- z[rows]
  inside <- rep.int(NA_real_, length(rows))
  for (candidate in outer(c(1, -1), 10^c(0:9, -1:-9))) {
    inside[is.na(inside) & is_in_custom_range(rep.int(candidate, length(rows)), step)] <- candidate
  }
  for (i in 1:64) {
    middle <- (inside + outside) / 2
    is_inside <- is_in_custom_range(middle, step)
    inside[is_inside] <- middle[is_inside]
    outside[!is_inside] <- middle[!is_inside]
  }
  replace(z, rows, inside)
}
