#!/bin/sh
# The crates package, and a new project runs the README's first Rust sample from the packages and
# from a git URL.
. scripts/packaging/common.sh

extract_samples rust README.md "$scratch"
set -- "$scratch"/README-*.rust
sample=$1
[ -f "$sample" ] || die 'README.md has no Rust sample.'

make_repository
cd "$tree"
# Cargo takes a packaged version to be immutable, and would reuse an earlier run's build of it.
CARGO_TARGET_DIR=$scratch/target
$CARGO package --workspace

for crate in weir-queue weir-pool weir-stream weir-ffi; do
    tar --extract --file "$CARGO_TARGET_DIR/package/$crate-$version.crate" --directory "$scratch"
    package=$scratch/$crate-$version
    for file in README.md LICENSE-MIT LICENSE-APACHE; do
        [ -s "$package/$file" ] || die "$crate has no $file."
    done
    for key in description license readme keywords categories rust-version; do
        grep -q "^$key = " "$package/Cargo.toml" || die "$crate has no $key."
    done
done

# run_sample NAME runs the sample, just as printed, in a project whose manifest ends with the input.
run_sample() {
    $CARGO new --quiet --vcs none "$scratch/$1"
    cat >>"$scratch/$1/Cargo.toml"
    cp "$sample" "$scratch/$1/src/main.rs"
    $CARGO run --manifest-path "$scratch/$1/Cargo.toml"
}

# This one has the optional features on, and the next has none.
run_sample from-packages <<END
weir-queue = "$version"
weir-pool = { version = "$version", features = ["tracing"] }
weir-stream = { version = "$version", features = ["tokio"] }

[patch.crates-io]
weir-queue.path = "../weir-queue-$version"
weir-pool.path = "../weir-pool-$version"
weir-stream.path = "../weir-stream-$version"
END

run_sample from-git <<END
weir-queue.git = "file://$tree"
weir-pool.git = "file://$tree"
weir-stream.git = "file://$tree"
END
