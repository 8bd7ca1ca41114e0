//! The delta method, to second order: the moments of a smooth function of a normal variable.

/// The second-order expansion of a function `g` about the mean of a normal variable.
#[derive(Clone, Copy, Debug)]
pub struct TaylorExpansion {
    value: f64,
    /// `g' sd`
    first_order: f64,
    /// `g'' sd^2`
    second_order: f64,
}

impl TaylorExpansion {
    /// `value`, `slope` and `curvature` are `g`, `g'` and `g''` at the mean. `sd` is that of the
    /// variable.
    pub fn new(value: f64, slope: f64, curvature: f64, sd: f64) -> Self {
        Self { value, first_order: slope * sd, second_order: curvature * (sd * sd) }
    }

    /// `g + g'' sd^2 / 2`, or `g` if the second-order term is NaN.
    pub fn mean(&self) -> f64 {
        self.value + if self.second_order.is_nan() { 0.0 } else { self.second_order / 2.0 }
    }

    /// `sqrt((g' sd)^2 + (g'' sd^2)^2 / 2)`
    pub fn sd(&self) -> f64 {
        (self.first_order * self.first_order + self.second_order * self.second_order / 2.0).sqrt()
    }

    /// Whether `|g'' sd^2| > max_ratio * |g' sd|`.
    pub fn is_second_order_above(&self, max_ratio: f64) -> bool {
        self.second_order.abs() > max_ratio * self.first_order.abs()
    }
}
