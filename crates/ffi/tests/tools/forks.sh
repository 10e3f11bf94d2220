#!/bin/sh
# Valgrind finds no error or leak in forks, even in those that outlast their pool's shutdown.
. scripts/common.sh
make_scratch

# A child process has lost whatever its parent's other threads held.
skipped='a_child_process_is_refused a_child_does_not_wait_for_a_half_that_stayed_in_the_parent'

for test in forks_join forks_for forks_lifetime; do
    echo "$test"
    # shellcheck disable=SC2086 # CC and WARNINGS hold several words
    $CC -std=gnu11 $WARNINGS -O1 -g -pthread -Iinclude -DSKIPPED_TESTS="\"$skipped\"" \
        "crates/ffi/tests/c/$test.c" -o "$scratch/program" -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -lweir
    valgrind --quiet --fair-sched=yes --error-exitcode=9 --leak-check=full --show-possibly-lost=no \
        --errors-for-leak-kinds=definite,indirect "$scratch/program"
done
