#!/bin/sh
# With no feature on, no library depends on tokio or tracing.
. scripts/common.sh

# runtimes_of CRATE OPTION... prints those of the two that the crate is built with.
runtimes_of() {
    tree=$($CARGO tree --locked --edges normal,build --prefix none --package "$@") || exit
    echo "$tree" | awk '$1 ~ /^(tokio|tracing)/ { print $1 }' | sort -u
}

for crate in weir-queue weir-pool weir-stream weir-ffi; do
    found=$(runtimes_of "$crate")
    [ -z "$found" ] || die "With no feature on, $crate depends on:" "$found"
done

# Otherwise the loop above could pass by seeing nothing.
runtimes_of weir-pool --features tokio | grep -qx tokio || die 'The check does not see tokio.'
runtimes_of weir-pool --features tracing | grep -qx tracing || die 'The check does not see tracing.'
