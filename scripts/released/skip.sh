#!/bin/sh
# Usage: skip.sh TREE NAME
# Takes one test out of the unpacked release in TREE, or fails if NAME matches no test there.
# skipped.txt explains the names. Every edit keeps the numbers of the file's lines.
. scripts/common.sh
make_scratch

name=$2 path=${2%%:*}
file=$1/$path part=${name#"$path"}
part=${part#:}

no_match() {
    die "No released test has the name $name."
}

# edit PROGRAM passes the file through an awk program, which has to change it.
edit() {
    awk -v part="$part" "$1"' { print }' "$file" >"$scratch/edited"
    ! cmp -s "$file" "$scratch/edited" || no_match
    cat "$scratch/edited" >"$file"
}

[ -f "$file" ] || no_match
# shellcheck disable=SC2016 # awk expands these
case $name in
*.md:[0-9]* | crates/*/src/*.rs:[0-9]*)
    edit '/^[ \/!]*```/ && (inside = !inside) && NR == part { sub(/```.*/, "```text") }'
    ;;
crates/*/tests/*.rs:?*)
    # The test is not compiled either, and so it may use what no longer exists.
    edit '/#\[(tokio::)?test[](]/ { is_test = 1 }
        /^ *(async )?fn / {
            if (is_test && index($0, "fn " part "(")) $0 = "#[cfg(any())] " $0
            is_test = 0
        }'
    ;;
crates/ffi/tests/c/*.c:?* | crates/ffi/tests/c/*.cpp:?*)
    edit '{ sub("(RUN|in_a_child)\\(" part "\\);", "(void)" part ";") }'
    ;;
crates/*/tests/*.rs)
    # The file stays, since another one may declare it as a module.
    echo '//! Left out.' >"$file"
    ;;
crates/*/examples/*.rs | c-examples/*.c | crates/ffi/tests/c/*.c | crates/ffi/tests/c/*.cpp | crates/ffi/tests/sh/*.sh)
    rm "$file"
    ;;
*) no_match ;;
esac
