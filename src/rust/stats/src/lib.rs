//! Backtest computations other than least squares: calendars, conformal intervals, scores and
//! distributions. It uses only the thread pool and the error types of `rollfit-core`.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod as_of;
mod calendar;
mod combine;
mod conformal;
mod crps;
mod delta;
mod forecast_index;
mod fourier;
mod grid;
mod grid_inference;
mod groups;
mod interval;
mod moving;
mod order_statistics;
mod polynomials;
mod scan;
mod simplex;
mod splines;
mod student;

pub use as_of::{AsOfQuery, PredictorForecasts, SeriesRanges};
pub use calendar::{months_since_1970, Shift, Zone};
pub use combine::{Combination, Combined, Member, Weighting};
pub use conformal::{Conformal, Offsets};
pub use crps::{lognormal_crps, normal_crps};
pub use delta::TaylorExpansion;
pub use forecast_index::ForecastIndex;
pub use fourier::FourierTerm;
pub use grid::{Grid, TimeScale, ALL_WEEKDAYS};
pub use grid_inference::{infer_grid, InferredGrid};
pub use groups::{Groups, Total};
pub use interval::Interval;
pub use moving::{compute_moving_sums, RunningTotal};
pub use polynomials::{fit_polynomials, Polynomials};
pub use scan::{compute_magnitudes, compute_step_range, Magnitudes};
pub use splines::{compute_quantiles, NaturalSplines};
pub use student::StudentT;
