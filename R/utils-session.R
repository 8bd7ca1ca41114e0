# Session state: the constants of the Rust core, and the cache.
the <- new.env(parent = emptyenv())

# A forecast's status is an index into these levels: those that Rust assigns, then those that R
# does.
get_status_levels <- function() {
  c(the$core$statuses, "out_of_range", "explosive", "new_series", "no_horizon")
}

as_status <- function(codes) {
  structure(as.integer(codes), levels = get_status_levels(), class = "factor")
}

get_status_code <- function(name) {
  match(name, get_status_levels())
}

# Such as "1,200 ok, 3 too_few_rows".
format_statuses <- function(codes) {
  counts <- tabulate(codes, length(get_status_levels()))
  toString(paste(format_with_commas(counts), get_status_levels())[counts > 0])
}
