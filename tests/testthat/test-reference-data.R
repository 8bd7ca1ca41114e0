hard_cases <- c(
  "plain",
  "timestamp",
  "date-squared",
  "near-collinear",
  "flat-stretch",
  "rare-dummy",
  "spike",
  "scale-drop",
  "missing"
)

# The file's answers are from exact arithmetic, and hold for rows 61 to 600 of each copy.
expect_hard_case <- function(case, copies) {
  data <- vctrs::vec_rep(case, copies)
  fit <- roll_lm(y ~ x1 + x2, data, window = 60)
  rows <- which(rep(seq_len(nrow(case)) > 60, copies))
  exact <- data[rows, ]
  forecast <- fitted(fit)[rows]
  expect_true(identical(is.na(forecast), is.na(exact$forecast)))
  scale <- exact$sigma + 1e-3 * abs(exact$forecast)
  expect_lte(max(abs(forecast - exact$forecast) / scale, na.rm = TRUE), 1e-6)
  expect_lte(max(abs(sigma(fit)[rows - 1] / exact$sigma - 1)[!is.na(exact$sigma)]), 1e-6)
}

for (name in hard_cases) {
  test_that(paste("the hard case", name, "passes alone and repeated, on each instruction set"), {
    case <- utils::read.csv(get_shared_path("hard-cases", paste0(name, ".csv")))
    for (lanes in the$core$lanes) {
      with_lane_count(lanes, expect_hard_case(case, 1))
      with_lane_count(lanes, expect_hard_case(case, 200))
    }
  })
}

read_nist <- function(name) {
  lines <- readLines(get_shared_path("nist", paste0(name, ".dat")))
  certified <- utils::read.table(text = grep("^ *B[0-9]+ ", lines[1:60], value = TRUE))
  values <- as.matrix(utils::read.table(text = lines[-(1:60)]))
  powers <- as.integer(sub("B", "", certified[[1]]))
  x <- if (ncol(values) > 2) values[, -1] else outer(values[, 2], powers[powers > 0], `^`)
  list(
    data = data.frame(y = values[, 1], x),
    formula = if (powers[[1]] == 0) y ~ . else y ~ 0 + .,
    coefficients = certified[[2]]
  )
}

problems <- c("Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius", paste0("Wampler", 1:5))

for (name in problems) {
  test_that(paste("NIST's", name, "keeps every term and its digits"), {
    problem <- read_nist(name)
    digits <- function(beta) -log10(max(abs(beta / problem$coefficients - 1)))
    needed <- min(10, digits(coef(lm(problem$formula, problem$data, tol = 1e-12))) - 2)
    rows <- nrow(problem$data)
    expect_gte(digits(coef(roll_lm(problem$formula, problem$data))[rows, ]), needed)
    expect_gte(digits(coef(roll_lm(problem$formula, problem$data, start = rows))[rows, ]), needed)
  })
}
