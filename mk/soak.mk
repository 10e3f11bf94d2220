# The soak tests, one for each API. The dev profile keeps Weir's debug assertions and overflow checks;
# a long run wants SOAK_PROFILE=release. The C soak uses the library that PROFILE chooses.

.PHONY: soak soak-rust soak-c lint-soak

SOAK :=
SOAK_C :=
SOAK_PROFILE := dev
SOAK_SOURCES := $(sort $(wildcard tests/soak/c/*.c))

soak: soak-rust soak-c ## Run a random mix of the whole API, in Rust and in C

soak-rust: need-cargo ## Soak only the Rust API, for 10 s (SOAK='--items N', '--seed N', '--help')
	$(CARGO) test --quiet --package weir-soak
	$(CARGO) run --package weir-soak --profile $(SOAK_PROFILE) -- $(SOAK)

soak-c: $(BUILD)/soak/soak ## Soak only the C API, for 5 s (SOAK_C='--seconds N', '--seed N', '--help')
	$< $(SOAK_C)

$(BUILD)/soak/soak: $(SOAK_SOURCES) $(wildcard tests/soak/c/*.h) $(PROGRAM_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) $(SOAK_SOURCES) -o $@ $(LINK_WEIR)

lint: lint-soak

lint-soak: need-cc
	$(COMPILE_C) -fsyntax-only $(SOAK_SOURCES)
