#!/bin/sh
# Builds the libraries with the oldest Rust that they claim to support: rustup's toolchain of that
# version, or the one whose bin directory OLDEST_RUST names.
. scripts/common.sh

oldest=$(oldest_rust)
CARGO_TARGET_DIR=$(target_dir)/rust-$oldest
export CARGO_TARGET_DIR
if [ -n "${OLDEST_RUST-}" ]; then PATH=$OLDEST_RUST:$PATH; else export RUSTUP_TOOLCHAIN="$oldest"; fi

rustc --version | grep "^rustc $oldest\." ||
    die "This needs Rust $oldest: rustup toolchain install $oldest"
cargo build --locked --package weir-queue --package weir-pool --package weir-stream --package weir-ffi
cargo build --locked --package weir-pool --package weir-stream --features tokio,tracing
