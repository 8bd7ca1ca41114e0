//! Infers the grid of a series from its first times, so that later rows cannot change it.

use crate::calendar::month_of;
use crate::grid::{weekday_of, Grid, TimeScale, ALL_WEEKDAYS, DAY, HOUR};

/// The step is inferred from `MIN_SAMPLE_SIZE` times if they are regular, and otherwise from
/// `SAMPLE_SIZE`.
const MIN_SAMPLE_SIZE: usize = 12;
const SAMPLE_SIZE: usize = 30;

/// Closed weekdays and hours are inferred from this many days, limited to `MAX_CLOSURE_SAMPLE_SIZE`
/// times.
const CLOSURE_SAMPLE_DAYS: f64 = 28.0;
/// A week of five days is conclusive sooner, after two weekends.
const WEEKEND_SAMPLE_DAYS: f64 = 15.0;
const MAX_CLOSURE_SAMPLE_SIZE: usize = 10_080;

const CLOCK_UNITS: [f64; 6] = [DAY, HOUR, 60.0, 1.0, 1e-3, 1e-6];
const SATURDAY_AND_SUNDAY: u8 = 0b1100;

/// The grid inferred from the first times of a series.
#[derive(Clone, Debug, PartialEq)]
pub struct InferredGrid {
    /// For times that lie on no grid, the step is the largest clock unit within their median step.
    pub grid: Grid,
    /// Whether the times lie on the grid, apart from an isolated off-grid row.
    pub is_even: bool,
    /// Whether they also occupy most of its open steps.
    pub is_regular: bool,
    /// Whether there were enough times that later ones cannot change the result.
    pub is_final: bool,
}

/// Infers the grid of distinct, sorted `times`. If `explicit_grid` is given, it supplies the step.
pub fn infer_grid(times: &[f64], scale: TimeScale, explicit_grid: Option<Grid>) -> InferredGrid {
    let sample = |size: usize| &times[..size.min(times.len())];
    let (mut inferred, sample_size) = match explicit_grid {
        Some(grid) => (InferredGrid { grid, is_even: true, is_regular: true, is_final: false }, 2),
        None => match infer_step(sample(MIN_SAMPLE_SIZE), scale) {
            (inferred, true) => (inferred, MIN_SAMPLE_SIZE),
            _ => (infer_step(sample(SAMPLE_SIZE), scale).0, SAMPLE_SIZE),
        },
    };
    inferred.is_final = times.len() >= sample_size.max(MIN_SAMPLE_SIZE);
    let (step, seconds) = (inferred.grid.step, inferred.grid.step * scale.unit_seconds);
    let divides_day = scale.has_dates && seconds <= DAY && is_near_integer(DAY / seconds);
    // Spreadsheets give dates as numbers of days.
    let may_count_days = scale.unit_seconds == 0.0 && step == 1.0;
    if !times.is_empty() && (divides_day && (inferred.is_even || seconds == DAY) || may_count_days)
    {
        infer_closures(&mut inferred, times, scale);
    }
    inferred
}

/// The typical value among the steps between consecutive times.
struct StepSummary {
    /// The smallest step that is common, or else the median.
    step: f64,
    count: usize,
    /// The number of steps that are not a multiple of `step`.
    off_grid_count: usize,
    /// The number of steps that equal `step`.
    equal_count: usize,
}

impl StepSummary {
    fn new(steps: impl Iterator<Item = f64>) -> Self {
        let mut steps: Vec<f64> = steps.collect();
        steps.sort_by(f64::total_cmp);
        let count = steps.len();
        let is_common = |run: &&[f64]| run[0] > 0.0 && 4 * run.len() >= count.min(12);
        let median = steps.get(count.saturating_sub(1) / 2).copied().unwrap_or(f64::NAN);
        let step = steps.chunk_by(|a, b| a == b).find(is_common).map_or(median, |run| run[0]);
        let ratios = || steps.iter().map(|value| value / step);
        let multiple_count =
            ratios().filter(|&ratio| ratio > 0.5 && is_near_integer(ratio)).count();
        let equal_count = ratios().filter(|ratio| (ratio - 1.0).abs() < 1e-3).count();
        Self { step, count, off_grid_count: count - multiple_count, equal_count }
    }

    /// Allows for one off-grid row, which affects the steps on both sides of it.
    fn max_off_grid_count(&self) -> usize {
        (self.count / 4).min(2)
    }

    fn is_even(&self) -> bool {
        self.count > 0 && self.off_grid_count <= self.max_off_grid_count()
    }

    fn has_equal_fraction(&self, fraction: f64) -> bool {
        self.count > 0 && self.equal_count as f64 >= fraction * self.count as f64
    }
}

/// Returns the grid without closures, and whether enough steps are equal for it to be conclusive.
fn infer_step(times: &[f64], scale: TimeScale) -> (InferredGrid, bool) {
    let summary = StepSummary::new(times.windows(2).map(|t| round_step(t[1] - t[0], scale)));
    let result = |grid, is_even, is_regular, steps: &StepSummary| {
        (
            InferredGrid { grid, is_even, is_regular, is_final: false },
            is_even && steps.has_equal_fraction(0.7),
        )
    };
    let seconds = summary.step * scale.unit_seconds;
    let period_steps = |period_of: &dyn Fn(f64) -> f64| {
        let steps: Vec<f64> = times.windows(2).map(|t| period_of(t[1]) - period_of(t[0])).collect();
        let tie_count = steps.iter().filter(|&&step| step == 0.0).count();
        let is_one_per_period = 2 * tie_count <= summary.max_off_grid_count();
        (StepSummary::new(steps.into_iter()), is_one_per_period)
    };
    if scale.has_dates && seconds > 0.0 {
        let (months, is_one_per_month) = period_steps(&|time| scale.local_month(time));
        let same_day_count = times.windows(2).filter(|t| is_same_day(t[0], t[1], scale)).count();
        let is_anchored = same_day_count + summary.max_off_grid_count() >= summary.count;
        let is_exact = summary.off_grid_count == 0 && summary.has_equal_fraction(0.5);
        let is_days = is_exact || summary.is_even() && seconds % (7.0 * DAY) == 0.0;
        if is_anchored || is_one_per_month && !is_days && seconds > DAY {
            let is_even = is_anchored || months.has_equal_fraction(0.7);
            let step =
                if months.is_even() || months.has_equal_fraction(0.7) { months.step } else { 1.0 };
            return result(Grid::new(f64::NAN, step), is_even, is_even, &months);
        }
        // A weekly or daily timestamp may be anywhere within its period.
        let periods: [(&dyn Fn(f64) -> f64, f64); 2] =
            [(&|time| scale.local_week(time), 7.0), (&|time| scale.local_day(time), 1.0)];
        for (period_of, days) in periods.into_iter().filter(|_| !is_days) {
            let (steps, is_one_per_period) = period_steps(period_of);
            if is_one_per_period && steps.step == 1.0 && steps.has_equal_fraction(0.7) {
                return result(
                    Grid::new(days * DAY / scale.unit_seconds, 0.0),
                    true,
                    true,
                    &summary,
                );
            }
        }
    }
    if summary.is_even() {
        // Among a few irregular times, half of the steps can be equal by chance.
        let min_fraction = if times.len() < SAMPLE_SIZE { 0.7 } else { 0.5 };
        let is_weeks = seconds > 0.0 && seconds % (7.0 * DAY) == 0.0;
        let is_regular = is_weeks || summary.has_equal_fraction(min_fraction);
        return result(Grid::new(summary.step, 0.0), true, is_regular, &summary);
    }
    let unit = CLOCK_UNITS.into_iter().find(|&unit| unit <= seconds);
    let step = unit.map_or(summary.step, |unit| unit / scale.unit_seconds);
    result(Grid::new(step, 0.0), false, false, &summary)
}

/// Removes rounding and jitter: the step in the largest clock unit that nearly divides it.
fn round_step(step: f64, scale: TimeScale) -> f64 {
    if scale.unit_seconds == 0.0 {
        return round_to_digits(step, 9);
    }
    let seconds = step * scale.unit_seconds;
    let rounded = CLOCK_UNITS.into_iter().find_map(|unit| {
        let multiple = (seconds / unit).round() * unit;
        // A clock change moves a day by an hour.
        let tolerance = if unit == DAY { HOUR + 60.0 } else { (seconds / 100.0).min(60.0) };
        (multiple > 0.0 && (seconds - multiple).abs() <= tolerance).then_some(multiple)
    });
    rounded.unwrap_or_else(|| round_to_digits(seconds, 6)) / scale.unit_seconds
}

fn round_to_digits(value: f64, digits: i32) -> f64 {
    let exponent = digits - 1 - value.abs().log10().floor().clamp(-290.0, 290.0) as i32;
    let factor = 10_f64.powi(exponent.abs());
    if exponent >= 0 {
        (value * factor).round() / factor
    } else {
        (value / factor).round() * factor
    }
}

fn is_near_integer(value: f64) -> bool {
    (value - value.round()).abs() < 1e-3
}

/// Whether two times are on the same day of different months, or both on a month's last day.
fn is_same_day(from: f64, to: f64, scale: TimeScale) -> bool {
    let [from, to] = [from, to].map(|time| scale.local_day(time));
    let is_last = |day: f64| month_of(day + 1.0) > month_of(day);
    let day_of_month =
        |day: f64| (1..=31).find(|&back| month_of(day - f64::from(back)) < month_of(day));
    to - from >= 28.0 && (is_last(from) && is_last(to) || day_of_month(from) == day_of_month(to))
}

/// Sets the weekdays and hours that are closed, and the clock that the steps follow.
fn infer_closures(inferred: &mut InferredGrid, times: &[f64], scale: TimeScale) {
    let day_of = |time: f64| if scale.has_dates { scale.local_day(time) } else { time.floor() };
    let count_within = |days: f64| {
        let end = day_of(times[0]) + days;
        times.partition_point(|&time| day_of(time) < end).min(MAX_CLOSURE_SAMPLE_SIZE)
    };
    let find_weekdays =
        |times: &[f64]| times.iter().fold(0, |mask, &time| mask | 1 << weekday_of(day_of(time)));
    let mut size = count_within(WEEKEND_SAMPLE_DAYS);
    if !scale.has_dates || find_weekdays(&times[..size]) != ALL_WEEKDAYS & !SATURDAY_AND_SUNDAY {
        size = count_within(CLOSURE_SAMPLE_DAYS);
    }
    let sample = &times[..size.max(1)];

    let grid = &mut inferred.grid;
    let seconds = grid.step * scale.unit_seconds;
    let mut days: Vec<f64> = sample.iter().map(|&time| day_of(time)).collect();
    days.dedup();
    let observed_weekdays = find_weekdays(sample);
    if let Some((weekdays, is_occupied)) = find_open_weekdays(&days, observed_weekdays, scale) {
        grid.weekdays = weekdays;
        if is_occupied && (seconds == DAY || !scale.has_dates) {
            (inferred.is_even, inferred.is_regular) = (true, true);
        }
    }
    if scale.has_dates && seconds < DAY {
        grid.day_slots = find_open_slots(sample, grid, scale);
        grid.is_local = seconds > HOUR && follows_local_clock(sample, grid, scale);
    }
    // Later rows can only open more times, unless a clock change is still to be observed.
    let may_change = seconds > HOUR && seconds < DAY;
    let is_fully_open =
        observed_weekdays == ALL_WEEKDAYS && grid.day_slots.is_empty() && !may_change;
    inferred.is_final &= is_fully_open || size < times.len();
}

/// The mask of open weekdays if some are closed, and whether `days` occupy most of the open ones.
fn find_open_weekdays(days: &[f64], observed: u8, scale: TimeScale) -> Option<(u8, bool)> {
    let mut occurrences = [0_u32; 7];
    let span = (days[days.len() - 1] - days[0]).min(CLOSURE_SAMPLE_DAYS) as u32;
    (0..=span).for_each(|offset| occurrences[weekday_of(days[0] + f64::from(offset))] += 1);
    let unobserved = |min_occurrences: u32| {
        let mask = (0..7).filter(|&day| occurrences[day] >= min_occurrences).map(|day| 1_u8 << day);
        mask.sum::<u8>() & !observed
    };
    // One absent weekend is sufficient evidence. Any other weekday must be absent repeatedly.
    let is_weekend = |&&day: &&f64| SATURDAY_AND_SUNDAY & (1 << weekday_of(day)) != 0;
    let has_one_weekend_session = span >= 14 && days.iter().filter(is_weekend).count() == 1;
    let has_weekend = scale.has_dates
        && (unobserved(1) & SATURDAY_AND_SUNDAY == SATURDAY_AND_SUNDAY || has_one_weekend_session);
    let weekend = if has_weekend { SATURDAY_AND_SUNDAY } else { 0 };
    let closed = unobserved(if scale.has_dates { 2 } else { 3 }) | weekend;
    let count_days = |closed: u8| -> u32 {
        (0..7).filter(|&day| closed & (1 << day) == 0).map(|day| occurrences[day]).sum()
    };
    let is_occupied = 5 * days.len() as u32 >= 4 * count_days(closed);
    if closed != 0 && is_occupied {
        Some((ALL_WEEKDAYS & !closed, true))
    } else {
        has_weekend.then_some((ALL_WEEKDAYS & !weekend, false))
    }
}

/// The open steps of a day. Empty unless some interval of three hours never has a row.
fn find_open_slots(times: &[f64], grid: &Grid, scale: TimeScale) -> Vec<i32> {
    let seconds = grid.step * scale.unit_seconds;
    let steps_per_day = (DAY / seconds).round();
    if (times[times.len() - 1] - times[0]) * scale.unit_seconds < DAY || seconds < 1.0 {
        return Vec::new();
    }
    let slot_of = |&time: &f64| grid.position(scale, time, true).rem_euclid(steps_per_day) as i32;
    let mut observed: Vec<i32> = times.iter().map(slot_of).collect();
    observed.sort_unstable();
    observed.dedup();
    let next = observed.iter().skip(1).copied().chain([observed[0] + steps_per_day as i32]);
    let runs: Vec<(i32, i32)> = observed.iter().copied().zip(next).collect();
    let closed_seconds = |&(slot, next): &(i32, i32)| f64::from(next - slot - 1) * seconds;
    if !runs.iter().any(|run| closed_seconds(run) >= 3.0 * HOUR) {
        return Vec::new();
    }
    // A gap of less than an hour is not a closure.
    let open = |run: &(i32, i32)| run.0..if closed_seconds(run) < HOUR { run.1 } else { run.0 + 1 };
    let mut slots: Vec<i32> =
        runs.iter().flat_map(open).map(|slot| slot % steps_per_day as i32).collect();
    slots.sort_unstable();
    slots
}

/// Decided by the first clock change, if there is one. Otherwise true, unless the grid position is
/// an integer only in UTC.
fn follows_local_clock(times: &[f64], grid: &Grid, scale: TimeScale) -> bool {
    let offset = |time| scale.zone.offset_at(time);
    match times.windows(2).find(|pair| offset(pair[0]) != offset(pair[1])) {
        Some(pair) => !is_near_integer((pair[1] - pair[0]) / grid.step),
        None => {
            let is_integer = |local| grid.position(scale, times[0], local).fract() == 0.0;
            is_integer(true) || !is_integer(false)
        }
    }
}
