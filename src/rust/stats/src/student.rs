//! Tail probabilities of Student's t, for many statistics that share their degrees of freedom.
//!
//! With `a = df / 2`, both tails hold the incomplete beta function `I(x; a, 1/2)` at
//! `x = 1 / (1 + t²/df)`. Its power series converges quickly for small `x`. Elsewhere a few terms of
//! the series raise `a` until an expansion in incomplete gamma functions is exact to rounding.

use std::f64::consts::PI;

/// The expansion is used for `a >= MIN_SHAPE` and `-ln x <= MAX_NEG_LOG_X`.
const MIN_SHAPE: f64 = 12.0;
const MAX_NEG_LOG_X: f64 = 1.0;

/// The coefficients of `(sinh(s/2) / (s/2))^(-1/2)` in powers of `s²`.
const KERNEL: [f64; 10] = {
    let (mut sinh, mut kernel) = ([1.0; 10], [0.0; 10]);
    kernel[0] = 1.0;
    let mut n = 1;
    while n < kernel.len() {
        sinh[n] = sinh[n - 1] / (8 * n * (2 * n + 1)) as f64;
        let mut k = 1;
        while k <= n {
            kernel[n] += (k as f64 / (2 * n) as f64 - 1.0) * sinh[k] * kernel[n - k];
            k += 1;
        }
        n += 1;
    }
    kernel
};

/// Student's t distribution, with the constants of its tail probabilities precomputed.
#[derive(Clone, Copy, Debug)]
pub struct StudentT {
    df: f64,
    /// The number of series terms needed to raise `a` to [`MIN_SHAPE`].
    series_term_count: usize,
    /// `a + series_term_count - 1/4`
    rate: f64,
    /// `gamma_expansion(rate, 0)`, the normalising constant.
    total: f64,
    /// `a B(a, 1/2)`, which divides the series.
    divisor: f64,
}

impl StudentT {
    /// `None` unless `df` is positive and finite.
    pub fn new(df: f64) -> Option<Self> {
        if !(df > 0.0 && df.is_finite()) {
            return None;
        }
        let a = df / 2.0;
        let series_term_count = (MIN_SHAPE - a).ceil() as usize;
        let rate = a + series_term_count as f64 - 0.25;
        let total = gamma_expansion(rate, 0.0);
        let recurrence_factor: f64 =
            (0..series_term_count).map(|j| 1.0 + 0.5 / (a + j as f64)).product();
        let divisor = a * total * (PI / rate).sqrt() * recurrence_factor;
        Some(Self { df, series_term_count, rate, total, divisor })
    }

    /// `P(|T| >= |t|)`
    pub fn two_sided_p_value(&self, t: f64) -> f64 {
        let odds = t * t / self.df;
        if t.is_nan() {
            return t;
        }
        let neg_log_x =
            if odds.is_finite() { odds.ln_1p() } else { 2.0 * t.abs().ln() - self.df.ln() };
        if neg_log_x > MAX_NEG_LOG_X {
            return self.series(odds, neg_log_x, usize::MAX);
        }
        let rest = gamma_expansion(self.rate, neg_log_x) / self.total;
        (self.series(odds, neg_log_x, self.series_term_count) + rest).min(1.0)
    }

    /// Sums the first `terms` terms of the power series, stopping early on convergence.
    fn series(&self, odds: f64, neg_log_x: f64, terms: usize) -> f64 {
        if terms == 0 {
            return 0.0;
        }
        let (a, x) = (self.df / 2.0, 1.0 / (1.0 + odds));
        let (mut sum, mut term) = (0.0, 1.0);
        for j in 0..terms {
            sum += term;
            term *= x * (a + j as f64 + 0.5) / (a + j as f64 + 1.0);
            if term < f64::EPSILON {
                break;
            }
        }
        sum * (-a * neg_log_x).exp() / ((1.0 + 1.0 / odds).sqrt() * self.divisor)
    }
}

/// The integral of `exp(-rate s) (2 sinh(s/2))^(-1/2)` over `s > neg_log_x`, divided by
/// `sqrt(π / rate)`.
fn gamma_expansion(rate: f64, neg_log_x: f64) -> f64 {
    let u = rate * neg_log_x;
    // `gamma` is Γ(shape, u) / (√π rate^(shape - 1/2)), and `boundary_term` is u^shape exp(-u) with
    // the same divisor.
    let (mut gamma, mut boundary_term) = (libm::erfc(u.sqrt()), (u / PI).sqrt() * (-u).exp());
    let (mut sum, mut shape, scale) = (gamma, 0.5, 1.0 / rate);
    for coefficient in &KERNEL[1..] {
        for _ in 0..2 {
            gamma = (shape * gamma + boundary_term) * scale;
            boundary_term *= neg_log_x;
            shape += 1.0;
        }
        let term = coefficient * gamma;
        sum += term;
        if term.abs() <= 1e-13 * sum {
            break;
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn matches_the_closed_forms_for_one_and_two_degrees_of_freedom() {
        for t in [1e-9, 0.3, 1.0, 1.4, 2.0, 50.0, 1e12] {
            let tails = |df| StudentT::new(df).unwrap().two_sided_p_value(-t);
            let root = f64::sqrt(2.0 + t * t);
            assert_relative_eq!(tails(1.0), 2.0 / PI * f64::atan(1.0 / t), max_relative = 1e-13);
            assert_relative_eq!(tails(2.0), 2.0 / (root * (root + t)), max_relative = 1e-13);
        }
    }
}
