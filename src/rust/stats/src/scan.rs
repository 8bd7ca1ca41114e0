//! Single-pass column statistics that callers need to build a job.

use std::ops::Range;

use pulp::{Simd, WithSimd};

/// The range of magnitudes and the checksum of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Magnitudes {
    /// The smallest magnitude among the values that are neither zero nor missing.
    pub low: f64,
    /// The largest magnitude.
    pub high: f64,
    /// A hash of the values' bits and their order, below 2^53 so that a double holds it.
    pub checksum: u64,
}

/// Scans a column once. Results are the same on every platform.
pub fn compute_magnitudes(values: &[f64]) -> Magnitudes {
    pulp::Arch::new().dispatch(Scan(values))
}

struct Scan<'a>(&'a [f64]);

impl WithSimd for Scan<'_> {
    type Output = Magnitudes;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Magnitudes {
        const WIDTH: usize = 16;
        let Self(values) = self;
        // Independent accumulators let the compiler vectorise the loop.
        let (mut low, mut high) = ([f64::INFINITY; WIDTH], [0.0; WIDTH]);
        let mut hashes = [GOLDEN_RATIO; WIDTH];
        let mut scan = |chunk: &[f64]| {
            for ((value, low), high) in chunk.iter().zip(&mut low).zip(&mut high) {
                let size = value.abs();
                *low = if (size < *low) & (size > 0.0) { size } else { *low };
                *high = if size > *high { size } else { *high };
            }
            for (value, hash) in chunk.iter().zip(&mut hashes) {
                *hash = mix_bits(*hash ^ value.to_bits());
            }
        };
        let chunks = values.chunks_exact(WIDTH);
        scan(chunks.remainder());
        for chunk in chunks {
            scan(chunk);
        }
        let combine = |combined: u64, hash: u64| mix_bits(mix_bits(mix_bits(combined ^ hash)));
        Magnitudes {
            low: low.into_iter().fold(f64::INFINITY, f64::min),
            high: high.into_iter().fold(0.0, f64::max),
            checksum: hashes.into_iter().fold(values.len() as u64, combine) >> 11,
        }
    }
}

const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// Mixes bits with a 32-bit product, which every vector instruction set has. The multiplier is
/// even, so the step is a bijection and distinct inputs stay distinct.
#[inline(always)]
fn mix_bits(bits: u64) -> u64 {
    const MULTIPLIER: u64 = 0x85EB_CA76;
    bits.wrapping_add((bits & 0xFFFF_FFFF) * MULTIPLIER).rotate_left(32)
}

/// The smallest and largest steps between consecutive times of a series.
pub fn compute_step_range(times: &[f64], series: &[Range<usize>]) -> (f64, f64) {
    const WIDTH: usize = 8;
    let (mut low, mut high) = ([f64::INFINITY; WIDTH], [f64::NEG_INFINITY; WIDTH]);
    let mut scan = |from: &[f64], to: &[f64]| {
        for (((from, to), low), high) in from.iter().zip(to).zip(&mut low).zip(&mut high) {
            let step = to - from;
            *low = if step < *low { step } else { *low };
            *high = if step > *high { step } else { *high };
        }
    };
    for rows in series.iter().filter(|rows| !rows.is_empty()) {
        let from = times[rows.start..rows.end - 1].chunks_exact(WIDTH);
        let to = times[rows.start + 1..rows.end].chunks_exact(WIDTH);
        scan(from.remainder(), to.remainder());
        from.zip(to).for_each(|(from, to)| scan(from, to));
    }
    (low.into_iter().fold(low[0], f64::min), high.into_iter().fold(high[0], f64::max))
}
