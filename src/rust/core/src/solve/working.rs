//! A solver's working factor. The state's factor must stay unchanged for the next origin.

use pulp::Simd;

use crate::linalg::factor::{Factor, Shape};

/// A copy-on-write view of a factor.
pub(crate) struct WorkingFactor<S: Simd> {
    copy: Factor<S>,
    is_copied: bool,
}

impl<S: Simd> WorkingFactor<S> {
    pub fn new(simd: S, shape: Shape) -> Self {
        Self { copy: Factor::new(simd, shape), is_copied: false }
    }

    /// Discards every change.
    #[inline(always)]
    pub fn reset(&mut self) {
        self.is_copied = false;
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, original: &'a Factor<S>) -> &'a Factor<S> {
        if self.is_copied {
            &self.copy
        } else {
            original
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, original: &Factor<S>) -> &mut Factor<S> {
        if !std::mem::replace(&mut self.is_copied, true) {
            self.copy.copy_from(original);
        }
        &mut self.copy
    }
}
