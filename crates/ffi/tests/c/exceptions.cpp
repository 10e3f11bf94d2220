/* A C++ exception that leaves any kind of callback aborts the process with a message. Needs Linux. */

#include "harness.h"

#include <stdexcept>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>

template <typename Result, typename... Arguments> static Result thrower(Arguments...) {
    throw std::runtime_error("from a callback");
}

static void check_aborts(void (*body)()) {
    int output[2], status;
    OK(pipe(output));
    pid_t child = fork();
    if (child == 0) {
        rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        dup2(output[1], STDERR_FILENO);
        try {
            run_test(body, current_test);
        } catch (...) { /* it must not come through Weir's frames to here either */
        }
        _exit(0);
    }
    close(output[1]);
    std::string said;
    for (char byte; read(output[0], &byte, 1) == 1;) said += byte;
    close(output[0]);
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    CHECK(said.find("weir: a C++ exception") != std::string::npos);
}

/* Submits two tasks to a pool with one slot and a busy worker. A paused one may free the slot. */
static void overfill_pool(pool_options_t options, pool_task_fn task) {
    pool_t pool;
    options.size = sizeof options;
    options.workers = 1;
    options.capacity = 1;
    OK(pool_init_with(&pool, &options));
    hold_t hold = HOLD_INIT;
    hold_workers(&pool, &hold, 1);
    for (int i = 0; i < 2; i++) pool_submit_timeout(&pool, task, nullptr, BRIEFLY);
    let_go(&hold);
    OK(pool_shutdown(&pool));
}

static void send_and_free(weir_queue_options_t options) {
    weir_queue_t *queue;
    options.size = sizeof options;
    OK(weir_queue_new(1, &options, &queue));
    OK(weir_queue_send(queue, nullptr, 0));
    weir_queue_free(queue);
}

static void nothing(void *) {}

static void from_a_task() {
    check_aborts([] { overfill_pool({}, thrower); });
    check_aborts([] {
        pool_options_t options = {};
        options.overflow = WEIR_CALLER_RUNS;
        overfill_pool(options, thrower);
    });
}

static void from_a_pools_callbacks() {
    check_aborts([] {
        pool_options_t options = {};
        options.overflow = WEIR_DROP_OLDEST;
        options.on_drop = thrower;
        overfill_pool(options, nothing);
    });
    check_aborts([] {
        pool_options_t options = {};
        options.on_start = thrower;
        overfill_pool(options, nothing);
    });
    check_aborts([] {
        pool_options_t options = {};
        options.on_stop = thrower;
        overfill_pool(options, nothing);
    });
}

static void from_a_queues_callbacks() {
    check_aborts([] {
        weir_queue_options_t options = {};
        options.on_drop = thrower;
        send_and_free(options);
    });
    check_aborts([] {
        weir_queue_options_t options = {};
        options.weigh = thrower;
        options.max_weight = 1;
        send_and_free(options);
    });
}

static pool_t *new_pool() {
    static pool_t pool;
    OK(pool_init(&pool, 1));
    return &pool;
}

static void run_in_a_group(pool_job_fn job, pool_job_drop_fn on_drop) {
    pool_group_options_t options = {};
    pool_group_t *group;
    options.size = sizeof options;
    options.on_drop = on_drop;
    OK(pool_group_new(new_pool(), &options, &group));
    if (on_drop) OK(pool_group_cancel(group));
    OK(pool_group_submit(group, job, nullptr, 0));
    OK(pool_group_wait(group, WEIR_FOREVER, nullptr));
}

static void from_jobs_and_loops() {
    check_aborts([] { run_in_a_group(thrower, nullptr); });
    check_aborts([] { run_in_a_group([](void *) { return 0; }, thrower); });
    check_aborts([] { pool_parallel_for(new_pool(), 0, 1, 0, thrower, nullptr); });
    check_aborts([] { pool_fork_for(new_pool(), 0, 1, 0, thrower, nullptr); });
    check_aborts([] { pool_fork_join(new_pool(), thrower, nullptr, nothing, nullptr); });
    check_aborts([] { pool_fork_join(new_pool(), nothing, nullptr, thrower, nullptr); });
}

static void run_with_a_handle(pool_task_fn task, pool_task_fn release, bool periodic) {
    pool_submit_options_t options = {};
    pool_handle_t *handle;
    options.size = sizeof options;
    options.handle = &handle;
    options.release = release;
    OK(periodic ? pool_schedule(new_pool(), task, nullptr, POOL_FIXED_RATE, AGES, &options)
                : pool_submit_with(new_pool(), task, nullptr, &options, 0));
    OK(pool_handle_wait(handle, WEIR_FOREVER, nullptr));
}

static void from_handles_and_schedules() {
    check_aborts([] { run_with_a_handle(thrower, nullptr, false); });
    check_aborts([] { run_with_a_handle(nothing, thrower, false); });
    check_aborts([] { run_with_a_handle(thrower, nullptr, true); });
}

static void run_a_stream(weir_map_fn map, pool_t *pool, weir_next_fn on_next) {
    weir_stream_t *stream;
    OK(weir_stream_range(0, 1, &stream));
    if (map && pool) OK(weir_stream_par_map(stream, pool, 1, map, nullptr));
    if (map && !pool) OK(weir_stream_map(stream, map, nullptr));
    weir_stream_for_each(stream, on_next, nullptr, nullptr);
}

/* A stream turns a Rust panic into an error, which must not become of an exception. */
static void from_a_streams_callbacks() {
    static weir_next_fn ignore = [](void *, void *) { return 0; };
    check_aborts([] { run_a_stream(thrower, nullptr, ignore); });
    check_aborts([] { run_a_stream(thrower, new_pool(), ignore); });
    check_aborts([] { run_a_stream(nullptr, nullptr, thrower); });
}

static void one_caught_inside_a_task_is_harmless() {
    static int caught;
    overfill_pool({}, [](void *) {
        try {
            thrower<void>();
        } catch (const std::runtime_error &) {
            caught++;
        }
    });
    CHECK_EQ(caught, 1);
}

int main() {
    RUN(from_a_task);
    RUN(from_a_pools_callbacks);
    RUN(from_a_queues_callbacks);
    RUN(from_jobs_and_loops);
    RUN(from_handles_and_schedules);
    RUN(from_a_streams_callbacks);
    RUN(one_caught_inside_a_task_is_harmless);
    return 0;
}
