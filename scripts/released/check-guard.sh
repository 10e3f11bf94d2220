#!/bin/sh
# Shows that check.sh can fail. It runs single tests of release 0.1.0 against copies of today's
# libraries that have lost a function or changed a behaviour, and gives it faulty lists.
. scripts/common.sh
make_scratch

library=$BUILD/lib
soname=libweir.so.$(version | cut -d . -f 1)
# The place is the same each time, so that cargo replaces its earlier output instead of adding to it.
BUILD=$BUILD/released-guard
export RELEASED_COMMITS="$scratch/commits" RELEASED_SKIPPED="$scratch/skipped"
rm -rf "$BUILD"
mkdir -p "$BUILD/lib"

passed=0 failed=0

# expect WHAT STATUS PATTERN TEST: check.sh ends with that status, and prints a line that matches.
expect() {
    status=0
    scripts/released/check.sh "$4" >"$scratch/log" 2>&1 || status=$?
    if [ "$status" -eq "$2" ] && grep -q -- "$3" "$scratch/log"; then
        passed=$((passed + 1))
        echo "ok   $1"
    else
        failed=$((failed + 1))
        echo "FAIL $1 (exit status $status)"
        sed 's/^/     /' "$scratch/log"
    fi
}

skip() {
    echo "$*" >"$RELEASED_SKIPPED"
}

skip ''
echo "0.1.0 $(printf '%040d' 1)" >"$RELEASED_COMMITS"
expect 'a missing commit is an error' 1 'git cannot find' hello
grep '^0\.1\.0 ' scripts/released/commits.txt >"$RELEASED_COMMITS"

for name in crates/pool/tests/absent.rs crates/pool/tests/pool/pause.rs:absent \
    crates/ffi/tests/c/pool_workers.c:absent docs/pool.md:1 Makefile; do
    skip 0.1.0 "$name" A reason.
    expect "skipping $name is an error" 1 'No released test has the name' hello
done
skip 0.1.0 c-examples/hello.c
expect 'a skip needs a reason' 1 'gives no reason' hello
skip 9.9.9 c-examples/hello.c A reason.
expect 'a skip needs a known release' 1 'names the release 9.9.9' hello
skip ''

# In this copy of the C library, one function has another name.
LC_ALL=C sed 's/pool_pause/pool_gone_/g' "$library/$soname" >"$BUILD/lib/$soname"
ln -s "$soname" "$BUILD/lib/libweir.so"
expect 'a C function that is gone fails' 1 'undefined.*pool_pause' pool_workers

# Here the library is whole, but a linker script puts a faulty function in front of it.
rm "$BUILD/lib/libweir.so"
cp "$library/$soname" "$BUILD/lib/$soname"
echo 'int pool_pause(pool_t *pool) { return pool ? EPIPE : EINVAL; }' |
    $CC -c -fPIC -include include/weir.h -x c - -o "$scratch/faulty.o"
echo "INPUT(\"$scratch/faulty.o\" \"$BUILD/lib/$soname\")" >"$BUILD/lib/libweir.so"
expect 'a C function that acts otherwise fails' 1 'pause_acts_between_tasks: pool_pause' pool_workers
skip 0.1.0 crates/ffi/tests/c/pool_workers.c:pause_acts_between_tasks A reason.
expect 'it passes once that test is skipped' 0 '^1 passed, 0 failed$' pool_workers
skip ''

# In this copy of the crates, `Pool::bounded` has another name.
mkdir "$BUILD/today"
cp -R Cargo.toml crates tests "$BUILD/today"
export RELEASED_CRATES="$BUILD/today/crates"
find "$RELEASED_CRATES/pool/src" -name '*.rs' -exec sed -i 's/pub fn bounded(/pub fn renamed(/' {} +
expect 'a Rust function that is gone fails' 1 'no .* named .bounded.' handles.rs

cat >>"$RELEASED_CRATES/pool/src/lib.rs" <<'END'
impl Pool {
    /// Refuses what the released function would have queued.
    pub fn bounded(workers: usize, _capacity: usize) -> Result<Self, Error> {
        Self::builder().workers(workers).capacity(1).overflow(Overflow::Fail).build()
    }
}
END
expect 'a Rust function that acts otherwise fails' 1 '^ *room: ' handles.rs

echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
