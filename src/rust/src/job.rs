//! Parses a job from its R list.

use std::ops::Range;

use extendr_api::prelude::CanBeNA;
use rollfit_core::{
    Column, ColumnMap, Criterion, Cumulative, Data, DerivedSeries, Job, Lag, Lambda, Method,
    MinObs, Moment, Moments, OptionalTerm, OutputLayout, Readout, RecursiveColumn, RecursiveLag,
    Regression, Schedule, Selection, Series, SharedStates, Statistic, StoredState, Subsets,
    TargetData, Targets, Training, Vcov, Windows,
};

use crate::failure::Result;
use crate::values::Value;

pub fn read_job<'a>(job: &Value<'a>) -> Result<Job<'a>> {
    let data = read_data(&job.field("data"))?;
    let shared_states = job.field("shared_states").optional(read_shared_states)?;
    Ok(Job {
        schedule: read_schedule(&job.field("schedule"), shared_states)?,
        log2_decay: job.field("log2_decay").number()?,
        initial_states: job
            .field("initial_states")
            .optional(read_initial_states)?
            .unwrap_or_default(),
        readout: read_readout(&job.field("readout"), data.row_count)?,
        output_layout: OutputLayout { by_point: job.field("by_point").flag(), missing: f64::na() },
        data,
    })
}

/// Reads a single number as a constant column, and a list as a lag view.
fn read_column<'a>(column: &Value<'a>, row_count: usize) -> Result<Column<'a>> {
    if let Some(values) = column.field("values").optional(Value::doubles)? {
        let (lag, starts) = (column.field("lag").count()?, column.field("starts").integers()?);
        let lagged = Column::Lagged { values, lag, starts };
        return lagged.fits(row_count).then_some(lagged).ok_or(column.malformed());
    }
    match column.doubles()? {
        &[value] => Ok(Column::Constant(value)),
        values if values.len() == row_count => Ok(Column::Values(values)),
        _ => Err(column.malformed()),
    }
}

/// A column of a readout, which may be `list(by_target = )`.
fn read_target_column<'a>(column: &Value<'a>, row_count: usize) -> Result<Column<'a>> {
    match column.field("by_target").optional(Value::doubles)? {
        Some(values) => Ok(Column::ByTarget(values)),
        None => read_column(column, row_count),
    }
}

fn read_target_data<'a>(data: &Value<'a>, row_count: usize) -> Result<TargetData<'a>> {
    let indices = data.field("terms").optional(Value::counts)?.unwrap_or_default();
    let mut columns = Vec::new();
    for block in data.field("x").elements()? {
        columns.extend(block.doubles()?.chunks(block.height().max(1)));
    }
    if indices.len() != columns.len() {
        return Err(data.malformed());
    }
    Ok(TargetData {
        term_values: indices.into_iter().map(|index| index.wrapping_sub(1)).zip(columns).collect(),
        weights: data
            .field("weights")
            .optional(|weights| read_target_column(weights, row_count))?,
    })
}

/// Reads a list of columns and matrices.
pub fn read_columns<'a>(blocks: &Value<'a>, row_count: usize) -> Result<Vec<Column<'a>>> {
    let mut columns = Vec::new();
    for block in blocks.elements()? {
        let width = block.width();
        let values = if block.is_list() { None } else { Some(block.doubles()?) };
        if let Some(values) =
            values.filter(|values| Some(values.len()) == width.checked_mul(row_count))
        {
            columns
                .extend((0..width).map(|j| Column::Values(&values[j * row_count..][..row_count])));
        } else {
            columns.push(read_column(&block, row_count)?);
        }
    }
    Ok(columns)
}

pub fn read_data<'a>(data: &Value<'a>) -> Result<Data<'a>> {
    let (row_count, intercept) = (data.field("rows").count()?, data.field("intercept").flag());
    let terms = read_columns(&data.field("x"), row_count)?;
    Ok(Data {
        row_count,
        intercept,
        keeps_sums: data.field("keeps_sums").flag(),
        predictors: terms.into_iter().skip(usize::from(intercept)).collect(),
        responses: read_columns(&data.field("y"), row_count)?,
        weights: read_column(&data.field("weights"), row_count)?,
        order: data.field("order").optional(Value::integers)?,
        clock: data.field("clock").optional(Value::doubles)?,
    })
}

/// Consecutive ranges of the given lengths.
pub fn read_ranges(lengths: &Value) -> Result<Vec<Range<usize>>> {
    let mut end = 0;
    let next = |length| {
        end += length;
        end - length..end
    };
    Ok(lengths.counts()?.into_iter().map(next).collect())
}

/// As [`read_ranges`], but fails unless `lengths` sum to `total`.
pub fn read_series(lengths: &Value, total: usize) -> Result<Vec<Range<usize>>> {
    let series = read_ranges(lengths)?;
    let end = series.last().map_or(0, |last| last.end);
    (end == total).then_some(series).ok_or(lengths.malformed())
}

fn read_shared_states<'a>(shared: &Value<'a>) -> Result<SharedStates<'a>> {
    Ok(SharedStates {
        states: shared.field("states").doubles()?,
        state_indices: shared.field("state_indices").integers()?,
    })
}

/// Splits the concatenated `windows` by series, given each series' origin count in `origins`.
fn read_windows<'a>(windows: &Value<'a>, origins: &Value) -> Result<Vec<Windows<'a>>> {
    let (first, end) = (windows.field("first").integers()?, windows.field("end").integers()?);
    let time = windows.field("time").optional(Value::doubles)?;
    if end.len() != first.len() || time.is_some_and(|time| time.len() != first.len()) {
        return Err(windows.malformed());
    }
    let slice_windows = |range: Range<usize>| Windows {
        first: &first[range.clone()],
        end: &end[range.clone()],
        time: time.map(|time| &time[range]),
    };
    Ok(read_series(origins, first.len())?.into_iter().map(slice_windows).collect())
}

fn read_schedule<'a>(
    schedule: &Value<'a>,
    shared_states: Option<SharedStates<'a>>,
) -> Result<Schedule<'a>> {
    let points = read_ranges(&schedule.field("point_counts"))?;
    let (n_train, origins) =
        (schedule.field("n_train").counts()?, schedule.field("origins").counts()?);
    if n_train.len() != points.len() || origins.len() != points.len() {
        return Err(schedule.malformed());
    }
    let offsets = schedule.field("offsets").elements()?;
    let mut offsets = offsets.iter().map(Value::counts).collect::<Result<Vec<_>>>()?.into_iter();
    let series = points.into_iter().zip(n_train).zip(origins);
    let window = schedule.field("window").optional(Value::count)?.map(Training::Sliding);
    let starts = schedule.field("window_starts").optional(Value::integers)?.map(Training::From);
    let gap = schedule.field("gap").optional(Value::count)?.map(|gap| Training::LeaveOut { gap });
    let read_listed = |windows: &Value<'a>| read_windows(windows, &schedule.field("origins"));
    let listed = schedule.field("windows").optional(read_listed)?.map(Training::Listed);
    let shared = shared_states.map(Training::Shared);
    Ok(Schedule {
        series: series
            .map(|((points, n_train), origin_count)| Series {
                points,
                n_train,
                origin_count,
                offsets: offsets.next(),
            })
            .collect(),
        point_rows: schedule.field("point_rows").optional(Value::integers)?,
        step: schedule.field("step").count()?,
        training: shared.or(listed).or(gap).or(starts).or(window).unwrap_or(Training::Expanding),
        embargo: schedule.field("embargo").optional(Value::count)?.unwrap_or(0),
        targets: if schedule.field("own").flag() {
            Targets::Current
        } else if schedule.field("first_h").optional(Value::count)?.is_some_and(|h| h > 1) {
            Targets::Only(schedule.field("first_h").count()?)
        } else {
            Targets::Ahead(schedule.field("h").count()?)
        },
    })
}

fn read_initial_states<'a>(initial_states: &Value<'a>) -> Result<Vec<StoredState<'a>>> {
    let (states, times) =
        (initial_states.field("states").doubles()?, initial_states.field("times").doubles()?);
    let size = states.len().checked_div(times.len()).unwrap_or(0);
    if size == 0 || size * times.len() != states.len() {
        return Err(initial_states.malformed());
    }
    let stored_states =
        states.chunks(size).zip(times).map(|(state, &time)| StoredState { state, time });
    Ok(stored_states
        .chain(
            initial_states
                .field("later_states")
                .optional(read_initial_states)?
                .into_iter()
                .flatten(),
        )
        .collect())
}

fn read_readout<'a>(readout: &Value<'a>, row_count: usize) -> Result<Readout<'a>> {
    let requested = readout.field("requested");
    match readout.field("kind").text()? {
        "regression" => {
            let columns = readout.field("recursive_lags").elements()?;
            Ok(Readout::Regression(Regression {
                staggered: readout.field("staggered").flag(),
                requested: requested.names(Statistic::from_name)?,
                method: read_method(readout)?,
                selection: read_selection(readout)?,
                vcov: readout.field("vcov").optional(read_vcov)?.unwrap_or_default(),
                min_obs: read_min_obs(&readout.field("min_obs"))?,
                offset: read_target_column(&readout.field("offset"), row_count)?,
                target_data: read_target_data(&readout.field("target_data"), row_count)?,
                recursive_lags: columns
                    .iter()
                    .map(|column| read_recursive_column(column, row_count))
                    .collect::<Result<_>>()?,
                derived: readout
                    .field("derived")
                    .elements()?
                    .iter()
                    .map(|series| read_derived(series, row_count))
                    .collect::<Result<_>>()?,
                cumulative: readout.field("cumulative").optional(read_cumulative)?,
            }))
        }
        "moments" => Ok(Readout::Moments(Moments {
            requested: requested.names(Moment::from_name)?,
            unbiased: readout.field("unbiased").flag(),
            centred: readout.field("center").flag(),
            min_obs: readout.field("min_obs").count()?,
        })),
        "state" => {
            let map = readout.field("map").optional(read_map)?;
            Ok(map.map_or(Readout::State, Readout::MappedState))
        }
        _ => Err(readout.malformed()),
    }
}

fn read_method(readout: &Value) -> Result<Method> {
    let penalty = readout.field("ridge").number()?;
    Ok(if penalty == 0.0 { Method::LeastSquares } else { Method::Ridge(penalty) })
}

fn read_selection(readout: &Value) -> Result<Selection> {
    let subsets = readout.field("select").optional(read_subsets)?;
    match (subsets, readout.field("lasso").optional(read_lambda)?) {
        (None, None) => Ok(Selection::All),
        (Some(subsets), None) => Ok(Selection::Subsets(subsets)),
        (None, Some(lambda)) => Ok(Selection::Lasso(lambda)),
        _ => Err(readout.malformed()),
    }
}

fn read_criterion(name: &Value) -> Result<Criterion> {
    Criterion::from_name(name.text()?).ok_or(name.malformed())
}

fn read_lambda(lasso: &Value) -> Result<Lambda> {
    read_criterion(lasso).map(Lambda::Best).or_else(|_| lasso.number().map(Lambda::Fixed))
}

fn read_subsets(select: &Value) -> Result<Subsets> {
    let read_term = |term: &Value| {
        let indices = term.field("columns").counts()?.into_iter();
        let columns = indices.map(|index| index.wrapping_sub(1)).collect();
        Ok(OptionalTerm { columns, prefix_lengths: term.field("prefix_lengths").counts()? })
    };
    let terms = select.field("optional").elements()?;
    Ok(Subsets {
        criterion: read_criterion(&select.field("criterion"))?,
        optional: terms.iter().map(read_term).collect::<Result<_>>()?,
    })
}

fn read_vcov(vcov: &Value) -> Result<Vcov> {
    match vcov.field("kind").text()? {
        "HC0" => Ok(Vcov::Hc0),
        "HC1" => Ok(Vcov::Hc1),
        "HC3" => Ok(Vcov::Hc3),
        "NW" => {
            let lag = if vcov.field("is_min_lag").flag() { Lag::AtLeast } else { Lag::Exactly };
            Ok(Vcov::NeweyWest(lag(vcov.field("lag").count()?)))
        }
        _ => Err(vcov.malformed()),
    }
}

fn read_min_obs(min_obs: &Value) -> Result<MinObs> {
    min_obs.count().map(MinObs::All).or_else(|_| min_obs.counts().map(MinObs::BySeries))
}

fn read_map<'a>(map: &Value<'a>) -> Result<ColumnMap<'a>> {
    Ok(ColumnMap {
        values: map.doubles()?,
        old_term_count: map.height(),
        new_term_count: map.width(),
    })
}

fn read_index(index: &Value) -> Result<usize> {
    index.count()?.checked_sub(1).ok_or(index.malformed())
}

fn read_recursive_lags<'a>(
    lag_terms: &Value<'a>,
    row_count: usize,
) -> Result<Vec<RecursiveLag<'a>>> {
    let read_lag = |lagged: &Value<'a>| {
        Ok(RecursiveLag {
            response: read_index(&lagged.field("response"))?,
            lag: lagged.field("lag").count()?,
            slope: read_target_column(&lagged.field("slope"), row_count)?,
            known: read_target_column(&lagged.field("known"), row_count)?,
        })
    };
    lag_terms.elements()?.iter().map(read_lag).collect()
}

fn read_recursive_column<'a>(column: &Value<'a>, row_count: usize) -> Result<RecursiveColumn<'a>> {
    Ok(RecursiveColumn {
        term: read_index(&column.field("term"))?,
        base: read_target_column(&column.field("base"), row_count)?,
        lags: read_recursive_lags(&column.field("lag_terms"), row_count)?,
    })
}

fn read_derived<'a>(series: &Value<'a>, row_count: usize) -> Result<DerivedSeries<'a>> {
    Ok(DerivedSeries {
        base: read_target_column(&series.field("base"), row_count)?,
        lags: read_recursive_lags(&series.field("lag_terms"), row_count)?,
        count: series.field("count").optional(|count| read_target_column(count, row_count))?,
    })
}

fn read_cumulative(cumulative: &Value) -> Result<Cumulative> {
    match cumulative.text()? {
        "sum" => Ok(Cumulative::Sum),
        "mean" => Ok(Cumulative::Mean),
        _ => Err(cumulative.malformed()),
    }
}
