/* The three core calls, waiting, batches and statistics. */

#include "pool_fixtures.h"

static pool_t pool;

static void one_worker_runs_tasks_in_order(void) {
    tarea_func_t task = log_run;
    memset(&pool, 0xa5, sizeof pool); /* as good as uninitialised */
    OK(pool_init(&pool, 1));
    for (int i = 0; i < 6; i++) OK(pool_submit(&pool, task, ITEM(i)));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "0 1 2 3 4 5");
}

static void submit_two_children(void *unused) {
    (void)unused;
    OK(pool_submit(&pool, log_run, ITEM(2)));
    OK(pool_submit(&pool, log_run, ITEM(3)));
}

static void tasks_own_submissions_keep_their_place(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 1));
    hold_workers(&pool, &hold, 1);
    OK(pool_submit(&pool, submit_two_children, NULL));
    OK(pool_submit(&pool, log_run, ITEM(1)));
    let_go(&hold);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1 2 3");
}

static void the_queue_has_no_limit(void) {
    hold_t hold = HOLD_INIT;
    counter_t done = COUNTER_INIT;
    OK(pool_init(&pool, 2));
    hold_workers(&pool, &hold, 2);
    for (int i = 0; i < 20000; i++) OK(pool_submit(&pool, count, &done));
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.accepted, 20002);
    CHECK_EQ(stats.queued, 20000);
    CHECK_EQ(stats.running, 2);
    CHECK_EQ(stats.workers, 2);
    CHECK(stats.limit == UINT64_MAX);
    let_go(&hold);
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&done), 20000);
}

static void meet(void *barrier) {
    counter_add(barrier, 1);
    counter_await(barrier, 8);
}

static void as_many_tasks_as_workers_all_start(void) {
    counter_t barrier = COUNTER_INIT;
    OK(pool_init(&pool, 8));
    for (int i = 0; i < 8; i++) OK(pool_submit(&pool, meet, &barrier));
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&barrier), 8);
}

static void waiting_ends_when_the_pool_is_idle(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 1));
    OK(pool_wait(&pool, 0));
    hold_workers(&pool, &hold, 1);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    CHECK_EQ(pool_wait(&pool, 0), EAGAIN);
    CHECK_EQ(pool_wait(&pool, INT64_MIN), EAGAIN);
    int64_t start = weir_now();
    CHECK_EQ(pool_wait(&pool, BRIEFLY), ETIMEDOUT);
    CHECK(weir_now() - start >= BRIEFLY);
    let_go(&hold);
    OK(pool_wait(&pool, WEIR_FOREVER - 1));
    LOGGED(ran, "1");
    OK(pool_shutdown(&pool));
}

static void wait_for_own_pool(void *done) {
    CHECK_EQ(pool_wait(&pool, WEIR_FOREVER), EDEADLK);
    CHECK_EQ(pool_shutdown(&pool), EDEADLK);
    CHECK_EQ(pool_shutdown_timeout(&pool, AGES), EDEADLK);
    CHECK_EQ(pool_shutdown_now(&pool, AGES), EDEADLK);
    count(done);
}

static void a_task_cannot_wait_for_its_own_pool(void) {
    counter_t done = COUNTER_INIT;
    OK(pool_init(&pool, 2));
    OK(pool_submit(&pool, wait_for_own_pool, &done));
    counter_await(&done, 1);
    OK(pool_submit(&pool, count, &done)); /* the refused shutdowns changed nothing */
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&done), 2);
}

static void a_batch_accepts_a_prefix(void) {
    void *args[] = {ITEM(1), ITEM(2), ITEM(3), ITEM(4), ITEM(5)};
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = 3};
    hold_t hold = HOLD_INIT;
    size_t accepted = 99;
    OK(pool_init_with(&pool, &options));
    hold_workers(&pool, &hold, 1);
    OK(pool_submit_batch(&pool, log_run, NULL, 0, 0, &accepted));
    CHECK_EQ(accepted, 0);
    CHECK_EQ(pool_submit_batch(&pool, log_run, args, 5, 0, &accepted), EAGAIN);
    CHECK_EQ(accepted, 3);
    CHECK_EQ(pool_submit_batch(&pool, log_run, args + 3, 2, BRIEFLY, &accepted), ETIMEDOUT);
    CHECK_EQ(accepted, 0);
    let_go(&hold);
    OK(pool_submit_batch(&pool, log_run, args, 5, WEIR_FOREVER, &accepted));
    CHECK_EQ(accepted, 5);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1 2 3 1 2 3 4 5");
    CHECK_EQ(pool_submit_batch(&pool, log_run, args, 5, 0, &accepted), EPIPE);
    CHECK_EQ(accepted, 0);
}

static void take_a_while(void *unused) {
    (void)unused;
    let_pass(BRIEFLY);
}

static void statistics_time_the_waits_and_the_runs(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 1));
    hold_workers(&pool, &hold, 1);
    for (int i = 0; i < 10; i++) OK(pool_submit(&pool, take_a_while, NULL));
    let_pass(BRIEFLY);
    let_go(&hold);
    OK(pool_wait(&pool, WEIR_FOREVER));
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.completed, 11);
    CHECK(stats.run.p50_ns >= BRIEFLY / 2 && stats.run.p50_ns <= stats.run.p90_ns);
    CHECK(stats.run.p90_ns <= stats.run.p99_ns && stats.run.p99_ns <= stats.run.max_ns);
    CHECK(stats.wait.max_ns > 0);
    OK(pool_shutdown(&pool));
}

enum { WAITERS = 4 };

typedef struct waiters_t {
    pool_t pool;
    counter_t called;
    hold_t next;
} waiters_t;

#ifndef _WIN32
static void *wait_and_submit(void *shared) {
    waiters_t *waiters = shared;
    counter_add(&waiters->called, 1);
    OK(pool_wait(&waiters->pool, WEIR_FOREVER));
    OK(pool_submit(&waiters->pool, be_held, &waiters->next));
    return NULL;
}

static void every_waiter_sees_the_pool_go_idle_although_each_then_submits(void) {
    for (int round = 0; round < 10; round++) {
        waiters_t waiters = {.called = COUNTER_INIT, .next = HOLD_INIT};
        hold_t last = HOLD_INIT;
        pthread_t threads[WAITERS];
        OK(pool_init(&waiters.pool, WAITERS));
        hold_workers(&waiters.pool, &last, 1);
        for (int i = 0; i < WAITERS; i++) threads[i] = start_thread(wait_and_submit, &waiters);
        counter_await(&waiters.called, WAITERS);
        /* More than once, since a thread also sleeps for a moment at a contended lock. */
        for (int i = 0; i < 3; i++) AWAIT(threads_awake() == 1);
        let_go(&last);
        for (int i = 0; i < WAITERS; i++) join_thread(threads[i]);
        let_go(&waiters.next);
        OK(pool_shutdown(&waiters.pool));
    }
}
#endif

int main(void) {
    RUN(one_worker_runs_tasks_in_order);
    RUN(tasks_own_submissions_keep_their_place);
    RUN(the_queue_has_no_limit);
    RUN(as_many_tasks_as_workers_all_start);
    RUN(waiting_ends_when_the_pool_is_idle);
    RUN_ON_LINUX(every_waiter_sees_the_pool_go_idle_although_each_then_submits);
    RUN(a_task_cannot_wait_for_its_own_pool);
    RUN(a_batch_accepts_a_prefix);
    RUN(statistics_time_the_waits_and_the_runs);
    return 0;
}
