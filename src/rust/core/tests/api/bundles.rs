//! Compares bundled one-step forecasts with those from a factor per origin.

use fastrand::Rng;
use rollfit_core::{Column, MinObs, Readout, Regression, Statistic, Targets};

use crate::case::{assert_close, draw_noise, pick_one, run, Case, Window};

/// A case that uses bundles, with data that force some to fall back: outliers, and a column that is
/// constant over a range of rows.
fn ill_conditioned_case(rng: &mut Rng) -> Case {
    let mut case = std::iter::repeat_with(|| Case::random(rng, 200..1500))
        .find(|case| case.step == 1 && case.point_rows.is_none())
        .unwrap();
    let rows = case.rows();
    case.targets = Targets::Ahead(1);
    case.responses.truncate(1);
    case.predictors.extend((0..rng.usize(1..12)).map(|_| draw_noise(rng, rows)));
    case.log2_decay = case.log2_decay.min(0.02);
    let constant_start = rng.usize(..rows);
    case.predictors[0][constant_start..rows.min(constant_start + 300)].fill(0.0);
    for _ in 0..3 {
        case.predictors.last_mut().unwrap()[rng.usize(..rows)] *=
            pick_one(rng, &[10.0, 100.0, 1e4]);
    }
    case
}

#[test]
fn bundled_forecasts_equal_per_origin_forecasts() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let case = ill_conditioned_case(rng);
        let offset = draw_noise(rng, case.rows());
        let min_obs = MinObs::All(case.term_count() + pick_one(rng, &[5, 30, 100]));
        let forecasts = |requested: &[Statistic]| {
            let (offset, min_obs) = (Column::Values(&offset), min_obs.clone());
            let regression = Regression { offset, min_obs, ..case.regression(requested) };
            run(&case.job(Readout::Regression(regression))).remove(0).values
        };
        let expected = forecasts(&[Statistic::Forecast, Statistic::Coefficients]);
        assert_close(&forecasts(&[Statistic::Forecast]), &expected, format_args!("seed {seed}"));
    }
}

#[test]
fn later_rows_leave_forecasts_bit_identical() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::basic(rng, 1200, 1 + seed as usize % 14);
        case.window =
            if rng.bool() { Window::Expanding } else { Window::Sliding(rng.usize(40..300)) };
        case.log2_decay = pick_one(rng, &[0.0, 0.02]);
        let forecasts = |case: &Case| run(&case.regression_job(&[Statistic::Forecast]))[0].bits();
        let (before, row) = (forecasts(&case), rng.usize(100..1100));
        let value = pick_one(rng, &[0.0, 1e12, f64::NAN]);
        case.responses[0][row..].fill(value);
        case.predictors[0][row + 1..].fill(value);
        // The first forecast is of the second row.
        assert!(forecasts(&case)[..row] == before[..row], "seed {seed}");
    }
}
