//! Long-run variances of several series with the Bartlett kernel.
//!
//! Two values `j` apart lie together in `span - j` of the windows of length `span`. So the sum of
//! the squared totals of all such windows, divided by `span`, weights their product by
//! `1 - j / span`. The cost is independent of the lag, and the result is never negative.

use pulp::Simd;

use crate::simd::lanes::{zeros, Buffer, Lanes, Mask};

/// Each lane has a separate lag, and advances through time points independently.
pub(super) struct Bartlett<S: Simd> {
    span: Lanes<S>,
    /// A ring buffer of the latest `ring_len` time points, each with one value per series.
    ring: Buffer<S>,
    ring_len: Lanes<S>,
    oldest: Lanes<S>,
    series: Vec<Sums<S>>,
}

#[derive(Clone, Copy)]
struct Sums<S: Simd> {
    /// The sum over the current time point.
    current: Lanes<S>,
    /// The sum over the latest window.
    total: Lanes<S>,
    /// The sum of `total^2` over all windows so far.
    squares: Lanes<S>,
}

impl<S: Simd> Bartlett<S> {
    pub fn new(simd: S) -> Self {
        let zero = Lanes::zero(simd);
        Self { span: zero, ring: zeros(simd, 0), ring_len: zero, oldest: zero, series: Vec::new() }
    }

    /// Resets the sums, for at most `max_point_count` time points.
    #[inline(always)]
    pub fn reset(&mut self, series_count: usize, lag: Lanes<S>, max_point_count: Lanes<S>) {
        let zero = Lanes::zero(lag.simd());
        (self.span, self.oldest) = (lag + 1.0, zero);
        self.ring_len = lag.less_than(max_point_count).select(lag, max_point_count) + 1.0;
        self.ring.clear();
        self.ring.resize(self.max_ring_len() * series_count, zero);
        self.series.clear();
        self.series.resize(series_count, Sums { current: zero, total: zero, squares: zero });
    }

    fn max_ring_len(&self) -> usize {
        self.ring_len.as_slice().iter().copied().fold(0.0, f64::max) as usize
    }

    /// Adds one value per series to the current time point.
    #[inline(always)]
    pub fn add(&mut self, values: &[Lanes<S>]) {
        for (sums, &value) in self.series.iter_mut().zip(values) {
            sums.current += value;
        }
    }

    /// In `lanes`, finishes the current time point and starts the next.
    #[inline(always)]
    pub fn advance(&mut self, lanes: Mask<S>) {
        let (count, indices) = (self.series.len(), self.oldest);
        let is_synchronized = !(lanes & !indices.equals(indices.as_slice()[0])).any();
        let start = |lane: usize| indices.as_slice()[lane] as usize * count;
        for (i, sums) in self.series.iter_mut().enumerate() {
            let old = if is_synchronized {
                self.ring[start(0) + i]
            } else {
                Lanes::from_fn(indices.simd(), |lane| self.ring[start(lane) + i].as_slice()[lane])
            };
            let new = lanes.select(sums.current, old);
            if is_synchronized {
                self.ring[start(0) + i] = new;
            } else {
                for (lane, &value) in new.as_slice().iter().enumerate() {
                    self.ring[start(lane) + i].as_mut_slice()[lane] = value;
                }
            }
            sums.total += new - old;
            sums.squares = sums.squares.add_product(lanes.select(sums.total, 0.0), sums.total);
            sums.current = lanes.select(0.0, sums.current);
        }
        let next = lanes.select(indices + 1.0, indices);
        self.oldest = next.less_than(self.ring_len).select(next, 0.0);
    }

    /// Writes the variance of the sum of each series.
    #[inline(always)]
    pub fn finish(&mut self, variances: &mut [Lanes<S>]) {
        self.advance(!Mask::none(self.span.simd()));
        // A further `span - ring_len` windows contain the entire series.
        for sums in &mut self.series {
            sums.squares += (self.span - self.ring_len) * sums.total * sums.total;
        }
        for closed in 1..self.max_ring_len() {
            self.advance(self.ring_len.greater_than(closed as f64));
        }
        for (variance, sums) in variances.iter_mut().zip(&self.series) {
            *variance = sums.squares / self.span;
        }
    }
}
