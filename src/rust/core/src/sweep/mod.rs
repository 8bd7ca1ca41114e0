//! Computes the state at every origin by updates and merges, without downdates.

pub mod bundle;
pub mod context;
pub mod leave_one_out;
pub mod origins;
pub mod segment_tree;
pub mod shared_states;
pub mod visitor;
pub mod walk;
