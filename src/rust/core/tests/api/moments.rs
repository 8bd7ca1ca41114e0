//! Moments against two passes over each window.

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};
use rollfit_core::{Moment, Moments, Readout};

use crate::case::{assert_close, draw_noise, run, Case, Output, Window};
use crate::windows::Origin;

fn run_moments(case: &Case, requested: &[Moment], unbiased: bool) -> Vec<Output> {
    let moments = Moments { requested: requested.to_vec(), unbiased, centred: true, min_obs: 1 };
    run(&case.job(Readout::Moments(moments)))
}

fn case_from_values(values: &[f64]) -> Case {
    let base = Case::basic(&mut Rng::with_seed(0), values.len(), 0);
    Case { predictors: vec![values.to_vec()], responses: Vec::new(), ..base }
}

fn compute_in_two_passes(case: &Case, origin: &Origin, moment: Moment, unbiased: bool) -> Vec<f64> {
    let point = |row| DVector::from_column_slice(&case.x(row)[1..]);
    let training_rows = case.training_rows(origin);
    let rows: Vec<_> = training_rows
        .iter()
        .map(|training_row| (training_row.weight * training_row.decay, point(training_row.row)))
        .collect();
    let sum = |power| rows.iter().map(|(weight, _)| weight.powi(power)).sum::<f64>();
    let (weight, weight2) = (sum(1), sum(2));
    let mean = rows.iter().map(|(w, x)| x * *w).sum::<DVector<f64>>() / weight;
    let scatter: DMatrix<f64> =
        rows.iter().map(|(w, x)| (x - &mean) * (x - &mean).transpose() * *w).sum();
    let cov = &scatter / if unbiased { weight - weight2 / weight } else { weight };
    let sd = cov.diagonal().map(f64::sqrt);
    let precision = cov.clone().pseudo_inverse(0.0).expect("the tolerance is not negative");
    let distance = |row| (point(row) - &mean).dot(&(&precision * (point(row) - &mean)));
    match moment {
        Moment::Mean => mean.as_slice().to_vec(),
        Moment::Scatter => scatter.as_slice().to_vec(),
        Moment::Weight => vec![weight],
        Moment::WeightSquared => vec![weight2],
        Moment::Covariance => cov.as_slice().to_vec(),
        Moment::Sd => sd.as_slice().to_vec(),
        Moment::Correlation => cov.component_div(&(&sd * sd.transpose())).as_slice().to_vec(),
        Moment::Precision => precision.as_slice().to_vec(),
        Moment::EffectiveRows => vec![weight * weight / weight2],
        Moment::MeanCovariance => (cov * weight2 / weight / weight).as_slice().to_vec(),
        Moment::Mahalanobis => origin.targets.clone().map(distance).collect(),
    }
}

fn at_origin(output: &Output, origin: &Origin, moment: Moment) -> Vec<f64> {
    match moment {
        Moment::Mahalanobis => output.values[origin.target_cell..][..origin.targets.len()].to_vec(),
        _ if moment.is_matrix() => output.column(origin.cell).to_vec(),
        _ => output.row(origin.cell),
    }
}

#[test]
fn every_moment_equals_two_passes() {
    let all: Vec<_> = Moment::NAMES.iter().filter_map(|name| Moment::from_name(name)).collect();
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let random = Case::random(rng, if seed % 10 == 0 { 1000..3000 } else { 10..300 });
        let mut case = Case { intercept: true, responses: Vec::new(), ..random };
        case.predictors.push(draw_noise(rng, case.rows()));
        let unbiased = rng.bool();
        let requested: Vec<_> = all.iter().copied().filter(|_| rng.f64() < 0.3).collect();
        let outputs = run_moments(&case, &requested, unbiased);
        let mut origins = case.sample_origins(rng, 16);
        origins.retain(|origin| case.training_rows(origin).len() >= case.term_count() + 2);
        for origin in &origins {
            for (&moment, output) in requested.iter().zip(&outputs) {
                let actual = at_origin(output, origin, moment);
                let expected = compute_in_two_passes(&case, origin, moment, unbiased);
                let cell = origin.cell;
                assert_close(&actual, &expected, format_args!("seed {seed}, {moment:?} at {cell}"));
            }
        }
    }
}

#[test]
fn halving_weights_give_the_closed_form_moments() {
    let case = Case { log2_decay: 1.0, ..case_from_values(&[0.0, 2.0, 4.0]) };
    let outputs = run_moments(&case, &[Moment::Mean, Moment::Scatter, Moment::WeightSquared], true);
    assert_close(&outputs[0].values, &[0.0, 4.0 / 3.0, 20.0 / 7.0], format_args!("means"));
    assert_close(&outputs[1].values[2..], &[26.0 / 7.0], format_args!("scatter"));
    assert_close(&outputs[2].values[2..], &[21.0 / 16.0], format_args!("W2"));
}

#[test]
fn two_rows_have_the_same_variance_however_unequal_their_weights() {
    for gap in [0, 30, 60, 200, 800] {
        let values = [&[3.0][..], &vec![f64::NAN; gap], &[8.0]].concat();
        let case = Case { log2_decay: 1.0, ..case_from_values(&values) };
        let variance = run_moments(&case, &[Moment::Covariance], true)[0].values[gap + 1];
        assert!((variance - 12.5).abs() < 1e-14, "{variance} after a gap of {gap}");
    }
}

#[test]
fn a_constant_window_has_no_variance_at_all() {
    let mut values = draw_noise(&mut Rng::with_seed(1), 2000);
    values[700..].fill(1e9 + 0.1);
    let case = Case { window: Window::Sliding(600), ..case_from_values(&values) };
    let variances = &run_moments(&case, &[Moment::Covariance], true)[0].values;
    assert!(variances[1..1299].iter().all(|&variance| variance > 0.0));
    assert!(variances[1299..].iter().all(|&variance| variance == 0.0));
}

#[test]
fn one_or_two_variables_are_exact_around_a_spike() {
    let requested = [Moment::Mean, Moment::Covariance, Moment::Sd, Moment::EffectiveRows];
    let windows = [3, 20, 130, 300].map(Window::Sliding);
    for (seed, window) in (0..20).zip(windows.into_iter().chain([Window::Expanding]).cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let base = Case::basic(rng, 1203, 1 + seed as usize % 2);
        let log2_decay = if seed < 10 { 0.0 } else { 0.02 };
        let mut case = Case { responses: Vec::new(), window, log2_decay, ..base };
        case.weights.fill_with(|| 0.2 + rng.f64());
        (case.predictors[0][400], case.predictors[0][777]) = (1e12, f64::NAN);
        let outputs = run_moments(&case, &requested, true);
        for origin in case.origins().iter().rev().step_by(13) {
            for (&moment, output) in requested.iter().zip(&outputs) {
                let (actual, cell) = (at_origin(output, origin, moment), origin.cell);
                let expected = compute_in_two_passes(&case, origin, moment, true);
                assert_close(&actual, &expected, format_args!("seed {seed}, {moment:?} at {cell}"));
            }
        }
    }
}
