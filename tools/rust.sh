# shellcheck shell=sh disable=SC2016,SC2034
# Sourced from the top of the package. Finds a Rust that is new enough, and sets `features` to the
# cargo features that it can build.

# On Windows rustup installs under USERPROFILE, while R's HOME is the Documents folder. `pwd` spells
# a directory without the colon of its drive, which would split the PATH.
for cargo_home in "$CARGO_HOME" "$HOME/.cargo" "${USERPROFILE:+$USERPROFILE/.cargo}"; do
  if [ -n "$cargo_home" ] && [ -d "$cargo_home/bin" ]; then
    PATH="$PATH:$(cd "$cargo_home/bin" && pwd)"
  fi
done
export PATH

oldest=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' src/rust/Cargo.toml)

refuse() {
  printf '\n%s\n\n' "$1" >&2
  exit 1
}

refuse_rust() {
  refuse "rollfit is built with cargo and rustc $oldest or newer, but $1.

  With rustup:  rustup update stable
  With conda:   micromamba install -c conda-forge rust
  Otherwise:    install Rust from https://rustup.rs

Then restart R or the shell, so that both programs are on its PATH."
}

need_xz() {
  command -v xz >/dev/null 2>&1 ||
    refuse "A release of rollfit packs its Rust crates with xz, which was not found. Install xz
(xz-utils on Debian and Ubuntu), and try again."
}

# Sets `target` to the Rust target that R can link, and checks that it is installed. On Windows that
# follows Rtools, which has GCC on x86-64 and LLVM on ARM, whereas rustup's default is MSVC.
find_target() {
  if [ "$OS" = Windows_NT ]; then
    arch=$("${R_HOME:+$R_HOME/bin/}Rscript" --vanilla -e 'cat(R.version$arch)')
    case "$arch $R_COMPILED_BY" in
      aarch64* | *clang*) target=$arch-pc-windows-gnullvm ;;
      *) target=$arch-pc-windows-gnu ;;
    esac
  else
    target=${CARGO_BUILD_TARGET:-$(rustc -vV | sed -n 's/^host: //p')}
  fi
  [ -d "$(rustc --print target-libdir --target "$target")" ] ||
    refuse "rollfit is built for the Rust target $target, which is not installed. Run:

  rustup target add $target"
}

# Whether program $1 has version $2 or a later one.
is_at_least() {
  "$1" --version | awk -v least="$2" '{
    split($2, own, "."); split(least, wanted, ".")
    exit !(own[1] * 1000 + own[2] >= wanted[1] * 1000 + wanted[2])
  }'
}

for program in cargo rustc; do
  command -v $program >/dev/null 2>&1 || refuse_rust "$program was not found"
  version=$($program --version) || refuse_rust "$program does not run"
  is_at_least $program "$oldest" || refuse_rust "this is $version"
done

features=
if is_at_least rustc 1.89; then
  features=avx512
fi
