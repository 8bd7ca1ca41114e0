//! The read-only inputs of a sweep.

use pulp::Simd;

use crate::linalg::decay::Decay;
use crate::linalg::row_adder::RowAdder;
use crate::linalg::state::{Layout, StoredState};
use crate::pool::CancellationToken;
use crate::readout::kind::Readout;
use crate::readout::output::Output;
use crate::readout::reader::AnyReader;
use crate::spec::data::Data;
use crate::spec::schedule::Schedule;

/// A validated job and the values derived from it.
pub(crate) struct Context<'a> {
    pub data: &'a Data<'a>,
    pub schedule: &'a Schedule<'a>,
    pub initial_states: &'a [StoredState<'a>],
    pub readout: &'a Readout<'a>,
    pub decay: Option<Decay>,
    pub layout: Layout,
    pub output: Output<'a>,
}

impl<'a> Context<'a> {
    pub fn row_adder(&'a self, cancellation: &'a CancellationToken) -> RowAdder<'a> {
        RowAdder::new(self.data, self.decay.as_ref(), cancellation)
    }

    pub fn reader<S: Simd>(&self, simd: S) -> AnyReader<'a, S> {
        self.readout.reader(simd, self.data, self.layout)
    }

    /// Estimates the number of state elements updated to add or forecast `row_count` rows, with a
    /// fixed overhead per row, and to merge or solve `state_count` states.
    pub fn estimate_work(&self, row_count: usize, state_count: usize) -> usize {
        let size = self.layout.size();
        // In the worst case, as when most columns are aliased, a state costs one pass per term. An
        // underestimate would stop the pool from polling for interrupts.
        let worst_case = state_count.saturating_mul(size).saturating_mul(self.data.term_count());
        row_count.saturating_mul(size + 20).max(worst_case / 8)
    }

    /// The sets of initial states, each with one state per series.
    pub fn initial_state_sets(&self) -> impl Iterator<Item = &'a [StoredState<'a>]> {
        self.initial_states.chunks(self.schedule.series.len().max(1))
    }
}
