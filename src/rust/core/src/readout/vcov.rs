//! Estimators of the coefficients' variance.

/// The standard error estimator. All but `Classical` read every training row of each origin, so
/// they require a sliding or expanding window and no initial state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Vcov {
    /// For independent errors with variances inversely proportional to the weights.
    #[default]
    Classical,
    /// White's estimator, for independent heteroskedastic errors.
    Hc0,
    /// `Hc0` times `n / (n - k)`, for `n` rows whose leverages sum to `k`.
    Hc1,
    /// `Hc0` with each residual divided by `1 - h`, where `h` is its row's leverage.
    Hc3,
    /// The Newey-West estimator, for errors that are also autocorrelated. Rows that share a time
    /// point are summed first, as in the Driscoll-Kraay estimator.
    NeweyWest(Lag),
}

/// The maximum lag of the errors' autocorrelation, in time points that have a usable row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lag {
    /// The same lag at every origin.
    Exactly(usize),
    /// The larger of this value and Newey and West's rule `floor(4 (n / 100)^(2/9))`, where `n` is
    /// the origin's number of time points.
    AtLeast(usize),
}

impl Lag {
    pub(crate) fn resolve(self, point_count: impl FnOnce() -> f64) -> usize {
        match self {
            Self::Exactly(lag) => lag,
            Self::AtLeast(min_lag) => {
                min_lag.max((4.0 * (point_count() / 100.0).powf(2.0 / 9.0)) as usize)
            }
        }
    }
}
