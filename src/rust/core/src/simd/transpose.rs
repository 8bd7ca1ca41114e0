//! Transposition between SIMD lanes and one contiguous cache line per lane.

use std::array;

use pulp::Simd;

use crate::simd::lanes::{Lanes, MAX_LANES};

/// The number of doubles in a cache line.
pub(crate) const CACHE_LINE_LEN: usize = 8;

/// Returns `values` with lane `l` of `values[i]` equal to `lines[l][i]`.
#[inline(always)]
pub(crate) fn from_lines<S: Simd>(
    simd: S,
    lines: [&[f64; CACHE_LINE_LEN]; MAX_LANES],
) -> [Lanes<S>; CACHE_LINE_LEN] {
    let mut values = [Lanes::zero(simd); CACHE_LINE_LEN];
    let transposed_lines = try_transpose(simd, lines);
    for (i, value) in values.iter_mut().enumerate() {
        *value = match &transposed_lines {
            Some(transposed_lines) => Lanes::from_fn(simd, |lane| transposed_lines[i][lane]),
            None => Lanes::from_fn(simd, |lane| lines[lane][i]),
        };
    }
    values
}

/// The inverse of [`from_lines`].
#[inline(always)]
pub(crate) fn to_lines<S: Simd>(
    values: &[Lanes<S>; CACHE_LINE_LEN],
) -> [[f64; CACHE_LINE_LEN]; MAX_LANES] {
    let rows =
        array::from_fn(|i| values[i].as_slice().try_into().unwrap_or(&[0.0; CACHE_LINE_LEN]));
    try_transpose(values[0].simd(), rows).unwrap_or_else(|| {
        let mut lines = [[0.0; CACHE_LINE_LEN]; MAX_LANES];
        for (lane, line) in lines[..Lanes::<S>::COUNT].iter_mut().enumerate() {
            *line = array::from_fn(|i| values[i].as_slice()[lane]);
        }
        lines
    })
}

/// An 8 by 8 transpose with AVX-512 in 24 shuffles, where the compiler would use 56.
#[cfg(all(feature = "avx512", target_arch = "x86_64"))]
#[inline(always)]
fn try_transpose<S: Simd>(
    simd: S,
    rows: [&[f64; CACHE_LINE_LEN]; CACHE_LINE_LEN],
) -> Option<[[f64; CACHE_LINE_LEN]; CACHE_LINE_LEN]> {
    let f = crate::simd::lanes::avx512(simd)?;
    let mut a = array::from_fn::<_, CACHE_LINE_LEN, _>(|i| bytemuck::cast(*rows[i]));
    let mut b = a;
    for i in [0, 2, 4, 6] {
        (b[i], b[i + 1]) =
            (f._mm512_unpacklo_pd(a[i], a[i + 1]), f._mm512_unpackhi_pd(a[i], a[i + 1]));
    }
    for i in [0, 1, 4, 5] {
        a[i] = f._mm512_shuffle_f64x2::<0x88>(b[i], b[i + 2]);
        a[i + 2] = f._mm512_shuffle_f64x2::<0xDD>(b[i], b[i + 2]);
    }
    for i in 0..4 {
        b[i] = f._mm512_shuffle_f64x2::<0x88>(a[i], a[i + 4]);
        b[i + 4] = f._mm512_shuffle_f64x2::<0xDD>(a[i], a[i + 4]);
    }
    Some(bytemuck::cast(b))
}

#[cfg(not(all(feature = "avx512", target_arch = "x86_64")))]
#[inline(always)]
fn try_transpose<S: Simd>(
    _: S,
    _: [&[f64; CACHE_LINE_LEN]; CACHE_LINE_LEN],
) -> Option<[[f64; CACHE_LINE_LEN]; CACHE_LINE_LEN]> {
    None
}

#[cfg(test)]
mod tests {
    use pulp::WithSimd;

    use super::*;
    use crate::simd::lanes::InstructionSet;

    #[test]
    fn cache_lines_round_trip_through_lanes() {
        struct Check;
        impl WithSimd for Check {
            type Output = ();
            fn with_simd<S: Simd>(self, simd: S) {
                let lines: [[f64; CACHE_LINE_LEN]; MAX_LANES] =
                    array::from_fn(|lane| array::from_fn(|i| (10 * lane + i) as f64));
                let values = from_lines(simd, lines.each_ref());
                for (lane, line) in lines[..Lanes::<S>::COUNT].iter().enumerate() {
                    assert_eq!(values.map(|value| value.as_slice()[lane]), *line);
                    assert_eq!(to_lines(&values)[lane], *line);
                }
            }
        }
        InstructionSet::available().into_iter().for_each(|set| set.0.dispatch(Check));
    }
}
