//! The lasso, with glmnet's objective and standardisation, at a fixed penalty or at the best knot.
//!
//! Each origin computes its path from the first knot, so no result depends on another origin.

mod active;
mod path;
mod problem;
pub mod selector;
