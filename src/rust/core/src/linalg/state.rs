//! The sufficient statistics of a set of rows: their factorisation and the sums of their weights.

use std::slice;

use pulp::Simd;

use crate::linalg::factor::map::ColumnMap;
use crate::linalg::factor::{Dim, Factor, Shape};
use crate::pool::CancellationToken;
use crate::simd::lanes::{zeros, Buffer, Lanes, MAX_LANES};
use crate::spec::error::RunError;
use crate::spec::named_enum::named_enum;

/// A serialised state and its reference time.
#[derive(Clone, Copy, Debug)]
pub struct StoredState<'a> {
    /// The values that [`Readout::State`](crate::Readout::State) returned.
    pub state: &'a [f64],
    /// The time at which the decay weights were evaluated, on the receiving job's clock.
    pub time: f64,
}

/// The components of a job's states.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub fit: Shape,
    pub meat: Option<Shape>,
    /// Whether [`State::pairs`] is stored.
    pub pairs: bool,
    /// The length of [`State::sums`], or zero if it is absent.
    pub sums: usize,
}

impl Layout {
    /// The number of values in a stored state.
    pub fn size(self) -> usize {
        WEIGHT_SUM_COUNT
            + self.fit.size()
            + self.meat.map_or(0, Shape::size)
            + usize::from(self.pairs)
            + self.sums
    }

    /// Whether states of this layout can be represented with `const_shape`.
    pub fn has_const_shape(self, const_shape: impl Dim) -> bool {
        self.fit == const_shape.get() && self.meat.is_none() && self.sums == 0
    }

    /// The layout of [`State::mapped`].
    pub fn mapped(self, map: &ColumnMap) -> Self {
        let sums = if self.sums > 0 { map.new_term_count + 1 } else { 0 };
        Self { fit: map.shape(self.fit), meat: self.meat.map(|meat| map.shape(meat)), sums, ..self }
    }

    /// Whether `stored` has the expected length and finite values, with nonnegative weight sums and
    /// pivots.
    pub fn is_valid(self, stored: &[f64]) -> bool {
        let has_valid_pivots = |shape: Shape, start: usize| {
            (0..shape.column_count).all(|i| stored[start + shape.row_start(i)] >= 0.0)
        };
        stored.len() == self.size()
            && stored.iter().all(|value| value.is_finite())
            && stored[..WEIGHT_SUM_COUNT].iter().all(|&weight_sum| weight_sum >= 0.0)
            && has_valid_pivots(self.fit, WEIGHT_SUM_COUNT)
            && self
                .meat
                .is_none_or(|meat| has_valid_pivots(meat, WEIGHT_SUM_COUNT + self.fit.size()))
            && (!self.pairs || stored.last() >= Some(&0.0))
    }
}

named_enum! {
    /// Sums over the usable rows, where `d` is a row's decay weight and `w` its case weight. They
    /// are the first values of a stored state.
    WeightSum {
        /// The number of rows.
        Rows = "rows",
        /// `sum(d)`
        Decay = "decay",
        /// `sum(d^2)`
        DecaySquared = "decay2",
        /// `sum((d w)^2)`
        WeightSquared = "weight2",
    }
}
const WEIGHT_SUM_COUNT: usize = WeightSum::NAMES.len();

/// Below this total weight, some rows' weights have underflowed and others have not.
pub(crate) const MIN_TOTAL_WEIGHT: f64 = 1e-250;

/// The statistics of one set of rows per lane. A `ConstShape` state has no `meat` or `sums`.
///
/// The vector fields come first, so that none straddles two cache lines.
#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct State<S: Simd, D: Dim = Shape> {
    weight_sums: [Lanes<S>; WEIGHT_SUM_COUNT],
    /// For moments: the sum over all pairs of rows of the product of their weights `d w`. This
    /// equals `(W^2 - W2) / 2`, but avoids the cancellation when one row dominates.
    pub pairs: Lanes<S>,
    /// The factor of the predictors and responses, at weights `d w`.
    pub fit: Factor<S, D>,
    /// The factor of the predictors at weights `d^2 w`, for the sandwich variance under decay.
    pub meat: Option<Factor<S>>,
    /// `sum(d w)`, then `sum(d w x)` for each term. The lasso needs them when there is no
    /// intercept, since `fit` then has no means.
    pub sums: Option<Buffer<S>>,
    keeps_pairs: bool,
    simd: S,
}

impl<S: Simd, D: Dim> State<S, D> {
    #[inline(always)]
    pub fn new(simd: S, layout: Layout) -> Self {
        Self {
            simd,
            weight_sums: [Lanes::zero(simd); WEIGHT_SUM_COUNT],
            fit: Factor::new(simd, layout.fit),
            meat: layout.meat.map(|shape| Factor::new(simd, shape)),
            pairs: Lanes::zero(simd),
            keeps_pairs: layout.pairs,
            sums: (layout.sums > 0).then(|| zeros(simd, layout.sums)),
        }
    }

    #[inline(always)]
    pub fn weight_sum(&self, weight_sum: WeightSum) -> Lanes<S> {
        self.weight_sums[weight_sum as usize]
    }

    /// The effective sample size under decay: `sum(d)^2 / sum(d^2)`.
    #[inline(always)]
    pub fn effective_rows(&self) -> Lanes<S> {
        let decay = self.weight_sum(WeightSum::Decay);
        let rows = decay / self.weight_sum(WeightSum::DecaySquared) * decay;
        rows.is_nan().select(0.0, rows)
    }

    /// `sum(d w)`. Requires an intercept or `sums`.
    #[inline(always)]
    pub fn total_weight(&self) -> Lanes<S> {
        self.sums.as_ref().map_or(self.fit.pivot(0), |sums| sums[0])
    }

    /// The number of usable rows, or zero if their total weight is below [`MIN_TOTAL_WEIGHT`].
    #[inline(always)]
    pub fn usable_row_count(&self) -> Lanes<S> {
        let mut forgotten = self.weight_sum(WeightSum::Decay).less_than(MIN_TOTAL_WEIGHT);
        if self.fit.shape().intercept {
            forgotten = forgotten | self.fit.pivot(0).less_than(MIN_TOTAL_WEIGHT);
        }
        forgotten.select(0.0, self.weight_sum(WeightSum::Rows))
    }

    /// The state's values, in storage order.
    pub fn parts(&self) -> [&[Lanes<S>]; 5] {
        let meat = self.meat.as_ref().map_or(&[][..], Factor::values);
        [
            &self.weight_sums,
            self.fit.values(),
            meat,
            &slice::from_ref(&self.pairs)[..usize::from(self.keeps_pairs)],
            self.sums.as_deref().unwrap_or(&[]),
        ]
    }

    fn parts_mut(&mut self) -> [&mut [Lanes<S>]; 5] {
        let meat = self.meat.as_mut().map_or(&mut [][..], Factor::values_mut);
        let sums = self.sums.as_deref_mut().unwrap_or(&mut []);
        let pairs = &mut slice::from_mut(&mut self.pairs)[..usize::from(self.keeps_pairs)];
        [&mut self.weight_sums, self.fit.values_mut(), meat, pairs, sums]
    }

    pub fn clear(&mut self) {
        let zero = Lanes::zero(self.simd);
        self.parts_mut().into_iter().for_each(|part| part.fill(zero));
    }

    pub fn load(&mut self, lane: usize, mut stored: &[f64]) {
        for part in self.parts_mut() {
            for (value, &stored) in part.iter_mut().zip(stored) {
                value.as_mut_slice()[lane] = stored;
            }
            stored = &stored[part.len()..];
        }
    }

    /// Loads into each lane the state at offset `starts[lane]` of `stored`.
    #[inline(always)]
    pub fn load_lanes(&mut self, mut stored: &[f64], starts: [usize; MAX_LANES]) {
        let simd = self.simd;
        let is_same_start = starts[..Lanes::<S>::COUNT].iter().all(|&start| start == starts[0]);
        for part in self.parts_mut() {
            if is_same_start {
                for (value, &stored) in part.iter_mut().zip(&stored[starts[0]..]) {
                    *value = Lanes::splat(simd, stored);
                }
            } else {
                for (i, value) in part.iter_mut().enumerate() {
                    *value = Lanes::from_fn(simd, |lane| stored[starts[lane] + i]);
                }
            }
            stored = &stored[part.len()..];
        }
    }

    pub fn store(&self, lane: usize, mut stored: &mut [f64]) {
        for part in self.parts() {
            for (value, stored) in part.iter().zip(stored.iter_mut()) {
                *stored = value.as_slice()[lane];
            }
            stored = &mut stored[part.len()..];
        }
    }

    #[inline(always)]
    pub fn copy_from(&mut self, other: &State<S, impl Dim>) {
        self.weight_sums = other.weight_sums;
        self.pairs = other.pairs;
        self.fit.copy_from(&other.fit);
        if D::IS_CONST {
            return;
        }
        if let (Some(sums), Some(other)) = (&mut self.sums, &other.sums) {
            sums.copy_from_slice(other);
        }
        if let (Some(meat), Some(other)) = (&mut self.meat, &other.meat) {
            meat.copy_from(other);
        }
    }

    /// Adds `R` rows, with case weights `weights` and decay weights `decays`.
    #[inline(always)]
    pub fn add_rows<const R: usize>(
        &mut self,
        rows: [&[Lanes<S>]; R],
        mut weights: [Lanes<S>; R],
        decays: [Lanes<S>; R],
    ) {
        let [count, decay, decay_squared, weight_squared] = &mut self.weight_sums;
        for r in 0..R {
            let usable = weights[r].greater_than(0.0).select(1.0, 0.0);
            weights[r] = weights[r] * decays[r];
            *count += usable;
            *decay = decay.add_product(usable, decays[r]);
            *decay_squared = decay_squared.add_product(usable * decays[r], decays[r]);
            *weight_squared = weight_squared.add_product(weights[r], weights[r]);
        }
        if self.keeps_pairs {
            let mut previous_weight = self.fit.pivot(0);
            for weight in weights {
                self.pairs = self.pairs.add_product(previous_weight, weight);
                previous_weight += weight;
            }
        }
        self.fit.add_rows(rows, weights);
        if D::IS_CONST {
            return;
        }
        if let Some(sums) = &mut self.sums {
            for (row, weight) in rows.into_iter().zip(weights) {
                sums[0] += weight;
                for (sum, &x) in sums[1..].iter_mut().zip(row) {
                    *sum = sum.add_product(weight, weight.greater_than(0.0).select(x, 0.0));
                }
            }
        }
        if let Some(meat) = &mut self.meat {
            for r in 0..R {
                weights[r] = weights[r] * decays[r];
            }
            meat.add_rows(rows, weights);
        }
    }

    /// See [`Factor::flush_pending`].
    #[inline(always)]
    pub fn flush_pending(&mut self, cancellation: &CancellationToken) -> Result<(), RunError> {
        self.fit.flush_pending(cancellation)?;
        self.meat.as_mut().map_or(Ok(()), |meat| meat.flush_pending(cancellation))
    }

    #[inline(always)]
    pub fn recentre(&mut self) {
        self.fit.recentre();
        if D::IS_CONST {
            return;
        }
        if let Some(meat) = &mut self.meat {
            meat.recentre();
        }
    }

    #[inline(always)]
    pub fn merge(
        &mut self,
        other: &Self,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        for (weight_sum, &other) in self.weight_sums.iter_mut().zip(&other.weight_sums) {
            *weight_sum += other;
        }
        if self.keeps_pairs {
            self.pairs =
                (self.pairs + other.pairs).add_product(self.fit.pivot(0), other.fit.pivot(0));
        }
        self.fit.merge(&other.fit, cancellation)?;
        if D::IS_CONST {
            return Ok(());
        }
        if let (Some(sums), Some(other_sum)) = (&mut self.sums, &other.sums) {
            for (sum, &other_sum) in sums.iter_mut().zip(other_sum.iter()) {
                *sum += other_sum;
            }
        }
        if let (Some(meat), Some(other)) = (&mut self.meat, &other.meat) {
            meat.merge(other, cancellation)?;
        }
        Ok(())
    }

    /// Multiplies every decay weight by `factor`.
    #[inline(always)]
    pub fn apply_decay(&mut self, factor: Lanes<S>) {
        let squared = factor * factor;
        let [_, decay, decay_squared, weight_squared] = &mut self.weight_sums;
        *decay = *decay * factor;
        *decay_squared = *decay_squared * squared;
        *weight_squared = *weight_squared * squared;
        self.pairs = self.pairs * squared;
        self.fit.apply_decay(factor);
        if D::IS_CONST {
            return;
        }
        for sum in self.sums.as_deref_mut().unwrap_or(&mut []) {
            *sum = *sum * factor;
        }
        if let Some(meat) = &mut self.meat {
            meat.apply_decay(squared);
        }
    }
}

impl<S: Simd> State<S> {
    /// See [`Factor::mapped`].
    pub fn mapped(
        &self,
        map: &ColumnMap,
        cancellation: &CancellationToken,
    ) -> Result<Self, RunError> {
        let meat = self.meat.as_ref().map(|meat| meat.mapped(map, cancellation)).transpose()?;
        let sums = self.sums.as_ref().map(|sums| {
            let mut mapped = zeros(self.simd, map.new_term_count + 1);
            mapped[0] = sums[0];
            for (j, sum) in mapped[1..].iter_mut().enumerate() {
                map.nonzero_entries(j).for_each(|(i, multiple)| *sum += sums[i + 1] * multiple);
            }
            mapped
        });
        Ok(Self { fit: self.fit.mapped(map, cancellation)?, meat, sums, ..*self })
    }
}
