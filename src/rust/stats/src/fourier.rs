//! The sines and cosines of Fourier terms.

use std::f64::consts::FRAC_PI_2;

/// `cos` and `sin` of `2 pi harmonic t / period`. They are exactly periodic, with exact zeros at
/// multiples of `pi / 2`.
#[derive(Clone, Copy, Debug)]
pub struct FourierTerm {
    /// The length of the cycle.
    pub period: f64,
    /// The number of oscillations per period.
    pub harmonic: f64,
}

impl FourierTerm {
    /// Writes the cosine and sine at each of `times`. Results are the same on every platform.
    pub fn fill(self, times: &[f64], cosines: &mut [f64], sines: &mut [f64]) {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for ((&time, cosine), sine) in times.iter().zip(cosines).zip(sines) {
                    (*cosine, *sine) = self.evaluate(time);
                }
            },
        );
    }

    /// Returns `(cos, sin)` at `time`. libm does not vectorise, and takes ten times as long.
    #[inline(always)]
    fn evaluate(self, time: f64) -> (f64, f64) {
        let phase = (-self.period).mul_add((time / self.period).floor(), time);
        let quarters = 4.0 * self.harmonic * phase / self.period;
        let nearest = quarters.round_ties_even();
        let angle = (quarters - nearest) * FRAC_PI_2;
        let (cos, sin) =
            (evaluate_taylor_series(angle, 1), angle * evaluate_taylor_series(angle, 2));
        let quadrant = nearest - 4.0 * (nearest / 4.0).floor();
        let (cos, sin) = if (quadrant - 2.0).abs() == 1.0 { (-sin, cos) } else { (cos, sin) };
        let sign = if quadrant < 2.0 { 1.0 } else { -1.0 };
        (sign * cos, sign * sin)
    }
}

/// `cos(x)` if `first` is 1, and `sin(x) / x` if it is 2. Accurate to rounding for `|x| <= pi / 4`.
#[inline(always)]
fn evaluate_taylor_series(x: f64, first: u32) -> f64 {
    let mut sum = 1.0;
    for term in (0..8).rev() {
        let n = f64::from(first + 2 * term);
        sum = 1.0 - x * x * (1.0 / (n * (n + 1.0))) * sum;
    }
    sum
}
