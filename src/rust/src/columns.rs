//! Column scans that would be slow in R.

use std::ops::Range;
use std::ptr;

use extendr_api::prelude::*;
use rollfit_core::Column;
use rollfit_stats::{compute_magnitudes, compute_step_range, TaylorExpansion};

use crate::engine::with_pool;
use crate::failure::{to_r_result, Failure, Result};
use crate::job::{read_columns, read_data, read_series};
use crate::memory::allocate_uninitialised;
use crate::values::Value;

/// The smallest and largest steps between consecutive times of a series.
#[extendr]
fn rust_compute_step_range(times: Robj, row_counts: Robj) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let (low, high) = compute_step_range(
            times,
            &read_series(&Value::new(&row_counts, "row_counts"), times.len())?,
        );
        Ok(vec![low, high])
    })
}

/// Converts zero-based `indices` to an R vector of one-based doubles.
fn to_one_based(indices: &[usize]) -> Result<Robj> {
    let mut numbers = allocate_uninitialised::<f64>(indices.len())?;
    for (number, &index) in numbers.as_real_slice_mut().unwrap_or_default().iter_mut().zip(indices)
    {
        *number = index as f64 + 1.0;
    }
    Ok(numbers)
}

/// For each `i` in `1..=count`, the position of `i` in `order`, or NA if it is absent.
#[extendr]
fn rust_invert_order(order: Robj, count: Robj) -> Robj {
    to_r_result(|| {
        let order = Value::new(&order, "order").integers()?;
        let mut inverse = allocate_uninitialised::<i32>(Value::new(&count, "count").count()?)?;
        let indices = inverse.as_integer_slice_mut().unwrap_or_default();
        indices.fill(i32::na());
        for (&number, index) in order.iter().zip(1..=i32::MAX) {
            if let Some(cell) = indices.get_mut((number as usize).wrapping_sub(1)) {
                *cell = index;
            }
        }
        Ok(inverse)
    })
}

/// Returns a vector of length `row_count`, filled with NA except for runs of `values`. Run `i` has
/// length `counts[i]` and starts at the zero-based `run_offsets[i]`.
#[extendr]
fn rust_scatter_runs(values: Robj, counts: Robj, run_offsets: Robj, row_count: Robj) -> Robj {
    to_r_result(|| {
        let (values, run_offsets) =
            (Value::new(&values, "values").doubles()?, Value::new(&run_offsets, "run_offsets"));
        let runs = read_series(&Value::new(&counts, "counts"), values.len())?;
        let mut result =
            allocate_uninitialised::<f64>(Value::new(&row_count, "row_count").count()?)?;
        let (cells, mut filled) = (result.as_real_slice_mut().unwrap_or_default(), 0);
        for (run, &first) in runs.into_iter().zip(run_offsets.integers()?) {
            let first = usize::try_from(first).or(Err(run_offsets.malformed()))?;
            cells.get_mut(filled..first).ok_or(run_offsets.malformed())?.fill(f64::na());
            filled = first + run.len();
            cells
                .get_mut(first..filled)
                .ok_or(run_offsets.malformed())?
                .copy_from_slice(&values[run]);
        }
        cells[filled..].fill(f64::na());
        Ok(result)
    })
}

/// Returns the `mean` and `sd` of a function `g` of normal variables. `unreliable` has the indices at
/// which the result overflows, or the second-order term exceeds `max_ratio` times the first.
#[extendr]
fn rust_apply_delta_method(g: Robj, sd: Robj, max_ratio: Robj) -> Robj {
    to_r_result(|| {
        let (g, sd) = (Value::new(&g, "g"), Value::new(&sd, "sd").doubles()?);
        let max_ratio = Value::new(&max_ratio, "max_ratio").number()?;
        let read = |name| match g.field(name).doubles()? {
            values if values.len() == 1 || values.len() == sd.len() => {
                Ok(move |i: usize| values[i.min(values.len() - 1)])
            }
            _ => Err(Failure(name)),
        };
        let (value, slope, curvature) = (read("value")?, read("slope")?, read("curvature")?);
        let (mut means, mut sds) =
            (allocate_uninitialised::<f64>(sd.len())?, allocate_uninitialised::<f64>(sd.len())?);
        let cells = means.as_real_slice_mut().unwrap_or_default().iter_mut();
        let cells = cells.zip(sds.as_real_slice_mut().unwrap_or_default());
        let mut unreliable = Vec::new();
        for (i, (cells, &sd)) in cells.zip(sd).enumerate() {
            let expansion = TaylorExpansion::new(value(i), slope(i), curvature(i), sd);
            (*cells.0, *cells.1) = (expansion.mean(), expansion.sd());
            if expansion.is_second_order_above(max_ratio) || !(cells.1.is_finite() || sd.is_nan()) {
                unreliable.push(i);
            }
        }
        Ok(list!(mean = means, sd = sds, unreliable = to_one_based(&unreliable)?))
    })
}

/// Returns each column's minimum nonzero magnitude, maximum magnitude and checksum. A lag view
/// reports those of its source column.
#[extendr]
fn rust_compute_magnitudes(blocks: Robj, row_count: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let row_count = Value::new(&row_count, "row_count").count()?;
        let columns = read_columns(&Value::new(&blocks, "blocks"), row_count)?;
        // The lag views of one column are adjacent, so only the first is scanned.
        let is_same_column = |a: &Column, b: &Column| match (*a, *b) {
            (Column::Lagged { values: a, .. }, Column::Lagged { values: b, .. }) => ptr::eq(a, b),
            _ => false,
        };
        let mut results = vec![[0.0; 3]; columns.len()];
        let mut rest = results.as_mut_slice();
        let groups = columns.chunk_by(is_same_column).map(|group| {
            let group_results;
            (group_results, rest) = std::mem::take(&mut rest).split_at_mut(group.len());
            (group[0], group_results)
        });
        let groups: Vec<_> = groups.collect();
        let measure = |_: &mut (), (column, results): (Column, &mut [[f64; 3]])| {
            let range = match column {
                Column::Constant(value) => compute_magnitudes(&[value]),
                Column::Values(values)
                | Column::ByTarget(values)
                | Column::Lagged { values, .. } => compute_magnitudes(values),
            };
            results.fill([range.low, range.high, range.checksum as f64]);
            Ok(())
        };
        let work = row_count.saturating_mul(groups.len());
        with_pool(&control, |pool| Ok(pool.for_each(groups.into_iter(), work, || (), measure)?))?;
        Ok(results.concat())
    })
}

/// For each series, the length of the shortest prefix that has `count` usable rows, or NA if there
/// is none.
#[extendr]
fn rust_count_rows_until_usable(data: Robj, row_counts: Robj, count: Robj) -> Robj {
    to_r_result(|| {
        let data = read_data(&Value::new(&data, "data"))?;
        data.validate()?;
        let preceding_count = Value::new(&count, "count").count()?.saturating_sub(1);
        let series = read_series(&Value::new(&row_counts, "row_counts"), data.job_row_count())?;
        let rows_until = |rows: Range<usize>| {
            let row = rows.clone().filter(|&row| data.is_usable(row)).nth(preceding_count);
            row.map(|row| (row - rows.start + 1) as i32)
        };
        Ok(series.into_iter().map(rows_until).collect::<Vec<_>>())
    })
}

/// Returns `table[codes, ]` without a `dim` attribute. `codes` are one-based, and an out-of-range
/// code gives NA.
#[extendr]
fn rust_look_up_rows(table: Robj, codes: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let (table, codes) = (Value::new(&table, "table"), Value::new(&codes, "codes").integers()?);
        let (entries, missing) = (table.doubles()?, f64::na());
        let levels = entries.len().checked_div(table.width()).unwrap_or(0);
        let len = table.width().saturating_mul(codes.len());
        let mut matrix = allocate_uninitialised::<f64>(len)?;
        let columns = matrix.as_real_slice_mut().unwrap_or_default().chunks_mut(codes.len().max(1));
        let fill = |_: &mut (), (j, column): (usize, &mut [f64])| {
            let entries = &entries[j * levels..][..levels];
            for (value, &code) in column.iter_mut().zip(codes) {
                *value = *entries.get((code as usize).wrapping_sub(1)).unwrap_or(&missing);
            }
            Ok(())
        };
        with_pool(&control, |pool| Ok(pool.for_each(columns.enumerate(), len, || (), fill)?))?;
        Ok(matrix)
    })
}

extendr_module! {
    mod columns;
    fn rust_compute_step_range;
    fn rust_invert_order;
    fn rust_scatter_runs;
    fn rust_apply_delta_method;
    fn rust_compute_magnitudes;
    fn rust_count_rows_until_usable;
    fn rust_look_up_rows;
}
