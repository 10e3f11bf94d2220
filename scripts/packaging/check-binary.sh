#!/bin/sh
# The binary archive works wherever it is unpacked, with no Rust, through pkg-config, CMake and Meson.
. scripts/packaging/common.sh

archive=$(scripts/dist.sh binary "$scratch")
mkdir "$scratch/some place"
tar --extract --file "$archive" --directory "$scratch/some place" --strip-components 1
root="$scratch/some place"

expect 'files that name the checkout' '' "$(grep -rlIF "$PWD" "$root")"
grep -q "needs glibc 2\.[0-9.]* or later" "$root/README" || die 'The README does not say which glibc it needs.'
for crate in "$root"/share/licenses/weir "$root"/share/licenses/crossbeam-queue-*; do
    [ -s "$crate/LICENSE-MIT" ] || die "$crate has no licence."
done

# Any use of Rust fails, wherever it is installed.
mkdir "$scratch/no-rust"
for tool in cargo rustc rustup; do ln -s "$(which false)" "$scratch/no-rust/$tool"; done
PATH=$scratch/no-rust:$PATH

use_pkg_config "$root/lib" ''
use_cmake -DCMAKE_PREFIX_PATH="$root"
meson setup --pkg-config-path "$root/lib/pkgconfig" "$scratch/meson" "$consumer"
meson compile -C "$scratch/meson"
for program in c-shared c-static cpp-shared cpp-static; do
    run_consumer "$scratch/meson/$program"
done
