//! The kernel: Givens rotations of incoming rows into a factor.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::factor::{Dim, Factor, PendingGroup, Shape, GROUP_SIZE, MIN_PIVOT};
use crate::pool::CancellationToken;
use crate::simd::lanes::{vectorized, Lanes};
use crate::spec::error::RunError;

/// A factor with this many pivots exceeds the cache, so groups of rows share each pass over it.
const MIN_BLOCKED_PIVOTS: usize = 96;

/// The number of factor rows that stay in the cache while all pending groups are rotated through
/// them.
const PANEL_SIZE: usize = 8;

impl Shape {
    /// The number of rows to add between calls of [`Factor::flush_pending`].
    #[inline(always)]
    pub fn batch_size(self) -> usize {
        if self.pivot_count < MIN_BLOCKED_PIVOTS {
            GROUP_SIZE
        } else {
            8 * GROUP_SIZE
        }
    }
}

impl<S: Simd, D: Dim> Factor<S, D> {
    /// Eliminates the `incoming` rows, which are zero before column `from`.
    #[inline(always)]
    pub(super) fn rotate_in<const R: usize>(&mut self, from: usize, mut weights: [Lanes<S>; R]) {
        let pivots = from..self.shape().pivot_count;
        rotate(self.shape(), &mut self.values, pivots, &mut self.incoming, &mut weights);
    }

    /// As [`Self::rotate_in`], but only the shift and the first row are guaranteed to be current
    /// before [`Self::flush_pending`].
    #[inline(always)]
    pub(super) fn enqueue<const R: usize>(&mut self, from: usize, weights: [Lanes<S>; R]) {
        match <[_; GROUP_SIZE]>::try_from(&weights[..]) {
            Ok(weights) if self.shape().pivot_count >= MIN_BLOCKED_PIVOTS => {
                self.defer_group(from, weights)
            }
            _ => self.rotate_in(from, weights),
        }
    }

    fn defer_group(&mut self, from: usize, mut weights: [Lanes<S>; GROUP_SIZE]) {
        let next =
            self.free_buffers.pop().unwrap_or_else(|| D::zeros(self.simd, self.incoming.len()));
        let mut rows = std::mem::replace(&mut self.incoming, next);
        self.rotate_panel(from..PANEL_SIZE, &mut rows, &mut weights);
        self.pending.push(PendingGroup { from, weights, rows });
    }

    /// Rotates the `pending` groups through the remaining pivots.
    #[inline(always)]
    pub fn flush_pending(&mut self, cancellation: &CancellationToken) -> Result<(), RunError> {
        if D::IS_CONST || self.pending.is_empty() {
            return Ok(());
        }
        let (pivots, mut pending) = (self.shape().pivot_count, std::mem::take(&mut self.pending));
        for first in (PANEL_SIZE..pivots).step_by(PANEL_SIZE) {
            cancellation.check()?;
            for PendingGroup { from, weights, rows } in &mut pending {
                self.rotate_panel(first.max(*from)..pivots.min(first + PANEL_SIZE), rows, weights);
            }
        }
        self.free_buffers.extend(pending.into_iter().map(|group| group.rows));
        Ok(())
    }

    fn rotate_panel(
        &mut self,
        pivots: Range<usize>,
        rows: &mut [Lanes<S>],
        weights: &mut [Lanes<S>; GROUP_SIZE],
    ) {
        if !pivots.is_empty() {
            vectorized!(self.simd, rotate(self.shape(), &mut self.values, pivots, rows, weights))
        }
    }
}

/// Rotates `R` rows through `pivots`. If that range includes the last pivot, also adds their
/// weighted squared residuals to the residual sums of squares.
#[inline(always)]
fn rotate<S: Simd, const R: usize>(
    shape: Shape,
    values: &mut [Lanes<S>],
    mut pivots: Range<usize>,
    incoming: &mut [Lanes<S>],
    weights: &mut [Lanes<S>; R],
) {
    let mut values = &mut values[shape.row_start(pivots.start)..];
    let mut incoming = &mut incoming[pivots.start * R..shape.column_count * R];

    // Two pivots at a time halve the loads and stores, if their rotations fit in registers.
    while 6 * R + 4 <= S::REGISTER_COUNT && pivots.len() >= 2 {
        let (upper, lower, heads);
        (upper, values) = values.split_at_mut(shape.column_count - pivots.start);
        (lower, values) = values.split_at_mut(upper.len() - 1);
        (heads, incoming) = incoming.split_at_mut(2 * R);
        let first = Rotation::new(&mut upper[0], load(heads), weights);
        let mut heads = load(&heads[R..]);
        first.apply(&mut upper[1], &mut heads);
        let second = Rotation::new(&mut lower[0], heads, weights);
        let stored = upper[2..].iter_mut().zip(&mut lower[1..]);
        for ((upper, lower), column) in stored.zip(incoming.chunks_exact_mut(R)) {
            let mut rotated = load::<S, R>(column);
            first.apply(upper, &mut rotated);
            second.apply(lower, &mut rotated);
            column.copy_from_slice(&rotated);
        }
        pivots.start += 2;
    }
    for i in pivots.clone() {
        let (row, heads);
        (row, values) = values.split_at_mut(shape.column_count - i);
        (heads, incoming) = incoming.split_at_mut(R);
        let rotation = Rotation::new(&mut row[0], load(heads), weights);
        for (stored, column) in row[1..].iter_mut().zip(incoming.chunks_exact_mut(R)) {
            // In place, since the column and the rotation do not both fit in sixteen registers.
            rotation.apply(stored, column);
        }
    }

    if pivots.end == shape.pivot_count {
        for (sum, residuals) in values.iter_mut().zip(incoming.chunks_exact(R)) {
            for r in 0..R {
                *sum = sum.add_product(weights[r] * residuals[r], residuals[r]);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd, const R: usize>(column: &[Lanes<S>]) -> [Lanes<S>; R] {
    std::array::from_fn(|r| column[r])
}

/// The `R` successive Givens rotations that eliminate one column of `R` rows.
struct Rotation<S: Simd, const R: usize> {
    head: [Lanes<S>; R],
    cosine: [Lanes<S>; R],
    sine: [Lanes<S>; R],
}

impl<S: Simd, const R: usize> Rotation<S, R> {
    /// For each row: `pivot += weight * head^2`, then `weight *= old pivot / new pivot`.
    #[inline(always)]
    fn new(pivot: &mut Lanes<S>, head: [Lanes<S>; R], weights: &mut [Lanes<S>; R]) -> Self {
        let one = Lanes::splat(pivot.simd(), 1.0);
        let min_pivot = Lanes::splat(pivot.simd(), MIN_PIVOT);
        let [mut cosine, mut sine] = [[one; R]; 2];
        for r in 0..R {
            let weighted = weights[r] * head[r];
            let new_pivot = pivot.add_product(weighted, head[r]);
            let inverse = new_pivot.greater_than(min_pivot).select(new_pivot.reciprocal(), 0.0);
            cosine[r] = new_pivot.greater_than(pivot.max(min_pivot)).select(*pivot * inverse, one);
            sine[r] = weighted * inverse;
            weights[r] = weights[r] * cosine[r];
            *pivot = new_pivot;
        }
        Self { head, cosine, sine }
    }

    /// For each row with value `x` in `column`: `x' = x - head * u` and
    /// `u' = cosine * u + sine * x`, where `u` is the element `stored` of `U`.
    #[inline(always)]
    fn apply(&self, stored: &mut Lanes<S>, column: &mut [Lanes<S>]) {
        let mut u = *stored;
        for (r, remainder) in column[..R].iter_mut().enumerate() {
            let x = *remainder;
            *remainder = x.sub_product(self.head[r], u);
            // `u + sine * remainder` is cheaper, but cancels when the row dominates the state.
            u = (self.sine[r] * x).add_product(self.cosine[r], u);
        }
        *stored = u;
    }
}
