//! Linear maps of the model matrix, for a shifted trend or season, or a new factor level.

use pulp::Simd;

use crate::linalg::factor::{Factor, Shape};
use crate::pool::CancellationToken;
use crate::simd::lanes::{vectorized, Lanes, Mask};
use crate::spec::error::RunError;

/// The matrix `M` that maps the model matrix `X` to `X M`. An intercept column must stay first and
/// unchanged.
#[derive(Clone, Copy, Debug)]
pub struct ColumnMap<'a> {
    /// `M` in column-major order.
    pub values: &'a [f64],
    /// The number of rows of `M`.
    pub old_term_count: usize,
    /// The number of columns of `M`.
    pub new_term_count: usize,
}

impl ColumnMap<'_> {
    /// The pairs `(i, M[i, j])` for the nonzero entries of column `j`.
    pub(crate) fn nonzero_entries(&self, j: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let column = &self.values[j * self.old_term_count..][..self.old_term_count];
        column.iter().copied().enumerate().filter(|&(_, coefficient)| coefficient != 0.0)
    }

    pub(crate) fn preserves_first_column(&self) -> bool {
        self.new_term_count > 0 && self.nonzero_entries(0).eq([(0, 1.0)])
    }

    /// The shape of a factor of shape `old` after the map.
    pub(crate) fn shape(&self, old: Shape) -> Shape {
        let mut new = Shape::full(
            old.column_count - self.old_term_count + self.new_term_count,
            old.intercept,
        );
        if old.pivot_count + 1 < old.column_count {
            new.pivot_count = self.new_term_count;
        }
        new
    }
}

impl<S: Simd> Factor<S> {
    /// Returns the factor of the same rows, with the model matrix `X` replaced by `X M`.
    pub fn mapped(
        &self,
        map: &ColumnMap,
        cancellation: &CancellationToken,
    ) -> Result<Self, RunError> {
        // A column that cancels leaves rounding error, which would be treated as a real column.
        const CANCELLATION_TOLERANCE: f64 = 1e-13;
        let norm = |factor: &Self, j| factor.squares(j).1.sqrt();
        let old_norms: Vec<_> = (0..map.old_term_count).map(|j| norm(self, j)).collect();
        let candidate =
            self.multiply(map, &vec![Mask::none(self.simd); map.new_term_count], cancellation)?;
        let is_cancelled = |j| {
            let add = |sum, (i, coefficient): (usize, f64)| sum + old_norms[i] * coefficient.abs();
            norm(&candidate, j).less_than(
                map.nonzero_entries(j).fold(Lanes::zero(self.simd), add) * CANCELLATION_TOLERANCE,
            )
        };
        let cancelled: Vec<_> = (0..map.new_term_count).map(is_cancelled).collect();
        if cancelled.iter().any(|lanes| lanes.any()) {
            self.multiply(map, &cancelled, cancellation)
        } else {
            Ok(candidate)
        }
    }

    /// As [`Self::mapped`], with column `j` set to zero in the lanes `cancelled[j]`.
    fn multiply(
        &self,
        map: &ColumnMap,
        cancelled: &[Mask<S>],
        cancellation: &CancellationToken,
    ) -> Result<Self, RunError> {
        let Shape { column_count, intercept, .. } = self.shape;
        let zero = Lanes::zero(self.simd);
        let nonzero_entries: Vec<Vec<_>> =
            (0..map.new_term_count).map(|j| map.nonzero_entries(j).collect()).collect();
        let apply = |row: &[Lanes<S>], out: &mut [Lanes<S>]| {
            out[map.new_term_count..][..column_count - map.old_term_count]
                .copy_from_slice(&row[map.old_term_count..]);
            for ((out, nonzero_entries), cancelled) in
                out.iter_mut().zip(&nonzero_entries).zip(cancelled)
            {
                let sum = nonzero_entries
                    .iter()
                    .fold(zero, |sum, &(i, coefficient)| sum + row[i] * coefficient);
                *out = cancelled.select(0.0, sum);
            }
        };
        let mut mapped = Self::new(self.simd, map.shape(self.shape));
        let mut row = self.shift().to_vec();
        if intercept {
            // The intercept's contribution to the map goes to the shift, not to the mean offset.
            row[0] = zero + 1.0;
            apply(&row, &mut mapped.values);
            mapped.values[0] = zero;
        }
        for i in 0..column_count {
            cancellation.check()?;
            let is_mean = intercept && i == 0;
            row.fill(zero);
            row[i] = zero + f64::from(u8::from(!is_mean));
            row[i + 1..][..self.row(i).len()].copy_from_slice(self.row(i));
            apply(&row, &mut mapped.incoming);
            if is_mean {
                mapped.incoming[0] = zero + 1.0;
            }
            vectorized!(self.simd, mapped.rotate_in(0, [self.pivot(i)]));
        }
        Ok(mapped)
    }
}
