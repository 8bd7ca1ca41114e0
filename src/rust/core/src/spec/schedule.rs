//! The training rows and targets of each origin, and the partition of origins into runs.

use std::ops::Range;

use crate::spec::error::{require, InvalidInput};
use crate::spec::limits::LIMITS;

/// One series, and its origins.
#[derive(Clone, Debug)]
pub struct Series {
    /// The range of its time points, indexed across all series.
    pub points: Range<usize>,
    /// The number of time points before the first origin.
    pub n_train: usize,
    /// The number of origins, which are `step` time points apart.
    pub origin_count: usize,
    /// Overrides `step`: each origin's distance in time points from the first, increasing from
    /// zero. Either all series have offsets or none does, and they cannot be combined with
    /// `by_point`.
    pub offsets: Option<Vec<usize>>,
}

/// The training rows `first[k]..end[k]` of each origin `k` of one series, indexed across all
/// series.
#[derive(Clone, Copy, Debug)]
pub struct Windows<'a> {
    /// Each origin's first row.
    pub first: &'a [i32],
    /// Each origin's end row, exclusive.
    pub end: &'a [i32],
    /// The time at which each origin's decay weights are evaluated. It defaults to the time of the
    /// last training row, and must not be earlier.
    pub time: Option<&'a [f64]>,
}

impl Windows<'_> {
    fn are_within(&self, rows: Range<usize>, origin_count: usize) -> bool {
        let Self { first, end, time } = *self;
        let fits = |(&first, &end)| [rows.start as i32, first, end, rows.end as i32].is_sorted();
        (first.len(), end.len()) == (origin_count, origin_count)
            && first.iter().zip(end).all(fits)
            && time
                .is_none_or(|time| time.len() == origin_count && time.iter().all(|t| t.is_finite()))
    }

    /// Whether `first`, `end` or `time` decreases from origin `k - 1` to origin `k`.
    fn moves_backward(&self, k: usize) -> bool {
        self.first[k] < self.first[k - 1]
            || self.end[k] < self.end[k - 1]
            || self.time.is_some_and(|time| time[k] < time[k - 1])
    }
}

/// States that another job has stored, each of which any number of origins may use.
#[derive(Clone, Copy, Debug)]
pub struct SharedStates<'a> {
    /// The concatenated states from [`Readout::State`](crate::Readout::State).
    pub states: &'a [f64],
    /// The one-based index in `states` for each origin, ordered by series.
    pub state_indices: &'a [i32],
}

/// The training set of an origin.
#[derive(Clone, Debug)]
pub enum Training<'a> {
    /// All time points before the origin.
    Expanding,
    /// This number of time points before the origin.
    Sliding(usize),
    /// For each time point, the index of the first time point in its window.
    From(&'a [i32]),
    /// The entire series except the next `step` time points and `gap` more on either side.
    LeaveOut {
        /// The number of time points on either side that are neither trained on nor forecast.
        gap: usize,
    },
    /// Explicit row ranges for the origins of each series. Such origins have no time point, and so
    /// no targets.
    Listed(Vec<Windows<'a>>),
    /// No rows: each origin uses a stored state, to which no decay is applied.
    Shared(SharedStates<'a>),
}

/// The time points that an origin forecasts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Targets {
    /// This number of following time points, truncated at the end of the series.
    Ahead(usize),
    /// Only the time point at this horizon, if the series has it.
    Only(usize),
    /// The last time point before the origin.
    Current,
}

/// The origins of a job, and the rows that belong to each.
#[derive(Clone, Debug)]
pub struct Schedule<'a> {
    /// The series in row order. They must cover all rows without gaps.
    pub series: Vec<Series>,
    /// The first row of each time point, and then the number of rows. By default a time point is
    /// one row.
    pub point_rows: Option<&'a [i32]>,
    /// The number of time points between consecutive origins.
    pub step: usize,
    /// What each origin trains on.
    pub training: Training<'a>,
    /// The number of time points at the end of an expanding or sliding window that are excluded
    /// from training. Decay is still measured from the origin.
    pub embargo: usize,
    /// What each origin forecasts.
    pub targets: Targets,
}

/// An origin's rows. A window trains on `leave..enter`, and a leave-out fit on all rows except
/// `enter..leave`. Within a run, both cursors are nondecreasing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    pub leave: usize,
    pub enter: usize,
    pub first_target: usize,
    pub target_count: usize,
}

/// Consecutive origins of one series: the work of one lane.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub series: usize,
    pub origins: Range<usize>,
    pub target_count: usize,
    /// The total origin count of all earlier runs. `target_offset` is their total target count.
    pub origin_offset: usize,
    pub target_offset: usize,
}

impl Schedule<'_> {
    /// Fails if the schedule is inconsistent, or refers to a row outside `0..row_count`.
    pub(crate) fn validate(&self, row_count: usize, by_point: bool) -> Result<(), InvalidInput> {
        let point_count = self.point_count();
        require(point_count <= LIMITS.max_rows, "points")?;
        let covers_rows = match self.point_rows {
            Some(starts) => {
                starts.len() == point_count + 1
                    && starts.is_sorted()
                    && (starts[0], starts[point_count]) == (0, row_count as i32)
            }
            None => point_count == row_count,
        };
        require(covers_rows, "points")?;
        require((1..=LIMITS.max_rows).contains(&self.step), "step")?;
        require(!matches!(self.targets, Targets::Ahead(h) if h > LIMITS.max_rows), "targets")?;
        let is_out_of_range = |h| !(1..=LIMITS.max_rows).contains(&h);
        require(!matches!(self.targets, Targets::Only(h) if is_out_of_range(h)), "targets")?;
        require(
            !matches!(self.training, Training::LeaveOut { gap } if gap > LIMITS.max_rows),
            "gap",
        )?;

        let has_window =
            matches!(self.training, Training::Expanding | Training::Sliding(_) | Training::From(_));
        require(self.embargo == 0 || has_window, "embargo")?;
        require(self.has_constant_step() || !(by_point || self.leaves_out()), "offsets")?;

        if let Training::Listed(windows) = &self.training {
            let has_no_targets = self.targets == Targets::Ahead(0) && !by_point;
            require(has_no_targets && windows.len() == self.series.len(), "windows")?;
        }

        let mut start = 0;
        for (index, series) in self.series.iter().enumerate() {
            require(series.points.start == start && series.points.end >= start, "series")?;
            require(series.offsets.is_none() == self.has_constant_step(), "offsets")?;
            if let Training::Listed(windows) = &self.training {
                require(series.points.end <= point_count, "series")?;
                require(
                    windows[index].are_within(self.rows(index), series.origin_count),
                    "windows",
                )?;
            } else if let Some(last_index) = series.origin_count.checked_sub(1) {
                let span = match &series.offsets {
                    None => last_index.saturating_mul(self.step),
                    Some(offsets) => {
                        let is_increasing =
                            offsets.first() == Some(&0) && offsets.is_sorted_by(|a, b| a < b);
                        require(is_increasing && offsets.len() == series.origin_count, "offsets")?;
                        offsets[last_index]
                    }
                };
                let last = span.saturating_add(series.n_train);
                require(
                    last <= series.points.len() && series.n_train >= usize::from(by_point),
                    "origins",
                )?;
            }
            if let Training::From(first) = self.training {
                let within = |point: usize| (start..=point).contains(&(first[point] as usize));
                require(first.len() == point_count && series.points.end <= point_count, "window")?;
                require(series.points.clone().all(within), "window")?;
            }
            start = series.points.end;
        }
        Ok(())
    }

    #[inline(always)]
    fn row(&self, point: usize) -> usize {
        self.point_rows.map_or(point, |rows| rows[point] as usize)
    }

    pub(crate) fn rows(&self, series: usize) -> Range<usize> {
        let points = &self.series[series].points;
        self.row(points.start)..self.row(points.end)
    }

    /// The row range of each time point that starts within `rows`. Requires `point_rows`.
    pub(crate) fn points_within(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> + '_ {
        let starts = self.point_rows.unwrap_or_default();
        let first = starts.partition_point(|&start| (start as usize) < rows.start);
        let points = starts[first..].windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        points.take_while(move |point| point.start < rows.end)
    }

    /// The exclusive end row of the time point that contains `row`.
    #[inline(always)]
    pub(crate) fn point_end(&self, row: usize) -> usize {
        self.point_rows.map_or(row + 1, |starts| {
            starts[starts.partition_point(|&start| start as usize <= row)] as usize
        })
    }

    /// Estimates the sum of the window lengths, in rows, over the origins of `run`.
    pub(crate) fn window_rows(&self, run: &Run) -> usize {
        let (first, last) = self.ends(run.series, &run.origins);
        (first.enter - first.leave).max(last.enter - last.leave).saturating_mul(run.origins.len())
    }

    pub(crate) fn point_count(&self) -> usize {
        self.series.last().map_or(0, |series| series.points.end)
    }

    pub(crate) fn origin_count(&self) -> usize {
        self.series.iter().map(|series| series.origin_count).sum()
    }

    pub(crate) fn leaves_out(&self) -> bool {
        matches!(self.training, Training::LeaveOut { .. })
    }

    fn has_constant_step(&self) -> bool {
        self.series.first().is_none_or(|series| series.offsets.is_none())
    }

    /// Whether every cursor advances by either zero or `step` rows per origin.
    pub(crate) fn is_linear(&self) -> bool {
        self.has_constant_step()
            && self.point_rows.is_none()
            && !matches!(self.training, Training::From(_) | Training::Listed(_))
    }

    /// Whether each origin's targets are exactly the rows that enter before the next origin.
    pub(crate) fn targets_enter_next(&self) -> bool {
        self.targets == Targets::Ahead(self.step)
            && self.has_constant_step()
            && self.embargo == 0
            && !matches!(self.training, Training::LeaveOut { gap: 1.. })
    }

    /// Whether origins are one row apart, and each forecasts only the next row.
    pub(crate) fn forecasts_each_row(&self) -> bool {
        self.step == 1 && self.point_rows.is_none() && self.targets_enter_next()
    }

    /// The first time point after origin `k`.
    #[inline(always)]
    pub(crate) fn next_point(&self, series: usize, k: usize) -> usize {
        let series = &self.series[series];
        let offset = series.offsets.as_ref().map_or(k * self.step, |offsets| offsets[k]);
        series.points.start + series.n_train + offset
    }

    #[inline(always)]
    pub(crate) fn origin(&self, series: usize, k: usize) -> Origin {
        let Range { start, end } = self.series[series].points;
        let next = self.next_point(series, k);
        let points_before = |count: usize| next.saturating_sub(count).max(start);
        let (leave, enter) = match self.training {
            Training::Listed(ref windows) => {
                let Windows { first, end, .. } = windows[series];
                let (leave, enter) = (first[k] as usize, end[k] as usize);
                return Origin { leave, enter, first_target: enter, target_count: 0 };
            }
            Training::Shared(_) => (start, start),
            Training::Sliding(window) => (points_before(window), next),
            Training::From(first) if next > start => (first[next - 1] as usize, next),
            Training::From(_) | Training::Expanding => (start, next),
            Training::LeaveOut { gap } => ((next + self.step + gap).min(end), points_before(gap)),
        };
        let enter = if self.embargo > 0 { points_before(self.embargo).max(leave) } else { enter };
        let (first, last) = match self.targets {
            Targets::Ahead(horizon) => (next, (next + horizon).min(end)),
            Targets::Only(horizon) => ((next + horizon - 1).min(end), (next + horizon).min(end)),
            Targets::Current => (points_before(1), next),
        };
        let first_target = self.row(first);
        Origin {
            leave: self.row(leave),
            enter: self.row(enter),
            first_target,
            target_count: self.row(last) - first_target,
        }
    }

    /// The last row before origin `k`, if the embargo excludes that row from training.
    pub(crate) fn last_embargoed_row(&self, series: usize, k: usize) -> Option<usize> {
        let end = self.row(self.next_point(series, k));
        (self.embargo > 0 && end > self.rows(series).start).then(|| end - 1)
    }

    /// The explicit time of each origin of `series`, if there are any.
    pub(crate) fn explicit_origin_times(&self, series: usize) -> Option<&[f64]> {
        let Training::Listed(windows) = &self.training else { return None };
        windows[series].time
    }

    pub(crate) fn shared_states(&self) -> Option<SharedStates<'_>> {
        let Training::Shared(shared) = self.training else { return None };
        Some(shared)
    }

    pub(crate) fn ends(&self, series: usize, origins: &Range<usize>) -> (Origin, Origin) {
        (self.origin(series, origins.start), self.origin(series, origins.end - 1))
    }

    /// The training rows common to all origins of `run`, as at most two ranges.
    pub(crate) fn shared_rows(&self, run: &Run) -> [Range<usize>; 2] {
        let (first, last) = self.ends(run.series, &run.origins);
        if self.leaves_out() {
            let rows = self.rows(run.series);
            [rows.start..first.enter, last.leave..rows.end]
        } else {
            [last.leave.min(first.enter)..first.enter, 0..0]
        }
    }

    fn count_targets(&self, series: usize, origins: &Range<usize>) -> usize {
        let (first, last) = self.ends(series, origins);
        if self.targets_enter_next() {
            last.first_target + last.target_count - first.first_target
        } else if self.targets == Targets::Ahead(0) {
            0
        } else {
            origins.clone().map(|k| self.origin(series, k).target_count).sum()
        }
    }

    /// The first of `origins` whose window moves backward. A calendar window can do so at month
    /// ends and clock changes.
    fn find_backward_move(&self, series: usize, origins: &Range<usize>) -> Option<usize> {
        if let Training::Listed(windows) = &self.training {
            return (origins.start + 1..origins.end).find(|&k| windows[series].moves_backward(k));
        }
        let Training::From(first) = self.training else { return None };
        let [from, to] = [origins.start, origins.end - 1].map(|k| self.next_point(series, k));
        if first[from.saturating_sub(1)..to].is_sorted() {
            return None;
        }
        let leave = |k| self.origin(series, k).leave;
        (origins.start + 1..origins.end).find(|&k| leave(k) < leave(k - 1))
    }

    /// Partitions the origins into runs of at most `max_run_length`. The partition depends only on
    /// the data's size, so results do not depend on the thread count.
    pub(crate) fn runs(&self, max_run_length: usize) -> Vec<Run> {
        // A run's rows are held in tiles, so long steps, ties and horizons shorten the run.
        let max_rows = (4 * max_run_length).min(2048).max(max_run_length);
        let (mut runs, mut origin_offset, mut target_offset) = (Vec::new(), 0, 0);
        for (index, series) in self.series.iter().enumerate() {
            let aligned = self.has_constant_step()
                && self.step == 1
                && series.origin_count > 4 * max_run_length;
            let mut start = 0;
            while start < series.origin_count {
                // Starting at a multiple of `max_run_length` aligns the run with the tree's blocks.
                let misalignment =
                    if aligned { self.next_point(index, start) % max_run_length } else { 0 };
                let mut origins =
                    start..series.origin_count.min(start + max_run_length - misalignment);
                origins.end = self.find_backward_move(index, &origins).unwrap_or(origins.end);
                while origins.len() > 1 && {
                    let (first, last) = self.ends(index, &origins);
                    let moved = (last.enter - first.enter).max(last.leave - first.leave);
                    moved.max(origins.len() * first.target_count) > max_rows
                } {
                    origins.end -= origins.len() / 2;
                }
                start = origins.end;
                let target_count = self.count_targets(index, &origins);
                let origin_count = origins.len();
                runs.push(Run {
                    series: index,
                    origins,
                    target_count,
                    origin_offset,
                    target_offset,
                });
                origin_offset += origin_count;
                target_offset += target_count;
            }
        }
        runs
    }
}
