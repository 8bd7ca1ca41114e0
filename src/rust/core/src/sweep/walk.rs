//! Computes the state at every origin of a run, without downdates.
//!
//! The walk starts from the state of the rows common to all the origins. It bisects the origins,
//! adds to each half the rows common to that half, and recurses down to single origins. In an
//! expanding fit no row leaves, so it visits the origins sequentially instead. Once no row both
//! enters and leaves within a range of origins, [`Walker::visit_by_blocks`] replaces the next few
//! bisections with merges. A job that requests only one-step forecasts stops the recursion at a
//! [`Bundle`].

use std::ops::Range;

use pulp::Simd;

use crate::linalg::factor::Dim;
use crate::linalg::row_adder::{RowAdder, RowFilter};
use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::readout::output::{Sink, Sinks};
use crate::readout::reader::Reader;
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes, MAX_LANES};
use crate::simd::tile::SLOTS_PER_LOAD;
use crate::spec::error::RunError;
use crate::spec::schedule::Run;
use crate::sweep::bundle::Bundle;
use crate::sweep::context::Context;
use crate::sweep::origins::{Origins, Tiles};
use crate::sweep::segment_tree::{SegmentTree, StateBuilder};
use crate::sweep::visitor::Visitor;

pub(crate) struct Walker<'a, S: Simd, D: Dim, R> {
    simd: S,
    context: &'a Context<'a>,
    cancellation: &'a CancellationToken,
    row_adder: RowAdder<'a>,
    builder: StateBuilder<'a, S, D>,
    visitor: Visitor<'a, R>,
    /// One state per level of bisection.
    states: Vec<State<S, D>>,
    bundle: Option<Box<Bundle<'a, S>>>,
    /// For `visit_by_blocks`: the state of the rows that have not yet left at the end of each
    /// block.
    suffix_states: Vec<State<S, D>>,
    origins: Origins<S>,
    /// An upper bound on each column's sum of squares, over all origins of the run.
    squares_bound: Buffer<S>,
    tiles: Tiles<'a, S>,
    /// Whether no row leaves in any lane.
    is_expanding: bool,
}

impl<'a, S: Simd, D: Dim, R: Reader<S, D>> Walker<'a, S, D, R> {
    pub fn new(
        simd: S,
        context: &'a Context<'a>,
        reader: R,
        cancellation: &'a CancellationToken,
    ) -> Self {
        Self {
            simd,
            context,
            cancellation,
            builder: StateBuilder::new(simd, context, cancellation),
            row_adder: context.row_adder(cancellation),
            visitor: Visitor::new(context, reader, cancellation),
            states: vec![State::new(simd, context.layout)],
            bundle: Bundle::new(simd, context).map(Box::new),
            suffix_states: Vec::new(),
            origins: Origins::new(simd),
            squares_bound: zeros(simd, context.data.term_count()),
            tiles: Tiles::new(simd, context),
            is_expanding: false,
        }
    }

    /// Visits every origin of `runs`, one run per lane.
    pub fn walk(&mut self, tree: &SegmentTree, runs: &mut [(Run, Sink)]) -> Result<(), RunError> {
        self.origins.locate(self.context, runs);
        self.build_shared_state(tree, runs)?;
        self.visitor.start(runs);
        let mut sinks = Sinks::new(&self.context.output, runs.iter_mut().map(|(_, sink)| sink));
        let count = self.origins.cursors.len();
        self.is_expanding = self.origins.cursors[0].leave == self.origins.cursors[count - 1].leave;
        let length = if self.is_expanding { SLOTS_PER_LOAD } else { count };
        for first in (0..count).step_by(length) {
            let origins = first..count.min(first + length);
            self.tiles.load(&self.origins, origins.clone());
            self.update_squares_bound()?;
            self.descend(0, origins.clone(), &mut sinks)?;
            if origins.end < count {
                let steps = origins.end - self.origins_per_visit()..origins.end;
                vectorized!(self.simd, self.advance(0, steps, origins.end))?;
            }
        }
        self.visitor.reader.flush(&mut sinks, self.cancellation)
    }

    /// Sets `squares_bound` to the sums of squares over all rows in the state and the tiles.
    fn update_squares_bound(&mut self) -> Result<(), RunError> {
        vectorized!(self.simd, {
            for (j, squares_bound) in self.squares_bound.iter_mut().enumerate() {
                *squares_bound = self.states[0].fit.squares(j).1;
            }
            self.tiles.entered().add_squares(&mut self.squares_bound);
            self.tiles.leaving.add_squares(&mut self.squares_bound);
            // An infinite pivot would otherwise be treated as an aliased column.
            let overflows =
                self.squares_bound.iter().any(|&squares| (squares * 0.0).is_nan().any());
            if overflows {
                Err(RunError::Overflow)
            } else {
                Ok(())
            }
        })
    }

    fn build_shared_state(
        &mut self,
        tree: &SegmentTree,
        runs: &[(Run, Sink)],
    ) -> Result<(), RunError> {
        let schedule = self.context.schedule;
        let now = self.origins.times[0];
        let runs = || runs.iter().map(|(run, _)| run);
        self.builder.clear();
        for initial_states in self.context.initial_state_sets() {
            self.builder
                .merge_stored_states(runs().map(|run| Some(initial_states[run.series])), now)?;
        }
        let shared: (Vec<_>, Vec<_>) = runs().map(|run| schedule.shared_rows(run).into()).unzip();
        self.builder.add_rows(tree, &shared.0, now)?;
        self.builder.add_rows(tree, &shared.1, now)?;
        std::mem::swap(&mut self.states[0], &mut self.builder.state);
        Ok(())
    }

    /// Visits `origins`, given the state of their common rows in `states[depth]`.
    fn descend(
        &mut self,
        depth: usize,
        mut origins: Range<usize>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let origins_per_visit = self.origins_per_visit();
            while origins.len() > origins_per_visit {
                let (first, last) = (origins.start, origins.end - 1);
                if self.tiles.leaving.slots(first..last).is_empty() {
                    if D::IS_CONST {
                        return self.expand_const_shape(depth, origins, sinks);
                    }
                    origins.start += origins_per_visit;
                    self.visit_bundle(depth, first..origins.start, sinks)?;
                } else if self.can_visit_by_blocks(&origins) {
                    return self.visit_by_blocks(depth, origins, sinks);
                } else {
                    origins.start += origins.len().div_ceil(2);
                    self.branch(depth, first, origins.start - 1..last)?;
                    self.descend(depth + 1, first..origins.start, sinks)?;
                }
                self.advance(depth, first..origins.start, last)?;
            }
            self.visit_bundle(depth, origins, sinks)
        })
    }

    /// As [`Self::descend`] when no row leaves, on a copy of the state that can stay in registers.
    #[inline(never)]
    fn expand_const_shape(
        &mut self,
        depth: usize,
        origins: Range<usize>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let state = &mut *D::allocate_local(State::new(self.simd, self.context.layout));
            state.copy_from(&self.states[depth]);
            for k in origins.clone() {
                if k > origins.start {
                    self.tiles.entered().prefetch(self.tiles.entered().slots(k - 1..k));
                    self.add_entering_rows(state, k - 1..k)?;
                }
                self.visit(state, k, sinks)?;
            }
            self.states[depth].copy_from(state);
            Ok(())
        })
    }

    /// Advances `state` through `steps`, adding every row that enters.
    #[inline(always)]
    fn add_entering_rows(
        &self,
        state: &mut State<S, D>,
        steps: Range<usize>,
    ) -> Result<(), RunError> {
        let (tile, now) = (self.tiles.entered(), self.origins.times[steps.end]);
        self.row_adder.apply_decay(state, now - self.origins.times[steps.start]);
        self.row_adder.add(state, tile, tile.slots(steps), &RowFilter::all(now))
    }

    /// Copies `states[depth]` to `states[depth + 1]`, and adds the rows that leave in `steps`.
    fn branch(&mut self, depth: usize, first: usize, steps: Range<usize>) -> Result<(), RunError> {
        if self.states.len() == depth + 1 {
            self.states.push(State::new(self.simd, self.context.layout));
        }
        vectorized!(self.simd, {
            let mut filter = RowFilter::all(self.origins.times[first]);
            if !self.context.schedule.leaves_out() {
                // With a short window a row can enter and leave within the run, so exclude rows
                // that enter after origin `first`.
                filter.before = Lanes::from_counts(self.simd, &self.origins.cursors[first].enter);
            }
            let (parents, children) = self.states.split_at_mut(depth + 1);
            children[0].copy_from(&parents[depth]);
            self.row_adder.add(
                &mut children[0],
                &self.tiles.leaving,
                self.tiles.leaving.slots(steps),
                &filter,
            )
        })
    }

    /// Advances `states[depth]` through `steps`, adding the entering rows that are still in the
    /// window at origin `last`.
    #[inline(always)]
    fn advance(&mut self, depth: usize, steps: Range<usize>, last: usize) -> Result<(), RunError> {
        let mut filter = RowFilter::all(self.origins.times[steps.end]);
        if !self.context.schedule.leaves_out() {
            filter.from = Lanes::from_counts(self.simd, &self.origins.cursors[last].leave);
        }
        let state = &mut self.states[depth];
        self.row_adder.apply_decay(state, filter.now - self.origins.times[steps.start]);
        let tile = self.tiles.entered();
        let slots = tile.slots(steps);
        if self.is_expanding {
            tile.prefetch(slots.clone());
        }
        self.row_adder.add(state, tile, slots, &filter)
    }

    /// The maximum number of origins visited from one state.
    #[inline(always)]
    fn origins_per_visit(&self) -> usize {
        self.bundle.as_ref().filter(|_| !D::IS_CONST).map_or(1, |bundle| bundle.max_origin_count)
    }

    #[inline(always)]
    fn visit_bundle(
        &mut self,
        depth: usize,
        origins: Range<usize>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        if D::IS_CONST || origins.len() == 1 {
            let Self { states, squares_bound, tiles, .. } = self;
            return self.visitor.visit(
                &self.origins,
                origins.start,
                &states[depth],
                squares_bound,
                &tiles.targets,
                sinks,
            );
        }
        // While `self.bundle` is taken, `descend` recurses down to single origins.
        let mut bundle =
            self.bundle.take().expect("visiting several origins requires `self.bundle`");
        let shared = (&self.states[depth], &self.squares_bound[..]);
        if bundle.forecast(
            shared,
            (&self.origins, origins.clone()),
            &self.tiles,
            self.cancellation,
        )? {
            sinks.enter_origin(origins.start, [origins.len() as u32; MAX_LANES]);
        } else {
            // Descend on a copy, so that the fallback does not change the rounding of later
            // origins.
            self.branch(depth, origins.start, origins.start..origins.start)?;
            self.descend(depth + 1, origins, sinks)?;
        }
        self.bundle.insert(bundle).write(sinks);
        Ok(())
    }

    #[inline(always)]
    fn visit(&mut self, state: &State<S, D>, k: usize, sinks: &mut Sinks) -> Result<(), RunError> {
        self.visitor.visit(&self.origins, k, state, &self.squares_bound, &self.tiles.targets, sinks)
    }
}

/// Visiting origins by blocks. A block's common state is the merge of the rows that have not yet
/// left, from a backward pass, and the rows that have entered, from a forward pass.
impl<S: Simd, D: Dim, R: Reader<S, D>> Walker<'_, S, D, R> {
    /// The number of origins in a block. It grows with `pivot_count`, since a merge costs as much
    /// as adding `pivot_count / 3` rows. A `ConstShape` state is cheap enough to merge at every
    /// origin.
    #[inline(always)]
    fn block_size(&self) -> usize {
        if D::IS_CONST {
            1
        } else {
            (self.context.layout.fit.pivot_count / 3).next_power_of_two().max(8)
        }
    }

    fn can_visit_by_blocks(&self, origins: &Range<usize>) -> bool {
        let cursors = &self.origins.cursors;
        let (entered, left) = (cursors[origins.start].enter, cursors[origins.end - 1].leave);
        let has_transient_row = left.iter().zip(entered).any(|(&left, entered)| left > entered);
        origins.len() >= 8 * self.block_size()
            && (self.context.schedule.leaves_out() || !has_transient_row)
    }

    #[inline(never)]
    fn visit_by_blocks(
        &mut self,
        depth: usize,
        origins: Range<usize>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        let (simd, layout) = (self.simd, self.context.layout);
        let Range { start: first, end } = origins;
        let mut suffix_states = std::mem::take(&mut self.suffix_states);
        vectorized!(simd, {
            let (size, start) = (self.block_size(), self.origins.times[first]);
            let block = |i: usize| first + i * size..end.min(first + (i + 1) * size);
            let blocks = (end - first).div_ceil(size);
            suffix_states.resize_with(suffix_states.len().max(blocks), || State::new(simd, layout));
            let state = &mut *D::allocate_local(State::new(simd, layout));
            let entered = &mut *D::allocate_local(State::new(simd, layout));

            state.copy_from(&self.states[depth]);
            for i in (1..blocks).rev() {
                suffix_states[i].copy_from(state);
                let tile = &self.tiles.leaving;
                let slots = tile.slots(block(i).start - 1..block(i).end - 1);
                self.row_adder.add(state, tile, slots, &RowFilter::all(start))?;
            }

            for (i, suffix) in suffix_states[..blocks].iter().enumerate() {
                if i > 0 {
                    self.add_entering_rows(entered, block(i - 1))?;
                    state.copy_from(suffix);
                    self.row_adder.apply_decay(state, self.origins.times[block(i).start] - start);
                    state.merge(entered, self.cancellation)?;
                }
                if D::IS_CONST {
                    self.visit(state, first + i, sinks)?;
                } else {
                    std::mem::swap(state, &mut self.states[depth]);
                    self.descend(depth, block(i), sinks)?;
                }
            }
            Ok(())
        })?;
        self.suffix_states = suffix_states;
        Ok(())
    }
}
