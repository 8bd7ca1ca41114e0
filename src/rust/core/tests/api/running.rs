//! Instruction sets, threads and cancellation.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rollfit_core::{
    run_all, CancellationToken, InstructionSet, Job, Pool, Readout, RunError, Statistic,
};

use crate::case::{all_statistics, assert_close, run, run_on, Case, Window};

#[test]
fn each_instruction_set_equals_the_scalar() {
    let cancellation = CancellationToken::default();
    for seed in 0..150 {
        let case = Case::random(&mut Rng::with_seed(seed), 1..1200);
        let requested = if seed % 2 == 0 { all_statistics() } else { vec![Statistic::Forecast] };
        let job = case.regression_job(&requested);
        let on = |set| run_on(&job, set, &Pool::inline(&cancellation)).unwrap();
        let scalar = on(InstructionSet::SCALAR);
        for set in InstructionSet::available().into_iter().skip(1) {
            for (vector, scalar) in on(set).iter().zip(&scalar) {
                let lanes = set.lanes();
                assert_close(&vector.values, &scalar.values, format_args!("seed {seed}, {lanes}"));
            }
        }
    }
}

#[test]
fn results_are_bit_identical_for_any_thread_count() {
    for seed in 0..12 {
        let case = Case::random(&mut Rng::with_seed(seed), 20_000..30_000);
        let job = case.regression_job(&[Statistic::Forecast, Statistic::Sigma]);
        let sequential = run(&job);
        for threads in [1, 2, 3, 16] {
            let cancellation = CancellationToken::default();
            let pool = Pool::new(Some(threads), &cancellation, &|_| true);
            let shared = run_on(&job, InstructionSet::best(), &pool).unwrap();
            let is_identical = shared.iter().zip(&sequential).all(|(a, b)| a.bits() == b.bits());
            assert!(is_identical, "seed {seed}, {threads} threads");
        }
    }
}

#[test]
fn parallel_jobs_equal_sequential_jobs() {
    let cases: Vec<_> =
        (0..20).map(|seed| Case::random(&mut Rng::with_seed(seed), 1..3000)).collect();
    let jobs: Vec<_> =
        cases.iter().map(|case| case.regression_job(&[Statistic::Forecast])).collect();
    let prepared_jobs: Vec<_> = jobs.iter().map(|job| job.prepare().unwrap()).collect();
    let sequential: Vec<_> = jobs.iter().map(|job| run(job).remove(0).values).collect();
    let mut parallel: Vec<_> = sequential.iter().map(|values| vec![0.0; values.len()]).collect();

    let work =
        prepared_jobs.iter().zip(parallel.iter_mut().map(|values| vec![&mut values[..]])).collect();
    run_all(
        work,
        InstructionSet::best(),
        &Pool::new(Some(3), &CancellationToken::default(), &|_| true),
    )
    .unwrap();
    assert_close(&parallel.concat(), &sequential.concat(), format_args!("forecasts"));
}

#[test]
fn the_callers_thread_polls_and_can_stop_the_work() {
    let (caller, polled, started) =
        (thread::current().id(), AtomicBool::new(false), AtomicUsize::new(0));
    let poll = |progress: f64| {
        assert!(thread::current().id() == caller && (0.0..=1.0).contains(&progress));
        polled.store(true, Relaxed);
        false
    };
    let task = |_: &mut (), _| {
        started.fetch_add(1, Relaxed);
        thread::sleep(Duration::from_millis(5));
        Ok(())
    };
    let result = Pool::new(Some(2), &CancellationToken::default(), &poll).for_each(
        0..10_000,
        usize::MAX,
        || (),
        task,
    );
    assert_eq!(result, Err(RunError::Interrupted));
    assert!(polled.into_inner() && started.into_inner() < 10_000);
}

#[test]
fn a_long_job_is_interrupted_at_its_first_poll() {
    let rng = &mut Rng::with_seed(1);
    assert_interrupted(
        &Case { window: Window::Sliding(500), ..Case::basic(rng, 50_000, 150) }
            .regression_job(&[Statistic::ForecastSd]),
    );
    // Few rows, but expensive variances.
    assert_interrupted(
        &Case { log2_decay: 0.01, ..Case::basic(rng, 30, 600) }
            .regression_job(&[Statistic::ForecastSd]),
    );
}

#[test]
fn few_rows_of_many_aliased_columns_are_interruptible() {
    let case = Case::basic(&mut Rng::with_seed(1), 20, 900);
    assert_interrupted(&case.regression_job(&[Statistic::Forecast]));
}

#[test]
fn consecutive_short_calls_are_interrupted() {
    let cancellation = CancellationToken::default();
    let pool = Pool::new(Some(1), &cancellation, &|_| false);
    let task = |_: &mut (), _| {
        thread::sleep(Duration::from_millis(1));
        Ok(())
    };
    let result = (0..1000).try_for_each(|_| pool.for_each(0..1, 1, || (), task));
    assert_eq!(result, Err(RunError::Interrupted));
}

#[track_caller]
fn assert_interrupted(job: &Job) {
    let (cancellation, polls) = (CancellationToken::default(), Cell::new(0));
    let poll = |_| {
        polls.set(polls.get() + 1);
        false
    };
    let result = run_on(job, InstructionSet::SCALAR, &Pool::new(Some(1), &cancellation, &poll));
    assert_eq!((result.err(), polls.get()), (Some(RunError::Interrupted), 1));
}

#[test]
fn a_fit_that_overflows_gives_no_result() {
    let mut case = Case::basic(&mut Rng::with_seed(1), 100, 2);
    case.predictors[0].iter_mut().for_each(|value| *value *= 1e200);
    for job in [case.job(Readout::State), case.regression_job(&[Statistic::Forecast])] {
        let result =
            run_on(&job, InstructionSet::best(), &Pool::inline(&CancellationToken::default()));
        assert_eq!(result.err(), Some(RunError::Overflow));
    }
}
