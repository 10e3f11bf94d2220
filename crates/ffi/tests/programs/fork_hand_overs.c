/*
 * For ThreadSanitizer. Without an argument, plain memory crosses the hand-overs of forks. With one,
 * the program commits the race of that name.
 *
 * Threads wait for each other on relaxed counters, which order nothing in the sanitizer's eyes.
 */

#include "../c/harness.h"

enum { ROUNDS = 50, CELLS = 256 };

static pool_t pool, other;
/* The sanitizer remembers only a few accesses to each 8 bytes, so no polled counter may share these. */
static _Alignas(8) int shared;

static long arrive(long *count) { return __atomic_fetch_add(count, 1, __ATOMIC_RELAXED); }

static void await_arrivals(long *count, long arrivals) {
    AWAIT(__atomic_load_n(count, __ATOMIC_RELAXED) >= arrivals);
}

/* Returns once another thread has come too. */
static void meet(long *count) {
    arrive(count);
    await_arrivals(count, 2);
}

/* One half of a fork whose halves run on different threads. */
typedef struct half_t {
    long *met;
    pool_task_fn function;
    void *arg;
} half_t;

static void meet_and_run(void *arg) {
    half_t *half = arg;
    meet(half->met);
    half->function(half->arg);
}

static void join_with_steal(pool_t *on, pool_task_fn a, void *a_arg, pool_task_fn b, void *b_arg) {
    long met = 0;
    OK(pool_fork_join(on, meet_and_run, &(half_t){&met, a, a_arg}, meet_and_run,
                      &(half_t){&met, b, b_arg}));
}

static void bump(void *cell) { ++*(long *)cell; }

static void nothing(void *unused) { (void)unused; }

/* Each level bumps the cell before and after it hands it to a thief, on the next of the pools. */
typedef struct chain_t {
    pool_t *const *pools;
    long *cell;
} chain_t;

static void hand_down(void *arg) {
    chain_t *chain = arg;
    bump(chain->cell);
    if (*chain->pools == NULL) return;
    join_with_steal(*chain->pools, nothing, NULL, hand_down, &(chain_t){chain->pools + 1, chain->cell});
    bump(chain->cell);
}

/* The second thief can only be the waiting caller, and the third the waiting worker. */
static void to_thieves_and_back(void) {
    pool_t *const pools[] = {&pool, &pool, &pool, &other, &other, NULL};
    OK(pool_init(&pool, 1));
    OK(pool_init(&other, 1));
    for (int round = 0; round < ROUNDS; round++) {
        long cell = 0;
        hand_down(&(chain_t){pools, &cell});
        CHECK_EQ(cell, 11);
    }
    OK(pool_shutdown(&other));
    OK(pool_shutdown(&pool));
}

typedef struct table_t {
    long met, cells[CELLS];
} table_t;

/* The first chunk to start waits for a second, so at least two threads take part. */
static void meet_and_bump_range(size_t begin, size_t end, void *arg) {
    table_t *table = arg;
    meet(&table->met);
    while (begin < end) bump(&table->cells[begin++]);
}

static void run_loops(void *unused) {
    table_t *table = calloc(1, sizeof *table);
    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        table->met = 0;
        OK(pool_fork_for(&pool, 0, CELLS, round % 5, meet_and_bump_range, table));
        for (int i = 0; i < CELLS; i++) CHECK_EQ(table->cells[i]++, 2 * round + 1);
    }
    free(table);
}

static void to_chunks_and_back(void) {
    OK(pool_init(&pool, 3));
    run_loops(NULL);
    join_with_steal(&pool, nothing, NULL, run_loops, NULL);
    OK(pool_submit(&pool, run_loops, NULL));
    OK(pool_shutdown(&pool));
}

typedef struct span_t {
    long *cells;
    size_t count;
} span_t;

static void bump_range(size_t begin, size_t end, void *cells) {
    while (begin < end) bump((long *)cells + begin++);
}

/* Every level touches all its cells, before and after its halves do, wherever those run. */
static void bump_at_every_level(void *arg) {
    span_t *span = arg;
    size_t half = span->count / 2;
    OK(pool_fork_for(&pool, 0, span->count, 0, bump_range, span->cells));
    if (half > 0)
        OK(pool_fork_join(&pool, bump_at_every_level, &(span_t){span->cells, half},
                          bump_at_every_level, &(span_t){span->cells + half, half}));
    bump_range(0, span->count, span->cells);
}

/* It makes enough forks for their marks to be reused. */
static void through_a_recursion(void) {
    long cells[CELLS] = {0};
    OK(pool_init(&pool, 3));
    for (int round = 0; round < ROUNDS; round++) bump_at_every_level(&(span_t){cells, CELLS});
    for (int i = 0; i < CELLS; i++) CHECK_EQ(cells[i], ROUNDS * 2 * 9);
    OK(pool_shutdown(&pool));
}

static long bumped_by_a_thief;

static void *fork_and_shut_down(void *done) {
    join_with_steal(&pool, nothing, NULL, bump, &bumped_by_a_thief);
    OK(pool_shutdown(&pool));
    arrive(done);
    return NULL;
}

/* To a second shutdown, since the first joins the workers, which the sanitizer sees by itself. */
static void from_a_stolen_half_to_a_shutdown(void) {
    long done = 0;
    OK(pool_init(&pool, 1));
    pthread_t caller = start_thread(fork_and_shut_down, &done);
    await_arrivals(&done, 1);
    OK(pool_shutdown(&pool));
    CHECK_EQ(bumped_by_a_thief, 1);
    join_thread(caller);
}

/* Two threads take turns, since the sanitizer can miss two accesses at the very same moment. Each
 * calls `between` before and after its access, and neither leaves until both have made theirs. */
static void bump_in_turn(void (*between)(void)) {
    static long step;
    long turn = arrive(&step);
    await_arrivals(&step, 2 + turn);
    between();
    shared++;
    between();
    arrive(&step);
    await_arrivals(&step, 4);
}

static void do_not_fork(void) {}

static void fork_alone(void) { OK(pool_fork_join(&pool, nothing, NULL, nothing, NULL)); }

static void racing_half(void *forks) { bump_in_turn(forks ? fork_alone : do_not_fork); }

static void racing_chunk(size_t begin, size_t end, void *unused) {
    (void)begin, (void)end, (void)unused;
    bump_in_turn(do_not_fork);
}

static void race_between_halves(void) {
    OK(pool_init(&pool, 1));
    OK(pool_fork_join(&pool, racing_half, NULL, racing_half, NULL));
    OK(pool_shutdown(&pool));
}

static void race_between_halves_that_fork(void) {
    OK(pool_init(&pool, 1));
    OK(pool_fork_join(&pool, racing_half, ITEM(1), racing_half, ITEM(1)));
    OK(pool_shutdown(&pool));
}

static void race_between_chunks(void) {
    OK(pool_init(&pool, 2));
    OK(pool_fork_for(&pool, 0, 2, 1, racing_chunk, NULL));
    OK(pool_shutdown(&pool));
}

int main(int argc, char **argv) {
    if (argc == 1) {
        RUN(to_thieves_and_back);
        RUN(to_chunks_and_back);
        RUN(from_a_stolen_half_to_a_shutdown);
        RUN(through_a_recursion);
    } else if (strcmp(argv[1], "race_between_halves") == 0) {
        RUN(race_between_halves);
    } else if (strcmp(argv[1], "race_between_halves_that_fork") == 0) {
        RUN(race_between_halves_that_fork);
    } else if (strcmp(argv[1], "race_between_chunks") == 0) {
        RUN(race_between_chunks);
    }
    return 0;
}
