/* What a pool does when it is full, or when tasks wait too long. */

#include "pool_fixtures.h"

static pool_t pool;
static log_t dropped = LOG_INIT;
static hold_t hold;

/* Starts a pool whose one worker is held. */
static void start_held(pool_options_t options) {
    options.size = sizeof options;
    options.workers = 1;
    options.context = &dropped;
    if (!options.on_drop) options.on_drop = log_dropped_task;
    hold = (hold_t)HOLD_INIT;
    OK(pool_init_with(&pool, &options));
    hold_workers(&pool, &hold, 1);
}

/* The same, with tasks 1, 2 and 3 filling the queue. */
static void start_full(int overflow) {
    start_held((pool_options_t){.capacity = 3, .overflow = overflow});
    for (int i = 1; i <= 3; i++) OK(pool_submit_timeout(&pool, log_run, ITEM(i), 0));
}

static void finish(const char *expect_ran, const char *expect_dropped, int rejected) {
    let_go(&hold);
    OK(pool_shutdown(&pool));
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.rejected, rejected);
    CHECK_EQ(stats.dropped, counter_get(&dropped.length));
    CHECK_EQ(stats.accepted, stats.completed + stats.dropped);
    LOGGED(ran, expect_ran);
    LOGGED(dropped, expect_dropped);
}

static void *submit_four(void *unused) {
    (void)unused;
    return ITEM(pool_submit(&pool, log_run, ITEM(4)));
}

static void block_waits_for_room(void) {
    start_full(WEIR_BLOCK);
    CHECK_EQ(pool_submit_timeout(&pool, log_run, ITEM(8), 0), EAGAIN);
    int timeouts = 0;
    pool_stats_t stats;
    do { /* a call that is preempted past its deadline never blocks */
        CHECK(timeouts++ < 100);
        CHECK_EQ(pool_submit_timeout(&pool, log_run, ITEM(9), BRIEFLY), ETIMEDOUT);
        stats = stats_of(&pool);
    } while (stats.blocked_ns == 0);
    CHECK_EQ(stats.limit, 3);
    CHECK_EQ(stats.peak, 3);
    pthread_t submitter = start_thread(submit_four, NULL);
    let_go(&hold);
    OK(join_thread(submitter));
    finish("1 2 3 4", "", 1 + timeouts);
}

static void drop_newest(void) {
    start_full(WEIR_DROP_NEWEST);
    OK(pool_submit(&pool, log_run, ITEM(4)));
    OK(pool_submit_timeout(&pool, log_run, ITEM(5), 0));
    CHECK_EQ(stats_of(&pool).dropped_overflow, 2);
    finish("1 2 3", "4o 5o", 0);
}

static void drop_oldest(void) {
    start_full(WEIR_DROP_OLDEST);
    OK(pool_submit(&pool, log_run, ITEM(4)));
    OK(pool_submit_timeout(&pool, log_run, ITEM(5), 0));
    finish("3 4 5", "1o 2o", 0);
}

static void fail_never_waits(void) {
    start_full(WEIR_FAIL);
    CHECK_EQ(pool_submit(&pool, log_run, ITEM(4)), EAGAIN);
    CHECK_EQ(pool_submit_timeout(&pool, log_run, ITEM(5), AGES), EAGAIN);
    finish("1 2 3", "", 2);
}

static void caller_runs_except_in_a_try(void) {
    start_full(WEIR_CALLER_RUNS);
    OK(pool_submit(&pool, log_run, ITEM(4)));
    CHECK_EQ(pool_submit_timeout(&pool, log_run, ITEM(5), 0), EAGAIN);
    finish("4 1 2 3", "", 1);
}

static void the_default_capacity_is_1024(void) {
    counter_t done = COUNTER_INIT;
    start_held((pool_options_t){0});
    for (int i = 0; i < 1024; i++) OK(pool_submit_timeout(&pool, count, &done, 0));
    CHECK_EQ(pool_submit_timeout(&pool, count, &done, 0), EAGAIN);
    finish("", "", 1);
    CHECK_EQ(counter_get(&done), 1024);
}

static void submit_many(void *done) {
    for (int i = 0; i < 100; i++) OK(pool_submit(&pool, count, done));
}

static void a_task_is_not_blocked_by_its_own_full_pool(void) {
    counter_t done = COUNTER_INIT;
    start_held((pool_options_t){.capacity = 1});
    OK(pool_submit(&pool, submit_many, &done));
    finish("", "", 0);
    CHECK_EQ(counter_get(&done), 100);
}

static void resubmit(pool_task_fn task, void *arg, int reason, void *log) {
    CHECK_EQ(pool_submit(&pool, task, arg), EAGAIN);
    CHECK_EQ(pool_wait(&pool, WEIR_FOREVER), EDEADLK);
    log_drop(arg, reason, log);
}

static void a_drop_handler_is_refused_by_its_full_pool(void) {
    start_held((pool_options_t){.capacity = 1, .overflow = WEIR_DROP_NEWEST, .on_drop = resubmit});
    OK(pool_submit(&pool, log_run, ITEM(1)));
    OK(pool_submit(&pool, log_run, ITEM(2)));
    finish("1", "2o", 1);
}

static void a_task_past_max_wait_never_starts(void) {
    pool_options_t options = {.size = sizeof options, .workers = 1, .max_wait_ns = BRIEFLY,
                              .on_drop = log_dropped_task, .context = &dropped};
    OK(pool_init_with(&pool, &options));
    OK(pool_pause(&pool));
    OK(pool_submit(&pool, log_run, ITEM(1)));
    let_pass(2 * BRIEFLY);
    OK(pool_resume(&pool));
    OK(pool_wait(&pool, WEIR_FOREVER));
    CHECK_EQ(stats_of(&pool).dropped_expired, 1);
    finish("", "1e", 0);
}

static void a_task_past_its_deadline_never_starts(void) {
    const int64_t deadlines[] = {weir_now() + BRIEFLY, weir_now() + AGES, 0, WEIR_FOREVER, -1};
    start_held((pool_options_t){0});
    for (int i = 0; i < 5; i++) {
        pool_submit_options_t options = {.size = sizeof options, .deadline_ns = deadlines[i]};
        OK(pool_submit_with(&pool, log_run, ITEM(i), &options, WEIR_FOREVER));
    }
    OK(pool_submit_with(&pool, log_run, ITEM(5), NULL, 0));
    let_pass(2 * BRIEFLY);
    finish("1 2 3 5", "0e 4e", 0);
}

static void target_wait_keeps_the_limit_low_while_nothing_is_served(void) {
    counter_t done = COUNTER_INIT;
    start_held((pool_options_t){.capacity = 1000, .target_wait_ns = WEIR_MILLISECOND});
    int accepted = 0;
    while (pool_submit_timeout(&pool, count, &done, 0) == 0) accepted++;
    CHECK(accepted >= 1 && accepted < 1000);
    CHECK(stats_of(&pool).limit < 1000);
    finish("", "", 1);
    CHECK_EQ(counter_get(&done), accepted);
}

static int submit_at(int priority, int number) {
    pool_submit_options_t options = {.size = sizeof options, .priority = priority};
    return pool_submit_with(&pool, log_run, ITEM(number), &options, 0);
}

static void each_priority_has_its_own_queue(void) {
    start_held((pool_options_t){.capacity = 2, .priorities = 1});
    OK(submit_at(POOL_PRIORITY_LOW, 5));
    OK(submit_at(POOL_PRIORITY_LOW, 6));
    CHECK_EQ(submit_at(POOL_PRIORITY_LOW, 7), EAGAIN);
    OK(submit_at(POOL_PRIORITY_NORMAL, 3));
    OK(pool_submit(&pool, log_run, ITEM(4)));
    OK(submit_at(POOL_PRIORITY_HIGH, 1));
    OK(submit_at(POOL_PRIORITY_HIGH, 2));
    finish("1 2 3 4 5 6", "", 1);
}

enum { LINKS = 100000 };

static void do_nothing(void *unused) { (void)unused; }

/* Fills the pool, and then submits the next link. */
static void chain_link(void *links) {
    if (counter_add(links, 1) == LINKS) return;
    int result = pool_submit_timeout(&pool, do_nothing, NULL, 0);
    CHECK(result == 0 || result == EAGAIN);
    OK(pool_submit(&pool, chain_link, links));
}

static void a_chain_under_caller_runs_needs_little_stack(void) {
    counter_t links = COUNTER_INIT;
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = 1,
                              .overflow = WEIR_CALLER_RUNS, .stack_size = 512 << 10};
    OK(pool_init_with(&pool, &options));
    OK(pool_submit(&pool, chain_link, &links));
    OK(pool_shutdown(&pool));
    CHECK_EQ(counter_get(&links), LINKS);
}

enum { CHILDREN = 20 };

/* Submits more than fits, outstays max_wait_ns, and waits for the last of them. */
static void submit_late_children(void *hold) {
    pool_handle_t *handle;
    pool_submit_options_t options = {.size = sizeof options, .handle = &handle};
    int reason;
    be_held(hold);
    for (int i = 1; i < CHILDREN; i++) OK(pool_submit(&pool, log_run, ITEM(i)));
    OK(pool_submit_with(&pool, log_run, ITEM(CHILDREN), &options, WEIR_FOREVER));
    let_pass(2 * BRIEFLY);
    OK(pool_handle_wait(handle, WEIR_FOREVER, &reason));
    CHECK_EQ(reason, WEIR_EXPIRED);
    pool_handle_free(handle);
}

static void max_wait_holds_for_a_tasks_children_even_in_a_drain(void) {
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = 4,
                              .max_wait_ns = BRIEFLY};
    /* A delayed task cannot expire before it starts. */
    pool_submit_options_t surely = {.size = sizeof surely, .delay_ns = WEIR_MICROSECOND};
    for (int is_draining = 0; is_draining < 2; is_draining++) {
        hold_t hold = HOLD_INIT;
        OK(pool_init_with(&pool, &options));
        OK(pool_submit_with(&pool, submit_late_children, &hold, &surely, 0));
        counter_await(&hold.held, 1);
        if (is_draining) CHECK_EQ(pool_shutdown_timeout(&pool, BRIEFLY), ETIMEDOUT);
        let_go(&hold);
        if (!is_draining) OK(pool_wait(&pool, WEIR_FOREVER));
        OK(pool_shutdown(&pool));
        LOGGED(ran, "");
        CHECK_EQ(stats_of(&pool).dropped_expired, CHILDREN);
    }
}

int main(void) {
    RUN(block_waits_for_room);
    RUN(drop_newest);
    RUN(drop_oldest);
    RUN(fail_never_waits);
    RUN(caller_runs_except_in_a_try);
    RUN(a_chain_under_caller_runs_needs_little_stack);
    RUN(the_default_capacity_is_1024);
    RUN(a_task_is_not_blocked_by_its_own_full_pool);
    RUN(a_drop_handler_is_refused_by_its_full_pool);
    RUN(a_task_past_max_wait_never_starts);
    RUN(max_wait_holds_for_a_tasks_children_even_in_a_drain);
    RUN(a_task_past_its_deadline_never_starts);
    RUN(target_wait_keeps_the_limit_low_while_nothing_is_served);
    RUN(each_priority_has_its_own_queue);
    return 0;
}
