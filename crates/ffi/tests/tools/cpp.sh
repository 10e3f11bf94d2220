#!/bin/sh
# The tests of weir.hpp, under g++ and clang++, each with its sanitizers.
. scripts/common.sh
make_scratch
scripts/need.sh g++ clang++

# Older sanitizer runtimes cannot cope with the address randomisation of newer kernels.
fixed_addresses=$(setarch -R true 2>/dev/null && echo 'setarch -R') || :
export TSAN_OPTIONS=halt_on_error=1

# check COMPILER STANDARD SANITIZERS
check() {
    for source in crates/ffi/tests/c/cpp_*.cpp; do
        echo "$* $source"
        # shellcheck disable=SC2086 # a list of flags
        "$1" -std="$2" $WARNINGS -g -fsanitize="$3" -fno-sanitize-recover=all -pthread -Iinclude "$source" \
            -o "$scratch/$1" -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -lweir
        $fixed_addresses "$scratch/$1"
    done
}

(check g++ c++17 address,undefined; check g++ c++20 thread) &
(check clang++ c++20 address,undefined; check clang++ c++17 thread)
wait $!
