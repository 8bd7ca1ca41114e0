//! The position of each row within its series, which determines whether a lag is available.

use pulp::Simd;

use crate::simd::lanes::{Counts, Lanes, MAX_LANES};
use crate::spec::data::find_series;

/// The row index of a lane that has no row.
pub(crate) const PADDING: u32 = u32::MAX;

/// Caches each lane's series, since its next row is nearly always in that series or the next.
pub(crate) struct Positions<'a, S: Simd> {
    starts: &'a [i32],
    series: [usize; MAX_LANES],
    /// `first..end` are the rows of each lane's cached series.
    first: Lanes<S>,
    end: Lanes<S>,
}

impl<'a, S: Simd> Positions<'a, S> {
    /// `starts` has the first row of each series.
    pub fn new(simd: S, starts: &'a [i32]) -> Self {
        let zero = Lanes::zero(simd);
        Self { starts, series: [0; MAX_LANES], first: zero, end: zero }
    }

    /// The zero-based position of each of `rows` within its series.
    #[inline(always)]
    pub fn compute(&mut self, rows: &Counts) -> Lanes<S> {
        let simd = self.first.simd();
        let row_indices = Lanes::from_counts(simd, rows);
        if ((row_indices.less_than(self.first) | !row_indices.less_than(self.end))
            & row_indices.less_than(f64::from(PADDING)))
        .any()
        {
            let starts = self.starts;
            let start = |series: usize| starts.get(series).map_or(u32::MAX, |&row| row as u32);
            for (series, &row) in self.series.iter_mut().zip(rows).take(Lanes::<S>::COUNT) {
                let has_row = |&series: &usize| (start(series)..start(series + 1)).contains(&row);
                if row != PADDING {
                    let adjacent = [*series + 1, *series].into_iter().find(has_row);
                    *series = adjacent.unwrap_or_else(|| find_series(row as usize, starts));
                }
            }
            self.first = Lanes::from_fn(simd, |lane| f64::from(start(self.series[lane])));
            self.end = Lanes::from_fn(simd, |lane| f64::from(start(self.series[lane] + 1)));
        }
        row_indices - self.first
    }
}
