//! The time grids of series, represented in R as the rows of a calendar.

use std::ops::Range;

use extendr_api::prelude::*;
use rollfit_stats::{infer_grid, Grid, TimeScale, Zone, ALL_WEEKDAYS};

use crate::failure::{to_r_result, Failure, Result};
use crate::job::read_series;
use crate::memory::{allocate_uninitialised, check_memory};
use crate::values::Value;

fn read_scale<'a>(scale: &Value<'a>) -> Result<TimeScale<'a>> {
    Ok(TimeScale {
        unit_seconds: scale.field("unit_seconds").number()?,
        has_dates: scale.field("has_dates").flag(),
        zone: Zone::new(scale.field("changes").doubles()?, scale.field("offsets").doubles()?)?,
    })
}

/// The grid in each of the `count` rows of `calendar`, and whether it fills its gaps.
fn read_grids(calendar: &Value, count: usize) -> Result<Vec<(Grid, bool)>> {
    let column = |name| {
        let values = calendar.field(name).doubles()?;
        (values.len() == count).then_some(values).ok_or(Failure(name))
    };
    let (steps, months, weekdays) = (column("step")?, column("months")?, column("weekdays")?);
    let (local, aligned, fills) = (column("local")?, column("aligned")?, column("fills")?);
    let day_slots = calendar.field("day_slots").elements()?;
    let read_grid = |i: usize| {
        let slots = day_slots.get(i).ok_or(Failure("day_slots"))?.optional(Value::integers)?;
        let grid = Grid {
            is_local: local[i] == 1.0,
            is_aligned: aligned[i] == 1.0,
            weekdays: weekdays[i] as u8 & ALL_WEEKDAYS,
            day_slots: slots.unwrap_or_default().to_vec(),
            ..Grid::new(steps[i], months[i])
        };
        Ok((grid, fills[i] == 1.0))
    };
    (0..count).map(read_grid).collect()
}

/// The rows of series `i - 1`, if it has the same times and grid as series `i`. That is common in a
/// panel, and lets the results be copied.
fn find_identical_previous(
    times: &[f64],
    series: &[Range<usize>],
    grids: Option<&[(Grid, bool)]>,
    i: usize,
) -> Option<Range<usize>> {
    let previous = i.checked_sub(1)?;
    let has_same_grid = grids.is_none_or(|grids| grids[previous] == grids[i]);
    (has_same_grid && times[series[previous].clone()] == times[series[i].clone()])
        .then(|| series[previous].clone())
}

fn collect_doubles(len: usize, values: impl Iterator<Item = f64>) -> Result<Robj> {
    let mut vector = allocate_uninitialised::<f64>(len)?;
    let cells = vector.as_real_slice_mut().unwrap_or_default();
    cells
        .iter_mut()
        .zip(values.chain(std::iter::repeat(f64::NAN)))
        .for_each(|(to, from)| *to = from);
    Ok(vector)
}

/// Returns eight numbers per series, in the order that R's `infer_grids()` reads, followed by all
/// day slots. A series that has a step in `explicit_calendar`, which may be `NULL`, retains it.
#[extendr]
fn rust_infer_grids(times: Robj, row_counts: Robj, scale: Robj, explicit_calendar: Robj) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let series = read_series(&Value::new(&row_counts, "row_counts"), times.len())?;
        let scale = read_scale(&Value::new(&scale, "scale"))?;
        let explicit_calendar = Value::new(&explicit_calendar, "explicit_calendar")
            .optional(|explicit_calendar| read_grids(explicit_calendar, series.len()))?;
        let (mut fields, mut day_slots) = (Vec::new(), Vec::new());
        let mut cached = None;
        for (i, rows) in series.iter().enumerate() {
            if find_identical_previous(times, &series, explicit_calendar.as_deref(), i).is_none() {
                cached = None;
            }
            let inferred = cached.get_or_insert_with(|| {
                let grid = explicit_calendar.as_ref().map(|grids| grids[i].0.clone());
                let grid = grid.filter(|grid| grid.step > 0.0 || grid.months > 0.0);
                infer_grid(&times[rows.clone()], scale, grid)
            });
            let grid = &inferred.grid;
            fields.extend([
                grid.step,
                grid.months,
                grid.weekdays.into(),
                grid.day_slots.len() as f64,
            ]);
            let flags = [grid.is_local, inferred.is_even, inferred.is_regular, inferred.is_final];
            fields.extend(flags.map(f64::from));
            day_slots.extend(grid.day_slots.iter().copied().map(f64::from));
        }
        collect_doubles(fields.len() + day_slots.len(), fields.into_iter().chain(day_slots))
    })
}

/// The position of each of `times` on the grid of its series, on the local clock if `local`.
#[extendr]
fn rust_compute_grid_positions(
    times: Robj,
    row_counts: Robj,
    scale: Robj,
    calendar: Robj,
    local: Robj,
) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let series = read_series(&Value::new(&row_counts, "row_counts"), times.len())?;
        let scale = read_scale(&Value::new(&scale, "scale"))?;
        let grids = read_grids(&Value::new(&calendar, "calendar"), series.len())?;
        let local = Value::new(&local, "local").flag();
        let mut positions = allocate_uninitialised::<f64>(times.len())?;
        let cells = positions.as_real_slice_mut().unwrap_or_default();
        for (i, (rows, (grid, _))) in series.iter().zip(&grids).enumerate() {
            if let Some(previous) = find_identical_previous(times, &series, Some(&grids), i) {
                cells.copy_within(previous, rows.start);
                continue;
            }
            for (cell, &time) in cells[rows.clone()].iter_mut().zip(&times[rows.clone()]) {
                *cell = grid.position(scale, time, local || grid.is_local);
            }
        }
        Ok(positions)
    })
}

/// For each series, how many of its open times are absent. Then two numbers for each gap that is
/// to be filled: the index of the time before it, from 1, and how many steps it skips.
#[extendr]
fn rust_find_gaps(times: Robj, row_counts: Robj, scale: Robj, calendar: Robj) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let series = read_series(&Value::new(&row_counts, "row_counts"), times.len())?;
        let scale = read_scale(&Value::new(&scale, "scale"))?;
        let grids = read_grids(&Value::new(&calendar, "calendar"), series.len())?;
        let mut values = vec![0.0; series.len()];
        for (i, (rows, (grid, fills))) in series.iter().zip(&grids).enumerate() {
            if !fills && find_identical_previous(times, &series, Some(&grids), i).is_some() {
                values[i] = values[i - 1];
                continue;
            }
            for (pair, index) in times[rows.clone()].windows(2).zip(rows.start + 1..) {
                let absent = grid.count_absent(scale, pair[0], pair[1]);
                values[i] += absent;
                let skipped = match (fills, grid.has_closures()) {
                    (false, _) => 0.0,
                    (true, false) => absent,
                    (true, true) => grid.count_skipped(scale, pair[0], pair[1]),
                };
                if skipped > 0.0 {
                    values.extend([index as f64, skipped]);
                }
            }
        }
        collect_doubles(values.len(), values.into_iter())
    })
}

/// The `counts[i]` grid times that follow each `times[i]`, which has row `i` of `calendar`.
#[extendr]
fn rust_compute_next_times(times: Robj, counts: Robj, scale: Robj, calendar: Robj) -> Robj {
    to_r_result(|| {
        let times = Value::new(&times, "times").doubles()?;
        let counts = Value::new(&counts, "counts").counts()?;
        let scale = read_scale(&Value::new(&scale, "scale"))?;
        let grids = read_grids(&Value::new(&calendar, "calendar"), times.len())?;
        let total = counts.iter().sum();
        check_memory(8.0 * total as f64)?;
        let runs =
            times.iter().zip(counts).zip(&grids).flat_map(|((&time, count), (grid, fills))| {
                (1..=count).map(move |steps| grid.advance(scale, time, steps as f64, !fills))
            });
        collect_doubles(total, runs)
    })
}

extendr_module! {
    mod grid;
    fn rust_infer_grids;
    fn rust_compute_grid_positions;
    fn rust_find_gaps;
    fn rust_compute_next_times;
}
