/* Tasks and probes for the pool tests. Include it instead of harness.h. */

#ifndef POOL_FIXTURES_H
#define POOL_FIXTURES_H

#include "fixtures.h"

static log_t ran = LOG_INIT;

/* A task that logs its argument in `ran`. */
static inline void log_run(void *number) { log_add(&ran, NUMBER(number), ""); }

/* The same as log_drop, for a pool whose tasks are log_run. */
static inline void log_dropped_task(pool_task_fn task, void *arg, int reason, void *log) {
    CHECK(task == log_run);
    log_drop(arg, reason, log);
}

/* A task that adds one to a counter_t. */
static inline void count(void *counter) { counter_add((counter_t *)counter, 1); }

static inline pool_stats_t stats_of(pool_t *pool) {
    pool_stats_t stats = {.size = sizeof stats};
    OK(pool_stats(pool, &stats));
    return stats;
}

#endif /* POOL_FIXTURES_H */
