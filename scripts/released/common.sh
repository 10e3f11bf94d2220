# shellcheck shell=sh
# Writes the list of releases to $scratch/commits, and fails unless git has each of them.
. scripts/common.sh
make_scratch

# Only check-guard.sh sets this.
commits=${RELEASED_COMMITS:-scripts/released/commits.txt}

# entries FILE prints the lines that are neither blank nor comments.
entries() {
    sed '/^[[:space:]]*#/d; /^[[:space:]]*$/d' "$1"
}

entries "$commits" >"$scratch/commits"
[ -s "$scratch/commits" ] || die "$commits lists no release."
while read -r release commit; do
    git cat-file -e "$commit^{commit}" 2>/dev/null || die "Release $release is commit $commit, which git cannot find.
This check needs a clone with its history. In a shallow clone, run: git fetch --unshallow"
done <"$scratch/commits"
