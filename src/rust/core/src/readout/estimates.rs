//! Values that several statistics of one origin share: the `min_obs` mask and the variances.

use pulp::Simd;

use crate::linalg::state::WeightSum;
use crate::simd::lanes::{zeros, Buffer, Lanes, Mask};
use crate::solve::covariance::CoefficientCovariance;
use crate::solve::solution::Solution;
use crate::spec::data::Data;
use crate::spec::error::RunError;

pub(super) struct Estimates<S: Simd> {
    pub simd: S,
    pub term_count: usize,
    pub response_count: usize,
    needs_uncertainty: bool,
    /// The lanes that have at least `min_obs` usable rows.
    pub has_min_obs: Mask<S>,
    pub uncertainty: CoefficientCovariance<S>,
    /// `sigma^2` of each response.
    pub variance: Buffer<S>,
}

impl<S: Simd> Estimates<S> {
    pub fn new(simd: S, data: &Data, needs_uncertainty: bool) -> Self {
        let (term_count, response_count) = (data.term_count(), data.responses.len());
        Self {
            simd,
            term_count,
            response_count,
            needs_uncertainty,
            has_min_obs: Mask::none(simd),
            uncertainty: CoefficientCovariance::new(simd, term_count),
            variance: zeros(simd, response_count),
        }
    }

    #[inline(always)]
    pub fn update(&mut self, solution: &Solution<S>, min_obs: Lanes<S>) -> Result<(), RunError> {
        self.has_min_obs = !solution.state.usable_row_count().less_than(min_obs);
        let mut nan_if_infinite = Lanes::zero(self.simd);
        for r in solution.responses.clone() {
            // The first coefficient depends on all the others, so it shows any overflow.
            nan_if_infinite +=
                solution.beta(r).first().map_or(nan_if_infinite, |&first| first * 0.0);
        }
        if (nan_if_infinite.is_nan() & self.has_min_obs).any() {
            return Err(RunError::Overflow);
        }
        if self.needs_uncertainty {
            self.uncertainty.prepare(solution)?;
            for r in solution.responses.clone() {
                solution.cancellation.check()?;
                self.variance[r] = self.error_covariance(solution, r, r);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn error_covariance(&self, solution: &Solution<S>, r: usize, s: usize) -> Lanes<S> {
        let product = solution.residual_product(r.min(s), r.max(s));
        self.has_min_obs.select(product / self.uncertainty.residual_df, f64::NAN)
    }

    /// `1 - RSS / TSS`, where `TSS` is centred if there is an intercept and otherwise uncentred.
    #[inline(always)]
    pub fn r_squared(&self, solution: &Solution<S>, r: usize, adjusted: bool) -> Lanes<S> {
        let (state, column) = (solution.state, self.term_count + r);
        let intercept = state.fit.shape().intercept;
        let total = state.fit.cross_product(usize::from(intercept), column, column);
        let mut residual_ratio = solution.residual_product(r, r) / total;
        if adjusted {
            let mut baseline = state.weight_sum(WeightSum::Decay);
            if intercept {
                let meat = state.meat.as_ref().unwrap_or(&state.fit);
                baseline = baseline - meat.pivot(0) / state.fit.pivot(0);
            }
            residual_ratio = residual_ratio * baseline / self.uncertainty.residual_df;
        }
        let is_null_model = solution.rank().equals(f64::from(u8::from(intercept)));
        is_null_model.select(0.0, Lanes::splat(self.simd, 1.0) - residual_ratio)
    }
}
