//! The results computed from the state at each origin, and their output buffers.

pub mod bartlett;
pub mod const_shape;
pub mod estimates;
pub mod forecast;
pub mod kind;
pub mod min_obs;
pub mod moments;
pub mod output;
pub mod reader;
pub mod recursion;
pub mod regression;
pub mod robust;
pub mod statistic;
pub mod stored;
pub mod targets;
pub mod vcov;
