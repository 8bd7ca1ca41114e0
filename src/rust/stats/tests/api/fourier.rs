use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use rollfit_stats::FourierTerm;

fn evaluate(term: FourierTerm, times: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (mut cosines, mut sines) = (times.to_vec(), times.to_vec());
    term.fill(times, &mut cosines, &mut sines);
    (cosines, sines)
}

#[test]
fn fourier_terms_match_the_standard_library() {
    let times: Vec<f64> = (-3000..3000).map(f64::from).collect();
    let (cosines, sines) = evaluate(FourierTerm { period: 365.2425, harmonic: 1.0 }, &times);
    for ((time, cosine), sine) in times.iter().zip(cosines).zip(sines) {
        let angle = TAU * time.rem_euclid(365.2425) / 365.2425;
        assert_abs_diff_eq!(cosine, angle.cos(), epsilon = 2e-15);
        assert_abs_diff_eq!(sine, angle.sin(), epsilon = 2e-15);
    }
}

#[test]
fn quarter_turns_are_exact() {
    let (cosines, sines) =
        evaluate(FourierTerm { period: 12.0, harmonic: 3.0 }, &[12e9, 1.0, 14.0, -1.0]);
    assert_eq!(cosines, [1.0, 0.0, -1.0, 0.0]);
    assert_eq!(sines, [0.0, 1.0, 0.0, -1.0]);
}
