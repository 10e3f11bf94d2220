#!/bin/sh
# Compares the crates' public interfaces with those of every release. This also finds a break in
# something that no released test uses, such as a type that is no longer Sync.
. scripts/released/common.sh

while read -r release commit <&3; do
    echo "Release $release"
    # As for a minor release: additions pass and breaks do not, whatever today's version says.
    $CARGO semver-checks --baseline-rev "$commit" --release-type minor --all-features \
        --package weir-queue --package weir-pool --package weir-stream
done 3<"$scratch/commits"
