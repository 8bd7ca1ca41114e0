hospital <- as.data.frame(expsmooth::hospital)
long <- data.frame(id = c(col(hospital)), t = c(row(hospital)), y = as.double(unlist(hospital)))
for (direct in c(FALSE, TRUE)) {
  method <- if (direct) "direct" else "iterated"
  rollfit_value <- measure_seconds(
    table <- augment(roll_lm(
      y ~ lag(y, 1:15),
      long,
      36,
      h = 12,
      direct = direct,
      by = id,
      index = t,
      pool = TRUE
    ))
  )
  peer <- time_python_peers(method, lapply(hospital, as.double), script = "pooled.py")
  error <- mean(abs(table$.error[table$.origin <= 72]))
  stopifnot(all.equal(error, peer[["MAE"]], tolerance = 1e-7))
  work <- sprintf("hospital, %s, to the table (MAE %.4f)", method, error)
  record_comparison(work, rollfit_value, "mlforecast", peer[["mlforecast"]], at_least = 30)
}

load <- tsibbledata::vic_elec
load$clock <- format(load$Time, "%H:%M")
load$weekday <- weekdays(load$Date)
model <- log(Demand) ~ seasonal_lag(log(Demand), 48) +
  seasonal_lag(log(Demand), 336) +
  Temperature +
  I(Temperature^2) +
  Holiday +
  weekday
calls <- list(
  "daily origins, h = 48" = list(step = "1 day", h = 48, direct = TRUE),
  "every origin" = list()
)
for (name in names(calls)) {
  fit <- function(...) {
    do.call(roll_lm, c(list(model, load, "2013-12-31 23:30", ...), calls[[name]]))
  }
  work <- paste("`vic_elec` in 48 groups,", name)
  record_comparison(
    work,
    measure_seconds(fit(split = "clock")),
    "unsplit",
    measure_seconds(fit()),
    at_most = 2
  )
}
