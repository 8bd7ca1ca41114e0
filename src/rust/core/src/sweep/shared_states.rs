//! Visits origins that use stored states, so that no rows are added.

use std::array;

use pulp::Simd;

use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::readout::output::{Sink, Sinks};
use crate::readout::reader::AnyReader;
use crate::simd::lanes::{vectorized, zeros, Buffer, MAX_LANES};
use crate::simd::tile::Tile;
use crate::spec::error::RunError;
use crate::spec::schedule::{Run, SharedStates};
use crate::sweep::context::Context;
use crate::sweep::origins::Origins;
use crate::sweep::visitor::Visitor;

/// The number of origins whose targets are loaded together, so that shared targets are read once.
const ORIGINS_PER_TILE: usize = 16;

pub(crate) struct SharedStateVisitor<'a, S: Simd> {
    simd: S,
    context: &'a Context<'a>,
    shared: SharedStates<'a>,
    visitor: Visitor<'a, AnyReader<'a, S>>,
    origins: Origins<S>,
    state: State<S>,
    /// Each term's sum of squares in the state.
    squares: Buffer<S>,
    targets: Tile<'a, S>,
}

impl<'a, S: Simd> SharedStateVisitor<'a, S> {
    pub fn new(
        simd: S,
        context: &'a Context<'a>,
        shared: SharedStates<'a>,
        cancellation: &'a CancellationToken,
    ) -> Self {
        Self {
            simd,
            context,
            shared,
            visitor: Visitor::new(context, context.reader(simd), cancellation),
            origins: Origins::new(simd),
            state: State::new(simd, context.layout),
            squares: zeros(simd, context.data.term_count()),
            targets: Tile::new(simd, context.data, &context.readout.target_columns(context.data)),
        }
    }

    /// Visits every origin of `runs`, one run per lane.
    pub fn visit_runs(&mut self, runs: &mut [(Run, Sink)]) -> Result<(), RunError> {
        self.origins.locate(self.context, runs);
        self.visitor.start(runs);
        // A lane with no run copies the last run, and one with fewer origins repeats its last.
        let states: [_; MAX_LANES] = array::from_fn(|lane| {
            let (run, _) = &runs[lane.min(runs.len() - 1)];
            &self.shared.state_indices[run.origin_offset..][..run.origins.len()]
        });
        let mut sinks = Sinks::new(&self.context.output, runs.iter_mut().map(|(_, sink)| sink));
        let size = self.context.layout.size();
        for k in 0..self.origins.cursors.len() {
            let starts =
                states.map(|indices| (indices[k.min(indices.len() - 1)] as usize - 1) * size);
            vectorized!(self.simd, {
                self.state.load_lanes(self.shared.states, starts);
                for (j, squares) in self.squares.iter_mut().enumerate() {
                    *squares = self.state.fit.squares(j).1;
                }
                if k % ORIGINS_PER_TILE == 0 {
                    let next = self.origins.cursors[k..].iter().take(ORIGINS_PER_TILE);
                    self.targets
                        .load(k, next.map(|cursors| (cursors.first_target, cursors.targets_end)));
                }
            });
            let (state, targets) = (&self.state, &self.targets);
            self.visitor.visit(&self.origins, k, state, &self.squares, targets, &mut sinks)?;
        }
        Ok(())
    }
}
