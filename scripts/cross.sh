#!/bin/sh
# Usage: cross.sh windows|musl|i686|aarch64 [TEST]
# Builds the Rust tests, the library and the C tests for another platform, on Debian for x86-64, and runs
# them. TEST is `rust` or the name of a C test.
#
# Each needs the Debian packages named below, and `rustup target add` of its target. In place of that,
# CROSS_SYSROOT may name a sysroot that has the target's standard library.
. scripts/common.sh

platform=$1 chosen=${2-}
BUILD=${BUILD#"$PWD"/}/$platform
mkdir -p "$BUILD/lib"
lib=$(cd "$BUILD/lib" && pwd)
rust=rust runner='' skipped='' flags='' libs='' own='' with_cxx=yes

case $platform in
windows) # gcc-mingw-w64-x86-64-win32 g++-mingw-w64-x86-64-win32 wine wine64
    triple=x86_64-pc-windows-gnu CC=x86_64-w64-mingw32-gcc CXX=x86_64-w64-mingw32-g++ runner=wine
    own='crates/ffi/tests/windows/absent.c crates/ffi/tests/windows/unloading.c'
    ;;
musl) # musl-tools, which has no C++ compiler
    triple=x86_64-unknown-linux-musl CC=musl-gcc with_cxx=
    flags="-Ctarget-feature=-crt-static -Lnative=$lib"
    ;;
i686) # gcc-12-multilib g++-12-multilib
    triple=i686-unknown-linux-gnu CC='gcc -m32' CXX='g++ -m32' rust='rust counts'
    # With 64-bit time, under which the C library's types are not the kernel's.
    flags='--cfg=libc_unstable_gnu_time_bits="64"'
    # Debian keeps the kernel's headers, which serve both widths, with the 64-bit ones.
    export CPPFLAGS='-D_TIME_BITS=64 -D_FILE_OFFSET_BITS=64 -idirafter /usr/include/x86_64-linux-gnu'
    ;;
aarch64) # gcc-aarch64-linux-gnu g++-aarch64-linux-gnu qemu-user
    triple=aarch64-unknown-linux-gnu CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++
    # This checks the build and the ABI. It says nothing of memory ordering, since qemu has the host's.
    runner='qemu-aarch64 -L /usr/aarch64-linux-gnu' rust=
    # qemu aborts when the child of a process with threads starts one.
    skipped='a_forked_child_leaves_inherited_tasks_alone a_forked_child_is_refused_and_makes_its_own'
    skipped="$skipped a_child_with_its_parents_id_is_refused its_earlier_fork_handler_can_make_a_pool"
    export CPPFLAGS="-DSKIPPED_TESTS='\"$skipped\"'"
    ;;
*) die "There is no platform called $platform." ;;
esac
scripts/need.sh cargo cc ${with_cxx:+c++} ${runner:+"${runner%% *}"}

export CARGO_BUILD_TARGET="$triple" RUSTFLAGS="${RUSTFLAGS-} $flags ${CROSS_SYSROOT:+--sysroot=$CROSS_SYSROOT}"
rust_lib=$(rustc --print target-libdir --target "$triple" ${CROSS_SYSROOT:+--sysroot "$CROSS_SYSROOT"})
[ -d "$rust_lib" ] || die "This needs Rust's library for that platform: rustup target add $triple"
link_with_cc
# The long tests of the heap run fewer rounds, and the build is quicker without line numbers.
export WEIR_FEW_ROUNDS=1 CARGO_PROFILE_DEV_DEBUG="${CARGO_PROFILE_DEV_DEBUG:-0}"
[ -z "$runner" ] || export TEST_RUNNER="$runner" "$(cargo_variable RUNNER)=$runner"

case $platform in
musl)
    # musl-gcc has no unwinder, so Rust's own takes the name of the one that a musl system has.
    ln -sf "$rust_lib/self-contained/libunwind.a" "$lib/libgcc_s.a"
    # That unwinder finds a program's frames through a table that musl-gcc does not ask the linker for.
    libs='-lgcc_s -Wl,--eh-frame-hdr'
    ;;
windows)
    # Rust takes random numbers from this DLL, which Wine lacks before version 9.
    $CC -shared crates/ffi/tests/windows/wine_random.c -o "$lib/bcryptprimitives.dll"
    runtime=$(dirname "$($CXX -print-file-name=libstdc++-6.dll)")
    threads=$(dirname "$($CC -print-file-name=libwinpthread-1.dll)")
    export WINEPREFIX="$lib/../wine" WINEDEBUG=-all WINEPATH="$lib;$runtime;$threads"
    # No prompts for .NET and a browser, and no debugger that would hold a program that has crashed.
    export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe='
    # One server for the whole run. Debian's otherwise ends with its last client, and drops a program
    # that connects just then.
    mkdir -p "$WINEPREFIX"
    wineserver --kill || true
    wineserver --persistent >/dev/null 2>&1
    trap 'wineserver --kill' EXIT
    wineboot --init >/dev/null 2>&1
    ;;
esac

set --
for name in $rust; do
    [ "${chosen:-$name}" != "$name" ] || set -- "$@" "$name"
done
for source in crates/ffi/tests/c/*.c ${with_cxx:+crates/ffi/tests/c/*.cpp} $own; do
    name=$(basename "${source%.*}")
    [ "${chosen:-$name}" = "$name" ] || continue
    if [ "$platform" = windows ] && grep -q 'Needs Linux\.' "$source"; then
        echo "skip $name (it needs Linux)"
    elif [ "$platform" = aarch64 ] && grep -q RLIMIT_AS "$source"; then
        echo "skip $name (qemu ignores limits on memory)"
    elif [ "$platform" = windows ]; then
        set -- "$@" "$BUILD/tests/$name.exe"
    else
        set -- "$@" "$BUILD/tests/$name"
        # A static program has no dynamic linker to ask.
        [ "$platform" != musl ] || grep -q dlfcn.h "$source" || set -- "$@" "$BUILD/tests/static/$name"
    fi
done
[ -z "$skipped" ] || echo "skip $skipped"

# shellcheck disable=SC2046 # the names have no spaces
make --silent --jobs "$(nproc)" BUILD="$BUILD" PROFILE=dev CFLAGS=-O1 CXXFLAGS=-O1 LDLIBS="$libs" \
    lib $(printf '%s\n' "$@" | grep /)
scripts/test.sh "$@"
