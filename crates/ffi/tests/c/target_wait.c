/* The limit of target_wait_ns on pools, queues and stream buffers: where it starts, and its floor. */

#include "stream_fixtures.h"

enum { BURST = 20 };

static pool_t pool;
static counter_t tasks = COUNTER_INIT;

/* Starts a paused pool of two workers that refuses at its limit. */
static void start_paused(pool_options_t options) {
    options.size = sizeof options;
    options.workers = 2;
    options.overflow = WEIR_FAIL;
    options.target_wait_ns = AGES;
    OK(pool_init_with(&pool, &options));
    OK(pool_pause(&pool));
}

/* Submits until the pool refuses, and returns how many tasks it took. */
static long fill_pool(pool_submit_options_t options) {
    long accepted = 0;
    options.size = sizeof options;
    while (pool_submit_with(&pool, count, &tasks, &options, 0) == 0) accepted++;
    return accepted;
}

static long fill_queue(weir_queue_t *queue) {
    long accepted = 0;
    while (weir_queue_send(queue, NULL, 0) == 0) accepted++;
    return accepted;
}

static weir_queue_t *steered_queue(int64_t target_wait_ns, size_t initial_limit) {
    weir_queue_options_t options = {.size = sizeof options, .overflow = WEIR_FAIL,
                                    .target_wait_ns = target_wait_ns,
                                    .initial_limit = initial_limit};
    return new_queue(1000, &options);
}

static void a_pool_starts_at_its_initial_limit_within_its_capacity(void) {
    const size_t cases[][2] = {{0, 2}, {BURST, BURST}, {SIZE_MAX, 100}};
    for (int i = 0; i < 3; i++) {
        start_paused((pool_options_t){.capacity = 100, .initial_limit = cases[i][0]});
        CHECK_EQ(stats_of(&pool).limit, cases[i][1]);
        CHECK_EQ(fill_pool((pool_submit_options_t){0}), cases[i][1]);
        OK(pool_shutdown(&pool));
    }
}

static void a_key_at_its_initial_limit_keeps_no_other_out(void) {
    start_paused((pool_options_t){.fair = 1, .initial_limit = BURST});
    CHECK_EQ(fill_pool((pool_submit_options_t){.key = 1}), BURST);
    CHECK(fill_pool((pool_submit_options_t){.key = 2}) > 0);
    OK(pool_shutdown(&pool));
}

static void a_low_priority_at_its_limit_keeps_no_high_one_out(void) {
    start_paused((pool_options_t){.priorities = 1, .initial_limit = BURST});
    CHECK_EQ(fill_pool((pool_submit_options_t){.priority = POOL_PRIORITY_LOW}), BURST);
    CHECK_EQ(fill_pool((pool_submit_options_t){.priority = POOL_PRIORITY_HIGH}), BURST);
    OK(pool_shutdown(&pool));
}

static void a_queue_starts_at_its_initial_limit_within_its_capacity(void) {
    const size_t cases[][2] = {{0, 1}, {BURST, BURST}, {SIZE_MAX, 1000}};
    for (int i = 0; i < 3; i++) {
        weir_queue_t *queue = steered_queue(AGES, cases[i][0]);
        CHECK_EQ(fill_queue(queue), cases[i][1]);
        weir_queue_free(queue);
    }
}

static void a_stream_buffer_starts_at_its_initial_limit(void) {
    weir_buffer_options_t options = {.size = sizeof options, .overflow = WEIR_DROP_NEWEST,
                                     .target_wait_ns = AGES, .initial_limit = BURST};
    weir_stream_t *stream = numbers(1, 100);
    probe_t probe = PROBE_INIT;
    OK(weir_stream_on_backpressure_buffer(stream, 1000, &options));
    attach(&probe, stream);
    request(&probe, WEIR_UNLIMITED);
    CHECK_EQ(finish(&probe), BURST);
}

static void an_initial_limit_needs_a_target(void) {
    weir_queue_options_t for_queue = {.size = sizeof for_queue, .initial_limit = 5};
    weir_buffer_options_t for_buffer = {.size = sizeof for_buffer, .initial_limit = 5};
    weir_queue_t *queue;
    weir_stream_t *stream = numbers(1, 1);
    INVALID(weir_queue_new(10, &for_queue, &queue), "initial_limit needs a target_wait");
    CHECK(queue == NULL);
    INVALID(weir_stream_on_backpressure_buffer(stream, 10, &for_buffer), "initial_limit");
    weir_stream_free(stream);
}

#ifndef _WIN32
static counter_t receivers = COUNTER_INIT;

/* Returns 1 if it got an item. */
static void *receive_one(void *queue) {
    counter_add(&receivers, 1);
    return ITEM(try_take(queue, WEIR_FOREVER) == 0);
}

static void waiting_consumers_take_a_burst(void) {
    weir_queue_t *queue = steered_queue(1, 0);
    void *burst[BURST] = {0};
    pthread_t threads[BURST];
    /* One at a time, so that a thread that sleeps is waiting for an item and not for a lock. */
    for (int i = 0; i < BURST; i++) {
        threads[i] = start_thread(receive_one, queue);
        counter_await(&receivers, i + 1);
        AWAIT(threads_awake() == 1 && threads_awake() == 1);
    }
    OK(weir_queue_send_batch(queue, burst, BURST / 2, 0, NULL));
    for (int i = 0; i < BURST / 2; i++) OK(weir_queue_send(queue, NULL, 0));
    for (int i = 0; i < BURST; i++) CHECK_EQ(join_thread(threads[i]), 1);
    weir_queue_free(queue);
}
#endif

/* Each batch takes longer than the target, so the rate alone would make the limit 1. The queue
 * needs a few batches to learn that their size costs nothing, and more if the machine stalls. */
static void a_batch_consumer_gets_whole_batches(void) {
    weir_queue_t *queue = steered_queue(BRIEFLY / 100, 0);
    void *items[BURST];
    size_t received;
    for (int whole_in_a_row = 0; whole_in_a_row < 30;) {
        fill_queue(queue);
        OK(weir_queue_recv_batch(queue, items, BURST, 0, &received));
        whole_in_a_row = received == BURST ? whole_in_a_row + 1 : 0;
        let_pass(BRIEFLY);
    }
    weir_queue_free(queue);
}

static void busy_time_counts_a_task_that_is_still_running(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 1));
    hold_workers(&pool, &hold, 1);
    AWAIT(stats_of(&pool).busy_ns >= 5 * BRIEFLY);
    let_go(&hold);
    OK(pool_shutdown(&pool));
    CHECK(stats_of(&pool).busy_ns >= 5 * BRIEFLY);
}

int main(void) {
    RUN(a_pool_starts_at_its_initial_limit_within_its_capacity);
    RUN(a_key_at_its_initial_limit_keeps_no_other_out);
    RUN(a_low_priority_at_its_limit_keeps_no_high_one_out);
    RUN(a_queue_starts_at_its_initial_limit_within_its_capacity);
    RUN(a_stream_buffer_starts_at_its_initial_limit);
    RUN(an_initial_limit_needs_a_target);
    RUN_ON_LINUX(waiting_consumers_take_a_burst);
    RUN(a_batch_consumer_gets_whole_batches);
    RUN(busy_time_counts_a_task_that_is_still_running);
    return 0;
}
