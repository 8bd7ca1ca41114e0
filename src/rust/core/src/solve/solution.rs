//! The result of a solver, which has the same form for every method.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::factor::Factor;
use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::simd::lanes::{dot, Lanes, Mask};
use crate::solve::aliasing::Aliasing;
use crate::solve::selector::SelectedModel;

pub(crate) struct Solution<'a, S: Simd> {
    pub(super) simd: S,
    pub(super) term_count: usize,
    /// The responses solved for: all of them, or a single one under term selection.
    pub responses: Range<usize>,
    pub(super) selected: Option<&'a SelectedModel<S>>,
    /// Whether the coefficients are the least-squares fit on the included columns.
    pub(super) is_least_squares: bool,
    pub state: &'a State<S>,
    /// The state's factor with any penalty added. The rows of aliased and excluded columns are
    /// zero.
    pub factor: &'a Factor<S>,
    /// The penalty in `factor`.
    pub ridge: f64,
    pub aliasing: &'a Aliasing<S>,
    pub(super) beta: &'a [Lanes<S>],
    pub cancellation: &'a CancellationToken,
}

impl<S: Simd> Solution<'_, S> {
    /// The coefficients of `response`, for the shifted columns.
    #[inline(always)]
    pub fn beta(&self, response: usize) -> &[Lanes<S>] {
        &self.beta[response * self.term_count..][..self.term_count]
    }

    /// Coefficient `j` of `response`, for the original, unshifted columns.
    #[inline(always)]
    pub fn coefficient(&self, response: usize, j: usize) -> Lanes<S> {
        let (beta, shift) = (self.beta(response), self.factor.shift());
        if j == 0 {
            (shift[self.term_count + response] - dot(self.simd, beta, shift)) + beta[0]
        } else {
            beta[j]
        }
    }

    /// For each term, the lanes that exclude it. Empty without term selection.
    #[inline(always)]
    pub fn excluded(&self) -> &[Mask<S>] {
        self.selected.map_or(&[], |selected| &selected.excluded)
    }

    /// The lasso's penalty, or NaN.
    #[inline(always)]
    pub fn lambda(&self) -> Lanes<S> {
        self.selected.map_or(Lanes::splat(self.simd, f64::NAN), |selected| selected.lambda)
    }

    /// The lanes in which term `j` is aliased or excluded.
    #[inline(always)]
    pub fn aliased(&self, j: usize) -> Mask<S> {
        self.aliasing.columns[j]
    }

    #[inline(always)]
    pub fn any_aliased(&self) -> Mask<S> {
        self.aliasing.any
    }

    #[inline(always)]
    pub fn rank(&self) -> Lanes<S> {
        let mut rank = Lanes::zero(self.simd);
        for aliased in &self.aliasing.columns {
            rank += aliased.select(0.0, 1.0);
        }
        rank
    }

    /// The number of estimated coefficients. Under ridge it omits all-zero columns, such as a
    /// factor level not yet observed, which [`Self::rank`] counts.
    #[inline(always)]
    pub fn estimated_count(&self) -> Lanes<S> {
        if self.ridge == 0.0 {
            return self.rank();
        }
        let mut count = Lanes::zero(self.simd);
        for (j, &aliased) in self.aliasing.columns.iter().enumerate() {
            count += (aliased | self.state.fit.squares(j).1.equals(0.0)).select(0.0, 1.0);
        }
        count
    }

    /// Writes `1 / D`, with zero for aliased columns.
    #[inline(always)]
    pub fn invert_pivots(&self, inverses: &mut [Lanes<S>]) {
        let one = Lanes::splat(self.simd, 1.0);
        for (j, inverse) in inverses.iter_mut().enumerate() {
            *inverse = self.aliased(j).select(0.0, one / self.factor.pivot(j));
        }
    }

    /// The weighted sum of products of the residuals of responses `r` and `s`, for `r <= s`.
    #[inline(always)]
    pub fn residual_product(&self, r: usize, s: usize) -> Lanes<S> {
        let (term_count, fit) = (self.term_count, &self.state.fit);
        if self.is_least_squares {
            return self.factor.cross_product(term_count, term_count + r, term_count + s);
        }
        // Subtracting the penalty from the penalised sum would cause cancellation.
        let mut sum = fit.cross_product(term_count, term_count + r, term_count + s);
        for i in 0..term_count {
            sum = sum
                .add_product(fit.pivot(i) * self.factor_residual(i, r), self.factor_residual(i, s));
        }
        sum
    }

    /// The residual of `response` in row `i` of the state's unpenalised `U`.
    #[inline(always)]
    fn factor_residual(&self, i: usize, response: usize) -> Lanes<S> {
        let (row, beta) = (self.state.fit.row(i), self.beta(response));
        row[self.term_count + response - i - 1] - beta[i] - dot(self.simd, row, &beta[i + 1..])
    }
}
