/*
 * For ThreadSanitizer. Without an argument, plain memory passes from each task of a key to the next
 * under a key_limit of 1. With one, the program commits the race of that name.
 */

#include "../c/harness.h"

enum { KEYS = 5, ROUNDS = 1000 };

#define WITH(...) (&(pool_submit_options_t){.size = sizeof(pool_submit_options_t), __VA_ARGS__})

static pool_t pool;
static long cells[KEYS];
/* The sanitizer remembers only a few accesses to each 8 bytes, so no polled counter may share these. */
static _Alignas(8) long shared;

static void bump(void *cell) { ++*(long *)cell; }

static void start(int overflow, int key_limit) {
    pool_options_t options = {.size = sizeof options, .workers = 3, .capacity = 16,
                              .overflow = overflow, .fair = 1, .key_limit = key_limit};
    OK(pool_init_with(&pool, &options));
}

static void tasks_and_their_releases(void) {
    for (int round = 0; round < 4; round++) {
        pool_task_fn release = round % 2 ? bump : NULL;
        memset(cells, 0, sizeof cells);
        start(round < 2 ? WEIR_BLOCK : WEIR_CALLER_RUNS, 1);
        for (unsigned i = 0; i < KEYS * ROUNDS; i++) {
            OK(pool_submit_with(&pool, bump, &cells[i % KEYS],
                                WITH(.key = 1 + i % KEYS, .release = release), WEIR_FOREVER));
        }
        OK(pool_shutdown(&pool));
        for (int i = 0; i < KEYS; i++) CHECK_EQ(cells[i], release ? 2 * ROUNDS : ROUNDS);
    }
}

static void schedules_and_delayed_tasks(void) {
    start(WEIR_BLOCK, 1);
    OK(pool_schedule(&pool, bump, cells, POOL_FIXED_RATE, 50 * WEIR_MICROSECOND, WITH(.key = 1)));
    for (int i = 0; i < 200; i++) {
        OK(pool_submit_with(&pool, bump, cells, WITH(.key = 1, .delay_ns = i % 2 * BRIEFLY), AGES));
        nap();
    }
    OK(pool_shutdown(&pool));
}

/* Two threads meet here and take turns, which does not order them in the sanitizer's eyes. */
static void meet_and_bump(void *cell) {
    static _Alignas(8) int step;
    int turn = __atomic_fetch_add(&step, 1, __ATOMIC_RELAXED);
    AWAIT(__atomic_load_n(&step, __ATOMIC_RELAXED) >= 2 + turn);
    bump(cell);
    __atomic_fetch_add(&step, 1, __ATOMIC_RELAXED);
    AWAIT(__atomic_load_n(&step, __ATOMIC_RELAXED) == 4);
}

static void race(int key_limit, uint64_t first, uint64_t second) {
    start(WEIR_BLOCK, key_limit);
    OK(pool_submit_with(&pool, meet_and_bump, &shared, WITH(.key = first), 0));
    OK(pool_submit_with(&pool, meet_and_bump, &shared, WITH(.key = second), 0));
    OK(pool_shutdown(&pool));
}

static void race_between_keys(void) { race(1, 1, 2); }

static void race_within_key_zero(void) { race(1, 0, 0); }

static void race_under_a_limit_of_two(void) { race(2, 1, 1); }

int main(int argc, char **argv) {
    if (argc == 1) {
        RUN(tasks_and_their_releases);
        RUN(schedules_and_delayed_tasks);
    } else if (strcmp(argv[1], "race_between_keys") == 0) {
        RUN(race_between_keys);
    } else if (strcmp(argv[1], "race_within_key_zero") == 0) {
        RUN(race_within_key_zero);
    } else if (strcmp(argv[1], "race_under_a_limit_of_two") == 0) {
        RUN(race_under_a_limit_of_two);
    }
    return 0;
}
