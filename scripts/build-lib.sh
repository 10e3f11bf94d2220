#!/bin/sh
# Usage: build-lib.sh PROFILE DIR
# Builds libweir with cargo and leaves the shared library, its links and the static library in DIR.
# To build for another system, set CARGO_BUILD_TARGET to its Rust target and CC to its C compiler.
. scripts/common.sh
. scripts/platform.sh

profile=$1 out=$2
scripts/need.sh cargo cc
link_with_cc
# Rust links musl statically unless told otherwise, and then makes no shared library.
case ${CARGO_BUILD_TARGET:-$($CARGO -vV)} in
*-linux-musl*)
    flag=-Ctarget-feature=-crt-static
    case ${RUSTFLAGS-} in *"$flag"*) ;; *) export RUSTFLAGS="${RUSTFLAGS-} $flag" ;; esac
    ;;
esac
$CARGO build --package weir-ffi --lib --profile "$profile"

[ "$profile" != dev ] || profile=debug
built=$(target_dir)/${CARGO_BUILD_TARGET:+$CARGO_BUILD_TARGET/}$profile

mkdir -p "$out"
# Writing over a library that a running program has mapped would crash that program.
rm -f "$out"/libweir.* "$out"/weir.*
: >"$out/static-libs.txt"
if [ -n "$static" ]; then
    # Asked now, since whoever installs the library may have no Rust.
    scripts/static-libs.sh >"$out/static-libs.txt"
    scripts/seal-archive.sh "$built/libweir.a" "$out/$static"
fi
cp "$built/$from_cargo" "$out/$shared"
if [ "$system" = windows ]; then
    cp "$built/$from_cargo_import" "$out/$link_name"
else
    ln -s "$shared" "$out/$soname"
    ln -s "$soname" "$out/$link_name"
fi
