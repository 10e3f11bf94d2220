/*
 * For ThreadSanitizer. Without arguments this is a correct program, in which nothing but streams
 * orders the accesses. With one, it runs the race of that name on `shared`.
 */

#include "../c/harness.h"

#include <stdatomic.h>

static pool_t pool;
static long shared;

/* Plain counts, each touched by callbacks that never overlap, and read when the stream is over. */
static long made, seen, sum, released, closed;

/* Lets threads take turns without the sanitizer taking it for synchronisation. */
static atomic_int step;
static void advance(void) { atomic_fetch_add_explicit(&step, 1, memory_order_relaxed); }
static void await_step(int n) { AWAIT(atomic_load_explicit(&step, memory_order_relaxed) >= n); }

static void *cell(long value) {
    long *item = malloc(sizeof *item);
    *item = value;
    return item;
}

static int make(void **item, void *context) {
    (void)context;
    *item = cell(++made);
    return 0;
}

static int look(void *item, void *context) {
    (void)context;
    seen += made > 0;
    return *(long *)item % 3 != 0;
}

static int bump(void *item, void **result, void *context) {
    (void)context;
    ++*(long *)item;
    *result = item;
    return 0;
}

static int add(void *item, void *context) {
    (void)context;
    sum += *(long *)item;
    free(item);
    return 0;
}

static int add_chunk(void *item, void *context) {
    weir_chunk_t *chunk = item;
    for (size_t i = 0; i < chunk->count; i++) add(chunk->items[i], context);
    weir_chunk_free(chunk);
    return 0;
}

static void discard(void *item, int reason, void *context) {
    (void)reason, (void)context;
    ++*(long *)item;
    free(item);
}

static void release(void *context) {
    (void)context;
    released += made + seen;
}

static const weir_stage_t cells = {.size = sizeof cells, .discard = discard};

static weir_stream_t *pipeline(void) {
    weir_stage_t source = {.size = sizeof source, .discard = discard, .release = release};
    weir_stream_t *stream;
    made = seen = sum = released = 0;
    OK(weir_stream_generate(make, &source, &stream));
    OK(weir_stream_filter(stream, look, NULL));
    OK(weir_stream_publish_on(stream, &pool, 4));
    OK(weir_stream_par_map(stream, &pool, 8, bump, &cells));
    OK(weir_stream_chunks(stream, 3, NULL));
    OK(weir_stream_publish_on(stream, &pool, 4));
    OK(weir_stream_take(stream, 100));
    return stream;
}

static void for_each(void) {
    OK(weir_stream_for_each(pipeline(), add_chunk, NULL, NULL));
    CHECK(sum == 67800 && made >= 449 && released == 2 * made);
}

static weir_subscription_t *subscription;

static void keep(weir_subscription_t *given, void *context) {
    (void)context;
    subscription = given;
}

static void close_queue(void *queue) {
    CHECK(sum == 67801 && released == 2 * made);
    OK(weir_queue_close(queue));
}

static void subscriber(void) {
    weir_queue_t *over;
    void *nothing;
    OK(weir_queue_new(1, NULL, &over));
    weir_subscriber_t calls = {sizeof calls, over, keep, add_chunk, NULL, NULL, close_queue};
    OK(weir_stream_subscribe(pipeline(), NULL, &calls));
    sum = 1;
    OK(weir_subscription_request(subscription, WEIR_UNLIMITED));
    CHECK_EQ(weir_queue_recv(over, &nothing, WEIR_FOREVER), EPIPE);
    weir_subscription_free(subscription);
    /* The close may still be running, so the pool goes before the queue. */
    OK(pool_shutdown(&pool));
    weir_queue_free(over);
    OK(pool_init(&pool, 4));
}

static void *publish(void *publisher) {
    for (long n = 1; n <= 100; n++) OK(weir_publisher_submit(publisher, cell(n)));
    closed++;
    OK(weir_publisher_close(publisher, 0));
    return NULL;
}

static void *send_cells(void *queue) {
    for (long n = 1; n <= 100; n++) OK(weir_queue_send(queue, cell(n), WEIR_FOREVER));
    closed++;
    OK(weir_queue_close(queue));
    return NULL;
}

static void read_from(weir_stream_t *stream, void *(*producer)(void *), void *target) {
    sum = closed = 0;
    pthread_t thread = start_thread(producer, target);
    OK(weir_stream_for_each(stream, add, NULL, NULL));
    CHECK(sum == 5050 && closed == 1);
    join_thread(thread);
}

static void producers(void) {
    weir_publisher_t *publisher;
    weir_queue_t *queue;
    weir_stream_t *stream;
    OK(weir_publisher_new(&cells, &publisher));
    OK(weir_stream_from_publisher(publisher, 4, NULL, &stream));
    read_from(stream, publish, publisher);
    weir_publisher_free(publisher);

    OK(weir_queue_new(4, NULL, &queue));
    OK(weir_stream_from_queue(queue, &cells, &stream));
    read_from(stream, send_cells, queue);
    weir_queue_free(queue);
}

static long by_key[3];

static uint64_t key_of(void *item, void *context) {
    (void)context;
    return (uint64_t)*(long *)item % 3;
}

static int add_by_key(void *item, void **result, void *context) {
    by_key[key_of(item, context)]++;
    *result = item;
    return 0;
}

/* The first attempt writes to the item, and the second reads that. */
static int fail_once(void *item, void **result, void *context) {
    if ((*(long *)item += 3000) < 6000) return 1;
    *(long *)item -= 6000;
    return add_by_key(item, result, context);
}

static int make_some(void **item, void *context) {
    return made < 300 ? make(item, context) : WEIR_END;
}

/* The generators of both sides share `made`, and each key has a plain count. */
static void merged_and_keyed(void) {
    weir_retry_t retry = {sizeof retry, 2, 1, 1000, NULL, NULL, key_of};
    for (int retries = 0; retries < 2; retries++) {
        weir_stream_t *stream, *other;
        made = sum = 0;
        OK(weir_stream_generate(make_some, &cells, &stream));
        OK(weir_stream_generate(make_some, &cells, &other));
        OK(weir_stream_merge(stream, other));
        OK(weir_stream_publish_on(stream, &pool, 4));
        OK(retries ? weir_stream_retry(stream, &pool, 8, &retry, fail_once, &cells)
                   : weir_stream_par_map_by_key(stream, &pool, 8, key_of, add_by_key, &cells));
        OK(weir_stream_for_each(stream, add, NULL, NULL));
        CHECK(sum == 45150 && by_key[1] == 100 + 100 * retries);
    }
}

static int write_together(void *item, void **result, void *context) {
    (void)context;
    advance();
    await_step(2 + (int)NUMBER(item));
    shared++;
    advance();
    await_step(4);
    *result = NULL;
    return 0;
}

static int ignore(void *item, void *context) {
    (void)item, (void)context;
    return 0;
}

static void race_in_par_map(void) {
    weir_stream_t *stream;
    OK(weir_stream_range(0, 2, &stream));
    OK(weir_stream_par_map(stream, &pool, 2, write_together, NULL));
    OK(weir_stream_for_each(stream, ignore, NULL, NULL));
}

static uint64_t own_key(void *item, void *context) {
    (void)context;
    return (uint64_t)NUMBER(item);
}

static void race_between_keys(void) {
    weir_stream_t *stream;
    OK(weir_stream_range(0, 2, &stream));
    OK(weir_stream_par_map_by_key(stream, &pool, 2, own_key, write_together, NULL));
    OK(weir_stream_for_each(stream, ignore, NULL, NULL));
}

static int read_late(void *item, void *context) {
    (void)context;
    await_step(1);
    sum += *(long *)item;
    advance();
    return 0;
}

static void write_after_publish(void) {
    weir_subscriber_t calls = {sizeof calls, NULL, keep, read_late, NULL, NULL, NULL};
    weir_publisher_t *publisher;
    weir_stream_t *stream;
    OK(weir_publisher_new(NULL, &publisher));
    OK(weir_stream_from_publisher(publisher, 1, NULL, &stream));
    OK(weir_stream_subscribe(stream, &pool, &calls));
    OK(weir_subscription_request(subscription, 1));
    OK(weir_publisher_submit(publisher, &shared));
    shared = 5;
    advance();
    await_step(2);
}

int main(int argc, char **argv) {
    OK(pool_init(&pool, 4));
    if (argc == 1) {
        RUN(for_each);
        RUN(subscriber);
        RUN(producers);
        RUN(merged_and_keyed);
    } else if (strcmp(argv[1], "race_in_par_map") == 0) {
        RUN(race_in_par_map);
    } else if (strcmp(argv[1], "race_between_keys") == 0) {
        RUN(race_between_keys);
    } else if (strcmp(argv[1], "write_after_publish") == 0) {
        RUN(write_after_publish);
    }
    return pool_shutdown(&pool);
}
