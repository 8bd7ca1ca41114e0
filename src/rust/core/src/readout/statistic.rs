//! The statistics and options of a regression readout.

use crate::readout::min_obs::MinObs;
use crate::readout::output::ResultShape;
use crate::readout::recursion::{Cumulative, DerivedSeries, RecursiveColumn, RecursiveLag};
use crate::readout::targets::TargetData;
use crate::readout::vcov::Vcov;
use crate::solve::selection::Selection;
use crate::solve::solver::Method;
use crate::spec::data::{Column, Data};
use crate::spec::error::{require, InvalidInput};
use crate::spec::limits::LIMITS;
use crate::spec::named_enum::named_enum;

named_enum! {
    /// A regression result. With several responses, most have a column or a set of columns per
    /// response. Leverage, covariance, degrees of freedom and rank do so only under term selection.
    Statistic {
        /// The mean at each target.
        Forecast = "forecast",
        /// The standard deviation of each forecast's error.
        ForecastSd = "forecast_sd",
        /// The one-based code of a [`crate::Status`].
        Status = "status",
        /// The variance of `x'beta` at a target, divided by `sigma^2`.
        Leverage = "leverage",
        /// A column for each term, the intercept first.
        Coefficients = "coefficients",
        /// The standard errors of the coefficients.
        StdErrors = "std_errors",
        /// The covariance matrix of the coefficients, divided by `sigma^2`.
        Covariance = "covariance",
        /// The residual standard deviation.
        Sigma = "sigma",
        /// The coefficient of determination, `1 - RSS / TSS`.
        RSquared = "r_squared",
        /// `RSquared`, adjusted for the degrees of freedom.
        AdjustedRSquared = "adj_r_squared",
        /// The degrees of freedom of t intervals.
        Df = "df",
        /// The number of terms that are neither aliased nor excluded.
        Rank = "rank",
        /// The number of usable rows.
        Rows = "nobs",
        /// The effective sample size under decay: `sum(d)^2 / sum(d^2)` for decay weights `d`.
        EffectiveRows = "n_eff",
        /// See [`crate::Criterion`].
        Aic = "aic",
        /// See [`crate::Criterion`].
        Aicc = "aicc",
        /// See [`crate::Criterion`].
        Bic = "bic",
        /// The number of coefficients that the criteria count.
        Terms = "terms",
        /// The lasso's penalty.
        Lambda = "lambda",
    }
}

impl Statistic {
    pub(crate) fn result_shape(self, data: &Data, regression: &Regression) -> ResultShape {
        let (term_count, response_count) = (data.term_count(), data.responses.len());
        let (models, staggered) = (regression.model_count(data), regression.staggered);
        match self {
            Self::Forecast | Self::ForecastSd | Self::Status => {
                ResultShape::TargetColumns(if staggered { 1 } else { response_count })
            }
            Self::Leverage => ResultShape::TargetColumns(if staggered { 1 } else { models }),
            Self::Coefficients | Self::StdErrors => {
                ResultShape::OriginColumns(term_count * response_count)
            }
            Self::Covariance => ResultShape::ResponseBlocks {
                size: term_count * term_count,
                response_count: models,
            },
            Self::Sigma | Self::RSquared | Self::AdjustedRSquared => {
                ResultShape::OriginColumns(response_count)
            }
            Self::Aic | Self::Aicc | Self::Bic | Self::Terms | Self::Lambda => {
                ResultShape::OriginColumns(response_count)
            }
            Self::Df | Self::Rank => ResultShape::OriginColumns(models),
            Self::Rows | Self::EffectiveRows => ResultShape::OriginColumns(1),
        }
    }
}

/// How to fit a regression, and what to report.
#[derive(Clone, Debug)]
pub struct Regression<'a> {
    /// One result is returned per element, in this order.
    pub requested: Vec<Statistic>,
    /// How the coefficients are estimated.
    pub method: Method,
    /// Which terms are estimated.
    pub selection: Selection,
    /// How [`Statistic::StdErrors`] are estimated.
    pub vcov: Vcov,
    /// The minimum number of usable rows for estimates.
    pub min_obs: MinObs,
    /// Added to each forecast.
    pub offset: Column<'a>,
    /// The columns that use the model's forecasts in place of responses after the origin.
    pub recursive_lags: Vec<RecursiveColumn<'a>>,
    /// The series other than responses that `recursive_lags` depend on.
    pub derived: Vec<DerivedSeries<'a>>,
    /// If set, each forecast aggregates all steps from the origin through its target.
    pub cumulative: Option<Cumulative>,
    /// Whether response `r` is forecast only at an origin's target `r`. This lets direct horizons
    /// share one factorisation.
    pub staggered: bool,
    /// Values that override the data at targets.
    pub target_data: TargetData<'a>,
}

impl<'a> Regression<'a> {
    /// Whether a forecast depends on earlier forecasts from the same origin.
    pub(crate) fn is_recursive(&self) -> bool {
        !self.recursive_lags.is_empty() || !self.derived.is_empty() || self.cumulative.is_some()
    }

    pub(crate) fn selects_terms(&self) -> bool {
        self.selection != Selection::All
    }

    /// Whether only `Forecast` is requested, with all terms, and each forecast reads only its
    /// target's row of the data.
    pub(crate) fn only_forecasts_rows(&self) -> bool {
        self.requested == [Statistic::Forecast]
            && !self.is_recursive()
            && !self.selects_terms()
            && self.target_data.term_values.is_empty()
            && !matches!(self.offset, Column::ByTarget(_))
    }

    /// The number of models per origin: one per response under term selection, and otherwise one.
    pub(super) fn model_count(&self, data: &Data) -> usize {
        if self.selects_terms() {
            data.responses.len()
        } else {
            1
        }
    }

    /// `derived`, followed by the series that `cumulative` needs.
    pub(super) fn all_derived(&self, data: &Data) -> Vec<DerivedSeries<'a>> {
        let response_count = data.responses.len();
        let paths = self.cumulative.map(|cumulative| {
            cumulative.series(response_count, response_count + self.derived.len())
        });
        [self.derived.clone(), paths.unwrap_or_default()].concat()
    }

    pub(crate) fn validate(&self, data: &Data, series_count: usize) -> Result<(), InvalidInput> {
        let response_count = data.responses.len();
        require(response_count > 0, "responses")?;
        self.method.validate()?;
        self.selection.validate(data, self.method.ridge())?;
        require(self.model_count(data) == 1 || !self.is_recursive(), "responses")?;
        require(self.min_obs.covers(series_count), "min_obs")?;
        let mut replaced = self.target_data.term_values.iter();
        require(replaced.all(|&(term, _)| term < data.term_count()), "target_data")?;
        let derived = self.all_derived(data);
        let width = response_count + derived.len();
        // A lag of zero may refer only to the series in `available`.
        let are_valid_lags = |lags: &[RecursiveLag], available: std::ops::Range<usize>| {
            lags.iter().all(|lagged| match lagged.lag {
                0 => available.contains(&lagged.response),
                lag => lagged.response < width && lag <= LIMITS.max_recursive_lags / width,
            })
        };
        let is_valid_column = |column: &RecursiveColumn| {
            column.term <= data.term_count() && are_valid_lags(&column.lags, response_count..width)
        };
        require(self.recursive_lags.iter().all(is_valid_column), "recursive_lags")?;
        let mut derived = derived.iter().zip(response_count..);
        require(derived.all(|(series, index)| are_valid_lags(&series.lags, 0..index)), "derived")
    }

    /// Whether each origin must read the rows that it trains on.
    pub(crate) fn reads_rows(&self) -> bool {
        self.vcov != Vcov::Classical && self.requested.contains(&Statistic::StdErrors)
    }

    pub(crate) fn needs_uncertainty(&self) -> bool {
        use Statistic::*;
        let is_point_estimate = |statistic| {
            matches!(statistic, Forecast | Coefficients | Rank | Rows | EffectiveRows)
                || matches!(statistic, Aic | Aicc | Bic | Terms | Lambda)
        };
        !self.requested.iter().copied().all(is_point_estimate)
    }

    /// Estimates the number of elements that the readout updates, for the steps that can cost far
    /// more than adding the rows.
    pub(crate) fn estimate_work(
        &self,
        data: &Data,
        origin_count: usize,
        target_count: usize,
    ) -> usize {
        let (term_count, response_count) = (data.term_count(), data.responses.len());
        let is_cubic = self.method != Method::LeastSquares || self.needs_uncertainty();
        let per_origin = if is_cubic { term_count.pow(3) / 3 } else { 0 };
        let per_origin = (per_origin + self.selection.estimate_work(term_count))
            .saturating_mul(self.model_count(data));
        let derived = self.all_derived(data);
        let lags = || {
            let columns = self.recursive_lags.iter().map(|column| &column.lags);
            columns
                .chain(derived.iter().map(|series| &series.lags))
                .flatten()
                .map(|lagged| lagged.lag)
        };
        let per_target = lags().max().map_or(0, |max_lag| {
            response_count.pow(2)
                * (response_count * term_count + lags().count() * (max_lag + term_count))
        });
        origin_count
            .saturating_mul(per_origin)
            .saturating_add(target_count.saturating_mul(per_target))
    }
}
