/* Probes of the process, and forked children. fixtures.h includes it. */

#ifndef PROCESS_H
#define PROCESS_H

#include "harness.h"

#ifdef _WIN32

#include <windows.h>

#include <tlhelp32.h>

#undef TEXT

/* A joined thread may stay listed for a moment, so AWAIT a fall in this. */
static inline int live_threads(void) {
    int threads = 0;
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    for (BOOL found = Thread32First(all, &thread); found; found = Thread32Next(all, &thread))
        threads += thread.th32OwnerProcessID == GetCurrentProcessId();
    CloseHandle(all);
    return threads;
}

#else

#include <dirent.h>
#include <poll.h>
#include <sys/wait.h>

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

#endif /* _WIN32 */
#endif /* PROCESS_H */
