/* The worker threads: how they are set up, how many there are, and when they run. */

#include "pool_fixtures.h"

#ifndef _WIN32
#include <sched.h>
#endif

static pool_t pool;

static void run_one(pool_options_t options, pool_task_fn task, void *arg) {
    options.size = sizeof options;
    options.workers = 1;
    OK(pool_init_with(&pool, &options));
    OK(pool_submit(&pool, task, arg));
    OK(pool_shutdown(&pool));
    CHECK_EQ(stats_of(&pool).completed, 1);
}

static void use_stack(void *mebibytes) {
    volatile char block[NUMBER(mebibytes) << 20];
    for (size_t i = sizeof block; i > 0; i -= 1024) block[i - 1] = 1;
}

static void stacks_are_large_and_can_be_larger(void) {
    run_one((pool_options_t){0}, use_stack, ITEM(4));
    run_one((pool_options_t){.stack_size = 32 << 20}, use_stack, ITEM(24));
}

#ifndef _WIN32
static void check_name(void *prefix) {
    char name[16];
    OK(pthread_getname_np(pthread_self(), name, sizeof name));
    OK(strncmp(name, prefix, strlen(prefix)));
}

static void threads_are_named(void) {
    run_one((pool_options_t){0}, check_name, "weir");
    run_one((pool_options_t){.thread_name = "encoder"}, check_name, "encoder");
    run_one((pool_options_t){.thread_name = "far-too-long-for-the-kernel"}, check_name, "far-too");
}

static void get_mask(void *mask) { OK(pthread_sigmask(SIG_SETMASK, NULL, mask)); }

static void workers_inherit_the_signal_mask_or_block_signals(void) {
    sigset_t mask, before;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    OK(pthread_sigmask(SIG_SETMASK, &mask, &before));
    run_one((pool_options_t){0}, get_mask, &mask);
    CHECK(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGTERM));
    run_one((pool_options_t){.block_signals = 1}, get_mask, &mask);
    CHECK(sigismember(&mask, SIGTERM) && !sigismember(&mask, SIGSEGV));
    OK(pthread_sigmask(SIG_SETMASK, &before, &mask));
    CHECK(!sigismember(&mask, SIGTERM));
}
#endif

typedef struct hooks_t {
    int failing_worker;
    counter_t started, stopped; /* a bit for each worker */
} hooks_t;

static int on_start(int worker, void **worker_context, void *context) {
    hooks_t *hooks = context;
    CHECK(*worker_context == NULL);
    if (worker == hooks->failing_worker) return -42;
    *worker_context = ITEM(100 + worker);
    counter_add(&hooks->started, 1 << worker);
    return 0;
}

static void on_stop(int worker, void *worker_context, void *context) {
    CHECK_EQ(NUMBER(worker_context), 100 + worker);
    counter_add(&((hooks_t *)context)->stopped, 1 << worker);
}

static void check_own_context(void *seen) {
    CHECK_EQ(NUMBER(pool_worker_context()), 100 + pool_worker_index());
    counter_add(seen, 1 << pool_worker_index());
    counter_await(seen, 7);
}

static void each_worker_has_an_index_and_a_context(void) {
    hooks_t hooks = {-1, COUNTER_INIT, COUNTER_INIT};
    counter_t seen = COUNTER_INIT;
    pool_options_t options = {.size = sizeof options, .workers = 3, .context = &hooks,
                              .on_start = on_start, .on_stop = on_stop};
    OK(pool_init_with(&pool, &options));
    CHECK_EQ(counter_get(&hooks.started), 7);
    CHECK_EQ(pool_worker_index(), -1);
    CHECK(pool_worker_context() == NULL);
    for (int i = 0; i < 3; i++) OK(pool_submit(&pool, check_own_context, &seen));
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&seen), 7);
    CHECK_EQ(counter_get(&hooks.stopped), 7);
}

static void count_stop(int worker, void *worker_context, void *stops) {
    CHECK(worker == 0 && worker_context == NULL);
    count(stops);
}

static void a_stop_hook_needs_no_start_hook(void) {
    counter_t calls = COUNTER_INIT;
    run_one((pool_options_t){.on_stop = count_stop, .context = &calls}, count, &calls);
    CHECK_EQ(counter_get(&calls), 2);
}

static void a_failing_start_hook_fails_the_init(void) {
    hooks_t hooks = {2, COUNTER_INIT, COUNTER_INIT};
    int error = 0;
    pool_options_t options = {.size = sizeof options, .workers = 4, .context = &hooks,
                              .on_start = on_start, .on_stop = on_stop, .start_error = &error};
    CHECK_EQ(pool_init_with(&pool, &options), ECANCELED);
    CHECK_EQ(error, -42);
    CHECK_EQ(counter_get(&hooks.stopped), counter_get(&hooks.started));
    CHECK_EQ(pool_submit(&pool, log_run, NULL), EPIPE);
    AWAIT(live_threads() == 1);

    options.workers = 2;
    OK(pool_init_with(&pool, &options));
    CHECK_EQ(error, 0);
    CHECK_EQ(pool_resize(&pool, 3), ECANCELED);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
}

static void resizing_takes_effect(void) {
    hold_t grown = HOLD_INIT, shrunk = HOLD_INIT;
    OK(pool_init(&pool, 1));
    OK(pool_resize(&pool, 4));
    hold_workers(&pool, &grown, 4);
    let_go(&grown);
    OK(pool_wait(&pool, WEIR_FOREVER));
    OK(pool_resize(&pool, 1));
    hold_workers(&pool, &shrunk, 1);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    AWAIT(stats_of(&pool).workers == 1);
    CHECK_EQ(stats_of(&pool).queued, 1);
    let_go(&shrunk);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
}

static void an_elastic_pool_grows_and_retires(void) {
    hold_t hold = HOLD_INIT;
    pool_options_t options = {.size = sizeof options, .min_workers = 1, .max_workers = 3,
                              .idle_timeout_ns = BRIEFLY};
    OK(pool_init_with(&pool, &options));
    CHECK_EQ(stats_of(&pool).workers, 1);
    hold_workers(&pool, &hold, 3);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    CHECK_EQ(stats_of(&pool).workers, 3);
    let_go(&hold);
    AWAIT(stats_of(&pool).workers == 1);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
}

static void a_task_that_arrives_as_the_last_worker_retires_runs(void) {
    counter_t done = COUNTER_INIT;
    pool_options_t options = {.size = sizeof options, .max_workers = 1,
                              .idle_timeout_ns = 20 * WEIR_MICROSECOND};
    OK(pool_init_with(&pool, &options));
    for (int i = 1; i <= 500; i++) {
        OK(pool_submit(&pool, count, &done));
        counter_await(&done, i);
        for (int64_t until = weir_now() + i * 300; weir_now() < until;) continue;
    }
    OK(pool_shutdown(&pool));
}

static void pause_acts_between_tasks(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 1));
    OK(pool_pause(&pool));
    OK(pool_resume(&pool));
    hold_workers(&pool, &hold, 1);
    OK(pool_pause(&pool));
    OK(pool_submit(&pool, log_run, ITEM(1)));
    let_go(&hold);
    AWAIT(stats_of(&pool).completed == 1);
    CHECK_EQ(pool_wait(&pool, BRIEFLY), ETIMEDOUT);
    LOGGED(ran, "");
    OK(pool_resume(&pool));
    OK(pool_wait(&pool, WEIR_FOREVER));
    OK(pool_pause(&pool));
    OK(pool_submit(&pool, log_run, ITEM(2)));
    OK(pool_shutdown(&pool)); /* drains a paused pool */
    LOGGED(ran, "1 2");
}

#ifndef _WIN32
static void the_default_is_a_worker_for_each_allowed_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    OK(sched_setaffinity(0, sizeof one, &one));
    OK(pool_init(&pool, 0));
    CHECK_EQ(stats_of(&pool).workers, 1);
    OK(pool_shutdown(&pool));
}
#endif

static int start_when_let_go(int worker, void **worker_context, void *hold) {
    (void)worker, (void)worker_context;
    be_held(hold);
    return 0;
}

static void an_elastic_pools_start_hooks_run_side_by_side(void) {
    hold_t hooks = HOLD_INIT;
    counter_t tasks = COUNTER_INIT;
    pool_options_t options = {.size = sizeof options, .max_workers = 8,
                              .on_start = start_when_let_go, .context = &hooks};
    OK(pool_init_with(&pool, &options));
    for (int i = 0; i < 8; i++) OK(pool_submit(&pool, count, &tasks));
    counter_await(&hooks.held, 8);
    let_go(&hooks);
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&tasks), 8);
}

int main(void) {
    RUN(stacks_are_large_and_can_be_larger);
    RUN_ON_LINUX(threads_are_named);
    RUN_ON_LINUX(workers_inherit_the_signal_mask_or_block_signals);
    RUN(each_worker_has_an_index_and_a_context);
    RUN(a_stop_hook_needs_no_start_hook);
    RUN(a_failing_start_hook_fails_the_init);
    RUN(resizing_takes_effect);
    RUN(an_elastic_pool_grows_and_retires);
    RUN(an_elastic_pools_start_hooks_run_side_by_side);
    RUN(a_task_that_arrives_as_the_last_worker_retires_runs);
    RUN(pause_acts_between_tasks);
    RUN_ON_LINUX(the_default_is_a_worker_for_each_allowed_cpu);
    return 0;
}
