//! Closed forms of the continuous ranked probability score (CRPS).

use std::f64::consts::{FRAC_1_SQRT_2, PI, SQRT_2};

/// The standard normal distribution function.
fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// The CRPS of a normal distribution at `actual`. Lower is better.
pub fn normal_crps(actual: f64, mean: f64, sd: f64) -> f64 {
    let error = actual - mean;
    if sd == 0.0 {
        return error.abs();
    }
    let z = error / sd;
    error * (2.0 * normal_cdf(z) - 1.0) + sd * (SQRT_2 * (-0.5 * z * z).exp() - 1.0) / PI.sqrt()
}

/// The CRPS of a lognormal distribution at `actual`. `mean` and `sd` are on the log scale.
pub fn lognormal_crps(actual: f64, mean: f64, sd: f64) -> f64 {
    if sd == 0.0 {
        return (actual - mean.exp()).abs();
    }
    let z = if actual < 0.0 { f64::NEG_INFINITY } else { (actual.ln() - mean) / sd };
    let cdf_difference = normal_cdf(z - sd) - normal_cdf(-sd * FRAC_1_SQRT_2);
    actual * (2.0 * normal_cdf(z) - 1.0) - 2.0 * (mean + 0.5 * sd * sd).exp() * cdf_difference
}
