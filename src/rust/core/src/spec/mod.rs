//! The inputs and errors of a job.

pub mod data;
pub mod error;
pub mod limits;
pub mod named_enum;
pub mod schedule;
