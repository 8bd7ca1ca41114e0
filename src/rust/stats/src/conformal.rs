//! Adaptive conformal intervals: order statistics of the errors known at each origin.

use std::ops::Range;

use rollfit_core::{CancellationToken, InvalidInput, Pool, RunError};

use crate::forecast_index::ForecastIndex;
use crate::order_statistics::OrderStatistics;

/// The step size of the update to a tail probability, per observed error.
const LEARNING_RATE: f64 = 0.005;

/// Probabilities are short decimals, so this stops an exact integer rank from rounding down.
const RANK_TOLERANCE: f64 = 1e-11;

/// Intervals for a table of forecasts, with a target miss rate of `tail_probability` on each side.
pub struct Conformal<'a> {
    forecast_index: &'a ForecastIndex<'a>,
    errors: &'a [f64],
    tail_probability: f64,
    /// The NaN written as the offset when too few errors are known.
    missing: f64,
}

impl<'a> Conformal<'a> {
    /// `errors` has one value for each forecast, and NaN where there is none.
    pub fn new(
        forecast_index: &'a ForecastIndex<'a>,
        errors: &'a [f64],
        tail_probability: f64,
        missing: f64,
    ) -> Result<Self, InvalidInput> {
        if errors.len() != forecast_index.row_count() {
            return Err(InvalidInput("errors"));
        }
        if !(tail_probability > 0.0 && tail_probability <= 0.5) {
            return Err(InvalidInput("tail_probability"));
        }
        Ok(Self { forecast_index, errors, tail_probability, missing })
    }

    /// Computes, for each series, the offsets from each forecast to its lower and upper limits.
    pub fn compute_offsets(&self, pool: &Pool) -> Result<Vec<Offsets>, RunError> {
        let (series, cancellation) = (self.forecast_index.series(), pool.cancellation());
        let mut offsets = vec![Offsets::default(); series.len()];
        let fill = |_: &mut (), (rows, series_offsets): (&Range<usize>, &mut Offsets)| {
            self.compute_series_offsets(rows.clone(), cancellation)
                .map(|computed| *series_offsets = computed)
        };
        let work = self.errors.len().saturating_mul(200);
        pool.for_each(series.iter().zip(&mut offsets), work, || (), fill)?;
        Ok(offsets)
    }

    fn compute_series_offsets(
        &self,
        rows: Range<usize>,
        cancellation: &CancellationToken,
    ) -> Result<Offsets, RunError> {
        let Self { forecast_index, errors, .. } = *self;
        let (start, mut at_end) = (rows.start, Vec::new());
        let mut by_row = vec![[self.missing; 2]; rows.len()];
        for horizon_rows in forecast_index.by_horizon(rows) {
            let order_statistics =
                OrderStatistics::new(horizon_rows.iter().map(|&row| errors[row]));
            let mut quantiles = AdaptiveQuantiles {
                order_statistics,
                probabilities: [self.tail_probability; 2],
                target_probability: self.tail_probability,
            };
            let batches = || {
                horizon_rows.chunk_by(|&a, &b| forecast_index.origin(a) == forecast_index.origin(b))
            };
            let (mut pending, mut observed_count) = (batches().peekable(), 0);
            for batch in batches().map(Some).chain([None]) {
                cancellation.check()?;
                let now = batch.map_or(i64::MAX, |batch| forecast_index.origin(batch[0]));
                while let Some(observed) =
                    pending.next_if(|observed| forecast_index.target(observed[0]) <= now)
                {
                    let indexed_errors =
                        (observed_count..).zip(observed.iter().map(|&row| errors[row]));
                    quantiles.update(indexed_errors, by_row[observed[0] - start]);
                    observed_count += observed.len();
                }
                let limits = quantiles.compute_limits().unwrap_or([self.missing; 2]);
                match batch {
                    Some(batch) => batch.iter().for_each(|row| by_row[row - start] = limits),
                    None => at_end.push(limits),
                }
            }
        }
        Ok(Offsets { by_row, at_end })
    }
}

/// One series' offsets, as `[lower, upper]` pairs.
#[derive(Clone, Debug, Default)]
pub struct Offsets {
    /// One pair for each forecast.
    pub by_row: Vec<[f64; 2]>,
    /// One pair for each horizon, computed from all errors.
    pub at_end: Vec<[f64; 2]>,
}

/// The known errors of one horizon, and its adaptive tail probabilities.
struct AdaptiveQuantiles {
    order_statistics: OrderStatistics,
    probabilities: [f64; 2],
    target_probability: f64,
}

impl AdaptiveQuantiles {
    /// Adds the `(index, error)` pairs of one time point, whose interval was `[lower, upper]`:
    /// `probability += rate * (count * target_probability - miss count)`.
    fn update(&mut self, errors: impl Iterator<Item = (usize, f64)>, [lower, upper]: [f64; 2]) {
        let (mut count, mut miss_counts) = (0.0, [0.0; 2]);
        for (index, error) in errors.filter(|(_, error)| !error.is_nan()) {
            self.order_statistics.insert(index);
            count += 1.0;
            miss_counts[0] += f64::from(error < lower);
            miss_counts[1] += f64::from(error > upper);
        }
        if !lower.is_nan() {
            // Limit the rate: many errors at one time point would make `probabilities` oscillate.
            let rate = LEARNING_RATE.min(1.0 / count);
            for (probability, miss_counts) in self.probabilities.iter_mut().zip(miss_counts) {
                *probability += rate * (count * self.target_probability - miss_counts);
            }
        }
    }

    fn compute_limits(&self) -> Option<[f64; 2]> {
        let n = self.order_statistics.len();
        let rank = |probability: f64| ((n + 1) as f64 * (probability + RANK_TOLERANCE)) as usize;
        (rank(self.target_probability) >= 1).then(|| {
            let [low, high] = self.probabilities.map(|probability| rank(probability).clamp(1, n));
            [self.order_statistics.get(low - 1), self.order_statistics.get((n - high).max(low - 1))]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forecast_index::tests::Table;

    /// The reference implementation, given the `limits` of one horizon's earlier rows.
    fn compute_limits_by_sorting(
        table: &Table,
        limits: &[(usize, [f64; 2])],
        now: i32,
        tail_probability: f64,
    ) -> [f64; 2] {
        let (mut sorted, mut probabilities) = (Vec::new(), [tail_probability; 2]);
        for &(row, [lower, upper]) in limits.iter().filter(|(row, _)| table.is_known(*row, now)) {
            let error = table.errors[row];
            sorted.push(error);
            if !lower.is_nan() {
                probabilities[0] += 0.005 * (tail_probability - f64::from(error < lower));
                probabilities[1] += 0.005 * (tail_probability - f64::from(error > upper));
            }
        }
        sorted.sort_by(f64::total_cmp);
        let n = sorted.len();
        let rank = |probability: f64| ((n + 1) as f64 * probability + 1e-8).floor() as usize;
        if rank(tail_probability) < 1 {
            return [f64::NAN; 2];
        }
        let [low, high] = probabilities.map(|probability| rank(probability).clamp(1, n));
        [sorted[low - 1], sorted[n - high].max(sorted[low - 1])]
    }

    #[test]
    fn offsets_equal_their_definition() {
        let (cancellation, bits) =
            (CancellationToken::default(), |limits: [f64; 2]| limits.map(f64::to_bits));
        for (seed, tail_probability) in (0..40).zip([0.025, 0.1, 0.25, 0.495].into_iter().cycle()) {
            let table = Table::random(seed);
            let forecast_index = table.forecast_index();
            let conformal =
                Conformal::new(&forecast_index, &table.errors, tail_probability, f64::NAN).unwrap();
            let offsets = conformal.compute_offsets(&Pool::inline(&cancellation)).unwrap();
            for (rows, computed) in forecast_index.series().iter().zip(offsets) {
                for h in 1..=3 {
                    let mut previous_limits = Vec::new();
                    for row in rows.clone().filter(|&row| table.horizons[row] == h) {
                        let limits = compute_limits_by_sorting(
                            &table,
                            &previous_limits,
                            table.origins[row],
                            tail_probability,
                        );
                        assert_eq!(bits(computed.by_row[row - rows.start]), bits(limits));
                        previous_limits.push((row, limits));
                    }
                    let last = compute_limits_by_sorting(
                        &table,
                        &previous_limits,
                        i32::MAX,
                        tail_probability,
                    );
                    assert_eq!(bits(computed.at_end[h as usize - 1]), bits(last));
                }
            }
        }
    }

    #[test]
    fn malformed_arguments_are_rejected() {
        let table = Table::random(1);
        let forecast_index = table.forecast_index();
        assert!(Conformal::new(&forecast_index, &[], 0.1, f64::NAN).is_err());
        for tail_probability in [0.0, 0.6, f64::NAN] {
            assert!(
                Conformal::new(&forecast_index, &table.errors, tail_probability, f64::NAN).is_err()
            );
        }
    }
}
