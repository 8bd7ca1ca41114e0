//! Regressions on nalgebra matrices. Each wraps a job with the common defaults.

pub mod online;
pub mod options;
pub mod rolling;
