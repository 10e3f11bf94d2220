#!/bin/sh
# Usage: seal-archive.sh FROM TO
# Turns cargo's static library into one that defines only the calls in weir.h.
#
# Cargo's also defines Rust's standard library, which clashes with that of any other Rust library, and
# Rust's own sqrt, fmod and so on, which a program would get in place of libm's. So it is linked into
# one object here, in which every other name is then made local.
. scripts/common.sh
. scripts/platform.sh
make_scratch

from=$1 to=$2 object=$scratch/weir.o
calls=$(sed -En 's/^[a-z][^(]*[ *]((pool|weir)_[a-z0-9_]*)\(.*/\1/p' include/weir.h)

# The one that goes with the compiler, which may be for another system.
# shellcheck disable=SC2086 # CC may hold arguments
tool() {
    $CC -print-prog-name="$1"
}

# shellcheck disable=SC2046,SC2086 # lists of names and flags
if [ "$system" = macos ]; then
    printf '_%s\n' $calls >"$scratch/calls"
    $CC -r -nostdlib -arch "$(lipo -archs "$from")" $(printf -- '-Wl,-u,_%s ' $calls) \
        -Wl,-exported_symbols_list,"$scratch/calls" "$from" -o "$object"
else
    printf '%s\n' $calls >"$scratch/calls"
    $CC -r -nostdlib $(printf -- '-Wl,-u,%s ' $calls) "$from" -o "$object"
    # The linker keeps one section group of each name, and that may be another library's. Bitcode
    # would show a linker's plugin the names as they were.
    "${OBJCOPY:-$(tool objcopy)}" --keep-global-symbols "$scratch/calls" --remove-section .group \
        --remove-section .llvmbc --remove-section .llvmcmd "$object"
fi
rm -f "$to"
"${AR:-$(tool ar)}" rcs "$to" "$object"
