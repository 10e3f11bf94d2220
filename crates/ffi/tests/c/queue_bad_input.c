/* A bad argument to a queue or timer call gets EINVAL and an explanation, and moves nothing. */

#include "fixtures.h"

#ifndef _WIN32
#include <sys/resource.h>
#endif

static weir_queue_t *made;
static void *item;
static size_t moved;
static uint64_t skipped;
static int fd;

#define NEW(capacity, ...)   \
    weir_queue_new(capacity, \
                   &(weir_queue_options_t){.size = sizeof(weir_queue_options_t), __VA_ARGS__}, &made)

static void a_null_queue(void) {
    weir_queue_stats_t stats = {.size = sizeof stats};
    INVALID(weir_queue_new(1, NULL, NULL), "queue is NULL");
    INVALID(weir_queue_send(NULL, NULL, 0), "queue is NULL");
    INVALID(weir_queue_recv(NULL, &item, 0), "queue is NULL");
    INVALID(weir_queue_send_batch(NULL, &item, 1, 0, &moved), "queue is NULL");
    INVALID(weir_queue_recv_batch(NULL, &item, 1, 0, &moved), "queue is NULL");
    INVALID(weir_queue_close(NULL), "queue is NULL");
    INVALID(weir_queue_stats(NULL, &stats), "queue is NULL");
    INVALID(weir_queue_set_limit(NULL, 1), "queue is NULL");
    INVALID(weir_queue_fd(NULL, &fd), "queue is NULL");
    INVALID(weir_timer_after(1, NULL), "timer is NULL");
    INVALID(weir_timer_at(1, NULL), "timer is NULL");
    INVALID(weir_timer_tick(1, NULL), "timer is NULL");
    INVALID(weir_timer_stop(NULL), "timer is NULL");
    INVALID(weir_timer_reset(NULL, 1), "timer is NULL");
    INVALID(weir_timer_skipped(NULL, &skipped), "timer is NULL");
    CHECK(weir_queue_retain(NULL) == NULL);
    weir_queue_free(NULL);
}

static uint64_t weigh(const void *weighed, void *context) { return weighed != context; }

static void bad_options(void) {
    made = ITEM(1);
    INVALID(weir_queue_new((1 << 26) + 1, NULL, &made), "67108864");
    CHECK(made == NULL);
    INVALID(weir_queue_new((size_t)-2, NULL, &made), "capacity");
    INVALID(NEW(1, .overflow = 9), "overflow is 9");
    INVALID(NEW(1, .overflow = WEIR_CALLER_RUNS), "pool");
    INVALID(NEW(0, .overflow = WEIR_DROP_OLDEST), "rendezvous");
    INVALID(NEW(0, .max_wait_ns = WEIR_SECOND), "rendezvous");
    INVALID(NEW(0, .target_wait_ns = WEIR_SECOND), "rendezvous");
    INVALID(NEW(1, .max_wait_ns = -1), "max_wait_ns");
    INVALID(NEW(1, .target_wait_ns = -1), "target_wait_ns");
    INVALID(NEW(1, .weigh = weigh), "max_weight");
    INVALID(NEW(1, .max_weight = 1), "weigh");
    INVALID(NEW(1, .reserved = 1), "reserved");
    INVALID(weir_timer_tick(0, &made), "period_ns is 0");
    INVALID(weir_timer_tick(-1, &made), "period_ns is -1");
}

static void bad_calls_on_a_queue(void) {
    weir_queue_t *queue = new_queue(4, NULL), *unbounded = new_queue(WEIR_UNBOUNDED, NULL);
    OK(weir_queue_send(queue, ITEM(1), 0));
    INVALID(weir_queue_recv(queue, NULL, 0), "item is NULL");
    INVALID(weir_queue_send_batch(queue, NULL, 1, 0, &moved), "items is NULL");
    INVALID(weir_queue_send_batch(queue, &item, (size_t)-1, 0, &moved), "count");
    INVALID(weir_queue_recv_batch(queue, NULL, 1, 0, &moved), "items is NULL");
    INVALID(weir_queue_recv_batch(queue, &item, 0, 0, &moved), "count is 0");
    INVALID(weir_queue_recv_batch(queue, &item, (size_t)-1, 0, &moved), "count");
    INVALID(weir_queue_recv_batch(queue, &item, 1, 0, NULL), "received is NULL");
    INVALID(weir_queue_stats(queue, NULL), "stats is NULL");
    INVALID(weir_queue_fd(queue, NULL), "fd is NULL");
    INVALID(weir_queue_set_limit(queue, 0), "limit");
    INVALID(weir_queue_set_limit(queue, 5), "limit");
    INVALID(weir_queue_set_limit(unbounded, 5), "limit");
    INVALID(weir_timer_stop(queue), "not a timer");
    INVALID(weir_timer_reset(queue, 1), "not a timer");
    INVALID(weir_timer_skipped(queue, &skipped), "not a timer");
    weir_queue_stats_t stats = queue_stats(queue);
    CHECK(stats.accepted == 1 && stats.queued == 1 && stats.rejected == 0 && stats.limit == 4);
    weir_queue_free(queue);
    weir_queue_free(unbounded);
}

static void bad_calls_on_a_timer(void) {
    OK(weir_timer_tick(AGES, &made));
    INVALID(weir_queue_send(made, NULL, 0), "is a timer");
    INVALID(weir_queue_send_batch(made, &item, 1, 0, &moved), "is a timer");
    INVALID(weir_queue_set_limit(made, 1), "is a timer");
    INVALID(weir_select(&(weir_case_t){.queue = made, .op = WEIR_SEND}, 1, 0, &moved), "is a timer");
    INVALID(weir_timer_reset(made, 0), "period");
    INVALID(weir_timer_skipped(made, NULL), "skipped is NULL");
    weir_queue_free(made);
}

#ifndef _WIN32
static void a_capacity_that_memory_cannot_hold(void) {
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){512 << 20, 512 << 20}));
    CHECK_EQ(weir_queue_new(1 << 26, NULL, &made), ENOMEM);
}
#endif

int main(void) {
    RUN(a_null_queue);
    RUN(bad_options);
    RUN(bad_calls_on_a_queue);
    RUN(bad_calls_on_a_timer);
    RUN_ON_LINUX(a_capacity_that_memory_cannot_hold);
    return 0;
}
