/* A bad argument to a pool call gets EINVAL and an explanation, and changes nothing. */

#include "pool_fixtures.h"

#ifndef _WIN32
#include <sys/resource.h>
#endif

static pool_t pool;

#define INIT(...) \
    pool_init_with(&pool, &(pool_options_t){.size = sizeof(pool_options_t), __VA_ARGS__})
#define SUBMIT(...)                        \
    pool_submit_with(&pool, log_run, NULL, \
                     &(pool_submit_options_t){.size = sizeof(pool_submit_options_t), __VA_ARGS__}, 0)

static void a_null_pool(void) {
    pool_stats_t stats = {.size = sizeof stats};
    size_t accepted;
    INVALID(pool_init(NULL, 1), "pool is NULL");
    INVALID(pool_init_with(NULL, NULL), "pool is NULL");
    INVALID(pool_submit(NULL, log_run, NULL), "pool is NULL");
    INVALID(pool_submit_timeout(NULL, log_run, NULL, 0), "pool is NULL");
    INVALID(pool_submit_with(NULL, log_run, NULL, NULL, 0), "pool is NULL");
    INVALID(pool_submit_batch(NULL, log_run, NULL, 0, 0, &accepted), "pool is NULL");
    INVALID(pool_wait(NULL, 0), "pool is NULL");
    INVALID(pool_shutdown(NULL), "pool is NULL");
    INVALID(pool_shutdown_timeout(NULL, 0), "pool is NULL");
    INVALID(pool_shutdown_now(NULL, 0), "pool is NULL");
    INVALID(pool_stats(NULL, &stats), "pool is NULL");
    INVALID(pool_resize(NULL, 1), "pool is NULL");
    INVALID(pool_pause(NULL), "pool is NULL");
    INVALID(pool_resume(NULL), "pool is NULL");
    INVALID(pool_set_key_weight(NULL, 1, 1), "pool is NULL");
    INVALID(pool_set_key_name(NULL, 1, "a"), "pool is NULL");
    INVALID(pool_key_stats(NULL, 1, &stats), "pool is NULL");
    INVALID(pool_top_keys(NULL, NULL, 0, &accepted), "pool is NULL");
}

static int start(int worker, void **worker_context, void *context) {
    (void)worker, (void)worker_context, (void)context;
    return 0;
}

static void bad_options(void) {
    INVALID(pool_init(&pool, -1), "workers is -1");
    INVALID(pool_init(&pool, 4097), "4096");
    INVALID(INIT(.workers = INT32_MAX), "workers is 2147483647");
    INVALID(INIT(.capacity = (1 << 26) + 1), "67108864");
    INVALID(INIT(.capacity = (size_t)-2), "capacity");
    INVALID(INIT(.overflow = 5), "overflow is 5");
    INVALID(INIT(.overflow = -1), "overflow is -1");
    INVALID(INIT(.target_wait_ns = -1), "target_wait_ns");
    INVALID(INIT(.max_wait_ns = -1), "max_wait_ns");
    INVALID(INIT(.max_workers = 2, .idle_timeout_ns = -1), "idle_timeout_ns");
    INVALID(INIT(.min_workers = 3, .max_workers = 2), "min");
    INVALID(INIT(.min_workers = 1), "max_workers");
    INVALID(INIT(.min_workers = -1, .max_workers = 2), "min_workers");
    INVALID(INIT(.max_workers = 4097), "max_workers");
    INVALID(INIT(.workers = 2, .max_workers = 4), "max_workers");
    INVALID(INIT(.initial_limit = 5), "initial_limit needs a target_wait");
    INVALID(INIT(.fair = 1, .priorities = 1), "fair cannot be used with priorities");
    INVALID(INIT(.fair = 1, .key_limit = -1), "key_limit is -1");
    INVALID(INIT(.key_limit = 1), "key_limit needs a fair pool");
    INVALID(INIT(.on_start = start, .overflow = WEIR_CALLER_RUNS), "on_start");
    INVALID(INIT(.thread_name = "\xff"), "thread_name");
    CHECK_EQ(INIT(.stack_size = SIZE_MAX / 2), EAGAIN);
    INVALID(INIT(.stack_size = SIZE_MAX), "stack_size");
    CHECK_EQ(live_threads(), 1);
}

static void a_refused_init_has_no_start_error(void) {
    int error = 7;
    pool_options_t options = {.size = sizeof options, .workers = -1, .start_error = &error};
    INVALID(pool_init_with(&pool, &options), "workers is -1");
    CHECK_EQ(error, 0);
    error = 7;
    INVALID(pool_init_with(NULL, &options), "pool is NULL");
    CHECK_EQ(error, 0);
}

static void bad_calls_on_a_running_pool(void) {
    void *args[] = {NULL};
    size_t accepted = 99;
    OK(INIT(.workers = 1));
    INVALID(pool_submit(&pool, NULL, NULL), "task is NULL");
    INVALID(pool_submit_timeout(&pool, NULL, NULL, 0), "task is NULL");
    INVALID(pool_submit_with(&pool, NULL, NULL, NULL, 0), "task is NULL");
    INVALID(pool_submit_batch(&pool, NULL, args, 1, 0, &accepted), "task is NULL");
    CHECK_EQ(accepted, 0);
    INVALID(pool_submit_batch(&pool, log_run, NULL, 1, 0, &accepted), "args is NULL");
    INVALID(pool_submit_batch(&pool, log_run, args, (size_t)-1, 0, &accepted), "count");
    INVALID(SUBMIT(.priority = 2), "priority is 2");
    INVALID(SUBMIT(.priority = POOL_PRIORITY_HIGH), "priorities");
    INVALID(SUBMIT(.reserved = 1), "reserved");
    INVALID(pool_stats(&pool, NULL), "stats is NULL");
    INVALID(pool_resize(&pool, -1), "workers is -1");
    INVALID(pool_resize(&pool, 4097), "4096");
    pool_stats_t stats = stats_of(&pool);
    CHECK_EQ(stats.accepted + stats.rejected, 0);
    CHECK_EQ(stats.workers, 1);
    OK(pool_submit_batch(&pool, log_run, args, 1, 0, NULL));
    OK(pool_shutdown(&pool));
    LOGGED(ran, "0");
}

static void keys_on_a_pool_that_is_not_fair(void) {
    pool_handle_t *handle = ITEM(1);
    pool_submit_options_t keyed = {
        .size = sizeof keyed, .key = 7, .handle = &handle, .release = log_run};
    pool_stats_t stats = {.size = sizeof stats};
    size_t found = 99;
    OK(INIT(.workers = 1));
    INVALID(SUBMIT(.key = 7), "key is 7, and the pool was not made fair");
    INVALID(SUBMIT(.key = 7, .delay_ns = AGES), "not made fair");
    INVALID(pool_submit_with(&pool, log_run, NULL, &keyed, 0), "not made fair");
    CHECK(handle == NULL);
    handle = ITEM(1);
    INVALID(pool_schedule(&pool, log_run, NULL, POOL_FIXED_RATE, AGES, &keyed), "not made fair");
    CHECK(handle == NULL);
    INVALID(pool_set_key_weight(&pool, 7, 2), "not made fair");
    INVALID(pool_set_key_name(&pool, 7, "a"), "not made fair");
    INVALID(pool_key_stats(&pool, 7, &stats), "not made fair");
    INVALID(pool_top_keys(&pool, NULL, 0, &found), "not made fair");
    CHECK_EQ(found, 0);
    OK(pool_shutdown(&pool));
    CHECK_EQ(stats_of(&pool).accepted + stats_of(&pool).rejected, 0);
    LOGGED(ran, "");
}

static void bad_calls_on_a_fair_pool(void) {
    pool_stats_t stats = {.size = sizeof stats};
    pool_key_load_t load;
    size_t found;
    OK(INIT(.workers = 1, .fair = 1));
    OK(pool_set_key_name(&pool, 1, "a"));
    INVALID(pool_set_key_weight(&pool, 1, 0), "weight is 0");
    INVALID(pool_set_key_weight(&pool, 1, -1), "weight is -1");
    INVALID(pool_set_key_name(&pool, 2, "\xff"), "name is not UTF-8");
    INVALID(pool_set_key_name(&pool, 2, ""), "empty");
    INVALID(pool_set_key_name(&pool, 2, "a"), "another key has that name");
    INVALID(pool_key_stats(&pool, 2, &stats), "has a name");
    INVALID(pool_key_stats(&pool, 1, NULL), "stats is NULL");
    INVALID(pool_key_stats(&pool, 1, &(pool_stats_t){0}), "stats->size");
    INVALID(pool_top_keys(&pool, NULL, 1, &found), "loads is NULL");
    INVALID(pool_top_keys(&pool, &load, 1, NULL), "count is NULL");
    INVALID(SUBMIT(.key = 1, .priority = POOL_PRIORITY_HIGH), "priorities");
    OK(pool_shutdown(&pool));
    CHECK_EQ(pool_set_key_weight(&pool, 1, 2), EPIPE);
    CHECK_EQ(pool_set_key_name(&pool, 1, NULL), EPIPE);
    CHECK_EQ(pool_key_stats(&pool, 1, &stats), EPIPE);
    CHECK_EQ(pool_top_keys(&pool, &load, 1, &found), EPIPE);
}

static void *fail_otherwise(void *unused) {
    OK(strcmp(weir_last_error(), ""));
    INVALID(pool_init(NULL, 1), "pool is NULL");
    return unused;
}

static void each_thread_has_its_own_last_error(void) {
    INVALID(pool_init(&pool, -7), "-7");
    join_thread(start_thread(fail_otherwise, NULL));
    CHECK(strstr(weir_last_error(), "-7"));
}

#ifndef _WIN32
static void a_capacity_that_memory_cannot_hold(void) {
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30}));
    CHECK_EQ(INIT(.workers = 1, .capacity = 1 << 26), ENOMEM);
}
#endif

int main(void) {
    RUN(a_null_pool);
    RUN(bad_options);
    RUN(a_refused_init_has_no_start_error);
    RUN(bad_calls_on_a_running_pool);
    RUN(keys_on_a_pool_that_is_not_fair);
    RUN(bad_calls_on_a_fair_pool);
    RUN(each_thread_has_its_own_last_error);
    RUN_ON_LINUX(a_capacity_that_memory_cannot_hold);
    return 0;
}
