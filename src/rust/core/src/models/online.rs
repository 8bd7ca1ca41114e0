//! A regression that is updated incrementally.

use nalgebra::{DMatrix, DVector};

use crate::linalg::state::StoredState;
use crate::models::options::Options;
use crate::readout::kind::Readout;
use crate::readout::statistic::Statistic;
use crate::spec::error::{require, Error};

/// Recursive least squares. It stores no rows, and equals a single fit to all rows added so far.
///
/// ```
/// use nalgebra::{DMatrix, DVector};
/// use rollfit_core::{OnlineRegression, Options};
///
/// let mut model = OnlineRegression::new(1, Options { decay: 0.9, ..Options::default() })?;
/// for (x, y) in [(0.0, 1.0), (1.0, 3.0), (2.0, 5.0)] {
///     model.update(&DMatrix::from_element(1, 1, x), &DVector::from_element(1, y))?;
/// }
/// let forecast = model.predict(&DMatrix::from_element(1, 1, 10.0))?;
/// assert!((forecast[0] - 21.0).abs() < 1e-12);
/// # Ok::<(), rollfit_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OnlineRegression {
    predictor_count: usize,
    options: Options,
    state: Vec<f64>,
}

impl OnlineRegression {
    /// Creates a model with no training rows.
    pub fn new(predictor_count: usize, options: Options) -> Result<Self, Error> {
        let empty_matrix = DMatrix::zeros(0, predictor_count);
        let state =
            options.build_job(&empty_matrix, None, 0, Readout::State)?.run()?.remove(0).data.into();
        Ok(Self { predictor_count, options, state })
    }

    /// Adds rows, oldest first. A row with a NaN is not used for training, but advances the decay.
    /// On error the model is unchanged.
    pub fn update(&mut self, x: &DMatrix<f64>, y: &DVector<f64>) -> Result<(), Error> {
        self.state = self.run(x, Some(y), Readout::State)?;
        Ok(())
    }

    /// The forecast of each row of `x`, or NaN until the model has `min_obs` rows.
    pub fn predict(&self, x: &DMatrix<f64>) -> Result<DVector<f64>, Error> {
        self.read(x, Statistic::Forecast)
    }

    /// The current coefficients, with NaN for aliased columns.
    pub fn coefficients(&self) -> Result<DVector<f64>, Error> {
        self.read(&DMatrix::zeros(0, self.predictor_count), Statistic::Coefficients)
    }

    fn read(&self, x: &DMatrix<f64>, statistic: Statistic) -> Result<DVector<f64>, Error> {
        self.run(x, None, self.options.build_readout(self.predictor_count, &[statistic]))
            .map(DVector::from_vec)
    }

    /// Runs `readout` from the stored state, after training on `x` if `y` is given.
    fn run(
        &self,
        x: &DMatrix<f64>,
        y: Option<&DVector<f64>>,
        readout: Readout,
    ) -> Result<Vec<f64>, Error> {
        require(x.ncols() == self.predictor_count, "x")?;
        let mut job = self.options.build_job(x, y, y.map_or(0, |_| x.nrows()), readout)?;
        // A row's time is its index, so the state's time is -1.
        job.initial_states.push(StoredState { state: &self.state, time: -1.0 });
        Ok(job.run()?.remove(0).data.into())
    }
}
