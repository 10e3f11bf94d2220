# Builds Weir's C library and examples. The other targets are in mk/; `make help` lists them all.
#
# Every path that make sees is relative, so the checkout may lie in a directory with a space in
# its name. Paths that come from outside (PREFIX, DIR, CARGO_TARGET_DIR) reach only the shell.

CARGO ?= cargo
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
WARNINGS ?= -Wall -Wextra -Werror -pedantic
BUILD := build
PROFILE := release
DIR :=

export BUILD CARGO CC CXX PKG_CONFIG WARNINGS

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all lib examples run header clean help FORCE

all: lib examples ## Build the library and the C examples (the default)

# $(call remember,FILE,VARIABLE) keeps the variable's value in FILE, which it rewrites only when
# the value changes. Whatever depends on FILE is thus rebuilt when its settings change.
define remember
ifneq ($$(strip $$($2)),$$(shell cat $1 2>/dev/null))
$1: FORCE
endif
$1:
	@mkdir -p $$(@D)
	@printf '%s\n' '$$(subst ','\'',$$(strip $$($2)))' >$$@
endef

# The library. Make tracks its sources rather than always asking cargo, so that
# `make && sudo make install` works although root has no cargo.

# $(call platform,NAME) is that variable of scripts/platform.sh.
platform = $(shell CARGO_BUILD_TARGET='$(CARGO_BUILD_TARGET)'; . scripts/common.sh; . scripts/platform.sh; echo $$$1)
SYSTEM := $(call platform,system)
LIB := $(BUILD)/lib/$(call platform,link_name)
LIB_SOURCES := Cargo.toml Cargo.lock scripts/build-lib.sh scripts/seal-archive.sh crates/ffi/build.rs \
	$(wildcard crates/*/Cargo.toml) $(shell find crates/*/src ! -name '.*' ! -name '* *')
LIB_SETTINGS = $(PROFILE) $(RUSTFLAGS) $(CARGO_BUILD_TARGET)
$(eval $(call remember,$(BUILD)/lib.settings,LIB_SETTINGS))

lib: $(LIB) ## Build the shared and the static library in build/lib (PROFILE=dev: unoptimised)

$(LIB): $(LIB_SOURCES) $(BUILD)/lib.settings
	scripts/build-lib.sh $(PROFILE) $(@D)

header: need-cargo ## Regenerate include/weir.h from the Rust sources
	WEIR_UPDATE_HEADER=1 $(CARGO) test -p weir-ffi --test header

# C and C++ programs. Each lies one directory below $(BUILD) and finds the library from there.

COMPILE_C = $(CC) -std=gnu11 -pthread -Iinclude $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
COMPILE_CXX = $(CXX) -std=c++17 -pthread -Iinclude $(WARNINGS) $(CPPFLAGS) $(CXXFLAGS)
FIND_WEIR_elf = -Wl,-z,origin,-rpath,'$$ORIGIN/../lib'
FIND_WEIR_macos = -Wl,-rpath,@loader_path/../lib
LINK_WEIR = -L$(BUILD)/lib $(FIND_WEIR_$(SYSTEM)) $(LDFLAGS) -lweir -lm $(if $(filter elf,$(SYSTEM)),-ldl) $(LDLIBS)
EXE := $(if $(filter windows,$(SYSTEM)),.exe)
C_SETTINGS = $(COMPILE_C) $(COMPILE_CXX) $(LINK_WEIR)
$(eval $(call remember,$(BUILD)/c.settings,C_SETTINGS))
PROGRAM_INPUTS := $(LIB) $(wildcard include/*) $(BUILD)/c.settings

EXAMPLES := $(patsubst c-examples/%.c,$(BUILD)/examples/%,$(wildcard c-examples/*.c))
HTTP_SERVER := $(BUILD)/examples/http_server
ifeq ($(shell $(PKG_CONFIG) --exists libmicrohttpd 2>/dev/null && echo found),found)
$(HTTP_SERVER): PACKAGE_FLAGS = $(shell $(PKG_CONFIG) --cflags --libs libmicrohttpd)
else
SKIPPED_EXAMPLES := $(filter $(HTTP_SERVER),$(EXAMPLES))
endif
ifneq ($(shell uname -s),Linux)
SKIPPED_EXAMPLES := $(SKIPPED_EXAMPLES) $(filter %/epoll_server,$(EXAMPLES))
endif
EXAMPLES := $(filter-out $(SKIPPED_EXAMPLES),$(EXAMPLES))

examples: $(EXAMPLES) ## Build the C examples in build/examples
ifneq ($(filter %/http_server,$(SKIPPED_EXAMPLES)),)
	@echo 'Skipped http_server: it needs pkg-config and libmicrohttpd (Debian: libmicrohttpd-dev).'
endif
ifneq ($(filter %/epoll_server,$(SKIPPED_EXAMPLES)),)
	@echo 'Skipped epoll_server: it needs Linux.'
endif

$(BUILD)/examples/%: c-examples/%.c $(wildcard c-examples/*.h) $(PROGRAM_INPUTS) | need-cc
	@mkdir -p $(@D)
	$(COMPILE_C) $< -o $@ $(LINK_WEIR) $(PACKAGE_FLAGS)

run: $(BUILD)/examples/checksum ## Checksum Weir's sources on a pool (DIR=path: another tree)
	$< $(if $(DIR),"$$DIR",crates c-examples include)

clean: ## Remove build/ (`cargo clean` removes cargo's own output)
	rm -rf $(BUILD)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  %-16s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# A target that depends on need-TOOL stops with a message that names the tool if it is missing.
need-%:
	@scripts/need.sh $*

include $(sort $(wildcard mk/*.mk))
