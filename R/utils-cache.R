# The package's only cache: `the$cache`, a list of entries with the newest first.
#
# An entry normally lasts until the outermost `with_cache()` returns. This lets the members of a
# combination share work on the same rows, without retaining user data afterwards. The newest
# entries that are marked `is_persistent` also survive between calls.

max_cache_entries <- 100
max_persistent_entries <- 16

# Evaluates `code` with `get_cached()` enabled.
with_cache <- function(code) {
  if (!isTRUE(the$is_cache_enabled)) {
    the$is_cache_enabled <- TRUE
    on.exit({
      the$is_cache_enabled <- FALSE
      prune_cache()
    })
  }
  code
}

# Returns `value`, which must depend only on `key`. Inside `with_cache()`, the promise `value` is
# evaluated once for each `key`.
get_cached <- function(key, value) {
  if (!isTRUE(the$is_cache_enabled)) {
    return(value)
  }
  entry <- find_cache_entry(key) %||% add_cache_entry(key, value)
  entry$value
}

find_cache_entry <- function(key) {
  for (entry in the$cache) {
    if (identical(entry$key, key)) {
      return(entry)
    }
  }
  NULL
}

# Returns the new entry. A persistent entry must reference none of the user's rows.
add_cache_entry <- function(key, value, is_persistent = FALSE) {
  entry <- list(key = key, value = value, is_persistent = is_persistent)
  the$cache <- c(list(entry), the$cache)
  prune_cache()
  entry
}

prune_cache <- function() {
  entries <- the$cache
  if (isTRUE(the$is_cache_enabled)) {
    the$cache <- entries[seq_along(entries) <= max_cache_entries]
  } else {
    is_persistent <- vapply(entries, `[[`, NA, "is_persistent")
    the$cache <- entries[is_persistent & cumsum(is_persistent) <= max_persistent_entries]
  }
}
