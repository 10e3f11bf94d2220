/* pool_fork_join. */

#include "forks_fixtures.h"

static pool_t pool, other;

static void a_recursion_reaches_each_leaf_once(void) {
    for (int workers = 1; workers <= 4; workers++) {
        OK(pool_init(&pool, workers));
        for (int round = 0; round < 20; round++) check_tree(&pool);
        OK(pool_shutdown(&pool));
    }
}

static void tasks_fork_under_every_policy(void) {
    for (int overflow = WEIR_BLOCK; overflow <= WEIR_CALLER_RUNS; overflow++) {
        pool_options_t options = {
            .size = sizeof options, .workers = 3, .overflow = overflow, .capacity = 4};
        OK(pool_init_with(&pool, &options));
        for (int i = 0; i < 4; i++) OK(pool_submit(&pool, check_tree, &pool));
        OK(pool_shutdown(&pool));
        CHECK_EQ(stats_of(&pool).completed, 4);
    }
}

static void *check_trees(void *unused) {
    for (int round = 0; round < 20; round++) check_tree(&pool);
    return unused;
}

static void several_threads_fork_at_once(void) {
    pthread_t threads[4];
    OK(pool_init(&pool, 2));
    for (int i = 0; i < 4; i++) threads[i] = start_thread(check_trees, NULL);
    for (int i = 0; i < 4; i++) join_thread(threads[i]);
    OK(pool_shutdown(&pool));
}

static void note_first(void *threads) { ((pthread_t *)threads)[0] = pthread_self(); }

static void note_second(void *threads) { ((pthread_t *)threads)[1] = pthread_self(); }

static void check_steal(void *from_pool) {
    pthread_t threads[2];
    OK(join_with_steal(from_pool, note_first, note_second, threads));
    CHECK(pthread_equal(threads[0], pthread_self()));
    CHECK(!pthread_equal(threads[1], pthread_self()));
}

static void an_idle_worker_takes_the_second_half(void) {
    OK(pool_init(&pool, 1));
    for (int round = 0; round < 100; round++) check_steal(&pool);
#ifndef _WIN32
    AWAIT(threads_awake() <= 1 + foreign_threads); /* a sleeping one, too */
#endif
    check_steal(&pool);

    OK(pool_resize(&pool, 2));
    OK(pool_submit(&pool, check_steal, &pool));
    OK(pool_wait(&pool, WEIR_FOREVER));
    OK(pool_shutdown(&pool));
}

static void an_elastic_pool_starts_a_worker_for_a_half(void) {
    OK(pool_init_with(&pool, &(pool_options_t){.size = sizeof(pool_options_t), .max_workers = 2}));
    CHECK_EQ(stats_of(&pool).workers, 0);
    check_steal(&pool);
    OK(pool_shutdown(&pool));
}

/* The only worker is in the outer half, so nobody but the caller can take the inner one. */
static void a_waiting_caller_takes_a_fork_from_inside_its_half(void) {
    OK(pool_init(&pool, 1));
    for (int round = 0; round < 100; round++) OK(join_with_steal(&pool, nothing, check_steal, &pool));
    OK(pool_shutdown(&pool));
}

static void check_halves_run_in_order(void) {
    OK(pool_fork_join(&pool, log_run, ITEM(1), log_run, ITEM(2)));
    LOGGED(ran, "1 2");
    check_tree(&pool);
}

static void the_caller_runs_both_halves_on_a_full_pool(void) {
    hold_t hold = HOLD_INIT;
    pool_options_t options = {
        .size = sizeof options, .workers = 2, .overflow = WEIR_FAIL, .capacity = 1};
    OK(pool_init_with(&pool, &options));
    hold_workers(&pool, &hold, 2);
    OK(pool_submit(&pool, log_run, ITEM(3)));
    CHECK_EQ(pool_submit(&pool, log_run, ITEM(4)), EAGAIN);
    check_halves_run_in_order();
    let_go(&hold);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "3");
}

static void the_caller_runs_both_halves_on_a_paused_pool(void) {
    OK(pool_init(&pool, 2));
    OK(pool_pause(&pool));
    OK(pool_submit(&pool, log_run, ITEM(3)));
    check_halves_run_in_order();
    OK(pool_shutdown(&pool));
    LOGGED(ran, "3");
}

static void steal_from_the_other_pool(void *unused) {
    (void)unused;
    OK(join_with_steal(&other, check_tree, check_tree, &pool));
}

static void forks_of_two_pools_nest(void) {
    OK(pool_init(&pool, 2));
    OK(pool_init(&other, 2));
    for (int round = 0; round < 10; round++) {
        check_tree_across(&pool, &other);
        OK(join_with_steal(&pool, steal_from_the_other_pool, steal_from_the_other_pool, NULL));
    }
    OK(pool_shutdown(&other));
    OK(pool_shutdown(&pool));
}

static void expect_cancelled(void *expected) { CHECK_EQ(!!pool_is_cancelled(), NUMBER(expected)); }

static void cancel_from_this_half(void *token) {
    expect_cancelled(ITEM(0));
    OK(pool_token_cancel(token));
    expect_cancelled(ITEM(1));
    OK(join_with_steal(&pool, expect_cancelled, expect_cancelled, ITEM(1)));
}

static void fork_and_be_cancelled(void *token) {
    OK(join_with_steal(&pool, nothing, cancel_from_this_half, token));
}

static void a_stolen_half_sees_its_task_cancelled(void) {
    pool_submit_options_t options = {.size = sizeof options};
    OK(pool_init(&pool, 2));
    OK(pool_token_new(&options.token));
    OK(pool_submit_with(&pool, fork_and_be_cancelled, options.token, &options, WEIR_FOREVER));
    OK(pool_wait(&pool, WEIR_FOREVER));
    CHECK(pool_token_is_cancelled(options.token));
    /* The workers have not kept that answer. */
    OK(join_with_steal(&pool, expect_cancelled, expect_cancelled, ITEM(0)));
    pool_token_free(options.token);
    OK(pool_shutdown(&pool));
}

static void check_nothing_is_counted(void *unused) {
    pool_stats_t stats = stats_of(&pool);
    (void)unused;
    CHECK_EQ(stats.accepted + stats.rejected + stats.completed + stats.dropped, 0);
    CHECK_EQ(stats.queued + stats.running + stats.peak, 0);
    CHECK_EQ(stats.busy_ns, 0);
}

static void forks_are_in_no_statistic(void) {
    OK(pool_init(&pool, 2));
    OK(join_with_steal(&pool, check_tree_and_loop, check_tree_and_loop, &pool));
    OK(join_with_steal(&pool, nothing, check_nothing_is_counted, NULL));
    OK(pool_shutdown(&pool));
    check_nothing_is_counted(NULL);
}

static void check_bad_input(void *unused) {
    INVALID(pool_fork_join(NULL, log_run, unused, log_run, unused), "pool is NULL");
    INVALID(pool_fork_join(&pool, NULL, unused, log_run, unused), "a is NULL");
    INVALID(pool_fork_join(&pool, log_run, unused, NULL, unused), "b is NULL");
}

static void bad_input_is_refused_and_nothing_is_called(void) {
    OK(pool_init(&pool, 1));
    check_bad_input(NULL);
    OK(join_with_steal(&pool, check_bad_input, check_bad_input, NULL));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "");
}

int main(void) {
    RUN(a_recursion_reaches_each_leaf_once);
    RUN(tasks_fork_under_every_policy);
    RUN(several_threads_fork_at_once);
    RUN(an_idle_worker_takes_the_second_half);
    RUN(an_elastic_pool_starts_a_worker_for_a_half);
    RUN(a_waiting_caller_takes_a_fork_from_inside_its_half);
    RUN(the_caller_runs_both_halves_on_a_full_pool);
    RUN(the_caller_runs_both_halves_on_a_paused_pool);
    RUN(forks_of_two_pools_nest);
    RUN(a_stolen_half_sees_its_task_cancelled);
    RUN(forks_are_in_no_statistic);
    RUN(bad_input_is_refused_and_nothing_is_called);
    return 0;
}
