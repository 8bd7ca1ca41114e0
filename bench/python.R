# The seconds that each Python peer takes on the columns of `data`. See the `script` for the tasks.
time_python_peers <- function(task, data, window = Inf, decay = 1, script = "peers.py") {
  file <- tempfile()
  on.exit(unlink(file))
  connection <- file(file, "wb")
  for (column in data) {
    writeBin(column, connection)
  }
  close(connection)
  lines <- run_python(script, task, file, length(data), window, decay)
  times <- utils::read.csv(text = lines, header = FALSE)
  stats::setNames(times[[2]], times[[1]])
}

read_m3_series <- function(kind) {
  lapply(strsplit(run_python("m3.py", kind), " "), as.double)
}

run_python <- function(script, ...) {
  python <- file.path(
    ".build",
    if (script == "peers.py") "python" else "mlforecast",
    "bin",
    "python"
  )
  lines <- system2(python, c("-B", file.path("bench", script), ...), TRUE)
  if (!is.null(attr(lines, "status"))) {
    stop("Python failed. `make bench` installs what it needs.")
  }
  lines
}
