//! The factorisation that summarises a set of rows.

pub mod decay;
pub mod factor;
pub mod hat;
pub mod row_adder;
pub mod state;
