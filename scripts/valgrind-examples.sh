#!/bin/sh
# Checks that each C example ends under valgrind with no error, and with no block left, not even a reachable one.
. scripts/common.sh
scripts/need.sh valgrind

for source in c-examples/*.c; do
    example=$(basename "$source" .c)
    case $example in
    checksum) set -- c-examples ;;
    grep) set -- include c-examples/checksum.c ;;
    demo | epoll_server | http_server) continue ;;
    *) set -- ;;
    esac
    echo "$example"
    valgrind --quiet --fair-sched=yes --leak-check=full --show-leak-kinds=all --errors-for-leak-kinds=all \
        --error-exitcode=99 "$BUILD/examples/$example" "$@" >/dev/null
done
