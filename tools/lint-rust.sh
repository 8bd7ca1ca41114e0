#!/bin/sh
# Checks the format and lints of the Rust code. The bindings need R on the PATH to compile.
set -e
. ./tools/rust.sh
cd src/rust

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets --features "$features" -- --deny warnings
