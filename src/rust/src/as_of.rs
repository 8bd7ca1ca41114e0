//! The as-of join of predictor forecasts to origins.

use extendr_api::prelude::*;
use rollfit_stats::{AsOfQuery, PredictorForecasts, SeriesRanges};

use crate::failure::{to_r_result, Result};
use crate::job::read_ranges;
use crate::memory::allocate_uninitialised;
use crate::values::Value;

fn read_forecast_series(forecasts: &Value, query: &Value) -> Result<Vec<SeriesRanges>> {
    let groups = read_ranges(&forecasts.field("row_counts"))?;
    let points = read_ranges(&query.field("point_counts"))?;
    let origins = read_ranges(&query.field("origins"))?;
    let group_indices = query.field("groups").integers()?.iter();
    let forecasts =
        group_indices.map(|&group| groups.get((group as usize).wrapping_sub(1)).cloned());
    let series = forecasts.zip(points).zip(origins).map(|((forecasts, points), origins)| {
        SeriesRanges { forecasts: forecasts.unwrap_or_default(), points, origins }
    });
    Ok(series.collect())
}

/// Returns the targets' `values`, and as `contradiction` the one-based index of any forecast that
/// conflicts with an earlier one.
#[extendr]
fn rust_join_as_of(forecasts: Robj, query: Robj) -> Robj {
    to_r_result(|| {
        let (forecasts, query) = (Value::new(&forecasts, "forecasts"), Value::new(&query, "query"));
        let as_of = AsOfQuery {
            series: read_forecast_series(&forecasts, &query)?,
            point_times: query.field("point_times").doubles()?,
            origin_times: query.field("origin_times").doubles()?,
            run_origins: query.field("run_origins").integers()?,
            run_points: query.field("run_points").integers()?,
            run_lengths: &query.field("run_lengths").counts()?,
            tolerance: query.field("tolerance").number()?,
        };
        let forecasts = PredictorForecasts {
            issue_times: forecasts.field("issued").doubles()?,
            times: forecasts.field("times").doubles()?,
            values: forecasts.field("values").doubles()?,
        };
        let mut values = allocate_uninitialised::<f64>(as_of.run_lengths.iter().sum())?;
        let cells = values.as_real_slice_mut().unwrap_or_default();
        let contradiction =
            as_of.join(forecasts, f64::na(), cells)?.map(|index| index as f64 + 1.0);
        Ok(list!(values = values, contradiction = contradiction))
    })
}

extendr_module! {
    mod as_of;
    fn rust_join_as_of;
}
