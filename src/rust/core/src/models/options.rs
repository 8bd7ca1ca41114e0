//! The options of rolling and online regressions, and the jobs built from them.

use nalgebra::{DMatrix, DVector};

use crate::job::Job;
use crate::readout::kind::Readout;
use crate::readout::min_obs::MinObs;
use crate::readout::output::OutputLayout;
use crate::readout::statistic::{Regression, Statistic};
use crate::readout::vcov::Vcov;
use crate::solve::solver::Method;
use crate::spec::data::{Column, Data};
use crate::spec::error::{require, InvalidInput};
use crate::spec::schedule::{Schedule, Series, Targets, Training};

/// Regression options. The default is least squares with an intercept and no decay.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether to add an intercept, which is then the first coefficient.
    pub intercept: bool,
    /// The forgetting factor, in `(0, 1]`: each new row multiplies all earlier weights by it.
    pub decay: f64,
    /// How the coefficients are estimated.
    pub method: Method,
    /// The minimum number of complete rows for estimates. Defaults to the number of coefficients.
    pub min_obs: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self { intercept: true, decay: 1.0, method: Method::LeastSquares, min_obs: None }
    }
}

impl Options {
    /// Builds a job with one series and one origin, which trains on `n_train` rows and forecasts
    /// the others.
    pub(super) fn build_job<'a>(
        &self,
        x: &'a DMatrix<f64>,
        y: Option<&'a DVector<f64>>,
        n_train: usize,
        readout: Readout<'a>,
    ) -> Result<Job<'a>, InvalidInput> {
        let row_count = x.nrows();
        require(self.decay > 0.0 && self.decay <= 1.0, "decay")?;
        self.method.validate()?;
        require(!x.iter().any(|value| value.is_infinite()), "x")?;
        require(
            y.is_none_or(|y| y.len() == row_count && !y.iter().any(|value| value.is_infinite())),
            "y",
        )?;
        let column = |j| Column::Values(&x.as_slice()[j * row_count..][..row_count]);
        let data = Data {
            row_count,
            intercept: self.intercept,
            keeps_sums: false,
            predictors: (0..x.ncols()).map(column).collect(),
            responses: vec![y.map_or(Column::Constant(f64::NAN), |y| Column::Values(y.as_slice()))],
            weights: Column::Constant(1.0),
            order: None,
            clock: None,
        };
        let schedule = Schedule {
            series: vec![Series { points: 0..row_count, n_train, origin_count: 1, offsets: None }],
            point_rows: None,
            step: 1,
            training: Training::Expanding,
            embargo: 0,
            targets: Targets::Ahead(row_count - n_train),
        };
        let output_layout = OutputLayout { by_point: false, missing: f64::NAN };
        Ok(Job {
            data,
            schedule,
            log2_decay: -self.decay.log2(),
            initial_states: Vec::new(),
            readout,
            output_layout,
        })
    }

    pub(super) fn build_readout(
        &self,
        predictor_count: usize,
        requested: &[Statistic],
    ) -> Readout<'static> {
        let term_count = predictor_count + usize::from(self.intercept);
        Readout::Regression(Regression {
            staggered: false,
            requested: requested.to_vec(),
            method: self.method,
            selection: Default::default(),
            vcov: Vcov::Classical,
            min_obs: MinObs::All(self.min_obs.unwrap_or(term_count)),
            offset: Column::Constant(0.0),
            recursive_lags: Vec::new(),
            target_data: Default::default(),
            derived: Vec::new(),
            cumulative: None,
        })
    }
}
