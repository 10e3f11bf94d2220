/*
 * What the C tests share: checks, a watchdog, a counter to wait on, and a hold on workers.
 * Include it before any other header. It compiles as C99 and as C++11.
 */

#ifndef HARNESS_H
#define HARNESS_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <weir.h>

/* Far more than any test needs on a loaded machine: it only turns a hang into a failure. */
#define WATCHDOG_SECONDS 120

/* A timeout that is meant to run out, and one that is not. */
#define BRIEFLY (2 * WEIR_MILLISECOND)
#define AGES (3600 * WEIR_SECOND)

/* Small numbers as items and task arguments. */
#define ITEM(number) ((void *)(intptr_t)(number))
#define NUMBER(item) ((long)(intptr_t)(item))

#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define CHECK_EQ(actual, expected) \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define OK(call) CHECK_EQ(call, 0)

/* The call gives EINVAL, and weir_last_error() has these words in it. */
#define INVALID(call, words) check_invalid(call, words, #call, __FILE__, __LINE__)

/* Polls for a state that nothing signals. The watchdog ends the wait if it never comes. */
#define AWAIT(condition) \
    while (!(condition)) nap()

/* Runs `void test(void)` under the watchdog. */
#define RUN(test) run_test(test, #test)

/* For a test that lies between `#ifndef _WIN32` and `#endif`. */
#ifdef _WIN32
#define RUN_ON_LINUX(test)
#else
#define RUN_ON_LINUX(test) RUN(test)
#endif

static const char *volatile current_test = "main";

static inline void check_equal(long long actual, long long expected, const char *text,
                               const char *file, int line) {
    if (actual == expected) return;
    fprintf(stderr, "%s:%d: %s: %s is %lld, not %lld\n", file, line, current_test, text, actual,
            expected);
    _exit(1);
}

static inline void check_invalid(int result, const char *words, const char *text, const char *file,
                                 int line) {
    check_equal(result, EINVAL, text, file, line);
    if (strstr(weir_last_error(), words)) return;
    fprintf(stderr, "%s:%d: %s: \"%s\" lacks \"%s\"\n", file, line, current_test, weir_last_error(),
            words);
    _exit(1);
}

#ifdef _WIN32
/* There is no alarm, so a hang is left to the time limit on the whole program. */
static inline void set_watchdog(unsigned seconds) { (void)seconds; }
#else
static inline void on_watchdog(int signal_number) {
    const char *name = current_test;
    (void)signal_number;
    if (write(STDERR_FILENO, name, strlen(name)) < 0) _exit(2);
    if (write(STDERR_FILENO, " hangs\n", 7) < 0) _exit(2);
    _exit(1);
}

static inline void set_watchdog(unsigned seconds) {
    signal(SIGALRM, on_watchdog);
    alarm(seconds);
}
#endif

static inline void run_test(void (*test)(void), const char *name) {
#ifdef SKIPPED_TESTS /* their names in one string, for an emulator that cannot run them */
    if (strstr(SKIPPED_TESTS, name)) return;
#endif
    current_test = name;
    set_watchdog(WATCHDOG_SECONDS);
    test();
    set_watchdog(0);
}

static inline void nap(void) {
    struct timespec time = {0, 200 * WEIR_MICROSECOND};
    nanosleep(&time, NULL);
}

static inline pthread_t start_thread(void *(*body)(void *), void *arg) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, arg));
    return thread;
}

static inline long join_thread(pthread_t thread) {
    void *result;
    OK(pthread_join(thread, &result));
    return NUMBER(result);
}

/* A count that only rises. It serves as a tally, a gate (await 1) and a barrier (add, await n). */
typedef struct counter_t {
    pthread_mutex_t lock;
    pthread_cond_t rose;
    long value;
} counter_t;

#define COUNTER_INIT {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0}

/* Returns the new value. */
static inline long counter_add(counter_t *counter, long amount) {
    long value;
    pthread_mutex_lock(&counter->lock);
    value = counter->value += amount;
    pthread_cond_broadcast(&counter->rose);
    pthread_mutex_unlock(&counter->lock);
    return value;
}

static inline long counter_get(counter_t *counter) { return counter_add(counter, 0); }

static inline void counter_await(counter_t *counter, long value) {
    pthread_mutex_lock(&counter->lock);
    while (counter->value < value) pthread_cond_wait(&counter->rose, &counter->lock);
    pthread_mutex_unlock(&counter->lock);
}

/* Keeps workers busy until let_go(). */
typedef struct hold_t {
    counter_t held, released;
} hold_t;

#define HOLD_INIT {COUNTER_INIT, COUNTER_INIT}

static inline void be_held(void *hold) {
    counter_add(&((hold_t *)hold)->held, 1);
    counter_await(&((hold_t *)hold)->released, 1);
}

static inline void hold_workers(pool_t *pool, hold_t *hold, int workers) {
    for (int i = 0; i < workers; i++) {
        OK(pool_submit(pool, be_held, hold));
        counter_await(&hold->held, i + 1);
    }
}

static inline void let_go(hold_t *hold) { counter_add(&hold->released, 1); }

#endif /* HARNESS_H */
