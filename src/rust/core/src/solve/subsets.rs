//! Best-subset selection over optional terms, by exhaustive search.
//!
//! The factor is reordered so that the fixed columns come first. The trailing *block* then
//! factorises the residuals of the optional columns and the response. Including a block's first
//! column leaves the rows below it, at no cost. Excluding it rotates its row into those rows
//! (Miller 1992). So the search is a tree that costs a few operations per model and needs no
//! downdates.

use pulp::Simd;

use crate::linalg::factor::{Factor, Shape};
use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes};
use crate::solve::aliasing::is_rounding_error;
use crate::solve::criterion::Criterion;
use crate::solve::selector::{SelectedModel, TermSelector};
use crate::spec::data::Data;
use crate::spec::error::{require, InvalidInput, RunError};
use crate::spec::limits::LIMITS;

/// Scores are tied if their relative difference is below this.
const TIE_TOLERANCE: f64 = 1e-10;

/// A residual sum of squares is rounding error below these fractions of the response's centred and
/// uncentred sums of squares.
const EXACT_FIT_SCATTER_RATIO: f64 = 1e-26;
const EXACT_FIT_SQUARES_RATIO: f64 = 1e-31;

/// The candidate models. Columns that belong to no optional term are in all of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Subsets {
    /// A tie goes to the model with fewer columns, and then to the one with earlier terms.
    pub criterion: Criterion,
    /// Every combination of these terms' `prefix_lengths` is evaluated.
    pub optional: Vec<OptionalTerm>,
}

/// A list of columns of which a model includes a prefix, possibly empty.
#[derive(Clone, Debug, PartialEq)]
pub struct OptionalTerm {
    /// The column indices in the model matrix.
    pub columns: Vec<usize>,
    /// The allowed nonzero prefix lengths, in increasing order.
    pub prefix_lengths: Vec<usize>,
}

impl Subsets {
    pub(crate) fn combination_count(&self) -> usize {
        self.optional
            .iter()
            .map(|term| term.prefix_lengths.len() + 1)
            .fold(1, usize::saturating_mul)
    }

    pub(crate) fn validate(&self, data: &Data) -> Result<(), InvalidInput> {
        let mut is_free: Vec<_> =
            (0..data.term_count()).map(|j| j > 0 || !data.intercept).collect();
        for OptionalTerm { columns, prefix_lengths } in &self.optional {
            let take = |&j: &usize| is_free.get_mut(j).is_some_and(std::mem::take);
            let is_increasing =
                prefix_lengths.first() > Some(&0) && prefix_lengths.is_sorted_by(|a, b| a < b);
            let is_in_range = prefix_lengths.last() <= Some(&columns.len());
            require(columns.iter().all(take) && is_increasing && is_in_range, "select")?;
        }
        require(self.combination_count() <= LIMITS.max_subsets, "select")
    }
}

/// A partial model at a node of the search tree.
#[derive(Clone, Copy)]
struct Model<S: Simd> {
    /// The index of each decided term's prefix length, as the digits of a mixed-radix number.
    code: usize,
    /// The number of optional columns included.
    size: usize,
    /// The number of included columns that are aliased, and so have no coefficient.
    aliased: Lanes<S>,
}

pub(crate) struct SubsetSearch<'a, S: Simd> {
    simd: S,
    subsets: &'a Subsets,
    term_count: usize,
    fixed_count: usize,
    /// The state's columns in search order: fixed, optional, then the response.
    order: Vec<usize>,
    /// The reordered factor, followed by one working copy per optional term.
    blocks: Vec<Factor<S>>,
    /// The centred and uncentred sums of squares of each column of `order`.
    squares: Vec<(Lanes<S>, Lanes<S>)>,
    /// `exp(penalty / n)` for each number of coefficients, at `n = rows`. The score
    /// `RSS * exp(penalty / n)` ranks models as the criterion does, without a logarithm.
    penalty_factors: Buffer<S>,
    rows: Lanes<S>,
    /// The score, size and code of the best model so far.
    best: [Lanes<S>; 3],
}

impl<'a, S: Simd> SubsetSearch<'a, S> {
    pub fn new(simd: S, subsets: &'a Subsets, shape: Shape, term_count: usize) -> Self {
        let optional: Vec<_> = subsets.optional.iter().flat_map(|term| &term.columns).collect();
        let mut order: Vec<_> = (0..term_count).filter(|j| !optional.contains(&j)).collect();
        let (fixed_count, zero) = (order.len(), Lanes::zero(simd));
        order.extend(optional);
        order.push(term_count);
        let block = Factor::new(simd, Shape::full(term_count + 1, shape.intercept));
        Self {
            simd,
            subsets,
            term_count,
            fixed_count,
            order,
            blocks: vec![block; subsets.optional.len() + 1],
            squares: vec![(zero, zero); term_count + 1],
            penalty_factors: zeros(simd, term_count + 1),
            rows: Lanes::splat(simd, f64::NAN),
            best: [zero; 3],
        }
    }

    #[inline(always)]
    fn update_penalties(&mut self, rows: Lanes<S>) {
        if !(!rows.equals(self.rows)).any() {
            return;
        }
        self.rows = rows;
        let criterion = self.subsets.criterion;
        for (k, penalty_factors) in self.penalty_factors.iter_mut().enumerate() {
            *penalty_factors =
                Lanes::from_fn(self.simd, |lane| match (rows.as_slice()[lane], k as f64) {
                    (n, k) if n > k => (criterion.penalty(n, k) / n).exp(),
                    _ => f64::INFINITY,
                });
        }
    }

    /// Includes the column at `index`, which is the first undecided column of `block`.
    #[inline(always)]
    fn include_column(&mut self, block: usize, index: usize, model: &mut Model<S>) {
        let aliased = is_rounding_error(self.blocks[block].pivot(index), self.squares[index]);
        if aliased.any() {
            self.blocks[block].drop_column(index, aliased);
            model.aliased += aliased.select(1.0, 0.0);
        }
    }

    /// Scores every completion of `model` from optional term `t`, whose columns start at `first`.
    /// `blocks[t]` holds rows `first..`, and is overwritten.
    fn descend(
        &mut self,
        t: usize,
        first: usize,
        mut model: Model<S>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            cancellation.check()?;
            let OptionalTerm { columns, prefix_lengths } = &self.subsets.optional[t];
            let (end, mut index) = (first + columns.len(), first);
            model.code *= prefix_lengths.len() + 1;
            for &prefix_length in [0].iter().chain(prefix_lengths) {
                while index < first + prefix_length {
                    self.include_column(t, index, &mut model);
                    index += 1;
                    model.size += 1;
                }
                if end == self.term_count {
                    self.score(self.blocks[t].cross_product(index, end, end), model);
                } else {
                    let (current, next) = self.blocks.split_at_mut(t + 1);
                    next[0].copy_without(&current[t], index..end, cancellation)?;
                    self.descend(t + 1, end, model, cancellation)?;
                }
                model.code += 1;
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn score(&mut self, residual_sum: Lanes<S>, model: Model<S>) {
        let columns = self.fixed_count + model.size;
        let mut penalty_factor = self.penalty_factors[columns];
        if model.aliased.greater_than(0.0).any() {
            penalty_factor = Lanes::from_fn(self.simd, |lane| {
                self.penalty_factors[columns - model.aliased.as_slice()[lane] as usize].as_slice()
                    [lane]
            });
        }
        // Fits that are exact up to rounding error are ranked by size alone.
        let (scatter, squares) = self.squares[self.term_count];
        let min_residual_sum =
            scatter * EXACT_FIT_SCATTER_RATIO + squares * EXACT_FIT_SQUARES_RATIO;
        let score = residual_sum.max(min_residual_sum) * penalty_factor;
        let [best, size, code] = self.best;
        let is_preferred_tie =
            !size.less_than(model.size as f64) & score.less_than(best * (1.0 + TIE_TOLERANCE));
        let is_better = score.less_than(best * (1.0 - TIE_TOLERANCE)) | is_preferred_tie;
        self.best = [
            is_better.select(score, best),
            is_better.select(model.size as f64, size),
            is_better.select(model.code as f64, code),
        ];
    }

    /// Decodes each term's prefix length from the best `code`, most significant digit first.
    #[inline(always)]
    fn decode(&self, selected: &mut SelectedModel<S>) {
        let (mut code, mut digit_weight) = (self.best[2], self.subsets.combination_count());
        for OptionalTerm { columns, prefix_lengths } in &self.subsets.optional {
            digit_weight /= prefix_lengths.len() + 1;
            let mut included_count = Lanes::zero(self.simd);
            for &prefix_length in prefix_lengths {
                let is_exhausted = code.less_than(digit_weight as f64);
                included_count = is_exhausted.select(included_count, prefix_length as f64);
                code = is_exhausted.select(code, code - digit_weight as f64);
            }
            for (i, &j) in columns.iter().enumerate() {
                selected.excluded[j] = !included_count.greater_than(i as f64);
            }
        }
    }
}

impl<S: Simd> TermSelector<S> for SubsetSearch<'_, S> {
    fn provides_coefficients(&self) -> bool {
        false
    }

    fn select_terms(
        &mut self,
        state: &State<S>,
        response: usize,
        selected: &mut SelectedModel<S>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            if self.subsets.optional.is_empty() {
                return Ok(());
            }
            let zero = Lanes::zero(self.simd);
            self.order[self.term_count] = self.term_count + response;
            self.blocks[0].copy_columns(&state.fit, &self.order, cancellation)?;
            for (index, squares) in self.squares.iter_mut().enumerate() {
                *squares = self.blocks[0].squares(index);
            }
            self.update_penalties(state.effective_rows());
            let mut model = Model { code: 0, size: 0, aliased: zero };
            for index in 0..self.fixed_count {
                cancellation.check()?;
                self.include_column(0, index, &mut model);
            }
            self.best = [zero + f64::INFINITY, zero, zero];
            self.descend(0, self.fixed_count, model, cancellation)?;
            self.decode(selected);
            Ok(())
        })
    }
}
