//! The origins of a batch of runs, one run per lane, and the rows that enter and leave between
//! them.

use std::array;
use std::ops::Range;

use pulp::Simd;

use crate::readout::output::Sink;
use crate::simd::lanes::{vectorized, zeros, Buffer, Counts, Lanes};
use crate::simd::tile::Tile;
use crate::spec::schedule::{Origin, Run, Schedule};
use crate::sweep::context::Context;

/// An [`Origin`] in each lane.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Cursors {
    pub leave: Counts,
    pub enter: Counts,
    pub first_target: Counts,
    pub targets_end: Counts,
}

impl Cursors {
    #[inline(always)]
    fn set(&mut self, lane: usize, origin: Origin) {
        self.leave[lane] = origin.leave as u32;
        self.enter[lane] = origin.enter as u32;
        self.first_target[lane] = origin.first_target as u32;
        self.targets_end[lane] = (origin.first_target + origin.target_count) as u32;
    }

    /// The number of targets in each lane.
    #[inline(always)]
    pub fn targets(&self) -> Counts {
        array::from_fn(|lane| self.targets_end[lane] - self.first_target[lane])
    }

    #[inline(always)]
    fn parts(&self) -> [Counts; 4] {
        [self.leave, self.enter, self.first_target, self.targets_end]
    }

    /// Applies `combine` element-wise to the cursors of `self` and `other`.
    #[inline(always)]
    fn zip(&self, other: &Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        let combine_lanes =
            |a: &Counts, b: &Counts| array::from_fn(|lane| combine(a[lane], b[lane]));
        Self {
            leave: combine_lanes(&self.leave, &other.leave),
            enter: combine_lanes(&self.enter, &other.enter),
            first_target: combine_lanes(&self.first_target, &other.first_target),
            targets_end: combine_lanes(&self.targets_end, &other.targets_end),
        }
    }
}

pub(crate) struct Origins<S: Simd> {
    simd: S,
    /// The series in each lane.
    pub series: Counts,
    /// One element per origin. A lane with fewer origins repeats its last, with no targets.
    pub cursors: Vec<Cursors>,
    /// The time of each origin. Set only under decay.
    pub times: Buffer<S>,
    /// Whether each cursor advances by either zero or one row at every origin.
    has_unit_step: bool,
}

impl<S: Simd> Origins<S> {
    pub fn new(simd: S) -> Self {
        Self {
            simd,
            series: Counts::default(),
            cursors: Vec::new(),
            times: zeros(simd, 0),
            has_unit_step: false,
        }
    }

    pub fn locate(&mut self, context: &Context, runs: &[(Run, Sink)]) {
        let count = runs.iter().map(|(run, _)| run.origins.len()).max().unwrap_or(0);
        self.series = array::from_fn(|lane| runs.get(lane).map_or(0, |(run, _)| run.series as u32));
        self.cursors.clear();
        let is_linear = self.try_locate_linear(context.schedule, runs, count);
        self.has_unit_step = is_linear && context.schedule.step == 1;
        if !is_linear {
            self.locate_each(context.schedule, runs, count);
        }
        self.times.resize(count, Lanes::zero(self.simd));
        if context.decay.is_some() {
            self.compute_times(context, runs);
        }
    }

    /// Interpolates the cursors between the first and last origins. Returns false unless each has a
    /// constant increment.
    fn try_locate_linear(
        &mut self,
        schedule: &Schedule,
        runs: &[(Run, Sink)],
        count: usize,
    ) -> bool {
        let (mut first, mut last) = (Cursors::default(), Cursors::default());
        for (lane, (run, _)) in runs.iter().enumerate() {
            let ends = schedule.ends(run.series, &run.origins);
            first.set(lane, ends.0);
            last.set(lane, ends.1);
        }
        let moved = last.zip(&first, u32::wrapping_sub);
        let full = (count - 1) * schedule.step;
        let is_linear = schedule.is_linear()
            && runs.iter().all(|(run, _)| run.origins.len() == count)
            && moved.parts().as_flattened().iter().all(|&rows| rows == 0 || rows as usize == full);
        if is_linear {
            let increments = moved.zip(&moved, |rows, _| rows.min(schedule.step as u32));
            vectorized!(self.simd, {
                let mut next = first;
                for _ in 0..count {
                    self.cursors.push(next);
                    next = next.zip(&increments, u32::wrapping_add);
                }
            });
        }
        is_linear
    }

    fn locate_each(&mut self, schedule: &Schedule, runs: &[(Run, Sink)], count: usize) {
        self.cursors.resize(count, Cursors::default());
        for (lane, (run, _)) in runs.iter().enumerate() {
            let mut origin = Origin::default();
            for (k, cursors) in self.cursors.iter_mut().enumerate() {
                origin = if k < run.origins.len() {
                    schedule.origin(run.series, run.origins.start + k)
                } else {
                    Origin { target_count: 0, ..origin }
                };
                cursors.set(lane, origin);
            }
        }
    }

    /// Loads the rows that a `cursor` passes in each of `steps`.
    fn load_cursor_rows(
        &self,
        tile: &mut Tile<S>,
        steps: Range<usize>,
        cursor: impl Fn(&Cursors) -> Counts,
    ) {
        let at = |k: usize| cursor(&self.cursors[k]);
        vectorized!(self.simd, {
            if self.has_unit_step {
                tile.load_unit_steps(steps.clone(), at(steps.start), at(steps.end));
            } else {
                tile.load(steps.start, steps.map(|k| (at(k), at(k + 1))));
            }
        })
    }

    /// Sets `times`. An origin with no preceding row takes the time of its series' latest initial
    /// state.
    fn compute_times(&mut self, context: &Context, runs: &[(Run, Sink)]) {
        let simd = self.simd;
        let (mut first_rows, mut initial_states) = (Lanes::zero(simd), Lanes::zero(simd));
        for (lane, (run, _)) in runs.iter().enumerate() {
            let times =
                context.initial_state_sets().map(|initial_states| initial_states[run.series].time);
            initial_states.as_mut_slice()[lane] = times.reduce(f64::max).unwrap_or(0.0);
            first_rows.as_mut_slice()[lane] = context.schedule.rows(run.series).start as f64;
        }
        vectorized!(simd, {
            for (cursors, time) in self.cursors.iter().zip(self.times.iter_mut()) {
                let entered = Lanes::from_counts(simd, &cursors.enter);
                let latest = match context.data.clock {
                    None => entered - 1.0,
                    Some(clock) => Lanes::from_fn(simd, |lane| {
                        *clock.get((cursors.enter[lane] as usize).wrapping_sub(1)).unwrap_or(&0.0)
                    }),
                };
                *time = entered.greater_than(first_rows).select(latest, initial_states);
            }
        });
        for (lane, (run, _)) in runs.iter().enumerate() {
            let Some(listed) = context.schedule.explicit_origin_times(run.series) else { continue };
            for (k, time) in (run.origins.start..).zip(self.times.iter_mut()) {
                time.as_mut_slice()[lane] = listed[k.min(run.origins.end - 1)];
            }
        }
        if context.schedule.embargo > 0 {
            self.compute_embargoed_times(context, runs);
        }
    }

    /// Sets each origin's time to that of its last embargoed row, which follows all its training
    /// rows.
    fn compute_embargoed_times(&mut self, context: &Context, runs: &[(Run, Sink)]) {
        for (lane, (run, _)) in runs.iter().enumerate() {
            for (k, time) in (run.origins.start..).zip(self.times.iter_mut()) {
                let k = k.min(run.origins.end - 1);
                if let Some(row) = context.schedule.last_embargoed_row(run.series, k) {
                    time.as_mut_slice()[lane] =
                        context.data.clock.map_or(row as f64, |clock| clock[row]);
                }
            }
        }
    }
}

/// Step `k` holds origin `k`'s targets, and the rows that leave or enter before origin `k + 1`.
pub(crate) struct Tiles<'a, S: Simd> {
    simd: S,
    pub leaving: Tile<'a, S>,
    /// `None` if the entering rows are the targets.
    entering: Option<Tile<'a, S>>,
    pub targets: Tile<'a, S>,
}

impl<'a, S: Simd> Tiles<'a, S> {
    pub fn new(simd: S, context: &'a Context<'a>) -> Self {
        let tile = |extras| Tile::new(simd, context.data, extras);
        let extras = context.readout.target_columns(context.data);
        let entering = (!context.schedule.targets_enter_next()).then(|| tile(&[]));
        Self { simd, leaving: tile(&[]), entering, targets: tile(&extras) }
    }

    #[inline(always)]
    pub fn entered(&self) -> &Tile<'a, S> {
        self.entering.as_ref().unwrap_or(&self.targets)
    }

    pub fn load(&mut self, origins: &Origins<S>, steps: Range<usize>) {
        let (first, cursors) = (steps.start, &origins.cursors);
        // The last origin has targets, but no rows move after it.
        let moves = first..steps.end.min(cursors.len() - 1);
        origins
            .load_cursor_rows(&mut self.leaving, moves.clone(), |step_cursors| step_cursors.leave);
        if let Some(entering) = &mut self.entering {
            origins.load_cursor_rows(entering, moves, |step_cursors| step_cursors.enter);
        }
        let (step_cursors, last) = (&cursors[steps.clone()], &cursors[steps.end - 1]);
        let counts = last.targets();
        let is_single =
            step_cursors[0].targets() == counts && counts.iter().all(|&count| count <= 1);
        vectorized!(self.simd, {
            if origins.has_unit_step && is_single {
                let ends = array::from_fn(|lane| {
                    step_cursors[0].first_target[lane] + counts[lane] * step_cursors.len() as u32
                });
                self.targets.load_unit_steps(steps, step_cursors[0].first_target, ends);
            } else {
                self.targets
                    .load(first, step_cursors.iter().map(|k| (k.first_target, k.targets_end)));
            }
        })
    }
}
