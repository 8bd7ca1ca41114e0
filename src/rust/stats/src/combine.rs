//! Combines several members' forecasts, weighted by the errors known at each origin.

mod history;

use std::ops::Range;

use rollfit_core::{CancellationToken, InvalidInput, Pool, RunError};

use crate::ForecastIndex;
use history::ErrorHistory;

/// How the members that have a forecast are weighted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weighting {
    /// Equal weights.
    Mean,
    /// Weight 1 on the median forecast, or 1/2 on each of the middle two.
    Median,
    /// Weights proportional to the inverse mean squared errors.
    InverseMse,
    /// Weight 1 on the member with the lowest mean squared error.
    Best,
    /// Least-squares weights that are nonnegative and sum to 1.
    Stack,
}

/// One member's forecasts, one per row of the table. Columns that are not requested are empty.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// NaN where there is no forecast.
    pub mean: &'a [f64],
    /// The standard deviations.
    pub sd: &'a [f64],
    /// Status codes in increasing severity. Negative if the member has no such row.
    pub status: &'a [i32],
}

/// Output buffers for the combined forecasts. Columns that are not requested are empty.
#[derive(Debug)]
pub struct Combined<'a> {
    /// The weighted mean of the members' means.
    pub mean: &'a mut [f64],
    /// The weighted mean of their standard deviations.
    pub sd: &'a mut [f64],
    /// The maximum status among members with nonzero weight, or else the first status that any
    /// member has.
    pub status: &'a mut [i32],
    /// The members' weights in row-major order.
    pub weights: &'a mut [f64],
}

impl<'a> Combined<'a> {
    /// Splits off the buffers of the first `rows` rows.
    fn split_off_rows(&mut self, rows: usize, members: usize) -> Self {
        fn split_front<'a, T>(column: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            let slice = std::mem::take(column);
            let (front, rest) = slice.split_at_mut(len.min(slice.len()));
            *column = rest;
            front
        }
        Self {
            mean: split_front(&mut self.mean, rows),
            sd: split_front(&mut self.sd, rows),
            status: split_front(&mut self.status, rows),
            weights: split_front(&mut self.weights, rows * members),
        }
    }
}

/// Members' forecasts of the same table, and how to combine them.
#[derive(Clone, Debug)]
pub struct Combination<'a> {
    /// The series, origin and horizon of each row.
    pub times: &'a ForecastIndex<'a>,
    /// The actual value of each row.
    pub actual: &'a [f64],
    /// The members' forecasts.
    pub members: &'a [Member<'a>],
    /// The weighting method.
    pub weighting: Weighting,
    /// The number of time points over which an error's weight halves.
    pub half_life: f64,
    /// The NaN written for a missing forecast.
    pub missing: f64,
}

impl Combination<'_> {
    /// Fails unless `members`, `actual` and `combined` have the table's length, and `half_life` is
    /// positive.
    pub fn check(&self, combined: &Combined) -> Result<(), InvalidInput> {
        let rows = self.times.row_count();
        let has_valid_lengths = |member: &Member| {
            member.mean.len() == rows
                && member.sd.len() == combined.sd.len()
                && member.status.len() == combined.status.len()
        };
        let is_valid = self.members.iter().all(has_valid_lengths)
            && [self.actual.len(), combined.mean.len()] == [rows; 2]
            && [combined.sd.len(), combined.status.len()].iter().all(|len| [0, rows].contains(len))
            && [0, rows * self.members.len()].contains(&combined.weights.len())
            && self.half_life > 0.0;
        is_valid.then_some(()).ok_or(InvalidInput("members"))
    }

    /// Fills `combined`, which must pass [`Self::check`].
    pub fn run(&self, mut combined: Combined, pool: &Pool) -> Result<(), RunError> {
        let member_count = self.members.len();
        let parts = self
            .times
            .series()
            .iter()
            .map(|rows| (rows, combined.split_off_rows(rows.len(), member_count)));
        let cancellation = pool.cancellation();
        pool.for_each(
            parts,
            self.estimate_work(),
            || (),
            |(), (rows, mut part)| self.combine_series(rows.clone(), &mut part, cancellation),
        )
    }

    /// An upper bound on the cost. The pool polls for interrupts only if this is large, and the
    /// cost of learned weights depends on how many distinct sets of members the rows have.
    fn estimate_work(&self) -> usize {
        let (rows, member_count) = (self.times.row_count(), self.members.len());
        let max_set_count = rows.min(1 << member_count.min(30));
        let per_member = match self.weighting {
            Weighting::Mean | Weighting::Median => 50,
            _ => member_count.saturating_mul(50 + max_set_count),
        };
        rows.saturating_mul(member_count).saturating_mul(per_member)
    }

    fn combine_series(
        &self,
        rows: Range<usize>,
        combined: &mut Combined,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let (mut present, mut sorted, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for horizon in self.times.by_horizon(rows.clone()) {
            let mut history = ErrorHistory::new(self, &horizon);
            for &row in &horizon {
                cancellation.check()?;
                let mean = |member: usize| self.members[member].mean[row];
                present.clear();
                present.extend((0..self.members.len()).filter(|&member| !mean(member).is_nan()));
                let member_count = present.len();
                weights.clear();
                match self.weighting {
                    _ if member_count == 0 => {}
                    Weighting::Mean => {
                        weights.extend(
                            present.iter().map(|&member| (member, 1.0 / member_count as f64)),
                        );
                    }
                    Weighting::Median => {
                        sorted.clear();
                        sorted.extend(present.iter().map(|&member| (mean(member), member)));
                        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
                        let middle = &sorted[(member_count - 1) / 2..=member_count / 2];
                        weights.extend(
                            middle.iter().map(|entry| (entry.1, 1.0 / middle.len() as f64)),
                        );
                    }
                    _ => {
                        let raw_weights =
                            history.compute_raw_weights(row, &present, cancellation)?;
                        let total: f64 = raw_weights.iter().sum();
                        let raw_weights =
                            present.iter().zip(raw_weights).filter(|entry| *entry.1 > 0.0);
                        weights.extend(
                            raw_weights.map(|(&member, raw_weight)| (member, raw_weight / total)),
                        );
                    }
                }
                self.write(row, &weights, combined, row - rows.start);
            }
        }
        Ok(())
    }

    /// Writes the result for `row` at `index` of `combined`, given the nonzero `(member, weight)`
    /// pairs.
    fn write(&self, row: usize, weights: &[(usize, f64)], combined: &mut Combined, index: usize) {
        let weighted_sum = |value: fn(&Member, usize) -> f64| {
            let terms = weights.iter().map(|&(i, weight)| weight * value(&self.members[i], row));
            terms.reduce(|a, b| a + b).filter(|sum| !sum.is_nan()).unwrap_or(self.missing)
        };
        combined.mean[index] = weighted_sum(|member, row| member.mean[row]);
        if let Some(sd) = combined.sd.get_mut(index) {
            *sd = weighted_sum(|member, row| member.sd[row]);
        }
        if let Some(status) = combined.status.get_mut(index) {
            let max_status = weights.iter().map(|&(i, _)| self.members[i].status[row]).max();
            let first =
                || self.members.iter().map(|member| member.status[row]).find(|&code| code >= 0);
            *status = max_status.or_else(first).unwrap_or(i32::MIN);
        }
        let member_count = self.members.len();
        if let Some(row_weights) =
            combined.weights.get_mut(index * member_count..(index + 1) * member_count)
        {
            row_weights.fill(0.0);
            weights.iter().for_each(|&(i, weight)| row_weights[i] = weight);
        }
    }
}
