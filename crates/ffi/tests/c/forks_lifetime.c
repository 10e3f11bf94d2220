/* Forks beside a shutdown, and in a child process. */

#include "forks_fixtures.h"

static pool_t pool, stopped;

static void check_refused(pool_t *by, int error) {
    CHECK_EQ(pool_fork_join(by, log_run, NULL, log_run, NULL), error);
    CHECK_EQ(pool_fork_for(by, 0, 9, 1, log_chunk, NULL), error);
    CHECK_EQ(pool_fork_for(by, 0, 0, 0, log_chunk, NULL), error);
    CHECK_EQ(counter_get(&ran.length), 0);
}

static void check_stopped(void *by) { check_refused(by, EPIPE); }

static void a_pool_that_is_not_running_calls_nothing(void) {
    check_stopped(&pool);
    OK(pool_init(&pool, 2));
    OK(join_with_steal(&pool, check_stopped, check_stopped, &stopped));
    OK(pool_shutdown(&pool));
    check_stopped(&pool);

    OK(pool_init(&pool, 1));
    OK(join_with_steal(&pool, check_tree_and_loop, check_tree_and_loop, &pool));
    OK(pool_shutdown(&pool));
}

static void fork_after_the_hold(void *hold) {
    be_held(hold);
    check_tree_and_loop(&pool);
    log_run(ITEM(1));
}

static void *hold_the_first_half(void *hold) {
    return ITEM(join_with_steal(&pool, fork_after_the_hold, nothing, hold));
}

static void *hold_the_stolen_half(void *hold) {
    return ITEM(join_with_steal(&pool, nothing, fork_after_the_hold, hold));
}

static void a_recursion_that_a_shutdown_overtakes_completes(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 2));
    pthread_t caller = start_thread(hold_the_first_half, &hold);
    counter_await(&hold.held, 1);
    OK(pool_shutdown(&pool));
    check_stopped(&pool);
    let_go(&hold);
    OK(join_thread(caller));
    LOGGED(ran, "1");
}

static void a_shutdown_waits_for_a_stolen_half(void) {
    int (*const shutdowns[])(pool_t *, int64_t) = {pool_shutdown_timeout, pool_shutdown_now};
    for (int i = 0; i < 2; i++) {
        hold_t hold = HOLD_INIT;
        OK(pool_init(&pool, 2));
        pthread_t caller = start_thread(hold_the_stolen_half, &hold);
        counter_await(&hold.held, 1);
        CHECK_EQ(shutdowns[i](&pool, BRIEFLY), ETIMEDOUT);
        let_go(&hold);
        OK(shutdowns[i](&pool, WEIR_FOREVER));
        LOGGED(ran, "1");
        OK(join_thread(caller));
    }
}

/* Each call either is refused at the top or completes, which the checks inside the halves see to. */
static void *fork_until_refused(void *rounds) {
    int result;
    while ((result = pool_fork_join(&pool, check_tree, &pool, check_loop, &pool)) == 0) count(rounds);
    return ITEM(result);
}

static void forks_may_race_with_a_shutdown(void) {
    for (int round = 0; round < 40; round++) {
        counter_t rounds = COUNTER_INIT;
        pthread_t callers[2];
        OK(pool_init(&pool, 1 + round % 3));
        for (int i = 0; i < 2; i++) callers[i] = start_thread(fork_until_refused, &rounds);
        counter_await(&rounds, round % 4);
        OK(round % 2 ? pool_shutdown(&pool) : pool_shutdown_now(&pool, WEIR_FOREVER));
        for (int i = 0; i < 2; i++) CHECK_EQ(join_thread(callers[i]), EPIPE);
    }
}

static void shut_down_and_fork(void *own_pool) {
    OK(pool_shutdown(own_pool));
    check_tree_and_loop(own_pool);
}

static void a_half_on_an_outside_caller_may_shut_the_pool_down(void) {
    OK(pool_init(&pool, 2));
    OK(join_with_steal(&pool, shut_down_and_fork, check_tree_and_loop, &pool));
    check_stopped(&pool);

    /* Here the second half has not started, and is not lost. */
    hold_t hold = HOLD_INIT;
    let_go(&hold);
    OK(pool_init(&pool, 2));
    OK(pool_pause(&pool));
    OK(pool_fork_join(&pool, shut_down_and_fork, &pool, fork_after_the_hold, &hold));
    LOGGED(ran, "1");
    check_stopped(&pool);
}

static void fork_on_the_first_pool(void *other) {
    OK(pool_shutdown(&pool));
    OK(pool_fork_join(other, check_tree_and_loop, &pool, check_tree_and_loop, &pool));
}

static void a_fork_that_has_begun_completes_through_another_pool(void) {
    pool_t other;
    OK(pool_init(&pool, 1));
    OK(pool_init(&other, 1));
    OK(pool_fork_join(&pool, fork_on_the_first_pool, &other, nothing, NULL));
    OK(pool_shutdown(&other));
}

static void check_deadlock_is_refused(void *own_pool) {
    CHECK_EQ(pool_wait(own_pool, WEIR_FOREVER), EDEADLK);
    CHECK_EQ(pool_shutdown(own_pool), EDEADLK);
    CHECK_EQ(pool_shutdown_now(own_pool, WEIR_FOREVER), EDEADLK);
}

static void have_the_caller_check(void *own_pool) {
    OK(join_with_steal(own_pool, nothing, check_deadlock_is_refused, own_pool));
}

static void a_stolen_half_cannot_shut_the_pool_down(void) {
    OK(pool_init(&pool, 1));
    OK(join_with_steal(&pool, nothing, check_deadlock_is_refused, &pool));
    /* Nor if its thief is no worker, since a worker is then waiting for it. */
    OK(join_with_steal(&pool, nothing, have_the_caller_check, &pool));
    OK(pool_submit(&pool, log_run, ITEM(1)));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
}

#ifndef _WIN32
static void check_inherited(void) { check_refused(&pool, ECHILD); }

static void check_in_a_child(void *unused) {
    (void)unused;
    in_a_child(check_inherited);
}

static void a_child_process_is_refused(void) {
    OK(pool_init(&pool, 2));
    check_tree_and_loop(&pool);
    check_in_a_child(NULL);
    OK(join_with_steal(&pool, check_in_a_child, nothing, NULL));
    OK(join_with_steal(&pool, nothing, check_in_a_child, NULL));
    OK(pool_shutdown(&pool));
}

static pid_t child;

static void start_a_child_and_return(void *hold) {
    CHECK((child = fork_safely()) >= 0);
    if (child == 0) alarm(WATCHDOG_SECONDS);
    else let_go(hold);
}

static void a_child_does_not_wait_for_a_half_that_stayed_in_the_parent(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 1));
    int result = join_with_steal(&pool, start_a_child_and_return, be_held, &hold);
    CHECK_EQ(result, child == 0 ? ECHILD : 0);
    if (child == 0) _exit(0);
    join_child(child);
    OK(pool_shutdown(&pool));
}
#endif

int main(void) {
    RUN(a_pool_that_is_not_running_calls_nothing);
    RUN(a_recursion_that_a_shutdown_overtakes_completes);
    RUN(a_shutdown_waits_for_a_stolen_half);
    RUN(forks_may_race_with_a_shutdown);
    RUN(a_half_on_an_outside_caller_may_shut_the_pool_down);
    RUN(a_fork_that_has_begun_completes_through_another_pool);
    RUN(a_stolen_half_cannot_shut_the_pool_down);
    RUN_ON_LINUX(a_child_process_is_refused);
    RUN_ON_LINUX(a_child_does_not_wait_for_a_half_that_stayed_in_the_parent);
    return 0;
}
