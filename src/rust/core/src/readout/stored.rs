//! The readout of the state itself, as a later job's initial state.

use pulp::Simd;

use crate::linalg::factor::map::ColumnMap;
use crate::readout::output::Sinks;
use crate::readout::reader::{Reader, Visit};
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes};
use crate::spec::error::RunError;

/// Writes the state, after applying `map` if there is one.
pub(super) struct StateReader<'a, S: Simd> {
    simd: S,
    map: Option<ColumnMap<'a>>,
    values: Buffer<S>,
}

impl<'a, S: Simd> StateReader<'a, S> {
    pub fn new(simd: S, map: Option<ColumnMap<'a>>) -> Self {
        Self { simd, map, values: zeros(simd, 0) }
    }
}

impl<S: Simd> Reader<S> for StateReader<'_, S> {
    fn read(&mut self, visit: &Visit<S>, sinks: &mut Sinks) -> Result<(), RunError> {
        let mapped =
            self.map.map(|map| visit.state.mapped(&map, visit.cancellation)).transpose()?;
        vectorized!(self.simd, {
            self.values.clear();
            for part in mapped.as_ref().unwrap_or(visit.state).parts() {
                self.values.extend_from_slice(part);
            }
            let mut nan_if_infinite = Lanes::zero(self.simd);
            for &value in self.values.iter() {
                nan_if_infinite += value * 0.0;
            }
            if nan_if_infinite.is_nan().any() {
                return Err(RunError::Overflow);
            }
            sinks.put_block(0, &self.values);
            Ok(())
        })
    }
}
