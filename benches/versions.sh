#!/bin/sh
# Usage: versions.sh [CARGO-OPTION]...
# Prints the version of each compiler and peer, one a line, for docs/results.md.
set -eu

rustc --version | cut -d ' ' -f 1,2
# shellcheck disable=SC2086 # CC may hold flags.
$CC --version | sed -n '1s/ (.*) / /p'
getconf GNU_LIBC_VERSION
for package in glib-2.0 libuv tbb; do
    if version=$($PKG_CONFIG --modversion $package 2>/dev/null); then
        echo "$package $version"
    fi
done
# Neither pkg-config nor these libraries' headers know their versions.
for library in concurrentqueue pthreadpool; do
    if version=$(dpkg-query --show --showformat '${Version}' "lib$library-dev" 2>/dev/null); then
        [ -z "$version" ] || echo "$library ${version%%[+-]*}"
    fi
done
$CARGO tree "$@" --manifest-path benches/Cargo.toml --package weir-benches --package weir-bench-peers \
    --edges normal --depth 1 --prefix none |
    awk 'NF && $1 !~ /^(weir-bench|libloading|crc32fast)/ { print $1, substr($2, 2) }' | sort -u
