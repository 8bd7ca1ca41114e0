//! A brute-force reference for the rows of each origin.

use std::ops::Range;

use fastrand::Rng;
use rollfit_core::{Series, Targets};

use crate::case::{Case, Window};

pub struct Origin {
    /// The origin's index among all origins. `target_cell` is its first target's among all targets.
    pub cell: usize,
    pub target_cell: usize,
    /// The first time point after the origin.
    pub next: usize,
    pub targets: Range<usize>,
    points: Range<usize>,
}

/// A training row, with its case weight and decay weight.
pub struct TrainingRow {
    pub row: usize,
    pub weight: f64,
    pub decay: f64,
}

impl Case {
    pub fn origins(&self) -> Vec<Origin> {
        let (mut all, mut target_cell) = (Vec::new(), 0);
        for Series { points, n_train, origin_count, offsets } in &self.series {
            let even = || (0..*origin_count).map(|k| k * self.step).collect();
            for offset in offsets.clone().unwrap_or_else(even) {
                let next = points.start + n_train + offset;
                let targets = self.rows_of(match self.targets {
                    Targets::Ahead(horizon) => next..points.end.min(next + horizon),
                    Targets::Only(h) => points.end.min(next + h - 1)..points.end.min(next + h),
                    Targets::Current => next - 1..next,
                });
                let (cell, count) = (all.len(), targets.len());
                all.push(Origin { cell, target_cell, next, targets, points: points.clone() });
                target_cell += count;
            }
        }
        all
    }

    /// Samples about `count` origins, half of them at the boundaries of runs and segment tree
    /// blocks.
    pub fn sample_origins(&self, rng: &mut Rng, count: usize) -> Vec<Origin> {
        let mut origins = self.origins();
        let sample_fraction = count as f64 / origins.len() as f64 / 2.0;
        origins.retain(|origin| {
            let is_edge = (origin.next + 1) % 64 <= 2;
            rng.f64() < if is_edge { 20.0 * sample_fraction } else { sample_fraction }
        });
        origins
    }

    pub fn training_rows(&self, origin: &Origin) -> Vec<TrainingRow> {
        let next = origin.next;
        let is_in_window = |&point: &usize| match &self.window {
            Window::Expanding => point < next,
            Window::Sliding(width) => point < next && next - point <= *width,
            Window::From(starts) => (starts[next - 1] as usize..next).contains(&point),
            Window::LeaveOut(gap) => point + gap < next || point >= next + self.step + gap,
        };
        let is_usable = |&row: &usize| {
            let mut columns = self.predictors.iter().chain(&self.responses);
            self.weights[row] > 0.0 && columns.all(|column| !column[row].is_nan())
        };
        let now = self.time(self.rows_of(0..next).end - 1);
        let weigh = |row: usize| TrainingRow {
            row,
            weight: self.weights[row],
            decay: 0.5_f64.powf(self.log2_decay * (now - self.time(row))),
        };
        let points = origin.points.clone().filter(is_in_window);
        points
            .flat_map(|point| self.rows_of(point..point + 1))
            .filter(is_usable)
            .map(weigh)
            .collect()
    }

    /// A row of the model matrix.
    pub fn x(&self, row: usize) -> Vec<f64> {
        let predictors = self.predictors.iter().map(|column| column[row]);
        self.intercept.then_some(1.0).into_iter().chain(predictors).collect()
    }
}
