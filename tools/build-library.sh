#!/bin/sh
# Builds src/librollfit.a. It is always optimised: a debug build is too slow to be of use, even under
# load_all().
set -e
cd "$(dirname "$0")/.."
. ./tools/rust.sh
find_target
cd src/rust

set -- --release --lib --jobs "${CARGO_BUILD_JOBS:-2}" --features "$features"

# A release carries its crates, and neither uses the network nor writes outside its own directory.
if [ -f vendor.tar.xz ]; then
  trap 'rm -rf vendor cargo-home target' EXIT
  xz --decompress --stdout vendor.tar.xz | tar -xof -
  export CARGO_HOME=cargo-home CARGO_TARGET_DIR=target
  set -- "$@" --frozen \
    --config 'source.crates-io.replace-with="vendored"' \
    --config 'source.vendored.directory="vendor"'
fi

# Naming both overrides cargo's configuration, which could put the library anywhere.
folder=${CARGO_TARGET_DIR:-target}
set -- "$@" --target "$target" --target-dir "$folder"

echo "cargo build $*"
cargo build "$@"
mv "$folder/$target/release/librollfit.a" ..
