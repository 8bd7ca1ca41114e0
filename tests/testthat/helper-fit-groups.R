# Series that start late, stop early and have gaps, with their rows shuffled.
simulate_unbalanced_panel <- function(point_count = 30) {
  data <- expand.grid(t = seq_len(point_count), id = letters[1:5], stringsAsFactors = FALSE)
  data$state <- ifelse(data$id %in% c("a", "c", "d"), "north", "south")
  data$shift <- sample(c("am", "pm"), nrow(data), TRUE)
  data$x <- rnorm(nrow(data))
  data$w <- runif(nrow(data), 0.5, 2)
  data$y <- data$x + rnorm(nrow(data)) + match(data$id, letters)
  is_absent <- data$id == "b" &
    data$t < sample(point_count - 5, 1) |
    data$id == "c" & data$t > point_count - 6
  is_absent <- is_absent | data$id != "a" & runif(nrow(data)) < 0.05
  data[sample(which(!is_absent)), ]
}
