# The comparison with other pools and queues, and the benchmarks of single operations.

.PHONY: bench bench-publish bench-build bench-rust bench-release bench-release-rust bench-ops test-bench lint-bench

BENCH := $(BUILD)/bench
# The commit that bench-release measures the working tree against.
RELEASE ?= $(shell awk '/^[0-9]/ { commit = $$2 } END { print commit }' scripts/released/commits.txt)
# The benchmarks are a cargo workspace of their own, which builds into the same directory.
BENCH_WORKSPACE := --manifest-path benches/Cargo.toml --target-dir "$${CARGO_TARGET_DIR:-target}"
BENCH_PROFILE := $(BENCH_WORKSPACE) --profile compare
BENCH_INPUTS := benches/c/peer.h $(BUILD)/c.settings
bench_has = $(shell $(PKG_CONFIG) --exists $1 2>/dev/null && echo $2)
# For a package that has no pkg-config file.
bench_has_header = $(if $(wildcard /usr/include/$1 /usr/local/include/$1),$2)
# The packages' headers are included as system headers, which our warnings do not apply to.
BENCH_PACKAGE_FLAGS = $(if $(PACKAGE),$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags --libs $(PACKAGE))))

# A peer whose package is missing is not built; the comparison then names the package.
BENCH_PEERS := pthread thread_per_task \
	$(call bench_has,glib-2.0,gthreadpool) $(call bench_has,libuv,libuv) $(call bench_has,tbb,onetbb) \
	$(call bench_has_header,concurrentqueue/blockingconcurrentqueue.h,moodycamel)
# OpenMP's header lies among the compiler's own.
BENCH_FORKS := weir serial $(call bench_has,tbb,onetbb) $(call bench_has_header,pthreadpool.h,pthreadpool) \
	$(if $(wildcard $(shell $(CC) -print-file-name=include/omp.h 2>/dev/null)),openmp)
BENCH_FORK_INPUTS := benches/c/fork/peer.h benches/c/fork/recursions.h $(BENCH_INPUTS)
BENCH_LIBRARIES := $(BENCH_PEERS:%=$(BENCH)/lib%_peer.so) $(BENCH_FORKS:%=$(BENCH)/libfork_%.so) \
	$(BENCH)/libcount_allocations.so
BENCH_CHECKSUMS := $(patsubst %,$(BENCH)/checksum_%,$(filter pthread gthreadpool,$(BENCH_PEERS)))

$(BENCH)/libgthreadpool_peer.so $(BENCH)/checksum_gthreadpool: private PACKAGE := glib-2.0
$(BENCH)/liblibuv_peer.so: private PACKAGE := libuv
$(BENCH)/libonetbb_peer.so $(BENCH)/libfork_onetbb.so: private PACKAGE := tbb
$(BENCH)/libfork_openmp.so: private BENCH_PACKAGE_FLAGS := -fopenmp
$(BENCH)/libfork_pthreadpool.so: private BENCH_PACKAGE_FLAGS := -lpthreadpool
$(BENCH)/libfork_weir.so: include/weir.h

$(BENCH)/lib%_peer.so: benches/c/%.c $(BENCH_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) -shared -fPIC $< -o $@ $(BENCH_PACKAGE_FLAGS)

$(BENCH)/lib%_peer.so: benches/c/%.cpp $(BENCH_INPUTS) | need-c++
	@mkdir -p $(@D)
	$(COMPILE_CXX) -shared -fPIC $< -o $@ $(BENCH_PACKAGE_FLAGS)

$(BENCH)/libfork_%.so: benches/c/fork/%.c $(BENCH_FORK_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) -shared -fPIC $< -o $@ $(BENCH_PACKAGE_FLAGS)

$(BENCH)/libfork_%.so: benches/c/fork/%.cpp $(BENCH_FORK_INPUTS) | need-c++
	@mkdir -p $(@D)
	$(COMPILE_CXX) -shared -fPIC $< -o $@ $(BENCH_PACKAGE_FLAGS)

$(BENCH)/libcount_allocations.so: benches/c/count_allocations.c $(BENCH_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) -shared -fPIC $< -o $@

$(BENCH)/checksum_%: c-examples/checksum.c benches/c/weir_shim.c benches/c/%.c include/weir.h $(BENCH_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) $(filter %.c,$^) -o $@ $(BENCH_PACKAGE_FLAGS)

$(BENCH)/versions: benches/versions.sh benches/Cargo.lock $(BENCH_LIBRARIES) | need-cargo
	benches/versions.sh $(BENCH_LOCKED) >$@

# Enough for every contender that does not go through libweir.so.
bench-rust: $(BENCH_LIBRARIES) $(BENCH)/versions need-cargo ## Build the comparison, but leave libweir.so as it is
	$(CARGO) build $(BENCH_PROFILE) $(BENCH_LOCKED) --bin compare
	ln -sf "$$(cd "$${CARGO_TARGET_DIR:-target}" && pwd)/compare/compare" $(BENCH)/compare

bench-build: bench-rust $(LIB) $(BUILD)/examples/checksum $(BENCH_CHECKSUMS) ## Build the comparison as build/bench/compare (it has --help)

COMPARE = set -f; $(BENCH)/compare $(if $(THREADS),--threads "$$THREADS") $$ARGS
COMPARE_RELEASE = $(COMPARE) --release $(BENCH)/release/compare $${FILTER:-pool/ handles/ groups/}

# A plain run changes no tracked file, not even a stale Cargo.lock. `make bench-rust` updates that.
bench: BENCH_LOCKED := --locked
bench: bench-build ## Compare Weir with its peers (FILTER='pool/empty queue/16' THREADS=8,4x4 ARGS=...)
	$(COMPARE) $$FILTER

# Resuming retries any cell during which the machine's state kept changing.
bench-publish: bench-build ## Run the whole comparison three times, and write the medians into README.md and docs/
	rm -rf $(BENCH)/results
	for run in 1 2 3; do $(COMPARE) --save --run $$run && { $(COMPARE) --resume --run $$run; } || exit; done
	$(COMPARE) --publish

bench-release: bench-rust $(LIB) $(BUILD)/examples/checksum ## Compare Weir with its release (RELEASE=commit; FILTER, THREADS and ARGS as for bench)
	benches/build-release.sh '$(RELEASE)' $(BENCH)/release build/examples/checksum
	$(COMPARE_RELEASE)

bench-release-rust: bench-rust ## The same from Rust only, without building libweir.so
	benches/build-release.sh '$(RELEASE)' $(BENCH)/release
	$(COMPARE_RELEASE) --except 'weir-c*'

bench-ops: need-cargo ## Time single operations with criterion (FILTER=regex)
	$(CARGO) bench $(BENCH_PROFILE) -p weir-benches --bench operations -- $(if $(FILTER),"$$FILTER")

test-bench: need-cargo ## Run the tests of the benchmarks' harness
	$(CARGO) test $(BENCH_WORKSPACE) --locked -p weir-bench-harness

lint: lint-bench

# Building the C is what lints it.
lint-bench: $(BENCH_LIBRARIES) $(BENCH_CHECKSUMS) need-cargo need-rustfmt ## Lint only the benchmarks
	$(CARGO) fmt --manifest-path benches/Cargo.toml --all --check
	$(CARGO) clippy $(BENCH_WORKSPACE) --locked --workspace --all-targets -- -D warnings
	rustfmt --check --edition 2024 benches/src/suites/*.rs
