/* pool_fork_for. */

#include "forks_fixtures.h"

enum { SIDE = 50 };

static pool_t pool;

static void chunks_have_the_size_asked_for(void) {
    OK(pool_init(&pool, 1));
    OK(pool_fork_for(&pool, 5, 15, 4, log_chunk, NULL));
    OK(pool_fork_for(&pool, 7, 7, 0, log_chunk, NULL));
    OK(pool_fork_for(&pool, 1, 3, SIZE_MAX, log_chunk, NULL));
    LOGGED(ran, "509 913 1315 103");
    OK(pool_shutdown(&pool));
}

static void each_index_is_reached_once(void) {
    const int sizes[] = {1, 2, 3, 11};
    for (int i = 0; i < 4; i++) {
        OK(pool_init(&pool, sizes[i]));
        for (size_t end = 3; end < SIDE; end++) {
            int cells[SIDE] = {0};
            for (size_t chunk = 0; chunk < 5; chunk++)
                OK(pool_fork_for(&pool, 3, end, chunk, bump_cells, cells));
            for (size_t at = 0; at < SIDE; at++) CHECK_EQ(cells[at], at >= 3 && at < end ? 5 : 0);
        }
        OK(pool_shutdown(&pool));
    }
}

static void add_length(size_t begin, size_t end, void *total) {
    CHECK(begin < end);
    __atomic_fetch_add((size_t *)total, end - begin, __ATOMIC_RELAXED);
}

static void a_range_may_end_at_the_largest_index(void) {
    const size_t begins[] = {0, 0, SIZE_MAX - 10}, chunks[] = {0, SIZE_MAX / 2 + 1, 3};
    OK(pool_init(&pool, 3));
    for (int i = 0; i < 3; i++) {
        size_t total = 0;
        OK(pool_fork_for(&pool, begins[i], SIZE_MAX, chunks[i], add_length, &total));
        CHECK(total == SIZE_MAX - begins[i]);
    }
    OK(pool_shutdown(&pool));
}

static void bump_rows(size_t begin, size_t end, void *grid) {
    for (; begin < end; begin++)
        OK(pool_fork_for(&pool, 0, SIDE, 7, bump_cells, (int *)grid + begin * SIDE));
}

static void check_grid(void *unused) {
    int grid[SIDE * SIDE] = {0};
    (void)unused;
    OK(pool_fork_for(&pool, 0, SIDE, 0, bump_rows, grid));
    for (int i = 0; i < SIDE * SIDE; i++) CHECK_EQ(grid[i], 1);
}

static void check_a_tree_per_index(size_t begin, size_t end, void *unused) {
    (void)unused;
    for (; begin < end; begin++) check_tree(&pool);
}

static void loops_nest_with_loops_joins_and_tasks(void) {
    OK(pool_init(&pool, 3));
    check_grid(NULL);
    OK(join_with_steal(&pool, check_grid, check_grid, NULL));
    for (int i = 0; i < 8; i++) OK(pool_submit(&pool, check_grid, NULL));
    OK(pool_fork_for(&pool, 0, 8, 1, check_a_tree_per_index, NULL));
    OK(pool_shutdown(&pool));
    CHECK_EQ(stats_of(&pool).completed, 8);
}

static pthread_t caller;
static counter_t on_the_caller = COUNTER_INIT;

static void meet_in_fours(size_t begin, size_t end, void *barrier) {
    (void)begin, (void)end;
    counter_add(&on_the_caller, pthread_equal(pthread_self(), caller) != 0);
    count(barrier);
    counter_await(barrier, 4);
}

static void the_caller_takes_the_place_of_one_worker(void) {
    counter_t barrier = COUNTER_INIT;
    caller = pthread_self();
    OK(pool_init(&pool, 4));
    OK(pool_fork_for(&pool, 0, 4, 1, meet_in_fours, &barrier));
    CHECK_EQ(counter_get(&on_the_caller), 1);
    OK(pool_shutdown(&pool));
}

typedef struct uneven_t {
    size_t slow;
    counter_t done;
} uneven_t;

static void outlast_the_rest_if_slow(size_t begin, size_t end, void *arg) {
    uneven_t *uneven = arg;
    (void)end;
    if (begin == uneven->slow) counter_await(&uneven->done, SIDE - 1);
    count(&uneven->done);
}

static void no_chunk_waits_behind_a_slow_one(void) {
    OK(pool_init(&pool, 2));
    for (size_t slow = 0; slow < SIDE; slow++) {
        uneven_t uneven = {slow, COUNTER_INIT};
        OK(pool_fork_for(&pool, 0, SIDE, 1, outlast_the_rest_if_slow, &uneven));
        CHECK_EQ(counter_get(&uneven.done), SIDE);
    }
    OK(pool_shutdown(&pool));
}

/* The caller stays in its first chunk until the worker has done all the others. */
static void submit_from_the_first_stolen_chunk(size_t begin, size_t end, void *stolen) {
    (void)begin, (void)end;
    if (pthread_equal(pthread_self(), caller)) {
        counter_await(stolen, 3);
        return;
    }
    if (counter_get(stolen) == 0) OK(pool_submit(&pool, log_run, ITEM(9)));
    if (counter_get(stolen) < 3) log_run(ITEM(counter_get(stolen)));
    count(stolen);
}

static void a_worker_leaves_for_a_task_and_comes_back(void) {
    hold_t hold = HOLD_INIT;
    counter_t stolen = COUNTER_INIT;
    caller = pthread_self();
    OK(pool_init(&pool, 2));
    hold_workers(&pool, &hold, 1);
    OK(pool_fork_for(&pool, 0, 4, 1, submit_from_the_first_stolen_chunk, &stolen));
    LOGGED(ran, "0 9 1 2");
    let_go(&hold);
    OK(pool_shutdown(&pool));
}

static void a_loop_completes_on_a_full_or_paused_pool(void) {
    hold_t hold = HOLD_INIT;
    pool_options_t options = {.size = sizeof options, .workers = 2, .capacity = 1};
    OK(pool_init_with(&pool, &options));
    hold_workers(&pool, &hold, 2);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    check_grid(NULL);
    OK(pool_pause(&pool));
    let_go(&hold);
    AWAIT(stats_of(&pool).running == 0);
    check_grid(NULL);
    LOGGED(ran, "");
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
}

static void bad_input_is_refused_and_nothing_is_called(void) {
    OK(pool_init(&pool, 2));
    INVALID(pool_fork_for(NULL, 0, 1, 0, log_chunk, NULL), "pool");
    INVALID(pool_fork_for(&pool, 0, 1, 0, NULL, NULL), "body");
    INVALID(pool_fork_for(&pool, 0, 0, 0, NULL, NULL), "body");
    INVALID(pool_fork_for(&pool, 2, 1, 0, log_chunk, NULL), "begin is 2");
    OK(pool_shutdown(&pool));
    LOGGED(ran, "");
}

int main(void) {
    RUN(chunks_have_the_size_asked_for);
    RUN(each_index_is_reached_once);
    RUN(a_range_may_end_at_the_largest_index);
    RUN(loops_nest_with_loops_joins_and_tasks);
    RUN(the_caller_takes_the_place_of_one_worker);
    RUN(no_chunk_waits_behind_a_slow_one);
    RUN(a_worker_leaves_for_a_task_and_comes_back);
    RUN(a_loop_completes_on_a_full_or_paused_pool);
    RUN(bad_input_is_refused_and_nothing_is_called);
    return 0;
}
