//! The interface between the sweep and a readout.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::decay::Decay;
use crate::linalg::factor::{Dim, Shape};
use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::readout::output::Sinks;
use crate::simd::lanes::{Counts, Lanes, MAX_LANES};
use crate::simd::tile::Tile;
use crate::spec::error::RunError;
use crate::spec::schedule::Schedule;

/// The state at an origin, and the slots of a tile that hold its targets.
pub(crate) struct Visit<'a, S: Simd, D: Dim = Shape> {
    pub state: &'a State<S, D>,
    /// The series in each lane.
    pub series: &'a Counts,
    /// An upper bound on each term's sum of squares in `state`.
    pub squares_bound: &'a [Lanes<S>],
    pub tile: &'a Tile<'a, S>,
    pub slots: Range<usize>,
    pub window: Window<'a, S>,
    /// For each lane, the index of the origin's first target among all the job's targets.
    pub target_offsets: &'a [usize; MAX_LANES],
    pub cancellation: &'a CancellationToken,
}

/// The training rows `first..end` of each lane's state. Not valid for a leave-out fit.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a, S: Simd> {
    pub first: &'a Counts,
    pub end: &'a Counts,
    pub schedule: &'a Schedule<'a>,
    pub decay: Option<&'a Decay>,
    /// The time at which decay weights are evaluated.
    pub now: &'a Lanes<S>,
}

pub(crate) trait Reader<S: Simd, D: Dim = Shape> {
    fn read(&mut self, visit: &Visit<S, D>, sinks: &mut Sinks) -> Result<(), RunError>;

    /// Writes any buffered origins at the end of a batch of runs.
    fn flush(&mut self, _: &mut Sinks, _: &CancellationToken) -> Result<(), RunError> {
        Ok(())
    }
}

/// A reader whose type is determined at run time.
pub(crate) type AnyReader<'a, S> = Box<dyn Reader<S> + 'a>;

impl<S: Simd> Reader<S> for AnyReader<'_, S> {
    #[inline(always)]
    fn read(&mut self, visit: &Visit<S>, sinks: &mut Sinks) -> Result<(), RunError> {
        (**self).read(visit, sinks)
    }

    fn flush(
        &mut self,
        sinks: &mut Sinks,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        (**self).flush(sinks, cancellation)
    }
}
