//! A regression at every row of a matrix.

use nalgebra::{DMatrix, DVector};

use crate::models::options::Options;
use crate::readout::statistic::Statistic;
use crate::spec::error::{require, Error};
use crate::spec::schedule::{Targets, Training};

/// The results of a rolling regression. Both have a row for each row of the data, and are NaN where
/// there were too few rows to fit.
#[derive(Clone, Debug)]
pub struct RollingRegression {
    /// Row `t` is from the window that ends with row `t`. An aliased column's coefficient is NaN.
    pub coefficients: DMatrix<f64>,
    /// The forecast of each row from the window that ends just before it.
    pub forecasts: DVector<f64>,
}

impl RollingRegression {
    /// Regresses `y` on `x` over each `window` of consecutive rows, or over an expanding window if
    /// that is `None`. A row with a NaN counts towards the window length, but is not used for
    /// training.
    pub fn fit(
        x: &DMatrix<f64>,
        y: &DVector<f64>,
        window: Option<usize>,
        options: Options,
    ) -> Result<Self, Error> {
        require(window != Some(0), "window")?;
        let readout =
            options.build_readout(x.ncols(), &[Statistic::Coefficients, Statistic::Forecast]);
        let mut job = options.build_job(x, Some(y), 0, readout)?;
        job.schedule.series[0].origin_count = x.nrows() + 1;
        job.schedule.training = window.map_or(Training::Expanding, Training::Sliding);
        job.schedule.targets = Targets::Ahead(1);
        let mut results = job.run()?;
        let forecasts = results[1].column(0).into_owned();
        // The first origin comes before any row.
        Ok(Self { coefficients: results.swap_remove(0).remove_row(0), forecasts })
    }
}
