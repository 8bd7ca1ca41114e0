//! Readers of states whose shape is a compile-time constant.

use pulp::Simd;

use crate::linalg::factor::ConstShape;
use crate::linalg::state::{Layout, State};
use crate::pool::CancellationToken;
use crate::readout::moments::Moments;
use crate::readout::output::Sinks;
use crate::readout::reader::{AnyReader, Reader, Visit};
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes};
use crate::spec::error::RunError;

/// The number of origins read together.
const BATCH_SIZE: usize = 16;

/// Reads moments that [need no solver](Moments::needs_no_solver) at consecutive time points. It
/// batches origins, since one is too little work to hide the latency of its divisions or to
/// amortise the writes to every lane.
pub(crate) struct ConstShapeReader<'a, S: Simd, const COLUMNS: usize> {
    simd: S,
    moments: &'a Moments,
    /// The states of the latest origins. The first `pending_count` have not been read yet.
    states: [State<S, ConstShape<COLUMNS>>; BATCH_SIZE],
    pending_count: usize,
    values: Buffer<S>,
}

impl<'a, S: Simd, const COLUMNS: usize> ConstShapeReader<'a, S, COLUMNS> {
    pub fn new(simd: S, moments: &'a Moments, layout: Layout) -> Self {
        let states = std::array::from_fn(|_| State::new(simd, layout));
        Self {
            simd,
            moments,
            states,
            pending_count: 0,
            values: zeros(simd, BATCH_SIZE * COLUMNS * COLUMNS),
        }
    }
}

impl<S: Simd, const COLUMNS: usize> Reader<S, ConstShape<COLUMNS>>
    for ConstShapeReader<'_, S, COLUMNS>
{
    #[inline(always)]
    fn read(
        &mut self,
        visit: &Visit<S, ConstShape<COLUMNS>>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        self.states[self.pending_count].copy_from(visit.state);
        self.pending_count += 1;
        if self.pending_count == BATCH_SIZE {
            self.flush(sinks, visit.cancellation)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn flush(
        &mut self,
        sinks: &mut Sinks,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        if self.pending_count == 0 {
            return Ok(());
        }
        let states = &self.states[..std::mem::take(&mut self.pending_count)];
        let (simd, moments, values) = (self.simd, self.moments, &mut self.values[..]);
        vectorized!(simd, {
            let mut scratch = [Lanes::zero(simd); COLUMNS];
            for (result, &moment) in moments.requested.iter().enumerate() {
                let size = moment.size(COLUMNS - 1);
                let values = &mut values[..states.len() * size];
                for (state, out) in states.iter().zip(values.chunks_exact_mut(size)) {
                    moments.compute(moment, state, &mut scratch, out, cancellation)?;
                }
                if moment.is_matrix() || size == 1 {
                    sinks.put_recent_origins(result, 0, states.len(), values);
                    continue;
                }
                for j in 0..size {
                    let mut column = [Lanes::zero(simd); BATCH_SIZE];
                    for (value, origin_values) in column.iter_mut().zip(values.chunks_exact(size)) {
                        *value = origin_values[j];
                    }
                    sinks.put_recent_origins(result, j, states.len(), &column[..states.len()]);
                }
            }
            Ok(())
        })
    }
}

/// Copies a `ConstShape` state into a dynamic one, for a reader that accepts any shape.
pub(crate) struct DynamicShapeAdapter<'a, S: Simd> {
    state: Box<State<S>>,
    reader: AnyReader<'a, S>,
}

impl<'a, S: Simd> DynamicShapeAdapter<'a, S> {
    pub fn new(simd: S, reader: AnyReader<'a, S>, layout: Layout) -> Self {
        Self { state: Box::new(State::new(simd, layout)), reader }
    }
}

impl<S: Simd, const COLUMNS: usize> Reader<S, ConstShape<COLUMNS>> for DynamicShapeAdapter<'_, S> {
    #[inline(always)]
    fn read(
        &mut self,
        visit: &Visit<S, ConstShape<COLUMNS>>,
        sinks: &mut Sinks,
    ) -> Result<(), RunError> {
        self.state.copy_from(visit.state);
        let Visit { series, squares_bound, tile, window, target_offsets, cancellation, .. } =
            *visit;
        let (state, slots) = (&*self.state, visit.slots.clone());
        let visit = Visit {
            state,
            series,
            squares_bound,
            tile,
            slots,
            window,
            target_offsets,
            cancellation,
        };
        self.reader.read(&visit, sinks)
    }

    fn flush(
        &mut self,
        sinks: &mut Sinks,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        self.reader.flush(sinks, cancellation)
    }
}
