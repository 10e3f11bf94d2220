/* Shutdown, and what a pool_t answers before, during and after it. */

#include "pool_fixtures.h"

static pool_t pool;

/* Every call that needs a running pool gives this result. */
static void check_refuses(int result) {
    void *args[] = {NULL};
    size_t accepted;
    CHECK_EQ(pool_submit(&pool, log_run, NULL), result);
    CHECK_EQ(pool_submit_timeout(&pool, log_run, NULL, 0), result);
    CHECK_EQ(pool_submit_with(&pool, log_run, NULL, NULL, AGES), result);
    CHECK_EQ(pool_submit_batch(&pool, log_run, args, 1, AGES, &accepted), result);
    CHECK_EQ(pool_wait(&pool, WEIR_FOREVER), result);
    CHECK_EQ(pool_resize(&pool, 2), result);
    CHECK_EQ(pool_pause(&pool), result);
    CHECK_EQ(pool_resume(&pool), result);
}

static void check_shutdowns(int result) {
    CHECK_EQ(pool_shutdown(&pool), result);
    CHECK_EQ(pool_shutdown_timeout(&pool, 0), result);
    CHECK_EQ(pool_shutdown_now(&pool, WEIR_FOREVER), result);
    CHECK_EQ(pool_detach(&pool), result);
}

static void check_stopped(int completed) {
    check_refuses(EPIPE);
    check_shutdowns(0);
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.accepted, completed);
    CHECK_EQ(stats.completed, completed);
    CHECK_EQ(stats.rejected + stats.dropped + stats.queued + stats.running + stats.workers, 0);
}

static void zeros_a_failed_start_and_a_shutdown_all_leave_it_stopped(void) {
    check_stopped(0);
    for (int tasks = 3; tasks > 0; tasks--) {
        counter_t done = COUNTER_INIT;
        OK(pool_init(&pool, 2));
        for (int i = 0; i < tasks; i++) OK(pool_submit(&pool, count, &done));
        OK(pool_shutdown(&pool));
        check_stopped(tasks);
    }
    memset(&pool, 0xff, sizeof pool);
    CHECK_EQ(pool_init(&pool, -1), EINVAL);
    check_stopped(0);
}

static void ten_thousand_pools_leave_nothing(void) {
#ifndef _WIN32
    int descriptors = open_descriptors();
#endif
    counter_t done = COUNTER_INIT;
    for (int i = 0; i < 10000; i++) {
        if (i % 100 == 0) set_watchdog(WATCHDOG_SECONDS); /* slow is not hung */
        OK(pool_init(&pool, 1 + i % 2));
        OK(pool_submit(&pool, count, &done));
        OK(pool_shutdown(&pool));
    }
    CHECK_EQ(counter_get(&done), 10000);
#ifndef _WIN32
    CHECK_EQ(open_descriptors(), descriptors);
#endif
    AWAIT(live_threads() == 1);
}

static void submit_a_chain(void *number) {
    log_run(number);
    if (NUMBER(number) < 4) OK(pool_submit(&pool, submit_a_chain, ITEM(NUMBER(number) + 1)));
}

static void tasks_submit_while_a_shutdown_drains(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 1));
    hold_workers(&pool, &hold, 1);
    OK(pool_submit(&pool, submit_a_chain, ITEM(1)));
    CHECK_EQ(pool_shutdown_timeout(&pool, 0), EAGAIN);
    CHECK_EQ(pool_shutdown_timeout(&pool, BRIEFLY), ETIMEDOUT);
    CHECK_EQ(pool_submit(&pool, log_run, ITEM(9)), EPIPE);
    CHECK_EQ(stats_of(&pool).queued, 1);
    let_go(&hold);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1 2 3 4");
}

static void be_held_then_refused(void *hold) {
    be_held(hold);
    CHECK_EQ(pool_submit(&pool, log_run, ITEM(9)), EPIPE);
}

static void *submit_blocked(void *unused) {
    (void)unused;
    return ITEM(pool_submit(&pool, log_run, ITEM(8)));
}

static void an_immediate_shutdown_cancels_each_queued_task_once(void) {
    log_t dropped = LOG_INIT;
    hold_t hold = HOLD_INIT;
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = 3,
                              .on_drop = log_dropped_task, .context = &dropped};
    OK(pool_init_with(&pool, &options));
    OK(pool_submit(&pool, be_held_then_refused, &hold));
    counter_await(&hold.held, 1);
    for (int i = 1; i <= 3; i++) OK(pool_submit(&pool, log_run, ITEM(i)));
    pthread_t submitter = start_thread(submit_blocked, NULL);
    CHECK_EQ(pool_shutdown_timeout(&pool, BRIEFLY), ETIMEDOUT);
    CHECK_EQ(join_thread(submitter), EPIPE);
    CHECK_EQ(pool_shutdown_now(&pool, BRIEFLY), ETIMEDOUT);
    CHECK_EQ(stats_of(&pool).dropped_cancelled, 3);
    let_go(&hold);
    OK(pool_shutdown_now(&pool, WEIR_FOREVER));
    LOGGED(ran, "");
    LOGGED(dropped, "1c 2c 3c");
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.accepted, 4);
    CHECK_EQ(stats.rejected, 2);
    CHECK_EQ(stats.completed, 1);
    CHECK_EQ(stats.dropped, 3);
}

static void *submit_until_refused(void *done) {
    long accepted = 0;
    int result;
    while ((result = pool_submit(&pool, count, done)) == 0) accepted++;
    CHECK_EQ(result, EPIPE);
    for (int i = 0; i < 20; i++) CHECK(stats_of(&pool).accepted >= (uint64_t)accepted);
    return ITEM(accepted);
}

static void *shut_down(void *unused) {
    OK(pool_shutdown(&pool));
    CHECK_EQ(stats_of(&pool).queued, 0);
    return unused;
}

static void any_call_may_race_with_shutdowns(void) {
    pool_options_t options = {.size = sizeof options, .workers = 2, .capacity = 8};
    for (int round = 0; round < 200; round++) {
        counter_t done = COUNTER_INIT;
        set_watchdog(WATCHDOG_SECONDS);
        OK(pool_init_with(&pool, &options));
        pthread_t first = start_thread(submit_until_refused, &done);
        pthread_t second = start_thread(submit_until_refused, &done);
        counter_await(&done, round);
        pthread_t rival = start_thread(shut_down, NULL);
        shut_down(NULL);
        long accepted = join_thread(first) + join_thread(second);
        join_thread(rival);
        CHECK_EQ(counter_get(&done), accepted);
        CHECK_EQ(stats_of(&pool).completed, accepted);
    }
}

#ifndef _WIN32
static void check_inherited(void) { check_refuses(ECHILD); }

static void use_a_pool_in_the_child(void) {
    pool_stats_t stats = {.size = sizeof stats};
    check_refuses(ECHILD);
    check_shutdowns(ECHILD);
    CHECK_EQ(pool_stats(&pool, &stats), ECHILD);
    OK(pool_init(&pool, 1));
    in_a_child(check_inherited);
    OK(pool_submit(&pool, log_run, ITEM(7)));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "7");
}

static void check_stopped_after_two(void) { check_stopped(2); }

static void a_forked_child_is_refused_and_makes_its_own(void) {
    hold_t hold = HOLD_INIT;
    OK(pool_init(&pool, 2));
    in_a_child(use_a_pool_in_the_child);
    hold_workers(&pool, &hold, 2);
    in_a_child(use_a_pool_in_the_child);
    let_go(&hold);
    OK(pool_shutdown(&pool));
    in_a_child(check_stopped_after_two);
}

static pid_t parent_process, child_process;

/* Ends the child with its only thread, without the sanitizers' checks at exit. */
static void exit_at_once(void *unused) {
    (void)unused;
    _exit(0);
}

static void fork_and_return(void *hold) {
    pthread_key_t key;
    be_held(hold);
    child_process = fork_safely();
    CHECK(child_process >= 0);
    if (child_process != 0) return;
    OK(pthread_key_create(&key, exit_at_once));
    OK(pthread_setspecific(key, hold));
}

static void count_in_the_parent(void *counter) {
    CHECK_EQ(getpid(), parent_process);
    count(counter);
}

static void a_child_that_returns_from_the_task_that_forked_runs_no_other(void) {
    hold_t hold = HOLD_INIT;
    counter_t tasks = COUNTER_INIT;
    parent_process = getpid();
    OK(pool_init(&pool, 1));
    OK(pool_submit(&pool, fork_and_return, &hold));
    for (int i = 0; i < 5; i++) OK(pool_submit(&pool, count_in_the_parent, &tasks));
    let_go(&hold);
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&tasks), 5);
    join_child(child_process);
}
#endif

/* On 32-bit x86 a pool_t may lie 4 bytes past a multiple of 8. */
static void any_alignment_that_c_allows_will_do(void) {
    struct {
        uint32_t before;
        pool_t pool;
        uint32_t after;
    } __attribute__((aligned(64))) odd = {.before = 1, .after = 2};
    counter_t done = COUNTER_INIT;
    OK(pool_init(&odd.pool, 1));
    OK(pool_submit(&odd.pool, count, &done));
    OK(pool_shutdown(&odd.pool));
    CHECK_EQ(stats_of(&odd.pool).completed, 1);
    CHECK(odd.before == 1 && odd.after == 2);
}

int main(void) {
    RUN(any_alignment_that_c_allows_will_do);
    RUN(zeros_a_failed_start_and_a_shutdown_all_leave_it_stopped);
    RUN(ten_thousand_pools_leave_nothing);
    RUN(tasks_submit_while_a_shutdown_drains);
    RUN(an_immediate_shutdown_cancels_each_queued_task_once);
    RUN(any_call_may_race_with_shutdowns);
    RUN_ON_LINUX(a_forked_child_is_refused_and_makes_its_own);
    RUN_ON_LINUX(a_child_that_returns_from_the_task_that_forked_runs_no_other);
    /* A program may exit with a pool still running. */
    return pool_init(&pool, 2);
}
