//! The kinds of readout. Only the requested results are computed.

use pulp::Simd;

use crate::linalg::factor::map::ColumnMap;
use crate::linalg::factor::Shape;
use crate::linalg::state::Layout;
use crate::readout::forecast;
use crate::readout::moments::Moments;
use crate::readout::output::ResultShape;
use crate::readout::reader::Reader;
use crate::readout::regression::RegressionReader;
use crate::readout::statistic::Regression;
use crate::readout::stored::StateReader;
use crate::spec::data::{Column, Data};
use crate::spec::error::{require, InvalidInput};
use crate::spec::limits::LIMITS;

/// What to compute from the state at each origin.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a job has only one")]
pub enum Readout<'a> {
    /// Forecasts, coefficients and other statistics of the responses.
    Regression(Regression<'a>),
    /// Moments of the predictors. The data have an intercept and no response.
    Moments(Moments),
    /// The state itself, to serve as a later job's initial state.
    State,
    /// The state after a linear map of the model matrix.
    MappedState(ColumnMap<'a>),
}

/// With more responses, their cross products are stored only if the forecasts are recursive.
const MAX_RESPONSES_WITH_CROSS_PRODUCTS: usize = 50;

impl<'a> Readout<'a> {
    /// The minimal state layout for this readout. A state that is stored, or that extends a stored
    /// one, has every component that any readout could need.
    pub(crate) fn layout(&self, data: &Data, has_decay: bool, has_initial_state: bool) -> Layout {
        let (needs_cross_products, needs_variances) = match self {
            Self::Regression(regression) if !has_initial_state => {
                (regression.is_recursive(), regression.needs_uncertainty())
            }
            _ => (data.responses.len() <= MAX_RESPONSES_WITH_CROSS_PRODUCTS, true),
        };
        let mut fit = Shape::full(data.width(), data.intercept);
        if !needs_cross_products {
            fit.pivot_count = data.term_count();
        }
        let has_meat = has_decay && needs_variances && !data.responses.is_empty();
        let meat = has_meat.then(|| Shape::full(data.term_count(), data.intercept));
        let sums = if data.keeps_sums && !data.intercept { data.term_count() + 1 } else { 0 };
        Layout { fit, meat, pairs: data.intercept && data.responses.is_empty(), sums }
    }

    pub(crate) fn validate(&self, data: &Data, series_count: usize) -> Result<(), InvalidInput> {
        match self {
            Self::Regression(regression) => regression.validate(data, series_count),
            Self::Moments(_) => require(data.intercept && data.responses.is_empty(), "moments"),
            Self::State => Ok(()),
            Self::MappedState(map) => {
                let term_count = map.new_term_count;
                let has_valid_size = term_count <= LIMITS.max_columns + usize::from(data.intercept)
                    && term_count + data.responses.len() > 0
                    && map.old_term_count == data.term_count()
                    && map.values.len() == data.term_count() * term_count;
                require(has_valid_size && (!data.intercept || map.preserves_first_column()), "map")
            }
        }
    }

    pub(crate) fn reads_rows(&self) -> bool {
        matches!(self, Self::Regression(regression) if regression.reads_rows())
    }

    pub(crate) fn result_shapes(&self, data: &Data, layout: Layout) -> Vec<ResultShape> {
        match self {
            Self::Regression(regression) => {
                regression.requested.iter().map(|s| s.result_shape(data, regression)).collect()
            }
            Self::Moments(moments) => {
                moments.requested.iter().map(|m| m.result_shape(data)).collect()
            }
            Self::State => vec![ResultShape::OriginBlocks(layout.size())],
            Self::MappedState(map) => vec![ResultShape::OriginBlocks(layout.mapped(map).size())],
        }
    }

    /// The extra columns that the reader needs at each target, after the data's columns.
    pub(crate) fn target_columns(&self, data: &Data<'a>) -> Vec<Column<'a>> {
        match self {
            Self::Regression(regression) => forecast::target_columns(regression, data),
            _ => Vec::new(),
        }
    }

    /// Whether every per-target column has length `target_count`.
    pub(crate) fn covers_targets(&self, data: &Data<'a>, target_count: usize) -> bool {
        let Self::Regression(regression) = self else { return true };
        let has_valid_length =
            |column| !matches!(column, Column::ByTarget(values) if values.len() != target_count);
        regression.target_data.term_values.iter().all(|(_, values)| values.len() == target_count)
            && self.target_columns(data).into_iter().all(has_valid_length)
    }

    pub(crate) fn reader<S: Simd>(
        &'a self,
        simd: S,
        data: &'a Data<'a>,
        layout: Layout,
    ) -> Box<dyn Reader<S> + 'a> {
        match self {
            Self::Regression(regression) => {
                Box::new(RegressionReader::new(simd, regression, data, layout))
            }
            Self::Moments(moments) => Box::new(moments.reader(simd, data, layout)),
            Self::State => Box::new(StateReader::new(simd, None)),
            Self::MappedState(map) => Box::new(StateReader::new(simd, Some(*map))),
        }
    }
}
