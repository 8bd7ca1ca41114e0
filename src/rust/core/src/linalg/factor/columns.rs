//! Factorisations of a subset or permutation of another factor's columns.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::factor::{Factor, GROUP_SIZE};
use crate::pool::CancellationToken;
use crate::simd::lanes::Lanes;
use crate::spec::error::RunError;

impl<S: Simd> Factor<S> {
    /// Sets `self` to the factor of the columns `order` of `other`. An intercept must stay first,
    /// and only the last column may lack a row of `U`.
    #[inline(always)]
    pub fn copy_columns(
        &mut self,
        other: &Self,
        order: &[usize],
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let (zero, last) = (Lanes::zero(self.simd), order.len() - 1);
        // The first `prefix_len` columns keep their indices, so their rows need no rotation.
        let prefix_len = (0..last).take_while(|&j| order[j] == j).count();
        for (shift, &j) in self.values.iter_mut().zip(order) {
            *shift = other.shift()[j];
        }
        for i in 0..prefix_len {
            let (destination, row) = (&mut self.values[self.shape.row_start(i)..], other.row(i));
            destination[0] = other.pivot(i);
            for (u, &j) in destination[1..].iter_mut().zip(&order[i + 1..]) {
                *u = row[j - i - 1];
            }
        }
        self.values[self.shape.row_start(prefix_len)..].fill(zero);
        self.values[self.shape.row_start(last)] =
            other.cross_product(last, order[last], order[last]);
        for first in (prefix_len..last).step_by(GROUP_SIZE) {
            cancellation.check()?;
            let mut weights = self.clear_incoming::<GROUP_SIZE>(prefix_len);
            for (r, i) in (first..last).take(GROUP_SIZE).enumerate() {
                weights[r] = other.pivot(i);
                for (index, &j) in
                    order.iter().enumerate().skip(prefix_len).filter(|(_, &j)| j >= i)
                {
                    self.incoming[index * GROUP_SIZE + r] =
                        if j == i { zero + 1.0 } else { other.row(i)[j - i - 1] };
                }
            }
            self.rotate_in(prefix_len, weights);
        }
        Ok(())
    }

    /// Copies the rows of `other` after `column_range`, updated as if those columns were removed.
    /// The earlier rows of `self` are unchanged.
    #[inline(always)]
    pub fn copy_without(
        &mut self,
        other: &Self,
        column_range: Range<usize>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let end = column_range.end;
        self.values[self.shape.row_start(end)..].copy_from_slice(other.rows_from(end));
        for i in column_range {
            cancellation.check()?;
            self.incoming[end..self.shape.column_count]
                .copy_from_slice(&other.row(i)[end - i - 1..]);
            self.rotate_in(end, [other.pivot(i)]);
        }
        Ok(())
    }
}
