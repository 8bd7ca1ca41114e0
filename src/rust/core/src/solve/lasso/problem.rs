//! The standardised lasso problem: columns centred and scaled to unit norm, and their Gram matrix.

use pulp::Simd;

use crate::linalg::factor::Factor;
use crate::linalg::state::State;
use crate::pool::CancellationToken;
use crate::simd::lanes::{dot, zeros, Buffer, Lanes};
use crate::solve::aliasing::{ROUNDING_ERROR_RATIO, UNDERFLOW_THRESHOLD};
use crate::spec::error::RunError;

/// Without an intercept the scatter is a difference of sums, and below this fraction of the sum of
/// squares it is treated as zero.
const SUBTRACTION_TOLERANCE: f64 = 1e-13;

/// The slope columns and then the response columns, without any intercept, for all lanes.
pub(super) struct Problem<S: Simd> {
    pub simd: S,
    pub slope_count: usize,
    /// The scale factor of each slope column. Zero for a constant column, which never enters.
    pub scales: Buffer<S>,
    /// The scaled `sqrt(D) U` in column-major order. Its `slope_count` rows replace the data's
    /// rows.
    root: Buffer<S>,
    /// The upper triangle of each column's products with the slope columns.
    products: Buffer<S>,
    /// The least-squares residual sum of squares of each response.
    min_rss_values: Buffer<S>,
    lane: usize,
    /// `products` in the selected `lane`, with both triangles filled.
    gram: Vec<f64>,
}

impl<S: Simd> Problem<S> {
    pub fn new(simd: S, slope_count: usize, response_count: usize) -> Self {
        let size = (slope_count + response_count) * slope_count;
        Self {
            simd,
            slope_count,
            scales: zeros(simd, slope_count),
            root: zeros(simd, size),
            products: zeros(simd, size),
            min_rss_values: zeros(simd, response_count),
            lane: 0,
            gram: vec![0.0; size],
        }
    }

    /// Loads `factor`, which may include a ridge penalty. The scales come from the unpenalised
    /// `state`.
    #[inline(always)]
    pub fn load(
        &mut self,
        factor: &Factor<S>,
        state: &State<S>,
        cancellation: &CancellationToken,
    ) -> Result<(), RunError> {
        let (p, first) = (self.slope_count, usize::from(factor.shape().intercept));
        let one = Lanes::splat(self.simd, 1.0);
        for (j, scale) in self.scales.iter_mut().enumerate() {
            let (mut scatter, squares) = state.fit.squares(first + j);
            let mut rounding_error = squares * ROUNDING_ERROR_RATIO;
            if let Some(sums) = &state.sums {
                scatter = squares.sub_product(sums[j + 1], sums[j + 1] / sums[0]);
                rounding_error = squares * SUBTRACTION_TOLERANCE;
            }
            let is_varying = scatter.greater_than(rounding_error + UNDERFLOW_THRESHOLD);
            *scale = is_varying.select(one / scatter.sqrt(), 0.0);
        }
        for i in 0..p {
            let length = factor.pivot(first + i).sqrt();
            self.root[i * p + i] = length * self.scales[i];
            for (j, &u) in (i + 1..).zip(factor.row(first + i)) {
                self.root[j * p + i] = length * u * if j < p { self.scales[j] } else { one };
            }
        }
        for j in 0..p + self.min_rss_values.len() {
            cancellation.check()?;
            for i in 0..p.min(j + 1) {
                let (column, other) = (&self.root[i * p..][..=i], &self.root[j * p..]);
                self.products[j * p + i] = dot(self.simd, column, other);
            }
        }
        for (column, min_rss) in (first + p..).zip(self.min_rss_values.iter_mut()) {
            *min_rss = factor.cross_product(first + p, column, column);
        }
        Ok(())
    }

    /// Selects the lane that the methods below read.
    #[inline(always)]
    pub fn select_lane(&mut self, lane: usize) {
        let p = self.slope_count;
        self.lane = lane;
        for j in 0..p + self.min_rss_values.len() {
            for (i, product) in self.products[j * p..][..p.min(j + 1)].iter().enumerate() {
                let product = product.as_slice()[lane];
                self.gram[j * p + i] = product;
                if j < p {
                    self.gram[i * p + j] = product;
                }
            }
        }
    }

    /// The products of `column` with each slope column.
    #[inline(always)]
    pub fn products(&self, column: usize) -> &[f64] {
        &self.gram[column * self.slope_count..][..self.slope_count]
    }

    #[inline(always)]
    pub fn scale(&self, slope: usize) -> f64 {
        self.scales[slope].as_slice()[self.lane]
    }

    /// The least-squares residual sum of squares of the response in `column`.
    #[inline(always)]
    pub fn min_rss(&self, column: usize) -> f64 {
        self.min_rss_values[column - self.slope_count].as_slice()[self.lane]
    }

    /// Writes `residual = x[column] - sum(multiples[i] * x[others[i]])`, and returns its sum of
    /// squares. Unlike the Gram matrix, this is accurate for a small residual.
    #[inline(always)]
    pub fn residual(
        &self,
        column: usize,
        others: &[usize],
        multiples: &[f64],
        residual: &mut [f64],
    ) -> f64 {
        residual.fill(0.0);
        residual.iter_mut().zip(self.column(column)).for_each(|(out, x)| *out = x);
        self.subtract(others, multiples, residual);
        residual.iter().map(|x| x * x).sum()
    }

    #[inline(always)]
    pub fn subtract(&self, columns: &[usize], multiples: &[f64], residual: &mut [f64]) {
        for (&column, multiple) in columns.iter().zip(multiples) {
            residual.iter_mut().zip(self.column(column)).for_each(|(out, x)| *out -= multiple * x);
        }
    }

    /// Writes the inner product of each of `columns` with `residual` to `products`.
    #[inline(always)]
    pub fn correlate(&self, columns: &[usize], residual: &[f64], products: &mut [f64]) {
        for (product, &column) in products.iter_mut().zip(columns) {
            *product = self.column(column).zip(residual).map(|(x, e)| x * e).sum();
        }
    }

    #[inline(always)]
    fn column(&self, j: usize) -> impl Iterator<Item = f64> + '_ {
        let rows = &self.root[j * self.slope_count..][..self.slope_count.min(j + 1)];
        rows.iter().map(|x| x.as_slice()[self.lane])
    }
}
