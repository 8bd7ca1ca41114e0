//! The shape of a factor: dynamic in general, and a compile-time constant for the smallest.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use pulp::Simd;

use crate::simd::lanes::{zeros, Buffer, Lanes};

/// The number of rows rotated in together, so that each element of `U` is loaded once per group.
pub(crate) const GROUP_SIZE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape {
    pub column_count: usize,
    /// The number of leading columns that have a row of `U`. The others store only their residual
    /// sum of squares, so the cost is linear in the number of responses.
    pub pivot_count: usize,
    /// Whether the first column is all ones.
    pub intercept: bool,
}

impl Shape {
    /// The shape that stores every cross product.
    #[inline(always)]
    pub fn full(column_count: usize, intercept: bool) -> Self {
        let pivot_count = column_count.saturating_sub(1);
        Self { column_count, pivot_count, intercept }
    }

    /// The number of values in a factor.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.row_start(self.column_count)
    }

    /// The offset of row `i`. Storage is the shift, then for each row `D[i]` and `U[i, i + 1..]`.
    #[inline(always)]
    pub fn row_start(self, i: usize) -> usize {
        let full = i.min(self.pivot_count);
        self.column_count + full * (2 * self.column_count + 1 - full) / 2 + (i - full)
    }
}

/// A dynamic [`Shape`] or a [`ConstShape`], like nalgebra's `Dyn` and `Const`. Both use the same
/// arithmetic.
pub(crate) trait Dim: Copy + 'static {
    /// Whether the shape is a compile-time constant.
    const IS_CONST: bool;

    /// Storage for a factor's values or for a group of rows.
    type Storage<S: Simd>: Clone + DerefMut<Target = [Lanes<S>]>;

    fn new(shape: Shape) -> Self;

    fn get(self) -> Shape;

    /// Allocates at least `len` zeros.
    fn zeros<S: Simd>(simd: S, len: usize) -> Self::Storage<S>;

    /// Wraps a loop's working `state`: on the heap for a dynamic shape, on the stack for a constant
    /// one.
    fn allocate_local<T>(state: T) -> impl DerefMut<Target = T>;

    #[inline(always)]
    fn row_start(self, i: usize) -> usize {
        self.get().row_start(i)
    }
}

impl Dim for Shape {
    const IS_CONST: bool = false;

    type Storage<S: Simd> = Buffer<S>;

    fn new(shape: Shape) -> Self {
        shape
    }

    #[inline(always)]
    fn get(self) -> Shape {
        self
    }

    fn zeros<S: Simd>(simd: S, len: usize) -> Buffer<S> {
        zeros(simd, len)
    }

    fn allocate_local<T>(state: T) -> impl DerefMut<Target = T> {
        Box::new(state)
    }
}

/// The full shape with `COLUMNS` columns, the first an intercept. At these sizes loops and bounds
/// checks would cost more than the arithmetic, and a constant lets the compiler remove them.
#[derive(Clone, Copy)]
pub(crate) struct ConstShape<const COLUMNS: usize>;

impl<const COLUMNS: usize> Dim for ConstShape<COLUMNS> {
    const IS_CONST: bool = true;

    type Storage<S: Simd> = InlineStorage<S, COLUMNS>;

    fn new(shape: Shape) -> Self {
        assert_eq!(shape, Self.get());
        Self
    }

    #[inline(always)]
    fn get(self) -> Shape {
        Shape::full(COLUMNS, true)
    }

    #[inline(always)]
    fn zeros<S: Simd>(simd: S, len: usize) -> InlineStorage<S, COLUMNS> {
        assert!(len <= GROUP_SIZE * COLUMNS);
        InlineStorage([[Lanes::zero(simd); GROUP_SIZE]; COLUMNS])
    }

    /// A `ConstShape` state owns no heap memory, and a destructor would keep it out of registers.
    #[inline(always)]
    fn allocate_local<T>(state: T) -> impl DerefMut<Target = T> {
        ManuallyDrop::new(state)
    }
}

#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct InlineStorage<S: Simd, const COLUMNS: usize>([[Lanes<S>; GROUP_SIZE]; COLUMNS]);

impl<S: Simd, const COLUMNS: usize> Deref for InlineStorage<S, COLUMNS> {
    type Target = [Lanes<S>];

    #[inline(always)]
    fn deref(&self) -> &[Lanes<S>] {
        self.0.as_flattened()
    }
}

impl<S: Simd, const COLUMNS: usize> DerefMut for InlineStorage<S, COLUMNS> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes<S>] {
        self.0.as_flattened_mut()
    }
}
