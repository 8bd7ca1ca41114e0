//! Standard errors that are robust to heteroskedasticity and autocorrelation.
//!
//! A row's *influence* is `A^-1 x d w e`, its contribution to the coefficients' error, with `A` as
//! in `covariance.rs`. Each robust variance is the variance of a sum of influences. The residuals
//! `e` differ between origins, so no state can summarise them and each origin reads all its
//! training rows.

use std::array;

use pulp::Simd;

use crate::linalg::state::WeightSum;
use crate::readout::bartlett::Bartlett;
use crate::readout::reader::Window;
use crate::readout::vcov::{Lag, Vcov};
use crate::simd::lanes::{dot, vectorized, zeros, Buffer, Counts, Lanes};
use crate::simd::tile::{Tile, SLOTS_PER_LOAD};
use crate::solve::solution::Solution;
use crate::spec::data::Data;
use crate::spec::error::RunError;

/// If `1 - leverage` is smaller than this, the residual is entirely rounding error.
const MIN_LEVERAGE_COMPLEMENT: f64 = 1e-10;

pub(super) struct RobustVariance<'a, S: Simd> {
    simd: S,
    vcov: Vcov,
    data: &'a Data<'a>,
    tile: Tile<'a, S>,
    inverses: Buffer<S>,
    /// A row's terms `x`, overwritten with `A^-1 x d w`.
    row: Buffer<S>,
    /// `1 / sigma` for each response. `residuals` are scaled by it, so that their squares stay
    /// within the range of doubles.
    inverse_sigmas: Buffer<S>,
    residuals: Buffer<S>,
    /// `influences` and `variances` have one value per term and response.
    influences: Buffer<S>,
    variances: Buffer<S>,
    /// The Newey-West accumulator. `point_end` is the end row, exclusive, of its current time
    /// point.
    long_run: Bartlett<S>,
    point_end: Lanes<S>,
}

impl<'a, S: Simd> RobustVariance<'a, S> {
    /// Allocates for solutions with `response_count` responses.
    pub fn new(simd: S, vcov: Vcov, data: &'a Data<'a>, response_count: usize) -> Self {
        let (term_count, coefficients) = (data.term_count(), data.term_count() * response_count);
        Self {
            simd,
            vcov,
            data,
            tile: Tile::new(simd, data, &[]),
            inverses: zeros(simd, term_count),
            row: zeros(simd, term_count),
            inverse_sigmas: zeros(simd, response_count),
            residuals: zeros(simd, response_count),
            influences: zeros(simd, coefficients),
            variances: zeros(simd, coefficients),
            long_run: Bartlett::new(simd),
            point_end: Lanes::zero(simd),
        }
    }

    /// The variance of each coefficient of each response, divided by that response's
    /// `sigma_squared`.
    pub fn variances(
        &mut self,
        solution: &Solution<S>,
        window: &Window<S>,
        sigma_squared: &[Lanes<S>],
    ) -> Result<&[Lanes<S>], RunError> {
        vectorized!(self.simd, {
            let rows = solution.state.weight_sum(WeightSum::Rows);
            for (inverse_sigma, &variance) in self.inverse_sigmas.iter_mut().zip(sigma_squared) {
                *inverse_sigma = variance
                    .greater_than(0.0)
                    .select(Lanes::splat(self.simd, 1.0) / variance.sqrt(), 0.0);
            }
            self.variances.fill(Lanes::zero(self.simd));
            if let Vcov::NeweyWest(lag) = self.vcov {
                self.start_long_run(window, lag, rows);
            }
            let leverages = self.read_rows(solution, window)?;
            match self.vcov {
                Vcov::NeweyWest(_) => self.long_run.finish(&mut self.variances),
                Vcov::Hc1 => {
                    for variance in self.variances.iter_mut() {
                        *variance = *variance * rows / (rows - leverages);
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(&self.variances)
    }

    #[inline(always)]
    fn start_long_run(&mut self, window: &Window<S>, lag: Lag, usable_rows: Lanes<S>) {
        let Self { simd, data, .. } = *self;
        let rows = |lane: usize| window.first[lane] as usize..window.end[lane] as usize;
        let usable_points = |lane: usize| match window.schedule.point_rows {
            None => usable_rows.as_slice()[lane],
            Some(_) => {
                let points = window.schedule.points_within(rows(lane));
                points.filter(|rows| rows.clone().any(|row| data.is_usable(row))).count() as f64
            }
        };
        let lags = Lanes::from_fn(simd, |lane| lag.resolve(|| usable_points(lane)) as f64);
        let max_point_counts = Lanes::from_fn(simd, |lane| rows(lane).len() as f64);
        self.long_run.reset(self.influences.len(), lags, max_point_counts);
        self.point_end = Lanes::zero(simd);
    }

    /// Accumulates every row's influences, and returns the sum of the leverages.
    fn read_rows(
        &mut self,
        solution: &Solution<S>,
        window: &Window<S>,
    ) -> Result<Lanes<S>, RunError> {
        vectorized!(self.simd, {
            solution.invert_pivots(&mut self.inverses);
            let (mut starts, mut leverages) = (*window.first, Lanes::zero(self.simd));
            while starts != *window.end {
                let ends: Counts = array::from_fn(|lane| {
                    window.end[lane].min(starts[lane] + SLOTS_PER_LOAD as u32)
                });
                self.tile.load(0, std::iter::once((starts, ends)));
                for slot in self.tile.slots(0..1) {
                    solution.cancellation.check()?;
                    leverages += self.compute_influences(solution, window, slot);
                    self.accumulate(window, slot);
                }
                starts = ends;
            }
            Ok(leverages)
        })
    }

    /// Fills `influences` for the rows in `slot`, and returns their leverages. Both are zero for an
    /// unusable row.
    #[inline(always)]
    fn compute_influences(
        &mut self,
        solution: &Solution<S>,
        window: &Window<S>,
        slot: usize,
    ) -> Lanes<S> {
        let (simd, term_count, shift) = (self.simd, self.row.len(), solution.factor.shift());
        let ([_, time, mut weight], values) = self.tile.read(slot);
        if let Some(decay) = window.decay {
            weight = weight * decay.weights(*window.now - time);
        }
        let is_usable = weight.greater_than(0.0);
        for ((x, &value), &shift) in self.row.iter_mut().zip(values).zip(shift) {
            *x = is_usable.select(value - shift, 0.0);
        }
        let responses = solution.responses.clone().zip(self.inverse_sigmas.iter());
        for ((r, &inverse_sigma), residual) in responses.zip(self.residuals.iter_mut()) {
            let response = is_usable.select(values[term_count + r] - shift[term_count + r], 0.0);
            *residual = (response - dot(simd, solution.beta(r), &self.row)) * inverse_sigma;
        }

        solution.factor.whiten(&mut self.row);
        let mut leverage = Lanes::zero(simd);
        for j in (0..term_count).rev() {
            let scaled = self.row[j] * weight * self.inverses[j];
            leverage = leverage.add_product(scaled, self.row[j]);
            self.row[j] = scaled - dot(simd, solution.factor.row(j), &self.row[j + 1..]);
        }
        // The intercept is the fitted value at `x = 0`, where each shifted column equals `-shift`.
        self.row[0] = self.row[0] - dot(simd, &self.row, shift);

        let mut scale = Lanes::splat(simd, 1.0);
        if self.vcov == Vcov::Hc3 {
            let complement = scale - leverage;
            scale = complement
                .greater_than(MIN_LEVERAGE_COMPLEMENT)
                .select(scale / complement, f64::NAN);
        }
        for (r, &residual) in self.residuals.iter().enumerate() {
            for (influence, &direction) in
                self.influences[r * term_count..].iter_mut().zip(self.row.iter())
            {
                *influence = residual * scale * direction;
            }
        }
        leverage
    }

    #[inline(always)]
    fn accumulate(&mut self, window: &Window<S>, slot: usize) {
        if !matches!(self.vcov, Vcov::NeweyWest(_)) {
            for (variance, &influence) in self.variances.iter_mut().zip(self.influences.iter()) {
                *variance = variance.add_product(influence, influence);
            }
            return;
        }
        let ([row, _, weight], _) = self.tile.read(slot);
        let starts_point = weight.greater_than(0.0) & !row.less_than(self.point_end);
        if starts_point.any() {
            self.long_run.advance(starts_point);
            if window.schedule.point_rows.is_some() {
                // `PADDING` is out of bounds, so lanes outside `starts_point` look up row 0.
                let row = starts_point.select(row, 0.0);
                let end =
                    |lane: usize| window.schedule.point_end(row.as_slice()[lane] as usize) as f64;
                self.point_end =
                    starts_point.select(Lanes::from_fn(self.simd, end), self.point_end);
            }
        }
        self.long_run.add(&self.influences);
    }
}
