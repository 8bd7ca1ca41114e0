//! Target values that depend on the origin as well as on the row.

use pulp::Simd;

use crate::readout::reader::Visit;
use crate::simd::lanes::{zeros, Buffer, Lanes};
use crate::spec::data::Column;

/// Columns that override the data at targets. Training still uses the data. One use is a predictor
/// that was itself forecast at each origin.
#[derive(Clone, Debug, Default)]
pub struct TargetData<'a> {
    /// Pairs of a model matrix column index and one value per target.
    pub term_values: Vec<(usize, &'a [f64])>,
    /// The weights that set the variance of each forecast.
    pub weights: Option<Column<'a>>,
}

/// Reads a target's slot of the tile, and substitutes the per-target columns.
pub(super) struct TargetReader<'a, S: Simd> {
    simd: S,
    /// Pairs of an index in the slot and one value per target.
    by_target: Vec<(usize, &'a [f64])>,
    slot: Buffer<S>,
}

impl<'a, S: Simd> TargetReader<'a, S> {
    /// `extras` follow the `width` columns of the data in a slot.
    pub fn new(simd: S, data: &TargetData<'a>, width: usize, extras: &[Column<'a>]) -> Self {
        let mut by_target = data.term_values.clone();
        for (index, &column) in (width..).zip(extras) {
            if let Column::ByTarget(values) = column {
                by_target.push((index, values));
            }
        }
        let len = if by_target.is_empty() { 0 } else { width + extras.len() };
        Self { simd, by_target, slot: zeros(simd, len) }
    }

    /// The values of the origin's target with index `target`. A lane without that target gets
    /// arbitrary values.
    #[inline(always)]
    pub fn read<'b>(&'b mut self, visit: &Visit<'b, S>, target: usize) -> &'b [Lanes<S>] {
        let by_row = visit.tile.values(visit.slots.start + target);
        if self.by_target.is_empty() {
            return by_row;
        }
        self.slot.copy_from_slice(by_row);
        for &(index, values) in &self.by_target {
            let value = |lane: usize| values.get(visit.target_offsets[lane] + target);
            self.slot[index] = Lanes::from_fn(self.simd, |lane| *value(lane).unwrap_or(&f64::NAN));
        }
        &self.slot
    }
}
