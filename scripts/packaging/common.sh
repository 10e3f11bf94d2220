# shellcheck shell=sh
# What the packaging checks share. They work in $scratch, outside the checkout.
. scripts/common.sh
make_scratch

version=$(version)
soname=libweir.so.${version%%.*}
consumer=$PWD/crates/ffi/packaging/consumer
# Copies of the tree share one cargo directory, so that dependencies are built once. It is not the
# checkout's own, where their output would pass for the checkout's.
CARGO_TARGET_DIR="$(target_dir)/packaging checks"
export CARGO_TARGET_DIR
# What was given to the make that runs the checks is not meant for the makes that they run.
unset PREFIX LIBDIR INCLUDEDIR MANDIR DESTDIR LD_LIBRARY_PATH

# expect WHAT EXPECTED FOUND
expect() {
    [ "$2" = "$3" ] || die "$1: expected
$2
but found
$3"
}

# Sets $tree to a git repository that holds the sources as they are now, on the branch `main`.
make_repository() {
    tree=$scratch/repository
    copy_sources "$tree"
    git -C "$tree" init --quiet --initial-branch main
    git -C "$tree" add --all
    git -C "$tree" -c user.name=check -c user.email= -c commit.gpgsign=false \
        commit --quiet --message Sources
}

needed_libraries() {
    readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}

# run_consumer PROGRAM: it works, is linked as the end of its name says, and sees the right version.
run_consumer() {
    case $1 in *-shared) linked=$soname ;; *) linked= ;; esac
    expect "libweir in $1" "$linked" "$(needed_libraries "$1" | grep weir)"
    output=$("$1")
    expect "output of $1" "header $version, library $version, 100 tasks" "$output"
}

# use_cmake OPTION... builds and runs the consumer project.
use_cmake() {
    rm -rf "$scratch/cmake"
    cmake -S "$consumer" -B "$scratch/cmake" "$@"
    cmake --build "$scratch/cmake"
    for program in c-shared c-static cpp-shared cpp-static; do
        run_consumer "$scratch/cmake/$program"
    done
}

# use_pkg_config LIBDIR [LD_LIBRARY_PATH] builds and runs the consumer with pkg-config's flags alone.
use_pkg_config() (
    export PKG_CONFIG_LIBDIR="$1/pkgconfig" LD_LIBRARY_PATH="${2-$1}"
    expect 'version in weir.pc' "$version" "$($PKG_CONFIG --modversion weir)"
    shared=$($PKG_CONFIG --cflags --libs weir)
    static=$($PKG_CONFIG --cflags --libs --static weir)
    cd "$scratch" || exit
    cp "$consumer"/main.* .
    for compile in "$CC $WARNINGS main.c" "$CXX -std=c++17 $WARNINGS main.cpp"; do
        # pkg-config escapes spaces for a shell to read, as the shell of a make recipe would.
        eval "$compile -o pkg-shared $shared"
        eval "$compile -o pkg-static -static $static"
        run_consumer ./pkg-shared
        run_consumer ./pkg-static
    done
)
