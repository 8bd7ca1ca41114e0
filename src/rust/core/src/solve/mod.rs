//! Computes coefficients and their covariance from a state.

pub mod aliasing;
pub mod covariance;
pub mod criterion;
pub mod lasso;
pub mod selection;
mod selector;
pub mod solution;
pub mod solver;
pub mod subsets;
mod working;
