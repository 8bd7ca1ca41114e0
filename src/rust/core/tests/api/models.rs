//! Compares the matrix regressions with least squares by nalgebra.

use std::ops::Range;

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};
use rollfit_core::{
    Error, InvalidInput, Method, OnlineRegression, Options, RollingRegression, RunError,
};

use crate::case::{assert_close, draw_noise, pick_one};

struct Problem {
    x: DMatrix<f64>,
    y: DVector<f64>,
    options: Options,
}

impl Problem {
    fn random(rng: &mut Rng) -> Self {
        let (rows, predictors) = (rng.usize(30..120), rng.usize(1..5));
        let options = Options {
            intercept: rng.bool(),
            decay: pick_one(rng, &[1.0, 0.9]),
            method: pick_one(rng, &[Method::LeastSquares, Method::Ridge(0.7)]),
            min_obs: Some(8),
        };
        let mut y = DVector::from_vec(draw_noise(rng, rows));
        y[rng.usize(10..rows)] = f64::NAN;
        Self {
            x: DMatrix::from_vec(rows, predictors, draw_noise(rng, rows * predictors)),
            y,
            options,
        }
    }

    fn model_matrix(&self) -> DMatrix<f64> {
        self.x.clone().insert_columns(0, usize::from(self.options.intercept), 1.0)
    }

    fn refit(&self, rows: Range<usize>) -> DVector<f64> {
        let x = self.model_matrix();
        let (mut a, mut b) = (DMatrix::zeros(x.ncols(), x.ncols()), DVector::zeros(x.ncols()));
        if rows.len() < 8 {
            return b.add_scalar(f64::NAN);
        }
        for row in rows.clone().filter(|&row| !self.y[row].is_nan()) {
            let weighted =
                x.row(row).transpose() * self.options.decay.powi((rows.end - 1 - row) as i32);
            a += &weighted * x.row(row);
            b += weighted * self.y[row];
        }
        if let Method::Ridge(penalty) = self.options.method {
            (usize::from(self.options.intercept)..x.ncols()).for_each(|j| a[(j, j)] += penalty);
        }
        a.cholesky().unwrap().solve(&b)
    }
}

#[test]
fn a_rolling_regression_equals_refits() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (problem, window) = (Problem::random(rng), pick_one(rng, &[None, Some(12), Some(25)]));
        let fit = RollingRegression::fit(&problem.x, &problem.y, window, problem.options).unwrap();
        let refit = |end: usize| problem.refit(end.saturating_sub(window.unwrap_or(end))..end);
        assert_eq!(
            (fit.coefficients.nrows(), fit.forecasts.len()),
            (problem.y.len(), problem.y.len())
        );
        for (row, x) in problem.model_matrix().row_iter().enumerate() {
            let context = format!("seed {seed}, row {row}");
            let coefficients = fit.coefficients.row(row).transpose();
            assert_close(
                coefficients.as_slice(),
                refit(row + 1).as_slice(),
                format_args!("{context}"),
            );
            assert_close(
                &[fit.forecasts[row]],
                (x * refit(row)).as_slice(),
                format_args!("{context}"),
            );
        }
    }
}

#[test]
fn an_online_regression_equals_one_fit_for_any_chunking() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let problem = Problem::random(rng);
        let Problem { x, y, options } = &problem;
        let (mut model, mut end) = (OnlineRegression::new(x.ncols(), *options).unwrap(), 0);
        while end < y.len() {
            let rows = pick_one(rng, &[0, 1, 3, 20]).min(y.len() - end);
            model.update(&x.rows(end, rows).into(), &y.rows(end, rows).into()).unwrap();
            end += rows;
            let beta = problem.refit(0..end);
            let (coefficients, forecasts) =
                (model.coefficients().unwrap(), model.predict(x).unwrap());
            assert_close(coefficients.as_slice(), beta.as_slice(), format_args!("seed {seed}"));
            let expected = problem.model_matrix() * beta;
            assert_close(forecasts.as_slice(), expected.as_slice(), format_args!("seed {seed}"));
        }
    }
}

#[test]
fn invalid_input_is_named_and_leaves_the_model_unchanged() {
    let (x, y) =
        (DMatrix::from_vec(3, 1, vec![0.0, 1.0, 2.0]), DVector::from_vec(vec![1.0, 3.0, 5.0]));
    let invalid = |part| Some(Error::InvalidInput(InvalidInput(part)));
    let fit = |window, options| RollingRegression::fit(&x, &y, window, options).err();
    let options = Options::default();
    assert_eq!(fit(Some(0), options), invalid("window"));
    assert_eq!(fit(None, Options { decay: 1.5, ..options }), invalid("decay"));
    assert_eq!(fit(None, Options { method: Method::Ridge(-1.0), ..options }), invalid("ridge"));

    let mut model = OnlineRegression::new(1, options).unwrap();
    model.update(&x, &y).unwrap();
    assert_eq!(model.update(&x, &y.push(7.0)).err(), invalid("y"));
    assert_eq!(model.update(&x.add_scalar(f64::INFINITY), &y).err(), invalid("x"));
    assert_eq!(model.predict(&x.transpose()).err(), invalid("x"));
    let overflow = model.update(&(&x * 1e200), &y).unwrap_err();
    assert_eq!(overflow, Error::RunError(RunError::Overflow));
    assert!(Box::<dyn std::error::Error>::from(overflow).to_string().contains("overflows"));
    assert_close(model.coefficients().unwrap().as_slice(), &[1.0, 2.0], format_args!("the model"));
}
