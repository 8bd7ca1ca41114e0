//! Every statistic against a QR refit by nalgebra.

use std::ops::Range;

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};
use rollfit_core::{
    Column, Method, MinObs, Readout, RecursiveColumn, RecursiveLag, Regression, Statistic, Status,
    TargetData, Targets,
};

use crate::case::{all_statistics, assert_close, pick_one, run, Case, Window};
use crate::windows::{Origin, TrainingRow};

/// With decay weights `d` and case weights `w`, `A = sum(d w x x')` and `B = sum(d^2 w x x')`.
pub struct Refit {
    /// A column for each response.
    beta: DMatrix<f64>,
    /// `A^-1 B A^-1`
    covariance: DMatrix<f64>,
    residual_squares: Vec<f64>,
    /// The expected residual sum of squares divided by `sigma^2`. Without ridge,
    /// `sum(d) - tr(A^-1 B)`.
    residual_df: f64,
}

impl Refit {
    /// The penalty enters as one more row for each coefficient.
    pub fn new(case: &Case, rows: &[TrainingRow], ridge: f64) -> Self {
        let (n, p) = (rows.len(), case.term_count());
        let root = |i: usize| (rows[i].weight * rows[i].decay).sqrt();
        let mut x = DMatrix::zeros(n + p, p);
        let mut y = DMatrix::zeros(n + p, case.responses.len());
        for (i, TrainingRow { row, .. }) in rows.iter().enumerate() {
            case.x(*row).iter().enumerate().for_each(|(j, value)| x[(i, j)] = value * root(i));
            case.responses
                .iter()
                .enumerate()
                .for_each(|(r, column)| y[(i, r)] = column[*row] * root(i));
        }
        (usize::from(case.intercept)..p).for_each(|j| x[(n + j, j)] = ridge.sqrt());

        let (q, r) = x.clone().qr().unpack();
        let beta = r.solve_upper_triangular(&q.tr_mul(&y)).expect("full rank");
        let residuals = (y - x * &beta).remove_rows(n, p);
        // The hat matrix is `q q'`, and a weighted row's error has variance `d`.
        let q = q.remove_rows(n, p);
        let decayed = DMatrix::from_fn(n, p, |i, j| q[(i, j)] * rows[i].decay.sqrt());
        let model_df = 2.0 * decayed.norm_squared() - q.tr_mul(&q).dot(&decayed.tr_mul(&decayed));
        let half_covariance = r.solve_upper_triangular(&decayed.transpose()).expect("full rank");
        Self {
            beta,
            covariance: &half_covariance * half_covariance.transpose(),
            residual_squares: residuals.column_iter().map(|column| column.norm_squared()).collect(),
            residual_df: rows.iter().map(|row| row.decay).sum::<f64>() - model_df,
        }
    }

    fn sigmas(&self) -> impl Iterator<Item = f64> + '_ {
        self.residual_squares.iter().map(|squares| (squares / self.residual_df).sqrt())
    }

    pub fn at_target(&self, case: &Case, statistic: Statistic, row: usize) -> Vec<f64> {
        let x = DVector::from_vec(case.x(row));
        let leverage = x.dot(&(&self.covariance * &x));
        let error_variance = if case.weights[row] > 0.0 { 1.0 / case.weights[row] } else { 1.0 };
        let status = if leverage.is_nan() { Status::MissingPredictor } else { Status::Ok };
        match statistic {
            Statistic::Forecast => self.beta.tr_mul(&x).as_slice().to_vec(),
            Statistic::ForecastSd => {
                self.sigmas().map(|s| s * (error_variance + leverage).sqrt()).collect()
            }
            Statistic::Status => vec![status.code(); case.responses.len()],
            _ => vec![leverage],
        }
    }

    pub fn at_origin(&self, case: &Case, statistic: Statistic, rows: &[TrainingRow]) -> Vec<f64> {
        let sum = |power| rows.iter().map(|row| row.decay.powi(power)).sum::<f64>();
        let scales = self.covariance.diagonal().map(f64::sqrt);
        match statistic {
            Statistic::Coefficients => self.beta.as_slice().to_vec(),
            Statistic::StdErrors => {
                self.sigmas().flat_map(|sigma| scales.iter().map(move |s| sigma * s)).collect()
            }
            Statistic::Covariance => self.covariance.as_slice().to_vec(),
            Statistic::Sigma => self.sigmas().collect(),
            Statistic::RSquared | Statistic::AdjustedRSquared => {
                let (totals, residual_df) = baseline(case, rows);
                let adjusted = statistic == Statistic::AdjustedRSquared;
                let ratio = if adjusted { residual_df / self.residual_df } else { 1.0 };
                let pairs = self.residual_squares.iter().zip(totals);
                pairs.map(|(squares, total)| 1.0 - ratio * squares / total).collect()
            }
            Statistic::Df => vec![self.residual_df * sum(1) / sum(2)],
            Statistic::Aic | Statistic::Aicc | Statistic::Bic => {
                let (n, k) = (sum(1).powi(2) / sum(2), case.term_count() as f64);
                let penalty = match statistic {
                    Statistic::Aic => 2.0 * (k + 1.0),
                    Statistic::Bic => (k + 1.0) * n.ln(),
                    _ => 2.0 * (k + 1.0) * n / (n - k - 2.0).max(0.0),
                };
                self.residual_squares.iter().map(|rss| n * (rss / sum(1)).ln() + penalty).collect()
            }
            Statistic::Terms => vec![case.term_count() as f64; case.responses.len()],
            Statistic::Lambda => vec![f64::NAN; case.responses.len()],
            Statistic::Rank => vec![case.term_count() as f64],
            Statistic::Rows => vec![rows.len() as f64],
            Statistic::EffectiveRows => vec![sum(1).powi(2) / sum(2)],
            other => panic!("{other:?} has no oracle"),
        }
    }
}

/// The residual sums of squares and degrees of freedom of the null model: the mean, or zero without
/// an intercept.
fn baseline(case: &Case, rows: &[TrainingRow]) -> (Vec<f64>, f64) {
    let sum = |term: &dyn Fn(&TrainingRow) -> f64| {
        rows.iter().map(|row| row.weight * row.decay * term(row)).sum::<f64>()
    };
    let mean =
        |term: &dyn Fn(&TrainingRow) -> f64| f64::from(case.intercept) * sum(term) / sum(&|_| 1.0);
    let total = |y: &Vec<f64>| {
        let centre = mean(&|training_row| y[training_row.row]);
        sum(&|training_row| (y[training_row.row] - centre).powi(2))
    };
    let count: f64 = rows.iter().map(|row| row.decay).sum();
    (case.responses.iter().map(total).collect(), count - mean(&|row| row.decay))
}

pub fn is_per_target(statistic: Statistic) -> bool {
    use Statistic::{Forecast, ForecastSd, Leverage, Status};
    matches!(statistic, Forecast | ForecastSd | Status | Leverage)
}

fn assert_equals_refits(case: &Case, regression: &Regression, origins: &[Origin], seed: u64) {
    let outputs = run(&case.job(Readout::Regression(regression.clone())));
    let ridge = if let Method::Ridge(penalty) = regression.method { penalty } else { 0.0 };
    let MinObs::All(min_obs) = regression.min_obs else { panic!("one min_obs serves all series") };
    for origin in origins {
        let rows = case.training_rows(origin);
        let refit = (rows.len() >= min_obs).then(|| Refit::new(case, &rows, ridge));
        for (&statistic, output) in regression.requested.iter().zip(&outputs) {
            let check = |actual: &[f64], expected: &[f64]| {
                let cell = origin.cell;
                assert_close(actual, expected, format_args!("seed {seed}, {statistic:?} at {cell}"))
            };
            for (cell, row) in (origin.target_cell..).zip(origin.targets.clone()) {
                let per_response = |value| vec![value; case.responses.len()];
                let expected = match (&refit, statistic) {
                    (Some(refit), _) if is_per_target(statistic) => {
                        refit.at_target(case, statistic, row)
                    }
                    (None, Statistic::Forecast | Statistic::ForecastSd) => per_response(f64::NAN),
                    (None, Statistic::Status) => per_response(Status::TooFewRows.code()),
                    _ => continue,
                };
                check(&output.row(cell), &expected);
            }
            if let Some(refit) = refit.as_ref().filter(|_| !is_per_target(statistic)) {
                let actual = match statistic {
                    Statistic::Covariance => output.column(origin.cell).to_vec(),
                    _ => output.row(origin.cell),
                };
                check(&actual, &refit.at_origin(case, statistic, &rows));
            }
        }
    }
}

/// The engine has fast paths for some requests, so the requested statistics vary too.
fn assert_random_cases_equal_refits(seeds: Range<u64>, points: Range<usize>, origins: usize) {
    for seed in seeds {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::random(rng, points.clone());
        if seed % 4 == 3 {
            case.randomise_origins(&mut Rng::with_seed(seed));
        }
        let requested = match rng.u8(0..4) {
            0 => vec![Statistic::Forecast],
            1 => vec![pick_one(rng, &all_statistics())],
            _ => all_statistics(),
        };
        let method =
            pick_one(rng, &[Method::LeastSquares, Method::LeastSquares, Method::Ridge(0.5)]);
        let regression = Regression { method, ..case.regression(&requested) };
        assert_equals_refits(&case, &regression, &case.sample_origins(rng, origins), seed);
    }
}

#[test]
fn short_series_equal_refits_at_every_origin() {
    assert_random_cases_equal_refits(0..400, 1..70, usize::MAX);
}

#[test]
fn series_of_many_runs_equal_refits() {
    assert_random_cases_equal_refits(400..600, 100..700, 60);
}

#[test]
fn series_long_enough_for_the_segment_tree_equal_refits() {
    assert_random_cases_equal_refits(600..680, 2000..9000, 30);
}

#[test]
fn wide_models_equal_refits() {
    for (seed, predictors) in (0..).zip([7, 8, 15, 16, 17, 33, 50, 102]) {
        for window in [Window::Expanding, Window::Sliding(300)] {
            let rng = &mut Rng::with_seed(seed);
            let case = Case { window, ..Case::basic(rng, 900, predictors) };
            for requested in [all_statistics(), vec![Statistic::Forecast]] {
                let regression = case.regression(&requested);
                assert_equals_refits(&case, &regression, &case.sample_origins(rng, 8), seed);
            }
        }
    }
}

#[test]
fn ridge_fits_more_columns_than_rows() {
    let case = Case { window: Window::Sliding(4), ..Case::basic(&mut Rng::with_seed(1), 90, 9) };
    let requested = [Statistic::Forecast, Statistic::Coefficients];
    let regression = Regression {
        method: Method::Ridge(2.0),
        min_obs: MinObs::All(1),
        ..case.regression(&requested)
    };
    assert_equals_refits(&case, &regression, &case.origins(), 1);
}

#[test]
fn an_outlier_has_no_effect_after_it_leaves_the_window() {
    let mut case = Case::basic(&mut Rng::with_seed(2), 1500, 2);
    (case.window, case.predictors[0][100], case.responses[0][101]) =
        (Window::Sliding(400), 1e14, -1e14);
    let regression = case.regression(&all_statistics());
    assert_equals_refits(&case, &regression, &case.origins()[501..], 2);
}

#[test]
fn a_column_is_aliased_only_in_the_windows_where_it_is_dependent() {
    let mut case =
        Case { window: Window::Sliding(30), ..Case::basic(&mut Rng::with_seed(3), 300, 2) };
    let first = case.predictors[0].clone();
    (100..200).for_each(|row| case.predictors[1][row] = 2.0 * first[row] + 1.0);
    let reduced = Case { predictors: vec![first], ..case.clone() };
    let requested = [Statistic::Forecast, Statistic::Rank, Statistic::Status];
    let [full, reduced] = [&case, &reduced].map(|case| run(&case.regression_job(&requested)));

    let aliased = 129..200;
    let forecasts = [&full, &reduced].map(|outputs| &outputs[0].values[aliased.clone()]);
    assert_close(forecasts[0], forecasts[1], format_args!("forecasts"));
    for origin in 5..299 {
        let status = if origin == 199 { Status::NotEstimable } else { Status::Ok };
        assert_eq!(full[1].values[origin], if aliased.contains(&origin) { 2.0 } else { 3.0 });
        assert_eq!(full[2].values[origin], status.code());
    }
}

#[test]
fn an_autoregression_is_iterated_with_its_variance() {
    let mut case =
        Case { targets: Targets::Ahead(4), ..Case::basic(&mut Rng::with_seed(4), 200, 1) };
    let y = &mut case.responses[0];
    (1..200).for_each(|row| y[row] += 0.6 * y[row - 1]);
    case.predictors[0] = [&[f64::NAN], &y[..199]].concat();
    let known = Column::Values(&case.predictors[0]);
    let lags = vec![RecursiveLag { response: 0, lag: 1, slope: Column::Constant(1.0), known }];
    let recursive_lags = vec![RecursiveColumn { term: 1, base: Column::Constant(0.0), lags }];
    let regression = Regression {
        recursive_lags,
        ..case.regression(&[Statistic::Forecast, Statistic::ForecastSd])
    };
    let outputs = run(&case.job(Readout::Regression(regression)));

    for origin in &case.origins()[10..] {
        let refit = Refit::new(&case, &case.training_rows(origin), 0.0);
        let (slope, sigma2) = (refit.beta[1], refit.residual_squares[0] / refit.residual_df);
        let (mut mean, mut error_variance) = (case.responses[0][origin.next - 1], 0.0);
        let mut gradient = DVector::zeros(2);
        for cell in (origin.target_cell..).take(origin.targets.len()) {
            gradient = DVector::from_vec(vec![1.0, mean]) + slope * gradient;
            (mean, error_variance) =
                (refit.beta[0] + slope * mean, 1.0 + slope * slope * error_variance);
            let sd =
                (sigma2 * (error_variance + gradient.dot(&(&refit.covariance * &gradient)))).sqrt();
            let actual = [outputs[0].values[cell], outputs[1].values[cell]];
            assert_close(&actual, &[mean, sd], format_args!("target {cell}"));
        }
    }
}

#[test]
fn results_by_point_are_missing_between_origins() {
    for seed in 0..100 {
        let case = Case::random(&mut Rng::with_seed(seed), 1..400);
        let mut job = case.regression_job(&[Statistic::Rows]);
        (job.output_layout.by_point, job.output_layout.missing) = (true, -1.0);
        let mut expected = vec![-1.0; case.series.iter().map(|series| series.points.len()).sum()];
        for origin in case.origins() {
            expected[origin.next - 1] = case.training_rows(&origin).len() as f64;
        }
        assert_eq!(run(&job)[0].values, expected, "seed {seed}");
    }
}

#[test]
fn each_target_reads_the_columns_that_are_given_for_it() {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let case = Case { targets: Targets::Ahead(3), ..Case::basic(&mut rng, 700, 1) };
        let origins = case.origins();
        let count = origins.iter().map(|origin| origin.targets.len()).sum();
        let mut draw = || (0..count).map(|_| 1.0 + rng.f64()).collect::<Vec<_>>();
        let (x, offset, weights) = (draw(), draw(), draw());
        let regression = Regression {
            offset: Column::ByTarget(&offset),
            target_data: TargetData {
                term_values: vec![(1, &x)],
                weights: Some(Column::ByTarget(&weights)),
            },
            ..case.regression(&[Statistic::Forecast, Statistic::ForecastSd])
        };
        let outputs = run(&case.job(Readout::Regression(regression.clone())));
        for origin in origins[10..].iter().step_by(23) {
            let refit = Refit::new(&case, &case.training_rows(origin), 0.0);
            let sigma2 = refit.residual_squares[0] / refit.residual_df;
            for cell in (origin.target_cell..).take(origin.targets.len()) {
                let point = DVector::from_vec(vec![1.0, x[cell]]);
                let mean = refit.beta[0] + refit.beta[1] * x[cell] + offset[cell];
                let variance_factor =
                    1.0 / weights[cell] + point.dot(&(&refit.covariance * &point));
                let actual = [outputs[0].values[cell], outputs[1].values[cell]];
                assert_close(
                    &actual,
                    &[mean, (sigma2 * variance_factor).sqrt()],
                    format_args!("{cell}"),
                );
            }
        }
        let short = Regression { offset: Column::ByTarget(&offset[1..]), ..regression };
        assert!(case.job(Readout::Regression(short)).prepare().is_err());
    }
}
