//! Statistics of the forecast errors that were known at each origin.

use extendr_api::prelude::*;
use rollfit_stats::{Conformal, ForecastIndex, Offsets};

use crate::engine::with_pool;
use crate::failure::{to_r_result, Result};
use crate::job::read_ranges;
use crate::memory::{allocate_uninitialised, check_memory};
use crate::values::Value;

pub fn read_forecast_index<'a>(forecast_index: &Value<'a>) -> Result<ForecastIndex<'a>> {
    Ok(ForecastIndex::new(
        read_ranges(&forecast_index.field("row_counts"))?,
        forecast_index.field("origins").integers()?,
        forecast_index.field("horizons").integers()?,
        forecast_index.field("max_horizon").count()?,
    )?)
}

/// Concatenates `part` of every series' `offsets` into `list(lower, upper)`.
fn concatenate_offsets(
    offsets: &[Offsets],
    part: impl Fn(&Offsets) -> &[[f64; 2]],
) -> Result<List> {
    let side = |side: usize| -> Result<Robj> {
        let mut vector =
            allocate_uninitialised::<f64>(offsets.iter().map(|series| part(series).len()).sum())?;
        let cells = vector.as_real_slice_mut().unwrap_or_default();
        for (cell, limits) in cells.iter_mut().zip(offsets.iter().flat_map(&part)) {
            *cell = limits[side];
        }
        Ok(vector)
    };
    Ok(list!(lower = side(0)?, upper = side(1)?))
}

/// The offsets of conformal limits: `by_row`, and `at_end` for each series and horizon.
#[extendr]
fn rust_compute_conformal_offsets(
    forecast_index: Robj,
    errors: Robj,
    tail_probability: Robj,
    control: Robj,
) -> Robj {
    to_r_result(|| {
        let forecast_index = read_forecast_index(&Value::new(&forecast_index, "forecast_index"))?;
        let errors = Value::new(&errors, "errors").doubles()?;
        let tail_probability = Value::new(&tail_probability, "tail_probability").number()?;
        let conformal = Conformal::new(&forecast_index, errors, tail_probability, f64::na())?;
        let ends = forecast_index.series().len() as f64 * forecast_index.max_horizon() as f64;
        check_memory(64.0 * forecast_index.row_count() as f64 + 32.0 * ends)?;
        let offsets = with_pool(&control, |pool| Ok(conformal.compute_offsets(pool)?))?;
        Ok(list!(
            by_row = concatenate_offsets(&offsets, |series| &series.by_row)?,
            at_end = concatenate_offsets(&offsets, |series| &series.at_end)?
        ))
    })
}

/// For each forecast, the total of its series' losses that were known at its origin.
#[extendr]
fn rust_sum_known_losses(forecast_index: Robj, losses: Robj) -> Robj {
    to_r_result(|| {
        let forecast_index = read_forecast_index(&Value::new(&forecast_index, "forecast_index"))?;
        let losses = Value::new(&losses, "losses").doubles()?;
        let mut totals = allocate_uninitialised::<f64>(forecast_index.row_count())?;
        forecast_index.sum_known_losses(losses, totals.as_real_slice_mut().unwrap_or_default())?;
        Ok(totals)
    })
}

extendr_module! {
    mod forecast_index;
    fn rust_compute_conformal_offsets;
    fn rust_sum_known_losses;
}
