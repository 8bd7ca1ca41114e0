//! The as-of join: for each target, the latest forecast of it that was issued by its origin.

use std::ops::Range;

use rollfit_core::InvalidInput;

/// Forecasts of one predictor, sorted by issue time within each series.
#[derive(Clone, Copy, Debug)]
pub struct PredictorForecasts<'a> {
    /// The time at which each forecast was issued.
    pub issue_times: &'a [f64],
    /// The target time of each forecast.
    pub times: &'a [f64],
    /// The forecast values. A NaN is ignored, so an earlier forecast still applies.
    pub values: &'a [f64],
}

/// The index ranges of one series. Several series may share the same `forecasts`.
#[derive(Clone, Debug)]
pub struct SeriesRanges {
    /// A range of the [`PredictorForecasts`].
    pub forecasts: Range<usize>,
    /// A range of [`AsOfQuery::point_times`].
    pub points: Range<usize>,
    /// A range of [`AsOfQuery::origin_times`].
    pub origins: Range<usize>,
}

/// The targets to look up for each origin.
#[derive(Clone, Debug)]
pub struct AsOfQuery<'a> {
    /// The series, in the order of their origins.
    pub series: Vec<SeriesRanges>,
    /// The time of each point, increasing within a series.
    pub point_times: &'a [f64],
    /// The time of each origin, increasing within a series.
    pub origin_times: &'a [f64],
    /// The one-based, nondecreasing origin index of each *run* of targets at consecutive time
    /// points.
    pub run_origins: &'a [i32],
    /// The one-based index of each run's first time point.
    pub run_points: &'a [i32],
    /// The number of targets in each run.
    pub run_lengths: &'a [usize],
    /// Times that differ by at most this are equal.
    pub tolerance: f64,
}

impl AsOfQuery<'_> {
    /// Writes each target's value, or `missing`, to `out`. If two forecasts with the same target
    /// time and issue time differ, stops and returns the index of the second.
    pub fn join(
        &self,
        forecasts: PredictorForecasts,
        missing: f64,
        out: &mut [f64],
    ) -> Result<Option<usize>, InvalidInput> {
        self.validate(forecasts, out.len())?;
        let runs = self.run_origins.iter().zip(self.run_points).zip(self.run_lengths);
        let (mut runs, mut written_count) = (runs.peekable(), 0);
        for series in self.series.iter().filter(|series| !series.origins.is_empty()) {
            let times = &self.point_times[series.points.clone()];
            // For each time point, the issue time and value of its latest forecast.
            let mut latest = vec![(f64::NAN, missing); times.len()];
            let (mut next, mut point) = (series.forecasts.start, 0);
            for origin in series.origins.clone() {
                let now = self.origin_times[origin] + self.tolerance;
                while next < series.forecasts.end && forecasts.issue_times[next] <= now {
                    let forecast = (forecasts.issue_times[next], forecasts.values[next]);
                    let matched = self.find_point(times, forecasts.times[next], point + 1);
                    if let Some(matched) = matched.filter(|_| !forecast.1.is_nan()) {
                        if latest[matched].0 == forecast.0 && latest[matched].1 != forecast.1 {
                            return Ok(Some(next));
                        }
                        (latest[matched], point) = (forecast, matched);
                    }
                    next += 1;
                }
                while let Some(((_, &first), &length)) =
                    runs.next_if(|((&run_origin, _), _)| run_origin as usize == origin + 1)
                {
                    let first = (first as usize).wrapping_sub(series.points.start + 1);
                    for (i, cell) in out[written_count..][..length].iter_mut().enumerate() {
                        *cell = latest
                            .get(first.wrapping_add(i))
                            .map_or(missing, |forecast| forecast.1);
                    }
                    written_count += length;
                }
            }
        }
        out[written_count..].fill(missing);
        Ok(None)
    }

    /// Finds `time` in `times`. A forecast usually targets the point after the previous forecast's,
    /// so `hint` is tried first. Otherwise it usually starts a new path slightly earlier, so that
    /// range is searched next.
    #[inline]
    fn find_point(&self, times: &[f64], time: f64, hint: usize) -> Option<usize> {
        let is_match = |&i: &usize| {
            times.get(i).is_some_and(|point_time| (point_time - time).abs() <= self.tolerance)
        };
        let search = |from: usize, to: usize| {
            let candidates = times.get(from..to.min(times.len()))?;
            Some(
                from + candidates.partition_point(|&point_time| point_time < time - self.tolerance),
            )
            .filter(is_match)
        };
        let nearby = || search(hint.saturating_sub(64), hint);
        Some(hint).filter(is_match).or_else(nearby).or_else(|| search(0, times.len()))
    }

    fn validate(&self, forecasts: PredictorForecasts, targets: usize) -> Result<(), InvalidInput> {
        let count = forecasts.values.len();
        let is_within = |series: &SeriesRanges| {
            series.forecasts.end <= count
                && self.point_times.get(series.points.clone()).is_some()
                && series.origins.end <= self.origin_times.len()
        };
        let is_valid = [forecasts.issue_times.len(), forecasts.times.len()] == [count; 2]
            && [self.run_origins.len(), self.run_points.len()] == [self.run_lengths.len(); 2]
            && self.run_lengths.iter().sum::<usize>() == targets
            && self.series.iter().all(is_within);
        is_valid.then_some(()).ok_or(InvalidInput("forecasts"))
    }
}
