#!/bin/sh
# Runs clippy on the libraries for each platform that has code of its own, or that no test runs on.
# It needs `rustup target add` of each, or CROSS_SYSROOT as for cross.sh.
. scripts/common.sh

export RUSTFLAGS="${RUSTFLAGS-} ${CROSS_SYSROOT:+--sysroot=$CROSS_SYSROOT}"
$CARGO clippy --locked --package weir-ffi --package weir-queue --package weir-pool --package weir-stream \
    --target aarch64-apple-darwin --target x86_64-unknown-freebsd --target x86_64-pc-windows-msvc \
    --target i686-unknown-linux-gnu --keep-going -- -D warnings
