/* Under a cap on memory: input past a stated limit is refused, and so is input that will not fit.
 * Needs Linux. */

#include "workout.h"

#include <sys/resource.h>

enum { MAX_WORKERS = 4096, MAX_CAPACITY = 1 << 26, MAX_CASES = 1 << 16 };

static pool_t pool;
static weir_queue_t *queue;

#define INIT(...) pool_init_with(&pool, &(pool_options_t){.size = sizeof(pool_options_t), __VA_ARGS__})

/* Lets the address space grow by no more than this. */
static void cap_growth(rlim_t bytes) {
    struct rlimit limit;
    unsigned long pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    CHECK(sizes && fscanf(sizes, "%lu", &pages) == 1);
    fclose(sizes);
    OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = pages * (rlim_t)sysconf(_SC_PAGESIZE) + bytes;
    OK(setrlimit(RLIMIT_AS, &limit));
}

/* One megabyte holds neither a worker's stack nor anything in proportion to these numbers. */
static void past_each_limit_nothing_is_allocated(void) {
    weir_case_t only = {0};
    size_t chosen;
    cap_growth(1 << 20);
    for (int far = 0; far < 2; far++) {
        int workers = far ? INT32_MAX : MAX_WORKERS + 1;
        size_t capacity = far ? SIZE_MAX - 1 : MAX_CAPACITY + 1;
        INVALID(pool_init(&pool, workers), "4096");
        INVALID(INIT(.workers = workers, .capacity = MAX_CAPACITY), "4096");
        INVALID(INIT(.max_workers = workers, .capacity = MAX_CAPACITY), "4096");
        INVALID(INIT(.workers = MAX_WORKERS, .capacity = capacity), "capacity");
        INVALID(weir_queue_new(capacity, NULL, &queue), "capacity");
        INVALID(weir_select(&only, far ? SIZE_MAX : MAX_CASES + 1, 0, &chosen), "65536");
    }
    cap_growth(16 << 20);
    OK(pool_init(&pool, 1));
    INVALID(pool_resize(&pool, MAX_WORKERS + 1), "4096");
    OK(pool_shutdown(&pool));
}

static void at_each_limit_a_lack_of_memory_is_an_error(void) {
    cap_growth(64 << 20);
    CHECK_EQ(weir_queue_new(MAX_CAPACITY, NULL, &queue), ENOMEM);
    CHECK_EQ(INIT(.workers = 1, .capacity = MAX_CAPACITY), ENOMEM);
    /* There is room for one priority's slots, and not for all three. */
    CHECK_EQ(INIT(.workers = 1, .capacity = 1 << 19, .priorities = 1), ENOMEM);
    /* Each stack leaves megabytes or nothing, so it is a thread that fails and not a malloc. */
    CHECK_EQ(INIT(.workers = MAX_WORKERS, .stack_size = 24 << 20), EAGAIN);
    AWAIT(live_threads() == 1);
    cap_growth(512 << 20);
    work_out();
}

static void the_most_select_cases_fit_in_little_memory(void) {
    static weir_case_t cases[MAX_CASES];
    size_t chosen;
    queue = new_queue(1, NULL);
    for (int i = 0; i < MAX_CASES; i++) cases[i] = (weir_case_t){.queue = queue, .op = WEIR_RECV};
    cap_growth(MAX_CASES * 512);
    CHECK_EQ(weir_select(cases, MAX_CASES, 100 * BRIEFLY, &chosen), ETIMEDOUT);
    OK(weir_queue_send(queue, ITEM(7), 0));
    OK(weir_select(cases, MAX_CASES, 0, &chosen));
    CHECK_EQ(NUMBER(cases[chosen].item), 7);
    weir_queue_free(queue);
}

int main(void) {
    in_a_child(past_each_limit_nothing_is_allocated);
    in_a_child(at_each_limit_a_lack_of_memory_is_an_error);
    in_a_child(the_most_select_cases_fit_in_little_memory);
    return 0;
}
