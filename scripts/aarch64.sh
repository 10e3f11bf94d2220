#!/bin/sh
# Builds libweir and the C tests for aarch64, and runs them under qemu. That checks the build and
# the ABI. It says nothing of memory ordering, since qemu has the host's.
#
# Needs Debian's gcc-aarch64-linux-gnu, g++-aarch64-linux-gnu and qemu-user, and either
# `rustup target add aarch64-unknown-linux-gnu` or RUST_SRC_PATH as for sanitize.sh.
. scripts/common.sh
make_scratch

triple=aarch64-unknown-linux-gnu cross=aarch64-linux-gnu
scripts/need.sh "$cross-gcc" "$cross-g++" qemu-aarch64

set --
if [ ! -d "$(rustc --print target-libdir --target "$triple")" ]; then
    [ -d "${RUST_SRC_PATH:-}" ] || die "This needs Rust's library: rustup target add $triple"
    export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT="$RUST_SRC_PATH"
    set -- -Zbuild-std
fi
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER="$cross-gcc"
$CARGO build --package weir-ffi --lib --target "$triple" "$@"
version=$(version)
cp "$(target_dir)/$triple/debug/libweir.so" "$scratch/libweir.so.${version%%.*}"

# qemu aborts when the child of a process with threads starts one.
skipped='a_forked_child_leaves_inherited_tasks_alone a_forked_child_is_refused_and_makes_its_own'
skipped="$skipped a_child_with_its_parents_id_is_refused its_earlier_fork_handler_can_make_a_pool"
echo "skip $skipped"

set --
for source in crates/ffi/tests/c/*.c crates/ffi/tests/c/*.cpp; do
    if grep -q RLIMIT_AS "$source"; then
        echo "skip $source (qemu ignores limits on memory)"
        continue
    fi
    name=$(basename "${source%.*}")
    case $source in *.c) compiler=$cross-gcc ;; *) compiler=$cross-g++ ;; esac
    # shellcheck disable=SC2086 # a list of flags
    "$compiler" $WARNINGS -DSKIPPED_TESTS="\"$skipped\"" -pthread -Iinclude "$source" \
        -o "$scratch/$name.elf" "$scratch"/libweir.so.* -Wl,-rpath,"$scratch" -ldl
    # shellcheck disable=SC2016 # the wrapper expands it
    printf '#!/bin/sh\nexec qemu-aarch64 -L /usr/%s "$0.elf"\n' "$cross" >"$scratch/$name"
    chmod +x "$scratch/$name"
    set -- "$@" "$scratch/$name"
done
scripts/test.sh "$@"
