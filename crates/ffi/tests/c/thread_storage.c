/* glibc takes a program's thread-local storage out of each stack. What was asked for is still there.
 * Needs Linux. */

#include "pool_fixtures.h"

static _Thread_local volatile char storage[4 << 20];

static void use_stack(void *bytes) {
    /* A little is left for this function's own frame, and for a sanitizer's guards. */
    volatile char block[NUMBER(bytes) - 1024];
    for (size_t i = sizeof block; i > 0; i -= 1024) block[i - 1] = 1;
    storage[0] = block[sizeof block - 1];
}

static void the_whole_stack_is_usable(void) {
    size_t sizes[] = {128 << 10, 1 << 20, 0};
    for (int i = 0; i < 3; i++) {
        pool_t pool;
        pool_options_t options = {.size = sizeof options, .workers = 1, .stack_size = sizes[i]};
        OK(pool_init_with(&pool, &options));
        OK(pool_submit(&pool, use_stack, ITEM(sizes[i] ? sizes[i] : 8 << 20)));
        OK(pool_shutdown(&pool));
        CHECK_EQ(stats_of(&pool).completed, 1);
    }
}

int main(void) {
    RUN(the_whole_stack_is_usable);
    return 0;
}
