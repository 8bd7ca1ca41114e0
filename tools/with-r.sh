#!/bin/sh
# Runs a command with an R that has the packages for a task (see install-needs.R):
#
#   tools/with-r.sh TASK COMMAND...
#
# That is the R on the PATH if it can get them, and otherwise the one in environment.yml.
# Whatever is installed goes in .build/.
set -e
task=$1
shift
conda="$PWD/.build/conda"
given_path=$PATH
given_libraries=$R_LIBS

# Each build of R has a library of its own.
use_r() {
  command -v Rscript >/dev/null 2>&1 || return 1
  build=$(Rscript --vanilla -e 'cat(R.version[["platform"]], format(getRversion()), sep = "-")')
  R_LIBS="$PWD/.build/library/$build${given_libraries:+:$given_libraries}"
  export R_LIBS
  mkdir -p ".build/library/$build"
  Rscript tools/install-needs.R "$task"
}

use_conda() {
  if ! cmp -s environment.yml "$conda/environment.yml"; then
    command -v micromamba >/dev/null 2>&1 || return 1
    echo "Making a conda-forge environment in .build/conda"
    rm -rf "$conda"
    micromamba create --yes --prefix "$conda" --file environment.yml \
      --override-channels --channel conda-forge || return 1
    cp environment.yml "$conda"
  fi
  PATH="$conda/bin:$given_path"
  use_r
}

if ! { [ ! -d "$conda" ] && use_r; } && ! use_conda; then
  cat >&2 <<EOF

rollfit needs R and some R packages. Install one of these, and try again:

  R 4.2 or newer, with access to CRAN   https://www.r-project.org
  micromamba, which will fetch both     https://mamba.readthedocs.io

EOF
  exit 1
fi
exec "$@"
