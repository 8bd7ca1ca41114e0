//! Calendar arithmetic on times, and calendar windows.

use std::ops::Range;

use chrono::{Datelike, Months, NaiveDate};
use rollfit_core::{InvalidInput, Pool, RunError};

/// 1 January 1970, as chrono counts days.
const EPOCH: i32 = 719_163;

/// The number of time points per task. `POINT_WORK` is the cost of each, in the pool's units.
const CHUNK_SIZE: usize = 1 << 15;
const POINT_WORK: usize = 15;

/// A time zone's UTC offsets: one before the first of `changes`, and one after each.
#[derive(Clone, Copy, Debug)]
pub struct Zone<'a> {
    changes: &'a [f64],
    offsets: &'a [f64],
}

impl<'a> Zone<'a> {
    /// Fails unless `changes` is sorted and `offsets.len() == changes.len() + 1`.
    pub fn new(changes: &'a [f64], offsets: &'a [f64]) -> Result<Self, InvalidInput> {
        let is_valid = changes.is_sorted() && offsets.len() == changes.len() + 1;
        is_valid.then_some(Self { changes, offsets }).ok_or(InvalidInput("zone"))
    }

    pub(crate) fn offset_at(self, time: f64) -> f64 {
        self.offsets[self.changes.partition_point(|&change| change <= time)]
    }

    fn offset(self, time: f64) -> StepSegment {
        let change_count = self.changes.partition_point(|&change| change <= time);
        let from = self.changes[..change_count].last().unwrap_or(&f64::NEG_INFINITY);
        let until = self.changes.get(change_count).unwrap_or(&f64::INFINITY);
        StepSegment { domain: *from..*until, value: self.offsets[change_count] }
    }
}

/// A shift by `months` and `days` on the local clock, then by `elapsed` time. The day of the month
/// is clamped to the month's length, and a shift in days preserves the clock time.
#[derive(Clone, Copy, Debug)]
pub struct Shift<'a> {
    /// Calendar months, negative for a backward shift.
    pub months: i32,
    /// Calendar days.
    pub days: f64,
    /// Elapsed time, in the unit of the times.
    pub elapsed: f64,
    /// The length of a day. Times count from 1970 in the same unit.
    pub day: f64,
    /// Whether the last day of a month moves to the last day of another.
    pub keeps_month_end: bool,
    /// The time zone of the local clock.
    pub zone: Zone<'a>,
}

impl<'a> Shift<'a> {
    /// Returns a function that shifts one time. It caches lookups, so it is fastest when
    /// consecutive times are close.
    pub fn shift_fn(self) -> impl FnMut(f64) -> f64 + 'a {
        let [mut start_segment, mut estimate_segment, mut end_segment, mut distance] =
            [const { StepSegment::EMPTY }; 4];
        let follows_clock = self.months != 0 || self.days != 0.0;
        move |time| {
            if !follows_clock {
                return time + self.elapsed;
            }
            let offset_at = |time| self.zone.offset(time);
            let offset = start_segment.get_or_update(time, offset_at);
            let local_distance =
                distance.get_or_update(time + offset, |local| self.distance(local));
            // The UTC offset at the start is the first estimate of the offset at the destination.
            let destination = time + offset + local_distance;
            let end_offset = end_segment.get_or_update(
                destination - estimate_segment.get_or_update(destination - offset, offset_at),
                offset_at,
            );
            time + (local_distance + offset - end_offset) + self.elapsed
        }
    }

    /// The shift's length on the local clock, from the time `local`. NaN outside chrono's range of
    /// years.
    fn distance(self, local: f64) -> StepSegment {
        if self.months == 0 {
            return StepSegment { domain: f64::MIN..f64::MAX, value: self.days * self.day };
        }
        let day = (local / self.day).floor();
        let date = NaiveDate::from_num_days_from_ce_opt((day as i32).saturating_add(EPOCH));
        let months = Months::new(self.months.unsigned_abs());
        let add_months = |date: NaiveDate| match self.months {
            0.. => date.checked_add_months(months),
            _ => date.checked_sub_months(months),
        };
        let destination = match date.and_then(|date| date.succ_opt()) {
            Some(next) if self.keeps_month_end && next.day() == 1 => {
                add_months(next).and_then(|date| date.pred_opt())
            }
            _ => date.and_then(add_months),
        };
        let days =
            destination.map_or(f64::NAN, |date| f64::from(date.num_days_from_ce() - EPOCH) - day);
        // All days of a month up to the 27th shift by the same distance.
        let same_shift_days = date.map_or(0, |date| 27_u32.saturating_sub(date.day()));
        let domain = day * self.day..(day + f64::from(same_shift_days + 1)) * self.day;
        StepSegment { domain, value: (days + self.days) * self.day }
    }

    /// For [`rollfit_core::Training::From`]: writes, for each time point, the index of the first
    /// point of its series after its shifted time. `series` must be consecutive ranges that cover
    /// `times` and `starts`.
    pub fn window_starts(
        self,
        times: &[f64],
        series: &[Range<usize>],
        starts: &mut [i32],
        pool: &Pool,
    ) -> Result<(), RunError> {
        let fill = |_: &mut (), (chunk, starts): (usize, &mut [i32])| {
            let chunk = chunk * CHUNK_SIZE..chunk * CHUNK_SIZE + starts.len();
            let mut shift_fn = self.shift_fn();
            let remaining_series =
                &series[series.partition_point(|points| points.end <= chunk.start)..];
            for points in remaining_series.iter().take_while(|points| points.start < chunk.end) {
                let range = points.start.max(chunk.start)..points.end.min(chunk.end);
                let cutoff = shift_fn(times[range.start]);
                let mut first = points.start
                    + times[points.start..range.start].partition_point(|&time| time <= cutoff);
                for point in range {
                    let cutoff = shift_fn(times[point]);
                    while first > points.start && times[first - 1] > cutoff {
                        first -= 1;
                    }
                    while first < point && times[first] <= cutoff {
                        first += 1;
                    }
                    starts[point - chunk.start] = first as i32;
                }
            }
            Ok(())
        };
        let work = times.len().saturating_mul(POINT_WORK);
        pool.for_each(starts.chunks_mut(CHUNK_SIZE).enumerate(), work, || (), fill)
    }
}

/// A segment of a step function, which equals `value` on `domain`.
struct StepSegment {
    domain: Range<f64>,
    value: f64,
}

impl StepSegment {
    const EMPTY: Self = Self { domain: 0.0..0.0, value: 0.0 };

    #[inline(always)]
    fn get_or_update(&mut self, time: f64, find: impl FnOnce(f64) -> Self) -> f64 {
        if !self.domain.contains(&time) {
            *self = find(time);
        }
        self.value
    }
}

/// Writes the month of each of `days`, both counted from the start of 1970.
pub fn months_since_1970(days: &[f64], months: &mut [f64]) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (month, &day) in months.iter_mut().zip(days) {
                *month = month_of(day);
            }
        },
    );
}

/// Neri and Schneider's algorithm, in doubles so that it vectorises, which chrono's does not.
#[inline(always)]
pub(crate) fn month_of(day: f64) -> f64 {
    // Years are counted from March, so that a leap day comes last.
    let day = day.floor() + 719_468.0;
    let (century, day) = split_days(day, 146_097.0);
    let (year, day) = split_days(day, 1461.0);
    12.0 * (100.0 * century + year - 1970.0) + ((5.0 * day + 2.5) * (1.0 / 153.0)).floor() + 2.0
}

/// The quotient and remainder of `days` by a period of `days_in_four / 4` days.
#[inline(always)]
fn split_days(days: f64, days_in_four: f64) -> (f64, f64) {
    let periods = ((4.0 * days + 3.5) * (1.0 / days_in_four)).floor();
    (periods, days - (periods * days_in_four / 4.0).floor())
}
