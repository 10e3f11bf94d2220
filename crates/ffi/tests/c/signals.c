/* Signals that interrupt, stop and continue the process: no call returns early or loses an item.
 * Needs Linux. */

#include "workout.h"

#include <sys/syscall.h>

static __thread volatile sig_atomic_t interruptions;
static int calm;

static void on_signal(int number) {
    (void)number;
    interruptions++;
}

/* Signals every other thread of this process, Weir's included, until `calm`. */
static void *storm(void *unused) {
    while (!__atomic_load_n(&calm, __ATOMIC_RELAXED)) {
        DIR *threads = opendir("/proc/self/task");
        CHECK(threads);
        for (struct dirent *entry; (entry = readdir(threads)) != NULL;) {
            long thread = atol(entry->d_name);
            if (thread && thread != syscall(SYS_gettid)) syscall(SYS_tgkill, getpid(), thread, SIGUSR1);
        }
        closedir(threads);
        nap();
    }
    return unused;
}

static void in_a_storm(void (*test)(void)) {
    /* Without SA_RESTART, so that every system call that can be interrupted is. */
    OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL));
    calm = 0;
    pthread_t thread = start_thread(storm, NULL);
    test();
    __atomic_store_n(&calm, 1, __ATOMIC_RELAXED);
    join_thread(thread);
}

/* ---- A scene in which every call has to wait: one worker held, and everything full or empty ---- */

static pool_t pool;
static pool_group_t *group;
static pool_handle_t *handle;
static weir_queue_t *empty, *full, *rendezvous;
static weir_publisher_t *publisher;
static weir_stream_t *feed;
static int marks;
static void *item;
static size_t moved;

static int call_submit(int64_t ns) { return pool_submit_timeout(&pool, mark, &marks, ns); }
static int call_submit_batch(int64_t ns) {
    return pool_submit_batch(&pool, mark, (void *[]){&marks}, 1, ns, NULL);
}
static int call_wait(int64_t ns) { return pool_wait(&pool, ns); }
static int call_shutdown(int64_t ns) { return pool_shutdown_timeout(&pool, ns); }
static int call_shutdown_now(int64_t ns) { return pool_shutdown_now(&pool, ns); }
static int call_handle_wait(int64_t ns) { return pool_handle_wait(handle, ns, NULL); }
static int call_group_submit(int64_t ns) { return pool_group_submit(group, mark_job, &marks, ns); }
static int call_group_wait(int64_t ns) { return pool_group_wait(group, ns, NULL); }
static int call_send(int64_t ns) { return weir_queue_send(full, NULL, ns); }
static int call_send_batch(int64_t ns) { return weir_queue_send_batch(full, &item, 1, ns, NULL); }
static int call_meet(int64_t ns) { return weir_queue_send(rendezvous, NULL, ns); }
static int call_recv(int64_t ns) { return weir_queue_recv(empty, &item, ns); }
static int call_recv_batch(int64_t ns) { return weir_queue_recv_batch(empty, &item, 1, ns, &moved); }
static int call_select(int64_t ns) {
    weir_case_t cases[] = {{.queue = empty, .op = WEIR_RECV}, {.queue = full, .op = WEIR_SEND}};
    return weir_select(cases, 2, ns, &moved);
}

/* Its timeout ends in a drop, not in an error. */
static int call_offer(int64_t ns) {
    OK(weir_publisher_offer(publisher, NULL, ns, &moved));
    return moved ? ETIMEDOUT : 0;
}

static int (*const calls[])(int64_t) = {
    call_submit, call_submit_batch, call_wait, call_shutdown, call_shutdown_now, call_handle_wait,
    call_group_submit, call_group_wait, call_send, call_send_batch, call_meet, call_recv,
    call_recv_batch, call_select, call_offer,
};

static volatile sig_atomic_t *callers_interruptions;
static int (*current_call)(int64_t);
static int ended;

static int ignore(void *next, void *context) {
    (void)next, (void)context;
    return 0;
}

static void *end_the_scene(void *hold) {
    int before = *callers_interruptions;
    AWAIT(*callers_interruptions >= before + 20);
    __atomic_store_n(&ended, 1, __ATOMIC_SEQ_CST);
    let_go(hold);
    OK(weir_queue_send(empty, NULL, 0));
    take(full);
    if (current_call == call_meet) take(rendezvous);
    OK(weir_stream_take(feed, current_call == call_offer ? 2 : 1));
    OK(weir_stream_for_each(feed, ignore, NULL, NULL));
    return NULL;
}

static void wait_through_the_storm(int (*call)(int64_t), int64_t timeout_ns) {
    hold_t hold = HOLD_INIT;
    pool_options_t options = {.size = sizeof options, .workers = 1, .capacity = 1};
    pool_submit_options_t handled = {.size = sizeof handled, .handle = &handle};
    OK(pool_init_with(&pool, &options));
    OK(pool_submit_with(&pool, be_held, &hold, &handled, 0));
    counter_await(&hold.held, 1);
    OK(pool_group_new(&pool, NULL, &group));
    OK(pool_group_submit(group, mark_job, &marks, 0));
    empty = new_queue(1, NULL), full = new_queue(1, NULL), rendezvous = new_queue(0, NULL);
    OK(weir_queue_send(full, NULL, 0));
    OK(weir_publisher_new(NULL, &publisher));
    OK(weir_stream_from_publisher(publisher, 1, NULL, &feed));
    OK(call_offer(0));

    /* A call that began its timeout afresh at each signal would never get past this. */
    int64_t start = weir_now();
    CHECK_EQ(call(5 * BRIEFLY), ETIMEDOUT);
    CHECK(weir_now() - start >= 5 * BRIEFLY);

    ended = 0;
    current_call = call;
    callers_interruptions = &interruptions;
    pthread_t other = start_thread(end_the_scene, &hold);
    OK(call(timeout_ns));
    CHECK(__atomic_load_n(&ended, __ATOMIC_SEQ_CST));
    join_thread(other);

    OK(pool_shutdown(&pool));
    weir_publisher_free(publisher);
    pool_group_free(group);
    pool_handle_free(handle);
    weir_queue_free(empty), weir_queue_free(full), weir_queue_free(rendezvous);
}

static void make_every_call(void) {
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        wait_through_the_storm(calls[i], WEIR_FOREVER);
        wait_through_the_storm(calls[i], AGES);
    }
}

static void no_call_returns_early(void) { in_a_storm(make_every_call); }

static void wait_for_timers(void) {
    weir_queue_t *timer;
    int64_t start = weir_now();
    OK(weir_timer_after(10 * BRIEFLY, &timer));
    take(timer);
    CHECK(weir_now() - start >= 10 * BRIEFLY);
    weir_queue_free(timer);

    pool_submit_options_t later = {.size = sizeof later, .delay_ns = 10 * BRIEFLY, .handle = &handle};
    OK(pool_init(&pool, 1));
    start = weir_now();
    OK(pool_submit_with(&pool, mark, &marks, &later, 0));
    OK(call_handle_wait(WEIR_FOREVER));
    CHECK(weir_now() - start >= 10 * BRIEFLY);
    pool_handle_free(handle);
    OK(pool_shutdown(&pool));
}

static void no_timer_fires_early(void) { in_a_storm(wait_for_timers); }

static void work_out_until_well_interrupted(void) {
    for (int before = interruptions; interruptions < before + 200;) work_out();
}

static void no_item_is_lost(void) { in_a_storm(work_out_until_well_interrupted); }

static void work_out_until_told(void) {
    while (!interruptions) work_out();
}

static void stopping_and_continuing_loses_nothing(void) {
    OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL));
    interruptions = 0;
    pid_t child = start_child(work_out_until_told);
    for (int i = 0, status; i < 50; i++) {
        let_pass(BRIEFLY);
        OK(kill(child, SIGSTOP));
        CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
        CHECK(WIFSTOPPED(status));
        let_pass(i % 2 * 2 * BRIEFLY); /* every other stop outlasts the child's timers */
        OK(kill(child, SIGCONT));
    }
    OK(syscall(SYS_tgkill, child, child, SIGUSR1));
    join_child(child);
}

static void no_handler_is_installed(void) {
    static struct sigaction before[NSIG], after[NSIG];
    for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &before[number]);
    work_out();
    for (int number = 1; number < NSIG; number++) {
        sigaction(number, NULL, &after[number]);
        CHECK(after[number].sa_handler == before[number].sa_handler);
    }
}

int main(void) {
    RUN(no_handler_is_installed);
    RUN(stopping_and_continuing_loses_nothing);
    RUN(no_call_returns_early);
    RUN(no_timer_fires_early);
    RUN(no_item_is_lost);
    return 0;
}
