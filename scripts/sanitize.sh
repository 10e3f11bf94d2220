#!/bin/sh
# Usage: sanitize.sh address|thread...
# Runs the Rust tests under each sanitizer named. Under AddressSanitizer the C tests run too,
# against an instrumented libweir, since they are what exercises the C interface's unsafe code.
#
# ThreadSanitizer has to see inside the standard library, so it needs that library's source:
# `rustup component add rust-src`, or RUST_SRC_PATH set to the `library` directory of a copy.
. scripts/common.sh
make_scratch

host=$($CARGO -vV | sed -n 's/^host: //p')
target=$(target_dir)
# Sanitizers are unstable options, which this unlocks on a stable compiler.
export RUSTC_BOOTSTRAP=1 CARGO_INCREMENTAL=0
# A capacity that does not fit must fail as it does with the ordinary allocator.
export ASAN_OPTIONS=allocator_may_return_null=1
# Otherwise each child that a test forks sleeps for a second as it exits.
export TSAN_OPTIONS=allocator_may_return_null=1:atexit_sleep_ms=0
# The long tests of the heap run fewer rounds.
export WEIR_FEW_ROUNDS=1

# One test measures the stack by the addresses of locals, which AddressSanitizer keeps elsewhere.
# The simulations are long, and have one thread.
# shellcheck disable=SC2086 # CARGO may hold arguments
rust_tests() {
    timeout --foreground "$CARGO_TEST_TIMEOUT" $CARGO test --quiet --target "$host" --tests \
        --no-fail-fast --package weir-queue --package weir-pool --package weir-stream "$@" \
        -- --skip do_not_grow_the_stack --skip sched::simulation --skip pace::tests || failed=yes
}

c_tests() {
    $CARGO rustc --quiet --target "$host" --package weir-ffi --lib --crate-type staticlib
    libs=$(scripts/static-libs.sh)
    set --
    for source in crates/ffi/tests/c/*.c; do
        # The sanitizer reserves terabytes of address space, and has an allocator of its own.
        if grep -Eq 'RLIMIT_AS|^void \*malloc\(' "$source"; then
            echo "skip $source (it limits or replaces the allocator)"
            continue
        fi
        program=$scratch/$(basename "$source" .c)
        # shellcheck disable=SC2086 # a list of flags
        $CC -g -fsanitize=address -pthread -Iinclude "$source" -o "$program" \
            "$CARGO_TARGET_DIR/$host/debug/libweir.a" $libs
        set -- "$@" "$program"
    done
    scripts/test.sh "$@" || failed=yes
}

failed=
for sanitizer; do
    echo "Under the $sanitizer sanitizer:"
    export CARGO_TARGET_DIR="$target/$sanitizer-sanitizer" RUSTFLAGS="-Zsanitizer=$sanitizer"
    if [ "$sanitizer" = thread ]; then
        library=${RUST_SRC_PATH:-$(rustc --print sysroot)/lib/rustlib/src/rust/library}
        [ -d "$library" ] || die 'ThreadSanitizer needs rust-src: rustup component add rust-src'
        export __CARGO_TESTS_ONLY_SRC_ROOT="$library"
        rust_tests -Zbuild-std
    else
        rust_tests
        c_tests
    fi
done
[ -z "$failed" ] || die 'A test failed under a sanitizer.'
