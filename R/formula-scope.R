# Makes a fitted formula independent of the session. The blueprint stores copies of the constants
# and functions that the formula references, and the session settings that affect its values.

# Returns the environment in which a blueprint's expressions resolve names that are not columns.
new_formula_environment <- function(blueprint) {
  list2env(blueprint$constants, parent = asNamespace("stats"))
}

# Returns copies of the values in `env` that `exprs` reference, except for `excluded_names` and the
# objects of base and stats.
copy_constants <- function(exprs, env, excluded_names) {
  calls <- exprs[!vapply(exprs, is.symbol, NA)]
  if (length(calls) == 0) {
    return(list())
  }
  variables <- do.call(c, unname(lapply(calls, find_variables)))
  variables <- variables[!duplicated(names(variables))]
  values <- find_functions(
    setdiff(unlist(lapply(calls, list_called_functions)), excluded_names),
    env
  )
  for (variable in variables) {
    for (name in setdiff(
      if (is_named_field(variable)) all.vars(variable[[2]]) else all.vars(variable),
      excluded_names
    )) {
      value <- get0(name, env)
      if (is_named_field(variable) && !is_used_without_field(name, variables) && !is.null(value)) {
        # Copy only the referenced elements of a list or environment.
        field <- set_names(
          list(look_up_variable(variable, list(), env)),
          as.character(variable[[3]])
        )
        value <- c(if (is.list(values[[name]])) values[[name]], field)
      }
      values[[name]] <- value
    }
  }
  copy_values(values)
}

find_functions <- function(names, env) {
  lapply(set_names(as.character(names)), get0, env, mode = "function")
}

# Whether `variable` has the form `object$name` or `object[["name"]]`.
is_named_field <- function(variable) {
  is_member_access(variable) &&
    is.symbol(variable[[2]]) &&
    (get_call_name(variable) == "$" || is_string(variable[[3]]))
}

is_used_without_field <- function(name, variables) {
  any(vapply(
    variables,
    function(variable) !is_named_field(variable) && name %in% all.vars(variable),
    NA
  ))
}

# Copies the named `values`, except those that base or stats defines identically. `in_progress`
# lists the functions and environments being copied, so that circular references terminate.
copy_values <- function(values, in_progress = list()) {
  is_builtin <- function(name) {
    builtin <- get0(name, asNamespace("stats"), inherits = FALSE) %||% get0(name, baseenv())
    is.null(values[[name]]) || identical(values[[name]], builtin)
  }
  lapply(values[!vapply(names2(values), is_builtin, NA)], copy_value, in_progress)
}

# Returns a deep copy of `value`. A closure gets a new environment with only the values it reads.
copy_value <- function(value, in_progress = list()) {
  if (is_bare_list(value)) {
    value[] <- lapply(value, copy_value, in_progress)
    return(value)
  }
  env <- if (is_closure(value)) {
    environment(value)
  } else if (is_bare_environment(value)) {
    value
  }
  if (is.null(env)) {
    # data.table can change a vector in place.
    return(duplicate(value))
  }
  if (isNamespace(env) || isS4(value) || is.environment(value) && identical(topenv(env), env)) {
    return(value)
  }
  for (entry in in_progress) {
    if (identical(entry$original, value)) {
      return(entry$copy)
    }
  }
  copy_env <- new.env(parent = asNamespace("stats"))
  copy <- if (is.function(value)) set_env(utils::removeSource(value), copy_env) else copy_env
  bindings <- if (is.function(value)) {
    find_closure_values(value)
  } else {
    as.list(value, all.names = TRUE)
  }
  in_progress <- c(in_progress, list(list(original = value, copy = copy)))
  list2env(copy_values(bindings, in_progress), copy_env)
  if (inherits(value, "transformation")) {
    attr(copy, "inverse") <- copy_value(attr(value, "inverse"), in_progress)
  }
  copy
}

# Returns the values that `fun` reads from its enclosing environments. codetools misses names in
# formulas, and treats `k` in `k <- k + 1` as local, so all other names with small values are
# included too.
find_closure_values <- function(fun) {
  env <- environment(fun)
  globals <- suppressWarnings(codetools::findGlobals(fun, merge = FALSE))
  get_values <- function(names) lapply(set_names(setdiff(names, "...")), get0, env)
  candidates <- get_values(setdiff(all.vars(body(fun)), c(unlist(globals), names(formals(fun)))))
  is_small <- vapply(candidates, function(x) !is.environment(x) && utils::object.size(x) < 1e4, NA)
  variables <- c(get_values(globals$variables), candidates[is_small])
  c(find_functions(setdiff(globals$functions, names(variables)), env), variables)
}

# Session settings --------------------------------------------------------------------------------

# The settings that affect conversion to text, and thus the names of levels and columns.
text_options <- c("OutDec", "digits", "scipen", "lubridate.week.start")
text_locales <- c("LC_COLLATE", "LC_TIME")

# Returns the current settings on which `code`, a list of expressions and constants, may depend.
capture_session_settings <- function(code, has_times) {
  bodies <- lapply(code, function(x) {
    if (is_closure(x) && !isNamespace(environment(x))) body(x) else x
  })
  referenced_options <- Filter(is_string, lapply(find_calls(bodies, "getOption"), `[[`, 2))
  names <- union(text_options, unlist(referenced_options))
  list(
    options = lapply(set_names(names), getOption),
    locale = vapply(text_locales, Sys.getlocale, ""),
    zone = if (has_times) get_session_zone()
  )
}

# Evaluates `code` with the options, locale and time zone of `session`.
with_session <- function(session, code) {
  if (is.null(session)) {
    return(code)
  }
  old_options <- options(session$options)
  on.exit(options(old_options))
  old_locale <- vapply(text_locales, Sys.getlocale, "")
  if (!identical(old_locale, session$locale)) {
    set_locale <- function(values) suppressWarnings(Map(Sys.setlocale, names(values), values))
    set_locale(session$locale)
    on.exit(set_locale(old_locale), add = TRUE)
  }
  if (!is.null(session$zone) && session$zone != get_session_zone()) {
    old_zone <- Sys.getenv("TZ", NA)
    Sys.setenv(TZ = session$zone)
    on.exit(if (is.na(old_zone)) Sys.unsetenv("TZ") else Sys.setenv(TZ = old_zone), add = TRUE)
  }
  code
}
