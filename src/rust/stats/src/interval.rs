//! The scores of a prediction interval. A NaN is a missing value, and gives a missing score.

/// The limits of a forecast.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// The lower limit.
    pub lower: f64,
    /// The upper limit.
    pub upper: f64,
}

impl Interval {
    /// The distance from `actual` to the interval, or zero if it is inside.
    fn distance(self, actual: f64) -> f64 {
        let (below, above) = (self.lower - actual, actual - self.upper);
        if below.is_nan() || above.is_nan() {
            f64::NAN
        } else {
            below.max(above).max(0.0)
        }
    }

    /// The Winkler score `upper - lower + 2 / alpha * distance`, for nominal coverage `1 - alpha`.
    pub fn winkler(self, actual: f64, alpha: f64) -> f64 {
        self.upper - self.lower + self.distance(actual) * (2.0 / alpha)
    }

    /// 1 if `actual` is within the limits, and 0 if it is not.
    pub fn coverage(self, actual: f64) -> f64 {
        let distance = self.distance(actual);
        if distance.is_nan() {
            distance
        } else {
            f64::from(distance == 0.0)
        }
    }
}
