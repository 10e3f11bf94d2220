/* Handles, tokens and release callbacks. */

#include "pool_fixtures.h"

static pool_t pool;

/* Runs, drops and releases all go to `ran`: task 7 reads "7", "7c" and "7r". */
static void log_release(void *number) { log_add(&ran, NUMBER(number), "r"); }

static void start(int workers, size_t capacity, int overflow) {
    pool_options_t options = {.size = sizeof options, .workers = workers, .capacity = capacity,
                              .overflow = overflow, .on_drop = log_dropped_task, .context = &ran};
    OK(pool_init_with(&pool, &options));
}

static pool_handle_t *spawn_with(pool_task_fn task, void *arg, pool_submit_options_t options) {
    pool_handle_t *handle;
    options.size = sizeof options;
    options.handle = &handle;
    OK(pool_submit_with(&pool, task, arg, &options, WEIR_FOREVER));
    return handle;
}

static pool_handle_t *spawn(pool_task_fn task, void *arg) {
    return spawn_with(task, arg, (pool_submit_options_t){0});
}

static pool_handle_t *spawn_logged(long number, pool_token_t *token) {
    return spawn_with(log_run, ITEM(number),
                      (pool_submit_options_t){.token = token, .release = log_release});
}

/* Waits, frees the handle, and returns the reason. */
static int fate(pool_handle_t *handle) {
    int reason = -1;
    OK(pool_handle_wait(handle, WEIR_FOREVER, &reason));
    pool_handle_free(handle);
    return reason;
}

static void *wait_for(void *handle) { return ITEM(pool_handle_wait(handle, WEIR_FOREVER, NULL)); }

static void polls_timed_waits_and_several_waiters(void) {
    hold_t hold = HOLD_INIT;
    start(1, 4, WEIR_BLOCK);
    hold_workers(&pool, &hold, 1);
    pool_handle_t *handle = spawn_logged(1, NULL);
    pthread_t waiters[] = {start_thread(wait_for, handle), start_thread(wait_for, handle)};
    CHECK_EQ(pool_handle_wait(handle, 0, NULL), EAGAIN);
    CHECK_EQ(pool_handle_wait(handle, BRIEFLY, NULL), ETIMEDOUT);
    let_go(&hold);
    OK(join_thread(waiters[0]));
    OK(join_thread(waiters[1]));
    LOGGED(ran, "1 1r");
    CHECK_EQ(stats_of(&pool).completed, 2);
    OK(pool_shutdown(&pool));
    memset(&pool, 0xff, sizeof pool);
    OK(pool_handle_cancel(handle));
    CHECK_EQ(fate(handle), 0);
}

static void each_drop_reaches_the_handler_the_release_and_the_handle(void) {
    hold_t hold = HOLD_INIT;
    start(1, 3, WEIR_DROP_OLDEST);
    hold_workers(&pool, &hold, 1);
    pool_handle_t *evicted = spawn_logged(1, NULL), *cancelled = spawn_logged(2, NULL);
    pool_handle_t *late =
        spawn_with(log_run, ITEM(3), (pool_submit_options_t){.deadline_ns = weir_now()});
    pool_handle_free(spawn_logged(4, NULL));
    OK(pool_handle_cancel(cancelled));
    OK(pool_handle_cancel(cancelled));
    CHECK_EQ(stats_of(&pool).queued, 2);
    let_pass(BRIEFLY);
    let_go(&hold);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1o 1r 2c 2r 3e 4 4r");
    CHECK_EQ(fate(evicted), WEIR_OVERFLOW);
    CHECK_EQ(fate(cancelled), WEIR_CANCELLED);
    CHECK_EQ(fate(late), WEIR_EXPIRED);
}

static void a_failed_submit_makes_no_handle_and_no_callback(void) {
    pool_handle_t *handle = ITEM(8);
    pool_submit_options_t options = {.size = sizeof options, .handle = &handle,
                                     .release = log_release};
    start(1, 1, WEIR_FAIL);
    hold_t hold = HOLD_INIT;
    hold_workers(&pool, &hold, 1);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    CHECK_EQ(pool_submit_with(&pool, log_run, ITEM(2), &options, 0), EAGAIN);
    CHECK(handle == NULL);
    let_go(&hold);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
    INVALID(pool_handle_wait(NULL, 0, NULL), "handle");
    INVALID(pool_handle_cancel(NULL), "handle");
    INVALID(pool_token_new(NULL), "token");
    INVALID(pool_token_cancel(NULL), "token");
    pool_handle_free(NULL);
    pool_token_free(pool_token_retain(NULL));
}

static pool_handle_t *parent_handle;

static void parent(void *stored) {
    counter_await(stored, 1);
    CHECK_EQ(pool_handle_wait(parent_handle, WEIR_FOREVER, NULL), EDEADLK);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    CHECK_EQ(fate(spawn(log_run, ITEM(2))), 0);
}

static void a_worker_runs_what_it_waits_for_and_nothing_else(void) {
    counter_t stored = COUNTER_INIT;
    start(1, 4, WEIR_BLOCK);
    parent_handle = spawn(parent, &stored);
    counter_add(&stored, 1);
    OK(pool_shutdown(&pool));
    CHECK_EQ(fate(parent_handle), 0);
    LOGGED(ran, "2 1");
}

static void run_until_cancelled(void *started) {
    CHECK(!pool_is_cancelled());
    count(started);
    AWAIT(pool_is_cancelled());
}

static void a_handle_a_token_and_a_shutdown_each_stop_a_running_task(void) {
    counter_t started = COUNTER_INIT;
    pool_token_t *token;
    OK(pool_token_new(&token));
    start(1, 4, WEIR_BLOCK);
    for (int way = 0; way < 3; way++) {
        pool_handle_t *handle = spawn_with(
            run_until_cancelled, &started, (pool_submit_options_t){.token = way == 1 ? token : NULL});
        counter_await(&started, way + 1);
        if (way == 0) OK(pool_handle_cancel(handle));
        if (way == 1) OK(pool_token_cancel(token));
        if (way == 2) OK(pool_shutdown_now(&pool, WEIR_FOREVER));
        CHECK_EQ(fate(handle), 0);
    }
    CHECK(!pool_is_cancelled());
    pool_token_free(token);
}

static void a_token_drops_its_tasks_in_order(void) {
    pool_token_t *token;
    OK(pool_token_new(&token));
    pool_submit_options_t tied = {.size = sizeof tied, .token = token};
    start(1, 8, WEIR_BLOCK);
    OK(pool_pause(&pool));
    pool_handle_t *handle = spawn_logged(1, token);
    OK(pool_submit(&pool, log_run, ITEM(2)));
    OK(pool_submit_with(&pool, log_run, ITEM(3), &tied, 0));
    pool_token_free(pool_token_retain(token));
    CHECK(!pool_token_is_cancelled(token));
    OK(pool_token_cancel(token));
    CHECK(pool_token_is_cancelled(token));
    OK(pool_submit_with(&pool, log_run, ITEM(4), &tied, 0));
    pool_token_free(token);
    CHECK_EQ(stats_of(&pool).queued, 1);
    CHECK_EQ(fate(handle), WEIR_CANCELLED);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1c 1r 3c 4c 2");
}

static void free_handle(void *handle) { pool_handle_free(*(pool_handle_t **)handle); }

static void a_release_may_free_the_handle_that_is_cancelling_it(void) {
    pool_handle_t *handle;
    OK(pool_init(&pool, 1));
    handle = spawn_with(log_run, &handle,
                        (pool_submit_options_t){.delay_ns = AGES, .release = free_handle});
    OK(pool_handle_cancel(handle));
    CHECK_EQ(stats_of(&pool).dropped, 1);
    OK(pool_shutdown(&pool));
}

#ifndef _WIN32
static void a_forked_child_leaves_inherited_tasks_alone(void) {
    pool_token_t *token;
    int status;
    OK(pool_token_new(&token));
    start(1, 4, WEIR_BLOCK);
    pool_handle_t *handle =
        spawn_with(log_run, ITEM(1), (pool_submit_options_t){.delay_ns = AGES, .token = token});
    pid_t child = fork_safely();
    if (child == 0) {
        alarm(WATCHDOG_SECONDS);
        CHECK_EQ(pool_handle_wait(handle, WEIR_FOREVER, NULL), ECHILD);
        CHECK_EQ(pool_handle_cancel(handle), ECHILD);
        CHECK_EQ(pool_schedule(&pool, log_run, NULL, POOL_FIXED_RATE, AGES, NULL), ECHILD);
        OK(pool_token_cancel(token));
        pool_handle_free(handle);
        start(1, 4, WEIR_BLOCK);
        CHECK_EQ(fate(spawn_logged(2, token)), WEIR_CANCELLED);
        OK(fate(spawn_with(log_run, ITEM(3), (pool_submit_options_t){.delay_ns = BRIEFLY})));
        OK(pool_shutdown(&pool));
        LOGGED(ran, "2c 2r 3");
        _exit(0);
    }
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    pool_token_free(token);
    OK(pool_shutdown(&pool));
    CHECK_EQ(fate(handle), WEIR_CANCELLED);
    LOGGED(ran, "1c");
}
#endif

int main(void) {
    RUN(polls_timed_waits_and_several_waiters);
    RUN(each_drop_reaches_the_handler_the_release_and_the_handle);
    RUN(a_failed_submit_makes_no_handle_and_no_callback);
    RUN(a_worker_runs_what_it_waits_for_and_nothing_else);
    RUN(a_handle_a_token_and_a_shutdown_each_stop_a_running_task);
    RUN(a_token_drops_its_tasks_in_order);
    RUN(a_release_may_free_the_handle_that_is_cancelling_it);
    RUN_ON_LINUX(a_forked_child_leaves_inherited_tasks_alone);
    return 0;
}
