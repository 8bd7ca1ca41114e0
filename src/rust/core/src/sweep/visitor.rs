//! Passes each origin's state to the reader.

use pulp::Simd;

use crate::linalg::factor::Dim;
use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::readout::output::{Sink, Sinks};
use crate::readout::reader::{Reader, Visit, Window};
use crate::simd::lanes::{Lanes, MAX_LANES};
use crate::simd::tile::Tile;
use crate::spec::error::RunError;
use crate::spec::schedule::Run;
use crate::sweep::context::Context;
use crate::sweep::origins::{Cursors, Origins};

pub(crate) struct Visitor<'a, R> {
    context: &'a Context<'a>,
    cancellation: &'a CancellationToken,
    pub reader: R,
    /// For each lane, the index of the next origin's first target among all the job's targets.
    target_offsets: [usize; MAX_LANES],
}

impl<'a, R> Visitor<'a, R> {
    pub fn new(context: &'a Context<'a>, reader: R, cancellation: &'a CancellationToken) -> Self {
        Self { context, cancellation, reader, target_offsets: [0; MAX_LANES] }
    }

    /// Begins a batch of runs, whose origins must then be visited in order.
    pub fn start(&mut self, runs: &[(Run, Sink)]) {
        for (offset, (run, _)) in self.target_offsets.iter_mut().zip(runs) {
            *offset = run.target_offset;
        }
    }

    /// Reads origin `k`, whose targets are step `k` of `tile`.
    #[inline(always)]
    pub fn visit<S: Simd, D: Dim>(
        &mut self,
        origins: &Origins<S>,
        k: usize,
        state: &State<S, D>,
        squares_bound: &[Lanes<S>],
        tile: &Tile<S>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError>
    where
        R: Reader<S, D>,
    {
        self.cancellation.check()?;
        let Cursors { leave, enter, .. } = &origins.cursors[k];
        let visit = Visit {
            state,
            series: &origins.series,
            squares_bound,
            tile,
            slots: tile.slots(k..k + 1),
            window: Window {
                first: leave,
                end: enter,
                schedule: self.context.schedule,
                decay: self.context.decay.as_ref(),
                now: &origins.times[k],
            },
            target_offsets: &self.target_offsets,
            cancellation: self.cancellation,
        };
        let targets = origins.cursors[k].targets();
        sinks.enter_origin(k, targets);
        self.reader.read(&visit, sinks)?;
        for (offset, target_count) in self.target_offsets.iter_mut().zip(targets) {
            *offset += target_count as usize;
        }
        Ok(())
    }
}
