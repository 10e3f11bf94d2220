#!/bin/sh
# Runs the loom models: the unit tests with `model` in their path, built with `--cfg loom`.
. scripts/common.sh

# The flag changes every crate, so these builds have a directory of their own. No feature is on:
# tokio gives the flag a meaning of its own.
CARGO_TARGET_DIR=$(target_dir)/loom
export CARGO_TARGET_DIR RUSTFLAGS='--cfg loom'
# Optimising across crates takes longer than it saves here.
export CARGO_PROFILE_RELEASE_LTO=false CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16

set -- test --release --lib --package weir-queue --package weir-pool --package weir-ffi model
$CARGO "$@" -- --list | grep -c ': test$' >/dev/null || die 'No model was found.'
# shellcheck disable=SC2086 # CARGO may hold arguments
timeout --foreground "$CARGO_TEST_TIMEOUT" $CARGO "$@"
