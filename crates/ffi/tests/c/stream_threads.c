/* Streams across threads: pools, the hot publisher and the inlet, with items on the heap. */

#include "stream_fixtures.h"

/* The context of stages whose items are counted, and that checks that `release` comes last. */
typedef struct books_t {
    counter_t made, freed, released;
    long next, limit;
} books_t;

#define BOOKS_INIT(limit) {COUNTER_INIT, COUNTER_INIT, COUNTER_INIT, 0, limit}

static void *new_item(books_t *books, long number) {
    long *item = malloc(sizeof *item);
    CHECK(item && !counter_get(&books->released));
    counter_add(&books->made, 1);
    *item = number;
    return item;
}

static long free_item(books_t *books, void *item) {
    long number = *(long *)item;
    free(item);
    CHECK(!counter_get(&books->released));
    counter_add(&books->freed, 1);
    return number;
}

static void discard_item(void *item, int reason, void *books) {
    (void)reason;
    free_item(books, item);
}

static void *copy_item(void *item, void *books) { return new_item(books, *(long *)item); }

static void close_books(void *context) {
    books_t *books = context;
    CHECK_EQ(counter_get(&books->freed), counter_get(&books->made));
    CHECK_EQ(counter_add(&books->released, 1), 1);
}

static int next_item(void **item, void *context) {
    books_t *books = context;
    *item = new_item(books, books->next++);
    return 0;
}

static int remake_below_limit(void *item, void **result, void *context) {
    books_t *books = context;
    long number = free_item(books, item);
    if (number >= books->limit) return 42;
    *result = new_item(books, number);
    return 0;
}

static weir_stage_t booked(books_t *books, weir_release_fn release) {
    weir_stage_t stage = {sizeof stage, books, discard_item, release, copy_item};
    return stage;
}

typedef struct reader_t {
    books_t *books;
    long expected, stop_at;
} reader_t;

static int read_in_order(void *item, void *context) {
    reader_t *reader = context;
    CHECK_EQ(free_item(reader->books, item), reader->expected);
    return ++reader->expected == reader->stop_at ? 7 : 0;
}

/* An endless source through `pairs` times publish_on and par_map. Returns the user's error. */
static int run_pipeline(pool_t *pool, int pairs, long map_fails_at, long reader_stops_at) {
    books_t books = BOOKS_INIT(map_fails_at);
    reader_t reader = {&books, 0, reader_stops_at};
    weir_stage_t source = booked(&books, close_books), later = booked(&books, NULL);
    weir_stream_t *stream;
    int error;
    OK(weir_stream_generate(next_item, &source, &stream));
    for (int i = 0; i < pairs; i++) {
        OK(weir_stream_publish_on(stream, pool, 8));
        OK(weir_stream_par_map(stream, pool, 16, remake_below_limit, &later));
    }
    CHECK_EQ(weir_stream_for_each(stream, read_in_order, &reader, &error), ECANCELED);
    CHECK_EQ(counter_get(&books.released), 1);
    CHECK_EQ(reader.expected, map_fails_at < reader_stops_at ? map_fails_at : reader_stops_at);
    return error;
}

static void every_item_in_flight_is_discarded_before_the_release(void) {
    for (int workers = 1; workers <= 4; workers += 3) {
        pool_t pool;
        OK(pool_init(&pool, workers));
        for (long count = 1; count < 200; count += 7) {
            CHECK_EQ(run_pipeline(&pool, count % 5 + 1, count, 1000), 42);
            CHECK_EQ(run_pipeline(&pool, count % 5 + 1, 1000, count), 7);
        }
        OK(pool_shutdown(&pool));
    }
}

static int hold_first(void *item, void **result, void *hold) {
    if (NUMBER(item) == 1) be_held(hold);
    return same(item, result, NULL);
}

static void unordered_results_pass_a_slow_one_and_release_waits_for_it(void) {
    hold_t hold = HOLD_INIT;
    weir_stage_t stage = {.size = sizeof stage, .context = &hold};
    weir_stream_t *stream = numbers(1, 50);
    probe_t probe = PROBE_INIT;
    pool_t pool;
    OK(pool_init(&pool, 2));
    OK(weir_stream_par_map_unordered(stream, &pool, 4, hold_first, &stage));
    attach(&probe, stream);
    request(&probe, WEIR_UNLIMITED);
    counter_await(&probe.received, 49);
    counter_await(&hold.held, 1);
    OK(weir_subscription_cancel(probe.subscription));
    CHECK_EQ(counter_get(&probe.released), 0);
    let_go(&hold);
    CHECK(finish(&probe) == 49 && !probe.completed);
    OK(pool_shutdown(&pool));
}

static void a_shutdown_ends_the_stream_and_the_pool_may_then_go(void) {
    pool_t *pool = malloc(sizeof *pool);
    probe_t probe = PROBE_INIT;
    weir_subscriber_t subscriber = subscriber_for(&probe);
    OK(pool_init(pool, 1));
    probe.batch = 5;
    OK(weir_stream_subscribe(numbers(1, WEIR_UNLIMITED), pool, &subscriber));
    counter_await(&probe.received, 100);
    OK(pool_shutdown(pool));
    free(pool);
    finish(&probe);
    CHECK_EQ(probe.result, EPIPE);
}

static weir_stream_t *feed(weir_publisher_t *publisher, size_t capacity, int errors_first) {
    weir_buffer_options_t options = {.size = sizeof options, .errors_first = errors_first};
    weir_stream_t *stream;
    OK(weir_stream_from_publisher(publisher, capacity, &options, &stream));
    return stream;
}

static void *submit_100(void *publisher) {
    for (long n = 1; n <= 100; n++) OK(weir_publisher_submit(publisher, ITEM(n)));
    OK(weir_publisher_close(publisher, 0));
    return NULL;
}

static void submit_waits_for_a_slow_subscriber(void) {
    weir_publisher_t *publisher;
    probe_t probe = PROBE_INIT;
    OK(weir_publisher_new(NULL, &publisher));
    weir_stream_t *stream = feed(publisher, 16, 0);
    weir_monitor_t *monitor = monitor_of(stream);
    attach(&probe, stream);
    pthread_t producer = start_thread(submit_100, publisher);
    for (long left = 100; left > 0; left--) {
        AWAIT(watched(monitor).queued == (uint64_t)(left < 16 ? left : 16));
        request(&probe, 1);
        counter_await(&probe.received, 101 - left);
    }
    join_thread(producer);
    CHECK(finish(&probe) == 100 && probe.sum == 5050 && probe.completed);
    weir_monitor_free(monitor);
    weir_publisher_free(publisher);
}

static void offer_reports_its_drops(void) {
    weir_publisher_t *publisher;
    weir_publisher_stats_t stats = {.size = sizeof stats};
    probe_t probe = PROBE_INIT;
    size_t dropped, total = 0;
    OK(weir_publisher_new(NULL, &publisher));
    OK(weir_publisher_offer(publisher, ITEM(0), 0, &dropped));
    CHECK_EQ(dropped, 1);
    attach(&probe, feed(publisher, 16, 0));
    for (long n = 1; n <= 100; n++, total += dropped)
        OK(weir_publisher_offer(publisher, ITEM(n), n == 100 ? BRIEFLY : 0, &dropped));
    CHECK_EQ(total, 84);
    OK(weir_publisher_stats(publisher, &stats));
    CHECK(stats.published == 101 && stats.dropped == 1 && stats.subscribers == 1);
    weir_publisher_free(publisher);
    request(&probe, 100);
    CHECK(finish(&probe) == 16 && probe.last == 16 && probe.completed);
}

static void an_error_comes_after_the_items_or_at_once(void) {
    weir_publisher_t *publisher;
    probe_t patient = PROBE_INIT, eager = PROBE_INIT;
    OK(weir_publisher_new(NULL, &publisher));
    attach(&patient, feed(publisher, 4, 0));
    attach(&eager, feed(publisher, 4, -1)); /* any nonzero will do */
    OK(weir_publisher_submit(publisher, ITEM(1)));
    OK(weir_publisher_close(publisher, 9));
    CHECK(finish(&eager) == 0 && eager.result == ECANCELED && eager.error == 9);
    request(&patient, 1);
    CHECK(finish(&patient) == 1 && patient.error == 9);
    weir_publisher_free(publisher);
}

static void each_subscriber_owns_a_copy(void) {
    books_t books = BOOKS_INIT(0);
    weir_stage_t stage = booked(&books, close_books);
    reader_t reader = {&books, 0, -1};
    weir_publisher_t *publisher;
    OK(weir_publisher_new(&stage, &publisher));
    OK(weir_publisher_submit(publisher, new_item(&books, -1)));
    weir_stream_t *read = feed(publisher, 8, 0), *unread = feed(publisher, 2, 0);
    for (long n = 0; n < 5; n++) OK(weir_publisher_offer(publisher, new_item(&books, n), 0, NULL));
    OK(weir_publisher_close(publisher, 0));
    void *late = new_item(&books, 5);
    CHECK_EQ(weir_publisher_submit(publisher, late), EPIPE);
    free_item(&books, late);
    weir_publisher_free(publisher);
    OK(weir_stream_for_each(read, read_in_order, &reader, NULL));
    CHECK(reader.expected == 5 && !counter_get(&books.released));
    weir_stream_free(unread);
    CHECK(counter_get(&books.made) == 12 && counter_get(&books.released));
}

static void items_without_a_copy_have_one_subscriber_at_a_time(void) {
    log_t log = LOG_INIT;
    weir_stage_t stage = logging(&log);
    weir_publisher_t *publisher;
    weir_stream_t *second;
    OK(weir_publisher_new(&stage, &publisher));
    INVALID(weir_stream_from_publisher(publisher, 0, NULL, &second), "capacity is 0");
    weir_stream_t *first = feed(publisher, 1, 0);
    INVALID(weir_stream_from_publisher(publisher, 1, NULL, &second), "no copy");
    weir_stream_free(first);
    second = feed(publisher, 1, 0);
    OK(weir_publisher_submit(publisher, ITEM(1)));
    OK(weir_publisher_offer(publisher, ITEM(2), 0, NULL));
    weir_publisher_free(publisher);
    weir_stream_free(second);
    LOGGED(log, "2o 1c 0r");
}

static void *read_100(void *stream_and_books) {
    void **arguments = stream_and_books;
    reader_t reader = {arguments[1], 0, 100};
    CHECK_EQ(weir_stream_for_each(arguments[0], read_in_order, &reader, NULL), ECANCELED);
    return ITEM(reader.expected);
}

static void a_shared_stream_ends_with_its_last_subscriber(void) {
    books_t books = BOOKS_INIT(0);
    weir_stage_t stage = booked(&books, close_books);
    weir_publisher_t *publisher;
    weir_stream_t *stream;
    pool_t pool;
    OK(pool_init(&pool, 1));
    OK(weir_stream_generate(next_item, &stage, &stream));
    OK(weir_stream_share(stream, &pool, &publisher));
    INVALID(weir_publisher_submit(publisher, NULL), "weir_stream_share");
    void *first[] = {feed(publisher, 4, 0), &books}, *second[] = {feed(publisher, 2, 0), &books};
    pthread_t thread = start_thread(read_100, first);
    CHECK(NUMBER(read_100(second)) == 100 && join_thread(thread) == 100);
    counter_await(&books.released, 1);
    weir_publisher_free(publisher);
    OK(pool_shutdown(&pool));
}

/* A user's publisher, which answers each request from inside it. */
typedef struct pusher_t {
    weir_inlet_t *inlet;
    log_t log;
    long next;
} pusher_t;

static void push_requested(int64_t count, void *context) {
    pusher_t *pusher = context;
    log_add(&pusher->log, count, "?");
    while (count-- > 0) OK(weir_inlet_next(pusher->inlet, ITEM(++pusher->next)));
}

static void free_inlet(void *pusher) {
    log_add(&((pusher_t *)pusher)->log, 0, "c");
    weir_inlet_free(((pusher_t *)pusher)->inlet);
}

static weir_stream_t *stream_from(pusher_t *pusher, const weir_upstream_t *upstream) {
    weir_stream_t *stream;
    OK(weir_stream_inlet(2, NULL, &pusher->inlet, &stream));
    OK(weir_inlet_subscribe(pusher->inlet, upstream));
    return stream;
}

static void an_inlet_passes_demand_and_the_cancel_to_a_users_publisher(void) {
    pusher_t pusher = {NULL, LOG_INIT, 0};
    weir_upstream_t upstream = {sizeof upstream, &pusher, push_requested, free_inlet, NULL};
    weir_stream_t *stream = stream_from(&pusher, &upstream);
    OK(weir_stream_take(stream, 3));
    OK(weir_stream_for_each(stream, log_next, &pusher.log, NULL));
    LOGGED(pusher.log, "2? 1 2 1? 3 0c");
}

static void log_pusher_release(void *pusher) { log_release(&((pusher_t *)pusher)->log); }

static void request_nothing(int64_t count, void *pusher) {
    (void)count, (void)pusher;
}

static void an_inlet_that_is_freed_in_its_release_keeps_its_end(void) {
    pusher_t pusher = {NULL, LOG_INIT, 0};
    weir_upstream_t upstream = {sizeof upstream, &pusher, request_nothing, free_inlet, free_inlet};
    weir_stream_t *stream = stream_from(&pusher, &upstream);
    OK(weir_inlet_close(pusher.inlet, 0));
    OK(weir_stream_for_each(stream, log_next, &pusher.log, NULL));
}

static void a_freed_inlet_only_releases_its_publisher(void) {
    pusher_t pusher = {NULL, LOG_INIT, 0};
    weir_upstream_t upstream = {sizeof upstream, &pusher, push_requested, free_inlet,
                                log_pusher_release};
    weir_stream_t *stream = stream_from(&pusher, &upstream);
    weir_inlet_free(pusher.inlet);
    pusher.inlet = NULL;
    CHECK_EQ(weir_stream_for_each(stream, log_next, &pusher.log, NULL), EPIPE);
    LOGGED(pusher.log, "0r");
}

int main(void) {
    RUN(every_item_in_flight_is_discarded_before_the_release);
    RUN(unordered_results_pass_a_slow_one_and_release_waits_for_it);
    RUN(a_shutdown_ends_the_stream_and_the_pool_may_then_go);
    RUN(submit_waits_for_a_slow_subscriber);
    RUN(offer_reports_its_drops);
    RUN(an_error_comes_after_the_items_or_at_once);
    RUN(each_subscriber_owns_a_copy);
    RUN(items_without_a_copy_have_one_subscriber_at_a_time);
    RUN(a_shared_stream_ends_with_its_last_subscriber);
    RUN(an_inlet_passes_demand_and_the_cancel_to_a_users_publisher);
    RUN(an_inlet_that_is_freed_in_its_release_keeps_its_end);
    RUN(a_freed_inlet_only_releases_its_publisher);
    return 0;
}
