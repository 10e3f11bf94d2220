/* Sources, operators and ends: what arrives, what is discarded, and when contexts are released. */

#include "stream_fixtures.h"

static log_t got = LOG_INIT, made = LOG_INIT;

static int is_odd(void *item, void *context) {
    (void)context;
    return NUMBER(item) % 2 != 0;
}

static int times_ten_below_4(void *item, void **result, void *context) {
    (void)context;
    *result = ITEM(NUMBER(item) * 10);
    return NUMBER(item) < 4 ? 0 : -1;
}

static void each_item_goes_to_the_stage_that_made_it(void) {
    weir_stream_t *stream = logged_numbers(WEIR_UNLIMITED, &made);
    OK(weir_stream_filter(stream, is_odd, NULL));
    OK(weir_stream_take(stream, 3));
    OK(weir_stream_for_each(stream, log_next, &got, NULL));
    LOGGED(got, "1 3 5");
    LOGGED(made, "2f 4f 0r");
}

static void a_map_that_fails_has_consumed_its_item(void) {
    int error;
    weir_stream_t *stream = logged_numbers(9, &made);
    OK(weir_stream_map(stream, times_ten_below_4, NULL));
    CHECK_EQ(weir_stream_for_each(stream, log_next, &got, &error), ECANCELED);
    CHECK_EQ(error, -1);
    LOGGED(got, "10 20 30");
    LOGGED(made, "0r");
}

static int count_to_3(void **item, void *log) {
    long n = counter_get(&((log_t *)log)->length) / 2 + 1;
    if (n > 3) return WEIR_END;
    log_add(log, n, "p");
    *item = ITEM(n);
    return 0;
}

static void a_generator_and_its_consumer_alternate(void) {
    weir_stage_t stage = logging(&got);
    weir_stream_t *stream;
    OK(weir_stream_generate(count_to_3, &stage, &stream));
    OK(weir_stream_for_each(stream, log_next, &got, NULL));
    LOGGED(got, "1p 1 2p 2 3p 3 0r");
}

static void batches_of_ten_over_thirty_items_make_four_requests(void) {
    probe_t probe = PROBE_INIT;
    probe.batch = 10;
    attach(&probe, numbers(1, 30));
    CHECK_EQ(finish(&probe), 30);
    CHECK(probe.requests == 4 && probe.sum == 465 && probe.completed == 1);
}

static void requests_inside_on_next_do_not_grow_the_stack(void) {
    probe_t probe = PROBE_INIT;
    probe.batch = 1;
    attach(&probe, numbers(1, 1000000));
    CHECK_EQ(finish(&probe), 1000000);
}

static void a_request_of_zero_or_less_reaches_on_error(void) {
    const int64_t counts[] = {0, -1, INT64_MIN};
    for (size_t i = 0; i < 3; i++) {
        probe_t probe = PROBE_INIT;
        attach(&probe, numbers(1, 9));
        request(&probe, counts[i]);
        /* The handle outlives its stream. */
        request(&probe, 1);
        CHECK_EQ(cancel(&probe), 0);
        CHECK_EQ(probe.result, EINVAL);
    }
}

static void free_own_subscription(void *probe) {
    weir_subscription_free(((probe_t *)probe)->subscription);
    probe_release(probe);
}

static void release_may_free_the_subscription(void) {
    probe_t probe = PROBE_INIT;
    weir_subscriber_t subscriber = subscriber_for(&probe);
    subscriber.release = free_own_subscription;
    OK(weir_stream_subscribe(numbers(1, 3), NULL, &subscriber));
    request(&probe, WEIR_UNLIMITED);
    CHECK(probe.completed && counter_get(&probe.released));
}

static void a_stream_that_never_ran_is_released(void) {
    weir_stream_free(logged_numbers(9, &made));
    weir_stream_free(NULL);
    LOGGED(made, "0r");
}

static void a_queue_gives_up_only_what_is_wanted(void) {
    weir_queue_t *queue = new_queue(8, NULL);
    weir_stream_t *stream;
    probe_t probe = PROBE_INIT;
    for (long n = 1; n <= 5; n++) OK(weir_queue_send(queue, ITEM(n), 0));
    OK(weir_stream_from_queue(queue, NULL, &stream));
    attach(&probe, stream);
    request(&probe, 2);
    CHECK_EQ(queue_stats(queue).queued, 3);
    weir_queue_free(queue);
    request(&probe, 9);
    CHECK(finish(&probe) == 5 && probe.completed);
}

static int stop_at_3(void *item, void *signal) {
    if (NUMBER(item) == 3) OK(weir_queue_close(signal));
    return log_next(item, &got);
}

static void a_signal_completes_the_stream(void) {
    weir_queue_t *signal = new_queue(1, NULL), *silent = new_queue(1, NULL), *timer;
    weir_stream_t *stream = numbers(1, WEIR_UNLIMITED);
    OK(weir_stream_take_until(stream, signal));
    OK(weir_stream_for_each(stream, stop_at_3, signal, NULL));

    OK(weir_timer_after(BRIEFLY, &timer));
    OK(weir_stream_from_queue(silent, NULL, &stream));
    OK(weir_stream_take_until(stream, timer));
    OK(weir_stream_for_each(stream, log_next, &got, NULL));
    LOGGED(got, "1 2 3");
    weir_queue_free(signal);
    weir_queue_free(silent);
    weir_queue_free(timer);
}

static int log_chunk(void *item, void *log) {
    weir_chunk_t *chunk = item;
    for (size_t i = 0; i < chunk->count; i++)
        log_add(log, NUMBER(chunk->items[i]), i + 1 == chunk->count ? ";" : "");
    weir_chunk_free(chunk);
    return 0;
}

static int starts_odd(void *chunk, void *context) {
    return is_odd(((weir_chunk_t *)chunk)->items[0], context);
}

static uint64_t weigh_number(const void *item, void *context) {
    (void)context;
    return (uint64_t)NUMBER(item);
}

static void the_members_of_a_discarded_chunk_are_discarded(void) {
    weir_stream_t *stream = logged_numbers(8, &made);
    OK(weir_stream_chunks(stream, 3, NULL));
    OK(weir_stream_filter(stream, starts_odd, NULL));
    OK(weir_stream_for_each(stream, log_chunk, &got, NULL));
    LOGGED(got, "1 2 3; 7 8;");
    LOGGED(made, "4f 5f 6f 0r");
}

static void chunks_by_weight_refuse_an_item_that_can_never_fit(void) {
    weir_chunk_options_t options = {.size = sizeof options, .max_weight = 5, .weigh = weigh_number};
    weir_stream_t *stream = logged_numbers(9, &made);
    OK(weir_stream_chunks(stream, SIZE_MAX, &options));
    CHECK_EQ(weir_stream_for_each(stream, log_chunk, &got, NULL), EMSGSIZE);
    LOGGED(got, "1 2; 3; 4; 5;");
    LOGGED(made, "6c 0r");
}

static int log_chunk_and_close(void *chunk, void *queue) {
    OK(weir_queue_close(queue));
    return log_chunk(chunk, &got);
}

static void a_chunk_falls_due(void) {
    weir_chunk_options_t options = {.size = sizeof options, .timeout_ns = BRIEFLY};
    weir_queue_t *queue = new_queue(1, NULL);
    weir_stream_t *stream;
    OK(weir_queue_send(queue, ITEM(7), 0));
    OK(weir_stream_from_queue(queue, NULL, &stream));
    OK(weir_stream_chunks(stream, 100, &options));
    OK(weir_stream_for_each(stream, log_chunk_and_close, queue, NULL));
    LOGGED(got, "7;");
    weir_queue_free(queue);
}

static void drop_oldest_keeps_the_last_hundred(void) {
    weir_buffer_options_t options = {.size = sizeof options, .overflow = WEIR_DROP_OLDEST};
    weir_stream_t *stream = numbers(1, 5000);
    probe_t probe = PROBE_INIT;
    OK(weir_stream_on_backpressure_buffer(stream, 100, &options));
    weir_monitor_t *monitor = monitor_of(stream);
    attach(&probe, stream);
    CHECK_EQ(watched(monitor).queued, 100);
    request(&probe, WEIR_UNLIMITED);
    CHECK_EQ(finish(&probe) + watched(monitor).dropped, 5000);
    CHECK_EQ(probe.last, 5000);
    weir_monitor_free(monitor);
}

static void each_policy_discards_with_its_reason(void) {
    const struct {
        int (*add)(weir_stream_t *);
        const char *discarded;
        int result;
    } cases[] = {
        {weir_stream_on_backpressure_drop, "1o 2o 3o 0r", 0},
        {weir_stream_on_backpressure_latest, "1o 2o 3c 0r", 0},
        {weir_stream_on_backpressure_error, "1o 0r", EAGAIN},
    };
    for (size_t i = 0; i < 3; i++) {
        weir_stream_t *stream = logged_numbers(3, &made);
        probe_t probe = PROBE_INIT;
        OK(cases[i].add(stream));
        attach(&probe, stream);
        CHECK(cancel(&probe) == 0 && probe.result == cases[i].result);
        LOGGED(made, cases[i].discarded);
    }
}

static void a_buffer_takes_limits_by_weight_and_time(void) {
    weir_buffer_options_t options = {.size = sizeof options,
                                     .overflow = WEIR_DROP_OLDEST,
                                     .max_weight = 7,
                                     .weigh = weigh_number,
                                     .context = &got,
                                     .release = log_release};
    weir_stream_t *stream = logged_numbers(4, &made);
    probe_t by_weight = PROBE_INIT, by_time = PROBE_INIT;
    OK(weir_stream_on_backpressure_buffer(stream, 100, &options));
    weir_monitor_t *monitor = monitor_of(stream);
    attach(&by_weight, stream);
    CHECK_EQ(watched(monitor).weight, 7);
    cancel(&by_weight);
    LOGGED(made, "1o 2o 3c 4c 0r");
    LOGGED(got, "0r");
    weir_monitor_free(monitor);

    options = (weir_buffer_options_t){.size = sizeof options, .max_wait_ns = BRIEFLY};
    stream = logged_numbers(2, &made);
    OK(weir_stream_on_backpressure_buffer(stream, 100, &options));
    attach(&by_time, stream);
    let_pass(2 * BRIEFLY);
    request(&by_time, 9);
    CHECK_EQ(finish(&by_time), 0);
    LOGGED(made, "1e 2e 0r");
}

static void bad_arguments_change_nothing(void) {
    weir_stream_t *stream = logged_numbers(3, &made), *other;
    weir_stage_t stage = logging(&made), unsized = {0};
    weir_buffer_options_t buffer = {
        .size = sizeof buffer, .overflow = WEIR_CALLER_RUNS, .release = log_release};
    weir_chunk_options_t chunks = {.size = sizeof chunks, .timeout_ns = -1};
    weir_subscriber_t subscriber = {.size = sizeof subscriber, .on_next = log_next};
    weir_monitor_t *monitor;
    pool_t pool;
    OK(pool_init(&pool, 1));

    INVALID(weir_stream_range(0, -1, &other), "count is -1");
    INVALID(weir_stream_range(INTPTR_MAX, 2, &other), "INTPTR_MAX");
    INVALID(weir_stream_range(0, 1, NULL), "stream is NULL");
    INVALID(weir_stream_generate(NULL, &stage, &other), "next is NULL");
    INVALID(weir_stream_from_queue(NULL, &stage, &other), "queue is NULL");
    INVALID(weir_stream_take(NULL, 1), "stream is NULL");
    INVALID(weir_stream_take(stream, -1), "count is -1");
    INVALID(weir_stream_map(stream, NULL, &stage), "map is NULL");
    INVALID(weir_stream_map(stream, same, &unsized), "size is 0");
    INVALID(weir_stream_filter(stream, NULL, &stage), "keep is NULL");
    INVALID(weir_stream_take_until(stream, NULL), "signal is NULL");
    INVALID(weir_stream_chunks(stream, 0, NULL), "chunk size is 0");
    INVALID(weir_stream_chunks(stream, 1, &chunks), "timeout_ns is -1");
    chunks = (weir_chunk_options_t){.size = sizeof chunks, .max_weight = 1};
    INVALID(weir_stream_chunks(stream, 1, &chunks), "together");
    INVALID(weir_stream_on_backpressure_buffer(stream, 1, &buffer), "only a pool");
    INVALID(weir_stream_on_backpressure_buffer(stream, (1 << 26) + 1, NULL), "capacity");
    INVALID(weir_stream_publish_on(stream, &pool, 0), "prefetch is 0");
    INVALID(weir_stream_publish_on(stream, NULL, 1), "pool is NULL");
    INVALID(weir_stream_par_map(stream, &pool, 0, same, &stage), "in flight is 0");
    INVALID(weir_stream_monitor(stream, &monitor), "no buffer");
    INVALID(weir_stream_for_each(stream, NULL, NULL, NULL), "on_next is NULL");
    INVALID(weir_stream_subscribe(stream, NULL, NULL), "subscriber is NULL");
    INVALID(weir_stream_subscribe(stream, NULL, &subscriber), "on_subscribe is NULL");
    INVALID(weir_subscription_request(NULL, 1), "subscription is NULL");
    OK(pool_shutdown(&pool));
    CHECK_EQ(weir_stream_publish_on(stream, &pool, 1), EPIPE);

    for (int stages = 2; stages < 256; stages++) OK(weir_stream_take(stream, 9));
    INVALID(weir_stream_take(stream, 9), "256 stages");
    OK(weir_stream_for_each(stream, log_next, &got, NULL));
    LOGGED(got, "1 2 3");
    LOGGED(made, "0r");
}

int main(void) {
    RUN(each_item_goes_to_the_stage_that_made_it);
    RUN(a_map_that_fails_has_consumed_its_item);
    RUN(a_generator_and_its_consumer_alternate);
    RUN(batches_of_ten_over_thirty_items_make_four_requests);
    RUN(requests_inside_on_next_do_not_grow_the_stack);
    RUN(a_request_of_zero_or_less_reaches_on_error);
    RUN(release_may_free_the_subscription);
    RUN(a_stream_that_never_ran_is_released);
    RUN(a_queue_gives_up_only_what_is_wanted);
    RUN(a_signal_completes_the_stream);
    RUN(the_members_of_a_discarded_chunk_are_discarded);
    RUN(chunks_by_weight_refuse_an_item_that_can_never_fit);
    RUN(a_chunk_falls_due);
    RUN(drop_oldest_keeps_the_last_hundred);
    RUN(each_policy_discards_with_its_reason);
    RUN(a_buffer_takes_limits_by_weight_and_time);
    RUN(bad_arguments_change_nothing);
    return 0;
}
