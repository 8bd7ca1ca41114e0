//! One-step forecasts for a *bundle*: consecutive origins that are computed from one shared state.
//!
//! Each origin trains on a few *extra rows* beyond that state, and their [`HatMatrix`] gives its
//! forecast without a separate factor. That loses precision if the extra rows dominate the state,
//! so such origins fall back to the walk. The decision is made per lane, from the origin's training
//! rows only, so that no later row changes the rounding of a forecast.

use std::ops::{AddAssign, Range};

use pulp::Simd;

use crate::linalg::factor::{Dim, GROUP_SIZE};
use crate::linalg::hat::HatMatrix;
use crate::linalg::state::{State, WeightSum};
use crate::pool::CancellationToken;
use crate::readout::forecast::OFFSET;
use crate::readout::kind::Readout;
use crate::readout::output::Sinks;
use crate::readout::statistic::Regression;
use crate::simd::lanes::{vectorized, Aligned, Lanes, Mask};
use crate::simd::positions::PADDING;
use crate::simd::tile::Tile;
use crate::solve::aliasing::may_be_aliased;
use crate::spec::error::RunError;
use crate::spec::schedule::Training;
use crate::sweep::context::Context;
use crate::sweep::origins::{Origins, Tiles};

/// The maximum total leverage of an origin's extra rows. It bounds both the condition number of the
/// elimination and the growth of any column's sum of squares.
const MAX_LEVERAGE: f64 = 50.0;

/// The minimum for each pivot, and for the sum of decay weights, of the shared state.
const MIN_SUM: f64 = 1e-200;

/// The minimum decay weight of the shared state at an origin. With [`MIN_SUM`], it keeps every
/// origin's sums far from underflow.
const MIN_DECAY: f64 = 1e-20;

/// Sums over some of the extra rows.
#[derive(Clone, Copy)]
struct Totals<S: Simd> {
    /// The number of usable rows.
    count: Lanes<S>,
    leverage: Lanes<S>,
}

impl<S: Simd> AddAssign for Totals<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.leverage += other.leverage;
    }
}

/// A row that only some origins of the bundle train on.
#[derive(Clone, Copy)]
struct ExtraRow<S: Simd> {
    /// The weight, with decay evaluated at the time of the first origin.
    weight: Lanes<S>,
    response: Lanes<S>,
    totals: Totals<S>,
}

#[derive(Clone, Copy)]
struct Forecast<S: Simd> {
    value: Lanes<S>,
    /// The totals of the extra rows that this forecast's origin trains on.
    extra_totals: Totals<S>,
    has_missing_term: Mask<S>,
    is_accurate: Mask<S>,
}

pub(crate) struct Bundle<'a, S: Simd> {
    simd: S,
    context: &'a Context<'a>,
    regression: &'a Regression<'a>,
    /// The maximum number of origins in a bundle.
    pub max_origin_count: usize,
    /// The targets in reverse order, then the leaving rows in forward order. An origin's training
    /// rows therefore follow its target, and are eliminated from the end.
    extra_rows: Aligned<ExtraRow<S>>,
    hat: HatMatrix<S>,
    working: HatMatrix<S>,
    /// The origins that have an element in `forecasts`.
    origins: Range<usize>,
    forecasts: Aligned<Forecast<S>>,
}

impl<'a, S: Simd> Bundle<'a, S> {
    /// Returns `None` unless the job requests only one-step least-squares forecasts.
    pub fn new(simd: S, context: &'a Context<'a>) -> Option<Self> {
        let Context { data, schedule, readout, initial_states, .. } = context;
        let Readout::Regression(regression) = readout else { return None };
        let term_count = data.term_count();
        let max_origin_count = (term_count / 3).next_power_of_two().clamp(GROUP_SIZE, 32);
        // Bundles cost more for a sliding window, and are slower than the walk below 5 terms.
        let suits_window = term_count >= 5 && initial_states.is_empty();
        let is_faster = match schedule.training {
            Training::Expanding => term_count > 0,
            Training::Sliding(window) => {
                suits_window && window >= max_origin_count + 2 * term_count
            }
            Training::From(_) => suits_window,
            _ => false,
        };
        let is_supported = regression.only_forecasts_rows()
            && regression.method.is_least_squares()
            && data.responses.len() == 1;
        (is_faster && is_supported && schedule.forecasts_each_row()).then(|| Self {
            simd,
            context,
            regression,
            max_origin_count,
            extra_rows: Aligned::new(0),
            hat: HatMatrix::new(simd, term_count + 1),
            working: HatMatrix::new(simd, term_count + 1),
            origins: 0..0,
            forecasts: Aligned::new(0),
        })
    }

    /// Forecasts from the origins in `bundle`, which share `state`, and returns whether all
    /// forecasts are accurate. `squares_bound` is an upper bound on each term's sum of squares in
    /// `state`.
    pub fn forecast(
        &mut self,
        (state, squares_bound): (&State<S, impl Dim>, &[Lanes<S>]),
        (origins, bundle): (&Origins<S>, Range<usize>),
        tiles: &Tiles<S>,
        cancellation: &CancellationToken,
    ) -> Result<bool, RunError> {
        vectorized!(self.simd, {
            let targets = tiles.targets.slots(bundle.clone());
            let leaving = tiles.leaving.slots(bundle.start..bundle.end - 1);
            let is_well_conditioned = is_well_conditioned(state, squares_bound);
            self.origins = 0..0;
            if !is_well_conditioned.any() || leaving.len() > 4 * self.max_origin_count {
                return Ok(false);
            }
            // The last origin of a series has no target.
            self.origins = bundle.start..bundle.start + targets.len();
            let now = origins.times[bundle.start];
            self.load(state, tiles, (targets.clone(), leaving), now);
            self.hat.compute(&state.fit, cancellation)?;
            self.eliminate(&tiles.leaving, bundle.end - 1);

            let term_count = self.context.data.term_count();
            let min_obs = self.regression.min_obs.in_lanes(self.simd, &origins.series);
            let mut any_inaccurate = Mask::none(self.simd);
            for ((forecast, slot), k) in self.forecasts.iter_mut().zip(targets).zip(bundle) {
                let ([row, ..], values) = tiles.targets.read(slot);
                let value = forecast.value + state.fit.shift()[term_count];
                let overflows = (value * 0.0).is_nan() & !forecast.has_missing_term;
                let mut is_accurate = is_well_conditioned
                    & forecast.extra_totals.leverage.less_than(MAX_LEVERAGE)
                    & !overflows;
                if let Some(decay) = &self.context.decay {
                    is_accurate =
                        is_accurate & decay.weights(origins.times[k] - now).greater_than(MIN_DECAY);
                }
                let has_too_few_rows = (state.weight_sum(WeightSum::Rows)
                    + forecast.extra_totals.count)
                    .less_than(min_obs);
                forecast.value =
                    has_too_few_rows.select(f64::NAN, value + values[term_count + 1 + OFFSET]);
                forecast.is_accurate =
                    is_accurate | has_too_few_rows | row.equals(f64::from(PADDING));
                any_inaccurate = any_inaccurate | !forecast.is_accurate;
            }
            Ok(!any_inaccurate.any())
        })
    }

    /// Loads the extra rows from their slots, with decay weights evaluated at `now`.
    #[inline(always)]
    fn load(
        &mut self,
        state: &State<S, impl Dim>,
        tiles: &Tiles<S>,
        (targets, leaving): (Range<usize>, Range<usize>),
        now: Lanes<S>,
    ) {
        let (shift, term_count) = (state.fit.shift(), self.context.data.term_count());
        self.hat.resize(targets.len() + leaving.len());
        self.extra_rows.clear();
        for a in 0..targets.len() + leaving.len() {
            let ([_, time, mut weight], values) = match a.checked_sub(targets.len()) {
                None => tiles.targets.read(targets.end - 1 - a),
                Some(slot) => tiles.leaving.read(leaving.start + slot),
            };
            let count = weight.greater_than(0.0).select(1.0, 0.0);
            match &self.context.decay {
                Some(decay) if a < targets.len() => weight = weight / decay.weights(time - now),
                Some(decay) => weight = weight * decay.weights(now - time),
                None => {}
            }
            self.hat.set_row(a, values, shift);
            let (response, totals) =
                (values[term_count] - shift[term_count], Totals { count, leverage: weight });
            self.extra_rows.push(ExtraRow { weight, response, totals });
        }
    }

    /// Computes each origin's centred forecast and `extra_totals`.
    #[inline(always)]
    fn eliminate(&mut self, leaving: &Tile<S>, last: usize) {
        let (zero, target_count) = (Lanes::zero(self.simd), self.origins.len());
        for (a, ExtraRow { weight, totals, .. }) in self.extra_rows.iter_mut().enumerate() {
            totals.leverage = weight.greater_than(0.0).select(*weight * self.hat.leverage(a), 0.0);
        }
        let zero_totals = Totals { count: zero, leverage: zero };
        let (mut entered, mut remaining) = (zero_totals, zero_totals);
        self.forecasts.clear();
        for a in (0..target_count).rev() {
            let (has_missing_term, is_accurate) =
                (self.hat.leverage(a).is_nan(), Mask::none(self.simd));
            self.forecasts.push(Forecast {
                value: zero,
                extra_totals: entered,
                has_missing_term,
                is_accurate,
            });
            entered += self.extra_rows[a].totals;
        }

        // In reverse order, since each origin trains on the rows that leave after it.
        let mut end = self.extra_rows.len();
        for (index, k) in self.origins.clone().rev().enumerate() {
            let start = self.extra_rows.len() - leaving.slots(k..last).len();
            for b in (start..end).rev() {
                let ExtraRow { weight, response, totals } = self.extra_rows[b];
                self.hat.add_row(b, index, weight, response);
                remaining += totals;
            }
            self.forecasts[target_count - 1 - index].extra_totals += remaining;
            // Adding the targets sequentially also gives the earlier origins' forecasts, until a
            // row leaves.
            if index == 0 || start < end {
                self.working.copy_from(&self.hat, index..target_count);
                for (forecast, b) in self.forecasts.iter_mut().zip((index..target_count).rev()) {
                    forecast.value = self.working.forecast(b);
                    if b > index {
                        let ExtraRow { weight, response, .. } = self.extra_rows[b];
                        self.working.add_row(b, index, weight, response);
                    }
                }
            }
            end = start;
        }
    }

    /// Writes the accurate forecasts. Each origin of a run has one target, except the last of a
    /// series.
    #[inline(always)]
    pub fn write(&self, sinks: &mut Sinks) {
        for (k, forecast) in self.origins.clone().zip(self.forecasts.iter()) {
            sinks.put_run_target(k, forecast.value, forecast.is_accurate);
        }
    }
}

/// The lanes in which adding rows of low leverage cannot make a column aliased or underflow.
#[inline(always)]
fn is_well_conditioned<S: Simd>(state: &State<S, impl Dim>, squares_bound: &[Lanes<S>]) -> Mask<S> {
    let mut is_well_conditioned = state.weight_sum(WeightSum::Decay).greater_than(MIN_SUM);
    for (j, &squares_bound) in squares_bound.iter().enumerate() {
        let pivot = state.fit.pivot(j);
        is_well_conditioned = is_well_conditioned & pivot.greater_than(MIN_SUM);
        // `squares_bound` depends on later rows, so the column's exact sum of squares must decide.
        // The bound only serves to skip computing that sum.
        if (is_well_conditioned & may_be_aliased(pivot, squares_bound * (4.0 * MAX_LEVERAGE))).any()
        {
            is_well_conditioned = is_well_conditioned
                & !may_be_aliased(pivot, state.fit.squares(j).1 * (2.0 * MAX_LEVERAGE));
        }
    }
    is_well_conditioned
}
