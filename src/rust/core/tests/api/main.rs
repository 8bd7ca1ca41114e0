//! The core through its public interface. One binary, so that the kernel is linked once.

mod bundles;
mod case;
mod invalid;
mod layers;
mod models;
mod moments;
mod regression;
mod running;
mod sharing;
mod states;
mod subsets;
mod windows;
