//! Rows from different ranges of the data, interleaved into lanes.

use std::array;
use std::ops::Range;

use pulp::Simd;

use crate::simd::lanes::{prefetch, vectorized, zeros, Buffer, Counts, Lanes, MAX_LANES};
use crate::simd::positions::{Positions, PADDING};
use crate::simd::transpose::{from_lines, CACHE_LINE_LEN};
use crate::spec::data::{Column, Data};

/// A slot has the header fields `ROW`, `TIME` and `WEIGHT`, then the data's columns, then any extra
/// columns.
const ROW: usize = 0;
const TIME: usize = 1;
const WEIGHT: usize = 2;
const HEADER_LEN: usize = 3;

/// The number of slots loaded at a time when each row is read only once.
pub(crate) const SLOTS_PER_LOAD: usize = 64;

/// A list of *slots*, each with one row per lane. A *step* is the range of slots for one origin.
/// Its length is the maximum over the lanes, and shorter lanes are padded with rows of weight zero.
/// Overlapping steps, such as the targets of nearby origins, share slots.
pub(crate) struct Tile<'a, S: Simd> {
    simd: S,
    data: &'a Data<'a>,
    columns: Vec<Column<'a>>,
    rows: Vec<Counts>,
    /// The index in the columns of each of `rows`, if `data.order` is set.
    sources: Vec<Counts>,
    /// `Some` if any column is `Column::Lagged`.
    positions: Option<Positions<'a, S>>,
    first_step: usize,
    /// The first slot of each step, followed by the total slot count.
    step_starts: Vec<usize>,
    /// Zero, followed by the exclusive end slot of each step.
    step_ends: Vec<usize>,
    slots: Buffer<S>,
}

impl<'a, S: Simd> Tile<'a, S> {
    pub fn new(simd: S, data: &'a Data<'a>, extras: &[Column<'a>]) -> Self {
        let columns: Vec<_> = data.columns().chain(extras.iter().copied()).collect();
        let starts = columns.iter().find_map(|column| column.starts());
        let (rows, sources, step_starts, step_ends) = Default::default();
        Self {
            simd,
            data,
            columns,
            rows,
            sources,
            positions: starts.map(|starts| Positions::new(simd, starts)),
            first_step: 0,
            step_starts,
            step_ends,
            slots: zeros(simd, 0),
        }
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        HEADER_LEN + self.columns.len()
    }

    /// The slots of consecutive steps.
    #[inline(always)]
    pub fn slots(&self, steps: Range<usize>) -> Range<usize> {
        self.step_starts[steps.start - self.first_step]..self.step_ends[steps.end - self.first_step]
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> &[Lanes<S>] {
        &self.slots[slot * self.stride()..][..self.stride()]
    }

    /// The data's columns in a slot, then the extras.
    #[inline(always)]
    pub fn values(&self, slot: usize) -> &[Lanes<S>] {
        &self.slot(slot)[HEADER_LEN..]
    }

    /// Returns `[row index, time, weight]` and the [`Self::values`] of `slot`.
    #[inline(always)]
    pub fn read(&self, slot: usize) -> ([Lanes<S>; HEADER_LEN], &[Lanes<S>]) {
        let (header, values) = self.slot(slot).split_at(HEADER_LEN);
        ([header[ROW], header[TIME], header[WEIGHT]], values)
    }

    /// The case weights in `slot`, with zero for unusable rows.
    #[inline(always)]
    pub fn weight(&self, slot: usize) -> Lanes<S> {
        self.slot(slot)[WEIGHT]
    }

    /// Refills the tile. Each of `steps` gives the start and exclusive end row of every lane.
    #[inline(always)]
    pub fn load(&mut self, first_step: usize, steps: impl Iterator<Item = (Counts, Counts)>) {
        self.reset(first_step);
        let mut dense_count = 0;
        for (starts, ends) in steps {
            if self.rows.is_empty() {
                dense_count = min_range_len::<S>(starts, ends);
            }
            let (max_len, slot) = interleave_ranges::<S>(starts, ends);
            let shared_count =
                if max_len > 1 { self.count_shared_slots(&slot, max_len) } else { 0 };
            self.step_starts.push(self.rows.len() - shared_count as usize);
            for offset in shared_count..max_len {
                self.rows.push(slot(offset));
            }
            self.step_ends.push(self.rows.len());
        }
        self.step_starts.push(self.rows.len());
        self.gather(dense_count);
    }

    /// Refills the tile with one row per step. Each lane has either `steps.len()` rows or none.
    #[inline(always)]
    pub fn load_unit_steps(&mut self, steps: Range<usize>, starts: Counts, ends: Counts) {
        self.reset(steps.start);
        let (max_len, slot) = interleave_ranges::<S>(starts, ends);
        let slots_per_step = usize::from(max_len > 0);
        for offset in 0..max_len {
            self.rows.push(slot(offset));
        }
        self.step_starts.extend((0..steps.len() + 1).map(|k| k * slots_per_step));
        self.step_ends.extend(&self.step_starts[1..]);
        self.gather(min_range_len::<S>(starts, ends));
    }

    #[inline(always)]
    fn reset(&mut self, first_step: usize) {
        self.first_step = first_step;
        self.rows.clear();
        self.step_starts.clear();
        self.step_ends.clear();
        self.step_ends.push(0);
    }

    /// The number of a new step's `count` slots that equal the last slots of the previous step.
    #[inline(always)]
    fn count_shared_slots(&self, slot: impl Fn(u32) -> Counts, count: u32) -> u32 {
        let previous_step = &self.rows[self.step_starts.last().copied().unwrap_or(0)..];
        let first = slot(0);
        let Some(index) = previous_step.iter().position(|&rows| rows == first) else { return 0 };
        let shared_count = (previous_step.len() - index) as u32;
        if shared_count <= count
            && (0..).zip(&previous_step[index..]).all(|(i, &rows)| rows == slot(i))
        {
            shared_count
        } else {
            0
        }
    }

    /// Copies the data into the slots. The first `dense_count` slots must have consecutive rows in
    /// every lane.
    fn gather(&mut self, dense_count: usize) {
        if self.rows.is_empty() {
            return;
        }
        let (simd, stride) = (self.simd, self.stride());
        let len = self.rows.len() * stride;
        if self.slots.len() < len {
            self.slots.resize(len, Lanes::zero(simd));
        }
        let sources = if let Some(order) = self.data.order {
            let source = |row: u32| order.get(row as usize).map_or(PADDING, |&row| row as u32 - 1);
            self.sources.clear();
            self.sources.extend(self.rows.iter().map(|rows| rows.map(source)));
            &self.sources
        } else {
            self.warm_cache();
            &self.rows
        };
        let (has_clock, width) = (self.data.clock.is_some(), self.data.width());
        let first_value = HEADER_LEN + usize::from(self.data.intercept);
        vectorized!(simd, {
            // Copies one cache line per lane at a time, so that the destination stays in L1.
            let blocks = self.slots[..len]
                .chunks_mut(CACHE_LINE_LEN * stride)
                .zip(self.rows.chunks(CACHE_LINE_LEN));
            for (line, ((slots, rows), sources)) in
                blocks.zip(sources.chunks(CACHE_LINE_LEN)).enumerate()
            {
                let mut block =
                    Block::new(simd, slots, stride, rows, line < dense_count / CACHE_LINE_LEN);
                if let Some(clock) = self.data.clock {
                    block.fill(TIME, Column::Values(clock));
                }
                if self.data.order.is_some() {
                    block = Block::new(simd, slots, stride, sources, false);
                }
                if let Some(positions) = &mut self.positions {
                    for (position, rows) in block.positions.iter_mut().zip(sources) {
                        *position = positions.compute(rows);
                    }
                }
                block.fill(WEIGHT, self.data.weights);
                for (j, &column) in self.columns.iter().enumerate() {
                    block.fill(HEADER_LEN + j, column);
                }
                for (slot, rows) in slots.chunks_exact_mut(stride).zip(rows) {
                    let row = Lanes::from_counts(simd, rows);
                    let mut usable =
                        slot[WEIGHT].greater_than(0.0) & row.less_than(f64::from(PADDING));
                    for &value in &slot[first_value..HEADER_LEN + width] {
                        usable = usable & value.equals(value);
                    }
                    slot[WEIGHT] = usable.select(slot[WEIGHT], 0.0);
                    slot[ROW] = row;
                    if !has_clock {
                        slot[TIME] = row;
                    }
                }
            }
        })
    }

    /// Reads each lane's rows sequentially by column, which is much faster than taking the cache
    /// misses in `gather`'s many short reads.
    fn warm_cache(&self) {
        let mut checksum = 0;
        let (first, count) = (self.rows[0], self.rows.len());
        for column in &self.columns {
            let (Column::Values(values) | Column::Lagged { values, .. }) = column else { continue };
            for &start in &first[..Lanes::<S>::COUNT] {
                let start = values.len().min(start as usize);
                let lines = values[start..values.len().min(start + count)].chunks(CACHE_LINE_LEN);
                checksum = lines.fold(checksum, |sum, line| sum ^ line[0].to_bits());
            }
        }
        std::hint::black_box(checksum);
    }

    /// Prefetches the rows after each lane's last row, one cache line per column for each slot, so
    /// that memory latency overlaps with arithmetic.
    #[inline(always)]
    pub fn prefetch(&self, slots: Range<usize>) {
        let lanes = Lanes::<S>::COUNT;
        let (Some(last), None) = (self.rows.last(), self.data.order) else { return };
        for slot in slots.filter(|slot| slot % CACHE_LINE_LEN < lanes) {
            let row =
                last[slot % CACHE_LINE_LEN] as usize + (slot / CACHE_LINE_LEN + 1) * CACHE_LINE_LEN;
            for column in &self.columns {
                if let Column::Values(values) | Column::Lagged { values, .. } = column {
                    values.get(row).inspect(|value| prefetch(value));
                }
            }
        }
    }

    /// Adds each column's weighted sum of squares to `sums`.
    #[inline(always)]
    pub fn add_squares(&self, sums: &mut [Lanes<S>]) {
        for slot in self.slots.chunks_exact(self.stride()).take(self.rows.len()) {
            let (weight, usable) = (slot[WEIGHT], slot[WEIGHT].greater_than(0.0));
            for (sum, &x) in sums.iter_mut().zip(&slot[HEADER_LEN..]) {
                *sum += usable.select(weight * x * x, 0.0);
            }
        }
    }
}

/// For row ranges `starts[lane]..ends[lane]`, returns the slot count and a function from a slot's
/// offset to its rows.
#[inline(always)]
fn interleave_ranges<S: Simd>(starts: Counts, ends: Counts) -> (u32, impl Fn(u32) -> Counts) {
    let lengths: Counts = array::from_fn(|lane| ends[lane].saturating_sub(starts[lane]));
    let slot = move |offset| {
        array::from_fn(|lane| if offset < lengths[lane] { starts[lane] + offset } else { PADDING })
    };
    (lengths[..Lanes::<S>::COUNT].iter().fold(0, |a, &b| a.max(b)), slot)
}

/// The minimum of `ends[lane] - starts[lane]`.
#[inline(always)]
fn min_range_len<S: Simd>(starts: Counts, ends: Counts) -> usize {
    let lengths = (0..Lanes::<S>::COUNT).map(|lane| ends[lane].saturating_sub(starts[lane]));
    lengths.min().unwrap_or(0) as usize
}

/// Up to [`CACHE_LINE_LEN`] slots that are being filled.
struct Block<'a, S: Simd> {
    simd: S,
    slots: &'a mut [Lanes<S>],
    stride: usize,
    rows: &'a [Counts],
    /// Whether each lane has either `CACHE_LINE_LEN` consecutive rows or only padding.
    is_dense: bool,
    /// Each row's position within its series. Set only if there are lagged columns.
    positions: [Lanes<S>; CACHE_LINE_LEN],
}

impl<'a, S: Simd> Block<'a, S> {
    #[inline(always)]
    fn new(
        simd: S,
        slots: &'a mut [Lanes<S>],
        stride: usize,
        rows: &'a [Counts],
        is_dense: bool,
    ) -> Self {
        let is_dense = is_dense || rows.len() == CACHE_LINE_LEN && is_consecutive::<S>(rows);
        Self { simd, slots, stride, rows, is_dense, positions: [Lanes::zero(simd); CACHE_LINE_LEN] }
    }

    #[inline(always)]
    fn fill(&mut self, field_index: usize, column: Column) {
        let Self { simd, stride, rows, .. } = *self;
        let cells = &mut self.slots[field_index..];
        match column {
            Column::Constant(value) => {
                for i in 0..rows.len() {
                    cells[i * stride] = Lanes::splat(simd, value);
                }
            }
            // These depend on the origin, so `TargetReader` fills them in.
            Column::ByTarget(_) => {}
            Column::Values(values) => self.copy(field_index, values, 0),
            Column::Lagged { values, lag, .. } => {
                self.copy(field_index, values, lag);
                for (i, position) in self.positions[..rows.len()].iter().enumerate() {
                    let cell = &mut self.slots[field_index + i * stride];
                    *cell = position.less_than(lag as f64).select(f64::NAN, *cell);
                }
            }
        }
    }

    /// Sets `field_index` of each slot to `values[row - lag]`.
    #[inline(always)]
    fn copy(&mut self, field_index: usize, values: &[f64], lag: usize) {
        let Self { simd, stride, rows, .. } = *self;
        let cells = &mut self.slots[field_index..];
        let first_rows = &rows[0][..Lanes::<S>::COUNT];
        if self.is_dense && first_rows.iter().all(|&first| first as usize >= lag) {
            let mut lines = [&[0.0; CACHE_LINE_LEN]; MAX_LANES];
            for (line, &first) in lines.iter_mut().zip(first_rows) {
                let rest = values.get(first as usize - lag..).unwrap_or_default();
                *line = rest.first_chunk().unwrap_or(line);
            }
            for (i, value) in from_lines(simd, lines).into_iter().enumerate() {
                cells[i * stride] = value;
            }
        } else {
            // Padding reads the last row, which has no effect since its weight is zero.
            let last = values.len() - 1;
            for (i, rows) in rows.iter().enumerate() {
                let value = |lane: usize| values[last.min((rows[lane] as usize).wrapping_sub(lag))];
                cells[i * stride] = Lanes::from_fn(simd, value);
            }
        }
    }
}

/// Whether every lane holds either consecutive rows or only padding.
#[inline(always)]
fn is_consecutive<S: Simd>(rows: &[Counts]) -> bool {
    let mut mismatches = [0; MAX_LANES];
    for (offset, slot) in (0..).zip(rows) {
        mismatches = array::from_fn(|lane| {
            mismatches[lane] | slot[lane] ^ rows[0][lane].saturating_add(offset)
        });
    }
    mismatches[..Lanes::<S>::COUNT] == [0; MAX_LANES][..Lanes::<S>::COUNT]
}
