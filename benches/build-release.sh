#!/bin/sh
# Usage: build-release.sh COMMIT DIR [TARGET]...
# Builds today's benchmarks against the crates of COMMIT, as DIR/compare, and then makes each TARGET
# with that commit's own Makefile.
#
# DIR/tree is the commit's source with a copy of today's benches/ in place of its own. The program
# finds crates/ and build/lib/libweir.so from where it was compiled, so it takes the commit's. A link
# in place of the copy would lead back to today's library.
. scripts/common.sh

scripts/need.sh cargo git
commit=$(git rev-parse --verify --quiet "$1^{commit}") || die "This repository has no commit $1."
mkdir -p "$2"
out=$(cd "$2" && pwd)
tree=$out/tree
shift 2

if [ "$(cat "$out/commit" 2>/dev/null)" != "$commit" ]; then
    rm -rf "$tree" "$out/commit"
    mkdir "$tree"
    git archive --output "$out/source.tar" "$commit"
    # The files are dated now, or cargo could take what it built from another commit to be newer.
    tar -xmf "$out/source.tar" -C "$tree"
    rm "$out/source.tar"
    echo "$commit" >"$out/commit"
fi

# These files keep their dates, so that cargo rebuilds only what has changed.
rm -rf "$tree/benches"
tar -cf - --format posix --exclude benches/target benches | tar -xf - -C "$tree"

features=
if grep -rq 'pub fn fair(' "$tree/crates/pool/src"; then features=fair; fi
if grep -rq 'pub fn fork_for(' "$tree/crates/pool/src"; then
    features="$features fork"
    # Weir's forks are called from C by this library, which uses whichever libweir.so is loaded.
    mkdir -p "$tree/build/bench"
    cp build/bench/libfork_weir.so "$tree/build/bench"
fi
if grep -rq 'fn map_async<' "$tree/crates/stream/src"; then features="$features pipeline"; fi

# Cargo tells workspaces apart by relative paths only, so the two trees cannot share its output.
export CARGO_TARGET_DIR="$out/target"
$CARGO build --manifest-path "$tree/benches/Cargo.toml" --profile compare --bin compare \
    --no-default-features --features "$features"
ln -sf "$CARGO_TARGET_DIR/compare/compare" "$out/compare"
[ $# -eq 0 ] || make -C "$tree" "$@"
