/* Fair keys: each has its own order, limit and counters, and one key's flood costs no other. */

#include "pool_fixtures.h"

enum { NOISY = 7, QUIET = 8 };

static pool_t pool;
static log_t drops = LOG_INIT;

#define START(...)                                                                         \
    OK(pool_init_with(&pool, &(pool_options_t){.size = sizeof(pool_options_t), .fair = 1, \
                                               __VA_ARGS__}))
#define LOGGING_DROPS .on_drop = log_dropped_task, .context = &drops
#define WITH(...) (&(pool_submit_options_t){.size = sizeof(pool_submit_options_t), __VA_ARGS__})

static int submit(uint64_t key, long number, int64_t timeout_ns) {
    return pool_submit_with(&pool, log_run, ITEM(number), WITH(.key = key), timeout_ns);
}

static pool_stats_t stats_of_key(uint64_t key) {
    pool_stats_t stats = {.size = sizeof stats};
    OK(pool_key_stats(&pool, key, &stats));
    return stats;
}

static int reason_of(pool_handle_t *handle) {
    int reason;
    OK(pool_handle_wait(handle, WEIR_FOREVER, &reason));
    pool_handle_free(handle);
    return reason;
}

static void note(void *flag) { *(int *)flag = 1; }

/* In a paused pool of 8 slots the noisy key gets tasks 1 to 4, and is then at its limit. */
static void start_with_a_full_key(int overflow) {
    START(.workers = 1, .capacity = 8, .overflow = overflow, LOGGING_DROPS);
    OK(pool_pause(&pool));
    for (long i = 1; i <= 4; i++) OK(submit(NOISY, i, 0));
}

static void the_quiet_key_is_served(void) {
    int served = 0;
    OK(pool_submit_with(&pool, note, &served, WITH(.key = QUIET), 0));
    CHECK(!served);
    OK(pool_shutdown(&pool));
    CHECK(served);
}

static void fail_refuses_only_the_full_key(void) {
    start_with_a_full_key(WEIR_FAIL);
    CHECK_EQ(submit(NOISY, 5, WEIR_FOREVER), EAGAIN);
    the_quiet_key_is_served();
    LOGGED(ran, "1 2 3 4");
}

static void drop_newest_drops_only_from_the_full_key(void) {
    start_with_a_full_key(WEIR_DROP_NEWEST);
    OK(submit(NOISY, 5, 0));
    the_quiet_key_is_served();
    LOGGED(ran, "1 2 3 4");
    LOGGED(drops, "5o");
}

static void drop_oldest_spares_an_older_task_of_another_key(void) {
    int served = 0;
    START(.workers = 1, .capacity = 9, .overflow = WEIR_DROP_OLDEST, LOGGING_DROPS);
    OK(pool_pause(&pool));
    OK(pool_submit_with(&pool, note, &served, WITH(.key = QUIET), 0));
    for (long i = 1; i <= 6; i++) OK(submit(NOISY, i, 0));
    OK(pool_shutdown(&pool));
    CHECK(served);
    LOGGED(drops, "1o 2o");
    LOGGED(ran, "3 4 5 6");
}

static void the_caller_runs_the_oldest_task_of_its_full_key(void) {
    start_with_a_full_key(WEIR_CALLER_RUNS);
    OK(submit(NOISY, 5, WEIR_FOREVER));
    LOGGED(ran, "1");
    the_quiet_key_is_served();
    LOGGED(ran, "2 3 4 5");
}

static void *submit_a_fifth(void *unused) {
    (void)unused;
    return ITEM(submit(NOISY, 5, WEIR_FOREVER));
}

static void block_holds_only_the_full_keys_submitters(void) {
    int served = 0;
    start_with_a_full_key(WEIR_BLOCK);
    CHECK_EQ(submit(NOISY, 5, BRIEFLY), ETIMEDOUT);
    int64_t blocked = stats_of(&pool).blocked_ns;
    pthread_t waiter = start_thread(submit_a_fifth, NULL);
    AWAIT(stats_of(&pool).blocked_ns > blocked);
    OK(pool_submit_with(&pool, note, &served, WITH(.key = QUIET), 0));
    OK(pool_resume(&pool));
    OK(join_thread(waiter));
    OK(pool_shutdown(&pool));
    CHECK(served);
    LOGGED(ran, "1 2 3 4 5");
}

static void a_handle_a_token_and_a_deadline_drop_keyed_tasks(void) {
    pool_handle_t *cancelled, *late, *kept;
    pool_token_t *token;
    int64_t soon = weir_now() + BRIEFLY;
    START(.workers = 1, LOGGING_DROPS);
    OK(pool_set_key_name(&pool, NOISY, "noisy"));
    OK(pool_token_new(&token));
    OK(pool_pause(&pool));
    OK(pool_submit_with(&pool, log_run, ITEM(1), WITH(.key = NOISY, .handle = &cancelled), 0));
    OK(pool_submit_with(&pool, log_run, ITEM(2), WITH(.key = NOISY, .token = token), 0));
    OK(pool_handle_cancel(cancelled));
    OK(pool_token_cancel(token));
    CHECK_EQ(stats_of_key(NOISY).queued, 0);
    OK(pool_submit_with(&pool, log_run, ITEM(3),
                        WITH(.key = NOISY, .deadline_ns = soon, .handle = &late), 0));
    OK(pool_submit_with(&pool, log_run, ITEM(4), WITH(.key = NOISY, .handle = &kept), 0));
    let_pass(2 * BRIEFLY);
    OK(pool_resume(&pool));
    CHECK_EQ(reason_of(cancelled), WEIR_CANCELLED);
    CHECK_EQ(reason_of(late), WEIR_EXPIRED);
    CHECK_EQ(reason_of(kept), 0);
    OK(pool_wait(&pool, WEIR_FOREVER));

    pool_stats_t stats = stats_of_key(NOISY);
    CHECK_EQ(stats.accepted, 4);
    CHECK_EQ(stats.completed, 1);
    CHECK_EQ(stats.dropped_cancelled, 2);
    CHECK_EQ(stats.dropped_expired, 1);
    pool_token_free(token);
    OK(pool_shutdown(&pool));
    LOGGED(drops, "1c 2c 3e");
    LOGGED(ran, "4");
}

static void check_key_limit_of_two(void) {
    hold_t hold = HOLD_INIT;
    pool_handle_t *other;
    for (int i = 0; i < 5; i++) OK(pool_submit_with(&pool, be_held, &hold, WITH(.key = NOISY), 0));
    counter_await(&hold.held, 2);
    OK(pool_submit_with(&pool, log_run, ITEM(1), WITH(.key = QUIET, .handle = &other), 0));
    CHECK_EQ(reason_of(other), 0);
    CHECK_EQ(stats_of(&pool).queued, 3);
    CHECK_EQ(counter_get(&hold.held), 2);
    let_go(&hold);
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&hold.held), 5);
    LOGGED(ran, "1");
}

static void a_key_limit_leaves_workers_for_other_keys(void) {
    START(.workers = 4, .key_limit = 2);
    check_key_limit_of_two();
}

static void an_elastic_pool_grows_for_another_key(void) {
    START(.max_workers = 4, .key_limit = 2);
    check_key_limit_of_two();
}

static void key_zero_is_exempt_from_the_key_limit(void) {
    hold_t hold = HOLD_INIT;
    START(.workers = 3, .key_limit = 1);
    hold_workers(&pool, &hold, 3);
    let_go(&hold);
    OK(pool_shutdown(&pool));
}

static long next_in_order[3];

static void check_order(void *number) {
    CHECK_EQ(NUMBER(number) / 3, next_in_order[NUMBER(number) % 3]++);
}

static void a_key_limit_of_one_keeps_each_keys_order(void) {
    START(.workers = 4, .key_limit = 1, .capacity = 16);
    for (long i = 0; i < 3000; i++) {
        uint64_t key = UINT64_MAX - (uint64_t)(i % 3);
        OK(pool_submit_with(&pool, check_order, ITEM(i), WITH(.key = key), WEIR_FOREVER));
    }
    OK(pool_shutdown(&pool));
    for (int i = 0; i < 3; i++) CHECK_EQ(next_in_order[i], 1000);
}

static void wait_for_each_key(void *same_key) {
    pool_handle_t *other, **same = same_key;
    OK(pool_submit_with(&pool, log_run, ITEM(2), WITH(.key = NOISY, .handle = same), 0));
    CHECK_EQ(pool_handle_wait(*same, WEIR_FOREVER, NULL), EDEADLK);
    OK(pool_submit_with(&pool, log_run, ITEM(1), WITH(.key = QUIET, .handle = &other), 0));
    CHECK_EQ(reason_of(other), 0);
}

static void a_wait_for_a_task_that_must_follow_is_refused(void) {
    for (int workers = 1; workers <= 2; workers++) {
        pool_handle_t *same;
        START(.workers = workers, .key_limit = 1);
        OK(pool_submit_with(&pool, wait_for_each_key, &same, WITH(.key = NOISY), 0));
        OK(pool_wait(&pool, WEIR_FOREVER));
        CHECK_EQ(reason_of(same), 0);
        OK(pool_shutdown(&pool));
        LOGGED(ran, "1 2");
    }
}

static void delayed_and_periodic_tasks_keep_to_their_key(void) {
    hold_t hold = HOLD_INIT;
    counter_t runs = COUNTER_INIT;
    START(.workers = 3, .key_limit = 1);
    OK(pool_set_key_name(&pool, NOISY, "noisy"));
    OK(pool_submit_with(&pool, be_held, &hold, WITH(.key = NOISY), 0));
    counter_await(&hold.held, 1);
    OK(pool_schedule(&pool, count, &runs, POOL_FIXED_DELAY, BRIEFLY, WITH(.key = NOISY)));
    OK(pool_submit_with(&pool, count, &runs, WITH(.key = NOISY, .delay_ns = BRIEFLY), 0));
    OK(pool_submit_with(&pool, count, &runs, WITH(.key = NOISY, .delay_ns = AGES), 0));
    AWAIT(stats_of_key(NOISY).queued == 2);
    CHECK_EQ(stats_of_key(NOISY).scheduled, 1);
    CHECK_EQ(counter_get(&runs), 0);
    let_go(&hold);
    AWAIT(stats_of_key(NOISY).completed >= 5);
    OK(pool_shutdown(&pool));
}

static void a_name_brings_counters_and_metrics(void) {
    char name[] = "acme", *text;
    start_with_a_full_key(WEIR_FAIL);
    OK(pool_set_key_name(&pool, NOISY, name));
    name[0] = 'x'; /* it was copied */
    CHECK_EQ(submit(NOISY, 5, 0), EAGAIN);
    CHECK_EQ(stats_of_key(NOISY).queued, 4);
    CHECK_EQ(stats_of_key(NOISY).rejected, 1);
    OK(weir_metrics_text(&(weir_named_t){.name = "jobs", .pool = &pool}, 1, &text));
    CHECK(strstr(text, "weir_pool_key_queued{name=\"jobs\",key=\"acme\"} 4\n"));
    free(text);

    OK(pool_set_key_name(&pool, NOISY, "renamed"));
    OK(pool_set_key_name(&pool, QUIET, "acme"));
    OK(pool_resume(&pool));
    OK(pool_wait(&pool, WEIR_FOREVER));
    CHECK_EQ(stats_of_key(NOISY).completed, 4);
    CHECK_EQ(stats_of_key(QUIET).accepted, 0);
    OK(pool_set_key_name(&pool, NOISY, NULL));
    INVALID(pool_key_stats(&pool, NOISY, &(pool_stats_t){.size = sizeof(pool_stats_t)}), "name");
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1 2 3 4");
}

static void the_top_keys_come_most_first_and_fit_the_array(void) {
    hold_t hold = HOLD_INIT;
    pool_key_load_t top[4] = {[2] = {.key = 99}};
    size_t found;
    START(.workers = 1);
    OK(pool_submit_with(&pool, be_held, &hold, WITH(.key = 3), 0));
    counter_await(&hold.held, 1);
    for (uint64_t key = 1; key <= 3; key++)
        for (uint64_t i = 0; i < key; i++) OK(submit(key, 0, 0));
    OK(pool_top_keys(&pool, top, 2, &found));
    CHECK_EQ(found, 2);
    CHECK(top[0].key == 3 && top[0].queued == 3 && top[0].running == 1);
    CHECK(top[1].key == 2 && top[1].queued == 2 && top[1].running == 0);
    CHECK_EQ(top[2].key, 99);
    OK(pool_top_keys(&pool, top, 4, &found));
    CHECK_EQ(found, 3);
    OK(pool_top_keys(&pool, NULL, 0, &found));
    CHECK_EQ(found, 0);
    let_go(&hold);
    AWAIT(pool_top_keys(&pool, top, 4, &found) == 0 && found == 0);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "0 0 0 0 0 0");
}

static void take_a_while(void *number) {
    let_pass(BRIEFLY);
    log_run(number);
}

/* The weights are so far apart that no stall of the machine could make up for them. */
static void a_heavier_key_gets_more_of_the_time(void) {
    START(.workers = 1);
    OK(pool_set_key_weight(&pool, 2, INT32_MAX));
    OK(pool_pause(&pool));
    for (long key = 1; key <= 2; key++)
        for (int i = 0; i < 10; i++)
            OK(pool_submit_with(&pool, take_a_while, ITEM(key), WITH(.key = (uint64_t)key), 0));
    OK(pool_shutdown(&pool));
    CHECK(strstr(ran.text, "2 1 1 1 1 1 1 1"));
    ran = (log_t)LOG_INIT;
}

int main(void) {
    RUN(fail_refuses_only_the_full_key);
    RUN(drop_newest_drops_only_from_the_full_key);
    RUN(drop_oldest_spares_an_older_task_of_another_key);
    RUN(the_caller_runs_the_oldest_task_of_its_full_key);
    RUN(block_holds_only_the_full_keys_submitters);
    RUN(a_handle_a_token_and_a_deadline_drop_keyed_tasks);
    RUN(a_key_limit_leaves_workers_for_other_keys);
    RUN(an_elastic_pool_grows_for_another_key);
    RUN(key_zero_is_exempt_from_the_key_limit);
    RUN(a_key_limit_of_one_keeps_each_keys_order);
    RUN(a_wait_for_a_task_that_must_follow_is_refused);
    RUN(delayed_and_periodic_tasks_keep_to_their_key);
    RUN(a_name_brings_counters_and_metrics);
    RUN(the_top_keys_come_most_first_and_fit_the_array);
    RUN(a_heavier_key_gets_more_of_the_time);
    return 0;
}
