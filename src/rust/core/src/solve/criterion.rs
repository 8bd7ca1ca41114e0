//! Information criteria, as `forecast::CV()` defines them: `n log(v) + penalty(n, k)`.
//!
//! `n` is the effective number of rows, `k` the number of coefficients, and `v` the weighted
//! residual sum of squares divided by the sum of the decay weights.

use pulp::Simd;

use crate::simd::lanes::Lanes;
use crate::spec::named_enum::named_enum;

named_enum! {
    /// An information criterion. Lower is better.
    Criterion {
        /// Akaike's criterion.
        Aic = "AIC",
        /// Akaike's criterion, corrected for small samples. It is infinite unless `n > k + 2`.
        Aicc = "AICc",
        /// Schwarz's Bayesian criterion.
        Bic = "BIC",
    }
}

impl Criterion {
    /// The term added to `n log(v)`. For `n >= 1` it is nondecreasing in `k`.
    pub(crate) fn penalty(self, n: f64, k: f64) -> f64 {
        match self {
            Self::Aic => 2.0 * (k + 1.0),
            Self::Aicc if n - k - 2.0 <= 0.0 => f64::INFINITY,
            Self::Aicc => 2.0 * (k + 1.0) * (1.0 + (k + 2.0) / (n - k - 2.0)),
            Self::Bic => (k + 1.0) * n.ln(),
        }
    }

    pub(crate) fn value(self, n: f64, k: f64, v: f64) -> f64 {
        match self.penalty(n, k) {
            f64::INFINITY => f64::INFINITY,
            penalty => n * v.ln() + penalty,
        }
    }

    #[inline(always)]
    pub(crate) fn in_lanes<S: Simd>(self, n: Lanes<S>, k: Lanes<S>, v: Lanes<S>) -> Lanes<S> {
        let value = |i: usize| self.value(n.as_slice()[i], k.as_slice()[i], v.as_slice()[i]);
        Lanes::from_fn(n.simd(), value)
    }
}
