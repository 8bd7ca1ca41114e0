//! The covariance of the coefficients, and the residual degrees of freedom.
//!
//! Let `A` be the penalised cross product at weights `d w`, and `B` the unpenalised one at weights
//! `d^2 w`. The covariance is the sandwich `sigma^2 A^-1 B A^-1`, where `B` is the *meat*. Without
//! decay or a penalty, `B = A`. To *whiten* a row `x` is to solve `U'z = x`, with `U` from the
//! factor of `A`.

use pulp::Simd;

use crate::linalg::factor::{Factor, GROUP_SIZE, MIN_PIVOT};
use crate::linalg::state::WeightSum;
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes};
use crate::solve::solution::Solution;
use crate::spec::error::RunError;

/// Residual degrees of freedom below this fraction of `sum(d)` are lost to cancellation.
const MIN_DF_RATIO: f64 = 1e-12;

pub(crate) struct CoefficientCovariance<S: Simd> {
    simd: S,
    term_count: usize,
    inverses: Buffer<S>,
    /// The rows of `B`'s factor, whitened by `A`'s factor and divided by its pivots. Empty if
    /// `B = A`.
    sandwich: Buffer<S>,
    /// The weights of the inner product between projections.
    metric: Buffer<S>,
    /// The inverse pivot of each column that has decayed until it underflows in `B`, and otherwise
    /// zero.
    underflow_inverses: Buffer<S>,
    /// A group of rows in column-major order. Processing them together reduces loads of the factor.
    rows: Buffer<S>,
    /// The variance of each coefficient divided by `sigma^2`. Valid if `has_variances`.
    variances: Buffer<S>,
    has_variances: bool,
    /// The divisor in `sigma^2 = RSS / residual_df`. NaN if no degrees of freedom remain.
    pub residual_df: Lanes<S>,
}

impl<S: Simd> CoefficientCovariance<S> {
    pub fn new(simd: S, term_count: usize) -> Self {
        let per_term = || zeros(simd, term_count);
        Self {
            simd,
            term_count,
            inverses: per_term(),
            sandwich: zeros(simd, 0),
            metric: per_term(),
            underflow_inverses: per_term(),
            rows: zeros(simd, GROUP_SIZE * term_count),
            variances: per_term(),
            has_variances: false,
            residual_df: Lanes::zero(simd),
        }
    }

    /// Must be called with each new `solution`, before any other method.
    pub fn prepare(&mut self, solution: &Solution<S>) -> Result<(), RunError> {
        self.has_variances = false;
        vectorized!(self.simd, {
            let state = solution.state;
            let ridge = solution.ridge;
            let first_penalised = usize::from(state.fit.shape().intercept);
            solution.invert_pivots(&mut self.inverses);

            let mut model_df = match state.meat.as_ref().or((ridge > 0.0).then_some(&state.fit)) {
                Some(meat) => self.prepare_sandwich(solution, meat)?,
                None => {
                    self.metric.copy_from_slice(&self.inverses);
                    solution.rank()
                }
            };
            let mut unpenalised_count = solution.rank();
            if ridge > 0.0 {
                // E[RSS] / sigma^2 = sum(d) - tr(A^-1 B) - ridge tr(A^-1 B A^-1), with the last
                // trace over the penalised columns. Without decay this is n - 2 tr(H) + tr(H^2).
                for &variance in &self.variances(solution)?[first_penalised..] {
                    model_df += variance * ridge;
                }
                unpenalised_count = Lanes::splat(self.simd, first_penalised as f64);
            }
            let total = state.weight_sum(WeightSum::Decay);
            let remaining_df = total - model_df;
            let has_excess_rows = state.weight_sum(WeightSum::Rows).greater_than(unpenalised_count);
            self.residual_df = (has_excess_rows & remaining_df.greater_than(total * MIN_DF_RATIO))
                .select(remaining_df, f64::NAN);
            Ok(())
        })
    }

    /// Fills `sandwich`, and returns `tr(A^-1 B)`.
    #[inline(always)]
    fn prepare_sandwich(
        &mut self,
        solution: &Solution<S>,
        meat: &Factor<S>,
    ) -> Result<Lanes<S>, RunError> {
        let (term_count, zero) = (self.term_count, Lanes::zero(self.simd));
        let mut trace = zero;
        self.sandwich.resize(term_count * term_count, zero);
        for first in (0..term_count).step_by(GROUP_SIZE) {
            solution.cancellation.check()?;
            self.rows[first * GROUP_SIZE..].fill(zero);
            for (r, i) in (first..term_count).take(GROUP_SIZE).enumerate() {
                let row = self.rows[i * GROUP_SIZE + r..].iter_mut().step_by(GROUP_SIZE);
                meat.write_row(i, solution.factor.shift(), row);
            }
            solution.factor.whiten_rows::<GROUP_SIZE>(first, &mut self.rows);
            for (r, i) in (first..term_count).take(GROUP_SIZE).enumerate() {
                let weight = meat.pivot(i);
                for k in i..term_count {
                    let (z, inverse) = (self.rows[k * GROUP_SIZE + r], self.inverses[k]);
                    trace = trace.add_product(weight * z, z * inverse);
                    self.sandwich[i * term_count + k] = z * inverse;
                }
                self.metric[i] = weight;
                self.underflow_inverses[i] = zero;
                if solution.ridge == 0.0 && weight.less_than(MIN_PIVOT).any() {
                    let underflowed = meat.squares(i).0.less_than(MIN_PIVOT);
                    self.underflow_inverses[i] = underflowed.select(self.inverses[i], 0.0);
                }
            }
        }
        Ok(trace)
    }

    /// `x' A^-1 x` for a whitened `x`.
    #[inline(always)]
    pub fn leverage(&self, whitened: &[Lanes<S>]) -> Lanes<S> {
        weighted_product(self.simd, &self.inverses, whitened, whitened)
    }

    /// Maps a whitened `x` linearly to the vector whose [`Self::product`] with itself is
    /// `x' A^-1 B A^-1 x`.
    #[inline(always)]
    pub fn project(&self, whitened: &mut [Lanes<S>]) {
        self.project_rows::<1>(0, whitened);
    }

    /// Projects `R` whitened, column-major `rows` that are zero before column `from`.
    #[inline(always)]
    fn project_rows<const R: usize>(&self, from: usize, rows: &mut [Lanes<S>]) {
        if self.sandwich.is_empty() {
            return;
        }
        let underflow_leverage =
            weighted_squares::<S, R>(self.simd, &self.underflow_inverses, rows);
        for (i, weights) in self.sandwich.chunks_exact(self.term_count).enumerate() {
            let first = i.max(from);
            let mut sums = [Lanes::zero(self.simd); R];
            for (&weight, column) in
                weights[first..].iter().zip(rows[first * R..].chunks_exact(R)).rev()
            {
                for r in 0..R {
                    sums[r] = sums[r].add_product(weight, column[r]);
                }
            }
            for r in 0..R {
                rows[i * R + r] = underflow_leverage[r].greater_than(1.0).select(f64::NAN, sums[r]);
            }
        }
    }

    #[inline(always)]
    pub fn product(&self, a: &[Lanes<S>], b: &[Lanes<S>]) -> Lanes<S> {
        weighted_product(self.simd, &self.metric, a, b)
    }

    /// Fills `rows` with the projections of the vectors that select coefficients
    /// `first..first + GROUP_SIZE`.
    #[inline(always)]
    fn project_coefficients(
        &mut self,
        solution: &Solution<S>,
        first: usize,
    ) -> Result<(), RunError> {
        solution.cancellation.check()?;
        let zero = Lanes::zero(self.simd);
        let mut rows = std::mem::replace(&mut self.rows, Buffer::new(0));
        rows.fill(zero);
        if first == 0 {
            // The intercept is the fitted value at `x = 0`, where each shifted column equals
            // `-shift`.
            for (column, &shift) in rows.chunks_exact_mut(GROUP_SIZE).zip(solution.factor.shift()) {
                column[0] = zero - shift;
            }
        }
        for (r, j) in (first..self.term_count).take(GROUP_SIZE).enumerate() {
            rows[j * GROUP_SIZE + r] = zero + 1.0;
        }
        solution.factor.whiten_rows::<GROUP_SIZE>(first, &mut rows);
        self.project_rows::<GROUP_SIZE>(first, &mut rows);
        self.rows = rows;
        Ok(())
    }

    /// The variance of each coefficient, divided by `sigma^2`.
    pub fn variances(&mut self, solution: &Solution<S>) -> Result<&[Lanes<S>], RunError> {
        if !std::mem::replace(&mut self.has_variances, true) {
            vectorized!(self.simd, {
                for first in (0..self.term_count).step_by(GROUP_SIZE) {
                    self.project_coefficients(solution, first)?;
                    let sums =
                        weighted_squares::<S, GROUP_SIZE>(self.simd, &self.metric, &self.rows);
                    for (variance, sum) in self.variances[first..].iter_mut().zip(sums) {
                        *variance = sum;
                    }
                }
                Ok(())
            })?;
        }
        Ok(&self.variances)
    }

    /// Writes the covariance matrix of coefficients `first..`, divided by `sigma^2`, to `out`.
    pub fn covariances(
        &mut self,
        solution: &Solution<S>,
        first: usize,
        out: &mut [Lanes<S>],
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let (term_count, size) = (self.term_count, self.term_count - first);
            let mut projections = zeros(self.simd, size * term_count);
            for j in 0..size {
                if j % GROUP_SIZE == 0 {
                    self.project_coefficients(solution, first + j)?;
                }
                for i in 0..term_count {
                    projections[j * term_count + i] = self.rows[i * GROUP_SIZE + j % GROUP_SIZE];
                }
                for k in 0..=j {
                    let product = self
                        .product(&projections[j * term_count..], &projections[k * term_count..]);
                    let aliased = solution.aliased(first + j) | solution.aliased(first + k);
                    out[j * size + k] = aliased.select(f64::NAN, product);
                    out[k * size + j] = out[j * size + k];
                }
            }
            Ok(())
        })
    }
}

/// `sum(weights[j] * row[j]^2)` for each of `R` column-major `rows`.
#[inline(always)]
fn weighted_squares<S: Simd, const R: usize>(
    simd: S,
    weights: &[Lanes<S>],
    rows: &[Lanes<S>],
) -> [Lanes<S>; R] {
    let mut sums = [Lanes::zero(simd); R];
    for (&weight, column) in weights.iter().zip(rows.chunks_exact(R)) {
        for r in 0..R {
            sums[r] = sums[r].add_product(weight * column[r], column[r]);
        }
    }
    sums
}

#[inline(always)]
fn weighted_product<S: Simd>(
    simd: S,
    weights: &[Lanes<S>],
    a: &[Lanes<S>],
    b: &[Lanes<S>],
) -> Lanes<S> {
    let mut sum = Lanes::zero(simd);
    for ((&weight, &a), &b) in weights.iter().zip(a).zip(b) {
        sum = sum.add_product(weight * a, b);
    }
    sum
}

#[cfg(test)]
mod tests {
    use pulp::Scalar;

    use super::*;
    use crate::linalg::factor::Shape;
    use crate::linalg::state::{Layout, State};
    use crate::pool::CancellationToken;
    use crate::solve::solver::{Method, Solver};

    #[test]
    fn every_cubic_step_checks_for_cancellation() {
        let (simd, cancellation, expected) =
            (Scalar::new(), CancellationToken::default(), Some(RunError::Interrupted));
        let layout = Layout {
            fit: Shape::full(3, true),
            meat: Some(Shape::full(3, true)),
            pairs: false,
            sums: 0,
        };
        let (state, squares_bound) = (State::new(simd, layout), zeros(simd, 3));
        let solver = |method| Solver::new(simd, layout, 3, method);
        let (mut first, mut uncertainty) =
            (solver(Method::LeastSquares), CoefficientCovariance::new(simd, 3));
        let solution = first.solve(&state, &squares_bound, &cancellation).unwrap();
        cancellation.cancel();
        assert_eq!(
            solver(Method::LeastSquares).solve(&state, &squares_bound, &cancellation).err(),
            expected
        );
        assert_eq!(solver(Method::Ridge(1.0)).solve(&state, &[], &cancellation).err(), expected);
        assert_eq!(uncertainty.prepare(&solution).err(), expected);
        assert_eq!(uncertainty.variances(&solution).err(), expected);
        assert_eq!(uncertainty.covariances(&solution, 0, &mut zeros(simd, 9)).err(), expected);
    }
}
