//! Compares subset selection with a refit of every candidate.

use fastrand::Rng;
use rollfit_core::{
    CancellationToken, Criterion, InstructionSet, InvalidInput, Method, OptionalTerm, Pool,
    Readout, Regression, Selection, Statistic, Subsets,
};

use crate::case::{all_statistics, assert_close, pick_one, run, run_on, Case};
use crate::regression::{is_per_target, Refit};
use crate::windows::TrainingRow;

/// The first column is fixed, and the others are assigned to terms at random.
fn random_terms(rng: &mut Rng, term_count: usize) -> Vec<OptionalTerm> {
    let mut free: Vec<_> = (1..term_count).filter(|_| rng.f64() < 0.8).collect();
    if rng.bool() {
        rng.shuffle(&mut free);
    }
    let mut optional = Vec::new();
    while !free.is_empty() {
        let columns: Vec<_> = free.drain(..rng.usize(1..=free.len())).collect();
        let prefix_lengths = (1..=columns.len())
            .filter(|&prefix_length| prefix_length == columns.len() || rng.bool());
        optional.push(OptionalTerm { prefix_lengths: prefix_lengths.collect(), columns });
    }
    optional
}

fn candidates(term_count: usize, optional: &[OptionalTerm]) -> Vec<Vec<usize>> {
    optional.iter().fold(
        vec![(0..term_count).collect()],
        |models, OptionalTerm { columns, prefix_lengths }| {
            let cut = |model: &Vec<usize>, prefix_length: usize| {
                model.iter().copied().filter(|j| !columns[prefix_length..].contains(j)).collect()
            };
            [0].iter()
                .chain(prefix_lengths)
                .flat_map(|&s| models.iter().map(move |m| cut(m, s)))
                .collect()
        },
    )
}

/// The case with only these `columns` and one response.
fn restrict_case(case: &Case, columns: &[usize], response: usize) -> Case {
    let indices = columns.iter().filter_map(|j| j.checked_sub(usize::from(case.intercept)));
    let predictors = indices.map(|j| case.predictors[j].clone()).collect();
    Case { predictors, responses: vec![case.responses[response].clone()], ..case.clone() }
}

fn score(case: &Case, rows: &[TrainingRow], criterion: Statistic) -> f64 {
    let refit = Refit::new(case, rows, 0.0);
    let has_residual_df =
        refit.at_origin(case, Statistic::EffectiveRows, rows)[0] > case.term_count() as f64;
    if has_residual_df {
        refit.at_origin(case, criterion, rows)[0]
    } else {
        f64::INFINITY
    }
}

fn subset_regression(
    case: &Case,
    criterion: Criterion,
    optional: &[OptionalTerm],
) -> Regression<'static> {
    let selection = Selection::Subsets(Subsets { criterion, optional: optional.to_vec() });
    Regression { selection, ..case.regression(&all_statistics()) }
}

#[test]
fn every_statistic_is_that_of_the_best_refit() {
    use Statistic::{Aic, Aicc, Bic, Coefficients, Covariance, EffectiveRows, Rows, StdErrors};
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::random(rng, 20..200);
        for column in &mut case.predictors {
            if rng.bool() {
                rng.shuffle(column);
            }
        }
        let (term_count, optional) = (case.term_count(), random_terms(rng, case.term_count()));
        let (criterion, by) =
            pick_one(rng, &[(Criterion::Aic, Aic), (Criterion::Aicc, Aicc), (Criterion::Bic, Bic)]);
        let outputs =
            run(&case.job(Readout::Regression(subset_regression(&case, criterion, &optional))));
        let models = candidates(term_count, &optional);
        for origin in case.sample_origins(rng, 8) {
            let rows = case.training_rows(&origin);
            for r in (0..case.responses.len()).filter(|_| rows.len() >= term_count + 2) {
                let rank = |model: &Vec<usize>| score(&restrict_case(&case, model, r), &rows, by);
                let best = models.iter().min_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap();
                let best_case = restrict_case(&case, best, r);
                let refit = Refit::new(&best_case, &rows, 0.0);
                for (statistic, output) in all_statistics().into_iter().zip(&outputs) {
                    let check = |actual: &[f64], expected: &[f64]| {
                        assert_close(actual, expected, format_args!("seed {seed}, {statistic:?}"))
                    };
                    if is_per_target(statistic) {
                        for (cell, row) in (origin.target_cell..).zip(origin.targets.clone()) {
                            check(
                                &[output.row(cell)[r]],
                                &refit.at_target(&best_case, statistic, row),
                            );
                        }
                        continue;
                    }
                    let expected = refit.at_origin(&best_case, statistic, &rows);
                    match statistic {
                        Coefficients | StdErrors => {
                            let absent = if statistic == StdErrors { f64::NAN } else { 0.0 };
                            let mut all = vec![absent; term_count];
                            best.iter().zip(expected).for_each(|(&j, value)| all[j] = value);
                            check(&output.row(origin.cell)[r * term_count..][..term_count], &all);
                        }
                        Covariance => {
                            let block = output.column(r * case.origins().len() + origin.cell);
                            let included: Vec<_> =
                                block.iter().copied().filter(|v| !v.is_nan()).collect();
                            check(&included, &expected);
                        }
                        Rows | EffectiveRows => check(&output.row(origin.cell), &expected),
                        _ => check(&[output.row(origin.cell)[r]], &expected),
                    }
                }
            }
        }
    }
}

#[test]
fn every_instruction_set_selects_the_same_terms() {
    let rng = &mut Rng::with_seed(1);
    let case = Case::basic(rng, 300, 6);
    let mut regression = subset_regression(&case, Criterion::Bic, &random_terms(rng, 7));
    regression.requested = vec![Statistic::Coefficients];
    let (job, cancellation) =
        (case.job(Readout::Regression(regression)), CancellationToken::default());
    for set in InstructionSet::available() {
        let outputs = run_on(&job, set, &Pool::inline(&cancellation)).unwrap();
        assert_close(&outputs[0].values, &run(&job)[0].values, format_args!("{set:?}"));
    }
}

#[test]
fn malformed_subsets_are_rejected() {
    let case = Case::basic(&mut Rng::with_seed(1), 5, 30);
    let term = |columns: &[usize], prefix_lengths: &[usize]| OptionalTerm {
        columns: columns.to_vec(),
        prefix_lengths: prefix_lengths.to_vec(),
    };
    let validation_error = |regression| case.job(Readout::Regression(regression)).prepare().err();
    for optional in [
        vec![term(&[0], &[1])],
        vec![term(&[31], &[1])],
        vec![term(&[1], &[])],
        vec![term(&[1], &[2])],
        vec![term(&[1, 2], &[2, 1])],
        vec![term(&[1], &[1]), term(&[1], &[1])],
        (1..=30).map(|j| term(&[j], &[1])).collect(),
    ] {
        assert_eq!(
            validation_error(subset_regression(&case, Criterion::Aic, &optional)),
            Some(InvalidInput("select"))
        );
    }
    let valid = subset_regression(&case, Criterion::Aic, &[term(&[1], &[1])]);
    assert_eq!(
        validation_error(Regression { method: Method::Ridge(1.0), ..valid }),
        Some(InvalidInput("ridge"))
    );
}
