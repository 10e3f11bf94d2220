/* A real-time thread and an ordinary one on one CPU. If the first spun or yielded while the second
 * is in the middle of a call, the second would never finish it. Needs Linux. */

#include "pool_fixtures.h"

#include <sched.h>
#include <stdatomic.h>
#include <time.h>

/* Each wake-up of the real-time thread is a chance to catch the other in the middle of a call. */
#define WAKE_UPS 1500
/* Far more than a call takes, and far less than the time for which the kernel lets one spin. */
#define MOST_CPU_NS (200 * WEIR_MILLISECOND)

static weir_queue_t *queue;
static pool_t pool;
static atomic_int is_over;

static int become_real_time(void) {
    return pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

static int64_t cpu_time(void) {
    struct timespec time;
    OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time));
    return time.tv_sec * WEIR_SECOND + time.tv_nsec;
}

static void nothing(void *unused) { (void)unused; }
static void send_one(void) { OK(weir_queue_send(queue, ITEM(1), 0)); }
static void submit_one(void) { OK(pool_submit(&pool, nothing, NULL)); }
static void send_and_take(void) { send_one(), (void)try_take(queue, 0); }
static void drain(void) { while (try_take(queue, 0) == 0) {} }
static void wait_briefly(void) { drain(), (void)try_take(queue, 1000); }
static void submit_and_wait(void) { submit_one(), (void)pool_wait(&pool, WEIR_MILLISECOND); }

typedef struct { void (*ordinary)(void), (*urgent)(void); } pair_t;

static void *be_urgent(void *pair) {
    OK(become_real_time());
    for (int i = 0; i < WAKE_UPS; i++) {
        usleep(50);
        int64_t start = cpu_time();
        ((pair_t *)pair)->urgent();
        CHECK(cpu_time() - start < MOST_CPU_NS);
    }
    is_over = 1;
    return NULL;
}

static void share_a_cpu(pair_t pair) {
    is_over = 0;
    pthread_t urgent = start_thread(be_urgent, &pair);
    while (!is_over) pair.ordinary();
    join_thread(urgent);
}

static void calls_on_an_unbounded_queue_do_not_spin(void) {
    const pair_t pairs[] = {{send_one, drain}, {send_one, wait_briefly}, {send_and_take, send_and_take}};
    for (int i = 0; i < 3; i++) {
        queue = new_queue(WEIR_UNBOUNDED, NULL);
        share_a_cpu(pairs[i]);
        weir_queue_free(queue);
    }
}

static int start_real_time(int worker, void **own, void *context) {
    (void)worker, (void)own, (void)context;
    return become_real_time();
}

static void a_pool_with_a_real_time_worker_and_submitter_drains(void) {
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = WEIR_UNBOUNDED, .on_start = start_real_time};
    OK(pool_init_with(&pool, &options));
    share_a_cpu((pair_t){submit_one, submit_and_wait});
    OK(pool_shutdown(&pool));
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.completed, stats.accepted);
}

static pool_group_t *group;

/* Keeps a job waiting behind itself, so that the group is at its limit whenever one ends. */
static int add_the_next(void *unused) {
    if (!is_over) (void)pool_group_submit(group, add_the_next, unused, WEIR_FOREVER);
    return 0;
}

static void submit_patiently(void) { (void)pool_submit_timeout(&pool, nothing, NULL, 2 * MOST_CPU_NS); }

static void a_submitter_does_not_spin_on_a_worker_that_ends_a_groups_job(void) {
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = 64, .target_wait_ns = 1000};
    OK(pool_init_with(&pool, &options));
    OK(pool_group_new(&pool, &(pool_group_options_t){.size = sizeof(pool_group_options_t), .limit = 1}, &group));
    is_over = 0;
    OK(pool_group_submit(group, add_the_next, NULL, WEIR_FOREVER));
    share_a_cpu((pair_t){nap, submit_patiently});
    OK(pool_shutdown(&pool));
    pool_group_free(group);
}

static void *try_real_time(void *unused) { return (void)unused, ITEM(become_real_time()); }

int main(void) {
    if (join_thread(start_thread(try_real_time, NULL)) != 0) {
        puts("skipped: this process may not use SCHED_FIFO");
        return 0;
    }
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    OK(sched_setaffinity(0, sizeof one, &one));
    RUN(calls_on_an_unbounded_queue_do_not_spin);
    RUN(a_submitter_does_not_spin_on_a_worker_that_ends_a_groups_job);
    RUN(a_pool_with_a_real_time_worker_and_submitter_drains);
    return 0;
}
