# The tests. Make builds the programs; scripts/test.sh runs and counts them.

.PHONY: test test-tools model sanitize test-windows test-musl test-i686 test-aarch64 check-platforms

TEST :=
TEST_DIR := crates/ffi/tests
TEST_INPUTS := $(wildcard $(TEST_DIR)/c/*.h) $(PROGRAM_INPUTS)
C_TESTS := $(patsubst $(TEST_DIR)/c/%,$(BUILD)/tests/%, \
	$(basename $(sort $(wildcard $(TEST_DIR)/c/*.c $(TEST_DIR)/c/*.cpp))))
SHELL_TESTS := $(sort $(wildcard $(TEST_DIR)/sh/*.sh))
TOOL_TESTS := $(sort $(wildcard $(TEST_DIR)/tools/*.sh))

# These need arguments or run until stopped, and have tests of their own.
PLAIN_EXAMPLES := $(filter-out %/checksum %/grep %/http_server %/epoll_server %/demo,$(EXAMPLES))
RUST_EXAMPLES := $(filter-out %/grep.rs,$(wildcard crates/*/examples/*.rs))

# $(call chosen,TESTS) is the one that TEST names, or all of them.
chosen = $(if $(TEST),$(filter $(TEST) %/$(TEST) %/$(TEST).sh,$1),$1)

TESTS := $(call chosen,rust features $(RUST_EXAMPLES) header $(C_TESTS) $(SHELL_TESTS) $(PLAIN_EXAMPLES) manual)

test: need-cargo need-cc need-c++ lib $(filter $(BUILD)/%,$(TESTS)) $(if $(filter %.sh,$(TESTS)),examples) ## Run the tests (TEST=name: one C test, or rust, features, header or manual)
	@scripts/test.sh $(TESTS)

test-tools: need-cc need-c++ lib examples ## Run the tests that need valgrind and other tools (TEST=name: one)
	@scripts/test.sh $(call chosen,$(TOOL_TESTS) scripts/valgrind-examples.sh)

$(BUILD)/tests/%$(EXE): $(TEST_DIR)/c/%.c $(TEST_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) $(TEST_FLAGS) $< -o $@ $(LINK_WEIR)

$(BUILD)/tests/%.exe: $(TEST_DIR)/windows/%.c $(TEST_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) $< -o $@ $(LINK_WEIR)

$(BUILD)/tests/static/%: $(TEST_DIR)/c/%.c $(TEST_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) $(TEST_FLAGS) -static $< -o $@ $(LINK_WEIR)

ifeq ($(PROFILE),dev)
%/small_stack$(EXE): TEST_FLAGS = -DDEBUG_LIBRARY
endif

$(BUILD)/tests/%$(EXE): $(TEST_DIR)/c/%.cpp $(TEST_INPUTS) | need-c++
	@mkdir -p $(@D)
	$(COMPILE_CXX) $< -o $@ $(LINK_WEIR)

model: need-cargo ## Explore the protocols of the queues, the pool and the C gate with loom
	@scripts/model.sh

sanitize: need-cargo need-cc ## Run the tests under AddressSanitizer and ThreadSanitizer
	@scripts/sanitize.sh address thread

test-windows: ## Build the Rust and C tests for Windows, and run them under Wine (TEST=name: one, or rust)
	@scripts/cross.sh windows $(TEST)

test-musl: ## Run the Rust and C tests on musl, with the shared and the static library
	@scripts/cross.sh musl $(TEST)

test-i686: ## Run the Rust and C tests on 32-bit x86
	@scripts/cross.sh i686 $(TEST)

test-aarch64: ## Build the C tests for aarch64, and run them under qemu
	@scripts/cross.sh aarch64 $(TEST)

check-platforms: need-cargo ## Type-check and lint the libraries for macOS, FreeBSD, MSVC and 32 bits
	@scripts/check-platforms.sh
