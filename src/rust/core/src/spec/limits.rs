//! Size limits of a job.

/// The maximum dimensions of a job.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The maximum number of rows, and of time points.
    pub max_rows: usize,
    /// The maximum number of predictors. A thread holds about ten states, each of `32 p^2` bytes
    /// for `p` predictors.
    pub max_columns: usize,
    /// The maximum number of responses that share a model matrix.
    pub max_responses: usize,
    /// The maximum of the response count times the longest recursive lag. The memory for variances
    /// is quadratic in it.
    pub max_recursive_lags: usize,
    /// The maximum number of combinations of optional terms.
    pub max_subsets: usize,
}

/// The limits that every job is checked against.
pub const LIMITS: Limits = Limits {
    max_rows: i32::MAX as usize,
    max_columns: 1000,
    max_responses: 5000,
    max_recursive_lags: 2000,
    max_subsets: 1 << 20,
};
