abort_argument <- function(x, arg, requirement) {
  abort_rollfit("{.arg {arg}} must be {requirement}, not {describe_value(x)}.", "argument")
}

is_number <- function(x) {
  is.numeric(x) && length(x) == 1 && !is.object(x) && !is.na(x)
}

# R's string functions fail on bytes that are invalid in the string's encoding.
is_valid_string <- function(x) {
  is_string(x) && validEnc(x)
}

check_count <- function(x, min = 1, max = the$core$rows, arg = caller_arg(x)) {
  force(x)
  as_argument_error(check_number_whole(
    x,
    min = as.double(min),
    max = as.double(max),
    arg = arg,
    call = find_entry_frame()
  ))
  as.integer(x)
}

# `is_valid` is evaluated only once `x` is known to be a number.
check_number <- function(x, is_valid, requirement, arg = caller_arg(x)) {
  if (!is_number(x) || !is_valid) {
    abort_argument(x, arg, requirement)
  }
  as.double(x)
}

check_level <- function(x, arg = caller_arg(x)) {
  check_number(x, x >= 1 && x < 100, "a percentage from 1 to below 100, such as 95", arg)
}

check_proportion <- function(x, arg = caller_arg(x)) {
  check_number(x, x > 0 && x < 1, "a number between 0 and 1, such as 0.95", arg)
}

check_flag <- function(x, arg = caller_arg(x)) {
  force(x)
  as_argument_error(check_bool(x, arg = arg, call = find_entry_frame()))
  x
}

# As in `match.arg()`, `x` may be all of `choices`, which selects the first.
check_choice <- function(x, choices, arg = caller_arg(x)) {
  if (!is_valid_string(x) && !identical(x, choices)) {
    abort_argument(x, arg, paste("one of", paste0("\"", choices, "\"", collapse = ", ")))
  }
  as_argument_error(arg_match0(x, choices, arg, error_call = find_entry_frame()))
}

check_class <- function(x, class, arg = caller_arg(x)) {
  if (missing(x) || !inherits(x, class)) {
    abort_argument(if (!missing(x)) x, arg, paste0("the result of `", class, "()`"))
  }
  invisible(x)
}

check_no_dots <- function(...) {
  if (...length() > 0) as_argument_error(check_dots_empty(call = find_entry_frame()))
}

# Evaluates one of rlang's checks, and adds rollfit's classes to its error. Force the checked value
# first, so that an error in the user's code keeps its class.
as_argument_error <- function(check) {
  withCallingHandlers(check, rlang_error = function(error) {
    class(error) <- c("rollfit_error_argument", "rollfit_error", class(error))
    cnd_signal(error)
  })
}

# The indices in `choices` of `x`, which has names or positions.
match_choices <- function(x, choices, arg) {
  if (is.factor(x)) {
    x <- as.character(x)
  }
  indices <- if (is.character(x) || is.numeric(x)) {
    match(x, if (is.character(x)) choices else seq_along(choices))
  }
  if (length(indices) == 0 || anyNA(indices)) {
    example <- if (nzchar(choices[1])) paste(", or names such as", describe_value(choices[1]))
    requirement <- paste0("numbers from 1 to ", length(choices), example)
    abort_argument(if (anyNA(indices)) x[is.na(indices)][1] else x, arg, requirement)
  }
  unique(indices)
}
