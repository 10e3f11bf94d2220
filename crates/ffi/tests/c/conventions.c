/* Error texts, time, the version and out-parameters. */

#include "harness.h"

#include <limits.h>

static void every_int_has_a_text(void) {
    const int results[] = {0,      EINVAL, EAGAIN,   ETIMEDOUT, EPIPE,  EDEADLK,
                           ENOMEM, ECHILD, EMSGSIZE, ECANCELED, INT_MIN};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        for (size_t j = 0; j < i; j++)
            CHECK(strcmp(weir_strerror(results[i]), weir_strerror(results[j])) != 0);
    OK(strcmp(weir_strerror(INT_MAX), "unknown error"));
    OK(strcmp(weir_last_error(), ""));
}

static void time_is_64_bit_and_monotonic(void) {
    struct timespec now;
    int64_t before = weir_now();
    OK(clock_gettime(CLOCK_MONOTONIC, &now));
    int64_t between = now.tv_sec * WEIR_SECOND + now.tv_nsec;
    CHECK(before <= between && between <= weir_now());
    CHECK_EQ(5000000 * WEIR_MICROSECOND, 5 * WEIR_SECOND);
    CHECK_EQ(5000 * WEIR_MILLISECOND, 5000000000LL);
}

static void header_and_library_have_one_version(void) {
    char parts[32];
    snprintf(parts, sizeof parts, "%d.%d.%d", WEIR_VERSION_MAJOR, WEIR_VERSION_MINOR,
             WEIR_VERSION_PATCH);
    OK(strcmp(weir_version(), WEIR_VERSION));
    OK(strcmp(weir_version(), parts));
}

/* Sets `made` to something else first. */
#define STORES_NULL(made, call) CHECK((made = ITEM(8), call) == EINVAL && made == NULL)

static void a_call_that_fails_to_make_something_stores_null(void) {
    weir_stage_t unsized = {0};
    pool_group_t *group;
    weir_queue_t *queue;
    weir_stream_t *stream;
    weir_monitor_t *monitor;
    weir_publisher_t *publisher;
    weir_inlet_t *inlet;
    char *text;
    STORES_NULL(group, pool_group_new(NULL, NULL, &group));
    STORES_NULL(queue, weir_queue_new(SIZE_MAX - 1, NULL, &queue));
    STORES_NULL(queue, weir_timer_tick(0, &queue));
    STORES_NULL(stream, weir_stream_range(0, -1, &stream));
    STORES_NULL(stream, weir_stream_generate(NULL, NULL, &stream));
    STORES_NULL(stream, weir_stream_from_queue(NULL, NULL, &stream));
    STORES_NULL(stream, weir_stream_from_publisher(NULL, 1, NULL, &stream));
    STORES_NULL(stream, weir_stream_inlet(1, NULL, NULL, &stream));
    STORES_NULL(inlet, weir_stream_inlet(1, NULL, &inlet, NULL));
    STORES_NULL(monitor, weir_stream_monitor(NULL, &monitor));
    STORES_NULL(publisher, weir_publisher_new(&unsized, &publisher));
    STORES_NULL(publisher, weir_stream_share(NULL, NULL, &publisher));
    STORES_NULL(text, weir_metrics_text(NULL, 1, &text));
}

int main(void) {
    RUN(every_int_has_a_text);
    RUN(time_is_64_bit_and_monotonic);
    RUN(header_and_library_have_one_version);
    RUN(a_call_that_fails_to_make_something_stores_null);
    return 0;
}
