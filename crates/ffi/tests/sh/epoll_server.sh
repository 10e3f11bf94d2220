#!/bin/sh
# Usage: epoll_server.sh [valgrind OPTION...]
# The epoll example against its clients, on loopback: answers, backpressure, bad input and the drain.
. scripts/common.sh
[ "$(uname -s)" = Linux ] || { echo 'Skipped: it needs epoll.' && exit 0; }
make_scratch
program=$BUILD/examples/epoll_server

# shellcheck disable=SC2086 # CC and WARNINGS hold several words
compile() {
    $CC -std=gnu11 $WARNINGS -O1 -g -pthread -Iinclude "$@" -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -lweir
}

compile crates/ffi/tests/programs/epoll_client.c -o "$scratch/client"
compile c-examples/epoll_server.c crates/ffi/tests/programs/epoll_gate.c -Wl,--wrap=weir_queue_send \
    -o "$scratch/gated"

for bad in '' -1 65536 80x; do
    status=0
    timeout 60 "$program" "$bad" 2>/dev/null || status=$?
    [ "$status" -eq 2 ] || die "The port '$bad' gave status $status, not 2."
done
"$scratch/client" "$program" "$scratch/gated" "$@"
