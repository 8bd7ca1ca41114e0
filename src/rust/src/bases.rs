//! The columns of `poly()`, `ns()` and `fourier()`.

use extendr_api::prelude::*;
use rollfit_stats::{compute_quantiles, fit_polynomials, FourierTerm, NaturalSplines, Polynomials};

use crate::engine::with_pool;
use crate::failure::{to_r_result, Result};
use crate::job::read_series;
use crate::memory::allocate_uninitialised;
use crate::values::Value;

/// Returns `constant_count` constants per series, which `fit` computes from the series' non-missing
/// values of `x[rows]`. `row_counts` splits `rows` by series. A series gets NA if `fit` returns
/// false.
fn fit_by_series(
    [x, rows, row_counts, control]: [&Robj; 4],
    constant_count: usize,
    fit: impl Fn(Vec<f64>, &mut [f64]) -> bool + Sync,
) -> Result<Robj> {
    let (x, rows) = (Value::new(x, "x").doubles()?, Value::new(rows, "rows").integers()?);
    let series = read_series(&Value::new(row_counts, "row_counts"), rows.len())?;
    let (mut result, missing) =
        (allocate_uninitialised::<f64>(constant_count.saturating_mul(series.len()))?, f64::na());
    let columns = result.as_real_slice_mut().unwrap_or_default().chunks_mut(constant_count.max(1));
    let work = rows.len().saturating_mul(constant_count);
    for_each_in_chunks(
        control,
        series.into_iter().zip(columns).collect(),
        work,
        |(range, constants)| {
            let mut sample = Vec::with_capacity(range.len());
            let values =
                rows[range.clone()].iter().filter_map(|&row| x.get((row as usize).wrapping_sub(1)));
            sample.extend(values.filter(|value| !value.is_nan()));
            if !fit(sample, constants) {
                constants.fill(missing);
            }
        },
    )?;
    Ok(result)
}

/// Runs `task` on each of `series` in parallel, in chunks large enough to amortise the dispatch.
fn for_each_in_chunks<T: Send>(
    control: &Robj,
    mut series: Vec<T>,
    work: usize,
    task: impl Fn(&mut T) + Sync,
) -> Result<()> {
    let size = series.len() / 256 + 1;
    let process_chunk = |_: &mut (), chunk: &mut [T]| {
        chunk.iter_mut().for_each(&task);
        Ok(())
    };
    with_pool(control, |pool| {
        Ok(pool.for_each(series.chunks_mut(size), work, || (), process_chunk)?)
    })
}

/// Returns `alpha` and then `norm2` for each series' orthogonal polynomials, or NA if they are
/// inaccurate.
#[extendr]
fn rust_fit_polynomials(
    x: Robj,
    rows: Robj,
    row_counts: Robj,
    degree: Robj,
    control: Robj,
) -> Robj {
    to_r_result(|| {
        let degree = Value::new(&degree, "degree").count()?;
        let constant_count = degree.saturating_add(1).saturating_mul(2);
        fit_by_series([&x, &rows, &row_counts, &control], constant_count, |sample, constants| {
            let (alpha, norm2) = constants.split_at_mut(degree);
            fit_polynomials(sample, alpha, norm2)
        })
    })
}

/// Returns each series' quantiles at `probs`.
#[extendr]
fn rust_compute_quantiles(
    x: Robj,
    rows: Robj,
    row_counts: Robj,
    probs: Robj,
    control: Robj,
) -> Robj {
    to_r_result(|| {
        let probs = Value::new(&probs, "probs").doubles()?;
        fit_by_series([&x, &rows, &row_counts, &control], probs.len(), |sample, result| {
            compute_quantiles(sample, probs, result)
        })
    })
}

/// Returns a column-major matrix of `width` columns, without a `dim` attribute. `fill` writes each
/// series' rows from its values of `x` and its column of `constants`.
fn evaluate_by_series(
    [x, row_counts, control]: [&Robj; 3],
    constants: &Value,
    width: usize,
    fill: impl Fn(&[f64], &[f64], &mut [&mut [f64]]) + Sync,
) -> Result<Robj> {
    let x = Value::new(x, "x").doubles()?;
    let series = read_series(&Value::new(row_counts, "row_counts"), x.len())?;
    let (constant_count, constant_values) = (constants.height(), constants.doubles()?);
    if constant_count < 2 || constant_values.len() != constant_count * series.len() {
        return Err(constants.malformed());
    }
    let len = width.saturating_mul(x.len());
    let mut matrix = allocate_uninitialised::<f64>(len)?;
    let cells = matrix.as_real_slice_mut().unwrap_or_default();
    let mut remaining_columns: Vec<_> = cells.chunks_mut(x.len().max(1)).collect();
    let parts =
        series.into_iter().zip(constant_values.chunks(constant_count)).map(|(rows, constants)| {
            let columns = remaining_columns.iter_mut().map(|rest| {
                let part;
                (part, *rest) = std::mem::take(rest).split_at_mut(rows.len());
                part
            });
            (columns.collect::<Vec<_>>(), &x[rows], constants)
        });
    for_each_in_chunks(control, parts.collect(), len, |(columns, x, constants)| {
        fill(x, constants, columns)
    })?;
    Ok(matrix)
}

/// Evaluates the polynomials at `x`, one column per degree. `constants` has one column per series,
/// from `rust_fit_polynomials`.
#[extendr]
fn rust_evaluate_polynomials(x: Robj, row_counts: Robj, constants: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let constants = Value::new(&constants, "constants");
        let degree = (constants.height() / 2).saturating_sub(1);
        evaluate_by_series(
            [&x, &row_counts, &control],
            &constants,
            degree,
            |x, constants, columns| {
                let (alpha, norm2) = constants.split_at(degree);
                Polynomials { alpha, norm2 }.evaluate(x, columns);
            },
        )
    })
}

/// Evaluates the natural splines at `x`. `knots` has one column per series, and invalid knots give
/// NA.
#[extendr]
fn rust_evaluate_natural_splines(
    x: Robj,
    row_counts: Robj,
    knots: Robj,
    intercept: Robj,
    control: Robj,
) -> Robj {
    to_r_result(|| {
        let knots = Value::new(&knots, "knots");
        let (intercept, missing) = (Value::new(&intercept, "intercept").flag(), f64::na());
        let width = knots.height().saturating_sub(usize::from(!intercept));
        evaluate_by_series([&x, &row_counts, &control], &knots, width, |x, knots, columns| {
            match NaturalSplines::new(knots, intercept) {
                Some(splines) => splines.evaluate(x, columns),
                None => columns.iter_mut().for_each(|column| column.fill(missing)),
            }
        })
    })
}

/// Returns a cosine column and then a sine column for each of `harmonics`.
#[extendr]
fn rust_evaluate_fourier_terms(times: Robj, period: Robj, harmonics: Robj, control: Robj) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let period = Value::new(&period, "period").number()?;
        let harmonics = Value::new(&harmonics, "harmonics").integers()?;
        let len = harmonics.len().saturating_mul(2 * times.len());
        let mut matrix = allocate_uninitialised::<f64>(len)?;
        let pairs =
            matrix.as_real_slice_mut().unwrap_or_default().chunks_mut(2 * times.len().max(1));
        let fill = |_: &mut (), (pair, &harmonic): (&mut [f64], &i32)| {
            let (cosines, sines) = pair.split_at_mut(times.len());
            FourierTerm { period, harmonic: harmonic.into() }.fill(times, cosines, sines);
            Ok(())
        };
        with_pool(&control, |pool| Ok(pool.for_each(pairs.zip(harmonics), len, || (), fill)?))?;
        Ok(matrix)
    })
}

extendr_module! {
    mod bases;
    fn rust_fit_polynomials;
    fn rust_compute_quantiles;
    fn rust_evaluate_polynomials;
    fn rust_evaluate_natural_splines;
    fn rust_evaluate_fourier_terms;
}
