//! Random job generation, and helpers to run jobs and compare results.

use std::ops::Range;

use approx::relative_eq;
use fastrand::Rng;
use rollfit_core::{
    CancellationToken, Column, Data, InstructionSet, Job, Method, MinObs, OutputLayout, Pool,
    Readout, Regression, RunError, Schedule, Series, Statistic, Targets, Training, Vcov,
};

/// The owned data that a job borrows.
#[derive(Clone, Debug)]
pub struct Case {
    pub intercept: bool,
    pub predictors: Vec<Vec<f64>>,
    pub responses: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
    pub clock: Option<Vec<f64>>,
    pub log2_decay: f64,
    pub series: Vec<Series>,
    pub point_rows: Option<Vec<i32>>,
    pub window: Window,
    pub step: usize,
    pub targets: Targets,
}

/// A [`Training`] that owns its starts.
#[derive(Clone, Debug)]
pub enum Window {
    Expanding,
    Sliding(usize),
    From(Vec<i32>),
    LeaveOut(usize),
}

impl Case {
    /// One complete series, fitted on all rows so far and forecast one row ahead.
    pub fn basic(rng: &mut Rng, rows: usize, predictors: usize) -> Self {
        let predictors: Vec<_> = (0..predictors).map(|_| draw_noise(rng, rows)).collect();
        Self {
            intercept: true,
            responses: vec![response(rng, &predictors, rows)],
            predictors,
            weights: vec![1.0; rows],
            clock: None,
            log2_decay: 0.0,
            series: vec![Series { points: 0..rows, n_train: 1, origin_count: rows, offsets: None }],
            point_rows: None,
            window: Window::Expanding,
            step: 1,
            targets: Targets::Ahead(1),
        }
    }

    /// Up to three series of `points` time points, with every option drawn at random.
    pub fn random(rng: &mut Rng, points: Range<usize>) -> Self {
        let step = pick_one(rng, &[1, 1, 1, 2, 7, 70]);
        let series = random_series(rng, points.clone(), step);
        let total = series.last().map_or(0, |last| last.points.end);
        let point_rows = (rng.f64() < 0.3).then(|| tied_rows(rng, total));
        let rows = point_rows.as_ref().map_or(total, |rows| rows[total] as usize);
        let predictors = rng.usize(0..6);
        let mut case = Self::basic(rng, rows, predictors);
        case.window = random_window(rng, &series, points.end);
        (case.series, case.point_rows, case.step) = (series, point_rows, step);
        case.intercept = predictors == 0 || rng.f64() < 0.8;
        case.targets = pick_one(rng, &[Targets::Ahead(step), Targets::Ahead(3), Targets::Current]);
        if let Window::LeaveOut(_) = case.window {
            case.targets = Targets::Ahead(step);
        } else if rng.bool() {
            case.add_decay(rng);
        }
        if rng.f64() < 0.3 {
            case.responses.push(response(rng, &case.predictors, rows));
        }
        if rng.bool() {
            case.weights.fill_with(|| 0.2 + 3.0 * rng.f64());
        }
        if rng.bool() {
            case.add_unusable_rows(rng);
        }
        case
    }

    /// Spaces the origins irregularly, unless the case is a leave-out fit.
    pub fn randomise_origins(&mut self, rng: &mut Rng) {
        if matches!(self.window, Window::LeaveOut(_)) {
            return;
        }
        for series in &mut self.series {
            let candidates = 0..=series.points.len() - series.n_train;
            let offsets: Vec<_> =
                candidates.filter(|&k| k == 0 || rng.usize(..=self.step) == 0).collect();
            (series.origin_count, series.offsets) = (offsets.len(), Some(offsets));
        }
    }

    /// Enables decay. Rows of one time point share a time, and the clock restarts with each series.
    fn add_decay(&mut self, rng: &mut Rng) {
        self.log2_decay = pick_one(rng, &[0.001, 0.02, 0.2]);
        if self.point_rows.is_none() && rng.bool() {
            return;
        }
        let (mut clock, is_regular) = (vec![0.0; self.rows()], rng.bool());
        for series in &self.series {
            let mut time = 0.0;
            for point in series.points.clone() {
                time += if is_regular { 1.0 } else { 0.1 + 2.0 * rng.f64() };
                clock[self.rows_of(point..point + 1)].fill(time);
            }
        }
        self.clock = Some(clock);
    }

    fn add_unusable_rows(&mut self, rng: &mut Rng) {
        let columns = self.predictors.iter_mut().chain(&mut self.responses);
        for value in columns.flatten().filter(|_| rng.f64() < 0.02) {
            *value = f64::NAN;
        }
        for weight in &mut self.weights {
            if rng.f64() < 0.04 {
                *weight = pick_one(rng, &[0.0, f64::NAN]);
            }
        }
    }

    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    pub fn rows_of(&self, points: Range<usize>) -> Range<usize> {
        let row = |point| self.point_rows.as_ref().map_or(point, |rows| rows[point] as usize);
        row(points.start)..row(points.end)
    }

    pub fn time(&self, row: usize) -> f64 {
        self.clock.as_ref().map_or(row as f64, |clock| clock[row])
    }

    pub fn term_count(&self) -> usize {
        usize::from(self.intercept) + self.predictors.len()
    }

    pub fn job<'a>(&'a self, readout: Readout<'a>) -> Job<'a> {
        let columns =
            |all: &'a [Vec<f64>]| all.iter().map(|column| Column::Values(column)).collect();
        let is_weighted = self.weights.iter().any(|&weight| weight != 1.0);
        let data = Data {
            row_count: self.rows(),
            intercept: self.intercept,
            keeps_sums: false,
            predictors: columns(&self.predictors),
            responses: columns(&self.responses),
            weights: if is_weighted {
                Column::Values(&self.weights)
            } else {
                Column::Constant(1.0)
            },
            order: None,
            clock: self.clock.as_deref(),
        };
        let schedule = Schedule {
            series: self.series.clone(),
            point_rows: self.point_rows.as_deref(),
            step: self.step,
            embargo: 0,
            training: match &self.window {
                Window::Expanding => Training::Expanding,
                Window::Sliding(points) => Training::Sliding(*points),
                Window::From(starts) => Training::From(starts),
                Window::LeaveOut(gap) => Training::LeaveOut { gap: *gap },
            },
            targets: self.targets,
        };
        let output_layout = OutputLayout { by_point: false, missing: f64::NAN };
        Job {
            data,
            schedule,
            log2_decay: self.log2_decay,
            initial_states: Vec::new(),
            readout,
            output_layout,
        }
    }

    /// `min_obs` is `term_count + 2`, which keeps the smallest fits well conditioned.
    pub fn regression(&self, requested: &[Statistic]) -> Regression<'static> {
        Regression {
            staggered: false,
            requested: requested.to_vec(),
            method: Method::LeastSquares,
            selection: Default::default(),
            vcov: Vcov::Classical,
            min_obs: MinObs::All(self.term_count() + 2),
            offset: Column::Constant(0.0),
            recursive_lags: Vec::new(),
            target_data: Default::default(),
            derived: Vec::new(),
            cumulative: None,
        }
    }

    pub fn regression_job(&self, requested: &[Statistic]) -> Job<'_> {
        self.job(Readout::Regression(self.regression(requested)))
    }
}

pub fn pick_one<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Uniform values, with a mean that is not zero.
pub fn draw_noise(rng: &mut Rng, rows: usize) -> Vec<f64> {
    let level = rng.f64();
    (0..rows).map(|_| level + 2.0 * rng.f64() - 1.0).collect()
}

fn response(rng: &mut Rng, predictors: &[Vec<f64>], rows: usize) -> Vec<f64> {
    let signal = |row: usize| predictors.iter().map(|column| column[row]).sum::<f64>();
    draw_noise(rng, rows).into_iter().enumerate().map(|(row, error)| signal(row) + error).collect()
}

fn random_series(rng: &mut Rng, points: Range<usize>, step: usize) -> Vec<Series> {
    let (count, mut end) = (rng.usize(1..=3), 0);
    let next = |_| {
        let length = rng.usize(points.clone());
        let n_train = rng.usize(1..=length.div_ceil(3));
        let origin_count = if rng.f64() < 0.05 { 0 } else { (length - n_train) / step + 1 };
        end += length;
        Series { points: end - length..end, n_train, origin_count, offsets: None }
    };
    (0..count).map(next).collect()
}

fn tied_rows(rng: &mut Rng, points: usize) -> Vec<i32> {
    let mut rows = vec![0];
    for point in 0..points {
        rows.push(rows[point] + pick_one(rng, &[1, 1, 1, 2, 2, 3, 9]));
    }
    rows
}

fn random_window(rng: &mut Rng, series: &[Series], max_width: usize) -> Window {
    let width = if rng.bool() {
        rng.usize(1..max_width)
    } else {
        (1 << rng.u32(3..=max_width.ilog2())) + rng.usize(0..3) - 1
    };
    match rng.u8(0..6) {
        0 | 1 => Window::Expanding,
        2 | 3 => Window::Sliding(width),
        4 => Window::LeaveOut(pick_one(rng, &[0, 0, 1, 5])),
        _ => {
            // Some starts move backward, as those of a calendar window can.
            let mut starts = Vec::new();
            for Series { points, .. } in series {
                for point in points.clone() {
                    let lookback = width - 1 + if rng.f64() < 0.05 { 4 } else { 0 };
                    starts.push(point.saturating_sub(lookback).max(points.start) as i32);
                }
            }
            Window::From(starts)
        }
    }
}

/// A column-major result.
#[derive(Debug)]
pub struct Output {
    pub rows: usize,
    pub values: Vec<f64>,
}

impl Output {
    pub fn row(&self, row: usize) -> Vec<f64> {
        self.values.iter().skip(row).step_by(self.rows).copied().collect()
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.rows..][..self.rows]
    }

    pub fn bits(&self) -> Vec<u64> {
        self.values.iter().map(|value| value.to_bits()).collect()
    }
}

/// Runs `job`, and asserts that every cell is written, since R passes uninitialised buffers.
pub fn run_on(job: &Job, set: InstructionSet, pool: &Pool) -> Result<Vec<Output>, RunError> {
    const UNWRITTEN: f64 = -7.25e77;
    let prepared = job.prepare().expect("the job is well formed");
    let allocate = |(rows, columns)| Output { rows, values: vec![UNWRITTEN; rows * columns] };
    let mut outputs: Vec<_> = prepared.dimensions().into_iter().map(allocate).collect();
    prepared.run(outputs.iter_mut().map(|output| &mut output.values[..]).collect(), set, pool)?;
    assert!(!outputs.iter().any(|output| output.values.contains(&UNWRITTEN)));
    Ok(outputs)
}

pub fn run(job: &Job) -> Vec<Output> {
    run_on(job, InstructionSet::best(), &Pool::inline(&CancellationToken::default()))
        .expect("the job finishes")
}

pub fn all_statistics() -> Vec<Statistic> {
    Statistic::NAMES.iter().filter_map(|name| Statistic::from_name(name)).collect()
}

/// Asserts equality to a tolerance of 1e-9, with NaN at the same indices.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], context: std::fmt::Arguments) {
    assert_eq!(actual.len(), expected.len(), "{context}");
    for (i, (&a, &b)) in actual.iter().zip(expected).enumerate() {
        let is_close = relative_eq!(a, b, epsilon = 1e-9, max_relative = 1e-9);
        assert!(is_close || (a.is_nan() && b.is_nan()), "{context}, value {i}: {a} is not {b}");
    }
}
