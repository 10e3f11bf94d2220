# shellcheck shell=sh
# Installs what the checks need beyond Rust, unless it is there already. Sourced by .ci/run,
# whose arguments are the stages.

packages='g++ make git cmake pkg-config shellcheck valgrind curl groff-base redis-server
    libmicrohttpd-dev libglib2.0-dev libuv1-dev libtbb-dev libconcurrentqueue-dev libpthreadpool-dev
    default-jdk-headless libreactive-streams-java testng meson clang libclang-rt-dev
    gcc-mingw-w64-x86-64-win32 g++-mingw-w64-x86-64-win32 wine wine64 musl-tools'
tools=${XDG_CACHE_HOME:-$HOME/.cache}/weir-ci

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# from_debian PACKAGES
from_debian() {
    missing=
    for package in $1; do
        dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null |
            grep -qx installed || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    as_root apt-get update -qq
    # shellcheck disable=SC2086 # a list of names
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
}

from_debian "$packages"
# By its version, since g++-multilib would remove any cross-compiler.
from_debian "g++-$(g++ -dumpversion)-multilib"

# promtool alone, out of Debian's package: installing that would start a Prometheus server.
PATH=$PATH:$tools/prometheus/usr/bin
if ! command -v promtool >/dev/null; then
    as_root apt-get update -qq
    mkdir -p "$tools/prometheus"
    # It has had a package of its own since Debian 13.
    (cd "$tools/prometheus" && { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; } &&
        dpkg-deb --extract ./*.deb . && rm ./*.deb)
fi

# from_conda NAME VERSION installs a conda-forge package in $tools/NAME-VERSION.
from_conda() {
    [ -d "$tools/$1-$2/lib/rustlib" ] ||
        micromamba create --quiet --yes --prefix "$tools/$1-$2" --channel conda-forge "$1=$2"
}

# Rust's standard library for each platform that these stages build for, or only check.
targets=$(for stage; do
    case $stage in
    test-windows) echo build x86_64-pc-windows-gnu ;;
    test-musl) echo build x86_64-unknown-linux-musl ;;
    test-i686 | check-packaging) echo build i686-unknown-linux-gnu ;;
    check-platforms)
        echo build i686-unknown-linux-gnu
        printf 'check %s\n' aarch64-apple-darwin x86_64-unknown-freebsd x86_64-pc-windows-msvc
        ;;
    esac
done | sort -u)

# Those, the standard library's source, and the oldest supported Rust. They come from conda-forge where
# micromamba is installed, which leaves the machine's own toolchains alone, and else from rustup.
current=$(rustc --version | cut -d ' ' -f 2)
oldest=$(oldest_rust)
if command -v micromamba >/dev/null; then
    from_conda rust-src "$current"
    from_conda rust "$oldest"
    export RUST_SRC_PATH="$tools/rust-src-$current/lib/rustlib/src/rust/library"
    export OLDEST_RUST="$tools/rust-$oldest/bin" CROSS_SYSROOT="$tools/sysroot-$current"
    echo "$targets" | xargs -r -n 2 -P "$(nproc)" .ci/rust-std.sh "$CROSS_SYSROOT"
else
    rustup component add rust-src
    echo "$targets" | cut -d ' ' -f 2 | xargs -r rustup target add
    rustup toolchain install --profile minimal "$oldest"
fi

# cargo-semver-checks has to be compiled, so it is installed only for its own stage, and without
# optimisation, which saves far more time than it costs. A newer Rust may need a newer version of it,
# since it reads rustdoc's unstable output.
semver_version=0.51.0
semver=$tools/cargo-semver-checks-$semver_version
PATH=$semver/bin:$PATH
case " $* " in
*' check-semver '*)
    [ -x "$semver/bin/cargo-semver-checks" ] ||
        cargo install --quiet --locked --debug --root "$semver" "cargo-semver-checks@$semver_version" \
            --config 'profile.dev.package."*".opt-level=0' --config profile.dev.debug=0
    ;;
esac
