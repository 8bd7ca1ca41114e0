//! SIMD vectors of doubles with one fit per lane, and tiles of rows arranged to fill them.

pub mod lanes;
pub mod positions;
pub mod tile;
pub mod transpose;
