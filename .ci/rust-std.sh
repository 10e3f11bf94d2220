#!/bin/sh
# Usage: rust-std.sh SYSROOT build|check TARGET
# Stands in for `rustup target add` where rustup can fetch nothing: compiles the standard library in
# RUST_SRC_PATH for TARGET, into SYSROOT. With `check` it is only good for type-checking.
. scripts/common.sh

sysroot=$1 command=$2 triple=$3
out=$sysroot/lib/rustlib/$triple/lib
[ ! -d "$out" ] || exit 0
make_scratch
export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT="$RUST_SRC_PATH"

crates=std,panic_abort,panic_unwind
[ "$command" = check ] || crates=$crates,test
cargo new --quiet --lib --vcs none "$scratch/empty"
cd "$scratch/empty"
cargo "$command" --quiet --release --config profile.release.opt-level=1 --target "$triple" \
    --target-dir target -Zbuild-std="$crates"
cd "target/$triple/release/deps"
rm libempty-* ./*.d

case $command-$triple in
build-*-windows-gnu)
    for object in rsbegin rsend; do
        rustc --target "$triple" --emit obj -o "$object.o" "$RUST_SRC_PATH/rtstartup/$object.rs"
    done
    ;;
build-*-musl)
    unwind=$RUST_SRC_PATH/../src/llvm-project/libunwind
    mkdir self-contained
    # With no C++ library: it needs none, and musl-gcc has none.
    musl-gcc -c -O2 -fPIC -funwind-tables -fvisibility=hidden -fno-exceptions -fno-rtti -w \
        -D_LIBUNWIND_IS_NATIVE_ONLY -D_LIBUNWIND_HIDE_SYMBOLS -I"$unwind/include" "$unwind/src/libunwind.cpp" \
        "$unwind"/src/UnwindLevel1*.c "$unwind"/src/UnwindRegisters*.S
    ar rcs self-contained/libunwind.a ./*.o
    rm ./*.o
    ;;
esac
mkdir -p "${out%/*}"
cp -R . "$out.partial"
mv "$out.partial" "$out"
