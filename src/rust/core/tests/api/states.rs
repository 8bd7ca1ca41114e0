//! Stored states as the initial states of later jobs.

use std::ops::Range;

use fastrand::Rng;
use rollfit_core::{Readout, Series, StoredState};

use crate::case::{all_statistics, assert_close, pick_one, run, Case};

/// Some rows of a single series, with origins from `n_train` of them on.
fn slice_case(case: &Case, rows: Range<usize>, n_train: usize) -> Case {
    let cut = |all: &[Vec<f64>]| all.iter().map(|column| column[rows.clone()].to_vec()).collect();
    Case {
        predictors: cut(&case.predictors),
        responses: cut(&case.responses),
        weights: case.weights[rows.clone()].to_vec(),
        clock: Some(rows.clone().map(|row| case.time(row)).collect()),
        series: vec![Series {
            points: 0..rows.len(),
            n_train,
            origin_count: rows.len() - n_train + 1,
            offsets: None,
        }],
        ..case.clone()
    }
}

/// The state after the first `rows` rows, built up in chunks of random sizes.
fn state_in_chunks(rng: &mut Rng, case: &Case, rows: usize) -> Vec<f64> {
    let (mut state, mut start) = (Vec::new(), 0);
    while start < rows {
        let end = rows.min(start + pick_one(rng, &[1, 2, 30, 700]));
        let chunk = slice_case(case, start..end, end - start);
        let mut job = chunk.job(Readout::State);
        job.initial_states
            .extend((start > 0).then(|| StoredState { state: &state, time: case.time(start - 1) }));
        (state, start) = (run(&job).remove(0).values, end);
    }
    state
}

#[test]
fn resuming_from_a_state_equals_one_fit_of_all_rows() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, predictors) = (rng.usize(20..2000), rng.usize(0..5));
        let mut case = Case::basic(rng, rows, predictors);
        case.log2_decay = pick_one(rng, &[0.0, 0.01, 0.1]);
        case.weights.fill_with(|| pick_one(rng, &[0.0, 0.5, 1.0, 1.0, 3.0]));
        let cut = rng.usize(15..rows);
        let (state, rest) = (state_in_chunks(rng, &case, cut), slice_case(&case, cut..rows, 1));

        let mut job = rest.regression_job(&all_statistics());
        job.initial_states = vec![StoredState { state: &state, time: case.time(cut - 1) }];
        let single_fit =
            run(&slice_case(&case, 0..rows, cut + 1).regression_job(&all_statistics()));
        for (resumed, single_fit) in run(&job).iter().zip(&single_fit) {
            assert_close(&resumed.values, &single_fit.values, format_args!("seed {seed}"));
        }
    }
}

#[test]
fn each_series_resumes_from_its_initial_state() {
    let rng = &mut Rng::with_seed(1);
    let case = Case::basic(rng, 100, 2);
    let states = [10, 20].map(|rows| state_in_chunks(rng, &case, rows));
    let series = [0..50, 50..100].map(|points| Series {
        points,
        n_train: 0,
        origin_count: 1,
        offsets: None,
    });
    let panel = Case { series: series.to_vec(), ..case.clone() };
    let requested = [rollfit_core::Statistic::Coefficients];
    let mut job = panel.regression_job(&requested);
    job.initial_states = states.iter().map(|state| StoredState { state, time: 0.0 }).collect();

    let (resumed, single_fit) =
        (run(&job).remove(0), run(&case.regression_job(&requested)).remove(0));
    assert_close(&resumed.row(0), &single_fit.row(9), format_args!("the first series"));
    assert_close(&resumed.row(1), &single_fit.row(19), format_args!("the second series"));
}
