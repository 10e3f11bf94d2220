#!/bin/sh
# The shared library is small, needs little, and exports only its own names.
. scripts/packaging/common.sh

library=$BUILD/lib/libweir.so
expect soname "$soname" "$(readelf --dynamic "$library" | sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p')"
readelf --dynamic "$library" | grep -q NODELETE || die 'The library is not linked with -z nodelete.'

exports "$library" >"$scratch/exports"
grep -qx pool_init "$scratch/exports" || die 'pool_init is not exported.'
expect 'foreign exports' '' "$(grep -v -e '^pool_' -e '^weir_' "$scratch/exports")"

# The loader is part of libc, and so were libpthread and libdl before glibc 2.34.
expect 'dependencies beyond libc and libgcc' '' \
    "$(needed_libraries "$library" | grep -Ev '^(lib(c|gcc_s|pthread|dl)\.so|ld-linux)')"

strip -o "$scratch/stripped" "$library"
size=$(wc -c <"$scratch/stripped")
[ "$size" -lt 2097152 ] || die "Stripped, the library has $size bytes; the limit is 2 MiB."

nm --dynamic --undefined-only --format=just-symbols "$library" | sed 's/@.*//' >"$scratch/imports"
grep -qx pthread_create "$scratch/imports" || die 'The imports could not be listed.'
expect 'calls that install a signal handler or an exit hook' '' \
    "$(grep -Ex 'sigaction|(bsd_|sysv_)?signal|(__cxa_)?(atexit|at_quick_exit)|on_exit' "$scratch/imports")"
