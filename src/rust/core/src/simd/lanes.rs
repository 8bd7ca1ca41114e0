//! SIMD vectors of doubles, with one independent fit per lane. Scalar code has one lane.

use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, Not, Sub};

use aligned_vec::{AVec, ConstAlign};
use pulp::Simd;

/// The maximum lane count of any instruction set.
pub(crate) const MAX_LANES: usize = 8;

/// A row index or a row count for each lane.
pub(crate) type Counts = [u32; MAX_LANES];

/// Compiles `$body` for the instruction set of `$simd`.
///
/// A function that does arithmetic on lanes either wraps its body in this or is `inline(always)`.
/// Otherwise each operation becomes a function call.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        pulp::Simd::vectorize(
            $simd,
            $crate::simd::lanes::as_fn_once(
                #[inline(always)]
                || $body,
            ),
        )
    };
}
pub(crate) use vectorized;

/// Restricts `closure` to `FnOnce`. Other closures are called through a shim that is not inlined.
#[inline(always)]
pub(crate) fn as_fn_once<T, F: FnOnce() -> T>(closure: F) -> F {
    closure
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes<S: Simd> {
    simd: S,
    values: S::f64s,
}

/// A vector aligned to a cache line, so that no SIMD value straddles two lines.
pub(crate) type Aligned<T> = AVec<T, ConstAlign<64>>;

pub(crate) type Buffer<S> = Aligned<Lanes<S>>;

pub(crate) fn zeros<S: Simd>(simd: S, len: usize) -> Buffer<S> {
    let mut buffer = Buffer::with_capacity(0, len);
    buffer.resize(len, Lanes::zero(simd));
    buffer
}

/// One boolean per lane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mask<S: Simd> {
    simd: S,
    bits: S::m64s,
}

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::F64_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        let values = simd.splat_f64s(value);
        Self { simd, values }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let values = bytemuck::Zeroable::zeroed();
        Self { simd, values }
    }

    #[inline(always)]
    pub fn from_fn(simd: S, mut value: impl FnMut(usize) -> f64) -> Self {
        let mut lanes = Self::zero(simd);
        for lane in 0..Self::COUNT {
            lanes.as_mut_slice()[lane] = value(lane);
        }
        lanes
    }

    #[inline(always)]
    pub fn from_counts(simd: S, counts: &Counts) -> Self {
        Self::from_fn(simd, |lane| f64::from(counts[lane]))
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[f64] {
        bytemuck::cast_slice(std::slice::from_ref(&self.values))
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.values))
    }

    #[inline(always)]
    pub fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    fn with_values(self, values: S::f64s) -> Self {
        Self { values, ..self }
    }

    #[inline(always)]
    fn mask(self, bits: S::m64s) -> Mask<S> {
        let simd = self.simd;
        Mask { simd, bits }
    }

    /// `self + a * b`
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        self.with_values(self.simd.mul_add_e_f64s(a.values, b.values, self.values))
    }

    /// `self - a * b`
    #[inline(always)]
    pub fn sub_product(self, a: Self, b: Self) -> Self {
        let simd = self.simd;
        self.with_values(simd.negate_mul_add_e_f64s(a.values, b.values, self.values))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with_values(self.simd.sqrt_f64s(self.values))
    }

    /// `1 / self`, for finite nonzero values. With eight lanes, two Newton steps from a 14-bit
    /// estimate are faster than a division.
    #[inline(always)]
    pub fn reciprocal(self) -> Self {
        let one = Self::splat(self.simd, 1.0);
        #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
        if let Some(avx512) = avx512(self.simd) {
            let estimate = avx512._mm512_rcp14_pd(bytemuck::cast(self.values));
            let mut estimate = self.with_values(bytemuck::cast(estimate));
            for _ in 0..2 {
                estimate = estimate.add_product(estimate, one.sub_product(self, estimate));
            }
            return estimate;
        }
        one / self
    }

    /// The lane-wise maximum. Neither operand may be NaN.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with_values(self.simd.max_f64s(self.values, other.values))
    }

    #[inline(always)]
    pub fn greater_than(self, other: impl Operand<S>) -> Mask<S> {
        let other = other.lanes(self.simd).values;
        self.mask(self.simd.greater_than_f64s(self.values, other))
    }

    #[inline(always)]
    pub fn less_than(self, other: impl Operand<S>) -> Mask<S> {
        other.lanes(self.simd).greater_than(self)
    }

    #[inline(always)]
    pub fn equals(self, other: impl Operand<S>) -> Mask<S> {
        let other = other.lanes(self.simd).values;
        self.mask(self.simd.equal_f64s(self.values, other))
    }

    #[inline(always)]
    pub fn is_nan(self) -> Mask<S> {
        !self.equals(self)
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        let bits = bytemuck::Zeroable::zeroed();
        Self { simd, bits }
    }

    #[inline(always)]
    pub fn select(self, if_true: impl Operand<S>, if_false: impl Operand<S>) -> Lanes<S> {
        let (if_true, if_false) = (if_true.lanes(self.simd), if_false.lanes(self.simd));
        if_true.with_values(self.simd.select_f64s(self.bits, if_true.values, if_false.values))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.simd.first_true_m64s(self.bits) < S::F64_LANES
    }
}

/// `Lanes`, or an `f64` that is broadcast to every lane.
pub(crate) trait Operand<S: Simd> {
    fn lanes(self, simd: S) -> Lanes<S>;
}

impl<S: Simd> Operand<S> for Lanes<S> {
    #[inline(always)]
    fn lanes(self, _: S) -> Lanes<S> {
        self
    }
}

impl<S: Simd> Operand<S> for f64 {
    #[inline(always)]
    fn lanes(self, simd: S) -> Lanes<S> {
        Lanes::splat(simd, self)
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd, T: Operand<S>> $trait<T> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                self.with_values(self.simd.$instruction(self.values, other.lanes(self.simd).values))
            }
        }
    )*};
}
arithmetic!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: Simd> AddAssign for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

macro_rules! logic {
    ($($trait:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $trait for Mask<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let bits = self.simd.$instruction(self.bits, other.bits);
                Self { bits, ..self }
            }
        }
    )*};
}
logic!(BitAnd bitand and_m64s, BitOr bitor or_m64s);

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        let bits = self.simd.not_m64s(self.bits);
        Self { bits, ..self }
    }
}

/// `sum(a * b)`, over the length of the shorter slice.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[Lanes<S>], b: &[Lanes<S>]) -> Lanes<S> {
    let mut sum = Lanes::zero(simd);
    // Reversed, since back substitution computes the first elements last.
    for (&a, &b) in a.iter().zip(b).rev() {
        sum = sum.add_product(a, b);
    }
    sum
}

/// A SIMD instruction set to which generic code is dispatched.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(pub(crate) pulp::Arch);

impl InstructionSet {
    /// No vector instructions.
    pub const SCALAR: Self = Self(pulp::Arch::Scalar);

    /// The widest instruction set that this processor supports.
    pub fn best() -> Self {
        Self(pulp::Arch::new())
    }

    /// Every instruction set that both this build and this processor support, widest last.
    pub fn available() -> Vec<Self> {
        let mut sets = vec![Self::SCALAR];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        sets.extend(pulp::x86::V3::try_new().map(|simd| Self(pulp::Arch::V3(simd))));
        sets.push(Self::best());
        sets.dedup_by_key(|set| set.lanes());
        sets
    }

    /// The number of `f64` lanes, which is the number of simultaneous fits.
    pub fn lanes(self) -> usize {
        struct Count;
        impl pulp::WithSimd for Count {
            type Output = usize;
            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F64_LANES
            }
        }
        self.0.dispatch(Count)
    }
}

/// The AVX-512 intrinsics, if `S` is that instruction set.
#[cfg(all(feature = "avx512", target_arch = "x86_64"))]
#[inline(always)]
pub(super) fn avx512<S: Simd>(simd: S) -> Option<pulp::core_arch::x86::Avx512f> {
    (&simd as &dyn std::any::Any).downcast_ref::<pulp::x86::V4>().map(|v4| v4.avx512f)
}

/// Prefetches the cache line that contains `value`.
#[inline(always)]
pub(crate) fn prefetch(value: &f64) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reciprocals_are_within_one_ulp() {
        struct Check;
        impl pulp::WithSimd for Check {
            type Output = ();
            fn with_simd<S: Simd>(self, simd: S) {
                let mut rng = fastrand::Rng::with_seed(1);
                for _ in 0..10_000 {
                    let x = Lanes::from_fn(simd, |_| 10f64.powf(600.0 * rng.f64() - 300.0));
                    for (x, inverse) in x.as_slice().iter().zip(x.reciprocal().as_slice()) {
                        assert!(inverse.to_bits().abs_diff(x.recip().to_bits()) <= 1, "{x}");
                    }
                }
            }
        }
        InstructionSet::available().into_iter().for_each(|set| set.0.dispatch(Check));
    }
}
