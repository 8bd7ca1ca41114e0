#!/bin/sh
# Tests the Rust crates. The R tests cover the bindings.
set -e
. ./tools/rust.sh
cd src/rust

cargo test --locked --workspace --exclude rollfit --features "$features"
