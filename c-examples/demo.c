/*
 * What each kind of queue does when a producer is twenty times faster than its consumer, and
 * what such a flood does to a quiet tenant of the same pool.
 *
 * Usage: demo [MILLISECONDS]   the length of each row's run; the default is 3000
 */

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "must.h"

#define PRODUCER_PERIOD (50 * WEIR_MICROSECOND) /* 20,000 items a second */
#define CONSUMER_PERIOD WEIR_MILLISECOND        /* 1,000 */
#define QUIET_EVERY 400                         /* of the flood's tasks: 50 a second */

typedef struct row_t {
    const char *name;
    size_t capacity;
    int overflow;
    int64_t target_wait_ns;
} row_t;

static const row_t rows[] = {
    {"unbounded", WEIR_UNBOUNDED, WEIR_BLOCK, 0},
    {"100, block", 100, WEIR_BLOCK, 0},
    {"100, drop newest", 100, WEIR_DROP_NEWEST, 0},
    {"100, drop oldest", 100, WEIR_DROP_OLDEST, 0},
    {"100, fail", 100, WEIR_FAIL, 0},
    {"target 20 ms, fail", 1024, WEIR_FAIL, 20 * WEIR_MILLISECOND},
};

/* One row's run. An item is the time it was sent, in microseconds from `start`. */
typedef struct run_t {
    weir_queue_t *queue;
    int64_t start, end;
    uint64_t produced;
    int64_t last_wait;
    atomic_bool over;
} run_t;

static void sleep_until(int64_t time) {
    int64_t left = time - weir_now();
    struct timespec span = {left / WEIR_SECOND, left % WEIR_SECOND};
    if (left > 0) nanosleep(&span, NULL);
}

static void *produce(void *arg) {
    run_t *run = arg;
    for (int64_t due = run->start; due < run->end; due += PRODUCER_PERIOD) {
        sleep_until(due);
        int64_t now = weir_now();
        if (now >= run->end) break;
        void *item = (void *)(intptr_t)((now - run->start) / WEIR_MICROSECOND);
        int result = weir_queue_send(run->queue, item, WEIR_FOREVER);
        if (result != EAGAIN) MUST(result);
        run->produced++;
    }
    run->over = true;
    return NULL;
}

static void *consume(void *arg) {
    run_t *run = arg;
    void *item;
    for (int64_t due = run->start; !run->over; sleep_until(due += CONSUMER_PERIOD)) {
        if (weir_queue_recv(run->queue, &item, CONSUMER_PERIOD) != 0) continue;
        run->last_wait = weir_now() - run->start - (intptr_t)item * WEIR_MICROSECOND;
    }
    return NULL;
}

static double milliseconds(int64_t ns) { return (double)ns / WEIR_MILLISECOND; }

static weir_queue_stats_t stats_of(const run_t *run) {
    weir_queue_stats_t stats = {.size = sizeof stats};
    MUST(weir_queue_stats(run->queue, &stats));
    return stats;
}

static void print_counts(const row_t *row, const weir_queue_stats_t *stats, uint64_t produced) {
    printf("%-18s %8" PRIu64 " %8" PRIu64 " %7" PRIu64 " %7" PRIu64 " %6" PRIu64, row->name,
           produced, stats->delivered, stats->dropped, stats->rejected, stats->queued);
}

/* Redraws the row's line ten times a second until the run ends. */
static void show_progress(const row_t *row, const run_t *run) {
    for (int64_t now = run->start; now < run->end; now += WEIR_SECOND / 10) {
        sleep_until(now);
        weir_queue_stats_t stats = stats_of(run);
        print_counts(row, &stats, stats.accepted + stats.rejected);
        printf("   %3d%%\r", (int)(100 * (now - run->start) / (run->end - run->start)));
        fflush(stdout);
    }
}

static void run_row(const row_t *row, int64_t length) {
    weir_queue_options_t options = {
        .size = sizeof options, .overflow = row->overflow, .target_wait_ns = row->target_wait_ns};
    run_t run = {.start = weir_now()};
    pthread_t producer, consumer;

    run.end = run.start + length;
    MUST(weir_queue_new(row->capacity, &options, &run.queue));
    MUST(pthread_create(&consumer, NULL, consume, &run));
    MUST(pthread_create(&producer, NULL, produce, &run));
    if (isatty(STDOUT_FILENO)) show_progress(row, &run);
    MUST(pthread_join(consumer, NULL));
    MUST(pthread_join(producer, NULL));

    weir_queue_stats_t stats = stats_of(&run);
    print_counts(row, &stats, run.produced);
    printf(" %6.0f %6.0f %6.0f\n", milliseconds(stats.wait.p50_ns), milliseconds(stats.wait.p99_ns),
           milliseconds(run.last_wait));
    fflush(stdout);
    weir_queue_free(run.queue);
}

/* One tenant of a pool. Only the worker writes `served` and `longest_wait`. */
typedef struct tenant_t {
    uint64_t key, sent, served;
    int64_t longest_wait;
} tenant_t;

typedef struct request_t {
    tenant_t *tenant;
    int64_t sent_at;
} request_t;

static void serve(void *arg) {
    request_t *request = arg;
    tenant_t *tenant = request->tenant;
    int64_t now = weir_now(), wait = now - request->sent_at;
    if (wait > tenant->longest_wait) tenant->longest_wait = wait;
    tenant->served++;
    free(request);
    sleep_until(now + CONSUMER_PERIOD);
}

static void send_request(pool_t *pool, tenant_t *tenant) {
    pool_submit_options_t options = {.size = sizeof options, .key = tenant->key};
    request_t *request = malloc(sizeof *request);
    MUST(request ? 0 : ENOMEM);
    *request = (request_t){tenant, weir_now()};
    tenant->sent++;
    int result = pool_submit_with(pool, serve, request, &options, 0);
    if (result == EAGAIN) free(request);
    else MUST(result);
}

static void run_tenants(bool fair, int64_t length) {
    pool_options_t options = {.size = sizeof options, .workers = 1, .overflow = WEIR_FAIL,
                              .target_wait_ns = 20 * WEIR_MILLISECOND, .initial_limit = 20,
                              .fair = fair};
    tenant_t flood = {.key = fair ? 1 : 0}, quiet = {.key = fair ? 2 : 0};
    pool_t pool;

    MUST(pool_init_with(&pool, &options));
    for (int64_t due = weir_now(), end = due + length; due < end; due += PRODUCER_PERIOD) {
        sleep_until(due);
        /* The quiet tenant goes first, or the flood would always have just taken the free slot. */
        if (flood.sent % QUIET_EVERY == QUIET_EVERY / 2) send_request(&pool, &quiet);
        send_request(&pool, &flood);
    }
    MUST(pool_shutdown(&pool));
    printf("%-18s %8" PRIu64 " %8" PRIu64 " %7" PRIu64 " %12.0f %22" PRIu64 "\n",
           fair ? "fair" : "not fair", quiet.sent, quiet.served, quiet.sent - quiet.served,
           milliseconds(quiet.longest_wait), flood.served);
    fflush(stdout);
}

int main(int argc, char **argv) {
    char *rest = "";
    long length = argc > 1 ? strtol(argv[1], &rest, 10) : 3000;
    if (argc > 2 || *rest || length < 1 || length > 60000) {
        fprintf(stderr, "usage: demo [MILLISECONDS], from 1 to 60000 for each row\n");
        return 2;
    }

    printf("A producer of 20,000 items/s and a consumer of 1,000/s, for %g s a row.\n\n",
           (double)length / 1000);
    printf("%80s\n", "wait in milliseconds");
    printf("%-18s %8s %8s %7s %7s %6s %6s %6s %6s\n", "queue", "produced", "consumed", "dropped",
           "refused", "queued", "p50", "p99", "last");
    fflush(stdout);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        run_row(&rows[i], length * WEIR_MILLISECOND);
    }
    puts("\nIn every row, produced = consumed + dropped + refused + queued.\n"
         "The percentiles come from a histogram, and are within 6%.\n"
         "Unbounded, the wait grows without end. With 100 slots it is 100 items' work, or\n"
         "less if the oldest are dropped. With a target it is the time that you asked for.");

    puts("\nThe same flood on a pool (target 20 ms, fail), beside a quiet tenant's 50 tasks/s.\n");
    printf("%-18s %8s %8s %7s %12s %22s\n", "the quiet tenant", "sent", "served", "refused",
           "max wait, ms", "served for the flood");
    fflush(stdout);
    run_tenants(false, length * WEIR_MILLISECOND);
    run_tenants(true, length * WEIR_MILLISECOND);
    puts("\nIn a fair pool each tenant has its own limit, and its own share of the workers.");
    return 0;
}
