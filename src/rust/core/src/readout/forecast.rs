//! The forecasts from one origin, with their standard deviations and status.

use std::ops::Range;

use pulp::Simd;

use crate::readout::estimates::Estimates;
use crate::readout::output::Sinks;
use crate::readout::reader::Visit;
use crate::readout::recursion::{recursion_columns, Recursion};
use crate::readout::statistic::{Regression, Statistic};
use crate::readout::targets::TargetReader;
use crate::simd::lanes::{dot, vectorized, zeros, Buffer, Lanes, Mask};
use crate::solve::solution::Solution;
use crate::spec::data::{Column, Data};
use crate::spec::error::RunError;
use crate::spec::named_enum::named_enum;

named_enum! {
    /// Why a forecast is missing or unreliable. The first variant that applies is reported.
    Status {
        /// The forecast is valid.
        Ok = "ok",
        /// The origin has fewer usable rows than `min_obs`.
        TooFewRows = "too_few_rows",
        /// The target lacks a predictor or its offset.
        MissingPredictor = "missing_predictor",
        /// The target needs a column that was aliased in training.
        NotEstimable = "not_estimable",
        /// There is a forecast, but no standard deviation.
        NoVariance = "no_variance",
    }
}

impl Status {
    /// The one-based code that represents the status in results.
    pub fn code(self) -> f64 {
        f64::from(self as u8 + 1)
    }
}

/// Indices into a target's extra columns, which follow the data's. Those from `RECURSION` on belong
/// to the recursion.
pub(crate) const OFFSET: usize = 0;
const WEIGHT: usize = 1;
const RECURSION: usize = 2;

pub(super) fn target_columns<'a>(regression: &Regression<'a>, data: &Data<'a>) -> Vec<Column<'a>> {
    let mut columns =
        vec![regression.offset, regression.target_data.weights.unwrap_or(data.weights)];
    columns.extend(recursion_columns(&regression.recursive_lags, &regression.all_derived(data)));
    columns
}

pub(super) struct Forecaster<'a, S: Simd> {
    simd: S,
    /// The result index of each statistic, if it is requested.
    forecast: Option<usize>,
    sd: Option<usize>,
    status: Option<usize>,
    leverage: Option<usize>,
    staggered: bool,
    targets: TargetReader<'a, S>,
    /// The target's row of the model matrix, then its offset.
    point: Buffer<S>,
    means: Buffer<S>,
    variances: Buffer<S>,
    recursion: Option<Recursion<'a, S>>,
}

impl<'a, S: Simd> Forecaster<'a, S> {
    pub fn new(simd: S, regression: &'a Regression<'a>, data: &Data<'a>) -> Self {
        let extras = target_columns(regression, data);
        let result =
            |statistic| regression.requested.iter().position(|&requested| requested == statistic);
        let zeros = |len| zeros(simd, len);
        Self {
            simd,
            forecast: result(Statistic::Forecast),
            sd: result(Statistic::ForecastSd),
            status: result(Statistic::Status),
            leverage: result(Statistic::Leverage),
            staggered: regression.staggered,
            targets: TargetReader::new(simd, &regression.target_data, data.width(), &extras),
            point: zeros(data.term_count() + 1),
            means: zeros(data.responses.len()),
            variances: zeros(data.responses.len()),
            recursion: Recursion::new(
                simd,
                &regression.recursive_lags,
                regression.all_derived(data),
                regression.cumulative.is_some(),
                data,
            ),
        }
    }

    #[inline(always)]
    pub fn forecast(
        &mut self,
        solution: &Solution<S>,
        estimates: &Estimates<S>,
        visit: &Visit<S>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        let Estimates { term_count, response_count, .. } = *estimates;
        let shift = solution.factor.shift();
        for target in 0..visit.slots.len() {
            visit.cancellation.check()?;
            let responses_at = self.responses_at(solution, target);
            if responses_at.is_empty() {
                continue;
            }
            let (values, extras) =
                self.targets.read(visit, target).split_at(term_count + response_count);
            let weight = extras[WEIGHT];
            for ((x, &value), &shift) in self.point[..term_count].iter_mut().zip(values).zip(shift)
            {
                *x = value - shift;
            }
            self.point[term_count] = extras[OFFSET];
            if let Some(recursion) = &mut self.recursion {
                recursion.substitute(target, &extras[RECURSION..], shift, &mut self.point);
            }
            // Excluded predictors may be missing at a target.
            for (x, excluded) in self.point.iter_mut().zip(solution.excluded()) {
                *x = excluded.select(0.0, *x);
            }
            for r in responses_at.clone() {
                let centred = dot(self.simd, solution.beta(r), &self.point);
                let forecast = centred + shift[term_count + r] + self.point[term_count];
                self.means[r] = estimates.has_min_obs.select(forecast, f64::NAN);
            }
            if let Some(recursion) = &mut self.recursion {
                recursion.record_means(&extras[RECURSION..], &mut self.means);
            }
            if let Some(result) = self.forecast {
                for r in responses_at {
                    sinks.put_target(result, self.column(r), target, self.means[r]);
                }
            }
            if self.sd.or(self.status).or(self.leverage).is_some() {
                self.write_diagnostics(solution, estimates, target, weight, sinks)?;
            }
        }
        Ok(())
    }

    /// The responses that are forecast at the origin's target with index `target`.
    #[inline(always)]
    fn responses_at(&self, solution: &Solution<S>, target: usize) -> Range<usize> {
        let Range { start, end } = solution.responses;
        if self.staggered {
            target.min(self.means.len() - 1).max(start)..end.min(target + 1)
        } else {
            start..end
        }
    }

    /// The result column of `response`.
    #[inline(always)]
    fn column(&self, response: usize) -> usize {
        if self.staggered {
            0
        } else {
            response
        }
    }

    fn write_diagnostics(
        &mut self,
        solution: &Solution<S>,
        estimates: &Estimates<S>,
        target: usize,
        weight: Lanes<S>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let uncertainty = &estimates.uncertainty;
            let point = &mut self.point[..estimates.term_count];
            solution.factor.whiten(point);
            let mut not_estimable = Mask::none(self.simd);
            if solution.any_aliased().any() {
                not_estimable = solution.aliasing.is_needed_by(point, uncertainty.leverage(point));
            }
            uncertainty.project(point);
            let leverage = uncertainty.product(point, point);
            let inverse_weight =
                weight.greater_than(0.0).select(Lanes::splat(self.simd, 1.0) / weight, 1.0);
            if let Some(recursion) = &mut self.recursion {
                not_estimable = recursion.propagate_not_estimable(not_estimable);
                recursion.propagate(
                    solution,
                    estimates,
                    point,
                    inverse_weight,
                    &mut self.variances,
                )?;
            } else {
                for (variance, &sigma2) in self.variances.iter_mut().zip(estimates.variance.iter())
                {
                    *variance = sigma2 * (inverse_weight + leverage);
                }
            }

            if let Some(result) = self.leverage {
                let column = self.column(solution.responses.start);
                sinks.put_target(result, column, target, not_estimable.select(f64::NAN, leverage));
            }
            for r in self.responses_at(solution, target) {
                let column = self.column(r);
                let (mean, variance) = (self.means[r], self.variances[r]);
                if let Some(result) = self.sd {
                    sinks.put_target(
                        result,
                        column,
                        target,
                        mean.is_nan().select(mean, variance.sqrt()),
                    );
                }
                if let Some(result) = self.status {
                    let mut status = Lanes::splat(self.simd, Status::Ok.code());
                    for (applies, reason) in [
                        (variance.is_nan(), Status::NoVariance),
                        (not_estimable, Status::NotEstimable),
                        (mean.is_nan(), Status::MissingPredictor),
                        (!estimates.has_min_obs, Status::TooFewRows),
                    ] {
                        status = applies.select(reason.code(), status);
                    }
                    sinks.put_target(result, column, target, status);
                }
            }
            Ok(())
        })
    }
}
