/* Groups: waiting, errors, limits, dropped jobs and lifetimes. */

#include "pool_fixtures.h"

static pool_t pool;
static pool_group_t *group;
static log_t dropped = LOG_INIT;

/* Logs its argument in `ran`, and fails with it if it is negative. */
static int job(void *number) {
    log_run(number);
    return NUMBER(number) < 0 ? (int)NUMBER(number) : 0;
}

static int held_job(void *hold) {
    be_held(hold);
    return 0;
}

static void log_dropped_job(pool_job_fn function, void *arg, int reason, void *log) {
    CHECK(function == job);
    log_drop(arg, reason, log);
}

static void never_called(pool_task_fn task, void *arg, int reason, void *context) {
    (void)task, (void)arg, (void)reason, (void)context;
    CHECK(!"a job reached the pool's drop handler");
}

static void start(int workers, int overflow, int limit, int collect_all) {
    pool_options_t options = {.size = sizeof options, .workers = workers, .overflow = overflow,
                              .capacity = 3, .on_drop = never_called};
    pool_group_options_t rules = {.size = sizeof rules, .limit = limit, .collect_all = collect_all,
                                  .on_drop = log_dropped_job, .context = &dropped};
    OK(pool_init_with(&pool, &options));
    OK(pool_group_new(&pool, &rules, &group));
}

static void submit(long number) { OK(pool_group_submit(group, job, ITEM(number), WEIR_FOREVER)); }

static void start_held_job(hold_t *hold) {
    OK(pool_group_submit(group, held_job, hold, WEIR_FOREVER));
    counter_await(&hold->held, 1);
}

/* Waits, frees the group and the pool, and returns the first error. */
static int finish(void) {
    int first_error = 12345;
    OK(pool_group_wait(group, WEIR_FOREVER, &first_error));
    pool_group_free(group);
    OK(pool_shutdown(&pool));
    return first_error;
}

static void a_wait_ends_when_the_jobs_have(void) {
    hold_t hold = HOLD_INIT;
    start(2, WEIR_BLOCK, 0, 0);
    OK(pool_group_wait(group, 0, NULL));
    start_held_job(&hold);
    CHECK_EQ(pool_group_wait(group, 0, NULL), EAGAIN);
    CHECK_EQ(pool_group_wait(group, BRIEFLY, NULL), ETIMEDOUT);
    let_go(&hold);
    OK(pool_group_wait(group, AGES, NULL));
    CHECK_EQ(stats_of(&pool).completed, 1);
    submit(1);
    CHECK_EQ(finish(), 0);
    LOGGED(ran, "1");
}

static void the_first_error_drops_the_rest(void) {
    hold_t hold = HOLD_INIT;
    int first_error;
    start(1, WEIR_BLOCK, 0, 0);
    start_held_job(&hold);
    submit(-7), submit(-8), submit(1);
    let_go(&hold);
    OK(pool_group_wait(group, WEIR_FOREVER, &first_error));
    CHECK_EQ(first_error, -7);
    submit(2);
    CHECK_EQ(stats_of(&pool).failed, 1);
    CHECK_EQ(finish(), -7);
    LOGGED(ran, "-7");
    LOGGED(dropped, "-8c 1c 2c");
}

static void collect_all_keeps_every_error(void) {
    int errors[3] = {0, 0, 99};
    size_t count;
    start(4, WEIR_BLOCK, 1, 1);
    submit(1), submit(-2), submit(3), submit(-4), submit(-5);
    OK(pool_group_wait(group, WEIR_FOREVER, NULL));
    OK(pool_group_errors(group, NULL, 0, &count));
    CHECK_EQ(count, 3);
    OK(pool_group_errors(group, errors, 2, &count));
    CHECK(count == 3 && errors[0] == -2 && errors[1] == -4 && errors[2] == 99);
    CHECK_EQ(finish(), -2);
    LOGGED(ran, "1 -2 3 -4 -5");
}

static void jobs_over_the_limit_meet_the_policy(void) {
    const struct {
        int overflow, result, first_error;
        const char *ran, *dropped;
    } cases[] = {
        {WEIR_BLOCK, ETIMEDOUT, 0, "1 2 3", ""},
        {WEIR_CALLER_RUNS, ETIMEDOUT, 0, "1 2 3", ""},
        {WEIR_FAIL, EAGAIN, 0, "1 2 3", ""},
        {WEIR_DROP_NEWEST, 0, ECANCELED, "1 2 3", "4o"},
        {WEIR_DROP_OLDEST, 0, ECANCELED, "2 3 4", "1o"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        hold_t hold = HOLD_INIT;
        counter_t passed = COUNTER_INIT;
        start(2, cases[i].overflow, 1, 0);
        start_held_job(&hold);
        submit(1), submit(2);
        OK(pool_submit(&pool, count, &passed)); /* the other worker is free, and takes them all */
        counter_await(&passed, 1);
        submit(3);
        CHECK_EQ(pool_group_submit(group, job, ITEM(4), BRIEFLY), cases[i].result);
        CHECK_EQ(stats_of(&pool).queued, 3);
        let_go(&hold);
        CHECK_EQ(finish(), cases[i].first_error);
        LOGGED(ran, cases[i].ran);
        LOGGED(dropped, cases[i].dropped);
    }
}

static void a_cancel_or_an_immediate_shutdown_drops_the_queued_jobs(void) {
    for (int shut_down = 0; shut_down < 2; shut_down++) {
        hold_t hold = HOLD_INIT;
        start(1, WEIR_BLOCK, 0, 0);
        start_held_job(&hold);
        submit(1), submit(2);
        if (shut_down)
            CHECK_EQ(pool_shutdown_now(&pool, 0), EAGAIN);
        else
            OK(pool_group_cancel(group));
        LOGGED(dropped, "1c 2c");
        CHECK_EQ(pool_group_wait(group, BRIEFLY, NULL), ETIMEDOUT);
        let_go(&hold);
        CHECK_EQ(finish(), ECANCELED);
    }
}

static int await_cancel(void *started) {
    count(started);
    AWAIT(pool_is_cancelled());
    return 0;
}

static void a_token_cancels_the_group(void) {
    counter_t started = COUNTER_INIT;
    pool_group_options_t options = {.size = sizeof options};
    OK(pool_init(&pool, 1));
    OK(pool_token_new(&options.token));
    OK(pool_group_new(&pool, &options, &group));
    OK(pool_group_submit(group, await_cancel, &started, 0));
    submit(1);
    counter_await(&started, 1);
    OK(pool_token_cancel(options.token));
    pool_token_free(options.token);
    CHECK_EQ(finish(), ECANCELED);
    LOGGED(ran, "");
}

static int count_down(void *number) {
    CHECK_EQ(pool_group_wait(group, WEIR_FOREVER, NULL), EDEADLK);
    log_run(number);
    return NUMBER(number) ? pool_group_submit(group, count_down, ITEM(NUMBER(number) - 1), 0) : 0;
}

static void jobs_go_on_using_a_group_that_was_freed(void) {
    start(2, WEIR_BLOCK, 1, 0);
    OK(pool_pause(&pool));
    OK(pool_group_submit(group, count_down, ITEM(3), 0));
    pool_group_free(group);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "3 2 1 0");
}

static int free_own_group(void *own) {
    pool_group_free(own);
    return 0;
}

/* The only worker runs the child inside its wait, so the group is freed in mid-wait. */
static int wait_for_a_child_that_frees(void *unused) {
    pool_group_t *children;
    int first_error = -1;
    (void)unused;
    OK(pool_group_new(&pool, NULL, &children));
    OK(pool_group_submit(children, free_own_group, children, WEIR_FOREVER));
    OK(pool_group_wait(children, WEIR_FOREVER, &first_error));
    return first_error;
}

static void a_job_may_free_the_group_that_is_waited_for(void) {
    start(1, WEIR_BLOCK, 0, 0);
    OK(pool_group_submit(group, wait_for_a_child_that_frees, NULL, WEIR_FOREVER));
    CHECK_EQ(finish(), 0);
}

static int wait_for_a_child(void *number) {
    pool_group_t *children;
    int first_error;
    OK(pool_group_new(&pool, NULL, &children));
    OK(pool_group_submit(children, job, number, WEIR_FOREVER));
    OK(pool_group_wait(children, WEIR_FOREVER, &first_error));
    pool_group_free(children);
    return first_error;
}

static void the_only_worker_waits_for_a_child(void) {
    start(1, WEIR_BLOCK, 0, 0);
    OK(pool_group_submit(group, wait_for_a_child, ITEM(-3), 0));
    CHECK_EQ(finish(), -3);
    LOGGED(ran, "-3");
}

static void a_group_outlives_its_pool_t(void) {
    pool_group_t *unmade;
    start(1, WEIR_BLOCK, 0, 0);
    OK(pool_shutdown(&pool));
    CHECK_EQ(pool_group_new(&pool, NULL, &unmade), EPIPE);
    memset(&pool, 0xff, sizeof pool);
    CHECK_EQ(pool_group_submit(group, job, NULL, 0), EPIPE);
    OK(pool_group_wait(group, 0, NULL));
    pool_group_free(group);
}

#ifndef _WIN32
static void a_forked_child_is_refused(void) {
    int status;
    start(1, WEIR_BLOCK, 0, 0);
    pid_t child = fork_safely();
    if (child == 0) {
        CHECK_EQ(pool_group_submit(group, job, NULL, 0), ECHILD);
        CHECK_EQ(pool_group_wait(group, WEIR_FOREVER, NULL), ECHILD);
        CHECK_EQ(pool_group_cancel(group), ECHILD);
        pool_group_free(group);
        CHECK_EQ(pool_group_new(&pool, NULL, &group), ECHILD);
        _exit(0);
    }
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    CHECK_EQ(finish(), 0);
}
#endif

static void bad_input_is_refused(void) {
    pool_group_options_t negative = {.size = sizeof negative, .limit = -1}, unsized = {0};
    pool_group_t *unmade;
    size_t count;
    start(1, WEIR_BLOCK, 0, 0);
    INVALID(pool_group_new(NULL, NULL, &unmade), "pool");
    INVALID(pool_group_new(&pool, NULL, NULL), "group");
    INVALID(pool_group_new(&pool, &negative, &unmade), "limit is -1");
    INVALID(pool_group_new(&pool, &unsized, &unmade), "options->size");
    INVALID(pool_group_submit(NULL, job, NULL, 0), "group");
    INVALID(pool_group_submit(group, NULL, NULL, 0), "job");
    INVALID(pool_group_wait(NULL, 0, NULL), "group");
    INVALID(pool_group_cancel(NULL), "group");
    INVALID(pool_group_errors(group, NULL, 1, &count), "errors");
    INVALID(pool_group_errors(group, NULL, 0, NULL), "count");
    pool_group_free(NULL);
    CHECK_EQ(finish(), 0);
}

int main(void) {
    RUN(a_wait_ends_when_the_jobs_have);
    RUN(the_first_error_drops_the_rest);
    RUN(collect_all_keeps_every_error);
    RUN(jobs_over_the_limit_meet_the_policy);
    RUN(a_cancel_or_an_immediate_shutdown_drops_the_queued_jobs);
    RUN(a_token_cancels_the_group);
    RUN(jobs_go_on_using_a_group_that_was_freed);
    RUN(a_job_may_free_the_group_that_is_waited_for);
    RUN(the_only_worker_waits_for_a_child);
    RUN(a_group_outlives_its_pool_t);
    RUN_ON_LINUX(a_forked_child_is_refused);
    RUN(bad_input_is_refused);
    return 0;
}
