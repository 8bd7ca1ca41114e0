//! Job execution: partitions the origins into runs, builds the segment tree and walks the runs.

use std::cmp::Reverse;

use nalgebra::DMatrix;
use pulp::{Simd, WithSimd};

use crate::linalg::decay::Decay;
use crate::linalg::factor::{ConstShape, Dim, Shape};
use crate::linalg::state::{Layout, StoredState};
use crate::pool::{CancellationToken, Pool, MAX_UNPOLLED_WORK};
use crate::readout::const_shape::{ConstShapeReader, DynamicShapeAdapter};
use crate::readout::kind::Readout;
use crate::readout::moments::Moments;
use crate::readout::output::{Output, OutputLayout};
use crate::readout::reader::Reader;
use crate::simd::lanes::{InstructionSet, Lanes};
use crate::spec::data::{Column, Data};
use crate::spec::error::{require, Error, InvalidInput, RunError};
use crate::spec::limits::LIMITS;
use crate::spec::schedule::{Run, Schedule, SharedStates, Training};
use crate::sweep::context::Context;
use crate::sweep::leave_one_out::forecast_from_full_fit;
use crate::sweep::segment_tree::SegmentTree;
use crate::sweep::shared_states::SharedStateVisitor;
use crate::sweep::walk::Walker;

/// What to fit, at which origins, and what to report.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    /// The rows of all series, one series after another.
    pub data: Data<'a>,
    /// The origins, and the rows that each trains on and forecasts.
    pub schedule: Schedule<'a>,
    /// The decay rate: a row of age `t` has weight `2^(-log2_decay * t)`, with `t` in units of
    /// `data.clock`.
    pub log2_decay: f64,
    /// Stored states that are merged into every origin of a series. They come in sets of one state
    /// per series, and all sets are merged.
    pub initial_states: Vec<StoredState<'a>>,
    /// What to compute at each origin.
    pub readout: Readout<'a>,
    /// The layout of the result buffers.
    pub output_layout: OutputLayout,
}

/// A validated job whose origins are partitioned into runs, which determines the result dimensions.
pub struct PreparedJob<'a> {
    context: Context<'a>,
    runs: Vec<Run>,
    /// The maximum number of origins in a run.
    max_run_length: usize,
    /// The number of rows in a leaf of the segment tree.
    leaf_size: usize,
}

impl Job<'_> {
    /// Runs the job on all cores and returns one matrix per requested result. To set the thread
    /// count, receive progress or supply the buffers, use [`Job::prepare`].
    pub fn run(&self) -> Result<Vec<DMatrix<f64>>, Error> {
        let prepared = self.prepare()?;
        let allocate = |(rows, columns)| DMatrix::zeros(rows, columns);
        let mut results: Vec<_> = prepared.dimensions().into_iter().map(allocate).collect();
        let buffers = results.iter_mut().map(DMatrix::as_mut_slice).collect();
        prepared.run(
            buffers,
            InstructionSet::best(),
            &Pool::new(None, &CancellationToken::default(), &|_| true),
        )?;
        Ok(results)
    }

    /// The number of `f64` values in a stored state of this job.
    pub fn state_size(&self) -> usize {
        self.layout().size()
    }

    /// Checks every invariant that later code relies on to index within bounds.
    fn validate(&self) -> Result<(), InvalidInput> {
        let Self { data, schedule, initial_states, .. } = self;
        require(
            data.row_count.max(data.job_row_count()) <= LIMITS.max_rows && data.width() > 0,
            "size",
        )?;
        require(data.predictors.len() <= LIMITS.max_columns, "size")?;
        require(data.responses.len() <= LIMITS.max_responses, "size")?;
        data.validate()?;
        let extra_columns = self.readout.target_columns(data);
        require(extra_columns.iter().all(|column| column.fits(data.row_count)), "columns")?;
        let starts: Vec<_> =
            data.columns().chain(extra_columns).filter_map(Column::starts).collect();
        require(starts.windows(2).all(|pair| pair[0] == pair[1]), "columns")?;
        require(data.weights.starts().is_none(), "columns")?;
        require(self.log2_decay >= 0.0 && self.log2_decay.is_finite(), "log2_decay")?;
        schedule.validate(data.job_row_count(), self.output_layout.by_point)?;
        require(
            initial_states.is_empty()
                || initial_states.len().checked_rem(schedule.series.len()) == Some(0),
            "initial_states",
        )?;
        self.readout.validate(data, schedule.series.len())?;
        let has_rows = !self.has_stored_states() && !schedule.leaves_out();
        require(has_rows || !self.readout.reads_rows(), "vcov")?;
        let layout = self.layout();
        if let Some(SharedStates { states, state_indices }) = schedule.shared_states() {
            let is_state_index = |&state_indices: &i32| {
                (1..=states.len() / layout.size()).contains(&(state_indices as usize))
            };
            let covers_origins = state_indices.len() == schedule.origin_count()
                && state_indices.iter().all(is_state_index);
            require(covers_origins && initial_states.is_empty(), "shared_states")?;
            require(states.chunks(layout.size()).all(|state| layout.is_valid(state)), "state")?;
        }
        require(initial_states.iter().all(|initial| layout.is_valid(initial.state)), "state")
    }

    fn layout(&self) -> Layout {
        self.readout.layout(&self.data, self.log2_decay > 0.0, self.has_stored_states())
    }

    fn has_stored_states(&self) -> bool {
        !self.initial_states.is_empty() || self.schedule.shared_states().is_some()
    }

    /// Validates the job and partitions its origins into runs.
    pub fn prepare(&self) -> Result<PreparedJob<'_>, InvalidInput> {
        self.validate()?;
        let Self { data, schedule, initial_states, readout, .. } = self;
        let (layout, width) = (self.layout(), data.width());
        let max_run_length = choose_run_length(schedule, width);
        let runs = schedule.runs(max_run_length);
        let target_count = runs.iter().map(|run| run.target_count).sum();
        require(readout.covers_targets(data, target_count), "target_data")?;
        // `leaf_size` limits the segment tree to a quarter of the data's memory. Each run adds up
        // to `leaf_size` rows individually, so leaves can be larger when there are few runs.
        let affordable_leaf_size = (data.job_row_count() / runs.len().max(1) / 64).min(2048);
        let mut leaf_size =
            (8 * layout.size() / width).max(affordable_leaf_size).max(128).next_power_of_two();
        if matches!(schedule.training, Training::Expanding) {
            leaf_size = (leaf_size / max_run_length).max(1) * max_run_length;
        }
        let context = Context {
            data,
            schedule,
            initial_states,
            readout,
            decay: Decay::new(self.log2_decay, data.job_row_count()),
            layout,
            output: Output {
                schedule,
                output_layout: self.output_layout,
                result_shapes: readout.result_shapes(data, layout),
            },
        };
        Ok(PreparedJob { context, runs, max_run_length, leaf_size })
    }
}

/// Returns the maximum number of origins in a run: small enough that the runs fill the lanes and,
/// for long runs, balance the load across threads.
fn choose_run_length(schedule: &Schedule, width: usize) -> usize {
    let origin_count = schedule.origin_count();
    // Bisection adds log2(run length) rows per origin, and each run adds its shared rows once.
    let (batches, max_length) = match schedule.training {
        Training::Expanding => {
            // A run starts with a few merges, each as costly as adding `width / 3` rows.
            let target_length = (origin_count / 256).max(16 * width).clamp(256, 2048);
            // Not 2048: lanes a power of two apart would map to the same cache sets.
            (origin_count / target_length / 16, 2032)
        }
        Training::Sliding(window @ 128..) => {
            // A run no longer than `window` can use the faster `Walker::visit_by_blocks`.
            let max_length = (window - window % 16).min(512);
            ((origin_count / max_length + 2).div_ceil(16), max_length)
        }
        _ => return (origin_count / 16).next_power_of_two().clamp(16, 256),
    };
    // A batch of 16 runs fills the lanes of two threads. One run is reserved for alignment with the
    // segment tree.
    origin_count.div_ceil(batches.max(1) * 16 - 1).next_multiple_of(16).clamp(16, max_length)
}

impl PreparedJob<'_> {
    /// The `(row count, column count)` of each result, as a column-major matrix.
    pub fn dimensions(&self) -> Vec<(usize, usize)> {
        let Output { schedule, output_layout, result_shapes } = &self.context.output;
        let (cells, target_count) = (output_layout.cells(schedule), self.target_count());
        result_shapes
            .iter()
            .map(|result_shape| result_shape.dimensions(cells, target_count))
            .collect()
    }

    fn target_count(&self) -> usize {
        self.runs.iter().map(|run| run.target_count).sum()
    }

    /// Estimates the number of state elements that the job updates.
    fn estimate_work(&self) -> usize {
        let Context { data, schedule, readout, .. } = &self.context;
        let (origin_count, target_count) = (schedule.origin_count(), self.target_count());
        // The approximate number of times that each row is added to a state.
        let passes = match schedule.training {
            Training::Shared(_) => 0,
            Training::Expanding => 3,
            _ => 9,
        };
        let readout_work = match readout {
            Readout::Regression(regression) => {
                regression.estimate_work(data, origin_count, target_count)
            }
            // Each covariance is a sum over the preceding variables, so the cost is cubic.
            Readout::Moments(_) => origin_count.saturating_mul(data.term_count().pow(3) / 6),
            Readout::State => 0,
            Readout::MappedState(map) => {
                origin_count.saturating_mul(map.values.len() * map.new_term_count)
            }
        };
        let merges = self.runs.len() * self.context.initial_state_sets().count();
        let mut rows = data.job_row_count() * passes + target_count;
        if readout.reads_rows() {
            rows = self
                .runs
                .iter()
                .map(|run| schedule.window_rows(run))
                .fold(rows, usize::saturating_add);
        }
        self.context.estimate_work(rows, origin_count + merges).saturating_add(readout_work)
    }

    /// Writes each result into the corresponding element of `buffers`.
    ///
    /// # Panics
    /// If the lengths of `buffers` differ from the sizes in [`PreparedJob::dimensions`].
    pub fn run(
        &self,
        buffers: Vec<&mut [f64]>,
        instructions: InstructionSet,
        pool: &Pool,
    ) -> Result<(), RunError> {
        let sizes = self.dimensions().into_iter().map(|(rows, columns)| rows * columns);
        assert!(
            buffers.iter().map(|buffer| buffer.len()).eq(sizes),
            "`buffers` must have the lengths that `dimensions()` gives"
        );
        instructions.0.dispatch(Execution { prepared: self, buffers, pool })
    }

    fn build_tree<S: Simd, D: Dim>(&self, simd: S, pool: &Pool) -> Result<SegmentTree, RunError> {
        let shared = self.runs.iter().flat_map(|run| self.context.schedule.shared_rows(run));
        let max_length = shared.map(|rows| rows.len()).max().unwrap_or(0);
        // Adding a short range row by row is faster than building the tree.
        let max_length =
            if max_length < self.leaf_size + 2 * self.max_run_length { 0 } else { max_length };
        SegmentTree::build::<S, D>(simd, &self.context, self.leaf_size, max_length, pool)
    }

    fn walk_const_shape<S: Simd, const COLUMNS: usize>(
        &self,
        simd: S,
        moments: &Moments,
        buffers: Vec<&mut [f64]>,
        pool: &Pool,
    ) -> Result<(), RunError> {
        let tree = self.build_tree::<S, ConstShape<COLUMNS>>(simd, pool)?;
        let reader = || ConstShapeReader::<S, COLUMNS>::new(simd, moments, self.context.layout);
        self.walk(simd, reader, &tree, buffers, pool)
    }

    fn walk<S: Simd, D: Dim, R: Reader<S, D>>(
        &self,
        simd: S,
        reader: impl Fn() -> R + Sync,
        tree: &SegmentTree,
        buffers: Vec<&mut [f64]>,
        pool: &Pool,
    ) -> Result<(), RunError> {
        let (context, cancellation) = (&self.context, pool.cancellation());
        let sinks = context.output.partition(&self.runs, buffers);
        let mut runs: Vec<_> = self.runs.iter().cloned().zip(sinks).collect();
        // A batch takes as long as its longest run, so group runs of similar length.
        runs.sort_by_key(|(run, _)| Reverse(run.origins.len()));
        if let Some(shared) = context.schedule.shared_states() {
            return pool.for_each(
                runs.chunks_mut(Lanes::<S>::COUNT),
                self.estimate_work(),
                || SharedStateVisitor::new(simd, context, shared, cancellation),
                |visitor, batch| visitor.visit_runs(batch),
            );
        }
        forecast_from_full_fit(simd, context, tree, &mut runs, pool)?;
        pool.for_each(
            runs.chunks_mut(Lanes::<S>::COUNT),
            self.estimate_work(),
            || Walker::new(simd, context, reader(), cancellation),
            |walker, batch| walker.walk(tree, batch),
        )
    }
}

/// Runs `jobs` in parallel if each is too small to split across threads, and otherwise
/// sequentially.
pub fn run_all(
    jobs: Vec<(&PreparedJob, Vec<&mut [f64]>)>,
    instructions: InstructionSet,
    pool: &Pool,
) -> Result<(), RunError> {
    if jobs.len() == 1
        || jobs.iter().any(|(prepared, _)| prepared.estimate_work() > MAX_UNPOLLED_WORK)
    {
        return jobs
            .into_iter()
            .try_for_each(|(prepared, out)| prepared.run(out, instructions, pool));
    }
    let (work, cancellation) =
        (jobs.iter().map(|(prepared, _)| prepared.estimate_work()).sum(), pool.cancellation());
    let run =
        |pool: &mut Pool, (prepared, out): (&PreparedJob, _)| prepared.run(out, instructions, pool);
    pool.for_each(jobs.into_iter(), work, || Pool::inline(cancellation), run)
}

struct Execution<'a> {
    prepared: &'a PreparedJob<'a>,
    buffers: Vec<&'a mut [f64]>,
    pool: &'a Pool<'a>,
}

impl WithSimd for Execution<'_> {
    type Output = Result<(), RunError>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { prepared, buffers, pool } = self;
        let context = &prepared.context;
        if prepared.runs.len() == 1 {
            let (tree, scalar) =
                (prepared.build_tree::<S, Shape>(simd, pool)?, pulp::Scalar::new());
            return prepared.walk(scalar, || context.reader(scalar), &tree, buffers, pool);
        }
        let direct_moments = match context.readout {
            Readout::Moments(moments)
                if moments.needs_no_solver() && context.schedule.step == 1 =>
            {
                Some(moments)
            }
            _ => None,
        };
        match direct_moments {
            Some(moments) if context.layout.has_const_shape(ConstShape::<2>) => {
                prepared.walk_const_shape::<S, 2>(simd, moments, buffers, pool)
            }
            Some(moments) if context.layout.has_const_shape(ConstShape::<3>) => {
                prepared.walk_const_shape::<S, 3>(simd, moments, buffers, pool)
            }
            // Three columns include simple regression with an intercept, the most common model.
            _ if context.layout.has_const_shape(ConstShape::<3>) => {
                let tree = prepared.build_tree::<S, ConstShape<3>>(simd, pool)?;
                let reader =
                    || DynamicShapeAdapter::new(simd, context.reader(simd), context.layout);
                prepared.walk::<S, ConstShape<3>, _>(simd, reader, &tree, buffers, pool)
            }
            _ => {
                let tree = prepared.build_tree::<S, Shape>(simd, pool)?;
                prepared.walk(simd, || context.reader(simd), &tree, buffers, pool)
            }
        }
    }
}
