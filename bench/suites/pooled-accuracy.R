# The pooled regression of Godahewa and others (2021).
compute_pooled_mase <- function(set, lags, finish) {
  level <- vapply(set$series, function(y) mean(utils::head(y, -set$h)), 0)
  compute_holdout_mase(set, function(data, start) {
    data$y <- data$y / level[data$id]
    table <- augment(roll_lm(
      y ~ 0 + lag(y, 1:lags),
      data,
      start,
      h = set$h,
      step = set$h,
      by = "id",
      index = "t",
      pool = TRUE
    ))
    table$.actual <- table$.actual * level[table$id]
    table$.mean <- finish(table$.mean * level[table$id])
    table
  })
}

sets <- read_monash_sets()
lags <- c(2, 5, 15, 15)
mase <- mapply(compute_pooled_mase, sets, lags, list(identity, identity, identity, round))
record_row(
  data = names(sets),
  lags = as.character(lags),
  rollfit = sprintf("%.3f", mase),
  published = sprintf("%.3f", c(3.223, 1.248, 1.010, 0.782))
)
