//! The origin and horizon of each forecast, which determine when its actual value becomes known.

use std::ops::Range;

use rollfit_core::InvalidInput;

/// The index of a table of forecasts, sorted by series, origin and horizon.
#[derive(Clone, Debug)]
pub struct ForecastIndex<'a> {
    series: Vec<Range<usize>>,
    origins: &'a [i32],
    horizons: &'a [i32],
    max_horizon: usize,
}

impl<'a> ForecastIndex<'a> {
    /// `series` has the row range of each series, `origins` are time points, and `horizons` are in
    /// `1..=max_horizon`.
    pub fn new(
        series: Vec<Range<usize>>,
        origins: &'a [i32],
        horizons: &'a [i32],
        max_horizon: usize,
    ) -> Result<Self, InvalidInput> {
        let next_end = |end, rows: &Range<usize>| (rows.start == end).then_some(rows.end.max(end));
        let covered = series.iter().try_fold(0, next_end) == Some(origins.len());
        if !covered || !series.iter().all(|rows| origins.get(rows.clone()).is_some()) {
            return Err(InvalidInput("series"));
        }
        if !series.iter().all(|rows| origins[rows.clone()].is_sorted()) {
            return Err(InvalidInput("origins"));
        }
        let in_range = |&h: &i32| h >= 1 && h as usize <= max_horizon;
        if horizons.len() != origins.len()
            || !(1..=usize::from(u16::MAX)).contains(&max_horizon)
            || !horizons.iter().all(in_range)
        {
            return Err(InvalidInput("horizons"));
        }
        Ok(Self { series, origins, horizons, max_horizon })
    }

    /// The number of forecasts.
    pub fn row_count(&self) -> usize {
        self.origins.len()
    }

    /// The rows of each series.
    pub fn series(&self) -> &[Range<usize>] {
        &self.series
    }

    /// The longest horizon.
    pub fn max_horizon(&self) -> usize {
        self.max_horizon
    }

    pub(crate) fn origin(&self, row: usize) -> i64 {
        self.origins[row].into()
    }

    /// `origin + horizon`: the first origin at which the actual value of `row` is known.
    pub(crate) fn target(&self, row: usize) -> i64 {
        self.origin(row) + i64::from(self.horizons[row])
    }

    /// Partitions `rows` into one list per horizon.
    pub(crate) fn by_horizon(&self, rows: Range<usize>) -> Vec<Vec<usize>> {
        let mut lists = vec![Vec::new(); self.max_horizon];
        for row in rows {
            lists[self.horizons[row] as usize - 1].push(row);
        }
        lists
    }

    /// Writes to `totals`, for each row, the sum of its series' `losses` at all horizons that were
    /// known at its origin. NaN losses are skipped.
    pub fn sum_known_losses(&self, losses: &[f64], totals: &mut [f64]) -> Result<(), InvalidInput> {
        if losses.len() != self.row_count() || totals.len() != self.row_count() {
            return Err(InvalidInput("losses"));
        }
        // A ring buffer of the losses that become known at each later time point.
        let mut pending_losses = vec![0.0; self.max_horizon.next_power_of_two()];
        let index_mask = pending_losses.len() - 1;
        for rows in self.series.iter().filter(|rows| !rows.is_empty()) {
            pending_losses.fill(0.0);
            let (mut now, mut total) = (self.origin(rows.start), 0.0);
            for row in rows.clone() {
                for point in (now + 1..=self.origin(row)).take(self.max_horizon) {
                    total += std::mem::take(&mut pending_losses[point as usize & index_mask]);
                }
                now = self.origin(row);
                totals[row] = total;
                if !losses[row].is_nan() {
                    pending_losses[self.target(row) as usize & index_mask] += losses[row];
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A table with uneven steps, ties, missing actual values, equal errors and empty series.
    pub struct Table {
        series: Vec<Range<usize>>,
        pub origins: Vec<i32>,
        pub horizons: Vec<i32>,
        pub errors: Vec<f64>,
    }

    impl Table {
        pub fn random(seed: u64) -> Self {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut series, mut origins, mut horizons) = (Vec::new(), Vec::new(), Vec::new());
            for length in [rng.usize(..120), 0, rng.usize(..40)] {
                let (start, mut origin, step) = (origins.len(), 0, rng.i32(1..7));
                for _ in 0..length {
                    origin += rng.i32(1..=step);
                    for h in 1..=3 {
                        let tied = rng.usize(..3);
                        origins.extend(vec![origin; tied]);
                        horizons.extend(vec![h; tied]);
                    }
                }
                series.push(start..origins.len());
            }
            let error = |_| if rng.u8(..10) == 0 { f64::NAN } else { rng.i32(-40..40).into() };
            Self { errors: (0..origins.len()).map(error).collect(), series, origins, horizons }
        }

        pub fn forecast_index(&self) -> ForecastIndex<'_> {
            ForecastIndex::new(self.series.clone(), &self.origins, &self.horizons, 3).unwrap()
        }

        pub fn is_known(&self, row: usize, origin: i32) -> bool {
            self.origins[row] + self.horizons[row] <= origin && !self.errors[row].is_nan()
        }
    }

    #[test]
    fn totals_include_only_losses_known_at_the_origin() {
        for table in (0..30).map(Table::random) {
            let mut totals = vec![0.0; table.errors.len()];
            table.forecast_index().sum_known_losses(&table.errors, &mut totals).unwrap();
            for rows in &table.series {
                for row in rows.clone() {
                    let known = rows.clone().filter(|&i| table.is_known(i, table.origins[row]));
                    assert_eq!(totals[row], known.map(|i| table.errors[i]).sum::<f64>());
                }
            }
        }
    }

    #[test]
    fn malformed_tables_are_rejected() {
        let is_rejected = |end, origins: &[i32], horizons: &[i32], max_horizon| {
            ForecastIndex::new(vec![0..0, 0..end], origins, horizons, max_horizon).is_err()
        };
        assert!(!is_rejected(2, &[i32::MIN, i32::MAX], &[1, 2], 2));
        assert!(is_rejected(3, &[1, 2], &[1, 1], 1));
        assert!(is_rejected(2, &[2, 1], &[1, 1], 1));
        assert!(is_rejected(2, &[1, 2], &[1], 1));
        assert!(is_rejected(2, &[1, 2], &[1, 2], 1));
        assert!(is_rejected(2, &[1, 2], &[0, 1], 1));
        assert!(is_rejected(2, &[1, 2], &[1, 1], usize::MAX));
    }
}
