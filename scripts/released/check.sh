#!/bin/sh
# Usage: check.sh [TEST]
# Runs the tests, examples and samples of every release against today's libraries, and counts them.
# Each release is unpacked in $BUILD/released, where its own `make test` builds the C programs with
# its own header and runs everything. TEST chooses one test, as it does for `make test`.
. scripts/released/common.sh

# Only check-guard.sh sets these.
skipped=${RELEASED_SKIPPED:-scripts/released/skipped.txt}
crates=${RELEASED_CRATES:-$PWD/crates}

# The released examples have the same names as today's, so they need a cargo directory of their own.
CARGO_TARGET_DIR=$(target_dir)/released
export CARGO_TARGET_DIR

# unpack VERSION COMMIT puts the release in $tree, without the tests that are left out.
unpack() {
    git archive --output "$scratch/release.tar" "$2"
    rm -rf "$tree"
    mkdir -p "$tree"
    # With new time stamps, so that cargo cannot take an earlier copy's output for this one's.
    tar --extract --touch --file "$scratch/release.tar" --directory "$tree"

    while read -r of name reason; do
        [ "$of" = "$1" ] || continue
        scripts/released/skip.sh "$tree" "$name"
        echo "skip $name: $reason"
    done <"$scratch/skipped"
}

# run_tests TEST runs the tests in $tree, and adds their results to $passed and $failed.
run_tests() {
    totals='^([0-9]+) passed, ([0-9]+) failed$'
    mkdir "$tree/build"
    ln -s "$BUILD/lib" "$tree/build/lib"
    # Make must not rebuild the library. It goes on past a program that does not compile, which then
    # counts as a failed test. So the verdict is in the totals, and not in make's exit status.
    make --directory "$tree" --jobs "$(nproc)" --ignore-errors --silent \
        --assume-old build/lib/libweir.so test BUILD=build TEST="$1" 2>&1 </dev/null |
        tee "$scratch/log" | sed -u -E "/$totals/d"
    # A run that ends without totals counts as one failure.
    { echo 0 1 && sed -n -E "s/$totals/\\1 \\2/p" "$scratch/log"; } | tail -n 1 >"$scratch/totals"
    read -r good bad <"$scratch/totals"
    passed=$((passed + good)) failed=$((failed + bad))
}

entries "$skipped" >"$scratch/skipped"
while read -r of name reason; do
    [ -n "$reason" ] || die "$skipped gives no reason for: $of $name"
    cut -d ' ' -f 1 "$scratch/commits" | grep -qxF -- "$of" ||
        die "$skipped names the release $of, which is not in $commits."
done <"$scratch/skipped"

passed=0 failed=0
while read -r release commit <&3; do
    echo "Release $release"
    tree=$BUILD/released/$release
    unpack "$release" "$commit"
    scripts/released/redirect-crates.sh "$tree" "$crates"
    run_tests "${1-}"
done 3<"$scratch/commits"

echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
