//! Time grids, against enumerations of their times.

use rollfit_stats::{infer_grid, TimeScale, Zone, ALL_WEEKDAYS};

/// Monday 6 January 2020, in days since 1970.
const MONDAY: i32 = 18_267;

fn utc_scale(unit_seconds: f64) -> TimeScale<'static> {
    TimeScale { unit_seconds, has_dates: true, zone: Zone::new(&[], &[0.0]).unwrap() }
}

#[test]
fn a_business_grid_counts_and_continues_its_open_times() {
    let is_open = |hour: &i32| hour / 24 % 7 < 5 && matches!(hour % 24, 9..=11 | 13..=16);
    let times: Vec<f64> =
        (0..2000).filter(is_open).map(|hour| 3600.0 * f64::from(24 * MONDAY + hour)).collect();
    let scale = utc_scale(1.0);
    let inferred = infer_grid(&times, scale, None);
    assert!(inferred.is_regular && inferred.is_final);
    assert_eq!(inferred.grid.day_slots, [9, 10, 11, 13, 14, 15, 16]);
    for (from, count) in (0..50).flat_map(|from| (1..80).map(move |count| (from, count))) {
        let to = times[from + count];
        assert_eq!(inferred.grid.advance(scale, times[from], count as f64, true), to);
        assert_eq!(inferred.grid.count_absent(scale, times[from], to), (count - 1) as f64);
    }
}

#[test]
fn randomly_absent_days_close_no_weekday() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let days: Vec<f64> =
            (MONDAY..MONDAY + 60).filter(|_| rng.f64() > 0.1).map(f64::from).collect();
        let inferred = infer_grid(&days, utc_scale(86_400.0), None);
        assert_eq!((inferred.grid.step, inferred.grid.weekdays), (1.0, ALL_WEEKDAYS));
        assert!(inferred.is_regular);
    }
}

#[test]
fn a_final_grid_is_that_of_all_later_times() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let (step, missing_fraction) = ([1, 2, 7, 30][rng.usize(..4)], rng.f64() / 2.0);
        let days: Vec<f64> = (0..120)
            .filter(|_| rng.f64() > missing_fraction)
            .map(|i| f64::from(MONDAY + step * i))
            .collect();
        let infer = |count: usize| infer_grid(&days[..count], utc_scale(86_400.0), None);
        let first_final = (1..=days.len()).map(infer).find(|inferred| inferred.is_final).unwrap();
        assert_eq!(format!("{first_final:?}"), format!("{:?}", infer(days.len())));
    }
}
