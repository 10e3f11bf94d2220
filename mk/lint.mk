# The linters, one target per language. Another file adds its own with `lint: lint-NAME`.

.PHONY: lint lint-rust lint-c lint-shell

lint: lint-rust lint-c lint-shell ## Check formatting and run every linter, with warnings denied

# A test program that is a workspace of its own.
EXPORTER := crates/ffi/tests/tools/exporter/Cargo.toml

lint-rust: need-cargo ## Run only rustfmt, clippy and rustdoc
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --all-features --lib --test tokio --test tracing -- -D warnings
	$(CARGO) fmt --manifest-path $(EXPORTER) --check
	$(CARGO) clippy --manifest-path $(EXPORTER) --target-dir "$${CARGO_TARGET_DIR:-target}" --locked -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --no-deps
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --no-deps --all-features

LINT_C := $(filter-out $(SKIPPED_EXAMPLES:$(BUILD)/examples/%=c-examples/%.c), \
	$(wildcard c-examples/*.c crates/ffi/tests/c/*.c crates/ffi/tests/programs/*.c crates/ffi/packaging/consumer/*.c))
LINT_CXX := $(wildcard crates/ffi/tests/*/*.cpp crates/ffi/packaging/consumer/*.cpp)

lint-c: need-cc need-c++ ## Check only the C and C++ for warnings
	$(COMPILE_C) -fsyntax-only $(LINT_C)
	$(COMPILE_CXX) -fsyntax-only $(LINT_CXX)

lint-shell: need-shellcheck ## Run only shellcheck
	find . \( -name .git -o -name target -o -path ./$(BUILD) \) -prune -o \
		\( -name '*.sh' -o -path ./.ci/run \) -exec shellcheck --external-sources {} +
