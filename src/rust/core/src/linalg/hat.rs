//! The hat matrix of a few rows outside a factor, which gives the effect of adding one of them on
//! the forecasts of the others.
//!
//! Element `(a, b)` is `x_a' (X'WX)^-1 x_b`. Adding a row is then one step of Gaussian elimination,
//! at a cost independent of the number of columns.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::factor::{Dim, Factor, GROUP_SIZE};
use crate::pool::CancellationToken;
use crate::simd::lanes::{vectorized, zeros, Aligned, Buffer, Lanes};
use crate::spec::error::RunError;

/// One column of a group of rows.
type GroupColumn<S> = [Lanes<S>; GROUP_SIZE];

/// A `GROUP_SIZE` by `GROUP_SIZE` block of the matrix, small enough to stay in registers.
type Block<S> = [GroupColumn<S>; GROUP_SIZE];

/// Requires a factor whose last column is its only response, and whose terms all have a pivot.
pub(crate) struct HatMatrix<S: Simd> {
    simd: S,
    column_count: usize,
    /// The whitened rows, indexed by group and then by column.
    whitened: Aligned<GroupColumn<S>>,
    /// `inverses` is `-1 / D`, and `scaled` is one group's whitened terms times `inverses`.
    inverses: Buffer<S>,
    scaled: Aligned<GroupColumn<S>>,
    /// The lower triangle of blocks, in row-major order.
    blocks: Aligned<Block<S>>,
    /// Each row's forecast minus the response's shift.
    forecasts: Aligned<GroupColumn<S>>,
    /// The row of the matrix that is being eliminated.
    pivot_row: Aligned<GroupColumn<S>>,
}

impl<S: Simd> HatMatrix<S> {
    pub fn new(simd: S, column_count: usize) -> Self {
        let [whitened, mut scaled, forecasts, pivot_row] = [0; 4].map(Aligned::new);
        scaled.resize(column_count - 1, [Lanes::zero(simd); GROUP_SIZE]);
        let (inverses, blocks) = (zeros(simd, column_count - 1), Aligned::new(0));
        Self { simd, column_count, whitened, inverses, scaled, blocks, forecasts, pivot_row }
    }

    /// Resizes to `row_count` rows, each of which must then be set by [`Self::set_row`].
    #[inline(always)]
    pub fn resize(&mut self, row_count: usize) {
        let (zeros, group_count) =
            ([Lanes::zero(self.simd); GROUP_SIZE], row_count.div_ceil(GROUP_SIZE));
        self.whitened.resize(group_count * self.column_count, zeros);
        for padding in row_count..group_count * GROUP_SIZE {
            for column in &mut self.whitened[(group_count - 1) * self.column_count..] {
                column[padding % GROUP_SIZE] = zeros[0];
            }
        }
        self.reserve(group_count);
    }

    #[inline(always)]
    fn reserve(&mut self, group_count: usize) {
        if self.forecasts.len() < group_count {
            let zeros = [Lanes::zero(self.simd); GROUP_SIZE];
            self.blocks.resize(row_start(group_count), [zeros; GROUP_SIZE]);
            self.forecasts.resize(group_count, zeros);
            self.pivot_row.resize(group_count, zeros);
        }
    }

    /// Sets the terms of row `a`. Its response is not read, so no forecast depends on its actual
    /// value.
    #[inline(always)]
    pub fn set_row(&mut self, a: usize, values: &[Lanes<S>], shift: &[Lanes<S>]) {
        let group = &mut self.whitened[a / GROUP_SIZE * self.column_count..][..self.column_count];
        let (regressors, response) = group.split_at_mut(self.column_count - 1);
        for (column, (&x, &shift)) in regressors.iter_mut().zip(values.iter().zip(shift)) {
            column[a % GROUP_SIZE] = x - shift;
        }
        response[0][a % GROUP_SIZE] = Lanes::zero(self.simd);
    }

    /// Computes the matrix and the forecasts of the rows that have been set.
    pub fn compute(
        &mut self,
        factor: &Factor<S, impl Dim>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let zero = Lanes::zero(self.simd);
            for (j, inverse) in self.inverses.iter_mut().enumerate() {
                *inverse = zero - factor.pivot(j).reciprocal();
            }
            whiten(factor, &mut self.whitened, cancellation)?;
            let groups = self.whitened.chunks_exact(self.column_count);
            for (g, group) in groups.clone().enumerate() {
                let regressors = group.iter().zip(self.inverses.iter());
                for (scaled, (z, &inverse)) in self.scaled.iter_mut().zip(regressors) {
                    *scaled = scale_column(z, inverse);
                }
                let blocks = &mut self.blocks[row_start(g)..row_start(g + 1)];
                for (block, other) in blocks.iter_mut().zip(groups.clone()) {
                    let mut sums = [[zero; GROUP_SIZE]; GROUP_SIZE];
                    for (scaled, z) in self.scaled.iter().zip(other) {
                        subtract_outer(&mut sums, scaled, z);
                    }
                    *block = sums;
                }
                self.forecasts[g] = scale_column(&group[self.column_count - 1], zero - 1.0);
            }
            Ok(())
        })
    }

    /// The forecast of row `a`, minus the response's shift.
    #[inline(always)]
    pub fn forecast(&self, a: usize) -> Lanes<S> {
        self.forecasts[a / GROUP_SIZE][a % GROUP_SIZE]
    }

    /// Element `(a, a)`: the leverage of row `a` at unit weight.
    #[inline(always)]
    pub fn leverage(&self, a: usize) -> Lanes<S> {
        self.blocks[row_start(a / GROUP_SIZE) + a / GROUP_SIZE][a % GROUP_SIZE][a % GROUP_SIZE]
    }

    /// Copies the submatrix and the forecasts of `rows` from `other`.
    #[inline(always)]
    pub fn copy_from(&mut self, other: &Self, rows: Range<usize>) {
        let groups = rows.start / GROUP_SIZE..rows.end.div_ceil(GROUP_SIZE);
        self.reserve(groups.end);
        for g in groups.clone() {
            self.forecasts[g] = other.forecasts[g];
            for index in row_start(g) + groups.start..row_start(g + 1) {
                self.blocks[index] = other.blocks[index];
            }
        }
    }

    /// Adds row `b` to the fit, given its `response` minus the shift. Updates only rows `from..b`.
    #[inline(always)]
    pub fn add_row(&mut self, b: usize, from: usize, weight: Lanes<S>, response: Lanes<S>) {
        let has_weight = weight.greater_than(0.0);
        let error = has_weight.select(self.forecast(b) - response, 0.0);
        let gain = has_weight.select(weight * (weight * self.leverage(b) + 1.0).reciprocal(), 0.0);
        let (first, end) = (from / GROUP_SIZE, b.div_ceil(GROUP_SIZE));
        for g in first..end {
            let mut products = self.blocks[row_start(b / GROUP_SIZE) + g][b % GROUP_SIZE];
            for product in &mut products {
                *product = has_weight.select(*product, 0.0);
            }
            self.pivot_row[g] = products;
            let multipliers = scale_column(&products, gain);
            subtract_multiple(&mut self.forecasts[g], error, &multipliers);
            let blocks = &mut self.blocks[row_start(g) + first..row_start(g + 1)];
            for (block, pivot_row) in blocks.iter_mut().zip(&self.pivot_row[first..]) {
                let pivot_row = *pivot_row;
                subtract_outer(block, &multipliers, &pivot_row);
            }
        }
    }
}

/// The index in `blocks` of the first block in block row `group`.
#[inline(always)]
fn row_start(group: usize) -> usize {
    group * (group + 1) / 2
}

/// Solves `U'z = x` for groups of rows, one panel of columns at a time, so that all groups share
/// one pass over `U`.
#[inline(always)]
fn whiten<S: Simd>(
    factor: &Factor<S, impl Dim>,
    rows: &mut [GroupColumn<S>],
    cancellation: &CancellationToken,
) -> Result<(), RunError> {
    let column_count = factor.shape().column_count;
    let remainder_count = column_count % GROUP_SIZE;
    for group in rows.chunks_exact_mut(column_count) {
        for i in 0..remainder_count {
            for (j, &u) in (i + 1..remainder_count).zip(factor.row(i)) {
                let z = group[i];
                subtract_multiple(&mut group[j], u, &z);
            }
        }
    }
    for first in (remainder_count..column_count).step_by(GROUP_SIZE) {
        cancellation.check()?;
        for group in rows.chunks_exact_mut(column_count) {
            let (solved, rest) = group.split_at_mut(first);
            let mut panel: [_; GROUP_SIZE] = std::array::from_fn(|j| rest[j]);
            let mut u = &factor.rows_from(0)[first..];
            for (i, z) in solved.iter().enumerate() {
                subtract_outer(&mut panel, &u[..GROUP_SIZE], z);
                u = &u[column_count - i - 1..];
            }
            for i in 0..GROUP_SIZE {
                let z = panel[i];
                for j in i + 1..GROUP_SIZE {
                    subtract_multiple(&mut panel[j], u[j], &z);
                }
                u = &u[column_count - first - i - 1..];
                rest[i] = z;
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn scale_column<S: Simd>(column: &GroupColumn<S>, multiple: Lanes<S>) -> GroupColumn<S> {
    let mut product = *column;
    for value in &mut product {
        *value = *value * multiple;
    }
    product
}

/// `sums[j][r] -= a[j] * b[r]`
#[inline(always)]
fn subtract_outer<S: Simd>(sums: &mut Block<S>, a: &[Lanes<S>], b: &GroupColumn<S>) {
    for j in 0..GROUP_SIZE {
        subtract_multiple(&mut sums[j], a[j], b);
    }
}

#[inline(always)]
fn subtract_multiple<S: Simd>(sums: &mut GroupColumn<S>, multiple: Lanes<S>, b: &GroupColumn<S>) {
    for r in 0..GROUP_SIZE {
        sums[r] = sums[r].sub_product(multiple, b[r]);
    }
}
