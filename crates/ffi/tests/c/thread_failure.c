/* Threads that cannot be started. This program's pthread_create stands in front of libc's. Needs Linux. */

#include "pool_fixtures.h"

#include <dlfcn.h>

static pool_t pool;
static int threads_left;

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *arg) {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    void *found = dlsym(RTLD_NEXT, "pthread_create");
    memcpy(&create, &found, sizeof create);
    if (__atomic_fetch_sub(&threads_left, 1, __ATOMIC_RELAXED) <= 0) return EAGAIN;
    return create(thread, attributes, body, arg);
}

static void a_failed_start_joins_the_threads_it_made(void) {
    for (int position = 0; position < 8; position++) {
        threads_left = position;
        CHECK_EQ(pool_init(&pool, 8), EAGAIN);
        CHECK_EQ(pool_submit(&pool, log_run, NULL), EPIPE);
        OK(pool_shutdown(&pool));
        AWAIT(live_threads() == 1);
    }
}

static void a_pool_that_cannot_grow_works_on(void) {
    threads_left = 1;
    OK(pool_init(&pool, 1));
    CHECK_EQ(pool_resize(&pool, 4), EAGAIN);
    CHECK_EQ(stats_of(&pool).workers, 1);
    OK(pool_submit(&pool, log_run, ITEM(1)));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
}

static void allow_threads(int threads) { __atomic_store_n(&threads_left, threads, __ATOMIC_RELAXED); }

static void a_resize_may_fail_at_any_position(void) {
    for (int position = 0; position < 4; position++) {
        allow_threads(1 + position);
        OK(pool_init(&pool, 1));
        CHECK_EQ(pool_resize(&pool, 5), EAGAIN);
        AWAIT(stats_of(&pool).workers == 1);
        allow_threads(4);
        hold_t hold = HOLD_INIT;
        OK(pool_resize(&pool, 5));
        hold_workers(&pool, &hold, 5);
        let_go(&hold);
        OK(pool_shutdown(&pool));
    }
}

/* Whichever thread is the first to fail, the timer's or a worker's, no accepted task is stranded. */
static void an_elastic_pool_catches_up_when_threads_come_back(void) {
    for (int position = 0; position < 4; position++) {
        hold_t hold = HOLD_INIT;
        counter_t done = COUNTER_INIT;
        pool_handle_t *handle;
        pool_options_t options = {.size = sizeof options, .max_workers = 4};
        pool_submit_options_t later = {.size = sizeof later, .delay_ns = BRIEFLY, .handle = &handle};
        allow_threads(position);
        OK(pool_init_with(&pool, &options));
        for (int i = 0; i < 3; i++) OK(pool_submit(&pool, be_held, &hold));
        int delayed = pool_submit_with(&pool, count, &done, &later, 0);
        CHECK(delayed == 0 || delayed == EAGAIN);
        let_pass(2 * BRIEFLY);
        allow_threads(100);
        let_go(&hold);
        OK(pool_wait(&pool, WEIR_FOREVER));
        if (delayed == 0) OK(pool_handle_wait(handle, WEIR_FOREVER, NULL));
        pool_handle_free(handle);
        OK(pool_shutdown(&pool));
        CHECK_EQ(counter_get(&hold.held), 3);
        CHECK_EQ(counter_get(&done), delayed == 0);
        AWAIT(live_threads() == 1);
    }
}

static void count_drop(pool_task_fn task, void *arg, int reason, void *dropped) {
    (void)task, (void)arg;
    CHECK_EQ(reason, WEIR_CANCELLED);
    counter_add(dropped, 1);
}

static int start_when_allowed(int worker, void **worker_context, void *allowed) {
    (void)worker, (void)worker_context;
    return counter_get(allowed) == 0;
}

/* With a timer it tries until a worker starts. With no thread at all it can only drop the task. */
static void a_detached_pool_without_a_worker_accounts_for_its_task(void) {
    static counter_t allowed = COUNTER_INIT, done = COUNTER_INIT, dropped = COUNTER_INIT;
    pool_options_t options = {.size = sizeof options, .max_workers = 1, .on_start = start_when_allowed, .context = &allowed};
    allow_threads(1000);
    OK(pool_init_with(&pool, &options));
    OK(pool_submit(&pool, count, &done));
    OK(pool_detach(&pool));
    let_pass(BRIEFLY);
    counter_add(&allowed, 1);
    counter_await(&done, 1);
    AWAIT(live_threads() == 1);

    options = (pool_options_t){.size = sizeof options, .max_workers = 1, .on_drop = count_drop, .context = &dropped};
    allow_threads(0);
    OK(pool_init_with(&pool, &options));
    OK(pool_submit(&pool, count, &done));
    OK(pool_detach(&pool));
    CHECK_EQ(counter_get(&dropped), 1);
}

static void a_delay_without_a_timer_thread_is_refused(void) {
    counter_t done = COUNTER_INIT;
    pool_submit_options_t later = {.size = sizeof later, .delay_ns = BRIEFLY, .release = count};
    allow_threads(1);
    OK(pool_init(&pool, 1));
    CHECK_EQ(pool_submit_with(&pool, count, &done, &later, 0), EAGAIN);
    CHECK_EQ(pool_schedule(&pool, count, &done, POOL_FIXED_RATE, BRIEFLY, &later), EAGAIN);
    CHECK_EQ(stats_of(&pool).scheduled + counter_get(&done), 0);
    allow_threads(1);
    OK(pool_submit_with(&pool, count, &done, &later, 0));
    counter_await(&done, 2);
    OK(pool_shutdown(&pool));
    AWAIT(live_threads() == 1);
}

static void only_a_timers_descriptor_needs_a_thread(void) {
    weir_queue_t *timer;
    int fd;
    threads_left = 0;
    OK(weir_timer_after(BRIEFLY, &timer));
    CHECK_EQ(weir_queue_fd(timer, &fd), EAGAIN);
    OK(try_take(timer, WEIR_FOREVER));
    threads_left = 1;
    OK(weir_queue_fd(timer, &fd));
    weir_queue_free(timer);
}

int main(void) {
    RUN(a_failed_start_joins_the_threads_it_made);
    RUN(a_pool_that_cannot_grow_works_on);
    RUN(a_resize_may_fail_at_any_position);
    RUN(an_elastic_pool_catches_up_when_threads_come_back);
    RUN(a_detached_pool_without_a_worker_accounts_for_its_task);
    RUN(a_delay_without_a_timer_thread_is_refused);
    RUN(only_a_timers_descriptor_needs_a_thread);
    return 0;
}
