//! Computes coefficients from a state, by the job's [`Method`].
//!
//! Only this module distinguishes between methods. Each reads the state, never the rows, and
//! returns a [`Solution`], so it works with every schedule and every readout.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::factor::GROUP_SIZE;
use crate::linalg::state::{Layout, State};
use crate::pool::CancellationToken;
use crate::simd::lanes::{zeros, Buffer, Lanes};
use crate::solve::aliasing::Aliasing;
use crate::solve::selection::Selection;
use crate::solve::selector::{SelectedModel, TermSelector};
use crate::solve::solution::Solution;
use crate::solve::working::WorkingFactor;
use crate::spec::error::{require, InvalidInput, RunError};

/// How coefficients are estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Method {
    /// Ordinary or weighted least squares.
    #[default]
    LeastSquares,
    /// Ridge regression, with this penalty on the sum of the squared coefficients other than an
    /// intercept.
    Ridge(f64),
}

impl Method {
    pub(crate) fn ridge(self) -> f64 {
        match self {
            Self::LeastSquares => 0.0,
            Self::Ridge(penalty) => penalty,
        }
    }

    /// Whether the coefficients minimise the weighted residual sum of squares with no penalty.
    pub(crate) fn is_least_squares(self) -> bool {
        match self {
            Self::LeastSquares => true,
            Self::Ridge(penalty) => penalty == 0.0,
        }
    }

    pub(crate) fn validate(self) -> Result<(), InvalidInput> {
        require(self.ridge() >= 0.0 && self.ridge().is_finite(), "ridge")
    }
}

pub(crate) struct Solver<S: Simd> {
    simd: S,
    method: Method,
    term_count: usize,
    response_count: usize,
    working: WorkingFactor<S>,
    aliasing: Aliasing<S>,
    beta: Buffer<S>,
}

impl<S: Simd> Solver<S> {
    /// The first `term_count` columns of a state are regressors, and the rest are responses.
    pub fn new(simd: S, layout: Layout, term_count: usize, method: Method) -> Self {
        let response_count = layout.fit.column_count - term_count;
        Self {
            simd,
            method,
            term_count,
            response_count,
            working: WorkingFactor::new(simd, layout.fit),
            aliasing: Aliasing::new(simd, term_count),
            beta: zeros(simd, term_count * response_count),
        }
    }

    /// `squares_bound` is an upper bound on each term's sum of squares in `state`.
    #[inline(always)]
    pub fn solve<'a>(
        &'a mut self,
        state: &'a State<S>,
        squares_bound: &[Lanes<S>],
        cancellation: &'a CancellationToken,
    ) -> Result<Solution<'a, S>, RunError> {
        let term_count = self.term_count;
        let ridge = self.method.ridge();
        self.reset_factor(state, cancellation)?;
        self.aliasing.drop_columns(
            &mut self.working,
            &state.fit,
            squares_bound,
            ridge,
            cancellation,
        )?;
        let factor = self.working.get(&state.fit);
        let grouped = self.response_count - self.response_count % GROUP_SIZE;
        for r in (0..grouped).step_by(GROUP_SIZE) {
            cancellation.check()?;
            factor.regress::<GROUP_SIZE>(
                term_count + r,
                &mut self.beta[r * term_count..][..GROUP_SIZE * term_count],
            );
        }
        for r in grouped..self.response_count {
            cancellation.check()?;
            factor.regress::<1>(term_count + r, &mut self.beta[r * term_count..][..term_count]);
        }
        Ok(self.solution(state, 0..self.response_count, cancellation))
    }

    /// Resets the working factor to `state.fit`, and adds any ridge penalty.
    #[inline(always)]
    fn reset_factor(
        &mut self,
        state: &State<S>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        self.working.reset();
        if let Method::Ridge(penalty) = self.method {
            let slopes = usize::from(state.fit.shape().intercept)..self.term_count;
            self.working.get_mut(&state.fit).penalise(slopes, penalty, cancellation)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn solution<'a>(
        &'a self,
        state: &'a State<S>,
        responses: Range<usize>,
        cancellation: &'a CancellationToken,
    ) -> Solution<'a, S> {
        Solution {
            simd: self.simd,
            term_count: self.term_count,
            responses,
            selected: None,
            is_least_squares: self.method.is_least_squares(),
            state,
            factor: self.working.get(&state.fit),
            ridge: self.method.ridge(),
            aliasing: &self.aliasing,
            beta: &self.beta,
            cancellation,
        }
    }
}

/// Selects a response's terms, then fits them with a [`Solver`].
pub(crate) struct SelectionSolver<'a, S: Simd> {
    selector: Box<dyn TermSelector<S> + 'a>,
    selected: SelectedModel<S>,
    /// Whether a readout needs the selected model's factor. If not, and the selector provides
    /// coefficients, the factor is not computed.
    needs_factor: bool,
}

impl<'c, S: Simd> SelectionSolver<'c, S> {
    /// Returns `None` for `Selection::All`.
    pub fn new(
        solver: &Solver<S>,
        selection: &'c Selection,
        layout: Layout,
        needs_factor: bool,
    ) -> Option<Self> {
        let Solver { simd, term_count, method, .. } = *solver;
        let selector = selection.selector(simd, layout.fit, term_count, method.ridge())?;
        Some(Self { selector, selected: SelectedModel::new(simd, term_count), needs_factor })
    }

    /// As [`Solver::solve`], for one response. A state's responses must be solved in order.
    #[inline(always)]
    pub fn solve<'a>(
        &'a mut self,
        solver: &'a mut Solver<S>,
        (state, response): (&'a State<S>, usize),
        squares_bound: &[Lanes<S>],
        cancellation: &'a CancellationToken,
    ) -> Result<Solution<'a, S>, RunError> {
        let (term_count, provides_coefficients) =
            (solver.term_count, self.selector.provides_coefficients());
        self.selector.select_terms(state, response, &mut self.selected, cancellation)?;
        solver.aliasing.set_excluded(&self.selected.excluded);
        solver.working.reset();
        if self.needs_factor || !provides_coefficients {
            solver.reset_factor(state, cancellation)?;
            let squares_bound = (!provides_coefficients).then_some(squares_bound);
            solver.aliasing.drop_excluded(
                &mut solver.working,
                &state.fit,
                squares_bound,
                cancellation,
            )?;
        }
        let beta = &mut solver.beta[response * term_count..][..term_count];
        if provides_coefficients {
            beta.copy_from_slice(&self.selected.beta);
        } else {
            solver.working.get(&state.fit).regress::<1>(term_count + response, beta);
        }
        let mut solution = solver.solution(state, response..response + 1, cancellation);
        solution.selected = Some(&self.selected);
        solution.is_least_squares &= !provides_coefficients;
        Ok(solution)
    }
}
