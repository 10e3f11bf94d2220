/* Logs, probes of the process, and shorthands for queues. Include it instead of harness.h. */

#ifndef FIXTURES_H
#define FIXTURES_H

#include "harness.h"

#include <dirent.h>
#include <poll.h>
#include <sys/wait.h>

/* Numbers in the order they were logged, such as the tasks that ran or the items dropped. */
typedef struct log_t {
    counter_t length;
    char text[256];
} log_t;

#define LOG_INIT {COUNTER_INIT, ""}

static inline void log_add(log_t *log, long number, const char *suffix) {
    pthread_mutex_lock(&log->length.lock);
    size_t used = strlen(log->text);
    snprintf(log->text + used, sizeof log->text - used, "%s%ld%s", used ? " " : "", number, suffix);
    pthread_mutex_unlock(&log->length.lock);
    counter_add(&log->length, 1);
}

/* The log reads like this. It is then emptied. */
#define LOGGED(log, expected) check_log(&(log), expected, __FILE__, __LINE__)

static inline void check_log(log_t *log, const char *expected, const char *file, int line) {
    if (strcmp(log->text, expected) != 0) {
        fprintf(stderr, "%s:%d: %s: logged \"%s\", not \"%s\"\n", file, line, current_test,
                log->text, expected);
        _exit(1);
    }
    log->text[0] = '\0';
    log->length.value = 0;
}

/* A queue's drop handler. Its context is a log, where an item 7 that expired reads "7e". */
static inline void log_drop(void *item, int reason, void *log) {
    CHECK(reason == WEIR_OVERFLOW || reason == WEIR_EXPIRED || reason == WEIR_CANCELLED);
    log_add((log_t *)log, NUMBER(item),
            reason == WEIR_OVERFLOW ? "o" : reason == WEIR_EXPIRED ? "e" : "c");
}

static inline void let_pass(int64_t time_ns) {
    int64_t until = weir_now() + time_ns;
    AWAIT(weir_now() > until);
}

static inline int entries_in(const char *path) {
    int entries = 0;
    DIR *directory = opendir(path);
    CHECK(directory);
    for (struct dirent *entry; (entry = readdir(directory)) != NULL;)
        entries += entry->d_name[0] != '.';
    closedir(directory);
    return entries;
}

/* An emulator has threads of its own in the process. */
static int foreign_threads;

__attribute__((constructor)) static void count_foreign_threads(void) {
    foreign_threads = entries_in("/proc/self/task") - 1;
}

/* A joined thread may stay listed for a moment, so AWAIT a fall in this. */
static inline int live_threads(void) { return entries_in("/proc/self/task") - foreign_threads; }

static inline int open_descriptors(void) { return entries_in("/proc/self/fd"); }

static inline int readable(int fd, int timeout_ms) {
    struct pollfd watch = {fd, POLLIN, 0};
    return poll(&watch, 1, timeout_ms);
}

static inline int threads_awake(void) {
    DIR *tasks = opendir("/proc/self/task");
    int awake = 0;
    CHECK(tasks != NULL);
    for (struct dirent *task; (task = readdir(tasks)) != NULL;) {
        char path[300], state = 'S';
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
        FILE *stat = task->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (stat == NULL) continue;
        if (fscanf(stat, "%*d (%*[^)]) %c", &state) == 1) awake += state != 'S';
        fclose(stat);
    }
    closedir(tasks);
    return awake;
}

/* GCC's AddressSanitizer does not lock its allocator around a fork, so a child hangs if another
 * thread was allocating. Under it, wait until no other thread is awake. */
static inline pid_t fork_safely(void) {
#ifdef __SANITIZE_ADDRESS__
    AWAIT(threads_awake() == 1 && threads_awake() == 1);
#endif
    return fork();
}

/* Runs a test in a forked child, under a watchdog of its own. */
static inline pid_t start_child(void (*test)(void)) {
    pid_t child = fork_safely();
    CHECK(child >= 0);
    if (child == 0) {
        run_test(test, "the child");
        _exit(0);
    }
    return child;
}

static inline void join_child(pid_t child) {
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

static inline void in_a_child(void (*test)(void)) { join_child(start_child(test)); }

static inline weir_queue_t *new_queue(size_t capacity, const weir_queue_options_t *options) {
    weir_queue_t *queue;
    OK(weir_queue_new(capacity, options, &queue));
    return queue;
}

static inline long take(weir_queue_t *queue) {
    void *item;
    OK(weir_queue_recv(queue, &item, WEIR_FOREVER));
    return NUMBER(item);
}

static inline int try_take(weir_queue_t *queue, int64_t timeout_ns) {
    void *item;
    return weir_queue_recv(queue, &item, timeout_ns);
}

static inline weir_queue_stats_t queue_stats(weir_queue_t *queue) {
    weir_queue_stats_t stats = {.size = sizeof stats};
    OK(weir_queue_stats(queue, &stats));
    return stats;
}

#endif /* FIXTURES_H */
