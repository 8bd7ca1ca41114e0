#' Series, time and missing values
#'
#' All rollfit functions read their data in the same way. `by` names the key columns, which identify
#' each series, and `index` names the time column:
#'
#' ```
#' roll_lm(sales ~ price, data, by = shop, index = date, start = "2024-01-01")
#' ```
#'
#' A *series* is the set of rows with the same keys. A *time point* is the set of rows in a series
#' with the same index value, which is usually one row. Without an index, each row is a time point.
#'
#' # Series
#' Each series is fitted separately, with its own factor levels, bases and calendar, unless the
#' series are [pooled][rollfit-sharing]. `coef()` has a column for every term of any series, with
#' `NA` where a series lacks that term.
#'
#' The data need not be sorted. Each series is fitted in index order, and results with one row for
#' each row of `data` keep the original order. Rows at the same time point enter and leave the
#' training window together, and are forecast from the same origin.
#'
#' Leading and trailing whitespace is removed from text keys, except in a tsibble. A message reports
#' keys that differ only in spaces or invisible characters.
#'
#' # Origins
#' An *origin* is the last time point that a forecast is trained on. `start` sets the first origin,
#' in one of three ways:
#' * A count of time points within each series, such as `start = 100`.
#' * A value of the index, such as a date, `"2000"`, `I(2000)`, or `c(year, period)` for a `ts`. The
#'   first origin is the last time point at or before that value. Text is parsed in full, so it may
#'   be `"2012-01-20 11:30 PM"`, `"2012-01-20T12:30:00Z"` or `"2021 W40"`. A time with no zone is
#'   read in the zone of the index.
#' * A duration from the beginning of each series, such as `"2 years"`.
#'
#' A series that is too short for `start` is skipped, with a message.
#'
#' In two cases, a number is an index value and not a count. One is a number within the range of a
#' numeric index, when no series has that many time points. The other is for a `ts` dated in
#' calendar years, where a number from its first year to 2100 is a year.
#'
#' If `step` is a duration, the origins are the last time points at or before `start`,
#' `start + step` and so on, without duplicates. Daily origins at 09:30 therefore stay at 09:30 when
#' daylight saving time changes. If `start` is a count or is omitted, steps are measured from the
#' first origin. A monthly step from the last day of a month goes to the last day of the next.
#'
#' If `h` is a duration, each origin forecasts all time points within it: 28 to 31 days for
#' `"1 month"`. If `step` is the same duration, each time point is forecast exactly once.
#'
#' # Missing values
#' A row with an `NA` or a zero weight is not used for training, but still counts as a time point.
#' All other rows are called *usable*. A row that lacks only its response is still forecast. If the
#' data have keys or an index, completely empty rows are dropped. An infinite value or a negative
#' weight is an error.
#'
#' # The time grid
#' Lags, windows, horizons and seasons all count time points on the same grid. The step of the grid
#' is inferred from the index, and `print()` shows it. Use `time_step` to set it yourself.
#'
#' `gaps` controls how a time with no row is treated:
#' * `"missing"`: as a time point whose values are all `NA`.
#' * `"zero"`: as a time point whose response is 0 and whose predictors are `NA`. This applies from
#'   the series' first row to the last time in the data. Such time points are trained on and scored
#'   like any other.
#' * `"skip"`: it is ignored, so consecutive rows are consecutive time points.
#'
#' | Index | Default for `gaps` |
#' |---|---|
#' | A regular tsibble, at its declared interval | `"missing"` |
#' | Weeks, months, quarters or years, dated on any day of the period | `"missing"` |
#' | Integers with a typical step | `"missing"` |
#' | Days on all seven weekdays, or regular times through all 24 hours | `"missing"` |
#' | Trading days, a six-day week or opening hours | `"skip"` |
#' | Times with no typical step, fractions, or a tsibble with `regular = FALSE` | `"skip"` |
#'
#' If you omit `gaps` and over 5% of the times have no row, a message reports their number. Weekends
#' and closed hours are not counted.
#'
#' For every value of `gaps`, a seasonal period that is named or inferred follows the calendar. This
#' applies to `season()`, `fourier("week", K)`, [roll_auto()] and the scale of MASE. A year of
#' weekly data follows ISO week numbers. [forecast()] skips closed days and hours, so for trading
#' days, Monday follows Friday.
#'
#' The step is inferred from the first 12 time points of each series, or from the first 30 if those
#' are irregular. Closed weekdays and hours are inferred from at most 28 days and 10,080 time
#' points. Later rows change neither. A series with fewer than four time points uses the calendar of
#' the other series.
#'
#' Index values such as 202401 and 20240131 are read as months and days, and results show them in
#' their original form. Set `time_step = 1` to read them as ordinary numbers. Without an index, rows
#' are used in their given order, and a column of dates from newest to oldest is an error.
#'
#' # Durations
#' A duration is text such as `"30 days"`, a difftime or a lubridate period.
#'
#' * Days and months follow the local calendar. A day can have 23 hours, and one month before 31
#'   March is the last day of February.
#' * Hours and difftimes are elapsed time. So is a half-life, in which a month has its average
#'   length.
#' * Times with no zone use the session's zone.
#'
#' A window of `"1 month"` that ends on 28 February therefore begins on 29 January. To train on
#' complete calendar months, use the month as the index, and give the window as a count.
#'
#' @name rollfit-data
#' @examples
#' air <- transform(airquality, date = as.Date(ISOdate(1973, Month, Day)))
#' fit <- roll_lm(Ozone ~ Temp, air, "1973-07-01", window = 30, step = "1 week", index = date)
#' glance(fit)[c(".origin", "nobs")]
#'
#' # One regression for each calendar month.
#' tidy(roll_lm(Ozone ~ Temp, air, window = 1, index = Month))
NULL
