//! Moving sums and running totals, within each series.

use extendr_api::prelude::*;
use rollfit_stats::{compute_moving_sums, RunningTotal};

use crate::failure::{to_r_result, Failure};
use crate::job::read_series;
use crate::memory::allocate_uninitialised;
use crate::values::Value;

fn nan_to_na(value: f64) -> f64 {
    if value.is_nan() {
        f64::na()
    } else {
        value
    }
}

/// Returns each row's sum over `window` rows, divided by `divisor`. `preceding_counts` has the
/// number of rows of each series that precede `x`.
#[extendr]
fn rust_compute_moving_sums(
    x: Robj,
    row_counts: Robj,
    preceding_counts: Robj,
    window: Robj,
    divisor: Robj,
) -> Robj {
    to_r_result(|| {
        let (x, preceding_counts) = (
            Value::new(&x, "x").doubles()?,
            Value::new(&preceding_counts, "preceding_counts").doubles()?,
        );
        let series = read_series(&Value::new(&row_counts, "row_counts"), x.len())?;
        let window = Value::new(&window, "window").count()?;
        let divisor = Value::new(&divisor, "divisor").number()?;
        if window == 0 || preceding_counts.len() != series.len() {
            return Err(Failure("window"));
        }
        let mut result = allocate_uninitialised::<f64>(x.len())?;
        let values = result.as_real_slice_mut().unwrap_or_default();
        for (rows, &preceding_count) in series.into_iter().zip(preceding_counts) {
            let (x, sums) = (&x[rows.clone()], &mut values[rows]);
            sums[..x.len().min(window - 1)].fill(f64::na());
            compute_moving_sums(x, window, preceding_count as usize, |row, sum| {
                sums[row] = nan_to_na(sum / divisor)
            });
        }
        Ok(result)
    })
}

/// Resumes each series' running `totals`. Returns the `statistic` "sum", "mean" or "count" at each
/// row, or for "totals" the final totals.
#[extendr]
fn rust_compute_running_totals(x: Robj, row_counts: Robj, totals: Robj, statistic: Robj) -> Robj {
    to_r_result(|| {
        let (x, totals) =
            (Value::new(&x, "x").doubles()?, Value::new(&totals, "totals").doubles()?);
        let series = read_series(&Value::new(&row_counts, "row_counts"), x.len())?;
        let read: Option<fn(&RunningTotal) -> f64> =
            match Value::new(&statistic, "statistic").text()? {
                "sum" => Some(RunningTotal::sum),
                "mean" => Some(|total| total.sum() / total.count()),
                "count" => Some(RunningTotal::count),
                "totals" => None,
                _ => return Err(Failure("statistic")),
            };
        if totals.len() != 3 * series.len() {
            return Err(Failure("totals"));
        }
        let mut result = allocate_uninitialised::<f64>(read.map_or(totals.len(), |_| x.len()))?;
        let values = result.as_real_slice_mut().unwrap_or_default();
        for (i, (rows, stored)) in series.into_iter().zip(totals.chunks(3)).enumerate() {
            let mut total = RunningTotal::from([stored[0], stored[1], stored[2]]);
            for row in rows {
                total.add(x[row]);
                if let Some(read) = read {
                    values[row] = nan_to_na(read(&total));
                }
            }
            if read.is_none() {
                values[3 * i..][..3].copy_from_slice(&<[f64; 3]>::from(total));
            }
        }
        Ok(result)
    })
}

extendr_module! {
    mod moving;
    fn rust_compute_moving_sums;
    fn rust_compute_running_totals;
}
