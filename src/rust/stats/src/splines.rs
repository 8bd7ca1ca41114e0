//! Natural cubic splines, in the basis of R's `splines::ns()`.

use nalgebra::{DMatrix, DVector};

/// Linear combinations of cubic B-splines that are linear at and beyond the two boundary knots.
#[derive(Clone, Debug)]
pub struct NaturalSplines {
    /// The sorted knots, with each boundary knot repeated four times.
    knots: Vec<f64>,
    /// A row for each B-spline and a column for each natural one.
    weights: DMatrix<f64>,
}

impl NaturalSplines {
    /// `knots` must be sorted and include the boundaries. Returns `None` if an interior knot equals
    /// a boundary.
    pub fn new(knots: &[f64], intercept: bool) -> Option<Self> {
        let &[low, ref inner @ .., high] = knots else { return None };
        if !(low < high && knots.is_sorted() && inner.iter().all(|&x| low < x && x < high)) {
            return None;
        }
        let knots = [&[low; 4], inner, &[high; 4]].concat();
        let n = inner.len() + 4;
        let curvatures = |near: f64, far: f64| [1.0 / near, -1.0 / near - 1.0 / far, 1.0 / far];
        let left = curvatures(knots[4] - low, knots[5] - low);
        let right = curvatures(high - knots[n - 1], high - knots[n - 2]);
        // Two Householder reflections, with the signs of R's `qr()`, give a basis with zero second
        // derivative at both boundaries.
        let first = usize::from(!intercept);
        let mut table = DMatrix::identity(n, n).insert_columns(0, 2, 0.0);
        for i in 0..3 {
            (table[(i, 0)], table[(n - 1 - i, 1)]) = (left[i], right[i]);
        }
        for j in 0..2 {
            let mut rest = table.rows_range_mut(first + j..);
            let mut reflector: DVector<f64> = rest.column(j).normalize();
            reflector[0] += if reflector[0] < 0.0 { -1.0 } else { 1.0 };
            let projection = reflector.tr_mul(&rest) / reflector[0].abs();
            rest -= reflector * projection;
        }
        Some(Self { knots, weights: table.view_range(first + 2.., 2..).transpose() })
    }

    /// Writes spline `j` at `x` to `columns[j]`.
    pub fn evaluate(&self, x: &[f64], columns: &mut [&mut [f64]]) {
        for (row, &x) in x.iter().enumerate() {
            let (first, values) = self.b_splines(x);
            let all = self.weights.as_slice().chunks(self.weights.nrows());
            for (column, weights) in columns.iter_mut().zip(all) {
                column[row] = values.iter().zip(&weights[first..]).map(|(b, w)| b * w).sum();
            }
        }
    }

    /// The index of the first nonzero B-spline at `x`, and the values of it and the next three.
    fn b_splines(&self, x: f64) -> (usize, [f64; 4]) {
        let (knots, n) = (&self.knots, self.weights.nrows());
        if x < knots[0] {
            let increment = 3.0 * (x - knots[0]) / (knots[4] - knots[0]);
            return (0, [1.0 - increment, increment, 0.0, 0.0]);
        }
        if x > knots[n] {
            let increment = 3.0 * (knots[n] - x) / (knots[n] - knots[n - 1]);
            return (n - 4, [0.0, 0.0, increment, 1.0 - increment]);
        }
        // The recurrence of Cox and de Boor.
        let first = knots[4..n].partition_point(|&knot| knot <= x);
        let mut values = [1.0, 0.0, 0.0, 0.0];
        for degree in 1..4 {
            let mut carry = 0.0;
            for (i, value) in values[..degree].iter_mut().enumerate() {
                let (from, to) = (knots[first + 4 + i - degree], knots[first + 4 + i]);
                let ratio = *value / (to - from);
                (*value, carry) = (carry + (to - x) * ratio, (x - from) * ratio);
            }
            values[degree] = carry;
        }
        (first, values)
    }
}

/// Writes the quantiles of `sample` at `probs` to `result`, as R's `quantile()` does, for placing
/// knots. Returns false if `sample` is empty.
pub fn compute_quantiles(mut sample: Vec<f64>, probs: &[f64], result: &mut [f64]) -> bool {
    let Some(last) = sample.len().checked_sub(1) else { return false };
    sample.sort_unstable_by(f64::total_cmp);
    for (quantile, prob) in result.iter_mut().zip(probs) {
        // One-based, to round as R does.
        let position = 1.0 + last as f64 * prob;
        let at = |position: f64| sample[((position - 1.0) as usize).min(last)];
        let (low, high, fraction) = (at(position.floor()), at(position.ceil()), position.fract());
        *quantile = if low == high { low } else { (1.0 - fraction) * low + fraction * high };
    }
    true
}
