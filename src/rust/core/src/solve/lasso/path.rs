//! The exact lasso path for one response: least angle regression with drops (Efron et al. 2004).
//!
//! It minimises `|y - Xb|^2 / 2 + level * sum(|b|)`. Between knots the coefficients are linear in
//! `level`, and at each knot one column enters or leaves the active set.

use pulp::Simd;

use crate::solve::aliasing::ROUNDING_ERROR_RATIO;
use crate::solve::lasso::active::{add_multiple, dot, ActiveSet, CANCELLATION_TOLERANCE};
use crate::solve::lasso::problem::Problem;

/// Knots closer than this fraction of `level` are tied, and the lowest column index moves first.
const TIE_TOLERANCE: f64 = 1e-12;
/// Correlations below this fraction of the residual norm are rounding error.
const ROUNDING_TOLERANCE: f64 = 1e-15;
/// A coefficient whose square is below this fraction of `total_ss` is treated as zero.
const ZERO_TOLERANCE: f64 = 1e-28;

/// The vector fields are indexed in the order of `active.order`.
pub(super) struct Path {
    active: ActiveSet,
    /// The response's column in the problem.
    response: usize,
    pub level: f64,
    /// The residual sum of squares, including any ridge penalty.
    pub rss: f64,
    total_ss: f64,
    beta: Vec<f64>,
    /// Each column's product with the residual.
    correlations: Vec<f64>,
    /// The derivative of each correlation with respect to `level`. For an active column it is the
    /// sign.
    rates: Vec<f64>,
    /// `R^-T` times the signs.
    whitened: Vec<f64>,
    /// The derivative of `beta` with respect to `-level`.
    direction: Vec<f64>,
    /// The decrease in `level` at which each column would enter or leave.
    step_sizes: Vec<f64>,
    /// The number of columns, at the end of `active.order`, that are dependent on the active ones.
    dependent_count: usize,
    residual: Vec<f64>,
}

impl Path {
    pub fn new(slope_count: usize) -> Self {
        let per_slope = || vec![0.0; slope_count];
        Self {
            active: ActiveSet::new(slope_count),
            response: 0,
            level: 0.0,
            rss: 0.0,
            total_ss: 0.0,
            beta: per_slope(),
            correlations: per_slope(),
            rates: per_slope(),
            whitened: per_slope(),
            direction: per_slope(),
            step_sizes: per_slope(),
            dependent_count: 0,
            residual: per_slope(),
        }
    }

    /// Resets the path to the first knot, where every coefficient is zero.
    #[inline(always)]
    pub fn start<S: Simd>(&mut self, problem: &Problem<S>, response: usize) {
        self.active.clear();
        (self.response, self.dependent_count) = (problem.slope_count + response, 0);
        self.correlations.copy_from_slice(problem.products(self.response));
        self.rates.fill(0.0);
        self.level = self.correlations.iter().fold(0.0, |level, c| c.abs().max(level));
        self.rss = self.compute_residual(problem);
        self.total_ss = self.rss;
    }

    /// The lower bound on `rss`, attained by least squares.
    #[inline(always)]
    pub fn min_rss<S: Simd>(&self, problem: &Problem<S>) -> f64 {
        problem.min_rss(self.response)
    }

    /// After a tie, an active column's coefficient can stay at zero up to rounding error.
    #[inline(always)]
    fn is_nonzero(&self, beta: f64) -> bool {
        beta * beta > self.total_ss * ZERO_TOLERANCE
    }

    /// The number of nonzero coefficients.
    #[inline(always)]
    pub fn nonzero_count(&self) -> usize {
        self.beta[..self.active.len].iter().filter(|&&beta| self.is_nonzero(beta)).count()
    }

    /// The pairs `(slope index, coefficient)` of the nonzero slopes, on the original scale.
    #[inline(always)]
    pub fn coefficients<'a, S: Simd>(
        &'a self,
        problem: &'a Problem<S>,
    ) -> impl Iterator<Item = (usize, f64)> + 'a {
        let active = self.active.order.iter().zip(&self.beta[..self.active.len]);
        active
            .filter(|(_, &beta)| self.is_nonzero(beta))
            .map(|(&j, beta)| (j, beta * problem.scale(j)))
    }

    /// Advances to the next knot, or to the level `end` if that comes first.
    #[inline(always)]
    pub fn advance<S: Simd>(&mut self, problem: &Problem<S>, end: f64) {
        let k = self.active.len;
        self.direction[..k].copy_from_slice(&self.whitened[..k]);
        self.active.back_substitute(&mut self.direction);
        let curvature = dot(&self.whitened[..k], &self.whitened[..k]);
        let end = end.max(self.next_refinement_level(curvature));
        let knot = self.next_knot(end);
        let level = knot.map_or(end, |(_, step_size)| self.level - step_size);
        let step_size = self.level - level;
        add_multiple(&mut self.beta[..k], step_size, &self.direction);
        add_multiple(&mut self.correlations, -step_size, &self.rates);
        self.rss -= step_size * (self.level + level) * curvature;
        self.level = level;
        if let Some((index, _)) = knot.filter(|&(index, _)| index < k) {
            self.remove(index);
        }
        if self.active.is_collinear || self.rss < self.total_ss * CANCELLATION_TOLERANCE {
            self.refine(problem);
        }
        if let Some((index, _)) = knot.filter(|&(index, _)| index >= k) {
            self.add(problem, index);
        }
    }

    /// Returns a level at which to stop and refine, or zero. Near an exact fit, knots may be too
    /// small relative to `level` to be resolved from it.
    #[inline(always)]
    fn next_refinement_level(&self, curvature: f64) -> f64 {
        let least_squares_rss = self.rss - self.level * self.level * curvature;
        let has_more = self.active.len + self.dependent_count < self.rates.len();
        let needs_refinement =
            has_more && least_squares_rss < self.total_ss * CANCELLATION_TOLERANCE;
        if needs_refinement && self.level > self.min_knot_level() {
            self.level * CANCELLATION_TOLERANCE
        } else {
            0.0
        }
    }

    /// The level below which there are no knots.
    #[inline(always)]
    fn min_knot_level(&self) -> f64 {
        if self.rss > self.total_ss * ROUNDING_ERROR_RATIO {
            self.rss.sqrt() * ROUNDING_TOLERANCE
        } else {
            f64::INFINITY
        }
    }

    /// The index of the next column to enter or leave before `end`, and the decrease in `level`
    /// until then.
    #[inline(always)]
    fn next_knot(&mut self, end: f64) -> Option<(usize, f64)> {
        let (k, level, min_knot_level) = (self.active.len, self.level, self.min_knot_level());
        let step_sizes = &mut self.step_sizes[..self.rates.len() - self.dependent_count];
        let (leaving, entering) = step_sizes.split_at_mut(k);
        let moves = self.beta.iter().zip(&self.direction).zip(&self.rates);
        for (step_size, ((beta, direction), sign)) in leaving.iter_mut().zip(moves) {
            *step_size = if sign * direction < 0.0 { -beta / direction } else { f64::INFINITY };
        }
        let moves = self.correlations[k..].iter().zip(&self.rates[k..]);
        for (step_size, (correlation, rate)) in entering.iter_mut().zip(moves) {
            // A correlation can reach only the bound with the sign of its value at `level = 0`.
            let sign = (correlation - level * rate).signum();
            let (gap, closing_rate) = (level - sign * correlation, 1.0 - sign * rate);
            // For a near duplicate of an active column, `closing_rate` is too small to resolve, so
            // it enters only once it is well past the bound.
            let fallback = if gap < -level { 0.0 } else { f64::INFINITY };
            *step_size = if closing_rate > TIE_TOLERANCE { gap / closing_rate } else { fallback };
        }
        let min_step =
            step_sizes.iter().fold(
                level,
                |min_step, &step_size| if step_size < min_step { step_size } else { min_step },
            );
        let tie = level * TIE_TOLERANCE;
        if level - min_step <= (end + tie).max(min_knot_level) {
            return None;
        }
        let tied =
            (0..step_sizes.len()).filter(|&index| step_sizes[index] <= min_step.max(0.0) + tie);
        let index = tied.min_by_key(|&index| self.active.order[index])?;
        Some((index, if min_step > tie { min_step } else { 0.0 }))
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, problem: &Problem<S>, index: usize) {
        let k = self.active.len;
        self.swap(k, index);
        if !self.active.push(problem) {
            self.dependent_count += 1;
            return self.swap(k, self.rates.len() - self.dependent_count);
        }
        let (sign, row) = (self.correlations[k].signum(), &self.active.row(k)[k..]);
        self.whitened[k] = (sign - self.rates[k]) / row[0];
        add_multiple(&mut self.rates[k..], self.whitened[k], row);
        (self.beta[k], self.rates[k]) = (0.0, sign);
    }

    /// Swaps the first inactive column, at `k`, with the one at `index`.
    #[inline(always)]
    fn swap(&mut self, k: usize, index: usize) {
        self.active.move_to_inactive_front(index);
        self.correlations.swap(k, index);
        self.rates.swap(k, index);
    }

    #[inline(always)]
    fn remove(&mut self, index: usize) {
        let k = self.active.len - 1;
        self.active.remove(index, &mut self.whitened);
        for values in [&mut self.beta, &mut self.correlations, &mut self.rates] {
            values[index..=k].rotate_left(1);
        }
        self.rates[k..].fill(0.0);
        for i in 0..k {
            add_multiple(&mut self.rates[k..], self.whitened[i], &self.active.row(i)[k..]);
        }
        self.dependent_count = 0;
    }

    /// Iterative refinement: Newton steps on the factor restore the precision lost in the Gram
    /// matrix.
    #[cold]
    fn refine<S: Simd>(&mut self, problem: &Problem<S>) {
        let k = self.active.len;
        // A column that entered at exactly this level must stay at zero.
        let passes = if self.beta[..k].contains(&0.0) { 0 } else { 2 };
        self.compute_residual(problem);
        for _ in 0..passes {
            problem.correlate(&self.active.order[..k], &self.residual, &mut self.direction);
            add_multiple(&mut self.direction[..k], -self.level, &self.rates);
            self.active.solve(&mut self.direction);
            add_multiple(&mut self.beta[..k], 1.0, &self.direction);
            // Update the residual: recomputing it would reintroduce rounding error on the scale of
            // the response.
            problem.subtract(&self.active.order[..k], &self.direction, &mut self.residual);
        }
        let rss = self.min_rss(problem) + dot(&self.residual, &self.residual);
        self.rss = rss.max(self.total_ss * ROUNDING_ERROR_RATIO);
        problem.correlate(&self.active.order, &self.residual, &mut self.correlations);
    }

    /// Computes `residual` from the factor, and returns the residual sum of squares.
    #[inline(always)]
    fn compute_residual<S: Simd>(&mut self, problem: &Problem<S>) -> f64 {
        let active = &self.active.order[..self.active.len];
        problem.min_rss(self.response)
            + problem.residual(self.response, active, &self.beta, &mut self.residual)
    }
}
