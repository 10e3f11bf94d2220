/* The option spin_ns. */

#include "forks_fixtures.h"

static pool_t pool;

static int start(int workers, int64_t spin_ns) {
    pool_options_t options = {.size = sizeof options, .workers = workers, .spin_ns = spin_ns};
    return pool_init_with(&pool, &options);
}

#ifndef _WIN32
static int available_cpus(void) {
    OK(pool_init(&pool, 0));
    int cpus = (int)stats_of(&pool).workers;
    OK(pool_shutdown(&pool));
    return cpus;
}

static void note_cpu_clock(void *clock) { OK(pthread_getcpuclockid(pthread_self(), clock)); }

static int64_t time_on(clockid_t clock) {
    struct timespec time;
    OK(clock_gettime(clock, &time));
    return time.tv_sec * WEIR_SECOND + time.tv_nsec;
}

static void an_idle_worker_goes_on_using_its_cpu(void) {
    clockid_t clock;
    if (available_cpus() == 1) return;
    OK(start(1, AGES));
    OK(pool_submit(&pool, note_cpu_clock, &clock));
    OK(pool_wait(&pool, WEIR_FOREVER));
    int64_t idle_since = time_on(clock);
    AWAIT(time_on(clock) > idle_since + 20 * WEIR_MILLISECOND);
    OK(pool_shutdown(&pool));
}
#endif

static void no_call_waits_for_the_spin_to_end(void) {
    const int64_t times[] = {AGES, WEIR_FOREVER};
    for (int i = 0; i < 2; i++) {
        OK(start(3, times[i]));
        OK(join_with_steal(&pool, check_tree, check_loop, &pool));
        OK(pool_submit(&pool, log_run, ITEM(1)));
        OK(pool_wait(&pool, WEIR_FOREVER));
        LOGGED(ran, "1");
        OK(pool_resize(&pool, 1));
        AWAIT(stats_of(&pool).workers == 1);
        OK(pool_shutdown(&pool));
    }
}

#ifndef _WIN32
static void await_sleeping_workers(void) { AWAIT(threads_awake() <= 1 + foreign_threads); }

static void workers_sleep_after_the_spin(void) {
    OK(start(2, BRIEFLY));
    check_loop(&pool);
    await_sleeping_workers();
    OK(join_with_steal(&pool, nothing, nothing, NULL));
    OK(pool_shutdown(&pool));
}
#endif

static void a_negative_time_is_refused(void) {
    INVALID(start(1, -1), "spin_ns");
    INVALID(start(1, INT64_MIN), "spin_ns");
}

#ifndef _WIN32
static void a_struct_from_before_the_option_means_no_spin(void) {
    const int64_t beyond_the_end[] = {-1, AGES};
    for (int i = 0; i < 2; i++) {
        pool_options_t options = {
            .size = offsetof(pool_options_t, spin_ns), .workers = 1, .spin_ns = beyond_the_end[i]};
        OK(pool_init_with(&pool, &options));
        OK(join_with_steal(&pool, nothing, nothing, NULL));
        await_sleeping_workers();
        OK(pool_shutdown(&pool));
    }
}
#endif

int main(void) {
    RUN_ON_LINUX(an_idle_worker_goes_on_using_its_cpu);
    RUN(no_call_waits_for_the_spin_to_end);
    RUN_ON_LINUX(workers_sleep_after_the_spin);
    RUN(a_negative_time_is_refused);
    RUN_ON_LINUX(a_struct_from_before_the_option_means_no_spin);
    return 0;
}
