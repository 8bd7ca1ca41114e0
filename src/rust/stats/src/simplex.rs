//! Least squares with nonnegative weights that sum to 1.

use nalgebra::{DMatrix, DVector};
use rollfit_core::{CancellationToken, RunError};

/// The relative ridge on each sum of squares. It makes the weights unique even with fewer errors
/// than members, or with two identical members.
const RIDGE: f64 = 1e-8;

/// A smaller gradient is rounding error.
const GRADIENT_TOLERANCE: f64 = 1e-12;

/// Minimises `w'Gw` on the simplex, where `G` is `products`, the cross products of the members'
/// errors. The solution is proportional to the `v >= 0` that minimises `v'Gv - 2 sum(v)`, which
/// Lawson and Hanson's active-set method finds. `weights` is the starting point on entry, and
/// proportional to the solution on return.
///
/// The smallest diagonal element of `G` must be positive and finite. A member with an infinite one
/// gets weight zero.
pub(crate) fn minimise_on_simplex(
    products: &DMatrix<f64>,
    weights: &mut [f64],
    cancellation: &CancellationToken,
) -> Result<(), RunError> {
    let size = weights.len();
    // Scale `G` to a unit diagonal, so that a member with huge errors does not dominate the others.
    let scales =
        products.map_diagonal(|sum| if sum.is_finite() { sum.sqrt().recip() } else { 0.0 });
    let rhs = &scales / scales.max();
    let scaled_product = |i: usize, j: usize| {
        products[(i, j)] * scales[i] * scales[j] + if i == j { RIDGE } else { 0.0 }
    };
    let mut active: Vec<usize> = (0..size).filter(|&i| weights[i] > 0.0 && rhs[i] > 0.0).collect();
    let mut point = vec![0.0; size];
    active.iter().for_each(|&i| point[i] = weights[i]);

    // The iteration limit stops a member from cycling in and out on rounding error.
    for _ in 0..10 * size {
        cancellation.check()?;
        let count = active.len();
        let block = DMatrix::from_fn(count, count, |i, j| scaled_product(active[i], active[j]));
        let Some(factor) = block.cholesky() else { break };
        let mut best = DVector::from_fn(count, |i, _| rhs[active[i]]);
        factor.solve_mut(&mut best);

        let blocked = active.iter().zip(&best).filter(|(_, &to)| to < 0.0);
        let blocking =
            blocked.map(|(&i, to)| (point[i] / (point[i] - to), i)).min_by(compare_values);
        let step = blocking.map_or(1.0, |(step, _)| step);
        for (&i, to) in active.iter().zip(&best) {
            point[i] = ((1.0 - step) * point[i] + step * to).max(0.0);
        }
        if let Some((_, leaving)) = blocking {
            point[leaving] = 0.0;
            active.retain(|&i| i != leaving);
            continue;
        }
        let gradient =
            |i| rhs[i] - active.iter().map(|&j| scaled_product(i, j) * point[j]).sum::<f64>();
        let inactive = (0..size).filter(|i| rhs[*i] > 0.0 && !active.contains(i));
        match inactive.map(|i| (gradient(i), i)).max_by(compare_values) {
            Some((gradient, entering)) if gradient > GRADIENT_TOLERANCE => active.push(entering),
            _ => break,
        }
    }
    for (i, weight) in weights.iter_mut().enumerate() {
        *weight = point[i] * rhs[i];
    }
    Ok(())
}

fn compare_values(a: &(f64, usize), b: &(f64, usize)) -> std::cmp::Ordering {
    a.0.total_cmp(&b.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_member_could_lower_the_sum_of_squares() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (rows, size) = (rng.usize(1..30), rng.usize(1..12));
            let errors = DMatrix::from_fn(rows, size, |_, j| (rng.f64() - 0.3) * (j + 1) as f64);
            let products = errors.tr_mul(&errors);
            let mut weights: Vec<f64> = (0..size).map(|_| f64::from(rng.u8(..2))).collect();
            minimise_on_simplex(&products, &mut weights, &CancellationToken::default()).unwrap();
            let weights = DVector::from_vec(weights);
            let weights = &weights / weights.sum();
            let slopes = &products * &weights;
            assert!(weights.min() >= 0.0);
            assert!(slopes.min() >= slopes.dot(&weights) - 1e-7 * products.max());
        }
    }
}
