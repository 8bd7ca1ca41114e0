//! The factorisation `Z'WZ = U'DU` of weighted rows, with row updates and merges.
//!
//! `U` is unit upper triangular and `D` is diagonal. Rows are added by square-root-free Givens
//! rotations (Gentleman 1973), and are never removed.

mod columns;
pub mod map;
mod rotate;
mod shape;

use pulp::Simd;

use crate::pool::CancellationToken;
use crate::simd::lanes::{dot, vectorized, Lanes, Mask};
use crate::spec::error::RunError;

pub(crate) use shape::{ConstShape, Dim, Shape, GROUP_SIZE};

/// A smaller pivot is treated as zero, since its reciprocal could overflow.
pub(crate) const MIN_PIVOT: f64 = 1e-300;

/// With an intercept, the other columns are stored relative to a shift near their mean. The first
/// row of `U` is then the mean offset, `mean - shift`, so a large mean causes no loss of precision
/// and a constant column has a scatter of exactly zero.
#[derive(Clone)]
pub(crate) struct Factor<S: Simd, D: Dim = Shape> {
    simd: S,
    shape: D,
    values: D::Storage<S>,
    /// The rows being added, in column-major order.
    incoming: D::Storage<S>,
    pending: Vec<PendingGroup<S, D>>,
    /// Buffers that replace `incoming` when its rows move to `pending`.
    free_buffers: Vec<D::Storage<S>>,
}

/// A group of rows that has been rotated through the first panel of pivots only.
#[derive(Clone)]
struct PendingGroup<S: Simd, D: Dim> {
    from: usize,
    weights: [Lanes<S>; GROUP_SIZE],
    rows: D::Storage<S>,
}

impl<S: Simd, D: Dim> Factor<S, D> {
    #[inline(always)]
    pub fn new(simd: S, shape: Shape) -> Self {
        let zeros = |len| D::zeros(simd, len);
        let (values, incoming) = (zeros(shape.size()), zeros(GROUP_SIZE * shape.column_count));
        Self {
            simd,
            shape: D::new(shape),
            values,
            incoming,
            pending: Vec::new(),
            free_buffers: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape.get()
    }

    #[inline(always)]
    pub fn values(&self) -> &[Lanes<S>] {
        &self.values[..self.shape.get().size()]
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [Lanes<S>] {
        &mut self.values[..self.shape.get().size()]
    }

    #[inline(always)]
    pub fn copy_from(&mut self, other: &Factor<S, impl Dim>) {
        // Two copies, each short enough to be inlined for a `ConstShape` factor.
        let (shift, rows) = self.values_mut().split_at_mut(other.shift().len());
        shift.copy_from_slice(other.shift());
        rows.copy_from_slice(&other.values()[shift.len()..]);
    }

    /// The value subtracted from each column. All zero without an intercept.
    #[inline(always)]
    pub fn shift(&self) -> &[Lanes<S>] {
        &self.values[..self.shape.get().column_count]
    }

    /// `D[i]`
    #[inline(always)]
    pub fn pivot(&self, i: usize) -> Lanes<S> {
        self.values[self.shape.row_start(i)]
    }

    /// `U[i, i + 1..]`
    #[inline(always)]
    pub fn row(&self, i: usize) -> &[Lanes<S>] {
        let start = self.shape.row_start(i) + 1;
        let len = if i < self.shape.get().pivot_count {
            self.shape.get().column_count - i - 1
        } else {
            0
        };
        &self.values[start..start + len]
    }

    /// The packed rows `i..`, each with its pivot in the diagonal position.
    #[inline(always)]
    pub fn rows_from(&self, i: usize) -> &[Lanes<S>] {
        &self.values[self.shape.row_start(i)..]
    }

    /// The weighted mean of column `j`, for `j >= 1` in a factor with an intercept.
    #[inline(always)]
    pub fn mean(&self, j: usize) -> Lanes<S> {
        self.shift()[j] + self.row(0)[j - 1]
    }

    /// `sum(D[i] U[i, j] U[i, k])` over `i >= from`, for `j <= k`: the cross product of the
    /// residuals of columns `j` and `k` on the first `from` columns.
    #[inline(always)]
    pub fn cross_product(&self, from: usize, j: usize, k: usize) -> Lanes<S> {
        let mut sum = self.pivot(j);
        if k > j {
            sum = sum * self.row(j)[k - j - 1];
        }
        for i in from..j.min(self.shape.get().pivot_count) {
            let row = self.row(i);
            sum = sum.add_product(self.pivot(i) * row[j - i - 1], row[k - i - 1]);
        }
        sum
    }

    /// The centred and uncentred sums of squares of column `j`. Without an intercept, both are
    /// uncentred.
    #[inline(always)]
    pub fn squares(&self, j: usize) -> (Lanes<S>, Lanes<S>) {
        if self.shape.get().intercept && j > 0 {
            let (scatter, mean) = (self.cross_product(1, j, j), self.mean(j));
            (scatter, scatter.add_product(self.pivot(0) * mean, mean))
        } else {
            (self.cross_product(0, j, j), self.cross_product(0, j, j))
        }
    }

    /// Solves `U'z = x` in place.
    #[inline(always)]
    pub fn whiten(&self, x: &mut [Lanes<S>]) {
        self.whiten_rows::<1>(0, x);
    }

    /// Solves `U'z = x` in place for `R` column-major `rows` that are zero before column `from`.
    #[inline(always)]
    pub fn whiten_rows<const R: usize>(&self, from: usize, rows: &mut [Lanes<S>]) {
        for i in from..rows.len() / R {
            let (leading_values, rest) = rows[i * R..].split_at_mut(R);
            let leading_values: [_; R] = std::array::from_fn(|r| leading_values[r]);
            for (column, &u) in rest.chunks_exact_mut(R).zip(self.row(i)) {
                for r in 0..R {
                    column[r] = column[r].sub_product(leading_values[r], u);
                }
            }
        }
    }

    /// Regresses columns `column..column + R` on the leading columns, and writes the `R`
    /// coefficient vectors consecutively to `betas`.
    #[inline(always)]
    pub fn regress<const R: usize>(&self, column: usize, betas: &mut [Lanes<S>]) {
        let term_count = betas.len() / R;
        let mut rest = betas;
        let mut betas: [_; R] = std::array::from_fn(|_| {
            let beta;
            (beta, rest) = std::mem::take(&mut rest).split_at_mut(term_count);
            beta
        });
        // Back-substitutes two rows at a time, so that two dependency chains overlap.
        let mut end = term_count;
        while end >= 2 {
            let (upper, lower) = (self.row(end - 2), self.row(end - 1));
            let mut first: [_; R] = std::array::from_fn(|r| upper[column + r + 1 - end]);
            let mut second: [_; R] = std::array::from_fn(|r| lower[column + r - end]);
            for ((j, &a), &b) in (end..term_count).zip(&upper[1..]).zip(lower).rev() {
                for r in 0..R {
                    first[r] = first[r].sub_product(a, betas[r][j]);
                    second[r] = second[r].sub_product(b, betas[r][j]);
                }
            }
            for r in 0..R {
                betas[r][end - 1] = second[r];
                betas[r][end - 2] = first[r].sub_product(upper[0], second[r]);
            }
            end -= 2;
        }
        if end == 1 {
            for (r, beta) in betas.iter_mut().enumerate() {
                beta[0] = self.row(0)[column + r - 1] - dot(self.simd, self.row(0), &beta[1..]);
            }
        }
    }

    /// Writes `U[i, i..]` to `out`, expressed relative to another factor's `shift`.
    #[inline(always)]
    pub fn write_row<'a>(
        &self,
        i: usize,
        shift: &[Lanes<S>],
        mut out: impl Iterator<Item = &'a mut Lanes<S>>,
    ) {
        if let Some(diagonal) = out.next() {
            *diagonal = Lanes::splat(self.simd, 1.0);
        }
        for (k, (out, &u)) in out.zip(self.row(i)).enumerate() {
            *out = if i == 0 { (self.shift()[k + 1] - shift[k + 1]) + u } else { u };
        }
    }

    /// Adds `R` rows. If `R == GROUP_SIZE`, [`Self::flush_pending`] must follow. A row of weight
    /// zero has no effect, whatever its values.
    #[inline(always)]
    pub fn add_rows<const R: usize>(&mut self, mut rows: [&[Lanes<S>]; R], weights: [Lanes<S>; R]) {
        let column_count = self.shape.get().column_count;
        if self.shape.get().intercept {
            let mut max_weight = self.pivot(0);
            for r in 0..R {
                self.move_shift(weights[r].greater_than(max_weight), &rows[r][..column_count]);
                max_weight = max_weight.max(weights[r]);
            }
        }
        let mut has_weight = [Mask::none(self.simd); R];
        for r in 0..R {
            (has_weight[r], rows[r]) = (weights[r].greater_than(0.0), &rows[r][..column_count]);
        }
        let (shift, incoming) =
            (&self.values[..column_count], &mut self.incoming[..column_count * R]);
        for (j, incoming) in (0..column_count).zip(incoming.chunks_exact_mut(R)) {
            for r in 0..R {
                incoming[r] = has_weight[r].select(rows[r][j] - shift[j], 0.0);
            }
        }
        self.enqueue(0, weights);
    }

    /// Adds the cross products of `other`: `U'DU += other.U' other.D other.U`, at a common shift.
    #[inline(always)]
    pub fn merge(
        &mut self,
        other: &Self,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let Shape { column_count, pivot_count, intercept } = self.shape.get();
        if intercept {
            self.move_shift(other.pivot(0).greater_than(self.pivot(0)), other.shift());
        }
        if D::IS_CONST {
            for i in 0..pivot_count {
                self.merge_rows::<1>(other, i);
            }
        } else {
            for first in (0..pivot_count).step_by(GROUP_SIZE) {
                cancellation.check()?;
                self.merge_rows::<GROUP_SIZE>(other, first);
                if (first + GROUP_SIZE) % self.shape().batch_size() == 0 {
                    self.flush_pending(cancellation)?;
                }
            }
            self.flush_pending(cancellation)?;
        }
        for j in pivot_count..column_count {
            self.values[self.shape.row_start(j)] += other.pivot(j);
        }
        self.recentre();
        Ok(())
    }

    /// Adds up to `R` rows of `other`'s `U`, starting at row `first`.
    #[inline(always)]
    fn merge_rows<const R: usize>(&mut self, other: &Self, first: usize) {
        let Shape { column_count, pivot_count, .. } = self.shape.get();
        let mut weights = self.clear_incoming::<R>(first);
        for (r, i) in (first..pivot_count).take(R).enumerate() {
            weights[r] = other.pivot(i);
            let row = self.incoming[i * R..column_count * R]
                .chunks_exact_mut(R)
                .map(|column| &mut column[r]);
            other.write_row(i, &self.values[..column_count], row);
        }
        self.enqueue(first, weights);
    }

    /// Sets the means to zero, so that the scatter becomes the uncentred cross products. The first
    /// column must be an intercept.
    #[inline(always)]
    pub fn uncentre(&mut self) {
        for j in 1..self.shape.get().column_count {
            self.incoming[j] = self.mean(j);
        }
        let zero = Lanes::zero(self.simd);
        for (shift, mean_offset) in self.shifts_and_offsets() {
            (*shift, *mean_offset) = (zero, zero);
        }
        self.rotate_in(1, [self.pivot(0)]);
    }

    /// Adds `penalty` to the diagonal of `Z'WZ` in `column_range`, which must exclude the
    /// intercept.
    pub fn penalise(
        &mut self,
        column_range: std::ops::Range<usize>,
        penalty: f64,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            for first in column_range.clone().step_by(GROUP_SIZE) {
                cancellation.check()?;
                let mut weights = self.clear_incoming::<GROUP_SIZE>(first);
                for (r, j) in (first..column_range.end).take(GROUP_SIZE).enumerate() {
                    weights[r] = Lanes::splat(self.simd, penalty);
                    self.incoming[j * GROUP_SIZE + r] = Lanes::splat(self.simd, 1.0);
                }
                self.rotate_in(first, weights);
            }
            Ok(())
        })
    }

    /// In `lanes`, removes column `j` from the regression by rotating its row into the later rows
    /// (Miller 1992).
    pub fn drop_column(&mut self, j: usize, lanes: Mask<S>) {
        vectorized!(self.simd, self.drop_column_before(j, j + 1, lanes))
    }

    /// As [`Self::drop_column`], but skips columns `j + 1..end`, which `lanes` must drop next.
    #[inline(always)]
    pub fn drop_column_before(&mut self, j: usize, end: usize, lanes: Mask<S>) {
        let weight = lanes.select(self.pivot(j), 0.0);
        let row = &mut self.values[self.shape.row_start(j)..self.shape.row_start(j + 1)];
        for (value, incoming) in row.iter_mut().zip(&mut self.incoming[j..]) {
            *incoming = lanes.select(*value, 0.0);
            *value = lanes.select(0.0, *value);
        }
        if weight.greater_than(0.0).any() {
            self.rotate_in(end, [weight]);
        }
    }

    /// `D *= factor`, which multiplies the weight of every row by `factor`.
    #[inline(always)]
    pub fn apply_decay(&mut self, factor: Lanes<S>) {
        for i in 0..self.shape.get().column_count {
            let pivot = &mut self.values[self.shape.row_start(i)];
            *pivot = *pivot * factor;
        }
    }

    /// Sets the shift to the mean. Under unequal weights the mean can drift far from the row that
    /// set the shift, and subtracting a distant shift loses precision.
    #[inline(always)]
    pub fn recentre(&mut self) {
        if self.shape.get().intercept {
            for (shift, mean_offset) in self.shifts_and_offsets() {
                let mean = *shift + *mean_offset;
                *mean_offset = (*shift - mean) + *mean_offset;
                *shift = mean;
            }
        }
    }

    /// The pair `(shift, mean - shift)` of each column after the intercept.
    #[inline(always)]
    fn shifts_and_offsets(&mut self) -> impl Iterator<Item = (&mut Lanes<S>, &mut Lanes<S>)> {
        let (shift, first_row) = self.values.split_at_mut(self.shape.get().column_count);
        shift[1..].iter_mut().zip(&mut first_row[1..])
    }

    /// Sets the shift to `new_shift` in `lanes`. Used when a new row's weight exceeds the total so
    /// far.
    #[inline(always)]
    fn move_shift(&mut self, lanes: Mask<S>, new_shift: &[Lanes<S>]) {
        if lanes.any() {
            for ((shift, mean_offset), &new_shift) in self.shifts_and_offsets().zip(&new_shift[1..])
            {
                *mean_offset = lanes.select((*shift - new_shift) + *mean_offset, *mean_offset);
                *shift = lanes.select(new_shift, *shift);
            }
        }
    }

    /// Zeroes `incoming` from column `from` on, and returns `R` zero weights.
    #[inline(always)]
    fn clear_incoming<const R: usize>(&mut self, from: usize) -> [Lanes<S>; R] {
        self.incoming[from * R..self.shape.get().column_count * R].fill(Lanes::zero(self.simd));
        [Lanes::zero(self.simd); R]
    }
}
