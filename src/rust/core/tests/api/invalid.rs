//! An invalid job is rejected with the name of the field, and no job panics.

use std::panic::{catch_unwind, AssertUnwindSafe};

use fastrand::Rng;
use rollfit_core::{
    CancellationToken, Column, InstructionSet, InvalidInput, Job, Moment, Moments, Pool, Readout,
    RecursiveColumn, RecursiveLag, Statistic, StoredState, Targets, Training, Vcov, LIMITS,
};

use crate::case::{all_statistics, pick_one, run_on, Case};

const ONES: Column = Column::Constant(1.0);

fn add_lag(job: &mut Job, term: usize, response: usize, lag: usize) {
    if let Readout::Regression(regression) = &mut job.readout {
        let lags = vec![RecursiveLag { response, lag, slope: ONES, known: ONES }];
        regression.recursive_lags.push(RecursiveColumn { term, base: ONES, lags });
    }
}

fn moments() -> Readout<'static> {
    let requested = Moment::NAMES.iter().filter_map(|name| Moment::from_name(name)).collect();
    Readout::Moments(Moments { requested, unbiased: true, centred: false, min_obs: 2 })
}

#[test]
fn each_malformed_part_is_named() {
    type Corruption = fn(&mut Job);
    let corruptions: [(&str, Corruption); 16] = [
        ("size", |job| job.data.predictors = vec![ONES; LIMITS.max_columns + 1]),
        ("columns", |job| job.data.weights = Column::Values(&[1.0])),
        ("columns", |job| job.data.clock = Some(&[])),
        ("log2_decay", |job| job.log2_decay = f64::NAN),
        ("points", |job| job.schedule.point_rows = Some(&[0, 4, 2, 5, 5, 5])),
        ("step", |job| job.schedule.step = 0),
        ("points", |job| job.schedule.series.iter_mut().for_each(|s| s.points.end = usize::MAX)),
        ("targets", |job| job.schedule.targets = Targets::Ahead(usize::MAX)),
        ("offsets", |job| job.schedule.series[0].offsets = Some(vec![0, 1, 1, 2, 3])),
        ("series", |job| job.schedule.series[0].points.start = 1),
        ("origins", |job| job.schedule.series[0].origin_count = 6),
        ("window", |job| job.schedule.training = Training::From(&[0, 0, 3, 0, -1])),
        ("state", |job| job.initial_states = vec![StoredState { state: &[0.0], time: 0.0 }]),
        ("responses", |job| job.data.responses.clear()),
        ("moments", |job| job.readout = moments()),
        ("recursive_lags", |job| add_lag(job, 1, 0, 0)),
    ];
    let case = Case::basic(&mut Rng::with_seed(1), 5, 1);
    for (part, corrupt) in corruptions {
        let mut job = case.regression_job(&[Statistic::Forecast]);
        corrupt(&mut job);
        assert_eq!(job.prepare().err(), Some(InvalidInput(part)));
    }
}

#[test]
fn robust_errors_need_a_window_of_rows() {
    let case = Case::basic(&mut Rng::with_seed(1), 5, 1);
    let mut regression = case.regression(&[Statistic::StdErrors]);
    regression.vcov = Vcov::Hc0;
    let mut job = case.job(Readout::Regression(regression));
    assert!(job.prepare().is_ok());
    job.schedule.training = Training::LeaveOut { gap: 0 };
    assert_eq!(job.prepare().err(), Some(InvalidInput("vcov")));
}

fn corrupt_at_random<'a>(rng: &mut Rng, job: &mut Job<'a>, extreme_values: &'a [f64]) {
    let count =
        pick_one(rng, &[0, 0, 1, 1, 2, 3, 7, 40, LIMITS.max_rows, usize::MAX - 1, usize::MAX]);
    let number = pick_one(rng, extreme_values);
    let (series, rows) =
        (rng.usize(..job.schedule.series.len()), job.data.row_count.min(extreme_values.len()));
    match rng.u8(0..22) {
        0 => job.data.row_count = count,
        1 => job.data.intercept ^= true,
        2 => job.data.predictors.clear(),
        3 => job.data.responses.clear(),
        4 => job.data.predictors.push(Column::Values(&extreme_values[..rows])),
        5 => job.data.weights = Column::Constant(number),
        6 => job.data.clock = Some(&extreme_values[..rows]),
        7 => job.log2_decay = number,
        8 => job.schedule.step = count,
        9 => job.schedule.training = Training::Sliding(count),
        10 => job.schedule.training = Training::LeaveOut { gap: count },
        11 => job.schedule.targets = pick_one(rng, &[Targets::Ahead(count), Targets::Current]),
        12 => job.schedule.series[series].n_train = count,
        13 => job.schedule.series[series].origin_count = count,
        14 => job.schedule.series[series].points.end = count.min(LIMITS.max_rows),
        15 => job.schedule.point_rows = pick_one(rng, &[None, Some(&[][..]), Some(&[0][..])]),
        16 => job.output_layout.by_point = true,
        17 => job.readout = Readout::State,
        18 => (job.readout, job.data.responses) = (moments(), Vec::new()),
        19 => add_lag(job, rng.usize(0..4), rng.usize(0..2), count),
        20 => job.schedule.series[series].n_train = 0,
        _ => {
            let source = pick_one(rng, &[extreme_values, &[0.5; 400], &[1e300; 400]]);
            let initial = StoredState { state: &source[..job.state_size().min(400)], time: number };
            job.initial_states = vec![initial; job.schedule.series.len()];
        }
    }
}

#[test]
fn a_corrupted_job_is_rejected_or_completes() {
    let candidates =
        [0.0, -1.0, 0.5, 3.0, 1e300, 1e-300, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let mut accepted_count = 0;
    for seed in 0..5000 {
        let rng = &mut Rng::with_seed(seed);
        let extreme_values: Vec<_> = (0..400).map(|_| pick_one(rng, &candidates)).collect();
        let case = Case::random(rng, 1..40);
        let mut job = case.regression_job(&all_statistics());
        (0..rng.u8(1..4)).for_each(|_| corrupt_at_random(rng, &mut job, &extreme_values));
        let cancellation = CancellationToken::default();
        let attempt = || {
            job.prepare()
                .map(|_| run_on(&job, InstructionSet::best(), &Pool::inline(&cancellation)))
        };
        match catch_unwind(AssertUnwindSafe(attempt)) {
            Ok(result) => accepted_count += usize::from(result.is_ok()),
            Err(_) => panic!("seed {seed} panicked on {:?}", job.schedule),
        }
    }
    assert!((1000..4000).contains(&accepted_count), "{accepted_count} were accepted");
}
