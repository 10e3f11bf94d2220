#!/bin/sh
# The static library defines Weir's names only, and so leaves the rest of a program as it was.
. scripts/packaging/common.sh

library=$BUILD/lib/libweir.a
libs=$(cat "$BUILD/lib/static-libs.txt")
expect 'names that the static library defines' "$(exports "$BUILD/lib/libweir.so" | sort)" \
    "$(nm --defined-only --extern-only "$library" | awk 'NF == 3 { print $3 }' | sort)"

# run SOURCE FLAG... builds and runs a program.
run() {
    # shellcheck disable=SC2086 # these variables hold several words
    $CC $WARNINGS -Iinclude -o "$scratch/program" "$@" $libs
    "$scratch/program"
}

cat >"$scratch/math.c" <<END
#include <math.h>
#include <weir.h>
int main(void) {
    volatile double negative = -1;
    errno = 0;
    return !(weir_now() > 0 && isnan(sqrt(negative)) && errno == EDOM);
}
END
run "$scratch/math.c" -fno-builtin "$library" -lm

# Each library has a standard library of its own, and the other's panics still unwind.
cat >"$scratch/other.rs" <<END
#[unsafe(no_mangle)]
pub extern "C" fn other(_: *mut u8) {
    assert!(std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err());
}
END
cat >"$scratch/both.c" <<END
#include <weir.h>
void other(void *);
int main(void) {
    pool_t pool;
    return pool_init(&pool, 1) || pool_submit(&pool, other, NULL) || pool_shutdown(&pool);
}
END
for lto in off fat; do
    rustc --edition 2021 --crate-type staticlib -Clto=$lto "$scratch/other.rs" -o "$scratch/other.a"
    run "$scratch/both.c" "$library" "$scratch/other.a"
    run "$scratch/both.c" "$scratch/other.a" "$library"
done

# A plugin that holds the library is loaded more often than a process has thread-local keys.
# shellcheck disable=SC2086
$CC -Iinclude -shared -fPIC -Dmain=plugin "$consumer/main.c" "$library" $libs -o "$scratch/plugin.so"
cat >"$scratch/host.c" <<END
#include <dlfcn.h>
int main(void) {
    for (int i = 0; i < 1100; i++) {
        int (*plugin)(void);
        void *loaded = dlopen("$scratch/plugin.so", RTLD_NOW);
        if (!loaded) return 1;
        *(void **)&plugin = dlsym(loaded, "plugin");
        if (plugin() || dlclose(loaded)) return 2;
    }
    return 0;
}
END
run "$scratch/host.c" >/dev/null
