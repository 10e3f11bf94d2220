#!/bin/sh
# A build that lacks one of its three tools names that tool.
. scripts/packaging/common.sh

copy_sources "$scratch/tree"
cd "$scratch/tree"
unset BUILD
for attempt in 'run CARGO' 'run CC' 'test CARGO' 'test CC' 'test CXX'; do
    if make "${attempt% *}" "${attempt#* }=absent-tool" >"$scratch/log" 2>&1; then
        die "make $attempt=absent-tool succeeded."
    fi
    grep "needs absent-tool.* set ${attempt#* }\." "$scratch/log" || die "$(cat "$scratch/log")"
done
