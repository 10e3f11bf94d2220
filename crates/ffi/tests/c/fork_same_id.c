/* The first process of a PID namespace has the id 1. So has its child in a namespace of its own.
 * Needs Linux. */

#include "pool_fixtures.h"

#include <sched.h>

static pool_t inherited, made_in_handler;
static int handler_is_armed, handler_result = -1;

static void make_a_pool(void) {
    if (handler_is_armed) handler_result = pool_init(&made_in_handler, 1);
}

static void check_that_it_works(pool_t *pool) {
    counter_t tasks = COUNTER_INIT;
    OK(pool_submit(pool, count, &tasks));
    OK(pool_shutdown(pool));
    CHECK_EQ(counter_get(&tasks), 1);
}

static void be_the_child(void) {
    pool_t own;
    CHECK_EQ(getpid(), 1);
    CHECK_EQ(pool_submit(&inherited, log_run, NULL), ECHILD);
    CHECK_EQ(pool_wait(&inherited, 0), ECHILD);
    CHECK_EQ(pool_shutdown(&inherited), ECHILD);
    if (handler_is_armed) {
        OK(handler_result);
        check_that_it_works(&made_in_handler);
    }
    OK(pool_init(&own, 1));
    check_that_it_works(&own);
    CHECK_EQ(pool_submit(&inherited, log_run, NULL), ECHILD);
}

static int with_handler;

static void be_the_parent(void) {
    CHECK_EQ(getpid(), 1);
    /* This is registered before Weir's handler, and so runs before it. */
    OK(pthread_atfork(NULL, NULL, make_a_pool));
    OK(pool_init(&inherited, 1));
    handler_is_armed = with_handler;
    OK(unshare(CLONE_NEWPID));
    in_a_child(be_the_child);
    check_that_it_works(&inherited);
}

static void enter_a_namespace(void) {
    if (unshare(CLONE_NEWPID) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) {
        fputs("skipped: a PID namespace needs a privilege\n", stderr);
        return;
    }
    in_a_child(be_the_parent);
}

static void a_child_with_its_parents_id_is_refused(void) { in_a_child(enter_a_namespace); }

static void its_earlier_fork_handler_can_make_a_pool(void) {
    with_handler = 1;
    in_a_child(enter_a_namespace);
}

int main(void) {
    RUN(a_child_with_its_parents_id_is_refused);
    RUN(its_earlier_fork_handler_can_make_a_pool);
    return 0;
}
