//! The input data, borrowed as columns.

use crate::spec::error::{require, InvalidInput};
use crate::spec::limits::LIMITS;

/// A column of doubles. NaN marks a missing value.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    /// The same value in every row.
    Constant(f64),
    /// A value for each row.
    Values(&'a [f64]),
    /// `values[row - lag]` within the same series, or missing if the series has no such row.
    Lagged {
        /// A value for each row.
        values: &'a [f64],
        /// The lag, in rows.
        lag: usize,
        /// The first row of each series, the same for all the lags of a job.
        starts: &'a [i32],
    },
    /// One value per target, in forecast order. Valid only for a readout's columns, which are not
    /// used for training.
    ByTarget(&'a [f64]),
}

impl<'a> Column<'a> {
    /// Whether the column is valid for data with `row_count` rows.
    pub fn fits(self, row_count: usize) -> bool {
        match self {
            Self::Constant(_) | Self::ByTarget(_) => true,
            Self::Values(values) => values.len() == row_count,
            Self::Lagged { values, lag, starts } => {
                let starts_at_zero = starts.first().map_or(row_count == 0, |&first| first == 0);
                values.len() == row_count
                    && lag <= LIMITS.max_rows
                    && starts_at_zero
                    && starts.is_sorted()
            }
        }
    }

    /// The first row of each series, for a `Lagged` column.
    pub(crate) fn starts(self) -> Option<&'a [i32]> {
        let Self::Lagged { starts, .. } = self else { return None };
        Some(starts)
    }

    fn value_at(self, row: usize) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Values(values) => values[row],
            Self::Lagged { values, lag, starts } => {
                let start = starts[find_series(row, starts)] as usize;
                if row - start < lag {
                    f64::NAN
                } else {
                    values[row - lag]
                }
            }
            Self::ByTarget(_) => f64::NAN,
        }
    }
}

/// The index of the series that contains `row`, given the first row of each in `starts`.
pub(crate) fn find_series(row: usize, starts: &[i32]) -> usize {
    starts.partition_point(|&start| start as usize <= row) - 1
}

/// The model matrix, responses and weights.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    /// The length of every column.
    pub row_count: usize,
    /// Whether the model matrix has a column of ones before `predictors`.
    pub intercept: bool,
    /// Whether states store the terms' sums when there is no intercept. The lasso needs them.
    pub keeps_sums: bool,
    /// The other columns of the model matrix.
    pub predictors: Vec<Column<'a>>,
    /// The responses, minus any offset.
    pub responses: Vec<Column<'a>>,
    /// The case weights. A row is *usable* if its weight is positive and no predictor or response
    /// is missing.
    pub weights: Column<'a>,
    /// The one-based index in the columns of each of the job's rows. Defaults to all rows in order.
    /// `clock` and the schedule index the job's rows.
    pub order: Option<&'a [i32]>,
    /// The time of each of the job's rows, for decay. Defaults to the row index.
    pub clock: Option<&'a [f64]>,
}

impl<'a> Data<'a> {
    /// The number of columns of the model matrix, including the intercept.
    pub fn term_count(&self) -> usize {
        usize::from(self.intercept) + self.predictors.len()
    }

    /// Whether `row` has a positive weight and no missing values.
    pub fn is_usable(&self, row: usize) -> bool {
        let row = self.source_row(row);
        self.weights.value_at(row) > 0.0
            && self.columns().all(|column| !column.value_at(row).is_nan())
    }

    /// Fails if the columns' lengths differ, or if an index in `order` is out of bounds.
    pub fn validate(&self) -> Result<(), InvalidInput> {
        let is_training_column =
            |column: Column| column.fits(self.row_count) && !matches!(column, Column::ByTarget(_));
        require(self.columns().chain([self.weights]).all(is_training_column), "columns")?;
        require(self.clock.is_none_or(|clock| clock.len() == self.job_row_count()), "columns")?;
        let is_row = |&row: &i32| (1..=self.row_count).contains(&(row as usize));
        require(self.order.unwrap_or(&[]).iter().all(is_row), "order")
    }

    /// The number of the job's rows.
    pub fn job_row_count(&self) -> usize {
        self.order.map_or(self.row_count, <[i32]>::len)
    }

    /// The zero-based index in the columns of the job's `row`.
    #[inline(always)]
    pub(crate) fn source_row(&self, row: usize) -> usize {
        self.order.map_or(row, |order| order[row] as usize - 1)
    }

    pub(crate) fn width(&self) -> usize {
        self.term_count() + self.responses.len()
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = Column<'a>> + '_ {
        let ones = self.intercept.then_some(Column::Constant(1.0));
        ones.into_iter().chain(self.predictors.iter().chain(&self.responses).copied())
    }

    #[inline(always)]
    pub(crate) fn time(&self, row: usize) -> f64 {
        self.clock.map_or(row as f64, |clock| clock[row])
    }
}
