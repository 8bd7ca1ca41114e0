# Each target does its own set-up, inside .build/. All need cargo, and either R or micromamba.
#
#   make demo      install the package and run it on real data
#   make test      the Rust tests and the R tests; ROLLFIT_LONG_TESTS=true adds random draws
#   make lint      rustfmt, clippy, air and lintr
#   make format    format the R and Rust code
#   make coverage  the line coverage of the R code
#   make torture   the R tests, with gctorture() on whenever Rust runs
#   make valgrind  the R tests under valgrind; here and above, TESTS="a|b" picks some files
#   make bench     time it beside its peers; SUITES="a b" picks some of bench/suites/
#   make release   a tarball that installs offline
#   make check     R CMD check --as-cran of that tarball
#   make site      the pkgdown site
#   make clean     remove all that the others made

WITH_R = sh tools/with-r.sh
INSTALL = R CMD INSTALL --no-docs --clean .
R_DIRECTORIES = R tests bench tools
VALGRIND = valgrind --quiet --error-exitcode=1 --suppressions=$(CURDIR)/tools/valgrind.supp
SUITES = $(basename $(notdir $(wildcard bench/suites/*.R)))

export CARGO_TARGET_DIR ?= $(CURDIR)/.build/cargo

.PHONY: demo test lint format coverage torture valgrind bench release check site clean rust

demo: rust
	$(WITH_R) demo $(INSTALL)
	$(WITH_R) demo Rscript tools/demo.R

test: rust
	$(WITH_R) test sh tools/test-rust.sh
	$(WITH_R) test $(INSTALL)
	$(WITH_R) test Rscript tools/test.R

lint: rust
	$(WITH_R) lint sh tools/lint-rust.sh
	$(WITH_R) lint air format --check $(R_DIRECTORIES)
	$(WITH_R) lint Rscript tools/lint.R

format: rust
	cargo fmt --all --manifest-path src/rust/Cargo.toml
	$(WITH_R) lint air format $(R_DIRECTORIES)

coverage: rust
	$(WITH_R) coverage Rscript tools/coverage.R

# These two instrument one R process.
torture valgrind: export TESTTHAT_PARALLEL = false

torture: rust
	$(WITH_R) test $(INSTALL)
	$(WITH_R) test Rscript tools/torture.R

valgrind: rust
	$(WITH_R) test $(INSTALL)
	$(WITH_R) test R -d "$(VALGRIND)" --no-echo --vanilla -f tools/test.R

bench: rust
	sh tools/python-peers.sh
	$(WITH_R) bench $(INSTALL)
	$(WITH_R) bench Rscript bench/run.R $(SUITES)

release: rust
	$(WITH_R) test sh tools/release.sh

check: release
	$(WITH_R) test Rscript tools/check.R

site: rust
	$(WITH_R) site Rscript -e 'pkgdown::build_site()'

clean:
	rm -rf .build src/rust/target src/*.o src/*.so src/*.dll

# Says that Rust is missing before anything is downloaded.
rust:
	@sh configure
