//! R memory: zero-copy access to vectors, and allocation.

use std::ffi::c_void;
use std::ptr::{from_mut, null_mut};

use extendr_api::prelude::*;
use extendr_api::{rtype_to_sxp, single_threaded};

use crate::failure::{Failure, Result};

pub type Sexp = *mut c_void;

extern "C" {
    // extendr's accessors request a writable pointer, which makes R copy an ALTREP wrapper.
    fn REAL_RO(x: Sexp) -> *const f64;
    fn INTEGER_RO(x: Sexp) -> *const i32;
    fn DATAPTR_RO(x: Sexp) -> *const c_void;
    fn R_tryCatchError(
        body: extern "C" fn(*mut c_void) -> Sexp,
        body_data: *mut c_void,
        handler: Option<extern "C" fn(Sexp, *mut c_void) -> Sexp>,
        handler_data: *mut c_void,
    ) -> Sexp;
}

const NO_MEMORY: Failure = Failure("memory");

/// Shorter allocations are not guarded: catching errors costs as much as filling a vector of about
/// this length.
const MIN_GUARDED_LEN: usize = 1 << 15;

/// Runs `call`, which may make R allocate `len` values, and converts an allocation error to a
/// failure.
///
/// An uncaught R error would `longjmp` over Rust's frames without dropping their values, and so
/// keep the data protected for the rest of the session. `call` itself must own nothing. An
/// interrupt cannot `longjmp`, since R's `call_rust()` suspends interrupts.
pub fn catch_allocation_error<T, F: Fn() -> T>(len: usize, call: F) -> Result<T> {
    extern "C" fn body<T, F: Fn() -> T>(pair: *mut c_void) -> Sexp {
        // SAFETY: this is the pair below, which outlives the call. R never collects `NULL`.
        let ((call, result), null) =
            unsafe { (&mut *pair.cast::<(F, Option<T>)>(), nil_value().get()) };
        *result = Some(call());
        null.cast()
    }
    if len < MIN_GUARDED_LEN {
        return Ok(call());
    }
    let mut pair = (call, None);
    // SAFETY: R calls `body` once, on this thread. extendr's lock is taken outside of the jump.
    single_threaded(|| unsafe {
        R_tryCatchError(body::<T, F>, from_mut(&mut pair).cast(), None, null_mut())
    });
    pair.1.ok_or(NO_MEMORY)
}

/// The element type of an R vector.
pub trait Element: Sized {
    const TYPE: Rtype;
    const START: unsafe extern "C" fn(Sexp) -> *const Self;
}

impl Element for f64 {
    const TYPE: Rtype = Rtype::Doubles;
    const START: unsafe extern "C" fn(Sexp) -> *const Self = REAL_RO;
}

impl Element for i32 {
    const TYPE: Rtype = Rtype::Integers;
    const START: unsafe extern "C" fn(Sexp) -> *const Self = INTEGER_RO;
}

/// An `Robj` is a transparent wrapper of the pointer that a list stores.
impl Element for Robj {
    const TYPE: Rtype = Rtype::List;
    const START: unsafe extern "C" fn(Sexp) -> *const Self = {
        unsafe extern "C" fn start(list: Sexp) -> *const Robj {
            DATAPTR_RO(list).cast()
        }
        start
    };
}

/// The values of `vector`, or `None` if their type is not `T`.
///
/// # Safety
/// The caller must keep `vector` alive and unchanged for `'a`.
pub unsafe fn elements<'a, T: Element>(vector: &Robj) -> Option<Result<&'a [T]>> {
    (vector.rtype() == T::TYPE).then(|| match vector.len() {
        0 => Ok(&[][..]),
        len => {
            // An ALTREP vector may not be materialised yet. Once it is, R does not move its values.
            let unmaterialised_len = if vector.is_altrep() { len } else { 0 };
            let start =
                catch_allocation_error(unmaterialised_len, || T::START(vector.get().cast()))?;
            Ok(std::slice::from_raw_parts(start, len))
        }
    })
}

/// Fails if the system would not allocate `bytes`. No page is touched, so the check is cheap.
pub fn check_memory(bytes: f64) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    let reservation = probe.try_reserve_exact(bytes as usize);
    std::hint::black_box(&probe);
    reservation.or(Err(NO_MEMORY))
}

/// Allocates an R vector of length `len`, which the caller must fill.
pub fn allocate_uninitialised<T: Element>(len: usize) -> Result<Robj> {
    let mut vector =
        catch_allocation_error(len, || Robj::alloc_vector(rtype_to_sxp(T::TYPE), len))?;
    if let Some(values) = vector.as_real_slice_mut() {
        prefer_huge_pages(values);
    }
    Ok(vector)
}

/// Page faults of 4 kB each on a large result can take longer than computing it.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(values: &mut [f64]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = values.as_ptr().align_offset(HUGE_PAGE).min(values.len());
    let aligned = &mut values[skipped..];
    let bytes = size_of_val(aligned) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the range lies within `values`, and this advice changes no contents.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &mut [f64]) {}
