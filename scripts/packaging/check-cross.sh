#!/bin/sh
# CMake builds Weir for the system that it compiles for, or says what it needs to be told.
. scripts/packaging/common.sh

make_repository
export RUSTFLAGS="${RUSTFLAGS-} ${CROSS_SYSROOT:+--sysroot=$CROSS_SYSROOT}"
set -- -DWEIR_GIT_URL="file://$tree" -DWEIR_PROFILE=dev

# refuses OPTION...
refuses() {
    rm -rf "$scratch/cmake"
    ! cmake -S "$consumer" -B "$scratch/cmake" "$@" >"$scratch/log" 2>&1 || die "CMake accepted $*"
    grep -q WEIR_RUST_TARGET "$scratch/log" || die "$(cat "$scratch/log")"
}

refuses "$@" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
narrow='-m32 -idirafter /usr/include/x86_64-linux-gnu'
set -- "$@" -DCMAKE_C_FLAGS="$narrow" -DCMAKE_CXX_FLAGS="$narrow"
refuses "$@"
use_cmake "$@" -DWEIR_RUST_TARGET=i686-unknown-linux-gnu
readelf --file-header "$scratch/cmake/c-static" | grep -q ELF32 || die 'It was not built for 32 bits.'
