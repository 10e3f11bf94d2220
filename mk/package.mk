# Installing and releasing, and the checks that what users get works.

.PHONY: install uninstall dist dist-binary abi-baseline check-abi check-released test-released check-semver \
	check-packaging check-msrv

install: lib ## Install the C library (PREFIX=/usr/local, LIBDIR, INCLUDEDIR, MANDIR, DESTDIR)
	@scripts/install.sh install

uninstall: ## Remove what `make install` installed (give it the same variables)
	@scripts/install.sh uninstall

dist: need-cargo ## Write a source archive that builds offline to build/
	@scripts/dist.sh source $(BUILD)

dist-binary: need-cargo lib ## Write an archive of the built library, which is used without Rust, to build/
	@scripts/dist.sh binary $(BUILD)

abi-baseline: need-cc lib ## Record today's C interface as the one that later releases must keep
	@scripts/abi.sh record

check-abi: need-cc lib ## Check that nothing in the recorded C interface has gone or changed
	@scripts/abi.sh check

check-released: need-cargo need-cc need-c++ need-git lib ## Run each release's tests, examples and samples against today's libraries (TEST=name: one)
	@scripts/released/check.sh $(TEST)

test-released: need-cargo need-cc need-git lib ## Show that check-released fails when a function or a behaviour changes
	@scripts/released/check-guard.sh

check-semver: need-cargo need-git need-cargo-semver-checks ## Check that nothing in a release's Rust interface has gone or changed
	@scripts/released/semver.sh

check-packaging: need-cargo need-cc need-c++ need-cmake need-git need-groff need-meson need-pkg-config lib ## Install, package and use Weir as a new user would (TEST=name: one check)
	@TEST_TIMEOUT=900 scripts/test.sh $(call chosen,$(sort $(wildcard scripts/packaging/check-*.sh)))

check-msrv: need-cargo ## Build the libraries with the oldest supported Rust
	@scripts/msrv.sh
