//! A segment tree over the rows: the states of aligned blocks of doubling sizes. A few merges give
//! the state of any row range.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::factor::{Dim, Shape};
use crate::linalg::state::{State, StoredState};
use crate::pool::{CancellationToken, Pool};
use crate::simd::lanes::{vectorized, Lanes};
use crate::simd::tile::Tile;
use crate::spec::error::RunError;
use crate::sweep::context::Context;

/// Level `l` stores the state of each block of `leaf_size << l` rows. A block that straddles two
/// series is never read.
pub(crate) struct SegmentTree {
    leaf_size: usize,
    levels: Vec<Vec<f64>>,
}

impl SegmentTree {
    /// Builds the levels needed for ranges of up to `max_range_len` rows.
    pub fn build<S: Simd, D: Dim>(
        simd: S,
        context: &Context,
        leaf_size: usize,
        max_range_len: usize,
        pool: &Pool,
    ) -> Result<Self, RunError> {
        let (size, lanes, cancellation) =
            (context.layout.size(), Lanes::<S>::COUNT, pool.cancellation());
        let mut tree = Self { leaf_size, levels: Vec::new() };
        let mut block = leaf_size;
        while block <= max_range_len {
            let blocks = context.data.job_row_count() / block;
            let mut level = vec![0.0; blocks * size];
            let rows_added = if block == leaf_size { leaf_size } else { context.data.width() };
            pool.for_each(
                level.chunks_mut(lanes * size).enumerate(),
                blocks * rows_added * size,
                || StateBuilder::<S, D>::new(simd, context, cancellation),
                |builder, (batch, stored)| {
                    let first = batch * lanes;
                    let blocks = first..first + stored.len() / size;
                    let rows: Vec<_> = blocks.map(|i| i * block..(i + 1) * block).collect();
                    let now = Lanes::from_fn(simd, |lane| {
                        rows.get(lane).map_or(0.0, |rows| context.data.time(rows.end - 1))
                    });
                    builder.clear();
                    builder.add_rows(&tree, &rows, now)?;
                    for (lane, stored) in stored.chunks_mut(size).enumerate() {
                        builder.state.store(lane, stored);
                    }
                    Ok(())
                },
            )?;
            tree.levels.push(level);
            block *= 2;
        }
        Ok(tree)
    }

    /// The subrange of `rows` that complete blocks cover.
    fn covered_range(&self, rows: &Range<usize>) -> Range<usize> {
        let (start, end) =
            (rows.start.next_multiple_of(self.leaf_size), rows.end - rows.end % self.leaf_size);
        if self.levels.is_empty() || start >= end {
            rows.end..rows.end
        } else {
            start..end
        }
    }

    /// Removes the largest aligned block from the front of `rows`, and returns its state.
    fn pop_block(&self, context: &Context, rows: &mut Range<usize>) -> Option<StoredState<'_>> {
        let fits = |block: usize| rows.start % block == 0 && block <= rows.len();
        let level = (0..self.levels.len()).rfind(|level| fits(self.leaf_size << level))?;
        let (block, size) = (self.leaf_size << level, context.layout.size());
        let state = &self.levels[level][rows.start / block * size..][..size];
        rows.start += block;
        Some(StoredState { state, time: context.data.time(rows.start - 1) })
    }
}

/// Builds a state from rows and stored states, which may differ by lane.
pub(crate) struct StateBuilder<'a, S: Simd, D: Dim = Shape> {
    simd: S,
    context: &'a Context<'a>,
    cancellation: &'a CancellationToken,
    pub state: State<S, D>,
    /// Whether `state` is empty, so that the first stored state needs no merge.
    is_empty: bool,
    scratch: State<S, D>,
    tile: Tile<'a, S>,
}

impl<'a, S: Simd, D: Dim> StateBuilder<'a, S, D> {
    pub fn new(simd: S, context: &'a Context<'a>, cancellation: &'a CancellationToken) -> Self {
        let state = State::new(simd, context.layout);
        let tile = Tile::new(simd, context.data, &[]);
        Self { simd, context, cancellation, is_empty: true, scratch: state.clone(), state, tile }
    }

    pub fn clear(&mut self) {
        self.state.clear();
        self.is_empty = true;
    }

    /// Adds the range `rows[lane]` to each lane, with decay weights evaluated at `now`.
    pub fn add_rows(
        &mut self,
        tree: &SegmentTree,
        rows: &[Range<usize>],
        now: Lanes<S>,
    ) -> Result<(), RunError> {
        let (context, row_adder) = (self.context, self.context.row_adder(self.cancellation));
        let mut covered: Vec<_> = rows.iter().map(|rows| tree.covered_range(rows)).collect();
        let edges = rows.iter().zip(&covered);
        let (heads, tails): (Vec<_>, Vec<_>) =
            edges.map(|(rows, inner)| (rows.start..inner.start, inner.end..rows.end)).unzip();
        row_adder.add_ranges(&mut self.state, &mut self.tile, &heads, now)?;
        self.is_empty &= heads.iter().all(Range::is_empty);
        while self.merge_stored_states(
            covered.iter_mut().map(|rows| tree.pop_block(context, rows)),
            now,
        )? {}
        self.is_empty = false;
        row_adder.add_ranges(&mut self.state, &mut self.tile, &tails, now)
    }

    /// Merges at most one stored state into each lane, and returns whether any lane had one.
    pub fn merge_stored_states<'s>(
        &mut self,
        stored_states: impl Iterator<Item = Option<StoredState<'s>>>,
        now: Lanes<S>,
    ) -> Result<bool, RunError> {
        let mut stored_times = now;
        let mut has_any = false;
        for (lane, stored) in stored_states.enumerate() {
            let Some(stored) = stored else { continue };
            if !std::mem::replace(&mut has_any, true) {
                self.scratch.clear();
            }
            self.scratch.load(lane, stored.state);
            stored_times.as_mut_slice()[lane] = stored.time;
        }
        if has_any {
            vectorized!(self.simd, {
                if let Some(decay) = &self.context.decay {
                    self.scratch.apply_decay(decay.weights(now - stored_times));
                }
                if std::mem::take(&mut self.is_empty) {
                    std::mem::swap(&mut self.state, &mut self.scratch);
                    return Ok(());
                }
                self.state.merge(&self.scratch, self.cancellation)
            })?;
        }
        Ok(has_any)
    }
}
