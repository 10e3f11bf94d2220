/* A task that is cancelled, expires or is run by its waiter frees its slot at once, although no
 * worker comes by. */

#include "pool_fixtures.h"

enum { SLOTS = 4, ROUNDS = 50 };
enum kind { HANDLES, TOKEN, GROUP, LIMITED_GROUP, KINDS };

static pool_t pool;
static counter_t runs = COUNTER_INIT;

/* Tasks of one kind. Only that kind's fields are set. */
typedef struct tasks_t {
    pool_handle_t *handles[SLOTS];
    pool_token_t *token;
    pool_group_t *group;
} tasks_t;

static int count_job(void *counter) {
    count(counter);
    return 0;
}

static void start(int64_t max_wait_ns) {
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = SLOTS,
                              .overflow = WEIR_FAIL, .max_wait_ns = max_wait_ns};
    runs.value = 0;
    OK(pool_init_with(&pool, &options));
}

static void finish(long expected_runs, long expected_drops) {
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&runs), expected_runs);
    CHECK_EQ(stats_of(&pool).dropped, expected_drops);
    CHECK(stats_of(&pool).peak <= SLOTS);
}

/* Checks that the pool takes exactly SLOTS tasks. */
static tasks_t fill(enum kind kind) {
    tasks_t tasks = {0};
    pool_group_options_t rules = {.size = sizeof rules, .limit = kind == LIMITED_GROUP};
    CHECK_EQ(stats_of(&pool).queued, 0);
    if (kind == TOKEN) OK(pool_token_new(&tasks.token));
    if (kind == GROUP || kind == LIMITED_GROUP) OK(pool_group_new(&pool, &rules, &tasks.group));
    for (int i = 0; i < SLOTS; i++) {
        pool_submit_options_t options = {.size = sizeof options, .token = tasks.token,
                                         .handle = kind == HANDLES ? &tasks.handles[i] : NULL};
        if (tasks.group)
            OK(pool_group_submit(tasks.group, count_job, &runs, 0));
        else
            OK(pool_submit_with(&pool, count, &runs, &options, 0));
    }
    CHECK_EQ(pool_submit(&pool, count, &runs), EAGAIN);
    return tasks;
}

static void free_tasks(tasks_t tasks) {
    for (int i = 0; i < SLOTS; i++) pool_handle_free(tasks.handles[i]);
    pool_token_free(tasks.token);
    pool_group_free(tasks.group);
}

static void cancel_rounds(void *unused) {
    (void)unused;
    for (int round = 0; round < KINDS * ROUNDS; round++) {
        tasks_t tasks = fill(round % KINDS);
        if (tasks.token) OK(pool_token_cancel(tasks.token));
        if (tasks.group) OK(pool_group_cancel(tasks.group));
        for (int i = SLOTS - 1; i >= 0 && tasks.handles[i]; i--) {
            OK(pool_handle_cancel(tasks.handles[i]));
            CHECK_EQ(stats_of(&pool).queued, i);
        }
        free_tasks(tasks);
    }
}

static void cancelled_from_outside(void) {
    hold_t hold = HOLD_INIT;
    start(0);
    hold_workers(&pool, &hold, 1);
    cancel_rounds(NULL);
    let_go(&hold);
    finish(0, KINDS * ROUNDS * SLOTS);
}

static void cancelled_on_a_worker(void) {
    start(0);
    OK(pool_submit(&pool, cancel_rounds, NULL));
    OK(pool_wait(&pool, WEIR_FOREVER));
    finish(0, KINDS * ROUNDS * SLOTS);
}

static void wait_rounds(void *unused) {
    enum kind kinds[] = {HANDLES, GROUP, LIMITED_GROUP};
    (void)unused;
    for (int round = 0; round < 3 * ROUNDS; round++) {
        tasks_t tasks = fill(kinds[round % 3]);
        if (tasks.group) OK(pool_group_wait(tasks.group, WEIR_FOREVER, NULL));
        for (int i = SLOTS - 1; i >= 0 && tasks.handles[i]; i--) {
            OK(pool_handle_wait(tasks.handles[i], WEIR_FOREVER, NULL));
            CHECK_EQ(stats_of(&pool).queued, i);
        }
        free_tasks(tasks);
    }
}

static void run_by_their_waiter(void) {
    start(0);
    OK(pool_submit(&pool, wait_rounds, NULL));
    OK(pool_wait(&pool, WEIR_FOREVER));
    finish(3 * ROUNDS * SLOTS, 0);
}

static void expired(void) {
    hold_t hold = HOLD_INIT;
    /* A delayed task cannot expire before it starts. */
    pool_submit_options_t surely = {.size = sizeof surely, .delay_ns = WEIR_MICROSECOND};
    start(BRIEFLY);
    OK(pool_submit_with(&pool, be_held, &hold, &surely, 0));
    counter_await(&hold.held, 1);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < SLOTS; i++) OK(pool_submit(&pool, count, &runs));
        let_pass(2 * BRIEFLY);
    }
    let_go(&hold);
    finish(0, 3 * SLOTS);
}

int main(void) {
    RUN(cancelled_from_outside);
    RUN(cancelled_on_a_worker);
    RUN(run_by_their_waiter);
    RUN(expired);
    return 0;
}
