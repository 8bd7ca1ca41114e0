//! The minimum number of usable rows at an origin.

use pulp::Simd;

use crate::simd::lanes::{Counts, Lanes};

/// The minimum number of usable rows for estimates.
#[derive(Clone, Debug)]
pub enum MinObs {
    /// The same number for every series.
    All(usize),
    /// A number for each series of the schedule.
    BySeries(Vec<usize>),
}

impl MinObs {
    pub(crate) fn covers(&self, series_count: usize) -> bool {
        !matches!(self, Self::BySeries(counts) if counts.len() != series_count)
    }

    /// The minimum for the series in each lane.
    #[inline(always)]
    pub(crate) fn in_lanes<S: Simd>(&self, simd: S, series: &Counts) -> Lanes<S> {
        match self {
            Self::All(count) => Lanes::splat(simd, *count as f64),
            Self::BySeries(counts) => {
                Lanes::from_fn(simd, |lane| counts[series[lane] as usize] as f64)
            }
        }
    }
}
