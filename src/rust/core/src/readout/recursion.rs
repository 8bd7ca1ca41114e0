//! Recursive multi-step forecasts: earlier forecasts replace lagged responses after the origin.

use pulp::Simd;

use crate::readout::estimates::Estimates;
use crate::simd::lanes::{vectorized, zeros, Buffer, Lanes, Mask};
use crate::solve::solution::Solution;
use crate::spec::data::{Column, Data};
use crate::spec::error::RunError;

/// A column that is linear in lagged responses: `base + sum(slope * lagged response)`.
#[derive(Clone, Debug)]
pub struct RecursiveColumn<'a> {
    /// The column's index in the model matrix. `term_count` denotes the offset.
    pub term: usize,
    /// The part of the column that depends on no response.
    pub base: Column<'a>,
    /// The lagged responses that the column depends on.
    pub lags: Vec<RecursiveLag<'a>>,
}

/// A lagged series in a [`RecursiveColumn`] or a [`DerivedSeries`].
#[derive(Clone, Debug)]
pub struct RecursiveLag<'a> {
    /// The zero-based index of the series, with the responses first and then the derived series.
    pub response: usize,
    /// The lag in time points. It may be zero only for a series that is evaluated earlier.
    pub lag: usize,
    /// The coefficient of the lagged series.
    pub slope: Column<'a>,
    /// The observed values of the lagged series. They are read only where they precede the origin.
    pub known: Column<'a>,
}

/// A series computed from the responses, such as a level from its differences:
/// `base + sum(slope * lagged series)`.
#[derive(Clone, Debug)]
pub struct DerivedSeries<'a> {
    /// The part that depends on no series.
    pub base: Column<'a>,
    /// Lags of this series, and lagged or current values of the series that precede it.
    pub lags: Vec<RecursiveLag<'a>>,
    /// For a running mean, the number of values before each row. The divisor is the count at the
    /// origin plus the number of time points since.
    pub count: Option<Column<'a>>,
}

/// How a response's forecasts are aggregated, from the first step after the origin through the
/// target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cumulative {
    /// The sum of the forecasts.
    Sum,
    /// The mean of the forecasts.
    Mean,
}

impl Cumulative {
    /// The derived series to append at index `first`. The last `response_count` are reported.
    pub(super) fn series(self, response_count: usize, first: usize) -> Vec<DerivedSeries<'static>> {
        let (zero, slope) = (Column::Constant(0.0), Column::Constant(1.0));
        let lag = |response, lag| RecursiveLag { response, lag, slope, known: zero };
        let series = |lags, count| DerivedSeries { base: zero, lags, count };
        let sums = (0..response_count).map(|r| series(vec![lag(r, 0), lag(first + r, 1)], None));
        let means = (0..response_count).map(|r| series(vec![lag(first + r, 0)], Some(zero)));
        sums.chain(means.filter(|_| self == Self::Mean)).collect()
    }
}

/// The extra columns that the recursion reads at each target, in reading order.
pub(super) fn recursion_columns<'a>(
    recursive_lags: &[RecursiveColumn<'a>],
    derived: &[DerivedSeries<'a>],
) -> Vec<Column<'a>> {
    let parts = recursive_lags.iter().map(|column| (column.base, &column.lags, None));
    let parts = parts.chain(derived.iter().map(|series| (series.base, &series.lags, series.count)));
    let mut columns = Vec::new();
    for (base, lags, count) in parts {
        columns.push(base);
        columns.extend(lags.iter().flat_map(|lagged| [lagged.slope, lagged.known]));
        columns.extend(count);
    }
    columns
}

/// The current node depends on node `source` with multiplier `slope`, times the coefficient of
/// `term` if there is one.
struct Dependency<S: Simd> {
    term: Option<usize>,
    source: usize,
    slope: Lanes<S>,
}

/// Recent forecasts are stored in a ring buffer. A *node* is one series at one position of the
/// buffer.
pub(super) struct Recursion<'a, S: Simd> {
    simd: S,
    recursive_lags: &'a [RecursiveColumn<'a>],
    derived: Vec<DerivedSeries<'a>>,
    /// Each derived series' offset among a target's columns. `counts` has its running divisor.
    starts: Vec<usize>,
    counts: Buffer<S>,
    /// The evaluation order: the `predetermined_count` series that need no response at the target,
    /// then the responses, then the other series.
    order: Vec<usize>,
    predetermined_count: usize,
    /// The index of the first series that is reported.
    first_reported: usize,
    term_count: usize,
    response_count: usize,
    node_count: usize,
    /// The zero-based index of the current target. `current` is its first node.
    target: usize,
    current: usize,
    /// Element 0 is shared by all responses, and element `i + 1` belongs to derived series `i`.
    dependencies: Vec<Vec<Dependency<S>>>,
    /// The derivative of the current node with respect to each dependency's `source`.
    effects: Buffer<S>,
    means: Buffer<S>,
    not_estimable: Vec<Mask<S>>,
    /// The contemporaneous covariance matrix of the responses' errors.
    innovations: Buffer<S>,
    /// The covariance matrix of the nodes' errors that is due to innovations alone.
    covariances: Buffer<S>,
    /// The projected gradient of each node with respect to each response's coefficients.
    gradients: Buffer<S>,
}

impl<'a, S: Simd> Recursion<'a, S> {
    pub fn new(
        simd: S,
        recursive_lags: &'a [RecursiveColumn<'a>],
        derived: Vec<DerivedSeries<'a>>,
        is_cumulative: bool,
        data: &Data,
    ) -> Option<Self> {
        let lags = recursive_lags.iter().flat_map(|column| &column.lags);
        let lags = lags.chain(derived.iter().flat_map(|series| &series.lags));
        let max_lag = lags.map(|lagged| lagged.lag).max()?;
        let response_count = data.responses.len();
        let width = response_count + derived.len();
        let node_count = (max_lag + 1) * width;
        let mut is_predetermined = vec![false; response_count];
        for series in &derived {
            is_predetermined.push(
                series
                    .lags
                    .iter()
                    .all(|lagged| lagged.lag > 0 || is_predetermined[lagged.response]),
            );
        }
        let mut order: Vec<usize> = (0..width).collect();
        order.sort_by_key(|&series| !is_predetermined[series]);
        let start = |i| recursion_columns(recursive_lags, &derived[..i]).len();
        Some(Self {
            simd,
            recursive_lags,
            starts: (0..derived.len()).map(start).collect(),
            counts: zeros(simd, derived.len()),
            order,
            predetermined_count: is_predetermined.iter().filter(|&&flag| flag).count(),
            first_reported: if is_cumulative { width - response_count } else { 0 },
            term_count: data.term_count(),
            response_count,
            node_count,
            target: 0,
            current: 0,
            dependencies: (0..=derived.len()).map(|_| Vec::new()).collect(),
            derived,
            effects: zeros(simd, 0),
            means: zeros(simd, node_count),
            not_estimable: vec![Mask::none(simd); node_count],
            innovations: zeros(simd, 0),
            covariances: zeros(simd, 0),
            gradients: zeros(simd, 0),
        })
    }

    /// Advances to `target`, and overwrites the entries of `point` that depend on responses after
    /// the origin.
    #[inline(always)]
    pub fn substitute(
        &mut self,
        target: usize,
        mut columns: &[Lanes<S>],
        shift: &[Lanes<S>],
        point: &mut [Lanes<S>],
    ) {
        self.target = target;
        self.current = target * self.order.len() % self.node_count;
        for index in 0..self.predetermined_count {
            self.evaluate_derived(self.order[index], columns);
        }
        let mut dependencies = std::mem::take(&mut self.dependencies[0]);
        dependencies.clear();
        for column in self.recursive_lags {
            let column_values;
            (column_values, columns) = columns.split_at(1 + 2 * column.lags.len());
            if column.lags.iter().all(|lagged| lagged.lag > target) {
                continue;
            }
            let term = (column.term < self.term_count).then_some(column.term);
            let value = self.evaluate_linear(&column.lags, column_values, term, &mut dependencies);
            point[column.term] = if term.is_some() { value - shift[column.term] } else { value };
        }
        self.dependencies[0] = dependencies;
    }

    /// Returns `base + sum(slope * lagged series)` from `columns`. Appends the `lags` that are
    /// forecasts to `dependencies`.
    #[inline(always)]
    fn evaluate_linear(
        &self,
        lags: &[RecursiveLag],
        columns: &[Lanes<S>],
        term: Option<usize>,
        dependencies: &mut Vec<Dependency<S>>,
    ) -> Lanes<S> {
        let mut value = columns[0];
        for (lagged, pair) in lags.iter().zip(columns[1..].chunks_exact(2)) {
            let (slope, mut series) = (pair[0], pair[1]);
            if lagged.lag <= self.target {
                let distance = lagged.lag * self.order.len();
                let wraparound = if distance > self.current { self.node_count } else { 0 };
                let source = self.current + wraparound - distance + lagged.response;
                dependencies.push(Dependency { term, source, slope });
                series = self.means[source];
            }
            value = value.add_product(slope, series);
        }
        value
    }

    #[inline(always)]
    fn evaluate_derived(&mut self, series: usize, columns: &[Lanes<S>]) {
        let i = series - self.response_count;
        let (definition, columns) = (&self.derived[i], &columns[self.starts[i]..]);
        let mut dependencies = std::mem::take(&mut self.dependencies[i + 1]);
        dependencies.clear();
        let mut value = self.evaluate_linear(&definition.lags, columns, None, &mut dependencies);
        if definition.count.is_some() {
            let previous_count = if self.target == 0 {
                columns[1 + 2 * definition.lags.len()]
            } else {
                self.counts[i]
            };
            self.counts[i] = previous_count + Lanes::splat(self.simd, 1.0);
            value = value / self.counts[i];
            for dependency in &mut dependencies {
                dependency.slope = dependency.slope / self.counts[i];
            }
        }
        self.means[self.current + series] = value;
        self.dependencies[i + 1] = dependencies;
    }

    /// Records the responses' `means`, then overwrites `means` with the reported series.
    #[inline(always)]
    pub fn record_means(&mut self, columns: &[Lanes<S>], means: &mut [Lanes<S>]) {
        self.means[self.current..][..self.response_count].copy_from_slice(means);
        for index in self.predetermined_count + self.response_count..self.order.len() {
            self.evaluate_derived(self.order[index], columns);
        }
        means.copy_from_slice(
            &self.means[self.current + self.first_reported..][..self.response_count],
        );
    }

    /// Marks a forecast as not estimable if any forecast that it depends on is not estimable.
    #[inline(always)]
    pub fn propagate_not_estimable(&mut self, response_mask: Mask<S>) -> Mask<S> {
        for &series in &self.order {
            let mut not_estimable =
                if series < self.response_count { response_mask } else { Mask::none(self.simd) };
            for dependency in &self.dependencies[(series + 1).saturating_sub(self.response_count)] {
                not_estimable = not_estimable | self.not_estimable[dependency.source];
            }
            self.not_estimable[self.current + series] = not_estimable;
        }
        self.not_estimable[self.current + self.first_reported]
    }

    /// Writes the forecast variances: the propagated innovation variance plus the delta-method
    /// variance from the coefficients. `inverse_weight` is `1 / w` for the target.
    pub fn propagate(
        &mut self,
        solution: &Solution<S>,
        estimates: &Estimates<S>,
        projection: &[Lanes<S>],
        inverse_weight: Lanes<S>,
        variances: &mut [Lanes<S>],
    ) -> Result<(), RunError> {
        vectorized!(self.simd, {
            let Self { term_count, response_count, node_count, current, .. } = *self;
            if self.target == 0 {
                self.reset(solution, estimates)?;
            }
            for index in 0..self.order.len() {
                solution.cancellation.check()?;
                self.propagate_node(solution, index, projection, inverse_weight);
            }
            for (r, variance) in variances.iter_mut().enumerate() {
                let node = current + self.first_reported + r;
                let gradient =
                    |s: usize| &self.gradients[(node * response_count + s) * term_count..];
                *variance = self.covariances[node * node_count + node];
                for s in 0..response_count {
                    solution.cancellation.check()?;
                    for t in 0..response_count {
                        let product = estimates.uncertainty.product(gradient(s), gradient(t));
                        *variance =
                            variance.add_product(self.innovations[s * response_count + t], product);
                    }
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn reset(&mut self, solution: &Solution<S>, estimates: &Estimates<S>) -> Result<(), RunError> {
        let zero = Lanes::zero(self.simd);
        self.covariances.resize(self.node_count * self.node_count, zero);
        self.gradients.resize(self.node_count * self.response_count * self.term_count, zero);
        self.innovations.clear();
        for r in 0..self.response_count {
            for s in 0..self.response_count {
                solution.cancellation.check()?;
                self.innovations.push(estimates.error_covariance(solution, r, s));
            }
        }
        Ok(())
    }

    /// Computes the gradient of series `order[index]`, and its covariance with every earlier node.
    #[inline(always)]
    fn propagate_node(
        &mut self,
        solution: &Solution<S>,
        index: usize,
        projection: &[Lanes<S>],
        inverse_weight: Lanes<S>,
    ) {
        let Self { term_count, response_count, node_count, current, .. } = *self;
        let (r, width) = (self.order[index], self.order.len());
        let (node, span, zero) = (current + r, response_count * term_count, Lanes::zero(self.simd));
        let dependencies = &self.dependencies[(r + 1).saturating_sub(response_count)];
        self.effects.clear();
        for dependency in dependencies {
            self.effects.push(match dependency.term {
                Some(term) => solution.beta(r)[term] * dependency.slope,
                None => dependency.slope,
            });
        }

        let (before, rest) = self.gradients.split_at_mut(node * span);
        let (gradient, after) = rest.split_at_mut(span);
        gradient.fill(zero);
        if r < response_count {
            gradient[r * term_count..][..term_count].copy_from_slice(projection);
        }
        for (dependency, &effect) in dependencies.iter().zip(self.effects.iter()) {
            let earlier = match dependency.source.checked_sub(node + 1) {
                Some(later) => &after[later * span..],
                None => &before[dependency.source * span..],
            };
            for (element, &earlier) in gradient.iter_mut().zip(earlier) {
                *element = element.add_product(effect, earlier);
            }
        }

        // Earlier targets come first, since the covariances within this target are computed from
        // them.
        let filled = ((self.target + 1) * width).min(node_count);
        let present = self.order[..=index].iter().map(|series| current + series);
        for other in (current + width..filled).chain(0..current).chain(present) {
            let mut covariance = match other.checked_sub(current) {
                Some(s) if r.max(s) < response_count => {
                    self.innovations[r * response_count + s] * inverse_weight
                }
                _ => zero,
            };
            // The matrix is symmetric, so this row has the covariances with every source.
            let earlier = &self.covariances[other * node_count..][..node_count];
            for (dependency, &effect) in dependencies.iter().zip(self.effects.iter()) {
                covariance = covariance.add_product(effect, earlier[dependency.source]);
            }
            self.covariances[node * node_count + other] = covariance;
            self.covariances[other * node_count + node] = covariance;
        }
    }
}
