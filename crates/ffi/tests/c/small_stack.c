/* A pool can be made and used by a thread that has little stack. */

#include "workout.h"

#include <limits.h>

#ifdef _WIN32
#define PTHREAD_STACK_MIN 0
#endif

#if defined(DEBUG_LIBRARY) || defined(__SANITIZE_ADDRESS__)
#define STACK (128 << 10) /* what musl gives a thread by default */
#else
#define STACK (32 << 10)
#endif

static void on_a_small_stack(void *(*body)(void *)) {
    pthread_attr_t attributes;
    pthread_t thread;
    /* On aarch64, glibc allows no less than 128 KiB. */
    long least = PTHREAD_STACK_MIN;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstacksize(&attributes, STACK > least ? STACK : least));
    OK(pthread_create(&thread, &attributes, body, NULL));
    join_thread(thread);
    OK(pthread_attr_destroy(&attributes));
}

static void use_and_shut_down(pool_t *pool) {
    counter_t tasks = COUNTER_INIT;
    for (int i = 0; i < 100; i++) OK(pool_submit(pool, count, &tasks));
    OK(pool_wait(pool, WEIR_FOREVER));
    OK(pool_resize(pool, 3));
    CHECK_EQ(stats_of(pool).completed, 100);
    OK(pool_shutdown(pool));
    CHECK_EQ(stats_of(pool).completed, counter_get(&tasks));
}

static void *make_each_kind_of_pool(void *unused) {
    pool_t pool;
    pool_options_t kinds[] = {
        {.workers = 2, .capacity = 4, .priorities = 1},
        {.workers = 2, .capacity = 1, .overflow = WEIR_CALLER_RUNS},
        {.workers = 2, .target_wait_ns = WEIR_SECOND, .max_wait_ns = AGES},
        {.max_workers = 2},
    };
    OK(pool_init(&pool, 0));
    use_and_shut_down(&pool);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        kinds[i].size = sizeof kinds[i];
        OK(pool_init_with(&pool, &kinds[i]));
        use_and_shut_down(&pool);
    }
    return unused;
}

static void *submit_each_kind_of_task(void *unused) {
    work_a_pool();
    return unused;
}

static void each_kind_of_pool_can_be_made(void) { on_a_small_stack(make_each_kind_of_pool); }

static void handles_groups_loops_and_delays_work(void) {
    on_a_small_stack(submit_each_kind_of_task);
}

int main(void) {
    RUN(each_kind_of_pool_can_be_made);
    RUN(handles_groups_loops_and_delays_work);
    return 0;
}
