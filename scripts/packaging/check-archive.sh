#!/bin/sh
# The source archive builds offline with an empty cargo home, in parallel, in a path with a space, with the
# user's compiler, flags and cargo directory; a second make does nothing; and what it installs works.
. scripts/packaging/common.sh

mkdir "$scratch/my sources"
# With new time stamps, so that cargo cannot take an earlier copy's output for this one's.
tar --extract --touch --file "$(scripts/dist.sh source "$scratch")" --directory "$scratch/my sources"
cd "$scratch/my sources/weir-$version"
export CARGO_HOME="$scratch/cargo-home" CARGO_NET_OFFLINE=true
unset BUILD

cat >"$scratch/logging-cc" <<END
#!/bin/sh
echo "\$*" >>"$scratch/cc.log"
exec $CC "\$@"
END
chmod +x "$scratch/logging-cc"
set -- CC="$scratch/logging-cc" CFLAGS='-O1 -DFROM_CFLAGS'

make -j "$@"
grep -q 'DFROM_CFLAGS.*checksum\.c' "$scratch/cc.log" || die 'CC or CFLAGS was ignored.'
[ ! -e target ] || die 'CARGO_TARGET_DIR was ignored.'

touch "$scratch/built"
make -j "$@"
expect 'files that a second make rebuilt' '' "$(find . -newer "$scratch/built")"

make -j CFLAGS=-O0
[ -n "$(find build/examples/checksum -newer "$scratch/built")" ] || die 'New CFLAGS rebuilt nothing.'

mkdir "$scratch/some files"
printf 123456789 >"$scratch/some files/digits"
make run CFLAGS=-O0 DIR="$scratch/some files" | grep -q '^cbf43926 .*digits$' ||
    die 'make run did not print the checksum.'

make install PREFIX="$scratch/prefix"
use_pkg_config "$scratch/prefix/lib"
use_cmake -DCMAKE_PREFIX_PATH="$scratch/prefix"
