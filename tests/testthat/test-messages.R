# The errors and messages that users meet most often. Other tests match a class and a pattern. These
# record the full text, so that a change to it is reviewed.

make_sales <- function() {
  data.frame(
    shop = rep(c("a", "b"), each = 30),
    day = as.Date("2024-01-01") + 0:29,
    price = sin(1:60),
    sales = 20 + cos(1:60)
  )
}

test_that("invalid arguments", {
  expect_snapshot(error = TRUE, {
    roll_lm(dist ~ speed, cars, h = 0)
    roll_lm(dist ~ speed, cars, start = 100)
    roll_lm(dist ~ speed, cars, window = -1)
    roll_lm(dist ~ speed, cars, window = "7 days")
    roll_lm(dist ~ speed, cars, direct = "yes")
    roll_lm(dist ~ speed, cars, ridge = -1)
    roll_lm(dist ~ speed, cars, gaps = "zero")
    roll_lm(dist ~ speed, cars, windw = 10)
    roll_moments(cars, what = "mode")
  })
})

test_that("invalid formulas", {
  expect_snapshot(error = TRUE, {
    roll_lm(~speed, cars)
    roll_lm(dist ~ sped, cars)
    roll_lm(dist ~ I(speed - mean(speed)), cars)
    roll_lm(dist ~ lag(speed, -1), cars)
    roll_lm(dist ~ season("week"), cars)
  })
})

test_that("invalid data", {
  sales <- make_sales()
  expect_snapshot(error = TRUE, {
    roll_lm(sales ~ lag(sales), sales, index = day)
    roll_lm(sales ~ price, transform(sales, day = format(day)), by = shop, index = day)
    roll_lm(sales ~ price, transform(sales, day = replace(day, 3, NA)), by = shop, index = day)
    roll_lm(sales ~ price, sales[30:1, ])
    roll_lm(sales ~ price, sales, by = shop, pool = TRUE)
    roll_lm(sales ~ price, sales[0, ])
  })
})

test_that("invalid uses of a model", {
  sales <- make_sales()
  fit <- roll_lm(sales ~ price, sales, 20, by = shop, index = day)
  model <- online_lm(sales ~ price, sales, by = shop, index = day)
  expect_snapshot(error = TRUE, {
    forecast(fit, h = 2)
    update(model, sales[1, ])
    update(model, data.frame(shop = "a", day = as.Date("2024-02-01"), sales = 1))
    merge(model, online_lm(sales ~ 1, sales, by = shop, index = day))
    roll_compare(fit, cars)
  })
})

test_that("damaged and newer saved objects", {
  damaged <- newer <- online_lm(dist ~ speed, cars)
  damaged$series$states <- "text"
  newer$version <- 99L
  expect_snapshot(error = TRUE, {
    coef(damaged)
    coef(newer)
  })
})

test_that("absent times", {
  sales <- make_sales()[-c(15, 18, 22, 26, 47, 52), ]
  expect_snapshot(fit <- roll_lm(sales ~ price, sales, 20, by = shop, index = day))
})
