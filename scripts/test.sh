#!/bin/sh
# Usage: test.sh TEST...
# Runs each test under a time limit, shows the output of those that fail, and counts them.
# A test is a program, a shell script, the source of a Rust example, or one of these words:
#   rust      cargo's tests and doctests, which include the manual's Rust samples
#   features  the tests and samples of the features `tokio` and `tracing`, which `rust` leaves off
#   counts    the long test of counts past 2^32
#   broker    the tests of examples/broker, which start redis-server
#   header    each header compiled alone in each language it supports
#   manual    the manual's C and C++ samples, each compiled and run as a whole program
# TEST_RUNNER is put before a program, to run it under an emulator.
. scripts/common.sh

passed=0 failed=0 failures=
make_scratch
log=$scratch/log
running=
trap '[ -z "$running" ] || kill "$running"; exit 130' INT TERM

# limited SECONDS COMMAND... runs the command with its output in $log, and sets $status.
# `timeout` moves the command out of reach of Ctrl-C, so the trap above passes that on.
limited() {
    timeout --kill-after 10 "$@" </dev/null >"$log" 2>&1 &
    running=$! status=0
    wait "$running" || status=$?
    running=
    [ "$status" -ne 124 ] || echo "timed out after $1 s" >>"$log"
}

report_failure() {
    echo "FAIL $1 (exit status $status)"
    sed 's/^/     /' "$log"
    failures="$failures  $1
"
}

# check NAME COMMAND... is one test, which passes if the command exits with 0.
check() {
    name=$1 started=$(date +%s)
    shift
    limited "$TEST_TIMEOUT" "$@"
    if [ "$status" -eq 0 ]; then
        passed=$((passed + 1))
        echo "ok   $name ($(($(date +%s) - started)) s)"
    else
        failed=$((failed + 1))
        report_failure "$name"
    fi
}

# cargo_total WORD adds up the figures before that word in cargo's "test result" lines.
cargo_total() {
    awk -v word="$1;" '
        /^test result:/ { for (i = 2; i <= NF; i++) if ($i == word) total += $(i - 1) }
        END { print total + 0 }
    ' "$log"
}

# cargo_test ARGUMENT... runs `cargo test`, and counts its tests.
# shellcheck disable=SC2086 # CARGO may hold arguments
cargo_test() {
    name="cargo test${1:+ $*}"
    limited "$CARGO_TEST_TIMEOUT" $CARGO test --no-fail-fast "$@"
    good=$(cargo_total passed) bad=$(cargo_total failed)
    if [ "$status" -eq 0 ] && [ "$good" -gt 0 ]; then
        echo "ok   $name ($good tests)"
    else
        # A build error, a crash or a hang leaves no figure.
        [ "$bad" -gt 0 ] || bad=1
        report_failure "$name"
    fi
    passed=$((passed + good)) failed=$((failed + bad))
}

# shellcheck disable=SC2086 # these variables hold several words
test_rust() {
    # For another system, without the samples, the header's generator and the long simulations, which are
    # the same on all.
    ported='--tests --package weir-queue --package weir-pool --package weir-stream'
    # Built apart, so that the compiler's progress shows and does not count against the limit.
    $CARGO test --no-run ${CARGO_BUILD_TARGET:+$ported} || :
    cargo_test ${CARGO_BUILD_TARGET:+$ported -- --skip sched::simulation --skip pace::tests}
}

test_counts() {
    set -- --config profile.dev.package.weir-queue.opt-level=3 --config profile.dev.package.weir-pool.opt-level=3 \
        --config profile.dev.package.weir-queue.debug-assertions=false \
        --config profile.dev.package.weir-pool.debug-assertions=false
    cargo_test "$@" --package weir-pool --test past_32_bits -- --ignored
}

test_features() {
    check 'no runtime without a feature' scripts/check-dependencies.sh
    cargo_test --all-features --test tokio --test tracing
    cargo_test --all-features --package weir-doctests --doc async
}

# shellcheck disable=SC2086 # CARGO may hold arguments
test_broker() {
    set -- --manifest-path examples/broker/Cargo.toml --target-dir "${CARGO_TARGET_DIR:-target}" --locked
    $CARGO test --no-run "$@" || :
    cargo_test "$@"
}

# shellcheck disable=SC2086 # these variables hold several words
test_header() {
    check 'weir.h as C99' $CC -std=c99 $WARNINGS -fsyntax-only -x c include/weir.h
    check 'weir.h as C11' $CC -std=c11 $WARNINGS -fsyntax-only -x c include/weir.h
    check 'weir.h as C++11' $CXX -std=c++11 $WARNINGS -fsyntax-only -x c++ include/weir.h
    check 'weir.hpp as C++17' $CXX -std=c++17 $WARNINGS -fsyntax-only -x c++ include/weir.hpp
}

test_manual() {
    for page in README.md docs/*.md crates/*/README.md; do
        [ -f "$page" ] || continue
        rm -f "$scratch"/*.c "$scratch"/*.cpp
        extract_samples c "$page" "$scratch"
        extract_samples cpp "$page" "$scratch"
        for sample in "$scratch"/*.c "$scratch"/*.cpp; do
            [ -f "$sample" ] || continue
            line=$(echo "$sample" | sed 's/.*-0*\([0-9]*\)\.cp*$/\1/')
            case $sample in *.c) compile=$CC ;; *) compile="$CXX -std=c++17" ;; esac
            # shellcheck disable=SC2016 # the inner shell expands these
            check "$page:$line" sh -c '
                $2 -pthread -Iinclude "$1" -o "$1.out" -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -lweir &&
                    "$1.out"' sh "$sample" "$compile $WARNINGS"
        done
    done
}

[ $# -gt 0 ] || die 'No test has that name.'
for test; do
    # shellcheck disable=SC2086 # CARGO may hold arguments
    case $test in
    rust) test_rust ;;
    features) test_features ;;
    counts) test_counts ;;
    broker) test_broker ;;
    header) test_header ;;
    manual) test_manual ;;
    *.rs) check "$test" $CARGO run --quiet --example "$(basename "$test" .rs)" ;;
    *.sh) if [ -x "$test" ]; then check "$test" "$test"; else check "$test" bash "$test"; fi ;;
    *) check "$test" ${TEST_RUNNER-} "$test" ;;
    esac
done

[ -z "$failures" ] || printf '\nFailed:\n%s' "$failures"
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
