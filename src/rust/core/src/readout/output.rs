//! The caller's result buffers, partitioned among runs so that threads can write in parallel.

use std::array;

use pulp::Simd;

use crate::simd::lanes::{Counts, Lanes, Mask, MAX_LANES};
use crate::simd::transpose::{to_lines, CACHE_LINE_LEN};
use crate::spec::schedule::{Run, Schedule};

/// The memory layout of one result. A *cell* holds the values of one origin or target, and a
/// *plane* is one column, or one response's blocks, over all cells.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ResultShape {
    /// A column-major matrix with a row for each target.
    TargetColumns(usize),
    /// A column-major matrix with a row for each origin.
    OriginColumns(usize),
    /// One contiguous block of values per origin.
    OriginBlocks(usize),
    /// As `OriginBlocks`, repeated for each response.
    ResponseBlocks { size: usize, response_count: usize },
}

impl ResultShape {
    fn plane_count(self) -> usize {
        match self {
            Self::TargetColumns(columns) | Self::OriginColumns(columns) => columns,
            Self::OriginBlocks(_) => 1,
            Self::ResponseBlocks { response_count, .. } => response_count,
        }
    }

    fn cell_size(self) -> usize {
        match self {
            Self::OriginBlocks(size) | Self::ResponseBlocks { size, .. } => size,
            _ => 1,
        }
    }

    /// The `(row count, column count)` of the result, as a column-major matrix.
    pub fn dimensions(self, origin_cells: usize, target_count: usize) -> (usize, usize) {
        match self {
            Self::TargetColumns(columns) => (target_count, columns),
            Self::OriginColumns(columns) => (origin_cells, columns),
            Self::OriginBlocks(size) => (size, origin_cells),
            Self::ResponseBlocks { size, response_count } => (size, origin_cells * response_count),
        }
    }
}

/// Layout options for the results.
#[derive(Clone, Copy, Debug)]
pub struct OutputLayout {
    /// Whether results have one cell per time point, missing where there is no origin, instead of
    /// one per origin. Each origin must then follow at least one time point.
    pub by_point: bool,
    /// The value written for a missing result.
    pub missing: f64,
}

impl OutputLayout {
    pub(crate) fn cells(self, schedule: &Schedule) -> usize {
        if self.by_point {
            schedule.point_count()
        } else {
            schedule.origin_count()
        }
    }

    fn stride(self, schedule: &Schedule) -> usize {
        if self.by_point {
            schedule.step
        } else {
            1
        }
    }
}

/// A run's slice of each plane of each result.
pub(crate) type Sink<'a> = Vec<&'a mut [f64]>;

/// The layout of all the results of a job.
pub(crate) struct Output<'a> {
    pub schedule: &'a Schedule<'a>,
    pub output_layout: OutputLayout,
    pub result_shapes: Vec<ResultShape>,
}

impl Output<'_> {
    /// Splits `buffers` into one sink per run, and sets the cells that no run writes to `missing`.
    pub fn partition<'a>(&self, runs: &[Run], buffers: Vec<&'a mut [f64]>) -> Vec<Sink<'a>> {
        let Self { schedule, output_layout, result_shapes } = self;
        let planes = result_shapes.iter().map(|result_shape| result_shape.plane_count()).sum();
        let mut sinks: Vec<Sink> = runs.iter().map(|_| Vec::with_capacity(planes)).collect();
        for (&result_shape, mut buffer) in result_shapes.iter().zip(buffers) {
            let plane_len = buffer.len() / result_shape.plane_count().max(1);
            for _ in 0..result_shape.plane_count() {
                let mut plane = split_front(&mut buffer, plane_len);
                let mut assigned_count = 0;
                for (run, sink) in runs.iter().zip(&mut sinks) {
                    let (first, cells) = match result_shape {
                        ResultShape::TargetColumns(_) => (assigned_count, run.target_count),
                        _ if output_layout.by_point => (
                            schedule.next_point(run.series, run.origins.start) - 1,
                            (run.origins.len() - 1) * schedule.step + 1,
                        ),
                        _ => (assigned_count, run.origins.len()),
                    };
                    split_front(&mut plane, (first - assigned_count) * result_shape.cell_size())
                        .fill(output_layout.missing);
                    let part = split_front(&mut plane, cells * result_shape.cell_size());
                    if output_layout.stride(schedule) > 1 {
                        part.fill(output_layout.missing);
                    }
                    sink.push(part);
                    assigned_count = first + cells;
                }
                plane.fill(output_layout.missing);
            }
        }
        sinks
    }
}

fn split_front<'a>(buffer: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    let (front, rest) = std::mem::take(buffer).split_at_mut(len);
    *buffer = rest;
    front
}

/// The sinks of one batch of runs, with a cursor at the current origin. A lane with no more origins
/// or targets indexes past the end of its sink, and writes nothing.
pub(crate) struct Sinks<'a> {
    /// Indexed by plane, then by lane.
    planes: Vec<[&'a mut [f64]; MAX_LANES]>,
    first_planes: Vec<usize>,
    missing: f64,
    stride: usize,
    cell: usize,
    first_target: Counts,
    targets: Counts,
}

impl<'a> Sinks<'a> {
    pub fn new<'b: 'a>(output: &Output, sinks: impl Iterator<Item = &'a mut Sink<'b>>) -> Self {
        let mut planes: Vec<[&mut [f64]; MAX_LANES]> = Vec::new();
        let mut first_planes = Vec::new();
        for result_shape in &output.result_shapes {
            first_planes.push(planes.len());
            planes.resize_with(planes.len() + result_shape.plane_count(), Default::default);
        }
        for (lane, sink) in sinks.enumerate() {
            for (plane, part) in planes.iter_mut().zip(sink) {
                plane[lane] = part;
            }
        }
        Self {
            planes,
            first_planes,
            missing: output.output_layout.missing,
            stride: output.output_layout.stride(output.schedule),
            cell: 0,
            first_target: [0; MAX_LANES],
            targets: [0; MAX_LANES],
        }
    }

    /// Moves the cursor to origin `k`. Origins must be entered in order.
    #[inline(always)]
    pub fn enter_origin(&mut self, k: usize, targets: Counts) {
        self.cell = k * self.stride;
        self.first_target = array::from_fn(|lane| self.first_target[lane] + self.targets[lane]);
        self.targets = targets;
    }

    /// Writes `value` to `column` of `result`, at the current origin's target with index `target`.
    #[inline(always)]
    pub fn put_target<S: Simd>(
        &mut self,
        result: usize,
        column: usize,
        target: usize,
        value: Lanes<S>,
    ) {
        let (first, count, target) = (self.first_target, self.targets, target as u32);
        let cells: Counts =
            array::from_fn(
                |lane| if target < count[lane] { first[lane] + target } else { u32::MAX },
            );
        self.put(self.first_planes[result] + column, |lane| cells[lane] as usize, value);
    }

    /// In `lanes`, writes `value` to the first result, at the run's target with index `target`.
    #[inline(always)]
    pub fn put_run_target<S: Simd>(&mut self, target: usize, value: Lanes<S>, lanes: Mask<S>) {
        if (!lanes).any() {
            let flags = lanes.select(1.0, 0.0);
            self.put(
                0,
                |lane| if flags.as_slice()[lane] > 0.0 { target } else { usize::MAX },
                value,
            );
        } else {
            self.put(0, |_| target, value);
        }
    }

    #[inline(always)]
    pub fn put_column<S: Simd>(&mut self, result: usize, column: usize, value: Lanes<S>) {
        let cell = self.cell;
        self.put(self.first_planes[result] + column, |_| cell, value);
    }

    /// Writes `plane` for the last `origin_count` origins, ending with the current one. Their cells
    /// must be adjacent.
    #[inline(always)]
    pub fn put_recent_origins<S: Simd>(
        &mut self,
        result: usize,
        plane: usize,
        origin_count: usize,
        values: &[Lanes<S>],
    ) {
        let first = (self.cell + 1 - origin_count) * (values.len() / origin_count);
        self.put_contiguous(self.first_planes[result] + plane, first, values);
    }

    /// Writes the current origin's block of `result`.
    #[inline(always)]
    pub fn put_block<S: Simd>(&mut self, result: usize, block: &[Lanes<S>]) {
        self.put_response_block(result, 0, block);
    }

    #[inline(always)]
    pub fn put_response_block<S: Simd>(
        &mut self,
        result: usize,
        response: usize,
        block: &[Lanes<S>],
    ) {
        self.put_contiguous(self.first_planes[result] + response, self.cell * block.len(), block);
    }

    /// Writes `values` to adjacent cells of `plane`, one cache line per lane at a time.
    #[inline(always)]
    fn put_contiguous<S: Simd>(&mut self, plane: usize, mut first: usize, values: &[Lanes<S>]) {
        let mut lines = values.chunks_exact(CACHE_LINE_LEN);
        for line in &mut lines {
            let mut values = [line[0]; CACHE_LINE_LEN];
            for (value, &source) in values.iter_mut().zip(line) {
                *value = source.is_nan().select(self.missing, source);
            }
            let parts = &mut self.planes[plane][..Lanes::<S>::COUNT];
            for (part, line) in parts.iter_mut().zip(&to_lines(&values)) {
                let cells = part.get_mut(first..).unwrap_or_default();
                match cells.first_chunk_mut() {
                    Some(cells) => *cells = *line,
                    None => cells.iter_mut().zip(line).for_each(|(cell, &x)| *cell = x),
                }
            }
            first += CACHE_LINE_LEN;
        }
        for (cell, &value) in (first..).zip(lines.remainder()) {
            self.put(plane, |_| cell, value);
        }
    }

    #[inline(always)]
    fn put<S: Simd>(&mut self, plane: usize, index: impl Fn(usize) -> usize, value: Lanes<S>) {
        let value = value.is_nan().select(self.missing, value);
        for (lane, (part, &value)) in
            self.planes[plane].iter_mut().zip(value.as_slice()).enumerate()
        {
            if let Some(cell) = part.get_mut(index(lane)) {
                *cell = value;
            }
        }
    }
}
