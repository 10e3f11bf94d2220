#!/bin/sh
# Prints the flags that a program linked with libweir.a needs. The libraries are those of Rust's standard
# library, since Weir adds none. libc and libgcc are left to the C compiler, which knows whether to
# take their static or their shared form.
. scripts/common.sh
. scripts/platform.sh
make_scratch

# shellcheck disable=SC2086 # a list of flags
"${RUSTC:-rustc}" ${CARGO_BUILD_TARGET:+--target "$CARGO_BUILD_TARGET"} ${RUSTFLAGS-} --crate-type staticlib \
    --print native-static-libs="$scratch/libs" -o "$scratch/empty.a" - </dev/null 2>"$scratch/log" ||
    die "$(cat "$scratch/log")"
# A plugin that holds the library must stay loaded, for the reasons in crates/ffi/build.rs.
[ "$system" != elf ] || echo ' -Wl,-z,nodelete' >>"$scratch/libs"
tr ' ' '\n' <"$scratch/libs" | grep -vx -e '' -e -lc -e -lgcc_s | paste -s -d ' ' -
