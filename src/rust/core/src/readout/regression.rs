//! The statistics of a regression at each origin.

use pulp::Simd;

use crate::linalg::state::{Layout, WeightSum};
use crate::readout::estimates::Estimates;
use crate::readout::forecast::Forecaster;
use crate::readout::output::Sinks;
use crate::readout::reader::{Reader, Visit};
use crate::readout::robust::RobustVariance;
use crate::readout::statistic::{Regression, Statistic};
use crate::simd::lanes::{vectorized, zeros, Lanes};
use crate::solve::criterion::Criterion;
use crate::solve::solution::Solution;
use crate::solve::solver::{SelectionSolver, Solver};
use crate::spec::data::Data;
use crate::spec::error::RunError;

pub(super) struct RegressionReader<'a, S: Simd> {
    simd: S,
    solver: Solver<S>,
    selection_solver: Option<SelectionSolver<'a, S>>,
    writer: ResultWriter<'a, S>,
}

/// Writes the requested statistics of a solution.
struct ResultWriter<'a, S: Simd> {
    regression: &'a Regression<'a>,
    estimates: Estimates<S>,
    forecaster: Forecaster<'a, S>,
    robust: Option<RobustVariance<'a, S>>,
}

impl<'a, S: Simd> RegressionReader<'a, S> {
    pub fn new(
        simd: S,
        regression: &'a Regression<'a>,
        data: &'a Data<'a>,
        layout: Layout,
    ) -> Self {
        let solver = Solver::new(simd, layout, data.term_count(), regression.method);
        let needs_uncertainty = regression.needs_uncertainty();
        let selection_solver =
            SelectionSolver::new(&solver, &regression.selection, layout, needs_uncertainty);
        let responses_per_model = data.responses.len() / regression.model_count(data);
        let writer = ResultWriter {
            regression,
            estimates: Estimates::new(simd, data, needs_uncertainty),
            forecaster: Forecaster::new(simd, regression, data),
            robust: (regression.reads_rows() && data.term_count() > 0)
                .then(|| RobustVariance::new(simd, regression.vcov, data, responses_per_model)),
        };
        Self { simd, solver, selection_solver, writer }
    }
}

impl<S: Simd> Reader<S> for RegressionReader<'_, S> {
    fn read(&mut self, visit: &Visit<S>, sinks: &mut Sinks) -> Result<(), RunError> {
        // The arms are compiled separately, so that term selection does not slow a fit without it.
        match &mut self.selection_solver {
            None => vectorized!(self.simd, {
                let solution =
                    self.solver.solve(visit.state, visit.squares_bound, visit.cancellation)?;
                self.writer.write(&solution, visit, sinks)
            }),
            Some(selection_solver) => vectorized!(self.simd, {
                let Visit { state, squares_bound, cancellation, .. } = *visit;
                for r in 0..self.writer.estimates.response_count {
                    let solution = selection_solver.solve(
                        &mut self.solver,
                        (state, r),
                        squares_bound,
                        cancellation,
                    )?;
                    self.writer.write(&solution, visit, sinks)?;
                }
                Ok(())
            }),
        }
    }
}

impl<S: Simd> ResultWriter<'_, S> {
    #[inline(always)]
    fn write(
        &mut self,
        solution: &Solution<S>,
        visit: &Visit<S>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        let min_obs = self.regression.min_obs.in_lanes(self.estimates.simd, visit.series);
        self.estimates.update(solution, min_obs)?;
        self.forecaster.forecast(solution, &self.estimates, visit, sinks)?;
        for (result, &statistic) in self.regression.requested.iter().enumerate() {
            match (statistic, &mut self.robust) {
                (Statistic::Forecast, _) => {}
                (Statistic::StdErrors, Some(robust)) => {
                    let variance = &self.estimates.variance[solution.responses.clone()];
                    let variances = robust.variances(solution, &visit.window, variance)?;
                    let responses = solution.responses.clone().zip(variance.iter().copied());
                    for (response_variances, response) in
                        variances.chunks(self.estimates.term_count).zip(responses)
                    {
                        write_std_errors(response_variances, response, result, solution, sinks);
                    }
                }
                _ => write_statistic(statistic, result, solution, &mut self.estimates, sinks)?,
            }
        }
        Ok(())
    }
}

/// Writes a response's standard errors, given its coefficients' `variances` divided by `sigma^2`.
#[inline(always)]
fn write_std_errors<S: Simd>(
    variances: &[Lanes<S>],
    (response, sigma_squared): (usize, Lanes<S>),
    result: usize,
    solution: &Solution<S>,
    sinks: &mut Sinks,
) {
    let sigma = sigma_squared.sqrt();
    for (j, variance) in variances.iter().enumerate() {
        let error = solution.aliased(j).select(f64::NAN, variance.sqrt() * sigma);
        sinks.put_column(result, response * variances.len() + j, error);
    }
}

/// Writes a per-origin statistic. [`Forecaster`] writes the per-target statistics.
fn write_statistic<S: Simd>(
    statistic: Statistic,
    result: usize,
    solution: &Solution<S>,
    estimates: &mut Estimates<S>,
    sinks: &mut Sinks,
) -> Result<(), RunError> {
    let Estimates { simd, term_count, has_min_obs, .. } = *estimates;
    let (responses, model) = (solution.responses.clone(), solution.responses.start);
    vectorized!(simd, {
        let state = solution.state;
        let zero_or_nan = has_min_obs.select(0.0, f64::NAN);
        match statistic {
            Statistic::Forecast
            | Statistic::ForecastSd
            | Statistic::Status
            | Statistic::Leverage => {}
            Statistic::Coefficients => {
                for r in responses {
                    for j in 0..term_count {
                        let value = solution.coefficient(r, j) + zero_or_nan;
                        let mut value = solution.aliased(j).select(f64::NAN, value);
                        if let Some(excluded) = solution.excluded().get(j) {
                            value = excluded.select(zero_or_nan, value);
                        }
                        sinks.put_column(result, r * term_count + j, value);
                    }
                }
            }
            Statistic::StdErrors => {
                let variances = estimates.uncertainty.variances(solution)?;
                for r in responses {
                    write_std_errors(
                        variances,
                        (r, estimates.variance[r]),
                        result,
                        solution,
                        sinks,
                    );
                }
            }
            Statistic::Covariance => {
                let mut block = zeros(simd, term_count * term_count);
                estimates.uncertainty.covariances(solution, 0, &mut block)?;
                sinks.put_response_block(result, model, &block);
            }
            Statistic::Sigma => {
                for r in responses {
                    sinks.put_column(result, r, estimates.variance[r].sqrt());
                }
            }
            Statistic::RSquared | Statistic::AdjustedRSquared => {
                let adjusted = statistic == Statistic::AdjustedRSquared;
                for r in responses {
                    solution.cancellation.check()?;
                    sinks.put_column(
                        result,
                        r,
                        estimates.r_squared(solution, r, adjusted) + zero_or_nan,
                    );
                }
            }
            Statistic::Df => {
                let rows_per_weight =
                    state.weight_sum(WeightSum::Decay) / state.weight_sum(WeightSum::DecaySquared);
                let df = estimates.uncertainty.residual_df * rows_per_weight;
                sinks.put_column(result, model, df.is_nan().select(0.0, df) + zero_or_nan);
            }
            Statistic::Rank => sinks.put_column(result, model, solution.rank()),
            Statistic::Rows => sinks.put_column(result, 0, state.weight_sum(WeightSum::Rows)),
            Statistic::EffectiveRows => sinks.put_column(result, 0, state.effective_rows()),
            Statistic::Aic | Statistic::Aicc | Statistic::Bic => {
                let criterion = match statistic {
                    Statistic::Aic => Criterion::Aic,
                    Statistic::Aicc => Criterion::Aicc,
                    _ => Criterion::Bic,
                };
                let (n, k) = (state.effective_rows(), solution.estimated_count());
                for r in responses {
                    solution.cancellation.check()?;
                    let v = solution.residual_product(r, r) / state.weight_sum(WeightSum::Decay);
                    sinks.put_column(result, r, criterion.in_lanes(n, k, v) + zero_or_nan);
                }
            }
            Statistic::Terms | Statistic::Lambda => {
                let is_terms = statistic == Statistic::Terms;
                let value = if is_terms { solution.estimated_count() } else { solution.lambda() };
                for r in responses {
                    sinks.put_column(result, r, value + zero_or_nan);
                }
            }
        }
        Ok(())
    })
}
