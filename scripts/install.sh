#!/bin/sh
# Usage: install.sh install|uninstall
# Puts the built library and what goes with it under PREFIX, or takes them away again.
# A relative LIBDIR, INCLUDEDIR or MANDIR lies under PREFIX. DESTDIR stages the whole.
# With RELOCATABLE, weir.pc finds the library from where it lies, and so do the programs linked by it.
. scripts/common.sh
. scripts/platform.sh

action=$1
PREFIX=${PREFIX-/usr/local} DESTDIR=${DESTDIR-}
case $PREFIX in /* | '') ;; *) die "PREFIX must be an absolute path, not '$PREFIX'." ;; esac
PREFIX=${PREFIX%/}

under_prefix() {
    case $1 in /*) printf '%s\n' "$1" ;; *) printf '%s\n' "$PREFIX/$1" ;; esac
}
LIBDIR=$(under_prefix "${LIBDIR:-lib}")
INCLUDEDIR=$(under_prefix "${INCLUDEDIR:-include}")
MANDIR=$(under_prefix "${MANDIR:-share/man}")
VERSION=$version NAMES=$names RPATH=
# On macOS the library's own name begins with @rpath.
if [ "$system" = macos ] || { [ "$system" = elf ] && [ -n "${RELOCATABLE-}" ]; }; then
    # shellcheck disable=SC2016 # pkg-config expands it
    RPATH=' -Wl,-rpath,${libdir}'
fi
templates=crates/ffi/packaging
umask 022

# entry PATH COMMAND... is one installed file: the command makes it, given its path to write.
entry() {
    path=$DESTDIR$1
    shift
    rm -f "$path"
    if [ "$action" = install ]; then
        mkdir -p "$(dirname "$path")"
        "$@" "$path"
        printf 'Installed %s\n' "$path"
    fi
}

# fill TEMPLATE PATH replaces each @NAME@ with that variable's value.
fill() {
    STATIC_LIBS=$(cat "$BUILD/lib/static-libs.txt")
    export PREFIX LIBDIR INCLUDEDIR VERSION NAMES RPATH STATIC_LIBS RELOCATABLE
    awk -v template="$1" '{
        done = ""
        while (match($0, /@[A-Z_]+@/)) {
            before = substr($0, 1, RSTART - 1)
            name = substr($0, RSTART + 1, RLENGTH - 2)
            $0 = substr($0, RSTART + RLENGTH)
            value = ENVIRON[name]
            if (template == "weir.pc.in" && name ~ /DIR$|^PREFIX$/) {
                # pkg-config moves an installation by redefining its prefix, and splits at spaces.
                if (index(value, ENVIRON["PREFIX"] "/") == 1)
                    value = "${prefix}" substr(value, length(ENVIRON["PREFIX"]) + 1)
                gsub(/ /, "\\ ", value)
                if (name == "PREFIX" && ENVIRON["RELOCATABLE"] != "") value = "${pcfiledir}/../.."
            }
            done = done before value
        }
        print done $0
    }' "$templates/$1" >"$2"
}

entry "$INCLUDEDIR/weir.h" install -m 644 include/weir.h
entry "$INCLUDEDIR/weir.hpp" install -m 644 include/weir.hpp
if [ "$system" = windows ]; then
    entry "$(dirname "$LIBDIR")/bin/$shared" install -m 755 "$BUILD/lib/$shared"
    entry "$LIBDIR/$link_name" install -m 644 "$BUILD/lib/$link_name"
else
    entry "$LIBDIR/$static" install -m 644 "$BUILD/lib/$static"
    entry "$LIBDIR/$shared" install -m 755 "$BUILD/lib/$shared"
    entry "$LIBDIR/$soname" ln -s "$shared"
    entry "$LIBDIR/$link_name" ln -s "$soname"
fi
entry "$LIBDIR/pkgconfig/weir.pc" fill weir.pc.in
entry "$LIBDIR/cmake/weir/weir-config.cmake" fill weir-config.cmake.in
entry "$LIBDIR/cmake/weir/weir-config-version.cmake" fill weir-config-version.cmake.in
entry "$LIBDIR/cmake/weir/weir-targets.cmake" install -m 644 "$templates/weir-targets.cmake"
entry "$MANDIR/man3/weir.3" fill weir.3.in
for call in pool_init pool_submit pool_shutdown; do
    entry "$MANDIR/man3/$call.3" ln -s weir.3
done

if [ "$action" = uninstall ]; then
    [ ! -d "$DESTDIR$LIBDIR/cmake/weir" ] || rmdir "$DESTDIR$LIBDIR/cmake/weir"
elif [ -z "$DESTDIR" ] && [ "$system" = elf ]; then
    echo "If programs do not find $soname, run ldconfig or add $LIBDIR to LD_LIBRARY_PATH."
fi
