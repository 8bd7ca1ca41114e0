# The saved format of `online_moments` objects. `?online_moments` documents the fields.

moments_format <- 2L

# Returns an object with the variables of `input` and no rows.
new_online_moments <- function(input, settings, per, use) {
  fields <- list(
    version = moments_format,
    size = input$size,
    names = input$names,
    types = input$types,
    decay = settings$decay,
    half_life = settings$half_life,
    per = per,
    use = use,
    rows = 0,
    halvings = 0,
    state = new_empty_moment_state(input$size)
  )
  structure(fields, class = "online_moments")
}

new_moment_settings <- function(decay, half_life) {
  settings <- new_settings(decay = decay, half_life = half_life)
  if (is_duration(settings$half_life)) {
    abort_argument(half_life, "half_life", "a number of rows or batches, since there is no index")
  }
  settings
}

#' @export
restore_model.online_moments <- function(x, arg, ...) {
  check_saved_object(x, "online_moments", moments_format, arg = arg, function(fields) {
    size <- fields[["size"]]
    list(size = is_scalar_number_or_na(size) && size %in% seq_len(the$core$columns))
  })
  if (x[["version"]] == 1) {
    x <- migrate_moments_from_1(x, arg)
  }
  check_moments_fields(unclass(x), arg)
  x
}

# Format 1 lacks `types`, `use`, and the last element of `state`: the sum of the products of pairs
# of weights. That sum is `(W^2 - W2) / 2`. Where the subtraction cancels or underflows, format 1
# gave a variance of NA, which a sum of 0 preserves.
migrate_moments_from_1 <- function(x, path) {
  size <- as.integer(x[["size"]])
  state_length <- length(new_empty_moment_state(size)) - 1
  check_fields(list(state = is_finite_doubles(x[["state"]], state_length)), path)
  sums <- read_moment_state(list(size = size, state = c(x[["state"]], 0)), c("weight", "weight2"))
  difference <- sums$weight^2 - sums$weight2
  is_accurate <- difference > 1e-12 * sums$weight^2 && sums$weight2 > 1e-300
  x[c("version", "types", "use", "state")] <- list(
    2L,
    rep(list(logical()), size),
    "complete",
    c(x[["state"]], if (is_accurate) difference / 2 else 0)
  )
  x
}

# Aborts with the name of the first invalid field. `size` must have been checked already.
check_moments_fields <- function(x, path) {
  size <- as.integer(x[["size"]])
  state <- x[["state"]]
  margins <- x[["margins"]]
  half_life <- x[["half_life"]]
  checks <- list(
    state = is_finite_doubles(state, length(new_empty_moment_state(size))) &&
      is.null(dim(state)) &&
      is_valid_moment_state(state, size),
    decay = is_number(x[["decay"]]) && x[["decay"]] > 0 && x[["decay"]] <= 1,
    half_life = is.null(half_life) ||
      is_number(half_life) && half_life > 1e-3 && identical(x[["decay"]], 1),
    names = is.null(x[["names"]]) || is_character(x[["names"]], size),
    types = is_bare_list(x[["types"]], size) && all(lengths(x[["types"]]) == 0),
    per = is_string(x[["per"]], c("row", "batch")),
    use = is_string(x[["use"]], c("complete", "pairwise")) && is.null(dim(x[["use"]])),
    rows = is_scalar_number_or_na(x[["rows"]]) && x[["rows"]] >= 0,
    halvings = is_scalar_number_or_na(x[["halvings"]]) && x[["halvings"]] >= 0,
    span = is.null(x[["span"]]) || is.list(x[["span"]]),
    margins = is.null(margins) ||
      is_finite_doubles(margins) &&
        is_string(x[["use"]]) &&
        identical(ncol(margins), nrow(list_margin_pairs(x))) &&
        is_valid_moment_state(margins, 2)
  )
  check_fields(checks, path)
  if (!is.null(x[["span"]])) {
    check_span_fields(x[["span"]], paste0(path, "$span"))
  }
}

check_span_fields <- function(span, path) {
  checks <- list(
    scale = is_string(span[["scale"]]),
    step = is_scalar_number_or_na(span[["step"]]) && !isTRUE(span[["step"]] <= 0),
    first = is_scalar_number_or_na(span[["first"]]),
    last = is_scalar_number_or_na(span[["last"]]) && !is.na(span[["last"]])
  )
  check_fields(checks, path)
}

is_valid_moment_state <- function(states, size) {
  job <- build_moment_state_job(size, new_initial_moment_states(0, states))
  tryCatch(is_valid_job(job), rollfit_error = function(error) FALSE)
}

# Whether `x` is one finite or missing number with no attributes.
is_scalar_number_or_na <- function(x) {
  is.numeric(x) && length(x) == 1 && is.null(attributes(x)) && !is.infinite(x)
}
