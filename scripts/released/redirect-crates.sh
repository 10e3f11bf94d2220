#!/bin/sh
# Usage: redirect-crates.sh TREE CRATES
# Makes the Rust tests of the unpacked release in TREE use the libraries in the directory CRATES.
# Each released crate loses its code. It becomes a package called released-NAME, which keeps the
# tests, the examples and the samples in doc comments, and depends on the library of its old name.
. scripts/common.sh
make_scratch

tree=$1
# Escaped for the replacement of a sed command.
today=$(printf '%s\n' "$2" | sed 's/[\\&|]/\\&/g')
# The same versions of other people's crates as today's own tests use.
cp Cargo.lock "$tree"
cd "$tree"

# Prints the samples in a Rust file's doc comments as Markdown, each on the line where it was.
doc_samples() {
    awk '{ is_doc = sub(/^ *\/\/[\/!] ?/, "") }
        is_doc && /^ *```/ { inside = !inside; print; next }
        { print inside ? $0 : "" }' "$1"
}

# keep_only_samples DIR replaces a crate's sources by a library that has nothing but their samples.
keep_only_samples() {
    grep -rlE '^ *//[/!] *```' "$1" | sort >"$scratch/sources"
    echo '//! The samples of the released doc comments.' >"$scratch/lib.rs"
    count=0
    while read -r source; do
        doc_samples "$source" >"$source.md"
        count=$((count + 1))
        echo "#[doc = include_str!(\"${source#"$1"/}.md\")] mod file_$count {}" >>"$scratch/lib.rs"
    done <"$scratch/sources"
    find "$1" -name '*.rs' -delete
    cp "$scratch/lib.rs" "$1/lib.rs"
}

# The C library's crate is left out: its Rust tests are about its own sources, not its interface.
members=$(sed -n 's/^members = .*\("[a-z/]*doctests"\).*/\1/p' Cargo.toml)
for crate in crates/*; do
    [ "$crate" != crates/ffi ] || continue
    members="$members, \"$crate\""
    keep_only_samples "$crate/src"
    # Some tests exist only with the feature `metrics`.
    sed -i -e 's/^name = "weir-/name = "released-/' \
        -e "/^\[dependencies\]/a weir-${crate#crates/}.workspace = true" \
        -e '/^metrics = \[/a default = ["metrics"]' "$crate/Cargo.toml"
done

sed -i -E -e "s|^members = .*|members = [$members]|" -e '/^default-members = /d' \
    -e "s|version = \"=[^\"]*\", path = \"crates/([a-z]+)\"|path = '$today/\\1'|" Cargo.toml
# The packages have new names, and an example is found by its own name alone.
find crates/ffi/tests/sh -name '*.sh' -exec sed -i -E 's/ -p weir-[a-z]+ --example / --example /' {} +
