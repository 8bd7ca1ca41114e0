//! Adds the rows of a tile to a state, each multiplied by the decay weight for its age.

use std::array;
use std::ops::Range;

use pulp::Simd;

use crate::linalg::decay::Decay;
use crate::linalg::factor::{Dim, GROUP_SIZE};
use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::simd::lanes::{vectorized, Counts, Lanes};
use crate::simd::tile::{Tile, SLOTS_PER_LOAD};
use crate::spec::data::{Column, Data};
use crate::spec::error::RunError;

/// Selects the rows with index in `from..before`. Their decay weights are evaluated at time `now`.
#[derive(Clone, Copy)]
pub(crate) struct RowFilter<S: Simd> {
    pub from: Lanes<S>,
    pub before: Lanes<S>,
    pub now: Lanes<S>,
}

impl<S: Simd> RowFilter<S> {
    #[inline(always)]
    pub fn all(now: Lanes<S>) -> Self {
        let simd = now.simd();
        Self { from: Lanes::zero(simd), before: Lanes::splat(simd, f64::INFINITY), now }
    }
}

/// A job's settings for adding rows.
#[derive(Clone, Copy)]
pub(crate) struct RowAdder<'a> {
    decay: Option<&'a Decay>,
    /// Whether weights vary by row, in which case a state's shift must track its mean.
    recentres: bool,
    cancellation: &'a CancellationToken,
}

impl<'a> RowAdder<'a> {
    pub fn new(data: &Data, decay: Option<&'a Decay>, cancellation: &'a CancellationToken) -> Self {
        let recentres = decay.is_some() || matches!(data.weights, Column::Values(_));
        Self { decay, recentres, cancellation }
    }

    /// Multiplies the weights in `state` by the decay for `elapsed`. Does nothing without decay.
    #[inline(always)]
    pub fn apply_decay<S: Simd>(&self, state: &mut State<S, impl Dim>, elapsed: Lanes<S>) {
        if let Some(decay) = self.decay {
            state.apply_decay(decay.weights(elapsed));
        }
    }

    /// Adds the rows of `slots` that pass `filter` to `state`.
    #[inline(always)]
    pub fn add<S: Simd, D: Dim>(
        &self,
        state: &mut State<S, D>,
        tile: &Tile<S>,
        slots: Range<usize>,
        filter: &RowFilter<S>,
    ) -> Result<(), RunError> {
        // Without a function call, a `ConstShape` state can stay in registers.
        if D::IS_CONST {
            for slot in slots {
                self.add_group::<S, 1>(state, tile, slot, filter);
            }
            return Ok(());
        }
        self.add_groups(state, tile, slots, filter)
    }

    #[inline(never)]
    fn add_groups<S: Simd>(
        &self,
        state: &mut State<S, impl Dim>,
        tile: &Tile<S>,
        slots: Range<usize>,
        filter: &RowFilter<S>,
    ) -> Result<(), RunError> {
        vectorized!(filter.now.simd(), {
            let mut first = slots.start;
            while first + GROUP_SIZE <= slots.end {
                self.cancellation.check()?;
                let end = slots.end.min(first + state.fit.shape().batch_size());
                while first + GROUP_SIZE <= end {
                    first = self.add_group::<S, GROUP_SIZE>(state, tile, first, filter);
                }
                state.flush_pending(self.cancellation)?;
            }
            if first + 2 <= slots.end {
                first = self.add_group::<S, 2>(state, tile, first, filter);
            }
            if first < slots.end {
                self.add_group::<S, 1>(state, tile, first, filter);
            }
            Ok(())
        })
    }

    /// Adds slots `first..first + R`, and returns `first + R`.
    #[inline(always)]
    fn add_group<S: Simd, const R: usize>(
        &self,
        state: &mut State<S, impl Dim>,
        tile: &Tile<S>,
        first: usize,
        filter: &RowFilter<S>,
    ) -> usize {
        let simd = filter.now.simd();
        let mut rows = [&[][..]; R];
        let [mut weights, mut decays] = [[Lanes::splat(simd, 1.0); R]; 2];
        let mut max_weight = Lanes::zero(simd);
        for r in 0..R {
            let ([row, time, weight], values) = tile.read(first + r);
            let is_included = row.less_than(filter.before) & !row.less_than(filter.from);
            rows[r] = values;
            weights[r] = is_included.select(weight, 0.0);
            max_weight = max_weight.max(weights[r]);
            if let Some(decay) = self.decay {
                decays[r] = decay.weights(filter.now - time);
            }
        }
        if max_weight.greater_than(0.0).any() {
            state.add_rows(rows, weights, decays);
        }
        if self.recentres {
            state.recentre();
        }
        first + R
    }

    /// Adds the range `rows[lane]` to each lane of `state`, loading `SLOTS_PER_LOAD` slots of
    /// `tile` at a time.
    pub fn add_ranges<S: Simd, D: Dim>(
        &self,
        state: &mut State<S, D>,
        tile: &mut Tile<S>,
        rows: &[Range<usize>],
        now: Lanes<S>,
    ) -> Result<(), RunError> {
        let batch_size = if D::IS_CONST { 4 * GROUP_SIZE } else { state.fit.shape().batch_size() };
        let end = |lane: usize| rows.get(lane).map_or(0, |rows| rows.end as u32);
        let mut starts: Counts =
            array::from_fn(|lane| rows.get(lane).map_or(0, |r| r.start as u32));
        while (0..rows.len()).any(|lane| starts[lane] < end(lane)) {
            let ends = array::from_fn(|lane| end(lane).min(starts[lane] + SLOTS_PER_LOAD as u32));
            vectorized!(now.simd(), tile.load(0, std::iter::once((starts, ends))));
            let loaded = tile.slots(0..1);
            for first in loaded.clone().step_by(batch_size) {
                let slots = first..loaded.end.min(first + batch_size);
                tile.prefetch(slots.clone());
                self.add_groups(state, tile, slots, &RowFilter::all(now))?;
            }
            starts = ends;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use pulp::Scalar;

    use super::*;
    use crate::linalg::factor::map::ColumnMap;
    use crate::linalg::factor::Shape;
    use crate::linalg::state::Layout;

    #[test]
    fn adding_merging_and_mapping_check_for_cancellation() {
        let (simd, cancellation, expected) =
            (Scalar::new(), CancellationToken::default(), Some(RunError::Interrupted));
        let ones = Column::Constant(1.0);
        let data = Data {
            row_count: 8,
            intercept: true,
            keeps_sums: false,
            predictors: vec![],
            responses: vec![ones],
            weights: ones,
            order: None,
            clock: None,
        };
        let mut state: State<_> = State::new(
            simd,
            Layout { fit: Shape::full(2, true), meat: None, pairs: false, sums: 0 },
        );
        let (row_adder, mut tile) =
            (RowAdder::new(&data, None, &cancellation), Tile::new(simd, &data, &[]));
        let map = ColumnMap { values: &[1.0], old_term_count: 1, new_term_count: 1 };
        let (rows, now) = (0..data.row_count, Lanes::zero(simd));
        cancellation.cancel();
        assert_eq!(row_adder.add_ranges(&mut state, &mut tile, &[rows], now).err(), expected);
        assert_eq!(state.clone().merge(&state, &cancellation).err(), expected);
        assert_eq!(state.mapped(&map, &cancellation).err(), expected);
    }
}
