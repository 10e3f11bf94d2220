#!/bin/sh
# On macOS, FreeBSD and Windows, the files are installed and described under those systems' names.
# Empty files stand for the libraries, so this shows nothing of whether they link.
. scripts/packaging/common.sh

# check TARGET FILES PKG_CONFIG_LIBS
check() {
    export CARGO_BUILD_TARGET="$1" BUILD="$scratch/$1/build" PREFIX="$scratch/$1/prefix"
    mkdir -p "$BUILD/lib"
    for file in $2 static-libs.txt; do : >"$BUILD/lib/${file##*/}"; done
    scripts/install.sh install
    expect "libraries for $1" "$2" "$(cd "$PREFIX" && find -L bin lib -maxdepth 1 -type f 2>/dev/null | sort | xargs)"
    expect "flags for $1" "-L$PREFIX/lib $3" "$(PKG_CONFIG_LIBDIR=$PREFIX/lib/pkgconfig $PKG_CONFIG --libs weir | xargs)"

    cat >"$scratch/$1/CMakeLists.txt" <<'END'
cmake_minimum_required(VERSION 3.14...3.31)
project(names NONE)
find_package(weir REQUIRED)
foreach(property IMPORTED_LOCATION IMPORTED_IMPLIB)
  get_target_property(file weir::weir ${property})
  if((file OR property STREQUAL IMPORTED_LOCATION) AND NOT EXISTS "${file}")
    message(FATAL_ERROR "${file} was not installed.")
  endif()
endforeach()
END
    cmake -S "$scratch/$1" -B "$scratch/$1/cmake" -DCMAKE_PREFIX_PATH="$PREFIX"
    scripts/install.sh uninstall
    expect "files left for $1" '' "$(find "$PREFIX" ! -type d)"
}

major=${version%%.*}
export LC_ALL=C
check aarch64-apple-darwin "lib/libweir.$version.dylib lib/libweir.$major.dylib lib/libweir.a lib/libweir.dylib" \
    "-Wl,-rpath,$scratch/aarch64-apple-darwin/prefix/lib -lweir"
check x86_64-unknown-freebsd "lib/libweir.a lib/libweir.so lib/$soname lib/libweir.so.$version" -lweir
check x86_64-pc-windows-gnu 'bin/weir.dll lib/libweir.dll.a' -lweir
check x86_64-pc-windows-msvc 'bin/weir.dll lib/weir.lib' -lweir
