//! The crate through its public interface.

mod calendar;
mod fourier;
mod grid;
mod scan;
