#!/bin/sh
# Builds .build/rollfit_VERSION.tar.gz, which carries its Rust crates and so installs offline.
set -e
. ./tools/rust.sh
need_xz
top=$PWD
stage="$top/.build/release"

rm -rf "$stage" .build/rollfit_*.tar.gz
mkdir -p "$stage"
tar -cf - --exclude=./.build --exclude=./.git --exclude=./src/rust/target . | tar -xf - -C "$stage"

# The Rust tests stay behind, and so do the crates that only they use.
cd "$stage/src/rust"
for manifest in */Cargo.toml; do
  sed '/^\[dev-dependencies\]/,/^$/d' "$top/src/rust/$manifest" >"$manifest"
done
cargo vendor --quiet >/dev/null
mkdir -p "$stage/inst"
Rscript "$top/tools/crate-licences.R" vendor >"$stage/inst/AUTHORS"
tar -cf - vendor | xz -9 >vendor.tar.xz
rm -rf vendor

cd "$top/.build"
R CMD build release
rm -rf "$stage"
