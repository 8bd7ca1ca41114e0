//! Follows each lane's lasso path to the selected penalty, and returns the model there.

use pulp::Simd;

use crate::linalg::factor::Shape;
use crate::linalg::state::{State, WeightSum};
use crate::pool::CancellationToken;
use crate::simd::lanes::{dot, vectorized, Lanes};
use crate::solve::criterion::Criterion;
use crate::solve::lasso::path::Path;
use crate::solve::lasso::problem::Problem;
use crate::solve::selector::{SelectedModel, TermSelector};
use crate::solve::working::WorkingFactor;
use crate::spec::error::RunError;

/// The lasso penalty, on glmnet's scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lambda {
    /// The same penalty at every origin.
    Fixed(f64),
    /// The knot of the path that minimises this criterion.
    Best(Criterion),
}

/// A path normally has a few knots per column. One that reaches this limit is cycling on rounding
/// error, and gives no estimates.
const MAX_KNOTS_PER_SLOPE: usize = 100;
/// The search for the best knot stops once a model with this many fewer columns could not be best,
/// even with the residual sum of squares of the full least-squares fit.
const MAX_DROPPED_COLUMNS: usize = 8;

pub(crate) struct Lasso<S: Simd> {
    lambda: Lambda,
    ridge: f64,
    /// The index of the first slope: 1 with an intercept, and 0 without.
    first_slope: usize,
    working: WorkingFactor<S>,
    problem: Problem<S>,
    path: Path,
    /// One model per response. All are fitted together, so that each lane's Gram matrix is
    /// extracted once.
    models: Vec<SelectedModel<S>>,
    /// The pairs `(slope index, coefficient)` of the current model's nonzero slopes.
    slopes: Vec<(usize, f64)>,
    /// The criterion's penalty for each number of slopes, at sample size `effective_rows`.
    penalties: Vec<f64>,
    effective_rows: f64,
}

impl<S: Simd> Lasso<S> {
    pub fn new(simd: S, lambda: Lambda, shape: Shape, term_count: usize, ridge: f64) -> Self {
        let (first_slope, response_count) =
            (usize::from(shape.intercept), shape.column_count - term_count);
        Self {
            lambda,
            ridge,
            first_slope,
            working: WorkingFactor::new(simd, shape),
            problem: Problem::new(simd, term_count - first_slope, response_count),
            path: Path::new(term_count - first_slope),
            models: (0..response_count).map(|_| SelectedModel::new(simd, term_count)).collect(),
            slopes: Vec::with_capacity(term_count),
            penalties: vec![0.0; term_count - first_slope + 1],
            effective_rows: f64::NAN,
        }
    }

    #[inline(always)]
    fn fit_all(
        &mut self,
        state: &State<S>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let (simd, first_slope, term_count) =
            (self.problem.simd, self.first_slope, self.first_slope + self.problem.slope_count);
        self.working.reset();
        if self.ridge > 0.0 {
            self.working.get_mut(&state.fit).penalise(
                first_slope..term_count,
                self.ridge,
                cancellation,
            )?;
        }
        self.problem.load(self.working.get(&state.fit), state, cancellation)?;
        for model in &mut self.models {
            model.beta.fill(Lanes::zero(simd));
        }
        // For unit-norm columns, `level = lambda * scale`, with `lambda` on glmnet's scale.
        let scale = state.total_weight().sqrt();
        for (lane, &scale) in scale.as_slice().iter().enumerate() {
            self.problem.select_lane(lane);
            for response in 0..self.models.len() {
                self.path.start(&self.problem, response);
                let lambda = match self.lambda {
                    Lambda::Fixed(lambda) => {
                        self.advance_to(lambda * scale, cancellation)?.map(|_| lambda)
                    }
                    Lambda::Best(criterion) => {
                        let level = self.find_best(criterion, state, lane, cancellation)?;
                        level.map(|level| level / scale)
                    }
                };
                let model = &mut self.models[response];
                model.lambda.as_mut_slice()[lane] = lambda.unwrap_or(f64::NAN);
                for &(j, beta) in &self.slopes {
                    model.beta[first_slope + j].as_mut_slice()[lane] =
                        lambda.map_or(f64::NAN, |_| beta);
                }
            }
        }
        for (column, model) in (term_count..).zip(&mut self.models) {
            for j in first_slope..term_count {
                model.excluded[j] = model.beta[j].equals(0.0);
            }
            if first_slope == 1 {
                let means = state.fit.row(0);
                model.beta[0] = means[column - 1] - dot(simd, means, &model.beta[1..]);
            }
        }
        Ok(())
    }

    /// Saves the slopes at level `end`, and returns that level, or `None` if the path cycles.
    #[inline(always)]
    fn advance_to(
        &mut self,
        end: f64,
        cancellation: &CancellationToken,
    ) -> Result<Option<f64>, RunError> {
        for _ in 0..MAX_KNOTS_PER_SLOPE * (self.problem.slope_count + 1) {
            if self.path.level <= end {
                return Ok(Some(self.save_slopes()));
            }
            cancellation.check()?;
            self.path.advance(&self.problem, end);
        }
        self.save_slopes();
        Ok(None)
    }

    /// Saves the slopes at the best knot, and returns its level. Ties go to the earlier knot.
    #[inline(always)]
    fn find_best(
        &mut self,
        criterion: Criterion,
        state: &State<S>,
        lane: usize,
        cancellation: &CancellationToken,
    ) -> Result<Option<f64>, RunError> {
        let weight_sum = |weight_sum| state.weight_sum(weight_sum).as_slice()[lane];
        let n = weight_sum(WeightSum::Decay).powi(2) / weight_sum(WeightSum::DecaySquared);
        if n != std::mem::replace(&mut self.effective_rows, n) {
            for (k, penalty) in (self.first_slope..).zip(&mut self.penalties) {
                *penalty = criterion.penalty(n, k as f64);
            }
        }
        // With ridge, `min_rss` includes the penalty and so is no lower bound.
        let fit_lower_bound =
            n * if self.ridge > 0.0 { 0.0 } else { self.path.min_rss(&self.problem) }.ln();
        let (mut best, mut level) =
            (n * self.path.rss.ln() + self.penalties[0], self.save_slopes());
        for _ in 0..MAX_KNOTS_PER_SLOPE * (self.problem.slope_count + 1) {
            if self.path.level <= 0.0 {
                return Ok(Some(level));
            }
            cancellation.check()?;
            self.path.advance(&self.problem, 0.0);
            let count = self.path.nonzero_count();
            let min_penalty = self.penalties[count.saturating_sub(MAX_DROPPED_COLUMNS)];
            if min_penalty == f64::INFINITY || fit_lower_bound + min_penalty > best {
                return Ok(Some(level));
            }
            // A saturated model has no residual degrees of freedom, so it cannot be scored.
            let is_saturated = (self.first_slope + count) as f64 >= weight_sum(WeightSum::Rows);
            if is_saturated || fit_lower_bound + self.penalties[count] > best {
                continue;
            }
            let value = n * self.residual_squares().ln() + self.penalties[count];
            if value < best {
                (best, level) = (value, self.save_slopes());
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn residual_squares(&self) -> f64 {
        if self.ridge == 0.0 {
            return self.path.rss;
        }
        let squared_norm: f64 =
            self.path.coefficients(&self.problem).map(|(_, beta)| beta * beta).sum();
        (self.path.rss - self.ridge * squared_norm).max(self.path.rss * f64::EPSILON)
    }

    /// Saves the path's current slopes, and returns its level.
    #[inline(always)]
    fn save_slopes(&mut self) -> f64 {
        self.slopes.clear();
        self.slopes.extend(self.path.coefficients(&self.problem));
        self.path.level
    }
}

impl<S: Simd> TermSelector<S> for Lasso<S> {
    fn provides_coefficients(&self) -> bool {
        true
    }

    fn select_terms(
        &mut self,
        state: &State<S>,
        response: usize,
        selected: &mut SelectedModel<S>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        if response == 0 {
            vectorized!(self.problem.simd, self.fit_all(state, cancellation))?;
        }
        std::mem::swap(selected, &mut self.models[response]);
        Ok(())
    }
}
