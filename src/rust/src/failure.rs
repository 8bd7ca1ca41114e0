//! Error reporting to R.

use extendr_api::prelude::*;
use rollfit_core::{InvalidInput, RunError};

/// An error code that R maps to a condition, or the name of an invalid field.
pub struct Failure(pub &'static str);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<InvalidInput> for Failure {
    fn from(invalid: InvalidInput) -> Self {
        Self(invalid.0)
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Interrupted => Self("interrupted"),
            RunError::Overflow => Self("overflow"),
        }
    }
}

/// Returns the value of `body`, or on failure its code as a string of class `rollfit_failure`.
pub fn to_r_result<T: Into<Robj>>(body: impl FnOnce() -> Result<T>) -> Robj {
    body().map(Into::into).unwrap_or_else(|Failure(name)| {
        let mut failure = Robj::from(name);
        let _ = failure.set_class(["rollfit_failure"]);
        failure
    })
}
