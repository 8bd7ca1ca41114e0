//! Detects and drops columns that are linearly dependent on earlier columns.
//!
//! A column's pivot is its residual sum of squares on the earlier columns. The column is aliased if
//! `lm()` would drop it, unless the pivot is both well above rounding error and a non-negligible
//! fraction of the column's scatter. That exception retains columns such as timestamps.

use pulp::Simd;

use crate::linalg::factor::{Factor, MIN_PIVOT};
use crate::pool::CancellationToken;
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes, Mask};
use crate::solve::working::WorkingFactor;
use crate::spec::error::RunError;

// Tolerances on the ratio of a column's pivot to a sum of squares.

/// Relative to the column's uncentred sum of squares, as in `lm()`. A column above it is always
/// retained.
const LM_TOLERANCE: f64 = 1e-14;
/// Relative to the sums of squares that determine the rounding error: those of the column and of
/// the columns that explain it.
pub(super) const ROUNDING_ERROR_RATIO: f64 = 1e-26;
/// Relative to the column's centred sum of squares. Below it are columns that are dependent up to
/// input rounding, and columns whose only independent variation has decayed away.
pub(super) const MIN_SCATTER_RATIO: f64 = 1e-15;

/// A pivot this small comes only from the last few rows whose weights have not underflowed.
pub(super) const UNDERFLOW_THRESHOLD: f64 = 1e-275;

/// A target is not estimable if its squared residual in a dropped column exceeds this multiple of
/// `dropped_residuals * leverage`.
const ESTIMABILITY_FACTOR: f64 = 100.0;

pub(crate) struct Aliasing<S: Simd> {
    simd: S,
    /// For each term, the lanes in which it is aliased or excluded.
    pub columns: Vec<Mask<S>>,
    /// The lanes in which some term is aliased.
    pub any: Mask<S>,
    /// For each aliased column, the residual sum of squares that was treated as zero.
    dropped_residuals: Buffer<S>,
    beta: Buffer<S>,
}

impl<S: Simd> Aliasing<S> {
    pub fn new(simd: S, term_count: usize) -> Self {
        let (none, per_term) = (Mask::none(simd), || zeros(simd, term_count));
        Self {
            simd,
            columns: vec![none; term_count],
            any: none,
            dropped_residuals: per_term(),
            beta: per_term(),
        }
    }

    /// Drops the aliased columns from `working`. `squares_bound + penalty` bounds each column's sum
    /// of squares, so most columns pass the test without computing that sum.
    #[inline(always)]
    pub fn drop_columns(
        &mut self,
        working: &mut WorkingFactor<S>,
        original: &Factor<S>,
        squares_bound: &[Lanes<S>],
        penalty: f64,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        if self.any.any() {
            self.any = Mask::none(self.simd);
            self.columns.fill(self.any);
        }
        for (j, &squares_bound) in squares_bound.iter().enumerate() {
            if may_be_aliased(working.get(original).pivot(j), squares_bound + penalty).any() {
                cancellation.check()?;
                self.drop_if_aliased(working, original, j);
            }
        }
        Ok(())
    }

    /// Records the `excluded` columns. They never affect a target's estimability.
    #[inline(always)]
    pub fn set_excluded(&mut self, excluded: &[Mask<S>]) {
        self.any = Mask::none(self.simd);
        self.columns.copy_from_slice(excluded);
        self.dropped_residuals.fill(Lanes::splat(self.simd, f64::INFINITY));
    }

    /// Drops from `working` the columns given to [`Self::set_excluded`]. With a `squares_bound`,
    /// also drops the remaining columns that are aliased.
    #[inline(always)]
    pub fn drop_excluded(
        &mut self,
        working: &mut WorkingFactor<S>,
        original: &Factor<S>,
        squares_bound: Option<&[Lanes<S>]>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let term_count = self.columns.len();
        let mut last_included = Lanes::splat(self.simd, -1.0);
        for (j, excluded) in self.columns.iter().enumerate() {
            last_included = excluded.select(last_included, j as f64);
        }
        for j in 0..term_count {
            cancellation.check()?;
            let (excluded, is_trailing) = (self.columns[j], last_included.less_than(j as f64));
            if (excluded & !is_trailing).any() {
                working.get_mut(original).drop_column(j, excluded & !is_trailing);
            }
            if is_trailing.any() {
                working.get_mut(original).drop_column_before(j, term_count, is_trailing);
            }
            let Some(squares_bound) = squares_bound else { continue };
            if (may_be_aliased(working.get(original).pivot(j), squares_bound[j]) & !excluded).any()
            {
                self.drop_if_aliased(working, original, j);
            }
        }
        Ok(())
    }

    /// Drops column `j` in the lanes where it is numerically dependent on the earlier columns.
    fn drop_if_aliased(&mut self, working: &mut WorkingFactor<S>, original: &Factor<S>, j: usize) {
        vectorized!(self.simd, {
            let factor = working.get(original);
            let (pivot, (scatter, squares)) = (factor.pivot(j), factor.squares(j));
            let is_candidate = may_be_aliased(pivot, squares) & !self.columns[j];
            if !is_candidate.any() {
                return;
            }
            let mut rounding_scale = squares;
            if (is_candidate & scatter.greater_than(0.0)).any() {
                let beta = &mut self.beta[..j];
                factor.regress::<1>(j, beta);
                rounding_scale += scaled_squares(self.simd, factor, beta);
            }
            let aliased = is_candidate & is_below_threshold(pivot, scatter, rounding_scale);
            self.columns[j] = self.columns[j] | aliased;
            self.any = self.any | aliased;
            self.dropped_residuals[j] =
                aliased.select(pivot.max(rounding_scale * ROUNDING_ERROR_RATIO), f64::INFINITY);

            let mut is_nonzero = pivot.greater_than(0.0);
            for &u in factor.row(j) {
                is_nonzero = is_nonzero | !u.equals(0.0);
            }
            if (aliased & is_nonzero).any() {
                working.get_mut(original).drop_column(j, aliased);
            }
        })
    }

    /// The lanes in which the row `whitened` is outside the span of the training rows.
    #[inline(always)]
    pub fn is_needed_by(&self, whitened: &[Lanes<S>], leverage: Lanes<S>) -> Mask<S> {
        let mut needed = Mask::none(self.simd);
        for (j, &z) in whitened.iter().enumerate() {
            let is_outside_span =
                (z * z).greater_than(self.dropped_residuals[j] * leverage * ESTIMABILITY_FACTOR);
            needed = needed | (self.columns[j] & is_outside_span);
        }
        needed
    }
}

/// `sum(beta[i]^2 |x_i|^2)` over the leading columns `x_i`, excluding any intercept.
#[inline(always)]
fn scaled_squares<S: Simd>(simd: S, factor: &Factor<S>, beta: &[Lanes<S>]) -> Lanes<S> {
    let first = usize::from(factor.shape().intercept);
    let mut sum = Lanes::zero(simd);
    for i in first..beta.len() {
        let mut row = factor.pivot(i) * beta[i] * beta[i];
        if first == 1 {
            let mean = factor.mean(i) * beta[i];
            row = row.add_product(factor.pivot(0) * mean, mean);
        }
        for (&u, &beta) in factor.row(i).iter().zip(&beta[i + 1..]) {
            row = row.add_product(factor.pivot(i) * u * beta, u * beta);
        }
        sum += row;
    }
    sum
}

/// Whether a column with this `pivot`, `scatter` and `squares` is aliased, regardless of which
/// columns explain it.
#[inline(always)]
pub(super) fn is_rounding_error<S: Simd>(
    pivot: Lanes<S>,
    (scatter, squares): (Lanes<S>, Lanes<S>),
) -> Mask<S> {
    is_below_threshold(pivot, scatter, squares)
}

#[inline(always)]
fn is_below_threshold<S: Simd>(
    pivot: Lanes<S>,
    scatter: Lanes<S>,
    rounding_scale: Lanes<S>,
) -> Mask<S> {
    let threshold = (rounding_scale * ROUNDING_ERROR_RATIO)
        .max(scatter * MIN_SCATTER_RATIO + UNDERFLOW_THRESHOLD);
    !pivot.greater_than(threshold + MIN_PIVOT)
}

#[inline(always)]
pub(crate) fn may_be_aliased<S: Simd>(pivot: Lanes<S>, squares: Lanes<S>) -> Mask<S> {
    !pivot.greater_than(squares * LM_TOLERANCE + UNDERFLOW_THRESHOLD)
}
