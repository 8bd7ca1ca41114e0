//! Compares calendar windows with a binary search. The R tests compare the shifts with lubridate.

use chrono::{DateTime, Datelike};
use fastrand::Rng;
use rollfit_core::{CancellationToken, Pool};
use rollfit_stats::{months_since_1970, Shift, Zone};

fn previous_month_shift(zone: Zone) -> Shift {
    Shift { months: -1, days: 0.0, elapsed: 0.0, day: 24.0, keeps_month_end: false, zone }
}

#[test]
fn a_month_before_its_last_days_is_the_end_of_the_one_before() {
    // In hours. 28 March 2024 is day 19,810, and 29 February is day 19,782.
    let mut shift_fn = previous_month_shift(Zone::new(&[], &[0.0]).unwrap()).shift_fn();
    let moved =
        [19_810, 19_811, 19_812, 19_813, 19_814].map(|day| shift_fn(f64::from(24 * day + 5)));
    assert_eq!(moved, [19_781, 19_782, 19_782, 19_782, 19_783].map(|day| f64::from(24 * day + 5)));
    assert!(shift_fn(1e18).is_nan());
}

#[test]
fn window_starts_equal_a_search_even_when_they_step_back() {
    let rng = &mut Rng::with_seed(1);
    let changes: Vec<_> = (1..40).map(|i| f64::from(i) * 4380.0).collect();
    let offsets: Vec<_> = (0..40).map(|i| f64::from(i % 2)).collect();
    let shift = previous_month_shift(Zone::new(&changes, &offsets).unwrap());
    let series = [0..120, 120..120, 120..121, 121..70_000, 70_000..110_000, 110_000..110_000];
    let mut times = Vec::new();
    for points in &series {
        times.extend((0..points.len()).map(|point| 2.0 * point as f64 + rng.f64()));
    }
    let mut starts = vec![-1; times.len()];
    let cancellation = CancellationToken::default();
    shift
        .window_starts(&times, &series, &mut starts, &Pool::new(Some(3), &cancellation, &|_| true))
        .unwrap();
    for points in series {
        for point in points.clone() {
            let cutoff = shift.shift_fn()(times[point]);
            let before = times[points.clone()].partition_point(|&time| time <= cutoff);
            assert_eq!(starts[point] as usize, points.start + before);
        }
    }
    assert!(!starts[121..70_000].is_sorted());
}

#[test]
fn months_are_those_of_chrono() {
    for day in -800_000..200_000 {
        let date = DateTime::from_timestamp(day * 86_400, 0).unwrap();
        let months = f64::from((date.year() - 1970) * 12 + date.month0() as i32);
        let mut actual = [0.0; 2];
        months_since_1970(&[day as f64, day as f64 + 0.9], &mut actual);
        assert_eq!(actual, [months; 2]);
    }
}
