# shellcheck shell=sh disable=SC2034 # the scripts that source this use the variables
# What the library's files are called on the system that it is built for: the one that
# CARGO_BUILD_TARGET names, or else this one. Source it after common.sh.
#
#   shared     the shared library
#   soname     the name by which programs ask for it when they start
#   link_name  the file that -lweir finds
#   static     the static library, or nothing
#   from_cargo cargo's name for the shared library; from_cargo_import that for link_name, on Windows

version=$(version)
major=${version%%.*}
case ${CARGO_BUILD_TARGET:-$(uname -s)} in
*-apple-* | Darwin)
    system=macos from_cargo=libweir.dylib static=libweir.a
    shared=libweir.$version.dylib soname=libweir.$major.dylib link_name=libweir.dylib
    ;;
*-windows-msvc)
    system=windows from_cargo=weir.dll static=
    shared=weir.dll soname=weir.dll link_name=weir.lib from_cargo_import=weir.dll.lib
    ;;
*-windows-* | MINGW* | MSYS*)
    system=windows from_cargo=weir.dll static=
    shared=weir.dll soname=weir.dll link_name=libweir.dll.a from_cargo_import=libweir.dll.a
    ;;
*)
    system=elf from_cargo=libweir.so static=libweir.a
    shared=libweir.so.$version soname=libweir.so.$major link_name=libweir.so
    ;;
esac
# The same as a list for CMake.
names="$shared;$soname;$link_name;${static:-NO}"
