//! Errors from validating and running a job.

use std::fmt;

/// The name of the input field that is invalid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InvalidInput(pub &'static str);

impl fmt::Display for InvalidInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "invalid `{}`", self.0)
    }
}

impl std::error::Error for InvalidInput {}

/// Returns `InvalidInput(field_name)` unless `condition` is true.
pub(crate) fn require(condition: bool, field_name: &'static str) -> Result<(), InvalidInput> {
    condition.then_some(()).ok_or(InvalidInput(field_name))
}

/// An error while running a valid job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunError {
    /// The caller cancelled the computation.
    Interrupted,
    /// A value overflowed the range of doubles.
    Overflow,
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupted => "the computation was cancelled",
            Self::Overflow => "the fit overflows the range of doubles",
        })
    }
}

impl std::error::Error for RunError {}

/// An error from validating or running a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    /// The input was invalid.
    InvalidInput(InvalidInput),
    /// The computation did not finish.
    RunError(RunError),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InvalidInput(invalid) => invalid.fmt(f),
            Self::RunError(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<InvalidInput> for Error {
    fn from(invalid: InvalidInput) -> Self {
        Self::InvalidInput(invalid)
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        Self::RunError(error)
    }
}
