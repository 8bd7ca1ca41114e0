//! The components of a shared fit: row orders, lag views, listed windows and shared states.

use fastrand::Rng;
use rollfit_core::{
    CancellationToken, Column, InstructionSet, InvalidInput, Job, Lag, Pool, Readout,
    RecursiveColumn, RecursiveLag, SharedStates, Statistic, StoredState, Targets, Training, Vcov,
    Windows,
};

use crate::case::{all_statistics, assert_close, draw_noise, pick_one, run, run_on, Case, Window};

fn assert_same(job: &Job, expected: &Job, seed: u64) {
    let cancellation = CancellationToken::default();
    for set in InstructionSet::available() {
        let run = |job| run_on(job, set, &Pool::inline(&cancellation)).expect("the job finishes");
        for (actual, expected) in run(job).iter().zip(&run(expected)) {
            assert!(actual.bits() == expected.bits(), "seed {seed}");
        }
    }
}

/// Returns a column with `values` at the indices `order`, and elsewhere 1e200, which would overflow
/// any fit.
fn scatter(values: &[f64], order: &[i32], rows: usize) -> Vec<f64> {
    let mut column = vec![1e200; rows];
    for (&value, &row) in values.iter().zip(order) {
        column[row as usize - 1] = value;
    }
    column
}

#[test]
fn rows_read_through_an_order_equal_a_copy() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::random(rng, 10..300);
        let rows = case.rows() + rng.usize(0..50);
        let mut order: Vec<_> = (1..=rows as i32).collect();
        if rng.f64() < 0.7 {
            rng.shuffle(&mut order);
        }
        order.truncate(case.rows());
        let all = |columns: &[Vec<f64>]| columns.iter().map(|x| scatter(x, &order, rows)).collect();
        let scattered = Case {
            predictors: all(&case.predictors),
            responses: all(&case.responses),
            weights: scatter(&case.weights, &order, rows),
            ..case.clone()
        };
        let mut regression = case.regression(&all_statistics());
        if !matches!(case.window, Window::LeaveOut(_)) {
            let newey_west = Vcov::NeweyWest(Lag::AtLeast(1));
            regression.vcov = pick_one(rng, &[Vcov::Classical, Vcov::Hc3, newey_west]);
        }
        let copy = case.job(Readout::Regression(regression.clone()));
        let mut job = scattered.job(Readout::Regression(regression));
        job.data.order = Some(&order);
        if let Column::Constant(_) = copy.data.weights {
            job.data.weights = copy.data.weights;
        }
        assert_same(&job, &copy, seed);
    }
}

#[test]
fn lag_views_equal_copies() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::random(rng, 10..300);
        let (rows, values) = (case.rows(), draw_noise(rng, case.rows()));
        // The series of the lags need not be those of the schedule, and some are empty.
        let mut starts: Vec<_> = (0..rng.usize(0..9)).map(|_| rng.i32(0..=rows as i32)).collect();
        starts.extend([0, starts.first().copied().unwrap_or(0)]);
        starts.sort_unstable();
        let lags = [rng.usize(0..3), pick_one(rng, &[3, 9, 20, 5000])];
        let copies = lags.map(|lag| {
            let has_lag = |row: usize| {
                starts.iter().all(|&start| !(start as usize..start as usize + lag).contains(&row))
            };
            let at = |row| if has_lag(row) { values[row - lag] } else { f64::NAN };
            (0..rows).map(at).collect::<Vec<_>>()
        });
        let mut order: Vec<_> = (1..=rows as i32).collect();
        rng.shuffle(&mut order);

        let mut copy = case.regression_job(&all_statistics());
        copy.data.order = rng.bool().then_some(&order);
        let mut job = copy.clone();
        copy.data.predictors.extend(copies.iter().map(|copy| Column::Values(copy)));
        let view = |lag| Column::Lagged { values: &values, lag, starts: &starts };
        job.data.predictors.extend(lags.map(view));
        for row in 0..rows {
            assert_eq!(job.data.is_usable(row), copy.data.is_usable(row), "seed {seed}");
        }
        assert_same(&job, &copy, seed);
    }
}

/// Random windows for one series. Most move forward, by steps of any size, and some are empty.
fn random_windows(rng: &mut Rng, case: &Case, series: usize) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
    let rows = case.rows_of(case.series[series].points.clone());
    let mut ends: Vec<_> =
        (0..rng.usize(0..90)).map(|_| rng.usize(rows.start..=rows.end)).collect();
    ends.sort_unstable();
    let width = pick_one(rng, &[0, 12, 200, usize::MAX]);
    let mut lookback = || width.saturating_add(if rng.f64() < 0.05 { 30 } else { 0 });
    let first =
        ends.iter().map(|end| end.saturating_sub(lookback()).max(rows.start) as i32).collect();
    let time =
        |&end: &usize| case.time(end.max(rows.start + 1) - 1) + pick_one(rng, &[0.0, 0.0, 2.5]);
    (first, ends.iter().map(|&end| end as i32).collect(), ends.iter().map(time).collect())
}

#[test]
fn listed_windows_equal_refits() {
    let requested = [Statistic::Coefficients, Statistic::Rows, Statistic::Sigma];
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let max_point_count = pick_one(rng, &[100, 6000]);
        let case = Case::random(rng, 10..max_point_count);
        let lists: Vec<_> = (0..case.series.len()).map(|s| random_windows(rng, &case, s)).collect();
        let mut job = case.regression_job(&requested);
        let windows =
            lists.iter().map(|(first, end, time)| Windows { first, end, time: Some(time) });
        job.schedule.training = Training::Listed(windows.collect());
        (job.schedule.step, job.schedule.targets) = (1, Targets::Ahead(0));
        for (series, (first, ..)) in job.schedule.series.iter_mut().zip(&lists) {
            (series.n_train, series.origin_count) = (0, first.len());
        }
        let results = run(&job);

        let all = lists.iter().flat_map(|(first, end, time)| first.iter().zip(end).zip(time));
        for (cell, ((&first, &end), &now)) in all.enumerate().filter(|_| rng.f64() < 0.2) {
            // One fit of all rows, with the window and the decay encoded in the weights.
            let mut refit = Case::basic(&mut Rng::with_seed(0), case.rows(), 0);
            let weigh = |row: usize| {
                let decay = 0.5_f64.powf(case.log2_decay * (now - case.time(row)).max(0.0));
                let is_in_window = (first..end).contains(&(row as i32));
                if is_in_window {
                    case.weights[row] * decay.max(1e-200)
                } else {
                    0.0
                }
            };
            refit.weights = (0..case.rows()).map(weigh).collect();
            (refit.predictors, refit.responses) = (case.predictors.clone(), case.responses.clone());
            refit.intercept = case.intercept;
            (refit.series[0].n_train, refit.series[0].origin_count) = (case.rows(), 1);
            let expected = run(&refit.regression_job(&requested));
            // Under decay sigma has a different divisor, so it is not compared.
            for (actual, expected) in
                results.iter().zip(&expected).take(if case.log2_decay > 0.0 { 2 } else { 3 })
            {
                assert_close(&actual.row(cell), &expected.values, format_args!("seed {seed}"));
            }
        }
    }
}

#[test]
fn listed_windows_build_on_initial_states_at_their_own_times() {
    let mut case = Case::basic(&mut Rng::with_seed(1), 60, 2);
    case.log2_decay = 0.1;
    let listed = |first, end, time, readout| {
        let mut job = case.job(readout);
        job.schedule.training = Training::Listed(vec![Windows { first, end, time: Some(time) }]);
        (job.schedule.targets, job.schedule.series[0].origin_count) =
            (Targets::Ahead(0), first.len());
        job
    };
    let state = run(&listed(&[0], &[20], &[25.0], Readout::State)).remove(0).values;
    let (ends, times) = (&[20, 40, 60], &[30.0, 39.0, 70.0]);
    let mut resumed = listed(&[20; 3], ends, times, Readout::State);
    resumed.initial_states = vec![StoredState { state: &state, time: 25.0 }];
    let single_fit = listed(&[0; 3], ends, times, Readout::State);
    let [resumed, single_fit] = [resumed, single_fit].map(|job| run(&job).remove(0));
    let sum_index = rollfit_core::WeightSum::Decay as usize;
    let decays = |k: usize| (0..ends[k]).map(move |row| (0.1 * (f64::from(row) - times[k])).exp2());
    let expected: Vec<f64> = (0..3).map(|k| decays(k).sum()).collect();
    assert_close(&resumed.row(sum_index), &expected, format_args!("resumed"));
    assert_close(&single_fit.row(sum_index), &expected, format_args!("in one fit"));
}

#[test]
fn shared_states_equal_direct_fits() {
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::random(rng, 10..300);
        if matches!(case.window, Window::LeaveOut(_)) {
            case.window = Window::Expanding;
        }
        case.targets = pick_one(rng, &[Targets::Ahead(5), Targets::Only(3), Targets::Current]);
        let mut regression = case.regression(&all_statistics());
        if !case.predictors.is_empty() && case.targets == Targets::Ahead(5) {
            let (slope, known) = (Column::Constant(0.5), Column::Values(&case.predictors[0]));
            let lags = vec![RecursiveLag { response: 0, lag: 2, slope, known }];
            regression.recursive_lags =
                vec![RecursiveColumn { term: case.term_count() - 1, base: slope, lags }];
        }
        let mut direct = case.job(Readout::Regression(regression));
        direct.output_layout.by_point = rng.bool();

        // Stored in reverse, so that an origin's index differs from its state's.
        let stored = run(&case.job(Readout::State)).remove(0);
        let states: Vec<_> = stored.values.chunks(stored.rows).rev().flatten().copied().collect();
        let state_indices: Vec<_> = (1..=case.origins().len() as i32).rev().collect();
        let mut job = direct.clone();
        job.schedule.training =
            Training::Shared(SharedStates { states: &states, state_indices: &state_indices });
        for (actual, expected) in run(&job).iter().zip(&run(&direct)) {
            assert_close(&actual.values, &expected.values, format_args!("seed {seed}"));
        }
    }
}

#[test]
fn every_origin_may_share_one_state() {
    let case = Case::basic(&mut Rng::with_seed(1), 500, 3);
    let states = run(&case.job(Readout::State)).remove(0).values;
    let mut job = case.regression_job(&[Statistic::Coefficients]);
    let expected = run(&job).remove(0).row(99);
    job.schedule.training =
        Training::Shared(SharedStates { states: &states, state_indices: &[100; 500] });
    let shared = run(&job).remove(0);
    for origin in 0..500 {
        assert_close(&shared.row(origin), &expected, format_args!("origin {origin}"));
    }
}

#[test]
fn each_malformed_part_is_named() {
    fn set_listed_windows(job: &mut Job, first: &'static [i32], end: &'static [i32]) {
        job.schedule.training = Training::Listed(vec![Windows { first, end, time: None }]);
        job.schedule.targets = Targets::Ahead(0);
    }
    fn set_shared_states(job: &mut Job, states: &'static [f64], state_indices: &'static [i32]) {
        job.schedule.training = Training::Shared(SharedStates { states, state_indices });
    }
    fn lag(starts: &[i32]) -> Column<'_> {
        Column::Lagged { values: &[1.0; 2], lag: 1, starts }
    }
    type Corruption = fn(&mut Job);
    let corruptions: [(&str, Corruption); 10] = [
        ("order", |job| job.data.order = Some(&[0, 1])),
        ("order", |job| job.data.order = Some(&[1, 3])),
        ("columns", |job| job.data.predictors = vec![lag(&[1])]),
        ("columns", |job| job.data.predictors = vec![lag(&[0]), lag(&[0, 1])]),
        ("windows", |job| set_listed_windows(job, &[0, 0], &[1, 3])),
        ("windows", |job| set_listed_windows(job, &[0, 2], &[1, 1])),
        ("windows", |job| set_listed_windows(job, &[0], &[1])),
        ("shared_states", |job| set_shared_states(job, &[0.0; 99], &[1])),
        ("shared_states", |job| set_shared_states(job, &[0.0; 99], &[1, 99])),
        ("state", |job| set_shared_states(job, &[f64::NAN; 99], &[1, 1])),
    ];
    let case = Case::basic(&mut Rng::with_seed(1), 2, 1);
    for (part, corrupt) in corruptions {
        let mut job = case.regression_job(&[Statistic::Forecast]);
        corrupt(&mut job);
        assert_eq!(job.prepare().err(), Some(InvalidInput(part)));
    }
}
