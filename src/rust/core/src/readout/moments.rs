//! Means and covariances. With the intercept first, the first row of `U` gives the mean and the
//! other rows factorise the scatter matrix.

use pulp::Simd;

use crate::linalg::factor::{Dim, Factor, MIN_PIVOT};
use crate::linalg::state::{Layout, State, WeightSum, MIN_TOTAL_WEIGHT};
use crate::pool::CancellationToken;
use crate::readout::output::{ResultShape, Sinks};
use crate::readout::reader::{Reader, Visit};
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes};
use crate::solve::covariance::CoefficientCovariance;
use crate::solve::solver::{Method, Solver};
use crate::spec::data::Data;
use crate::spec::error::RunError;
use crate::spec::named_enum::named_enum;

named_enum! {
    /// A weighted moment. `W` is the sum of the weights, and `W2` the sum of their squares.
    Moment {
        /// The weighted means.
        Mean = "mean",
        /// The weighted sums of products of deviations.
        Scatter = "scatter",
        /// `W`
        Weight = "weight",
        /// `W2`
        WeightSquared = "weight2",
        /// The covariance matrix.
        Covariance = "cov",
        /// The standard deviations.
        Sd = "sd",
        /// The correlation matrix.
        Correlation = "cor",
        /// The inverse of the covariance matrix.
        Precision = "precision",
        /// `W^2 / W2`
        EffectiveRows = "n_eff",
        /// The covariance matrix of the means.
        MeanCovariance = "mean_cov",
        /// Each target's squared distance from the origin's mean.
        Mahalanobis = "mahalanobis",
    }
}

impl Moment {
    /// Whether the moment is a square matrix over the variables.
    #[inline(always)]
    pub fn is_matrix(self) -> bool {
        use Moment::{Correlation, Covariance, MeanCovariance, Precision, Scatter};
        matches!(self, Scatter | Covariance | MeanCovariance | Correlation | Precision)
    }

    /// The number of values per origin or per target.
    #[inline(always)]
    pub(crate) fn size(self, variable_count: usize) -> usize {
        match self {
            Self::Mean | Self::Sd => variable_count,
            _ if self.is_matrix() => variable_count * variable_count,
            _ => 1,
        }
    }

    pub(crate) fn result_shape(self, data: &Data) -> ResultShape {
        let size = self.size(data.predictors.len());
        match self {
            Self::Mahalanobis => ResultShape::TargetColumns(size),
            _ if self.is_matrix() => ResultShape::OriginBlocks(size),
            _ => ResultShape::OriginColumns(size),
        }
    }
}

/// The moments to compute.
#[derive(Clone, Debug)]
pub struct Moments {
    /// One result is returned per element, in this order.
    pub requested: Vec<Moment>,
    /// Divide the scatter by `W - W2 / W`, not by `W`.
    pub unbiased: bool,
    /// Take cross products and distances about the mean, not about zero.
    pub centred: bool,
    /// With fewer usable rows, only the weights and the effective rows are given.
    pub min_obs: usize,
}

impl Moments {
    pub(super) fn reader<S: Simd>(
        &self,
        simd: S,
        data: &Data,
        layout: Layout,
    ) -> impl Reader<S> + '_ {
        let (term_count, variable_count) = (data.term_count(), data.predictors.len());
        let zeros = |len| zeros(simd, len);
        MomentReader {
            simd,
            moments: self,
            variable_count,
            solver: Solver::new(simd, layout, term_count, Method::LeastSquares),
            uncertainty: CoefficientCovariance::new(simd, term_count),
            uncentred: (!self.centred).then(|| Box::new(State::new(simd, layout))),
            point: zeros(term_count),
            block: zeros((variable_count * variable_count).max(1)),
        }
    }

    /// Whether [`Self::compute`] gives every requested moment directly from the state.
    pub(crate) fn needs_no_solver(&self) -> bool {
        let requires_solver =
            |moment: &Moment| matches!(moment, Moment::Precision | Moment::Mahalanobis);
        self.centred && !self.requested.iter().any(requires_solver)
    }

    /// Writes `moment`, which must need no solver, to `out`. `scratch` needs one element per
    /// variable.
    #[inline(always)]
    pub(super) fn compute<S: Simd>(
        &self,
        moment: Moment,
        state: &State<S, impl Dim>,
        scratch: &mut [Lanes<S>],
        out: &mut [Lanes<S>],
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let (fit, one) = (&state.fit, self.one_or_nan(state));
        let (weight, squares) = (fit.pivot(0), state.weight_sum(WeightSum::WeightSquared));
        // The squares of weights underflow long before the weights do.
        let weight2 = squares.greater_than(MIN_PIVOT).select(squares, f64::NAN);
        match moment {
            Moment::Weight => out[0] = weight,
            Moment::WeightSquared => out[0] = squares,
            Moment::EffectiveRows => {
                out[0] = weight.greater_than(0.0).select(weight * (weight / weight2), 0.0);
            }
            Moment::Mean => {
                for (j, mean) in out[..variable_count(fit)].iter_mut().enumerate() {
                    *mean = fit.mean(j + 1) * one;
                }
            }
            Moment::Sd => {
                let scale = self.covariance_scale(state);
                for (j, sd) in out[..variable_count(fit)].iter_mut().enumerate() {
                    *sd = (fit.cross_product(1, j + 1, j + 1) * scale).sqrt();
                }
            }
            Moment::Scatter => compute_scatter(fit, one, scratch, out, cancellation)?,
            Moment::Covariance => {
                compute_scatter(fit, self.covariance_scale(state), scratch, out, cancellation)?
            }
            Moment::MeanCovariance => {
                compute_scatter(
                    fit,
                    weight2 / weight / weight * self.covariance_scale(state),
                    scratch,
                    out,
                    cancellation,
                )?;
            }
            Moment::Correlation => {
                compute_scatter(fit, one, scratch, out, cancellation)?;
                convert_to_correlation(one, &mut scratch[..variable_count(fit)], out);
            }
            Moment::Precision | Moment::Mahalanobis => {
                unreachable!("`Precision` and `Mahalanobis` need a solver")
            }
        }
        Ok(())
    }

    /// One, or NaN in lanes with fewer than `min_obs` usable rows.
    #[inline(always)]
    fn one_or_nan<S: Simd>(&self, state: &State<S, impl Dim>) -> Lanes<S> {
        state.usable_row_count().less_than(self.min_obs.max(1) as f64).select(f64::NAN, 1.0)
    }

    /// The multiplier from scatter to covariance, or NaN in lanes with fewer than `min_obs` usable
    /// rows.
    #[inline(always)]
    fn covariance_scale<S: Simd>(&self, state: &State<S, impl Dim>) -> Lanes<S> {
        let (one, weight) = (self.one_or_nan(state), state.fit.pivot(0));
        if self.unbiased {
            one * unbiased_scale(weight, state.pairs)
        } else {
            one / weight
        }
    }
}

/// `1 / (W - W2 / W)`, or NaN where the weights of all rows but one are close to underflow.
#[inline(always)]
fn unbiased_scale<S: Simd>(weight: Lanes<S>, pairs: Lanes<S>) -> Lanes<S> {
    let scale = weight / (pairs * 2.0);
    let is_reliable =
        pairs.greater_than(MIN_PIVOT) & (scale * (weight + 1.0)).less_than(1.0 / MIN_TOTAL_WEIGHT);
    is_reliable.select(scale, f64::NAN)
}

/// The number of columns after the intercept: a compile-time constant for a `ConstShape`.
#[inline(always)]
fn variable_count<S: Simd>(fit: &Factor<S, impl Dim>) -> usize {
    fit.shape().column_count - 1
}

/// Writes the scatter matrix times `scale` to `out`.
#[inline(always)]
fn compute_scatter<S: Simd>(
    fit: &Factor<S, impl Dim>,
    scale: Lanes<S>,
    scratch: &mut [Lanes<S>],
    out: &mut [Lanes<S>],
    cancellation: &CancellationToken,
) -> Result<(), RunError> {
    let size = variable_count(fit);
    for j in 0..size {
        cancellation.check()?;
        // Column `j` of `U`, times `D`.
        let weighted = &mut scratch[..j];
        for (i, weighted) in weighted.iter_mut().enumerate() {
            *weighted = fit.pivot(i + 1) * fit.row(i + 1)[j - i - 1];
        }
        let grouped = size - (size - j) % 4;
        for k in (j..grouped).step_by(4) {
            compute_scatter_elements::<S, 4>(fit, weighted, k, scale, out);
        }
        for k in grouped..size {
            compute_scatter_elements::<S, 1>(fit, weighted, k, scale, out);
        }
    }
    Ok(())
}

/// Writes elements `(j, k..k + N)` of the scaled scatter matrix and their transposes, where
/// `j = weighted.len()`.
#[inline(always)]
fn compute_scatter_elements<S: Simd, const N: usize>(
    fit: &Factor<S, impl Dim>,
    weighted: &[Lanes<S>],
    k: usize,
    scale: Lanes<S>,
    out: &mut [Lanes<S>],
) {
    let (size, j) = (variable_count(fit), weighted.len());
    let mut sums = [fit.pivot(j + 1); N];
    for (sum, column) in sums.iter_mut().zip(k..) {
        if column > j {
            *sum = *sum * fit.row(j + 1)[column - j - 1];
        }
    }
    // Each row of the factor is one shorter than the last.
    let mut rest = &fit.rows_from(1)[k..];
    for (i, &weighted) in weighted.iter().enumerate() {
        for (sum, &u) in sums.iter_mut().zip(&rest[..N]) {
            *sum = sum.add_product(weighted, u);
        }
        rest = &rest[size - i - 1..];
    }
    for (&sum, column) in sums.iter().zip(k..) {
        out[j * size + column] = sum * scale;
        out[column * size + j] = sum * scale;
    }
}

/// Converts the scatter matrix in `block` to correlations. `one` is NaN in lanes with too few rows.
#[inline(always)]
fn convert_to_correlation<S: Simd>(one: Lanes<S>, scales: &mut [Lanes<S>], block: &mut [Lanes<S>]) {
    let size = scales.len();
    for (j, scale) in scales.iter_mut().enumerate() {
        let scatter = block[j * size + j];
        *scale = scatter.greater_than(0.0).select(one / scatter.sqrt(), f64::NAN);
    }
    for j in 0..size {
        for k in 0..size {
            let scale = scales[j] * scales[k];
            let value = block[j * size + k] * scale;
            let value =
                value.greater_than(1.0).select(1.0, value.less_than(-1.0).select(-1.0, value));
            block[j * size + k] = if j == k { scale.is_nan().select(scale, one) } else { value };
        }
    }
}

struct MomentReader<'a, S: Simd> {
    simd: S,
    moments: &'a Moments,
    variable_count: usize,
    solver: Solver<S>,
    uncertainty: CoefficientCovariance<S>,
    /// A scratch copy of the state, if uncentred moments are requested.
    uncentred: Option<Box<State<S>>>,
    point: Buffer<S>,
    block: Buffer<S>,
}

impl<S: Simd> Reader<S> for MomentReader<'_, S> {
    fn read(&mut self, visit: &Visit<S>, sinks: &mut Sinks) -> Result<(), RunError> {
        if let Some(mut state) = self.uncentred.take() {
            vectorized!(self.simd, {
                state.copy_from(visit.state);
                state.fit.uncentre();
            });
            let about_zero = Visit { state: &state, slots: visit.slots.clone(), ..*visit };
            self.write(&about_zero, visit.state, sinks)?;
            self.uncentred = Some(state);
            Ok(())
        } else {
            self.write(visit, visit.state, sinks)
        }
    }
}

impl<S: Simd> MomentReader<'_, S> {
    /// Writes the means from `centred`, and every other moment from `visit.state`.
    #[inline(always)]
    fn write(
        &mut self,
        visit: &Visit<S>,
        centred: &State<S>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let moments = self.moments;
            for (result, &moment) in moments.requested.iter().enumerate() {
                let state = if moment == Moment::Mean { centred } else { visit.state };
                match moment {
                    Moment::Mahalanobis => {
                        self.write_distances(visit, result, sinks)?;
                        continue;
                    }
                    Moment::Precision => self.compute_precision(visit)?,
                    _ => moments.compute(
                        moment,
                        state,
                        &mut self.point,
                        &mut self.block,
                        visit.cancellation,
                    )?,
                }
                let values = &self.block[..moment.size(self.variable_count)];
                if moment.is_matrix() {
                    sinks.put_block(result, values);
                } else {
                    for (j, &value) in values.iter().enumerate() {
                        sinks.put_column(result, j, value);
                    }
                }
            }
            Ok(())
        })
    }

    /// The inverse of the scatter matrix is the slopes' block of `(X'WX)^-1`.
    fn compute_precision(&mut self, visit: &Visit<S>) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let solution =
                self.solver.solve(visit.state, visit.squares_bound, visit.cancellation)?;
            self.uncertainty.prepare(&solution)?;
            self.uncertainty.covariances(&solution, 1, &mut self.block)?;
            let divisor = Lanes::splat(self.simd, 1.0) / self.moments.covariance_scale(visit.state);
            let scale = solution.any_aliased().select(f64::NAN, divisor);
            for value in self.block.iter_mut() {
                *value = *value * scale;
            }
            Ok(())
        })
    }

    fn write_distances(
        &mut self,
        visit: &Visit<S>,
        result: usize,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let solution =
                self.solver.solve(visit.state, visit.squares_bound, visit.cancellation)?;
            self.uncertainty.prepare(&solution)?;
            let divisor = Lanes::splat(self.simd, 1.0) / self.moments.covariance_scale(visit.state);
            let scale = solution.any_aliased().select(f64::NAN, divisor);
            for (target, slot) in visit.slots.clone().enumerate() {
                visit.cancellation.check()?;
                let shifted = visit.tile.values(slot).iter().zip(solution.factor.shift());
                for (x, (&value, &shift)) in self.point.iter_mut().zip(shifted) {
                    *x = value - shift;
                }
                solution.factor.whiten(&mut self.point);
                self.point[0] = Lanes::zero(self.simd);
                sinks.put_target(result, 0, target, self.uncertainty.leverage(&self.point) * scale);
            }
            Ok(())
        })
    }
}
