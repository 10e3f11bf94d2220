/* A process that is short of CPUs or descriptors, has very many workers, or exits at a bad time.
 * Needs Linux. */

#include "workout.h"

#include <sched.h>
#include <sys/resource.h>

static pool_t pool;

static void work_on_one_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    OK(sched_setaffinity(0, sizeof cpus, &cpus));
    work_out();
}

static void one_cpu_is_enough(void) { in_a_child(work_on_one_cpu); }

static void work_without_descriptors(void) {
    struct rlimit limit;
    OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = 0;
    OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_EQ(dup(STDERR_FILENO), -1);
    /* Counting the CPUs reads the container's quota from files, if it can. */
    OK(pool_init(&pool, 0));
    CHECK(stats_of(&pool).workers >= 1);
    OK(pool_shutdown(&pool));
    work_out();
}

static void no_descriptor_is_needed(void) { in_a_child(work_without_descriptors); }

enum { CROWD = 1000 };

static void meet(void *barrier) { pthread_barrier_wait(barrier); }

static void a_thousand_workers_all_start(void) {
    pthread_barrier_t barrier;
    OK(pthread_barrier_init(&barrier, NULL, CROWD));
    int threads = live_threads();
    pool_options_t fixed = {.size = sizeof fixed, .workers = CROWD};
    pool_options_t elastic = {.size = sizeof elastic, .max_workers = CROWD, .idle_timeout_ns = AGES};
    /* So many stacks of the default size do not fit in 32 bits of addresses. */
    if (sizeof(void *) == 4) fixed.stack_size = elastic.stack_size = 256 << 10;
    for (int round = 0; round < 2; round++) {
        OK(pool_init_with(&pool, round ? &elastic : &fixed));
        for (int i = 0; i < CROWD; i++) OK(pool_submit(&pool, meet, &barrier));
        OK(pool_wait(&pool, WEIR_FOREVER));
        CHECK_EQ(stats_of(&pool).workers, CROWD);
        OK(pool_shutdown(&pool));
        CHECK_EQ(stats_of(&pool).completed, CROWD);
        AWAIT(live_threads() == threads);
    }
}

static void start_a_busy_pool(void) {
    static hold_t hold = HOLD_INIT;
    static int beats;
    pool_options_t options = {.size = sizeof options, .workers = 3, .capacity = 8};
    OK(pool_init_with(&pool, &options));
    hold_workers(&pool, &hold, 1);
    OK(pool_schedule(&pool, mark, &beats, POOL_FIXED_RATE, 50 * WEIR_MICROSECOND, NULL));
    OK(pthread_detach(start_thread(keep_busy, &pool)));
    AWAIT(stats_of(&pool).completed > 100);
}

static void exit_now(void *unused) {
    (void)unused;
    exit(0);
}

static void exit_from_main(void) {
    start_a_busy_pool();
    exit(0);
}

static void exit_from_a_task(void) {
    start_a_busy_pool();
    OK(pool_submit(&pool, exit_now, NULL));
    for (;;) pause();
}

static void shut_down_at_exit(void) {
    OK(pool_submit(&pool, log_run, ITEM(1)));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
    work_out();
}

/* By then the thread's own storage has been destroyed. */
static void exit_with_a_hook_that_uses_weir(void) {
    work_out();
    OK(pool_init(&pool, 2));
    OK(atexit(shut_down_at_exit));
    exit(0);
}

static void fail_the_child(void *unused) {
    (void)unused;
    _exit(3);
}

static void fail_on_drop(pool_task_fn task, void *arg, int reason, void *context) {
    (void)task, (void)reason, (void)context;
    fail_the_child(arg);
}

/* Any shutdown would end the pause, and then run the task or drop it. */
static void exit_with_a_queued_task(void) {
    pool_options_t options = {.size = sizeof options, .workers = 2, .on_drop = fail_on_drop};
    OK(pool_init_with(&pool, &options));
    OK(pool_pause(&pool));
    OK(pool_submit(&pool, fail_the_child, NULL));
    exit(0);
}

static void exit_neither_runs_nor_drops_queued_tasks(void) { in_a_child(exit_with_a_queued_task); }

static void a_process_may_exit_with_live_pools(void) {
    for (int round = 0; round < 10; round++) {
        in_a_child(exit_from_main);
        in_a_child(exit_from_a_task);
    }
    in_a_child(exit_with_a_hook_that_uses_weir);
}

int main(void) {
    RUN(one_cpu_is_enough);
    RUN(no_descriptor_is_needed);
    RUN(a_process_may_exit_with_live_pools);
    RUN(exit_neither_runs_nor_drops_queued_tasks);
    RUN(a_thousand_workers_all_start);
    return 0;
}
