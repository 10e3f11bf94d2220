/* Letting go of a pool without joining its workers. */

#include "pool_fixtures.h"

static counter_t stopped = COUNTER_INIT;

static void note_stop(int worker, void *worker_context, void *context) {
    (void)worker, (void)worker_context, (void)context;
    counter_add(&stopped, 1);
}

static pool_t *new_pool(pool_options_t options) {
    pool_t *pool = malloc(sizeof *pool);
    stopped.value = 0;
    options.size = sizeof options;
    options.on_stop = note_stop;
    OK(pool_init_with(pool, &options));
    return pool;
}

/* Overwritten first, so that a later use shows without a sanitizer too. */
static void detach_and_free(void *pool) {
    OK(pool_detach(pool));
    for (size_t i = 0; i < sizeof(pool_t); i++) ((volatile char *)pool)[i] = 0x55;
    free(pool);
}

static void await_end(int workers) {
    counter_await(&stopped, workers);
    AWAIT(live_threads() == 1);
}

static void it_does_not_wait_and_what_was_accepted_runs(void) {
    hold_t hold = HOLD_INIT;
    pool_t *pool = new_pool((pool_options_t){.workers = 1});
    hold_workers(pool, &hold, 1);
    OK(pool_pause(pool));
    for (int i = 1; i <= 3; i++) OK(pool_submit(pool, log_run, ITEM(i)));
    OK(pool_detach(pool));
    CHECK_EQ(pool_submit(pool, log_run, NULL), EPIPE);
    CHECK_EQ(stats_of(pool).accepted, 4);
    OK(pool_shutdown(pool));
    detach_and_free(pool);
    let_go(&hold);
    await_end(1);
    LOGGED(ran, "1 2 3");
}

static void a_task_can_free_its_own_pool(void) {
    for (int round = 0; round < 50; round++) {
        hold_t hold = HOLD_INIT;
        counter_t done = COUNTER_INIT;
        pool_t *pool = new_pool((pool_options_t){.workers = 3, .fair = round % 2});
        hold_workers(pool, &hold, 3);
        OK(pool_submit(pool, detach_and_free, pool));
        for (int i = 0; i < 100; i++) OK(pool_submit(pool, count, &done));
        let_go(&hold);
        await_end(3);
        CHECK_EQ(counter_get(&done), 100);
    }
}

static void *submit_to_a_full_pool(void *pool) { return ITEM(pool_submit(pool, log_run, ITEM(2))); }

/* That submitter may be the last to leave the pool_t, and must not join the workers either. */
static void a_submitter_that_waits_is_refused_and_a_task_not_yet_due_is_dropped(void) {
    hold_t hold = HOLD_INIT;
    pool_handle_t *handle;
    int reason;
    pool_t *pool = new_pool((pool_options_t){.workers = 1, .capacity = 2});
    pool_submit_options_t later = {.size = sizeof later, .delay_ns = AGES, .handle = &handle};
    hold_workers(pool, &hold, 1);
    OK(pool_submit_with(pool, log_run, ITEM(9), &later, 0));
    int queued = 0;
    while (pool_submit_timeout(pool, log_run, ITEM(1), 0) == 0) queued++;
    pthread_t submitter = start_thread(submit_to_a_full_pool, pool);
    let_pass(BRIEFLY);
    OK(pool_detach(pool));
    CHECK_EQ(join_thread(submitter), EPIPE);
    free(pool);
    OK(pool_handle_wait(handle, 0, &reason));
    CHECK_EQ(reason, WEIR_CANCELLED);
    pool_handle_free(handle);
    let_go(&hold);
    await_end(1);
    CHECK_EQ(counter_get(&ran.length), queued);
}

int main(void) {
    INVALID(pool_detach(NULL), "pool is NULL");
    RUN(it_does_not_wait_and_what_was_accepted_runs);
    RUN(a_task_can_free_its_own_pool);
    RUN(a_submitter_that_waits_is_refused_and_a_task_not_yet_due_is_dropped);
    return 0;
}
