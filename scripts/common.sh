# shellcheck shell=sh
# What the scripts share. Each sources this file from the root of the repository.

set -eu

: "${CARGO:=cargo}" "${CC:=cc}" "${CXX:=c++}" "${PKG_CONFIG:=pkg-config}" "${BUILD:=build}"
: "${WARNINGS=-Wall -Wextra -Werror -pedantic}"
# Seconds after which one test, or one whole `cargo test`, counts as hung. The machine may be busy.
: "${TEST_TIMEOUT:=300}" "${CARGO_TEST_TIMEOUT:=1200}"
case $BUILD in /*) ;; *) BUILD=$PWD/$BUILD ;; esac
export BUILD CARGO CC CXX PKG_CONFIG

# Make closes its job server to ordinary recipes but still names it here, and cargo warns of that.
unset MAKEFLAGS MFLAGS MAKELEVEL

die() {
    printf '%s\n' "$*" >&2
    exit 1
}

# Sets $scratch to a new directory outside the checkout, which goes when the script ends.
make_scratch() {
    scratch=$(mktemp -d "${TMPDIR:-/tmp}/weir.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    trap 'exit 130' INT TERM
}

# The workspace's version: the one source of every other mention.
version() {
    sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml
}

oldest_rust() {
    sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml
}

# Where cargo puts its output, however that was configured.
target_dir() {
    $CARGO metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}

# The name of the variable that gives cargo this setting for CARGO_BUILD_TARGET.
cargo_variable() {
    echo "CARGO_TARGET_${CARGO_BUILD_TARGET}_$1" | tr '[:lower:].-' '[:upper:]__'
}

# If cargo builds for another system and has been given no linker for it, has it link with $CC.
link_with_cc() {
    [ -n "${CARGO_BUILD_TARGET-}" ] && [ "$CC" != cc ] || return 0
    linker=$(cargo_variable LINKER)
    ! printenv "$linker" >/dev/null || return 0
    # shellcheck disable=SC2086 # CC may hold arguments
    set -- $CC
    export "$linker=$1"
    shift
    for flag; do export RUSTFLAGS="${RUSTFLAGS-} -Clink-arg=$flag"; done
}

# copy_sources DIR copies the files that git tracks, as they are now, or without git all but what was built.
copy_sources() {
    mkdir -p "$1"
    if [ -e .git ]; then
        git ls-files -z
    else
        find . \( -path ./build -o -path ./target \) -prune -o ! -type d -print0
    fi | xargs -0 cp --parents --no-dereference --target-directory "$1"
}

# The newest version of glibc whose symbols a shared library needs.
needed_glibc() {
    readelf --version-info "$1" | sed -n 's/.*Name: GLIBC_\([0-9.]*\).*/\1/p' | sort -V | tail -n 1
}

# extract_samples LANGUAGE FILE DIR writes each of a Markdown file's code blocks in that language
# to DIR/PAGE-LINE.LANGUAGE.
extract_samples() {
    PREFIX=$3/$(basename "$2" .md) awk -v language="$1" '
        out && /^ *```/ { close(out); out = "" }
        out { print > out }
        $1 == "```" language { out = sprintf("%s-%04d.%s", ENVIRON["PREFIX"], NR, language) }
    ' "$2"
}

# The names that a shared library exports.
exports() {
    nm --dynamic --defined-only "$1" | awk '{ print $NF }'
}
