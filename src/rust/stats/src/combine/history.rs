//! The known errors of one series and horizon, grouped by the set of members that have one.
//!
//! Weights for a set of members use the targets at which all of them have an error: the groups of
//! its supersets. A binary trie finds those without visiting the other groups. A set that lacks `k`
//! members has at most `2^k` supersets, however many rows there are.

use nalgebra::{DMatrix, DVector};
use rollfit_core::{CancellationToken, RunError};

use super::{Combination, Weighting};
use crate::simplex::minimise_on_simplex;

/// Sums of squares within this relative difference are tied, and the earlier member wins.
const TIE_TOLERANCE: f64 = 1e-9;

/// The state of one set of members.
#[derive(Default)]
struct Group {
    /// Rows at which exactly these members have an error, and which `products` lacks so far.
    pending_rows: Vec<usize>,
    /// Decayed sums over all members, with zeros for absent ones: the cross products for stacking,
    /// or else one column of squares. It is allocated when a query first needs it.
    products: Option<DMatrix<f64>>,
    /// The target time of the group's latest row.
    latest_time: Option<i64>,
    /// The set's unnormalised weights, and the `known_count` at which they were computed.
    raw_weights: Vec<f64>,
    raw_weights_known_count: usize,
}

/// The errors that are known so far among the `rows` of one series and horizon.
pub(super) struct ErrorHistory<'a> {
    combination: &'a Combination<'a>,
    rows: &'a [usize],
    /// The number of `rows` whose actual value is known.
    known_count: usize,
    /// The trie. A node at depth `i` has a child for sets without member `i` and one for sets with
    /// it. At the last depth the children index `groups`.
    nodes: Vec<[Option<usize>; 2]>,
    groups: Vec<Group>,
}

impl<'a> ErrorHistory<'a> {
    pub(super) fn new(combination: &'a Combination<'a>, rows: &'a [usize]) -> Self {
        Self { combination, rows, known_count: 0, nodes: vec![[None; 2]], groups: Vec::new() }
    }

    /// The unnormalised weights at `row` of the `present` members, which are sorted. Rows must come
    /// in order of origin.
    pub(super) fn compute_raw_weights(
        &mut self,
        row: usize,
        present: &[usize],
        cancellation: &CancellationToken,
    ) -> Result<&[f64], RunError> {
        let Combination { times, members, weighting, .. } = *self.combination;
        self.advance_to(times.origin(row), cancellation)?;
        let is_present = |member: usize| !members[member].mean[row].is_nan();
        let index = self.find_or_insert_group(is_present);
        if self.groups[index].raw_weights.is_empty() {
            self.groups[index].raw_weights = vec![1.0; present.len()];
        }
        if self.groups[index].raw_weights_known_count < self.known_count {
            self.groups[index].raw_weights_known_count = self.known_count;
            let supersets = self.find_supersets(is_present, cancellation)?;
            if let Some(products) = self.sum_products(&supersets, cancellation)? {
                let raw_weights = &mut self.groups[index].raw_weights;
                update_raw_weights(raw_weights, &products, present, weighting, cancellation)?;
            }
        }
        Ok(&self.groups[index].raw_weights)
    }

    /// Adds each row whose actual value is known at `origin` to its group.
    fn advance_to(
        &mut self,
        origin: i64,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let Combination { times, members, actual, .. } = *self.combination;
        let is_known = |row: &&usize| times.target(**row) <= origin;
        while let Some(&row) = self.rows.get(self.known_count).filter(is_known) {
            cancellation.check()?;
            self.known_count += 1;
            let has_error = |member: usize| !(actual[row] - members[member].mean[row]).is_nan();
            let index = self.find_or_insert_group(has_error);
            self.groups[index].pending_rows.push(row);
        }
        Ok(())
    }

    /// The index of the group whose set `contains` just these members.
    fn find_or_insert_group(&mut self, contains: impl Fn(usize) -> bool) -> usize {
        let member_count = self.combination.members.len();
        (0..member_count).fold(0, |node, member| {
            let branch = usize::from(contains(member));
            self.nodes[node][branch].unwrap_or_else(|| {
                let child = if member + 1 < member_count {
                    self.nodes.push([None; 2]);
                    self.nodes.len() - 1
                } else {
                    self.groups.push(Group::default());
                    self.groups.len() - 1
                };
                self.nodes[node][branch] = Some(child);
                child
            })
        })
    }

    /// The indices of the groups that have every member for which `is_required` holds.
    fn find_supersets(
        &self,
        is_required: impl Fn(usize) -> bool,
        cancellation: &CancellationToken,
    ) -> Result<Vec<usize>, RunError> {
        let (mut level, mut next_level) = (vec![0], Vec::new());
        for member in 0..self.combination.members.len() {
            cancellation.check()?;
            let first_branch = usize::from(is_required(member));
            let children = level.drain(..).flat_map(|node| &self.nodes[node][first_branch..]);
            next_level.extend(children.flatten());
            std::mem::swap(&mut level, &mut next_level);
        }
        Ok(level)
    }

    /// The sum of the `products` of the groups at `indices`, decayed to the latest row among them.
    /// `None` if they have no rows.
    fn sum_products(
        &mut self,
        indices: &[usize],
        cancellation: &CancellationToken,
    ) -> Result<Option<DMatrix<f64>>, RunError> {
        for &index in indices {
            self.groups[index].add_pending_rows(self.combination, cancellation)?;
        }
        let groups = indices.iter().map(|&index| &self.groups[index]);
        let terms = groups.filter_map(|group| group.products.as_ref().zip(group.latest_time));
        let Some((latest, end_time)) = terms.clone().max_by_key(|&(_, time)| time) else {
            return Ok(None);
        };
        let mut total = DMatrix::zeros(latest.nrows(), latest.ncols());
        for (products, time) in terms {
            cancellation.check()?;
            let decay = compute_decay(end_time - time, self.combination.half_life);
            let pairs = total.as_mut_slice().iter_mut().zip(products.as_slice());
            pairs.for_each(|(sum, term)| *sum += decay * term);
        }
        Ok(Some(total))
    }
}

impl Group {
    fn add_pending_rows(
        &mut self,
        combination: &Combination,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let Combination { times, members, actual, weighting, half_life, .. } = *combination;
        let (size, is_stack) = (members.len(), weighting == Weighting::Stack);
        for row in self.pending_rows.drain(..) {
            cancellation.check()?;
            let errors = members.iter().map(|member| actual[row] - member.mean[row]);
            let errors = errors.map(|error| if error.is_nan() { 0.0 } else { error });
            let time = times.target(row);
            let age = time - self.latest_time.replace(time).unwrap_or(time);
            let decay = compute_decay(age, half_life);
            let column_count = if is_stack { size } else { 1 };
            let products = self.products.get_or_insert_with(|| DMatrix::zeros(size, column_count));
            if is_stack {
                let errors = DVector::from_iterator(size, errors);
                products.ger(1.0, &errors, &errors, decay);
            } else {
                for (sum, error) in products.iter_mut().zip(errors) {
                    *sum = decay * *sum + error * error;
                }
            }
        }
        Ok(())
    }
}

fn compute_decay(age: i64, half_life: f64) -> f64 {
    libm::exp2(-age as f64 / half_life)
}

/// Sets the `raw_weights` of the `present` members from the `products` of all members. Stacking
/// starts from the previous `raw_weights`.
fn update_raw_weights(
    raw_weights: &mut [f64],
    products: &DMatrix<f64>,
    present: &[usize],
    weighting: Weighting,
    cancellation: &CancellationToken,
) -> Result<(), RunError> {
    let size = present.len();
    let sums = DVector::from_fn(size, |i, _| {
        let column = if weighting == Weighting::Stack { present[i] } else { 0 };
        Some(products[(present[i], column)]).filter(|sum| !sum.is_nan()).unwrap_or(f64::INFINITY)
    });
    let min_sum = sums.min();
    let mut set_raw_weights = |raw_weight_of: &dyn Fn(usize) -> f64| {
        raw_weights
            .iter_mut()
            .enumerate()
            .for_each(|(i, raw_weight)| *raw_weight = raw_weight_of(i));
    };
    if weighting == Weighting::Best {
        let best = sums.iter().position(|&sum| sum * (1.0 - TIE_TOLERANCE) <= min_sum);
        set_raw_weights(&|i| f64::from(Some(i) == best));
    } else if !min_sum.is_normal() {
        set_raw_weights(&|i| f64::from(sums[i] == min_sum));
    } else if weighting == Weighting::InverseMse {
        set_raw_weights(&|i| min_sum / sums[i]);
    } else {
        let block = DMatrix::from_fn(size, size, |i, j| products[(present[i], present[j])]);
        minimise_on_simplex(&block, raw_weights, cancellation)?;
    }
    Ok(())
}
