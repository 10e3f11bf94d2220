#!/bin/sh
# Usage: dist.sh source|binary DIR
# Writes an archive to DIR, and prints its path.
#   source  the files that git tracks, as they are now, and the crates that they depend on
#   binary  the built library and all that `make install` puts beside it, for any directory
. scripts/common.sh
. scripts/platform.sh
make_scratch

kind=$1 out=$2
[ ! -e .git ] || : "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct)}"

# vendor DIR copies the sources of every crate in Cargo.lock there.
vendor() {
    $CARGO vendor --quiet --locked --versioned-dirs --respect-source-config "$1" >/dev/null
}

gather_source() {
    copy_sources "$root"
    # They are among the sources if this is such an archive already.
    [ ! -d "$root/vendor" ] || return 0
    vendor "$root/vendor"
    mkdir -p "$root/.cargo"
    cat >"$root/.cargo/config.toml" <<END
# Cargo takes other people's crates from vendor/, and so needs no network. Delete this file to build
# benches/ or examples/, which need more.
source.crates-io.replace-with = "vendored"
source.vendored.directory = "vendor"
END
}

gather_binary() {
    DESTDIR=$root PREFIX=/ LIBDIR='' INCLUDEDIR='' MANDIR='' RELOCATABLE=yes scripts/install.sh install >/dev/null

    licenses=$root/share/licenses
    mkdir -p "$licenses/weir"
    cp LICENSE-MIT LICENSE-APACHE "$licenses/weir"
    vendor "$scratch/vendor"
    $CARGO tree --quiet --locked --package weir-ffi --edges normal --target "$triple" --prefix none >"$scratch/tree"
    awk '$1 !~ /^weir-/ { print $1 "-" substr($2, 2) }' "$scratch/tree" | sort -u | while read -r crate; do
        mkdir "$licenses/$crate"
        cp "$scratch/vendor/$crate"/[Ll][Ii][Cc][Ee][Nn]* "$licenses/$crate"
    done

    needs=
    case $triple in
    *-linux-gnu*) needs=" It needs glibc $(needed_glibc "$BUILD/lib/$shared") or later, and libgcc_s." ;;
    esac
    cat >"$root/README" <<END
Weir $version, built for $triple.$needs

Unpack it anywhere. With DIR as the directory of this file:

  pkg-config  export PKG_CONFIG_PATH=DIR/lib/pkgconfig; cc main.c \$(pkg-config --cflags --libs weir)
  CMake       cmake -DCMAKE_PREFIX_PATH=DIR, with find_package(weir) and weir::weir or weir::weir_static
  Meson       meson setup --pkg-config-path DIR/lib/pkgconfig, with dependency('weir')

A program that is linked with the shared library looks for it in DIR/lib. The reference is include/weir.h.
share/licenses has the licences of Weir and of the crates inside it. It also holds Rust's standard
library, which is licensed as Weir is.
END
}

name=weir-$version
if [ "$kind" = binary ]; then
    triple=${CARGO_BUILD_TARGET:-$($CARGO -vV | sed -n 's/^host: //p')}
    name=$name-$triple
fi
root=$scratch/$name
mkdir -p "$root" "$out"
"gather_$kind"

# The same files give the same bytes, whoever archives them.
tar --create --file "$scratch/$name.tar" --directory "$scratch" --sort name --owner 0 --group 0 --numeric-owner \
    --mode go=rX ${SOURCE_DATE_EPOCH:+--mtime "@$SOURCE_DATE_EPOCH"} "$name"
gzip --no-name <"$scratch/$name.tar" >"$out/$name.tar.gz"
printf '%s\n' "$out/$name.tar.gz"
