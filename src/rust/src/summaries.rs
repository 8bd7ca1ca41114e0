//! Grouped summaries and element-wise functions of results that would be slow in R.

use extendr_api::prelude::*;
use rollfit_stats::{lognormal_crps, normal_crps, Groups, Interval, StudentT, Total};

use crate::engine::with_pool;
use crate::failure::{to_r_result, Failure, Result};
use crate::memory::allocate_uninitialised;
use crate::values::Value;

/// The number of values per task.
const CHUNK_SIZE: usize = 1 << 15;

/// The cost of evaluating one probability, in the pool's units of work.
const PROBABILITY_WORK: usize = 100;

fn read_groups<'a>(groups: &'a Robj, values: &'a Robj) -> Result<(Groups<'a>, &'a [f64])> {
    let (groups, values) = (Value::new(groups, "groups"), Value::new(values, "values").doubles()?);
    let ids = if values.is_empty() { &[] } else { groups.field("id").integers()? };
    let count = groups.field("count").count()?;
    let is_valid = ids.len() == values.len() && i32::try_from(count).is_ok();
    Ok((Groups::new(ids, count).filter(|_| is_valid).ok_or(groups.malformed())?, values))
}

/// The fields of each group's [`Total`].
#[extendr]
fn rust_compute_group_totals(values: Robj, groups: Robj) -> Robj {
    to_r_result(|| {
        let (groups, values) = read_groups(&groups, &values)?;
        let totals = groups.totals(values.iter().copied());
        let field = |read: fn(&Total) -> f64| totals.iter().map(read).collect::<Vec<_>>();
        Ok(list!(
            count = field(|total| total.count),
            sum = field(|total| total.sum),
            magnitudes = field(|total| total.magnitudes),
            squares = field(|total| total.squares)
        ))
    })
}

/// Each group's mean Winkler score and coverage, for intervals of nominal coverage `1 - alpha`.
#[extendr]
fn rust_compute_interval_scores(actuals: Robj, limits: Robj, alpha: Robj, groups: Robj) -> Robj {
    to_r_result(|| {
        let (groups, actuals) = read_groups(&groups, &actuals)?;
        let limits = Value::new(&limits, "limits");
        let (lower, upper) = (limits.field("lower").doubles()?, limits.field("upper").doubles()?);
        if lower.len() != actuals.len() || upper.len() != actuals.len() {
            return Err(limits.malformed());
        }
        let alpha = Value::new(&alpha, "alpha").number()?;
        let intervals =
            || lower.iter().zip(upper).map(|(&lower, &upper)| Interval { lower, upper });
        let scored = || intervals().zip(actuals);
        Ok(list!(
            winkler = groups.means(scored().map(|(interval, &y)| interval.winkler(y, alpha))),
            coverage = groups.means(scored().map(|(interval, &y)| interval.coverage(y)))
        ))
    })
}

#[extendr]
fn rust_compute_group_autocorrelations(values: Robj, groups: Robj) -> Robj {
    to_r_result(|| {
        let (groups, values) = read_groups(&groups, &values)?;
        Ok(groups.autocorrelations(values))
    })
}

/// Allocates a vector of length `source.len()`, and calls `fill(row index, row)` on each row of
/// `width` values.
fn fill_rows(
    source: &[f64],
    width: usize,
    work: usize,
    control: &Robj,
    fill: impl Fn(usize, &mut [f64]) + Sync,
) -> Result<Robj> {
    let mut result = allocate_uninitialised::<f64>(source.len())?;
    if source.is_empty() {
        return Ok(result);
    }
    let rows = CHUNK_SIZE.div_ceil(width);
    let chunks = result.as_real_slice_mut().unwrap_or_default().chunks_mut(rows * width);
    let fill_chunk = |_: &mut (), (chunk_index, chunk): (usize, &mut [f64])| {
        chunk.chunks_mut(width).enumerate().for_each(|(i, row)| fill(chunk_index * rows + i, row));
        Ok(())
    };
    let work = source.len().saturating_mul(work);
    with_pool(control, |pool| Ok(pool.for_each(chunks.enumerate(), work, || (), fill_chunk)?))?;
    Ok(result)
}

/// `values.len() / row_count`. Fails if the division has a remainder.
fn infer_width(values: &[f64], row_count: usize) -> Result<usize> {
    let width = values.len().checked_div(row_count).unwrap_or(0);
    (width * row_count == values.len()).then_some(width).ok_or(Failure("rows"))
}

/// Two-sided p-values. `statistics` is split into equal consecutive groups, one per element of
/// `df`.
#[extendr]
fn rust_compute_p_values(statistics: Robj, df: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let statistics = Value::new(&statistics, "statistics").doubles()?;
        let df = Value::new(&df, "df").doubles()?;
        let (width, missing) = (infer_width(statistics, df.len())?, f64::na());
        fill_rows(statistics, width, PROBABILITY_WORK, &control, |i, row| {
            let distribution = StudentT::new(df[i]);
            for (p, &t) in row.iter_mut().zip(&statistics[i * width..]) {
                *p = distribution.map_or(missing, |distribution| distribution.two_sided_p_value(t));
            }
        })
    })
}

/// The CRPS of each of `actuals` under a normal distribution, or a lognormal one if `lognormal`.
#[extendr]
fn rust_compute_crps(
    actuals: Robj,
    means: Robj,
    sds: Robj,
    lognormal: Robj,
    control: Robj,
) -> Robj {
    to_r_result(|| {
        let actuals = Value::new(&actuals, "actuals").doubles()?;
        let (means, sds) =
            (Value::new(&means, "means").doubles()?, Value::new(&sds, "sds").doubles()?);
        if means.len() != actuals.len() || sds.len() != actuals.len() {
            return Err(Failure("actuals"));
        }
        let score =
            if Value::new(&lognormal, "lognormal").flag() { lognormal_crps } else { normal_crps };
        fill_rows(actuals, 1, PROBABILITY_WORK, &control, |i, row| {
            row[0] = score(actuals[i], means[i], sds[i]);
        })
    })
}

/// Evaluates `sum(coefficients[k] * x^k)` at each of `x`, by Horner's method.
#[extendr]
fn rust_evaluate_horner(coefficients: Robj, x: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let coefficients = Value::new(&coefficients, "coefficients").doubles()?;
        let x = Value::new(&x, "x").doubles()?;
        fill_rows(x, 1, coefficients.len(), &control, |i, row| {
            row[0] = coefficients.iter().rfold(0.0, |sum, coefficient| coefficient + x[i] * sum);
        })
    })
}

/// Converts a column-major matrix with `row_count` rows to row-major order.
#[extendr]
fn rust_transpose_matrix(values: Robj, row_count: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let values = Value::new(&values, "values").doubles()?;
        let row_count = Value::new(&row_count, "row_count").count()?;
        fill_rows(values, infer_width(values, row_count)?, 1, &control, |i, row| {
            row.iter_mut().enumerate().for_each(|(j, value)| *value = values[j * row_count + i]);
        })
    })
}

extendr_module! {
    mod summaries;
    fn rust_compute_group_totals;
    fn rust_compute_interval_scores;
    fn rust_compute_group_autocorrelations;
    fn rust_compute_p_values;
    fn rust_compute_crps;
    fn rust_evaluate_horner;
    fn rust_transpose_matrix;
}
