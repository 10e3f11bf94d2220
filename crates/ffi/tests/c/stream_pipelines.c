/* Order per key, retries, merging, pacing and cancellation, with items that are small numbers. */

#include "stream_fixtures.h"

#include <math.h>
#ifndef _WIN32
#include <sys/socket.h>
#endif

enum { KEYS = 7, ITEMS = 2000, FLAKY = 42, HOPELESS = 43 };

static pool_t pool;

static uint64_t key_of(void *item, void *context) {
    (void)context;
    return NUMBER(item) % KEYS;
}

/* Its context is the last item of each key. */
static int in_key_order(void *item, void *lasts) {
    long *last = (long *)lasts + NUMBER(item) % KEYS;
    CHECK_EQ(NUMBER(item), *last ? *last + KEYS : (NUMBER(item) - 1) % KEYS + 1);
    *last = NUMBER(item);
    return 0;
}

static int map_in_key_order(void *item, void **result, void *lasts) {
    in_key_order(item, lasts);
    return same(item, result, NULL);
}

static void expect_every_item_by_key(weir_stream_t *stream) {
    long lasts[KEYS] = {0};
    OK(weir_stream_for_each(stream, in_key_order, lasts, NULL));
    for (int key = 0; key < KEYS; key++) CHECK(lasts[key] > ITEMS - KEYS);
}

static void each_key_runs_and_comes_in_order(void) {
    long lasts[KEYS] = {0};
    weir_stage_t stage = {.size = sizeof stage, .context = lasts};
    weir_stream_t *stream = numbers(1, ITEMS);
    OK(weir_stream_par_map_by_key(stream, &pool, 64, key_of, map_in_key_order, &stage));
    expect_every_item_by_key(stream);
}

static int hold_key_zero(void *item, void **result, void *hold) {
    if (NUMBER(item) % KEYS == 0) be_held(hold);
    return same(item, result, NULL);
}

static void a_slow_key_holds_up_no_other_until_the_bound(void) {
    hold_t hold = HOLD_INIT;
    probe_t probe = PROBE_INIT;
    weir_stage_t stage = {.size = sizeof stage, .context = &hold};
    weir_stream_t *stream = numbers(1, 100);
    OK(weir_stream_par_map_by_key(stream, &pool, 5, key_of, hold_key_zero, &stage));
    attach(&probe, stream);
    request(&probe, 100);
    counter_await(&probe.received, 5 * (KEYS - 1));
    let_pass(BRIEFLY);
    CHECK_EQ(counter_get(&probe.received), 5 * (KEYS - 1));
    let_go(&hold);
    CHECK_EQ(finish(&probe), 100);
}

/* How often each item was tried. */
static counter_t attempts[ITEMS + 1];

static weir_retry_t trying(size_t count) {
    weir_retry_t retry = {
        .size = sizeof retry, .attempts = count, .first_delay_ns = 1, .max_delay_ns = 1000};
    for (int i = 0; i <= ITEMS; i++) attempts[i] = (counter_t)COUNTER_INIT;
    return retry;
}

/* Item n works at attempt n. */
static int harder_and_harder(void *item, void **result, void *context) {
    if (counter_add(&attempts[NUMBER(item)], 1) < NUMBER(item)) return FLAKY;
    return same(item, result, context);
}

static void the_last_failure_ends_the_stream_and_its_item_is_discarded(void) {
    for (int on_pool = 0; on_pool < 2; on_pool++) {
        log_t made = LOG_INIT, got = LOG_INIT;
        weir_retry_t retry = trying(3);
        weir_stream_t *stream = logged_numbers(9, &made);
        int error;
        OK(weir_stream_retry(stream, on_pool ? &pool : NULL, 1, &retry, harder_and_harder, NULL));
        CHECK_EQ(weir_stream_for_each(stream, log_next, &got, &error), ECANCELED);
        CHECK_EQ(error, FLAKY);
        CHECK_EQ(counter_get(&attempts[4]), 3);
        LOGGED(got, "1 2 3");
        LOGGED(made, "4c 0r");
    }
}

static int second_is_hopeless(void *item, void **result, void *context) {
    int error = harder_and_harder(item, result, context);
    return NUMBER(item) == 2 ? HOPELESS : error;
}

static int is_flaky(int error, void *context) {
    (void)context;
    return error == FLAKY;
}

static void log_failure(void *item, int error, void *log) {
    log_add(log, NUMBER(item), error == FLAKY ? "flaky" : "hopeless");
}

static void an_item_that_still_fails_goes_to_its_handler_alone(void) {
    for (int on_pool = 0; on_pool < 2; on_pool++) {
        log_t made = LOG_INIT, failed = LOG_INIT, got = LOG_INIT;
        weir_retry_t retry = trying(3);
        weir_stage_t stage = logging(&failed);
        weir_stream_t *stream = logged_numbers(4, &made);
        retry.retry_if = is_flaky;
        retry.on_failure = log_failure;
        OK(weir_stream_retry(stream, on_pool ? &pool : NULL, 1, &retry, second_is_hopeless, &stage));
        OK(weir_stream_for_each(stream, log_next, &got, NULL));
        CHECK_EQ(counter_get(&attempts[2]), 1);
        LOGGED(got, "1 3");
        LOGGED(failed, "2hopeless 4flaky 0r");
        LOGGED(made, "0r");
    }
}

static int thirds_fail_once(void *item, void **result, void *lasts) {
    if (NUMBER(item) % 3 == 0 && counter_add(&attempts[NUMBER(item)], 1) == 1) return FLAKY;
    return map_in_key_order(item, result, lasts);
}

static void retries_keep_each_keys_order(void) {
    long lasts[KEYS] = {0};
    weir_retry_t retry = trying(2);
    weir_stage_t stage = {.size = sizeof stage, .context = lasts};
    weir_stream_t *stream = numbers(1, ITEMS);
    retry.key = key_of;
    OK(weir_stream_retry(stream, &pool, 64, &retry, thirds_fail_once, &stage));
    expect_every_item_by_key(stream);
}

static void an_item_that_waits_holds_no_worker_and_a_cancel_discards_it(void) {
    for (int on_pool = 0; on_pool < 2; on_pool++) {
        log_t made = LOG_INIT;
        probe_t probe = PROBE_INIT;
        weir_retry_t retry = trying(9);
        weir_stream_t *stream = logged_numbers(3, &made);
        retry.first_delay_ns = retry.max_delay_ns = AGES;
        OK(weir_stream_retry(stream, on_pool ? &pool : NULL, 8, &retry, harder_and_harder, NULL));
        attach(&probe, stream);
        request(&probe, 9);
        counter_await(&probe.received, 1);
        counter_await(&attempts[2], 1);
        counter_await(&attempts[3], 1);
        OK(pool_wait(&pool, WEIR_FOREVER));
        CHECK_EQ(cancel(&probe), 1);
        LOGGED(made, "2c 3c 0r");
    }
}

static int count_runs(void *item, void *context) {
    long *run = context; /* the side of the last item, the run's length, the longest run */
    run[1] = (NUMBER(item) < 0) == run[0] ? run[1] + 1 : 1;
    run[0] = NUMBER(item) < 0;
    if (run[1] > run[2]) run[2] = run[1];
    return 0;
}

static void merged_sources_take_turns(void) {
    long run[3] = {0};
    weir_stream_t *stream = numbers(1, WEIR_UNLIMITED);
    OK(weir_stream_merge(stream, numbers(-100000, 100000)));
    OK(weir_stream_take(stream, 10000));
    OK(weir_stream_for_each(stream, count_runs, run, NULL));
    CHECK(run[2] >= 1 && run[2] <= 32);
}

static int fail(void *item, void **result, void *context) {
    (void)item, (void)result, (void)context;
    return HOPELESS;
}

static void a_merge_ends_with_both_sides_or_the_first_failure(void) {
    log_t left = LOG_INIT, right = LOG_INIT;
    probe_t probe = PROBE_INIT;
    weir_stream_t *stream = logged_numbers(100, &left), *other = logged_numbers(200, &right);
    weir_queue_t *silent = new_queue(1, NULL);
    int error;
    OK(weir_stream_publish_on(other, &pool, 4));
    OK(weir_stream_merge(stream, other));
    probe.batch = 7;
    attach(&probe, stream);
    CHECK_EQ(finish(&probe), 300);
    CHECK(probe.completed == 1 && probe.sum == 5050 + 20100);
    LOGGED(left, "0r");
    LOGGED(right, "0r");

    OK(weir_stream_from_queue(silent, NULL, &stream));
    other = logged_numbers(1, &right);
    OK(weir_stream_map(other, fail, NULL));
    OK(weir_stream_merge(stream, other));
    CHECK_EQ(weir_stream_for_each(stream, log_next, &left, &error), ECANCELED);
    CHECK_EQ(error, HOPELESS);
    LOGGED(right, "0r");
    weir_queue_free(silent);

    stream = logged_numbers(1, &left);
    OK(weir_stream_merge(stream, logged_numbers(1, &left)));
    weir_stream_free(stream);
    LOGGED(left, "0r 0r");
}

static void a_throttle_spaces_items_out(void) {
    log_t got = LOG_INIT;
    weir_stream_t *stream = numbers(1, 6);
    int64_t start = weir_now();
    OK(weir_stream_throttle(stream, 200));
    OK(weir_stream_for_each(stream, log_next, &got, NULL));
    CHECK(weir_now() - start >= 25 * WEIR_MILLISECOND);
    LOGGED(got, "1 2 3 4 5 6");
}

/* Item 1 fails once item 2 is running, which then runs until it is cancelled. */
static int fail_beside_a_long_one(void *item, void **result, void *started) {
    counter_add(started, 1);
    counter_await(started, 2);
    if (NUMBER(item) == 1) return HOPELESS;
    AWAIT(pool_is_cancelled());
    return same(item, result, NULL);
}

static void a_failure_cancels_running_callbacks_and_starts_no_more(void) {
    counter_t started = COUNTER_INIT;
    log_t got = LOG_INIT;
    weir_stage_t stage = {.size = sizeof stage, .context = &started};
    weir_stream_t *stream = numbers(1, 64);
    OK(weir_stream_par_map(stream, &pool, 64, fail_beside_a_long_one, &stage));
    CHECK_EQ(weir_stream_for_each(stream, log_next, &got, NULL), ECANCELED);
    CHECK_EQ(counter_get(&started), 2);
    LOGGED(got, "");
}

typedef struct connection_t {
    int ends[2];
    counter_t reads, hooks;
} connection_t;

#ifndef _WIN32
static int read_byte(void **item, void *context) {
    connection_t *connection = context;
    char byte;
    counter_add(&connection->reads, 1);
    if (read(connection->ends[0], &byte, 1) == 1) return same(ITEM(byte), item, NULL);
    CHECK(pool_is_cancelled());
    return WEIR_END;
}

static void hang_up(void *context) {
    connection_t *connection = context;
    counter_add(&connection->hooks, 1);
    OK(shutdown(connection->ends[0], SHUT_RD));
}

static int stop_while_it_reads(void *item, void *connection) {
    (void)item;
    counter_await(&((connection_t *)connection)->reads, 2);
    return HOPELESS;
}

static void the_hook_wakes_a_generator_that_is_blocked(void) {
    connection_t connection = {{0}, COUNTER_INIT, COUNTER_INIT};
    weir_stage_t stage = {.size = sizeof stage, .context = &connection};
    weir_stream_t *stream;
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, connection.ends));
    CHECK_EQ(write(connection.ends[1], "x", 1), 1);
    OK(weir_stream_generate(read_byte, &stage, &stream));
    OK(weir_stream_on_cancel(stream, hang_up, &stage));
    OK(weir_stream_publish_on(stream, &pool, 4));
    CHECK_EQ(weir_stream_for_each(stream, stop_while_it_reads, &connection, NULL), ECANCELED);
    CHECK_EQ(counter_get(&connection.hooks), 1);
    OK(close(connection.ends[0]) | close(connection.ends[1]));
}
#endif

static weir_publisher_t *publisher;

static void publish_again(void *item, int reason, void *log) {
    (void)reason;
    log_add(log, NUMBER(item), weir_publisher_submit(publisher, item) == EAGAIN ? "back" : "");
}

static void a_discard_that_publishes_gets_its_item_back(void) {
    log_t log = LOG_INIT;
    weir_stage_t stage = {.size = sizeof stage, .context = &log, .discard = publish_again};
    weir_buffer_options_t options = {.size = sizeof options, .overflow = WEIR_DROP_OLDEST};
    weir_stream_t *stream;
    OK(weir_publisher_new(&stage, &publisher));
    OK(weir_publisher_submit(publisher, ITEM(1)));
    LOGGED(log, "1back");
    OK(weir_stream_from_publisher(publisher, 1, &options, &stream));
    OK(weir_publisher_submit(publisher, ITEM(2)));
    OK(weir_publisher_submit(publisher, ITEM(3)));
    LOGGED(log, "2back");
    weir_stream_free(stream);
    LOGGED(log, "3back");
    weir_publisher_free(publisher);
}

static void bad_input_is_named_and_leaves_the_streams_whole(void) {
    log_t log = LOG_INIT, unused = LOG_INIT;
    weir_stage_t stage = logging(&unused);
    weir_stream_t *stream = numbers(1, 2), *deep = numbers(3, 1);
    weir_retry_t good = trying(1), bad[] = {good, good, good, good};
    bad[0].attempts = 0;
    bad[1].first_delay_ns = 0;
    bad[2].max_delay_ns = -1;
    bad[3].key = key_of;
    INVALID(weir_stream_retry(stream, NULL, 1, &bad[0], same, &stage), "attempts");
    INVALID(weir_stream_retry(stream, NULL, 1, &bad[1], same, &stage), "first_delay_ns");
    INVALID(weir_stream_retry(stream, NULL, 1, &bad[2], same, &stage), "max_delay_ns");
    INVALID(weir_stream_retry(stream, NULL, 1, &bad[3], same, &stage), "needs a pool");
    INVALID(weir_stream_retry(stream, NULL, 0, &good, same, &stage), "in flight");
    INVALID(weir_stream_retry(stream, &pool, 0, &good, same, &stage), "in flight");
    INVALID(weir_stream_retry(stream, &pool, 1, NULL, same, &stage), "retry");
    INVALID(weir_stream_retry(stream, &pool, 1, &good, NULL, &stage), "map");
    INVALID(weir_stream_par_map_by_key(stream, &pool, 0, key_of, same, &stage), "in flight");
    INVALID(weir_stream_par_map_by_key(stream, &pool, 1, NULL, same, &stage), "key");
    INVALID(weir_stream_par_map_by_key(stream, NULL, 1, key_of, same, &stage), "pool");
    INVALID(weir_stream_on_cancel(stream, NULL, &stage), "hook");
    INVALID(weir_stream_throttle(stream, 0), "rate");
    INVALID(weir_stream_throttle(stream, NAN), "rate");
    INVALID(weir_stream_merge(stream, NULL), "other");
    INVALID(weir_stream_merge(NULL, stream), "stream");
    INVALID(weir_stream_merge(stream, stream), "the same");
    for (int stages = 1; stages < 256; stages++)
        OK(weir_stream_retry(deep, NULL, 1, &good, same, NULL));
    INVALID(weir_stream_merge(stream, deep), "256 stages");
    OK(weir_stream_for_each(stream, log_next, &log, NULL));
    OK(weir_stream_for_each(deep, log_next, &log, NULL));
    LOGGED(log, "1 2 3");
    LOGGED(unused, "");
}

int main(void) {
    OK(pool_init(&pool, 2));
    RUN(each_key_runs_and_comes_in_order);
    RUN(a_slow_key_holds_up_no_other_until_the_bound);
    RUN(the_last_failure_ends_the_stream_and_its_item_is_discarded);
    RUN(an_item_that_still_fails_goes_to_its_handler_alone);
    RUN(retries_keep_each_keys_order);
    RUN(an_item_that_waits_holds_no_worker_and_a_cancel_discards_it);
    RUN(merged_sources_take_turns);
    RUN(a_merge_ends_with_both_sides_or_the_first_failure);
    RUN(a_throttle_spaces_items_out);
    RUN(a_failure_cancels_running_callbacks_and_starts_no_more);
    RUN_ON_LINUX(the_hook_wakes_a_generator_that_is_blocked);
    RUN(a_discard_that_publishes_gets_its_item_back);
    RUN(bad_input_is_named_and_leaves_the_streams_whole);
    return pool_shutdown(&pool);
}
