# A dated panel, and the lines of a file that holds it.
panel <- data.frame(
  shop = rep(c("north", "south"), each = 12),
  day = as.Date("2024-01-01") + 0:11,
  price = cars$speed[1:24] + 1:24 / 32,
  sales = cars$dist[1:24] + 0.5
)
lines <- c("shop,day,price,sales", do.call(paste, c(panel, sep = ",")))

readers <- list(
  function(lines) utils::read.csv(text = lines),
  function(lines) utils::read.csv(text = lines, stringsAsFactors = TRUE),
  if (is_installed("readr")) function(lines) readr::read_csv(I(lines), show_col_types = FALSE)
)
readers <- Filter(is.function, readers)

fit_panel <- function(data, formula = sales ~ price) {
  data$day <- as.Date(data$day, "%Y-%m-%d")
  roll_lm(formula, data, start = 5, by = shop, index = day)
}

test_that("empty rows and padded keys change nothing", {
  padded <- replace(lines, c(3, 20), paste0(" ", sub(",", "\u00a0,", lines[c(3, 20)])))
  for (read in readers) {
    expect_same_fit(fit_panel(read(c(lines[1:8], ",,,", lines[-(1:8)], ",,,"))), fit_panel(panel))
    expect_same_fit(fit_panel(read(padded)), fit_panel(panel))
    expect_same_fit(fit_panel(read(padded), sales ~ shop), fit_panel(panel, sales ~ shop))
  }
})

test_that("numbers that arrived as text are rejected, with a value that is not a number", {
  formulas <- c(sales ~ price, sales ~ ., sales ~ lag(price), sales ~ I(price > 9), price ~ sales)
  cells <- c("n/a", "#DIV/0!", "-", "12 approx", "{x} %s")
  for (i in seq_along(readers)) {
    for (j in seq_along(cells)) {
      data <- readers[[i]](replace(lines, 25, paste0("south,2024-01-12,", cells[[j]], ",3")))
      # The short run still pairs each reader with every cell and every formula.
      for (formula in if (is_long_run()) formulas else formulas[(i + j) %% 5 + 1]) {
        error <- expect_error_kind(fit_panel(data, formula), "text", "`price`")
        expect_match(conditionMessage(error), cells[[j]], fixed = TRUE)
      }
    }
  }
})

test_that("decimal commas, units and dates do not become a level for each row", {
  semicolons <- chartr(",.", ";,", lines)
  expect_same_fit(fit_panel(utils::read.csv2(text = semicolons)), fit_panel(panel))
  for (factors in c(FALSE, TRUE)) {
    data <- utils::read.csv(text = semicolons, sep = ";", stringsAsFactors = factors)
    expect_error_kind(fit_panel(data, seq_len(24) ~ price), "text", "`price`.*decimal mark")
  }
  text_columns <- list(
    paste0("$", 1:2),
    paste0(1:2, "%"),
    c("1,200.50", "(3.00)"),
    factor(c("1,5", "2,5")),
    factor(c(1, 2, "n/a")),
    c(1, rep("NULL", 5)),
    paste(1:24, "kg"),
    format(.Date(1:24), "%d.%m.%Y")
  )
  for (text_column in text_columns) {
    expect_error_kind(fit_panel(transform(panel, price = text_column)), "text", "factor\\(price\\)")
  }
})

test_that("categories that look like numbers work when they are explicit", {
  data <- transform(cars, code = c("01", "02"), dose = factor(c(0.5, 2)))
  expected <- roll_lm(dist ~ dose, data, start = 10)
  expect_same_fit(roll_lm(dist ~ factor(code), data, start = 10), expected)
  expect_same_fit(roll_lm(dist ~ I(code == "02"), data, start = 10), expected)
  expect_same_fit(roll_lm(dist ~ as.numeric(code), data, start = 10), expected)
  lagged <- roll_lm(dist ~ lag(dose), data, start = 10)
  expect_same_fit(roll_lm(dist ~ factor(lag(code)), data, start = 10), lagged)
})

test_that("an index that is still text is rejected, in every date format", {
  for (format in c("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y")) {
    data <- transform(panel, day = format(day, format))
    expect_error_kind(roll_lm(sales ~ price, data, by = shop, index = day), "index", "as.Date")
  }
})

test_that("a file that was read wrongly is an error that lists its column names", {
  for (read in readers) {
    read_quietly <- function(lines) suppressMessages(suppressWarnings(read(lines)))
    data <- read_quietly(chartr(",", ";", lines))
    expect_error_kind(roll_lm(sales ~ price, data), "formula", "`sales`.*shop.day.price.sales")
    expect_error_kind(roll_lm(sales ~ price, data, by = shop), "argument", "shop.day.price.sales")
    data <- read_quietly(replace(lines, 1, "shop,day,Price,sales"))
    expect_error_kind(roll_lm(sales ~ price, data), "formula", "`price`.*Price")
    expect_error_kind(update(online_lm(sales ~ price, panel), data), "data", "`price`.*Price")
  }
  expect_error_kind(fit_panel(transform(panel, day = format(day, "%d.%m.%Y"))), "index", "format")
})

test_that("text in another encoding stays distinct", {
  data <- transform(panel, shop = ifelse(shop == "north", "north", "s\xfcd"))
  expect_same_fit(fit_panel(data), fit_panel(panel))
  expect_same_fit(roll_lm(sales ~ shop, data, 15), roll_lm(sales ~ shop, panel, 15))
})
