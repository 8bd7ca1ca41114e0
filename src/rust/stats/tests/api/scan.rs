//! The single passes over a column.

use std::collections::HashSet;

use rollfit_stats::{compute_magnitudes, compute_step_range};

#[test]
fn magnitudes_skip_zeros_and_missing_values_wherever_the_extremes_lie() {
    for index in 0..69 {
        let mut values = [0.0, f64::NAN, 1.0, -2.0, 3.0].repeat(14);
        (values[index], values[index + 1]) = (-1e-9, -1e9);
        let actual = compute_magnitudes(&values);
        assert_eq!((actual.low, actual.high), (1e-9, 1e9));
    }
}

#[test]
fn spacing_ignores_the_step_between_series() {
    assert_eq!(compute_step_range(&[1.0, 3.0, 8.0, -50.0, -47.0], &[0..3, 3..5]), (2.0, 5.0));
}

#[test]
fn checksums_differ_for_all_positions_of_two_values() {
    let mut checksums = HashSet::new();
    for (rest, first, second) in [(0.0, 1.0, 1.0), (1.0, -1.0, -1.0), (2.0, f64::NAN, 2.0 + 5e-16)]
    {
        for j in 0..300 {
            for i in 0..j {
                let mut values = [rest; 300];
                (values[i], values[j]) = (first, second);
                assert!(
                    checksums.insert(compute_magnitudes(&values).checksum),
                    "{rest}: {i} and {j}"
                );
            }
        }
    }
    assert!((0..100).all(|rows| checksums.insert(compute_magnitudes(&vec![0.0; rows]).checksum)));
    assert!(checksums.iter().all(|&checksum| checksum < 1 << 53));
}
