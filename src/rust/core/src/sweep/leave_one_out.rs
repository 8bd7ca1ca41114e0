//! Leave-one-out forecasts from the fit to the entire series, where that is numerically safe.
//!
//! For a row with leverage `h` and residual `e`, the forecast is `fitted - e h / (1 - h)`. This
//! downdates the fit, so it cancels if the row accounts for most of a direction or of the residual
//! sum of squares. Few rows can do so, and their runs fall back to the walk.

use std::array;

use pulp::Simd;

use crate::linalg::state::WeightSum;
use crate::pool::{CancellationToken, Pool};
use crate::readout::kind::Readout;
use crate::readout::min_obs::MinObs;
use crate::readout::output::{Sink, Sinks};
use crate::readout::statistic::Regression;
use crate::simd::lanes::{dot, vectorized, zeros, Buffer, Counts, Lanes, Mask};
use crate::simd::tile::Tile;
use crate::solve::covariance::CoefficientCovariance;
use crate::solve::solver::Solver;
use crate::spec::error::RunError;
use crate::spec::schedule::Run;
use crate::sweep::context::Context;
use crate::sweep::segment_tree::{SegmentTree, StateBuilder};

/// Removing a row with at most this leverage, and this fraction of the residual sum of squares,
/// loses at most one bit.
const MAX_ROW_FRACTION: f64 = 0.5;

/// Writes the forecasts of the runs where the formula is accurate, and removes them from `runs`.
pub(crate) fn forecast_from_full_fit<S: Simd>(
    simd: S,
    context: &Context,
    tree: &SegmentTree,
    runs: &mut Vec<(Run, Sink)>,
    pool: &Pool,
) -> Result<(), RunError> {
    let Some(regression) = find_supported_regression(context) else { return Ok(()) };
    let (mut is_inaccurate, cancellation) = (vec![false; runs.len()], pool.cancellation());
    let work = context.estimate_work(context.data.job_row_count(), runs.len());
    pool.for_each(
        runs.chunks_mut(Lanes::<S>::COUNT).zip(is_inaccurate.chunks_mut(Lanes::<S>::COUNT)),
        work,
        || FullFit::new(simd, context, regression, cancellation),
        |fit, (batch, is_inaccurate)| {
            fit.prepare(tree, batch)?;
            let flags = fit.forecast(batch)?.select(1.0, 0.0);
            for (is_inaccurate, &flag) in is_inaccurate.iter_mut().zip(flags.as_slice()) {
                *is_inaccurate = flag > 0.0;
            }
            Ok(())
        },
    )?;
    let mut is_inaccurate = is_inaccurate.into_iter();
    runs.retain(|_| is_inaccurate.next() == Some(true));
    Ok(())
}

/// The job's regression, if it requests only leave-one-out forecasts.
fn find_supported_regression<'a>(context: &Context<'a>) -> Option<&'a Regression<'a>> {
    let Context { schedule, readout, initial_states, decay, .. } = context;
    let Readout::Regression(regression) = readout else { return None };
    let omits_one_row = schedule.leaves_out() && schedule.forecasts_each_row();
    let is_supported =
        initial_states.is_empty() && decay.is_none() && regression.only_forecasts_rows();
    (omits_one_row && is_supported).then_some(regression)
}

struct FullFit<'a, S: Simd> {
    simd: S,
    context: &'a Context<'a>,
    cancellation: &'a CancellationToken,
    min_obs: &'a MinObs,
    /// Its state contains all rows of each lane's series.
    builder: StateBuilder<'a, S>,
    /// The series in each lane of `builder.state`.
    series: Vec<usize>,
    solver: Solver<S>,
    uncertainty: CoefficientCovariance<S>,
    squares: Buffer<S>,
    point: Buffer<S>,
    fitted: Buffer<S>,
    residual_sums: Buffer<S>,
    /// The runs' rows, each followed by its offset.
    tile: Tile<'a, S>,
}

impl<'a, S: Simd> FullFit<'a, S> {
    fn new(
        simd: S,
        context: &'a Context<'a>,
        regression: &'a Regression<'a>,
        cancellation: &'a CancellationToken,
    ) -> Self {
        let (term_count, response_count) =
            (context.data.term_count(), context.data.responses.len());
        Self {
            simd,
            context,
            cancellation,
            min_obs: &regression.min_obs,
            builder: StateBuilder::new(simd, context, cancellation),
            series: Vec::new(),
            solver: Solver::new(simd, context.layout, term_count, regression.method),
            uncertainty: CoefficientCovariance::new(simd, term_count),
            squares: zeros(simd, term_count),
            point: zeros(simd, term_count),
            fitted: zeros(simd, response_count),
            residual_sums: zeros(simd, response_count),
            tile: Tile::new(simd, context.data, &[regression.offset]),
        }
    }

    /// Loads the rows of `runs`, and builds the state of their series unless it is cached.
    fn prepare(&mut self, tree: &SegmentTree, runs: &[(Run, Sink)]) -> Result<(), RunError> {
        let schedule = self.context.schedule;
        let series = || runs.iter().map(|(run, _)| run.series);
        if !series().eq(self.series.iter().copied()) {
            self.series = series().collect();
            let rows: Vec<_> = series().map(|series| schedule.rows(series)).collect();
            self.builder.clear();
            self.builder.add_rows(tree, &rows, Lanes::zero(self.simd))?;
        }
        let (mut starts, mut ends) = (Counts::default(), Counts::default());
        for (lane, (run, _)) in runs.iter().enumerate() {
            let first = schedule.next_point(run.series, run.origins.start);
            (starts[lane], ends[lane]) = (first as u32, (first + run.target_count) as u32);
        }
        self.tile.load(0, std::iter::once((starts, ends)));
        Ok(())
    }

    /// Writes every forecast, and returns the lanes in which any forecast is inaccurate.
    fn forecast(&mut self, runs: &mut [(Run, Sink)]) -> Result<Mask<S>, RunError> {
        let targets: Counts =
            array::from_fn(|lane| runs.get(lane).map_or(0, |(run, _)| run.target_count as u32));
        let series: Counts = array::from_fn(|lane| self.series.get(lane).map_or(0, |&s| s as u32));
        let mut sinks = Sinks::new(&self.context.output, runs.iter_mut().map(|(_, sink)| sink));
        sinks.enter_origin(0, targets);
        vectorized!(self.simd, {
            let (state, term_count) = (&self.builder.state, self.point.len());
            for (j, squares) in self.squares.iter_mut().enumerate() {
                *squares = state.fit.squares(j).1;
            }
            let solution = self.solver.solve(state, &self.squares, self.cancellation)?;
            let (factor, one) = (solution.factor, Lanes::splat(self.simd, 1.0));
            self.uncertainty.prepare(&solution)?;
            let min_obs = self.min_obs.in_lanes(self.simd, &series);
            let mut is_inaccurate =
                solution.any_aliased() | !state.weight_sum(WeightSum::Rows).greater_than(min_obs);
            for (r, sum) in self.residual_sums.iter_mut().enumerate() {
                let beta = solution.beta(r);
                *sum = factor.cross_product(term_count, term_count + r, term_count + r);
                // On overflow, fall back to the walk, which reports the error.
                is_inaccurate = is_inaccurate | (dot(self.simd, beta, beta) * 0.0).is_nan();
            }

            for slot in self.tile.slots(0..1) {
                self.cancellation.check()?;
                let (values, shift) = (self.tile.values(slot), factor.shift());
                let (weight, offset) = (self.tile.weight(slot), values[shift.len()]);
                let is_usable = weight.greater_than(0.0);
                for ((x, &value), &shift) in self.point.iter_mut().zip(values).zip(shift) {
                    *x = value - shift;
                }
                for (r, fitted) in self.fitted.iter_mut().enumerate() {
                    *fitted = dot(self.simd, solution.beta(r), &self.point);
                }
                factor.whiten(&mut self.point);
                let leverage =
                    is_usable.select(weight * self.uncertainty.leverage(&self.point), 0.0);
                is_inaccurate = is_inaccurate | !leverage.less_than(MAX_ROW_FRACTION);
                for (r, &fitted) in self.fitted.iter().enumerate() {
                    let residual = is_usable
                        .select(values[term_count + r] - shift[term_count + r] - fitted, 0.0);
                    let error = residual / (one - leverage);
                    let rss_reduction = weight * residual * error;
                    is_inaccurate = is_inaccurate
                        | rss_reduction.greater_than(self.residual_sums[r] * MAX_ROW_FRACTION);
                    let forecast = fitted.sub_product(leverage, error) + shift[term_count + r];
                    sinks.put_target(0, r, slot, forecast + offset);
                }
            }
            Ok(is_inaccurate)
        })
    }
}
