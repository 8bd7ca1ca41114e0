//! Rolling, expanding and recursive least squares that is as exact as refitting every window.
//!
//! ```
//! use nalgebra::{DMatrix, DVector};
//! use rollfit_core::{Options, RollingRegression};
//!
//! // The slope changes from 2 to -1 at row 50.
//! let x = DMatrix::from_fn(100, 1, |row, _| (row as f64).sin());
//! let y = DVector::from_fn(100, |row, _| 3.0 + x[row] * if row < 50 { 2.0 } else { -1.0 });
//!
//! let fit = RollingRegression::fit(&x, &y, Some(20), Options::default())?;
//! assert!((fit.coefficients[(49, 1)] - 2.0).abs() < 1e-12);
//! assert!((fit.coefficients[(69, 1)] + 1.0).abs() < 1e-12);
//! assert!((fit.forecasts[70] - y[70]).abs() < 1e-12);
//! # Ok::<(), rollfit_core::Error>(())
//! ```
//!
//! [`OnlineRegression`] is updated incrementally. Both are built on [`Job`], which also supports
//! weights, many series and responses, leave-out fits, standard errors, recursive forecasts and
//! moments.
//!
//! The crate stores sums of squares, so a column's largest magnitude should be between 1e-130 and
//! 1e140, unless the column is all zero.
//!
//! # Terms
//!
//! - A *time point* is one row, or several that share a time.
//! - An *origin* is a moment between time points at which a model is fitted. Its *targets* are the
//!   rows that it forecasts.
//! - A *state* is a factorisation that summarises a set of rows. Rows are added and states are
//!   merged, but nothing is subtracted, so no error accumulates as a window slides.
//! - A *run* is a range of consecutive origins. Several runs advance together, each in one *lane*
//!   of the processor's vector registers.
//! - The *sweep* computes the state at every origin of every run.
//! - A *readout* is the set of results computed from the state at each origin.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod job;
mod linalg;
mod models;
mod pool;
mod readout;
mod simd;
mod solve;
mod spec;
mod sweep;

pub use job::{run_all, Job, PreparedJob};
pub use linalg::factor::map::ColumnMap;
pub use linalg::state::{StoredState, WeightSum};
pub use models::online::OnlineRegression;
pub use models::options::Options;
pub use models::rolling::RollingRegression;
pub use pool::{CancellationToken, Pool};
pub use readout::forecast::Status;
pub use readout::kind::Readout;
pub use readout::min_obs::MinObs;
pub use readout::moments::{Moment, Moments};
pub use readout::output::OutputLayout;
pub use readout::recursion::{Cumulative, DerivedSeries, RecursiveColumn, RecursiveLag};
pub use readout::statistic::{Regression, Statistic};
pub use readout::targets::TargetData;
pub use readout::vcov::{Lag, Vcov};
pub use simd::lanes::InstructionSet;
pub use solve::criterion::Criterion;
pub use solve::lasso::selector::Lambda;
pub use solve::selection::Selection;
pub use solve::solver::Method;
pub use solve::subsets::{OptionalTerm, Subsets};
pub use spec::data::{Column, Data};
pub use spec::error::{Error, InvalidInput, RunError};
pub use spec::limits::{Limits, LIMITS};
pub use spec::schedule::{Schedule, Series, SharedStates, Targets, Training, Windows};
