/* A program's own fork handler may run before Weir's, and make the child's pool. Needs Linux. */

#include "fixtures.h"

static pool_t pool;
static int restarted = -1;

static void restart_pool(void) { restarted = pool_init(&pool, 2); }

static void mark(void *flag) { *(int *)flag = 1; }

static void use_the_new_pool(void) {
    int ran = 0;
    OK(restarted);
    OK(pool_submit(&pool, mark, &ran));
    OK(pool_shutdown(&pool));
    CHECK(ran);
}

static void a_pool_made_in_an_earlier_fork_handler_works(void) {
    OK(pthread_atfork(NULL, NULL, restart_pool));
    OK(pool_init(&pool, 2));
    OK(pool_shutdown(&pool));
    in_a_child(use_the_new_pool);
}

int main(void) {
    RUN(a_pool_made_in_an_earlier_fork_handler_works);
    return 0;
}
