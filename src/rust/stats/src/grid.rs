//! The time grid of a series: numbering its times, counting absent ones, and continuing it.

use crate::calendar::{month_of, Shift, Zone};

pub(crate) const HOUR: f64 = 3600.0;
pub(crate) const DAY: f64 = 86_400.0;
pub(crate) const WEEK: f64 = 7.0 * DAY;

/// The bit mask of all seven weekdays. Bit 0 is Thursday, the weekday of 1 January 1970.
pub const ALL_WEEKDAYS: u8 = 0x7F;

/// How the values of an index map to time.
#[derive(Clone, Copy, Debug)]
pub struct TimeScale<'a> {
    /// The length of one unit of the index, or 0 if it has no length in seconds.
    pub unit_seconds: f64,
    /// Whether values count from 1970 and so have a local date.
    pub has_dates: bool,
    /// The time zone of the local dates.
    pub zone: Zone<'a>,
}

impl TimeScale<'_> {
    pub(crate) fn local_seconds(self, time: f64) -> f64 {
        time * self.unit_seconds + self.zone.offset_at(time)
    }

    /// Days since 1970. Half a second allows for a midnight that was rounded down.
    pub(crate) fn local_day(self, time: f64) -> f64 {
        ((self.local_seconds(time) + 0.5) / DAY).floor()
    }

    /// Weeks since 1970, each starting on a Monday.
    pub(crate) fn local_week(self, time: f64) -> f64 {
        ((self.local_day(time) + 3.0) / 7.0).floor()
    }

    pub(crate) fn local_month(self, time: f64) -> f64 {
        month_of(self.local_day(time))
    }
}

/// The times at which a series is expected to have rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// The step in units of the index. NaN if it is unknown, or if it is a number of `months`.
    pub step: f64,
    /// The step in calendar months, where `step` is NaN.
    pub months: f64,
    /// Whether a step below a day follows the local clock rather than elapsed time.
    pub is_local: bool,
    /// Whether each time represents the period that contains it, at any offset within that period.
    pub is_aligned: bool,
    /// The bit mask of the weekdays that are open.
    pub weekdays: u8,
    /// The open steps of a day, counted from midnight and sorted. Empty if all are open.
    pub day_slots: Vec<i32>,
}

impl Grid {
    /// A grid that is open at every step.
    pub fn new(step: f64, months: f64) -> Self {
        let (is_local, is_aligned, day_slots) = (false, false, Vec::new());
        Self { step, months, is_local, is_aligned, weekdays: ALL_WEEKDAYS, day_slots }
    }

    /// The number of steps from 1970, or from zero, to `time`.
    #[inline]
    pub fn position(&self, scale: TimeScale, time: f64, on_local_clock: bool) -> f64 {
        let seconds = self.step * scale.unit_seconds;
        if !scale.has_dates {
            snap_to_integer(time / self.step, if seconds > 0.0 { jitter(seconds) } else { 1e-6 })
        } else if self.step.is_nan() {
            scale.local_month(time) / self.months
        } else if !is_multiple(seconds, DAY) {
            let local = if on_local_clock { scale.zone.offset_at(time) } else { 0.0 };
            snap_to_integer((time + local) / self.step, jitter(seconds))
        } else if is_multiple(seconds, WEEK) {
            scale.local_week(time) / (seconds / WEEK)
        } else {
            ((scale.local_seconds(time) + MAX_JITTER_SECONDS) / DAY).floor() / (seconds / DAY)
        }
    }

    /// How many steps have no row between the consecutive times `from` and `to`.
    #[inline]
    pub fn count_skipped(&self, scale: TimeScale, from: f64, to: f64) -> f64 {
        if to - from <= self.step {
            return 0.0;
        }
        let [from, to] = [from, to].map(|time| move |local| self.position(scale, time, local));
        let steps = if self.is_aligned {
            to(self.is_local).floor() - from(self.is_local).floor()
        } else {
            // Across a clock change, the step count is an integer in either elapsed or local time.
            let elapsed = to(false) - from(false);
            let is_integer = (elapsed - elapsed.round()).abs() < 0.02;
            (if is_integer { elapsed } else { to(true) - from(true) }).round()
        };
        (steps - 1.0).max(0.0)
    }

    /// As [`Self::count_skipped`], without the steps at which the grid is closed.
    #[inline]
    pub fn count_absent(&self, scale: TimeScale, from: f64, to: f64) -> f64 {
        if !self.has_closures() || to - from <= self.step {
            return self.count_skipped(scale, from, to);
        }
        let [from, to] = [from, to].map(|time| self.position(scale, time, true).floor());
        (self.open_rank(scale, to - 1.0) - self.open_rank(scale, from)).max(0.0)
    }

    /// The time `count` steps after `time`. Closed steps are not counted if `skips_closed`.
    pub fn advance(&self, scale: TimeScale, time: f64, count: f64, skips_closed: bool) -> f64 {
        let skips_closed = skips_closed && self.has_closures();
        let mut steps = count;
        if skips_closed {
            let position = self.position(scale, time, true).floor();
            steps = self.open_position(scale, self.open_rank(scale, position) + count) - position;
        }
        let seconds = self.step * scale.unit_seconds;
        let is_monthly = self.step.is_nan() && self.months > 0.0;
        let follows_clock =
            is_monthly || skips_closed || self.is_local || is_multiple(seconds, DAY);
        if !(scale.has_dates && follows_clock) {
            return time + steps * self.step;
        }
        let shift = Shift {
            months: if is_monthly { (steps * self.months) as i32 } else { 0 },
            days: if is_monthly { 0.0 } else { steps * seconds / DAY },
            elapsed: 0.0,
            day: DAY / scale.unit_seconds,
            keeps_month_end: true,
            zone: scale.zone,
        };
        shift.shift_fn()(time)
    }

    /// Whether some weekdays or times of day are closed.
    pub fn has_closures(&self) -> bool {
        self.weekdays != ALL_WEEKDAYS || !self.day_slots.is_empty()
    }

    /// The number of steps in a day, and the number of open ones. An index without dates counts
    /// days.
    fn count_day_steps(&self, scale: TimeScale) -> (i64, i64) {
        let steps = if scale.has_dates { DAY / (self.step * scale.unit_seconds) } else { 1.0 };
        let all = ((steps + 0.5) as i32).max(1).into();
        (all, if self.day_slots.is_empty() { all } else { self.day_slots.len() as i64 })
    }

    /// The number of open steps from position 0 through `position`.
    fn open_rank(&self, scale: TimeScale, position: f64) -> f64 {
        let (steps_per_day, open_per_day) = self.count_day_steps(scale);
        let position = position as i64;
        let (day, slot) = (position.div_euclid(steps_per_day), position.rem_euclid(steps_per_day));
        let bit = 1_u8 << day.rem_euclid(7);
        let earlier_days = day.div_euclid(7) as f64 * f64::from(self.weekdays.count_ones())
            + f64::from((self.weekdays & (bit - 1)).count_ones());
        let same_day = match (self.weekdays & bit != 0, self.day_slots.is_empty()) {
            (false, _) => 0,
            (true, true) => slot + 1,
            (true, false) => self.day_slots.partition_point(|&open| i64::from(open) <= slot) as i64,
        };
        earlier_days * open_per_day as f64 + same_day as f64
    }

    /// The inverse of [`Self::open_rank`].
    fn open_position(&self, scale: TimeScale, rank: f64) -> f64 {
        let (steps_per_day, open_per_day) = self.count_day_steps(scale);
        let open_days = i64::from(self.weekdays.count_ones().max(1));
        let day_rank = ((rank - 1.0) as i64).div_euclid(open_per_day);
        let slot_rank = ((rank - 1.0) as i64).rem_euclid(open_per_day);
        let weekday = (0..7_u8)
            .filter(|weekday| self.weekdays & (1 << weekday) != 0)
            .nth(day_rank.rem_euclid(open_days) as usize)
            .map_or(f64::NAN, f64::from);
        let slot = self.day_slots.get(slot_rank as usize).map_or(slot_rank, |&slot| slot.into());
        (day_rank.div_euclid(open_days) as f64 * 7.0 + weekday) * steps_per_day as f64 + slot as f64
    }
}

/// As `value % unit == 0.0` for positive values, without the cost of a floating-point remainder.
#[inline]
fn is_multiple(value: f64, unit: f64) -> bool {
    value > 0.0 && (value / unit) as i64 as f64 * unit == value
}

/// The bit of `day` in a mask of weekdays.
pub(crate) fn weekday_of(day: f64) -> usize {
    (day as i64).rem_euclid(7) as usize
}

const MAX_JITTER_SECONDS: f64 = 30.0;

/// How far a time may be from its grid, as a fraction of a step of `seconds`.
fn jitter(seconds: f64) -> f64 {
    (MAX_JITTER_SECONDS / seconds).min(0.01)
}

fn snap_to_integer(value: f64, tolerance: f64) -> f64 {
    let integer = value.round();
    if (value - integer).abs() <= tolerance.max(4.0 * f64::EPSILON * value.abs()) {
        integer
    } else {
        value
    }
}
