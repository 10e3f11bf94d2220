#!/bin/sh
# `make install` puts the right files in the right places, they work there, and `make uninstall`
# takes away those and no others.
. scripts/packaging/common.sh

files_under() {
    find "$1" ! -type d -printf '%P\n' | LC_ALL=C sort
}

# As a packager does it. Cargo is taken away, as `sudo` takes it: the library is built already.
stage="$scratch/staging area" libdir=opt/weir/lib/multi-arch
set -- DESTDIR="$stage" PREFIX=/opt/weir LIBDIR=/$libdir CARGO=false
(umask 077 && make install "$@")
expect 'installed files' "opt/weir/include/weir.h
opt/weir/include/weir.hpp
$libdir/cmake/weir/weir-config-version.cmake
$libdir/cmake/weir/weir-config.cmake
$libdir/cmake/weir/weir-targets.cmake
$libdir/libweir.a
$libdir/libweir.so
$libdir/$soname
$libdir/libweir.so.$version
$libdir/pkgconfig/weir.pc
opt/weir/share/man/man3/pool_init.3
opt/weir/share/man/man3/pool_shutdown.3
opt/weir/share/man/man3/pool_submit.3
opt/weir/share/man/man3/weir.3" "$(files_under "$stage")"
expect 'files that others cannot read' '' "$(find -L "$stage" ! -perm -o=r)"
expect 'files that name DESTDIR' '' "$(grep -rlF "$stage" "$stage")"
expect 'libdir in weir.pc' "/$libdir" \
    "$(PKG_CONFIG_LIBDIR=$stage/$libdir/pkgconfig $PKG_CONFIG --variable libdir weir)"
use_cmake -Dweir_DIR="$stage/$libdir/cmake/weir"

touch "$stage/$libdir/libother.so"
make uninstall "$@"
expect 'files left after uninstall' "$libdir/libother.so" "$(files_under "$stage")"

# As a user does it, and over an earlier installation.
prefix="$scratch/my prefix"
make install PREFIX="$prefix"
make install PREFIX="$prefix"
use_pkg_config "$prefix/lib"
use_cmake -DCMAKE_PREFIX_PATH="$prefix" -DWEIR_WANTED="$version"
if cmake "$scratch/cmake" -DWEIR_WANTED="$version.1" 2>/dev/null; then
    die 'find_package took this version for a later one.'
fi

page=$prefix/share/man/man3/pool_init.3
expect "groff's warnings" '' "$(groff -man -ww -z "$page" 2>&1)"
sed -n '/^\.EX/,/^\.EE/{ /^\./d; s/^\\&//; s/\\e/\\/g; p; }' "$page" >"$scratch/page.c"
# shellcheck disable=SC2086 # these variables hold several words
$CC $WARNINGS -I"$prefix/include" "$scratch/page.c" -o "$scratch/page" -L"$prefix/lib" -lweir
expect "output of the man page's example" 16 "$(LD_LIBRARY_PATH=$prefix/lib "$scratch/page")"
