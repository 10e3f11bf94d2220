/* Workers and timers have the CPUs and priority of their pool's creator, whoever starts them.
 * Needs Linux. */

#include "pool_fixtures.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

typedef struct settings_t {
    cpu_set_t cpus;
    int nice, policy;
} settings_t;

static pool_t pool, other_pool;
static settings_t usual;      /* the main thread's */
static int may_raise_priority; /* whether a niced thread is allowed to undo that */

/* Policies are set and read by system call, since musl's functions for that only fail. */
static long set_policy(int policy, int priority) {
    return syscall(SYS_sched_setscheduler, 0, policy, &(struct sched_param){.sched_priority = priority});
}

/* Thread 0 is the caller. */
static settings_t settings_of(pid_t thread) {
    settings_t settings = {.nice = getpriority(PRIO_PROCESS, thread),
                           .policy = (int)syscall(SYS_sched_getscheduler, thread)};
    OK(sched_getaffinity(thread, sizeof settings.cpus, &settings.cpus));
    return settings;
}

static int are_equal(settings_t a, settings_t b) {
    return CPU_EQUAL(&a.cpus, &b.cpus) && a.nice == b.nice && a.policy == b.policy;
}

/* Pins the calling thread, nices it and gives it another policy. None of that needs a privilege. */
static settings_t demote(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    OK(sched_setaffinity(0, sizeof one, &one));
    OK(setpriority(PRIO_PROCESS, 0, usual.nice + 3));
    OK(set_policy(SCHED_BATCH, 0));
    return settings_of(0);
}

/* What a thread that was started by a demoted one can get back to. */
static settings_t restored(settings_t demoted) {
    settings_t settings = usual;
    if (!may_raise_priority) settings.nice = demoted.nice;
    return settings;
}

static settings_t demoted;

static void *demote_and_call(void *function) {
    demoted = demote();
    (*(void (**)(void))function)();
    return NULL;
}

static void on_a_demoted_thread(void (*function)(void)) {
    join_thread(start_thread(demote_and_call, &function));
}

/* Counts the timer threads that have these settings, or all of them. */
static int timers(const settings_t *settings) {
    int found = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks != NULL);
    for (struct dirent *task; (task = readdir(tasks)) != NULL;) {
        char path[300], name[32];
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = task->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (file == NULL) continue;
        if (fgets(name, sizeof name, file) && strcmp(name, "weir-timer\n") == 0)
            found += !settings || are_equal(settings_of(atoi(task->d_name)), *settings);
        fclose(file);
    }
    closedir(tasks);
    return found;
}

static void shut_down_all(void) {
    OK(pool_shutdown(&pool));
    OK(pool_shutdown(&other_pool));
    AWAIT(live_threads() == 1);
}

static settings_t seen;

static void look(void *unused) {
    (void)unused;
    seen = settings_of(0);
}

static void make_pool(void) {
    OK(pool_init_with(&pool, &(pool_options_t){.size = sizeof(pool_options_t), .max_workers = 1}));
}

static void look_at_a_worker(void) {
    OK(pool_submit(&pool, look, NULL));
    OK(pool_wait(&pool, WEIR_FOREVER));
}

static void resize_and_look(void) {
    OK(pool_resize(&pool, 1));
    look_at_a_worker();
}

static void a_worker_does_not_take_after_its_starter(void) {
    void (*starters[])(void) = {look_at_a_worker, resize_and_look};
    for (int i = 0; i < 2; i++) {
        make_pool();
        on_a_demoted_thread(starters[i]);
        CHECK(are_equal(seen, restored(demoted)));
        shut_down_all();
    }
}

static void a_worker_takes_after_its_pools_creator(void) {
    on_a_demoted_thread(make_pool);
    look_at_a_worker();
    CHECK(are_equal(seen, demoted));
    shut_down_all();
}

static settings_t chosen;

static int demote_worker(int worker, void **worker_context, void *context) {
    (void)worker, (void)worker_context, (void)context;
    chosen = demote();
    return 0;
}

static void what_a_start_hook_chooses_stays(void) {
    pool_options_t options = {.size = sizeof options, .max_workers = 1, .on_start = demote_worker};
    for (int round = 0; round < 50; round++) {
        OK(pool_init_with(&pool, &options));
        on_a_demoted_thread(look_at_a_worker);
        CHECK(are_equal(seen, chosen));
        shut_down_all();
    }
}

/* The timer has taken its settings by the time it fires, and stays until the pool's shutdown. */
static void use_the_timer_of(pool_t *target) {
    counter_t fired = COUNTER_INIT;
    pool_submit_options_t options = {.size = sizeof options, .delay_ns = BRIEFLY};
    OK(pool_submit_with(target, count, &fired, &options, 0));
    counter_await(&fired, 1);
    OK(pool_wait(target, WEIR_FOREVER));
}

static void use_the_timer(void) { use_the_timer_of(&pool); }

static void a_timer_does_not_take_after_its_starter(void) {
    OK(pool_init(&pool, 1));
    on_a_demoted_thread(use_the_timer);
    settings_t expected = restored(demoted);
    CHECK_EQ(timers(&expected), 1);

    /* Even if that timer could not raise its priority, another pool's has the usual one. */
    OK(pool_init(&other_pool, 1));
    use_the_timer_of(&other_pool);
    CHECK(timers(&usual) >= 1);
    shut_down_all();
}

static void only_pools_with_equal_settings_share_a_timer(void) {
    pool_t third_pool;
    on_a_demoted_thread(make_pool);
    OK(pool_init(&other_pool, 1));
    OK(pool_init(&third_pool, 1));
    use_the_timer_of(&pool);
    use_the_timer_of(&other_pool);
    use_the_timer_of(&third_pool);
    CHECK_EQ(timers(&demoted), 1);
    CHECK_EQ(timers(&usual), 1);
    CHECK_EQ(timers(NULL), 2);
    OK(pool_shutdown(&third_pool));
    shut_down_all();
}

static weir_queue_t *ticks[3];

static void watch_ticks(void) {
    for (int i = 0; i < 3; i++) {
        int fd;
        OK(weir_timer_after(AGES, &ticks[i]));
        OK(weir_queue_fd(ticks[i], &fd));
    }
}

static void without_a_pool_the_timer_is_like_the_main_thread(void) {
    on_a_demoted_thread(watch_ticks);
    settings_t expected = restored(demoted);
    AWAIT(timers(&expected) == 1);
    AWAIT(live_threads() == 2);
    for (int i = 0; i < 3; i++) weir_queue_free(ticks[i]);
    AWAIT(live_threads() == 1);
}

static void *make_pool_in_real_time(void *flags) {
    if (set_policy(SCHED_FIFO | (int)NUMBER(flags), 1) != 0) return ITEM(0);
    make_pool();
    return ITEM(1);
}

static void a_real_time_policy_is_passed_on_unless_the_creator_forbids_it(void) {
    for (int resets = 0; resets < 2; resets++) {
        void *flags = ITEM(resets ? SCHED_RESET_ON_FORK : 0);
        if (!join_thread(start_thread(make_pool_in_real_time, flags))) {
            puts("skipped: a real-time policy needs a privilege");
            return;
        }
        look_at_a_worker();
        CHECK_EQ(seen.policy, resets ? SCHED_OTHER : SCHED_FIFO);
        shut_down_all();
    }
}

static void try_to_raise_priority(void) {
    may_raise_priority = setpriority(PRIO_PROCESS, 0, usual.nice) == 0;
}

static void run_all(void) {
    on_a_demoted_thread(try_to_raise_priority);
    if (!may_raise_priority) puts("skipped: undoing a nice value needs a privilege");
    RUN(a_worker_does_not_take_after_its_starter);
    RUN(a_worker_takes_after_its_pools_creator);
    RUN(what_a_start_hook_chooses_stays);
    RUN(a_timer_does_not_take_after_its_starter);
    RUN(only_pools_with_equal_settings_share_a_timer);
    RUN(without_a_pool_the_timer_is_like_the_main_thread);
    RUN(a_real_time_policy_is_passed_on_unless_the_creator_forbids_it);
}

int main(void) {
    usual = settings_of(0);
    if (CPU_COUNT(&usual.cpus) == 1) puts("skipped: with one CPU, pinning changes nothing");
    run_all();
    /* Once more as an ordinary user, whom the system refuses a higher priority. */
    if (geteuid() == 0 && seteuid(65534) == 0) {
        run_all();
        OK(seteuid(0));
    }
    return 0;
}
