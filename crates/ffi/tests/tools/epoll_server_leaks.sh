#!/bin/sh
# The epoll example passes its tests under valgrind, and leaves no block, not even a reachable one.
. scripts/common.sh
scripts/need.sh valgrind

crates/ffi/tests/sh/epoll_server.sh valgrind --quiet --fair-sched=yes --leak-check=full \
    --show-leak-kinds=all --errors-for-leak-kinds=all --error-exitcode=99
