/* After a shutdown, pool_stats gives every figure as it last stood. */

#include "pool_fixtures.h"

static pool_t pool;
static counter_t tasks = COUNTER_INIT;

static void take_a_while(void *unused) {
    (void)unused;
    let_pass(BRIEFLY);
}

static int fail(void *unused) {
    (void)unused;
    return 1;
}

/* Shuts the idle pool down, checks that only `workers` falls, and returns the figures. */
static pool_stats_t final_stats(void) {
    OK(pool_wait(&pool, WEIR_FOREVER));
    pool_stats_t before = stats_of(&pool);
    before.workers = 0;
    for (int shutdowns = 0; shutdowns < 2; shutdowns++) {
        OK(pool_shutdown(&pool));
        pool_stats_t after = stats_of(&pool);
        /* A worker may stop its clock just after pool_wait has returned. */
        if (shutdowns == 0) before.busy_ns = after.busy_ns;
        OK(memcmp(&before, &after, sizeof after));
    }
    return stats_of(&pool);
}

static void drops_by_reason_the_peak_and_the_limit_stay(void) {
    hold_t hold = HOLD_INIT;
    pool_options_t options = {
        .size = sizeof options, .workers = 1, .capacity = 5, .overflow = WEIR_DROP_NEWEST};
    pool_submit_options_t late = {.size = sizeof late, .deadline_ns = weir_now() + BRIEFLY};
    OK(pool_init_with(&pool, &options));
    hold_workers(&pool, &hold, 1);
    for (int i = 0; i < 2; i++) OK(pool_submit_with(&pool, count, &tasks, &late, 0));
    for (int i = 0; i < 3; i++) OK(pool_submit(&pool, count, &tasks));
    /* Whether an expired task still takes room is not what is tested here. */
    AWAIT(pool_submit(&pool, count, &tasks) == 0 && stats_of(&pool).dropped_overflow == 3);
    let_pass(BRIEFLY);
    let_go(&hold);

    pool_stats_t stats = final_stats();
    CHECK_EQ(stats.dropped_overflow, 3);
    CHECK_EQ(stats.dropped_expired, 2);
    CHECK_EQ(stats.dropped, 5);
    CHECK_EQ(stats.peak, 5);
    CHECK_EQ(stats.limit, 5);
}

static void failures_blocked_time_and_percentiles_stay(void) {
    hold_t hold = HOLD_INIT;
    pool_group_t *group;
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = 1};
    OK(pool_init_with(&pool, &options));
    hold_workers(&pool, &hold, 1);
    OK(pool_submit(&pool, take_a_while, NULL));
    CHECK_EQ(pool_submit_timeout(&pool, count, &tasks, BRIEFLY), ETIMEDOUT);
    let_go(&hold);
    for (int i = 0; i < 100; i++) OK(pool_submit(&pool, take_a_while, NULL));
    OK(pool_group_new(&pool, NULL, &group));
    OK(pool_group_submit(group, fail, NULL, WEIR_FOREVER));
    OK(pool_wait(&pool, WEIR_FOREVER));
    pool_group_free(group);

    pool_stats_t stats = final_stats();
    CHECK_EQ(stats.failed, 1);
    CHECK_EQ(stats.rejected, 1);
    CHECK(stats.blocked_ns > 0);
    CHECK(stats.busy_ns >= 100 * BRIEFLY);
    CHECK(stats.wait.p50_ns > 0 && stats.wait.max_ns >= stats.wait.p99_ns);
    CHECK(stats.run.p50_ns > 0 && stats.run.max_ns >= stats.run.p99_ns);
}

static void what_the_shutdown_drops_is_counted_and_an_init_starts_afresh(void) {
    pool_submit_options_t later = {.size = sizeof later, .delay_ns = AGES};
    OK(pool_init(&pool, 1));
    OK(pool_submit_with(&pool, count, &tasks, &later, 0));
    OK(pool_shutdown_now(&pool, WEIR_FOREVER));
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.dropped_cancelled, 1);
    CHECK_EQ(stats.scheduled, 0);
    CHECK(stats.limit == UINT64_MAX);

    OK(pool_init_with(&pool, NULL));
    stats = final_stats();
    CHECK_EQ(stats.dropped_cancelled, 0);
    CHECK_EQ(stats.limit, 1024);
}

int main(void) {
    RUN(drops_by_reason_the_peak_and_the_limit_stay);
    RUN(failures_blocked_time_and_percentiles_stay);
    RUN(what_the_shutdown_drops_is_counted_and_an_init_starts_afresh);
    return 0;
}
