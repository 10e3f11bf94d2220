/* Logs, and shorthands for queues. Include it instead of harness.h. */

#ifndef FIXTURES_H
#define FIXTURES_H

#include "harness.h"
#include "process.h"

/* Numbers in the order they were logged, such as the tasks that ran or the items dropped. */
typedef struct log_t {
    counter_t length;
    char text[256];
} log_t;

#define LOG_INIT {COUNTER_INIT, ""}

static inline void log_add(log_t *log, long number, const char *suffix) {
    pthread_mutex_lock(&log->length.lock);
    size_t used = strlen(log->text);
    snprintf(log->text + used, sizeof log->text - used, "%s%ld%s", used ? " " : "", number, suffix);
    pthread_mutex_unlock(&log->length.lock);
    counter_add(&log->length, 1);
}

/* The log reads like this. It is then emptied. */
#define LOGGED(log, expected) check_log(&(log), expected, __FILE__, __LINE__)

static inline void check_log(log_t *log, const char *expected, const char *file, int line) {
    if (strcmp(log->text, expected) != 0) {
        fprintf(stderr, "%s:%d: %s: logged \"%s\", not \"%s\"\n", file, line, current_test,
                log->text, expected);
        _exit(1);
    }
    log->text[0] = '\0';
    log->length.value = 0;
}

/* A queue's drop handler. Its context is a log, where an item 7 that expired reads "7e". */
static inline void log_drop(void *item, int reason, void *log) {
    CHECK(reason == WEIR_OVERFLOW || reason == WEIR_EXPIRED || reason == WEIR_CANCELLED);
    log_add((log_t *)log, NUMBER(item),
            reason == WEIR_OVERFLOW ? "o" : reason == WEIR_EXPIRED ? "e" : "c");
}

static inline void let_pass(int64_t time_ns) {
    int64_t until = weir_now() + time_ns;
    AWAIT(weir_now() > until);
}

static inline weir_queue_t *new_queue(size_t capacity, const weir_queue_options_t *options) {
    weir_queue_t *queue;
    OK(weir_queue_new(capacity, options, &queue));
    return queue;
}

static inline long take(weir_queue_t *queue) {
    void *item;
    OK(weir_queue_recv(queue, &item, WEIR_FOREVER));
    return NUMBER(item);
}

static inline int try_take(weir_queue_t *queue, int64_t timeout_ns) {
    void *item;
    return weir_queue_recv(queue, &item, timeout_ns);
}

static inline weir_queue_stats_t queue_stats(weir_queue_t *queue) {
    weir_queue_stats_t stats = {.size = sizeof stats};
    OK(weir_queue_stats(queue, &stats));
    return stats;
}

#endif /* FIXTURES_H */
