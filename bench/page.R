page <- "docs/benchmarks.md"

# Replaces the table between the suite's two comments on the page.
write_table <- function(suite, rows) {
  lines <- readLines(page, encoding = "UTF-8")
  marks <- match(paste0("<!-- ", c("", "/"), suite, " -->"), lines)
  if (anyNA(marks)) {
    stop(page, " has no markers for ", suite, ".")
  }
  cells <- rbind(names(rows), "---", as.matrix(rows))
  table <- paste("|", apply(cells, 1, paste, collapse = " | "), "|")
  writeLines(c(lines[seq_len(marks[[1]])], table, lines[marks[[2]]:length(lines)]), page)
}
