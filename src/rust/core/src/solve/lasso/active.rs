//! The lasso's active set, with a Cholesky factor that is updated as columns enter and leave.
//!
//! nalgebra's updates allocate a new matrix each time, and cannot update extra columns with the
//! factor.

use pulp::Simd;

use crate::solve::aliasing::{MIN_SCATTER_RATIO, ROUNDING_ERROR_RATIO};
use crate::solve::lasso::problem::Problem;

/// A difference below this fraction of its operands is too inaccurate to compute from the Gram
/// matrix.
pub(super) const CANCELLATION_TOLERANCE: f64 = 1e-6;

/// Columns are identified by their index in `order`, of which the first `len` are active.
pub(super) struct ActiveSet {
    pub order: Vec<usize>,
    pub len: usize,
    /// Whether any column was nearly collinear with the active columns when it entered.
    pub is_collinear: bool,
    /// `[R, R^-T G]` in row-major order, where `R` is the Cholesky factor of the active columns and
    /// `G` has their products with the inactive ones.
    rows: Vec<f64>,
    /// The reciprocal of the diagonal of `R`.
    inverses: Vec<f64>,
    scratch: [Vec<f64>; 3],
}

impl ActiveSet {
    pub fn new(slope_count: usize) -> Self {
        Self {
            order: vec![0; slope_count],
            len: 0,
            is_collinear: false,
            rows: vec![0.0; slope_count * slope_count],
            inverses: vec![0.0; slope_count],
            scratch: std::array::from_fn(|_| vec![0.0; slope_count]),
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        (self.len, self.is_collinear) = (0, false);
        self.order.iter_mut().enumerate().for_each(|(index, column)| *column = index);
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.rows[i * self.order.len()..][..self.order.len()]
    }

    /// Swaps the column at `index` with the first inactive column.
    #[inline(always)]
    pub fn move_to_inactive_front(&mut self, index: usize) {
        let (k, p) = (self.len, self.order.len());
        self.order.swap(k, index);
        (0..k).for_each(|i| self.rows.swap(i * p + k, i * p + index));
    }

    /// Activates the first inactive column. Returns false if it is dependent on the active columns.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, problem: &Problem<S>) -> bool {
        let (k, p) = (self.len, self.order.len());
        let products = problem.products(self.order[k]);
        let (earlier, row) = self.rows[..(k + 1) * p].split_at_mut(k * p);
        let (before, row) = row.split_at_mut(k);
        before.fill(0.0);
        row.iter_mut().zip(&self.order[k..]).for_each(|(out, &column)| *out = products[column]);
        let squares = row[0];
        let mut groups = earlier.chunks_exact(4 * p);
        for group in &mut groups {
            let [a, b, c, d] = [0, 1, 2, 3].map(|i| &group[i * p + k..][..row.len()]);
            for (j, out) in row.iter_mut().enumerate() {
                *out -= (a[0] * a[j] + b[0] * b[j]) + (c[0] * c[j] + d[0] * d[j]);
            }
        }
        for earlier in groups.remainder().chunks_exact(p) {
            add_multiple(row, -earlier[k], &earlier[k..]);
        }
        if row[0] <= squares * CANCELLATION_TOLERANCE && !self.recompute_row(problem, squares) {
            return false;
        }
        let row = &mut self.rows[k * p + k..(k + 1) * p];
        let inverse = row[0].sqrt().recip();
        row.iter_mut().for_each(|x| *x *= inverse);
        self.inverses[k] = inverse;
        self.len += 1;
        true
    }

    /// Recomputes the new row from the column's residual on the active columns. Returns false if
    /// that residual is negligible.
    #[cold]
    fn recompute_row<S: Simd>(&mut self, problem: &Problem<S>, squares: f64) -> bool {
        let (k, p) = (self.len, self.order.len());
        let [mut beta, mut residual, mut change] = std::mem::take(&mut self.scratch);
        let (active, column) = (&self.order[..k], self.order[k]);
        (0..k).for_each(|i| beta[i] = self.row(i)[k]);
        self.back_substitute(&mut beta);
        for _ in 0..2 {
            problem.residual(column, active, &beta, &mut residual);
            problem.correlate(active, &residual, &mut change);
            self.solve(&mut change);
            add_multiple(&mut beta[..k], 1.0, &change);
        }
        let pivot = problem.residual(column, active, &beta, &mut residual);
        let rounding_error = dot(&beta[..k], &beta[..k]) * ROUNDING_ERROR_RATIO;
        let is_independent = pivot > rounding_error.max(squares * MIN_SCATTER_RATIO);
        if is_independent {
            let row = &mut self.rows[k * p + k..(k + 1) * p];
            problem.correlate(&self.order[k..], &residual, row);
            row[0] = pivot;
            self.is_collinear = true;
        }
        self.scratch = [beta, residual, change];
        is_independent
    }

    /// Makes the active column at `index` the first inactive one. The same rotations are applied to
    /// `rhs`.
    #[inline(always)]
    pub fn remove(&mut self, index: usize, rhs: &mut [f64]) {
        let (k, p) = (self.len, self.order.len());
        self.order[index..k].rotate_left(1);
        self.rows.chunks_exact_mut(p).take(k).for_each(|row| row[index..k].rotate_left(1));
        for i in index..k - 1 {
            let (upper, lower) = self.rows[i * p..][..2 * p].split_at_mut(p);
            self.inverses[i] = (upper[i] * upper[i] + lower[i] * lower[i]).sqrt().recip();
            let (cosine, sine) = (upper[i] * self.inverses[i], lower[i] * self.inverses[i]);
            let rotate = |a: f64, b: f64| (cosine * a + sine * b, cosine * b - sine * a);
            for (a, b) in upper[i..].iter_mut().zip(&mut lower[i..]) {
                (*a, *b) = rotate(*a, *b);
            }
            lower[i] = 0.0;
            (rhs[i], rhs[i + 1]) = rotate(rhs[i], rhs[i + 1]);
        }
        self.len -= 1;
    }

    /// Solves `Rx = b` in place.
    #[inline(always)]
    pub fn back_substitute(&self, x: &mut [f64]) {
        let k = self.len;
        for i in (0..k).rev() {
            x[i] = (x[i] - dot(&self.row(i)[i + 1..k], &x[i + 1..k])) * self.inverses[i];
        }
    }

    /// Solves `R'Rx = b` in place.
    #[inline(always)]
    pub fn solve(&self, x: &mut [f64]) {
        for i in 0..self.len {
            x[i] *= self.inverses[i];
            let head = x[i];
            add_multiple(&mut x[i + 1..self.len], -head, &self.row(i)[i + 1..]);
        }
        self.back_substitute(x);
    }
}

#[inline(always)]
pub(super) fn add_multiple(sum: &mut [f64], multiple: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += multiple * value);
}

/// `sum(a * b)`. Back substitution computes the first elements last, so they are added last,
/// sequentially.
#[inline(always)]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    const WIDTH: usize = 8;
    let head = a.len().min(WIDTH / 2 + (a.len() + WIDTH / 2) % WIDTH);
    let mut sum = 0.0;
    if head < a.len() {
        let mut sums = [0.0; WIDTH];
        for (a, b) in a[head..].rchunks_exact(WIDTH).zip(b[head..].rchunks_exact(WIDTH)) {
            (0..WIDTH).for_each(|i| sums[i] += a[i] * b[i]);
        }
        sum = sums.iter().sum();
    }
    a[..head].iter().zip(&b[..head]).rev().fold(sum, |sum, (a, b)| sum + a * b)
}
