//! The interface of a term selection method.

use pulp::Simd;

use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::simd::lanes::{zeros, Buffer, Lanes, Mask};
use crate::spec::error::RunError;

/// The selected model of one response.
pub(crate) struct SelectedModel<S: Simd> {
    /// For each term, the lanes that exclude it. An intercept is never excluded.
    pub excluded: Vec<Mask<S>>,
    /// If [`TermSelector::provides_coefficients`], the coefficients of the shifted columns. They
    /// are zero for excluded columns, and the other columns must be linearly independent.
    pub beta: Buffer<S>,
    /// The lasso's penalty, or NaN.
    pub lambda: Lanes<S>,
}

impl<S: Simd> SelectedModel<S> {
    pub fn new(simd: S, term_count: usize) -> Self {
        Self {
            excluded: vec![Mask::none(simd); term_count],
            beta: zeros(simd, term_count),
            lambda: Lanes::splat(simd, f64::NAN),
        }
    }
}

pub(crate) trait TermSelector<S: Simd> {
    /// Whether the selector sets `beta`. Otherwise the solver fits the selected columns.
    fn provides_coefficients(&self) -> bool;

    /// Must be called for each state's responses in order from zero, since shared work is done at
    /// zero. `selected` must be unchanged since the previous call.
    fn select_terms(
        &mut self,
        state: &State<S>,
        response: usize,
        selected: &mut SelectedModel<S>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError>;
}
